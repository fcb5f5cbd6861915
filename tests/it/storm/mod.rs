//! Several workers under random faults, and then a check of the history. `ops/storm` runs the long
//! form. The seed fixes which faults come in which order, though not the instant at which each
//! lands.

mod faults;
mod hosts;
mod machines;

use fastrand::Rng;

use crate::support::{Desk, HOSTILE_DEFAULTS, Running, Session, assert_has, wait_until};

const WORKERS: usize = 3;
const TRANSITIONS: &str =
    "SELECT count(*) FROM stepwell.history WHERE event IN ('succeeded', 'resumed', 'decided')";
/// For each round: how many items of each machine, children apart.
const BATCH: [(&str, usize); 10] = [
    ("chain", 150),
    ("flaky", 10),
    ("capped", 5),
    ("parent", 6),
    ("lined", 6),
    ("batched", 20),
    ("resident", 60),
    ("calling", 6),
    ("branched", 4),
    ("undone", 6),
];
const DECIDE: &str =
    "SELECT stepwell.decide(machine, key, CASE id % 2 WHEN 0 THEN 'yes' ELSE 'no' END)
    FROM stepwell.items WHERE waits_for = 'decision'";
/// Some come early, some late, and some for a visit that is over.
const CALL_BACK: &str = "SELECT stepwell.callback_take(token, to_jsonb(token))
    FROM stepwell.callbacks WHERE NOT is_answered";

struct Storm {
    desk: Desk,
    random: Rng,
    workers: Vec<Running>,
    variables: &'static [(&'static str, &'static str)],
    batches: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("STEPWELL_STORM_{name}")).map_or(default, |text| text.parse().unwrap())
}

impl Storm {
    /// `sql` is run before the workers start, and `variables` are theirs.
    fn new(sql: &str, variables: &'static [(&str, &str)]) -> Self {
        let desk = Desk::new();
        machines::write_files(&desk);
        desk.write(
            "stepwell.toml",
            "[log]\nlevel = 'info,stepwell::engine::worker::conclusion=off'",
        );
        desk.ok("db migrate");
        desk.sql(&format!("{}{sql}", include_str!("observers.sql")));
        if hosts::are_wanted() {
            hosts::connect(&desk);
        }
        let random = Rng::with_seed(setting("SEED", 1));
        let mut storm = Self { desk, random, workers: Vec::new(), variables, batches: 0 };
        storm.workers = (0..WORKERS).map(|place| storm.start_worker(place)).collect();
        storm
    }

    /// The first is the shipped binary. The others are this one, which also has a batch step.
    fn start_worker(&self, place: usize) -> Running {
        let mut worker = match place {
            0 => self.desk.command("worker"),
            _ => self.desk.own_worker("storm::machines::worker"),
        };
        if hosts::are_wanted() {
            worker = hosts::on_host(place, &worker);
        }
        Running::start(worker.envs(self.variables.iter().copied()))
    }

