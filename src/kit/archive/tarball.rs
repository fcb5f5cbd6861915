use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use flate2::bufread::MultiGzDecoder;
use tar::{Entry, EntryType, Header};

use super::{
    CodePage, ENTRIES_MAX, HARMLESS_BYTES, Oddities, RATIO_MAX, fitted, names::Names, refuse_bomb,
    refused, refused_entry, sparse::Sparse, write_file,
};
use crate::CancellationToken;

pub(super) const BLOCK_BYTES: u64 = 512;
/// Most programs pad an archive to a whole number of these.
const RECORD_BYTES: u64 = 20 * BLOCK_BYTES;
/// GNU tar's entry for a folder in a backup.
const LISTED_FOLDER: u8 = b'D';
const VOLUME_LABEL: u8 = b'V';

/// Unpacks a tar file, gzipped or not, into an empty folder. It may hold only plain files and
/// folders. Names that are not UTF-8 are read in `code_page`, or else stay as their bytes. Errors
/// of the kind `InvalidData` mean that the archive itself is at fault.
pub fn unpack_tarball(
    path: &Path,
    folder: &Path,
    code_page: Option<CodePage>,
    cancel: &CancellationToken,
) -> io::Result<Oddities> {
    let file = fs_err::File::open(path)?;
    let length = file.metadata()?.len();
    let mut file = BufReader::new(file);
    // Safari unzips what it downloads, so the name does not tell.
    let is_gzipped = infer::archive::is_gz(file.fill_buf()?);
    let plain: Box<dyn Read> =
        if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let names = Names::new(code_page, None);
    let mut unpacking =
        Unpacking { folder, cancel, names, length, bytes: 0, entries: 0, repeats: HashMap::new() };
    unpacking.all(plain).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
            refused(format!("it holds one name as a file and as a folder: {error}"))
        }
        ErrorKind::Other | ErrorKind::InvalidInput | ErrorKind::UnexpectedEof
            if !cancel.is_cancelled() =>
        {
            refused(format!("it is damaged, or no tar file: {error}"))
        }
        _ => error,
    })?;
    Ok(unpacking.names.oddities)
}

struct Unpacking<'a> {
    folder: &'a Path,
    cancel: &'a CancellationToken,
    names: Names,
    /// Of the archive.
    length: u64,
    /// Unpacked so far.
    bytes: u128,
    entries: usize,
    /// The number of the last earlier version that was kept of a file.
    repeats: HashMap<PathBuf, usize>,
}

