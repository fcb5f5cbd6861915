//! Turns a machine file into a [`Machine`], or into all of its mistakes at once.

use std::{collections::HashSet, ops::Range, sync::Arc, time::Duration};

use toml::Spanned;

use super::{
    Machine, Step, StepKind,
    definition::ANY_OUTCOME,
    file::{MachineFile, Name, StepFile},
    schedule,
};
use crate::engine::mistake::{Mistake, Source, cause_and_help, suggestion};

const RETRIES_DEFAULT: u32 = 3;
const TIMEOUT_DEFAULT: Duration = Duration::from_secs(3600);
const BACKOFF_DEFAULT: Duration = Duration::from_secs(2);
const STATES_MAX: usize = 1000;

pub(super) fn machine(source: Source) -> Result<Machine, Mistake> {
    let file: MachineFile = toml::from_str(&source.text).map_err(|error| {
        let (cause, mut help) = cause_and_help(error.message());
        if ["keep", "finals", "description", "failed_holds_group", "alert_on", "on_cancel"]
            .iter()
            .any(|key| cause == format!("unknown key `{key}`"))
        {
            help = Some("it belongs to the machine: move it above the first [[step]]".into());
        }
        let span = error.span().unwrap_or_default();
        let help = source.lookalike_near(span.start).or(help.as_deref());
        source.mistake(span, &cause, help)
    })?;
    let finals = match &file.finals {
        Some(finals) => finals.get_ref().clone(),
        None => vec![Name::new(0..0, "done".into())],
    };
    let states: Vec<&Name> = finals.iter().chain(file.step.iter().map(|step| &step.name)).collect();
    if file.step.is_empty() || finals.is_empty() || states.len() > STATES_MAX {
        return Err(source.mistake(
            file.name.span(),
            &format!(
                "a machine has at least one step and one final state, \
                and at most {STATES_MAX} states"
            ),
            Some("a step starts with a line that says [[step]]"),
        ));
    }

    let mut check = Validator { source: &source, states, mistakes: Vec::new() };
    check.names(&file.name);
    let followers = file.step.iter().skip(1).map(|step| &step.name).chain(finals.first());
    let steps: Vec<_> = (file.step.iter().zip(followers))
        .filter_map(|(step, follower)| check.step(step, follower).map(Arc::new))
        .collect();
    check.renames(&file.step);
    let alert_on = file.alert_on.iter().map(|state| check.target(state)).collect();
    let on_cancel = file.on_cancel.as_ref().map(|state| check.undo(state, &file.step));
    let title = check.title(file.title.as_ref());
    let branches = check.branches(&file.step);
    let watches = file.watch.iter().map(|watch| Arc::new(check.watch(watch, &file.step))).collect();
    if check.mistakes.is_empty() {
        check.reach(&steps, on_cancel.as_deref());
    }
    let schedules = schedule::checked(&file.schedule, &source, &mut check.mistakes);
    Mistake::all(check.mistakes)?;

    let mut machine = Machine {
        name: file.name.into_inner(),
        description: file.description,
        title,
        steps,
        finals: finals.into_iter().map(Name::into_inner).collect(),
        failed_holds_group: file.failed_holds_group.unwrap_or(true),
        keep: file.keep.map(|period| period.0),
        alert_on,
        on_cancel,
        schedules,
        watches,
        branches: Vec::new(),
        source,
    };
    machine.branches = branches.into_iter().map(|branch| machine.of_branch(branch)).collect();
    Ok(machine)
}

pub(super) struct Validator<'a> {
    source: &'a Source,
    states: Vec<&'a Name>,
    mistakes: Vec<Mistake>,
}

