//! One of the worker's slots while it is taken: calls a step, commits, and reports to the session.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use super::{
    conclusion::{Conclusion, refusal},
    item::ClaimedItem,
    lanes::Route,
    tasks::{Event, Tasks},
};
use crate::engine::{
    step::{
        Context, Hold, OpenTransaction, Parking, RawItem, Severity, StepError, StepResult, panics,
    },
    store::{self, ErrorKind, Fenced},
};

const BLOCKING_TIMEOUT: Duration = Duration::from_secs(5);
/// A parked step's timeout moves on with the clock, so it is looked at no more often than this.
const TIMEOUT_LOOK_GAP: Duration = Duration::from_millis(20);

pub(super) struct Slot {
    pub tasks: Arc<Tasks>,
    pub route: Arc<Route>,
    lane: usize,
    /// Since the last report.
    took: Duration,
    conclusions: Vec<Conclusion>,
}

/// What a slot has done since its last report.
pub(super) struct Finished {
    pub lane: usize,
    pub took: Duration,
    pub conclusions: Vec<Conclusion>,
    pub frees_slot: bool,
}

/// One call of a step. An error is that of all its items.
pub(super) struct Tried {
    pub conclusions: StepResult<Vec<Conclusion>>,
    pub took: Duration,
}

impl Slot {
    pub fn new(tasks: Arc<Tasks>, lane: usize, route: Arc<Route>) -> Self {
        Self { tasks, route, lane, took: Duration::ZERO, conclusions: Vec::new() }
    }

    /// Counts `time` towards what the worker expects of this step.
    pub fn spend(&mut self, time: Duration) {
        self.took += time;
    }

    pub fn conclude(&mut self, item: &ClaimedItem, conclusion: Conclusion) {
        conclusion.log(&self.route, item);
        self.conclusions.push(conclusion);
    }

    /// The item goes back as if it had never been claimed.
    pub fn hand_back(&mut self, item: &ClaimedItem) {
        self.conclusions.push(Conclusion::hand_back(item.row));
    }

    /// Passes on the conclusions so far, so that they need not wait for a slow item.
    pub fn report(&mut self) {
        self.send(false);
    }

    pub fn free(mut self) {
        self.send(true);
    }

    fn send(&mut self, frees_slot: bool) {
        let took = std::mem::take(&mut self.took);
        let conclusions = std::mem::take(&mut self.conclusions);
        let finished = Finished { lane: self.lane, took, conclusions, frees_slot };
        let _ = self.tasks.events.send(Event::Finished(finished));
    }

    /// For one call with `part` of `batch`.
    pub fn context(
        &self,
        part: &[ClaimedItem],
        batch: Arc<[Fenced]>,
        halt: &CancellationToken,
    ) -> Context {
        let holds = part.iter().map(|item| Hold { row: item.row, visit: item.visit }).collect();
        let events = self.tasks.events.clone();
        let lane = self.lane;
        let parking =
            Parking::new(move |is_parked| drop(events.send(Event::Parked(lane, is_parked))));
        Context::new(self.tasks.services.clone(), holds, batch, parking, halt.child_token())
    }

    pub async fn call(&self, context: &Context, part: &[ClaimedItem], is_first: bool) -> Tried {
        let route = &self.route;
        let halt = context.cancellation();
        let began = Instant::now();
        let step = async {
            let mut items = Vec::with_capacity(part.len());
            for item in part {
                items.push(self.furnished(item).await?);
            }
            call_in_time(route, context, items, is_first).await
        };
        let step = step.instrument(span(route, part));
        let answers = match halt.run_until_cancelled(step).await {
            Some(answers) if answers.is_ok() || !halt.is_cancelled() => answers,
            _ => Err(StepError::stopped()),
        };
        let took = began.elapsed();
        context.close_journal(halt.is_cancelled()).await;
        halt.cancel();
        context.wind_down(BLOCKING_TIMEOUT).await;

        let judge = |(item, answer)| Conclusion::of(route, item, answer, took);
        let conclusions = answers.map(|answers| part.iter().zip(answers).map(judge).collect());
        Tried { conclusions, took }
    }

