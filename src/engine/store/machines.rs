//! Tells the database which states each machine has, without stranding an item.

use serde_json::{Map, Value, json};
use sqlx::{PgConnection, PgExecutor};

use super::{Result, Store};
use crate::engine::{machine::Machine, store};

/// Who registers, which decides what they may replace.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Registrar<'a> {
    /// A command such as `submit`. It leaves alone what live workers serve.
    Command,
    /// With the machines that it serves. There it gives way only to live workers that have a later
    /// file.
    Worker(&'a [String]),
    /// `db migrate`, which replaces anything.
    Migration,
}

impl Registrar<'_> {
    /// For a machine that it does not serve, a worker counts as a command.
    fn of(self, machine: &Machine) -> Self {
        match self {
            Self::Worker(served) if !served.contains(&machine.name) => Self::Command,
            other => other,
        }
    }
}

/// Items that need a state which their machine no longer has.
#[derive(sqlx::FromRow)]
pub(crate) struct Stranded {
    pub machine: String,
    pub state: String,
    pub count: i64,
}

#[derive(Default)]
pub(crate) struct Registration {
    /// If there are any, nothing was registered.
    pub stranded: Vec<Stranded>,
    /// The machines that were left as they are, although their files differ.
    pub passed_over: Vec<String>,
}

#[derive(sqlx::FromRow)]
struct Registered {
    name: String,
    versions: Vec<String>,
    is_served: bool,
    present_is_live: bool,
}

impl Registered {
    fn holds_against(&self, registrar: Registrar, version: &String) -> bool {
        let differs = self.versions.last() != Some(version);
        match registrar {
            Registrar::Command => differs && self.is_served,
            // An old worker that restarts during a deploy must not undo the new definition.
            Registrar::Worker(_) => {
                differs && self.present_is_live && self.versions.contains(version)
            }
            Registrar::Migration => false,
        }
    }
}

/// Registers all of `machines` that it may, or none if that would strand items.
pub(crate) async fn machines_register(
    store: &Store,
    revisions: &Value,
    machines: &[&Machine],
    registrar: Registrar<'_>,
) -> Result<Registration> {
    let mut transaction = store.begin().await?;
    let begin = sqlx::query(
        "SELECT pg_advisory_xact_lock(stepwell.lock_key('machines')), stepwell.rights_close(),
             set_config('stepwell.revisions', $1::text, true)",
    );
    begin.bind(revisions).execute(&mut *transaction).await?;
    let all_known = registered(&mut transaction).await?;
    let mut registration = Registration::default();
    for machine in machines {
        let registrar = registrar.of(machine);
        let known = all_known.iter().find(|known| known.name == machine.name);
        let is_held = known.is_some_and(|known| known.holds_against(registrar, &machine.version()));
        if is_held {
            registration.passed_over.push(machine.name.clone());
        }
        let is_left_to_workers =
            registrar == Registrar::Command && known.is_some_and(|known| known.is_served);
        if is_left_to_workers {
            continue;
        }
        registration.stranded.extend(stranded_by(&mut transaction, machine, known).await?);
        if !is_held {
            write(&mut transaction, machine, registrar == Registrar::Command).await?;
            while states_rename(&mut *transaction, machine).await? > 0 {}
            store::schedules_register(&mut transaction, machine).await?;
        }
    }
    if registration.stranded.is_empty() {
        transaction.commit().await?;
    }
    Ok(registration)
}

/// What registering would strand. It changes nothing, and reads only what every release's schema
/// has.
pub(crate) async fn machines_check(store: &Store, machines: &[&Machine]) -> Result<Vec<Stranded>> {
    let mut connection = store.begin().await?;
    let all_known = registered(&mut connection).await?;
    let mut stranded = Vec::new();
    for machine in machines {
        let known = all_known.iter().find(|known| known.name == machine.name);
        stranded.extend(stranded_by(&mut connection, machine, known).await?);
    }
    Ok(stranded)
}

/// The names of those of `machines` whose definition in the database differs, and is not to stay:
/// a command put it there, or it is one of `passed_over` and its workers are gone.
pub(crate) async fn machines_to_replace(
    store: &Store,
    machines: &[&Machine],
    passed_over: &[String],
) -> Result<Vec<String>> {
    let (names, versions): (Vec<&str>, Vec<String>) =
        machines.iter().map(|machine| (machine.name.as_str(), machine.version())).unzip();
    let query = sqlx::query_scalar(
        "SELECT m.name::text FROM unnest($1, $2) own (name, version)
         JOIN stepwell.machines m USING (name),
             LATERAL (SELECT versions[cardinality(versions)] AS version) present
         WHERE present.version <> own.version AND (is_provisional OR m.name = ANY ($3))
         AND NOT EXISTS (
             SELECT FROM stepwell.live_workers w
             WHERE w.machines -> m.name ->> 'version' = present.version)",
    );
    Ok(query.bind(names).bind(versions).bind(passed_over).fetch_all(store).await?)
}

