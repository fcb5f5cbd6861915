//! Whole folders: listing them, working on their files in parallel, and making them last.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, BufWriter, ErrorKind, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use stepwell::{
    CancellationToken, StepError, StepResult,
    kit::digest::{self, Algorithm, Checksums},
};

use super::names::readable;

/// XML parsers refuse a METS that nests much deeper.
pub(crate) const DEPTH_MAX: usize = 100;
const FILES_MAX: usize = 2_000_000;
pub(crate) const DOCUMENT_BYTES_MAX: u64 = 64 << 20;
const NAMED_MAX: usize = 10;
/// Why an entry that has no content is left out.
pub(crate) const LINK: &str = "a link or device";

#[derive(Default)]
pub(crate) struct Listing {
    /// Each folder comes before what it holds.
    pub folders: BTreeSet<PathBuf>,
    pub files: Vec<Listed>,
    /// Links, pipes and devices, each with what there is to say of it.
    pub others: Vec<(PathBuf, String)>,
}

#[derive(Clone)]
pub(crate) struct Listed {
    /// Empty for the listed path itself.
    pub path: PathBuf,
    pub size: u64,
    pub modified: Option<SystemTime>,
    pub version: Option<String>,
}

impl Listing {
    /// It follows no link. `on_entry` lets a caller see that it moves.
    pub fn watching(root: &Path, mut on_entry: impl FnMut()) -> StepResult<Self> {
        Self::walk(root, |depth, files| {
            on_entry();
            refuse_excess(depth, files)
        })
    }

    /// With no limits, for what has met them already and has since got Stepwell's own folders and
    /// files.
    pub fn whole(root: &Path) -> StepResult<Self> {
        Self::walk(root, |_, _| Ok(()))
    }

    fn walk(
        root: &Path,
        mut on_entry: impl FnMut(usize, usize) -> StepResult<()>,
    ) -> StepResult<Self> {
        let mut listing = Self::default();
        for entry in walkdir::WalkDir::new(root).follow_root_links(false).sort_by_file_name() {
            let entry = entry?;
            let path = entry.path().strip_prefix(root)?.to_owned();
            on_entry(entry.depth(), listing.files.len())?;
            match entry.file_type() {
                kind if kind.is_dir() => drop(listing.folders.insert(path)),
                kind if kind.is_file() => {
                    let file = entry.metadata()?;
                    listing.files.push(Listed {
                        path,
                        size: file.len(),
                        modified: file.modified().ok(),
                        version: None,
                    });
                }
                _ => {
                    let target =
                        entry.path().read_link().map(|target| format!(", to {}", readable(target)));
                    listing.others.push((path, format!("{LINK}{}", target.unwrap_or_default())));
                }
            }
        }
        Ok(listing)
    }

    pub fn of(root: &Path) -> StepResult<Self> {
        Self::watching(root, || ())
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    /// Changes when a name, a size or a time does.
    pub fn fingerprint(&self) -> String {
        let mut hasher = Sha256::new();
        for path in &self.folders {
            hasher.update(format!("{path:?}"));
        }
        for Listed { path, size, modified, version } in &self.files {
            // A version says all that a time can.
            let modified = modified.filter(|_| version.is_none());
            hasher.update(format!("{path:?} {size} {modified:?} {version:?}"));
        }
        hex::encode(hasher.finalize())
    }
}

pub(crate) fn refuse_excess(depth: usize, files: usize) -> StepResult<()> {
    if depth > DEPTH_MAX || files > FILES_MAX {
        let limits = format!("at most {FILES_MAX} files, in folders at most {DEPTH_MAX} deep");
        return Err(StepError::permanent(format!("a transfer has {limits}; split this one")));
    }
    Ok(())
}

/// `root/path`, with no slash added for an empty `path`.
pub(crate) fn below(root: &Path, path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() { root.into() } else { root.join(path) }
}

/// The paths in one folder, in order. None if it is not there.
pub(crate) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs_err::read_dir(folder) {
        Err(error) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {
            Vec::new()
        }
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}

/// On threads of its own, so that a large or stalled transfer holds up no other.
pub(crate) fn apart<T: Send>(work: impl FnOnce() -> T + Send) -> StepResult<T> {
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(std::thread::available_parallelism()?.get().min(8))
        .build()?
        .install(work))
}

