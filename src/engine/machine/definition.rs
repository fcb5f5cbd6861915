use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Duration};

use serde::Deserialize;

use super::{Rate, Schedule, Watch, check};
use crate::engine::mistake::{Mistake, Source, suggestion};

/// In `on`, the route of every outcome that has none of its own.
pub(super) const ANY_OUTCOME: &str = "*";

/// A checked machine: every state that it names exists and can be reached.
#[derive(Debug)]
#[non_exhaustive]
pub struct Machine {
    /// As in the `machine` column.
    pub name: String,
    /// A line for people.
    pub description: Option<String>,
    /// The fields of the env that name an item for people. If none, `title` or else `name` does.
    pub title: Vec<String>,
    /// In file order. A new item starts at the first.
    pub steps: Vec<Arc<Step>>,
    /// The states in which an item is finished.
    pub finals: Vec<String>,
    /// Whether a failed item keeps the later items of its group waiting.
    pub failed_holds_group: bool,
    /// How long finished and cancelled items stay. `None` is for ever.
    pub keep: Option<Duration>,
    /// People are alerted when an item waits at one of these states, or finishes in one.
    pub alert_on: Vec<String>,
    /// When items are submitted by the clock.
    pub schedules: Vec<Arc<Schedule>>,
    /// The folders whose files become items.
    pub watches: Vec<Arc<Watch>>,
    /// The step that a cancelled item goes on at.
    pub on_cancel: Option<String>,
    /// The machine of each of its branches.
    pub(crate) branches: Vec<Arc<Machine>>,
    pub(crate) source: Source,
}

/// One state of a machine, and the work done in it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Step {
    /// As in the `state` column.
    pub name: String,
    /// What it does.
    pub kind: StepKind,
    /// With one, the item then waits for a POST, whose body goes under this key of the env.
    pub callback: Option<String>,
    /// Whether it is handed its item's children.
    pub takes_children: bool,
    /// How many more attempts follow a first that failed.
    pub retries: u32,
    /// The longest that one attempt may take.
    pub timeout: Duration,
    /// The delay before the first retry. Each later one doubles.
    pub backoff: Duration,
    /// How many items may run it at once, across all workers.
    pub concurrency: Option<i32>,
    /// How many resident processes each worker may have for it.
    pub processes: Option<u16>,
    /// How often it may start, across all workers.
    pub rate: Option<Rate>,
    /// The named permit that each attempt takes first.
    pub permit: Option<String>,
    /// What a worker must have to run it, such as `gpu`.
    pub needs: Vec<String>,
    /// For an approval: what the person is asked.
    pub question: Option<String>,
    /// For an approval: the fields of the env that the person sees.
    pub show: Vec<String>,
    /// For an approval: the only fields of the env that a decision may set.
    pub edit: Vec<String>,
    /// The state that each outcome leads to. `*` stands for all others.
    pub on: BTreeMap<String, String>,
    /// The state that follows when there is no outcome.
    pub next: String,
    /// Where an item goes when it would otherwise fail.
    pub on_failure: Option<String>,
    /// Where an item goes once all that it waits for has ended, if some of that has failed.
    pub on_child_failure: Option<String>,
    /// The longest that an item may wait here.
    pub deadline: Option<Duration>,
    /// Where an item goes after its deadline.
    pub on_deadline: Option<String>,
    /// Earlier names, whose items move here.
    pub renamed_from: Vec<String>,
    pub(crate) kind_span: Range<usize>,
    pub(crate) permit_span: Range<usize>,
}

/// What a step does.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub enum StepKind {
    /// Starts a program.
    Run {
        /// Its path, then its arguments.
        words: Vec<String>,
        /// Environment variables that it gets although they would be withheld as secrets.
        pass_env: Vec<String>,
    },
    /// Sends the item, as a line, to a program that stays.
    Resident {
        /// Its path, then its arguments.
        words: Vec<String>,
        /// As for [`Self::Run`].
        pass_env: Vec<String>,
        /// With one, each line is a list of up to so many items.
        batch: Option<usize>,
    },
    /// Calls a Python function.
    Python {
        /// As in `steps:score`.
        function: String,
        /// As for [`Self::Run`].
        pass_env: Vec<String>,
        /// With one, the function gets a list of up to so many items.
        batch: Option<usize>,
    },
    /// Runs one statement in the transition's transaction.
    Sql(String),
    /// Sends the item to a URL.
    Http(HttpCall),
    /// Waits until a person picks one of these outcomes.
    Approval(Vec<String>),
    /// Runs the branches of these names at once.
    Branches(Vec<String>),
    /// Calls a step written in Rust.
    Action {
        /// The name it was registered under.
        name: String,
        /// Its parameters.
        with: toml::Table,
    },
}

/// The request of an `http` step, before the item's values are filled in.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { url = \"https://…\" }")]
#[non_exhaustive]
pub struct HttpCall {
    /// Where to send it.
    pub url: String,
    /// `POST` if left out.
    pub method: Option<String>,
    /// Headers to add.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// What to send in place of the item. Its strings may name the item's fields.
    pub body: Option<toml::Value>,
    /// Whether the reply is the step's answer, which can set any key, route and give orders.
    #[serde(default)]
    pub answer: bool,
}

