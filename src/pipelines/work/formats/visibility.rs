//! Who may see a work, and until when.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

pub(crate) const OPEN: &str = "open";
pub(crate) const AUTHENTICATED: &str = "authenticated";
pub(crate) const RESTRICTED: &str = "restricted";

/// Who may see a work, in Hyrax's terms.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Visibility {
    /// `open`, `restricted`, `embargo`, or a site's own value.
    pub visibility: String,
    /// Present when `visibility` is `embargo`.
    #[serde(flatten)]
    pub embargo: Option<Embargo>,
}

impl Visibility {
    pub(crate) fn plain(visibility: &str) -> Self {
        Self { visibility: visibility.into(), embargo: None }
    }

    pub(crate) fn embargo(until: NaiveDate, then: &str) -> Self {
        let embargo = Embargo {
            embargo_release_date: until,
            visibility_during_embargo: RESTRICTED.into(),
            visibility_after_embargo: then.into(),
        };
        Self { visibility: "embargo".into(), embargo: Some(embargo) }
    }

    /// Whether anyone may see it now.
    pub fn is_public(&self) -> bool {
        self.visibility == OPEN
    }

    pub(crate) fn is_ever_public(&self) -> bool {
        self.is_public()
            || self.embargo.as_ref().is_some_and(|embargo| embargo.visibility_after_embargo == OPEN)
    }
}

/// An embargo that has not ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Embargo {
    /// The first day without it.
    pub embargo_release_date: NaiveDate,
    /// Always `restricted`.
    pub visibility_during_embargo: String,
    /// What read access alone would give.
    pub visibility_after_embargo: String,
}
