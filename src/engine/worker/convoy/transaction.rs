//! A convoy in one transaction, which commits all of its transitions.
//!
//! Whatever goes wrong undoes the transaction. It counts only against an item that was the first
//! in it, since the others may have met what that one wrote.

use std::{slice, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Member, hand_back};
use crate::engine::{
    step::{CONVOY_TIME_MAX, Manner, OpenTransaction},
    store,
    worker::{
        attempt,
        conclusion::Conclusion,
        slot::{Slot, Tried},
    },
};

/// An item that takes longer is stopped, and runs again by itself.
const ITEM_TIME_MAX: Duration = Duration::from_millis(100);
const BEGIN_TIMEOUT: Duration = Duration::from_secs(2);

/// How one transaction went. A `usize` is a number of members, from its first.
enum End {
    /// So many have their conclusions.
    Concluded(usize),
    /// Nothing is done. So many are worth trying without the others.
    Undone(usize),
    /// Nothing is done, and the member after so many must run by itself.
    HeldUp(usize),
}

/// `statements` are those of a `sql` step.
pub(super) async fn run(slot: &mut Slot, statements: Option<&str>, members: &[Member]) {
    if members.len() == 1 || !may_share(slot, statements).await {
        return leave_behind(slot, members, 0).await;
    }
    let manner = if statements.is_some() { Manner::Psql } else { Manner::Engine };
    let mut time_left = CONVOY_TIME_MAX;
    let mut rest = members;
    let mut size = members.len();
    while size > 0 {
        match share(slot, manner, &rest[..size], &mut time_left).await {
            End::Concluded(count) => {
                rest = &rest[count..];
                size = if time_left.is_zero() { 0 } else { rest.len() };
            }
            End::Undone(count) => size = count,
            End::HeldUp(count) => return leave_behind(slot, rest, count).await,
        }
        if size > 0 {
            slot.report();
        }
    }
    hand_back(slot, rest);
}

async fn may_share(slot: &Slot, statements: Option<&str>) -> bool {
    match statements {
        Some(text) => slot.route.sharing.is_safe(&slot.tasks.services.store, text).await,
        None => true,
    }
}

/// Runs one member as a plain attempt, for as long as it takes. The others go back at once.
async fn leave_behind(slot: &mut Slot, members: &[Member], number: usize) {
    hand_back(slot, &members[..number]);
    hand_back(slot, &members[number + 1..]);
    slot.report();
    let Member { item, halt } = &members[number];
    attempt::run(slot, vec![item.clone()], halt.clone()).await;
}

async fn share(
    slot: &mut Slot,
    manner: Manner,
    members: &[Member],
    time_left: &mut Duration,
) -> End {
    if members[0].halt.is_cancelled() {
        slot.hand_back(&members[0].item);
        return End::Concluded(1);
    }
    let began = tokio::time::timeout(BEGIN_TIMEOUT, begin(slot, manner)).await;
    let Ok(Ok(mut transaction)) = began else { return End::HeldUp(0) };
    let mut conclusions = Vec::new();
    let mut spent = Duration::ZERO;
    for (number, member) in members.iter().enumerate() {
        let part = slice::from_ref(&member.item);
        let context = slot.context(part, Arc::new([member.item.row]), &member.halt);
        context.lend_transaction(transaction).await;
        let called_at = Instant::now();
        let tried = tokio::time::timeout(ITEM_TIME_MAX, slot.call(&context, part, true)).await;
        context.cancellation().cancel();
        *time_left = time_left.saturating_sub(called_at.elapsed());
        let (Ok(tried), Some(open)) = (tried, context.take_transaction().await) else {
            slot.route.sharing.note_hold_up();
            slot.spend(ITEM_TIME_MAX);
            return End::HeldUp(number);
        };
        transaction = open;
        spent += tried.took;
        let conclusion = only_conclusion(slot, member, tried);
        if !conclusion.went_well() {
            transaction.roll_back(slot.tasks.worker).await;
            if number > 0 {
                return End::Undone(number);
            }
            slot.spend(spent);
            slot.conclude(&member.item, conclusion);
            return End::Concluded(1);
        }
        conclusions.push(conclusion);
        if time_left.is_zero() {
            break;
        }
    }
    let count = conclusions.len();
    match slot.commit(transaction, &mut conclusions, ITEM_TIME_MAX).await {
        Ok(()) => {}
        Err(_) if count > 1 => return End::Undone(count / 2),
        Err(error) => {
            conclusions = vec![Conclusion::of(&slot.route, &members[0].item, Err(error), spent)];
        }
    }
    slot.spend(spent);
    for (member, conclusion) in members.iter().zip(conclusions) {
        slot.conclude(&member.item, conclusion);
    }
    End::Concluded(count)
}

async fn begin(slot: &Slot, manner: Manner) -> store::Result<OpenTransaction> {
    let mut transaction = slot.tasks.services.transactions.begin(manner).await?;
    transaction.forgets_statements = matches!(manner, Manner::Psql);
    let route = &slot.route;
    if route.sharing.takes_turns() {
        let name = format!("{} {}", route.machine.name, route.step.name);
        store::turn_take(transaction.connection(), &name).await?;
    }
    Ok(transaction)
}

fn only_conclusion(slot: &Slot, member: &Member, tried: Tried) -> Conclusion {
    match tried.conclusions.map(|mut conclusions| conclusions.pop()) {
        Ok(Some(conclusion)) => conclusion,
        Ok(None) => Conclusion::hand_back(member.item.row),
        Err(error) => Conclusion::of(&slot.route, &member.item, Err(error), tried.took),
    }
}
