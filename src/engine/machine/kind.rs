//! Checks what a step does, and the keys that go with each kind.

use std::ops::Range;

use toml::Spanned;

use super::{StepKind, check::Validator, file::StepFile};
use crate::engine::mistake::suggestion;

/// For `batch` and `processes`.
const COUNT_MAX: usize = 1000;
const INPUTS: [&str; 1] = ["children"];

impl Validator<'_> {
    /// The kinds that start a process.
    fn programs(&mut self, file: &StepFile) -> Vec<(Range<usize>, StepKind)> {
        let pass_env = file.pass_env.iter().flat_map(Spanned::get_ref).cloned().collect::<Vec<_>>();
        let batch = file.batch.as_ref().map(|size| *size.get_ref());
        let is_resident = file.resident.as_ref().is_some_and(|flag| *flag.get_ref());
        let mut kinds = Vec::new();
        if let Some(run) = &file.run {
            let words: Vec<String> = run.get_ref().clone().try_into().unwrap_or_default();
            if words.first().is_none_or(String::is_empty) {
                let help = r#"write run = ["./script.sh", "argument"], or for a shell run = ["sh", "-c", "…"]"#;
                self.report(
                    run.span(),
                    "`run` is a list of strings: a program, then its arguments",
                    help,
                );
            }
            let pass_env = pass_env.clone();
            let kind = match is_resident {
                true => StepKind::Resident { words, pass_env, batch },
                false => StepKind::Run { words, pass_env },
            };
            kinds.push((run.span(), kind));
        } else if let Some(flag) = &file.resident {
            let help = "remove it; the process of a `python` step stays by itself";
            self.report(flag.span(), "`resident` belongs to a `run` step", help);
        }
        if let Some(name) = &file.python {
            let function = name.get_ref().trim().into();
            kinds.push((name.span(), StepKind::Python { function, pass_env, batch }));
        }
        if let Some(names) = file.pass_env.as_ref().filter(|_| kinds.is_empty()) {
            let cause = "`pass_env` belongs to a `run` or `python` step";
            self.report(names.span(), cause, "remove it");
        }
        let processes = file.processes.as_ref().map(|most| (most.span(), (*most.get_ref()).into()));
        let batch = file.batch.as_ref().map(|size| (size.span(), *size.get_ref()));
        for (key, given) in [("batch", batch), ("processes", processes)] {
            let Some((span, count)) = given else { continue };
            if file.python.is_none() && !is_resident {
                let cause = format!("`{key}` belongs to a `python` step or a resident program");
                self.report(span, &cause, "remove it");
            } else if !(1..=COUNT_MAX).contains(&count) {
                let cause = format!("`{key}` is a number from 1 to {COUNT_MAX}");
                self.report(span, &cause, "write one such as 4, or remove it");
            }
        }
        kinds
    }

    pub(super) fn kind(&mut self, file: &StepFile) -> Option<(Range<usize>, StepKind)> {
        let mut kinds = self.programs(file);
        if let Some(choices) = &file.approval {
            if choices.get_ref().is_empty() {
                let help = r#"write approval = ["publish", "reject"]"#;
                self.report(choices.span(), "an approval needs at least one choice", help);
            }
            kinds.push((choices.span(), StepKind::Approval(choices.get_ref().clone())));
        } else {
            let question = ("question", file.question.as_ref().map(Spanned::span));
            let show = ("show", file.show.as_ref().map(Spanned::span));
            let edit = ("edit", file.edit.as_ref().map(Spanned::span));
            for (key, span) in [question, show, edit] {
                let Some(span) = span else { continue };
                self.report(span, &format!("`{key}` belongs to an `approval`"), "remove it");
            }
        }
        kinds.extend(file.sql.iter().map(|sql| (sql.span(), StepKind::Sql(sql.get_ref().clone()))));
        if let Some(http) = &file.http {
            let mut call = http.get_ref().clone();
            call.answer |= file.answer.as_ref().is_some_and(|answer| *answer.get_ref());
            kinds.push((http.span(), StepKind::Http(call)));
        } else if let Some(answer) = &file.answer {
            self.report(answer.span(), "`answer` belongs to an `http` step", "remove it");
        }
        match (&file.action, &file.with) {
            (Some(name), with) => {
                let with = with.as_ref().map(|with| with.get_ref().clone()).unwrap_or_default();
                kinds.push((name.span(), StepKind::Action { name: name.get_ref().clone(), with }));
            }
            (None, Some(with)) => {
                self.report(with.span(), "`with` belongs to an `action`", "remove it")
            }
            (None, None) => {}
        }
        if let Some(first) = file.branch.first() {
            let names = file.branch.iter().map(|branch| branch.name.get_ref().clone());
            kinds.push((first.name.span(), StepKind::Branches(names.collect())));
            if file.concurrency.is_some() || file.rate.is_some() || file.permit.is_some() {
                let help = "put `concurrency`, `rate` or `permit` on each branch that needs it";
                self.report(file.name.span(), "a limit here would not hold for the branches", help);
            }
        }
        if kinds.len() != 1 {
            let fault = if kinds.is_empty() { "does nothing" } else { "does more than one thing" };
            let help = "give it exactly one of: run, python, sql, http, approval, action, branch";
            self.report(file.name.span(), &format!("step `{}` {fault}", file.name), help);
        }
        kinds.pop()
    }

    /// The key of the env that the callback's body goes under.
    pub(super) fn callback(&mut self, file: &StepFile, kind: &StepKind) -> Option<String> {
        let Some(field) = &file.callback else {
            if let Some(span) = url_use(file) {
                let help = r#"add callback = "reply" to the step"#;
                self.report(span, "only a step with `callback` has a callback_url", help);
            }
            return None;
        };
        if matches!(kind, StepKind::Approval(_) | StepKind::Branches(_)) {
            let help = "put `callback` on a step of its own, which passes `callback_url` on";
            self.report(field.span(), "this step waits for something else already", help);
        }
        if let StepKind::Http(call) = kind {
            let sends_item = call.body.is_none() && call.has_body();
            if !sends_item && url_use(file).is_none() {
                let help = "put {callback_url} in its body, its URL or a header";
                self.report(field.span(), "the request does not say where to call back", help);
            }
        }
        Some(self.plain_name(field))
    }

    /// Whether it has `input = ["children"]`.
    pub(super) fn takes_children(&mut self, file: &StepFile, kind: &StepKind) -> bool {
        let has_input = match kind {
            StepKind::Run { .. } | StepKind::Resident { .. } | StepKind::Python { .. } => true,
            StepKind::Http(call) => call.body.is_none() && call.has_body(),
            _ => false,
        };
        for name in &file.input {
            if !INPUTS.contains(&name.get_ref().as_str()) {
                let help = suggestion(name.get_ref(), INPUTS);
                self.report(name.span(), &format!("there is no input `{name}`"), &help);
            } else if !has_input {
                let cause =
                    "`input` belongs to a `run` or `python` step, or one that posts the item";
                self.report(name.span(), cause, "SQL and Rust read the view stepwell.children");
            }
        }
        !file.input.is_empty()
    }
}

/// The command or request that has `{callback_url}` filled in, if any.
fn url_use(file: &StepFile) -> Option<Range<usize>> {
    let run = file.run.as_ref().map(|run| (run.span(), run.get_ref().to_string()));
    let http = file.http.as_ref().map(|http| {
        let call = http.get_ref();
        (http.span(), format!("{} {:?} {:?}", call.url, call.headers, call.body))
    });
    let (span, text) = run.or(http)?;
    text.replace("{{", "").contains("{callback_url}").then_some(span)
}
