//! The rules as they are on disk now, so that a running worker picks up an edit.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Additions, Rules,
    files::{Texts, is_rules_file},
};

/// Half a file is often valid YAML, so one that was written this recently is left to settle.
const SETTLING: Duration = Duration::from_millis(200);
const FILE_BYTES_MAX: u64 = 8 << 20;

pub(crate) struct RulesFolder {
    folder: Option<PathBuf>,
    additions: Additions,
    loaded: Mutex<Option<(Vec<Stamp>, Arc<Rules>)>>,
}

#[derive(PartialEq, PartialOrd, Eq, Ord)]
struct Stamp {
    name: String,
    path: PathBuf,
    bytes: u64,
    modified: SystemTime,
    changed: (u64, i64, i64),
}

impl RulesFolder {
    pub fn new(folder: Option<PathBuf>, additions: Additions) -> Self {
        Self { folder, additions, loaded: Mutex::default() }
    }

    /// Blocks. Broken rules are an error, never a reason to go on with the old ones.
    pub fn current(&self) -> Result<Arc<Rules>> {
        let stamps_now =
            || self.folder.as_deref().map_or(Ok(Vec::new()), stamps_in).context("[work] rules");
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let stamps = stamps_now()?;
        if let Some((_, rules)) = loaded.as_ref().filter(|(known, _)| *known == stamps) {
            return Ok(rules.clone());
        }
        let youngest =
            stamps.iter().map(|stamp| stamp.modified.elapsed().unwrap_or_default()).min();
        std::thread::sleep(SETTLING.saturating_sub(youngest.unwrap_or(SETTLING)));
        let rules = Arc::new(Rules::parse(texts_of(&stamps)?, &self.additions)?);
        ensure!(stamps_now()? == stamps, "the rules are being edited");
        *loaded = Some((stamps, rules.clone()));
        Ok(rules)
    }
}

fn stamps_in(folder: &Path) -> Result<Vec<Stamp>> {
    let mut stamps = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let path = entry?.path();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if let Some(name) = file_name
            .strip_suffix(".yml")
            .or(file_name.strip_suffix(".yaml"))
            .filter(|name| is_rules_file(name))
        {
            let file = fs_err::metadata(&path)?;
            let changed = (file.ino(), file.ctime(), file.ctime_nsec());
            stamps.push(Stamp {
                name: name.into(),
                path,
                bytes: file.len(),
                modified: file.modified()?,
                changed,
            });
        }
    }
    ensure!(!stamps.is_empty(), "{} holds no rules file, such as crosswalk.yml", folder.display());
    stamps.sort();
    Ok(stamps)
}

fn texts_of(stamps: &[Stamp]) -> Result<Texts> {
    let mut texts = Texts::new();
    for stamp in stamps {
        let path = stamp.path.display().to_string();
        ensure!(
            stamp.bytes <= FILE_BYTES_MAX,
            "{path} has {} bytes, and the limit is {FILE_BYTES_MAX}",
            stamp.bytes
        );
        let bytes = fs_err::read(&stamp.path)?;
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!has_errors, "{path} is not UTF-8; save it as UTF-8");
        if let Some((other, _)) = texts.insert(stamp.name.clone(), (path.clone(), text.into())) {
            bail!("{other} and {path} are the same rules file; remove one");
        }
    }
    Ok(texts)
}
