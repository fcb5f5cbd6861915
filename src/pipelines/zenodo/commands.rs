//! `stepwell zenodo`

use std::process::ExitCode;

use anyhow::Result;
use chrono::{NaiveDate, Utc};
use serde_json::Value;
use stepwell::{
    Mistake,
    cli::{CommandContext, JsonList, say, table},
    text::shortened,
};

use crate::pipelines::zenodo::{
    settings::GraphSettings,
    steps::{inputs, loading::load_item},
    tables,
};

/// Work with the records harvested from Zenodo or another InvenioRDM
#[derive(clap::Parser)]
#[command(name = "zenodo")]
pub(super) enum Arguments {
    /// List the stored records, one for each concept; --json gives every field
    Records {
        /// Only those last modified on this UTC day, such as 2026-03-01 or yesterday
        #[arg(long, value_name = "DAY", value_parser = |text: &str| inputs::date(text,
            Utc::now().date_naive()))]
        modified: Option<NaiveDate>,
        /// Earlier versions and withdrawn records too
        #[arg(long)]
        all: bool,
    },
    /// Fill the graph from Postgres, with no new harvest
    Load {
        /// Write every record again, not only those that are missing or out of date
        #[arg(long)]
        rebuild: bool,
    },
}

pub(super) async fn run(arguments: Arguments, context: CommandContext) -> Result<ExitCode> {
    match arguments {
        Arguments::Records { modified, all } => {
            records(modified, all, &context).await.map(|()| ExitCode::SUCCESS)
        }
        Arguments::Load { rebuild } => {
            if context.settings()?.section_if_given::<GraphSettings>("neo4j")?.is_none() {
                return Err(Mistake::new(
                    "there is no graph to load; add [neo4j] with uri, user and password to \
                     stepwell.toml",
                )
                .into());
            }
            context.existing_store().await?;
            context.run(load_item(rebuild)?).await
        }
    }
}

async fn records(day: Option<NaiveDate>, all: bool, context: &CommandContext) -> Result<()> {
    let store = context.existing_store().await?;
    let mut after = String::new();
    let mut array = JsonList::default();
    let mut rows = Vec::new();
    while let page @ [.., (last, _)] = &tables::page(&store, day, all, &after).await?[..] {
        after.clone_from(last);
        for (_, record) in page {
            if context.wants_json() { array.push(record)? } else { rows.push(row(record)) }
        }
    }
    match (context.wants_json(), rows.is_empty()) {
        (true, _) => array.end(),
        (false, true) => say("No record matches."),
        (false, false) => say(table(&["ID", "MODIFIED (UTC)", "DOI", "TITLE", "NOTE"], rows)),
    }
}

fn row(record: &Value) -> [String; 5] {
    let text = |field: &str| record[field].as_str().unwrap_or_default();
    let note = match record["withdrawn_why"].as_str() {
        Some(why) => format!("withdrawn: {why}"),
        None if record["current"] != true => "not the latest version".into(),
        None if record["dublin_core"].is_null() => "no Dublin Core yet".into(),
        None => String::new(),
    };
    let modified = format!("{:.19}", text("modified")).replace('T', " ");
    [text("id").into(), modified, text("doi").into(), shortened(text("title"), 70), note]
}
