//! Keeps a checked copy of each original in a folder or in S3.

use futures_util::TryStreamExt;
use stepwell::{StepError, StepResult, kit::storage::Place};

use crate::pipelines::work::{
    clients::target::{Deposit, NAME_BYTES_MAX},
    formats::record::StoredFile,
    shared::Migration,
};

const CHUNK_BYTES: usize = 1 << 20;

/// Where each of these files is staged, if any is. The checksum in its name shows a copy to be
/// current.
pub(crate) fn places(
    migration: &Migration,
    pid: &str,
    files: &[StoredFile],
) -> StepResult<Vec<Place>> {
    let Some(staging) = &migration.staging else { return Ok(Vec::new()) };
    let folder = staging.join(pid).map_err(StepError::permanent)?;
    let place = |file: &StoredFile| {
        // In a preflight, a row's file has no checksum yet.
        let name = format!("{:0<16.16}-{}", file.checksum(), file.name);
        if name.len() > NAME_BYTES_MAX && matches!(folder, Place::Local(_)) {
            return Err(StepError::permanent(format!(
                "the name {} is too long for [work] staging",
                file.name
            )));
        }
        folder.join(&name).map_err(StepError::permanent)
    };
    files.iter().map(place).collect()
}

/// Returns where each of the work's files is.
pub(crate) async fn stage(migration: &Migration, deposit: &Deposit) -> StepResult<Vec<String>> {
    let record = &deposit.record;
    let places = places(migration, &record.pid, &record.files)?;
    for (file, place) in record.files.iter().zip(&places) {
        if migration.storage.find(place).await?.is_none_or(|found| found.size != Some(file.size)) {
            migration.storage.put(place, file.size, deposit.chunks(file, CHUNK_BYTES)).await?;
        }
    }
    clear(migration, &record.pid, &places).await?;
    Ok(places.iter().map(ToString::to_string).collect())
}

/// Removes a work's staged files, and leaves whatever else someone keeps there.
pub(crate) async fn clear(migration: &Migration, pid: &str, except: &[Place]) -> StepResult<()> {
    let Some(staging) = &migration.staging else { return Ok(()) };
    let folder = staging.join(pid).map_err(StepError::permanent)?;
    let is_staged = |name: &str| {
        let is_checksum = |sum: &str| sum.len() == 16 && sum.chars().all(|c| c.is_ascii_hexdigit());
        name.split_once('-').is_some_and(|(sum, _)| is_checksum(sum))
    };
    for file in migration.storage.list(&folder).await?.try_collect::<Vec<_>>().await? {
        let place = folder.join(&file.name)?;
        if is_staged(&file.name) && !except.contains(&place) {
            migration.storage.remove(&place).await?;
        }
    }
    Ok(())
}
