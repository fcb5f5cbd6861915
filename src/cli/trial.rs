//! `stepwell try`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::value::RawValue;

use super::{CommandContext, logs, print::tell_part};
use crate::engine::{
    intake::json_object,
    secrets,
    site::Needed,
    store::Status,
    text::counted,
    worker::{Trial, Verdict},
};

const CHILDREN_SHOWN: usize = 5;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The machine
    machine: String,
    /// The item's key. If there is such an item, the step gets its env
    key: String,
    /// The step or branch [default: where the item is, or else the first]
    #[arg(long, value_name = "STEP")]
    step: Option<String>,
    /// A JSON object to lay over the env
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    env: Option<Box<RawValue>>,
    /// What this host has for a step with `needs`, such as gpu
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    has: Vec<String>,
}

pub(super) async fn run(arguments: Arguments, context: &CommandContext) -> Result<ExitCode> {
    let Arguments { machine, key, step, env, has } = arguments;
    let site = context.site_having(&has, Needed::Only(vec![machine.clone()]), logs::QUIET)?;
    let machine = site.machine(&machine)?;
    let trial = Trial {
        site: &site,
        machine,
        key: &key,
        step: step.as_deref(),
        env: env.as_deref(),
        show: tell_part,
    };
    let verdicts = trial.run().await?;
    match &verdicts[..] {
        [verdict] if context.wants_json() => say(serde_json::to_string_pretty(verdict)?)?,
        _ if context.wants_json() => say(serde_json::to_string_pretty(&verdicts)?)?,
        _ => verdicts.iter().try_for_each(print)?,
    }
    let has_failed = verdicts.iter().any(|verdict| verdict.error.is_some());
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// An answer may hold a secret that its step was given.
fn say(text: impl AsRef<str>) -> Result<()> {
    super::say(secrets::scrubbed(text.as_ref()))
}

fn print(verdict: &Verdict) -> Result<()> {
    let Verdict { machine, step, seconds, state, .. } = verdict;
    say(format!("--- {machine} at {step}, {seconds:.2} s"))?;
    if let Some(error) = &verdict.error {
        for text in [&verdict.output, &verdict.backtrace].into_iter().flatten() {
            say(text.trim_end())?;
        }
        say(format!("Error: {error}"))?;
    } else {
        say(format!("Answer: {}", serde_json::to_string_pretty(&verdict.answer)?))?;
    }
    if let Some(outcome) = &verdict.outcome {
        say(format!("Outcome: {outcome}"))?;
    }
    if !verdict.children.is_empty() {
        say(format!("It would name {}:", counted(verdict.children.len(), "child item")))?;
        for child in verdict.children.iter().take(CHILDREN_SHOWN) {
            say(format!("  {child}"))?;
        }
    }
    let message = verdict.message.as_deref().unwrap_or_default();
    if let Some(then) = &verdict.then {
        return say(format!("Once the other branches have ended, it would go on to {then}."));
    }
    let stop = if message.ends_with(['.', '?', '!']) { "" } else { "." };
    say(match verdict.status {
        Status::Finished => format!("It would finish as {state}."),
        Status::Failed => format!("It would fail at {state}."),
        Status::Waiting if verdict.error.is_some() => format!("It would try {state} again."),
        Status::Waiting => format!("It would stay at {state}, {message}{stop}"),
        _ if verdict.error.is_some() && state == step => format!("It would stay at {state}."),
        _ => format!("It would go on to {state}."),
    })
}
