//! `stepwell works trial`

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use serde_json::json;
use stepwell::{
    Mistake,
    cli::{CommandContext, say, say_json},
};

use super::Migration;
use crate::pipelines::work::{
    clients::target::hyrax::{Choices, Difference},
    formats::rules::model_key,
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// One of [hyrax.types], in place of [hyrax] work_type
    #[arg(long = "type", value_name = "NAME")]
    model: Option<String>,
    /// Deposit in this admin set, and not the site's default
    #[arg(long, value_name = "ID")]
    admin_set: Option<String>,
    /// Also put the work in this collection
    #[arg(long, value_name = "ID")]
    collection: Option<String>,
    /// How long to wait for the site's search and background jobs
    #[arg(long, default_value = "1m", value_parser = humantime::parse_duration)]
    wait: Duration,
}

pub(super) async fn run(
    migration: &Migration,
    Arguments { model, admin_set, collection, wait }: Arguments,
    context: &CommandContext,
) -> Result<ExitCode> {
    let hyrax = migration.hyrax.as_ref().ok_or_else(|| {
        Mistake::new("there is no Hyrax to try; set url, email and password under [hyrax]")
    })?;
    let types = || migration.hyrax_mapping.type_names().map(String::as_str);
    let is_unknown = |name: &&String| !types().any(|known| model_key(known) == model_key(name));
    if let Some(name) = model.as_ref().filter(is_unknown) {
        return Err(Mistake::unknown("entry of [hyrax.types] named", name, types()).into());
    }

    let mut passed = Vec::new();
    let choices = Choices { model, admin_set, collection, wait };
    let trial = hyrax.trial(choices, |stage, detail| {
        // A closed output must not cut the trial short, which would leave its work behind.
        if !context.wants_json() {
            _ = say(format!("ok       {stage}: {detail}"));
        }
        passed.push(json!({ "stage": stage, "detail": detail }));
    });
    let difference = trial.await.err();
    if context.wants_json() {
        let difference = difference.as_ref().map(|Difference { stage, error, left }| {
            let cause = error.to_string();
            json!({ "stage": stage, "cause": cause, "reply": error.output(), "left": left })
        });
        say_json(&json!({ "passed": passed, "difference": difference }))?;
    } else {
        print_verdict(difference.as_ref())?;
    }
    Ok(if difference.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_verdict(difference: Option<&Difference>) -> Result<()> {
    let Some(Difference { stage, error, left }) = difference else {
        return say("The site answered every call as Stepwell expects.");
    };
    say(format!("DIFFERS  {stage}: {error}"))?;
    for line in error.output().unwrap_or_default().lines() {
        say(format!("    {line}"))?;
    }
    match left {
        Some(left) => say(format!("{left}; delete it in Hyrax.")),
        None => say("Nothing of the trial is left on the site."),
    }
}
