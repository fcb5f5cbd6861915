//! `stepwell retry`, `reset`, `cancel`, `redact`, `decide`, `pause` and `resume`

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use serde_json::json;

use super::{Launch, counted, look::Conditions, print::tell, say, say_json};
use crate::{
    Mistake, Store,
    store::{Change, Filter, Pause, Status},
};

const KEYS_SHOWN: i64 = 20;
const LOOK_EVERY: Duration = Duration::from_millis(250);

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
    /// Return only when no step is running there any more
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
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
    let (verb, done) = change.verbs();
    if keys.is_empty() && conditions.is_empty() && !all && !matches!(change, Change::Retry) {
        let advice = "name keys, give a filter such as --status failed, or say --all";
        return Err(Mistake::new(format!("this would {verb} every item of `{machine}`; {advice}")).into());
    }
    let store = launch.existing_store().await?;
    let filter = change.narrowed(conditions.filter(&store, Some(machine.clone()), keys).await?);
    if let Change::Reset(state) = &change {
        store.ensure_known(&machine, Some(state)).await?;
    }
    let skipped = store.change_skips(&filter, &change).await?;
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
    store.decide_at(&machine, &key, None, &outcome, dry_run).await?;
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

pub(super) async fn pause(PauseArguments { place, reason, wait }: PauseArguments, launch: &Launch) -> Result<()> {
    let store = launch.existing_store().await?;
    let (machine, state) = place.checked(&store).await?;
    let is_new = !place.dry_run && store.pause(machine, state, reason.as_deref()).await?;
    let running = Filter {
        machine: machine.map(Into::into),
        state: state.map(Into::into),
        status: Some(Status::Running),
        ..Filter::default()
    };
    // Twice in a row, since a claim that began before the pause may still commit.
    let mut quiet_looks = 0;
    while wait && quiet_looks < 2 {
        tokio::time::sleep(LOOK_EVERY).await;
        quiet_looks = if store.items(&running, i64::MIN, 1).await?.is_empty() { quiet_looks + 1 } else { 0 };
        if store.workers().await?.is_empty() {
            break;
        }
    }
    if launch.wants_json() {
        return say_json(&json!({ "dry_run": place.dry_run, "pauses": store.pauses().await? }));
    }
    let described = Pause::place_of(machine, state);
    say(match (place.dry_run, is_new) {
        (true, _) => format!("Would pause {described}."),
        _ if wait => format!("Paused {described}. No step is running there."),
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
        say(format!("{verb} {}.", pause.place()))?;
    }
    left.iter().try_for_each(|pause| say(format!("Still paused: {pause}")))
}
