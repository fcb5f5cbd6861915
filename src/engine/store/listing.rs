//! Pages of items. Each costs about the same however many items there are, and wherever in the
//! table the matching ones lie.

use std::time::{Duration, Instant};

use serde::Serialize;
use sqlx::{Postgres, QueryBuilder, types::Json};

use super::{Filter, ItemRow, Result, Store, filter::title};

/// How many items one statement reads to find text in them.
const READ_MAX: i64 = 20_000;
/// Ready items are not indexed by id. Up to this many are sorted; more lie dense enough to be
/// walked.
const SORTED_MAX: i64 = 300_000;
const SEARCH_TIMEOUT: Duration = Duration::from_millis(80);

/// Some items, newest first.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ItemPage {
    /// The items. A search of many may give few or none, and still go on.
    pub items: Vec<ItemRow>,
    /// Pass it as `before` to go on. Null at the end.
    pub next: Option<i64>,
}

/// The ids between two others, in one direction.
struct Span {
    above: i64,
    below: i64,
    order: &'static str,
    limit: i64,
}

impl Store {
    /// All the items that `filter` picks, oldest first. For many, use [`Self::items_after`].
    pub async fn items(&self, filter: &Filter) -> Result<Vec<ItemRow>> {
        self.items_after(filter, None, u32::MAX).await
    }

    /// Whether `filter` picks any item.
    pub async fn has_items(&self, filter: &Filter) -> Result<bool> {
        Ok(!self.items_without_env(filter, None, 1).await?.is_empty())
    }

    /// Up to `limit` items, oldest first. To go on, give the id of the last as `after`.
    pub async fn items_after(
        &self,
        filter: &Filter,
        after: Option<i64>,
        limit: u32,
    ) -> Result<Vec<ItemRow>> {
        self.fetch(filter, &Span::after(after, limit), !filter.is_pointed(), WITH_ENV).await
    }

    /// The same, each with an empty env.
    pub(crate) async fn items_without_env(
        &self,
        filter: &Filter,
        after: Option<i64>,
        limit: u32,
    ) -> Result<Vec<ItemRow>> {
        self.fetch(filter, &Span::after(after, limit), !filter.is_pointed(), WITHOUT_ENV).await
    }

    /// The first of `items` whose envs come to about 8 MB, whole.
    pub(crate) async fn with_envs(&self, items: &[ItemRow]) -> Result<Vec<ItemRow>> {
        let mut query = QueryBuilder::new(format!(
            "SELECT {WITH_ENV} FROM stepwell.items i WHERE id = ANY (ARRAY(SELECT id FROM (
                 SELECT id, sum(env_size) OVER (ORDER BY id) AS bytes FROM stepwell.items
                 WHERE id = ANY (",
        ));
        query.push_bind(items.iter().map(|item| item.id).collect::<Vec<_>>());
        query.push(")) sized WHERE bytes <= 8388608)) ORDER BY id");
        self.rows(query).await
    }

    /// Up to `limit` items, newest first. To go on, give the page's `next` as `before`. Each has an
    /// empty env unless `with_env`.
    pub async fn page(
        &self,
        filter: &Filter,
        before: Option<i64>,
        limit: u16,
        with_env: bool,
    ) -> Result<ItemPage> {
        let row = if with_env { WITH_ENV } else { WITHOUT_ENV };
        let wanted = usize::from(limit) + 1;
        let mut span = Span {
            above: i64::MIN,
            below: before.unwrap_or(i64::MAX),
            order: "DESC",
            limit: wanted as i64,
        };
        let is_search = filter.reads_text() && self.tallied(filter, "").await? > READ_MAX as u64;
        let began = Instant::now();
        let mut items = Vec::new();
        loop {
            if is_search {
                let floor = "SELECT id FROM stepwell.items WHERE id < $1
                    ORDER BY id DESC OFFSET $2 LIMIT 1";
                let floor =
                    sqlx::query_scalar(floor).persistent(false).bind(span.below).bind(READ_MAX);
                span.above = floor.fetch_optional(self).await?.unwrap_or(i64::MIN);
            }
            items.extend(self.fetch(filter, &span, !is_search && !filter.is_pointed(), row).await?);
            if items.len() >= wanted {
                items.truncate(wanted - 1);
                return Ok(ItemPage { next: items.last().map(|item| item.id), items });
            }
            span.below = span.above.saturating_add(1);
            if span.above == i64::MIN || began.elapsed() > SEARCH_TIMEOUT {
                return Ok(ItemPage {
                    items,
                    next: (span.above != i64::MIN).then_some(span.below),
                });
            }
        }
    }

    /// Up to `limit` items whose key starts with `prefix`, in that letter case and with an empty
    /// env.
    pub(crate) async fn items_by_prefix(
        &self,
        filter: &Filter,
        prefix: &str,
        limit: i64,
    ) -> Result<Vec<ItemRow>> {
        let mut query = QueryBuilder::new(format!(
            "SELECT {WITHOUT_ENV} FROM stepwell.machines m, LATERAL (
                 SELECT * FROM stepwell.items WHERE machine = m.name AND key BETWEEN "
        ));
        query.push_bind(prefix).push(" AND ").push_bind(format!("{prefix}{}", char::MAX));
        query.push(" ORDER BY key LIMIT 1000) i");
        filter.push_where(&mut query);
        self.push_seen(&mut query);
        query.push(" ORDER BY i.key LIMIT ").push_bind(limit);
        self.rows(query).await
    }

    /// How many items `filter` picks. Unless the tallies say, it stops at `limit`, and gives `None`
    /// for a search of too many to read.
    pub async fn count(&self, filter: &Filter, limit: u32) -> Result<Option<u64>> {
        let at_most = self.tallied(filter, "").await?;
        if filter.is_tallied() {
            return Ok(Some(at_most));
        } else if filter.reads_text() && at_most > READ_MAX as u64 {
            return Ok(None);
        }
        let mut query = QueryBuilder::new("SELECT count(*) FROM (");
        if filter.is_pointed() {
            query.push("SELECT FROM stepwell.items i");
            filter.push_where(&mut query);
            self.push_seen(&mut query);
        } else {
            push_by_queue(self, &mut query, filter, &Span::after(None, limit));
        }
        query.push(format_args!(" LIMIT {limit}) counted"));
        let mut transaction = self.begin_without_jit().await?;
        let count: i64 =
            query.build_query_scalar().persistent(false).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(Some(count.unsigned_abs()))
    }

    /// How many items are at the filter's machine, state and status, and meet `condition` on these.
    pub(super) async fn tallied(&self, filter: &Filter, condition: &str) -> Result<u64> {
        let mut query =
            QueryBuilder::new("SELECT coalesce(sum(count), 0)::bigint FROM stepwell.counts() i");
        filter.push_tallied(&mut query);
        self.push_seen(&mut query);
        let count: i64 =
            query.push(condition).build_query_scalar().persistent(false).fetch_one(self).await?;
        Ok(count.unsigned_abs())
    }

    async fn fetch(
        &self,
        filter: &Filter,
        span: &Span,
        by_queue: bool,
        row: &str,
    ) -> Result<Vec<ItemRow>> {
        let mut query =
            QueryBuilder::new(format!("SELECT {row} FROM stepwell.items i WHERE id = ANY (ARRAY("));
        if by_queue {
            push_by_queue(self, &mut query, filter, span);
        } else {
            query.push("SELECT id FROM stepwell.items i");
            filter.push_where(&mut query);
            self.push_seen(&mut query);
            span.push_bounds(&mut query);
        }
        query.push(format_args!(
            " ORDER BY id {0} LIMIT {1})) ORDER BY id {0}",
            span.order, span.limit
        ));
        self.rows(query).await
    }

    async fn rows(&self, mut query: QueryBuilder<Postgres>) -> Result<Vec<ItemRow>> {
        let mut transaction = self.begin_without_jit().await?;
        let rows: Vec<Json<ItemRow>> =
            query.build_query_scalar().persistent(false).fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(rows.into_iter().map(|row| row.0).collect())
    }
}

const WITH_ENV: &str = concat!("to_jsonb(i) || jsonb_build_object('title', ", title!(), ")");
const WITHOUT_ENV: &str = concat!(
    "(SELECT to_jsonb(brief) FROM (
    SELECT i.id, i.machine, i.key, i.state, i.status, i.status_message, i.waits_for,
        '{}'::jsonb AS env,
        i.attempt, i.priority, i.run_at, i.parent_id, i.group_key, i.batch, i.created_at,
            i.updated_at,
        i.redacted_at, ",
    title!(),
    " AS title) brief)"
);

impl Span {
    fn after(id: Option<i64>, limit: u32) -> Self {
        Self { above: id.unwrap_or(i64::MIN), below: i64::MAX, order: "ASC", limit: limit.into() }
    }

