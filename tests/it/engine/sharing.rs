//! Quick steps that share a transaction.

use stepwell::{Action, App, Context, Item, Next, StepError, StepResult, Worker};

use super::*;
use crate::support::Desk;

const ITEMS: usize = 1500;
const WRITE: &str = "INSERT INTO written (id) VALUES (:id)";
/// The rows of items that are finished, how many rows there are, and whether any shared.
const WRITTEN: &str = "
    SELECT count(*) FILTER (WHERE status = 'finished'), count(*), count(DISTINCT xact) < count(*)
    FROM written JOIN stepwell.items USING (id)";
const TROUBLED: &str = "
    SELECT string_agg(item_id::text, ' ' ORDER BY item_id) FROM stepwell.history
    WHERE event NOT IN ('submitted', 'succeeded', 'postponed')";

fn desk_with(step: &str) -> Desk {
    let desk = Desk::with(&format!("[[step]]\nname = 'a'\nretries = 0\n{step}"));
    desk.sql("CREATE TABLE written (id bigint, xact xid8 DEFAULT pg_current_xact_id())");
    desk.sql(&insert(ITEMS));
    desk
}

fn sql(statements: &str) -> Desk {
    desk_with(&format!("sql = \"\"\"{statements}\"\"\""))
}

#[test]
fn each_item_commits_once_and_a_bad_one_fails_alone() {
    let desk = sql(&format!(
        "{WRITE}; SELECT 1 / (:id - 600) AS n,
             CASE :id WHEN 700 THEN jsonb_build_object('fail', 'torn')
                 WHEN 800 THEN jsonb_build_object('children', jsonb_build_array(
                     jsonb_build_object('machine', 'nowhere', 'key', 'c'))) END AS stepwell"
    ));
    desk.sql(
        "CREATE TABLE known AS SELECT id FROM stepwell.items WHERE id <> 900;
         ALTER TABLE known ADD PRIMARY KEY (id);
         ALTER TABLE written ADD FOREIGN KEY (id) REFERENCES known INITIALLY DEFERRED",
    );
    desk.ok("worker --until-idle --concurrency 2");
    assert_eq!(desk.sql(TROUBLED), "600 700 800 900");
    assert_eq!(desk.sql(WRITTEN), "1496|1496|t");
}

#[test]
fn many_bad_items_each_fail_once_and_the_sound_ones_between_them_still_share() {
    let desk = sql(&format!(
        "{WRITE}; SELECT 1 / (:id % 50) AS n,
             CASE :id % 7 WHEN 0 THEN jsonb_build_object('fail', 'torn') END AS stepwell"
    ));
    desk.ok("worker --until-idle --concurrency 2");
    let bad = (1..=ITEMS).filter(|id| id % 50 == 0 || id % 7 == 0);
    let bad: Vec<String> = bad.map(|id| id.to_string()).collect();
    assert_eq!(desk.sql(TROUBLED), bad.join(" "));
    assert_eq!(desk.sql(WRITTEN), format!("{0}|{0}|t", ITEMS - bad.len()));
}

#[test]
fn an_item_gets_the_same_answer_alone_and_in_company() {
    let desk = sql(&format!(
        r#"{WRITE}; SELECT :machine, :attempt::bigint, pg_sleep(0), 1 + 1, '' AS "it's", 1.50 AS n,
           DATE '2027-01-31', ARRAY[:env.none?] AS list, :env -- the end"#
    ));
    desk.ok("worker --until-idle --concurrency 2");
    assert_eq!(desk.sql(WRITTEN), "1500|1500|t");
    assert_eq!(desk.sql("SELECT count(DISTINCT env::text) FROM stepwell.items"), "1");
}

#[test]
fn a_step_with_a_short_timeout_does_not_share_since_the_loop_would_outlast_it() {
    let step = format!("sql = '{WRITE}', timeout = '200ms', retries = 100, backoff = '1ms'");
    let desk = Desk::with(&format!("step = [{{ name = 'a', {step} }}]"));
    desk.sql("CREATE TABLE written (id bigint, xact xid8 DEFAULT pg_current_xact_id())");
    desk.sql(&insert(300));
    desk.ok("worker --until-idle --concurrency 2");
    assert_eq!(desk.sql(WRITTEN), "300|300|f");
}

