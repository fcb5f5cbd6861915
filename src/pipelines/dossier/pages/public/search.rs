//! The public search.

use serde::Deserialize;
use serde_json::json;
use stepwell::web::maud::{Markup, html};

use super::{Address, Answer, Form, Frame, document};
use crate::pipelines::dossier::{
    formats::inventory::Judgement,
    operations::search::{Filters, Hit, Query, RANKED, TYPES},
};

const HITS: u16 = 20;
const LAST_PAGE: u16 = RANKED / HITS;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Asked {
    pub q: String,
    page: String,
    #[serde(flatten)]
    filters: Filters,
}

impl Asked {
    fn page(&self) -> u16 {
        self.page.parse().unwrap_or(1).clamp(1, LAST_PAGE)
    }

    /// It gives one more than a page shows, which tells whether another follows.
    pub fn query(&self) -> Query<'_> {
        let offset = (self.page() - 1) * HITS;
        let limit = (HITS + 1).min(RANKED - offset);
        Query { words: &self.q, filters: &self.filters, with_concepts: false, offset, limit }
    }

    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        let pairs = [("q", &*self.q)].into_iter().chain(self.filters.pairs());
        pairs.map(|(name, value)| (name, value.into())).collect()
    }
}

fn form(frame: &Frame, words: &str, dossier: &str, more: Markup) -> Markup {
    html! { form action=(frame.link(Address::Search(frame.form()))) role="search" {
        .row {
            label.grow {
                @if dossier.is_empty() {
                    (frame.say("Zoek in alle dossiers", "Search all dossiers"))
                } @else {
                    (frame.say("Zoek in dit dossier", "Search this dossier"))
                }
                input type="search" name="q" value=(words) required;
            }
            @if !dossier.is_empty() { input type="hidden" name="dossier" value=(dossier); }
            button { (frame.say("Zoeken", "Search")) }
        }
        (more)
    } }
}

pub(super) fn short_form(frame: &Frame, dossier: Option<&str>) -> Markup {
    html! { @if frame.has_search { (form(frame, "", dossier.unwrap_or_default(), html! {})) } }
}

pub(super) fn long_form(frame: &Frame, Asked { q, filters, .. }: &Asked) -> Markup {
    let language = frame.language;
    let all = html! { option value="" { (frame.say("alle", "all")) } };
    let more = html! {
        p.aside { (frame.say(
            "Zet een zin tussen aanhalingstekens, OF tussen twee woorden, \
             - voor een woord dat er niet in mag staan, en * na het begin van een woord.",
            "Put a phrase in quotes, OR between two words, \
             - before a word to leave out, and * after the start of a word.",
        )) }
        .row {
            label { (frame.say("Vanaf", "From")) input type="date" name="from" value=(filters.from); }
            label { (frame.say("Tot en met", "Up to")) input type="date" name="to" value=(filters.to); }
            label { (frame.say("Soort", "Type")) select name="type" {
                (all)
                @for kind in TYPES {
                    option value=(kind) selected[kind == filters.kind] {
                        (language.kind(kind))
                    }
                }
            } }
            label { (frame.say("Beoordeling", "Judgement")) select name="judgement" {
                (all)
                @for one in Judgement::ALL {
                    option value=(one.code()) selected[one.code() == filters.judgement] {
                        (language.judgement(one))
                    }
                }
            } }
            label {
                (frame.say("Grond, zoals 5.1.2e", "Ground, such as 5.1.2e"))
                input name="ground" value=(filters.ground) size="10";
            }
        }
    };
    form(frame, q, &filters.dossier, more)
}

fn link(frame: &Frame, hit: &Hit) -> String {
    match &hit.document {
        Some(number) => document::link(frame, number, hit.page),
        None => frame.link(Address::Dossier(hit.dossier.clone(), 1, frame.form())),
    }
}

fn found(frame: &Frame, hit: &Hit) -> Markup {
    html! { article {
        h2 { a href=(link(frame, hit)) {
            span lang="nl" { (hit.name) }
            @if let Some(page) = hit.page { (frame.say(", pagina ", ", page ")) (page) }
        } }
        p.aside {
            "Dossier " (hit.dossier)
            @if let Some(number) = &hit.document { " · " (number) }
            @if let Some(date) = hit.date.as_ref().and_then(|date| date.parse().ok()) {
                " · " (frame.language.date(date))
            }
        }
        p lang="nl" {
            @for (text, is_hit) in hit.passage.pieces() {
                @if is_hit { mark { (text) } } @else { (text) }
            }
        }
    } }
}

pub(super) fn results(frame: &Frame, asked: &Asked, mut hits: Vec<Hit>) -> Answer {
    let to_page = |page: u16| frame.link_here(frame.form(), &[("page", &page.to_string())]);
    let back = (asked.page() > 1).then(|| to_page(asked.page() - 1));
    let on = (hits.len() > HITS.into()).then(|| to_page(asked.page() + 1));
    hits.truncate(HITS.into());
    if frame.form() == Form::Json {
        let with_link = |hit: &Hit| {
            let mut fields = json!(hit);
            fields["url"] = link(frame, hit).into();
            fields
        };
        return Answer::json(
            json!({ "hits": Vec::from_iter(hits.iter().map(with_link)), "next": on }),
        );
    }
    let content = html! {
        (long_form(frame, asked))
        @if hits.is_empty() && !asked.q.trim().is_empty() {
            p.notice { (frame.say("Er is niets gevonden.", "Nothing was found.")) }
        } @else if hits.is_empty() && asked.pairs().iter().any(|(_, value)| !value.is_empty()) {
            p.notice { (frame.say("Typ ook een woord.", "Type a word too.")) }
        }
        @for hit in &hits { (found(frame, hit)) }
        (frame.steps(back, on))
    };
    Answer::page(frame.page(Some((frame.say("Zoeken", "Search"), frame.language)), content))
}
