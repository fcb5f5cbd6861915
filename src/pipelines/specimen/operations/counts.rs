//! How many events had each verdict, by day and source system.

use std::collections::BTreeMap;

use serde::Serialize;
use sqlx::PgConnection;
use stepwell::Store;

use super::verdict::Verdict;

pub(crate) const TOTALS: &str =
    "SELECT source, verdict, sum(count)::float8 FROM stepwell.specimen_counts GROUP BY 1, 2";

#[derive(Default)]
pub(crate) struct Tally(BTreeMap<(String, &'static str), i64>);

impl Tally {
    pub fn add(&mut self, source: String, verdict: Verdict) {
        *self.0.entry((source, verdict.counted_as())).or_default() += 1;
    }

    /// In the map's order, so that two batches cannot deadlock.
    pub async fn save(self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let (sources, verdicts, counts): (Vec<_>, Vec<_>, Vec<_>) =
            self.0.into_iter().map(|((source, verdict), count)| (source, verdict, count)).collect();
        let query = sqlx::query(
            "INSERT INTO stepwell.specimen_counts AS known
             SELECT (now() AT TIME ZONE 'UTC')::date, * FROM unnest($1, $2, $3)
             ON CONFLICT (day, source, verdict) DO UPDATE SET count = known.count + excluded.count",
        );
        query.bind(sources).bind(verdicts).bind(counts).execute(connection).await.map(drop)
    }
}

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Counts {
    pub source: String,
    new: i64,
    changed: i64,
    media_only: i64,
    unchanged: i64,
}

impl Counts {
    pub fn numbers(&self) -> [i64; 4] {
        [self.new, self.changed, self.media_only, self.unchanged]
    }
}

/// Over the last `days` in UTC, today included, or over all time.
pub(crate) async fn by_source(store: &Store, days: Option<u16>) -> sqlx::Result<Vec<Counts>> {
    let query = sqlx::query_as(
        "SELECT source, sum(count * (verdict = 'new')::int)::bigint AS new,
             sum(count * (verdict = 'changed')::int)::bigint AS changed,
             sum(count * (verdict = 'media_only')::int)::bigint AS media_only,
             sum(count * (verdict = 'unchanged')::int)::bigint AS unchanged
         FROM stepwell.specimen_counts WHERE $1::int IS NULL
         OR day > (now() AT TIME ZONE 'UTC')::date - $1 GROUP BY 1 ORDER BY 1",
    );
    query.bind(days.map(i32::from)).fetch_all(store).await
}
