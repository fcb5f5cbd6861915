//! Runs one attempt at a step, for one item or a batch, to a conclusion on each item.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{
    conclusion::Conclusion,
    item::ClaimedItem,
    slot::{Slot, Tried},
};
use crate::engine::{
    parts::Parts,
    step::{OpenTransaction, StepError, StepResult},
    store::Fenced,
};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

struct Attempt<'a> {
    slot: &'a mut Slot,
    batch: Arc<[Fenced]>,
    halt: CancellationToken,
}

/// No item pays for another's fault: where one may have spoilt the batch, the rest run again
/// without it.
pub(super) async fn run(slot: &mut Slot, mut items: Vec<ClaimedItem>, halt: CancellationToken) {
    let batch = items.iter().map(|item| item.row).collect();
    let mut attempt = Attempt { slot, batch, halt };
    while !items.is_empty() {
        items = attempt.run_in_parts(&items).await;
    }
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
                    let judge =
                        |item| Conclusion::of(&self.slot.route, item, Err(error.clone()), took);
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
                    self.slot.conclude(item, conclusion);
                }
            }
        }
        again
    }

    async fn run_part(&mut self, part: &[ClaimedItem]) -> Call {
        let context = self.slot.context(part, self.batch.clone(), &self.halt);
        let is_first = part.len() == self.batch.len();
        let Tried { conclusions, took } = self.slot.call(&context, part, is_first).await;
        // In a convoy it would not wait for a transaction, and that must not keep it out of one.
        let is_spared = self.slot.route.action.convoy.is_some();
        let spared = if is_spared { context.transaction_wait() } else { Duration::ZERO };
        self.slot.spend(took.saturating_sub(spared));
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
                self.slot.commit(transaction, &mut conclusions, Some(LOCK_TIMEOUT)).await?;
                Ok(Call::Answered(conclusions))
            }
            _ => {
                transaction.roll_back(self.slot.tasks.worker).await;
                conclusions.map(Call::Undone)
            }
        }
    }
}
