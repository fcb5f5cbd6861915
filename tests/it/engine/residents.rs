//! Programs that stay.

use super::*;
use crate::support::{Desk, assert_has, wait_until};

/// The step `a` is a shell loop, which has each item's `$id` and `$key` for `body`.
fn desk_with(keys: &str, body: &str) -> Desk {
    let step = "[[step]]\nname = 'a'\nrun = ['./step']\nresident = true\nretries = 0";
    let desk = Desk::with(&format!("{step}\n{keys}"));
    write_loop(&desk, body);
    desk
}

fn write_loop(desk: &Desk, body: &str) {
    let script = r#"#!/usr/bin/env bash
echo $$ >> starts
while read -r line; do
    id=${line#*:}; id=${id%%,*}; key=k$id
    BODY
done
echo $$ >> ends"#;
    desk.script("step", &script.replace("BODY", body));
}

const OWN_ANSWERS: &str = "
    SELECT count(*) FROM stepwell.history h JOIN stepwell.items i ON i.id = item_id
    WHERE event = 'succeeded' AND output = 'log of ' || key AND env ->> 'seen' = key";
const TROUBLES: &str = "
    SELECT item_id, left(error, 50) FROM stepwell.history
    WHERE event NOT IN ('submitted', 'succeeded') ORDER BY item_id";

#[test]
fn one_process_serves_many_items_and_a_fault_costs_only_the_item_at_hand() {
    let desk = desk_with(
        "",
        r#"echo "log of $key" >&2
           case $key in k100) exit 3;; k200) echo oops; continue;; k300) echo '[]'; continue;; esac
           echo "{\"seen\": \"$key\"}""#,
    );
    desk.sql(&insert(500));
    desk.ok("worker --until-idle --concurrency 1");
    assert_eq!(desk.sql(OWN_ANSWERS), "497");
    assert_eq!(
        desk.sql(TROUBLES),
        "100|./step exited with 3: log of k100\n\
         200|the step's answer is wrong: `oops` is no JSON obje\n\
         300|the step's answer is wrong: `[]` is no JSON object"
    );
    assert_eq!(desk.read("starts").lines().count(), 3);
    assert_eq!(desk.read("ends").lines().count(), 1, "the last may end by itself");
}

#[test]
fn a_program_that_names_its_items_is_sent_ahead_and_a_stray_line_is_no_answer() {
    let desk = desk_with(
        "",
        r#"echo "log of $key" >&2
           read -t 0 && : > ahead
           [ $key != k200 ] || echo '{"seen": "nothing"}'
           echo "$STEPWELL_MARK" >&2
           [ $key = k400 ] && echo "$id oops" || echo "$id {\"seen\": \"$key\"}"
           [ $key != k300 ] || echo "done with $id""#,
    );
    desk.sql(&insert(500));
    desk.ok("worker --until-idle --concurrency 1");
    assert_eq!(desk.sql(OWN_ANSWERS), "499");
    assert_eq!(desk.sql(TROUBLES).lines().count(), 1);
    assert_has(&desk.column("status_message", "k400"), "`400 oops` is no");
    assert!(desk.path("ahead").exists());
}

#[test]
fn a_program_that_ends_with_items_in_its_buffer_costs_them_nothing() {
    let desk = desk_with("", "");
    desk.script(
        "step",
        "#!/usr/bin/env python3
import itertools, json, os, sys
for line in itertools.islice(sys.stdin, 50):
    print(os.environ['STEPWELL_MARK'], file=sys.stderr)
    print(json.loads(line)['id'], '{}')",
    );
    desk.sql(&insert(300));
    desk.ok("worker --until-idle --concurrency 1");
    assert_eq!((desk.sql(FINISHED), desk.sql(TROUBLES)), ("300".into(), String::new()));
}