impl HttpCall {
    /// Whether its method is one that sends a body.
    pub(crate) fn has_body(&self) -> bool {
        let method = self.method.as_deref().unwrap_or("POST");
        ["POST", "PUT", "PATCH"].iter().any(|known| method.eq_ignore_ascii_case(known))
    }
}

impl Machine {
    /// Reads and checks a machine file. `path` only names it in messages.
    pub fn parse(path: &str, text: &str) -> Result<Self, Mistake> {
        check::machine(Source { path: path.into(), text: text.into() })
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        &self.source.text
    }

    /// In place of a path, for a machine that a pipeline or a program brings.
    pub(crate) const BUILT_IN: &str = "built in";

    pub(crate) fn is_built_in(&self) -> bool {
        self.path() == Self::BUILT_IN
    }

    /// Where the file was read from.
    pub fn path(&self) -> &str {
        &self.source.path
    }

    /// The names of the steps, in file order.
    pub fn step_names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|step| step.name.as_str())
    }

    /// The steps, then the final states.
    pub fn states(&self) -> impl Iterator<Item = &str> {
        self.step_names().chain(self.finals.iter().map(String::as_str))
    }

    /// Whether an item in `state` is finished.
    pub fn is_final(&self, state: &str) -> bool {
        self.finals.iter().any(|name| name == state)
    }
}

impl Step {
    /// Whether a worker that has these things may run it. `*` stands for all things.
    pub fn runs_with(&self, has: &[String]) -> bool {
        let meets = |had: &str, need| had == "*" || had.eq_ignore_ascii_case(need);
        self.needs.iter().all(|need| has.iter().any(|had| meets(had.trim(), need)))
    }

    /// Whether its item needs more from the database than a claim brings.
    pub(crate) fn is_furnished(&self) -> bool {
        self.callback.is_some() || self.takes_children
    }

    /// The state that follows `outcome`. `None` if `on` does not name it.
    pub fn state_after(&self, outcome: Option<&str>) -> Option<&str> {
        let Some(outcome) = outcome else { return Some(&self.next) };
        self.on.get(outcome).or(self.on.get(ANY_OUTCOME)).map(String::as_str)
    }

    /// Why an item with this outcome cannot go on, and what to write.
    pub(crate) fn unrouted(&self, outcome: &str) -> String {
        let named = match self.on.is_empty() {
            true => "it has no `on`".into(),
            false => suggestion(outcome, self.on.keys().map(String::as_str)),
        };
        format!(
            "the step has no route for the outcome {outcome:.100?}: {named}\n\
             Add it to the step's `on`, or send all other outcomes on with \"*\" = \"{}\"",
            self.next
        )
    }

    fn state_after_choice(&self, choice: &str) -> &str {
        self.state_after(Some(choice)).unwrap_or(&self.next)
    }

    /// Each of `choices` with the state that it leads to.
    pub(crate) fn choices(&self, choices: &[String]) -> serde_json::Value {
        choices.iter().map(|choice| (choice, self.state_after_choice(choice))).collect()
    }

    /// A cause and advice, if several of `choices` have no route: a "no" would go the way of the
    /// "yes".
    pub(crate) fn choices_defect(&self, choices: &[String]) -> Option<(String, String)> {
        let is_unrouted = |choice: &&String| self.state_after(Some(choice)).is_none();
        let unrouted: Vec<&str> = choices.iter().filter(is_unrouted).map(String::as_str).collect();
        let [_, second, ..] = unrouted[..] else { return None };
        Some((
            format!("the choices {} would all lead to `{}`", unrouted.join(", "), self.next),
            format!(
                "only one may go without a route; name the others, as in on = {{ {second:?} = \
                 \"STATE\" }}"
            ),
        ))
    }

    /// Every way out, as a label and the state that it leads to.
    pub fn exits(&self) -> Vec<(Option<&str>, &str)> {
        let mut exits: Vec<(Option<&str>, &str)> = match &self.kind {
            StepKind::Approval(choices) => choices
                .iter()
                .map(|choice| (Some(choice.as_str()), self.state_after_choice(choice)))
                .collect(),
            _ => std::iter::once((None, self.next.as_str()))
                .chain(self.on.iter().map(|(outcome, to)| (Some(outcome.as_str()), to.as_str())))
                .collect(),
        };
        exits.extend(self.on_failure.as_deref().map(|to| (Some("failure"), to)));
        let on_child_failure = self.on_child_failure.as_deref();
        let is_apart = |_: &&str| {
            !matches!(self.kind, StepKind::Branches(_)) || self.on_child_failure != self.on_failure
        };
        exits.extend(on_child_failure.filter(is_apart).map(|to| (Some("child failure"), to)));
        exits.extend(self.on_deadline.as_deref().map(|to| (Some("deadline"), to)));
        exits
    }
}
