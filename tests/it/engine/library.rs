//! Steps written in Rust, run by a worker inside the test.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde::Deserialize;
use stepwell::{
    Action, App, Context, Item, NewItem, Next, StepError, StepResult, Worker,
    store::{Change, Filter},
};

use super::*;
use crate::support::{Desk, assert_has};

pub fn work_off(desk: &Desk, action: Action) {
    let site =
        desk.site(&App::new().register(move |registry| registry.action("noop", action.clone())));
    desk.runtime.block_on(Worker::new(&site).until_idle().run()).unwrap();
}

pub const ONE: &str = "step = [{ name = 'a', action = 'noop', retries = 1, backoff = '1ms' }]";

#[test]
fn a_panic_is_one_items_error_with_its_place() {
    async fn step(context: Context, item: Item) -> StepResult {
        assert_ne!(item.key, "k1", "on the async thread");
        context.blocking(move |_| Ok(Next::go().set("n", 6 / (item.id - 2)))).await
    }
    let desk = Desk::with(ONE);
    desk.sql(&insert(5));
    work_off(&desk, Action::new(step));
    assert_eq!(desk.sql(FINISHED), "3");
    for (key, cause) in [("k1", "on the async thread"), ("k2", "divide by zero")] {
        let last = &desk.json(&format!("show m {key}"))["history"][2];
        assert_has(last["error"].as_str().unwrap(), cause);
        assert_has(last["backtrace"].as_str().unwrap(), "library.rs");
    }
}

#[test]
fn a_batch_step_answers_for_each_item_and_a_misfit_env_fails_alone() {
    #[derive(Deserialize)]
    struct Env {
        n: u32,
    }
    let largest = Arc::new(AtomicUsize::new(0));
    let seen = largest.clone();
    let step = move |context: Context, items: Vec<Item<Env>>| {
        seen.fetch_max(items.len(), SeqCst);
        async move {
            let good: Vec<i32> =
                items.iter().map(|item| item.env.n as i32).filter(|n| *n != 7).collect();
            sqlx::query("INSERT INTO t SELECT unnest($1)")
                .bind(good)
                .execute(&mut *context.transaction().await?)
                .await?;
            let answer = |n| {
                if n == 7 {
                    Err(StepError::permanent("seven"))
                } else {
                    Ok(Next::go().set("twice", 2 * n))
                }
            };
            Ok(items.iter().map(|item| answer(item.env.n)).collect())
        }
    };
    let desk = Desk::with(ONE);
    desk.sql(&format!(
        "CREATE TABLE t (n int); {}; UPDATE stepwell.items SET env = jsonb_build_object('n', \
         id - 2)",
        insert(500)
    ));
    work_off(&desk, Action::batch(50, step));
    assert_eq!(largest.load(SeqCst), 50);
    assert_eq!(
        desk.sql(&format!(
            "{FINISHED} AND (env ->> 'twice')::int = 2 * (id - 2); SELECT count(*) FROM t"
        )),
        "498\n498"
    );
    assert_has(&desk.column("status_message", "k1"), "env does not suit this step");
    assert_eq!(desk.column("status_message", "k9"), "seven");
}

#[test]
fn writes_are_undone_when_the_item_was_taken_away_before_the_commit() {
    async fn step(context: Context, item: Item) -> StepResult {
        sqlx::query("INSERT INTO t VALUES (1)").execute(&mut *context.transaction().await?).await?;
        // Raising the fence by hand tells no worker, so only the commit can notice.
        let take = "UPDATE stepwell.items SET fence = fence + 1, status = 'cancelled',
            worker_id = NULL WHERE id = $1";
        sqlx::query(take).bind(item.id).execute(context.store()).await?;
        Ok(Next::go())
    }
    let desk = Desk::with(ONE);
    desk.sql(&format!("CREATE TABLE t (n int); {}", insert(1)));
    work_off(&desk, Action::new(step));
    assert_eq!(
        (desk.sql("SELECT count(*) FROM t"), desk.at("k1")),
        ("0".into(), "a|cancelled".into())
    );
}

