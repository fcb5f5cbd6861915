//! Names each object's format in PRONOM, with Siegfried or fido. A failure here fails no transfer.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepwell::{Context, Item, Mistake, Next, StepResult, kit::process};

use crate::pipelines::transfer::{
    formats::{layout::FORMATS_RECORD, request::Env, tree},
    machines::skipped,
    operations::workspace::Workspace,
    shared::Shared,
};

/// Well within the limit on a command's length.
const ARGUMENT_BYTES_MAX: usize = 100 << 10;
const OUTPUT_BYTES_MAX: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(3600);
const FIDO_LINE: &str =
    "%(info.filename)s\t%(info.puid)s\t%(info.formatname)s\t%(info.version)s\t%(info.matchtype)s\n";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Format {
    pub tool: String,
    /// Empty if it is not known.
    pub puid: String,
    pub name: String,
    pub version: String,
    pub note: String,
}

pub(crate) struct Tool {
    program: PathBuf,
    is_fido: bool,
}

impl Tool {
    /// Blocks.
    pub fn find(shared: &Shared) -> anyhow::Result<Option<Self>> {
        let find = |name: &str| {
            let program = process::find(name, &shared.base_dir)?;
            Some(Self { is_fido: program.file_name()?.to_string_lossy().contains("fido"), program })
        };
        let missing = |name| {
            Mistake::new(format!(
                "[transfer] identifier: there is no program {name}; give sf, fido, \
                 the path of one, or \"none\""
            ))
        };
        Ok(match shared.settings.identifier.as_deref() {
            None => find("sf").or_else(|| find("fido")),
            Some("none") => None,
            Some(name) => Some(find(name).ok_or_else(|| missing(name))?),
        })
    }

    /// For `doctor`. It blocks.
    pub fn absence(shared: &Shared) -> Option<String> {
        let is_missing =
            shared.settings.identifier.is_none() && matches!(Self::find(shared), Ok(None));
        is_missing.then(|| {
            "neither sf nor fido is installed, so transfers' formats are not identified".into()
        })
    }

    fn name(&self) -> &'static str {
        if self.is_fido { "fido" } else { "Siegfried" }
    }

    /// The first match for each file.
    async fn run(
        &self,
        work: &Workspace,
        paths: &[String],
    ) -> anyhow::Result<HashMap<String, Format>> {
        let mut command = process::command(&self.program);
        let options: &[&str] = if self.is_fido {
            &["-q", "-nomatchprintf", "", "-matchprintf", FIDO_LINE]
        } else {
            &["-json"]
        };
        command.args(options).args(paths).current_dir(work.content());
        let exit =
            process::run_within(PATIENCE, command, &[], OUTPUT_BYTES_MAX, work.context.output())
                .await?;
        anyhow::ensure!(
            exit.status.success() || !exit.stdout.is_empty(),
            "{}: {:.300}",
            exit.status,
            exit.stderr_tail
        );
        let format = |[path, puid, name, version, note]: [&str; 5]| {
            let puid = if puid.contains("fmt/") { puid } else { "" };
            let version = if version == "None" { "" } else { version };
            (
                path.into(),
                Format {
                    tool: self.name().into(),
                    puid: puid.into(),
                    name: name.into(),
                    version: version.into(),
                    note: note.into(),
                },
            )
        };
        if self.is_fido {
            let text = String::from_utf8_lossy(&exit.stdout);
            return Ok(text
                .lines()
                .rev()
                .filter_map(|line| line.split('\t').collect::<Vec<_>>().try_into().ok())
                .map(format)
                .collect());
        }
        let report: Value = serde_json::from_slice(&exit.stdout)?;
        let of_file = |file: &Value| {
            let found = file["matches"].as_array()?.iter().find(|found| found["ns"] == "pronom")?;
            let fields = [
                &file["filename"],
                &found["id"],
                &found["format"],
                &found["version"],
                &found["basis"],
            ];
            Some(format(fields.map(|field| field.as_str().unwrap_or_default())))
        };
        Ok(report["files"].as_array().into_iter().flatten().filter_map(of_file).collect())
    }
}

pub(crate) async fn identify(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let work = Workspace::of(&shared, &context, &item)?;
    let Some(tool) = work
        .blocking(|work| {
            Ok(tree::remove(&work.record(FORMATS_RECORD)).map(|()| Tool::find(&work.shared))??)
        })
        .await?
    else {
        return skipped();
    };
    if !work.configuration()?.identify {
        return skipped();
    }
    let objects = work.blocking(|work| work.objects()).await?.values;
    let paths: Vec<String> =
        objects.iter().map(|object| object.path.to_string_lossy().into()).collect();
    let mut formats = Vec::new();
    let mut faults = String::new();
    while formats.len() < paths.len() {
        context.report_progress(format!("{} of {} files", formats.len(), paths.len())).await?;
        let rest = &paths[formats.len()..];
        let mut bytes = 0;
        let fits = |path: &&String| {
            bytes += path.len() + 9;
            bytes <= ARGUMENT_BYTES_MAX
        };
        let some = &rest[..rest.iter().take_while(fits).count().max(1)];
        let (mut found, note) = match tool.run(&work, some).await {
            Ok(found) => (found, String::new()),
            Err(error) => (HashMap::new(), format!("{} failed: {error:#}", tool.name())),
        };
        faults = if note.is_empty() { faults } else { format!("\n{note}") };
        let unknown = Format { tool: tool.name().into(), note, ..Format::default() };
        formats.extend(some.iter().map(|path| found.remove(path).unwrap_or(unknown.clone())));
    }
    let known = formats.iter().filter(|format| !format.puid.is_empty()).count();
    work.blocking(move |work| work.learn(FORMATS_RECORD, formats)).await?;
    Ok(Next::go().set("identified", known).with_output(format!(
        "{} knew {known} of {} files.{faults}",
        tool.name(),
        paths.len()
    )))
}
