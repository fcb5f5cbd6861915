//! What `doctor` finds, and a trial of the alerts.

use maud::html;

use crate::{
    engine::{doctor, unattended::Channel},
    web::{Page, Result, Role, Visit},
};

pub(super) async fn page(visit: Visit) -> Result<Page> {
    visit.require(Role::Operator)?;
    let checks =
        doctor::checks(visit.site(), Ok(visit.store().clone()), doctor::LONG_TRANSACTION).await?;
    let content = html! {
        p.hint { "What would spoil an unattended night, as seen from this server." }
        .card { dl.checks {
            @for check in &checks {
                dt {
                    @if check.problems.is_empty() { span.badge.finished { "ok" } } @else {
                        span.badge.failed { "problem" }
                    }
                    " " (check.name)
                }
                dd {
                    @for problem in &check.problems { pre.error { (problem) } }
                    @for note in &check.notes { p.hint { (note) } }
                }
            }
        } }
    };
    let has_alerts = !Channel::all(visit.site().settings()).is_empty();
    let tools = html! {
        @if has_alerts { (visit.form("/health/alerts", html! { button { "Send a test alert" } })) }
    };
    Ok(visit.page("Health", content).with_tools(tools))
}

pub(super) async fn try_alerts(visit: Visit) -> Result<Page> {
    let results =
        Channel::try_all(visit.site().settings(), &visit.site().database().label()).await?;
    let content = html! {
        @for (name, error) in results {
            @match error {
                None => p.alert.finished { "It was sent to the " (name) "." },
                Some(error) => p.alert.failed { "The " (name) " failed: " (error) },
            }
        }
    };
    Ok(visit.page("Test alert", content).under(html! { a href="/health" { "Health" } }))
}
