//! `stepwell init`

use std::{io::Write, path::Path};

use anyhow::Result;

use super::{Launch, say};

const SETTINGS: &str = include_str!("init/stepwell.toml");
const MACHINE: &str = include_str!("init/hello.toml");

pub(super) fn run(launch: &Launch) -> Result<()> {
    write_new(launch.config().unwrap_or(Path::new("stepwell.toml")), SETTINGS)?;
    let settings = launch.settings()?;
    let machine = settings.machines_dir.join("hello.toml");
    let here = std::env::current_dir()?;
    write_new(machine.strip_prefix(here).unwrap_or(&machine), MACHINE)?;
    say("\nTry it:\n  stepwell run hello world\n  stepwell show hello world")
}

fn write_new(path: &Path, text: &str) -> Result<()> {
    if path.exists() {
        return say(format!("kept   {}", path.display()));
    }
    path.parent().map(fs_err::create_dir_all).transpose()?;
    fs_err::File::create_new(path)?.write_all(text.as_bytes())?;
    say(format!("wrote  {}", path.display()))
}
