//! The list of published dossiers, and one with its public inventory.

use anyhow::Result;
use serde_json::json;
use stepwell::{
    Store,
    kit::sheet,
    web::maud::{Markup, html},
};

use super::{Address, Answer, Form, Frame, Language, Part, document, search};
use crate::pipelines::dossier::tables::public::{Dossier, Entry};

const DOSSIERS: u16 = 100;
const ROWS: u16 = 200;
const HEADINGS: [&str; 10] = [
    "Documentnummer",
    "Document",
    "Datum",
    "Soort",
    "Beoordeling",
    "Beoordelingsgrond",
    "Zaaknummer",
    "Toelichting",
    "Publieke link",
    "Status",
];

fn about(frame: &Frame, dossier: &Dossier) -> Markup {
    html! {
        p.aside {
            (frame.say("Gepubliceerd op ", "Published on "))
            (frame.language.date(dossier.published_at.date_naive()))
        }
        @if !dossier.summary.is_empty() { p.text lang="nl" { (dossier.summary) } }
    }
}

pub(super) async fn list(store: &Store, frame: &Frame<'_>, number: u32) -> Result<Option<Answer>> {
    let part = Part { number, size: DOSSIERS };
    let mut dossiers = Dossier::list(store, None, part.offset(), part.limit()).await?;
    let to_part = |number| frame.link(Address::List(number, frame.form()));
    let Some([back, on]) = part.settle(&mut dossiers, to_part) else { return Ok(None) };
    let link = |one: &Dossier| frame.link(Address::Dossier(one.key.clone(), 1, frame.form()));
    if frame.form() == Form::Json {
        let with_link = |one: &Dossier| {
            let mut fields = json!(one);
            fields["url"] = link(one).into();
            fields
        };
        let dossiers = Vec::from_iter(dossiers.iter().map(with_link));
        return Ok(Some(Answer::json(json!({ "dossiers": dossiers, "next": on }))));
    }
    let content = html! {
        (search::short_form(frame, None))
        @if dossiers.is_empty() {
            p { (frame.say("Er is nog niets gepubliceerd.", "Nothing has been published yet.")) }
        }
        @for one in &dossiers {
            article { h2 lang="nl" { a href=(link(one)) { (one.name()) } } (about(frame, one)) }
        }
        (frame.steps(back, on))
    };
    Ok(Some(Answer::page(frame.page(None, content))))
}

fn to_document(frame: &Frame, entry: &Entry) -> Markup {
    let address = Address::Document(entry.number.clone(), 1, frame.form());
    html! {
        a href=(frame.link(address)) lang="nl" { (entry.name.as_ref().unwrap_or(&entry.number)) }
        @if let Some(absence) = frame.language.absence(entry) { " " span.aside { "(" (absence) ")" } }
    }
}

fn table(frame: &Frame, rows: &[Entry]) -> Markup {
    let headings = frame.language.say(
        ["Document", "Nummer", "Datum", "Beoordeling", "Gronden"],
        ["Document", "Number", "Date", "Judgement", "Grounds"],
    );
    html! {
        // It scrolls by itself on a narrow screen, also by the keyboard.
        .wide role="region" aria-labelledby="inventory" tabindex="0" { table {
            thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
            tbody { @for row in rows { tr {
                th scope="row" { (to_document(frame, row)) }
                td { (row.number) }
                td { @if let Some(date) = row.date() { (frame.language.date(date)) } }
                td { @if let Some(one) = row.judgement() { (frame.language.judgement(one)) } }
                td lang="nl" { (row.grounds.join(", ")) }
            } } }
        } }
    }
}

pub(super) async fn one(
    store: &Store,
    frame: &Frame<'_>,
    key: &str,
    number: u32,
) -> Result<Option<Answer>> {
    let Some(dossier) = Dossier::find(store, key).await? else { return Ok(None) };
    let part = Part { number, size: ROWS };
    let mut entries = Entry::list(store, key, part.offset(), part.limit()).await?;
    let to_part = |number| frame.link(Address::Dossier(key.into(), number, frame.form()));
    let Some([back, on]) = part.settle(&mut entries, to_part) else { return Ok(None) };
    let inventory = frame.link(Address::Inventory(key.into()));
    if frame.form() == Form::Json {
        let documents = Vec::from_iter(entries.iter().map(|entry| document::fields(frame, entry)));
        return Ok(Some(Answer::json(
            json!({ "dossier": dossier, "inventory": inventory, "documents": documents, "next": on }),
        )));
    }
    let (rows, papers): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|one| one.role == "document");
    let content = html! {
        (about(frame, &dossier))
        (search::short_form(frame, Some(key)))
        @if !papers.is_empty() {
            h2 { (frame.say("Besluit en bijlagen", "Decision letter and attachments")) }
            ul { @for paper in &papers { li { (to_document(frame, paper)) } } }
        }
        h2 #inventory { (frame.say("Inventaris", "Inventory")) }
        p {
            a href=(inventory) download {
                (frame.say("Download de inventaris (CSV)", "Download the inventory (CSV)"))
            }
        }
        (table(frame, &rows))
        (frame.steps(back, on))
    };
    Ok(Some(Answer::page(frame.page(Some((dossier.name(), Language::Dutch)), content))))
}

pub(super) async fn inventory(store: &Store, key: &str) -> Result<Option<Answer>> {
    let entries = Entry::list(store, key, 0, i64::MAX).await?;
    if entries.is_empty() {
        return Ok(None);
    }
    let row = |entry: Entry| {
        [
            entry.number.clone(),
            entry.name.clone().unwrap_or_default(),
            entry.date().map(|date| date.to_string()).unwrap_or_default(),
            Language::Dutch.kind(entry.kind.as_deref().unwrap_or_default()).into(),
            entry.judgement().map(|one| one.name()).unwrap_or_default().into(),
            entry.grounds.join("; "),
            entry.cases.join("; "),
            entry.remark.clone().unwrap_or_default(),
            entry.links.join(" | "),
            Language::Dutch.absence(&entry).unwrap_or_default().into(),
        ]
    };
    let rows = entries.into_iter().filter(|entry| entry.role == "document").map(row);
    let write = move || sheet::lines([HEADINGS.map(String::from)].into_iter().chain(rows));
    // Without the mark, Excel takes the file for Latin-1.
    let bytes = ["\u{FEFF}".into(), tokio::task::spawn_blocking(write).await??].concat();
    Ok(Some(Answer::Bytes("text/csv; charset=utf-8", bytes)))
}
