//! Schedules, with their recent runs, and firing one by hand.

use axum::{
    Form,
    response::{IntoResponse, Response},
};
use chrono::NaiveDate;
use maud::{Markup, html};
use serde::Deserialize;

use super::machine::machine_link;
use crate::{
    engine::{
        store::Status,
        unattended::{Firing, Run, ScheduleStatus, Verdict},
    },
    web::{
        Page, Params, Problem, Result, Role, Visit,
        parts::{counted, item_link, link, moment, nothing, table},
    },
};

const PATH: &str = "/schedules";

#[derive(Deserialize)]
pub(super) struct Named {
    machine: String,
    name: Option<String>,
}

/// With neither, it is one run for now.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Days {
    first: String,
    last: String,
}

pub(super) async fn page(visit: Visit) -> Result<Page> {
    let schedules = ScheduleStatus::all(visit.site(), visit.store()).await?;
    Ok(visit.page("Schedules", html! { .card { (list(&visit, &schedules)) } }).live())
}

/// Its colour, and a sign for those who do not see that.
fn look_of(run: &Run) -> (Status, &'static str) {
    match run.verdict {
        Verdict::Good => (Status::Finished, "✓"),
        Verdict::Bad => (Status::Failed, "!"),
        Verdict::Missed => (Status::Failed, "×"),
        Verdict::Open => (Status::Running, "…"),
        Verdict::Other => (Status::Cancelled, "–"),
    }
}

fn strip(visit: &Visit, schedule: &ScheduleStatus) -> Markup {
    let make_up = |run: &Run| {
        let day = run.tick.date_naive().to_string();
        let days = [("first", day.as_str()), ("last", &day)];
        visit.is(Role::Operator).then(|| link(&fire_address(schedule), days))
    };
    html! {
        ol.strip aria-label="Recent runs, oldest first" {
            @for run in &schedule.recent {
                @let (look, sign) = look_of(run);
                @let words = format!("{}: {}", run.key, run.result);
                @let address = run.id.map(|id| format!("/items/{id}")).or_else(|| make_up(run));
                li { a class=(look) href=[address] title=(words) aria-label=(words) { (sign) } }
            }
        }
    }
}

fn fire_address(schedule: &ScheduleStatus) -> String {
    link("/schedules/fire", [("machine", schedule.machine.as_str()), ("name", &schedule.name)])
}

pub(super) fn list(visit: &Visit, schedules: &[ScheduleStatus]) -> Markup {
    if schedules.is_empty() {
        return nothing("No machine has a schedule.");
    }
    let rows = html! {
        @for schedule in schedules {
            @let latest = schedule.latest();
            tr {
                td.name {
                    (machine_link(&schedule.machine)) " " (schedule.name) br;
                    code { (schedule.cron) } " " small { (schedule.timezone) }
                }
                td.wide {
                    (strip(visit, schedule))
                    @match (latest, &schedule.last_key) {
                        (Some(Run { id: Some(id), key, .. }), _) => (item_link(*id, key)),
                        (Some(Run { key, .. }), _) | (None, Some(key)) => span.key { (key) },
                        (None, None) => "none yet",
                    }
                    " " small class=[latest.map(|run| format!("ink {}", look_of(run).0))] {
                        (latest.map_or(schedule.result(), |run| run.result.clone()))
                    }
                }
                td data-label="Last success" {
                    @if let Some(time) = schedule.last_success { (moment(time)) } @else { "never" }
                }
                td data-label="Next run" {
                    @if let Some(time) = schedule.next_run { (moment(time)) } @else { "never" }
                    @if schedule.overdue { " " span.badge.failed { "overdue" } }
                    @if !schedule.served { " " span.badge.waiting { "no worker" } }
                }
                td { @if visit.is(Role::Operator) { .tools {
                    (visit.form(&fire_address(schedule), html! { button.small { "Run now" } }))
                    a.button.small href=(fire_address(schedule)) { "Past days…" }
                } } }
            }
        }
    };
    html! { .items { (table(&["Schedule", "Recent runs", "Last success", "Next run", ""], rows)) } }
}

pub(super) async fn ask(
    visit: Visit,
    Params(named): Params<Named>,
    Params(days): Params<Days>,
) -> Result<Page> {
    visit.require(Role::Operator)?;
    let machine = &visit.site().machine(&named.machine)?.name;
    let fields = html! {
        p {
            "Each tick of these days gets its run, unless it has one. The days are those of the \
             schedule's zone."
        }
        label { "First day" input type="date" name="first" value=(days.first) required; }
        label {
            "Last day " small { "or else today" } input type="date" name="last" value=(days.last);
        }
        .row { button.primary { "Count the runs…" } a.button href=(PATH) { "Go back" } }
    };
    let content = html! { .card.narrow.stack { (visit.form(&visit.here, fields)) } };
    Ok(visit.page(format!("Run {machine} for past days"), content))
}

fn day(text: &str) -> Result<Option<NaiveDate>> {
    let parsed = (!text.is_empty()).then(|| text.parse()).transpose();
    parsed.map_err(|_| Problem::bad("write a day as in 2027-01-31"))
}

pub(super) async fn fire(
    visit: Visit,
    Params(named): Params<Named>,
    Form(days): Form<Days>,
) -> Result<Response> {
    let machine = visit.site().machine(&named.machine)?;
    let is_nameless = machine.schedules.iter().any(|schedule| schedule.name.is_empty());
    let name = named.name.as_deref().or(is_nameless.then_some(""));
    let firing = Firing { name, from: day(&days.first)?, to: day(&days.last)? };
    if firing.from.is_some() {
        let planned = firing.fire(visit.store(), machine, true).await?;
        let runs = counted(planned.new, "run");
        let effect = html! {
            p {
                "They run in order. " (counted(planned.unchanged, "tick"))
                " of those days had one already."
            }
        };
        let question = format!("Start {runs} of {}?", machine.name);
        if let Some(page) =
            visit.ask_first(&question, effect, &format!("Start {runs}")).filter(|_| planned.new > 0)
        {
            return Ok(page.into_response());
        }
    }
    let receipt = firing.fire(visit.store(), machine, false).await?;
    let notice = match receipt.new {
        0 => {
            "Nothing was started, since each of those ticks has its run. To do one again, reset it."
                .into()
        }
        new => format!("Started {} of {}.", counted(new, "run"), machine.name),
    };
    Ok(visit.done(&notice, PATH).await?.into_response())
}
