//! What each type of transfer must hold, checked before anything is moved or removed.

mod dataverse;
mod dspace;
mod trim;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stepwell::{
    Next, StepError, StepResult,
    kit::{
        bagit::{self, Bag},
        digest::Algorithm,
    },
};

use super::{
    Workspace,
    kind::Kind,
    names::{self, readable},
    tree::{self, Listing},
    workspace::present,
};

pub(super) const RECORD: &str = "findings";

/// What a type's own files say. Paths are below `objects/`, as [`names::comparable`] writes them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub claims: Vec<Claim>,
    /// A path, and its use where that is not `original`.
    pub uses: Vec<(String, String)>,
    /// Dublin Core elements and their values.
    pub description: Vec<(String, String)>,
}

/// A checksum that a file should have.
#[derive(Serialize, Deserialize)]
pub(super) struct Claim {
    pub path: String,
    pub algorithm: Algorithm,
    pub checksum: String,
    /// The file that says so.
    pub by: String,
    /// Otherwise a mismatch is only recorded.
    pub is_binding: bool,
}

impl Claim {
    pub fn new(path: &Path, algorithm: Algorithm, checksum: &str, by: impl Into<String>) -> Self {
        let path = names::comparable(path.strip_prefix("objects").unwrap_or(path));
        Self { path, algorithm, checksum: checksum.trim().to_lowercase(), by: by.into(), is_binding: true }
    }
}

pub(super) fn check(work: &Workspace) -> StepResult {
    if work.is_past_checks() {
        return super::skipped();
    }
    let (root, mut next) = (present(work.loose())?, Next::go());
    if !matches!(work.env.kind, Kind::Standard | Kind::Zipfile) {
        work.report("checking")?;
    }
    let findings = match work.env.kind {
        Kind::Standard | Kind::Zipfile => return super::skipped(),
        Kind::UnzippedBag | Kind::ZippedBag => {
            let bag = Bag::open(&root).map_err(bagit::Error::for_step)?;
            tree::apart(|| bag.verify(work.cancel()))?.map_err(bagit::Error::for_step)?;
            next = next.with_output(bag.warnings().iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
            Findings::default()
        }
        Kind::Maildir => maildir(&root).map(|()| Findings::default())?,
        Kind::Dspace => dspace::check(&root, &Listing::of(&root)?)?,
        Kind::Trim => trim::check(&root, &Listing::of(&root)?)?,
        Kind::Dataverse => dataverse::check(&root, &Listing::of(&root)?)?,
    };
    work.save(RECORD, &findings)?;
    Ok(next)
}

/// S3 and some archives keep no empty folder, so one of the two that hold mail is enough.
pub(super) fn is_mail_folder(path: &Path) -> bool {
    path.join("cur").is_dir() || path.join("new").is_dir()
}

fn maildir(root: &Path) -> StepResult<()> {
    if Listing::of(root)?.folders.iter().any(|folder| is_mail_folder(&root.join(folder))) {
        return Ok(());
    }
    Err(StepError::permanent("it is no maildir: none of its folders holds cur/, new/ and tmp/"))
}

/// Parses the XML file at `path` below `root`.
pub(super) fn xml<T>(root: &Path, path: &Path, read: impl FnOnce(roxmltree::Node) -> StepResult<T>) -> StepResult<T> {
    let text = tree::text(&root.join(path))?;
    let faulty = |error| StepError::permanent(format!("{} is not well-formed XML: {error}", readable(path)));
    read(roxmltree::Document::parse(text.trim_start()).map_err(faulty)?.root_element())
}

pub(super) fn elements<'a, 'x>(
    node: roxmltree::Node<'a, 'x>,
    name: &'a str,
) -> impl Iterator<Item = roxmltree::Node<'a, 'x>> {
    node.descendants().filter(move |found| found.tag_name().name() == name)
}

/// A transfer's files by a name that a manifest gives, so that no such name is ever opened itself.
fn by_name(listing: &Listing, fold: fn(&str) -> String) -> std::collections::HashMap<String, &PathBuf> {
    listing.files.iter().map(|file| (fold(&names::comparable(&file.path)), &file.path)).collect()
}
