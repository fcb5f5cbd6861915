//! What a search may be narrowed to, as it is typed on the command line or in a form.

use chrono::{Months, NaiveDate};
use serde::{Deserialize, Serialize};
use stepwell::{Mistake, text::plain};

use crate::pipelines::dossier::formats::inventory::{self, Dates, Judgement};

/// Those of an inventory, and what a dossier has beside that.
pub(crate) const TYPES: [&str; 18] = [
    "decision",
    "attachment",
    "pdf",
    "doc",
    "email",
    "spreadsheet",
    "presentation",
    "image",
    "chat",
    "note",
    "html",
    "xml",
    "database",
    "vcard",
    "audio",
    "video",
    "multiple",
    "unknown",
];

/// One that is empty lets everything through.
#[derive(Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub(crate) struct Filters {
    /// Only in this dossier
    #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true)]
    pub dossier: String,
    /// Only documents of this day, month or year, or later
    #[arg(long, value_name = "DATE", default_value = "", hide_default_value = true)]
    pub from: String,
    /// Only documents of this day, month or year, or earlier
    #[arg(long, value_name = "DATE", default_value = "", hide_default_value = true)]
    pub to: String,
    /// Only documents of this type, such as pdf, doc, email or decision
    #[arg(long = "type", value_name = "TYPE", default_value = "", hide_default_value = true)]
    #[serde(rename = "type")]
    pub kind: String,
    /// Only documents with this judgement, such as "deels openbaar"
    #[arg(long, default_value = "", hide_default_value = true)]
    pub judgement: String,
    /// Only documents with this ground, such as 5.1.2e
    #[arg(long, default_value = "", hide_default_value = true)]
    pub ground: String,
}

/// In the spelling of the tables.
pub(super) struct Checked<'a> {
    pub dossier: Option<&'a str>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub kind: Option<String>,
    pub judgement: Option<String>,
    pub ground: Option<String>,
}

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

/// The first and the last day of a year, a month or a day.
fn days(text: &str) -> Result<[NaiveDate; 2], Mistake> {
    let read = |text: &str| Dates::of_column([].into_iter()).read(text);
    let period = |first: String, months| {
        let first = read(&first).ok()?;
        Some([first, first.checked_add_months(Months::new(months))?.pred_opt()?])
    };
    read(text).map(|day| [day; 2]).or_else(|cause| {
        let month = || period(format!("{text}-01"), 1).or_else(|| period(format!("1 {text}"), 1));
        month().or_else(|| period(format!("{text}-01-01"), 12)).ok_or_else(|| Mistake::new(cause))
    })
}

fn kind(text: &str) -> Result<String, Mistake> {
    let kind = text.to_lowercase();
    TYPES.contains(&&*kind).then_some(kind).ok_or_else(|| Mistake::unknown("type", text, TYPES))
}

fn judgement(text: &str) -> Result<String, Mistake> {
    let by_code = Judgement::ALL.into_iter().find(|one| one.code().eq_ignore_ascii_case(text));
    let found = by_code.or_else(|| Judgement::named(&text.replace(['_', '-'], " ")));
    let unknown = || Mistake::unknown("judgement", text, Judgement::ALL.map(Judgement::name));
    Ok(found.ok_or_else(unknown)?.code().into())
}

impl Filters {
    pub fn pairs(&self) -> [(&'static str, &str); 6] {
        [
            ("dossier", &self.dossier),
            ("from", &self.from),
            ("to", &self.to),
            ("type", &self.kind),
            ("judgement", &self.judgement),
            ("ground", &self.ground),
        ]
    }

    pub(super) fn checked(&self) -> Result<Checked<'_>, Mistake> {
        if let Some((name, _)) = self.pairs().iter().find(|(_, value)| plain(value) != *value) {
            return Err(Mistake::new(format!("the filter `{name}` has a control character")));
        }
        let day = |text, end: usize| {
            given(text).map(|text| Ok::<_, Mistake>(days(text)?[end].to_string())).transpose()
        };
        let from = day(&self.from, 0)?;
        let to = day(&self.to, 1)?;
        if to.is_some() && from > to {
            return Err(Mistake::new("the period ends before it begins"));
        }
        Ok(Checked {
            dossier: given(&self.dossier),
            from,
            to,
            kind: given(&self.kind).map(kind).transpose()?,
            judgement: given(&self.judgement).map(judgement).transpose()?,
            ground: given(&self.ground).map(|code| inventory::ground(code.into())),
        })
    }
}
