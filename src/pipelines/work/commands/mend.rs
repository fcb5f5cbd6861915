//! `stepwell works recheck`, `adopt`, `reject`, `readmit` and `leave-out`. Each changes items, and
//! then works on them.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::TryStreamExt;
use serde_json::json;
use stepwell::{
    StepError, Store,
    cli::CommandContext,
    store::{Change, Filter, ItemRow, Status},
    text::counted,
};

use super::{MACHINE, Migration, Selection};
use crate::pipelines::work::{commands, machines, operations::source::Env, tables::ledger::Entry};

pub(super) async fn reset(store: &Store, ids: &[i64], state: &str) -> Result<()> {
    for some in ids.chunks(10_000) {
        store
            .change(&Filter::machine(MACHINE).with_ids(some.to_vec()), &Change::Reset(state.into()))
            .await?;
    }
    Ok(())
}

pub(super) async fn recheck(selection: Selection, context: &CommandContext) -> Result<ExitCode> {
    let store = context.existing_store().await?;
    let filter = selection.filter(&store).await?;
    let is_deposited = |item: &ItemRow| {
        item.state == machines::VERIFY_STATE
            || (item.status == Status::Finished && item.state != "rejected")
    };
    let ids: Vec<i64> = commands::items(&store, &filter)
        .try_filter_map(async |item| Ok(is_deposited(&item).then_some(item.id)))
        .try_collect()
        .await?;
    reset(&store, &ids, machines::VERIFY_STATE).await?;
    context
        .work_on(
            MACHINE,
            &format!("Checking {} again.", counted(ids.len(), "work")),
            json!({}),
            ids,
        )
        .await
}

async fn item(store: &Store, pid: &str) -> Result<(ItemRow, Env)> {
    let item = store
        .item(MACHINE, pid)
        .await?
        .with_context(|| format!("there is no work {pid:?}; submit its bag first"))?;
    let env = serde_json::from_str(item.env.get())
        .with_context(|| format!("the env of {pid} cannot be read; submit its bag again"))?;
    Ok((item, env))
}

pub(super) async fn adopt(
    migration: &Migration,
    pid: &str,
    id: &str,
    context: &CommandContext,
) -> Result<ExitCode> {
    let store = context.existing_store().await?;
    let target = migration.target.name();
    ensure!(
        migration.target.is_slow(),
        "{target} names each work by its pid, so there is nothing to adopt"
    );
    ensure!(
        !id.is_empty() && !id.contains(['/', '?']),
        "give the work's id alone, which is the last part of its address"
    );
    let (item, env) = item(&store, pid).await?;
    let query = sqlx::query_scalar(
        "SELECT pid FROM stepwell.works WHERE target = $1 AND repository_id = $2 AND pid <> $3",
    );
    if let Some(other) = query.bind(&target).bind(id).bind(pid).fetch_optional(&store).await? {
        let other: String = other;
        return Err(anyhow!("{id} is the work {other} already"));
    }
    let adopted = async {
        let mut entry = Entry::load(&store, &migration.target.name(), pid).await?;
        migration.target.adopt(&mut entry, env.model.as_deref().unwrap_or_default(), id).await?;
        entry.save(&store).await
    };
    adopted.await.map_err(StepError::into_error)?;
    reset(&store, &[item.id], "validate").await?;
    context
        .work_on(MACHINE, &format!("{pid} is now {id} in {target}."), json!({}), vec![item.id])
        .await
}

/// Unlike a reset, it also reaches a work whose item was pruned.
pub(super) async fn reject(pids: &[String], context: &CommandContext) -> Result<ExitCode> {
    let store = context.existing_store().await?;
    let unknown = sqlx::query_scalar(
        r#"SELECT asked FROM unnest($2::text[]) asked
           WHERE NOT EXISTS (SELECT FROM stepwell.items WHERE machine = $1
           AND key = asked COLLATE "C")
               AND NOT EXISTS (SELECT FROM stepwell.works WHERE pid = asked COLLATE "C")"#,
    );
    let unknown: Option<String> = unknown.bind(MACHINE).bind(pids).fetch_optional(&store).await?;
    if let Some(pid) = unknown {
        bail!("there is no work {pid:?}, and nothing was changed; see: stepwell works report");
    }
    let query = sqlx::query_scalar(
        "INSERT INTO stepwell.items (machine, key, state) SELECT DISTINCT $1, unnest($2::text[]),
         'rejected'
         ON CONFLICT (machine, key) DO UPDATE SET state = excluded.state RETURNING id",
    );
    let mut transaction = store.begin().await?;
    let ids: Vec<i64> = query.bind(MACHINE).bind(pids).fetch_all(&mut *transaction).await?;
    transaction.commit().await?;
    context
        .work_on(MACHINE, &format!("Rejecting {}.", counted(ids.len(), "work")), json!({}), ids)
        .await
}

pub(super) async fn readmit(pids: &[String], context: &CommandContext) -> Result<ExitCode> {
    let store = context.existing_store().await?;
    let mut ids = Vec::new();
    for pid in pids {
        let (item, _) = item(&store, pid).await?;
        // Its env may have been redacted.
        let is_rejected = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM stepwell.work_orders WHERE pid = $1
             AND orders ? 'rejected_by')",
        );
        let is_rejected: bool = is_rejected.bind(pid).fetch_one(&store).await?;
        ensure!(is_rejected, "nobody has set {pid} to rejected; see: stepwell why work {pid}");
        ids.push(item.id);
    }
    let query = sqlx::query(
        r#"UPDATE stepwell.items SET state = 'validate', status = 'ready', env = env - 'closing'
         || '{"rejected_by": null}'
           WHERE id = ANY ($1)"#,
    );
    let mut transaction = store.begin().await?;
    query.bind(&ids).execute(&mut *transaction).await?;
    transaction.commit().await?;
    context
        .work_on(MACHINE, &format!("Readmitted {}.", counted(ids.len(), "work")), json!({}), ids)
        .await
}

pub(super) async fn leave_out(
    parent: &str,
    mut children: Vec<String>,
    context: &CommandContext,
) -> Result<ExitCode> {
    let store = context.existing_store().await?;
    let (item, env) = item(&store, parent).await?;
    let members = env.members.unwrap_or_default();
    if let Some(stranger) = children.iter().find(|child| !members.contains(child)) {
        return Err(stepwell::Mistake::unknown(
            &format!("member of {parent} named"),
            stranger,
            members.iter().take(50).map(String::as_str),
        )
        .into());
    }
    children.extend(env.left_out.filter(|_| !children.is_empty()).into_iter().flatten());
    children.sort();
    children.dedup();
    store.merge_env(item.id, &json!({ "left_out": children })).await?;
    if ["children", "link", machines::VERIFY_STATE, "done"].contains(&item.state.as_str()) {
        reset(&store, &[item.id], "children").await?;
    }
    context
        .work_on(
            MACHINE,
            &format!("{parent} goes on without {}.", counted(children.len(), "member")),
            json!({}),
            vec![item.id],
        )
        .await
}
