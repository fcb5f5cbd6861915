//! A convoy in one transaction, which commits all of its transitions.
//!
//! Whatever goes wrong undoes the transaction. It counts only against an item that was alone in
//! it, since any other may have met what its neighbours wrote.

use std::{iter, slice, sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};

use super::{Member, hand_back};
use crate::engine::{
    step::{
        CONVOY_TIME_MAX, Manner, OpenTransaction,
        general::sql::{Loop, Looped, Script},
    },
    store,
    worker::{
        attempt,
        conclusion::Conclusion,
        slot::{Slot, Tried},
    },
};

/// An item that takes longer is stopped, and runs again by itself.
const ITEM_TIME_MAX: Duration = Duration::from_millis(100);
/// The longest that an item runs in a convoy. A step whose timeout is shorter gets none.
pub(in crate::engine::worker) const SHARED_TIME_MAX: Duration =
    CONVOY_TIME_MAX.saturating_add(ITEM_TIME_MAX);
/// For what should take no time: getting a transaction, or a reply that the server owes.
const PATIENCE: Duration = Duration::from_secs(2);

struct Convoy<'a> {
    slot: &'a mut Slot,
    /// Of a `sql` step.
    server_loop: Option<Arc<Loop>>,
    time_left: Duration,
}

/// How one transaction went. A `usize` is a number of members, from its first.
enum End {
    /// So many have their conclusions.
    Concluded(usize),
    /// Nothing is done. So many were tried, and those at these places did not go well.
    Spoilt(usize, Vec<usize>),
    /// Nothing is done, and there is no telling which member is the cause.
    Refused,
    /// Nothing is done, and the member after so many must run by itself.
    HeldUp(usize),
}

/// The conclusions of the first members, with the transaction that has their writes.
type Worked = Result<(Vec<Conclusion>, OpenTransaction), End>;

pub(super) async fn run(slot: &mut Slot, script: Option<&Arc<Script>>, members: &mut [Member]) {
    let mut server_loop = None;
    if let Some(script) = script {
        server_loop = slot.route.sharing.server_loop(script, &slot.tasks.services.store).await;
        if server_loop.is_none() {
            return leave_behind(slot, members, 0).await;
        }
    }
    let mut convoy = Convoy { slot, server_loop, time_left: CONVOY_TIME_MAX };
    let mut rest = members;
    // How many of the rest go together each time, the next part last.
    let mut parts = vec![rest.len()];
    while let Some(size) = parts.pop() {
        if size == 0 {
            continue;
        }
        match convoy.share(&rest[..size]).await {
            End::Concluded(count) => {
                rest = &mut rest[count..];
                if convoy.time_left.is_zero() {
                    break;
                }
                parts.push(size - count);
            }
            // First the sound ones again, then each suspect alone, then those that were not tried.
            End::Spoilt(tried, suspects) => {
                for place in suspects.iter().rev() {
                    rest[*place..tried].rotate_left(1);
                }
                parts.push(size - tried);
                parts.extend(iter::repeat_n(1, suspects.len()));
                parts.push(tried - suspects.len());
            }
            End::Refused => parts.extend([size - size / 2, size / 2]),
            End::HeldUp(count) => return leave_behind(convoy.slot, rest, count).await,
        }
    }
    hand_back(convoy.slot, rest);
}

/// Runs one member as a plain attempt, for as long as it takes. The others go back at once.
async fn leave_behind(slot: &mut Slot, members: &[Member], number: usize) {
    hand_back(slot, &members[..number]);
    hand_back(slot, &members[number + 1..]);
    slot.report();
    let Member { item, halt } = &members[number];
    attempt::run(slot, vec![item.clone()], halt.clone()).await;
}

