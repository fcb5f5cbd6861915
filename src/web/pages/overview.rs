//! The first page: every machine, the throughput, the schedules and the workers.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::{
    chart::{self, Period},
    diagram,
    machine::machine_link,
    pauses, schedules,
};
use crate::{
    engine::{
        store::{Count, WorkerRow},
        unattended::ScheduleStatus,
    },
    web::{
        Page, Params, Result, Visit,
        filter_params::FilterParams,
        parts::{self, card, moment, nothing, number, table},
    },
};

pub(super) async fn page(visit: Visit, Params(period): Params<Period>) -> Result<Page> {
    let site = visit.site();
    let store = visit.store();
    let counts = store.counts(None).await?;
    let pauses = store.pauses().await?;
    let mut workers = store.workers().await?;
    for worker in &mut workers {
        worker.machines.retain(|name| !visit.unused.has_machine(name));
    }
    let schedules = ScheduleStatus::all(site, store).await?;
    let used: BTreeSet<&str> = counts.iter().map(|row| row.machine.as_str()).collect();
    let names = visit.machines().map(|machine| machine.name.as_str());
    let unused: Vec<&str> = names.filter(|name| !used.contains(name)).collect();
    let drawn = |name: &str| {
        let machine = site.machine(name).ok().map(AsRef::as_ref);
        html! {
            section.card {
                h2 { (machine_link(name)) }
                @if let Some(description)
                = machine.and_then(|machine| machine.description.as_ref()) {
                    p.hint { (description) }
                }
                (diagram::draw(name, machine, &counts, &pauses))
            }
        }
    };
    let content = html! {
        div {
            @if workers.is_empty() {
                p.alert.failed {
                    strong { "No worker is running, " }
                    "so nothing moves. Start one with " code { "stepwell worker" }
                    "."
                }
            }
            (pauses::banners(&visit, &pauses))
        }
        (totals("", &counts))
        (chart::throughput(&visit, None, period).await?)
        div {
            @if !schedules.is_empty() { (card("Schedules", schedules::list(&visit, &schedules))) }
        }
        .machines { @for name in &used { (drawn(name)) } }
        (card("Workers", html! {
            (workers_list(&workers)) p.hint.below { "Database: " (site.database().label()) }
        }))
        @if !unused.is_empty() {
            details open[used.is_empty()] {
                summary { "Machines with no items: " (unused.join(", ")) }
                .machines { @for name in &unused { (drawn(name)) } }
            }
        }
    };
    Ok(visit
        .page("Overview", content)
        .with_tools(pauses::button(&visit, &pauses, None, None))
        .live())
}

pub(super) fn totals(machine: &str, counts: &[Count]) -> Markup {
    let count =
        |status| counts.iter().filter(|row| row.status == status).map(|row| row.count).sum();
    parts::totals(&FilterParams::at(machine, "", None).link("/items"), count)
}

fn workers_list(workers: &[WorkerRow]) -> Markup {
    if workers.is_empty() {
        return nothing("None is running.");
    }
    let rows = html! {
        @for worker in workers {
            tr {
                td { (worker.name) }
                td { (moment(worker.started_at)) }
                td.number { (number(worker.running)) }
                td.wide { (worker.machines.join(", ")) }
            }
        }
    };
    table(&["Host and process", "Since", ">Holds", "Machines"], rows)
}
