//! Shares a worker's room among the machines that have work.

use super::{lanes::Lanes, runner::Room};
use crate::engine::store::{Head, Want};

/// Well below what a worker may hold, so that one claim is under way while another is settled.
const CLAIM_ITEMS_MAX: u64 = 1500;

/// What to claim from each machine's most urgent lane, the machine with the least load first.
/// `heads` has the lanes that have work, the most urgent first.
pub(super) fn plan(lanes: &Lanes, heads: &[(usize, Head)], mut room: Room) -> Vec<(usize, Want)> {
    let shares = &lanes.shares;
    let mut waiting: Vec<usize> =
        (0..shares.len()).filter(|n| shares[*n].waiting_priority.is_some()).collect();
    waiting.sort_by_key(|n| (shares[*n].load, shares[*n].served_at));
    let mut plan = Vec::new();
    for (turn, share) in waiting.iter().enumerate() {
        let mut own = heads.iter().filter(|(lane, _)| lanes.all[*lane].share == *share);
        let Some(&(lane, _)) = own.find(|(lane, _)| !lanes.is_full(*lane)) else { continue };
        let route = &lanes.all[lane].route;
        let weight = lanes.weight(lane, 0).max(1);
        let needs_slot = room.load < weight || route.is_limited();
        // What room there is stays free for this machine, or lighter steps would always take it.
        if room.load == 0 || (needs_slot && room.slots == 0) {
            break;
        }
        let fair_part = room.load / (waiting.len() - turn) as u64;
        let mut count =
            (fair_part.min(lanes.room_in(lane)) / weight).clamp(1, CLAIM_ITEMS_MAX) as usize;
        if route.is_limited() {
            count = count.min(room.slots.saturating_mul(route.action.batch_size));
        }
        room.load = room.load.saturating_sub(count as u64 * weight);
        room.slots = room.slots.saturating_sub(count.div_ceil(route.action.batch_size));
        let least_priority = own.next().map_or(i32::MIN, |(_, head)| head.priority);
        plan.push((lane, Want { count, alone: false, least_priority }));
    }
    plan
}
