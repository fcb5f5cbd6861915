//! The pipeline's SQL.

use chrono::{DateTime, NaiveDate, Utc};
use serde_json::Value;
use sqlx::{PgConnection, Result, types::Json};
use stepwell::Store;

use crate::pipelines::zenodo::{
    formats::record::{Id, Record},
    machines::{DAY_MACHINE, RECORD_MACHINE},
};

/// The reasons for a withdrawal that are less sure than a tombstone.
pub(super) const NOT_FOUND: &str = "not found";
pub(super) const NOT_PUBLIC: &str = "no longer public";
pub(super) const NO_MATCH: &str = "no longer matches the query";

/// Keeps whichever is newer of what is stored and what is given. A withdrawn record comes back
/// by being listed, but one with a tombstone only if it was saved again: the search lags behind a
/// deletion.
pub(super) async fn put(
    store: &Store,
    day: NaiveDate,
    matched: &str,
    records: &[Record],
) -> Result<()> {
    let query = sqlx::query(
        "WITH given AS (
             SELECT DISTINCT ON (id) *
             FROM jsonb_populate_recordset(NULL::stepwell.zenodo_records, $2)
             ORDER BY id, modified DESC
         ), listed AS (
             INSERT INTO stepwell.zenodo_listings SELECT $1, id FROM given
             WHERE (modified AT TIME ZONE 'UTC')::date = $1 ON CONFLICT DO NOTHING)
         INSERT INTO stepwell.zenodo_records AS r
         SELECT id, concept, is_last, created, modified, doi, doi_url, title, publication_date,
             description, access_right,
             creators, keywords, language, license, resource_type, locations, NULL, NULL, NULL,
                 $1, clock_timestamp(), $4
         FROM given
         ON CONFLICT (id) DO UPDATE SET (
             concept, is_last, created, modified, doi, doi_url, title, publication_date,
                 description, access_right, creators,
             keywords, language, license, resource_type, locations, dublin_core, withdrawn_at,
                 withdrawn_why, seen_on, changed_at,
             query
         ) = (
             SELECT concept, is_last, created, modified, doi, doi_url, title, publication_date,
                 description, access_right,
                 creators, keywords, language, license, resource_type, locations, dublin_core,
                     withdrawn_at, withdrawn_why,
                 seen_on, changed_at, query
             FROM (SELECT excluded.*) newer)
         WHERE excluded.modified > r.modified OR (excluded.modified = r.modified
         AND r.withdrawn_why = ANY ($3))",
    );
    query
        .bind(day)
        .bind(Json(records))
        .bind([NOT_FOUND, NOT_PUBLIC, NO_MATCH])
        .bind(matched)
        .execute(store)
        .await
        .map(drop)
}

/// The item key and env of each record from this span that lacks its Dublin Core, and that no item
/// is fetching.
pub(super) async fn unfetched(
    store: &Store,
    from: DateTime<Utc>,
    to: DateTime<Utc>,
) -> Result<Vec<(String, Value)>> {
    let query = sqlx::query_as(
        r#"SELECT key, jsonb_build_object('id', id, 'stored_at', changed_at)
         FROM stepwell.zenodo_records,
               LATERAL (SELECT id || to_char(modified AT TIME ZONE 'UTC',
                   '@YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS key) named
           WHERE modified >= $1 AND modified < $2 AND dublin_core IS NULL AND withdrawn_at IS NULL
               AND NOT EXISTS (
                   SELECT FROM stepwell.items i
                   WHERE i.machine = $3 AND i.key = named.key COLLATE "C"
                   AND i.status <> 'finished' OFFSET 0)
           ORDER BY modified"#,
    );
    query.persistent(false).bind(from).bind(to).bind(RECORD_MACHINE).fetch_all(store).await
}

/// The record's `modified`, if its Dublin Core is still to be fetched.
pub(super) async fn lacks_dublin_core(store: &Store, id: &Id) -> Result<Option<DateTime<Utc>>> {
    let query = "SELECT modified FROM stepwell.zenodo_records WHERE id = $1
        AND dublin_core IS NULL AND withdrawn_at IS NULL";
    sqlx::query_scalar(query).bind(id).fetch_optional(store).await
}

pub(super) async fn store_dublin_core(
    connection: &mut PgConnection,
    id: &Id,
    modified: DateTime<Utc>,
    xml: &str,
) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.zenodo_records SET dublin_core = $3 WHERE id = $1 AND modified = $2",
    );
    query.bind(id).bind(modified).bind(xml).execute(connection).await.map(drop)
}

