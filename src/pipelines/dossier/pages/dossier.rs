//! The list of dossiers, and one with its documents and its files.

use sha2::{Digest, Sha256};
use stepwell::{
    store::{ItemRow, Status, WaitsFor},
    text::shortened,
    web::{
        Page, Params, Problem, Result, Role, Visit,
        axum::{Form, response::Redirect},
        maud::{Markup, html},
        parts::{card, link, moment, nothing, number, sentence, table},
    },
};

use super::{
    DOCUMENT, DOSSIER, EDIT, FILES, Fields, badge, document_link, dossier_link, findings, is_seen,
    life, named, search, trail,
    upload::{self, files_table},
};
use crate::pipelines::dossier::{
    machines::MACHINE,
    operations::{
        acts,
        report::{Document, Dossier, FileRow, Totals},
    },
    tables::{
        proposal::{self, Difference},
        public::Entry,
    },
};

const ROWS: usize = 100;

fn more(path: &str, key: &str, last: Option<&String>) -> Markup {
    html! {
        @if let Some(last) = last {
            p.below {
                a.button href=(link(path, [("key", key), ("after", last)])) rel="next" { "More" }
            }
        }
    }
}

pub(super) async fn list(visit: Visit) -> Result<Page> {
    let mut dossiers = Dossier::all(visit.store()).await?;
    dossiers.retain(|dossier| is_seen(&visit, dossier));
    let rows = html! { @for one in &dossiers { tr {
        td.name { a.key href=(dossier_link(&one.key)) { (one.key) } }
        td { (badge(one.status())) }
        td { @if let Some(time) = one.published_at { (moment(time)) } }
        td.wide { (one.title) }
    } } };
    let content = html! {
        (search::form(&visit, &search::Asked::default()))
        .card {
            @if dossiers.is_empty() { (nothing("There are no dossiers yet.")) } @else {
                (table(&["Dossier", "Status", "Published", "Title"], rows))
            }
        }
        @if visit.is(Role::Operator) { (upload::form(&visit, None)) }
    };
    Ok(visit.page("Dossiers", content).live())
}

fn pending(visit: &Visit, item: &ItemRow, differences: &[Difference]) -> Markup {
    let rows = html! { @for one in differences.iter().take(10 * ROWS) { tr {
        td.name { (one.number) } td { (one.change) } td.wide.text { (one.details.join("\n")) }
    } } };
    // With the time of the item as it was read, the answer cannot land on a later inventory.
    let answer = html! {
        input type="hidden" name="seen" value=(item.updated_at.to_rfc3339());
        input type="hidden" name="next" value=(dossier_link(&item.key));
        .row.below {
            button.primary name="outcome" value="approve" { "Approve" }
            button name="outcome" value="reject" { "Reject" }
        }
    };
    let content = html! {
        (table(&["Document", "Change", "Details"], rows))
        @if differences.len() > 10 * ROWS {
            p.hint {
                "There are " (number(differences.len() as u64)) " in all. " code {
                    "stepwell dossiers differences"
                }
                " lists them."
            }
        }
        @if item.waits_for == Some(WaitsFor::Decision) {
            (visit.form(&format!("/items/{}/decide", item.id), answer))
        }
    };
    card("A new inventory would change these", content)
}

/// What only operators see: the totals, what is held, and the inventory that waits.
async fn standing(visit: &Visit, key: &str, item: Option<&ItemRow>) -> Result<Markup> {
    let totals = Totals::of(visit.store(), key).await?;
    let differences = proposal::pending_differences(visit.store(), key).await?;
    Ok(html! {
        .card { p { (sentence(&totals.to_string())) } }
        @if let Some(item) = item.filter(|item|
            matches!(item.status, Status::Failed | Status::Cancelled)) {
            p.alert.failed {
                "Its intake " (item.status.as_str().replace("cancelled", "was cancelled")) " at "
                (item.state) ". "
                a href={ "/items/" (item.id) } { "See why" }
            }
        }
        (findings::by_kind(visit, key).await?)
        @if let (Some(item), Some(differences)) = (item, &differences) {
            (pending(visit, item, differences))
        }
    })
}

