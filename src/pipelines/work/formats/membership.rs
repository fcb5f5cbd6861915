//! The admin set that a work is filed under, the collections that it is in, and its own members.

use std::collections::HashSet;

use serde::Serialize;

use super::{
    defect::Defect,
    export::PID_BYTES_MAX,
    ruling::Ruling,
    triples::{Description, short_id},
};

#[derive(Clone, Default, Serialize)]
pub(crate) struct Membership {
    pub admin_set_id: String,
    pub collection_ids: Vec<String>,
    pub members: Vec<String>,
}

fn distinct<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    ids.filter(|id| seen.insert(*id)).map(Into::into).collect()
}

/// A crosswalk may name other predicates for the two sets, by mapping them to `property`.
fn values<'a>(
    description: &'a Description,
    ruling: &Ruling,
    predicates: &[String],
    property: Option<&str>,
) -> Vec<&'a str> {
    let is_mapped = |other: &str| {
        let mapping = ruling.rules.mapping(ruling.model, other);
        mapping.zip(property).is_some_and(|(mapping, property)| mapping.is_for(property))
    };
    let statements = description.statements.iter();
    let statements =
        statements.filter(|one| predicates.contains(&one.predicate) || is_mapped(&one.predicate));
    statements.filter_map(|one| one.own_text()).collect()
}

/// Only the first counts.
pub(crate) fn primary_sets(description: &Description, ruling: &Ruling) -> Vec<String> {
    let uris =
        values(description, ruling, &ruling.policy.primary_set_predicates, Some("primary_set"));
    distinct(uris.into_iter().map(short_id))
}

pub(crate) fn of(description: &Description, ruling: &Ruling) -> (Membership, Vec<Defect>) {
    let Ruling { rules, policy, .. } = ruling;
    let values = |predicates, property| values(description, ruling, predicates, property);
    let institutions = values(&policy.institution_predicates, None);
    let fixed = policy.admin_set.as_ref().or(description.admin_set.as_ref());
    let admin_set_id = match (fixed, primary_sets(description, ruling).first()) {
        (Some(fixed), _) => Ok(fixed.as_str()),
        (None, Some(set)) => rules.admin_set_of_set(set).ok_or_else(|| {
            format!(
                "the primary set `{set}` is not in primary_set_crosswalk of \
                crosswalk_admin_sets.yml"
            )
        }),
        (None, None) => rules.admin_set_of_institutions(&institutions).ok_or_else(|| {
            match institutions.first() {
                Some(uri) => format!(
                    "the institution <{uri}> is not in institution_crosswalk of \
                crosswalk_admin_sets.yml"
                ),
                None => "it has neither a primary set nor a contributing institution to choose an \
                admin set by"
                    .into(),
            }
        }),
    };
    let mut causes: Vec<String> = admin_set_id.clone().err().into_iter().collect();
    let sets = values(&policy.collection_predicates, Some("set")).into_iter().map(short_id);
    let collections =
        sets.chain(description.collections.iter().map(String::as_str)).filter_map(|set| {
            // An export names each collection by its id already.
            let id = policy.collection_ids.as_ref().map_or(Some(set), |ids| {
                ids.get(set).or_else(|| ids.values().find(|id| *id == set)).map(String::as_str)
            });
            if id.is_none() {
                causes.push(format!("the set `{set}` is not in the settings' collection_ids"));
            }
            id.filter(|id| !id.is_empty())
        });
    let members = values(&policy.member_predicates, None).into_iter().map(short_id);
    let membership = Membership {
        admin_set_id: admin_set_id.unwrap_or_default().into(),
        collection_ids: distinct(collections),
        members: distinct(members.chain(description.members.iter().map(String::as_str))),
    };
    if membership.members.iter().any(|pid| pid.is_empty() || pid.len() > PID_BYTES_MAX) {
        causes.push(format!(
            "one of its members cannot be a work, since a pid has 1 to {PID_BYTES_MAX} bytes"
        ));
    }
    (membership, causes.into_iter().map(|cause| Defect::new(cause, "")).collect())
}
