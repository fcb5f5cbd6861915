//! The `work` machine: migrates BagIt bags, as exported from Fedora 3, into a repository.

mod access;
mod command;
mod crosswalk;
mod export;
mod exposure;
mod inputs;
mod membership;
mod publish;
mod rules;
mod source;
mod steps;
mod target;
mod triples;

use std::{path::PathBuf, sync::Arc};

use serde::Deserialize;
use stepwell::{Mistake, Pipeline, Registry, StepResult, cli::Command};

pub use access::{Embargo, Visibility};
use rules::RulesFolder;
pub use target::{Deposit, FolderRepository, Record, StoredFile, Target};

const MACHINE: &str = "work";

/// The pipeline. By default its target is the folder that `[work] repository` names.
#[derive(Default)]
pub struct Work {
    target: Option<Arc<dyn Target>>,
}

impl Work {
    /// The pipeline with a target of your own.
    pub fn with_target(target: impl Target) -> Self {
        Self { target: Some(Arc::new(target)) }
    }
}

/// `[work]`
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    rules: Option<PathBuf>,
    repository: PathBuf,
    skip_unmapped: bool,
    content_file_can_be_nil: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { rules: None, repository: "repository".into(), skip_unmapped: false, content_file_can_be_nil: false }
    }
}

/// What the steps share.
struct Migration {
    settings: Settings,
    rules: RulesFolder,
    target: Arc<dyn Target>,
}

impl Pipeline for Work {
    const SECTIONS: &'static [&'static str] = &[MACHINE];

    fn register(&self, settings: &stepwell::Settings, registry: &mut Registry) -> Result<(), Mistake> {
        let settings: Settings = settings.section(MACHINE)?;
        let repository = registry.base_dir().join(&settings.repository);
        let rules = RulesFolder::new(settings.rules.as_ref().map(|folder| registry.base_dir().join(folder)));
        let target = self.target.clone().unwrap_or_else(|| Arc::new(FolderRepository::new(&repository)));
        let migration = Arc::new(Migration { settings, rules, target });

        registry.machine(include_str!("../../../state_machines/work.toml"));
        registry.step_sharing(&migration, "work.validate", steps::validate);
        registry.step_sharing(&migration, "work.screen", publish::screen);
        registry.step_sharing(&migration, "work.model", steps::model);
        registry.step_sharing(&migration, "work.crosswalk", steps::crosswalk);
        registry.step_sharing(&migration, "work.required", steps::required);
        registry.step_sharing(&migration, "work.membership", steps::membership);
        registry.step_sharing(&migration, "work.visibility", steps::visibility);
        registry.step_sharing(&migration, "work.upload", publish::upload);
        registry.step_sharing(&migration, "work.persist", publish::persist);
        registry.step_sharing(&migration, "work.verify", publish::verify);
        let except = repository.clone();
        registry.inputs(MACHINE, move |paths, intake| inputs::read(paths, except.clone(), intake));
        registry.check(MACHINE, move || {
            anyhow::ensure!(
                !repository.is_file(),
                "[work] repository: {} is a file, not a folder",
                repository.display()
            );
            migration.rules.current().map(drop)
        });
        Ok(())
    }

    fn commands(&self) -> Vec<Command> {
        vec![Command::new(command::run)]
    }
}

/// One permanent error that lists every defect, so that a single round of fixes is enough.
#[track_caller]
fn refuse(defects: &[String]) -> StepResult<()> {
    const SHOWN_MAX: usize = 50;
    let mut shown: Vec<&str> = defects.iter().take(SHOWN_MAX).map(String::as_str).collect();
    shown.extend((defects.len() > SHOWN_MAX).then_some("…"));
    match defects {
        [] => Ok(()),
        [only] => Err(stepwell::StepError::permanent(only)),
        _ => Err(stepwell::StepError::permanent(format!("{} defects:\n- {}", defects.len(), shown.join("\n- ")))),
    }
}
