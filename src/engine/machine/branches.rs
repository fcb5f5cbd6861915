//! `[[step.branch]]`. Each branch becomes a machine of one step, named `MACHINE.BRANCH`, in which
//! the item has a child. So it has the retries, limits, history and commands of any item.

use std::{collections::HashSet, sync::Arc};

use toml::Spanned;

use super::{
    Machine, Step,
    check::Validator,
    definition::ANY_OUTCOME,
    file::{Name, StepFile},
};

const FINAL: &str = "done";

/// For the machine of a branch, the one whose step that is. Otherwise the machine itself.
pub(crate) fn owner_of(machine: &str) -> &str {
    machine.split_once('.').map_or(machine, |(owner, _)| owner)
}

impl Validator<'_> {
    /// The step of each branch in the file.
    pub(super) fn branches(&mut self, steps: &[StepFile]) -> Vec<Step> {
        let mut seen = HashSet::from([FINAL]);
        let mut all = Vec::new();
        for (step, branch) in steps.iter().flat_map(|s| s.branch.iter().map(move |b| (s, b))) {
            self.plain_name(&branch.name);
            if !seen.insert(branch.name.get_ref()) {
                let cause = format!("the name `{}` is taken", branch.name);
                self.report(branch.name.span(), &cause, "give each branch a name of its own");
            }
            if let Some(key) = key_of_steps_only(branch) {
                let help = "a branch has one action, with its retries and limits; put any other \
                    key on a step, above its first [[step.branch]]";
                self.report(branch.name.span(), &format!("a branch cannot have `{key}`"), help);
            } else {
                all.extend(self.branch(step, branch));
            }
        }
        all
    }

    fn branch(&mut self, step: &StepFile, file: &StepFile) -> Option<Step> {
        let mut branch = self.step(file, &Name::new(0..0, FINAL.into()))?;
        branch.on.insert(ANY_OUTCOME.into(), FINAL.into());
        branch.retries = file.retries.or(step.retries).unwrap_or(branch.retries);
        branch.timeout = file.timeout.or(step.timeout).map_or(branch.timeout, |period| period.0);
        branch.backoff = file.backoff.or(step.backoff).map_or(branch.backoff, |period| period.0);
        branch.needs.extend(step.needs.iter().map(Spanned::get_ref).cloned());
        Some(branch)
    }
}

fn key_of_steps_only(branch: &StepFile) -> Option<&'static str> {
    let keys = [
        ("approval", branch.approval.is_some()),
        ("branch", !branch.branch.is_empty()),
        ("callback", branch.callback.is_some()),
        ("input", !branch.input.is_empty()),
        ("on", !branch.on.is_empty()),
        ("next", branch.next.is_some()),
        ("on_failure", branch.on_failure.is_some()),
        ("on_child_failure", branch.on_child_failure.is_some()),
        ("deadline", branch.deadline.is_some()),
        ("on_deadline", branch.on_deadline.is_some()),
        ("renamed_from", branch.renamed_from.is_some()),
    ];
    keys.into_iter().find_map(|(key, is_given)| is_given.then_some(key))
}

impl Machine {
    pub(super) fn of_branch(&self, branch: Step) -> Arc<Self> {
        Arc::new(Self {
            name: format!("{}.{}", self.name, branch.name),
            description: Some(format!("A branch of {}", self.name)),
            title: self.title.clone(),
            steps: vec![Arc::new(branch)],
            finals: vec![FINAL.into()],
            failed_holds_group: true,
            keep: self.keep,
            alert_on: Vec::new(),
            on_cancel: None,
            schedules: Vec::new(),
            watches: Vec::new(),
            branches: Vec::new(),
            source: self.source.clone(),
        })
    }

    /// Whether it stands for a branch of another machine.
    pub fn is_branch(&self) -> bool {
        owner_of(&self.name) != self.name
    }
}
