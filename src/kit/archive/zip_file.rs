use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
    sync::Arc,
};

use zip::{System, ZipArchive, result::ZipError};

use super::{
    CodePage, ENTRIES_MAX, Oddities, Spellings, fitted, forks::is_in_forks_folder, names::Names,
    refuse_bomb, refused, refused_entry, shared_file::SharedFile, write_file, zip_dates,
};
use crate::{CancellationToken, engine::disk, kit::litter::FORKS_FOLDER};

const FILE_TYPE: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const UNSUPPORTED: &str = "the zip file is encrypted, or compressed otherwise than by deflate; \
    unpack it yourself and give the folder";

/// A checked zip file. Errors of the kind `InvalidData` mean that the archive itself is at fault.
pub struct Archive {
    zip: ZipArchive<SharedFile>,
    /// Index and size, by name.
    files: BTreeMap<String, (usize, u64)>,
    folders: Vec<String>,
    oddities: Oddities,
    is_code_page_named: bool,
}

fn damaged(error: impl Into<ZipError>) -> io::Error {
    match error.into() {
        ZipError::Io(error) if error.raw_os_error().is_some() => error,
        ZipError::Io(error) if error.kind() == ErrorKind::Unsupported => refused(UNSUPPORTED),
        ZipError::CompressionMethodNotSupported(_) | ZipError::UnsupportedArchive(_) => {
            refused(UNSUPPORTED)
        }
        ZipError::Io(error) => refused(format!("the zip file is damaged: {error}")),
        error => refused(format!("it cannot be read as a zip file: {error}")),
    }
}

/// Windows PowerShell separates folders with backslashes. So do some programs that say they ran on
/// Unix, where a backslash can be part of a name: those are known by having no slash anywhere, and
/// two names in one such folder.
fn has_backslash_folders(zip: &mut ZipArchive<SharedFile>) -> io::Result<bool> {
    let mut folders = HashSet::new();
    let mut shares_a_folder = false;
    let mut has_slash = false;
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index).map_err(damaged)?;
        let name = entry.name_raw();
        if name.contains(&b'/') {
            has_slash = true;
        } else if name.contains(&b'\\') && entry.system() != System::Unix {
            return Ok(true);
        } else if let Some((folder, _)) = str::from_utf8(name).unwrap_or_default().split_once('\\')
        {
            shares_a_folder |= !folders.insert(folder.to_owned());
        }
    }
    Ok(shares_a_folder && !has_slash)
}

