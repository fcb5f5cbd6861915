//! The `python` step: a function, called by the loader in `python/` as a resident program.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::process::Command;

use super::{Defect, run};
use crate::engine::{
    settings::Settings,
    step::{
        StepResult,
        cache::{Cached, FileCache},
        process::{self, Exit, Tail},
    },
};

/// The loader reads so much at a time.
pub(super) const BLOCK_BYTES: usize = 512;

const IMPORT_TIMEOUT: Duration = Duration::from_secs(600);

const PACKAGE: [(&str, &str); 5] = [
    ("__init__.py", include_str!("../../../../python/stepwell/__init__.py")),
    ("__main__.py", include_str!("../../../../python/stepwell/__main__.py")),
    ("_answers.py", include_str!("../../../../python/stepwell/_answers.py")),
    ("_children.py", include_str!("../../../../python/stepwell/_children.py")),
    ("_function.py", include_str!("../../../../python/stepwell/_function.py")),
];

/// A function, and the Python that it runs in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Function {
    /// As in `steps:score`.
    pub name: String,
    interpreter: String,
}

impl Function {
    /// Blocks.
    pub fn new(name: &str, settings: &Settings) -> Result<Self, Defect> {
        let is_dotted = |path: &str| {
            let is_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
            path.split('.').all(|word| !word.is_empty() && word.chars().all(is_word))
        };
        let is_fit = name.split_once(':').is_some_and(|(module, function)| {
            is_dotted(module) && is_dotted(function) && !module.ends_with(".py")
        });
        if !is_fit || name.starts_with('-') {
            let help = r#"write "steps:score" for `score` in steps.py, or "tools.pdf:count" for `count` in tools/pdf.py"#;
            return Err((format!("`{name}` does not name a function"), help.into()));
        }
        // A broken environment is an error. Another Python would lack its packages.
        let has_environment = settings.base_dir.join(".venv").exists();
        let default = if has_environment { ".venv/bin/python" } else { "python3" };
        let interpreter = settings.python.interpreter.as_deref().unwrap_or(default);
        Ok(Self { name: name.into(), interpreter: interpreter.into() })
    }

    /// `package` is the folder that holds the loader.
    pub fn command(&self, package: &Path, base_dir: &Path, passed: &[String]) -> Command {
        let mut path = package.as_os_str().to_owned();
        if let Some(own) = std::env::var_os("PYTHONPATH") {
            path.push(":");
            path.push(own);
        }
        let interpreter = run::located(&self.interpreter, base_dir);
        let mut command = process::command_passing(interpreter, passed);
        // Python would take the bytecode of a file for current after two edits in one second.
        command.args(["-B", "-m", "stepwell", &self.name]).env("PYTHONPATH", path);
        command.current_dir(base_dir);
        command
    }

    /// The modules beside the settings, and all in the function's own package. Blocks.
    pub fn files(&self, base_dir: &Path) -> Vec<PathBuf> {
        let package = self.name.split([':', '.']).next().unwrap_or_default();
        let beside = walkdir::WalkDir::new(base_dir).max_depth(1);
        let entries = beside.into_iter().chain(walkdir::WalkDir::new(base_dir.join(package)));
        let paths = entries.flatten().map(walkdir::DirEntry::into_path);
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "py")).collect()
    }

    pub fn interpreter_missing(&self, base_dir: &Path) -> Option<Defect> {
        let (cause, help) = run::missing(&self.interpreter, base_dir)?;
        Some((cause, format!("{help}; or name another Python as `interpreter` under [python]")))
    }

    /// Imports it, in a process of its own. Blocks.
    pub fn import_defect(&self, base_dir: &Path, passed: &[String]) -> Option<Defect> {
        let log = Tail::default();
        let said = match self.import(base_dir, passed, &log) {
            Ok(exit) if exit.status.success() => return None,
            Ok(exit) if exit.stderr_tail.is_empty() => exit.status.to_string(),
            Ok(exit) => exit.stderr_tail,
            Err(error) => format!("{}\n{error}", log.text()).trim_start().into(),
        };
        Some((format!("{} cannot load `{}`", self.interpreter, self.name), said))
    }

    fn import(&self, base_dir: &Path, passed: &[String], log: &Tail) -> io::Result<Exit> {
        let package = tempfile::tempdir()?;
        unpack(package.path())?;
        let mut command = self.command(package.path(), base_dir, passed);
        command.arg("--check");
        let import = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(process::run_within(IMPORT_TIMEOUT, command, &[], 1 << 20, log))
        };
        // The caller's thread may belong to a runtime already.
        let imported = std::thread::scope(|threads| threads.spawn(import).join());
        imported.map_err(|_| io::Error::other("the import could not be watched"))?
    }
}

/// The folder that holds the loader.
pub(super) async fn package(cache: &FileCache) -> StepResult<Cached> {
    let fill =
        async |folder: PathBuf| Ok(tokio::task::spawn_blocking(move || unpack(&folder)).await??);
    cache.get("the Python package", fill).await
}

fn unpack(folder: &Path) -> io::Result<()> {
    let package = folder.join("stepwell");
    fs_err::create_dir(&package)?;
    PACKAGE.iter().try_for_each(|(name, text)| fs_err::write(package.join(name), text))
}