async fn registered(connection: &mut PgConnection) -> Result<Vec<Registered>> {
    let query = sqlx::query_as(
        "SELECT m.name::text, versions, count(w.id) > 0 AS is_served,
             coalesce(bool_or(w.machines -> m.name ->> 'version' =
                 versions[cardinality(versions)]), false)
                 AS present_is_live
         FROM stepwell.machines m LEFT JOIN stepwell.live_workers w ON w.machines ? m.name
         GROUP BY m.name",
    );
    Ok(query.fetch_all(connection).await?)
}

async fn stranded_by(
    connection: &mut PgConnection,
    machine: &Machine,
    known: Option<&Registered>,
) -> Result<Vec<Stranded>> {
    let version = machine.version();
    let Some(known) = known.filter(|known| known.versions.last() != Some(&version)) else {
        return Ok(Vec::new());
    };
    let old_names = machine.steps.iter().flat_map(|step| &step.renamed_from).map(String::as_str);
    let query = sqlx::query_as(
        "SELECT machine, state, sum(count)::bigint AS count FROM stepwell.counts()
         WHERE machine = $1 AND status NOT IN ('finished', 'cancelled') AND state <> ALL ($2)
         GROUP BY machine, state
         HAVING NOT ($3 AND EXISTS (SELECT FROM stepwell.live_workers w
         WHERE w.machines -> $1 -> 'steps' ? state))
         ORDER BY state",
    );
    Ok(query
        .bind(&machine.name)
        .bind(machine.step_names().chain(old_names).collect::<Vec<_>>())
        .bind(known.versions.contains(&version))
        .fetch_all(connection)
        .await?)
}

async fn write(
    connection: &mut PgConnection,
    machine: &Machine,
    is_provisional: bool,
) -> Result<()> {
    let query = sqlx::query(
        "WITH freed AS (
             -- Groups that a failed item held until now.
             INSERT INTO stepwell.nudges (machine, group_keys)
             SELECT $1, array_agg(group_key) FROM stepwell.items
             WHERE machine = $1 AND status = 'failed' AND group_key IS NOT NULL AND NOT $4
                 AND (SELECT failed_holds_group FROM stepwell.machines WHERE name = $1)
             GROUP BY id / 1000)
         INSERT INTO stepwell.machines AS m VALUES ($1, $2, $3, $4, jsonb_strip_nulls($5),
             ARRAY[$6], $7)
         ON CONFLICT (name) DO UPDATE
         SET steps = excluded.steps, finals = excluded.finals, failed_holds_group =
             excluded.failed_holds_group,
             details = excluded.details, versions = array_remove(m.versions, $6) || $6,
                 is_provisional = $7
         WHERE m.versions[cardinality(m.versions)] <> $6 OR (m.is_provisional AND NOT $7)",
    );
    query
        .bind(&machine.name)
        .bind(machine.step_names().collect::<Vec<_>>())
        .bind(&machine.finals)
        .bind(machine.failed_holds_group)
        .bind(machine.details())
        .bind(machine.version())
        .bind(is_provisional)
        .execute(connection)
        .await?;
    Ok(())
}

/// Moves some items out of the states that `renamed_from` names, unless those names are in use
/// again. Returns how many.
pub(crate) async fn states_rename(executor: impl PgExecutor<'_>, machine: &Machine) -> Result<i32> {
    let renames: Map<String, Value> = (machine.steps.iter())
        .flat_map(|step| step.renamed_from.iter().map(|old| (old.clone(), json!(step.name))))
        .collect();
    if renames.is_empty() {
        return Ok(0);
    }
    let query = sqlx::query_scalar(
        "SELECT stepwell.states_rename(name, $2) FROM stepwell.machines
         WHERE name = $1 AND versions[cardinality(versions)] = $3",
    );
    let query = query.bind(&machine.name).bind(Value::Object(renames)).bind(machine.version());
    Ok(query.fetch_optional(executor).await?.unwrap_or(0))
}

/// Each machine outside `known` that has open items and no live worker, with their count.
pub(crate) async fn machines_abandoned(
    store: &Store,
    known: &[&str],
) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "SELECT name, sum(count)::bigint FROM stepwell.machines m
         JOIN stepwell.tallies t ON t.machine = m.name
         WHERE name <> ALL ($1) AND status IN ('ready', 'waiting', 'failed')
             AND NOT EXISTS (SELECT FROM stepwell.live_workers w WHERE w.machines ? m.name)
         GROUP BY name HAVING sum(count) > 0 ORDER BY name",
    );
    Ok(query.bind(known).fetch_all(store).await?)
}

/// Those of `names` that have an item.
pub(crate) async fn machines_with_items(store: &Store, names: &[&str]) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT machine FROM stepwell.tallies WHERE machine = ANY ($1)
         GROUP BY machine HAVING sum(count) > 0",
    );
    Ok(query.bind(names).fetch_all(store).await?)
}
