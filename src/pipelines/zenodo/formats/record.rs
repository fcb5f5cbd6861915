//! One record, from a search hit to a row.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The fields of a row of `stepwell.zenodo_records` that come from the listing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub id: i64,
    pub concept: String,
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

/// A search hit. Naming its parts lets the parser pass over the file list, which can be megabytes.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Hit {
    id: Value,
    conceptrecid: Value,
    created: Value,
    modified: Value,
    doi: Value,
    doi_url: Value,
    metadata: Value,
}

/// Postgres cannot store a NUL.
fn text(value: &Value) -> Option<String> {
    let text = value.as_str().map(Into::into).or(value.as_number().map(ToString::to_string));
    text.map(|text: String| text.replace('\0', "")).filter(|text| !text.trim().is_empty())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Hit {
    pub fn id(&self) -> Option<i64> {
        text(&self.id)?.parse().ok()
    }

    pub fn modified(&self) -> Option<DateTime<Utc>> {
        self.modified.as_str()?.parse().ok()
    }

    /// `None` without the id and times that it takes to file a record. All else may be absent.
    pub fn record(&self) -> Option<Record> {
        let metadata = &self.metadata;
        let version = &metadata["relations"]["version"][0];
        let creator = |one: &Value| {
            let affiliation = text(&one["affiliation"]);
            let orcid = text(&one["orcid"]);
            let gnd = text(&one["gnd"]);
            Some(Creator { name: text(&one["name"])?, affiliation, orcid, gnd })
        };
        // Where the geometry is not a point, the coordinates are not numbers.
        let location = |one: &Value| Location {
            place: text(&one["place"]),
            description: text(&one["description"]),
            lat: one["lat"].as_f64(),
            lon: one["lon"].as_f64(),
        };
        Some(Record {
            id: self.id()?,
            concept: text(&self.conceptrecid)
                .or(text(&version["parent"]["pid_value"]))
                .filter(|id| id.len() <= 100)?,
            // The search gives only latest versions.
            is_last: version["is_last"].as_bool().unwrap_or(true),
            created: self.created.as_str()?.parse().ok()?,
            modified: self.modified()?,
            doi: text(&self.doi),
            doi_url: text(&self.doi_url),
            title: text(&metadata["title"]),
            publication_date: text(&metadata["publication_date"]),
            description: text(&metadata["description"]),
            access_right: text(&metadata["access_right"]),
            creators: list(&metadata["creators"]).iter().filter_map(creator).collect(),
            keywords: list(&metadata["keywords"]).iter().filter_map(text).collect(),
            language: text(&metadata["language"]),
            license: text(&metadata["license"]["id"]),
            resource_type: text(&metadata["resource_type"]["type"]),
            locations: list(&metadata["locations"])
                .iter()
                .filter(|one| one.is_object())
                .map(location)
                .collect(),
        })
    }
}
