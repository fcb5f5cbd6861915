//! `stepwell schedules` and `stepwell alerts test`

use std::process::ExitCode;

use anyhow::Result;
use chrono::{DateTime, FixedOffset, NaiveDate};
use serde_json::json;

use super::{CommandContext, act::advise_worker, print::table, say, say_json};
use crate::engine::unattended::{Channel, Firing, ScheduleStatus};

#[derive(clap::Subcommand)]
pub(super) enum Alerts {
    /// Send a test message by each way in [alerts]
    Test,
}

#[derive(clap::Subcommand)]
pub(super) enum Schedules {
    /// Submit a run for now, or one for each tick of past days
    Fire {
        /// The machine
        machine: String,
        /// The schedule's name, where the machine has several
        #[arg(long)]
        name: Option<String>,
        /// The first day, such as 2027-01-31, in the schedule's time zone
        #[arg(long, value_name = "DATE", value_parser = day)]
        from: Option<NaiveDate>,
        /// The last day [default: today]
        #[arg(long, value_name = "DATE", value_parser = day, requires = "from")]
        to: Option<NaiveDate>,
        /// Say what would be submitted, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

fn day(text: &str) -> Result<NaiveDate, &'static str> {
    let is_full_year = text.trim().find('-') == Some(4);
    let day = text.trim().parse().ok().filter(|_| is_full_year);
    day.ok_or("write year, month and day, such as 2027-01-31")
}

pub(super) async fn fire(action: Schedules, context: &CommandContext) -> Result<()> {
    let Schedules::Fire { machine, name, from, to, dry_run } = action;
    let site = context.site_for(&machine)?;
    let known = site.machine(&machine)?;
    site.database().refuse_to_create().await?;
    let firing = Firing { name: name.as_deref(), from, to };
    let receipt = firing.fire(site.store().await?, known, dry_run).await?;
    if context.wants_json() {
        return say_json(&receipt);
    }
    for note in &receipt.notes {
        super::print::tell(format!("note: {note}"));
    }
    if dry_run {
        return say(receipt.summary().replacen("Submitted", "Would submit", 1));
    }
    say(receipt.summary())?;
    if receipt.unchanged > 0 {
        say("Ticks that were known run again only after `stepwell retry` or `stepwell reset`.")?;
    }
    advise_worker(site.store().await?, &machine).await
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