    /// Settles `conclusions` in `transaction`, and commits that. It waits up to `lock_timeout`
    /// for a row that someone else has locked.
    pub async fn commit(
        &self,
        mut transaction: OpenTransaction,
        conclusions: &mut [Conclusion],
        lock_timeout: Option<Duration>,
    ) -> StepResult<()> {
        let tasks = &self.tasks;
        let settlements: Vec<_> =
            conclusions.iter().map(|conclusion| conclusion.settlement.clone()).collect();
        let rows: Vec<_> = settlements.iter().map(|settlement| settlement.row).collect();
        let committing = async {
            let connection = transaction.connection();
            let missed =
                store::settle_own(connection, &tasks.health.name, &settlements, lock_timeout)
                    .await?;
            transaction.end(missed.is_empty(), tasks.worker).await.map(|()| missed)
        };
        match committing.await {
            Ok(missed) if missed.is_empty() => {
                for conclusion in conclusions {
                    conclusion.is_committed = true;
                }
                Ok(())
            }
            Ok(missed) if missed.iter().all(|(_, is_locked)| *is_locked) => {
                Err(StepError::new(Severity::Postponed, "someone's open transaction has the item"))
            }
            // The rollback gave the rows back, so it was the step itself that took them.
            Ok(_)
                if store::claims_lost(&tasks.store, &rows)
                    .await
                    .is_ok_and(|lost| lost.is_empty()) =>
            {
                Err(StepError::permanent(
                    "the step edited or deleted its own item, which would restart it for ever; \
                 answer with the values instead",
                ))
            }
            Ok(_) => Err(StepError::new(
                Severity::Interrupted,
                "an item of its transaction was taken away",
            )),
            Err(error) => Err(match error.kind() {
                ErrorKind::Refusal => refusal(&error.to_string()),
                // A lock did not come, through no fault of the step.
                ErrorKind::Conflict => StepError::new(Severity::Postponed, error),
                _ => error.into(),
            }),
        }
    }

    /// The item with all that its step asks for.
    pub async fn furnished(&self, item: &ClaimedItem) -> StepResult<RawItem> {
        let mut raw = self.raw_item(item);
        if self.route.step.is_furnished() {
            // Boxed, or every step's task would carry this large future.
            Box::pin(self.tasks.services.furnish(&self.route.step, item.row, &mut raw)).await?;
        }
        Ok(raw)
    }

    pub fn raw_item(&self, item: &ClaimedItem) -> RawItem {
        item.as_seen_by(&self.route, &self.tasks.installation)
    }
}

/// Puts the item on each line that the step logs, at any level. A batch is named by its first key.
fn span(route: &Route, part: &[ClaimedItem]) -> Span {
    if !route.action.may_log {
        return Span::none();
    }
    let key = part.first().map(|item| item.identity.key.as_str());
    let items = Some(part.len()).filter(|count| *count > 1);
    tracing::error_span!("step", machine = route.machine.name, key, state = route.step.name, items)
}

/// The claim has taken the step's permit for the first part.
pub(super) async fn call_in_time(
    route: &Route,
    context: &Context,
    items: Vec<RawItem>,
    is_first: bool,
) -> StepResult<Vec<StepResult>> {
    if let Some(permit) = route.step.permit.as_ref().filter(|_| !is_first) {
        Box::pin(context.permit(permit)).await?;
    }
    let limit = route.step.timeout;
    let began = Instant::now();
    let parked_before = context.parked_time();
    let mut step = pin!(panics::guarded(async { route.action.call(context.clone(), items).await }));
    if route.action.keeps_own_time {
        return step.await;
    }
    let mut left = limit;
    while !left.is_zero() {
        if let Ok(answers) = tokio::time::timeout(left.max(TIMEOUT_LOOK_GAP), &mut step).await {
            return answers;
        }
        left = (limit + context.parked_time() - parked_before).saturating_sub(began.elapsed());
    }
    let error =
        StepError::temporary(format!("timed out after {}", humantime::format_duration(limit)));
    Err(error.with_output(context.output().text()))
}
