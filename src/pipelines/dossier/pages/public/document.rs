//! A published document: its row, its pages and its file.

use anyhow::Result;
use serde_json::{Value, json};
use stepwell::{
    Store,
    web::{
        maud::{Markup, html},
        parts::sentence,
    },
};

use super::{Address, Answer, Form, Frame, Language, Part};
use crate::pipelines::dossier::tables::public::{Dossier, Entry, Page};

const PAGES: u16 = 25;

/// To a document, or to one of its pages.
pub(super) fn link(frame: &Frame, number: &str, page: Option<i32>) -> String {
    let part = page.map_or(0, |page| (page - 1).unsigned_abs() / u32::from(PAGES)) + 1;
    let anchor = page.map(|page| format!("#page-{page}")).unwrap_or_default();
    frame.link(Address::Document(number.into(), part, frame.form())) + &anchor
}

fn file_link(frame: &Frame, entry: &Entry) -> Option<String> {
    let address = Address::File(entry.number.clone(), entry.ending.clone().unwrap_or_default());
    entry.content.as_ref().map(|_| frame.link(address))
}

pub(super) fn fields(frame: &Frame, entry: &Entry) -> Value {
    let mut fields = json!(entry);
    fields["url"] = link(frame, &entry.number, None).into();
    fields["file"] = file_link(frame, entry).into();
    fields
}

fn facts(frame: &Frame, entry: &Entry, dossier: &Dossier) -> Markup {
    let language = frame.language;
    let own = [
        (frame.say("Nummer", "Number"), Some(entry.number.clone())),
        (frame.say("Datum", "Date"), entry.date().map(|date| language.date(date))),
        (frame.say("Soort", "Type"), entry.kind.as_ref().map(|kind| language.kind(kind).into())),
        (
            frame.say("Beoordeling", "Judgement"),
            entry.judgement().map(|one| language.judgement(one).into()),
        ),
    ];
    let dutch = [
        (frame.say("Gronden", "Grounds"), entry.grounds.join(", ")),
        (frame.say("Zaaknummers", "Case numbers"), entry.cases.join(", ")),
        (frame.say("Toelichting", "Remark"), entry.remark.clone().unwrap_or_default()),
    ];
    let to_dossier = frame.link(Address::Dossier(dossier.key.clone(), 1, frame.form()));
    html! { dl {
        dt { "Dossier" } dd { a href=(to_dossier) lang="nl" { (dossier.name()) } }
        @for (label, text) in own { @if let Some(text) = text { dt { (label) } dd { (text) } } }
        @for (label, text) in dutch { @if !text.is_empty() { dt { (label) } dd lang="nl" { (text) } } }
        @for url in entry.links.iter() { dt { "Link" } dd { a href=(url) rel="noreferrer" { (url) } } }
        @for number in entry.refers_to.iter() {
            dt { (frame.say("Zie ook", "See also")) }
            dd { a href=(link(frame, number, None)) { (number) } }
        }
    } }
}

fn page(frame: &Frame, entry: &Entry, page: &Page) -> Markup {
    html! { article.sheet id={ "page-" (page.number) } {
        h2 { (frame.say("Pagina ", "Page ")) (page.number) (frame.say(" van ", " of ")) (entry.pages) }
        @if page.has_thumbnail {
            // Its text stands beside it.
            img src=(frame.link(Address::Thumbnail(entry.number.clone(), page.number)))
                alt="" loading="lazy";
        }
        @if page.is_ocr {
            p.aside { (frame.say(
                "Deze tekst is automatisch herkend, en kan fouten bevatten.",
                "This text was recognised by a program, and may have mistakes.",
            )) }
        }
        p.text lang="nl" { (page.text) }
    } }
}

pub(super) async fn one(
    store: &Store,
    frame: &Frame<'_>,
    number: &str,
    part: u32,
) -> Result<Option<Answer>> {
    let Some(entry) = Entry::find(store, number).await? else { return Ok(None) };
    let Some(dossier) = Dossier::find(store, &entry.dossier).await? else { return Ok(None) };
    let part = Part { number: part, size: PAGES };
    let mut pages = entry.read(store, part.offset(), part.limit()).await?;
    let to_part = |part| frame.link(Address::Document(entry.number.clone(), part, frame.form()));
    let Some([back, on]) = part.settle(&mut pages, to_part) else { return Ok(None) };
    if frame.form() == Form::Json {
        let document = fields(frame, &entry);
        return Ok(Some(Answer::json(json!({ "document": document, "pages": pages, "next": on }))));
    }
    let kilobytes = entry.bytes.unwrap_or_default().unsigned_abs().div_ceil(1000);
    let content = html! {
        @if let Some(absence) = frame.language.absence(&entry) { p.notice { (sentence(absence)) } }
        (facts(frame, &entry, &dossier))
        @if let Some(file) = file_link(frame, &entry) {
            p { a.button href=(file) download=(entry.file_name()) {
                "Download " (entry.file_name()) " (" (kilobytes) " kB)"
            } }
        }
        @for one in &pages { (page(frame, &entry, one)) }
        (frame.steps(back, on))
    };
    let title = entry.name.as_ref().unwrap_or(&entry.number);
    Ok(Some(Answer::page(frame.page(Some((title, Language::Dutch)), content))))
}
