//! One record, from InvenioRDM's own JSON to a row.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const ID_BYTES_MAX: usize = 100;

/// A record's or a concept's: digits on Zenodo, and elsewhere like `47sbc-7qn30`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[serde(try_from = "Value")]
#[sqlx(transparent)]
pub(crate) struct Id(String);

impl Id {
    /// It may be a number, as in the items that earlier releases stored.
    pub fn of(value: &Value) -> Option<Self> {
        text(value).filter(|id| id.len() <= ID_BYTES_MAX).map(Self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<Value> for Id {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        Self::of(&value).ok_or("that is not the id of a record")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The fields of a row of `stepwell.zenodo_records` that come from the listing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub id: Id,
    pub concept: Id,
    pub is_last: bool,
    pub created: DateTime<Utc>,
    pub modified: DateTime<Utc>,
    pub doi: Option<String>,
    pub doi_url: Option<String>,
    pub title: Option<String>,
    pub publication_date: Option<String>,
    pub description: Option<String>,
    pub access_right: Option<String>,
    pub creators: Vec<Creator>,
    pub keywords: Vec<String>,
    pub language: Option<String>,
    pub license: Option<String>,
    pub resource_type: Option<String>,
    pub locations: Vec<Location>,
}

impl Record {
    /// Two sites count alike, so the id and the concept alone may agree by chance.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let has_same_doi = self.doi.is_some() && self.doi == other.doi;
        self.id == other.id
            && self.concept == other.concept
            && (has_same_doi || self.created == other.created)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Creator {
    pub name: String,
    pub affiliation: Option<String>,
    pub orcid: Option<String>,
    pub gnd: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Location {
    pub place: Option<String>,
    pub description: Option<String>,
    pub lat: Option<f64>,
    pub lon: Option<f64>,
}

/// A record as the API gives it. Naming its parts lets the parser pass over the file list, which
/// can be megabytes.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Hit {
    id: Value,
    parent: Value,
    versions: Value,
    created: Value,
    updated: Value,
    pids: Value,
    links: Value,
    access: Value,
    metadata: Value,
}

/// Postgres cannot store a NUL.
fn text(value: &Value) -> Option<String> {
    let text = value.as_str().map(Into::into).or(value.as_number().map(ToString::to_string));
    text.map(|text: String| text.replace('\0', "")).filter(|text| !text.trim().is_empty())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Hit {
    pub fn id(&self) -> Option<Id> {
        Id::of(&self.id)
    }

    pub fn modified(&self) -> Option<DateTime<Utc>> {
        self.updated.as_str()?.parse().ok()
    }

    /// A token shows its owner's restricted records too.
    pub fn is_restricted(&self) -> bool {
        self.access["record"] == "restricted"
    }

    /// `None` without the id and times that it takes to file a record. All else may be absent.
    pub fn record(&self) -> Option<Record> {
        let metadata = &self.metadata;
        // A subject with an id is from a vocabulary, and no keyword.
        let keywords = list(&metadata["subjects"]).iter().filter(|one| one["id"].is_null());
        let resource_type = text(&metadata["resource_type"]["id"]);
        Some(Record {
            id: self.id()?,
            concept: Id::of(&self.parent["id"])?,
            // The search gives only latest versions.
            is_last: self.versions["is_latest"].as_bool().unwrap_or(true),
            created: self.created.as_str()?.parse().ok()?,
            modified: self.modified()?,
            doi: text(&self.pids["doi"]["identifier"]),
            doi_url: text(&self.links["doi"]),
            title: text(&metadata["title"]),
            publication_date: text(&metadata["publication_date"]),
            description: text(&metadata["description"]),
            access_right: self.access_right().map(Into::into),
            creators: list(&metadata["creators"]).iter().filter_map(Creator::of).collect(),
            keywords: keywords.filter_map(|one| text(&one["subject"])).collect(),
            language: text(&metadata["languages"][0]["id"]),
            license: text(&metadata["rights"][0]["id"]),
            // Without its subtype, as in `publication-article`.
            resource_type: resource_type.and_then(|id| id.split('-').next().map(Into::into)),
            locations: list(&metadata["locations"]["features"]).iter().map(Location::of).collect(),
        })
    }

    /// Not `access.status`, which says only "metadata-only" of a record with no files.
    fn access_right(&self) -> Option<&'static str> {
        Some(match self.access["files"].as_str()? {
            "public" => "open",
            _ if self.access["embargo"]["active"] == true => "embargoed",
            _ => "restricted",
        })
    }
}

impl Creator {
    fn of(creator: &Value) -> Option<Self> {
        let who = &creator["person_or_org"];
        let identifier = |scheme: &str| {
            let found = list(&who["identifiers"]).iter().rfind(|one| one["scheme"] == scheme)?;
            Some(text(&found["identifier"])?.replace(&format!("{scheme}:"), ""))
        };
        Some(Self {
            name: text(&who["name"])?,
            affiliation: text(&creator["affiliations"][0]["name"]),
            orcid: identifier("orcid"),
            gnd: identifier("gnd"),
        })
    }
}

impl Location {
    fn of(feature: &Value) -> Self {
        // Only a point's coordinates are numbers.
        let coordinates = &feature["geometry"]["coordinates"];
        Self {
            place: text(&feature["place"]),
            description: text(&feature["description"]),
            lat: coordinates[1].as_f64(),
            lon: coordinates[0].as_f64(),
        }
    }
}
