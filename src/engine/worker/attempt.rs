//! Runs one attempt at a step, for one item or a batch, to a conclusion on each item.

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
    parts::Parts,
    step::{
        Context, Hold, OpenTransaction, Parking, RawItem, Severity, StepError, StepResult, panics,
    },
    store::{self, ErrorKind, Fenced},
};

const BLOCKING_TIMEOUT: Duration = Duration::from_secs(5);
/// A parked step's timeout moves on with the clock, so it is looked at no more often than this.
const TIMEOUT_LOOK_GAP: Duration = Duration::from_millis(20);

pub(super) struct Finished {
    pub lane: usize,
    pub took: Duration,
    pub conclusions: Vec<Conclusion>,
}

struct Attempt<'a> {
    tasks: &'a Tasks,
    lane: usize,
    route: &'a Route,
    batch: Arc<[Fenced]>,
    halt: CancellationToken,
    took: Duration,
    conclusions: Vec<Conclusion>,
}

/// No item pays for another's fault: where one may have spoilt the batch, the rest run again
/// without it.
pub(super) async fn run(
    tasks: &Tasks,
    lane: usize,
    route: &Route,
    mut items: Vec<ClaimedItem>,
    halt: CancellationToken,
) -> Finished {
    let batch = items.iter().map(|item| item.row).collect();
    let mut attempt =
        Attempt { tasks, lane, route, batch, halt, took: Duration::ZERO, conclusions: Vec::new() };
    while !items.is_empty() {
        items = attempt.run_in_parts(&items).await;
    }
    Finished { lane, took: attempt.took, conclusions: attempt.conclusions }
}

/// How one call of the step went.
enum Call {
    Answered(Vec<Conclusion>),
    /// Some items failed, so the writes for all of them were rolled back.
    Undone(Vec<Conclusion>),
    Failed(StepError, Duration),
}

