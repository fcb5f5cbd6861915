//! A convoy: items of one quick step that go through one slot in turn, and share a process or a
//! transaction. One that turns out slow keeps the slot, and the others leave it behind.

mod resident;
mod sharing;
mod transaction;

use tokio_util::sync::CancellationToken;

use super::{item::ClaimedItem, slot::Slot};
use crate::engine::step::Convoy;
pub(super) use sharing::Sharing;
pub(super) use transaction::SHARED_TIME_MAX;

pub(super) struct Member {
    pub item: ClaimedItem,
    pub halt: CancellationToken,
}

pub(super) async fn run(slot: &mut Slot, mut members: Vec<Member>) {
    let route = slot.route.clone();
    match &route.action.convoy {
        Some(Convoy::Resident(resident)) => resident::run(slot, resident, &members).await,
        Some(Convoy::Transaction(script)) => {
            transaction::run(slot, script.as_ref(), &mut members).await
        }
        None => hand_back(slot, &members),
    }
}

fn hand_back(slot: &mut Slot, members: &[Member]) {
    for member in members {
        slot.hand_back(&member.item);
    }
}
