//! The admin set that a work is filed under, the collections that it is in, and its own members.

use std::collections::HashSet;

use serde::Serialize;
use stepwell::{StepError, StepResult};

use super::{
    rules::Rules,
    triples::{Description, short_id},
};

const SET: &str = "http://opaquenamespace.org/ns/set";
const PRIMARY_SET: &str = "http://opaquenamespace.org/ns/primarySet";
const CONTENTS: &str = "http://opaquenamespace.org/ns/contents";
const INSTITUTION: &str = "http://opaquenamespace.org/ns/contributingInstitution";

/// These never reach the attributes.
pub(super) const PREDICATES: [&str; 3] = [SET, PRIMARY_SET, CONTENTS];

#[derive(Serialize)]
pub(super) struct Membership {
    admin_set_id: String,
    collection_ids: Vec<String>,
    members: Vec<String>,
}

fn ids<'a>(uris: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    uris.map(short_id).filter(|id| seen.insert(*id)).map(Into::into).collect()
}

pub(super) fn of(description: &Description, model: &str, rules: &Rules) -> StepResult<Membership> {
    // A crosswalk may name other predicates for the two sets.
    let sets = |predicate: &str, property: &str| {
        let is_mapped = |other: &str| rules.mapping(model, other).is_some_and(|mapping| mapping.is_for(property));
        let statements =
            description.statements.iter().filter(|one| one.predicate == predicate || is_mapped(&one.predicate));
        ids(statements.filter_map(|one| one.own_text()))
    };
    let institutions: Vec<&str> = description.values(INSTITUTION).collect();
    let admin_set_id = match sets(PRIMARY_SET, "primary_set").first() {
        Some(set) => rules.admin_set_of_set(set).ok_or_else(|| {
            format!("the primary set `{set}` is not in primary_set_crosswalk of crosswalk_admin_sets.yml")
        }),
        None => rules.admin_set_of_institutions(&institutions).ok_or_else(|| match institutions.first() {
            Some(uri) => format!("the institution <{uri}> is not in institution_crosswalk of crosswalk_admin_sets.yml"),
            None => "it has neither a primary set nor a contributing institution to choose an admin set by".into(),
        }),
    };
    Ok(Membership {
        admin_set_id: admin_set_id.map_err(StepError::permanent)?.into(),
        collection_ids: sets(SET, "set"),
        members: ids(description.values(CONTENTS)),
    })
}