impl Attempt<'_> {
    /// Returns the items that went well in a transaction that was undone.
    async fn run_in_parts(&mut self, items: &[ClaimedItem]) -> Vec<ClaimedItem> {
        let mut again = Vec::new();
        let mut parts = Parts::of(items);
        while let Some(part) = parts.next() {
            let call = self.run_part(part).await;
            let is_undone = matches!(call, Call::Undone(_));
            let conclusions = match call {
                Call::Answered(conclusions) | Call::Undone(conclusions) => conclusions,
                Call::Failed(error, took) => {
                    let judge = |item| Conclusion::of(self.route, item, Err(error.clone()), took);
                    let conclusions: Vec<Conclusion> = part.iter().map(judge).collect();
                    // An error of the whole part fails no item that has not met it alone.
                    let is_grave =
                        error.may_be_one_items || conclusions.iter().any(Conclusion::is_fatal);
                    if is_grave && parts.halve(part) {
                        continue;
                    }
                    conclusions
                }
            };
            for (item, conclusion) in part.iter().zip(conclusions) {
                if is_undone && conclusion.went_well() {
                    again.push(item.clone());
                } else {
                    self.conclude(item, conclusion);
                }
            }
        }
        again
    }

    async fn run_part(&mut self, part: &[ClaimedItem]) -> Call {
        let halt = self.halt.child_token();
        let context = self.context(part, halt.clone());
        let items = part.iter().map(|item| raw_item(self.tasks, self.route, item)).collect();
        let began = Instant::now();
        let is_first = part.len() == self.batch.len();
        let step = call(self.route, &context, items, is_first).instrument(span(self.route, part));
        let answers = match halt.run_until_cancelled(step).await {
            Some(answers) if answers.is_ok() || !halt.is_cancelled() => answers,
            _ => Err(StepError::new(Severity::Interrupted, "the worker stopped")),
        };
        let took = began.elapsed();
        self.took += took;
        halt.cancel();
        context.wind_down(BLOCKING_TIMEOUT).await;

        let judge = |(item, answer)| Conclusion::of(self.route, item, answer, took);
        let conclusions = answers.map(|answers| part.iter().zip(answers).map(judge).collect());
        let call = match context.take_transaction().await {
            // Boxed, or every step's task would carry this large future.
            Some(transaction) => Box::pin(self.end(transaction, conclusions)).await,
            None => conclusions.map(Call::Answered),
        };
        call.unwrap_or_else(|error| Call::Failed(error, took))
    }

    /// Commits only if every item went well, since it may hold writes for those that failed.
    async fn end(
        &self,
        transaction: OpenTransaction,
        conclusions: StepResult<Vec<Conclusion>>,
    ) -> StepResult<Call> {
        match conclusions {
            Ok(mut conclusions) if conclusions.iter().all(Conclusion::went_well) => {
                commit(self.tasks, transaction, &conclusions).await?;
                for conclusion in &mut conclusions {
                    conclusion.is_committed = true;
                }
                Ok(Call::Answered(conclusions))
            }
            _ => {
                transaction.roll_back(self.tasks.worker).await;
                conclusions.map(Call::Undone)
            }
        }
    }

    fn conclude(&mut self, item: &ClaimedItem, conclusion: Conclusion) {
        conclusion.log(self.route, item);
        self.conclusions.push(conclusion);
    }

    fn context(&self, part: &[ClaimedItem], halt: CancellationToken) -> Context {
        let holds = part.iter().map(|item| Hold { row: item.row, visit: item.visit }).collect();
        let events = self.tasks.events.clone();
        let lane = self.lane;
        let parking =
            Parking::new(move |is_parked| drop(events.send(Event::Parked(lane, is_parked))));
        Context::new(self.tasks.services.clone(), holds, self.batch.clone(), parking, halt)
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
async fn call(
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

async fn commit(
    tasks: &Tasks,
    mut transaction: OpenTransaction,
    conclusions: &[Conclusion],
) -> StepResult<()> {
    let settlements: Vec<_> =
        conclusions.iter().map(|conclusion| conclusion.settlement.clone()).collect();
    let rows: Vec<_> = settlements.iter().map(|settlement| settlement.row).collect();
    let committing = async {
        let is_ours = store::rows_lock(transaction.connection(), &rows).await?;
        if is_ours {
            store::settle(transaction.connection(), &tasks.health.name, &settlements).await?;
        }
        transaction.end(is_ours, tasks.worker).await.map(|()| is_ours)
    };
    match committing.await {
        Ok(true) => Ok(()),
        // The rollback gave the rows back, so it was the step itself that took them.
        Ok(false)
            if store::claims_lost(&tasks.store, &rows).await.is_ok_and(|lost| lost.is_empty()) =>
        {
            Err(StepError::permanent(
                "the step edited or deleted its own item, which would restart it for ever; \
                 answer with the values instead",
            ))
        }
        Ok(false) => {
            Err(StepError::new(Severity::Interrupted, "an item of its transaction was taken away"))
        }
        Err(error) => Err(match error.kind() {
            ErrorKind::Refusal => refusal(&error.to_string()),
            // A lock did not come, through no fault of the step.
            ErrorKind::Conflict => StepError::new(Severity::Postponed, error),
            _ => error.into(),
        }),
    }
}

fn raw_item(tasks: &Tasks, route: &Route, item: &ClaimedItem) -> RawItem {
    let identity = &item.identity;
    let salt = identity.salt.map(|salt| format!("-{salt:x}")).unwrap_or_default();
    RawItem {
        id: item.row.id,
        machine: route.machine.name.clone(),
        key: identity.key.clone(),
        state: route.step.name.clone(),
        env: item.env.clone(),
        attempt: item.attempt,
        priority: identity.priority,
        parent_id: identity.parent_id,
        group_key: identity.group_key.clone(),
        batch: identity.batch.clone(),
        idempotency_key: format!("{}-{}-{}{salt}", tasks.installation, item.row.id, item.visit),
    }
}
