//! What one row says of its document.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use stepwell::text::plain;
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::{columns::Column, dates::Dates};

const SOURCE_TYPES: &str = "pdf doc image presentation spreadsheet email html note database xml \
    video vcard chat audio multiple";
const YES: [&str; 7] = ["true", "ja", "yes", "1", "y", "j", "waar"];
const NO: [&str; 12] =
    ["", "false", "nee", "no", "0", "n", "onwaar", "-", "nvt", "n.v.t.", "n.v.t", "n/a"];
/// As in `Artikel 5.1 lid 2 sub e Woo`.
const AROUND_GROUNDS: [&str; 8] = ["", "art", "artikel", "lid", "onder", "sub", "wob", "woo"];
const LETTERED_GROUNDS: [(&str, &str); 4] =
    [("5.1.1", "abcde"), ("5.1.2", "abcdefghi"), ("10.1", "abcd"), ("10.2", "abcdeg")];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    Public,
    PartialPublic,
    AlreadyPublic,
    NotPublic,
}

impl Judgement {
    pub const ALL: [Self; 4] =
        [Self::Public, Self::PartialPublic, Self::AlreadyPublic, Self::NotPublic];

    /// As it is stored.
    pub fn code(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::PartialPublic => "partial_public",
            Self::AlreadyPublic => "already_public",
            Self::NotPublic => "not_public",
        }
    }

    pub fn named(text: &str) -> Option<Self> {
        let text = text.nfkc().collect::<String>().to_lowercase();
        let words = text.trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ");
        Self::ALL.into_iter().find(|one| one.name() == words)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "openbaar",
            Self::PartialPublic => "deels openbaar",
            Self::AlreadyPublic => "reeds openbaar",
            Self::NotPublic => "niet openbaar",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub id: String,
    /// Or its publication context.
    pub matter: String,
    pub name: String,
    pub judgement: Judgement,
    pub suspended: bool,
    pub grounds: Vec<String>,
    pub date: Option<NaiveDate>,
    pub family: Option<u64>,
    pub thread: Option<u64>,
    pub source_type: String,
    pub cases: BTreeSet<String>,
    pub links: Vec<String>,
    pub remark: String,
    /// Document numbers, once all rows are read.
    pub refers_to: Vec<String>,
}

impl Facts {
    /// With nothing else known.
    pub fn new(name: String, judgement: Judgement) -> Self {
        Self {
            id: String::new(),
            matter: String::new(),
            name,
            judgement,
            suspended: false,
            grounds: Vec::new(),
            date: None,
            family: None,
            thread: None,
            source_type: "unknown".into(),
            cases: BTreeSet::new(),
            links: Vec::new(),
            remark: String::new(),
            refers_to: Vec::new(),
        }
    }

    /// Why its file may not be published.
    pub fn why_closed(&self) -> Option<&'static str> {
        match self.judgement {
            Judgement::Public | Judgement::PartialPublic => self.suspended.then_some("suspended"),
            closed => Some(closed.name()),
        }
    }

    /// Whether it is closed for what its file says, and not as the copy of another document.
    pub fn is_withheld(&self) -> bool {
        let is_copy = self.grounds.iter().any(|ground| ground.to_lowercase().contains("dubbel"));
        self.suspended || (self.judgement == Judgement::NotPublic && !is_copy)
    }
}

/// One row's cells, and what has been found wrong with them.
pub(super) struct Reading<'a> {
    pub cells: BTreeMap<Column, &'a str>,
    pub errors: Vec<String>,
}

