//! `[[watch]]`: a folder whose files become items.

use std::{ops::Range, path::PathBuf, time::Duration};

use glob::{MatchOptions, Pattern};

use super::{
    check::Validator,
    file::{StepFile, WatchFile},
};

const SETTLE_DEFAULT: Duration = Duration::from_secs(10);
/// What the env of a drop's item is given.
const FIELDS: [&str; 3] = ["path", "name", "version"];

/// A hot folder.
#[derive(Debug)]
#[non_exhaustive]
pub struct Watch {
    /// From the settings file's folder.
    pub path: PathBuf,
    /// How long something must stay the same before it is taken.
    pub settle: Duration,
    /// What each item's env starts with.
    pub env: toml::Table,
    pub(crate) path_span: Range<usize>,
    patterns: Vec<Pattern>,
}

impl Watch {
    /// Whether a file or folder of this name is wanted.
    pub fn wants(&self, name: &str) -> bool {
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let matches = |pattern: &Pattern| pattern.matches_with(name, any_case);
        self.patterns.is_empty() || self.patterns.iter().any(matches)
    }
}

impl Validator<'_> {
    pub(super) fn watch(&mut self, file: &WatchFile, steps: &[StepFile]) -> Watch {
        let branches = steps.iter().flat_map(|step| &step.branch).map(|branch| &branch.name);
        let callbacks = steps.iter().filter_map(|step| step.callback.as_ref());
        for name in file.env.keys().chain(branches).chain(callbacks) {
            if FIELDS.contains(&name.get_ref().as_str()) {
                let help = "[[watch]] puts `path`, `name` and `version` in the env; choose another";
                self.report(name.span(), &format!("the name `{name}` is taken"), help);
            }
        }
        if file.path.get_ref().trim().is_empty() || file.path.get_ref().contains('*') {
            let help = r#"write one such as path = "inbox", with pattern = "*.tif""#;
            self.report(file.path.span(), "`path` names one folder", help);
        }
        let mut patterns = Vec::new();
        if let Some(given) = &file.pattern {
            for text in given.get_ref().names() {
                match Pattern::new(text) {
                    Ok(pattern) if may_match(text) => patterns.push(pattern),
                    _ => {
                        let cause = format!("`{text}` is no pattern for a name in the folder");
                        let help = r#"write one such as "*.tif", or a list: ["*.tif", "*.jpg"]"#;
                        self.report(given.span(), &cause, help);
                    }
                }
            }
        }
        Watch {
            path: file.path.get_ref().into(),
            settle: file.settle.map_or(SETTLE_DEFAULT, |period| period.0),
            env: file.env.iter().map(|(key, value)| (key.to_string(), value.clone())).collect(),
            path_span: file.path.span(),
            patterns,
        }
    }
}

/// Hidden names are passed over.
fn may_match(pattern: &str) -> bool {
    !pattern.is_empty() && !pattern.starts_with('.') && !pattern.contains(['/', '{'])
}