#[test]
fn a_json_log_on_standard_output_is_not_taken_for_an_answer() {
    let desk = desk_with(
        "",
        r#"[ $key != k2 ] || { echo '{"level": 30, "msg": "slow"}'; exec sleep 1000; }
           echo '{"level": 3}'"#,
    );
    desk.sql(&insert(3));
    desk.ok("worker --until-idle --concurrency 1");
    assert_has(&desk.column("status_message", "k2"), "looks like a log");
    assert_eq!(desk.sql(FINISHED), "2");
}

#[test]
fn two_lines_for_one_item_fail_it_and_reach_no_other() {
    let desk = desk_with(
        "",
        r#"case $key in k2) env printf '{"a": 1}\n{"a": 2}\n';; *) echo null;; esac"#,
    );
    desk.sql(&insert(3));
    desk.ok("worker --until-idle --concurrency 1");
    assert_has(&desk.column("status_message", "k2"), "a line too many");
    assert_eq!(desk.column("status, env", "k3"), "finished|{}");
}

#[test]
fn slow_work_gets_as_many_processes_as_it_has_slots() {
    let desk = desk_with("", "STEPWELL_KEY=$key ./gate");
    desk.sql(&insert(12));
    let _worker = desk.start("worker --concurrency 5");
    desk.until_started(5);
    desk.write("open", "");
    desk.until(FINISHED, "12");
    assert_eq!(desk.read("starts").lines().count(), 5);
}

#[test]
fn a_bound_on_processes_leaves_the_other_slots_to_other_steps() {
    let desk = desk_with("processes = 2", "STEPWELL_KEY=$key ./gate");
    desk.machine("other", NOOPS);
    desk.sql(&insert(30));
    let _worker = desk.start("worker --concurrency 5");
    desk.until_started(2);
    desk.ok("submit other x");
    desk.until_at("x", "done|finished");
    desk.write("open", "");
    desk.until(FINISHED, "31");
    assert_eq!(desk.read("starts").lines().count(), 2);
}

#[test]
fn a_program_may_end_between_items_and_is_renewed_when_its_file_changes() {
    let desk = desk_with("", r#"echo '{"version": 1}'; [ $((id % 3)) != 0 ] || exit"#);
    desk.sql(&insert(10));
    let _worker = desk.start("worker --concurrency 1");
    desk.until(FINISHED, "10");
    assert_eq!(desk.sql(TROUBLES), "");
    // Whichever came last, a process is there after this one.
    desk.ok("submit m k11");
    desk.until(FINISHED, "11");
    std::fs::remove_file(desk.path("step")).unwrap();
    write_loop(&desk, r#"echo '{"version": 2}'"#);
    desk.ok("submit m new");
    desk.until_at("new", "done|finished");
    assert_eq!(desk.column("env -> 'version'", "new"), "2");
    wait_until("the old process has ended by itself", || !desk.read("ends").is_empty());
}

#[test]
fn an_env_that_an_earlier_step_laid_out_on_lines_is_still_one_line() {
    let desk = Desk::with(
        r#"step = [{ name = 'a', run = ['printf', '{"x": {\n"y": 1\n}}'] },
                   { name = 'b', run = ['sed', '-u', 's/.*"env":\(.*\),"attempt".*/{"was": \1}/'], resident = true }]"#,
    );
    desk.ok("run m k");
    assert_eq!(desk.column("env -> 'was'", "k"), r#"{"x": {"y": 1}}"#);
}

#[test]
fn keys_that_do_not_go_together_are_refused() {
    let desk = Desk::new();
    for (keys, cause) in [
        ("run = ['cat', '{key}'], resident = true", "cannot take {key}"),
        ("sql = 'SELECT 1', resident = true", "`resident` belongs to a `run` step"),
        ("run = ['cat'], batch = 5", "`batch` belongs to a `python` step or a resident program"),
        ("python = 'a:b', batch = 0", "`batch` is a number from 1 to 1000"),
    ] {
        desk.machine("m", &format!("step = [{{ name = 'a', {keys} }}]"));
        assert_has(&desk.run("check").exits(2), cause);
    }
}
