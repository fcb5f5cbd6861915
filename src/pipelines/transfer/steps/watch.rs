//! Makes a transfer of whatever appears in a watched directory, at once.

use std::{collections::HashSet, os::unix::fs::MetadataExt, path::Path, sync::Arc};

use anyhow::Result;
use stepwell::{Store, kit::drops};
use tokio::task::spawn_blocking;
use uuid::Uuid;

use crate::pipelines::transfer::{
    formats::{
        kind::Kind,
        names::{self, Raw},
        request::Env,
    },
    machines::MACHINE,
    shared::Shared,
};

pub(crate) const WATCHED: &str = "watchedDirectories/activeTransfers";

struct Found {
    kind: Kind,
    path: Raw,
    /// Tells a drop from the next one of its name.
    inode: i64,
}

fn scan(processing: &Path) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for kind in Kind::ALL {
        let folder = processing.join(WATCHED).join(kind.watched_directory());
        fs_err::create_dir_all(&folder)?;
        for path in drops::list(&folder)? {
            if let Ok(entry) = path.symlink_metadata() {
                found.push(Found {
                    kind,
                    path: Raw(path.strip_prefix(processing)?.into()),
                    inode: entry.ino() as i64,
                });
            }
        }
    }
    Ok(found)
}

pub(crate) async fn look(shared: Arc<Shared>, store: Store) -> Result<()> {
    // The next drop of a name may get the inode of one that has just been moved on.
    let forget_moved = sqlx::query(
        "DELETE FROM stepwell.transfer_drops WHERE EXISTS (
             SELECT FROM stepwell.items i JOIN stepwell.history h ON h.item_id = i.id
             WHERE (i.machine, i.key) = ($1, transfer) AND h.event = 'succeeded'
             AND h.from_state IN ('admit', 'reject'))",
    );
    forget_moved.bind(MACHINE).execute(&store).await?;
    // Read first, so that a drop which another worker notes meanwhile is not taken to have gone.
    let noted: Vec<(String, i64, String)> =
        sqlx::query_as("SELECT * FROM stepwell.transfer_drops").fetch_all(&store).await?;
    let found = spawn_blocking(move || scan(&shared.processing)).await??;
    let present: HashSet<(String, i64)> =
        found.iter().map(|drop| (drop.path.clone().into(), drop.inode)).collect();
    for (path, inode, transfer) in
        noted.iter().filter(|(path, inode, _)| !present.contains(&(path.clone(), *inode)))
    {
        let cancel = sqlx::query(
            "UPDATE stepwell.items SET status = 'cancelled', status_message = 'it was taken out of \
             the watched directory'
             WHERE (machine, key, state, status) = ($1, $2, 'approve', 'waiting')",
        );
        cancel.bind(MACHINE).bind(transfer).execute(&store).await?;
        let forget = sqlx::query(
            "DELETE FROM stepwell.transfer_drops WHERE (path, inode, transfer) = ($1, $2, $3)",
        );
        forget.bind(path).bind(inode).bind(transfer).execute(&store).await?;
    }
    let noted: HashSet<(String, i64)> =
        noted.into_iter().map(|(path, inode, _)| (path, inode)).collect();
    for drop in found.iter().filter(|drop| !noted.contains(&(drop.path.clone().into(), drop.inode)))
    {
        note(&store, drop).await?;
    }
    Ok(())
}

async fn note(store: &Store, Found { kind, path, inode }: &Found) -> Result<()> {
    let name = names::readable(path.file_name().unwrap_or_default());
    let (name, own) =
        names::trailing_uuid(&name).map_or((&*name, None), |(stem, uuid)| (stem, Some(uuid)));
    let env = Env {
        name: name.into(),
        kind: *kind,
        drop: Some(path.clone()),
        needs_approval: true,
        ..Env::default()
    };
    for uuid in own.into_iter().chain([Uuid::new_v4()]) {
        let mut transaction = store.begin().await?;
        let claim = sqlx::query(
            "INSERT INTO stepwell.transfer_drops VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        );
        let claim = claim.bind(String::from(path.clone())).bind(inode).bind(uuid.to_string());
        if claim.execute(&mut *transaction).await?.rows_affected() == 0
            || env.submit_at(&mut transaction, uuid, "settle").await?
        {
            return Ok(transaction.commit().await?);
        }
    }
    Ok(())
}
