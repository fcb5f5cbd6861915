//! Hydra's `rightsMetadata.xml`, and the date of an embargo.

use chrono::{Datelike, NaiveDate};
use roxmltree::{Document, Node};

use super::xml::{named, text_in};
use crate::pipelines::work::formats::triples::DC_TERMS;

pub(super) fn read_groups(rights: &Document<'_>) -> Result<Vec<String>, String> {
    if named(rights.root(), "group").next().is_none() {
        return Err("it gives no group any access, so the work's visibility is not known".into());
    }
    let is_read = |access: &Node<'_, '_>| {
        access.attribute("type").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("read"))
    };
    let groups =
        named(rights.root(), "access").filter(is_read).flat_map(|access| named(access, "group"));
    Ok(groups
        .filter(|group| !group.ancestors().any(|node| node.tag_name().name() == "human"))
        .map(text_in)
        .collect())
}

pub(super) fn embargo_date(rights: &Document<'_>) -> Result<Option<NaiveDate>, String> {
    if named(rights.root(), "lease").any(|lease| !text_in(lease).is_empty()) {
        return Err(
            "it has a lease, after which the work must close again, and leases are not migrated"
                .into(),
        );
    }
    let mut latest = None;
    for embargo in named(rights.root(), "embargo") {
        let dates: Vec<String> =
            named(embargo, "date").map(text_in).filter(|text| !text.is_empty()).collect();
        let has_attributes = embargo
            .descendants()
            .flat_map(|node| node.attributes())
            .any(|one| one.value().contains(char::is_numeric));
        let whole = Some(text_in(embargo))
            .filter(|text| dates.is_empty() && (has_attributes || !text.is_empty()));
        for text in dates.into_iter().chain(whole) {
            latest = latest.max(Some(date_in_embargo(&text)?));
        }
    }
    Ok(latest)
}

pub(super) fn date_in_embargo(text: &str) -> Result<NaiveDate, String> {
    let unclear = || format!("its embargo says \"{text:.100}\", which is not a date as YYYY-MM-DD");
    date_of(text).ok_or_else(unclear)
}

/// Whether a field is Dublin Core's `available`, by its URI or as a column.
pub(super) fn is_availability(predicate: &str) -> bool {
    ["available", "date_available"].contains(&predicate.trim_start_matches(DC_TERMS))
}

/// `None` for a date such as `Spring 1998`, which is over however it is read.
pub(super) fn available_from(text: &str) -> Result<Option<NaiveDate>, String> {
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() == 4);
    let latest = numbers.filter_map(|digits| digits.parse::<i32>().ok()).max();
    match date_in_embargo(text) {
        Err(_) if latest.is_some_and(|year| year < chrono::Utc::now().year()) => Ok(None),
        date => date.map(Some),
    }
}

/// `None` also where day and month could be either way round.
fn date_of(text: &str) -> Option<NaiveDate> {
    let day = text.split(['T', ' ']).next()?.trim_end_matches('Z').replace(['/', '.'], "-");
    let readings = ["%Y-%m-%d", "%m-%d-%Y", "%d-%m-%Y"]
        .into_iter()
        .flat_map(|format| NaiveDate::parse_from_str(&day, format));
    let mut dates = readings.filter(|date| date.year() >= 1000);
    let first = dates.next()?;
    dates.all(|other| other == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embargo_dates_are_read_unless_they_are_ambiguous() {
        for text in ["2099-01-31", "2099-01-31T00:00:00Z", "2099/1/31", "01/31/2099", "31.01.2099"]
        {
            assert_eq!(date_of(text), NaiveDate::from_ymd_opt(2099, 1, 31), "{text}");
        }
        for text in ["01/02/2099", "31-01-99", "2099", "until further notice", ""] {
            assert_eq!(date_of(text), None, "{text}");
        }
    }
}
