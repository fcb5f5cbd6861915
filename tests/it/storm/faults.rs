use nix::{
    sys::signal::{SIGCONT, SIGQUIT, SIGSTOP, kill},
    unistd::Pid,
};

use super::{Storm, WORKERS, hosts};
use crate::support::{is_alive, wait_until};

impl Storm {
    /// Returns the kind of fault.
    pub(super) fn strike(&mut self) -> &'static str {
        let victim = self.random.usize(..WORKERS);
        let lot = self.random.u32(..7);
        // Recent items, among them some that are running now.
        let some = format!("id > (SELECT max(id) - 400 FROM stepwell.items) AND id % 7 = {lot}");
        match self.random.u32(..100) {
            _ if hosts::are_wanted() && self.batches.is_multiple_of(3) => {
                self.partition(victim, lot > 1);
                "partition"
            }
            0..20 => {
                self.workers[victim] = self.start_worker(victim);
                "SIGKILL"
            }
            20..32 => {
                self.freeze(victim);
                "SIGSTOP"
            }
            32..40 => {
                self.crash_postgres();
                "immediate restart"
            }
            40..54 => {
                self.insist(&format!(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                     WHERE application_name LIKE 'stepwell%' AND pid % 7 <= {lot}"
                ));
                "cut connections"
            }
            54..66 => {
                self.insist(&format!(
                    "UPDATE stepwell.items SET state = 'a' WHERE machine !~ 'tick|[.]' AND {some}"
                ));
                "reset"
            }
            66..78 => {
                let env =
                    format!("jsonb_build_object('n', {}, 'round', {})", 3 + lot % 3, self.batches);
                self.insist(&format!(
                    "SELECT stepwell.submit(machine, key, {env}) FROM stepwell.items
                     WHERE machine IN ('parent', 'lined') AND id > (SELECT max(id) - 2000
                     FROM stepwell.items) AND id % 7 = {lot}"
                ));
                "resubmit"
            }
            78..90 => {
                self.insist(&format!(
                    "UPDATE stepwell.items SET status = 'ready' WHERE status = 'cancelled'
                     AND id % 2 = {lot} % 2"
                ));
                self.insist(&format!(
                    "UPDATE stepwell.items SET status = 'cancelled' WHERE status <> 'finished'
                     AND {some}"
                ));
                "cancel"
            }
            _ => {
                self.hold_open(&some, lot.is_multiple_of(2));
                "open transaction"
            }
        }
    }

    /// The lease is cut short, to spare the fifteen seconds.
    fn freeze(&self, victim: usize) {
        let worker = &self.workers[victim];
        let its_own = format!("name LIKE '%:{}' AND ended_at IS NULL", worker.pid());
        worker.signal(SIGSTOP);
        wait_until("the frozen worker is replaced", || {
            let others = format!(
                "SELECT count(*) FROM stepwell.live_workers WHERE name NOT LIKE '%:{}'",
                worker.pid()
            );
            let expire = format!(
                "UPDATE stepwell.workers SET lease_until = now() WHERE {its_own} RETURNING id"
            );
            self.insist(&expire).is_empty() || self.insist(&others) == "0"
        });
        worker.signal(SIGCONT);
    }

    /// Cuts a worker off, for a moment or until its lease has run out and its items are rescued.
    /// The same process must then come back.
    fn partition(&mut self, victim: usize, outlasts_lease: bool) {
        wait_until("it works", || {
            self.replace_exited();
            self.has_joined(victim)
        });
        let last = self.insist("SELECT last_value FROM stepwell.history_id_seq");
        let has_moved = format!("SELECT last_value > {last} FROM stepwell.history_id_seq");
        hosts::set_plugged(&self.desk, victim, false);
        wait_until("the others have gone on without it", || {
            self.insist(&has_moved) == "t" && !(outlasts_lease && self.has_joined(victim))
        });
        hosts::set_plugged(&self.desk, victim, true);
        wait_until("it has joined again", || self.has_joined(victim));
    }

    fn has_joined(&self, worker: usize) -> bool {
        let pid = self.workers[worker].pid();
        let its_own = format!("name LIKE '%:{pid}' AND ended_at IS NULL");
        self.insist(&format!("SELECT count(*) FROM stepwell.workers WHERE {its_own}")) != "0"
    }

    fn crash_postgres(&self) {
        let postmaster = self.desk.postmaster().unwrap();
        kill(Pid::from_raw(postmaster), SIGQUIT).unwrap();
        wait_until("Postgres is gone", || !is_alive(postmaster));
        self.desk.ok("db url");
    }

    /// Keeps edited rows locked until other items have moved on past them.
    fn hold_open(&self, some: &str, commits: bool) {
        let Ok(mut operator) = self.session() else { return };
        let edit = format!(
            "BEGIN; UPDATE stepwell.items SET state = state WHERE status <> 'finished' AND machine \
             <> 'tick' AND {some}"
        );
        if operator.try_sql(&edit).is_ok() {
            let last = self.insist("SELECT last_value FROM stepwell.history_id_seq");
            wait_until("others have moved", || {
                self.insist(&format!("SELECT last_value > {last} FROM stepwell.history_id_seq"))
                    == "t"
            });
            let _ = operator.try_sql(if commits { "COMMIT" } else { "ROLLBACK" });
        }
    }
}