impl Validator<'_> {
    pub fn report(&mut self, span: Range<usize>, cause: &str, help: &str) {
        self.mistakes.push(self.source.mistake(span, cause, Some(help)));
    }

    fn is_state(&self, name: &str) -> bool {
        self.states.iter().any(|state| state.get_ref() == name)
    }

    fn names(&mut self, machine: &Name) {
        let states = self.states.clone();
        for name in states.iter().copied().chain([machine]) {
            self.plain_name(name);
        }
        let mut seen = HashSet::new();
        for name in states.into_iter().filter(|name| !seen.insert(name.get_ref())) {
            let help =
                "each step and final state needs a name of its own; `done` is final by default";
            self.report(name.span(), &format!("there is already a state `{name}`"), help);
        }
    }

    pub fn plain_name(&mut self, name: &Name) -> String {
        let text = name.get_ref();
        let is_plain = text.len() <= 63
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if !is_plain {
            let help = "use up to 63 letters, digits, `_` and `-`, starting with a letter or digit";
            self.report(name.span(), &format!("`{text}` cannot be a name"), help);
        }
        text.clone()
    }

    /// The names of fields under an approval's `show` or `edit`.
    fn env_fields(&mut self, names: Option<&Spanned<Vec<String>>>) -> Vec<String> {
        let Some(names) = names else { return Vec::new() };
        for name in names.get_ref() {
            if let Some(field) = name.trim_matches(['{', '}']).strip_prefix("env.") {
                let help = format!("write \"{field}\" alone; each name is a key of the env");
                self.report(names.span(), &format!("`{name}` is not a field's name"), &help);
            }
        }
        names.get_ref().clone()
    }

    fn title(&mut self, fields: Option<&Spanned<Vec<String>>>) -> Vec<String> {
        if let Some(fields) = fields.filter(|fields| !(1..=3).contains(&fields.get_ref().len())) {
            let help = r#"write one such as title = ["name", "year"]"#;
            self.report(fields.span(), "`title` names one to three fields of the env", help);
        }
        self.env_fields(fields)
    }

    fn target(&mut self, name: &Name) -> String {
        if !self.is_state(name.get_ref()) {
            let help = suggestion(
                name.get_ref(),
                self.states.iter().map(|state| state.get_ref().as_str()),
            );
            self.report(name.span(), &format!("there is no state `{name}`"), &help);
        }
        name.get_ref().clone()
    }

    pub fn step(&mut self, file: &StepFile, follower: &Name) -> Option<Step> {
        let (kind_span, kind) = self.kind(file)?;
        if let Some(cap) = file.concurrency.as_ref().filter(|cap| *cap.get_ref() < 1) {
            self.report(
                cap.span(),
                "concurrency must be at least 1",
                "to stop a step, use `stepwell pause`",
            );
        }
        if let (Some(late), None) = (&file.on_deadline, file.deadline) {
            self.report(
                late.span(),
                "this step has no deadline",
                "add one, such as deadline = \"7d\"",
            );
        }
        let has_no_children = match &kind {
            StepKind::Approval(_) => true,
            StepKind::Http(call) => !call.answer,
            _ => false,
        };
        if let Some(to) = file.on_child_failure.as_ref().filter(|_| has_no_children) {
            let help = "put it on the step that makes the children, or waits for them";
            self.report(to.span(), "this step waits for no children", help);
        }
        let mut step = Step {
            name: file.name.get_ref().clone(),
            callback: self.callback(file, &kind),
            takes_children: self.takes_children(file, &kind),
            kind,
            kind_span,
            retries: file.retries.unwrap_or(RETRIES_DEFAULT),
            timeout: file.timeout.map_or(TIMEOUT_DEFAULT, |period| period.0),
            backoff: file.backoff.map_or(BACKOFF_DEFAULT, |period| period.0),
            concurrency: file.concurrency.as_ref().map(|cap| *cap.get_ref()),
            processes: file.processes.as_ref().map(|most| *most.get_ref()),
            rate: file.rate.clone(),
            permit: file.permit.as_ref().map(|name| name.get_ref().clone()),
            permit_span: file.permit.as_ref().map(Name::span).unwrap_or_default(),
            needs: file.needs.iter().map(|need| self.plain_name(need)).collect(),
            question: file.question.as_ref().map(|text| text.get_ref().clone()),
            show: self.env_fields(file.show.as_ref()),
            edit: self.env_fields(file.edit.as_ref()),
            on: file
                .on
                .iter()
                .map(|(outcome, to)| (outcome.get_ref().clone(), self.target(to)))
                .collect(),
            next: file.next.as_ref().map_or(follower.get_ref().clone(), |to| self.target(to)),
            on_failure: file.on_failure.as_ref().map(|to| self.target(to)),
            on_child_failure: file.on_child_failure.as_ref().map(|to| self.target(to)),
            deadline: file.deadline.map(|period| period.0),
            on_deadline: file.on_deadline.as_ref().map(|to| self.target(to)),
            renamed_from: file
                .renamed_from
                .iter()
                .flat_map(|old| old.get_ref().names())
                .cloned()
                .collect(),
        };
        // All of its work is done by its branches.
        if let StepKind::Branches(_) = step.kind {
            step.on_child_failure = step.on_child_failure.or(step.on_failure.clone());
            step.needs.clear();
        }
        self.routes(file, &step);
        Some(step)
    }

    fn routes(&mut self, file: &StepFile, step: &Step) {
        match &step.kind {
            StepKind::Approval(choices) => {
                let is_known =
                    |outcome: &String| outcome == ANY_OUTCOME || choices.contains(outcome);
                for outcome in file.on.keys().filter(|outcome| !is_known(outcome.get_ref())) {
                    let help = suggestion(outcome.get_ref(), choices.iter().map(String::as_str));
                    self.report(
                        outcome.span(),
                        &format!("`{outcome}` is not a choice of this approval"),
                        &help,
                    );
                }
                if let Some((cause, help)) = step.choices_defect(choices) {
                    self.report(step.kind_span.clone(), &cause, &help);
                }
            }
            StepKind::Http(call) if !call.answer => {
                if let Some(outcome) = file.on.keys().next() {
                    let help = "add answer = true to the step, if that server may route the item \
                        and give orders";
                    self.report(
                        outcome.span(),
                        "the reply to an `http` step gives no outcome",
                        help,
                    );
                }
            }
            StepKind::Branches(_) => {
                if let Some(outcome) = file.on.keys().next() {
                    let help = "route in the next step, which has each branch's answer in its env";
                    self.report(outcome.span(), "a step with branches gives no outcome", help);
                }
            }
            _ => {}
        }
    }

    /// The step that `on_cancel` names.
    fn undo(&mut self, state: &Name, steps: &[StepFile]) -> String {
        let place = steps.iter().position(|step| step.name.get_ref() == state.get_ref());
        let before = place.and_then(|place| steps.get(place.checked_sub(1)?));
        if before.is_none() && self.is_state(state.get_ref()) {
            let help = "name a later step, which undoes the work";
            self.report(
                state.span(),
                "`on_cancel` cannot be the first step or a final state",
                help,
            );
        }
        if let Some(before) = before.filter(|step| step.next.is_none() && !is_all_routed(step)) {
            let cause =
                format!("`{}` would go on to `{state}`, which undoes its work", before.name);
            self.report(before.name.span(), &cause, "give it a `next`, such as next = \"done\"");
        }
        self.target(state)
    }

    fn renames(&mut self, steps: &[StepFile]) {
        let mut seen = HashSet::new();
        for renamed in steps.iter().filter_map(|step| step.renamed_from.as_ref()) {
            for old in renamed.get_ref().names() {
                if self.is_state(old) || !seen.insert(old) {
                    let help = "`renamed_from` names a state that is gone, and only one step takes \
                        its items";
                    self.report(renamed.span(), &format!("the name `{old}` is still in use"), help);
                }
            }
        }
    }

    fn reach(&mut self, steps: &[Arc<Step>], on_cancel: Option<&str>) {
        let mut reached = HashSet::new();
        let mut open: Vec<&str> = steps.iter().take(1).map(|step| step.name.as_str()).collect();
        open.extend(on_cancel);
        while let Some(state) = open.pop() {
            if reached.insert(state)
                && let Some(step) = steps.iter().find(|step| step.name == state)
            {
                open.extend(step.exits().into_iter().map(|(_, to)| to));
            }
        }
        for state in self.states.clone() {
            // The default final state is not in the file, and a machine may loop for ever.
            if !reached.contains(state.get_ref().as_str()) && !state.span().is_empty() {
                let help =
                    "lead to it with `next`, `on`, `on_failure` or `on_deadline`, or remove it";
                self.report(state.span(), &format!("state `{state}` is unreachable"), help);
            }
        }
    }
}

