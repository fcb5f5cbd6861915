//! The stored packages: finding, fetching and checking them.

use std::sync::Arc;

use serde::Deserialize;
use stepwell::{
    StepError,
    store::Status,
    web::{
        Page, Params, Problem, Result, Role, Visit,
        axum::{
            Form, Router,
            extract::State,
            response::{Redirect, Response},
            routing::{get, post},
        },
        maud::{Markup, html},
        parts::{card, counted, link, moment, nothing, number, table},
    },
};

use crate::pipelines::transfer::{
    machines::CHECK,
    operations::stored::{self, Contents, sending},
    shared::Shared,
    tables::{Check, Narrowing, Package},
};

pub(crate) const PATH: &str = "/packages";
const ONE: &str = "/packages/package";
const DOWNLOAD: &str = "/packages/download";
const CHECK_NOW: &str = "/packages/check";
const ROWS: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    search: String,
    from: u32,
    uuid: String,
    file: Option<String>,
}

pub(crate) fn routes(shared: Arc<Shared>) -> Router {
    Router::new()
        .route(PATH, get(list))
        .route(ONE, get(one))
        .route(DOWNLOAD, get(download))
        .route(CHECK_NOW, post(check))
        .with_state(shared)
}

fn badge(word: &str) -> Markup {
    let look = match word {
        "sound" | "copied" => Status::Finished,
        "damaged" | "missing" => Status::Failed,
        _ => Status::Waiting,
    };
    html! { span class={ "badge " (look) } { (word) } }
}

async fn named(visit: &Visit, uuid: &str) -> Result<Package> {
    Package::find(visit.store(), uuid)
        .await?
        .ok_or_else(|| Problem::not_found("there is no such package"))
}

fn more(path: &str, asked: &Fields, total: i64) -> Markup {
    let from = asked.from.saturating_add(ROWS);
    let address = link(
        path,
        [("search", &*asked.search), ("uuid", &asked.uuid), ("from", &from.to_string())],
    );
    html! { @if i64::from(from) < total { p.below { a.button href=(address) rel="next" { "More" } } } }
}

async fn list(visit: Visit, Params(asked): Params<Fields>) -> Result<Page> {
    // Its files' names and titles are part of what a package holds.
    if !asked.search.trim().is_empty() {
        visit.require(Role::Operator)?;
    }
    let narrowing = Narrowing { search: &asked.search, ..Narrowing::default() };
    let (packages, total) =
        Package::list(visit.store(), &narrowing, true, asked.from.into(), ROWS.into()).await?;
    let rows = html! { @for one in &packages { tr {
        td.name { a.key href=(link(ONE, [("uuid", &*one.uuid)])) { (one.name) } }
        td { (one.accession) }
        td { (badge(one.standing())) }
        td { (moment(one.stored_at)) }
        td.number { (number(one.files)) }
        td.number { (number(one.bytes)) }
    } } };
    let content = html! {
        @if visit.is(Role::Operator) {
            form.row.filter action=(PATH) role="search" {
                label.grow {
                    "Name, accession, identifier, title or file"
                    input type="search" name="search" value=(asked.search);
                }
                button { "Search" }
            }
        }
        (card(&counted(total, "package"), html! {
            @if packages.is_empty() { (nothing("There is none.")) } @else {
                (table(&["Name", "Accession", "Standing", "Stored", ">Files", ">Bytes"], rows))
            }
            (more(PATH, &asked, total))
        }))
    };
    Ok(visit.page("Packages", content))
}

async fn files(shared: &Shared, package: &Package, asked: &Fields) -> Result<Markup> {
    let contents = Contents::of(shared, package).await.map_err(StepError::into_error)?;
    let shown = contents.files.keys().skip(asked.from as usize).take(ROWS as usize);
    let rows = html! { @for path in shown { tr { td.wide {
        a.key href=(link(DOWNLOAD, [("uuid", &*package.uuid), ("file", path)])) { (path) }
    } } } };
    Ok(card(
        "Files",
        html! {
            @if contents.is_whole {
                (table(&["Path"], rows)) (more(ONE, asked, contents.files.len() as i64))
            } @else {
                p.alert.failed { "It is missing, or its manifests have changed." }
            }
        },
    ))
}

async fn one(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Params(asked): Params<Fields>,
) -> Result<Page> {
    let package = named(&visit, &asked.uuid).await?;
    let is_operator = visit.is(Role::Operator);
    let copies = stored::copies(&shared, &package).map_err(StepError::into_error)?;
    let checks = Check::list(visit.store(), &package.uuid).await?;
    let item = visit.store().item(CHECK, &package.uuid).await?;
    let is_being_checked =
        item.is_some_and(|item| matches!(item.status, Status::Ready | Status::Running));
    let rows = html! { @for one in &checks { tr {
        td { (moment(one.at)) }
        td { (one.store) }
        td { (badge(one.outcome.as_str())) }
        td.wide.text { (one.summary()) }
    } } };
    let content = html! {
        .card { dl.facts {
            dt { "Standing" }
            dd {
                (badge(package.standing()))
                @if is_being_checked { " A check is under way." }
            }
            dt { "UUID" } dd { (package.uuid) }
            @if !package.accession.is_empty() { dt { "Accession" } dd { (package.accession) } }
            dt { "Stored" } dd { (moment(package.stored_at)) }
            dt { "Size" } dd { (counted(package.files, "file")) ", " (counted(package.bytes, "byte")) }
            @for copy in &copies { dt { "Kept in" } dd { (copy.bag) } }
        } }
        @if !checks.is_empty() { (card("Checks", table(&["When", "In", "Found", "Faults"], rows))) }
        @if is_operator { (files(&shared, &package, &asked).await?) }
    };
    let tools = html! { @if is_operator {
        (visit.form(CHECK_NOW, html! {
            input type="hidden" name="uuid" value=(package.uuid);
            button { "Check now" }
        }))
        a.button.primary href=(link(DOWNLOAD, [("uuid", &*package.uuid)])) { "Download" }
    } };
    let page = visit
        .page(&package.name, content)
        .under(html! { a href=(PATH) { "Packages" } })
        .with_tools(tools);
    Ok(if is_being_checked { page.live() } else { page })
}

async fn download(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Params(asked): Params<Fields>,
) -> Result<Response> {
    visit.require(Role::Operator)?;
    sending::download(shared, named(&visit, &asked.uuid).await?, asked.file.as_deref()).await
}

async fn check(visit: Visit, Form(fields): Form<Fields>) -> Result<Redirect> {
    let package = named(&visit, &fields.uuid).await?;
    visit.store().submit(&[package.check_item()?]).await?;
    visit.done("Started a check.", &link(ONE, [("uuid", &*package.uuid)])).await
}
