//! `stepwell specimens`

use std::{io::Write, process::ExitCode};

use anyhow::{Context, Result};
use serde_json::json;
use stepwell::{
    Mistake,
    cli::{CommandContext, say, say_json, table},
};

use crate::pipelines::specimen::{
    clients::{
        broker::{self, Broker},
        topology,
    },
    machines::MACHINE,
    operations::{counts, outage},
    settings::Settings,
    tables::sent,
};

/// Work with the filter of specimen events
#[derive(clap::Parser)]
#[command(name = "specimens")]
pub(super) enum Arguments {
    /// Count the new, changed, media-only and unchanged events of each source system
    Counts {
        /// Only the last N days in UTC; 1 is today
        #[arg(long, value_name = "N")]
        days: Option<u16>,
    },
    /// Pass on each specimen's next event, changed or not, as after a change of mapping
    ForwardAll {
        /// Only for this source system
        #[arg(long, value_name = "ID")]
        source: Option<String>,
    },
    /// Create the exchanges and queues that are missing, and bind them
    CreateTopology,
    /// Write an event's bytes, as they came in, to standard output
    Event {
        /// The item's key, as `stepwell list specimen` gives it
        key: String,
    },
}

pub(super) async fn run(arguments: Arguments, context: CommandContext) -> Result<ExitCode> {
    match arguments {
        Arguments::Counts { days } => print_counts(days, &context).await?,
        Arguments::ForwardAll { source } => {
            forward_all(source.as_deref().map(str::trim), &context).await?
        }
        Arguments::CreateTopology => create_topology(&context).await?,
        Arguments::Event { key } => {
            let store = context.existing_store().await?;
            let item = store
                .item(MACHINE, &key)
                .await?
                .with_context(|| format!("{MACHINE} has no item {key:?}"))?;
            let body = store
                .attachments(&[item.id])
                .await?
                .pop()
                .flatten()
                .context("its bytes were erased")?;
            std::io::stdout().write_all(&body)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn print_counts(days: Option<u16>, context: &CommandContext) -> Result<()> {
    let sources = counts::by_source(&context.existing_store().await?, days).await?;
    let rows = sources.iter().map(|counts| {
        [counts.source.clone()].into_iter().chain(counts.numbers().map(|count| count.to_string()))
    });
    match (context.wants_json(), sources.is_empty()) {
        (true, _) => say_json(&sources),
        (false, true) => say("No event has been compared."),
        (false, false) => {
            say(table(&["SOURCE SYSTEM", "NEW", "CHANGED", "MEDIA ONLY", "UNCHANGED"], rows))
        }
    }
}

async fn forward_all(source: Option<&str>, context: &CommandContext) -> Result<()> {
    let store = context.existing_store().await?;
    if source == Some("") {
        return Err(
            Mistake::new("--source is empty; leave it out to mean every source system").into()
        );
    }
    sent::ask_for_all(&store, source.unwrap_or_default()).await?;
    if context.wants_json() {
        return say_json(&json!({ "source": source }));
    }
    say(format!(
        "The next event of each specimen of {} will go on, changed or not.",
        source.unwrap_or("every source system")
    ))?;
    let seen = counts::by_source(&store, None).await?;
    if source.is_some_and(|source| seen.iter().all(|counts| counts.source != source)) {
        say(
            "No event has come from it yet. For the ids that are known: stepwell specimens counts",
        )?;
    }
    Ok(())
}

async fn create_topology(context: &CommandContext) -> Result<()> {
    let settings: Settings = context.settings()?.section(MACHINE)?;
    let broker = Broker::new(&settings)?
        .ok_or_else(|| Mistake::new("there is no broker; set [specimen] amqp_url"))?;
    let mut created = Vec::new();
    for route in settings.routes().flat_map(|route| [route.dead_letters(), route]) {
        created.extend(topology::create(&broker.consuming, &route).await?);
    }
    // There may be no database yet, and then no event waits.
    if let Ok(store) = context.existing_store().await {
        outage::resume(&store, "publish", broker::UNBOUND).await?;
    }
    if context.wants_json() {
        return say_json(&json!({ "created": created }));
    }
    for name in created.iter() {
        say(format!("Created the {name}."))?;
    }
    say("Every exchange and queue is there and bound. Dead-lettering is up to the broker's \
         policies.")
}
