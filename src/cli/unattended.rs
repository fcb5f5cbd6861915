//! `stepwell schedules` and `stepwell alerts test`

use std::process::ExitCode;

use anyhow::Result;
use chrono::{DateTime, FixedOffset};
use serde_json::json;

use super::{CommandContext, print::table, say, say_json};
use crate::engine::unattended::{Channel, ScheduleStatus};

#[derive(clap::Subcommand)]
pub(super) enum Alerts {
    /// Send a test message by each way in [alerts]
    Test,
}

fn row(schedule: &ScheduleStatus) -> [String; 6] {
    let minute = |time: Option<DateTime<FixedOffset>>| {
        time.map_or("never".into(), |time| time.format("%F %R").to_string())
    };
    let next = minute(schedule.next_run) + if schedule.overdue { " (overdue)" } else { "" };
    let name = format!("{} {}", schedule.machine, schedule.name).trim_end().into();
    [
        name,
        schedule.cron.clone(),
        schedule.timezone.clone(),
        minute(schedule.last_run),
        schedule.result(),
        next,
    ]
}

pub(super) async fn schedules(context: &CommandContext) -> Result<()> {
    let all = ScheduleStatus::all(&context.site()?, &context.existing_store().await?).await?;
    if context.wants_json() {
        return say_json(&all);
    }
    if all.is_empty() {
        return say("No machine has a [[schedule]].");
    }
    say(table(
        &["MACHINE", "CRON", "ZONE", "LAST RUN", "RESULT", "NEXT RUN"],
        all.iter().map(row),
    ))?;
    match all.iter().find(|schedule| !schedule.served) {
        Some(idle) => say(format!(
            "\nNo worker serves {}, so it will not fire. Start one with: stepwell worker",
            idle.machine
        )),
        None => Ok(()),
    }
}

pub(super) async fn alerts_test(context: &CommandContext) -> Result<ExitCode> {
    let results = Channel::try_all(&context.settings()?, &context.database()?.label()).await?;
    if context.wants_json() {
        say_json(
            &results
                .iter()
                .map(|(name, error)| json!({ "channel": name, "error": error }))
                .collect::<Vec<_>>(),
        )?;
    } else {
        for (name, error) in &results {
            say(error
                .as_ref()
                .map_or(format!("{name}: sent"), |error| format!("{name}: FAILED: {error}")))?;
        }
    }
    Ok(if results.iter().all(|(_, error)| error.is_none()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
