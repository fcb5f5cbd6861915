//! `stepwell works recheck`, `adopt`, `readmit` and `leave-out`. Each changes items, and then works on them.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use serde_json::json;
use stepwell::{
    StepError, Store,
    cli::{Launch, counted},
    store::{Change, Filter, ItemRow, Status},
};

use super::{
    super::{Entry, source::Env, verify},
    MACHINE, Migration, Selection,
};

pub(super) async fn reset(store: &Store, ids: &[i64], state: &str) -> Result<()> {
    for some in ids.chunks(10_000) {
        store.change(&Filter { ids: some.into(), ..Filter::machine(MACHINE) }, &Change::Reset(state.into())).await?;
    }
    Ok(())
}

pub(super) async fn recheck(selection: Selection, launch: &Launch) -> Result<ExitCode> {
    let store = launch.existing_store().await?;
    let filter = selection.filter(&store).await?;
    let is_deposited =
        |item: &ItemRow| item.state == verify::STATE || (item.status == Status::Finished && item.state != "rejected");
    let ids: Vec<i64> = super::items(&store, &filter)
        .try_filter_map(async |item| Ok(is_deposited(&item).then_some(item.id)))
        .try_collect()
        .await?;
    reset(&store, &ids, verify::STATE).await?;
    launch.work_on(MACHINE, &format!("Checking {} again.", counted(ids.len(), "work")), json!({}), ids).await
}

async fn item(store: &Store, pid: &str) -> Result<(ItemRow, Env)> {
    let item =
        store.item(MACHINE, pid).await?.with_context(|| format!("there is no work {pid:?}; submit its bag first"))?;
    let env = serde_json::from_str(item.env.get())
        .with_context(|| format!("the env of {pid} cannot be read; submit its bag again"))?;
    Ok((item, env))
}

pub(super) async fn adopt(migration: &Migration, pid: &str, id: &str, launch: &Launch) -> Result<ExitCode> {
    let (store, target) = (launch.existing_store().await?, migration.target.name());
    ensure!(migration.target.is_slow(), "{target} names each work by its pid, so there is nothing to adopt");
    ensure!(
        !id.is_empty() && !id.contains(['/', '?']),
        "give the work's id alone, which is the last part of its address"
    );
    let (item, env) = item(&store, pid).await?;
    let query =
        sqlx::query_scalar("SELECT pid FROM stepwell.works WHERE target = $1 AND repository_id = $2 AND pid <> $3");
    if let Some(other) = query.bind(&target).bind(id).bind(pid).fetch_optional(&store).await? {
        let other: String = other;
        return Err(anyhow!("{id} is the work {other} already"));
    }
    let adopted = async {
        let mut entry = Entry::load(&store, &*migration.target, pid).await?;
        migration.target.adopt(&mut entry, env.model.as_deref().unwrap_or_default(), id).await?;
        entry.save(&store).await
    };
    adopted.await.map_err(StepError::into_error)?;
    reset(&store, &[item.id], "validate").await?;
    launch.work_on(MACHINE, &format!("{pid} is now {id} in {target}."), json!({}), vec![item.id]).await
}

pub(super) async fn readmit(pids: &[String], launch: &Launch) -> Result<ExitCode> {
    let store = launch.existing_store().await?;
    let mut ids = Vec::new();
    for pid in pids {
        let (item, env) = item(&store, pid).await?;
        ensure!(env.rejected_by.is_some(), "nobody has set {pid} to rejected; see: stepwell why work {pid}");
        ids.push(item.id);
    }
    let query = sqlx::query(
        "UPDATE stepwell.items SET state = 'validate', status = 'ready', env = env - 'rejected_by' - 'closing'
         WHERE id = ANY ($1)",
    );
    let mut transaction = store.begin().await?;
    query.bind(&ids).execute(&mut *transaction).await?;
    transaction.commit().await?;
    launch.work_on(MACHINE, &format!("Readmitted {}.", counted(ids.len(), "work")), json!({}), ids).await
}

pub(super) async fn leave_out(parent: &str, mut children: Vec<String>, launch: &Launch) -> Result<ExitCode> {
    let store = launch.existing_store().await?;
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
    if ["children", "link", verify::STATE, "done"].contains(&item.state.as_str()) {
        reset(&store, &[item.id], "children").await?;
    }
    launch
        .work_on(
            MACHINE,
            &format!("{parent} goes on without {}.", counted(children.len(), "member")),
            json!({}),
            vec![item.id],
        )
        .await
}