#[test]
fn a_slow_item_holds_up_no_other() {
    let desk =
        sql(&format!("{WRITE}; SELECT pg_advisory_xact_lock_shared(:id) WHERE :id IN (600, 900)"));
    let mut gate = desk.session();
    gate.sql("SELECT pg_advisory_lock(600), pg_advisory_lock(900)");
    let _worker = desk.start("worker --concurrency 4");
    desk.until(FINISHED, "1498");
    desk.ok("cancel m k900");
    gate.sql("SELECT pg_advisory_unlock_all()");
    desk.until(WRITTEN, "1499|1499|t");
    assert_eq!(desk.sql(TROUBLED), "900");
}

#[test]
fn items_that_write_the_same_rows_fail_in_no_deadlock() {
    let desk =
        sql(&format!("{WRITE}; UPDATE totals SET n = n + 1 WHERE id = abs(hashtext(:key)) % 7"));
    desk.sql("CREATE TABLE totals AS SELECT generate_series(0, 6) AS id, 0 AS n");
    desk.ok("worker --until-idle --concurrency 4");
    assert_eq!(desk.sql(TROUBLED), "");
    assert_eq!(desk.sql("SELECT sum(n) FROM totals"), ITEMS.to_string());
}

#[test]
fn a_table_may_change_between_two_transactions() {
    let desk = sql(&format!("{WRITE} RETURNING *"));
    let _worker = desk.start("worker --concurrency 2");
    desk.until(WRITTEN, "1500|1500|t");
    desk.sql("ALTER TABLE written ADD note text DEFAULT 'new', ALTER id TYPE numeric");
    desk.ok("reset m --all --to a");
    desk.until("SELECT count(*) FROM stepwell.items WHERE env ->> 'note' = 'new'", "1500");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.history WHERE event = 'errored'"), "0");
}

#[test]
fn no_item_meets_a_setting_that_a_function_made_for_another() {
    let desk = sql(&format!("{WRITE}; SELECT outer_one(:key) AS met"));
    desk.sql(
        "CREATE FUNCTION inner_one() RETURNS void LANGUAGE plpgsql
             AS $$ BEGIN SET LOCAL app.who = 'someone'; END $$;
         CREATE FUNCTION outer_one(key text) RETURNS text LANGUAGE plpgsql AS $$
             DECLARE met text := nullif(current_setting('app.who', true), '');
             BEGIN PERFORM inner_one(); RETURN met; END $$",
    );
    desk.ok("worker --until-idle --concurrency 2");
    assert_eq!(desk.sql("SELECT count(env ->> 'met') FROM stepwell.items"), "0");
    assert_eq!(desk.sql(WRITTEN), "1500|1500|f");

    for (statements, may_share) in [
        ("UPDATE t\nSET temp = 1", "t"),
        ("SELECT stepwell.submit('m', 'k')", "t"),
        ("SELECT set_config('a.b', 'c', true)", "f"),
        ("SELECT 1 INTO TEMP t", "f"),
        ("SELECT pg_notify('jobs', '')", "f"),
        ("BEGIN -- first\n SET work_mem = 1000; END", "f"),
    ] {
        let query = format!("SELECT stepwell.may_share_transaction($${statements}$$)");
        assert_eq!(desk.sql(&query), may_share, "{statements}");
    }
    for hidden in ["inner_one()::text", "set_config('a.b', 'c', true)"] {
        let query = format!(
            "BEGIN; CREATE VIEW v AS SELECT {hidden};
             SELECT stepwell.may_share_transaction('SELECT FROM v'); ROLLBACK"
        );
        assert_eq!(desk.sql(&query), "f", "{hidden}");
    }
}

#[test]
fn a_rust_step_shares_only_if_it_says_that_it_may() {
    async fn step(context: Context, item: Item) -> StepResult {
        let query = sqlx::query("INSERT INTO written (id) VALUES ($1)").bind(item.id);
        query.execute(&mut *context.transaction().await?).await?;
        match item.id {
            600 => Err(StepError::permanent("torn")),
            700 => panic!("a bug"),
            _ => Ok(Next::go()),
        }
    }
    let desk = desk_with("action = 'noop'");
    for (action, shared) in
        [(Action::new(step), "f"), (Action::new(step).only_in_transaction(), "t")]
    {
        let app = App::new().register(move |registry| registry.action("noop", action.clone()));
        let worker = Worker::new(&desk.site(&app)).concurrency(2.try_into().unwrap());
        desk.runtime.block_on(worker.until_idle().run()).unwrap();
        assert_eq!(desk.sql(WRITTEN), format!("1498|1498|{shared}"));
        desk.sql("TRUNCATE written; UPDATE stepwell.items SET state = 'a'");
    }
}
