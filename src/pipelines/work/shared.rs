//! What the steps and the commands share: settings, rules, storage and the target.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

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
        export::Export,
        functions::{Functions, InRust},
        reach::Reach,
        rules::{RulesFolder, model_key},
        ruling::Ruling,
    },
    machines::MACHINE,
    settings::{Policies, Settings},
};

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
        let own_models = settings.models.values().chain(&settings.default_model).cloned().collect();
        let rules = RulesFolder::new(
            settings.rules.as_ref().map(|folder| base_dir.join(folder)),
            functions.names(),
            own_models,
        );
        let shaping = (
            &policies,
            &settings.models,
            &settings.default_model,
            settings.skip_unmapped,
            hyrax.as_ref().map(|_| &*hyrax_mapping),
        );
        let settings_digest = Sha256::digest(serde_json::json!(shaping).to_string()).to_vec();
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
        let models = || {
            rules
                .models
                .values()
                .chain(self.settings.models.values())
                .chain(&self.settings.default_model)
        };
        for name in self.settings.types.keys().chain(self.hyrax_mapping.type_names()) {
            if !models().any(|model| model_key(model) == model_key(name)) {
                let known: std::collections::BTreeSet<&str> =
                    models().map(String::as_str).collect();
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

    /// Blocks.
    pub fn model_of(&self, export: &Export) -> StepResult<String> {
        let uri = export.model_uri()?;
        let rules = self.rules.current()?;
        let found = self
            .settings
            .models
            .get(&uri)
            .or(rules.models.get(&uri))
            .or(self.settings.default_model.as_ref());
        let unknown = || {
            format!(
                "its model {uri} is not in model_crosswalk.yml; add a line such as '{uri}': Generic"
            )
        };
        found.cloned().ok_or_else(|| StepError::permanent(unknown()))
    }
}
