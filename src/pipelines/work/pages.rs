//! The console's report of works.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::TryStreamExt;
use serde::Deserialize;
use stepwell::{
    store::{Filter, Status},
    text::shortened,
    web::{
        Page, Params, Result, Role, Visit,
        axum::{Router, response::Response, routing::get},
        maud::html,
        parts::{self, item_link, link, moment, nothing, table},
    },
};

use crate::pipelines::work::{
    clients::target::Target,
    machines::{self, MACHINE},
    operations::report,
};

pub(super) const PATH: &str = "/works";
const ROWS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    batch: String,
    status: String,
    after: String,
}

impl Asked {
    fn batch(&self) -> Option<&str> {
        Some(self.batch.as_str()).filter(|batch| !batch.is_empty())
    }
}

pub(super) fn routes(target: Arc<dyn Target>) -> Router {
    let for_csv = target.clone();
    Router::new()
        .route(PATH, get(move |visit, asked| page(visit, asked, target.clone())))
        .route("/works.csv", get(async move |visit, asked| csv(&visit, asked, for_csv)))
}

async fn page(visit: Visit, Params(asked): Params<Asked>, target: Arc<dyn Target>) -> Result<Page> {
    let store = visit.store();
    let wanted = (!asked.status.is_empty()).then(|| asked.status.parse::<Status>()).transpose()?;
    let lines =
        report::page(store, &*target, asked.batch(), wanted, &asked.after, ROWS as i64).await?;
    let batches = report::batches(store).await?;
    let mut counts = BTreeMap::new();
    for status in Status::ALL {
        let mut filter = Filter::machine(MACHINE).with_status(status);
        filter.batch = asked.batch().map(Into::into);
        counts.insert(status, store.count(&filter, u32::MAX).await?.unwrap_or(0).cast_signed());
    }
    let status = ("status", asked.status.as_str());
    let batch = ("batch", asked.batch.as_str());
    let rows = html! {
        @for line in &lines {
            tr {
                td.name { (item_link(line.id, &line.pid)) }
                td { (line.state) }
                td {
                    span class={ "badge " @if line.status == "elsewhere" { "waiting" }
                        @else { (line.status) } } {
                        (line.status)
                    }
                }
                td { (line.repository_id.as_deref().unwrap_or_default()) }
                td { @if let Some(time) = line.validated_at { (moment(time)) } }
                td.wide.hint { (shortened(line.message.as_deref().unwrap_or_default(), 300)) }
            }
        }
    };
    let content = html! {
        (parts::totals(&link(PATH, [batch]), |status| counts[&status]))
        form.row.filter action=(PATH) {
            label { "Batch" input name="batch" value=(asked.batch); }
            label {
                "Status" select name="status" {
                    option value="" { "any" }
                    @for one in Status::ALL { option selected[wanted == Some(one)] { (one) } }
                }
            }
            button { "Show" }
            a.hint href=(link("/items", [("machine", MACHINE), ("state", machines::VERIFY_STATE),
                batch])) {
                "Those that are not validated yet"
            }
        }
        p.filter.switch {
            @if !batches.is_empty() {
                span.hint { "Batches: " } a href=(PATH)
                aria-current=[asked.batch.is_empty().then_some("page")] { "all" }
            }
            @for label in &batches {
                " " a.key href=(link(PATH, [("batch", label.as_str())]))
                aria-current=[(*label == asked.batch).then_some("page")] { (label) }
            }
        }
        .card.items {
            @if lines.is_empty() { (nothing("There are no such works.")) } @else {
                (table(&["Pid", "State", "Status", "Id in the repository", "Validated", "Message"],
                    rows))
            }
        }
        @if let Some(last) = lines.get(ROWS - 1) {
            a.button href=(link(PATH, [batch, status, ("after", &last.pid)])) rel="next" { "More" }
        }
    };
    let recheck = [
        ("action", "reset"),
        ("to", machines::VERIFY_STATE),
        ("machine", MACHINE),
        ("state", "done"),
        batch,
        ("next", PATH),
    ];
    let tools = html! {
        @if visit.is(Role::Operator) && !lines.is_empty() {
            a.button href=(link("/act", recheck)) { "Check the validated ones again…" }
        }
        a.button href=(link("/works.csv", [batch])) download { "CSV" }
    };
    Ok(visit.page("Works", content).under(html! { "In " (target.name()) }).with_tools(tools).live())
}

fn csv(visit: &Visit, Params(asked): Params<Asked>, target: Arc<dyn Target>) -> Response {
    let pages = report::pages(visit.store().clone(), target, asked.batch().map(Into::into));
    parts::csv(
        "works",
        &report::HEADINGS,
        pages.map_ok(|lines| lines.into_iter().map(report::Line::cells).collect()),
    )
}
