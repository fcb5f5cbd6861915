//! Archives from outside. A zip file is checked against its index before a byte is unpacked, and no
//! file may then yield more than the index declared. A tarball meets the same limits as it is unpacked.

mod seven_zip;
mod tarball;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use zip::{ZipArchive, result::ZipError};

use super::digest;
use crate::CancellationToken;
pub use seven_zip::read_7z;
pub use tarball::unpack_tarball;

const ENTRIES_MAX: usize = 1_000_000;
const NAME_BYTES_MAX: usize = 2000;
/// Up to this size, any ratio is harmless.
const HARMLESS_BYTES: u128 = 100 << 20;
const RATIO_MAX: u128 = 100;
const UNSUPPORTED: &str =
    "the zip file is encrypted, or compressed otherwise than by deflate; unpack it yourself and give the folder";

/// A checked zip file. Errors of the kind `InvalidData` mean that the archive itself is at fault.
pub struct Archive {
    zip: ZipArchive<SharedFile>,
    /// Index and size, by name.
    files: BTreeMap<String, (usize, u64)>,
    folders: Vec<String>,
    forks: Vec<String>,
}

fn refused(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.into())
}

fn damaged(error: impl Into<ZipError>) -> io::Error {
    match error.into() {
        ZipError::Io(error) if error.raw_os_error().is_some() => error,
        ZipError::Io(error) if error.kind() == ErrorKind::Unsupported => refused(UNSUPPORTED),
        ZipError::CompressionMethodNotSupported(_) | ZipError::UnsupportedArchive(_) => refused(UNSUPPORTED),
        ZipError::Io(error) => refused(format!("the zip file is damaged: {error}")),
        error => refused(format!("it cannot be read as a zip file: {error}")),
    }
}

fn refuse_bomb(length: u64, bytes: u128) -> io::Result<()> {
    if bytes > HARMLESS_BYTES && bytes > RATIO_MAX * u128::from(length) {
        return Err(refused(format!(
            "it would unpack from {length} to {bytes} bytes, more than {RATIO_MAX} times its size, like an \
             archive bomb; if you trust it, unpack it yourself and give the folder"
        )));
    }
    Ok(())
}

/// Why `path` could reach outside its folder, on this system or on Windows.
pub(crate) fn escape_of(path: &str) -> Option<&'static str> {
    match path.as_bytes() {
        [b'/' | b'\\', ..] => Some("it is an absolute path"),
        [letter, b':', ..] if letter.is_ascii_alphabetic() => Some("it starts with a drive letter"),
        _ if path.split(['/', '\\']).any(|part| part == "..") => Some("it holds `..`"),
        _ if path.contains('\0') => Some("it holds a NUL character"),
        _ => None,
    }
}

