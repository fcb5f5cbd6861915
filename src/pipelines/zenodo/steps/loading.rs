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
    clients::graph::{Failure, Graph, Node},
    formats::{
        node,
        record::{Id, Record},
    },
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

struct Loaded<'a> {
    graph: &'a Graph,
    source: &'a str,
    context: &'a Context,
    written: usize,
    removed: usize,
    /// The concepts that the graph would not take, though it took others.
    refused: HashMap<Id, StepError>,
}

pub(crate) async fn load(
    harvest: Arc<Harvest>,
    context: Context,
    items: Vec<Item<records::Env>>,
) -> StepResult<Vec<StepResult>> {
    let mut refusals = HashMap::new();
    if let Some(mut loaded) = Loaded::begin(&harvest, &context).await? {
        let store = context.store();
        let ids: Vec<Id> = items.iter().map(|item| item.env.id.clone()).collect();
        loaded.align(&tables::standings_of(store, &ids).await?, false).await?;
        if !loaded.refused.is_empty() {
            let refusal =
                |record: Record| Some((record.id, loaded.refused.get(&record.concept)?.clone()));
            refusals.extend(tables::records(store, &ids).await?.into_iter().filter_map(refusal));
        }
    }
    let refusal = |id| refusals.get(id).cloned();
    Ok(items.iter().map(|item| refusal(&item.env.id).map_or(Ok(Next::go()), Err)).collect())
}

pub(crate) async fn load_all(
    harvest: Arc<Harvest>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    let Some(mut loaded) = Loaded::begin(&harvest, &context).await? else { return Ok(Next::go()) };
    let store = context.store();
    let began_at = store.now().await?;
    let mut after = String::new();
    while let latest @ [.., (last, ..)] =
        &tables::standings_after(store, &after, COMPARED_AT_ONCE).await?[..]
    {
        loaded.align(latest, item.env.rebuild).await?;
        context
            .report_progress(format!("{} written, up to concept {last}", loaded.written))
            .await?;
        after = last.to_string();
    }
    if let Some((concept, error)) = loaded.refused.iter().next() {
        let count = counted(loaded.refused.len(), "record");
        let cause = format!("{count} could not be loaded, such as concept {concept}");
        return Err(error.clone().about(cause));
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

impl<'a> Loaded<'a> {
    /// Takes the turn to write. `None` if there is no graph.
    async fn begin(harvest: &'a Harvest, context: &'a Context) -> StepResult<Option<Self>> {
        let Some(graph) = &harvest.graph else { return Ok(None) };
        context.lock(GRAPH_LOCK).await?;
        graph.ensure_schema().await?;
        let source = &harvest.source;
        Ok(Some(Self { graph, source, context, written: 0, removed: 0, refused: HashMap::new() }))
    }

    async fn align(&mut self, latest: &[Latest], rewrites_all: bool) -> StepResult<()> {
        let concepts = latest.iter().map(|(concept, ..)| concept.as_str()).collect();
        let nodes = self.graph.nodes(concepts).await?;
        let mut stale = Vec::new();
        for standing @ (concept, id, modified) in latest {
            let wanted = id.as_ref().zip(*modified);
            let wanted = wanted.map(|(id, modified)| node::revision(self.source, id, modified));
            let node = nodes.get(concept.as_str());
            let present = node.map(|node| &node.revision);
            if let Some(other) = self.other_owner(concept, node).await? {
                self.refused.extend(wanted.map(|_| (concept.clone(), taken_by(other))));
            } else if present != wanted.as_ref() || (rewrites_all && wanted.is_some()) {
                stale.push(standing);
            }
        }
        for batch in stale.chunks(BATCH) {
            self.write(batch).await?;
        }
        Ok(())
    }

    /// The other repository whose node it is. One that has a stored version's time of creation is
    /// this one's, under a former name.
    async fn other_owner<'n>(
        &self,
        concept: &Id,
        node: Option<&'n Node>,
    ) -> StepResult<Option<&'n str>> {
        let Some(Node { revision, created }) = node else { return Ok(None) };
        let Some(other) = node::source_of(revision).filter(|source| *source != self.source) else {
            return Ok(None);
        };
        let is_ours = tables::has_version(self.context.store(), concept, *created).await?;
        Ok((!is_ours).then_some(other))
    }

    async fn write(&mut self, batch: &[&Latest]) -> StepResult<()> {
        let Self { graph, context, .. } = *self;
        let mut parts = stepwell::Parts::of(batch);
        while let Some(part) = parts.next() {
            let ids: Vec<Id> = part.iter().filter_map(|(_, id, _)| id.clone()).collect();
            let gone: Vec<&str> = part
                .iter()
                .filter(|(_, id, _)| id.is_none())
                .map(|(concept, ..)| concept.as_str())
                .collect();
            let records = tables::records(context.store(), &ids).await?;
            let source = self.source.to_owned();
            let row = move |record| node::row(&source, &record);
            let rows = context.blocking(|_| Ok(records.into_iter().map(row).collect())).await?;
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

/// Two repositories that count their ids would overwrite each other in one graph.
fn taken_by(source: &str) -> StepError {
    StepError::permanent(format!(
        "the graph has that identifier from {source}; give this repository a graph of its own"
    ))
}

pub(crate) fn load_item(rebuild: bool) -> Result<NewItem> {
    let env = json!({
        "rebuild": rebuild, "asked_at": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true)
    });
    Ok(NewItem::new(GRAPH_MACHINE, "graph").with_env(&env)?)
}
