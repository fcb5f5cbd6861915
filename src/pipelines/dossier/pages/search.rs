//! Search, with thumbnails.

use std::sync::Arc;

use stepwell::web::{
    Page, Params, Problem, Result, Role, Visit,
    axum::{extract::State, http::StatusCode},
    maud::{Markup, html},
    parts::{link, nothing},
};

use super::{DOCUMENT, Fields, SEARCH, THUMBNAIL, document_link, dossier_link, trail};
use crate::pipelines::dossier::{
    operations::search::{Query, SearchServerDown, search},
    shared::Shared,
};

const HITS: u16 = 20;
/// A search server gives no hits past 10,000.
const FROM_MAX: u16 = 9900;

pub(super) fn form(visit: &Visit, asked: &Fields) -> Markup {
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
        button.primary { "Search" }
    } } }
}

pub(super) async fn page(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Params(asked): Params<Fields>,
) -> Result<Page> {
    if asked.all {
        visit.require(Role::Operator)?;
    }
    let dossier = Some(&*asked.key).filter(|key| !key.is_empty());
    let offset = asked.from.min(FROM_MAX);
    let hits = search(
        &shared,
        visit.store(),
        Query { words: &asked.words, dossier, with_concepts: asked.all, offset, limit: HITS + 1 },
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
    let content = html! {
        (form(&visit, &asked))
        @if hits.is_empty() { .card { (nothing("Nothing was found.")) } }
        @for hit in hits.iter().take(HITS.into()) { article.card.pictured {
            @if hit.has_thumbnail {
                img src=(document_link(THUMBNAIL, &hit.document, hit.page)) alt="";
            }
            div {
                h2 { a href=(document_link(DOCUMENT, &hit.document, hit.page)) { (hit.name) } }
                p.hint {
                    a href=(dossier_link(&hit.dossier)) { (hit.dossier) }
                    " · " (hit.document) @if let Some(page) = hit.page { " · page " (page) }
                }
                p.text {
                    @for (text, is_hit) in hit.pieces() {
                        @if is_hit { mark { (text) } } @else { (text) }
                    }
                }
            }
        } }
        @if hits.len() > HITS.into() && offset < FROM_MAX {
            a.button href=(link(SEARCH, [("words", &*asked.words), ("key", &asked.key),
                ("all", &all), ("from", &next)])) rel="next" { "More" }
        }
    };
    Ok(visit.page("Search", content).under(trail(dossier)))
}
