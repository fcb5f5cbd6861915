//! Archives from outside. A zip file is checked against its index before a byte is unpacked, and no
//! file may then yield more than the index declared. A tarball meets the same limits as it is
//! unpacked.
//!
//! Errors of the kind `InvalidData` mean that the archive itself is at fault.

mod code_page;
mod forks;
mod names;
mod seven_zip;
mod shared_file;
mod sparse;
mod tarball;
mod zip_dates;
mod zip_file;

use std::{
    io::{self, ErrorKind, Read},
    path::Path,
    time::SystemTime,
};

use super::digest;
use crate::CancellationToken;
pub use code_page::CodePage;
pub use forks::is_resource_fork;
pub use names::escape_of;
pub use names::{Oddities, Spelling, Spellings, fitted};
pub use seven_zip::read_7z;
pub use tarball::unpack_tarball;
pub use zip_file::Archive;

const ENTRIES_MAX: usize = 1_000_000;
const NAME_BYTES_MAX: usize = 2000;
/// Up to this size, any ratio is harmless.
const HARMLESS_BYTES: u128 = 100 << 20;
const RATIO_MAX: u128 = 100;

fn refused(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.into())
}

fn refused_entry(name: &[u8], cause: &str) -> io::Error {
    refused(format!("the entry {:.200} is refused: {cause}", String::from_utf8_lossy(name)))
}

fn refuse_bomb(length: u64, bytes: u128) -> io::Result<()> {
    if bytes > HARMLESS_BYTES && bytes > RATIO_MAX * u128::from(length) {
        return Err(refused(format!(
            "it would unpack from {length} to {bytes} bytes, more than {RATIO_MAX} times its size, \
             like an \
             archive bomb; if you trust it, unpack it yourself and give the folder"
        )));
    }
    Ok(())
}

/// Makes the new file `name` in `folder`, and the folders above it.
fn write_file(
    folder: &Path,
    name: &Path,
    bytes: &mut dyn Read,
    modified: Option<SystemTime>,
    cancel: &CancellationToken,
) -> io::Result<()> {
    let path = folder.join(fitted(name));
    if let Some(parent) = path.parent() {
        fs_err::create_dir_all(parent)?;
    }
    let mut file = fs_err::File::create_new(path)?;
    digest::copy(bytes, &mut file, [], cancel)?;
    modified.map_or(Ok(()), |time| file.file().set_modified(time))
}
