//! What an operator does to a dossier. Each is one transaction, and returns the item that carries
//! it on to the store and the indexes. The tables' triggers do the purging.

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgTransaction};
use stepwell::{Mistake, NewItem, StepError, Store, text::plain};

use crate::pipelines::dossier::{
    formats::inspection::Kind,
    machines::{MACHINE, PUBLICATION, SYNC},
    tables::{events, proposal::named, terms},
};

#[derive(Clone, Copy, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Reason {
    DataInDocument,
    DataInFile,
    SuspendedDocument,
    UnreadableDocument,
    IncorrectAttachment,
}

/// What an act leaves to do and to tell.
#[derive(Default)]
pub(crate) struct Done {
    pub items: Vec<i64>,
    /// A sentence for each purged file that another document has too.
    pub twins: Vec<String>,
}

impl Done {
    pub fn news(&self, sentence: String) -> String {
        Vec::from_iter([sentence].into_iter().chain(self.twins.iter().cloned())).join("\n")
    }
}

/// For the record that the tables' triggers keep of this transaction.
pub(super) async fn explain(transaction: &mut PgConnection, why: &str) -> sqlx::Result<()> {
    let query = sqlx::query("SELECT set_config('stepwell.explanation', $1, true)");
    query.bind(plain(why)).execute(transaction).await.map(drop)
}

pub(super) async fn record(transaction: &mut PgTransaction<'_>, action: &str) -> sqlx::Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.audit (actor, action, machine) VALUES (stepwell.actor(), $1, $2)",
    );
    query.bind(action).bind(MACHINE).execute(&mut **transaction).await.map(drop)
}

pub(super) async fn finish(
    mut transaction: PgTransaction<'_>,
    verb: &str,
    action: String,
) -> Result<Done> {
    record(&mut transaction, &action).await?;
    let items = stepwell::submit(&mut *transaction, &[sync_item(verb)]).await?;
    let items = items.iter().map(|item| item.id).collect();
    let twins = events::twins(&mut transaction).await?;
    transaction.commit().await?;
    Ok(Done { items, twins })
}

/// Deletes the item that would publish a scheduled dossier.
pub(super) async fn forget_plan(transaction: &mut PgConnection, key: &str) -> sqlx::Result<()> {
    let query = sqlx::query("DELETE FROM stepwell.items WHERE (machine, key) = ($1, $2)");
    query.bind(PUBLICATION).bind(key).execute(transaction).await.map(drop)
}

pub(crate) fn kinds_named(kinds: &[Kind]) -> String {
    if kinds.is_empty() {
        "all findings".into()
    } else {
        Vec::from_iter(kinds.iter().map(|kind| kind.name())).join(", ")
    }
}

/// The numbers of the documents that these numbers or IDs name, or with none, of all.
pub(crate) async fn resolve(store: &Store, dossier: &str, names: &[String]) -> Result<Vec<String>> {
    let query = sqlx::query_as(
        "SELECT number, facts ->> 'id' FROM stepwell.dossier_documents WHERE dossier = $1
         ORDER BY number",
    );
    let known: Vec<(String, String)> =
        query.persistent(false).bind(dossier).fetch_all(store).await?;
    if names.is_empty() {
        return Ok(known.into_iter().map(|(number, _)| number).collect());
    }
    let number = |name: &String| {
        let mut found = known.iter().filter(|(number, id)| {
            [number, id].iter().any(|known| known.eq_ignore_ascii_case(name.trim()))
        });
        match (found.next(), found.next()) {
            (Some((number, _)), None) => Ok(number.clone()),
            (Some((one, _)), Some((other, _))) => {
                Err(Mistake::new(format!("{name} fits {one} and {other}; give the whole number")))
            }
            (None, _) => Err(Mistake::new(format!(
                "{dossier} has no document {name:?}; nothing was changed"
            ))),
        }
    };
    Ok(names.iter().map(number).collect::<Result<_, _>>()?)
}

pub(crate) async fn edit(
    store: &Store,
    key: &str,
    title: Option<&str>,
    summary: Option<&str>,
) -> Result<()> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query(
        "UPDATE stepwell.dossiers SET title = coalesce($2, title), summary = coalesce($3, summary)
         WHERE key = $1",
    );
    query
        .bind(key)
        .bind(title.map(plain))
        .bind(summary.map(|text| Vec::from_iter(text.lines().map(plain)).join("\n")))
        .execute(&mut *transaction)
        .await?;
    record(&mut transaction, &format!("edited the dossier {key}")).await?;
    transaction.commit().await?;
    terms::fill(store).await.map_err(StepError::into_error)
}

