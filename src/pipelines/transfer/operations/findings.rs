//! What the check of a transfer's type has learnt, for the later steps.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stepwell::kit::digest::Algorithm;

use super::workspace::Workspace;
use crate::pipelines::transfer::formats::names;

pub(crate) const RECORD: &str = "findings";

/// What a type's own files say. Paths are below `objects/`, as [`names::comparable`] writes them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    pub is_bag: bool,
    /// A bag that Stepwell has stored. Any list inside it has the names that its files had before.
    pub is_own_package: bool,
    /// What would be litter, if the bag's manifests did not list it.
    pub listed_litter: Vec<String>,
    pub remarks: Vec<String>,
    pub claims: Vec<Claim>,
    /// A path, and its use where that is not `original`.
    pub uses: Vec<(String, String)>,
    /// Dublin Core elements and their values.
    pub description: Vec<(String, String)>,
}

/// A checksum that a file should have.
#[derive(Serialize, Deserialize)]
pub(crate) struct Claim {
    pub path: String,
    pub algorithm: Algorithm,
    pub checksum: String,
    /// The file that says so.
    pub by: String,
}

impl Claim {
    pub fn new(path: &Path, algorithm: Algorithm, checksum: &str, by: impl Into<String>) -> Self {
        let path = names::comparable(path.strip_prefix("objects").unwrap_or(path));
        Self { path, algorithm, checksum: checksum.trim().to_lowercase(), by: by.into() }
    }
}

impl Workspace {
    pub fn findings(&self) -> std::io::Result<Findings> {
        let findings: Findings = self.load(RECORD)?.unwrap_or_default();
        Ok(Findings { is_bag: findings.is_bag || self.env.kind.is_bag(), ..findings })
    }
}
