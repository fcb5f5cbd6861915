//! What an inspection finds.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use stepwell::text::{plain, shortened};

const FINDINGS_OF_KIND_MAX: usize = 500;
const TEXT_CHARS_MAX: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Kind {
    HiddenText,
    CoveredImage,
    Attachment,
    Comment,
    Metadata,
    EarlierVersion,
    TrackedChange,
    /// The file, or a part of it, could not be judged.
    NotInspected,
}

impl Kind {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub page: Option<u32>,
    /// Left, top, right and bottom, as parts of the page's width and height.
    pub area: Option<[f64; 4]>,
    /// Where or how it is hidden. It quotes nothing of the file.
    pub detail: String,
    /// What is hidden, if that is text.
    pub text: String,
}

impl Finding {
    pub fn new(kind: Kind, detail: impl Into<String>, text: &str) -> Self {
        let text = shortened(plain(text).trim(), TEXT_CHARS_MAX);
        Self { kind, page: None, area: None, detail: detail.into(), text }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// The pages on which there is typed text, and also a picture or outlines that may hold more.
    /// `None` if that is not known.
    pub pictured_pages: Option<BTreeSet<u32>>,
    /// What the file holds beside its pages, which no step reads. With no pages, it is why.
    pub unread: Option<String>,
    /// What its reader sees, if it is no PDF and no picture. A form feed ends a page.
    pub text: String,
    /// How many pages it has, if it is a picture.
    pub pictures: u32,
}

impl Report {
    pub fn not_inspected(cause: impl Into<String>) -> Self {
        Self {
            findings: vec![Finding::new(Kind::NotInspected, plain(&cause.into()), "")],
            ..Self::default()
        }
    }

    /// For a file that should have been read here.
    pub fn unreadable(cause: impl Into<String>) -> Self {
        let cause = plain(&cause.into());
        Self { unread: Some(cause.clone()), ..Self::not_inspected(cause) }
    }

    /// In the order of the pages, with no more of each kind than a person would read.
    pub fn tidied(mut self) -> Self {
        self.findings.sort_by_key(|finding| (finding.page, finding.kind));
        // Two readers may have found the same.
        let mut seen = HashSet::new();
        self.findings.retain(|finding| seen.insert(format!("{finding:?}")));
        let mut counts = BTreeMap::<Kind, usize>::new();
        self.findings.retain(|finding| {
            let count = counts.entry(finding.kind).or_default();
            *count += 1;
            *count <= FINDINGS_OF_KIND_MAX
        });
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_found_twice_is_told_once() {
        let cells =
            ["A2: Vos", "B2: Li"].map(|cell| Finding::new(Kind::HiddenText, "hidden", cell));
        let report =
            Report { findings: [cells.clone(), cells.clone()].concat(), ..Report::default() };
        assert_eq!(report.tidied().findings, cells);
    }
}
