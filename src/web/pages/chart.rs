//! Throughput, as bars.

use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    engine::store,
    web::{
        Result, Visit,
        parts::{counted, number},
    },
};

const HEIGHT: f64 = 100.0;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Period {
    day: bool,
}

pub(super) async fn throughput(
    visit: &Visit,
    machine: Option<&str>,
    Period { day }: Period,
) -> Result<Markup> {
    let (minutes, count, period, each) =
        if day { (15, 96, "day", "15 minutes") } else { (1, 60, "hour", "minute") };
    let bars = store::activity_over_time(visit.store(), machine, minutes, count).await?;
    let peak = bars.iter().map(|(_, attempts, _)| *attempts).max().unwrap_or(0);
    let (attempts, errors) = bars
        .iter()
        .fold((0, 0), |sums, (_, attempts, errors)| (sums.0 + attempts, sums.1 + errors));
    // One error among millions still shows.
    let height =
        |count: i64| if count == 0 { 0.0 } else { (HEIGHT * count as f64 / peak as f64).max(2.0) };
    let summary = format!(
        "{} and {} in the last {period}",
        counted(attempts, "step"),
        counted(errors, "error")
    );
    Ok(html! {
        section.card {
            .spread {
                h2 { "Throughput " small { (summary) } }
                .switch {
                    a href="?day=false" aria-current=[(!day).then_some("true")] { "Hour" }
                    a href="?day=true" aria-current=[day.then_some("true")] { "Day" }
                }
            }
            svg.chart viewBox={ "0 0 " (bars.len() * 10) " " (HEIGHT) } preserveAspectRatio="none"
            role="img" aria-label=(summary) {
                @for (place, (start, attempts, errors)) in bars.iter().enumerate() {
                    g {
                        title {
                            (start.format("%R UTC")) ": " (counted(*attempts, "step")) ", "
                            (counted(*errors, "error"))
                        }
                        @for (class, tall) in [("slot", HEIGHT), ("running", height(*attempts)),
                            ("failed", height(*errors))] {
                            rect class=(class) x=(place * 10 + 1) width="8"
                            y=(format!("{:.1}", HEIGHT - tall)) height=(format!("{tall:.1}")) {}
                        }
                    }
                }
            }
            .spread.hint.axis {
                span { @if day { "a day" } @else { "an hour" } " ago" }
                span { "highest: " (number(peak)) " per " (each) }
                span { "now" }
            }
        }
    })
}
