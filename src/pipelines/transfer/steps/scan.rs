//! Scans a transfer for viruses, with ClamAV.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use stepwell::{Context, Item, Mistake, Next, StepError, StepResult, kit::process, text::counted};

use crate::pipelines::transfer::{
    formats::{layout::SCAN_RECORD, request::Env, tree},
    machines::skipped,
    operations::workspace::Workspace,
    shared::Shared,
};

const OUTPUT_BYTES_MAX: usize = 64 << 20;
/// The largest that ClamAV allows. Without the last, it would call a file clean that it passed over.
const LIMITS: [&str; 4] = [
    "--max-filesize=2047M",
    "--max-scansize=4000M",
    "--max-dir-recursion=200",
    "--alert-exceeds-max",
];
const TOO_LARGE: &str = "Heuristics.Limits.Exceeded";

#[derive(Serialize, Deserialize)]
pub(crate) struct Scan {
    pub at: DateTime<Utc>,
    /// With that of its signatures.
    pub version: String,
    /// The files that it could not read to their end, each with the limit that it met.
    pub unfinished: BTreeMap<PathBuf, String>,
}

/// Blocks.
pub(crate) fn scanner(shared: &Shared) -> Result<Option<PathBuf>, Mistake> {
    let find = |name| process::find(name, &shared.base_dir);
    match shared.settings.scanner.as_deref() {
        None => Ok(find("clamscan")),
        Some("none") => Ok(None),
        Some(name) => find(name).map(Some).ok_or_else(|| {
            Mistake::new(format!(
                "[transfer] scanner: there is no program {name}; give the path of clamscan, or \"none\""
            ))
        }),
    }
}

/// For `doctor`. It blocks.
pub(crate) fn absence(shared: &Shared) -> Option<String> {
    let is_missing = shared.settings.scanner.is_none() && matches!(scanner(shared), Ok(None));
    is_missing.then(|| "ClamAV is not installed, so transfers are not scanned for viruses".into())
}

pub(crate) async fn scan(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let work = Workspace::of(&shared, &context, &item)?;
    let find = |work: &Workspace| {
        tree::remove(&work.record(SCAN_RECORD))?;
        Ok((work.structured()?, scanner(&work.shared)?))
    };
    let (content, program) = work.blocking(find).await?;
    let is_wanted = work.configuration()?.scan;
    let Some(program) = program.filter(|_| is_wanted) else { return skipped() };
    let run = async |command| process::run(command, &[], OUTPUT_BYTES_MAX, context.output()).await;

    let mut version = process::command(&program);
    version.arg("--version");
    let version = String::from_utf8_lossy(&run(version).await?.stdout).trim().into();
    let mut command = process::command(&program);
    command.args(["--recursive", "--infected", "--no-summary"]).args(LIMITS).arg(&content);
    let exit = run(command).await?;
    if exit.stderr_tail.contains("No supported database files") {
        return Err(StepError::pause(
            "ClamAV has no signatures; run freshclam, or set [transfer] scanner = \"none\"",
        ));
    }

    let said = String::from_utf8_lossy(&exit.stdout);
    // `rename` has taken every `: ` out of the paths below the transfer.
    let top = format!("/{}/", content.file_name().unwrap_or_default().display());
    let found = said.lines().filter_map(|line| line.strip_suffix(" FOUND")?.rsplit_once(": "));
    let found =
        found.map(|(path, name)| (path.split_once(&top).map_or(path, |(_, rest)| rest), name));
    let (unfinished, infected): (Vec<_>, Vec<_>) =
        found.partition(|(_, name)| name.starts_with(TOO_LARGE));
    let infected = Vec::from_iter(infected.iter().map(|(path, name)| format!("{path} has {name}")));
    tree::refuse(
        "ClamAV found a virus; take it out, and reset the transfer to `uuids`",
        &infected,
    )?;
    if exit.status.code() != Some(i32::from(!unfinished.is_empty())) {
        return Err(StepError::temporary(format!(
            "ClamAV ended with {}: {}",
            exit.status, exit.stderr_tail
        )));
    }

    let output = format!(
        "No virus was found; {} too large to scan in full.",
        counted(unfinished.len(), "file")
    );
    let unfinished =
        unfinished.iter().map(|(path, limit)| (path.into(), (*limit).into())).collect();
    let scan = Scan { at: Utc::now(), version, unfinished };
    work.blocking(move |work| Ok(work.save(SCAN_RECORD, &scan)?)).await?;
    Ok(Next::go().with_output(output))
}
