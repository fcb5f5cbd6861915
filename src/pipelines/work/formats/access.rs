//! Who may see a work, by the bag's own word. Whatever cannot be read with certainty fails the
//! work: a guess could publish it.

use chrono::{Datelike, NaiveDate, TimeDelta, Utc};
use roxmltree::{Document, Node};
use serde_json::Value;
use stepwell::StepResult;

use super::{
    export::{Export, RIGHTS, WORKFLOW},
    ruling::Ruling,
    visibility::{RESTRICTED, Visibility},
};
use crate::pipelines::work::settings::Policy;

/// `None` where the bag has no workflow file at all.
fn flag(export: &Export, name: &str) -> StepResult<Option<bool>> {
    let Some(flags) = export.yaml(WORKFLOW)? else {
        return match export.strangers().find(|path| path.to_lowercase().contains("workflow")) {
            Some(path) => Err(export.fault(
                WORKFLOW,
                format!("the bag has no such file, but it has {path}; correct that name"),
            )),
            None => Ok(None),
        };
    };
    let text = match flags.get(name) {
        None | Some(Value::Null) => "false".into(),
        Some(Value::String(text)) => text.trim().to_lowercase(),
        Some(other) => other.to_string(),
    };
    match text.as_str() {
        "true" | "yes" | "on" | "1" => Ok(Some(true)),
        "false" | "no" | "off" | "0" | "" => Ok(Some(false)),
        _ => Err(export
            .fault(WORKFLOW, format!("`{name}` is {text:.40}, which is neither true nor false"))),
    }
}

pub(crate) fn is_destroyed(export: &Export) -> StepResult<bool> {
    Ok(flag(export, "destroyed")? == Some(true))
}

/// The latest date that has come everywhere on earth. An embargo lasts until its own has.
pub(crate) fn today_everywhere() -> NaiveDate {
    (Utc::now() - TimeDelta::hours(12)).date_naive()
}

/// The visibility, and the reason for it.
pub(crate) fn visibility(export: &Export, policy: &Policy) -> StepResult<(Visibility, String)> {
    let (groups, release) =
        export.xml(RIGHTS, |rights| Ok((read_groups(rights)?, embargo_date(rights)?)))?;
    let by_group = policy
        .groups
        .iter()
        .find(|group| groups.contains(&group.name))
        .map(|group| (&group.name, &group.visibility));
    let today = today_everywhere();
    Ok(match (by_group, release.filter(|date| *date > today)) {
        _ if flag(export, "reviewed")? == Some(false) => {
            (Visibility::plain(RESTRICTED), "it has not been reviewed".into())
        }
        (None, _) => (
            Visibility::plain(RESTRICTED),
            format!("read access is only for: [{}]", groups.join(", ")),
        ),
        (Some((group, visibility)), None) => {
            (Visibility::plain(visibility), format!("the group {group} may read it"))
        }
        (Some((_, visibility)), Some(date)) => {
            (Visibility::embargo(date, visibility), format!("it is embargoed until {date}"))
        }
    })
}

/// Whether the description restricts access. It is asked, not the attributes, from which a value
/// that did not fit may have been dropped.
pub(crate) fn has_restrictions(
    export: &Export,
    Ruling { rules, policy, model, .. }: &Ruling,
) -> StepResult<bool> {
    let restricts = |predicate: &String| {
        let mapping = rules.mapping(model, predicate);
        mapping.is_some_and(|mapping| mapping.is_for("access_restrictions_attributes"))
            || (policy.restriction_predicates.contains(predicate)
                && !mapping.is_some_and(|mapping| mapping.ignore))
    };
    Ok(export.description()?.statements.iter().any(|statement| restricts(&statement.predicate)))
}

fn named<'a, 'input>(
    node: Node<'a, 'input>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'input>> {
    node.descendants().filter(move |node| node.tag_name().name().eq_ignore_ascii_case(name))
}

fn text_in(node: Node<'_, '_>) -> String {
    node.descendants()
        .filter(Node::is_text)
        .filter_map(|node| node.text())
        .collect::<String>()
        .trim()
        .to_owned()
}

fn read_groups(rights: &Document<'_>) -> Result<Vec<String>, String> {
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

fn embargo_date(rights: &Document<'_>) -> Result<Option<NaiveDate>, String> {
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
            let unclear =
                || format!("its embargo says \"{text:.100}\", which is not a date as YYYY-MM-DD");
            latest = latest.max(Some(date_of(&text).ok_or_else(unclear)?));
        }
    }
    Ok(latest)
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