pub(super) fn is_yes(text: &str) -> bool {
    YES.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn is_no(text: &str) -> bool {
    NO.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn is_made_of(text: &str, most: usize, marks: &str) -> bool {
    (1..=most).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn split<'a>(text: &'a str, separators: &'a [char]) -> impl Iterator<Item = String> + 'a {
    text.split(separators).map(str::trim).filter(|part| !part.is_empty()).map(plain)
}

/// In its usual spelling.
pub fn ground(code: String) -> String {
    let lower = code.to_lowercase();
    let words = lower.split([' ', '.', ',']).filter(|word| !AROUND_GROUNDS.contains(word));
    let bare = Vec::from_iter(words).join(".");
    let is_known = |(article, letters): &(&str, &str)| {
        let letter = bare.strip_prefix(article)?.trim_start_matches('.');
        (letter.len() == 1 && letters.contains(letter)).then(|| format!("{article}{letter}"))
    };
    LETTERED_GROUNDS.iter().find_map(is_known).unwrap_or(code)
}

fn source_type(text: &str) -> &'static str {
    match text.to_lowercase().as_str() {
        "word processing"
        | "application/vnd.openxmlformats-officedocument"
        | "application/rms.encrypted.ms-office" => "doc",
        "application/msonenote" => "note",
        "application/x-sqlite3" => "database",
        "chatbericht" => "chat",
        other => SOURCE_TYPES.split(' ').find(|known| *known == other).unwrap_or("unknown"),
    }
}

impl<'a> Reading<'a> {
    pub fn text(&self, column: Column) -> &'a str {
        self.cells.get(&column).copied().unwrap_or_default()
    }

    fn require(&mut self, holds: bool, error: impl FnOnce() -> String) {
        self.errors.extend((!holds).then(error));
    }

    fn whole_number(&mut self, column: Column, what: &str) -> Option<u64> {
        let text = self.text(column);
        let number = text.parse().ok().filter(|number| (1..1 << 63).contains(number));
        self.require(text.is_empty() || number.is_some(), || {
            format!("the {what} {text:.40?} is not a whole number from 1 up")
        });
        number
    }

    /// A word that is not known is refused: taken as "no", it would publish the document.
    fn suspended(&mut self) -> bool {
        let text = self.text(Column::Suspended);
        self.require(is_yes(text) || is_no(text), || {
            format!("Opgeschort is {text:.40?}; write ja or nee")
        });
        is_yes(text)
    }

    fn links_and_remark(&mut self) -> (Vec<String>, String) {
        let mut links = self.text(Column::Links);
        let mut remark = self.text(Column::Remark);
        if links.is_empty() && remark.starts_with("http") {
            std::mem::swap(&mut links, &mut remark);
        }
        self.require(remark.chars().count() <= 1000, || {
            "the remark has more than 1,000 characters".into()
        });
        let link = |text: String| {
            let is_web =
                |url: &Url| ["http", "https"].contains(&url.scheme()) && text.len() <= 2048;
            self.require(Url::parse(&text).is_ok_and(|url| is_web(&url)), || {
                format!(
                    "the link {text:.80?} is not an http or https address of at most 2,048 \
                    characters"
                )
            });
            text.replace(' ', "%20")
        };
        (split(links, &['|']).map(link).collect(), plain(remark))
    }

    fn number(&mut self, prefix: &str, id: &str) -> (String, &'a str) {
        self.require(is_made_of(id, 170, ".-"), || match id {
            "" => "the ID is empty".into(),
            _ => format!(
                "the ID {id:.40?} may have only letters without accents, digits, `.` and `-`, \
                 and at most 170"
            ),
        });
        let (number, matter) = match (self.text(Column::Matter), self.text(Column::Context)) {
            ("", context) => (format!("{context}-{id}"), context),
            (matter, context) => {
                self.require(context.is_empty(), || {
                    "it has both a Matter and a Publicatiecontext; keep one".into()
                });
                (format!("{prefix}-{matter}-{id}"), matter)
            }
        };
        self.require(is_made_of(matter, 255, "-._~"), || match matter {
            "" => "it has neither a Matter nor a Publicatiecontext".into(),
            _ => format!(
                "the matter or context {matter:.40?} may have only letters without accents, \
                 digits and `-._~`"
            ),
        });
        self.require(number.len() <= 255, || {
            "its document number would have more than 255 characters".into()
        });
        (number, matter)
    }

    /// With its document number. They mean something only if no error was added.
    pub fn facts(&mut self, prefix: &str, dates: &Dates) -> (String, Facts) {
        let id = self.text(Column::Id).to_lowercase();
        let (number, matter) = self.number(prefix, &id);
        let name = self.text(Column::Name);
        let date = self.text(Column::Date);
        self.require(name.len() <= 500, || "the name has more than 500 bytes".into());
        let cases: BTreeSet<String> = split(self.text(Column::Cases), &[',', ';']).collect();
        for case in &cases {
            self.require(is_made_of(case, 255, " -.()"), || {
                format!(
                    "the case number {case:.40?} may have only letters without accents, digits, \
                     spaces and `-.()`"
                )
            });
        }
        let (links, remark) = self.links_and_remark();
        let facts = Facts {
            name: if name.is_empty() { format!("{number}.pdf") } else { plain(name) },
            judgement: Judgement::named(self.text(Column::Judgement))
                .unwrap_or(Judgement::NotPublic),
            suspended: self.suspended(),
            grounds: split(self.text(Column::Grounds), &[';']).map(ground).collect(),
            date: Some(date)
                .filter(|date| !date.is_empty())
                .and_then(|date| dates.read(date).map_err(|error| self.errors.push(error)).ok()),
            family: self.whole_number(Column::Family, "family"),
            thread: self.whole_number(Column::Thread, "thread"),
            source_type: source_type(self.text(Column::SourceType)).into(),
            refers_to: split(self.text(Column::RefersTo), &[';']).collect(),
            matter: matter.into(),
            id,
            cases,
            links,
            remark,
        };
        (number, facts)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_ground_gets_its_usual_spelling() {
        for typed in ["5.1.2.E", "5.1.2 e", "Artikel 5.1 lid 2 sub e", "art. 5.1.2e Woo"] {
            assert_eq!(super::ground(typed.into()), "5.1.2e");
        }
        assert_eq!(super::ground("buiten verzoek".into()), "buiten verzoek");
    }
}