impl Unpacking<'_> {
    fn all(&mut self, plain: impl Read) -> io::Result<()> {
        // Headers count too, since one of them can be as long as any file.
        let most = (RATIO_MAX * u128::from(self.length)).max(HARMLESS_BYTES) as u64 + (1 << 20);
        let mut plain = BufReader::new(plain).take(most);
        // Archives that were joined with `cat` follow each other's end marks.
        loop {
            let start = most - plain.limit();
            let end = start + self.up_to_end_mark(&mut plain)?;
            let has_more = skip_zeros(&mut plain)?;
            let place = most - plain.limit();
            if plain.limit() == 0 {
                return Err(refused(format!(
                    "it unpacks to more than {RATIO_MAX} times its size, like an archive bomb"
                )));
            } else if place < end + BLOCK_BYTES {
                return Err(refused("it is damaged: it has been cut short"));
            } else if !has_more {
                return Ok(());
            }
            let mark_end = end + 2 * BLOCK_BYTES;
            if place != mark_end
                && place != start + (mark_end - start).next_multiple_of(RECORD_BYTES)
            {
                return Err(refused(format!(
                    "it is damaged: from byte {end} to {place} it has zeros in place of an entry"
                )));
            }
        }
    }

    /// Returns where the last entry ends.
    fn up_to_end_mark(&mut self, mut plain: impl Read) -> io::Result<u64> {
        let mut first_block = Vec::new();
        plain.by_ref().take(BLOCK_BYTES).read_to_end(&mut first_block)?;
        let mut label_bytes = 0;
        if let Some(label) = volume_label(&first_block) {
            self.note_label(&label);
            first_block.clear();
            label_bytes = BLOCK_BYTES;
        }
        let mut end = 0;
        for entry in tar::Archive::new(first_block.chain(plain)).entries()? {
            if self.entries == ENTRIES_MAX {
                return Err(refused(format!(
                    "it has more than {ENTRIES_MAX} entries, which is the limit"
                )));
            }
            self.entries += 1;
            let mut entry = entry?;
            self.one(&mut entry)?;
            let stored = if entry.header().entry_type().is_gnu_sparse() {
                entry.header().entry_size()?
            } else {
                entry.size()
            };
            end = entry.raw_file_position() + stored.next_multiple_of(BLOCK_BYTES);
        }
        Ok(label_bytes + end)
    }

    fn one(&mut self, entry: &mut Entry<impl Read>) -> io::Result<()> {
        let kind = entry.header().entry_type();
        if kind.is_pax_global_extensions() {
            self.count(entry.size())?;
            if let Some(label) = extension(entry, b"GNU.volume.label")? {
                self.note_label(&label);
            }
            return Ok(());
        }
        let sparse = Sparse::of(entry)?;
        let size = sparse.as_ref().map_or(entry.size(), |sparse| sparse.size);
        self.count(size)?;
        let sparse_name = sparse.as_ref().and_then(|sparse| sparse.name.clone());
        let written = sparse_name.unwrap_or_else(|| entry.path_bytes().into_owned());
        let refuse = |cause| Err(refused_entry(&written, cause));
        let name = self.names.read(&written, false)?;
        let is_unnamed = name.path.as_os_str().is_empty();
        // Old archives mark a folder only by its last slash.
        let is_bare_folder = kind.is_file() && size == 0 && (name.ends_as_folder || is_unnamed);
        if kind.is_dir() || kind.as_byte() == LISTED_FOLDER || is_bare_folder {
            return fs_err::create_dir_all(self.folder.join(fitted(&name.path)));
        }
        let modified = modified(entry)?;
        match kind {
            _ if is_unnamed => refuse("it has content, but no name"),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                self.keep_earlier(&name.path, &written)?;
                let mut content: Box<dyn Read> = match sparse {
                    Some(sparse) => Box::new(sparse.filled(entry, &written)?),
                    None => Box::new(entry),
                };
                write_file(self.folder, &name.path, &mut content, modified, self.cancel)
            }
            // A second name for an earlier file.
            EntryType::Link => {
                let first = self.names.read(&entry.link_name_bytes().unwrap_or_default(), false)?;
                let first = self.folder.join(fitted(&first.path));
                if !first.is_file() {
                    return refuse("it is a link to a file that is not in the archive");
                }
                let mut file = fs_err::File::open(first)?;
                self.count(file.metadata()?.len())?;
                self.keep_earlier(&name.path, &written)?;
                write_file(self.folder, &name.path, &mut file, modified, self.cancel)
            }
            _ => refuse("it is a link or a device"),
        }
    }

    /// `tar -r` appends a new version of a file. That gets the name, and the one before becomes a
    /// numbered backup.
    fn keep_earlier(&mut self, path: &Path, written: &[u8]) -> io::Result<()> {
        let earlier = self.folder.join(fitted(path));
        while earlier.is_file() {
            let number = self.repeats.entry(path.into()).or_default();
            *number += 1;
            let ending = format!(".~{number}~");
            let backup = self.names.read(&[written, ending.as_bytes()].concat(), false)?;
            // The name of a file may end in a slash, and then this would lie below it.
            if backup.path.parent() != path.parent() {
                return Err(refused_entry(written, "an earlier entry has the same name"));
            }
            let backup = self.folder.join(fitted(&backup.path));
            if !backup.exists() {
                fs_err::rename(&earlier, backup)?;
                let name = String::from_utf8_lossy(written);
                let remark = format!(
                    "holds {name:.200} again; the earlier one is kept as {name:.200}{ending}"
                );
                self.names.oddities.remarks.push(remark);
            }
        }
        Ok(())
    }

    fn note_label(&mut self, label: &str) {
        self.names
            .oddities
            .remarks
            .push(format!("has the volume label {:?}", format!("{label:.200}")));
    }

    fn count(&mut self, bytes: u64) -> io::Result<()> {
        self.bytes += u128::from(bytes);
        refuse_bomb(self.length, self.bytes)
    }
}

/// What `tar -V` puts first. It has no size, so the tar crate takes it for damage.
fn volume_label(block: &[u8]) -> Option<String> {
    if block.len() as u64 != BLOCK_BYTES {
        return None;
    }
    let header = Header::from_byte_slice(block);
    let is_label = header.entry_type().as_byte() == VOLUME_LABEL && header.as_old().size == [0; 12];
    is_label.then(|| String::from_utf8_lossy(&header.path_bytes()).into())
}

/// Whether anything follows them.
fn skip_zeros(plain: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = plain.fill_buf()?;
        let zeros = bytes.iter().take_while(|byte| **byte == 0).count();
        if zeros == 0 {
            return Ok(!bytes.is_empty());
        }
        plain.consume(zeros);
    }
}

/// The value of one of the entry's extended fields. macOS puts any bytes in some, which the tar
/// crate cannot read, so those are passed over.
fn extension(entry: &mut Entry<impl Read>, key: &[u8]) -> io::Result<Option<String>> {
    let mut fields = entry.pax_extensions()?.into_iter().flatten().flatten();
    let found = fields.find(|field| field.key_bytes() == key);
    Ok(found.map(|field| String::from_utf8_lossy(field.value_bytes()).into()))
}

/// A time before 1970 is negative, in either place.
fn modified(entry: &mut Entry<impl Read>) -> io::Result<Option<SystemTime>> {
    let extended = extension(entry, b"mtime")?.and_then(|text| text.parse().ok());
    let in_header = entry.header().mtime().ok().map(|seconds| seconds.cast_signed() as f64);
    Ok(extended.or(in_header).and_then(|seconds: f64| {
        let span = Duration::try_from_secs_f64(seconds.abs()).ok()?;
        if seconds < 0.0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_in_place_of_an_entry_are_no_end_mark() {
        let mut builder = tar::Builder::new(Vec::new());
        for name in ["a", "b", "c"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(3584);
            builder.append_data(&mut header, name, &[1; 3584][..]).unwrap();
        }
        let mut bytes = builder.into_inner().unwrap();
        bytes[4096..8192].fill(0);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hole.tar");
        std::fs::write(&path, bytes).unwrap();
        let error =
            unpack_tarball(&path, folder.path(), None, &CancellationToken::new()).err().unwrap();
        assert!(error.to_string().contains("from byte 4096 to 8192"), "{error}");
    }
}