    /// A person's, who has set right what would stop their own statements.
    fn session(&self) -> sqlx::Result<Session<'_>> {
        let mut session = self.desk.try_session()?;
        session.try_sql(
            "SET default_transaction_isolation = 'read committed'; SET lock_timeout = 0; \
             SET statement_timeout = 0;
             SET idle_in_transaction_session_timeout = 0; SET synchronous_commit = on",
        )?;
        Ok(session)
    }

    /// Tries until it has gone through, since the database may be down or pick it as a deadlock's
    /// victim.
    fn insist(&self, sql: &str) -> String {
        let mut result = None;
        wait_until(sql, || {
            result = self.session().and_then(|mut session| session.try_sql(sql)).ok();
            result.is_some()
        });
        result.unwrap()
    }

    /// Adds work, waits until the workers are in the middle of it, and strikes.
    fn round(&mut self) -> &'static str {
        self.replace_exited();
        let backlog = "SELECT coalesce(sum(count), 0) < 3000 FROM stepwell.counts()
            WHERE status IN ('ready', 'running')";
        wait_until("the workers keep up", || self.insist(backlog) == "t");
        let before = self.insist(
            "SELECT coalesce(sum(count), 0) FROM stepwell.counts() WHERE status = 'finished'",
        );
        self.batches += 1;
        let batch = BATCH.map(|(machine, count)| format!("('{machine}', {count})")).join(", ");
        self.insist(&format!(
            "INSERT INTO stepwell.items (machine, key, group_key)
             SELECT machine, concat_ws('-', machine, {}, n), CASE machine WHEN 'lined'
             THEN n % 3 END
             FROM (VALUES {batch}) batch (machine, count), generate_series(1, count) n
             ORDER BY machine, n ON CONFLICT DO NOTHING",
            self.batches
        ));
        // Each waits some rounds for its answer.
        self.insist(&format!("{DECIDE} AND (id + {}) % 5 = 0", self.batches));
        self.insist(&format!("{CALL_BACK} AND (item_id + {}) % 2 = 0", self.batches));
        self.insist(&format!(
            "UPDATE stepwell.items SET status = 'cancelled'
             WHERE machine = 'undone' AND status <> 'finished' AND (id + {}) % 4 = 0",
            self.batches
        ));
        let moved = format!(
            "SELECT coalesce(sum(count), 0) > {before} FROM stepwell.counts()
             WHERE status = 'finished'"
        );
        wait_until("an item has finished", || self.insist(&moved) == "t");
        self.strike()
    }

    /// One that starts while the database is down gives up, as it should.
    fn replace_exited(&mut self) {
        for place in 0..WORKERS {
            if self.workers[place].has_exited() {
                self.workers[place] = self.start_worker(place);
            }
        }
    }

    /// Waits for as long as work gets done, however slowly a busy machine does it.
    fn rest(&mut self) {
        let mut is_resting = false;
        while !is_resting {
            let before: u64 = self.insist(TRANSITIONS).parse().unwrap();
            wait_until("much more work is done, or all of it", || {
                is_resting = self.help_to_rest();
                is_resting || self.insist(TRANSITIONS).parse::<u64>().unwrap() > before + 500
            });
        }
    }

    /// Whether the schedule has caught up with its clock, and nothing more can move.
    fn help_to_rest(&mut self) -> bool {
        self.replace_exited();
        self.insist(DECIDE);
        self.insist(CALL_BACK);
        // The faults may have put an item off so often that its backoff is minutes long.
        self.insist(
            "UPDATE stepwell.items SET run_at = now()
             WHERE waits_for = 'time' AND run_at > now() + interval '5 seconds'",
        );
        let resting = self.insist(
            "SELECT fired_until = date_trunc('minute', stepwell.schedule_clock())
             AND NOT EXISTS (TABLE stepwell.nudges)
                 AND NOT EXISTS (SELECT FROM stepwell.counts()
                 WHERE status IN ('ready', 'running'))
                 AND NOT EXISTS (SELECT FROM stepwell.items WHERE waits_for IN ('decision', 'callback'))
                 -- A failed item holds its group.
                 AND NOT EXISTS (SELECT FROM stepwell.items i WHERE waits_for = 'group'
                 AND NOT EXISTS (
                     SELECT FROM stepwell.items WHERE group_key = i.group_key
                     AND status = 'failed' AND machine = 'lined'))
                 AND NOT EXISTS (SELECT FROM stepwell.items WHERE waits_for = 'time')
             FROM stepwell.schedules",
        );
        resting == "t"
    }

    fn broken(&self) -> String {
        self.insist(include_str!("checker.sql"))
    }

    fn weather(mut self) {
        let mut faults = std::collections::BTreeMap::<&str, u64>::new();
        while faults.values().sum::<u64>() < setting("FAULTS", 20)
            || self.insist(TRANSITIONS).parse::<u64>().unwrap() < setting("TRANSITIONS", 0)
        {
            *faults.entry(self.round()).or_default() += 1;
        }
        self.insist(
            "CREATE TABLE calm AS SELECT stepwell.schedule_clock() + interval '5 minutes' AS at;
             CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz RETURN
                 (TABLE calm)",
        );
        // The workers that lived through it must finish the work. Fresh ones would rescue what they
        // had dropped.
        self.rest();
        self.insist(
            "UPDATE stepwell.items SET status = 'ready' WHERE status IN ('failed', 'cancelled')",
        );
        self.rest();
        self.workers.clear();

        assert_eq!(self.broken(), "");
        let astray =
            "SELECT key, state, status, waits_for, attempt, status_message FROM stepwell.items
            WHERE status <> CASE WHEN key LIKE 'batched-%-13' THEN 'failed' ELSE 'finished' END
            LIMIT 10";
        assert_eq!(self.insist(astray), "");
        let submitted = self.batches * BATCH.iter().map(|(_, count)| count).sum::<usize>();
        let ended = "SELECT count(*) FILTER (WHERE machine !~ 'tick|[.]' AND key NOT LIKE '%/%'),
                bool_or(machine = 'tick')
            FROM stepwell.items";
        assert_eq!(self.insist(ended), format!("{submitted}|t"));
        let shared = self.insist(
            "SELECT count(*) - count(DISTINCT xmin::text) FROM effects
             WHERE item_id IN (SELECT id FROM stepwell.items WHERE machine <> 'batched')",
        );
        // Only quick steps share, and beside other tests none may be quick. The long form runs alone.
        assert!(shared != "0" || setting("TRANSITIONS", 0) == 0, "no step shared a transaction");
        let events = self.insist(
            "SELECT string_agg(count || ' ' || event, ', ')
             FROM (SELECT event, count(*) FROM stepwell.history GROUP BY 1 ORDER BY 2 DESC) e",
        );
        let totals = self.insist(
            "SELECT format('%s items, %s effects, %s ticks', count(*), (SELECT count(*)
             FROM effects),
                 count(*) FILTER (WHERE machine = 'tick')) FROM stepwell.items",
        );
        println!(
            "faults: {faults:?}\n{} transitions, {totals}, {shared} commits saved\nhistory: {events}",
            self.insist(TRANSITIONS)
        );
    }

    /// Goes on until the checker reports a broken rule of this name.
    fn until_caught(mut self, rule: &str) {
        let mut reports = (0..200).map(|_| (self.round(), self.broken()).1);
        assert_has(&reports.find(|broken| broken.contains(rule)).unwrap_or_default(), rule);
    }
}

