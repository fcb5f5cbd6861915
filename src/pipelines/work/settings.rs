//! `[work]`

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use stepwell::{Mistake, kit::archive::CodePage};

use crate::pipelines::work::formats::{
    rules::model_key,
    visibility::{AUTHENTICATED, OPEN, RESTRICTED},
};

const OREGON: &str = "http://opaquenamespace.org/ns/";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub rules: Option<PathBuf>,
    pub repository: PathBuf,
    pub staging: Option<String>,
    /// All that the console and the API may submit.
    pub sources: Vec<String>,
    pub archive_encoding: Option<CodePage>,
    pub skip_unmapped: bool,
    pub publish_other_files: bool,
    pub content_file_can_be_nil: bool,
    #[serde(with = "humantime_serde")]
    pub validation_deadline: Duration,
    pub validation_cron: String,
    pub validation_timezone: String,
    /// Work types by Fedora model or by the name in a sheet, over those of the rules.
    pub models: BTreeMap<String, String>,
    pub default_model: Option<String>,
    /// Crosswalk functions that are programs.
    pub functions: BTreeMap<String, Vec<String>>,
    pub site: Preferences,
    pub types: BTreeMap<String, Preferences>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rules: None,
            repository: "repository".into(),
            staging: None,
            sources: Vec::new(),
            archive_encoding: None,
            skip_unmapped: false,
            publish_other_files: false,
            content_file_can_be_nil: false,
            validation_deadline: Duration::from_secs(7 * 86_400),
            validation_cron: "0 4 * * *".into(),
            validation_timezone: "UTC".into(),
            models: BTreeMap::new(),
            default_model: None,
            functions: BTreeMap::new(),
            site: Preferences::default(),
            types: BTreeMap::new(),
        }
    }
}

/// `[work.site]` or `[work.types.NAME]`: the parts of a [`Policy`] that it changes.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Preferences {
    collection_predicates: Option<Vec<String>>,
    primary_set_predicates: Option<Vec<String>>,
    institution_predicates: Option<Vec<String>>,
    member_predicates: Option<Vec<String>>,
    restriction_predicates: Option<Vec<String>>,
    collection_ids: Option<BTreeMap<String, String>>,
    admin_set: Option<String>,
    groups: Option<Vec<Group>>,
    default_visibility: Option<String>,
    required: Option<Vec<String>>,
    allowed: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Group {
    pub name: String,
    pub visibility: String,
}

/// How works of one type are filed and shown.
#[derive(Clone, Serialize)]
pub(super) struct Policy {
    pub collection_predicates: Vec<String>,
    pub primary_set_predicates: Vec<String>,
    pub institution_predicates: Vec<String>,
    pub member_predicates: Vec<String>,
    pub restriction_predicates: Vec<String>,
    /// With it, a set that it lacks is a defect.
    pub collection_ids: Option<BTreeMap<String, String>>,
    pub admin_set: Option<String>,
    /// The first of these with read access decides.
    pub groups: Vec<Group>,
    /// Of a work whose source says nothing about access. Without it, that is restricted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_visibility: Option<String>,
    /// In place of the rules' list.
    pub required: Option<Vec<String>>,
    pub allowed: BTreeMap<String, Vec<String>>,
}

impl Policy {
    fn of_oregon() -> Self {
        let predicate = |name| vec![format!("{OREGON}{name}")];
        let groups = [("public", OPEN), ("University-of-Oregon", "uo"), ("Oregon-State", "osu")];
        Self {
            collection_predicates: predicate("set"),
            primary_set_predicates: predicate("primarySet"),
            institution_predicates: predicate("contributingInstitution"),
            member_predicates: predicate("contents"),
            restriction_predicates: vec![
                "http://data.archiveshub.ac.uk/def/accessRestrictions".into(),
            ],
            collection_ids: None,
            admin_set: None,
            groups: groups
                .map(|(name, visibility)| Group {
                    name: name.into(),
                    visibility: visibility.into(),
                })
                .into(),
            default_visibility: None,
            required: None,
            allowed: BTreeMap::new(),
        }
    }

    fn with(mut self, wishes: &Preferences) -> Result<Self, Mistake> {
        for (own, wished) in [
            (&mut self.collection_predicates, &wishes.collection_predicates),
            (&mut self.primary_set_predicates, &wishes.primary_set_predicates),
            (&mut self.institution_predicates, &wishes.institution_predicates),
            (&mut self.member_predicates, &wishes.member_predicates),
            (&mut self.restriction_predicates, &wishes.restriction_predicates),
        ] {
            if let Some(wished) = wished {
                *own = wished
                    .iter()
                    .map(|predicate| predicate.trim_matches([' ', '<', '>']).into())
                    .collect();
            }
        }
        self.collection_ids = wishes.collection_ids.clone().or(self.collection_ids);
        self.admin_set = wishes.admin_set.clone().or(self.admin_set);
        self.groups = wishes.groups.clone().unwrap_or(self.groups);
        self.required = wishes.required.clone().or(self.required);
        self.allowed.extend(wishes.allowed.clone());
        self.default_visibility = wishes.default_visibility.clone().or(self.default_visibility);
        let own = self.groups.iter().map(|group| group.visibility.as_str());
        let known = Vec::from_iter(own.chain([OPEN, AUTHENTICATED, RESTRICTED]));
        if let Some(wished) = wishes.default_visibility.as_deref().filter(|it| !known.contains(it))
        {
            return Err(Mistake::unknown("default_visibility", wished, known));
        }
        let is_unclear = |text: &str| {
            ["", "embargo", "lease", "public", "private"].contains(&text)
                || text != text.trim().to_lowercase()
        };
        match self.groups.iter().find(|group| is_unclear(&group.visibility)) {
            Some(group) => Err(Mistake::new(format!(
                "[work] groups: {:?} cannot be a group's visibility; write open, authenticated, \
                 restricted, or your site's own in lower case",
                group.visibility
            ))),
            None => Ok(self),
        }
    }

    /// Such statements never reach the attributes.
    pub fn decides_membership(&self, predicate: &String) -> bool {
        [&self.collection_predicates, &self.primary_set_predicates, &self.member_predicates]
            .iter()
            .any(|list| list.contains(predicate))
    }
}

#[derive(Serialize)]
pub(super) struct Policies {
    general: Policy,
    by_model: BTreeMap<String, Policy>,
}

impl Policies {
    pub fn new(settings: &Settings) -> Result<Self, Mistake> {
        let general = Policy::of_oregon().with(&settings.site)?;
        let by_model = settings
            .types
            .iter()
            .map(|(model, wishes)| Ok((model_key(model), general.clone().with(wishes)?)));
        Ok(Self { by_model: by_model.collect::<Result<_, Mistake>>()?, general })
    }

    pub fn of(&self, model: &str) -> &Policy {
        self.by_model.get(&model_key(model)).unwrap_or(&self.general)
    }
}
