//! Several workers under random faults, and then a check of the history. `ops/storm` runs the long form.
//! The seed fixes which faults come in which order, though not the instant at which each lands.

mod faults;

use fastrand::Rng;

use crate::support::{Desk, Running, assert_has, wait_until};

const WORKERS: usize = 3;
const WRITE: &str = "INSERT INTO effects VALUES (:id, :state, :idempotency_key)";
const TRANSITIONS: &str = "SELECT count(*) FROM stepwell.history WHERE event IN ('succeeded', 'resumed')";
/// For each batch: how many items of each machine. A parent has five children.
const BATCH: [(&str, usize); 4] = [("chain", 150), ("flaky", 10), ("capped", 5), ("parent", 5)];

struct Storm {
    desk: Desk,
    random: Rng,
    workers: Vec<Running>,
    batches: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("STEPWELL_STORM_{name}")).map_or(default, |text| text.parse().unwrap())
}

impl Storm {
    fn new(sabotage: &str) -> Self {
        let desk = Desk::new();
        let noop = |name: &str| format!("[[step]]\nname = '{name}'\naction = 'noop'\n");
        let sql = |name: &str, sql: &str| {
            format!("[[step]]\nname = '{name}'\nsql = \"{sql}\"\nretries = 1000\nbackoff = '5ms'\n")
        };
        let fails_first = "SELECT CASE WHEN :attempt = 1 THEN jsonb_build_object('retry', 'flaky') END AS stepwell";
        let fan_out = "SELECT jsonb_build_object('children', jsonb_agg(jsonb_build_object('machine', 'flaky', 'key', :key || '/' || n))) \
                       AS stepwell FROM generate_series(1, 5) n";
        desk.machine("chain", &["a", "b", "c", "d", "e"].map(noop).concat());
        desk.machine("flaky", &(noop("a") + &sql("write", &format!("{WRITE}; {fails_first}"))));
        desk.machine(
            "capped",
            &(noop("a")
                + &sql("narrow", &format!("{WRITE}; SELECT pg_sleep(0.01)"))
                + "concurrency = 3\n"
                + &noop("z")),
        );
        desk.machine("parent", &(sql("a", fan_out) + &sql("write", WRITE)));
        desk.machine("tick", &(sql("write", WRITE) + "[[schedule]]\ncron = '* * * * *'\nmissed = 'all'"));
        desk.write("stepwell.toml", "[log]\nlevel = 'info,stepwell::worker::verdict=off'");
        desk.ok("db migrate");
        desk.sql(&format!("{}{sabotage}", include_str!("observers.sql")));
        let workers = (0..WORKERS).map(|_| desk.start("worker")).collect();
        Self { desk, random: Rng::with_seed(setting("SEED", 1)), workers, batches: 0 }
    }

    /// Tries until it has gone through, since the database may be down or pick it as a deadlock's victim.
    fn insist(&self, sql: &str) -> String {
        let mut result = None;
        wait_until(sql, || {
            result = self.desk.try_session().and_then(|mut session| session.try_sql(sql)).ok();
            result.is_some()
        });
        result.unwrap()
    }

