//! The files given to `run specimen` or `submit specimen`: one event on each line.

use std::{
    ffi::OsString,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Result, bail, ensure};
use stepwell::{
    InputOption, Intake, NewItem,
    kit::encoding::{self, Encoding, NotText},
};
use tokio::sync::mpsc;

use crate::pipelines::specimen::{
    formats::event::{self, BYTES_MAX},
    machines::MACHINE,
};

pub(crate) const ENCODING: InputOption = InputOption {
    machine: MACHINE,
    name: "encoding",
    help: "That of the files of events [default: utf-8]",
};

pub(crate) async fn read(inputs: Vec<OsString>, intake: Intake) -> Result<()> {
    let encoding: Encoding =
        intake.option(ENCODING.name).map(str::parse).transpose()?.unwrap_or_default();
    for input in inputs {
        let name = input.to_string_lossy().into_owned();
        if !intake.is_from_command_line() {
            intake.problem(format!("{name}: files of events are taken only on the command line"));
            continue;
        }
        let (sender, mut items) = mpsc::channel(64);
        let problems = intake.clone();
        let reading = tokio::task::spawn_blocking(move || {
            read_lines(input.as_ref(), encoding, &sender, &problems)
        });
        while let Some(item) = items.recv().await {
            intake.add(item).await?;
        }
        if let Err(error) = reading.await? {
            intake.problem(format!("{name}: {error:#}"));
        }
    }
    Ok(())
}

fn read_lines(
    path: &Path,
    encoding: Encoding,
    items: &mpsc::Sender<NewItem>,
    intake: &Intake,
) -> Result<()> {
    let file: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(fs_err::File::open(path)?)
    };
    let mut file = BufReader::new(file);
    let file: Box<dyn Read> = match event::is_gzip(file.fill_buf()?) {
        true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let mut lines = BufReader::new(encoding::decoded(file, encoding));
    let mut is_first = true;
    for number in 1u64.. {
        let mut line = Vec::new();
        if lines.by_ref().take(BYTES_MAX + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if line.len() as u64 > BYTES_MAX {
            intake.problem(format!(
                "{}: line {number} has more than {} MB, and was passed over",
                path.display(),
                BYTES_MAX >> 20
            ));
            if !line.ends_with(b"\n") {
                lines.skip_until(b'\n')?;
            }
            continue;
        }
        let line = line.trim_ascii();
        if line.is_empty() {
            continue;
        }
        match lines.get_ref().encoding().checked(line) {
            Ok(_) => {}
            Err(fault @ NotText::ZeroBytes) if is_first => bail!("it {fault}"),
            Err(fault) => {
                intake.problem(format!("{}: line {number} {fault}", path.display()));
                continue;
            }
        }
        if std::mem::take(&mut is_first) {
            ensure!(
                !line.starts_with(b"["),
                "it is one JSON array; give one event on each line, as `jq -c '.[]'` does"
            );
            ensure!(
                line != b"{",
                "its events span several lines; give one on each, as `jq -c .` does"
            );
        }
        let place = format!("{}:{number}", path.file_name().unwrap_or_default().display());
        items.blocking_send(event::item(line.into(), Some(&place)))?;
    }
    Ok(())
}
