use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::engine::store::NewItem;

/// What comes after a step that went well. All of it commits together, or none of it does.
///
/// ```
/// use stepwell::{NewItem, Next};
///
/// let pages = (1..=3).map(|n| NewItem::new("page", format!("box-17/{n}")));
/// let next = Next::wait_for_children().with_children(pages).set("pages", 3);
/// ```
#[derive(Debug, Default)]
#[must_use]
pub struct Next {
    pub(crate) way: Way,
    pub(crate) outcome: Option<String>,
    pub(crate) is_outcome_optional: bool,
    pub(crate) patch: BTreeMap<String, Box<RawValue>>,
    pub(crate) children: Vec<NewItem>,
    pub(crate) message: Option<String>,
    pub(crate) output: Option<String>,
    pub(crate) despite_failures: bool,
    pub(crate) keeps_children: bool,
    pub(crate) defect: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) enum Way {
    #[default]
    On,
    Sleep(Duration),
    SleepUntil(DateTime<Utc>),
    Ask(Vec<String>),
    Callback,
    Wait {
        children: bool,
        items: Vec<(String, String)>,
    },
}

impl Next {
    fn by(way: Way) -> Self {
        Self { way, ..Self::default() }
    }

    /// Go on to the next state.
    pub fn go() -> Self {
        Self::default()
    }

    /// Go on to the state that the machine's `on` gives for `outcome`. If it gives none, the item
    /// fails.
    pub fn outcome(outcome: impl Into<String>) -> Self {
        Self::go().with_outcome(outcome)
    }

    /// Like [`Self::outcome`], for one that a machine need not act on, such as "skipped".
    /// Where `on` does not name it, the item goes on to the next state.
    pub fn optional_outcome(outcome: impl Into<String>) -> Self {
        Self { is_outcome_optional: true, ..Self::outcome(outcome) }
    }

    /// Run this step again after `delay`. It costs no retry.
    pub fn sleep(delay: Duration) -> Self {
        Self::by(Way::Sleep(delay))
    }

    /// Run this step again at `time`.
    pub fn sleep_until(time: DateTime<Utc>) -> Self {
        Self::by(Way::SleepUntil(time))
    }

    /// Wait until a person picks one of `choices` as the outcome.
    pub fn ask(choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::by(Way::Ask(choices.into_iter().map(Into::into).collect()))
    }

    /// Go on once every child is finished or cancelled.
    pub fn wait_for_children() -> Self {
        Self::by(Way::Wait { children: true, items: Vec::new() })
    }

    /// Go on once these items, as machine and key, are finished or cancelled. They need not exist
    /// yet.
    pub fn wait_for(
        items: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let items = items.into_iter().map(|(machine, key)| (machine.into(), key.into())).collect();
        Self::by(Way::Wait { children: false, items })
    }

    /// Lets the wait end although some of the items have failed.
    pub fn despite_failures(mut self) -> Self {
        self.despite_failures = true;
        self
    }

    /// Sets the outcome. After a wait for items, it applies when the wait ends.
    pub fn with_outcome(mut self, outcome: impl Into<String>) -> Self {
        self.outcome = Some(outcome.into());
        self
    }

    /// Sets one key of `env`.
    pub fn set(mut self, key: impl Into<String>, value: impl Serialize) -> Self {
        let key = key.into();
        match to_raw_value(&value) {
            Ok(value) => drop(self.patch.insert(key, value)),
            Err(error) => {
                self.defect = Some(format!("env.{key} cannot be written as JSON: {error}"))
            }
        }
        self
    }

    /// Sets a key of `env` for each field of `patch`.
    pub fn merge(mut self, patch: &impl Serialize) -> Self {
        match serde_json::to_string(patch).and_then(|text| serde_json::from_str(&text)) {
            Ok(mut fields) => self.patch.append(&mut fields),
            Err(error) => {
                self.defect = Some(format!("the patch to env is not a JSON object: {error}"))
            }
        }
        self
    }

    /// Creates children. One that exists already is found, not made twice. It runs again if it
    /// has new input, or if this item has been reset or given new input since the child started.
    pub fn with_children(mut self, children: impl IntoIterator<Item = NewItem>) -> Self {
        let known = self.children.len();
        self.children.extend(children);
        if self.children[known..].iter().any(|child| child.attachment.is_some()) {
            self.defect = Some("a child cannot have an attachment".into());
        }
        self
    }

    /// The children that it names run again only on new input of their own, even after a reset.
    pub fn keep_children(mut self) -> Self {
        self.keeps_children = true;
        self
    }

    /// Sets `status_message` until the next transition: why it was rejected, say.
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    /// Puts the answer of a branch, with its outcome, under the branch's name.
    pub(crate) fn under(mut self, name: &str) -> Self {
        if let Some(outcome) = self.outcome.clone() {
            self = self.set("outcome", outcome);
        }
        let answer = std::mem::take(&mut self.patch);
        self.set(name, answer)
    }

    /// Adds text for the history.
    pub fn with_output(mut self, output: impl Into<String>) -> Self {
        self.output = Some(output.into()).filter(|output| !output.is_empty());
        self
    }
}
