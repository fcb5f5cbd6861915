//! `[hyrax]`

use std::{collections::BTreeMap, num::NonZeroU16, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepwell::Secret;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    /// False keeps only the mapping, for an export.
    pub deposit: bool,
    pub url: Option<String>,
    pub email: Option<String>,
    pub password: Option<Secret>,
    /// For a site with single sign-on: a signed-in browser's `Cookie` header.
    pub cookie: Option<Secret>,
    pub solr_url: Option<Secret>,
    pub connections: NonZeroU16,
    pub chunk_kb: NonZeroU16,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// How far its search and its background jobs may be behind.
    #[serde(with = "humantime_serde")]
    pub lag: Duration,

    pub work_type: String,
    pub source_name: String,
    pub fields: BTreeMap<String, String>,
    pub defaults: BTreeMap<String, Value>,
    pub visibilities: BTreeMap<String, String>,
    pub required: Vec<String>,
    pub single: Vec<String>,
    /// Fields whose values must be among the choices of the site's form.
    pub listed: Vec<String>,
    pub unchecked: Vec<String>,
    pub types: BTreeMap<String, TypeSettings>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TypeSettings {
    pub work_type: Option<String>,
    /// Where its plural is irregular.
    pub path: Option<String>,
    pub fields: BTreeMap<String, String>,
    pub defaults: BTreeMap<String, Value>,
    pub required: Option<Vec<String>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            deposit: true,
            url: None,
            email: None,
            password: None,
            cookie: None,
            solr_url: None,
            connections: const { NonZeroU16::new(4).unwrap() },
            chunk_kb: const { NonZeroU16::new(8192).unwrap() },
            timeout: Duration::from_secs(600),
            lag: Duration::from_secs(3600),
            work_type: "GenericWork".into(),
            source_name: String::new(),
            fields: BTreeMap::new(),
            defaults: BTreeMap::new(),
            visibilities: BTreeMap::new(),
            required: vec!["title".into(), "creator".into()],
            single: vec!["date_uploaded".into()],
            listed: Vec::new(),
            // ActiveFedora overwrites it.
            unchecked: vec!["date_uploaded".into()],
            types: BTreeMap::new(),
        }
    }
}
