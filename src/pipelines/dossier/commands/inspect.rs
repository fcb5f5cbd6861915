//! The commands that tell of failed redactions.

use std::{
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt};
use serde::Serialize;
use stepwell::{
    Store,
    cli::{CommandContext, say, say_json, table},
    text::{counted, plain},
};
use tokio::task::spawn_blocking;

use crate::pipelines::dossier::{
    clients::inspector,
    formats::{
        inspection::{Finding, Report},
        media,
    },
    operations::report::Dossier,
    shared::Shared,
    tables::holds::Inspected,
};

const FILES_AT_ONCE: usize = 32;

#[derive(Serialize)]
struct FileReport {
    file: String,
    findings: Vec<Finding>,
}

fn cells(finding: &Finding) -> [String; 4] {
    let page = finding.page.map(|page| page.to_string()).unwrap_or_default();
    [page, finding.kind.name(), finding.detail.clone(), finding.text.clone()]
}

/// Its media type, or the whole report where it takes no inspector to make that. It blocks.
fn glance(shared: &Shared, path: &Path) -> std::io::Result<Result<&'static str, Report>> {
    let mut head = Vec::new();
    fs_err::File::open(path)?.take(media::HEAD_BYTES).read_to_end(&mut head)?;
    Ok(match media::media_type(&path.to_string_lossy(), &head) {
        "text/plain" => Err(media::text_of(path, shared.settings.encoding)?
            .map_or_else(Report::not_inspected, |_| Report::default())),
        other => Ok(other),
    })
}

async fn file(shared: Arc<Shared>, path: PathBuf) -> Result<FileReport> {
    let file = plain(&path.to_string_lossy());
    let (glanced, shared, path) =
        spawn_blocking(move || (glance(&shared, &path), shared, path)).await?;
    let report = match glanced {
        Ok(Ok(media_type)) => {
            let report =
                inspector::inspect(&shared.tools, &shared.settings, &path, media_type).await;
            report.unwrap_or_else(|error| Report::not_inspected(error.to_string()))
        }
        Ok(Err(report)) => report,
        Err(error) => Report::not_inspected(error.to_string()),
    };
    Ok(FileReport { file, findings: report.findings })
}

pub(super) async fn files(
    shared: Arc<Shared>,
    context: &CommandContext,
    paths: Vec<PathBuf>,
) -> Result<ExitCode> {
    let inspections = futures_util::stream::iter(paths).map(|path| file(shared.clone(), path));
    let reports: Vec<FileReport> = inspections.buffered(FILES_AT_ONCE).try_collect().await?;
    let with_findings = reports.iter().filter(|report| !report.findings.is_empty()).count();
    if context.wants_json() {
        say_json(&reports)?;
    } else if with_findings == 0 {
        say(format!("Nothing was found in {}.", counted(reports.len(), "file")))?;
    } else {
        let row = |(report, finding): (&FileReport, &Finding)| {
            let [page, kind, detail, text] = cells(finding);
            [report.file.clone(), page, kind, detail, text]
        };
        let rows = reports
            .iter()
            .flat_map(|report| report.findings.iter().map(move |finding| (report, finding)));
        say(table(&["FILE", "PAGE", "KIND", "WHERE", "TEXT"], rows.map(row)))?;
        say(format!(
            "\nThere are findings in {with_findings} of {}.",
            counted(reports.len(), "file")
        ))?;
    }
    Ok(if with_findings == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) async fn findings(store: &Store, context: &CommandContext, key: &str) -> Result<()> {
    let key = Dossier::named(store, key).await?.key;
    let files = Inspected::list(store, &key, None).await?;
    if context.wants_json() {
        return say_json(&files);
    }
    if files.is_empty() {
        return say(format!("Nothing was found in the files of {key}."));
    }
    let row = |(file, finding): (&Inspected, &Finding)| {
        let [page, kind, detail, text] = cells(finding);
        [file.document.clone(), page, kind, file.effect(finding).into(), detail, text]
    };
    let rows =
        files.iter().flat_map(|file| file.findings.iter().map(move |finding| (file, finding)));
    say(table(&["DOCUMENT", "PAGE", "KIND", "EFFECT", "WHERE", "TEXT"], rows.map(row)))?;
    match files.iter().filter(|file| !file.held_for.is_empty()).count() {
        0 => Ok(()),
        held => say(format!(
            "\nHeld: {}. Hand in better files with `stepwell dossiers add-file`, or see `stepwell \
             dossiers release --help`.",
            counted(held, "document")
        )),
    }
}
