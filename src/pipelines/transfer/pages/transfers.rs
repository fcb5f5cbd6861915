//! The console's pages: the transfers with their approvals, and the sources to start one from.

use std::{path::Path, sync::Arc};

use serde::Deserialize;
use stepwell::{
    StepError,
    store::{Filter, Status},
    text::shortened,
    web::{
        Page, Params, Problem, Result, Role, Visit,
        axum::{Form, Router, extract::State, response::Redirect, routing::get},
        maud::{Markup, html},
        parts::{card, item_link, link, moment, nothing, number, table},
    },
};
use uuid::Uuid;

use crate::pipelines::transfer::{
    clients::sources::Spot,
    formats::{
        kind::Kind,
        names::{self, Raw, readable},
        request::Env,
    },
    machines::{INGEST, MACHINE},
    operations::unit::Unit,
    settings::DEFAULT,
    shared::Shared,
};

pub(crate) const PATH: &str = "/transfers";
const NEW: &str = "/transfers/new";
const ROWS: u16 = 50;
const ENTRIES: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    before: Option<i64>,
    from: usize,
    source: Option<Raw>,
    name: String,
    kind: Kind,
    accession: String,
    access_system_id: String,
    processing_config: String,
    needs_approval: bool,
    search: String,
}

pub(crate) fn routes(shared: Arc<Shared>) -> Router {
    Router::new().route(PATH, get(list)).route(NEW, get(browse).post(start)).with_state(shared)
}

fn problem(error: StepError) -> Problem {
    Problem::bad(error.to_string())
}

async fn row(visit: &Visit, transfer: &Unit) -> Result<Markup> {
    let ingest =
        Unit::find(visit.store(), INGEST, transfer.env.sip_uuid.as_deref().unwrap_or_default())
            .await?;
    let unit = ingest.as_ref().filter(|_| transfer.status() == "COMPLETE").unwrap_or(transfer);
    let (look, word) = match unit.status() {
        "COMPLETE" if unit.row.machine == MACHINE => (Status::Finished, "in the backlog"),
        "COMPLETE" => (Status::Finished, "stored"),
        "FAILED" if unit.row.status == Status::Cancelled => (Status::Cancelled, "cancelled"),
        "FAILED" => (Status::Failed, "failed"),
        "REJECTED" => (Status::Cancelled, "rejected"),
        "USER_INPUT" => (Status::Waiting, "asks"),
        _ => (Status::Running, "processing"),
    };
    let detail = match unit.row.status {
        Status::Running => visit.store().progress(unit.row.id).await?,
        Status::Finished => Some(
            unit.env
                .path
                .iter()
                .chain(&transfer.env.remarks)
                .cloned()
                .collect::<Vec<_>>()
                .join("; "),
        ),
        _ => unit.row.status_message.clone(),
    };
    let choices =
        if look == Status::Waiting && unit.row.machine == MACHINE && visit.is(Role::Operator) {
            visit.store().choices(unit.row.id).await?
        } else {
            Vec::new()
        };
    let buttons = html! {
        input type="hidden" name="seen" value=(unit.row.updated_at.to_rfc3339());
        input type="hidden" name="next" value=(PATH);
        @for choice in &choices {
            button.primary[choice == "approve"] name="outcome" value=(choice) { (choice) } " "
        }
    };
    Ok(html! {
        tr {
            td.name {
                (item_link(unit.row.id, if transfer.env.name.is_empty() { &transfer.row.key } else {
                    &transfer.env.name
                }))
                @if !transfer.env.accession.is_empty() { span.title { (transfer.env.accession) } }
                @if !choices.is_empty() {
                    (visit.form(&format!("/items/{}/decide", unit.row.id), buttons))
                }
            }
            td { (transfer.env.kind.name()) }
            td { span class={ "badge " (look) } { (word) } }
            td { @if unit.row.status != Status::Finished { (unit.row.state) } }
            td { (moment(transfer.row.created_at)) }
            td.wide {
                @if choices.is_empty() {
                    span.hint { (shortened(&detail.unwrap_or_default(), 300)) }
                }
            }
        }
    })
}

async fn rows(visit: &Visit, units: impl IntoIterator<Item = Unit>) -> Result<Markup> {
    let mut rows = Vec::new();
    for unit in units {
        rows.push(row(visit, &unit).await?);
    }
    let headings = ["Name", "Type", "Status", "Step", "Started", "Details"];
    Ok(html! { .items { (table(&headings, html! { @for row in rows { (row) } })) } })
}

async fn list(visit: Visit, Params(asked): Params<Fields>) -> Result<Page> {
    let search = asked.search.trim();
    let mut unapproved = if asked.before.is_none() && search.is_empty() {
        Unit::unapproved(visit.store()).await?
    } else {
        Vec::new()
    };
    unapproved.truncate(ROWS.into());
    let mut filter = Filter::machine(MACHINE);
    filter.search = (!search.is_empty()).then(|| search.into());
    let page = visit.store().page(&filter, asked.before, ROWS, true).await?;
    let others: Vec<Unit> = page
        .items
        .into_iter()
        .filter(|row| !unapproved.iter().any(|unit| unit.row.id == row.id))
        .map(Unit::of)
        .collect();
    let content = html! {
        form.row.filter action=(PATH) role="search" {
            label.grow {
                "Search " small { "names, accessions and UUIDs" } input #search type="search"
                name="search" value=(search);
            }
            button { "Search" }
        }
        div {
            @if unapproved.is_empty() && others.is_empty() {
                .card {
                    (nothing(if search.is_empty() { "There are no transfers yet." }
                        else { "None matches." }))
                }
            }
            @if !unapproved.is_empty() { (card("To approve", rows(&visit, unapproved).await?)) }
        }
        @if !others.is_empty() { (card("Newest first", rows(&visit, others).await?)) }
        @if let Some(next) = page.next {
            a.button href=(link(PATH, [("search", search), ("before", &*next.to_string())]))
            rel="next" { "Older" }
        }
    };
    Ok(visit
        .page("Transfers", content)
        .with_tools(html! { a.button.primary href=(NEW) { "Browse the sources" } })
        .live())
}

