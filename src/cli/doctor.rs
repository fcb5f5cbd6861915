//! `stepwell doctor`

use std::process::ExitCode;

use anyhow::Result;

use super::{CommandContext, print::indented, say, say_json};
use crate::engine::doctor;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// How long a transaction may hold up vacuum
    #[arg(long, default_value_t = doctor::LONG_TRANSACTION.into(), value_name = "TIME")]
    long_transaction: humantime::Duration,
}

pub(super) async fn run(arguments: Arguments, context: &CommandContext) -> Result<ExitCode> {
    let site = context.site_as_it_is()?;
    let checks =
        doctor::checks(&site, context.existing_store().await, *arguments.long_transaction).await?;
    if context.wants_json() {
        say_json(&checks)?;
    } else {
        for check in &checks {
            say(format!(
                "{:7}  {}",
                if check.problems.is_empty() { "ok" } else { "PROBLEM" },
                check.name
            ))?;
            for text in check.problems.iter().chain(&check.notes) {
                say(indented(text, 11))?;
            }
        }
    }
    Ok(if checks.iter().all(|check| check.problems.is_empty()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
