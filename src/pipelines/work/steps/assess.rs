//! What the steps would make of a work, and everything that would stop them, without changing
//! anything.

use serde_json::json;
use stepwell::StepResult;

use super::publish;
use crate::pipelines::work::{
    formats::{
        crosswalk,
        defect::Defect,
        export::Export,
        membership,
        record::Record,
        triples::Kind,
        visibility::{self, Visibility},
    },
    operations::{bulk, exposure, remarks, source::Env, staging},
    shared::Migration,
};

#[derive(Default)]
pub(crate) struct Assessment {
    /// As the target would store it. `None` for a work with defects, or one that was deleted.
    pub record: Option<Record>,
    /// What could be made of a work with defects.
    pub flawed_record: Option<Record>,
    pub members: Vec<String>,
    pub is_destroyed: bool,
    pub defects: Vec<Defect>,
    pub warnings: Vec<Defect>,
}

impl Assessment {
    /// Of `env`, only what an operator has set counts. Blocks.
    pub fn of(migration: &Migration, env: &Env, export: &dyn Export) -> Self {
        let mut found = Self::default();
        found.is_destroyed = found.take(export, export.is_destroyed()).unwrap_or(false);
        if !found.is_destroyed {
            found.flawed_record = found.mapped(migration, env, export);
            found.record = found.flawed_record.take_if(|_| found.defects.is_empty());
        }
        found
    }

    /// Notes an error, with the pid taken out so that it groups with its like.
    pub fn take<T>(&mut self, export: &dyn Export, result: StepResult<T>) -> Option<T> {
        let defect = |error: stepwell::StepError| {
            Defect::new(error.to_string().replace(&format!("data/{}_", export.pid()), ""), "")
        };
        result
            .map_err(defect)
            .map_err(|defect| {
                self.defects.extend((!self.defects.contains(&defect)).then_some(defect))
            })
            .ok()
    }

    fn mapped(&mut self, migration: &Migration, env: &Env, export: &dyn Export) -> Option<Record> {
        let oddities = export.oddities().into_iter().map(|Defect { cause, detail }| {
            Defect::new(format!("the bag is odd: {cause}"), detail)
        });
        self.warnings.extend(oddities);
        self.warnings.extend(
            export
                .left_behind()
                .into_iter()
                .map(|path| Defect::new("a file of no known kind would stay behind", path)),
        );
        // With an unknown model, the general rules still find the other defects.
        let model = self.take(export, migration.model_of(export)).unwrap_or_default();
        let env = Env { model: Some(model.clone()), closed: env.closed, ..Env::default() };
        let visibility = self.take(export, exposure::visibility(migration, &env, export));
        let description = self.take(export, export.description())?;
        let ruling = self.take(export, migration.ruling(&model))?;
        self.defects.extend(description.bad_lines.clone());
        let accented = description
            .statements
            .iter()
            .filter(|one| one.kind == Kind::Uri && !one.text.is_ascii());
        self.warnings.extend(accented.map(|one| {
            Defect::new("a URI has letters outside ASCII, which Hyrax may not resolve", &one.text)
        }));

        let (membership, defects) = membership::of(&description, &ruling);
        self.defects.extend(defects);
        self.members.clone_from(&membership.members);
        match export.file_defects() {
            defects if defects.is_empty() => {
                self.take(export, publish::refuse_hollow(migration, export, &membership.members));
            }
            defects => self.defects.extend(defects),
        }
        let mapped = self.take(export, crosswalk::apply(export, &description, &ruling))?;
        self.defects
            .extend(mapped.defects(&ruling).into_iter().chain(mapped.further_defects(&ruling)));
        self.defects.extend(bulk::defect(migration, export, &mapped, &membership));
        self.take(export, staging::places(migration, export.pid(), &export.files()));
        let mapped_env = Env {
            attributes: Some(mapped.attributes.clone()),
            info: json!(mapped.info),
            skipped: if migration.settings.skip_unmapped {
                json!(mapped.skipped)
            } else {
                json!([])
            },
            ignored: json!(mapped.ignored),
            ..env
        };
        let dropped = remarks::dropped(migration, &mapped_env).into_iter();
        self.warnings
            .extend(dropped.map(|one| {
                Defect::new(format!("{}, and would be skipped", one.cause), one.detail)
            }));

        let record = Record {
            pid: export.pid().into(),
            model: model.clone(),
            attributes: mapped.attributes,
            admin_set_id: membership.admin_set_id,
            collection_ids: membership.collection_ids,
            visibility: visibility
                .map_or(Visibility::plain(visibility::RESTRICTED), |(visibility, _)| visibility),
            members: membership.members,
            files: export.files(),
        };
        migration.target.adapt(record).map_err(|defects| self.defects.extend(defects)).ok()
    }
}
