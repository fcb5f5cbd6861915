//! Makes the graph match Postgres. Nothing remembers what was loaded: each node carries its
//! revision, so a graph that was down, emptied or newly added is put right by comparing.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use chrono::{SecondsFormat, Utc};
use serde::Deserialize;
use serde_json::json;
use stepwell::{Context, Item, NewItem, Next, StepError, StepResult, text::counted};

use super::records;
use crate::pipelines::zenodo::{
    clients::graph::{Failure, Graph},
    formats::node,
    machines::GRAPH_MACHINE,
    shared::Harvest,
    tables::{self, Latest},
};

pub(crate) const BATCH: usize = 200;
const COMPARED_AT_ONCE: i64 = 2000;
/// One writer at a time: two would deadlock on shared nodes, or sweep away each other's.
pub(crate) const GRAPH_LOCK: &str = "zenodo graph";

#[derive(Deserialize)]
pub(crate) struct Env {
    #[serde(default)]
    rebuild: bool,
}

#[derive(Default)]
struct Loaded {
    written: usize,
    removed: usize,
    /// The concepts that the graph would not take, though it took others.
    refused: HashMap<String, StepError>,
}

pub(crate) async fn load(
    harvest: Arc<Harvest>,
    context: Context,
    items: Vec<Item<records::Env>>,
) -> StepResult<Vec<StepResult>> {
    let mut loaded = Loaded::default();
    let mut concepts = HashMap::new();
    if let Some(graph) = &harvest.graph {
        context.lock(GRAPH_LOCK).await?;
        graph.ensure_schema().await?;
        let store = context.store();
        let ids = items.iter().map(|item| item.env.id).collect::<Vec<_>>();
        loaded.align(graph, &context, &tables::standings_of(store, &ids).await?, false).await?;
        if !loaded.refused.is_empty() {
            concepts.extend(
                tables::records(store, &ids)
                    .await?
                    .into_iter()
                    .map(|record| (record.id, record.concept)),
            );
        }
    }
    let refusal = |id| concepts.get(&id).and_then(|concept| loaded.refused.get(concept)).cloned();
    Ok(items.iter().map(|item| refusal(item.env.id).map_or(Ok(Next::go()), Err)).collect())
}

pub(crate) async fn load_all(
    harvest: Arc<Harvest>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let Some(graph) = &harvest.graph else { return Ok(Next::go()) };
    context.lock(GRAPH_LOCK).await?;
    graph.ensure_schema().await?;
    let store = context.store();
    let began_at = store.now().await?;
    let mut loaded = Loaded::default();
    let mut after = String::new();
    while let latest @ [.., (last, ..)] =
        &tables::standings_after(store, &after, COMPARED_AT_ONCE).await?[..]
    {
        loaded.align(graph, &context, latest, item.env.rebuild).await?;
        context
            .report_progress(format!("{} written, up to concept {last}", loaded.written))
            .await?;
        after.clone_from(last);
    }
    if let Some((concept, error)) = loaded.refused.iter().next() {
        let count = counted(loaded.refused.len(), "record");
        return Err(StepError::temporary(format!(
            "{count} could not be loaded, such as concept {concept}: {error}"
        )));
    }
    let next = Next::go()
        .set("loaded_at", began_at)
        .set("written", loaded.written)
        .set("removed", loaded.removed);
    Ok(next.with_message(format!(
        "{} written to the graph, {} removed",
        loaded.written, loaded.removed
    )))
}

impl Loaded {
    async fn align(
        &mut self,
        graph: &Graph,
        context: &Context,
        latest: &[Latest],
        rewrites_all: bool,
    ) -> StepResult<()> {
        let present =
            graph.revisions(latest.iter().map(|(concept, ..)| concept.as_str()).collect()).await?;
        let differs = |(concept, id, modified): &&Latest| {
            let wanted = id.zip(*modified).map(|(id, modified)| node::revision(id, modified));
            present.get(concept) != wanted.as_ref() || (rewrites_all && wanted.is_some())
        };
        let stale: Vec<&Latest> = latest.iter().filter(differs).collect();
        for batch in stale.chunks(BATCH) {
            self.write(graph, context, batch).await?;
        }
        Ok(())
    }

    async fn write(
        &mut self,
        graph: &Graph,
        context: &Context,
        batch: &[&Latest],
    ) -> StepResult<()> {
        let mut parts = stepwell::Parts::of(batch);
        while let Some(part) = parts.next() {
            let ids: Vec<i64> = part.iter().filter_map(|(_, id, _)| *id).collect();
            let gone: Vec<&str> = part
                .iter()
                .filter(|(_, id, _)| id.is_none())
                .map(|(concept, ..)| concept.as_str())
                .collect();
            let records = tables::records(context.store(), &ids).await?;
            let rows =
                context.blocking(move |_| Ok(records.iter().map(node::row).collect())).await?;
            let error = match graph.write(context, rows, gone).await {
                Ok(()) => {
                    self.written += ids.len();
                    self.removed += part.len() - ids.len();
                    continue;
                }
                Err(Failure::OfGraph(error)) => return Err(error),
                Err(Failure::OfRecords(error)) => error,
            };
            // If the graph takes an empty batch, a record is at fault, and must not hold up the
            // rest.
            graph.write(context, Vec::new(), Vec::new()).await?;
            if parts.halve(part) {
                continue;
            }
            if self.refused.len() >= BATCH {
                return Err(error);
            }
            let (concept, ..) = part[0];
            self.refused.insert(concept.clone(), error);
        }
        Ok(())
    }
}

pub(crate) fn load_item(rebuild: bool) -> Result<NewItem> {
    let env = json!({
        "rebuild": rebuild, "asked_at": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true)
    });
    Ok(NewItem::new(GRAPH_MACHINE, "graph").with_env(&env)?)
}
