//! The last step of a run: counts, stores the figures, and fails if one of them is broken.

use std::{collections::HashSet, sync::Arc};

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::types::Json;
use stepwell::{Context, Item, Next, StepError, StepResult, Store, text::counted};

use super::{
    day::{Day, Env, Tally},
    loading::GRAPH_LOCK,
};
use crate::pipelines::zenodo::{
    clients::graph::Graph,
    formats::{node, record::Id},
    shared::Harvest,
};

#[derive(Serialize, sqlx::FromRow)]
struct Figures {
    /// Of the day.
    listed: i64,
    stored: i64,
    without_dublin_core: i64,
    /// Of everything harvested so far.
    concepts: i64,
    withdrawn: i64,
    edited: i64,
    edited_withdrawn: i64,
    /// `edited` and `edited_withdrawn` together, at the last validation that passed.
    edited_before: Option<i64>,
    #[sqlx(skip)]
    graph: Option<GraphFigures>,
}

#[derive(Serialize)]
struct GraphFigures {
    nodes: i64,
    duplicates: i64,
    day_expected: usize,
    day_found: usize,
    edited_expected: i64,
    edited: i64,
}

pub(crate) async fn validate(
    harvest: Arc<Harvest>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let day = Day::of(&item)?;
    let store = context.store();
    let mut figures = figures(store, day).await?;
    if let Some(graph) = &harvest.graph {
        context.lock(GRAPH_LOCK).await?;
        figures.graph =
            Some(graph_figures(graph, &harvest.source, store, day, item.env.loaded_at).await?);
    }
    let broken = figures.broken(&item.env);
    let insert = sqlx::query(
        "INSERT INTO stepwell.zenodo_validations (day, figures, broken) VALUES ($1, $2, $3)",
    );
    insert.bind(day.date).bind(Json(&figures)).bind(&broken).execute(store).await?;
    if !broken.is_empty() {
        return Err(StepError::permanent(format!("validation failed: {}", broken.join("; "))));
    }
    let mut message = format!("{} listed", counted(figures.listed, "record"));
    if item.env.complete == Some(false) {
        message += " before the day was over";
    }
    let Tally { withdrawn, unanswered, .. } = &item.env.recheck;
    if *withdrawn > 0 {
        message += &format!(", {withdrawn} withdrawn");
    }
    if let Some(first) = unanswered.first() {
        message += &format!(
            "; the repository did not say whether {} of the stored ones still exist, such as {first}",
            unanswered.len()
        );
    }
    if let Some(cause) = item.env.failure.as_ref().and_then(|failure| failure["error"].as_str()) {
        message += &format!("; the recheck was cut short: {cause}");
    }
    Ok(Next::go().set("figures", figures).with_message(message))
}

async fn figures(store: &Store, day: Day) -> sqlx::Result<Figures> {
    let query = sqlx::query_as(
        "SELECT *, (SELECT count(*) FROM stepwell.zenodo_current) AS concepts, (
                 SELECT (figures ->> 'edited')::bigint + (figures ->> 'edited_withdrawn')::bigint
                 FROM stepwell.zenodo_validations WHERE broken = '{}' ORDER BY id DESC
                 LIMIT 1) AS edited_before
         FROM (
             SELECT count(*) AS listed, count(r.id) AS stored,
                 count(r.id) FILTER (WHERE dublin_core IS NULL
                 AND withdrawn_at IS NULL) AS without_dublin_core
             FROM stepwell.zenodo_listings l LEFT JOIN stepwell.zenodo_records r ON r.id =
                 l.record_id WHERE day = $1
         ) of_the_day, (
             SELECT count(withdrawn_at) AS withdrawn,
                 count(*) FILTER (WHERE modified > created AND withdrawn_at IS NULL) AS edited,
                 count(withdrawn_at) FILTER (WHERE modified > created) AS edited_withdrawn
             FROM stepwell.zenodo_records) of_all",
    );
    query.persistent(false).bind(day.date).fetch_one(store).await
}

/// What another day's run has stored since this one loaded may not be in the graph yet, and is left
/// out.
async fn graph_figures(
    graph: &Graph,
    source: &str,
    store: &Store,
    day: Day,
    loaded_at: Option<DateTime<Utc>>,
) -> StepResult<GraphFigures> {
    let query = sqlx::query_as(
        "WITH settled AS (
             SELECT id, created, modified, modified >= $1 AND modified < $2 AS is_of_the_day
             FROM stepwell.zenodo_current c
             WHERE NOT EXISTS (
                 SELECT FROM stepwell.zenodo_records r WHERE r.concept = c.concept
                 AND r.changed_at >= $3))
         SELECT coalesce(array_agg(id) FILTER (WHERE is_of_the_day), '{}'),
             coalesce(array_agg(modified) FILTER (WHERE is_of_the_day), '{}'), count(*) FILTER
                 (WHERE modified > created)
         FROM settled",
    );
    let (ids, times, edited_expected): (Vec<Id>, Vec<DateTime<Utc>>, i64) = query
        .persistent(false)
        .bind(day.start)
        .bind(day.end)
        .bind(loaded_at)
        .fetch_one(store)
        .await?;
    let found: HashSet<String> =
        graph.modified_within(source, day.start, day.end).await?.into_iter().collect();
    let day_found = ids
        .iter()
        .zip(times)
        .filter(|(id, modified)| found.contains(&node::revision(source, id, *modified)))
        .count();
    let [nodes, duplicates, edited] = graph.figures().await?;
    Ok(GraphFigures {
        nodes,
        duplicates,
        day_expected: ids.len(),
        day_found,
        edited_expected,
        edited,
    })
}

impl Figures {
    fn broken(&self, env: &Env) -> Vec<String> {
        let mut broken = Vec::new();
        let mut check = |is_broken: bool, cause: String| broken.extend(is_broken.then_some(cause));
        let edited = self.edited + self.edited_withdrawn;
        let before = self.edited_before.unwrap_or(0);
        check(env.complete.is_none(), "the day has not been listed; reset it to `list`".into());
        check(
            !env.unreadable.is_empty(),
            format!(
                "records were listed without a concept or dates, {}; reset the day to `list` to \
                 ask again",
                serde_json::json!(env.unreadable)
            ),
        );
        check(
            self.stored < self.listed,
            format!(
                "only {} of the day's {} records are in Postgres; reset it to `list`",
                self.stored, self.listed
            ),
        );
        check(
            edited < before,
            format!(
                "the records modified after creation have fallen from {before} to {edited}, \
                 withdrawals included"
            ),
        );
        if let Some(GraphFigures {
            duplicates,
            day_expected,
            day_found,
            edited_expected,
            edited,
            ..
        }) = self.graph
        {
            let advice = "try: stepwell zenodo load --rebuild";
            check(
                day_found < day_expected,
                format!(
                    "only {day_found} of the day's {day_expected} records are found in the graph; \
                     {advice}"
                ),
            );
            check(duplicates > 0, format!("{duplicates} identifiers occur twice in the graph"));
            check(
                edited < edited_expected,
                format!(
                    "the graph has {edited} records modified after creation, \
                     not {edited_expected}; {advice}"
                ),
            );
        }
        broken
    }
}