fn address(spot: &Spot, path: &Path, from: usize) -> String {
    let source =
        String::from(Raw(Spot { location: spot.location.clone(), path: path.into() }.source()));
    link(
        NEW,
        [
            ("source", &*source),
            ("from", &*if from == 0 { String::new() } else { from.to_string() }),
        ],
    )
}

fn start_form(shared: &Shared, visit: &Visit, spot: &Spot, likely: Kind) -> Markup {
    let name = readable(spot.path.file_name().unwrap_or_default());
    let fields = html! {
        input type="hidden" name="source" value=(String::from(Raw(spot.source())));
        label {
            "Name" input name="name" value=(name)
            required readonly[names::archive_stem(&name).is_some()];
        }
        label {
            "Type " small { "a bag is checked under any type" }
            select name="kind" {
                @for kind in Kind::ALL { option selected[kind == likely] { (kind.name()) } }
            }
        }
        label { "Accession number" input name="accession"; }
        label { "Access system id" input name="access_system_id"; }
        label {
            "Configuration" select name="processing_config" {
                @for name in shared.settings.configuration_names() {
                    option selected[name == DEFAULT] { (name) }
                }
            }
        }
        label {
            "Approval" select name="needs_approval" {
                option value="false" { "Not needed" } option value="true" { "Ask after copying" }
            }
        }
        button.primary { "Start the transfer" }
    };
    html! { section.card.narrow.stack { h2 { "Transfer this" } (visit.form(NEW, fields)) } }
}

async fn browse(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Params(asked): Params<Fields>,
) -> Result<Page> {
    let Some(source) = asked.source else {
        let sources = shared.sources.all().await.map_err(problem)?;
        let rows = html! { @for source in &sources { tr {
            td.name {
                a href=(link(NEW, [("source", &*format!("{}:", source.uuid))])) {
                    (source.description)
                }
            }
            td { code { (source.uuid) } }
        } } };
        let content = if sources.is_empty() {
            nothing("There are none. Name them in [transfer] sources.")
        } else {
            table(&["Source", "Location UUID"], rows)
        };
        return Ok(visit.page("Sources", html! { .card { (content) } }));
    };
    let spot = shared.sources.spot(&source).await.map_err(problem)?;
    let is_archive = |name: &Path| names::archive_stem(&readable(name)).is_some();
    let entries = if is_archive(&spot.path) {
        Vec::new()
    } else {
        spot.clone().browse(&shared.sources, &shared.storage).await.map_err(problem)?
    };
    let likely = match entries.iter().any(|entry| entry.name == "bagit.txt") {
        true => Kind::UnzippedBag,
        false if is_archive(&spot.path) => Kind::Zipfile,
        false => Kind::Standard,
    };
    let rows = html! { @for entry in entries.iter().skip(asked.from).take(ENTRIES) { tr {
        td.name.wide {
            @if entry.is_folder || is_archive(entry.name.as_ref()) {
                a href=(address(&spot, &spot.path.join(&entry.name), 0)) {
                    (readable(&entry.name)) @if entry.is_folder { "/" }
                }
            } @else { (readable(&entry.name)) }
        }
        td.number { @if let Some(size) = entry.size { (number(size)) } }
    } } };
    let more = asked.from.saturating_add(ENTRIES);
    let content = html! {
        @if visit.is(Role::Operator) && spot.path.file_name().is_some() {
            (start_form(&shared, &visit, &spot, likely))
        }
        @if !is_archive(&spot.path) {
            .card {
                @if entries.is_empty() { (nothing("It is empty.")) } @else {
                    (table(&["Name", ">Bytes"], rows))
                }
            }
        }
        @if more < entries.len() {
            p { a.button href=(address(&spot, &spot.path, more)) rel="next" { "More" } }
        }
    };
    let above: Vec<&Path> = spot.path.ancestors().skip(1).collect();
    let name = |path: &Path| path.file_name().map_or(spot.location.description.clone(), readable);
    let trail = html! {
        a href=(NEW) { "Sources" }
        @for path in above.iter().rev() { " / " a href=(address(&spot, path, 0)) { (name(path)) } }
    };
    Ok(visit.page(name(&spot.path), content).under(trail))
}

async fn start(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    Form(fields): Form<Fields>,
) -> Result<Redirect> {
    let Fields {
        source,
        name,
        kind,
        accession,
        access_system_id,
        processing_config,
        needs_approval,
        ..
    } = fields;
    let source = shared
        .sources
        .spot(&source.ok_or_else(|| Problem::bad("choose a folder or an archive first"))?)
        .await
        .map_err(problem)?
        .source();
    let env = Env {
        kind,
        accession,
        access_system_id,
        processing_config: shared.settings.config_named(&processing_config)?,
        needs_approval,
        user: visit.user_name().into(),
        ..Env::default()
    };
    let env = env.with_source(&source, name.trim());
    let mut transaction = visit.store().begin().await?;
    env.submit_at(&mut transaction, Uuid::new_v4(), "retrieve").await?;
    transaction.commit().await?;
    visit.done(&format!("Started {}.", env.name), PATH).await
}