impl Convoy<'_> {
    async fn share(&mut self, members: &[Member]) -> End {
        if members[0].halt.is_cancelled() {
            self.slot.hand_back(&members[0].item);
            return End::Concluded(1);
        }
        let Ok(Ok(transaction)) = timeout(PATIENCE, self.begin()).await else {
            return End::HeldUp(0);
        };
        let began = Instant::now();
        let worked = match &self.server_loop {
            Some(server_loop) if members.len() > 1 => {
                self.loop_on_server(server_loop, transaction, members).await
            }
            _ => self.call_each(transaction, members).await,
        };
        self.time_left = self.time_left.saturating_sub(began.elapsed());
        self.slot.spend(began.elapsed());
        match worked {
            Ok((conclusions, transaction)) => self.end(transaction, members, conclusions).await,
            Err(end) => end,
        }
    }

    async fn begin(&self) -> store::Result<OpenTransaction> {
        let Slot { tasks, route, .. } = &*self.slot;
        let manner = if self.server_loop.is_some() { Manner::Psql } else { Manner::Engine };
        let mut transaction = tasks.services.transactions.begin(manner).await?;
        if route.sharing.takes_turns() {
            let name = format!("{} {}", route.machine.name, route.step.name);
            store::turn_take(transaction.connection(), &name).await?;
        }
        Ok(transaction)
    }

    async fn loop_on_server(
        &self,
        server_loop: &Loop,
        mut transaction: OpenTransaction,
        members: &[Member],
    ) -> Worked {
        let slot = &*self.slot;
        let items = members.iter().map(|member| slot.raw_item(&member.item));
        let began = Instant::now();
        let looping =
            server_loop.run(transaction.connection(), items, self.time_left, ITEM_TIME_MAX);
        let end = match timeout(PATIENCE, looping).await {
            Ok(Ok(Looped::Answers(answers))) => {
                let each = began.elapsed() / answers.len().max(1) as u32;
                let judge = |(member, answer): (&Member, _)| {
                    Conclusion::of(&slot.route, &member.item, answer, each)
                };
                return Ok((members.iter().zip(answers).map(judge).collect(), transaction));
            }
            Ok(Ok(Looped::Failed(number))) => {
                let number = number.min(members.len() - 1);
                End::Spoilt(number + 1, vec![number])
            }
            Ok(Ok(Looped::Slow(number))) => self.held_up(number.min(members.len() - 1)),
            Ok(Err(_)) | Err(_) => {
                slot.route.sharing.bar();
                End::HeldUp(0)
            }
        };
        transaction.roll_back(slot.tasks.worker).await;
        Err(end)
    }

    /// Stops after the first that does not go well.
    async fn call_each(&self, mut transaction: OpenTransaction, members: &[Member]) -> Worked {
        let slot = &*self.slot;
        let until = Instant::now() + self.time_left;
        let mut conclusions = Vec::new();
        for (number, Member { item, halt }) in members.iter().enumerate() {
            let context = slot.context(slice::from_ref(item), Arc::new([item.row]), halt);
            context.lend_transaction(transaction).await;
            let tried =
                timeout(ITEM_TIME_MAX, slot.call(&context, slice::from_ref(item), true)).await;
            context.cancellation().cancel();
            let (Ok(Tried { conclusions: own, took }), Some(open)) =
                (tried, context.take_transaction().await)
            else {
                return Err(self.held_up(number));
            };
            transaction = open;
            let failed = |error| vec![Conclusion::of(&slot.route, item, Err(error), took)];
            conclusions.extend(own.unwrap_or_else(failed));
            if !conclusions.last().is_some_and(Conclusion::went_well) || Instant::now() >= until {
                break;
            }
        }
        Ok((conclusions, transaction))
    }

    fn held_up(&self, number: usize) -> End {
        self.slot.route.sharing.note_hold_up();
        End::HeldUp(number)
    }

    async fn end(
        &mut self,
        transaction: OpenTransaction,
        members: &[Member],
        mut conclusions: Vec<Conclusion>,
    ) -> End {
        let slot = &mut *self.slot;
        let count = conclusions.len();
        let bad: Vec<usize> = (0..count).filter(|place| !conclusions[*place].went_well()).collect();
        if !bad.is_empty() {
            transaction.roll_back(slot.tasks.worker).await;
            if count > 1 {
                return End::Spoilt(count, bad);
            }
        } else if slot.commit(transaction, &mut conclusions, None).await.is_err() {
            // By itself, it waits for a row that another worker's claim has locked in passing.
            return if count > 1 { End::Refused } else { End::HeldUp(0) };
        }
        for (member, conclusion) in members.iter().zip(conclusions) {
            slot.conclude(&member.item, conclusion);
        }
        slot.report();
        End::Concluded(count)
    }
}