/// Returns the record that now stands for its concept, if any does.
pub(super) async fn withdraw(store: &Store, id: &Id, why: &str) -> Result<Option<Id>> {
    let query = sqlx::query(
        "UPDATE stepwell.zenodo_records SET withdrawn_at = now(), withdrawn_why = $2,
         changed_at = clock_timestamp()
         WHERE id = $1 AND withdrawn_at IS NULL",
    );
    query.bind(id).bind(why).execute(store).await?;
    let query = "SELECT c.id FROM stepwell.zenodo_current c
        JOIN stepwell.zenodo_records gone USING (concept) WHERE gone.id = $1";
    sqlx::query_scalar(query).bind(id).fetch_optional(store).await
}

/// Every version, or an earlier one would take the latest's place.
pub(super) async fn withdraw_concept(store: &Store, concept: &Id, why: &str) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.zenodo_records SET withdrawn_at = now(), withdrawn_why = $2,
         changed_at = clock_timestamp()
         WHERE concept = $1 AND withdrawn_at IS NULL",
    );
    query.bind(concept).bind(why).execute(store).await.map(drop)
}

/// The record's `modified`, and the query that it was last known to match.
pub(super) async fn last_match(
    store: &Store,
    id: &Id,
) -> Result<Option<(DateTime<Utc>, Option<String>)>> {
    let query = sqlx::query_as("SELECT modified, query FROM stepwell.zenodo_records WHERE id = $1");
    query.bind(id).fetch_optional(store).await
}

pub(super) async fn note_match(store: &Store, id: &Id, matched: &str) -> Result<()> {
    let query = sqlx::query("UPDATE stepwell.zenodo_records SET query = $2 WHERE id = $1");
    query.bind(id).bind(matched).execute(store).await.map(drop)
}

/// Whether a version of the concept was created at that instant.
pub(super) async fn has_version(
    store: &Store,
    concept: &Id,
    created: Option<DateTime<Utc>>,
) -> Result<bool> {
    let query = "SELECT EXISTS (
        SELECT FROM stepwell.zenodo_records WHERE concept = $1 AND created = $2)";
    sqlx::query_scalar(query).bind(concept).bind(created).fetch_one(store).await
}

/// Whether there are current records, and all are known to match the query.
pub(super) async fn has_settled_on(store: &Store, matched: &str) -> Result<bool> {
    let query = "SELECT coalesce(bool_and(query IS NOT DISTINCT FROM $1), false)
        FROM stepwell.zenodo_current";
    sqlx::query_scalar(query).bind(matched).fetch_one(store).await
}

/// The records most worth asking after. First come versions that have given way to an earlier one,
/// as only a deletion makes them do. Young records are deleted far more often than old ones, so
/// they come round sooner.
pub(super) async fn to_recheck(store: &Store, day: NaiveDate, limit: u32) -> Result<Vec<Id>> {
    let query = sqlx::query_scalar(
        "SELECT r.id FROM stepwell.zenodo_current c JOIN stepwell.zenodo_records r USING (concept)
         WHERE (r.id = c.id OR r.created > c.created) AND r.withdrawn_at IS NULL AND r.seen_on < $1
         ORDER BY r.id = c.id,
             ($1 - r.seen_on) / sqrt(greatest($1 - r.created::date, 0) + 7) DESC, r.id
         LIMIT $2",
    );
    query.bind(day).bind(i64::from(limit)).fetch_all(store).await
}

