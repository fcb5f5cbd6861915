mod alerts;
mod batches;
mod branches;
mod callbacks;
mod commands;
mod decisions;
mod deploys;
mod examples;
mod failover;
mod families;
mod faults;
mod files;
mod firing;
mod hazards;
mod hot_folders;
mod library;
mod limits;
mod logs;
mod lots;
mod migrations;
mod pauses;
mod placement;
mod pooled;
mod private_postgres;
mod python;
mod reloads;
mod residents;
mod retention;
mod routing;
mod runs;
mod schedules;
mod secrets;
mod servers;
mod sharing;
mod sql_rules;
mod stalls;
mod steps;
mod submits;
mod trials;
mod tutorial;
mod undo;
mod waits;

/// Steps `a`, `b` and `c`, which do nothing.
const NOOPS: &str = "step = [{ name = 'a', action = 'noop' }, { name = 'b', action = 'noop' }, \
    { name = 'c', action = 'noop' }]";

/// Step `a` stays at the gate, and `b` does nothing.
const GATED: &str = "step = [{ name = 'a', run = ['./gate'] }, { name = 'b', action = 'noop' }]";

fn insert(count: usize) -> String {
    format!(
        "INSERT INTO stepwell.items (machine, key) SELECT 'm', 'k' || n
         FROM generate_series(1, {count}) n"
    )
}

const FINISHED: &str = "SELECT count(*) FROM stepwell.items WHERE status = 'finished'";
