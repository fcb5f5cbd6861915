//! What was last said of each media object, by whichever specimen.
//!
//! Events of different specimens are not kept in order. So `compare` notes its event before it
//! looks at what was passed on, and commits what it passes on before `publish` looks for later
//! events. Of a change and its undoing, at least one then sees the other: the undoing goes on too,
//! or the change stays back.

use std::collections::HashMap;

use sqlx::{PgConnection, Result};
use stepwell::{StepResult, Store};

use crate::pipelines::specimen::formats::{digest::Digest, event::Mention};

/// Versions by subject.
pub(crate) type Passed = HashMap<Digest, Digest>;

#[derive(sqlx::FromRow)]
pub(crate) struct Latest {
    subject: Digest,
    pub item_id: i64,
    pub version: Digest,
}

/// Notes each item's media, and returns what was last passed on of them.
pub(crate) async fn note_seen(store: &Store, mentions: Vec<(i64, Mention)>) -> Result<Passed> {
    let (subjects, ids, versions): (Vec<_>, Vec<_>, Vec<_>) =
        mentions.into_iter().map(|(id, mention)| (mention.subject, id, mention.version)).collect();
    // In one order, since batches that share an image would otherwise deadlock.
    let query = sqlx::query_as(
        "WITH noted AS (
             INSERT INTO stepwell.specimen_media AS known
             SELECT DISTINCT ON (subject) * FROM unnest($1, $2, $3) given (subject, item_id)
             ORDER BY subject, item_id DESC
             ON CONFLICT (subject) DO UPDATE SET item_id = greatest(known.item_id,
                 excluded.item_id),
                 version = CASE WHEN known.item_id > excluded.item_id THEN known.version
                 ELSE excluded.version END
             RETURNING subject, passed)
         SELECT * FROM noted WHERE passed IS NOT NULL",
    );
    let rows: Vec<(Digest, Digest)> =
        query.bind(subjects).bind(ids).bind(versions).fetch_all(store).await?;
    Ok(rows.into_iter().collect())
}

pub(crate) async fn note_passed(connection: &mut PgConnection, passed: Passed) -> Result<()> {
    if passed.is_empty() {
        return Ok(());
    }
    let (subjects, versions): (Vec<_>, Vec<_>) = passed.into_iter().collect();
    let query = sqlx::query(
        "INSERT INTO stepwell.specimen_media
         SELECT subject, 0, version, version FROM unnest($1, $2) given (subject, version)
         ORDER BY subject
         ON CONFLICT (subject) DO UPDATE SET passed = excluded.passed",
    );
    query.bind(subjects).bind(versions).execute(connection).await.map(drop)
}

/// The next event that has one of these media objects passes it on, whatever its version.
pub(crate) async fn unsettle(store: &Store, subjects: Vec<Digest>) -> StepResult<()> {
    if subjects.is_empty() {
        return Ok(());
    }
    let no_version = Digest::of(["unsettled"]);
    let mut transaction = store.begin().await?;
    note_passed(
        &mut transaction,
        subjects.into_iter().map(|subject| (subject, no_version)).collect(),
    )
    .await?;
    Ok(transaction.commit().await?)
}

pub(crate) async fn latest(
    store: &Store,
    subjects: Vec<Digest>,
) -> Result<HashMap<Digest, Latest>> {
    let query = sqlx::query_as("SELECT * FROM stepwell.specimen_media WHERE subject = ANY ($1)")
        .persistent(false);
    let rows: Vec<Latest> = query.bind(subjects).fetch_all(store).await?;
    Ok(rows.into_iter().map(|row| (row.subject, row)).collect())
}
