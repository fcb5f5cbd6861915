//! A row of a spreadsheet, with the files that it names.

use std::{
    collections::HashSet,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stepwell::{
    CancellationToken, StepError, StepResult,
    kit::{
        digest::{self, Algorithm, Checksums},
        litter,
    },
};

use super::{Access, Audience, Export, Measured, Model, OPENAIRE_RELEASE, file_names, rights};
use crate::pipelines::work::formats::{
    defect::{Defect, refuse},
    record::StoredFile,
    triples::{Description, Statement},
};

const FILES_FOLDER: &str = "files";
/// It may lie beside the sheet, and hold passwords.
const SETTINGS_FILE: &str = "stepwell.toml";

/// All that a sheet says of one work. It is kept with the item, so that no step reads the sheet.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Row {
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// Each value of the description, after its column's name.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Vec<(String, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub admin_set: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub collections: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub members: Vec<String>,
    /// Its visibility, now and after an embargo.
    #[serde(skip_serializing_if = "is_default")]
    pub access: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub release: Option<String>,
    /// What the rows of its files say on rights.
    #[serde(skip_serializing_if = "is_default")]
    pub file_rights: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_deleted: bool,
    /// Why it is not known who may see it.
    #[serde(skip_serializing_if = "is_default")]
    pub access_faults: Vec<String>,
    /// The cause and the detail of whatever else is wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub faults: Vec<(String, String)>,
}

impl Row {
    /// The free text in which it may say who can see it.
    pub fn rights(&self) -> impl Iterator<Item = &String> {
        let is_on_rights = |name: &str| ["rights", "access_right", "access_rights"].contains(&name);
        let own = self.fields.iter().filter(move |(name, _)| is_on_rights(name));
        own.map(|(_, text)| text).chain(&self.file_rights)
    }
}

/// What is left out takes no memory, and a new field changes no work's fingerprint.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) struct RowExport {
    pid: String,
    row: Row,
    folder: PathBuf,
    originals: Vec<Original>,
    file_defects: Vec<Defect>,
    fingerprint: String,
    measured: OnceLock<Measured>,
}

struct Original {
    name: String,
    /// From the sheet's folder.
    path: String,
    size: u64,
}

/// No path that is opened through it can lead out of it, by `..` or by a link.
fn confined(folder: &Path) -> StepResult<Dir> {
    Dir::open_ambient_dir(folder, cap_std::ambient_authority()).map_err(|error| {
        StepError::temporary(format!(
            "cannot read {}: {error}; if the sheet has moved, submit it from its new place",
            folder.display()
        ))
    })
}

/// The path of the file that a cell names, or the cause of a defect.
fn find(folder: &Dir, name: &str) -> StepResult<Result<(String, Metadata), &'static str>> {
    let outside = "a file lies outside the sheet's folder; put it beside the sheet or under files/";
    let private = "a file is hidden or holds settings, and is not published; rename it";
    let name = name.replace('\\', "/");
    if name.starts_with('/') || name.contains(":/") || name.split('/').any(|part| part == "..") {
        return Ok(Err(outside));
    }
    let name = name.trim_start_matches("./");
    if is_private(name) {
        return Ok(Err(private));
    }
    let mut found = Vec::new();
    for path in [name.to_owned(), format!("{FILES_FOLDER}/{name}")] {
        match folder.metadata(&path) {
            Ok(file) if file.is_file() => {
                // A link may lead to such a file.
                if is_private(&folder.canonicalize(&path)?.to_string_lossy()) {
                    return Ok(Err(private));
                }
                found.push((path, file));
            }
            Ok(_) => {}
            // The system has no part in this refusal.
            Err(error) if error.raw_os_error().is_none() => return Ok(Err(outside)),
            Err(error) if is_absence(error.kind()) => {}
            Err(error) => return Err(StepError::temporary(format!("cannot read {path}: {error}"))),
        }
    }
    Ok(match (found.pop(), found.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => Err("a file is both beside the sheet and under files/; remove one"),
        (None, _) => Err("a file is neither beside the sheet nor under files/"),
    })
}

fn is_private(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    litter::is_unseen_path(path) || name.eq_ignore_ascii_case(SETTINGS_FILE)
}

fn is_absence(kind: ErrorKind) -> bool {
    [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::InvalidFilename].contains(&kind)
}

