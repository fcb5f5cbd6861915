//! Search, with thumbnails.

use std::sync::Arc;

use serde::Deserialize;
use stepwell::web::{
    Page, Params, Problem, Result, Role, Visit,
    axum::{extract::State, http::StatusCode},
    maud::{Markup, html},
    parts::{link, nothing},
};

use super::{DOCUMENT, SEARCH, THUMBNAIL, document_link, dossier_link, trail};
use crate::pipelines::dossier::{
    formats::inventory::Judgement,
    operations::search::{Filters, Query, RANKED, SearchServerDown, TYPES, search},
    shared::Shared,
};

const HITS: u16 = 20;
const SKIPPED_MAX: u16 = RANKED - HITS;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Asked {
    words: String,
    key: String,
    all: bool,
    skip: u16,
}

impl Asked {
    pub fn within(key: &str) -> Self {
        Self { key: key.into(), all: true, ..Self::default() }
    }
}

pub(super) fn form(visit: &Visit, asked: &Asked) -> Markup {
    form_with(visit, asked, html! {})
}

fn form_with(visit: &Visit, asked: &Asked, filters: Markup) -> Markup {
    html! { .card { form.row action=(SEARCH) role="search" {
        @if !asked.key.is_empty() { input type="hidden" name="key" value=(asked.key); }
        label {
            @if asked.key.is_empty() { "Words" } @else { "Words in this dossier" }
            input type="search" name="words" value=(asked.words) size="28" required;
        }
        @if visit.is(Role::Operator) {
            label {
                "In" select name="all" {
                    option value="false" { "What is published" }
                    option value="true" selected[asked.all] { "Concepts and held documents too" }
                }
            }
        }
        (filters)
        button.primary { "Search" }
    } } }
}

fn filter_fields(filters: &Filters) -> Markup {
    html! {
        label { "From" input type="date" name="from" value=(filters.from); }
        label { "Up to" input type="date" name="to" value=(filters.to); }
        label { "Type" select name="type" {
            option value="" { "Any" }
            @for kind in TYPES { option selected[kind == filters.kind] { (kind) } }
        } }
        label { "Judgement" select name="judgement" {
            option value="" { "Any" }
            @for name in Judgement::ALL.map(Judgement::name) {
                option selected[name == filters.judgement] { (name) }
            }
        } }
        label { "Ground" input name="ground" value=(filters.ground) size="8"; }
    }
}

pub(super) async fn page(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Params(asked): Params<Asked>,
    Params(filters): Params<Filters>,
) -> Result<Page> {
    if asked.all {
        visit.require(Role::Operator)?;
    }
    let dossier = Some(&*asked.key).filter(|key| !key.is_empty());
    let filters = &Filters { dossier: asked.key.clone(), ..filters };
    let offset = asked.skip.min(SKIPPED_MAX);
    let hits = search(
        &shared,
        visit.store(),
        Query { words: &asked.words, filters, with_concepts: asked.all, offset, limit: HITS + 1 },
    )
    .await
    .map_err(|error| match error.is::<SearchServerDown>() {
        true => {
            tracing::error!("{error:#}");
            let advice = "try again later; Health and the server's log say more";
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("{SearchServerDown}; {advice}"))
        }
        false => error.into(),
    })?;
    let all = asked.all.to_string();
    let next = (offset + HITS).to_string();
    let more = [("words", &*asked.words), ("key", &asked.key), ("all", &all), ("skip", &next)];
    let content = html! {
        (form_with(&visit, &asked, filter_fields(filters)))
        @if hits.is_empty() { .card { (nothing("Nothing was found.")) } }
        @for hit in hits.iter().take(HITS.into()) { article.card.pictured {
            @let link_to = |path| match &hit.document {
                Some(number) => document_link(path, number, hit.page),
                None => dossier_link(&hit.dossier),
            };
            @if hit.has_thumbnail { img src=(link_to(THUMBNAIL)) alt=""; }
            div {
                h2 { a href=(link_to(DOCUMENT)) { (hit.name) } }
                p.hint {
                    a href=(dossier_link(&hit.dossier)) { (hit.dossier) }
                    @if let Some(number) = &hit.document { " · " (number) }
                    @if let Some(page) = hit.page { " · page " (page) }
                }
                p.text {
                    @for (text, is_hit) in hit.passage.pieces() {
                        @if is_hit { mark { (text) } } @else { (text) }
                    }
                }
            }
        } }
        @if hits.len() > HITS.into() && offset < SKIPPED_MAX {
            a.button href=(link(SEARCH, more.into_iter().chain(filters.pairs()))) rel="next" { "More" }
        }
    };
    Ok(visit.page("Search", content).under(trail(dossier)))
}
