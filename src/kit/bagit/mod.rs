//! BagIt bags, versions 0.93 to 1.0 (RFC 8493), as folders or zip files.
//!
//! No path from a manifest is ever opened: it is only looked up among the files that the bag
//! was found to hold.

mod find;
mod manifest;
mod remote;
mod structure;
mod tags;
mod tree;

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, ErrorKind, Write},
    path::Path,
};

use rayon::prelude::*;
use serde::Serialize;

use super::{
    archive::CodePage,
    digest::{self, Checksums},
};
use crate::{CancellationToken, StepError};
pub use find::{Found, find};
pub use remote::{Parcel, RemoteBag};
pub use tree::Tree;

const FINDINGS_SHOWN: usize = 10;

/// Something wrong or odd about one file of a bag.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// Its path inside the bag. Empty where the bag as a whole is meant.
    pub file: String,
    /// What is the matter.
    pub cause: String,
}

impl Finding {
    fn new(file: impl Into<String>, cause: impl fmt::Display) -> Self {
        Self { file: file.into(), cause: cause.to_string() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.file.is_empty() {
            f.write_str(&self.cause)
        } else {
            write!(f, "{}: {}", self.file, self.cause)
        }
    }
}

/// Why a bag cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bag is at fault.
    #[error("the bag is invalid: {}", listed(.0))]
    Invalid(Vec<Finding>),
    /// It could not be read, which may pass.
    #[error(transparent)]
    Unreadable(io::Error),
}

fn listed(findings: &[Finding]) -> String {
    let mut shown: Vec<String> =
        findings.iter().take(FINDINGS_SHOWN).map(ToString::to_string).collect();
    if findings.len() > FINDINGS_SHOWN {
        shown.push(format!("and {} more", findings.len() - FINDINGS_SHOWN));
    }
    shown.join("; ")
}

impl Error {
    fn invalid(file: &str, cause: impl fmt::Display) -> Self {
        Self::Invalid(vec![Finding::new(file, cause)])
    }

    /// Sorts an error met while reading `file`: damage is the bag's fault.
    pub fn reading(file: &str, error: io::Error) -> Self {
        if error.kind() == ErrorKind::InvalidData {
            Self::invalid(file, error)
        } else {
            Self::Unreadable(error)
        }
    }

    /// Permanent for an invalid bag, and temporary for one that could not be read.
    #[track_caller]
    pub fn for_step(self) -> StepError {
        match self {
            Self::Invalid(_) => StepError::permanent(self),
            Self::Unreadable(_) => StepError::temporary(self),
        }
    }
}

/// A complete bag: its manifests and its files agree on what there is. Content is checked by
/// [`Bag::verify`], and whenever it is read.
pub struct Bag {
    tree: Tree,
    /// What each payload and tag file must hash to, by its name in the tree.
    expected: BTreeMap<String, Checksums>,
    warnings: Vec<Finding>,
    /// Kept for `verify`, which can also name the file that is the cause.
    oxum_fault: Option<Finding>,
}

impl Bag {
    /// Opens a bag folder or a zipped bag.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::in_code_page(path, None)
    }

    /// The same, with the code page of a zip file's names that are not UTF-8.
    pub fn in_code_page(path: &Path, code_page: Option<CodePage>) -> Result<Self, Error> {
        structure::check(Tree::in_code_page(path, code_page)?)
    }

    /// Takes the files as they are, to look into a bag that may be invalid. Nothing read is
    /// checked.
    pub fn unchecked(tree: Tree) -> Self {
        let expected = tree.files().map(|(name, _)| (name.to_owned(), Checksums::new())).collect();
        Self { tree, expected, warnings: Vec::new(), oxum_fault: None }
    }

    /// What is odd about it, without making it invalid.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// Its files.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// The labels and values of its `bag-info.txt`, in order.
    pub fn info(&self) -> Result<Vec<(String, String)>, Error> {
        let declaration = tags::Declaration::read(&self.tree)?;
        Ok(tags::info_fields(&structure::text(&self.tree, &declaration, "bag-info.txt")?))
    }

    /// What the manifests say of a file.
    pub fn checksums(&self, name: &str) -> Option<&Checksums> {
        self.expected.get(name)
    }

    /// Checks every checksum: each file is read once, and files are read in parallel.
    pub fn verify(&self, cancel: &CancellationToken) -> Result<(), Error> {
        // Largest first and one at a time, so that no core is left with all the big ones.
        let mut names: Vec<&String> = self.expected.keys().collect();
        names.sort_by_cached_key(|name| std::cmp::Reverse(self.tree.size(name)));
        let check = |name: &String| self.copy(name, &mut io::sink(), cancel).err();
        let failures: Vec<Error> = names.into_iter().par_bridge().filter_map(check).collect();
        let mut findings = Vec::new();
        for failure in failures {
            match failure {
                Error::Invalid(more) => findings.extend(more),
                unreadable => return Err(unreadable),
            }
        }
        findings.sort_by(|a, b| a.file.cmp(&b.file));
        findings.extend(self.oxum_fault.clone());
        if findings.is_empty() { Ok(()) } else { Err(Error::Invalid(findings)) }
    }

    /// Copies a listed file, and fails at its end unless it matched the manifests.
    pub fn copy(
        &self,
        name: &str,
        to: &mut dyn Write,
        cancel: &CancellationToken,
    ) -> Result<(), Error> {
        let expected =
            self.checksums(name).ok_or_else(|| Error::invalid(name, "it is in no manifest"))?;
        let actual = self
            .tree
            .read(name, |file| digest::copy(file, to, expected.keys().copied(), cancel))?;
        match expected
            .iter()
            .zip(actual.values())
            .find(|((_, expected), actual)| expected != actual)
        {
            None => Ok(()),
            Some(((algorithm, expected), actual)) => Err(Error::invalid(
                name,
                format!("its {algorithm} is {actual}, but the manifest says {expected}"),
            )),
        }
    }

    /// A listed file of at most `limit` bytes, checked against the manifests.
    pub fn read(&self, name: &str, limit: u64) -> Result<Vec<u8>, Error> {
        self.tree.refuse_longer(name, limit)?;
        let mut bytes = Vec::new();
        self.copy(name, &mut bytes, &CancellationToken::new())?;
        Ok(bytes)
    }
}
