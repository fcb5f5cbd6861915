//! `stepwell status`

use anyhow::Result;
use serde_json::json;

use super::{
    CommandContext,
    print::{indented, table},
    say, say_json,
};
use crate::engine::{
    machine::owner_of,
    store::{self, Cause, Count, Status},
    text::{counted, shortened},
    unattended::paragraphs,
};

pub(super) const CAUSES_SHOWN: i64 = 10;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Only this machine
    machine: Option<String>,
}

pub(super) async fn run(Arguments { machine }: Arguments, context: &CommandContext) -> Result<()> {
    let store = context.existing_store().await?;
    let database = context.database()?.label();
    let machine = machine.as_deref();
    if let Some(machine) = machine {
        store.ensure_known(machine, None).await?;
    }
    let is_meant = |own: &str| machine.is_none_or(|meant| [own, owner_of(own)].contains(&meant));
    let mut counts = store.counts(None).await?;
    counts.retain(|row| is_meant(&row.machine));
    let causes = store.causes(machine, CAUSES_SHOWN).await?;
    let workers = store.workers().await?;
    let pauses = store.pauses().await?;
    let mut incidents = store::incidents(&store).await?;
    incidents.retain(|incident| is_meant(&incident.machine));
    if context.wants_json() {
        return say_json(&json!({
            "database": database,
            "workers": workers,
            "pauses": pauses,
            "counts": counts,
            "failures": causes,
            "incidents": incidents
        }));
    }
    let names: Vec<&str> = workers.iter().map(|worker| worker.name.as_str()).collect();
    say(format!("Database: {database}"))?;
    say(format!("Workers:  {}", if names.is_empty() { "none".into() } else { names.join(", ") }))?;
    for worker in &workers {
        if let Some(trouble) = &worker.trouble {
            say(format!("Stalled:  {} {trouble}", worker.name))?;
        }
    }
    for pause in pauses.iter() {
        say(format!("Paused:   {pause}"))?;
    }
    say(format!(
        "\n{}",
        if counts.is_empty() { "There are no items.".into() } else { counts_table(&counts) }
    ))?;
    for paragraph in paragraphs(&incidents).iter() {
        say(format!("\n{paragraph}"))?;
    }
    print_causes(&causes, &counts)
}

pub(super) fn counts_table(counts: &[Count]) -> String {
    let rows = counts.iter().map(|row| {
        [row.machine.clone(), row.state.clone(), row.status.to_string(), row.count.to_string()]
    });
    table(&["MACHINE", "STATE", "STATUS", "ITEMS"], rows)
}

pub(super) fn print_group(group: &Cause, verb: &str) -> Result<()> {
    let which = if group.count == 1 { ":" } else { ", such as" };
    let items = counted(group.count, "item");
    let example = &group.example_typed;
    say(format!("\n{items} {verb} {}{which} {example}", group.state))?;
    say(indented(&shortened(&group.example_error, 1500), 2))
}

pub(super) fn print_causes(causes: &[Cause], counts: &[Count]) -> Result<()> {
    let Some(first) = causes.first() else { return Ok(()) };
    for cause in causes.iter() {
        print_group(cause, "failed at")?;
    }
    let failed: i64 =
        counts.iter().filter(|row| row.status == Status::Failed).map(|row| row.count).sum();
    let others = failed - causes.iter().map(|cause| cause.count).sum::<i64>();
    if others > 0 {
        say(format!("\n{others} more failed for other causes: stepwell list --status failed"))?;
    }
    say(format!("\nMend the cause, then: stepwell retry {}", first.machine))
}
