//! `stepwell init`

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde_json::json;

use super::{CommandContext, say, say_json};

const SETTINGS: &str = include_str!("init/stepwell.toml");
const MACHINE: &str = include_str!("init/hello.toml");
const PYTHON_MACHINE: &str = include_str!("init/python/hello.toml");
const PYTHON_FILES: [(&str, &str); 2] = [
    ("steps.py", include_str!("init/python/steps.py")),
    ("test_steps.py", include_str!("init/python/test_steps.py")),
];

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Make the machine's step a Python function, with a test
    #[arg(long)]
    python: bool,
}

pub(super) fn run(arguments: &Arguments, context: &CommandContext) -> Result<()> {
    let config = context.config().unwrap_or(Path::new("stepwell.toml"));
    let mut files = vec![write_new(config, SETTINGS)?];
    let settings = context.settings()?;
    let here = std::env::current_dir()?;
    let mut write = |path: PathBuf, text| {
        write_new(path.strip_prefix(&here).unwrap_or(&path), text).map(|file| files.push(file))
    };
    let machine = if arguments.python { PYTHON_MACHINE } else { MACHINE };
    write(settings.machines_dir.join("hello.toml"), machine)?;
    for (name, text) in PYTHON_FILES.into_iter().filter(|_| arguments.python) {
        write(settings.base_dir.join(name), text)?;
    }
    if context.wants_json() {
        let told = files.iter().map(|(done, path)| json!({ "path": path, "done": done }));
        return say_json(&Vec::from_iter(told));
    }
    for (done, path) in files.iter() {
        say(format!("{done:5}  {path}"))?;
    }
    let test = if arguments.python { "\n  pytest" } else { "" };
    say(format!("\nTry it:\n  stepwell run hello world\n  stepwell show hello world{test}"))
}

/// Returns what it did, and where.
fn write_new(path: &Path, text: &str) -> Result<(&'static str, String)> {
    if path.exists() {
        return Ok(("kept", path.display().to_string()));
    }
    if let Some(parent) = path.parent() {
        fs_err::create_dir_all(parent)?;
    }
    // Half a file would be kept the next time.
    fs_err::File::create_new(path)?
        .write_all(text.as_bytes())
        .inspect_err(|_| drop(fs_err::remove_file(path)))?;
    Ok(("wrote", path.display().to_string()))
}
