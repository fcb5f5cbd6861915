//! What the steps and the commands share: settings, rules, storage and the target.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use stepwell::{
    Mistake, StepError, StepResult,
    kit::storage::{Place, Storage},
};

use crate::pipelines::work::{
    clients::target::{
        FolderRepository, Target,
        hyrax::{self, Hyrax},
    },
    formats::{
        export::{Export, Model},
        functions::{Functions, InRust},
        reach::Reach,
        rules::{Additions, Rules, RulesFolder, model_key},
        ruling::Ruling,
    },
    machines::MACHINE,
    settings::{Policies, Settings},
};

/// The type of a work whose source names none, unless the settings do.
const GENERIC: &str = "Generic";

/// What a program brings of its own.
#[derive(Clone, Default)]
pub(super) struct Customs {
    pub target: Option<Arc<dyn Target>>,
    pub functions: BTreeMap<String, InRust>,
}

pub(super) struct Migration {
    pub settings: Settings,
    pub base_dir: PathBuf,
    pub functions: Functions,
    pub storage: Storage,
    pub staging: Option<Place>,
    pub reach: Reach,
    pub target: Arc<dyn Target>,
    /// It may hold a trial's works, also where it is not the target.
    pub folder: Arc<FolderRepository>,
    /// The target, if that is Hyrax.
    pub hyrax: Option<Arc<Hyrax>>,
    /// It serves an export too.
    pub hyrax_mapping: Arc<hyrax::Mapping>,
    rules: RulesFolder,
    policies: Policies,
    /// Of all settings that shape a work.
    settings_digest: Vec<u8>,
}

impl Migration {
    pub fn new(own: &Customs, all: &stepwell::Settings) -> Result<Arc<Self>, Mistake> {
        let settings: Settings = all.section(MACHINE)?;
        let base_dir = all.base_dir.clone();
        let (hyrax, hyrax_mapping) = hyrax::of(all)?;
        let hyrax = hyrax.filter(|_| own.target.is_none()).map(Arc::new);
        let target = own.target.clone().or(hyrax.clone().map(|hyrax| hyrax as _));
        let folder = Arc::new(FolderRepository::new(&base_dir, &settings.repository));
        let target = target.unwrap_or_else(|| folder.clone());
        let reach = Reach::new(&settings.sources, &base_dir)?;
        let staging =
            settings.staging.as_ref().map(|text| Place::parse(text, &base_dir)).transpose()?;
        if matches!(staging, Some(Place::Web(_))) {
            return Err(Mistake::new(
                "[work] staging is a folder or s3://BUCKET/PREFIX, not a URL",
            ));
        }
        let functions = Functions::new(&own.functions, &settings.functions, &base_dir)?;
        let policies = Policies::new(&settings)?;
        let additions = Additions {
            functions: functions.names(),
            models: own_models(&settings).map(Into::into).collect(),
            fields: hyrax_mapping.field_names().cloned().collect(),
        };
        let rules_folder = settings.rules.as_ref().map(|folder| base_dir.join(folder));
        let rules = RulesFolder::new(rules_folder, additions);
        let shaping = (
            &policies,
            &settings.models,
            &settings.default_model,
            settings.skip_unmapped,
            hyrax.as_ref().map(|_| &*hyrax_mapping),
        );
        let mut settings_digest = Sha256::digest(serde_json::json!(shaping).to_string()).to_vec();
        // Apart from the others, so that the versions of those who leave it off stay as they are.
        settings_digest.extend(settings.publish_other_files.then_some(1));
        let storage = Storage::new(all)?;
        Ok(Arc::new(Self {
            settings,
            base_dir,
            functions,
            storage,
            staging,
            reach,
            target,
            folder,
            hyrax,
            hyrax_mapping,
            rules,
            policies,
            settings_digest,
        }))
    }

