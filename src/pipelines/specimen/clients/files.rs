//! The three outputs as JSON Lines, where there is no broker.
//!
//! A full disk may stop the write, or stop Postgres from recording it. Either way the events are
//! written again, so what was written of them must go first.

use std::{
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use fs_err::File;
use sqlx::PgConnection;
use stepwell::{Context, StepError, StepResult};

use crate::pipelines::specimen::{formats::digest::Digest, settings::Output};

/// Lines that were added to a file.
#[derive(sqlx::FromRow)]
pub(crate) struct Append {
    token: i64,
    start: i64,
    length: i64,
    digest: Digest,
}

/// JSON has line breaks only where a space would do.
pub(crate) fn line(json: &str) -> Vec<u8> {
    (json.trim().replace(['\r', '\n'], " ") + "\n").into_bytes()
}

/// The lines stay only if [`Append::keep`] commits.
pub(crate) async fn append(
    context: &Context,
    folder: &Path,
    output: Output,
    lines: Vec<Vec<u8>>,
) -> StepResult<Append> {
    let name = match output {
        Output::Specimens => "specimens.jsonl",
        Output::Media => "media.jsonl",
        Output::Mas => "mas.jsonl",
    };
    let take = sqlx::query_as("DELETE FROM stepwell.specimen_appends WHERE file = $1 RETURNING *");
    let unkept: Option<Append> = take.bind(name).fetch_optional(context.store()).await?;
    let folder = folder.to_owned();
    let prepare = move |_: &_| {
        let file = open(&folder, name, unkept)?;
        let bytes = lines.concat();
        let start = file.metadata()?.len() as i64;
        let append = Append {
            token: fastrand::i64(..),
            start,
            length: bytes.len() as i64,
            digest: Digest::of([&bytes]),
        };
        Ok((file, bytes, append))
    };
    let (mut file, bytes, append) = context.blocking(prepare).await?;
    let Append { token, start, length, digest } = append;
    let note = sqlx::query("INSERT INTO stepwell.specimen_appends VALUES ($1, $2, $3, $4, $5)");
    note.bind(name)
        .bind(token)
        .bind(start)
        .bind(length)
        .bind(digest)
        .execute(context.store())
        .await?;
    let write = move |_: &_| {
        if let Err(error) = file.write_all(&bytes).and_then(|()| file.sync_data()) {
            file.set_len(start as u64)?;
            return Err(error.into());
        }
        Ok(append)
    };
    context.blocking(write).await
}

impl Append {
    /// For the transaction that records its events as sent.
    pub async fn keep(self, transaction: &mut PgConnection) -> StepResult<()> {
        let query = sqlx::query("DELETE FROM stepwell.specimen_appends WHERE token = $1");
        match query.bind(self.token).execute(transaction).await?.rows_affected() {
            0 => Err(StepError::temporary("another worker has taken over the output file")),
            _ => Ok(()),
        }
    }

    /// Someone may have moved or emptied the file since.
    fn is_end_of(&self, file: &File) -> io::Result<bool> {
        if file.metadata()?.len() as i64 != self.start + self.length {
            return Ok(false);
        }
        let mut bytes = vec![0; self.length as usize];
        file.file().read_exact_at(&mut bytes, self.start as u64)?;
        Ok(Digest::of([bytes]) == self.digest)
    }
}

fn open(folder: &Path, name: &str, unkept: Option<Append>) -> io::Result<File> {
    fs_err::create_dir_all(folder)?;
    let file =
        fs_err::OpenOptions::new().read(true).append(true).create(true).open(folder.join(name))?;
    File::open(folder)?.sync_all()?;
    match unkept {
        Some(unkept) if unkept.is_end_of(&file)? => file.set_len(unkept.start as u64)?,
        _ => file.set_len(whole_lines_end(file.file())?)?,
    }
    Ok(file)
}

/// A crash may have left half a line, whose event is about to be written again.
fn whole_lines_end(file: &std::fs::File) -> io::Result<u64> {
    let mut end = file.metadata()?.len();
    let mut block = [0; 4096];
    while end > 0 {
        let block = &mut block[..end.min(4096) as usize];
        end -= block.len() as u64;
        file.read_exact_at(block, end)?;
        if let Some(newline) = block.iter().rposition(|byte| *byte == b'\n') {
            return Ok(end + newline as u64 + 1);
        }
    }
    Ok(0)
}
