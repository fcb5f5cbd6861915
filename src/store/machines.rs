//! Tells the database which states each machine has, without stranding an item.

use serde_json::{Map, Value, json};
use sqlx::{PgConnection, PgExecutor};

use super::{Result, Store};
use crate::machine::{Machine, StepKind};

/// Items that need a state which their machine no longer has.
#[derive(sqlx::FromRow)]
pub(crate) struct Stranded {
    pub machine: String,
    pub state: String,
    pub count: i64,
}

#[derive(sqlx::FromRow)]
struct Registered {
    versions: Vec<String>,
    present_is_live: bool,
}

/// Registers all of `machines`, or none if that would strand items.
pub(crate) async fn machines_register(store: &Store, machines: &[&Machine]) -> Result<Vec<Stranded>> {
    let mut transaction = store.begin().await?;
    sqlx::query("SELECT pg_advisory_xact_lock(stepwell.lock_key('machines'))").execute(&mut *transaction).await?;
    let mut stranded = Vec::new();
    for machine in machines {
        let known = registered(&mut transaction, machine).await?;
        stranded.extend(stranded_by(&mut transaction, machine, known.as_ref()).await?);
        // An old worker that restarts during a deploy must not undo the new definition.
        let is_superseded = known.is_some_and(|known| {
            let version = machine.version();
            known.present_is_live && known.versions.contains(&version) && known.versions.last() != Some(&version)
        });
        if !is_superseded {
            write(&mut transaction, machine).await?;
            states_rename(&mut *transaction, machine).await?;
            super::schedules_register(&mut transaction, machine).await?;
        }
    }
    if stranded.is_empty() {
        transaction.commit().await?;
    }
    Ok(stranded)
}

/// What registering would strand. Changes nothing.
pub(crate) async fn machines_check(store: &Store, machines: &[&Machine]) -> Result<Vec<Stranded>> {
    let mut connection = store.begin().await?;
    let mut stranded = Vec::new();
    for machine in machines {
        let known = registered(&mut connection, machine).await?;
        stranded.extend(stranded_by(&mut connection, machine, known.as_ref()).await?);
    }
    Ok(stranded)
}

async fn registered(connection: &mut PgConnection, machine: &Machine) -> Result<Option<Registered>> {
    let query = sqlx::query_as(
        "SELECT versions, EXISTS (
             SELECT FROM stepwell.live_workers w
             WHERE w.machines -> m.name ->> 'version' = versions[cardinality(versions)]) AS present_is_live
         FROM stepwell.machines m WHERE name = $1",
    );
    Ok(query.bind(&machine.name).fetch_optional(connection).await?)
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
        "SELECT machine, state, count(*) FROM stepwell.items
         WHERE machine = $1 AND (status = 'ready' OR status = 'running' OR status IN ('waiting', 'failed')) AND state <> ALL ($2)
         GROUP BY machine, state
         HAVING NOT ($3 AND EXISTS (SELECT FROM stepwell.live_workers w WHERE w.machines -> $1 -> 'steps' ? state))
         ORDER BY state",
    );
    Ok(query
        .bind(&machine.name)
        .bind(machine.step_names().chain(old_names).collect::<Vec<_>>())
        .bind(known.versions.contains(&version))
        .fetch_all(connection)
        .await?)
}

async fn write(connection: &mut PgConnection, machine: &Machine) -> Result<()> {
    let mut details = Map::new();
    for step in &machine.steps {
        let names: Vec<&String> = step.renamed_from.iter().chain([&step.name]).collect();
        let choices = match &step.kind {
            StepKind::Approval(choices) => {
                choices.iter().map(|choice| (choice, step.state_after(Some(choice)))).collect()
            }
            _ => Value::Null,
        };
        let described = json!({
            "next": step.next, "on": step.on, "late": step.on_deadline, "choices": choices, "names": names,
            "concurrency": step.concurrency, "rate": step.rate.as_ref().map(ToString::to_string),
        });
        details.extend(names.iter().map(|name| (name.to_string(), described.clone())));
    }
    let query = sqlx::query(
        "WITH freed AS (
             -- Groups that a failed item held until now.
             INSERT INTO stepwell.nudges (machine, group_keys)
             SELECT $1, array_agg(group_key) FROM stepwell.items
             WHERE machine = $1 AND status = 'failed' AND group_key IS NOT NULL AND NOT $4
                 AND (SELECT failed_holds_group FROM stepwell.machines WHERE name = $1)
             HAVING count(*) > 0)
         INSERT INTO stepwell.machines AS m VALUES ($1, $2, $3, $4, jsonb_strip_nulls($5), ARRAY[$6])
         ON CONFLICT (name) DO UPDATE
         SET steps = excluded.steps, finals = excluded.finals, failed_holds_group = excluded.failed_holds_group,
             details = excluded.details, versions = array_remove(m.versions, $6) || $6
         WHERE (m.details, m.failed_holds_group, m.versions[cardinality(m.versions)]) <> (excluded.details, $4, $6)",
    );
    query
        .bind(&machine.name)
        .bind(machine.step_names().collect::<Vec<_>>())
        .bind(&machine.finals)
        .bind(machine.failed_holds_group)
        .bind(Value::Object(details))
        .bind(machine.version())
        .execute(connection)
        .await?;
    Ok(())
}

/// Moves items out of the states that `renamed_from` names, unless those names are in use again.
pub(crate) async fn states_rename(executor: impl PgExecutor<'_>, machine: &Machine) -> Result<()> {
    let renames: Map<String, Value> = (machine.steps.iter())
        .flat_map(|step| step.renamed_from.iter().map(|old| (old.clone(), json!(step.name))))
        .collect();
    if !renames.is_empty() {
        let query = sqlx::query(
            "SELECT stepwell.states_rename(name, $2) FROM stepwell.machines
             WHERE name = $1 AND versions[cardinality(versions)] = $3",
        );
        query.bind(&machine.name).bind(Value::Object(renames)).bind(machine.version()).execute(executor).await?;
    }
    Ok(())
}

/// Each machine outside `known` that has open items and no live worker, with their count.
pub(crate) async fn machines_abandoned(store: &Store, known: &[&str]) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "SELECT name, sum(count)::bigint FROM stepwell.machines m JOIN stepwell.tallies t ON t.machine = m.name
         WHERE name <> ALL ($1) AND status IN ('ready', 'waiting', 'failed')
             AND NOT EXISTS (SELECT FROM stepwell.live_workers w WHERE w.machines ? m.name)
         GROUP BY name HAVING sum(count) > 0 ORDER BY name",
    );
    Ok(query.bind(known).fetch_all(store).await?)
}
