//! Schedules, in words, with their last run and their next.

use maud::{Markup, html};

use super::machine::machine_link;
use crate::{
    unattended::Standing,
    web::{
        Page, Result, Visit,
        parts::{item_link, moment, nothing, table},
    },
};

pub(super) async fn page(visit: Visit) -> Result<Page> {
    let standings = Standing::all(visit.site(), visit.store()).await?;
    Ok(visit.page("Schedules", html! { .card { (list(&standings)) } }).live())
}

pub(super) fn list(standings: &[Standing]) -> Markup {
    if standings.is_empty() {
        return nothing("No machine has a schedule.");
    }
    let rows = html! {
        @for standing in standings {
            tr {
                td { (machine_link(&standing.machine)) " " (standing.name) }
                td.wide {
                    @if let Ok(cron) = standing.cron.parse::<croner::Cron>() { (cron.describe().trim_end_matches('.')) br; }
                    small { code { (standing.cron) } " " (standing.timezone) }
                }
                td.name {
                    @match (standing.last_id, &standing.last_key) {
                        (Some(id), Some(key)) => (item_link(id, key)),
                        (None, Some(key)) => (key),
                        _ => "never",
                    }
                    br;
                    small class=[standing.last_status.map(|status| format!("ink {status}"))] { (standing.result()) }
                }
                td { @if let Some(time) = standing.last_success { (moment(time)) } @else { "never" } }
                td {
                    @if let Some(time) = standing.next_run { (moment(time)) } @else { "never" }
                    @if standing.overdue { " " span.badge.failed { "overdue" } }
                    @if !standing.served { " " span.badge.waiting { "no worker" } }
                }
            }
        }
    };
    table(&["Machine", "When", "Last run", "Last success", "Next run"], rows)
}