/// The id and concept of a few other records that were there not long ago.
pub(super) async fn controls(store: &Store, except: Option<&Id>) -> Result<Vec<(Id, Id)>> {
    let query = "SELECT id, concept FROM stepwell.zenodo_current WHERE id IS DISTINCT FROM $1
        ORDER BY seen_on DESC, random() LIMIT 5";
    sqlx::query_as(query).bind(except).fetch_all(store).await
}

pub(super) async fn mark_seen(store: &Store, id: &Id, day: NaiveDate) -> Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.zenodo_records SET seen_on = greatest(seen_on, $2) WHERE id = $1",
    );
    query.bind(id).bind(day).execute(store).await.map(drop)
}

/// The key of the last scheduled run before `day`.
pub(super) async fn night_before(store: &Store, day: NaiveDate) -> Result<Option<String>> {
    let query = "SELECT key FROM stepwell.items WHERE machine = $1 AND key < $2
        AND env ? 'scheduled_at' ORDER BY key DESC LIMIT 1";
    sqlx::query_scalar(query).bind(DAY_MACHINE).bind(day.to_string()).fetch_optional(store).await
}

/// A concept, and the id and `modified` of the record that stands for it, if one does.
pub(super) type Latest = (Id, Option<Id>, Option<DateTime<Utc>>);

macro_rules! latest {
    ($concepts:literal) => {
        concat!(
            "SELECT concept, c.id, c.modified FROM (",
            $concepts,
            ") known LEFT JOIN LATERAL (
                 SELECT id, modified FROM stepwell.zenodo_current
                 WHERE concept = known.concept OFFSET 0) c ON true
             ORDER BY concept"
        )
    };
}

pub(super) async fn standings_of(store: &Store, ids: &[Id]) -> Result<Vec<Latest>> {
    let query = sqlx::query_as(latest!(
        "SELECT DISTINCT concept FROM stepwell.zenodo_records WHERE id = ANY ($1)"
    ));
    query.persistent(false).bind(ids).fetch_all(store).await
}

pub(super) async fn standings_after(
    store: &Store,
    concept: &str,
    limit: i64,
) -> Result<Vec<Latest>> {
    let query = sqlx::query_as(latest!(
        "SELECT DISTINCT concept FROM stepwell.zenodo_records WHERE concept > $1 ORDER BY 1
         LIMIT $2"
    ));
    query.persistent(false).bind(concept).bind(limit).fetch_all(store).await
}

pub(super) async fn records(store: &Store, ids: &[Id]) -> Result<Vec<Record>> {
    let query = sqlx::query_scalar(
        "SELECT to_jsonb(r) - 'dublin_core' FROM stepwell.zenodo_records r WHERE id = ANY ($1)",
    );
    let rows: Vec<Json<Record>> = query.persistent(false).bind(ids).fetch_all(store).await?;
    Ok(rows.into_iter().map(|row| row.0).collect())
}

/// Rows for `zenodo records`, after the one with the id `after`. Short ids come first, which
/// keeps numbers in order.
pub(super) async fn page(
    store: &Store,
    day: Option<NaiveDate>,
    all: bool,
    after: &str,
) -> Result<Vec<(String, Value)>> {
    let query = sqlx::query_as(
        "SELECT id, to_jsonb(r) - '{seen_on,changed_at,query}'::text[] ||
         jsonb_build_object('current', is_current)
         FROM stepwell.zenodo_records r,
             LATERAL (SELECT EXISTS (SELECT FROM stepwell.zenodo_current c
             WHERE c.id = r.id OFFSET 0) AS is_current) standing
         WHERE (length(id), id) > (length($3), $3) AND ($2 OR is_current) AND ($1 IS NULL OR (
             modified >= $1::timestamp AT TIME ZONE 'UTC'
             AND modified < ($1 + 1)::timestamp AT TIME ZONE 'UTC'))
         ORDER BY length(id), id LIMIT 200",
    );
    query.persistent(false).bind(day).bind(all).bind(after).fetch_all(store).await
}