impl Archive {
    /// Reads the index, and refuses links, paths that leave the archive, and archive bombs.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::of(fs_err::File::open(path)?.into_parts().0)
    }

    /// The same for a file that is open already.
    pub fn of(file: File) -> io::Result<Self> {
        Self::in_code_page(file, None)
    }

    /// The same, with the code page of the names that are not UTF-8. Where none is given, the zip
    /// format prescribes 437. That has a character for each byte, so no name is lost even if it is
    /// the wrong one.
    pub fn in_code_page(file: File, code_page: Option<CodePage>) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let mut zip = ZipArchive::new(SharedFile::new(Arc::new(file), length)).map_err(damaged)?;
        if zip.len() > ENTRIES_MAX {
            return Err(refused(format!(
                "it has {} entries, and the limit is {ENTRIES_MAX}",
                zip.len()
            )));
        }
        if zip.has_duplicate_names() || zip.has_overlapping_files().map_err(damaged)? {
            return Err(refused("two of its entries have the same name or share their data"));
        }
        let mut names = Names::new(code_page, Some(CodePage::IBM_PC));
        let has_backslash_folders = has_backslash_folders(&mut zip)?;
        let mut files = BTreeMap::new();
        let mut folders = Vec::new();
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(damaged)?;
            let name = names.read(
                entry.name_raw(),
                has_backslash_folders && !entry.name_raw().contains(&b'/'),
            )?;
            if entry.is_symlink() {
                return Err(refused_entry(entry.name_raw(), "it is a link"));
            }
            let path = name.path.to_string_lossy().into_owned();
            let is_marked_as_folder =
                entry.unix_mode().is_some_and(|mode| mode & FILE_TYPE == FOLDER);
            // Whatever has content is a file, even if it is named like a folder.
            match (path.is_empty(), entry.size()) {
                (true, 0) => {}
                (true, _) => {
                    return Err(refused_entry(entry.name_raw(), "it has content, but no name"));
                }
                (false, 0) if name.ends_as_folder || is_marked_as_folder => folders.push(path),
                (false, size) if files.insert(path.clone(), (index, size)).is_none() => {}
                _ => return Err(refused(format!("it holds {path} twice"))),
            }
        }
        folders.retain(|folder| !Path::new(folder).starts_with(FORKS_FOLDER));
        let archive = Self {
            zip,
            files,
            folders,
            oddities: names.oddities,
            is_code_page_named: code_page.is_some(),
        };
        refuse_bomb(length, archive.unpacked_bytes())?;
        archive.refuse_file_as_folder()?;
        Ok(archive)
    }

    fn unpacked_bytes(&self) -> u128 {
        self.files.values().map(|(_, size)| u128::from(*size)).sum()
    }

    fn refuse_file_as_folder(&self) -> io::Result<()> {
        let paths = self.files.keys().map(String::as_str);
        let parents = paths.flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
        match parents.chain(self.folders()).find(|folder| self.files.contains_key(*folder)) {
            Some(name) => Err(refused(format!("it holds {name} both as a file and as a folder"))),
            None => Ok(()),
        }
    }

    /// The path and size of each file, in order of path, without the resource forks under
    /// `__MACOSX`.
    pub fn files(&self) -> impl Iterator<Item = (&str, u64)> {
        let all = self.files.iter().map(|(name, (_, size))| (name.as_str(), *size));
        all.filter(|(name, _)| !is_in_forks_folder(name.as_ref()))
    }

    /// The folders that have an entry of their own.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.folders.iter().map(String::as_str)
    }

    /// The names that [`Self::unpack`] writes otherwise than the archive does.
    pub fn spellings(&self) -> &Spellings {
        &self.oddities.spellings
    }

    /// Those, and all else that it changes.
    pub fn oddities(&self) -> &Oddities {
        &self.oddities
    }

    /// The path of one of its files, with U+FFFD for the bytes whose code page nobody has named.
    /// That is for whoever draws conclusions from a name, since 437 is seldom the right one.
    pub fn unguessed(&self, path: &str) -> String {
        let unguessed = |name: &str| match self.spellings().get(fitted(name.as_ref()).as_os_str()) {
            Some(spelling) if !self.is_code_page_named => {
                spelling.bytes.to_string_lossy().into_owned()
            }
            _ => name.to_owned(),
        };
        path.split('/').map(unguessed).collect::<Vec<_>>().join("/")
    }

    /// Lends a reader of one file. Several threads can do so at once.
    pub fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> io::Result<T> {
        let &(index, size) =
            self.files.get(name).ok_or_else(|| refused(format!("it holds no {name}")))?;
        let mut zip = self.zip.clone();
        read(&mut Declared { entry: zip.by_index(index).map_err(damaged)?, left: size })
    }

    /// Unpacks it into an empty folder, with each file's date, and with the resource forks.
    pub fn unpack(&self, folder: &Path, cancel: &CancellationToken) -> io::Result<()> {
        disk::require_room(folder, self.unpacked_bytes())?;
        for name in self.folders() {
            fs_err::create_dir_all(folder.join(fitted(name.as_ref())))?;
        }
        let mut zip = self.zip.clone();
        for (name, &(index, size)) in &self.files {
            let entry = zip.by_index(index).map_err(damaged)?;
            let modified = zip_dates::modified(&entry);
            write_file(
                folder,
                name.as_ref(),
                &mut Declared { entry, left: size },
                modified,
                cancel,
            )?;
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
        self.left = left.ok_or_else(|| {
            refused("an entry is longer than the zip file declares, like an archive bomb")
        })?;
        Ok(count)
    }
}
