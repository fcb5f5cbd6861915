//! What a person should know about a work that is finished all the same: all that did not arrive.

use std::collections::HashSet;

use serde_json::Value;
use stepwell::text::counted;

use super::{
    members::{Child, named},
    source::Env,
};
use crate::pipelines::work::{
    formats::{
        crosswalk::texts,
        defect::{Defect, listed},
        omissions::LISTED_MAX,
    },
    shared::Migration,
    tables::ledger::Entry,
};

pub(crate) fn of(
    migration: &Migration,
    env: &Env,
    entry: &Entry,
    linked: &[Child],
) -> Option<String> {
    let linked: HashSet<&String> = linked.iter().map(|child| &child.pid).collect();
    let members = entry.record.iter().flat_map(|record| &record.members);
    let (left_out, rejected): (Vec<&String>, Vec<_>) = members
        .filter(|pid| !linked.contains(pid))
        .partition(|pid| env.left_out.iter().flatten().any(|one| one == *pid));
    let dropped = dropped(migration, env);
    let remarks = [
        (!rejected.is_empty())
            .then(|| format!("it lacks members that were rejected: {}", named(rejected))),
        (!left_out.is_empty())
            .then(|| format!("it lacks members that were left out: {}", named(left_out))),
        of_namesakes(entry),
        files_left_behind(env.not_migrated.as_deref().unwrap_or_default()),
        (!dropped.is_empty()).then(|| {
            format!("its description was not taken whole: {}", listed(&dropped, "omission"))
        }),
    ];
    remarks.into_iter().flatten().reduce(|all, one| format!("{all}; {one}"))
}

pub(crate) fn of_namesakes(entry: &Entry) -> Option<String> {
    let namesakes = texts(&entry.notes["namesakes"]);
    (!namesakes.is_empty())
        .then(|| format!("another source has a work with this pid there: {}", named(&namesakes)))
}

fn files_left_behind(paths: &[String]) -> Option<String> {
    let at_least = if paths.len() == LISTED_MAX { "at least " } else { "" };
    let count = counted(paths.len(), "file");
    let names =
        paths.iter().take(LISTED_MAX / 2).cloned().reduce(|all, one| format!("{all}, {one}"))?;
    Some(format!(
        "keep its bag: {at_least}{count} of no known kind stayed behind, such as {names:.4000}"
    ))
}

/// Every value of the description that does not reach the repository, with the reason.
pub(crate) fn dropped(migration: &Migration, env: &Env) -> Vec<Defect> {
    let text = |value: &Value| texts(value).join(", ");
    let entries = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut dropped = Vec::new();
    for entry in entries(&env.skipped) {
        dropped.push(Defect::quoting(text(&entry["cause"]), &text(&entry["value"])));
    }
    for entry in entries(&env.info) {
        dropped.push(match entry.get("replaced") {
            Some(value) => {
                let property = text(&entry["property"]);
                Defect::quoting(
                    format!("`{property}` takes one value, and has another"),
                    &text(value),
                )
            }
            None => {
                let predicate = text(&entry["predicate"]);
                Defect::quoting(
                    format!("the rules give <{predicate}> no place"),
                    &text(&entry["value"]),
                )
            }
        });
    }
    // These are not quoted: a site may ignore a predicate because its values are private.
    for (predicate, count) in env.ignored.as_object().into_iter().flatten() {
        let count = counted(count.as_u64().unwrap_or(1), "value");
        dropped.push(Defect::new(format!("the rules ignore <{predicate}>"), count));
    }
    if let Some(attributes) = env.attributes.as_ref().filter(|_| migration.hyrax.is_some()) {
        dropped.extend(
            migration.hyrax_mapping.dropped(env.model.as_deref().unwrap_or_default(), attributes),
        );
    }
    dropped
}
