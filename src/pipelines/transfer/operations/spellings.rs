//! Names that could not be written to the disk as they came: those in a code page, and those that
//! are too long.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use stepwell::kit::archive;

use super::workspace::Workspace;
use crate::pipelines::transfer::formats::names::{Raw, readable};

const RECORD: &str = "spellings";

/// By the name on the disk, with no folders, so that it holds wherever the file is moved.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Spellings(HashMap<Raw, Spelling>);

#[derive(Serialize, Deserialize)]
struct Spelling {
    bytes: Raw,
    reading: Option<String>,
    /// The setting that it was read by. With none, nobody has said that the reading is right.
    code_page: Option<String>,
}

impl Spellings {
    pub fn load(work: &Workspace) -> io::Result<Self> {
        work.load(RECORD).map(Option::unwrap_or_default)
    }

    fn note(work: &Workspace, more: Vec<(Raw, Spelling)>) -> io::Result<()> {
        if more.is_empty() {
            return Ok(());
        }
        let mut all = Self::load(work)?;
        all.0.extend(more);
        work.save(RECORD, &all)
    }

    pub fn note_unpacked(work: &Workspace, spellings: archive::Spellings) -> io::Result<()> {
        let code_page =
            work.shared.settings.archive_encoding.map(|code_page| code_page.to_string());
        let own = |found: archive::Spelling| Spelling {
            bytes: Raw(found.bytes.into()),
            reading: found.reading,
            code_page: code_page.clone(),
        };
        Self::note(
            work,
            spellings.into_iter().map(|(name, found)| (Raw(name.into()), own(found))).collect(),
        )
    }

    /// Notes those names in `paths` that were cut short to fit the disk.
    pub fn note_fitted<'a>(
        work: &Workspace,
        paths: impl Iterator<Item = &'a Path>,
    ) -> io::Result<()> {
        let fitted = paths.flatten().map(Path::new).map(|name| (archive::fitted(name), name));
        let spelled = fitted.filter(|(short, name)| short != name).map(|(short, name)| {
            (
                Raw(short.into()),
                Spelling { bytes: Raw(name.into()), reading: None, code_page: None },
            )
        });
        Self::note(work, spelled.collect())
    }

    fn respelled(&self, path: &Path, spell: fn(&Spelling) -> &Path) -> PathBuf {
        if self.0.is_empty() {
            return path.into();
        }
        path.iter().map(|name| self.0.get(&Raw(name.into())).map_or(name.as_ref(), spell)).collect()
    }

    /// The path exactly as it was written.
    pub fn bytes(&self, path: &Path) -> PathBuf {
        self.respelled(path, |spelling| &spelling.bytes.0)
    }

    /// The same as text, as far as its encoding is known.
    pub fn original(&self, path: &Path) -> PathBuf {
        self.respelled(path, |spelling| match spelling {
            Spelling { reading: Some(reading), code_page: Some(_), .. } => reading.as_ref(),
            _ => &spelling.bytes.0,
        })
    }

    /// How the names in `path` were read, if any was read in a code page.
    pub fn explanation(&self, path: &Path) -> String {
        let explain = |spelling: &Spelling| {
            let reading = spelling.reading.as_ref()?;
            let bytes = readable(&spelling.bytes.0);
            Some(match &spelling.code_page {
                Some(code_page) => format!("The bytes \"{bytes}\" were read in {code_page}."),
                None => format!(
                    "The encoding of \"{bytes}\" is not known. In cp437, the default of zip files, \
                     it is \"{reading}\"."
                ),
            })
        };
        let spellings = path.iter().filter_map(|name| self.0.get(&Raw(name.into())));
        spellings.filter_map(explain).collect::<Vec<_>>().join(" ")
    }

    /// How many names are in a code page that nobody has named.
    pub fn unknown_count(&self) -> usize {
        self.0
            .values()
            .filter(|spelling| spelling.reading.is_some() && spelling.code_page.is_none())
            .count()
    }
}
