//! What a transfer is asked to be, and how it becomes an item.

use std::path::Path;

use serde::{Deserialize, Serialize};
use stepwell::{Mistake, NewItem};
use uuid::Uuid;

use super::{
    kind::Kind,
    names::{self, Raw},
};
use crate::pipelines::transfer::{
    machines::MACHINE,
    settings::{DEFAULT, Settings},
};

const NAME_BYTES_MAX: usize = 180;

/// The env of a transfer and of its ingest.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Env {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// `location_uuid:path`, or a path in the default source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Raw>,
    /// Where it lies in the processing folder, for one that needs no retrieval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop: Option<Raw>,
    pub needs_approval: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub accession: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub access_system_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub metadata_set_id: String,
    pub processing_config: ConfigName,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub user: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reingest_of: String,
    /// An ingest's transfer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Uuid>,
    /// Where its content is now. It is only told, never trusted: steps work that out themselves.
    #[serde(skip_serializing)]
    pub path: Option<String>,
    #[serde(skip_serializing)]
    pub sip_uuid: Option<String>,
    /// How a drop looked when it was last seen.
    #[serde(skip_serializing)]
    pub seen: Option<String>,
    /// What its last message says.
    #[serde(skip_serializing)]
    pub remarks: Vec<String>,
    #[serde(skip_serializing)]
    pub hidden: bool,
}

/// That of a processing configuration.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ConfigName(pub String);

impl Default for ConfigName {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl Settings {
    /// An unknown one is refused, and none is the default.
    pub fn config_named(&self, name: &str) -> Result<ConfigName, Mistake> {
        self.configuration(name)?;
        Ok(if name.is_empty() { ConfigName::default() } else { ConfigName(name.into()) })
    }
}

impl Env {
    /// An archive goes by its own name, and so does a folder that is given none.
    pub fn with_source(mut self, source: &Path, name: &str) -> Self {
        let own = names::readable(source.file_name().unwrap_or_default());
        let own = own
            .split_once(':')
            .filter(|(location, _)| Uuid::try_parse(location).is_ok())
            .map_or(&*own, |(_, rest)| rest);
        self.name = if name.is_empty() || names::archive_stem(own).is_some() {
            own.into()
        } else {
            name.into()
        };
        Self { source: Some(Raw(source.into())), ..self }
    }

    /// Whether what arrives is one archive, and not a folder.
    pub fn is_archive(&self) -> bool {
        let path = self.source.as_ref().or(self.drop.as_ref());
        let name = path.map_or(self.name.clone(), |path| {
            names::readable(path.file_name().unwrap_or_default())
        });
        names::archive_stem(names::trailing_uuid(&name).map_or(&*name, |(stem, _)| stem)).is_some()
    }

    /// Its name as part of a folder's.
    pub fn short_name(&self, is_unpacked: bool) -> String {
        let stem = names::archive_stem(&self.name).filter(|_| is_unpacked && self.is_archive());
        let mut name = names::clean(stem.unwrap_or(&self.name));
        name.truncate(NAME_BYTES_MAX);
        if name.starts_with(['.', '-']) { format!("_{name}") } else { name }
    }

    pub fn item(&self, uuid: Uuid) -> serde_json::Result<NewItem> {
        NewItem::new(MACHINE, uuid).with_env(self)
    }
}
