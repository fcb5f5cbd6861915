//! Who may see a work, by its source's own word. Whatever cannot be read with certainty fails the
//! work: a guess could publish it.

use std::collections::BTreeSet;

use chrono::{NaiveDate, TimeDelta, Utc};
use stepwell::{StepError, StepResult};

use super::{
    access_words::{WORDS, is_embargo, letters, sounds_like_access},
    export::{Access, Audience, Export},
    ruling::Ruling,
    visibility::{OPEN, RESTRICTED, Visibility},
};
use crate::pipelines::work::settings::Policy;

/// The group whose visibility a source means by `open`.
const PUBLIC: &str = "public";

/// The latest date that has come everywhere on earth. An embargo lasts until its own has.
pub(crate) fn today_everywhere() -> NaiveDate {
    (Utc::now() - TimeDelta::hours(12)).date_naive()
}

/// The visibility, and the reason for it.
pub(crate) fn visibility(export: &dyn Export, ruling: &Ruling) -> StepResult<(Visibility, String)> {
    let Access { audience, release } = export.access()?;
    let (visibility, reason) = match audience {
        Audience::Unreviewed => (RESTRICTED, "it has not been reviewed".into()),
        Audience::Groups(groups) => of_groups(&groups, ruling.policy),
        Audience::Worded { mut words, remarks, fields, doubt } => {
            // A remark may narrow who sees a work, and never widen it.
            if of_words(&words, ruling.policy)?.0 != RESTRICTED {
                words.extend(remarks.into_iter().filter(|text| narrows(text, ruling.policy)));
            }
            let (visibility, reason) = of_words(&words, ruling.policy)?;
            let is_undated = release.is_none() && words.iter().any(|word| is_embargo(word));
            let undated = "it is under an embargo with no date; give it an embargo_release_date";
            let doubt = doubt
                .or_else(|| is_undated.then(|| undated.into()))
                .or_else(|| unread_access(&fields, ruling));
            if let Some(doubt) = doubt.filter(|_| visibility != RESTRICTED) {
                return Err(StepError::permanent(doubt));
            }
            (visibility, reason)
        }
    };
    Ok(match release.filter(|date| *date > today_everywhere() && visibility != RESTRICTED) {
        Some(date) => {
            (Visibility::embargo(date, visibility), format!("it is embargoed until {date}"))
        }
        None => (Visibility::plain(visibility), reason),
    })
}

fn of_groups<'a>(groups: &[String], policy: &'a Policy) -> (&'a str, String) {
    match policy.groups.iter().find(|group| groups.contains(&group.name)) {
        Some(group) => (&group.visibility, format!("the group {} may read it", group.name)),
        None => (RESTRICTED, format!("read access is only for: [{}]", groups.join(", "))),
    }
}

/// The site's own groups count first, so that its rules for `public` hold for every source.
fn meaning<'a>(word: &str, policy: &'a Policy) -> Option<&'a str> {
    let word = letters(word);
    let of_group = |name: &str| {
        let group = policy.groups.iter().find(|group| letters(&group.name) == name)?;
        Some(group.visibility.as_str())
    };
    let stock = WORDS.iter().find(|(_, words)| words.contains(&word.as_str()));
    let mut own = policy.groups.iter().map(|group| group.visibility.as_str());
    of_group(&word).or_else(|| match stock {
        Some((OPEN, _)) => of_group(PUBLIC).or(Some(OPEN)),
        Some((visibility, _)) => Some(visibility),
        None => own.find(|visibility| letters(visibility) == word),
    })
}

fn narrows(text: &str, policy: &Policy) -> bool {
    ![None, Some(OPEN), meaning(OPEN, policy)].contains(&meaning(text, policy))
}

fn of_words<'a>(words: &[String], policy: &'a Policy) -> StepResult<(&'a str, String)> {
    let understood = |word: &String| {
        meaning(word, policy).ok_or_else(|| {
            StepError::permanent(format!(
                "its access is {word:.100?}, which is not understood; write open, authenticated, \
                 restricted or embargo, or say what it means under [work.site] groups"
            ))
        })
    };
    let audiences = words.iter().filter(|word| !is_embargo(word));
    let meanings = audiences.map(understood).collect::<StepResult<BTreeSet<_>>>()?;
    let said = |visibility| Ok((visibility, format!("its source makes it {visibility}")));
    match Vec::from_iter(meanings)[..] {
        [] => Ok((
            policy.default_visibility.as_deref().unwrap_or(RESTRICTED),
            "its source says nothing about access".into(),
        )),
        [only] => said(only),
        ref several if several.contains(&RESTRICTED) => said(RESTRICTED),
        ref several => Err(StepError::permanent(format!(
            "its access is both {}; make them agree",
            several.join(" and ")
        ))),
    }
}

/// A mistyped `embargo_release_date` must not be passed over by `skip_unmapped`.
fn unread_access(fields: &[String], ruling: &Ruling) -> Option<String> {
    let is_unread = |predicate: &&String| {
        ruling.rules.mapping(ruling.model, predicate).is_none() && sounds_like_access(predicate)
    };
    fields.iter().find(is_unread).map(|name| {
        format!(
            "`{name:.100}` may say who can see it, and is not read; use `visibility` and \
             `embargo_release_date` for that, or map or ignore it in the crosswalk"
        )
    })
}

/// Whether the description restricts access. It is asked, not the attributes, from which a value
/// that did not fit may have been dropped.
pub(crate) fn has_restrictions(
    export: &dyn Export,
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
