//! An inspection in a process of its own, so that no file can crash, hang or fill a worker.

use std::{
    num::NonZeroU32,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use stepwell::{
    StepError, StepResult,
    cli::say,
    kit::process::{self, Tail},
};
use tokio::{runtime::Handle, sync::mpsc, task::spawn_blocking};

use super::tools::Tools;
use crate::pipelines::dossier::{
    formats::{
        inspection::{self, Finding, Host, Report},
        media::{self, TEXT_BYTES_MAX},
    },
    settings::Settings,
};

/// A sign of the text may take six bytes in JSON.
const OUTPUT_BYTES_MAX: usize = 7 * TEXT_BYTES_MAX;
const NOT_INSTALLED: i32 = 127;
const ABORTED: i32 = 6;
const OUT_OF_STACK: i32 = 11;

#[derive(clap::Args)]
pub struct Arguments {
    media_type: String,
    #[arg(value_parser = humantime::parse_duration)]
    page_timeout: Duration,
    memory_mb: NonZeroU32,
    languages: String,
    file: PathBuf,
}

enum Event {
    PageEnded(Vec<Finding>),
    /// A fault of this host's, which says nothing of the file.
    Trouble(StepError),
}

struct ThisProcess {
    tools: Tools,
    events: mpsc::UnboundedSender<Event>,
}

impl Host for ThisProcess {
    fn end_page(&self, findings: Vec<Finding>) {
        // No one listens once the time is up.
        let _ = self.events.send(Event::PageEnded(findings));
    }

    fn recognise(&self, picture: &[u8], is_one_column: bool) -> StepResult<String> {
        let table = Handle::current().block_on(self.tools.locate_words(picture, is_one_column));
        if let Err(error) = &table
            && !error.is_permanent()
        {
            let _ = self.events.send(Event::Trouble(error.clone()));
        }
        table
    }
}

/// The child's side. It prints the report.
pub async fn main(
    Arguments { media_type, page_timeout, memory_mb, languages, file }: Arguments,
) -> Result<ExitCode> {
    let settings =
        Settings { page_timeout, memory_mb, languages: vec![languages], ..Settings::default() };
    let (sender, mut events) = mpsc::unbounded_channel();
    let host = ThisProcess { tools: Tools::new(&settings), events: sender };
    let work = spawn_blocking(move || inspection::inspect(&file, &media_type, &host));
    let mut findings = Vec::new();
    let mut report = loop {
        match tokio::time::timeout(page_timeout, events.recv()).await {
            Ok(Some(Event::PageEnded(more))) => findings.extend(more),
            Ok(Some(Event::Trouble(error))) => {
                eprintln!("{error}");
                return Ok(if error.is_pause() {
                    ExitCode::from(NOT_INSTALLED as u8)
                } else {
                    ExitCode::FAILURE
                });
            }
            Ok(None) => match work.await {
                Ok(Ok(report)) => break report,
                Ok(Err(error)) => break Report::unreadable(format!("{error:#}")),
                Err(_) => break Report::unreadable("it is damaged"),
            },
            Err(_) => {
                break Report::unreadable("a page took too long; see [dossier] page_timeout");
            }
        }
    };
    if report.text.len() > TEXT_BYTES_MAX {
        report.text.clear();
        report.unread = Some(media::too_much_text());
    }
    report.findings.splice(..0, findings);
    say(serde_json::to_string(&report.tidied())?)?;
    Ok(ExitCode::SUCCESS)
}

/// The parent's side. What is the file's fault is in the report, and what is the host's is an
/// error.
pub async fn inspect(
    tools: &Tools,
    settings: &Settings,
    file: &Path,
    media_type: &str,
) -> StepResult<Report> {
    if !inspection::has_inspector(media_type) {
        return Ok(Report::not_inspected(format!("Stepwell cannot look inside {media_type}")));
    }
    let _turn = tools.turn_to_inspect().await?;
    let mut command = process::confined(process::stepwell(), settings.memory_mb.get());
    let page_timeout = humantime::format_duration(settings.page_timeout).to_string();
    command.args(["dossiers", "inspect-here", "--", media_type, &page_timeout]);
    command.arg(settings.memory_mb.to_string()).arg(settings.languages.join("+")).arg(file);
    let exit = process::run(command, &[], OUTPUT_BYTES_MAX, &Tail::default()).await?;
    match (exit.status.code(), exit.status.signal()) {
        (Some(0), _) => Ok(serde_json::from_slice(&exit.stdout)?),
        (Some(NOT_INSTALLED), _) => {
            Err(StepError::pause(format!("the inspection cannot start: {}", exit.stderr_tail)))
        }
        (_, Some(ABORTED | OUT_OF_STACK)) => Ok(Report::unreadable(format!(
            "it is damaged, or needs more than {} MB; see [dossier] memory_mb",
            settings.memory_mb
        ))),
        _ => Err(StepError::temporary(format!(
            "the inspection ended with {}: {}",
            exit.status, exit.stderr_tail
        ))),
    }
}