pub(crate) fn each<T: Sync, U: Send>(
    items: &[T],
    work: impl Fn(&T) -> StepResult<U> + Sync + Send,
) -> StepResult<Vec<U>> {
    // One at a time, so that no core is left with a run of large files.
    apart(|| items.par_iter().with_max_len(1).map(work).collect())?
}

pub(crate) fn checksums(
    path: &Path,
    algorithms: impl IntoIterator<Item = Algorithm>,
    cancel: &CancellationToken,
) -> io::Result<Checksums> {
    digest::copy(&mut fs_err::File::open(path)?, &mut io::sink(), algorithms, cancel)
}

pub(crate) fn sha256(path: &Path, cancel: &CancellationToken) -> io::Result<String> {
    Ok(checksums(path, [Algorithm::Sha256], cancel)?.into_values().collect())
}

/// With its date.
pub(crate) fn copy(from: &Path, to: &Path, cancel: &CancellationToken) -> io::Result<()> {
    let mut original = fs_err::File::open(from)?;
    let mut copy = fs_err::File::create(to)?;
    digest::copy(&mut original, &mut copy, [], cancel)?;
    copy.file().set_modified(original.metadata()?.modified()?)
}

/// A file that is parsed as a whole.
pub(crate) fn document(path: &Path) -> StepResult<Vec<u8>> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(DOCUMENT_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > DOCUMENT_BYTES_MAX {
        return Err(StepError::permanent(format!(
            "{} is over the limit of {} MB",
            readable(path),
            DOCUMENT_BYTES_MAX >> 20
        )));
    }
    Ok(bytes)
}

/// The same as text: UTF-8, unless a byte-order mark says otherwise.
pub(crate) fn text(path: &Path) -> StepResult<String> {
    match encoding_rs::UTF_8.decode(&document(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(StepError::permanent(format!(
            "{} is not UTF-8 text; save it as that",
            readable(path)
        ))),
    }
}

pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs_err::remove_dir_all(path),
        _ => fs_err::remove_file(path),
    }
}

/// Replaces a file whole or not at all.
pub(crate) fn write(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<fs_err::File>) -> io::Result<()>,
) -> io::Result<()> {
    let draft = path.with_added_extension("stepwell-draft");
    if let Some(parent) = path.parent() {
        fs_err::create_dir_all(parent)?;
    }
    let write = || {
        let mut file = BufWriter::with_capacity(256 << 10, fs_err::File::create(&draft)?);
        fill(&mut file)?;
        file.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
        fs_err::rename(&draft, path)
    };
    write().inspect_err(|error| {
        if error.kind() == ErrorKind::StorageFull {
            _ = remove(&draft);
        }
    })
}

/// Brings all that was written on this path's filesystem to the disk: far cheaper than file by
/// file.
pub(crate) fn flush(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(&file)?;
    #[cfg(not(target_os = "linux"))]
    rustix::fs::sync();
    file.sync_all()
}

/// Fails for good if there are any.
pub(crate) fn refuse(what: &str, faults: &[String]) -> StepResult<()> {
    let more = faults
        .len()
        .checked_sub(NAMED_MAX + 1)
        .map(|more| format!("; and {} more", more + 1))
        .unwrap_or_default();
    let shown = faults[..faults.len().min(NAMED_MAX)].join("; ");
    if faults.is_empty() {
        Ok(())
    } else {
        Err(StepError::permanent(format!("{what}: {shown}{more}")).with_output(faults.join("\n")))
    }
}
