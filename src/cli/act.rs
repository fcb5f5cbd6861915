//! `stepwell retry`, `reset`, `cancel`, `redact`, `decide` and `callback`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{json, value::RawValue};

use super::{CommandContext, look::Conditions, print::tell, say, say_json};
use crate::{
    Mistake, Store,
    engine::{
        intake::json_object,
        store::{self, Change, Decision, Filter, Status},
        text::counted,
    },
};

const KEYS_SHOWN: i64 = 20;

#[derive(clap::Args)]
pub(super) struct Selection {
    /// The machine
    machine: String,
    /// The items; or leave these out and give a filter
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Every item of the machine; for `retry`, every failed one
    #[arg(long, conflicts_with = "keys")]
    all: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct ResetArguments {
    #[command(flatten)]
    selection: Selection,
    /// The state to go on from
    #[arg(long, value_name = "STATE")]
    to: String,
    /// Do not run the items' children again
    #[arg(long)]
    keep_children: bool,
}

#[derive(clap::Args)]
pub(super) struct DecideArguments {
    /// The machine
    machine: String,
    /// An item's key, and one of the choices that `stepwell why` names. With --outcome, only keys
    #[arg(value_name = "KEY OUTCOME")]
    words: Vec<String>,
    /// The answer for many items: the keys, or all that a filter picks and that wait for one
    #[arg(long)]
    outcome: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Every item of the machine that waits for a decision
    #[arg(long, conflicts_with = "words")]
    all: bool,
    /// Fields to set, as a JSON object. The step names them under `edit`
    #[arg(long, value_name = "JSON", value_parser = json_object, conflicts_with = "outcome")]
    env: Option<Box<RawValue>>,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Check the answer, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct CallbackArguments {
    /// The machine
    machine: String,
    /// The item's key
    key: String,
    /// What the other system would have sent
    #[arg(long, value_name = "JSON", default_value = "null", value_parser = json_value)]
    body: Box<RawValue>,
}

fn json_value(text: &str) -> serde_json::Result<Box<RawValue>> {
    serde_json::from_str(text)
}

pub(super) async fn retry(selection: Selection, context: &CommandContext) -> Result<ExitCode> {
    apply(selection, Change::Retry, context).await
}

pub(super) async fn reset(arguments: ResetArguments, context: &CommandContext) -> Result<ExitCode> {
    apply(arguments.selection, Change::reset(arguments.to, arguments.keep_children), context).await
}

pub(super) async fn cancel(selection: Selection, context: &CommandContext) -> Result<ExitCode> {
    apply(selection, Change::Cancel, context).await
}

pub(super) async fn redact(selection: Selection, context: &CommandContext) -> Result<ExitCode> {
    apply(selection, Change::Redact, context).await
}

async fn apply(selection: Selection, change: Change, context: &CommandContext) -> Result<ExitCode> {
    let Selection { machine, keys, conditions, all, dry_run } = selection;
    let (verb, done) = change.verbs();
    if keys.is_empty() && conditions.is_empty() && !all && !matches!(change, Change::Retry) {
        let advice = "name keys, give a filter such as --status failed, or say --all";
        return Err(
            Mistake::new(format!("this would {verb} every item of `{machine}`; {advice}")).into()
        );
    }
    let store = context.existing_store().await?;
    let filter = change.narrowed(conditions.filter(&store, Some(machine.clone()), keys).await?);
    if let Some(state) = change.target() {
        store.ensure_known(&machine, Some(state)).await?;
    }
    let skipped = store.change_skips(&filter, &change).await?;
    let (count, shown) = match dry_run {
        true => store.change_preview(&filter, &change, KEYS_SHOWN).await?,
        false => (store.change(&filter, &change).await?, Vec::new()),
    };
    // A broken machine file must not keep anyone from cancelling.
    let note = context.site().ok().and_then(|site| site.note_on(&machine, &change));
    if context.wants_json() {
        let mut facts = json!({
            "changed": count, "dry_run": dry_run, "first_keys": shown, "skipped": skipped
        });
        if let Some(note) = &note {
            facts["note"] = note.as_str().into();
        }
        say_json(&facts)?;
    } else if dry_run {
        let more = if count > shown.len() as u64 { ", …" } else { "" };
        let keys =
            if shown.is_empty() { ".".into() } else { format!(": {}{more}", shown.join(", ")) };
        say(format!("Would {verb} {}{keys}", counted(count, "item")))?;
    } else {
        say(format!("{done} {}.", counted(count, "item")))?;
        advise(&store, &machine, filter, &change, count).await?;
    }
    if !context.wants_json() {
        if let Some(note) = note {
            say(note)?;
        }
        for reason in &skipped {
            tell(format!("error: {reason}"));
        }
    }
    Ok(if skipped.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn advise(
    store: &Store,
    machine: &str,
    mut filter: Filter,
    change: &Change,
    count: u64,
) -> Result<()> {
    if count == 0 || matches!(change, Change::Cancel | Change::Redact) {
        return Ok(());
    }
    if let Some(state) = change.target()
        && filter.status.is_none_or(|status| status == Status::Cancelled)
    {
        filter.state = Some(state.into());
        filter.status = Some(Status::Cancelled);
        if store.has_items(&filter).await? {
            say(format!(
                "Cancelled items stay cancelled. To let them go on: stepwell retry {machine} \
                 --status cancelled"
            ))?;
        }
    }
    advise_worker(store, machine).await
}

pub(super) async fn advise_worker(store: &Store, machine: &str) -> Result<()> {
    if !store
        .workers()
        .await?
        .iter()
        .any(|worker| worker.machines.iter().any(|name| name == machine))
    {
        say(format!("No worker is running. To go on now: stepwell run {machine}"))?;
    }
    Ok(())
}

pub(super) async fn decide(
    arguments: DecideArguments,
    context: &CommandContext,
) -> Result<ExitCode> {
    let is_filtered = arguments.all || !arguments.conditions.is_empty();
    match (&arguments.outcome, &arguments.words[..]) {
        (None, [key, outcome]) if !is_filtered => {
            decide_one(key, outcome, &arguments, context).await.map(|()| ExitCode::SUCCESS)
        }
        (Some(outcome), keys) if is_filtered || !keys.is_empty() => {
            decide_many(&outcome.clone(), arguments, context).await
        }
        _ => Err(Mistake::new(
            "give a key and an outcome; or --outcome, with keys, a filter such as --batch, or \
             --all",
        )
        .into()),
    }
}

async fn decide_many(
    outcome: &str,
    arguments: DecideArguments,
    context: &CommandContext,
) -> Result<ExitCode> {
    let DecideArguments { machine, words: keys, conditions, note, dry_run, .. } = arguments;
    let store = context.existing_store().await?;
    let filter = conditions.filter(&store, Some(machine.clone()), keys).await?;
    let skipped = store.decide_skips(&filter).await?;
    let count = store.decide_all(&filter, outcome, note.as_deref(), dry_run).await?;
    if context.wants_json() {
        say_json(&json!({ "changed": count, "dry_run": dry_run, "skipped": skipped }))?;
    } else {
        let verb = if dry_run { "Would decide" } else { "Decided" };
        say(format!("{verb} {outcome} for {}.", counted(count, "item")))?;
        skipped.iter().for_each(|reason| tell(format!("error: {reason}")));
        if count > 0
            && !dry_run
            && store.has_items(&Filter::machine(&machine).with_status(Status::Ready)).await?
        {
            advise_worker(&store, &machine).await?;
        }
    }
    Ok(if skipped.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn decide_one(
    key: &str,
    outcome: &str,
    arguments: &DecideArguments,
    context: &CommandContext,
) -> Result<()> {
    let DecideArguments { machine, env, note, dry_run, .. } = arguments;
    let dry_run = *dry_run;
    let store = context.existing_store().await?;
    store.ensure_known(machine, None).await?;
    let decision = Decision { outcome, seen: None, env: env.as_deref(), note: note.as_deref() };
    store.decide_with(machine, key, decision, dry_run).await?;
    if context.wants_json() {
        return say_json(
            &json!({ "machine": machine, "key": key, "outcome": outcome, "dry_run": dry_run }),
        );
    }
    say(format!(
        "{} {outcome} for {machine} {key}.",
        if dry_run { "Would decide" } else { "Decided" }
    ))?;
    advise_if_ready(&store, machine, key).await
}

pub(super) async fn callback(arguments: CallbackArguments, context: &CommandContext) -> Result<()> {
    let CallbackArguments { machine, key, body } = arguments;
    let store = context.existing_store().await?;
    store.ensure_known(&machine, None).await?;
    store::call_back(&store, &machine, &key, body.get()).await?;
    if context.wants_json() {
        return say_json(&json!({ "machine": machine, "key": key }));
    }
    say(format!("Answered the callback of {machine} {key}."))?;
    advise_if_ready(&store, &machine, &key).await
}

async fn advise_if_ready(store: &Store, machine: &str, key: &str) -> Result<()> {
    match store.item(machine, key).await?.filter(|item| item.status == Status::Ready) {
        Some(_) => advise_worker(store, machine).await,
        None => Ok(()),
    }
}
