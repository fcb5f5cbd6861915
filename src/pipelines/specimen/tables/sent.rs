//! What was last passed on of each specimen.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, Result, types::Json};
use stepwell::Store;

use crate::pipelines::specimen::{formats::digest::Digest, machines::MACHINE};

#[derive(sqlx::FromRow)]
pub(crate) struct Sent {
    subject: Digest,
    pub item_id: i64,
    /// False from the verdict until the broker, or the disk, has it.
    pub is_confirmed: bool,
    #[sqlx(json)]
    pub snapshot: Snapshot,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// Of its original and its set of media.
    pub specimen: Digest,
    pub media: BTreeSet<Digest>,
    /// The last event that went on whole.
    pub whole_item_id: i64,
    /// For each media original that differed from the stored one.
    pub offered: BTreeMap<Digest, Offer>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    /// The row's, when it was last sent.
    pub last_checked: DateTime<Utc>,
    /// How often the processor has since checked the row and left its original.
    pub answers: u8,
}

pub(crate) async fn find(store: &Store, subjects: Vec<Digest>) -> Result<HashMap<Digest, Sent>> {
    // Planned each time: a plan made while the table was empty would scan it once it is full.
    let query = sqlx::query_as("SELECT * FROM stepwell.specimen_sent WHERE subject = ANY ($1)")
        .persistent(false);
    let rows: Vec<Sent> = query.bind(subjects).fetch_all(store).await?;
    Ok(rows.into_iter().map(|sent| (sent.subject, sent)).collect())
}

/// The groups in which an event may yet be retried.
pub(crate) async fn with_stragglers(store: &Store, groups: Vec<&str>) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT DISTINCT group_key::text FROM stepwell.items WHERE machine = $1
         AND status IN ('failed', 'cancelled') AND group_key = ANY ($2)",
    );
    query.persistent(false).bind(MACHINE).bind(groups).fetch_all(store).await
}

/// Each row has a subject, an item, whether nothing is left to send, and the snapshot.
pub(crate) async fn note(
    connection: &mut PgConnection,
    rows: Vec<(Digest, i64, bool, Snapshot)>,
) -> Result<()> {
    let (subjects, ids, confirms, snapshots): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows
        .into_iter()
        .map(|(subject, id, is_confirmed, snapshot)| (subject, id, is_confirmed, Json(snapshot)))
        .collect();
    let query = sqlx::query(
        "INSERT INTO stepwell.specimen_sent AS sent
         SELECT DISTINCT ON (subject) * FROM unnest($1, $2, $3, $4) given (subject, item_id)
         ORDER BY subject, item_id DESC
         ON CONFLICT (subject) DO UPDATE
         SET (item_id, is_confirmed, snapshot) = (excluded.item_id, excluded.is_confirmed,
             excluded.snapshot)
         WHERE sent.item_id <= excluded.item_id",
    );
    query
        .bind(subjects)
        .bind(ids)
        .bind(confirms)
        .bind(snapshots)
        .execute(connection)
        .await
        .map(drop)
}

pub(crate) async fn confirm(
    store: &Store,
    subjects: Vec<Digest>,
    item_ids: Vec<i64>,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.specimen_sent SET is_confirmed = true WHERE subject = ANY ($1)
         AND item_id = ANY ($2)",
    );
    query.persistent(false).bind(subjects).bind(item_ids).execute(store).await.map(drop)
}

/// By source system, where the empty name means all: the last item before everything was asked for.
pub(crate) async fn resends(store: &Store) -> Result<HashMap<String, i64>> {
    Ok(sqlx::query_as("TABLE stepwell.specimen_resends")
        .fetch_all(store)
        .await?
        .into_iter()
        .collect())
}

pub(crate) async fn ask_for_all(store: &Store, source: &str) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.specimen_resends VALUES ($1, stepwell.specimen_horizon())
         ON CONFLICT (source) DO UPDATE SET after_item_id = excluded.after_item_id",
    );
    query.bind(source).execute(store).await.map(drop)
}
