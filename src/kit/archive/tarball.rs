use std::{
    fs::FileTimes,
    io::{self, BufReader, ErrorKind, Read},
    path::{Component, Path},
    time::{Duration, UNIX_EPOCH},
};

use flate2::bufread::MultiGzDecoder;

use super::{ENTRIES_MAX, HARMLESS_BYTES, NAME_BYTES_MAX, RATIO_MAX, digest, refuse_bomb, refused};
use crate::CancellationToken;

/// Unpacks a gzipped tar file into an empty folder. It may hold only plain files and folders.
/// Errors of the kind `InvalidData` mean that the archive itself is at fault.
pub fn unpack_tarball(path: &Path, folder: &Path, cancel: &CancellationToken) -> io::Result<()> {
    let file = fs_err::File::open(path)?;
    let length = file.metadata()?.len();
    // Headers count too, since one of them can be as long as any file.
    let most = (RATIO_MAX * u128::from(length)).max(HARMLESS_BYTES) as u64 + (1 << 20);
    let mut archive = tar::Archive::new(MultiGzDecoder::new(BufReader::new(file)).take(most));
    let unpacked = unpack_entries(&mut archive, length, folder, cancel);
    // The checksum of the whole comes last.
    let ended = unpacked.and_then(|()| io::copy(&mut archive.into_inner(), &mut io::sink()));
    ended.map(drop).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => refused(format!("it holds one name twice: {error}")),
        ErrorKind::Other | ErrorKind::InvalidInput | ErrorKind::UnexpectedEof if !cancel.is_cancelled() => {
            refused(format!("it is damaged, or no gzipped tar file: {error}"))
        }
        _ => error,
    })
}

fn unpack_entries(
    archive: &mut tar::Archive<impl Read>,
    length: u64,
    folder: &Path,
    cancel: &CancellationToken,
) -> io::Result<()> {
    let mut bytes = 0;
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let (name, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let refuse = |cause| Err(refused(format!("the entry {:.200} is refused: {cause}", name.to_string_lossy())));
        bytes += u128::from(entry.size());
        refuse_bomb(length, bytes)?;
        if count == ENTRIES_MAX {
            return Err(refused(format!("it has more than {ENTRIES_MAX} entries, which is the limit")));
        } else if kind.is_pax_global_extensions() {
            continue;
        } else if name.as_os_str().len() > NAME_BYTES_MAX {
            return refuse("it is too long");
        } else if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return refuse("it leads outside the archive");
        } else if kind.is_dir() {
            fs_err::create_dir_all(folder.join(&name))?;
            continue;
        } else if !kind.is_file() && !kind.is_gnu_sparse() {
            return refuse("it is a link or a device");
        }
        let path = folder.join(&name);
        path.parent().map(fs_err::create_dir_all).transpose()?;
        let mut file = fs_err::File::create_new(path)?;
        digest::copy(&mut entry, &mut file, [], cancel)?;
        let time = entry.header().mtime().ok().and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        time.map(|time| file.file().set_times(FileTimes::new().set_modified(time))).transpose()?;
    }
    Ok(())
}