impl RowExport {
    /// `stored` is a [`Row`] as JSON. It looks at the files, and reads none. Their checksums are
    /// those that [`Export::verify`] has `measured` earlier.
    pub fn new(
        pid: String,
        sheet: &Path,
        stored: &[u8],
        measured: Option<Measured>,
    ) -> StepResult<Self> {
        super::refuse_odd_pid(&pid)?;
        let row: Row = serde_json::from_slice(stored).map_err(StepError::permanent)?;
        let folder = sheet.parent().unwrap_or(sheet).to_owned();
        let inside = confined(&folder)?;
        let mut hasher = Sha256::new().chain_update(stored);
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut file_defects = Vec::new();
        // The files of a work that is to be deleted may be gone.
        for name in row.files.iter().filter(|_| !row.is_deleted) {
            match find(&inside, name)? {
                Ok((path, file)) if seen.insert(path.clone()) => {
                    let version = (&path, file.len(), file.mtime(), file.mtime_nsec());
                    hasher.update(serde_json::to_vec(&version)?);
                    found.push((path, file.len()));
                }
                Ok(_) => {}
                Err(cause) => file_defects.push(Defect::quoting(cause, name)),
            }
        }
        let prefix = format!("{FILES_FOLDER}/");
        let short_paths = found.iter().map(|(path, _)| path.strip_prefix(&prefix).unwrap_or(path));
        let names = file_names::flattened(&Vec::from_iter(short_paths));
        let original = |(name, (path, size))| Original { name, path, size };
        Ok(Self {
            pid,
            row,
            folder,
            originals: names.into_iter().zip(found).map(original).collect(),
            file_defects,
            fingerprint: hex::encode(&hasher.finalize()[..16]),
            measured: measured.map(OnceLock::from).unwrap_or_default(),
        })
    }

    fn read(
        &self,
        original: &Original,
        to: &mut dyn Write,
        cancel: &CancellationToken,
    ) -> StepResult<Checksums> {
        let mut options = OpenOptions::new();
        // It may have been replaced by a pipe since it was found.
        options.read(true).custom_flags(OFlags::NONBLOCK.bits() as i32);
        let file = confined(&self.folder)?.open_with(&original.path, &options);
        let file = file.map_err(|error| StepError::from(error).about(&original.path))?;
        let mut file = std::io::Read::take(file, original.size + 1);
        Ok(digest::copy(&mut file, to, [Algorithm::Sha256], cancel)?)
    }
}

impl Export for RowExport {
    fn pid(&self) -> &str {
        &self.pid
    }

    fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn has_manifest(&self) -> bool {
        false
    }

    fn model(&self) -> StepResult<Model> {
        Ok(self.row.model.clone().map_or(Model::Unsaid, Model::Named))
    }

    fn description(&self) -> StepResult<Description> {
        let Row { fields, faults, admin_set, collections, members, .. } = &self.row;
        Ok(Description {
            bad_lines: faults.iter().map(|(cause, detail)| Defect::new(cause, detail)).collect(),
            admin_set: admin_set.clone(),
            collections: collections.clone(),
            members: members.clone(),
            ..Description::of(fields.iter().map(|(name, text)| Statement::literal(name, text)))
        })
    }

    fn is_destroyed(&self) -> StepResult<bool> {
        Ok(self.row.is_deleted)
    }

    fn access(&self) -> StepResult<Access> {
        if !self.row.access_faults.is_empty() {
            return Err(StepError::permanent(self.row.access_faults.join("; ")));
        }
        let mut release = self.row.release.as_deref().map(super::release_date).transpose()?;
        let mut doubt = None;
        for (_, text) in self.row.fields.iter().filter(|(name, _)| rights::is_availability(name)) {
            match rights::available_from(text) {
                Ok(date) => release = release.max(date),
                Err(unclear) => doubt = Some(unclear),
            }
        }
        let texts = self.row.fields.iter().map(|(_, text)| text).chain(&self.row.file_rights);
        for date in texts.filter_map(|text| text.strip_prefix(OPENAIRE_RELEASE)) {
            release = release.max(Some(super::release_date(date)?));
        }
        let words = self.row.access.clone();
        let remarks = self.row.rights().cloned().collect();
        let fields = self.row.fields.iter().map(|(name, _)| name.clone()).collect();
        Ok(Access { audience: Audience::Worded { words, remarks, fields, doubt }, release })
    }

    fn files(&self) -> Vec<StoredFile> {
        let stored = |Original { name, size, .. }: &Original| {
            let checksums = self.measured.get().and_then(|measured| measured.get(name));
            let checksums = checksums.cloned().unwrap_or_default();
            StoredFile { name: name.clone(), size: *size, checksums }
        };
        self.originals.iter().map(stored).collect()
    }

    fn lack_of_files(&self) -> String {
        "the row has no file".into()
    }

    fn file_defects(&self) -> Vec<Defect> {
        self.file_defects.clone()
    }

    fn verify(&self, cancel: &CancellationToken) -> StepResult<Measured> {
        refuse(self.file_defects())?;
        let measure = |original: &Original| {
            Ok((original.name.clone(), self.read(original, &mut std::io::sink(), cancel)?))
        };
        let measured = self.originals.iter().map(measure).collect::<StepResult<_>>()?;
        Ok(self.measured.get_or_init(|| measured).clone())
    }

    fn copy(
        &self,
        file: &StoredFile,
        to: &mut dyn Write,
        cancel: &CancellationToken,
    ) -> StepResult<()> {
        match self.originals.iter().find(|original| original.name == file.name) {
            Some(original) if self.read(original, to, cancel)? == file.checksums => Ok(()),
            _ => Err(StepError::permanent(format!(
                "{} has changed since it was validated; reset the work to `validate`",
                file.name
            ))),
        }
    }
}