#[test]
fn a_checkpoint_outlives_a_retry_but_not_a_reset() {
    async fn step(context: Context, _: Item) -> StepResult {
        let Some(page) = context.checkpoint::<u32>().await? else {
            context.save_checkpoint(&41).await?;
            context.report_progress("page 41").await?;
            return Err(StepError::temporary("the line dropped"));
        };
        Ok(Next::go().set("resumed_at", page))
    }
    let desk = Desk::with(ONE);
    desk.ok("submit m x");
    work_off(&desk, Action::new(step));
    desk.ok("reset m x --to a");
    work_off(&desk, Action::new(step));
    assert_eq!(desk.events("x"), "submitted errored succeeded reset errored succeeded");
    assert_eq!(desk.column("env", "x"), r#"{"resumed_at": 41}"#);
}

#[test]
fn submitting_in_a_transaction_shares_its_fate() {
    let desk = Desk::with(ONE);
    let site = desk.site(&App::new());
    desk.runtime.block_on(async {
        for (key, commits) in [("dropped", false), ("kept", true)] {
            let mut transaction = site.store().await.unwrap().pool().begin().await.unwrap();
            stepwell::submit(&mut *transaction, &[NewItem::new("m", key)]).await.unwrap();
            if commits { transaction.commit().await } else { transaction.rollback().await }
                .unwrap();
        }
    });
    assert_eq!(desk.sql("SELECT key FROM stepwell.items"), "kept");
}

#[test]
fn claims_behind_a_step_that_turns_out_slow_are_handed_back() {
    let desk = Desk::with(ONE);
    let step = |_, item: Item| async move {
        if item.key == "k200" {
            std::future::pending::<()>().await;
        }
        Ok(Next::go())
    };
    desk.write("stepwell.toml", "[worker]\nconcurrency = 1");
    let site = desk.site(&App::new().register(move |registry| registry.step("noop", step)));
    desk.sql(&insert(1000));
    let worker = desk.runtime.spawn(Worker::new(&site).run());
    desk.until_at("k200", "a|running");
    desk.until("SELECT count(*), max(key) FROM stepwell.items WHERE status = 'running'", "1|k200");
    assert_eq!(desk.sql("SELECT max(attempt) FROM stepwell.items WHERE status = 'ready'"), "0");
    worker.abort();
}

#[tokio::test]
async fn a_test_site_skips_ahead_over_a_sleep() {
    async fn nap(_: Context, item: Item) -> StepResult {
        Ok(if item.env["slept"] == true {
            Next::go()
        } else {
            Next::sleep(std::time::Duration::from_secs(86_400)).set("slept", true)
        })
    }
    let app = App::new().register(|registry| {
        registry.machine("name = 'm'\nstep = [{ name = 'a', action = 'nap' }]").step("nap", nap)
    });
    let site = stepwell::testing::TestSite::start(&app).await.unwrap();
    let asleep = site.run(NewItem::new("m", "k")).await.unwrap();
    assert_eq!(asleep.waits_for, Some(stepwell::store::WaitsFor::Time));
    assert_eq!(site.skip_ahead(&asleep).await.unwrap().state, "done");
}

#[tokio::test]
#[ignore = "not a test: the next one starts it as a worker whose step logs"]
async fn logging_worker() {
    async fn step(_: Context, _: Item) -> StepResult {
        tracing::warn!("the scanner is dusty");
        Ok(Next::go())
    }
    let log = tracing_subscriber::fmt().with_env_filter("warn").with_ansi(false);
    log.with_writer(std::io::stderr).init();
    let app = App::new().register(|registry| registry.step("noop", step));
    let site = app.site(stepwell::Settings::load(None).unwrap()).unwrap();
    Worker::new(&site).until_idle().run().await.unwrap();
}

#[test]
fn what_a_step_logs_names_its_item() {
    let desk = Desk::with(ONE);
    desk.sql(&insert(1));
    // `tracing` remembers for the whole process that nobody listened, as in the other tests.
    let log = crate::support::output_of(&mut desk.own_worker("engine::library::logging_worker"));
    let line = log.lines().find(|line| line.contains("dusty")).unwrap();
    assert_has(line, r#"machine="m" key="k1" state="a""#);
}

#[test]
fn an_empty_list_of_keys_or_ids_picks_no_item() {
    let desk = Desk::with(ONE);
    desk.sql(&insert(3));
    let site = desk.site(&App::new());
    let cancelled = |filter: Filter| {
        desk.runtime.block_on(async {
            site.store().await.unwrap().change(&filter, &Change::Cancel).await.unwrap()
        })
    };
    assert_eq!(cancelled(Filter::machine("m").with_keys([])), 0);
    assert_eq!(cancelled(Filter::all().with_ids([])), 0);
    assert_eq!(cancelled(Filter::machine("m").with_keys(["k2".into()])), 1);
    assert_eq!(cancelled(Filter::all()), 2);
}
