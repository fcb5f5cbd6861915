//! `stepwell bag validate`

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use stepwell::{
    CancellationToken,
    cli::{CommandContext, say, say_json},
    kit::{
        archive::CodePage,
        bagit::{self, Bag, Error, Finding},
    },
    text::{counted, plain},
};

const FINDINGS_SHOWN: usize = 50;
/// Enough bags at a time to keep every core busy, and few enough to report as it goes.
const BAGS_AT_ONCE: usize = 32;

/// Work with BagIt bags
#[derive(clap::Parser)]
#[command(name = "bag")]
pub(crate) enum Arguments {
    /// Check bags completely. Exits 0 if all are valid, and 1 if not
    Validate {
        /// Bag folders, zipped bags, or folders of them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The code page of the names in a zip file that are not UTF-8, such as cp850
        #[arg(long, value_name = "LABEL")]
        encoding: Option<CodePage>,
    },
}

#[derive(Serialize)]
struct Report {
    path: String,
    valid: bool,
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
}

impl Report {
    fn new(path: &Path, result: Result<(), Error>, warnings: Vec<Finding>) -> Self {
        let errors = match result {
            Ok(()) => Vec::new(),
            Err(Error::Invalid(findings)) => findings,
            Err(Error::Unreadable(error)) => {
                vec![Finding { file: String::new(), cause: error.to_string() }]
            }
        };
        Self { path: path.display().to_string(), valid: errors.is_empty(), errors, warnings }
    }

    fn of(path: &Path, code_page: Option<CodePage>) -> Self {
        match Bag::in_code_page(path, code_page) {
            Ok(bag) => {
                Self::new(path, bag.verify(&CancellationToken::new()), bag.warnings().to_vec())
            }
            Err(error) => Self::new(path, Err(error), Vec::new()),
        }
    }

    fn print(&self) -> Result<()> {
        say(format!("{:7}  {}", if self.valid { "valid" } else { "INVALID" }, plain(&self.path)))?;
        for (kind, findings) in [("", &self.errors), ("warning: ", &self.warnings)] {
            for finding in findings.iter().take(FINDINGS_SHOWN) {
                say(format!("         {kind}{}", plain(&finding.to_string())))?;
            }
            if findings.len() > FINDINGS_SHOWN {
                say(format!(
                    "         {kind}and {} more, which --json lists",
                    findings.len() - FINDINGS_SHOWN
                ))?;
            }
        }
        Ok(())
    }
}

pub(crate) async fn run(
    Arguments::Validate { paths, encoding }: Arguments,
    context: CommandContext,
) -> Result<ExitCode> {
    let json = context.wants_json();
    let all_valid = tokio::task::spawn_blocking(move || validate(&paths, encoding, json)).await??;
    Ok(if all_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn validate(paths: &[PathBuf], code_page: Option<CodePage>, json: bool) -> Result<bool> {
    let mut bags = Vec::new();
    let mut reports = Vec::new();
    for path in paths {
        let found = bagit::find(path, None);
        if found.bags.is_empty() {
            bags.push(path.clone());
        } else {
            let unreadable = |cause| {
                Report::new(path, Err(Error::Unreadable(std::io::Error::other(cause))), Vec::new())
            };
            reports.extend(found.errors.into_iter().map(unreadable));
            bags.extend(found.bags);
        }
    }
    let mut printed = 0;
    for some in bags.chunks(BAGS_AT_ONCE) {
        reports.par_extend(some.par_iter().map(|path| Report::of(path, code_page)));
        reports[printed..].iter().filter(|_| !json).try_for_each(Report::print)?;
        printed = reports.len();
    }
    let invalid = reports.iter().filter(|report| !report.valid).count();
    if json {
        say_json(&reports)?;
    } else if reports.len() > 1 {
        say(format!(
            "\n{}: {} valid, {invalid} invalid",
            counted(reports.len(), "bag"),
            reports.len() - invalid
        ))?;
    }
    Ok(invalid == 0)
}
