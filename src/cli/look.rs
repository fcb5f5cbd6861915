//! `stepwell list`, `show` and `why`

use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use serde_json::json;

use super::{
    CommandContext, JsonList,
    print::{indented, local_time, table, tell},
    say, say_json,
};
use crate::{
    Store,
    engine::{
        store::{Filter, HistoryRow, ItemRow, Status, TimeSpent},
        text::shortened,
    },
};

const PAGE: u32 = 200;

#[derive(clap::Args)]
pub(super) struct Conditions {
    /// Only items at this state
    #[arg(long)]
    state: Option<String>,
    /// Only items with this status
    #[arg(long, ignore_case = true, value_parser = statuses())]
    status: Option<Status>,
    /// Only items submitted under this label
    #[arg(long, value_name = "LABEL")]
    batch: Option<String>,
    /// Only items whose message holds this text
    #[arg(long, value_name = "TEXT")]
    error: Option<String>,
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.state.is_none()
            && self.status.is_none()
            && self.batch.is_none()
            && self.error.is_none()
    }

    /// A mistyped machine or state is an error, not an empty result.
    pub async fn filter(
        self,
        store: &Store,
        machine: Option<String>,
        keys: Vec<String>,
    ) -> Result<Filter> {
        if let Some(machine) = &machine {
            store.ensure_known(machine, self.state.as_deref()).await?;
        }
        let Self { state, status, batch, error } = self;
        Ok(Filter { machine, state, status, batch, error, ..Filter::all() }.with_keys_if_any(keys))
    }
}

#[derive(clap::Args)]
pub(super) struct ListArguments {
    /// Only this machine
    machine: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// The most to list; 0 is all [default: 100, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The machine
    machine: String,
    /// The item's key
    key: String,
}

#[derive(clap::Args)]
pub(super) struct ShowArguments {
    #[command(flatten)]
    item: Named,
    /// Show the whole history, with all output and backtraces
    #[arg(long)]
    full: bool,
}

pub(super) async fn list(arguments: ListArguments, context: &CommandContext) -> Result<()> {
    let store = context.existing_store().await?;
    let mut filter = arguments.conditions.filter(&store, arguments.machine, Vec::new()).await?;
    filter.with_failed_branches = true;
    let json = context.wants_json();
    let limit = arguments
        .limit
        .or((!json).then_some(100))
        .filter(|limit| *limit > 0)
        .map_or(usize::MAX, |limit| limit as usize);
    let mut after = None;
    let mut listed = 0;
    let mut is_cut = false;
    let mut rows = Vec::new();
    let mut array = JsonList::default();
    while !is_cut {
        let mut page = store.items_without_env(&filter, after, PAGE).await?;
        if json && !page.is_empty() {
            page = store.with_envs(&page).await?;
        }
        let Some(last) = page.last() else { break };
        after = Some(last.id);
        is_cut = page.len() > limit - listed;
        for item in page.into_iter().take(limit - listed) {
            if json {
                array.push(&item)?;
            } else {
                let message = shortened(&item.status_message.unwrap_or_default(), 80);
                rows.push([
                    item.machine,
                    item.key,
                    item.state,
                    item.status.to_string(),
                    local_time(item.updated_at),
                    message,
                ]);
            }
            listed += 1;
        }
    }
    match (json, listed) {
        (true, _) => array.end()?,
        (false, 0) => say("No item matches.")?,
        (false, _) => {
            say(table(&["MACHINE", "KEY", "STATE", "STATUS", "UPDATED", "MESSAGE"], rows))?
        }
    }
    if is_cut {
        tell(format!("These are the first {limit}. For all of them: --limit 0"));
    }
    Ok(())
}

impl Named {
    pub async fn find(&self, store: &Store) -> Result<(ItemRow, String)> {
        store.ensure_known(&self.machine, None).await?;
        let unknown =
            || anyhow!("{} has no item {:?}; see: stepwell list {0}", self.machine, self.key);
        let item = store.item(&self.machine, &self.key).await?.ok_or_else(unknown)?;
        let why = store.why(item.id).await?.ok_or_else(unknown)?;
        Ok((item, why))
    }
}

pub(super) async fn why(named: Named, context: &CommandContext) -> Result<()> {
    let (item, why) = named.find(&context.existing_store().await?).await?;
    if !context.wants_json() {
        return say(why);
    }
    say_json(&json!({
        "machine": item.machine,
        "key": item.key,
        "state": item.state,
        "status": item.status,
        "why": why
    }))
}

pub(super) async fn show(
    ShowArguments { item, full }: ShowArguments,
    context: &CommandContext,
) -> Result<()> {
    #[derive(Serialize)]
    struct Shown {
        #[serde(flatten)]
        item: ItemRow,
        why: String,
        seconds: TimeSpent,
        history: Vec<HistoryRow>,
    }
    let store = context.existing_store().await?;
    let (item, why) = item.find(&store).await?;
    let limit = if full || context.wants_json() { i64::MAX } else { 50 };
    let history = store.history(item.id, limit).await?;
    let seconds = store.time_spent(item.id).await?;
    if context.wants_json() {
        return say_json(&Shown { item, why, seconds, history });
    }
    let facts = [
        ("Item", Some(format!("{} {} (id {})", item.machine, item.key, item.id))),
        ("State", Some(format!("{}, {}", item.state, item.status))),
        ("Parent id", item.parent_id.map(|id| id.to_string())),
        ("Priority", (item.priority != 0).then(|| item.priority.to_string())),
        ("Group", item.group_key),
        ("Batch", item.batch),
        ("Time", Some(seconds.to_string())),
    ];
    say(table(&[], facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]))))?;
    say(format!("\n{why}\n\nEnv\n{}", indented(&env_lines(item.env.get(), full), 2)))?;
    say(if history.len() as i64 == limit {
        "\nHistory (the end of it; --full shows all)"
    } else {
        "\nHistory"
    })?;
    print_history(&history, full)
}

fn env_lines(env: &str, full: bool) -> String {
    let fields: std::collections::BTreeMap<String, &serde_json::value::RawValue> =
        serde_json::from_str(env).unwrap_or_default();
    let width = if full { usize::MAX } else { 400 };
    table(&[], fields.into_iter().map(|(key, value)| [key, shortened(value.get(), width)]))
}

fn print_history(history: &[HistoryRow], full: bool) -> Result<()> {
    let rows = history.iter().map(|row| {
        let change = match &row.from_state {
            Some(from) if *from != row.to_state => format!("{from} → {}", row.to_state),
            _ => row.to_state.clone(),
        };
        let outcome =
            row.outcome.as_ref().map(|outcome| format!(" ({outcome})")).unwrap_or_default();
        let took = row.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let took = took.map(|took| format!("{took:.1?}")).unwrap_or_default();
        [local_time(row.at), row.event.clone(), change + &outcome, took, row.actor.clone()]
    });
    for (line, row) in table(&[], rows).lines().zip(history) {
        say(indented(line, 2))?;
        let output = row.output.as_deref().map(|output| {
            let start = output
                .rmatch_indices('\n')
                .nth(4)
                .filter(|_| !full)
                .map_or(0, |(newline, _)| newline + 1);
            output[start..].lines().map(|line| format!("| {line}\n")).collect::<String>()
        });
        for text in
            [row.error.as_deref(), output.as_deref(), row.backtrace.as_deref().filter(|_| full)]
                .into_iter()
                .flatten()
        {
            say(indented(text, 6))?;
        }
    }
    Ok(())
}

/// It lets `--help` and the completions list them.
fn statuses() -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new(Status::ALL.map(Status::as_str))
        .try_map(|text| text.parse::<Status>())
}
