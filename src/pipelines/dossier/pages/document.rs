//! One document: its row, its pages and its file.

use std::sync::Arc;

use clap::ValueEnum;
use stepwell::web::{
    Page, Params, Problem, Result, Role, Visit,
    axum::{
        Form,
        extract::State,
        http::header,
        response::{IntoResponse, Redirect},
    },
    maud::{Markup, html},
    parts::{card, moment, nothing, sentence, table},
};

use super::{
    DOCUMENT, DOWNLOAD, Fields, THUMBNAIL, WITHDRAW, badge, document_link, findings, trail,
};
use crate::pipelines::dossier::{
    operations::{
        acts::{self, Reason},
        contents::Content,
        report::Document,
    },
    shared::Shared,
    tables::{
        events::{self, Event},
        holds::Inspected,
        public::Entry,
        texts,
    },
};

const NEIGHBOURS: i32 = 3;

/// As this user may see it, and with its content if they may see that.
async fn named(visit: &Visit, number: &str) -> Result<(Document, Option<Content>)> {
    let store = visit.store();
    let unknown = || Problem::not_found("there is no such document");
    if visit.is(Role::Operator) {
        let document = Document::find(store, number).await?.ok_or_else(unknown)?;
        let content = Content::of(store, &document.number).await?;
        return Ok((document, content));
    }
    let entry = Entry::find(store, number).await?.ok_or_else(unknown)?;
    let content = Content::shown_by(&entry);
    Ok((Document::shown_by(entry), content))
}

fn record(events: &[Event]) -> Markup {
    let rows = html! { @for one in events { tr {
        td { (moment(one.at)) } td { (one.actor) } td { (one.event) } td.wide.text { (one.detail) }
    } } };
    html! {
        @if !events.is_empty() {
            (card("Record", table(&["When", "Who", "Event", "Detail"], rows)))
        }
    }
}

fn row(document: &Document) -> Markup {
    let facts = &document.facts;
    let texts = [
        ("Name", facts.name.clone()),
        ("Date", facts.date.map(|date| date.to_string()).unwrap_or_default()),
        ("Judgement", document.judgement().into()),
        ("Grounds", facts.grounds.join(", ")),
        ("Cases", Vec::from_iter(facts.cases.iter().cloned()).join(", ")),
        ("Remark", facts.remark.clone()),
        ("File", document.file.clone().unwrap_or_default()),
        ("Note", document.note()),
    ];
    html! { dl.facts {
        dt { "Status" } dd { (badge(&document.status)) }
        @for (label, text) in texts.iter().filter(|(_, text)| !text.is_empty()) {
            dt { (label) } dd { (text) }
        }
        @for url in &facts.links { dt { "Link" } dd { a href=(url) rel="noreferrer" { (url) } } }
        @for number in &facts.refers_to {
            dt { "Refers to" } dd { a href=(document_link(DOCUMENT, number, None)) { (number) } }
        }
    } }
}

async fn pages(
    visit: &Visit,
    document: &Document,
    content: &str,
    page: i32,
    marked: Markup,
) -> Result<Markup> {
    let query = sqlx::query_as(
        "SELECT number, text, is_ocr, jpeg IS NOT NULL FROM stepwell.dossier_pages
         LEFT JOIN stepwell.dossier_thumbnails USING (content, number)
         WHERE content = $1 AND number BETWEEN $2 - $3 AND $2 + $3 ORDER BY number",
    );
    let near: Vec<(i32, String, bool, bool)> =
        query.bind(content).bind(page).bind(NEIGHBOURS).fetch_all(visit.store()).await?;
    let content = html! {
        .gallery { @for (number, _, _, has_thumbnail) in &near {
            a href=(document_link(DOCUMENT, &document.number, Some(*number)))
            aria-current=[(*number == page).then_some("page")] {
                @if *has_thumbnail {
                    img src=(document_link(THUMBNAIL, &document.number, Some(*number))) alt="";
                }
                "Page " (number)
            }
        } }
        @if document.pages > NEIGHBOURS + 1 {
            form.row.filter action=(DOCUMENT) {
                input type="hidden" name="number" value=(document.number);
                label {
                    "Go to page" input type="number" name="page" min="1" max=(document.pages)
                    required;
                }
                button { "Go" }
            }
        }
        (marked)
        @match near.iter().find(|row| row.0 == page) {
            Some((_, text, is_ocr, _)) => {
                @if *is_ocr { p.hint { "Read by OCR" } } p.text { (text) }
            },
            None => (nothing("This page has not been read.")),
        }
    };
    Ok(card(&format!("Page {page} of {}", document.pages), content))
}

