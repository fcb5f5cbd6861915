//! An inspection in a process of its own, so that no file can crash, hang or fill a worker.

use std::{
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use stepwell::{
    StepError, StepResult,
    cli::say,
    kit::process::{self, Tail},
};
use tokio::{sync::Notify, task::spawn_blocking};

use super::{super::settings::Settings, Report};

const OUTPUT_BYTES_MAX: usize = 16 << 20;
const NOT_INSTALLED: i32 = 127;
const ABORTED: i32 = 6;
const OUT_OF_STACK: i32 = 11;

#[derive(clap::Args)]
pub struct Arguments {
    media_type: String,
    #[arg(value_parser = humantime::parse_duration)]
    page_timeout: Duration,
    file: PathBuf,
}

/// The child's side. It prints the report.
pub async fn main(Arguments { media_type, page_timeout, file }: Arguments) -> Result<()> {
    let progress = Arc::new(Notify::new());
    let notifier = progress.clone();
    let mut work = spawn_blocking(move || super::inspect(&file, &media_type, &|| notifier.notify_one()));
    let report = loop {
        tokio::select! {
            ended = &mut work => break match ended {
                Ok(Ok(report)) => report.tidied(),
                Ok(Err(error)) => Report::not_inspected(format!("{error:#}")),
                Err(_) => Report::not_inspected("it is damaged"),
            },
            () = progress.notified() => {}
            () = tokio::time::sleep(page_timeout) => {
                break Report::not_inspected("a page took too long; see [dossier] page_timeout");
            }
        }
    };
    say(serde_json::to_string(&report)?)
}

/// The parent's side. What is the file's fault is in the report, and what is the host's is an error.
pub async fn inspect(settings: &Settings, file: &Path, media_type: &str) -> StepResult<Report> {
    if !super::has_inspector(media_type) {
        return Ok(Report::not_inspected(format!("Stepwell cannot look inside {media_type}")));
    }
    let mut command = process::confined(process::stepwell(), settings.memory_mb.get());
    let page_timeout = humantime::format_duration(settings.page_timeout).to_string();
    command.args(["dossiers", "inspect-here", "--", media_type, &page_timeout]).arg(file);
    // Each thread would set aside some of the memory that the process may have.
    command.env("TOKIO_WORKER_THREADS", "1").env("MALLOC_ARENA_MAX", "1");
    let exit = process::run(command, &[], OUTPUT_BYTES_MAX, &Tail::default()).await?;
    match (exit.status.code(), exit.status.signal()) {
        (Some(0), _) => Ok(serde_json::from_slice(&exit.stdout)?),
        (Some(NOT_INSTALLED), _) => Err(StepError::pause(format!("the inspection cannot start: {}", exit.stderr_tail))),
        (_, Some(ABORTED | OUT_OF_STACK)) => Ok(Report::not_inspected(format!(
            "it is damaged, or needs more than {} MB; see [dossier] memory_mb",
            settings.memory_mb
        ))),
        _ => Err(StepError::temporary(format!("the inspection ended with {}", exit.status))),
    }
}
