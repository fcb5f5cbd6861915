//! `stepwell doctor`

use std::process::ExitCode;

use anyhow::Result;

use super::{Launch, print::indented, say, say_json};
use crate::doctor;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// How long a transaction may hold up vacuum
    #[arg(long, default_value_t = doctor::LONG_TRANSACTION.into(), value_name = "TIME")]
    long_transaction: humantime::Duration,
}

pub(super) async fn run(arguments: Arguments, launch: &Launch) -> Result<ExitCode> {
    let site = launch.site()?;
    let checks = doctor::checks(&site, launch.existing_store().await, *arguments.long_transaction).await?;
    if launch.wants_json() {
        say_json(&checks)?;
    } else {
        for check in &checks {
            say(format!("{:7}  {}", if check.problems.is_empty() { "ok" } else { "PROBLEM" }, check.name))?;
            check.problems.iter().chain(&check.notes).try_for_each(|text| say(indented(text, 11)))?;
        }
    }
    Ok(if checks.iter().all(|check| check.problems.is_empty()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
