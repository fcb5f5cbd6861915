//! A convoy through one process of a resident program.

use std::{sync::Arc, time::Duration};

use super::Member;
use crate::engine::{
    step::{
        StepResult,
        general::resident::{Reply, Request, Resident},
    },
    store::Author,
    worker::{conclusion::Conclusion, item::ClaimedItem, slot::Slot},
};

pub(super) async fn run(slot: &mut Slot, resident: &Arc<Resident>, members: &[Member]) {
    let mut items = Vec::new();
    let mut requests = Vec::new();
    // They must stay until the program has read them.
    let mut _files = Vec::new();
    for Member { item, halt } in members {
        let raw = slot.furnished(item).await;
        _files.extend(raw.iter().flat_map(|raw| raw.children.clone()));
        match raw.and_then(|raw| resident.line_for(raw)) {
            Ok(line) => {
                items.push(item);
                let state = slot.route.step.name.clone();
                let author = Author { row: item.row, state, attempt: item.attempt };
                requests.push(Request { author, line, halt: halt.clone() });
            }
            Err(error) => conclude(slot, item, Err(error), Duration::ZERO),
        }
    }
    let services = slot.tasks.services.clone();
    let mut exchange = resident.exchange(&services, requests);
    loop {
        for (number, reply) in exchange.next().await {
            match reply {
                Reply::Returned => slot.hand_back(items[number]),
                Reply::Ended { line, log, took } => {
                    let answer = match line {
                        Ok(line) => resident.next(line, log).await,
                        Err(error) => Err(error.with_output(log)),
                    };
                    conclude(slot, items[number], answer, took);
                }
            }
        }
        if exchange.is_over() {
            return;
        }
        slot.report();
    }
}

fn conclude(slot: &mut Slot, item: &ClaimedItem, answer: StepResult, took: Duration) {
    slot.spend(took);
    slot.conclude(item, Conclusion::of(&slot.route, item, answer, took));
}
