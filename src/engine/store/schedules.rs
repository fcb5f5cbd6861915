//! Each schedule's cursor, and the pings that its runs owe.

use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};
use sqlx::{PgConnection, PgExecutor};

use super::{Effect, NewItem, Result, Status, Store, Submitted};
use crate::engine::{
    machine::{Due, Machine, RECENT_RUNS, Schedule, Tick},
    store,
};

const PING_ATTEMPTS_MAX: i32 = 12;

/// Runs `$query` with a schedule's identity as `$1` to `$4`.
macro_rules! of_schedule {
    ($query:expr, $machine:expr, $schedule:expr) => {
        $query
            .bind($machine)
            .bind(&$schedule.name)
            .bind(&$schedule.cron)
            .bind($schedule.timezone.name())
    };
}

/// Where a schedule stands, by the database's clock.
#[derive(sqlx::FromRow)]
pub(crate) struct Cursor {
    pub now: DateTime<Utc>,
    pub fired_until: DateTime<Utc>,
    /// As text, to be compared with what is stored.
    stored: String,
    /// A run that has not started is in line already, and not because of runs fired by hand.
    pub has_backlog: bool,
    pub last_tick: Option<DateTime<Utc>>,
    pub succeeded_at: Option<DateTime<Utc>>,
    pub last_id: Option<i64>,
    pub last_key: Option<String>,
    pub last_state: Option<String>,
    pub last_status: Option<Status>,
}

/// A tick of a schedule, with its item unless it was missed.
#[derive(sqlx::FromRow)]
pub(crate) struct RunRow {
    pub tick: DateTime<Utc>,
    pub key: String,
    pub id: Option<i64>,
    pub state: Option<String>,
    pub status: Option<Status>,
    /// Where it went on by `on_failure`.
    pub failed_at: Option<String>,
    pub is_undone: bool,
    pub is_held_by_failure: bool,
}

/// Oldest first.
pub(crate) async fn recent_runs(store: &Store, machine: &str, name: &str) -> Result<Vec<RunRow>> {
    let query = sqlx::query_as(
        "SELECT tick, coalesce(i.key, recent.key)::text AS key, id, state::text, status,
             (SELECT min(state) FROM stepwell.incidents WHERE item_id = id AND kind = 'diverted')
                 AS failed_at,
             stepwell.is_undone(id) AS is_undone,
             CASE WHEN status = 'waiting' THEN stepwell.is_held_by_failure(id) ELSE false END
                 AS is_held_by_failure
         FROM (
             (SELECT tick, item_id AS run, NULL AS key FROM stepwell.runs
              WHERE (machine, name) = ($1, $2) AND tick IS NOT NULL ORDER BY tick DESC LIMIT $3)
             UNION ALL
             SELECT tick, NULL, key FROM stepwell.misses WHERE (machine, name) = ($1, $2)
             ORDER BY tick DESC LIMIT $3) recent
         LEFT JOIN LATERAL (SELECT * FROM stepwell.items WHERE id = run OFFSET 0) i ON true
         WHERE coalesce(i.key, recent.key) IS NOT NULL ORDER BY tick",
    );
    let query = query.persistent(false).bind(machine).bind(name).bind(RECENT_RUNS as i64);
    Ok(query.fetch_all(store).await?)
}

async fn misses_note(
    connection: &mut PgConnection,
    machine: &str,
    schedule: &Schedule,
    ticks: &[Tick],
) -> Result<()> {
    let query = sqlx::query(
        "WITH trimmed AS (
             DELETE FROM stepwell.misses WHERE ctid = ANY (ARRAY(
                 SELECT ctid FROM stepwell.misses WHERE (machine, name) = ($1, $2)
                 ORDER BY tick DESC OFFSET $5)))
         INSERT INTO stepwell.misses
         SELECT $1, $2, tick, key FROM unnest($3::timestamptz[], $4::text[]) given (tick, key)
         WHERE NOT EXISTS (SELECT FROM stepwell.items i WHERE (i.machine, i.key) = ($1, given.key))
         ON CONFLICT DO NOTHING",
    );
    let times = Vec::from_iter(ticks.iter().map(|tick| tick.at.to_utc()));
    let keys = Vec::from_iter(ticks.iter().map(|tick| schedule.key_at(tick)));
    let query = query.persistent(false).bind(machine).bind(&schedule.name).bind(times).bind(keys);
    query.bind(RECENT_RUNS as i64).execute(connection).await?;
    Ok(())
}