    /// Blocks.
    pub fn check(&self) -> Result<()> {
        let repository = self.base_dir.join(&self.settings.repository);
        ensure!(
            !repository.is_file(),
            "[work] repository: {} is a file, not a folder",
            repository.display()
        );
        // A mistyped type would silently get the general rules, and they may show more.
        let rules = self.rules.current()?;
        let known = self.models(&rules);
        for name in self.settings.types.keys().chain(self.hyrax_mapping.type_names()) {
            if !known.iter().any(|model| model_key(model) == model_key(name)) {
                let unknown = Mistake::unknown("work type", name, known);
                return Err(Mistake::new(format!(
                    "{unknown}\nTo add a type, give it a model under [work.models]"
                ))
                .into());
            }
        }
        Ok(())
    }

    /// Blocks.
    pub fn ruling<'a>(&'a self, model: &'a str) -> StepResult<Ruling<'a>> {
        Ok(Ruling {
            settings: &self.settings,
            functions: &self.functions,
            rules: self.rules.current()?,
            policy: self.policies.of(model),
            model,
        })
    }

    /// Names the rules and settings as they are now. Blocks.
    pub fn rules_version(&self) -> Result<String> {
        let digest = Sha256::new()
            .chain_update(self.rules.current()?.digest)
            .chain_update(&self.settings_digest);
        Ok(hex::encode(&digest.chain_update(self.functions.stamp()).finalize()[..6]))
    }

    /// The versions that a work has been made with, once the present one has had a part in it.
    /// Blocks.
    pub fn rules_after(&self, earlier: Option<&str>) -> Result<String> {
        let now = self.rules_version()?;
        Ok(match earlier {
            Some(earlier) if earlier.contains(&now) => earlier.into(),
            Some(earlier) => format!("{earlier}+{now}"),
            None => now,
        })
    }

    fn models<'a>(&'a self, rules: &'a Rules) -> BTreeSet<&'a str> {
        rules.models.values().map(String::as_str).chain(own_models(&self.settings)).collect()
    }

    /// Blocks.
    pub fn model_of(&self, export: &dyn Export) -> StepResult<String> {
        let rules = self.rules.current()?;
        let default = self.settings.default_model.as_deref();
        let listed = |name: &String| {
            self.settings.models.get(name).or(rules.models.get(name)).map(String::as_str)
        };
        let found = match export.model()? {
            Model::Unsaid => Ok(default.unwrap_or(GENERIC)),
            Model::Fedora(uri) => listed(&uri).or(default).ok_or_else(|| {
                format!(
                    "its model {uri} is not in model_crosswalk.yml; add a line such as \
                     '{uri}': Generic"
                )
            }),
            Model::Named(name) => listed(&name)
                .or_else(|| self.model_named(&name, &rules))
                .or(default)
                .ok_or_else(|| {
                    let unknown = Mistake::unknown("work type", &name, self.models(&rules));
                    format!("{unknown}; to add it, write {name:?} = {name:?} under [work.models]")
                }),
        };
        found.map(Into::into).map_err(StepError::permanent)
    }

    /// The work type that has this name, here or in Hyrax.
    fn model_named<'a>(&'a self, name: &str, rules: &'a Rules) -> Option<&'a str> {
        let is_it = |other: &str| model_key(other) == model_key(&name.replace(' ', ""));
        let models = self.models(rules);
        if let Some(own) = models.iter().find(|model| is_it(model)) {
            return Some(own);
        }
        let default = self.settings.default_model.as_deref().unwrap_or(GENERIC);
        let in_hyrax =
            models.into_iter().filter(|model| is_it(self.hyrax_mapping.work_type(model)));
        match Vec::from_iter(in_hyrax)[..] {
            [only] => Some(only),
            ref several => several.contains(&default).then_some(default),
        }
    }
}

fn own_models(settings: &Settings) -> impl Iterator<Item = &str> {
    settings.models.values().chain(&settings.default_model).map(String::as_str).chain([GENERIC])
}