pub(crate) async fn withdraw(
    store: &Store,
    numbers: &[String],
    reason: Reason,
    explanation: &str,
) -> Result<Done> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query(
        "UPDATE stepwell.dossier_documents
         SET withdrawal = jsonb_build_object('reason', $2, 'explanation', $3, 'by',
             stepwell.actor(), 'at', now())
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

/// Lets these documents' files through in spite of the findings of these kinds, or with none, of
/// all that hold them and of not having been read. With `content`, it is only for that file.
/// Returns the documents that it changed.
pub(crate) async fn release(
    store: &Store,
    numbers: &[String],
    kinds: &[Kind],
    content: Option<&str>,
    explanation: &str,
) -> Result<(Vec<String>, Done)> {
    let which = kinds_named(kinds);
    let kinds: Vec<String> = kinds.iter().map(|kind| kind.name()).collect();
    let mut transaction = store.begin().await?;
    explain(&mut transaction, explanation).await?;
    let unread = sqlx::query_scalar(
        "WITH cleared AS (
             UPDATE stepwell.dossier_contents c SET is_cleared = true FROM stepwell.dossier_report r
             WHERE r.number = c.document AND c.document = ANY ($1) AND (c.id = $3 OR $3 IS NULL)
                 AND is_stored AND NOT is_cleared AND findings IS NOT NULL
                 AND (is_complete OR r.status = 'failed')
                 AND ($2::text[] = '{}' OR 'not_inspected' = ANY ($2))
             RETURNING dossier, number)
         INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
         SELECT stepwell.actor(), dossier, number, 'released',
             concat_ws(': ', 'unread', nullif(current_setting('stepwell.explanation'), ''))
         FROM cleared RETURNING document",
    );
    let held = sqlx::query_scalar(
        "UPDATE stepwell.dossier_contents c
         SET released = released || ARRAY(SELECT kind FROM unnest(h.kinds) kind
         WHERE kind = ANY ($2) OR $2 = '{}')
         FROM stepwell.dossier_holds h
         WHERE h.content = c.id AND c.document = ANY ($1) AND (c.id = $3 OR $3 IS NULL)
             AND (h.kinds && $2 OR ($2 = '{}' AND h.kinds <> '{}'))
         RETURNING c.document",
    );
    let mut released: Vec<String> = Vec::new();
    for query in [held, unread] {
        let query = query.persistent(false).bind(numbers).bind(&kinds).bind(content);
        released.append(&mut query.fetch_all(&mut *transaction).await?);
    }
    released.sort();
    released.dedup();
    if released.is_empty() {
        return Err(Mistake::new(match content {
            Some(_) => "its file has been replaced or released since you saw it; look at it again",
            None => "none of these documents is held for that; nothing was changed",
        })
        .into());
    }
    let done =
        finish(transaction, "release", format!("released {} from {which}", named(&released)))
            .await?;
    Ok((released, done))
}

pub(crate) async fn remove(store: &Store, numbers: &[String]) -> Result<Done> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query("DELETE FROM stepwell.dossier_documents WHERE number = ANY ($1)");
    query.persistent(false).bind(numbers).execute(&mut *transaction).await?;
    finish(transaction, "remove", format!("removed {}", named(numbers))).await
}

pub(crate) async fn remove_dossier(store: &Store, key: &str) -> Result<Done> {
    let mut transaction = store.begin().await?;
    forget_plan(&mut transaction, key).await?;
    sqlx::query("DELETE FROM stepwell.dossiers WHERE key = $1")
        .bind(key)
        .execute(&mut *transaction)
        .await?;
    sqlx::query("DELETE FROM stepwell.items WHERE (machine, key) = ($1, $2)")
        .bind(MACHINE)
        .bind(key)
        .execute(&mut *transaction)
        .await?;
    finish(transaction, "remove", format!("removed the dossier {key}")).await
}

/// For a change that no step follows up. It is nobody's child, so that no cancel reaches a purge.
pub(crate) fn sync_item(why: &str) -> NewItem {
    let time = chrono::Utc::now().format("%Y%m%d-%H%M%S");
    NewItem::new(SYNC, format!("{why}-{time}-{:04x}", fastrand::u16(..)))
}
