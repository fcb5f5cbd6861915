//! What a resident process is started from.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use tokio::process::Command;

use super::super::{python, run};
use crate::engine::step::{Services, StepResult, cache::Cached, process};

/// An argument with one of these endings is code. Another may be a file that the program writes.
const CODE_ENDINGS: [&str; 14] =
    ["py", "sh", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "r", "jar", "lua", "jl", "jq"];

/// Steps with the same one share its processes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    pub(in super::super) launch: Launch,
    /// The secrets that it gets.
    pub passed: Vec<String>,
    /// How many processes it may have.
    pub most: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in super::super) enum Launch {
    Command { path: String, arguments: Vec<String> },
    Python(python::Function),
}

/// The files that a process was started from, as they were then.
pub(super) struct Sources(Vec<(PathBuf, Option<(SystemTime, u64)>)>);

impl Program {
    /// For messages.
    pub(super) fn name(&self) -> &str {
        match &self.launch {
            Launch::Command { path, .. } => path,
            Launch::Python(function) => &function.name,
        }
    }

    /// Each line is padded to a multiple of this.
    pub(super) fn block_bytes(&self) -> usize {
        match self.launch {
            Launch::Command { .. } => 1,
            Launch::Python(_) => python::BLOCK_BYTES,
        }
    }

    /// With the folder that must stay while it runs.
    pub(super) async fn command(
        &self,
        services: &Services,
    ) -> StepResult<(Command, Option<Cached>)> {
        let base_dir = &services.base_dir;
        match &self.launch {
            Launch::Command { path, arguments } => {
                let mut command =
                    process::command_passing(run::located(path, base_dir), &self.passed);
                command.args(arguments).current_dir(base_dir);
                Ok((command, None))
            }
            Launch::Python(function) => {
                let package = python::package(&services.cache).await?;
                Ok((function.command(package.path(), base_dir, &self.passed), Some(package)))
            }
        }
    }

    /// Blocks.
    pub(super) fn sources(&self, base_dir: &Path) -> Sources {
        let files = match &self.launch {
            Launch::Command { path, arguments } => {
                let scripts =
                    arguments.iter().map(|word| base_dir.join(word)).filter(|file| is_code(file));
                scripts.chain(process::find(path, base_dir)).collect()
            }
            Launch::Python(function) => function.files(base_dir),
        };
        Sources(files.into_iter().map(|file| (file.clone(), version_of(&file))).collect())
    }
}

impl Sources {
    /// Blocks.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(file, version)| version_of(file) != *version)
    }
}

fn is_code(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    CODE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

fn version_of(file: &Path) -> Option<(SystemTime, u64)> {
    let metadata = file.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