#[test]
fn no_guarantee_breaks_in_a_storm() {
    Storm::new("", &[]).weather();
}

#[test]
fn no_guarantee_breaks_on_a_server_with_hostile_defaults() {
    Storm::new(HOSTILE_DEFAULTS, &[]).weather();
}

#[test]
fn the_checker_fails_when_fencing_is_taken_out() {
    let sabotage = "DO $$ DECLARE name regproc; BEGIN FOREACH name IN ARRAY '{stepwell.settle, \
         stepwell.held}'::regproc[] LOOP
        EXECUTE replace(pg_get_functiondef(name), 'i.fence = o.fence', 'true');
    END LOOP; END $$";
    Storm::new(sabotage, &[]).until_caught("fenced write");
}

#[test]
fn the_checker_fails_when_a_parent_misses_a_child_that_another_has_just_made() {
    // It misses each such child, and not only one that is made in the same instant, which a storm
    // may never bring about.
    let sabotage = "DO $$ BEGIN
        EXECUTE replace(pg_get_functiondef('stepwell.submit_many'::regproc),
            'coalesce(known_id, ticket)', 'CASE WHEN parent IS NULL THEN coalesce(known_id, \
            ticket) ELSE ticket END');
    END $$;
    -- No shared child gets its answer, so none can end before its parents by chance.
    CREATE OR REPLACE FUNCTION stepwell.decide(machine text, key text, outcome text, \
    seen timestamptz DEFAULT NULL, env jsonb DEFAULT NULL, note text DEFAULT NULL)
    RETURNS void LANGUAGE sql AS ''";
    Storm::new(sabotage, &[]).until_caught("early parent");
}

#[test]
fn the_checker_fails_when_a_parent_that_starts_over_keeps_its_old_children() {
    let sabotage = "DROP TRIGGER beginning_again ON stepwell.items;
        CREATE OR REPLACE FUNCTION stepwell.is_stale(child stepwell.items, parent stepwell.items)
            RETURNS boolean RETURN false";
    Storm::new(sabotage, &[]).until_caught("stale child");
}

#[test]
fn the_checker_fails_when_one_item_fails_its_batch() {
    Storm::new("", &[(machines::SPOILS_BATCHES, "1")]).until_caught("innocent failure");
}
