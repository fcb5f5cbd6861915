//! Starts queued steps, and runs each attempt to a verdict.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    claim::Mode,
    holding::Subject,
    lanes::Route,
    panics,
    session::{Event, Session, Shared},
    verdict::Verdict,
};
use crate::{
    Context, StepError, StepResult,
    machine::life,
    step::{Hold, OpenTransaction, RawItem, Severity},
    store::{self, Status},
};

/// A claim that has not started by then goes back, for a worker with a free slot.
const HAND_BACK_AFTER: Duration = Duration::from_millis(250);
const BLOCKING_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Finished {
    lane: usize,
    took: Duration,
    verdicts: Vec<Verdict>,
    /// They were settled in the step's own transaction.
    committed: bool,
}

impl Session {
    pub fn hand_back_time(&self) -> Option<Instant> {
        Some(self.claims.get(self.queue.front()?)?.queued_at + HAND_BACK_AFTER)
    }

    pub fn start_queued(&mut self) {
        while let Some(&id) = self.queue.front() {
            if let Some(claim) = self.claims.get(&id).filter(|claim| claim.life.is_queued()) {
                let may_start = self.halt_at.is_none() && !self.lanes.all[claim.lane].paused;
                if may_start && self.executing < self.concurrency {
                    self.start(claim.lane);
                    continue;
                } else if may_start && self.now < claim.queued_at + HAND_BACK_AFTER {
                    return;
                }
                self.tell(id, life::Event::HandBack);
            }
            self.queue.pop_front();
        }
    }

    /// Starts the first claim in the queue, with as many more of its lane as the step takes.
    fn start(&mut self, lane: usize) {
        let route = self.lanes.all[lane].route.clone();
        let halt = Arc::new(CancellationToken::new());
        let mut subjects = Vec::new();
        for id in &self.queue {
            if let Some(claim) = self.claims.get_mut(id).filter(|claim| claim.lane == lane)
                && claim.life.on(life::Event::Start).is_some()
            {
                claim.halt = Some(halt.clone());
                subjects.push(claim.subject.clone());
                if subjects.len() == route.action.batch_size {
                    break;
                }
            }
        }
        self.executing += 1;
        let (shared, halt) = (self.shared.clone(), CancellationToken::clone(&halt));
        tokio::spawn(async move {
            let finished = attempt(&shared, lane, &route, subjects, halt).await;
            let _ = shared.events.send(Event::Finished(finished));
        });
    }

    pub fn on_finished(&mut self, Finished { lane, took, verdicts, committed }: Finished) {
        self.executing -= 1;
        self.finished_at = self.now;
        self.lanes.measure(lane, took, verdicts.len());
        let keeps = !committed && self.halt_at.is_none() && matches!(self.claiming.mode, Mode::Normal(_));
        let each = took / verdicts.len().max(1) as u32;
        for mut verdict in verdicts {
            self.meter.count(lane, verdict.settlement.event, each);
            let id = verdict.settlement.row.id;
            let Some(claim) = self.claims.get_mut(&id) else { continue };
            if let Some(next) = verdict.next_lane.filter(|_| keeps && !claim.life.is_abandoned()) {
                let env = verdict.settlement.env.as_ref().unwrap_or(&claim.subject.env);
                let weight = self.lanes.weight(next, env.len());
                let added = weight.saturating_sub(claim.weight);
                if self.lanes.may_keep(lane, next, claim.subject.identity.priority, added) {
                    verdict.settlement.status = Status::Running;
                    self.lanes.reweigh(lane, &mut claim.weight, weight);
                }
            }
            claim.halt = None;
            claim.verdict = Some(verdict);
            if committed {
                // Its own commit raised the fence, so there is nothing left to settle.
                self.tell(id, life::Event::Fenced);
                self.chores.wake.ask(self.now);
            }
            self.tell(id, life::Event::Finish);
        }
    }
}

async fn attempt(
    shared: &Shared,
    lane: usize,
    route: &Route,
    subjects: Vec<Subject>,
    halt: CancellationToken,
) -> Finished {
    let holds = subjects.iter().map(|subject| Hold { row: subject.row, visit: subject.visit }).collect();
    let context = Context::new(shared.services.clone(), holds, halt.clone());
    let items = subjects.iter().map(|subject| item(shared, route, subject)).collect();
    let began = Instant::now();
    let answers = match halt.run_until_cancelled(call(route, &context, items)).await {
        Some(answers) if answers.is_ok() || !halt.is_cancelled() => answers,
        _ => Err(StepError::new(Severity::Interrupted, "the worker stopped")),
    };
    let took = began.elapsed();
    halt.cancel();
    context.wind_down(BLOCKING_PATIENCE).await;

    let judge_all =
        |error: StepError| subjects.iter().map(|one| Verdict::of(route, one, Err(error.clone()), took)).collect();
    let mut verdicts: Vec<Verdict> = match answers {
        Ok(answers) => {
            subjects.iter().zip(answers).map(|(one, answer)| Verdict::of(route, one, answer, took)).collect()
        }
        Err(error) => judge_all(error),
    };
    let mut committed = false;
    // One that is dropped here is rolled back.
    if let Some(transaction) = context.take_transaction().await.filter(|_| verdicts.iter().any(Verdict::went_well)) {
        // Boxed, like the permit below, or every step's task would carry these large futures.
        match Box::pin(commit(shared, transaction, &verdicts)).await {
            Ok(()) => committed = true,
            Err(error) => verdicts = judge_all(error),
        }
    }
    for (subject, verdict) in subjects.iter().zip(&verdicts) {
        verdict.log(route, subject);
    }
    Finished { lane, took, verdicts, committed }
}

async fn call(route: &Route, context: &Context, items: Vec<RawItem>) -> StepResult<Vec<StepResult>> {
    if let Some(permit) = &route.step.permit {
        Box::pin(context.permit(permit)).await?;
    }
    let step = panics::guarded(async { route.action.call(context.clone(), items).await });
    tokio::time::timeout(route.step.timeout, step).await.unwrap_or_else(|_| {
        let error = StepError::temporary(format!("timed out after {}", humantime::format_duration(route.step.timeout)));
        Err(error.with_output(context.output().text()))
    })
}

async fn commit(shared: &Shared, mut transaction: OpenTransaction, verdicts: &[Verdict]) -> StepResult<()> {
    let settlements: Vec<_> = verdicts.iter().map(|verdict| verdict.settlement.clone()).collect();
    let rows: Vec<_> = settlements.iter().map(|settlement| settlement.row).collect();
    let committing = async {
        let is_ours = store::rows_lock(transaction.connection(), &rows).await?;
        if is_ours {
            store::settle(transaction.connection(), &shared.name, &settlements).await?;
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
        Err(error @ store::Error::Refused(_)) => Err(super::verdict::refusal(&error.to_string())),
        // A lock or the connection was lost, through no fault of the step.
        Err(error) if error.code().is_none_or(|code| ["40", "55", "57"].contains(&&code[..2])) => {
            Err(StepError::new(Severity::Interrupted, error))
        }
        Err(error) => Err(error.into()),
    }
}

fn item(shared: &Shared, route: &Route, subject: &Subject) -> RawItem {
    let identity = &subject.identity;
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
        idempotency_key: format!("{}-{}-{}", shared.installation, subject.row.id, subject.visit),
    }
}
