//! A work as it is deposited.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stepwell::kit::digest::Checksums;

use super::visibility::Visibility;

/// A work as it is published. The folder repository writes it as `work.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The work's id.
    pub pid: String,
    /// Its work type.
    pub model: String,
    /// Its metadata, by property.
    pub attributes: Map<String, Value>,
    /// The admin set that it is filed under.
    pub admin_set_id: String,
    /// The collections that it is in.
    pub collection_ids: Vec<String>,
    /// Who may see it.
    #[serde(flatten)]
    pub visibility: Visibility,
    /// The pids of its child works, in order.
    pub members: Vec<String>,
    /// Its originals.
    pub files: Vec<StoredFile>,
}

/// One file of a work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredFile {
    /// Its name, with no folder.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// From the bag's manifests, or as it was when it was validated.
    pub checksums: Checksums,
}

impl StoredFile {
    /// The strongest of its checksums.
    pub fn checksum(&self) -> &str {
        self.checksums.values().next_back().map_or("", String::as_str)
    }
}