    fn push_bounds(&self, query: &mut QueryBuilder<Postgres>) {
        query.push(" AND i.id > ").push_bind(self.above).push(" AND i.id < ").push_bind(self.below);
    }
}

/// Takes the first ids of each machine, state and status that has any. Left to itself, the planner
/// walks all ids in order, past millions of other items. `BETWEEN` keeps it from that.
fn push_by_queue(store: &Store, query: &mut QueryBuilder<Postgres>, filter: &Filter, span: &Span) {
    let Span { order, limit, .. } = span;
    let of_queue = "i.queue BETWEEN q AND q";
    let by_index = format!("ORDER BY i.queue {order}, i.id {order} LIMIT {limit}");
    let ways = [
        (
            format!("i.status = 'finished' AND p.status = 'finished' AND {of_queue}"),
            by_index.clone(),
        ),
        (
            format!(
                "i.status IN ('waiting', 'failed', 'cancelled') AND i.status = p.status AND \
                 {of_queue}"
            ),
            by_index,
        ),
        ("i.status = 'running' AND p.status = 'running' AND i.state = q".into(), "OFFSET 0".into()),
        (
            format!(
                "i.status = 'ready' AND p.status = 'ready' AND i.queue = q AND (p.count <= \
                 {SORTED_MAX} OR q <> p.state)"
            ),
            "OFFSET 0".into(),
        ),
        (
            format!(
                "i.status = 'ready' AND p.status = 'ready' AND i.state = q AND p.count > \
                 {SORTED_MAX} AND q = p.state AND i.crashes < 2"
            ),
            format!("ORDER BY i.id {order} LIMIT {limit}"),
        ),
    ];
    query.push("SELECT id FROM (SELECT * FROM stepwell.counts() i");
    filter.push_tallied(query);
    store.push_seen(query);
    query.push(") p, unnest(ARRAY[p.state, stepwell.queue_of(p.state, 2)]) q, LATERAL (");
    for (number, (condition, ending)) in ways.iter().enumerate() {
        query.push(if number == 0 { "(" } else { " UNION ALL (" });
        query.push(format_args!(
            "SELECT id FROM stepwell.items i WHERE i.machine = p.machine AND {condition}"
        ));
        filter.push_rest(query);
        span.push_bounds(query);
        query.push(format_args!(" {ending})"));
    }
    query.push(") found");
}