impl Archive {
    /// Reads the index, and refuses links, paths that leave the archive, and archive bombs.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::of(fs_err::File::open(path)?.into_parts().0)
    }

    /// The same for a file that is open already.
    pub fn of(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let mut zip = ZipArchive::new(SharedFile::new(Arc::new(file), length)).map_err(damaged)?;
        if zip.len() > ENTRIES_MAX {
            return Err(refused(format!("it has {} entries, and the limit is {ENTRIES_MAX}", zip.len())));
        }
        if zip.has_duplicate_names() || zip.has_overlapping_files().map_err(damaged)? {
            return Err(refused("two of its entries have the same name or share their data"));
        }
        let (mut files, mut folders, mut forks) = (BTreeMap::new(), Vec::new(), Vec::new());
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(damaged)?;
            // macOS writes UTF-8 names without marking them so.
            let name = String::from_utf8(entry.name_raw().into())
                .or_else(|_| entry.name().map(Into::into))
                .map_err(damaged)?;
            if let Some(cause) = escape_of(&name).or((name.len() > NAME_BYTES_MAX).then_some("it is too long")) {
                return Err(refused(format!("the entry {name:.200} is refused: {cause}")));
            }
            if entry.is_symlink() {
                return Err(refused(format!("the entry {name} is refused: it is a link")));
            }
            // Windows PowerShell separates folders with backslashes.
            let separator = if name.contains('/') { '/' } else { '\\' };
            let parts: Vec<&str> = name.split(separator).filter(|part| !["", "."].contains(part)).collect();
            match parts[..] {
                [] => {}
                ["__MACOSX", ..] if name.ends_with(separator) => {}
                ["__MACOSX", .., last] if last.starts_with("._") => forks.push(parts.join("/")),
                _ if name.ends_with(separator) => folders.push(parts.join("/")),
                _ if files.insert(parts.join("/"), (index, entry.size())).is_none() => {}
                _ => return Err(refused(format!("it holds {name} twice"))),
            }
        }
        let archive = Self { zip, files, folders, forks };
        refuse_bomb(length, archive.unpacked_bytes())?;
        archive.refuse_file_as_folder()?;
        Ok(archive)
    }

    fn unpacked_bytes(&self) -> u128 {
        self.files().map(|(_, size)| u128::from(size)).sum()
    }

    fn refuse_file_as_folder(&self) -> io::Result<()> {
        let paths = self.files.keys().map(String::as_str);
        let parents = paths.flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
        match parents.chain(self.folders()).find(|folder| self.files.contains_key(*folder)) {
            Some(name) => Err(refused(format!("it holds {name} both as a file and as a folder"))),
            None => Ok(()),
        }
    }

    /// The path and size of each file, in order of path.
    pub fn files(&self) -> impl Iterator<Item = (&str, u64)> {
        self.files.iter().map(|(name, (_, size))| (name.as_str(), *size))
    }

    /// The folders that have an entry of their own.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.folders.iter().map(String::as_str)
    }

    /// What macOS adds about each file, under `__MACOSX`. These are not among the files.
    pub fn resource_forks(&self) -> impl Iterator<Item = &str> {
        self.forks.iter().map(String::as_str)
    }

    /// Lends a reader of one file. Several threads can do so at once.
    pub fn read<T>(&self, name: &str, read: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        let &(index, size) = self.files.get(name).ok_or_else(|| refused(format!("it holds no {name}")))?;
        let mut zip = self.zip.clone();
        read(&mut Declared { entry: zip.by_index(index).map_err(damaged)?, left: size })
    }

    /// Unpacks it into an empty folder.
    pub fn unpack(&self, folder: &Path, cancel: &CancellationToken) -> io::Result<()> {
        let disk = rustix::fs::statvfs(folder)?;
        let (needed, free) = (self.unpacked_bytes(), u128::from(disk.f_bavail) * u128::from(disk.f_frsize));
        if needed > free {
            let cause = format!("unpacking needs {needed} bytes, and {} has {free} free", folder.display());
            return Err(io::Error::new(ErrorKind::StorageFull, cause));
        }
        self.folders().try_for_each(|name| fs_err::create_dir_all(folder.join(name)))?;
        for name in self.files.keys() {
            let path = folder.join(name);
            path.parent().map(fs_err::create_dir_all).transpose()?;
            let mut file = fs_err::File::create_new(path)?;
            self.read(name, |entry| digest::copy(entry, &mut file, [], cancel))?;
        }
        Ok(())
    }
}

/// An entry that may not be longer than it claimed.
struct Declared<R> {
    entry: R,
    left: u64,
}

impl<R: Read> Read for Declared<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.entry.read(buffer).map_err(damaged)?;
        let left = self.left.checked_sub(count as u64);
        self.left =
            left.ok_or_else(|| refused("an entry is longer than the zip file declares, like an archive bomb"))?;
        Ok(count)
    }
}

/// One open file, with a position for each clone.
struct SharedFile(BufReader<Cursor>);

#[derive(Clone)]
struct Cursor {
    file: Arc<File>,
    length: u64,
    position: u64,
}

impl SharedFile {
    fn new(file: Arc<File>, length: u64) -> Self {
        Self(BufReader::new(Cursor { file, length, position: 0 }))
    }
}

impl Clone for SharedFile {
    fn clone(&self) -> Self {
        Self::new(self.0.get_ref().file.clone(), self.0.get_ref().length)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.0.stream_position()
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = if self.position < self.length { self.file.read_at(buffer, self.position)? } else { 0 };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
