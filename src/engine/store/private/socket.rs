//! A socket's path has room for about a hundred bytes, and a data folder's can be longer.

use std::{
    fs::DirBuilder,
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

pub(super) const NAME: &str = ".s.PGSQL.5432";
const FOLDER_BYTES_MAX: usize = 100 - NAME.len();

/// `cluster` itself, or a short link to it.
pub(super) fn folder_for(cluster: &Path) -> Result<PathBuf> {
    let bytes = cluster.as_os_str().as_encoded_bytes();
    // psql reads a comma as a list of hosts.
    if bytes.len() <= FOLDER_BYTES_MAX && cluster.to_str().is_some_and(|text| !text.contains(',')) {
        return Ok(cluster.into());
    }
    let user = nix::unistd::Uid::effective().as_raw();
    let links = PathBuf::from(format!("/tmp/stepwell-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&links)?;
    let found = fs_err::symlink_metadata(&links)?;
    ensure!(
        found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0,
        "{} is not a folder of yours alone; remove it, or choose a shorter data_dir",
        links.display()
    );
    let link = links.join(hex::encode(&Sha256::digest(bytes)[..12]));
    match fs_err::os::unix::fs::symlink(cluster, &link) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(link),
    }
}
