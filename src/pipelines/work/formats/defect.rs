//! What is wrong with a work, in a form that can be counted over a batch.

use std::{collections::HashSet, fmt};

use stepwell::{StepError, StepResult};

const SHOWN_MAX: usize = 50;

/// One thing that keeps a work from its repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Defect {
    /// The same for every work that has it.
    pub cause: String,
    /// What is particular to this work, such as the value. May be empty.
    pub detail: String,
}

impl Defect {
    /// A defect with these parts.
    pub fn new(cause: impl Into<String>, detail: impl fmt::Display) -> Self {
        Self { cause: cause.into(), detail: detail.to_string() }
    }

    pub(crate) fn quoting(cause: impl Into<String>, value: &str) -> Self {
        Self::new(cause, format!("\"{value:.200}\""))
    }

    pub(crate) fn missing(field: &str) -> Self {
        Self::new(format!("the required field `{field}` has no value"), "")
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.detail.is_empty() {
            f.write_str(&self.cause)
        } else {
            write!(f, "{}: {}", self.cause, self.detail)
        }
    }
}

/// Several, each once, as one text.
pub(crate) fn listed(all: &[impl ToString], noun: &str) -> String {
    let mut seen = HashSet::new();
    let mut all: Vec<String> =
        all.iter().map(ToString::to_string).filter(|one| seen.insert(one.clone())).collect();
    let count = all.len();
    if count > SHOWN_MAX {
        all.splice(SHOWN_MAX.., ["…".into()]);
    }
    if count == 1 { all.concat() } else { format!("{count} {noun}s:\n- {}", all.join("\n- ")) }
}

/// One permanent error that lists every defect, so that a single round of fixes is enough.
#[track_caller]
pub(crate) fn refusal(defects: Vec<Defect>) -> StepError {
    StepError::permanent(listed(&defects, "defect"))
}

#[track_caller]
pub(crate) fn refuse(defects: Vec<Defect>) -> StepResult<()> {
    if defects.is_empty() { Ok(()) } else { Err(refusal(defects)) }
}
