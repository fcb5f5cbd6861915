//! Machine files and steps' answers, as `ops/fuzz` reads them.

use std::path::Path;

use super::{action, noop, reply, transcript::Transcript};
use crate::engine::{machine::Machine, settings::Settings};

/// With its schedules, and the SQL, templates and commands of its steps.
pub(crate) fn machine(text: &str) -> bool {
    let Ok(machine) = Machine::parse("m.toml", text) else { return false };
    for (_, to) in machine.steps.iter().flat_map(|step| step.exits()) {
        assert!(machine.states().any(|state| state == to));
    }
    let start = chrono::DateTime::from_timestamp(1_800_000_000, 0).unwrap();
    for schedule in &machine.schedules {
        for tick in schedule.ticks_after(start).take(2) {
            assert!(tick.at > start);
            schedule.key_at(&tick);
        }
    }
    let settings = Settings::parse(Path::new("stepwell.toml"), "", []).unwrap();
    machine.steps.iter().all(|step| action(step, &settings, |_, _| Ok(noop())).is_ok())
}

pub(crate) fn answer(output: &str) -> bool {
    let outcomes = ["yes".to_owned()];
    match Transcript::default().split(output, &outcomes) {
        Ok((Some(fields), _)) => reply::next(fields, &outcomes).is_ok(),
        _ => false,
    }
}
