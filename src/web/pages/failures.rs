//! Failed items, grouped by cause.

use maud::{Markup, html};

use super::machine::machine_link;
use crate::{
    engine::{
        store::{self, Filter, RECENT_FAILURES, Status, Trouble},
        text::shortened,
    },
    web::{
        Page, Params, Result, Role, Visit,
        filter_params::FilterParams,
        parts::{card, counted, link, nothing, number},
    },
};

const CAUSES: i64 = 50;
const DIVERTED: i64 = 1000;

pub(super) async fn page(visit: Visit, Params(asked): Params<FilterParams>) -> Result<Page> {
    let all = FilterParams::at(&asked.machine, "", Some(Status::Failed));
    let store = visit.store();
    let filter = all.filter(visit.store()).await?;
    let causes = store.recent_causes(filter.machine.as_deref(), CAUSES).await?;
    let total = store
        .count(&Filter { with_failed_branches: true, ..filter.clone() }, 0)
        .await?
        .unwrap_or(0);
    let mut diverted = store::incidents_among(store, DIVERTED).await?;
    diverted.retain(|trouble| {
        let is_meant = filter.machine.as_ref().is_none_or(|machine| *machine == trouble.machine);
        trouble.kind == "diverted" && is_meant && visit.sees(&trouble.machine)
    });
    let grouped = causes.iter().map(|cause| cause.count.unsigned_abs()).sum::<u64>();
    let content = html! {
        @if causes.is_empty() && diverted.is_empty() { .card { (nothing("Nothing has failed.")) } }
        @if grouped < total && (total > RECENT_FAILURES.unsigned_abs() || causes.len()
            == CAUSES as usize) {
            p.alert.waiting {
                "These groups hold " (number(grouped)) " of " (number(total))
                " failed items. They are the " (CAUSES)
                " commonest causes among the newest at each step. \
                 Their buttons reach every item with that cause."
            }
        }
        @for cause in &causes {
            @let group = FilterParams {
                cause: cause.cause.clone(), ..FilterParams::at(&cause.machine, &cause.state,
                    Some(Status::Failed))
            };
            section.card {
                .spread {
                    h2 {
                        a.ink.failed href=(group.link("/items")) { (counted(cause.count, "item")) }
                        " of " (machine_link(&cause.machine)) " at " (cause.state)
                    }
                    .tools {
                        a.button.small href=(group.link("/items")) { "List" }
                        @if visit.is(Role::Operator) {
                            @for (action, title) in [("retry", "Retry"), ("reset", "Reset"),
                                ("cancel", "Cancel")] {
                                a.button.small href=(link(&group.link("/act"),
                                    [("action", action), ("next", &visit.here)])) { (title) "…" }
                            }
                        }
                    }
                }
                pre.error { (shortened(&cause.example_error, 1200)) }
                p.hint {
                    "That is the error of " a.key href=(FilterParams {
                        search: cause.example_key.clone(), ..group
                    }.link("/items")) { (shortened(&cause.example_key, 120)) }
                    "."
                    @if cause.count > 1 { " The others differ at most in names and numbers." }
                }
            }
        }
        @if !diverted.is_empty() { (went_on(&diverted)) }
    };
    let tools = html! {
        @if total > 0 && visit.is(Role::Operator) {
            a.button href=(link(&all.link("/act"), [("action", "retry"), ("next", &visit.here)])) {
                "Retry all " (number(total)) "…"
            }
        }
    };
    Ok(visit
        .page("Failures", content)
        .under(html! {
            (counted(total, "item")) (Filter { status: None, ..filter }.described())
            ", by cause"
        })
        .with_tools(tools)
        .live())
}

fn went_on(troubles: &[Trouble]) -> Markup {
    let groups = html! {
        p.hint {
            "In the last day these failed, and took their step's route for that. None waits for \
             a retry. " "Up to " (number(DIVERTED)) " of the newest are counted."
        }
        @for trouble in troubles.iter().take(CAUSES as usize) {
            @let key = trouble.example_key.as_deref().unwrap_or_default();
            p.below {
                strong.ink.failed { (counted(trouble.like, "item")) }
                " of " (machine_link(&trouble.machine)) " at " (trouble.place) ", such as "
                a.key href=(link("/items",
                    [("machine", trouble.machine.as_str()), ("search", key)])) {
                    (shortened(key, 120))
                }
            }
            @if let Some(error) = &trouble.detail { pre.error { (error) } }
        }
    };
    card("Failed, and went on", groups)
}