/// Whether it is an approval whose choices all have a route, so that it needs no `next`.
fn is_all_routed(step: &StepFile) -> bool {
    let is_routed = |choice: &String| {
        step.on.keys().any(|outcome| [choice, ANY_OUTCOME].contains(&outcome.get_ref().as_str()))
    };
    step.approval.as_ref().is_some_and(|choices| choices.get_ref().iter().all(is_routed))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "name = 'm'\n[[step]]\nname = 'first'\n";

    #[track_caller]
    fn refuses(rest: &str, expected: &[&str]) {
        let message = Machine::parse("m.toml", &format!("{HEAD}{rest}")).unwrap_err().to_string();
        for part in expected {
            assert!(message.contains(part), "no {part:?} in:\n{message}");
        }
    }

    #[test]
    fn steps_lead_to_the_next_in_the_file_and_then_to_the_first_final() {
        let text = format!(
            "{HEAD}action = 'noop'\non = {{ skip = 'done' }}\n[[step]]\nname = 'b'\nrun = ['x']"
        );
        let machine = Machine::parse("m.toml", &text).unwrap();
        assert_eq!(machine.steps[0].state_after(None), Some("b"));
        assert_eq!(machine.steps[0].state_after(Some("skip")), Some("done"));
        assert_eq!(machine.steps[0].state_after(Some("Skip")), None);
        assert_eq!(machine.steps[1].state_after(None), Some("done"));
    }

    #[test]
    fn mistakes_have_a_place_a_cause_and_a_suggestion() {
        refuses("retrys = 3", &["m.toml:4", "unknown key `retrys`", "did you mean `retries`?"]);
        refuses("action = 'noop'\nnext = 'dome'", &["m.toml:5", "did you mean `done`?"]);
        refuses("run = './x.sh -v'", &["m.toml:4", "a list of strings"]);
        refuses("run = ['x']\ntimeout = 30", &["m.toml:5", "such as \"30s\""]);
        refuses("run = ['x']\nedit = ['title']", &["m.toml:5", "belongs to an `approval`"]);
        refuses("approval = ['ok']\nshow = ['{env.title}']", &["m.toml:5", "\"title\" alone"]);
        refuses("run = ['x']\nneeds = ['gpu, ram']", &["m.toml:5", "cannot be a name"]);
        refuses("approval = ['ok']\non_child_failure = 'done'", &["m.toml:5", "no children"]);
        refuses("run = ['x']\nsql = 'x'", &["more than one thing"]);
        refuses("approval = ['reject']\non = { rejet = 'done' }", &["did you mean `reject`?"]);
        refuses("approval = ['yes', 'no']", &["m.toml:4", "yes, no would all lead to `done`"]);
        refuses("http.url = 'http://h/'\non = { gone = 'done' }", &["m.toml:5", "answer = true"]);
        refuses(
            "run = ['x']\nnext = 'done'\n[[step]]\nname = 'b'\nrun = ['x']",
            &["m.toml:7", "`b` is unreachable"],
        );
        refuses("run = ['x']\n[[step]]\nname = 'done'\nrun = ['x']", &["already a state `done`"]);
    }

    #[test]
    fn callbacks_inputs_branches_watches_and_undos_are_checked_too() {
        let branch = "[[step.branch]]\nname = 'b'\nrun = ['x']\n";
        refuses("approval = ['ok']\ncallback = 'reply'", &["m.toml:5", "something else"]);
        refuses("http = { url = 'http://h/', body = { a = 1 } }\ncallback = 'r'", &["where to"]);
        refuses("run = ['x']\ninput = ['childern']", &["m.toml:5", "did you mean `children`?"]);
        refuses("sql = 'x'\ninput = ['children']", &["m.toml:5", "stepwell.children"]);
        refuses(&format!("run = ['x']\n{branch}"), &["more than one thing"]);
        refuses(&format!("{branch}{branch}"), &["m.toml:8", "`b` is taken"]);
        refuses(&format!("{branch}next = 'done'"), &["m.toml:5", "cannot have `next`"]);
        refuses(&format!("{branch}retrys = 1"), &["m.toml:7", "did you mean `retries`?"]);
        refuses(&format!("rate = '1/s'\n{branch}"), &["on each branch"]);
        refuses("run = ['x']\n[[watch]]\npath = 'in/*.tif'", &["m.toml:6", "one folder"]);
        refuses("run = ['x']\n[[watch]]\npath = 'in'\npattern = '*.{a,b}'", &["or a list"]);
        refuses("run = ['x']\n[[watch]]\npath = 'in'\npattern = '.tif'", &["\"*.tif\""]);
        refuses("run = ['x']\n[[watch]]\npath = 'in'\nenv.name = 1", &["m.toml:7", "`name`"]);
        refuses("[[step.branch]]\nname = 'path'\nrun = ['x']\n[[watch]]\npath = 'in'", &["taken"]);
        refuses("run = ['x', '{callback_url}']", &["m.toml:4", "callback = \"reply\""]);
        refuses("run = ['x']\non_cancel = 'a'", &["above the first [[step]]"]);

        let undo = |state| {
            let steps = "step = [{ name = 'a', run = ['x'] }, { name = 'undo', run = ['x'] }]";
            let text = format!("name = 'm'\non_cancel = '{state}'\n{steps}");
            Machine::parse("m.toml", &text).unwrap_err().to_string()
        };
        assert!(undo("undo").contains("`a` would go on to `undo`"));
        assert!(undo("unod").contains("did you mean `undo`?"));
        assert!(undo("done").contains("cannot be the first step or a final state"));
    }

    #[test]
    fn all_mistakes_are_reported_together() {
        refuses(
            "run = ['x']\nconcurrency = 0\non_failure = 'nowhere'",
            &["at least 1", "`nowhere`"],
        );
    }
}
