//! `stepwell init`

use std::{io::Write, path::Path};

use anyhow::Result;
use serde_json::json;

use super::{CommandContext, say, say_json};

const SETTINGS: &str = include_str!("init/stepwell.toml");
const MACHINE: &str = include_str!("init/hello.toml");

pub(super) fn run(context: &CommandContext) -> Result<()> {
    let settings = write_new(context.config().unwrap_or(Path::new("stepwell.toml")), SETTINGS)?;
    let machine = context.settings()?.machines_dir.join("hello.toml");
    let files = [
        settings,
        write_new(machine.strip_prefix(std::env::current_dir()?).unwrap_or(&machine), MACHINE)?,
    ];
    if context.wants_json() {
        return say_json(&files.map(|(done, path)| json!({ "path": path, "done": done })));
    }
    for (done, path) in files.iter() {
        say(format!("{done:5}  {path}"))?;
    }
    say("\nTry it:\n  stepwell run hello world\n  stepwell show hello world")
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
