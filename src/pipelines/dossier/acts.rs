//! What an operator does to a dossier. Each is one transaction, and returns the item that carries it
//! on to the store and the indexes. The tables' triggers do the purging.

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use sqlx::PgTransaction;
use stepwell::{
    Mistake, Store,
    cli::{counted, plain},
};

use super::{MACHINE, sync};

#[derive(Clone, Copy, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(super) enum Reason {
    DataInDocument,
    DataInFile,
    SuspendedDocument,
    UnreadableDocument,
    IncorrectAttachment,
}

async fn record(transaction: &mut PgTransaction<'_>, action: &str) -> sqlx::Result<()> {
    let query = sqlx::query("INSERT INTO stepwell.audit (actor, action) VALUES (stepwell.actor(), $1)");
    query.bind(action).execute(&mut **transaction).await.map(drop)
}

async fn finish(mut transaction: PgTransaction<'_>, verb: &str, action: String) -> Result<Vec<i64>> {
    record(&mut transaction, &action).await?;
    let items = sync::submit(&mut transaction, verb).await?;
    transaction.commit().await?;
    Ok(items)
}

pub(super) fn named(numbers: &[String]) -> String {
    if numbers.len() <= 10 { numbers.join(", ") } else { counted(numbers.len(), "document") }
}

/// The numbers of the documents that these numbers or IDs name, or with none, of all.
pub(super) async fn resolve(store: &Store, dossier: &str, names: &[String]) -> Result<Vec<String>> {
    let query = sqlx::query_as(
        "SELECT number, facts ->> 'id' FROM stepwell.dossier_documents WHERE dossier = $1 ORDER BY number",
    );
    let known: Vec<(String, String)> = query.persistent(false).bind(dossier).fetch_all(store).await?;
    if names.is_empty() {
        return Ok(known.into_iter().map(|(number, _)| number).collect());
    }
    let number = |name: &String| {
        let mut found = known
            .iter()
            .filter(|(number, id)| [number, id].iter().any(|known| known.eq_ignore_ascii_case(name.trim())));
        match (found.next(), found.next()) {
            (Some((number, _)), None) => Ok(number.clone()),
            (Some((one, _)), Some((other, _))) => {
                Err(Mistake::new(format!("{name} fits {one} and {other}; give the whole number")))
            }
            (None, _) => Err(Mistake::new(format!("{dossier} has no document {name:?}; nothing was changed"))),
        }
    };
    Ok(names.iter().map(number).collect::<Result<_, _>>()?)
}

pub(super) async fn edit(store: &Store, key: &str, title: Option<&str>, summary: Option<&str>) -> Result<()> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query(
        "UPDATE stepwell.dossiers SET title = coalesce($2, title), summary = coalesce($3, summary) WHERE key = $1",
    );
    query.bind(key).bind(title.map(plain)).bind(summary.map(plain)).execute(&mut *transaction).await?;
    record(&mut transaction, &format!("edited the dossier {key}")).await?;
    Ok(transaction.commit().await?)
}

pub(super) async fn publish(store: &Store, key: &str) -> Result<Vec<i64>> {
    if super::proposal::pending(store, key).await?.is_some() {
        return Err(Mistake::new(format!(
            "{key} has a new inventory, which may close some rows; approve or reject it first"
        ))
        .into());
    }
    let mut transaction = store.begin().await?;
    let query = sqlx::query("UPDATE stepwell.dossiers SET published_at = coalesce(published_at, now()) WHERE key = $1");
    query.bind(key).execute(&mut *transaction).await?;
    finish(transaction, "publish", format!("published the dossier {key}")).await
}

pub(super) async fn withdraw(store: &Store, numbers: &[String], reason: Reason, explanation: &str) -> Result<Vec<i64>> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query(
        "UPDATE stepwell.dossier_documents
         SET withdrawal = jsonb_build_object('reason', $2, 'explanation', $3, 'by', stepwell.actor(), 'at', now())
         WHERE number = ANY ($1)",
    );
    query
        .persistent(false)
        .bind(numbers)
        .bind(sqlx::types::Json(reason))
        .bind(plain(explanation))
        .execute(&mut *transaction)
        .await?;
    finish(transaction, "withdraw", format!("withdrew {}", named(numbers))).await
}

pub(super) async fn remove(store: &Store, numbers: &[String]) -> Result<Vec<i64>> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query("DELETE FROM stepwell.dossier_documents WHERE number = ANY ($1)");
    query.persistent(false).bind(numbers).execute(&mut *transaction).await?;
    finish(transaction, "remove", format!("removed {}", named(numbers))).await
}

pub(super) async fn remove_dossier(store: &Store, key: &str) -> Result<Vec<i64>> {
    let mut transaction = store.begin().await?;
    sqlx::query("DELETE FROM stepwell.dossiers WHERE key = $1").bind(key).execute(&mut *transaction).await?;
    sqlx::query("DELETE FROM stepwell.items WHERE (machine, key) = ($1, $2)")
        .bind(MACHINE)
        .bind(key)
        .execute(&mut *transaction)
        .await?;
    finish(transaction, "remove", format!("removed the dossier {key}")).await
}
