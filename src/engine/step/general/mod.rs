//! The steps that a machine file can use without any Rust.

mod body;
mod echo;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod http;
mod python;
mod reply;
pub(crate) mod resident;
mod run;
pub(crate) mod sql;
pub(crate) mod stand_in;
mod template;
mod transcript;

use serde::de::IgnoredAny;

use super::{Action, Item, Next};
use crate::engine::{
    machine::{Step, StepKind},
    settings::Settings,
    store::NewItem,
};
use resident::{Launch, Program};
pub(crate) use run::{located, missing as program_missing};
pub(crate) use template::Template;

/// What is wrong with a step, and what to do about it.
pub(crate) type Defect = (String, String);

/// `registered` finds the code of an `action`.
pub(crate) fn action(
    step: &Step,
    settings: &Settings,
    registered: impl FnOnce(&str, &toml::Table) -> Result<Action, Defect>,
) -> Result<Action, Defect> {
    let outcomes = step.on.keys().cloned().collect();
    let resident = |launch, passed: &[String], batch| {
        Ok(resident::action(
            Program { launch, passed: passed.into(), most: step.processes },
            step,
            batch,
        ))
    };
    match &step.kind {
        StepKind::Run { words, pass_env } => run::action(words, pass_env, outcomes),
        StepKind::Resident { words, pass_env, batch } => {
            resident(run::resident_launch(words)?, pass_env, *batch)
        }
        StepKind::Python { function, pass_env, batch } => {
            resident(Launch::Python(python::Function::new(function, settings)?), pass_env, *batch)
        }
        StepKind::Sql(statement) => sql::action(statement, outcomes),
        StepKind::Http(call) => http::action(call, outcomes),
        StepKind::Approval(choices) => {
            let choices = choices.clone();
            let question = step.question.clone();
            Ok(Action::new(move |_, _: Item<IgnoredAny>| {
                let next = Next::ask(choices.clone());
                std::future::ready(Ok(question.iter().fold(next, Next::with_message)))
            }))
        }
        StepKind::Branches(names) => Ok(branches(names.clone())),
        StepKind::Action { name, with } => registered(name, with),
    }
}

/// Each branch is a child with the item's key and env.
fn branches(names: Vec<String>) -> Action {
    Action::new(move |_, item: template::PlainItem| {
        let child = |name| NewItem {
            env: Some(item.env.clone()),
            ..NewItem::new(format!("{}.{name}", item.machine), &item.key)
        };
        std::future::ready(Ok(Next::wait_for_children().with_children(names.iter().map(child))))
    })
}

/// The environment variables that a step takes its secrets from.
pub(crate) fn secret_variables(kind: &StepKind) -> Vec<String> {
    match kind {
        StepKind::Http(call) => {
            let texts = call.headers.values().chain([&call.url]).map(String::as_str);
            texts
                .chain(call.body.iter().flat_map(body::texts))
                .flat_map(|text| Template::with_variables(text).variables())
                .collect()
        }
        StepKind::Run { pass_env, .. }
        | StepKind::Resident { pass_env, .. }
        | StepKind::Python { pass_env, .. } => pass_env.clone(),
        StepKind::Sql(_)
        | StepKind::Approval(_)
        | StepKind::Branches(_)
        | StepKind::Action { .. } => Vec::new(),
    }
}

/// How far to go in finding what a host lacks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scrutiny {
    Files,
    /// Python functions are imported too, which may load a model.
    Imports,
}

/// What a step needs and this host lacks. Blocks.
pub(crate) fn missing(kind: &StepKind, settings: &Settings, scrutiny: Scrutiny) -> Option<Defect> {
    let base_dir = &settings.base_dir;
    match kind {
        StepKind::Run { words, .. } | StepKind::Resident { words, .. } => {
            return program_missing(words.first()?, base_dir);
        }
        StepKind::Python { function, pass_env, .. } => {
            let function = python::Function::new(function, settings).ok()?;
            return function.interpreter_missing(base_dir).or_else(|| match scrutiny {
                Scrutiny::Files => None,
                Scrutiny::Imports => function.import_defect(base_dir, pass_env),
            });
        }
        _ => {}
    }
    let unset =
        secret_variables(kind).into_iter().find(|name| template::variable(name).is_err())?;
    Some((
        format!("the environment variable {unset} is not set"),
        "set it where the worker starts".into(),
    ))
}

pub(crate) fn noop() -> Action {
    let mut action = Action::new(|_, _: Item<IgnoredAny>| async { Ok(Next::go()) });
    action.may_log = false;
    action
}
