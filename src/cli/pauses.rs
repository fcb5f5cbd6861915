//! `stepwell pause` and `resume`

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{CommandContext, say, say_json};
use crate::{
    Store,
    engine::store::{Filter, Pause, Resume, Status},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
struct PauseScope {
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
    scope: PauseScope,
    /// Shown by `status` and `why`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Return only when no step is running there any more
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
}

#[derive(clap::Args)]
pub(super) struct ResumeArguments {
    #[command(flatten)]
    scope: PauseScope,
    /// Only a pause that was given this reason
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Everyone's pauses, there and within
    #[arg(long)]
    all: bool,
}

impl PauseScope {
    async fn checked(&self, store: &Store) -> Result<(Option<&str>, Option<&str>)> {
        let machine = self.machine.as_deref();
        let state = self.step.as_deref().or(self.state.as_deref());
        if let Some(machine) = machine {
            store.ensure_known(machine, state).await?;
        }
        Ok((machine, state))
    }
}

pub(super) async fn pause(
    PauseArguments { scope, reason, wait }: PauseArguments,
    context: &CommandContext,
) -> Result<()> {
    let store = context.existing_store().await?;
    let (machine, state) = scope.checked(&store).await?;
    let is_new = !scope.dry_run && store.pause(machine, state, reason.as_deref()).await?;
    let running = Filter {
        machine: machine.map(Into::into),
        state: state.map(Into::into),
        status: Some(Status::Running),
        ..Filter::all()
    };
    // Twice in a row, since a claim that began before the pause may still commit.
    let mut quiet_looks = 0;
    while wait && quiet_looks < 2 {
        tokio::time::sleep(LOOK_EVERY).await;
        quiet_looks = if store.has_items(&running).await? { 0 } else { quiet_looks + 1 };
        if store.workers().await?.is_empty() {
            break;
        }
    }
    if context.wants_json() {
        return say_json(&json!({ "dry_run": scope.dry_run, "pauses": store.pauses().await? }));
    }
    let described = Pause::scope_of(machine, state);
    say(match (scope.dry_run, is_new) {
        (true, _) => format!("Would pause {described}."),
        _ if wait => format!("Paused {described}. No step is running there."),
        (_, true) => format!("Paused {described}. Steps that are running will finish."),
        (_, false) => format!("Paused already: {described}."),
    })
}

pub(super) async fn resume(
    ResumeArguments { scope, reason, all }: ResumeArguments,
    context: &CommandContext,
) -> Result<()> {
    let store = context.existing_store().await?;
    let (machine, state) = scope.checked(&store).await?;
    let resume = Resume { machine, state, reason: reason.as_deref(), all };
    let pauses = store.pauses().await?;
    let ids: Vec<i64> = resume.picks(&pauses, store.actor()).iter().map(|pause| pause.id).collect();
    if !scope.dry_run {
        store.lift(&ids).await?;
    }
    let (lifted, left): (Vec<_>, Vec<_>) =
        pauses.into_iter().partition(|pause| ids.contains(&pause.id));
    if context.wants_json() {
        return say_json(&json!({ "dry_run": scope.dry_run, "lifted": lifted, "pauses": left }));
    }
    let verb = if scope.dry_run { "Would resume" } else { "Resumed" };
    for pause in &lifted {
        let reason = pause.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let is_still_paused = left.iter().any(|other| other.scope() == pause.scope());
        let extent = if is_still_paused { ", as far as that pause goes" } else { "" };
        say(format!("{verb} {}{extent}. It was paused by {}{reason}", pause.scope(), pause.actor))?;
    }
    for pause in left.iter() {
        say(format!("Still paused: {pause}"))?;
    }
    match left.first() {
        _ if !lifted.is_empty() => Ok(()),
        None => say("There was no such pause."),
        Some(_) if reason.is_some() => say("Nothing was resumed: no pause there has that reason."),
        Some(pause) => say(format!(
            "Nothing was resumed. Name the place, as in `{}`, and of several pauses there one's \
             --reason. \
             To lift them all: stepwell resume --all",
            pause.resume_command()
        )),
    }
}
