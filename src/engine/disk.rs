//! Whether a folder can take more.

use std::{io, path::Path};

use rustix::fs::{StatVfsMountFlags, statvfs};

/// Postgres writes its log in pieces of 16 MB, and stops when it cannot make the next.
const FREE_BYTES_MIN: u64 = 64 << 20;

/// Fails as a full disk does, in the system's own words, unless `folder` can take `bytes` more.
/// Blocks.
pub(crate) fn require_room(folder: &Path, bytes: u128) -> io::Result<()> {
    let disk = statvfs(folder)?;
    let free = u128::from(disk.f_bavail) * u128::from(disk.f_frsize);
    // Some network filesystems report no size at all.
    if disk.f_blocks == 0 || bytes <= free {
        return Ok(());
    }
    let cause = format!(
        "No space left on device: {bytes} bytes are needed, and {} has {free} free",
        folder.display()
    );
    Err(io::Error::new(io::ErrorKind::StorageFull, cause))
}

/// Why nothing can be written to `folder`, which need not exist yet. Blocks.
pub(crate) fn trouble(folder: &Path) -> Option<String> {
    let disk = folder.ancestors().find_map(|folder| statvfs(folder).ok())?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let trouble = if disk.f_flag.contains(StatVfsMountFlags::RDONLY) {
        "is read-only".into()
    } else if disk.f_blocks > 0 && free < FREE_BYTES_MIN {
        format!("is full, with {} MB of space left", free >> 20)
    } else if disk.f_files > 0 && disk.f_favail == 0 {
        "is full: it has no inodes left".into()
    } else {
        return None;
    };
    Some(format!("the disk of {} {trouble}", folder.display()))
}