pub(super) async fn page(visit: Visit, Params(asked): Params<Fields>) -> Result<Page> {
    let (document, content) = named(&visit, &asked.number).await?;
    let mut inspected = None;
    let mut events = Vec::new();
    if visit.is(Role::Operator) {
        inspected =
            Inspected::list(visit.store(), &document.dossier, Some(&document.number)).await?.pop();
        events = events::list(visit.store(), &document.dossier, Some(&document.number)).await?;
    }
    let pages = match &content {
        Some(content) if document.pages > 0 => {
            let first_found = inspected
                .iter()
                .flat_map(|one| one.findings.iter())
                .find_map(|finding| finding.page);
            let page = asked
                .page
                .or(first_found.map(u32::cast_signed))
                .unwrap_or(1)
                .clamp(1, document.pages);
            let marked =
                inspected.as_ref().map(|one| findings::marked_page(one, page)).unwrap_or_default();
            pages(&visit, &document, &content.id, page, marked).await?
        }
        _ => html! { .card { (nothing("It has no pages.")) } },
    };
    let reasons = Reason::value_variants().iter().filter_map(Reason::to_possible_value);
    let withdraw = html! {
        input type="hidden" name="number" value=(document.number);
        label { "Reason" select name="reason" { @for reason in reasons {
            option value=(reason.get_name()) {
                (sentence(&reason.get_name().replace('_', " ")).trim_end_matches('.'))
            }
        } } }
        label { "Explanation" input name="explanation" required; }
        label {
            span { input type="checkbox" required; " Erase its file, thumbnails and text for good" }
        }
        button.danger { "Withdraw" }
    };
    let is_left_out = !document.is_open && ["unread", "failed"].contains(&&*document.status);
    let body = html! {
        @if let (Some(inspected), Some(content)) = (&inspected, &content) {
            (findings::list(&visit, inspected, content))
        }
        @if let Some(content) = content.as_ref().filter(|_| is_left_out) {
            (findings::left_out(&visit, &document.number, content))
        }
        .beside { .card { (row(&document)) } (pages) }
        (record(&events))
        @if visit.is(Role::Operator) && document.withdrawal.is_none() {
            section.card.narrow.stack { h2 { "Withdraw" } (visit.form(WITHDRAW, withdraw)) }
        }
    };
    let tools = html! {
        @if content.is_some() {
            a.button href=(document_link(DOWNLOAD, &document.number, None)) { "Download" }
        }
        @if let Some(item) = document.item_id { a.button href={ "/items/" (item) } { "History" } }
    };
    let page =
        visit.page(&document.number, body).under(trail(Some(&document.dossier))).with_tools(tools);
    Ok(if document.status == "processing" { page.live() } else { page })
}

pub(super) async fn thumbnail(
    visit: Visit,
    Params(asked): Params<Fields>,
) -> Result<impl IntoResponse> {
    let unknown = || Problem::not_found("there is no such thumbnail");
    let content = named(&visit, &asked.number).await?.1.ok_or_else(unknown)?;
    let jpeg = texts::thumbnail(visit.store(), &content.id, asked.page.unwrap_or(1)).await?;
    Ok(([(header::CONTENT_TYPE, "image/jpeg")], jpeg.ok_or_else(unknown)?))
}

pub(super) async fn download(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Params(asked): Params<Fields>,
) -> Result<impl IntoResponse> {
    let content = named(&visit, &asked.number)
        .await?
        .1
        .ok_or_else(|| Problem::not_found("it has no file that you may see"))?;
    Ok(super::download(&shared, &content).await?)
}

pub(super) async fn withdraw(visit: Visit, Form(fields): Form<Fields>) -> Result<Redirect> {
    let number = named(&visit, &fields.number).await?.0.number;
    let reason = fields.reason.ok_or_else(|| Problem::bad("choose a reason"))?;
    let done =
        acts::withdraw(visit.store(), std::slice::from_ref(&number), reason, &fields.explanation)
            .await?;
    visit
        .done(&done.news(format!("Withdrew {number}.")), &document_link(DOCUMENT, &number, None))
        .await
}
