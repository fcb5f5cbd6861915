//! One bad item fails alone in its batch, and what a step holds while it runs.

use std::{sync::Arc, time::Duration};

use stepwell::{Action, App, Context, Item, Next, StepError, StepResult, Worker};
use tokio::sync::Semaphore;

use super::{
    library::{ONE, work_off},
    *,
};
use crate::support::Desk;

const FAILED: &str = "SELECT string_agg(key, ' ') FROM stepwell.items WHERE status = 'failed'";

/// Writes a row for every item, and then goes wrong for `k7` in the way that the items' `batch`
/// says.
async fn spoilt(context: Context, items: Vec<Item>) -> StepResult<Vec<StepResult>> {
    let way = items[0].batch.clone().unwrap();
    let has_bad = items.iter().any(|item| item.key == "k7");
    let keys: Vec<&str> = items.iter().map(|item| item.key.as_str()).collect();
    context.lock("shelf").await?;
    let mut transaction = context.transaction().await?;
    sqlx::query("INSERT INTO t SELECT unnest($1)").bind(keys).execute(&mut *transaction).await?;
    match way.as_str() {
        "statement" if has_bad => {
            _ = sqlx::query("SELECT 1 / 0").execute(&mut *transaction).await?
        }
        "panic" => assert!(!has_bad),
        "permanent" if has_bad => return Err(StepError::permanent("one of these is bad")),
        "temporary" if has_bad => return Err(StepError::temporary("one of these is bad")),
        _ => {}
    }
    let answer = |item: &Item| match way.as_str() {
        _ if item.key != "k7" => Ok(Next::go()),
        "commit" => Ok(Next::go().set("text", "\0")),
        "size" => Ok(Next::go().set("text", "x".repeat(2 << 20))),
        _ => Err(StepError::permanent("this one is bad")),
    };
    Ok(items.iter().map(answer).collect())
}

#[test]
fn a_bad_item_fails_alone_and_none_of_its_writes_commit() {
    let desk = Desk::with(ONE);
    desk.sql("CREATE TABLE t (key text)");
    for way in ["commit", "size", "answer", "statement", "panic", "permanent", "temporary"] {
        desk.sql(&format!(
            "TRUNCATE t, stepwell.items; {}; UPDATE stepwell.items SET batch = '{way}'",
            insert(50)
        ));
        work_off(&desk, Action::batch(50, spoilt));
        assert_eq!(desk.sql(FAILED), "k7", "{way}");
        assert_eq!(
            desk.sql("SELECT count(*), count(DISTINCT key), bool_or(key = 'k7') FROM t"),
            "49|49|f",
            "{way}"
        );
    }
}

#[test]
fn a_batch_keeps_its_lock_when_its_first_item_is_cancelled() {
    let desk = Desk::with(ONE);
    let gate = Arc::new(Semaphore::new(0));
    let opened = gate.clone();
    let step = move |context: Context, items: Vec<Item>| {
        let gate = gate.clone();
        async move {
            context.lock("shelf").await?;
            drop(gate.acquire().await);
            Ok(items.iter().map(|_| Ok(Next::go())).collect())
        }
    };
    let site = desk.site(
        &App::new()
            .register(move |registry| registry.action("noop", Action::batch(9, step.clone()))),
    );
    desk.sql(&insert(3));
    let worker = desk.runtime.spawn(Worker::new(&site).run());
    desk.until("SELECT count(*) FROM stepwell.locks", "1");
    desk.ok("cancel m k1");
    assert_eq!(desk.sql("SELECT stepwell.lock_take('shelf', '{0}', '{0}')"), "f");
    opened.add_permits(1);
    desk.until(FINISHED, "2");
    worker.abort();
}

#[test]
fn a_step_that_waits_for_a_permit_holds_no_slot_and_does_not_time_out() {
    async fn fetch(context: Context, _: Item) -> StepResult {
        context.permit("api").await?;
        Ok(Next::go())
    }
    let desk = Desk::new();
    desk.write("stepwell.toml", "[permits]\napi = '1/h'\n[worker]\nconcurrency = 2");
    let machine =
        "name = 'slow'\nstep = [{ name = 'a', action = 'fetch', timeout = '2s', retries = 0 }]";
    desk.machine("m", NOOPS);
    desk.ok("db migrate");
    let site = desk
        .site(&App::new().register(move |registry| registry.machine(machine).step("fetch", fetch)));
    desk.runtime.block_on(site.store()).unwrap();
    desk.sql(
        "INSERT INTO stepwell.items (machine, key) SELECT 'slow', n FROM generate_series(1, 9) n",
    );
    let worker = desk.runtime.spawn(Worker::new(&site).run());
    let long_waiters = "SELECT count(*) >= 2 FROM stepwell.items WHERE status = 'running'
        AND updated_at < now() - interval '3 s'";
    desk.until(long_waiters, "t");
    desk.ok("submit m x");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.sql(FAILED), "");
    assert_eq!(desk.sql("SELECT opens_at < now() + interval '1 hour' FROM stepwell.rates"), "t");
    worker.abort();
}

#[test]
fn locks_rates_and_checkpoints_go_once_they_count_for_nothing() {
    async fn step(context: Context, item: Item) -> StepResult {
        context.lock(&item.key).await?;
        context.close_permit(&item.key, Duration::ZERO).await?;
        context.save_checkpoint(&1).await?;
        if item.key == "k1" { Err(StepError::permanent("to be retried")) } else { Ok(Next::go()) }
    }
    let desk = Desk::with(ONE);
    desk.sql(&insert(5));
    work_off(&desk, Action::new(step));
    desk.sql("UPDATE stepwell.rates SET opens_at = now() - interval '1 hour'");
    work_off(&desk, Action::new(step));
    let counts = ["locks", "rates", "checkpoints"]
        .map(|table| desk.sql(&format!("SELECT count(*) FROM stepwell.{table}")));
    assert_eq!(counts, ["0", "0", "1"]);
}

#[tokio::test]
async fn a_test_site_does_not_return_before_a_long_retry() {
    async fn flaky(_: Context, item: Item) -> StepResult {
        if item.attempt < 30 {
            Err(StepError::retry_after(Duration::from_secs(3600), "busy"))
        } else {
            Ok(Next::go())
        }
    }
    let machine = "name = 'm'\nstep = [{ name = 'a', action = 'flaky', retries = 30 }]";
    let app = App::new().register(move |registry| registry.machine(machine).step("flaky", flaky));
    let site = stepwell::testing::TestSite::start(&app).await.unwrap();
    assert_eq!(site.run(stepwell::NewItem::new("m", "k")).await.unwrap().state, "done");
}
