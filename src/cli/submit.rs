//! `stepwell submit`, which is also the first half of `stepwell run`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::value::RawValue;

use super::{Launch, counted, print::tell, rows::Rows, say, say_json};
use crate::{Intake, Mistake, NewItem, Site, intake::Receipt};

const SHOWN_MAX: usize = 20;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The machine
    pub machine: String,
    /// Keys, or what a pipeline takes, such as the paths of bags
    #[arg(value_name = "INPUT")]
    inputs: Vec<OsString>,
    /// Read items from a CSV or JSON Lines file; - is standard input
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The file's column that holds the keys
    #[arg(long, value_name = "NAME", default_value = "key", requires = "file")]
    key_column: String,
    /// The items' env, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    env: Option<Box<RawValue>>,
    /// A label to filter by later
    #[arg(long, value_name = "LABEL")]
    batch: Option<String>,
    /// Higher goes first [default: 0]
    #[arg(long, allow_negative_numbers = true, value_name = "N")]
    priority: Option<i32>,
    /// Items of one group go through the machine one at a time, in order
    #[arg(long, value_name = "KEY")]
    group: Option<String>,
    /// Start no earlier than this, as in 2027-01-31T22:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<DateTime<Utc>>,
}

fn json_object(text: &str) -> Result<Box<RawValue>, String> {
    let advice = r#"write a JSON object, such as '{"path": "/in/17"}'"#;
    match serde_json::from_str::<Box<RawValue>>(text) {
        Ok(object) if object.get().starts_with('{') => Ok(object),
        Ok(_) => Err(advice.into()),
        Err(error) => Err(format!("{error}; {advice}")),
    }
}

pub(super) fn time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    text.parse()
        .map_err(|_| "write a date, a time and a zone, such as 2027-01-31T22:00:00Z or 2027-01-31T23:00:00+01:00")
}

impl Arguments {
    pub fn has_input(&self) -> bool {
        !self.inputs.is_empty() || self.file.is_some()
    }

    pub async fn submit(self, site: &Site, keeps_ids: bool) -> Result<Receipt> {
        let machine = &site.machine(&self.machine)?.name;
        let reader = site.registry().readers.get(machine);
        if reader.is_some() && (self.env.is_some() || self.file.is_some()) {
            return Err(Mistake::new(format!(
                "`{machine}` makes each item's env from its input; leave out --env and --file"
            ))
            .into());
        }
        let rows =
            self.file.map(|path| Rows::open(&path, machine, &self.key_column, self.env.as_deref())).transpose()?;
        let (env, priority, group_key, run_at, batch) = (self.env, self.priority, self.group, self.at, self.batch);
        let defaults = NewItem { env, priority, group_key, run_at, batch, ..NewItem::new(machine, "") };
        let intake = Intake::new(site.store().await?.clone(), defaults, keeps_ids);
        match reader {
            Some(read) => read(self.inputs, intake.clone()).await?,
            None => {
                for input in self.inputs {
                    let path = Path::new(&input);
                    if path.extension().is_some_and(|ending| ending == "csv" || ending == "jsonl") && path.is_file() {
                        intake.note(format!("{input:?} is taken as one key; to submit its rows, put --file before it"));
                    }
                    match input.into_string() {
                        Ok(key) => intake.add(NewItem::new(machine, key)).await?,
                        Err(input) => intake.problem(format!("{input:?} cannot be a key: it is not UTF-8 text")),
                    }
                }
            }
        }
        if let Some(rows) = rows {
            rows.submit(&intake).await?;
        }
        intake.finish().await
    }
}

pub(super) async fn run(arguments: Arguments, launch: &Launch) -> Result<ExitCode> {
    let site = launch.site()?;
    if !arguments.has_input() {
        let machine = &site.machine(&arguments.machine)?.name;
        return Err(Mistake::new(format!(
            "there is nothing to submit; say what, as in: stepwell submit {machine} INPUT"
        ))
        .into());
    }
    let receipt = arguments.submit(&site, false).await?;
    if launch.wants_json() {
        say_json(&receipt)?;
    } else {
        print(&receipt)?;
    }
    Ok(if receipt.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn print(receipt: &Receipt) -> Result<()> {
    for (kind, texts) in [("note", &receipt.notes), ("error", &receipt.problems)] {
        texts.iter().take(SHOWN_MAX).for_each(|text| tell(format!("{kind}: {text}")));
        if texts.len() > SHOWN_MAX {
            tell(format!("{kind}: and {} more, which --json lists", texts.len() - SHOWN_MAX));
        }
    }
    let parts = [
        (receipt.new, "new"),
        (receipt.restarted, "restarted with changed input"),
        (receipt.unchanged, "already known"),
    ];
    let total: u64 = parts.iter().map(|(count, _)| count).sum();
    let parts: Vec<String> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    match total {
        0 => say("Submitted nothing."),
        _ => say(format!("Submitted {}: {}.", counted(total, "item"), parts.join(", "))),
    }
}
