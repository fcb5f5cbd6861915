//! The list of dossiers, and one with its documents and its files.

use stepwell::{
    cli::shortened,
    web::{
        Page, Params, Problem, Result, Role, Visit,
        axum::{Form, response::Redirect},
        maud::{Markup, html},
        parts::{card, link, moment, nothing, number, sentence, table},
    },
};

use super::{
    super::{
        MACHINE, acts,
        proposal::{self, Difference},
        report::{Document, Dossier, FileRow, Totals},
    },
    DOCUMENT, DOSSIER, EDIT, FILES, Fields, PUBLISH, badge, document_link, dossier_link, search, trail, upload,
};

const ROWS: usize = 100;

async fn named(visit: &Visit, key: &str) -> Result<Dossier> {
    Dossier::find(visit.store(), key).await?.ok_or_else(|| Problem::not_found("there is no such dossier"))
}

fn more(path: &str, key: &str, last: Option<&String>) -> Markup {
    html! { @if let Some(last) = last { p.below { a.button href=(link(path, [("key", key), ("after", last)])) rel="next" { "More" } } } }
}

pub(super) async fn list(visit: Visit) -> Result<Page> {
    let dossiers = Dossier::all(visit.store()).await?;
    let rows = html! { @for one in &dossiers { tr {
        td.name { a.key href=(dossier_link(&one.key)) { (one.key) } }
        td { (badge(one.status())) }
        td { @if let Some(time) = one.published_at { (moment(time)) } }
        td.wide { (one.title) }
    } } };
    let content = html! {
        (search::form(&visit, &Fields::default()))
        .card { @if dossiers.is_empty() { (nothing("There are no dossiers yet.")) } @else { (table(&["Dossier", "Status", "Published", "Title"], rows)) } }
        @if visit.is(Role::Operator) { (upload::form(&visit, None)) }
    };
    Ok(visit.page("Dossiers", content))
}

fn pending(item: i64, differences: &[Difference]) -> Markup {
    let rows = html! { @for one in differences.iter().take(10 * ROWS) { tr {
        td.name { (one.number) } td { (one.change) } td.wide.text { (one.details.join("\n")) }
    } } };
    let content = html! {
        (table(&["Document", "Change", "Details"], rows))
        @if differences.len() > 10 * ROWS { p.hint { "There are " (number(differences.len() as u64)) " in all. " code { "stepwell dossiers differences" } " lists them." } }
        p.below { a.button.primary href={ "/items/" (item) } { "Approve or reject it" } }
    };
    card("A new inventory would change these", content)
}

pub(super) async fn page(visit: Visit, Params(asked): Params<Fields>) -> Result<Page> {
    let (store, dossier) = (visit.store(), named(&visit, &asked.key).await?);
    let (key, is_operator) = (&*dossier.key, visit.is(Role::Operator));
    let (documents, totals) =
        (Document::list(store, key, &asked.after, ROWS as i64).await?, Totals::of(store, key).await?);
    let (item, differences) = (store.item(MACHINE, key).await?, proposal::pending_differences(store, key).await?);
    let rows = html! { @for one in &documents { tr {
        td.name { a.key href=(document_link(DOCUMENT, &one.number, None)) { (one.number) } br; span.text { (shortened(&one.facts.name, 120)) } }
        td { (badge(&one.status)) br; span.hint { (shortened(&one.note(), 200)) } }
        td { (one.facts.judgement.name()) }
        td { @if let Some(date) = one.facts.date { time { (date) } } }
        td.number { @if one.pages > 0 { (number(one.pages)) } }
    } } };
    let key_field = html! { input type="hidden" name="key" value=(key); };
    let edit = html! {
        (key_field)
        label { "Title" input name="title" value=(dossier.title); }
        label { "Summary" textarea name="summary" { (dossier.summary) } }
        button { "Save" }
    };
    let content = html! {
        .card {
            p { (badge(dossier.status())) " " strong.text { (dossier.title) } }
            @if !dossier.summary.is_empty() { p.text { (dossier.summary) } }
            p { (sentence(&totals.to_string())) }
        }
        @if let (Some(item), Some(differences)) = (&item, &differences) { (pending(item.id, differences)) }
        (search::form(&visit, &Fields { key: key.into(), all: true, ..Fields::default() }))
        (card("Documents", html! {
            (table(&["Document", "Status", "Judgement", "Date", ">Pages"], rows))
            (more(DOSSIER, key, documents.get(ROWS - 1).map(|last| &last.number)))
        }))
        @if is_operator { .grid { (upload::form(&visit, Some(key))) section.card.stack { h2 { "Edit" } (visit.form(EDIT, edit)) } } }
    };
    let tools = html! {
        a.button href=(link(FILES, [("key", key)])) { "Files" }
        @if let Some(item) = &item { a.button href={ "/items/" (item.id) } { "History" } }
        @if is_operator && dossier.published_at.is_none() { (visit.form(PUBLISH, html! { (key_field) button.primary { "Publish" } })) }
    };
    Ok(visit.page(key, content).under(trail(None)).with_tools(tools))
}

pub(super) async fn files(visit: Visit, Params(asked): Params<Fields>) -> Result<Page> {
    let key = named(&visit, &asked.key).await?.key;
    let files = FileRow::list(visit.store(), &key, &asked.after, 5 * ROWS as i64).await?;
    let rows = html! { @for file in &files { tr {
        td.name.key { (file.name) }
        td { (badge(file.outcome.name())) br; span.hint { (file.reason) } }
        td { @if let Some(number) = &file.document { a.key href=(document_link(DOCUMENT, number, None)) { (number) } } }
    } } };
    let content = html! { .card {
        @if files.is_empty() { (nothing("No file has been handed in.")) } @else { (table(&["File", "Outcome", "Document"], rows)) }
        (more(FILES, &key, files.get(5 * ROWS - 1).map(|last| &last.name)))
    } };
    Ok(visit.page("Files", content).under(trail(Some(&key))))
}

pub(super) async fn edit(visit: Visit, Form(fields): Form<Fields>) -> Result<Redirect> {
    let key = named(&visit, &fields.key).await?.key;
    acts::edit(visit.store(), &key, Some(&fields.title), Some(&fields.summary)).await?;
    visit.done("Saved.", &dossier_link(&key)).await
}

pub(super) async fn publish(visit: Visit, Form(fields): Form<Fields>) -> Result<Redirect> {
    let key = named(&visit, &fields.key).await?.key;
    acts::publish(visit.store(), &key).await?;
    visit.done(&format!("Published {key}."), &dossier_link(&key)).await
}