pub(super) async fn schedules_register(
    connection: &mut PgConnection,
    machine: &Machine,
) -> Result<()> {
    // A line that comes back after a year should not find its old cursor and catch up.
    let query = sqlx::query(
        "DELETE FROM stepwell.schedules WHERE machine = $1 AND concat_ws('|', name, cron,
         timezone) <> ALL ($2)
             AND NOT EXISTS (SELECT FROM stepwell.live_workers w WHERE w.machines ? $1)",
    );
    let lines = machine
        .schedules
        .iter()
        .map(|one| format!("{}|{}|{}", one.name, one.cron, one.timezone.name()));
    query.bind(&machine.name).bind(lines.collect::<Vec<_>>()).execute(&mut *connection).await?;
    for schedule in &machine.schedules {
        schedule_add(&mut *connection, &machine.name, schedule).await?;
    }
    Ok(())
}

pub(crate) async fn schedule_add(
    executor: impl PgExecutor<'_>,
    machine: &str,
    schedule: &Schedule,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.schedules VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
    );
    of_schedule!(query, machine, schedule).execute(executor).await?;
    Ok(())
}

pub(crate) async fn schedule_cursor(
    store: &Store,
    machine: &str,
    schedule: &Schedule,
) -> Result<Option<Cursor>> {
    let query = sqlx::query_as(
        "SELECT stepwell.schedule_clock() AS now, fired_until::text AS stored, last_tick,
         succeeded_at,
             i.id AS last_id, last_key, i.state AS last_state, i.status AS last_status,
             least(greatest(fired_until, stepwell.schedule_clock() - interval '5 years'),
                 now() + interval '50 years')
                 AS fired_until,
             coalesce(i.waits_for = 'group' AND i.visit = 0, false) AND NOT EXISTS (
                 SELECT FROM stepwell.runs r JOIN stepwell.items h ON h.id = r.item_id
                 WHERE (r.machine, r.name) = ($1, $2) AND r.is_open AND r.is_by_hand
                     AND (h.status IN ('ready', 'running') OR h.waits_for = 'group')
             ) AS has_backlog
         FROM stepwell.schedules s
         LEFT JOIN LATERAL (SELECT * FROM stepwell.items
         WHERE (machine, key) = ($1, s.last_key)) i ON true
         WHERE (s.machine, name, cron, timezone) = ($1, $2, $3, $4)",
    );
    Ok(of_schedule!(query, machine, schedule).persistent(false).fetch_optional(store).await?)
}

/// Moves the cursor and submits the ticks' items in one commit. False if another worker was first.
pub(crate) async fn schedule_fire(
    store: &Store,
    machine: &str,
    schedule: &Schedule,
    from: &Cursor,
    due: &Due,
) -> Result<bool> {
    let mut transaction = store.clone().acting_as("schedule").begin().await?;
    let query = sqlx::query(
        "UPDATE stepwell.schedules SET fired_until = $6, last_key = coalesce($7, last_key),
             last_tick = CASE WHEN $7 IS NULL THEN last_tick ELSE $6 END,
             missed = CASE WHEN $8 = 0 THEN missed WHEN missed_at > now() - interval '1 day'
             THEN missed + $8 ELSE $8 END,
             missed_at = CASE WHEN $8 = 0 THEN missed_at ELSE now() END
         WHERE (machine, name, cron, timezone) = ($1, $2, $3, $4)
         AND fired_until = $5::timestamptz",
    );
    let moved = of_schedule!(query, machine, schedule)
        .bind(&from.stored)
        .bind(due.until)
        .bind(due.fire.last().map(|tick| schedule.key_at(tick)))
        .bind(due.missed);
    if moved.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(false);
    }
    if !due.dropped.is_empty() {
        misses_note(&mut transaction, machine, schedule, &due.dropped).await?;
    }
    let ticks = Vec::from_iter(due.fire.iter().map(|tick| (schedule, tick)));
    let submitted = runs_submit(&mut transaction, machine, &ticks, false).await?;
    let runs: Vec<i64> =
        submitted.iter().filter(|run| run.effect != Effect::Unchanged).map(|run| run.id).collect();
    if let Some(url) = &schedule.ping {
        let query = sqlx::query(
            "INSERT INTO stepwell.pings SELECT unnest($1::bigint[]), $2, $3 ON CONFLICT DO NOTHING",
        );
        query.bind(runs).bind(machine).bind(monitor_id(url)).execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(true)
}

