//! What machines and alerts need of this host and its database.

use crate::engine::{
    machine::{Machine, Step, StepKind},
    mistake::Mistake,
    site::Site,
    step::{
        causes,
        general::{self, Scrutiny, Template, sql},
    },
    store::{self, Store},
    unattended::Channel,
};

impl Site {
    /// What the alerts and the `served` machines need and this host lacks. Blocks.
    pub(crate) fn missing(
        &self,
        served: impl Fn(&Machine) -> bool,
        scrutiny: Scrutiny,
    ) -> Vec<Mistake> {
        let of_machines = self.machines().filter(|machine| served(machine)).flat_map(|machine| {
            self.missing_for(machine, scrutiny).into_iter().chain(self.missing_folders(machine))
        });
        let known = || self.machines().map(|machine| machine.name.as_str());
        let named = self.settings().alerts.machines.keys();
        let unknown = named.filter(|name| !known().any(|known| known == *name)).map(|name| {
            Mistake::new(format!(
                "[alerts.machines]: {}",
                Mistake::unknown("machine", name, known())
            ))
        });
        of_machines
            .chain(unknown)
            .chain(Channel::all(self.settings()).iter().filter_map(Channel::mistake))
            .collect()
    }

    /// Those of the `picked` steps whose SQL the database cannot prepare.
    pub(crate) async fn sql_mistakes(
        &self,
        store: &Store,
        picked: impl Fn(&Machine, &Step) -> bool,
    ) -> store::Result<Vec<Mistake>> {
        let mut steps = Vec::new();
        for machine in self.machines() {
            for step in &machine.steps {
                if let StepKind::Sql(text) = &step.kind {
                    steps.push((machine, step, text.as_str()));
                }
            }
        }
        let texts: Vec<&str> = steps.iter().map(|(.., text)| *text).collect();
        let mut mistakes = Vec::new();
        steps.retain(|(machine, step, _)| picked(machine, step));
        for (machine, step, text) in steps {
            if let Some(cause) = sql::defect(store, text, &texts).await? {
                mistakes.push(machine.source.mistake(step.kind_span.clone(), &cause, None));
            }
        }
        Ok(mistakes)
    }

    fn missing_folders(&self, machine: &Machine) -> Vec<Mistake> {
        let unreadable = machine.watches.iter().filter_map(|watch| {
            let error = fs_err::read_dir(self.settings().base_dir.join(&watch.path)).err()?;
            let help = Some("make or mount it");
            Some(machine.source.mistake(watch.path_span.clone(), &error.to_string(), help))
        });
        unreadable.collect()
    }

    /// What one step needs and this host lacks, unless it is for other hosts. Blocks.
    pub(crate) fn missing_at(
        &self,
        machine: &Machine,
        step: &Step,
        scrutiny: Scrutiny,
    ) -> Option<Mistake> {
        if !step.runs_with(&self.settings().worker.has) {
            return None;
        }
        let (cause, help) = general::missing(&step.kind, self.settings(), scrutiny)?;
        Some(machine.source.mistake(step.kind_span.clone(), &cause, Some(&help)))
    }

    /// What `machine` needs and this host lacks: a program, a variable, a pipeline's files. Blocks.
    pub(crate) fn missing_for(&self, machine: &Machine, scrutiny: Scrutiny) -> Vec<Mistake> {
        let of_steps =
            machine.steps.iter().filter_map(|step| self.missing_at(machine, step, scrutiny));
        let of_pipeline = self.registry().checks.get(&machine.name).and_then(|check| check().err());
        let of_pings = machine.schedules.iter().filter_map(|schedule| {
            let cause = Template::url(schedule.ping.as_ref()?).err()?;
            Some(machine.source.mistake(schedule.ping_span.clone(), &cause.to_string(), None))
        });
        of_steps
            .chain(of_pings)
            .chain(of_pipeline.map(|error| Mistake::new(causes(&error))))
            .collect()
    }
}
