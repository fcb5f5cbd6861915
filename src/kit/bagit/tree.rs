use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::fs::OFlags;
use sha2::{Digest, Sha256};

use super::{Error, Finding};
use crate::kit::archive::{Archive, CodePage, is_resource_fork};

/// The files of a folder or zip that should be a bag. It holds plain files only.
pub struct Tree {
    source: Source,
    sizes: BTreeMap<String, u64>,
    pub(super) has_payload_folder: bool,
}

enum Source {
    Folder(PathBuf),
    /// With the folder that wraps the bag, and its slash, or else nothing.
    Zip(Box<Archive>, String),
}

impl Tree {
    /// Lists the files without opening any, and refuses links and devices.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::in_code_page(path, None)
    }

    pub(super) fn in_code_page(path: &Path, code_page: Option<CodePage>) -> Result<Self, Error> {
        let found = fs_err::metadata(path).map_err(Error::Unreadable)?;
        match found.file_type() {
            kind if kind.is_dir() => Self::of_folder(path),
            kind if kind.is_file() => {
                let file = fs_err::File::open(path).map_err(Error::Unreadable)?.into_parts().0;
                Archive::in_code_page(file, code_page)
                    .map(Self::of_zip)
                    .map_err(|error| Error::reading("", error))
            }
            _ => Err(Error::invalid("", "it is neither a folder nor a zip file")),
        }
    }

    fn of_folder(root: &Path) -> Result<Self, Error> {
        let mut sizes = BTreeMap::new();
        let mut findings = Vec::new();
        for entry in walkdir::WalkDir::new(root).min_depth(1) {
            let entry = entry.map_err(|error| Error::Unreadable(error.into()))?;
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let kind = entry.file_type();
            let fault = match path.to_str() {
                _ if kind.is_dir() => continue,
                Some(name) if kind.is_file() => {
                    sizes.insert(
                        name.to_owned(),
                        entry.metadata().map_err(|error| Error::Unreadable(error.into()))?.len(),
                    );
                    continue;
                }
                _ if kind.is_symlink() => "it is a link, and a bag holds only plain files",
                Some(_) => "it is a device, pipe or socket, and a bag holds only plain files",
                None => "its name is not UTF-8",
            };
            findings.push(Finding::new(path.to_string_lossy(), fault));
        }
        if !findings.is_empty() {
            return Err(Error::Invalid(findings));
        }
        Ok(Self {
            has_payload_folder: root.join("data").is_dir(),
            source: Source::Folder(root.into()),
            sizes,
        })
    }

    fn of_zip(archive: Archive) -> Self {
        let wrapper = Self::wrapper_of(&archive);
        let inside = archive
            .files()
            .filter_map(|(name, size)| Some((name.strip_prefix(&wrapper)?.to_owned(), size)));
        let sizes: BTreeMap<String, u64> = inside.collect();
        let has_payload_folder = sizes.keys().any(|name| name.starts_with("data/"))
            || archive.folders().any(|name| name.strip_prefix(&wrapper) == Some("data"));
        Self { source: Source::Zip(Box::new(archive), wrapper), sizes, has_payload_folder }
    }

    /// The folder inside `archive` that is the bag, with its slash. Empty if the bag is at the top.
    pub fn wrapper_of(archive: &Archive) -> String {
        let names = || archive.files().map(|(name, _)| name);
        let declared = names()
            .filter_map(|name| name.strip_suffix("bagit.txt"))
            .filter(|at| at.is_empty() || at.ends_with('/'));
        let wrapper = declared.min_by_key(|at| at.len()).unwrap_or_default();
        // A second bag beside it must not be passed over in silence.
        let is_alone = names().all(|name| {
            name.starts_with(wrapper)
                || !(name.ends_with("/bagit.txt") || name.starts_with("data/"))
        });
        if is_alone { wrapper.into() } else { String::new() }
    }

    /// The path and size of each file, in order of path.
    pub fn files(&self) -> impl Iterator<Item = (&str, u64)> {
        self.sizes.iter().map(|(name, size)| (name.as_str(), *size))
    }

    /// The size of one file, if it is there.
    pub fn size(&self, name: &str) -> Option<u64> {
        self.sizes.get(name).copied()
    }

    /// The same for two bags whose payload manifests are the same, zipped or not.
    pub fn fingerprint(&self) -> Result<String, Error> {
        let mut hasher = Sha256::new();
        for (name, _) in
            self.files().filter(|(name, _)| name.starts_with("manifest-") && !name.contains('/'))
        {
            hasher.update(name);
            hasher.update(Sha256::digest(self.tag_bytes(name)?));
        }
        Ok(hex::encode(&hasher.finalize()[..16]))
    }

    pub(super) fn refuse_longer(&self, name: &str, limit: u64) -> Result<(), Error> {
        match self.size(name) {
            Some(size) if size > limit => {
                Err(Error::invalid(name, format!("it has {size} bytes, and the limit is {limit}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn is_resource_fork(&self, name: &str) -> bool {
        let start = || {
            let mut start = [0; 4];
            self.read(name, |file| file.read_exact(&mut start))
                .ok()
                .map(|()| io::Cursor::new(start))
        };
        is_resource_fork(name.as_ref(), start)
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.sizes.remove(name);
    }

    /// Whether it is a zip file with a name that is not UTF-8.
    pub(super) fn has_names_in_a_code_page(&self) -> bool {
        let Source::Zip(archive, _) = &self.source else { return false };
        archive.spellings().values().any(|spelling| spelling.reading.is_some())
    }

    /// A tag file, unchecked. It may have 1 MB, and for each file of the bag 1 KB more and room
    /// for its path, escaped.
    pub fn tag_bytes(&self, name: &str) -> Result<Vec<u8>, Error> {
        let for_files: usize = self.sizes.keys().map(|path| 1024 + 3 * path.len()).sum();
        self.refuse_longer(name, (1 << 20) + for_files as u64)?;
        let mut bytes = Vec::new();
        self.read(name, |file| file.read_to_end(&mut bytes))?;
        Ok(bytes)
    }

    pub(super) fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Error> {
        let size = self.size(name).ok_or_else(|| Error::invalid(name, "it is missing"))?;
        let result = match &self.source {
            Source::Zip(archive, wrapper) => archive.read(&format!("{wrapper}{name}"), read),
            // It may have been replaced by a link or a pipe, or have grown, since it was listed.
            Source::Folder(root) => fs_err::OpenOptions::new()
                .read(true)
                .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32)
                .open(root.join(name))
                .and_then(|file| read(&mut file.take(size + 1))),
        };
        result.map_err(|error| Error::reading(name, error))
    }
}
