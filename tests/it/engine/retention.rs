use super::*;
use crate::support::{Desk, assert_has};

#[test]
fn keep_prunes_only_what_has_ended_long_enough_ago_and_is_not_needed() {
    let desk = Desk::new();
    desk.machine("m", &format!("keep = '30d'\n{NOOPS}"));
    desk.machine("kept", "step = [{ name = 'a', approval = ['ok'] }]");
    desk.ok("db migrate");
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, state) VALUES ('kept', 'parent', 'a'), ('kept',
         'no-keep', 'done');
         INSERT INTO stepwell.items (machine, key, state, parent_id) VALUES ('m', 'child', 'done',
             1), ('m', 'failed', 'a', NULL);
         INSERT INTO stepwell.items (machine, key, state) SELECT 'm', n, 'done'
         FROM generate_series(1, 1700) n;
         UPDATE stepwell.items SET status = 'failed' WHERE key = 'failed';
         UPDATE stepwell.items SET fence = fence + 1, updated_at = now() - interval '31 days';
         INSERT INTO stepwell.items (machine, key) VALUES ('m', 'recent')",
    );
    desk.ok("worker --until-idle");
    assert_eq!(
        desk.sql("SELECT string_agg(key, ' ' ORDER BY id) FROM stepwell.items"),
        "parent no-keep child failed recent"
    );
    assert_eq!(desk.sql("SELECT count(DISTINCT item_id) FROM stepwell.history"), "5");
}

#[test]
fn a_worker_that_falls_idle_in_the_middle_of_pruning_still_prunes_everything() {
    let desk = Desk::with(&format!("keep = '30d'\n{NOOPS}"));
    // There a statement is undone when its client goes, and has its rows locked until then.
    desk.pool(20);
    desk.sql(
        "INSERT INTO stepwell.items (machine, key, state) VALUES ('m', 'old', 'done');
         UPDATE stepwell.items SET fence = fence + 1, updated_at = now() - interval '31 days';
         CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             WHILE EXISTS (TABLE stepwell.live_workers) OR NOT EXISTS (TABLE stepwell.workers) LOOP
                 PERFORM pg_sleep(0.01);
             END LOOP;
             PERFORM pg_sleep(0.5);
             RETURN NULL;
         END $$;
         CREATE TRIGGER linger AFTER DELETE ON stepwell.items
         FOR EACH ROW EXECUTE FUNCTION linger()",
    );
    desk.ok("worker --until-idle");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
}

#[test]
fn redacting_erases_content_down_the_family_and_keeps_the_transitions() {
    let desk = Desk::new();
    let child = r#"{"stepwell": {"children": [{"machine": "child", "key": "c", "env": {"name": "private"}}]}}"#;
    desk.machine("m", &format!("step = [{{ name = 'a', run = ['echo', '{child}'] }}]"));
    desk.machine("child", "step = [{ name = 'a', run = ['sh', '-c', 'cat >&2; exit 65'] }]");
    let submit = r#"m p --env {"name":"private"}"#;
    desk.run(&format!("run {submit}")).exits(1);
    desk.ok(r#"submit m other --env {"name":"stays"}"#);
    assert_has(&desk.run("redact m").exits(2), "--all");
    assert_has(&desk.ok("redact m p"), "Redacted 2 items");
    assert_has(&desk.ok("redact m --batch none"), "Redacted 0 items");
    desk.ok(&format!("submit {submit}"));

    let everything = desk.sql("TABLE stepwell.items; TABLE stepwell.history");
    assert!(!everything.contains("private") && everything.contains("stays"), "{everything}");
    assert_eq!(
        (desk.at("c"), desk.events("c")),
        ("a|cancelled".into(), "submitted errored cancelled redacted".into())
    );
}