async fn for_viewer(visit: &Visit, key: &str, after: &str) -> Result<Vec<Document>> {
    let part = Document::list(visit.store(), key, after, ROWS as i64).await?;
    let numbers: Vec<String> = part.into_iter().map(|one| one.number).collect();
    let shown = Entry::among(visit.store(), &numbers).await?;
    Ok(shown.into_iter().map(Document::shown_by).collect())
}

pub(super) async fn page(visit: Visit, Params(asked): Params<Fields>) -> Result<Page> {
    let store = visit.store();
    let dossier = named(&visit, &asked.key).await?;
    let key = &*dossier.key;
    let is_operator = visit.is(Role::Operator);
    let item = store.item(MACHINE, key).await?;
    let (documents, standing) = match is_operator {
        true => (
            Document::list(store, key, &asked.after, ROWS as i64).await?,
            standing(&visit, key, item.as_ref()).await?,
        ),
        false => (for_viewer(&visit, key, &asked.after).await?, html! {}),
    };
    let rows = html! { @for one in &documents { tr {
        td.name {
            a.key href=(document_link(DOCUMENT, &one.number, None)) { (one.number) }
            br;
            span.text { (shortened(&one.facts.name, 120)) }
        }
        td { (badge(&one.status)) br; span.hint { (shortened(&one.note(), 200)) } }
        td { (one.judgement()) }
        td { @if let Some(date) = one.facts.date { time { (date) } } }
        td.number { @if one.pages > 0 { (number(one.pages)) } }
    } } };
    let key_field = html! { input type="hidden" name="key" value=(key); };
    let edit = html! {
        (key_field)
        input type="hidden" name="seen" value=(version(&dossier));
        label { "Title" input name="title" value=(dossier.title); }
        label { "Summary" textarea name="summary" rows="5" { (dossier.summary) } }
        button { "Save" }
    };
    let content = html! {
        .card {
            p { (badge(dossier.status())) " " strong.text { (dossier.title) } }
            @if let Some(at) = dossier.publish_at { p { "It is to be published at " (moment(at)) "." } }
            @if !dossier.summary.is_empty() { p.text { (dossier.summary) } }
        }
        div { (standing) }
        (search::form(&visit, &search::Asked::within(key)))
        (card("Documents", html! {
            (table(&["Document", "Status", "Judgement", "Date", ">Pages"], rows))
            (more(DOSSIER, key, documents.get(ROWS - 1).map(|last| &last.number)))
        }))
        @if is_operator {
            .grid {
                (upload::form(&visit, Some(key))) section.card.stack {
                    h2 { "Edit" } (visit.form(EDIT, edit))
                }
                (life::schedule(&visit, &dossier))
            }
        }
    };
    let tools = html! {
        @if is_operator { a.button href=(link(FILES, [("key", key)])) { "Files" } }
        @if let Some(item) = &item { a.button href={ "/items/" (item.id) } { "History" } }
        @if is_operator { (life::tools(&visit, &dossier)) }
    };
    Ok(visit.page(key, content).under(trail(None)).with_tools(tools).live())
}

pub(super) async fn files(visit: Visit, Params(asked): Params<Fields>) -> Result<Page> {
    visit.require(Role::Operator)?;
    let key = named(&visit, &asked.key).await?.key;
    let files = FileRow::list(visit.store(), &key, &asked.after, 5 * ROWS as i64).await?;
    let content = html! { .card {
        @if files.is_empty() {
            (nothing("No file has been handed in."))
        } @else { (files_table(&files)) }
        (more(FILES, &key, files.get(5 * ROWS - 1).map(|last| &last.name)))
    } };
    Ok(visit.page("Files", content).under(trail(Some(&key))).live())
}

/// Of what the form can change.
fn version(dossier: &Dossier) -> String {
    hex::encode(&Sha256::digest(format!("{}\n{}", dossier.title, dossier.summary))[..8])
}

pub(super) async fn edit(visit: Visit, Form(fields): Form<Fields>) -> Result<Redirect> {
    let dossier = named(&visit, &fields.key).await?;
    if fields.seen.is_some_and(|seen| seen != version(&dossier)) {
        return Err(Problem::bad(
            "someone has edited this dossier since you opened it, so nothing was saved",
        ));
    }
    let key = dossier.key;
    acts::edit(visit.store(), &key, Some(&fields.title), Some(&fields.summary)).await?;
    visit.done("Saved.", &dossier_link(&key)).await
}
