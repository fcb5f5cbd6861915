//! Schedules, in words, with their last run and their next.

use maud::{Markup, html};

use super::machine::machine_link;
use crate::{
    engine::unattended::ScheduleStatus,
    web::{
        Page, Result, Visit,
        parts::{item_link, moment, nothing, table},
    },
};

pub(super) async fn page(visit: Visit) -> Result<Page> {
    let schedules = ScheduleStatus::all(visit.site(), visit.store()).await?;
    Ok(visit.page("Schedules", html! { .card { (list(&schedules)) } }).live())
}

pub(super) fn list(schedules: &[ScheduleStatus]) -> Markup {
    if schedules.is_empty() {
        return nothing("No machine has a schedule.");
    }
    let rows = html! {
        @for schedule in schedules {
            tr {
                td { (machine_link(&schedule.machine)) " " (schedule.name) }
                td.wide {
                    code { (schedule.cron) } " " small { (schedule.timezone) }
                }
                td.name {
                    @match (schedule.last_id, &schedule.last_key) {
                        (Some(id), Some(key)) => (item_link(id, key)),
                        (None, Some(key)) => (key),
                        _ => "never",
                    }
                    br;
                    small class=[schedule.last_status.map(|status| format!("ink {status}"))] {
                        (schedule.result())
                    }
                }
                td {
                    @if let Some(time) = schedule.last_success { (moment(time)) } @else { "never" }
                }
                td {
                    @if let Some(time) = schedule.next_run { (moment(time)) } @else { "never" }
                    @if schedule.overdue { " " span.badge.failed { "overdue" } }
                    @if !schedule.served { " " span.badge.waiting { "no worker" } }
                }
            }
        }
    };
    table(&["Machine", "When", "Last run", "Last success", "Next run"], rows)
}
