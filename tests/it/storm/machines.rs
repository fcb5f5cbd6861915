//! The machines that the storm runs. Each but `tick` starts at a step `a`.

use stepwell::{Action, App, Context, Item, Next, Settings, StepError, StepResult, Worker};

use crate::support::Desk;

const WRITE: &str = "INSERT INTO effects VALUES (:id, :state, :idempotency_key)";
const FAILS_FIRST: &str =
    "SELECT CASE WHEN :attempt = 1 THEN jsonb_build_object('retry', 'flaky') END AS stepwell";
/// Up to five children of its own, and one that it shares with another parent.
const FAN_OUT: &str = "
    WITH children (machine, key) AS (
        SELECT 'flaky', :key || '/' || n FROM generate_series(1, coalesce(:env.n?::int, 5)) n
        UNION ALL SELECT 'asking', 'shared/' || :id / 2
    ), noted AS (
        INSERT INTO named SELECT :id, (SELECT max(id) FROM stepwell.history
        WHERE item_id = :id), * FROM children)
    SELECT jsonb_build_object('children', jsonb_agg(children)) AS stepwell FROM children";
/// Its answer names the visit that it is for. It may fail, end its process or be slow.
const STEPS_PY: &str = "
import os, time, stepwell
def stamp(item):
    print(item['idempotency_key'])
    if item['attempt'] == 1 and item['id'] % 11 == 0:
        raise stepwell.Retry('flaky')
    if item['attempt'] == 1 and item['id'] % 197 == 0:
        os._exit(1)
    if item['id'] % 199 == 0:
        time.sleep(0.3)
    return {'stamp': item['idempotency_key']}
";
const STAMP: &str = "[[step]]\nname = 'a'\npython = 'steps:stamp'\nprocesses = 2\nretries = 1000\nbackoff = '5ms'\n";
const BATCHED: &str = "name = 'batched'\nstep = [{ name = 'a', action = 'noop' }, \
    { name = 'write', action = 'write', retries = 1000, backoff = '5ms' }]";
/// In a worker's environment, it has the batch step give one item's failure to all, as a faulty
/// engine would.
pub const SPOILS_BATCHES: &str = "STORM_SPOILS_BATCHES";

fn noop(name: &str) -> String {
    format!("[[step]]\nname = '{name}'\naction = 'noop'\n")
}

fn sql(name: &str, sql: &str) -> String {
    format!("[[step]]\nname = '{name}'\nsql = \"\"\"{sql}\"\"\"\nretries = 1000\nbackoff = '5ms'\n")
}

pub fn write_files(desk: &Desk) {
    let write = sql("write", WRITE);
    let narrow = sql("narrow", &format!("{WRITE}; SELECT pg_sleep(0.01)")) + "concurrency = 3\n";
    let approval = "finals = ['done', 'refused']\n[[step]]\nname = 'a'\napproval = ['yes', \
        'no']\non = { no = 'refused' }\n";
    desk.machine("chain", &["a", "b", "c", "d", "e"].map(noop).concat());
    desk.machine("flaky", &(noop("a") + &sql("write", &format!("{WRITE}; {FAILS_FIRST}"))));
    desk.machine("capped", &(noop("a") + &narrow + &noop("z")));
    desk.machine("parent", &(sql("a", FAN_OUT) + &write));
    desk.machine("asking", &format!("{approval}{write}"));
    desk.machine("lined", &(noop("a") + &write));
    desk.write("steps.py", STEPS_PY);
    let sometimes_slow = format!("{WRITE}; SELECT pg_sleep(0.3) WHERE :id % 211 = 0");
    desk.machine("resident", &(STAMP.to_owned() + &sql("write", &sometimes_slow)));
    let call = sql("a", "SELECT :callback_url AS url, pg_sleep(0.01)") + "callback = 'reply'\n";
    desk.machine("calling", &(call + &write));
    let branches = [sql("x", "SELECT :key AS key"), sql("y", FAILS_FIRST)].concat();
    let branches = branches.replace("[[step]]", "[[step.branch]]");
    desk.machine("branched", &format!("[[step]]\nname = 'a'\n{branches}{write}"));
    let undo = sql("undo", WRITE) + "next = 'refused'\n";
    desk.machine("undone", &format!("on_cancel = 'undo'\n{approval}{write}next = 'done'\n{undo}"));
    desk.machine("tick", &(write + "[[schedule]]\ncron = '* * * * *'\nmissed = 'all'"));
}

/// It writes for every item. Postgres refuses the result of one whose key ends in 13, and one in
/// five fails at first.
async fn write(context: Context, items: Vec<Item>) -> StepResult<Vec<StepResult>> {
    let ids: Vec<i64> = items.iter().map(|item| item.id).collect();
    let keys: Vec<&str> = items.iter().map(|item| item.idempotency_key.as_str()).collect();
    let query = sqlx::query("INSERT INTO effects SELECT unnest($1), 'write', unnest($2)")
        .bind(ids)
        .bind(keys);
    query.execute(&mut *context.transaction().await?).await?;
    let is_bad = |item: &Item| item.key.ends_with("-13");
    let is_spoilt = std::env::var_os(SPOILS_BATCHES).is_some() && items.iter().any(is_bad);
    let answer = |item: &Item| match item.id % 5 {
        _ if is_spoilt => Err(StepError::permanent("the database refused the step's result")),
        _ if is_bad(item) => Ok(Next::go().set("text", "\0")),
        0 if item.attempt == 1 => Err(StepError::temporary("flaky")),
        _ => Ok(Next::go()),
    };
    Ok(items.iter().map(answer).collect())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "not a test: the storm starts it as a worker that has a batch step"]
async fn worker() {
    let app = App::new()
        .register(|registry| registry.machine(BATCHED).action("write", Action::batch(20, write)));
    let site = app.site(Settings::load(None).unwrap()).unwrap();
    Worker::new(&site).run().await.unwrap();
}
