//! `[[watch]]`: a folder whose files become items.

use std::{path::PathBuf, time::Duration};

use glob::{MatchOptions, Pattern};

use super::{check::Validator, file::WatchFile};

const SETTLE_DEFAULT: Duration = Duration::from_secs(10);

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
    pub(super) fn watch(&mut self, file: &WatchFile) -> Watch {
        if file.path.get_ref().trim().is_empty() || file.path.get_ref().contains('*') {
            let help = r#"write one such as path = "inbox", with pattern = "*.tif""#;
            self.report(file.path.span(), "`path` names one folder", help);
        }
        let mut patterns = Vec::new();
        if let Some(given) = &file.pattern {
            for text in given.get_ref().names() {
                match Pattern::new(text) {
                    Ok(pattern) if !text.is_empty() && !text.contains(['/', '{']) => {
                        patterns.push(pattern);
                    }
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
            env: file.env.clone(),
            patterns,
        }
    }
}
