//! Several pauses at once.

use super::*;
use crate::support::{Desk, assert_has};

const REASONS: &str = "SELECT string_agg(reason, ' ' ORDER BY reason) FROM stepwell.pauses";

fn paused_by(desk: &Desk, actor: &str, place: &str, reason: &str) {
    desk.sql(&format!(
        "SET stepwell.actor = '{actor}'; INSERT INTO stepwell.pauses (machine, state, \
         reason) VALUES ({place}, '{reason}')"
    ));
}

#[test]
fn a_backup_lifts_its_own_pause_and_no_other() {
    let desk = Desk::with(NOOPS);
    paused_by(&desk, "keeper", "'m', 'a'", "disk");
    paused_by(&desk, "keeper", "NULL, NULL", "audit");
    desk.ok("pause --wait --reason backup");
    assert_has(&desk.ok("resume"), "Still paused: everything, by keeper: audit");
    assert_eq!(desk.sql(REASONS), "audit disk");
}

#[test]
fn of_other_peoples_pauses_resume_lifts_only_the_one_that_it_names() {
    let desk = Desk::with(NOOPS);
    paused_by(&desk, "keeper", "'m', 'a'", "disk");
    paused_by(&desk, "clerk", "'m', 'a'", "rules");
    paused_by(&desk, "clerk", "'m', 'b'", "typo");
    paused_by(&desk, "clerk", "'m', 'c'", "wait");
    for words in ["resume", "resume m", "resume m a"] {
        assert_has(&desk.ok(words), "Nothing was resumed");
    }
    desk.ok("resume m a --reason rules");
    desk.ok("resume m b");
    assert_eq!(desk.sql(REASONS), "disk wait");
    desk.ok("resume m --all");
    assert_eq!(desk.sql(REASONS), "");
}

#[test]
fn no_item_enters_a_step_whose_pause_the_worker_has_yet_to_hear_of() {
    let desk = Desk::with(GATED);
    let _worker = desk.start("worker");
    for round in 1..=3 {
        let key = format!("x{round}");
        desk.ok(&format!("submit m {key}"));
        desk.until_started(round);
        // With no trigger there is no notice, as behind a pooler.
        desk.sql(
            "SET session_replication_role = replica;
             INSERT INTO stepwell.pauses (machine, state, actor) VALUES ('m', 'b', 'keeper')",
        );
        desk.write(&format!("open-{key}"), "");
        desk.until(&format!("SELECT state <> 'a' FROM stepwell.items WHERE key = '{key}'"), "t");
        assert_eq!(desk.at(&key), "b|ready");
        desk.ok("resume --all");
        desk.until_at(&key, "done|finished");
    }
}
