//! Makes the graph match Postgres. Nothing remembers what was loaded: each node carries its
//! revision, so a graph that was down, emptied or newly added is put right by comparing.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use stepwell::{Context, Item, Next, StepError, StepResult};

use super::{
    Harvest,
    graph::Graph,
    node, records,
    table::{self, Standing},
};

pub(super) const BATCH: usize = 200;
const COMPARED_AT_ONCE: i64 = 2000;
/// One writer at a time: two would deadlock on shared nodes, or sweep away each other's.
pub(super) const GRAPH_LOCK: &str = "zenodo graph";

#[derive(Deserialize)]
pub(super) struct Env {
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

pub(super) async fn load(
    harvest: Arc<Harvest>,
    context: Context,
    items: Vec<Item<records::Env>>,
) -> StepResult<Vec<StepResult>> {
    let (mut loaded, mut concepts) = (Loaded::default(), HashMap::new());
    if let Some(graph) = &harvest.graph {
        context.lock(GRAPH_LOCK).await?;
        graph.ensure_schema().await?;
        let (store, ids) = (context.store(), items.iter().map(|item| item.env.id).collect::<Vec<_>>());
        loaded.align(graph, &context, &table::standings_of(store, &ids).await?, false).await?;
        if !loaded.refused.is_empty() {
            concepts.extend(table::records(store, &ids).await?.into_iter().map(|record| (record.id, record.concept)));
        }
    }
    let refusal = |id| concepts.get(&id).and_then(|concept| loaded.refused.get(concept)).cloned();
    Ok(items.iter().map(|item| refusal(item.env.id).map_or(Ok(Next::go()), Err)).collect())
}

pub(super) async fn load_all(harvest: Arc<Harvest>, context: Context, item: Item<Env>) -> StepResult {
    let Some(graph) = &harvest.graph else { return Ok(Next::go()) };
    context.lock(GRAPH_LOCK).await?;
    graph.ensure_schema().await?;
    let store = context.store();
    let (began_at, mut loaded, mut after) = (store.now().await?, Loaded::default(), String::new());
    while let standings @ [.., (last, ..)] = &table::standings_after(store, &after, COMPARED_AT_ONCE).await?[..] {
        loaded.align(graph, &context, standings, item.env.rebuild).await?;
        context.report_progress(format!("{} written, up to concept {last}", loaded.written)).await?;
        after.clone_from(last);
    }
    if let Some((concept, error)) = loaded.refused.iter().next() {
        let count = stepwell::cli::counted(loaded.refused.len(), "record");
        return Err(StepError::temporary(format!("{count} could not be loaded, such as concept {concept}: {error}")));
    }
    let next = Next::go().set("loaded_at", began_at).set("written", loaded.written).set("removed", loaded.removed);
    Ok(next.with_message(format!("{} written to the graph, {} removed", loaded.written, loaded.removed)))
}

impl Loaded {
    async fn align(
        &mut self,
        graph: &Graph,
        context: &Context,
        standings: &[Standing],
        rewrites_all: bool,
    ) -> StepResult<()> {
        let present = graph.revisions(standings.iter().map(|(concept, ..)| concept.as_str()).collect()).await?;
        let differs = |(concept, id, modified): &&Standing| {
            let wanted = id.zip(*modified).map(|(id, modified)| node::revision(id, modified));
            present.get(concept) != wanted.as_ref() || (rewrites_all && wanted.is_some())
        };
        let stale: Vec<&Standing> = standings.iter().filter(differs).collect();
        for batch in stale.chunks(BATCH) {
            self.write(graph, context, batch).await?;
        }
        Ok(())
    }

    async fn write(&mut self, graph: &Graph, context: &Context, batch: &[&Standing]) -> StepResult<()> {
        let mut parts = stepwell::Parts::of(batch);
        while let Some(part) = parts.next() {
            let ids: Vec<i64> = part.iter().filter_map(|(_, id, _)| *id).collect();
            let gone: Vec<&str> =
                part.iter().filter(|(_, id, _)| id.is_none()).map(|(concept, ..)| concept.as_str()).collect();
            let records = table::records(context.store(), &ids).await?;
            let rows = context.blocking(move |_| Ok(records.iter().map(node::row).collect())).await?;
            let Err(error) = graph.write(context, rows, gone).await else {
                self.written += ids.len();
                self.removed += part.len() - ids.len();
                continue;
            };
            // If the graph takes an empty batch, a record is at fault, and must not hold up the rest.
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
