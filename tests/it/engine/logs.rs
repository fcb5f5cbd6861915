//! What running steps print, report and save.

use nix::sys::signal::SIGKILL;
use serde_json::Value;

use crate::support::{Desk, Running, assert_has, console::Console, wait_until};

const PIECES: &str = "SELECT count(*) FROM stepwell.log_pieces";
const RUN: &str = "[[step]]\nname = 'a'\nrun = ['./step']\nbackoff = '1ms'\n";
const PYTHON: &str = "[[step]]\nname = 'a'\npython = 'steps:work'\nbackoff = '1ms'\n";
const SCRIPT: &str = r#"#!/bin/sh
echo "<b>begun $(grep -o '"checkpoint":[0-9]*')"
echo '{"progress": "page 3 of 9"}' >&3
echo '{"checkpoint": 3}' >&3
printf counting >&2
until [ -e open ]; do sleep 0.02; done
echo " done" >&2
echo '{"pages": 9}'
"#;
const FUNCTION: &str = r#"
import os, time
def work(item, context):
    print("<b>begun", '"checkpoint":%s' % context.checkpoint if context.checkpoint else "")
    context.report_progress("page 3 of 9")
    context.save_checkpoint(3)
    print("counting", end="")
    while not os.path.exists("open"):
        time.sleep(0.02)
    print(" done")
    return {"pages": 9}
"#;

fn desk_with(step: &str) -> Desk {
    let desk = Desk::with(step);
    desk.script("step", SCRIPT);
    desk.write("steps.py", FUNCTION);
    desk
}

#[test]
fn a_running_step_is_seen_and_its_log_and_checkpoint_outlast_the_workers_death() {
    for step in [RUN, PYTHON] {
        let desk = desk_with(step);
        desk.ok("submit m x");
        let follower = desk.start("logs m x --follow");
        let worker = desk.start("worker");
        wait_until("half a line shows", || follower.printed().ends_with("counting"));
        wait_until("progress shows", || desk.ok("why m x").contains("page 3 of 9"));
        desk.until("SELECT value FROM stepwell.checkpoints", "3");
        worker.signal(SIGKILL);

        let _worker = desk.start("worker");
        wait_until("it is seen again", || follower.printed().matches("counting").count() == 2);
        desk.write("open", "");
        let log = "--- a, attempt 1\n<b>begun \ncounting\n\
            --- a, attempt 2\n<b>begun \"checkpoint\":3\ncounting done\n";
        // The two outputs of a program may be read in either order.
        let lines = |text: &str| {
            let own = text.lines().filter(|line| !line.starts_with("error: worker"));
            let mut words: Vec<String> =
                own.flat_map(str::split_whitespace).map(Into::into).collect();
            words.sort();
            words
        };
        assert_eq!(lines(&follower.finish().exits(0)), lines(log));
        assert_eq!(lines(&desk.ok("logs m x")), lines(log));
        desk.ok("redact m x");
        assert_eq!(desk.sql(PIECES), "0");
    }
}

#[test]
fn the_console_and_the_api_show_it_and_a_cancel_keeps_it() {
    for step in [RUN, PYTHON] {
        let desk = desk_with(step);
        let console = Console::start(&desk, "");
        let mut viewer = console.user("viewer");
        desk.ok("submit m x");
        wait_until("the page shows it", || viewer.get("/items/1").body.contains("counting"));
        desk.ok("cancel m x");
        viewer.get("/items/1").says(200, "&lt;b&gt;begun").says(200, "in line");

        let key = desk.ok("users api-key viewer");
        let (_, pieces) = console.api(key.trim(), "/items/1/log", Value::Null);
        let last = pieces.as_array().unwrap().last().unwrap();
        assert_has(&pieces.to_string(), "counting");
        let rest = format!("/items/1/log?after={}", last["id"]);
        assert_eq!(console.api(key.trim(), &rest, Value::Null).1.to_string(), "[]");
        desk.sql("DELETE FROM stepwell.items");
        assert_eq!(desk.sql(PIECES), "0");
    }
}

#[test]
fn quick_steps_write_no_pieces_and_a_retry_gets_the_last_checkpoint() {
    let desk = Desk::with(PYTHON);
    desk.write(
        "steps.py",
        "def work(item, context):
    print('from', context.checkpoint)
    if item['key'] == 'x' and not context.checkpoint:
        for page in range(1, 2001):
            context.save_checkpoint({'page': page})
        raise ValueError('torn')",
    );
    desk.ok("run m x");
    let log = desk.ok("logs m x");
    assert_has(&log, "--- a, attempt 1\nfrom None\nTraceback");
    assert_has(&log, "error: ValueError: torn\n--- a, attempt 2\nfrom {'page': 2000}\n");

    desk.sql(&super::insert(200));
    desk.ok("run m");
    assert_eq!(desk.ok("logs m k200"), "--- a, attempt 1\nfrom None\n");
    // On a busy machine, a process's start or a few steps may be slow.
    assert!(desk.sql(PIECES).parse::<u32>().unwrap() < 20);
    let seconds = &desk.json("show m k200")["seconds"];
    assert!(seconds["in_line"].as_f64() > seconds["at_work"].as_f64(), "{seconds}");
}

#[test]
fn a_flood_is_bounded_a_secret_in_two_writes_is_blanked_and_a_bad_report_is_named() {
    let desk = Desk::with(&format!("{RUN}pass_env = ['TOKEN']"));
    desk.script(
        "step",
        r#"#!/bin/sh
until [ -e open ]; do seq 100000; done
printf 'the token is dummy-'
until [ -e open-more ]; do sleep 0.02; done
echo secret
echo '{"progres": 1}' >&3"#,
    );
    let run = Running::start(desk.command("run m x").env("TOKEN", "dummy-secret"));
    desk.until("SELECT max(upto) > 2000000 FROM stepwell.log_pieces", "t");
    desk.write("open", "");
    desk.until("SELECT count(*) FROM stepwell.logs WHERE text LIKE '%the token is '", "1");
    desk.write("open-more", "");
    run.finish().exits(0);
    let log = desk.ok("logs m x");
    assert!(log.len() < 1_400_000 && !log.contains("dummy"), "{}", log.len());
    assert_has(&log, "[secret]\n");
    assert_has(&log, "unknown key `progres`; did you mean `progress`?");
}

#[test]
fn an_error_follows_a_log_that_was_stored_whole_with_no_empty_line() {
    let desk = Desk::with(&format!("{RUN}retries = 0"));
    desk.script("step", "#!/bin/sh\necho begun\n./gate > /dev/null\nexit 1");
    let run = desk.start("run m x");
    desk.until(PIECES, "1");
    desk.write("open", "");
    run.finish().exits(1);
    assert_has(&desk.ok("logs m x"), "begun\nerror: ");
}
