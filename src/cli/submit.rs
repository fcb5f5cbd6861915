//! `stepwell submit`, which is also the first half of `stepwell run`.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::value::RawValue;

use super::{CommandContext, print::tell, say, say_json};
use crate::{
    InputOption, Mistake, NewItem, Site,
    engine::{
        intake::{File, Receipt, json_object, time},
        submission::Submission,
    },
};

const SHOWN_MAX: usize = 20;
/// The option is for `--file`, and for each pipeline that has one of this name.
const ENCODING: &str = "encoding";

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
    /// The encoding of the files that are read, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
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

/// A pipeline's options show in `stepwell run MACHINE --help`, for its machine alone.
pub(super) fn with_options(command: clap::Command, options: &[InputOption]) -> clap::Command {
    let takes_them = ["run", "submit"].contains(&command.get_name());
    options.iter().filter(|_| takes_them).fold(command, |command, option| {
        let is_shared = command.get_arguments().any(|known| known.get_id() == option.name);
        let argument = clap::Arg::new(option.name)
            .long(option.name)
            .value_name("VALUE")
            .help(option.help)
            .help_heading("Options of this machine")
            .hide(!std::env::args_os().any(|word| word == option.machine));
        command.args((!is_shared).then_some(argument))
    })
}

impl Arguments {
    pub fn has_input(&self) -> bool {
        !self.inputs.is_empty() || self.file.is_some()
    }

    pub async fn submit(
        self,
        site: &Site,
        context: &CommandContext,
        keeps_ids: bool,
    ) -> Result<Receipt> {
        let Self { machine, inputs, file, key_column, encoding, env, batch, priority, group, at } =
            self;
        let own = context.options.iter().filter(|(option, _)| option.machine == machine);
        let options: BTreeMap<_, _> =
            own.map(|(option, value)| (option.name, value.clone())).collect();
        if encoding.is_some() && file.is_none() && !options.contains_key(ENCODING) {
            return Err(Mistake::new(format!(
                "--encoding is for a file to read, and `{machine}` is given none"
            ))
            .into());
        }
        let is_foreign =
            |option: &InputOption| option.name != ENCODING && !options.contains_key(option.name);
        if let Some((other, _)) = context.options.iter().find(|(option, _)| is_foreign(option)) {
            return Err(Mistake::new(format!(
                "--{} is for `{}`, not for `{machine}`",
                other.name, other.machine
            ))
            .into());
        }
        let open = |path: PathBuf| -> Result<File> {
            let encoding = encoding.as_deref().map(str::parse).transpose()?.unwrap_or_default();
            Ok(match path.to_str() {
                Some("-") => File {
                    name: "standard input".into(),
                    bytes: Box::new(std::io::stdin()),
                    encoding,
                },
                _ => File {
                    name: path.display().to_string(),
                    bytes: Box::new(fs_err::File::open(path)?),
                    encoding,
                },
            })
        };
        let is_key = !site.registry().readers.contains_key(&site.machine(&machine)?.name);
        let tables = inputs.iter().map(Path::new).filter(|path| {
            is_key
                && path.extension().is_some_and(|ending| ending == "csv" || ending == "jsonl")
                && path.is_file()
        });
        let notes: Vec<String> = tables
            .map(|path| {
                format!("{path:?} is taken as one key; to submit its rows, put --file before it")
            })
            .collect();
        let defaults = NewItem {
            env,
            priority,
            group_key: group,
            run_at: at,
            batch,
            ..NewItem::new(machine, "")
        };
        let submission = Submission {
            defaults,
            inputs,
            items: Vec::new(),
            file: file.map(open).transpose()?,
            key_column,
            typed: Some(options),
        };
        let mut receipt = submission.submit(site, site.store(), keeps_ids).await?;
        receipt.notes.extend(notes);
        Ok(receipt)
    }
}

pub(super) async fn run(arguments: Arguments, context: &CommandContext) -> Result<ExitCode> {
    let site = context.site_for(&arguments.machine)?;
    if !arguments.has_input() {
        let machine = &site.machine(&arguments.machine)?.name;
        return Err(Mistake::new(format!(
            "there is nothing to submit; say what, as in: stepwell submit {machine} INPUT"
        ))
        .into());
    }
    site.machine(&arguments.machine)?;
    site.database().refuse_to_create().await?;
    let receipt = arguments.submit(&site, context, false).await?;
    if context.wants_json() {
        say_json(&receipt)?;
    } else {
        print(&receipt)?;
    }
    Ok(if receipt.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn print(receipt: &Receipt) -> Result<()> {
    for (kind, texts) in [("note", &receipt.notes), ("error", &receipt.problems)] {
        for text in texts.iter().take(SHOWN_MAX) {
            tell(format!("{kind}: {text}"));
        }
        if texts.len() > SHOWN_MAX {
            tell(format!("{kind}: and {} more, which --json lists", texts.len() - SHOWN_MAX));
        }
    }
    say(receipt.summary())
}
