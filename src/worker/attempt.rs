//! Runs one attempt at a step, for one item or a batch, to a verdict on each item.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    holding::Subject,
    lanes::Route,
    panics,
    session::{Event, Shared},
    verdict::{Verdict, refusal},
};
use crate::{
    Context, StepError, StepResult,
    step::{Hold, OpenTransaction, Parking, RawItem, Severity},
    store::{self, ErrorKind, Fenced},
};

const BLOCKING_PATIENCE: Duration = Duration::from_secs(5);
/// A parked step's timeout moves on with the clock, so it is looked at no more often than this.
const TIMEOUT_LOOK_GAP: Duration = Duration::from_millis(20);

pub(super) struct Finished {
    pub lane: usize,
    pub took: Duration,
    pub verdicts: Vec<Verdict>,
}

struct Attempt<'a> {
    shared: &'a Shared,
    lane: usize,
    route: &'a Route,
    batch: Arc<[Fenced]>,
    halt: CancellationToken,
    /// The parts of the batch that are still to run. No item pays for another's fault: where one
    /// may have spoilt a part, the rest of it comes back here.
    parts: Vec<Vec<Subject>>,
    took: Duration,
    verdicts: Vec<Verdict>,
}

pub(super) async fn run(
    shared: &Shared,
    lane: usize,
    route: &Route,
    subjects: Vec<Subject>,
    halt: CancellationToken,
) -> Finished {
    let batch = subjects.iter().map(|subject| subject.row).collect();
    let mut attempt =
        Attempt { shared, lane, route, batch, halt, parts: Vec::new(), took: Duration::ZERO, verdicts: Vec::new() };
    attempt.run_part(subjects).await;
    while let Some(part) = attempt.parts.pop() {
        Box::pin(attempt.run_part(part)).await;
    }
    Finished { lane, took: attempt.took, verdicts: attempt.verdicts }
}

impl Attempt<'_> {
    async fn run_part(&mut self, part: Vec<Subject>) {
        let halt = self.halt.child_token();
        let context = self.context(&part, halt.clone());
        let items = part.iter().map(|subject| item(self.shared, self.route, subject)).collect();
        let began = Instant::now();
        let is_first = part.len() == self.batch.len();
        let answers = match halt.run_until_cancelled(call(self.route, &context, items, is_first)).await {
            Some(answers) if answers.is_ok() || !halt.is_cancelled() => answers,
            _ => Err(StepError::new(Severity::Interrupted, "the worker stopped")),
        };
        let took = began.elapsed();
        self.took += took;
        halt.cancel();
        context.wind_down(BLOCKING_PATIENCE).await;

        let judge = |(subject, answer)| Verdict::of(self.route, subject, answer, took);
        let mut verdicts: StepResult<Vec<Verdict>> =
            answers.map(|answers| part.iter().zip(answers).map(judge).collect());
        let mut is_undone = false;
        // Boxed, or every step's task would carry these large futures.
        match (context.take_transaction().await, &mut verdicts) {
            (Some(transaction), Ok(all)) if all.iter().all(Verdict::went_well) => {
                match Box::pin(commit(self.shared, transaction, all)).await {
                    Ok(()) => all.iter_mut().for_each(|verdict| verdict.is_committed = true),
                    Err(error) => verdicts = Err(error),
                }
            }
            // It may hold writes for the items that failed.
            (Some(transaction), _) => {
                Box::pin(transaction.roll_back(self.shared.worker)).await;
                is_undone = true;
            }
            (None, _) => {}
        }
        let verdicts = match verdicts {
            Ok(verdicts) => verdicts,
            Err(error) => return self.fail(part, &error, took),
        };
        let mut again = Vec::new();
        for (subject, verdict) in part.into_iter().zip(verdicts) {
            if is_undone && verdict.went_well() {
                again.push(subject);
            } else {
                self.conclude(&subject, verdict);
            }
        }
        self.parts.extend((!again.is_empty()).then_some(again));
    }

    /// An error of the whole part fails no item that has not met it alone.
    fn fail(&mut self, mut part: Vec<Subject>, error: &StepError, took: Duration) {
        let judge = |subject| Verdict::of(self.route, subject, Err(error.clone()), took);
        let verdicts: Vec<Verdict> = part.iter().map(judge).collect();
        if part.len() > 1 && (error.may_be_one_items || verdicts.iter().any(Verdict::is_fatal)) {
            let second_half = part.split_off(part.len() / 2);
            return self.parts.extend([second_half, part]);
        }
        part.iter().zip(verdicts).for_each(|(subject, verdict)| self.conclude(subject, verdict));
    }

    fn conclude(&mut self, subject: &Subject, verdict: Verdict) {
        verdict.log(self.route, subject);
        self.verdicts.push(verdict);
    }

    fn context(&self, part: &[Subject], halt: CancellationToken) -> Context {
        let holds = part.iter().map(|subject| Hold { row: subject.row, visit: subject.visit }).collect();
        let events = self.shared.events.clone();
        let lane = self.lane;
        let parking = Parking::new(move |is_parked| drop(events.send(Event::Parked(lane, is_parked))));
        Context::new(self.shared.services.clone(), holds, self.batch.clone(), parking, halt)
    }
}

/// The claim has taken the step's permit for the first part.
async fn call(route: &Route, context: &Context, items: Vec<RawItem>, is_first: bool) -> StepResult<Vec<StepResult>> {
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
    let error = StepError::temporary(format!("timed out after {}", humantime::format_duration(limit)));
    Err(error.with_output(context.output().text()))
}

async fn commit(shared: &Shared, mut transaction: OpenTransaction, verdicts: &[Verdict]) -> StepResult<()> {
    let settlements: Vec<_> = verdicts.iter().map(|verdict| verdict.settlement.clone()).collect();
    let rows: Vec<_> = settlements.iter().map(|settlement| settlement.row).collect();
    let committing = async {
        let is_ours = store::rows_lock(transaction.connection(), &rows).await?;
        if is_ours {
            store::settle(transaction.connection(), &shared.pulse.name, &settlements).await?;
        }
        transaction.end(is_ours, shared.worker).await.map(|()| is_ours)
    };
    match committing.await {
        Ok(true) => Ok(()),
        // The rollback gave the rows back, so it was the step itself that took them.
        Ok(false) if store::claims_lost(&shared.store, &rows).await.is_ok_and(|lost| lost.is_empty()) => {
            Err(StepError::permanent(
                "the step edited or deleted its own item, which would restart it for ever; answer with the values instead",
            ))
        }
        Ok(false) => Err(StepError::new(Severity::Interrupted, "an item of its transaction was taken away")),
        Err(error) => Err(match error.kind() {
            ErrorKind::Refusal => refusal(&error.to_string()),
            // A lock did not come, through no fault of the step.
            ErrorKind::Conflict => StepError::new(Severity::Postponed, error),
            _ => error.into(),
        }),
    }
}

fn item(shared: &Shared, route: &Route, subject: &Subject) -> RawItem {
    let identity = &subject.identity;
    let salt = identity.salt.map(|salt| format!("-{salt:x}")).unwrap_or_default();
    RawItem {
        id: subject.row.id,
        machine: route.machine.name.clone(),
        key: identity.key.clone(),
        state: route.step.name.clone(),
        env: subject.env.clone(),
        attempt: subject.attempt,
        priority: identity.priority,
        parent_id: identity.parent_id,
        group_key: identity.group_key.clone(),
        batch: identity.batch.clone(),
        idempotency_key: format!("{}-{}-{}{salt}", shared.installation, subject.row.id, subject.visit),
    }
}
