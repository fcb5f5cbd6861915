//! An item's steps on a line of time, and its history in words.

use chrono::{DateTime, TimeDelta, Utc};
use maud::{Markup, html};

use crate::{
    engine::store::{HistoryRow, ItemRow, Status},
    web::parts::{moment, span},
};

const WIDTH: f64 = 1000.0;
/// So that a quick step can be seen beside a long wait.
const BAR_WIDTH_MIN: f64 = 6.0;

/// A stretch of time at one state.
struct Bar<'a> {
    state: &'a str,
    from: DateTime<Utc>,
    to: DateTime<Utc>,
    look: Status,
    doing: &'static str,
}

impl<'a> Bar<'a> {
    /// Between two events. None while only a person can move it.
    fn between(
        state: &'a str,
        status: Status,
        from: DateTime<Utc>,
        to: DateTime<Utc>,
    ) -> Option<Self> {
        let (look, doing) = match status {
            Status::Ready | Status::Running => (Status::Ready, "in line"),
            Status::Waiting => (Status::Waiting, "waiting"),
            _ => return None,
        };
        (from < to).then_some(Self { state, from, to, look, doing })
    }
}

fn bars<'a>(item: &'a ItemRow, history: &'a [HistoryRow], now: DateTime<Utc>) -> Vec<Bar<'a>> {
    let mut bars = Vec::new();
    for (before, row) in history.iter().zip(history.iter().skip(1)) {
        let took =
            row.seconds.and_then(|seconds| TimeDelta::try_milliseconds((seconds * 1e3) as i64));
        let began = took.and_then(|took| row.at.checked_sub_signed(took)).unwrap_or(row.at);
        bars.extend(Bar::between(&before.to_state, before.status, before.at, began));
        if took.is_some() {
            let look = if row.event == "errored" { Status::Failed } else { Status::Finished };
            let state = row.from_state.as_deref().unwrap_or(&row.to_state);
            bars.push(Bar { state, from: began, to: row.at, look, doing: "at work" });
        }
    }
    if let Some(last) = history.last() {
        let is_running = item.status == Status::Running;
        let until = if is_running { item.updated_at.min(now).max(last.at) } else { now };
        bars.extend(Bar::between(&item.state, item.status, last.at, until));
        let look = Status::Running;
        bars.extend(is_running.then_some(Bar {
            state: &item.state,
            from: until,
            to: now,
            look,
            doing: "at work",
        }));
    }
    bars
}

/// A row for each step that it has been at. Empty if there is none.
pub(super) fn steps(item: &ItemRow, history: &[HistoryRow], now: DateTime<Utc>) -> Option<Markup> {
    let bars = bars(item, history, now);
    let start = bars.iter().map(|bar| bar.from).min()?;
    let end = bars.iter().map(|bar| bar.to).max()?;
    let seconds = |from: DateTime<Utc>, to: DateTime<Utc>| (to - from).as_seconds_f64().max(0.0);
    let scale = (WIDTH - BAR_WIDTH_MIN) / seconds(start, end).max(0.001);
    let mut states: Vec<&str> = Vec::new();
    for bar in &bars {
        if !states.contains(&bar.state) {
            states.push(bar.state);
        }
    }
    Some(html! {
        .steps {
            @for state in states {
                span { (state) }
                svg viewBox={ "0 0 " (WIDTH) " 10" } preserveAspectRatio="none" role="img"
                aria-label={ "Its time at " (state) } {
                    @for bar in bars.iter().filter(|bar| bar.state == state) {
                        @let length = seconds(bar.from, bar.to);
                        rect class=(bar.look) x=(format!("{:.0}", seconds(start, bar.from) * scale))
                        width=(format!("{:.0}", (length * scale).max(BAR_WIDTH_MIN))) height="10" {
                            title { (span(length)) " " (bar.doing) }
                        }
                    }
                }
            }
            span {}
            .spread.hint { (moment(start)) span { (span(seconds(start, end))) } }
        }
        p.hint.legend {
            @for (look, words) in [("ready", "in line"), ("running", "at work"),
                ("finished", "succeeded"),
                ("failed", "failed"), ("waiting", "waiting")] {
                span class={ "badge " (look) } { (words) } " "
            }
        }
    })
}

pub(super) fn events(history: &[HistoryRow]) -> Markup {
    let longest = history.iter().filter_map(|row| row.seconds).fold(0.001, f64::max);
    html! {
        ol.timeline {
            @for row in history {
                @let (mood, words) = told(row);
                li class=(mood) {
                    .spread {
                        span { (words) }
                        @if let Some(seconds) = row.seconds {
                            span.took {
                                (span(seconds)) meter value=(format!("{:.3}", seconds / longest))
                                aria-hidden="true" {}
                            }
                        }
                    }
                    small {
                        (moment(row.at)) @if mood != "running" { " · " (row.actor) }
                        @if let Some(attempt)
                        = row.attempt.filter(|attempt| *attempt > 1 || row.error.is_some()) {
                            " · attempt " (attempt)
                        }
                    }
                    @if let Some(error) = &row.error { pre.error { (error) } }
                    @for (title, text) in [("Output", &row.output),
                        ("Where it arose", &row.backtrace)] {
                        @match text {
                            Some(text) if row.event == "decided" => pre { (text) },
                            Some(text) => details { summary { (title) } pre { (text) } },
                            None => {}
                        }
                    }
                }
            }
        }
    }
}

/// An event's colour, and the event in words.
fn told(row: &HistoryRow) -> (&'static str, Markup) {
    let from = row.from_state.as_deref().unwrap_or(&row.to_state);
    let to = &row.to_state;
    let outcome = html! { @if let Some(outcome) = &row.outcome { " “" (outcome) "”" } };
    let by_step = |mood, what: &str| {
        (
            mood,
            html! {
                strong { (from) } " " (what) (outcome) @if from != to { span.hint { " → " (to) } }
            },
        )
    };
    match row.event.as_str() {
        "succeeded" => by_step("finished", "succeeded"),
        "resumed" => by_step("finished", "ended its wait"),
        "errored" if row.status == Status::Waiting => {
            by_step("waiting", "failed, to be tried again")
        }
        "errored" => by_step("failed", "failed"),
        "crashed" => by_step("failed", "lost its worker"),
        "expired" => by_step("failed", "passed its deadline"),
        "interrupted" => by_step("cancelled", "was interrupted"),
        "postponed" => by_step("waiting", "was put off, at no cost to its retries"),
        "waited" => by_step("waiting", "began to wait"),
        "answered" => by_step("finished", "got its callback"),
        "undoing" => by_step("cancelled", "is being undone"),
        "paused" => by_step("waiting", "paused itself for every item"),
        event => (
            "running",
            html! {
                strong { (row.actor) }
                " " (event) @if row.outcome.is_none() { " it" }
                (outcome) " at " (from) @if from != to { span.hint { " → " (to) } }
            },
        ),
    }
}
