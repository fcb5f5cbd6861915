//! Keeps a checked copy of each original in a folder or in S3.

use futures_util::TryStreamExt;
use stepwell::{StepError, StepResult, kit::storage::Place};

use super::{Deposit, Migration};

const CHUNK_BYTES: usize = 1 << 20;

/// Returns where each of the work's files is. The checksum in its name shows a copy to be current.
pub(super) async fn stage(migration: &Migration, deposit: &Deposit) -> StepResult<Vec<String>> {
    let Some(staging) = &migration.staging else { return Ok(Vec::new()) };
    let (pid, mut places) = (&deposit.record.pid, Vec::new());
    for file in &deposit.record.files {
        let place =
            staging.join(&format!("{pid}/{:.16}-{}", file.checksum(), file.name)).map_err(StepError::permanent)?;
        if migration.storage.find(&place).await?.is_none_or(|found| found.size != Some(file.size)) {
            migration.storage.put(&place, file.size, deposit.chunks(file, CHUNK_BYTES)).await?;
        }
        places.push(place);
    }
    clear(migration, pid, &places).await?;
    Ok(places.iter().map(ToString::to_string).collect())
}

/// Removes a work's staged files, and leaves whatever else someone keeps there.
pub(super) async fn clear(migration: &Migration, pid: &str, except: &[Place]) -> StepResult<()> {
    let Some(staging) = &migration.staging else { return Ok(()) };
    let folder = staging.join(pid).map_err(StepError::permanent)?;
    let is_staged = |name: &str| {
        let parts =
            name.split_once('-').filter(|(sum, _)| sum.len() == 16 && sum.chars().all(|c| c.is_ascii_hexdigit()));
        parts.is_some_and(|(_, name)| name.starts_with(&format!("{pid}_")))
    };
    for file in migration.storage.list(&folder).await?.try_collect::<Vec<_>>().await? {
        let place = folder.join(&file.name)?;
        if is_staged(&file.name) && !except.contains(&place) {
            migration.storage.remove(&place).await?;
        }
    }
    Ok(())
}
