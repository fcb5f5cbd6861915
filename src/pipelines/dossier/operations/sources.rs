//! The files that are handed in, with those inside ZIP and 7z archives. Nothing is unpacked to
//! disk.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
};

use stepwell::{
    kit::{
        archive::{Archive, CodePage, read_7z},
        litter::is_unseen_path,
        storage::Place,
    },
    text::plain,
};

use crate::pipelines::dossier::shared::Shared;

pub(crate) struct Source {
    /// As it is reported.
    pub name: String,
    body: Body,
}

enum Body {
    Path(PathBuf),
    /// An upload. It has no name on disk, so no crash leaves it behind.
    Open(File),
    Link,
}

/// The files at any depth below a folder, or else that one file.
pub(crate) fn below(shared: &Shared, path: &Path) -> io::Result<Vec<Source>> {
    let store =
        if let Place::Local(store) = &shared.store { store.canonicalize().ok() } else { None };
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(is_unseen_path(&entry.file_name().to_string_lossy())
                || Some(entry.path()) == store.as_deref())
    };
    let root = fs_err::canonicalize(path)?;
    let mut sources = Vec::new();
    for entry in
        walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        let entry = entry?;
        let inside = entry.path().strip_prefix(&root).ok().filter(|_| entry.depth() > 0);
        let name = plain(
            &inside.map(Path::as_os_str).or(path.file_name()).unwrap_or_default().to_string_lossy(),
        );
        match entry.file_type() {
            kind if kind.is_dir() => {}
            kind if kind.is_file() => {
                sources.push(Source { name, body: Body::Path(entry.into_path()) })
            }
            _ => sources.push(Source { name, body: Body::Link }),
        }
    }
    Ok(sources)
}

/// The same, with a folder's own name before each: it may be that of a row.
pub(crate) fn at(shared: &Shared, path: &Path) -> io::Result<Vec<Source>> {
    let mut sources = below(shared, path)?;
    let whole = fs_err::canonicalize(path)?;
    if let Some(folder) = whole.file_name().filter(|_| whole.is_dir()) {
        for source in sources.iter_mut() {
            source.name = format!("{}/{}", plain(&folder.to_string_lossy()), source.name);
        }
    }
    Ok(sources)
}

impl Source {
    pub fn uploaded(name: &str, file: File) -> Self {
        Self {
            name: plain(name.rsplit(['/', '\\']).next().unwrap_or_default()),
            body: Body::Open(file),
        }
    }

    pub fn open(&self) -> io::Result<File> {
        match &self.body {
            Body::Path(path) => Ok(fs_err::File::open(path)?.into_parts().0),
            Body::Open(file) => file.try_clone().and_then(|mut file| file.rewind().map(|()| file)),
            Body::Link => Err(io::Error::other("it is a link or a device, which is not followed")),
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self.body, Body::Link)
    }

    /// Lends the name, size and bytes of the file or, if it is an archive, of each file in it.
    pub fn each_file(
        &self,
        code_page: Option<CodePage>,
        mut each: impl FnMut(String, u64, &mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut file = self.open()?;
        let ending = self.name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase());
        let mut entry = |name: &str, size, bytes: &mut dyn Read| match is_unseen_path(name) {
            true => Ok(()),
            false => each(format!("{}/{}", self.name, plain(name)), size, bytes),
        };
        match ending.as_deref() {
            Some("7z") => read_7z(file, entry),
            Some("zip") => {
                let archive = Archive::in_code_page(file, code_page)?;
                for (name, size) in archive.files() {
                    archive.read(name, |bytes| entry(&archive.unguessed(name), size, bytes))?;
                }
                Ok(())
            }
            _ => each(self.name.clone(), file.metadata()?.len(), &mut file),
        }
    }
}