/// Submits the item of each tick, and notes it as a run of its schedule.
pub(crate) async fn runs_submit(
    connection: &mut PgConnection,
    machine: &str,
    ticks: &[(&Schedule, &Tick)],
    is_by_hand: bool,
) -> Result<Vec<Submitted>> {
    let item = |(schedule, tick): &(&Schedule, &Tick)| NewItem {
        env: serde_json::value::to_raw_value(&schedule.env_at(tick)).ok(),
        group_key: schedule.group_key(),
        ..NewItem::new(machine, schedule.key_at(tick))
    };
    let submitted =
        store::submit(&mut *connection, &Vec::from_iter(ticks.iter().map(item))).await?;
    let Some((schedule, _)) = ticks.first() else { return Ok(submitted) };
    let runs: Vec<i64> =
        submitted.iter().filter(|run| run.effect != Effect::Unchanged).map(|run| run.id).collect();
    let query = sqlx::query(
        "WITH made_up AS (
             DELETE FROM stepwell.misses
             WHERE (machine, key) IN (SELECT machine, key FROM stepwell.items WHERE id = ANY ($1)))
         INSERT INTO stepwell.runs
         SELECT id, machine, $2, (env ->> 'scheduled_at')::timestamptz, true, $3 FROM stepwell.items
         WHERE id = ANY ($1)
         ON CONFLICT (item_id)
         DO UPDATE SET (tick, is_open, is_by_hand) = (excluded.tick, true, $3)",
    );
    let query = query.persistent(false).bind(&runs).bind(&schedule.name).bind(is_by_hand);
    query.execute(&mut *connection).await?;
    // Runs that wait for each other are told when their turn comes.
    if schedule.overlap {
        sqlx::query("SELECT stepwell.runs_brief($1)").bind(&runs).execute(connection).await?;
    }
    Ok(submitted)
}

/// Those of the keys that the machine has an item for.
pub(crate) async fn keys_known(
    store: &Store,
    machine: &str,
    keys: &[String],
) -> Result<Vec<String>> {
    let query =
        sqlx::query_scalar("SELECT key FROM stepwell.items WHERE machine = $1 AND key = ANY ($2)");
    Ok(query.persistent(false).bind(machine).bind(keys).fetch_all(store).await?)
}

pub(crate) async fn runs_note(store: &Store, machine: &str) -> Result<()> {
    sqlx::query("SELECT stepwell.runs_note($1)").bind(machine).execute(store).await?;
    Ok(())
}

fn monitor_id(url: &str) -> String {
    hex::encode(&Sha256::digest(url)[..8])
}

/// Takes the runs that have reached `success` and whose ping to `url` is due. Unless they are
/// reported done, they come due again after a growing delay.
pub(crate) async fn pings_take(
    store: &Store,
    machine: &str,
    url: &str,
    success: &str,
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "WITH runs AS MATERIALIZED (
             SELECT p.item_id, p.attempts, i.status, i.state FROM stepwell.pings p
             LEFT JOIN LATERAL (SELECT status, state FROM stepwell.items
             WHERE id = p.item_id OFFSET 0) i ON true
             WHERE p.machine = $1 AND p.monitor = $2 AND p.due_at <= now()
                 AND coalesce(i.status, 'cancelled') IN ('finished', 'cancelled')
             FOR UPDATE OF p SKIP LOCKED
         ), owed AS (
             SELECT item_id FROM runs WHERE status = 'finished' AND state = $3 AND attempts < $4
                 AND NOT stepwell.is_diverted(item_id)
         ), dropped AS (
             DELETE FROM stepwell.pings WHERE item_id IN (SELECT item_id
             FROM runs EXCEPT TABLE owed))
         UPDATE stepwell.pings SET attempts = attempts + 1, due_at = now() + interval '30 s' *
             (attempts + 1)
         WHERE item_id IN (TABLE owed) RETURNING item_id",
    );
    Ok(query
        .bind(machine)
        .bind(monitor_id(url))
        .bind(success)
        .bind(PING_ATTEMPTS_MAX)
        .fetch_all(store)
        .await?)
}

pub(crate) async fn pings_done(store: &Store, runs: &[i64]) -> Result<()> {
    sqlx::query("DELETE FROM stepwell.pings WHERE item_id = ANY ($1)")
        .bind(runs)
        .execute(store)
        .await?;
    Ok(())
}