    /// Adds work, waits until the workers are in the middle of it, and strikes.
    fn round(&mut self) -> &'static str {
        self.replace_exited();
        let backlog =
            "SELECT coalesce(sum(count), 0) < 3000 FROM stepwell.counts() WHERE status IN ('ready', 'running')";
        wait_until("the workers keep up", || self.insist(backlog) == "t");
        let before = self.insist("SELECT coalesce(sum(count), 0) FROM stepwell.counts() WHERE status = 'finished'");
        self.batches += 1;
        let batch = BATCH.map(|(machine, count)| format!("('{machine}', {count})")).join(", ");
        self.insist(&format!(
            "INSERT INTO stepwell.items (machine, key) SELECT machine, concat_ws('-', machine, {}, generate_series(1, count))
             FROM (VALUES {batch}) batch (machine, count) ON CONFLICT DO NOTHING",
            self.batches
        ));
        let moved =
            format!("SELECT coalesce(sum(count), 0) > {before} FROM stepwell.counts() WHERE status = 'finished'");
        wait_until("an item has finished", || self.insist(&moved) == "t");
        self.strike()
    }

    /// One that starts while the database is down gives up, as it should.
    fn replace_exited(&mut self) {
        for worker in &mut self.workers {
            if worker.has_exited() {
                *worker = self.desk.start("worker");
            }
        }
    }

    /// Waits until the schedule has caught up with its clock, and nothing more can move.
    fn rest(&mut self) {
        wait_until("all work is done", || {
            self.replace_exited();
            let resting = self.insist(
                "SELECT fired_until = date_trunc('minute', stepwell.schedule_clock()) AND NOT EXISTS (TABLE stepwell.nudges)
                     AND NOT EXISTS (SELECT FROM stepwell.counts() WHERE status IN ('ready', 'running'))
                     AND NOT EXISTS (SELECT FROM stepwell.items WHERE waits_for = 'group')
                     AND NOT EXISTS (SELECT FROM stepwell.items WHERE waits_for <> 'group' AND run_at < now() + interval '1 minute')
                 FROM stepwell.schedules",
            );
            resting == "t"
        });
    }

    fn broken(&self) -> String {
        self.insist(include_str!("checker.sql"))
    }
}

#[test]
fn no_guarantee_breaks_in_a_storm() {
    let mut storm = Storm::new("");
    let mut faults = std::collections::BTreeMap::<&str, u64>::new();
    while faults.values().sum::<u64>() < setting("FAULTS", 40)
        || storm.insist(TRANSITIONS).parse::<u64>().unwrap() < setting("TRANSITIONS", 0)
    {
        *faults.entry(storm.round()).or_default() += 1;
    }
    storm.insist(
        "CREATE TABLE calm AS SELECT stepwell.schedule_clock() + interval '5 minutes' AS at;
         CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz RETURN (TABLE calm)",
    );
    // The workers that lived through it must finish the work. Fresh ones would rescue what they had dropped.
    storm.rest();
    let failures = storm.insist("SELECT DISTINCT left(status_message, 30) FROM stepwell.items WHERE status = 'failed'");
    assert!(["", "its worker crashed three times"].contains(&failures.as_str()), "{failures}");
    storm.insist("UPDATE stepwell.items SET status = 'ready' WHERE status IN ('failed', 'cancelled')");
    storm.rest();

    assert_eq!(storm.broken(), "");
    let each = BATCH.iter().map(|(machine, count)| count * if *machine == "parent" { 6 } else { 1 }).sum::<usize>();
    let ended = "SELECT count(*) FILTER (WHERE machine <> 'tick'), bool_and(status = 'finished'), bool_or(machine = 'tick') FROM stepwell.items";
    assert_eq!(storm.insist(ended), format!("{}|t|t", storm.batches * each));
    let events = storm.insist("SELECT string_agg(count || ' ' || event, ', ') FROM (SELECT event, count(*) FROM stepwell.history GROUP BY 1 ORDER BY 2 DESC) e");
    let totals = storm.insist("SELECT (SELECT count(*) FROM effects) || ' effects, ' || count(*) || ' ticks' FROM stepwell.items WHERE machine = 'tick'");
    println!("faults: {faults:?}\n{} transitions, {totals}\nhistory: {events}", storm.insist(TRANSITIONS));
}

#[test]
fn the_checker_fails_when_fencing_is_taken_out() {
    let mut storm = Storm::new(
        "DO $$ DECLARE name regproc; BEGIN FOREACH name IN ARRAY '{stepwell.settle, stepwell.held}'::regproc[] LOOP
             EXECUTE replace(pg_get_functiondef(name), 'i.fence = o.fence', 'true');
         END LOOP; END $$",
    );
    let caught = (0..200).map(|_| (storm.round(), storm.broken()).1).find(|broken| !broken.is_empty());
    assert_has(&caught.expect("200 faults went unnoticed"), "fenced write");
}
