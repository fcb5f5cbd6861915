//! `[[watch]]`

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use crate::support::{Desk, assert_has, wait_until};

const KEYS: &str = "SELECT string_agg(key, ' ' ORDER BY key) FROM stepwell.items";
const ASK: &str = "approval = ['yes']";

fn desk_with(step: &str, watch: &str) -> Desk {
    let desk =
        Desk::with(&format!("[[step]]\nname = 'a'\n{step}\n[[watch]]\npath = 'in'\n{watch}"));
    std::fs::create_dir(desk.path("in")).unwrap();
    desk
}

#[test]
fn each_file_or_folder_becomes_one_item_however_many_workers_look() {
    let desk = desk_with(ASK, "settle = '50ms'\nenv = { desk = 3 }");
    for name in
        [".DS_Store", "Thumbs.db", "~$a.docx", "b.tif.part", "empty/.keep", "box/1", "a.tif"]
    {
        desk.write(&format!("in/{name}"), "x");
    }
    let workers = [desk.start("worker"), desk.start("worker")];
    desk.until(KEYS, "a.tif box");
    let path = desk.path("in/box").canonicalize().unwrap();
    assert_eq!(
        desk.column("env ->> 'path', env -> 'desk'", "box"),
        format!("{}|3", path.display())
    );
    desk.until_at("box", "a|waiting");
    drop(workers);

    // Neither a look into the folder nor the end of its item makes it new.
    desk.write("in/box/Thumbs.db", "x");
    desk.sql("DELETE FROM stepwell.items WHERE key = 'a.tif'");
    desk.write("in/c.tif", "x");
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql(KEYS), "box c.tif");
    assert_eq!(desk.events("box"), "submitted waited");
}

#[test]
fn what_is_still_being_written_is_left_and_a_pattern_picks() {
    let desk = desk_with("action = 'noop'", "settle = '3s'\npattern = ['*.tif', 'box*']");
    desk.write("in/box/1", "x");
    desk.write("in/A.TIF", "x");
    desk.write("in/notes.txt", "x");
    let mut run = desk.start("run m");
    let mut written = String::new();
    wait_until("the run ends", || {
        written.push('x');
        desk.write("in/box/.2.rsync", &written);
        run.has_exited()
    });
    run.finish().exits(0);
    assert_eq!(desk.sql(KEYS), "A.TIF");
}

#[test]
fn a_change_starts_its_item_over_and_another_file_of_its_name_does_not() {
    let desk = desk_with(ASK, "settle = '50ms'");
    let _worker = desk.start("worker");
    desk.write("in/scan", "half");
    desk.until_at("scan", "a|waiting");
    std::fs::write(desk.path("in/scan"), "the whole").unwrap();
    wait_until("it starts over", || desk.events("scan").ends_with("resubmitted waited"));

    let events = desk.events("scan");
    std::fs::rename(desk.path("in/scan"), desk.path("kept")).unwrap();
    desk.write("next", "tomorrow's");
    std::fs::rename(desk.path("next"), desk.path("in/scan")).unwrap();
    desk.until(KEYS, "scan scan~2");
    assert_eq!(desk.events("scan"), events);
}

#[test]
fn what_cannot_be_worked_on_fails_and_says_why() {
    let desk = desk_with(
        r#"run = ['sh', '-c', 'echo >> "$1"/log', 'sh', '{env.path}']"#,
        "settle = '50ms'",
    );
    desk.write("in/box/1", "x");
    std::os::unix::fs::symlink("..", desk.path("in/link")).unwrap();
    std::fs::write(desk.path("in").join(OsStr::from_bytes(b"caf\xe9")), "x").unwrap();
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'failed'", "3");
    let status = desk.ok("list m --json");
    for cause in ["write outside the watched folder", "it is a link", "its name is not UTF-8"] {
        assert_has(&status, cause);
    }

    std::fs::remove_dir_all(desk.path("in")).unwrap();
    assert_has(&desk.run("check").stderr, "make or mount it");
}

#[test]
fn a_step_that_replaces_its_drop_does_not_go_on_for_ever() {
    let replace = r#"run = ['sh', '-c', 'echo $$ > new; mv new "$1"', 'sh', '{env.path}']"#;
    let desk = desk_with(replace, "settle = '50ms'");
    desk.write("in/scan", "x");
    let _worker = desk.start("worker");
    desk.until("SELECT key FROM stepwell.items WHERE status = 'failed'", "scan~5");
}

#[test]
fn a_file_that_looks_like_one_that_has_gone_is_taken() {
    let desk = desk_with(ASK, "settle = '50ms'");
    let drop_as = |text: &str| {
        desk.write("next", text);
        let file = std::fs::File::open(desk.path("next")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        std::fs::rename(desk.path("next"), desk.path("in/scan")).unwrap();
    };
    let _worker = desk.start("worker");
    drop_as("one");
    desk.until(KEYS, "scan");
    std::fs::rename(desk.path("in/scan"), desk.path("kept")).unwrap();
    // The look that finds this one has missed the other.
    desk.write("in/later", "x");
    desk.until(KEYS, "later scan");
    drop_as("two");
    desk.until(KEYS, "later scan scan~2");
}

#[test]
fn a_folder_that_is_not_whole_or_leads_outside_is_not_worked_on() {
    let desk = desk_with("sql = 'SELECT :env.path AS found'", "settle = '50ms'");
    desk.write("in/stalled/1.tif", "x");
    desk.write("in/stalled/2.tif.part", "x");
    desk.write("in/sound/1.tmp", "x");
    std::os::unix::fs::symlink("1.tmp", desk.path("in/sound/cover")).unwrap();
    desk.write("in/leaky/1.tif", "x");
    std::os::unix::fs::symlink("../..", desk.path("in/leaky/up")).unwrap();
    let _worker = desk.start("worker");
    desk.until_at("sound", "done|finished");
    desk.until_at("stalled", "a|failed");
    assert_has(&desk.ok("why m stalled"), "2.tif.part");
    assert_has(&desk.ok("why m leaky"), "leads out");
    assert_eq!(desk.column("env ? 'path'", "leaky"), "f");

    std::fs::rename(desk.path("in/stalled/2.tif.part"), desk.path("in/stalled/2.tif")).unwrap();
    std::fs::remove_file(desk.path("in/leaky/up")).unwrap();
    desk.until_at("stalled", "done|finished");
    desk.until_at("leaky", "done|finished");
}
