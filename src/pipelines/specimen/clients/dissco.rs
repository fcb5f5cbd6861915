//! DiSSCo's own tables. Nothing is written there but `last_checked`.

use std::{collections::BTreeMap, sync::OnceLock, time::Duration};

use anyhow::ensure;
use chrono::{DateTime, Utc};
use sqlx::{
    ConnectOptions, Connection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use stepwell::{Mistake, StepError, StepResult, Store};

use crate::pipelines::specimen::{
    formats::{digest::Digest, event::Event},
    settings::Settings,
};

pub(crate) const UNREACHABLE: &str = "DiSSCo's database cannot be reached";

/// Media are found through the specimen's links, so a removed one shows, and `media_url` needs no
/// index.
const FIND: &str = r#"
    SELECT wanted.place, found.* FROM unnest($1::text[], $2::text[]) WITH ORDINALITY wanted (key,
        source, place),
    LATERAL (
        SELECT * FROM digital_specimen s WHERE s.physical_specimen_id = wanted.key OFFSET 0) s,
    LATERAL (
        SELECT s.id, NULL AS url, s.original_data::text, s.last_checked
        UNION ALL
        SELECT m.* FROM jsonb_path_query(s.data, '$."ods:hasEntityRelationships"[*]
                ? (@."dwc:relationshipOfResource" == "hasDigitalMedia")."ods:relatedResourceURI"')
                    link,
            LATERAL (
                SELECT id, media_url, original_data::text, last_checked FROM digital_media_object
                WHERE id = replace(link #>> '{}', 'https://doi.org/', '') OFFSET 0) m) found
    WHERE s.source_system_id = wanted.source"#;

/// In one order, since batches that share an image would otherwise deadlock.
const TOUCH: [&str; 2] = [
    "UPDATE digital_specimen SET last_checked = now() WHERE id = ANY ($1)",
    "UPDATE digital_media_object SET last_checked = date_trunc('milliseconds', now()) + interval
     '7 microseconds' WHERE id = ANY (ARRAY(
         SELECT id FROM digital_media_object WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE))",
];

pub(crate) struct Dissco {
    options: Option<PgConnectOptions>,
    pool: OnceLock<PgPool>,
}

pub(crate) struct Row {
    pub id: String,
    pub original: Option<Digest>,
    pub last_checked: DateTime<Utc>,
}

impl Row {
    /// [`TOUCH`] marks its times by their microseconds. One of the processor's that ends so costs
    /// one more resend.
    pub fn is_checked_by_us(&self) -> bool {
        self.last_checked.timestamp_subsec_micros() % 1000 == 7
    }

    pub fn doi(&self) -> String {
        format!("https://doi.org/{}", self.id)
    }
}

pub(crate) struct Stored {
    pub specimen: Row,
    pub media: Media,
}

/// By URL.
type Media = BTreeMap<String, Vec<Row>>;

/// One place in the batch, an id, a media object's URL, the original, and `last_checked`.
pub(crate) type Found = (i64, String, Option<String>, Option<String>, DateTime<Utc>);

impl Dissco {
    pub fn new(settings: &Settings) -> Result<Self, Mistake> {
        let parse = |url: &str| {
            let options =
                url.parse::<PgConnectOptions>().ok().filter(|_| url.starts_with("postgres"));
            let advice = "[specimen] database_url cannot be read; \
                write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded";
            Ok(options
                .ok_or_else(|| Mistake::new(advice))?
                .application_name("stepwell")
                .extra_float_digits(None)
                .disable_statement_logging())
        };
        let options =
            settings.database_url.as_ref().map(|url| parse(url.reveal()?.trim())).transpose()?;
        Ok(Self { options, pool: OnceLock::new() })
    }

    fn given(&self) -> Option<&PgPool> {
        let options = self.options.as_ref()?;
        let pool = PgPoolOptions::new().max_connections(4).acquire_timeout(Duration::from_secs(20));
        Some(self.pool.get_or_init(|| pool.connect_lazy_with(options.clone())))
    }

    pub async fn answers(&self) -> bool {
        match self.given() {
            Some(pool) => pool.acquire().await.is_ok(),
            None => true,
        }
    }

    /// The database that has the tables: the given one, or else Stepwell's own, or none.
    pub async fn tables(&self, store: &Store) -> StepResult<Option<PgPool>> {
        if let Some(pool) = self.given() {
            return Ok(Some(pool.clone()));
        }
        let are_here = sqlx::query_scalar("SELECT to_regclass('digital_specimen') IS NOT NULL")
            .fetch_one(store)
            .await?;
        Ok(bool::then(are_here, || store.pool().clone()))
    }
}

/// A wrong password, database, table or grant would fail every event alike.
fn failed(error: sqlx::Error) -> StepError {
    let cause = match &error {
        sqlx::Error::PoolTimedOut => format!("{UNREACHABLE}, or has no connection free"),
        sqlx::Error::Io(cause) => format!("{UNREACHABLE}: {cause}"),
        sqlx::Error::Database(said) => format!("DiSSCo's database: {}", said.message()),
        other => format!("DiSSCo's database: {other}"),
    };
    if stepwell::store::Error::is_of_setup(&error) {
        StepError::pause(cause + "; see [specimen] database_url")
    } else {
        StepError::temporary(cause)
    }
}

/// Each call is a transaction, which keeps it on one connection behind a pooler.
pub(crate) async fn find(pool: &PgPool, events: &[&Event]) -> StepResult<Vec<Found>> {
    // Postgres has no NUL, so such a key matches no row.
    let storable = |text: &'_ str| (!text.contains('\0')).then(|| text.to_owned());
    let (keys, sources): (Vec<_>, Vec<_>) =
        events.iter().map(|event| (storable(&event.specimen.key), storable(&event.source))).unzip();
    let mut transaction =
        pool.begin_with("BEGIN READ ONLY; SET LOCAL jit = off").await.map_err(failed)?;
    let found = sqlx::query_as(FIND)
        .persistent(false)
        .bind(keys)
        .bind(sources)
        .fetch_all(&mut *transaction)
        .await
        .map_err(failed)?;
    transaction.commit().await.map_err(failed)?;
    Ok(found)
}

/// What is stored for each of `count` events. It hashes, and so blocks.
pub(crate) fn gather(count: usize, found: Vec<Found>) -> Vec<StepResult<Option<Stored>>> {
    let mut places: Vec<(Vec<Row>, Media)> = (0..count).map(|_| Default::default()).collect();
    for (place, id, url, original, last_checked) in found {
        let Some((specimens, media)) = places.get_mut(place as usize - 1) else { continue };
        let row = Row {
            id,
            original: original.and_then(|json| Digest::of_json(&json).ok()),
            last_checked,
        };
        url.map_or(specimens, |url| media.entry(url).or_default()).push(row);
    }
    let stored = |(mut specimens, media): (Vec<Row>, _)| match &specimens[..] {
        [one, other, ..] => Err(StepError::permanent(format!(
            "digital_specimen has more than one row for it: {} and {}; remove one, and retry",
            one.id, other.id
        ))),
        _ => Ok(specimens.pop().map(|specimen| Stored { specimen, media })),
    };
    places.into_iter().map(stored).collect()
}

pub(crate) async fn touch(
    pool: &PgPool,
    specimens: Vec<String>,
    media: Vec<String>,
) -> StepResult<()> {
    let mut transaction = pool
        .begin_with("BEGIN; SET LOCAL jit = off; SET LOCAL enable_seqscan = off")
        .await
        .map_err(failed)?;
    for (statement, ids) in
        TOUCH.into_iter().zip([specimens, media]).filter(|(_, ids)| !ids.is_empty())
    {
        sqlx::query(statement)
            .persistent(false)
            .bind(ids)
            .execute(&mut *transaction)
            .await
            .map_err(failed)?;
    }
    transaction.commit().await.map_err(failed)
}

pub(crate) async fn probe(dissco: &Dissco) -> anyhow::Result<()> {
    let Some(options) = &dissco.options else { return Ok(()) };
    let query = sqlx::query_scalar(
        "SELECT problem FROM (
             VALUES ('digital_specimen', 'physical_specimen_id'), ('digital_specimen', 'id'),
                 ('digital_media_object', 'id')
         ) needed (tab, col), LATERAL (SELECT CASE
             WHEN to_regclass(tab) IS NULL THEN format('it has no table %s', tab)
             WHEN NOT has_column_privilege(tab, 'last_checked', 'UPDATE')
             OR NOT has_table_privilege(tab, 'SELECT')
                 THEN format('rights are missing: GRANT SELECT, UPDATE (last_checked) ON %s TO \
                 %I', tab, current_user)
             WHEN NOT EXISTS (
                 SELECT FROM pg_index i JOIN pg_attribute a ON (a.attrelid, \
                 a.attnum) = (i.indrelid, i.indkey[0])
                 WHERE i.indrelid = to_regclass(tab) AND a.attname = col AND i.indisvalid AND \
                 i.indpred IS NULL)
                 THEN format('an index is missing, so each event reads a whole table: CREATE INDEX \
                 CONCURRENTLY ON %s (%s)', tab, col)
         END) found (problem) WHERE problem IS NOT NULL GROUP BY problem ORDER BY problem",
    );
    let mut connection = options.connect().await?;
    let mut transaction = connection.begin().await?;
    let problems: Vec<String> = query.persistent(false).fetch_all(&mut *transaction).await?;
    ensure!(problems.is_empty(), problems.join("; "));
    Ok(())
}
