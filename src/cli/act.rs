//! `stepwell retry`, `reset`, `cancel`, `redact`, `decide`, `pause` and `resume`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::{
    Launch, counted,
    look::Conditions,
    print::tell,
    say, say_json,
    status::{pause_described, place_described},
};
use crate::{
    Mistake, Store,
    store::{Change, Filter, Status},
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
    /// Every item of the machine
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
}

#[derive(clap::Args)]
pub(super) struct DecideArguments {
    /// The machine
    machine: String,
    /// The item's key
    key: String,
    /// One of the choices that `stepwell why` names
    outcome: String,
    /// Check the answer, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct Place {
    /// Only this machine
    machine: Option<String>,
    /// Only this step of it
    step: Option<String>,
    /// The same as giving STEP
    #[arg(long, conflicts_with = "step", requires = "machine")]
    state: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub(super) struct PauseArguments {
    #[command(flatten)]
    place: Place,
    /// Shown by `status` and `why`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(super) async fn retry(selection: Selection, launch: &Launch) -> Result<ExitCode> {
    apply(selection, Change::Retry, launch).await
}

pub(super) async fn reset(ResetArguments { selection, to }: ResetArguments, launch: &Launch) -> Result<ExitCode> {
    apply(selection, Change::Reset(to), launch).await
}

pub(super) async fn cancel(selection: Selection, launch: &Launch) -> Result<ExitCode> {
    apply(selection, Change::Cancel, launch).await
}

pub(super) async fn redact(selection: Selection, launch: &Launch) -> Result<ExitCode> {
    apply(selection, Change::Redact, launch).await
}

async fn apply(selection: Selection, change: Change, launch: &Launch) -> Result<ExitCode> {
    let Selection { machine, keys, conditions, all, dry_run } = selection;
    let (verb, done) = match change {
        Change::Retry => ("retry", "Retried"),
        Change::Reset(_) => ("reset", "Reset"),
        Change::Cancel => ("cancel", "Cancelled"),
        Change::Redact => ("redact", "Redacted"),
    };
    if keys.is_empty() && conditions.is_empty() && !all && !matches!(change, Change::Retry) {
        let advice = "name keys, give a filter such as --status failed, or say --all";
        return Err(Mistake::new(format!("this would {verb} every item of `{machine}`; {advice}")).into());
    }
    let store = launch.existing_store().await?;
    let mut filter = conditions.filter(&store, Some(machine.clone()), keys).await?;
    match &change {
        Change::Retry if filter.keys.is_empty() => filter.status = filter.status.or(Some(Status::Failed)),
        Change::Reset(state) => store.ensure_known(&machine, Some(state)).await?,
        _ => {}
    }
    let skipped = skipped(&store, &machine, &filter, &change).await?;
    let (count, shown) = match dry_run {
        true => store.change_preview(&filter, &change, KEYS_SHOWN).await?,
        false => (store.change(&filter, &change).await?, Vec::new()),
    };
    if launch.wants_json() {
        say_json(&json!({ "changed": count, "dry_run": dry_run, "first_keys": shown, "skipped": skipped }))?;
    } else if dry_run {
        let more = if count > shown.len() as u64 { ", …" } else { "" };
        let keys = if shown.is_empty() { ".".into() } else { format!(": {}{more}", shown.join(", ")) };
        say(format!("Would {verb} {}{keys}", counted(count, "item")))?;
    } else {
        say(format!("{done} {}.", counted(count, "item")))?;
        advise(&store, &machine, filter, &change, count).await?;
    }
    skipped.iter().filter(|_| !launch.wants_json()).for_each(|reason| tell(format!("error: {reason}")));
    Ok(if skipped.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Why each item that was named will not change.
async fn skipped(store: &Store, machine: &str, filter: &Filter, change: &Change) -> Result<Vec<String>> {
    let mut reasons = Vec::new();
    if filter.keys.is_empty() {
        return Ok(reasons);
    }
    let changing: std::collections::HashSet<String> =
        store.change_preview(filter, change, i64::MAX).await?.1.into_iter().collect();
    for key in filter.keys.iter().filter(|key| !changing.contains(*key)) {
        reasons.push(match store.item(machine, key).await? {
            None => format!("{machine} has no item {key:?}"),
            Some(item) if item.status == Status::Finished && matches!(change, Change::Retry) => {
                format!("{key:?} is finished; to run it again, use: stepwell reset --to STATE")
            }
            Some(item) => format!("{key:?} was left alone: it is {} at {}", item.status, item.state),
        });
    }
    Ok(reasons)
}

async fn advise(store: &Store, machine: &str, mut filter: Filter, change: &Change, count: u64) -> Result<()> {
    if count == 0 || matches!(change, Change::Cancel | Change::Redact) {
        return Ok(());
    }
    if let Change::Reset(state) = change
        && filter.status.is_none_or(|status| status == Status::Cancelled)
    {
        (filter.state, filter.status) = (Some(state.clone()), Some(Status::Cancelled));
        if !store.items(&filter, i64::MIN, 1).await?.is_empty() {
            say(format!(
                "Cancelled items stay cancelled. To let them go on: stepwell retry {machine} --status cancelled"
            ))?;
        }
    }
    if !store.workers().await?.iter().any(|worker| worker.machines.iter().any(|name| name == machine)) {
        say(format!("No worker is running. To go on now: stepwell run {machine}"))?;
    }
    Ok(())
}

pub(super) async fn decide(arguments: DecideArguments, launch: &Launch) -> Result<()> {
    let DecideArguments { machine, key, outcome, dry_run } = arguments;
    let store = launch.existing_store().await?;
    store.ensure_known(&machine, None).await?;
    store.decide(&machine, &key, &outcome, dry_run).await?;
    if launch.wants_json() {
        return say_json(&json!({ "machine": machine, "key": key, "outcome": outcome, "dry_run": dry_run }));
    }
    say(format!("{} {outcome} for {machine} {key}.", if dry_run { "Would decide" } else { "Decided" }))?;
    match store.item(&machine, &key).await?.filter(|item| item.status == Status::Ready) {
        Some(_) => advise(&store, &machine, Filter::default(), &Change::Retry, 1).await,
        None => Ok(()),
    }
}

impl Place {
    async fn checked(&self, store: &Store) -> Result<(Option<&str>, Option<&str>)> {
        let (machine, state) = (self.machine.as_deref(), self.step.as_deref().or(self.state.as_deref()));
        if let Some(machine) = machine {
            store.ensure_known(machine, state).await?;
        }
        Ok((machine, state))
    }
}

pub(super) async fn pause(PauseArguments { place, reason }: PauseArguments, launch: &Launch) -> Result<()> {
    let store = launch.existing_store().await?;
    let (machine, state) = place.checked(&store).await?;
    let is_new = !place.dry_run && store.pause(machine, state, reason.as_deref()).await?;
    if launch.wants_json() {
        return say_json(&json!({ "dry_run": place.dry_run, "pauses": store.pauses().await? }));
    }
    let described = place_described(machine, state);
    say(match (place.dry_run, is_new) {
        (true, _) => format!("Would pause {described}."),
        (_, true) => format!("Paused {described}. Steps that are running will finish."),
        (_, false) => format!("Paused already: {described}."),
    })
}

pub(super) async fn resume(place: Place, launch: &Launch) -> Result<()> {
    let store = launch.existing_store().await?;
    let (machine, state) = place.checked(&store).await?;
    let is_within = |name: Option<&str>, paused: &Option<String>| name.is_none() || name == paused.as_deref();
    let (lifted, left): (Vec<_>, Vec<_>) = store
        .pauses()
        .await?
        .into_iter()
        .partition(|pause| is_within(machine, &pause.machine) && is_within(state, &pause.state));
    if !place.dry_run {
        store.resume(machine, state).await?;
    }
    if launch.wants_json() {
        return say_json(&json!({ "dry_run": place.dry_run, "lifted": lifted, "pauses": left }));
    }
    if lifted.is_empty() {
        say("There was no such pause.")?;
    }
    let verb = if place.dry_run { "Would resume" } else { "Resumed" };
    for pause in lifted {
        say(format!("{verb} {}.", place_described(pause.machine.as_deref(), pause.state.as_deref())))?;
    }
    left.iter().try_for_each(|pause| say(format!("Still paused: {}", pause_described(pause))))
}
