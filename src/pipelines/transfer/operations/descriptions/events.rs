//! Events that did not come from Stepwell: the depositor's `premis.xml`, and those of a user's steps.

use std::{collections::HashMap, path::Path};

use chrono::{DateTime, SecondsFormat, Utc};
use roxmltree::Node;
use serde::Deserialize;
use stepwell::StepResult;

use super::Descriptions;
use crate::pipelines::transfer::formats::{
    tree,
    xml::{self, elements},
};

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Identifier {
    #[serde(rename = "identifierType")]
    pub kind: String,
    #[serde(rename = "identifier")]
    pub value: String,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Agent {
    pub identifier: Identifier,
    pub name: String,
    pub kind: String,
}

#[derive(Clone, Default)]
pub(crate) struct Event {
    pub identifier: Option<Identifier>,
    pub kind: String,
    pub at: String,
    pub detail: String,
    pub outcome: String,
    pub note: String,
    /// `None` for one that took place here.
    pub agents: Option<Vec<Agent>>,
}

impl Event {
    pub fn new(kind: &str, at: DateTime<Utc>, detail: &str, outcome: &str, note: &str) -> Self {
        Self {
            kind: kind.into(),
            at: at.to_rfc3339_opts(SecondsFormat::Secs, true),
            detail: detail.into(),
            outcome: outcome.into(),
            note: note.into(),
            ..Self::default()
        }
    }
}

/// Of all the elements of this name.
fn text(node: Node, name: &str) -> String {
    Vec::from_iter(elements(node, name).filter_map(|found| found.text()).map(str::trim)).join("\n")
}

/// `of` is such as `object` or `linkingEvent`.
fn identifiers(node: Node, of: &str) -> Vec<Identifier> {
    let name = format!("{of}Identifier");
    let read = |found| Identifier {
        kind: text(found, &format!("{name}Type")),
        value: text(found, &format!("{name}Value")),
    };
    node.children().filter(|child| child.tag_name().name() == name).map(read).collect()
}

fn line_of(node: Node) -> String {
    format!("line {}", node.document().text_pos_at(node.range().start).row)
}

pub(super) fn from_premis(all: &mut Descriptions, file: &Path) -> StepResult<()> {
    xml::read(&all.content.clone(), file, |root| {
        let agent = |node| {
            let described = move |identifier: Identifier| {
                (
                    identifier.clone(),
                    Agent {
                        identifier,
                        name: text(node, "agentName"),
                        kind: text(node, "agentType"),
                    },
                )
            };
            identifiers(node, "agent").into_iter().map(described)
        };
        let agents: HashMap<Identifier, Agent> = elements(root, "agent").flat_map(agent).collect();

        if elements(root, "rightsStatement").next().is_some() {
            let advice = "are kept there, and not read into the METS; rights.csv is";
            all.remarks.push(format!("the rights in {} {advice}", file.display()));
        }

        // An object may name its events, or an event its objects.
        let mut files: HashMap<(&str, Identifier), Vec<usize>> = HashMap::new();
        for object in elements(root, "object") {
            let name = text(object, "originalName");
            let name = name.trim_start_matches("%transferDirectory%");
            // The line is looked up only for a fault, since that reads the text from its start.
            let place = if all.paths.find(name).is_ok() { String::new() } else { line_of(object) };
            let Some(file) = all.file(&place, name) else { continue };
            all.about_file(file).identifiers.extend(identifiers(object, "object"));
            for of in ["object", "linkingEvent"] {
                for identifier in identifiers(object, of) {
                    files.entry((of, identifier)).or_default().push(file);
                }
            }
        }

        for node in elements(root, "event") {
            let own = identifiers(node, "event");
            let keys = own.iter().map(|id| ("linkingEvent", id.clone()));
            let keys =
                keys.chain(identifiers(node, "linkingObject").into_iter().map(|id| ("object", id)));
            let mut linked: Vec<usize> =
                keys.filter_map(|key| files.get(&key)).flatten().copied().collect();
            linked.sort_unstable();
            linked.dedup();
            if linked.is_empty() && all.faults.is_empty() {
                all.faults.push(format!("{}: this event is linked to no object", line_of(node)));
            }
            let known = |identifier: Identifier| {
                agents.get(&identifier).cloned().unwrap_or(Agent {
                    identifier,
                    name: String::new(),
                    kind: String::new(),
                })
            };
            let event = Event {
                identifier: own.into_iter().next(),
                kind: text(node, "eventType"),
                at: text(node, "eventDateTime"),
                detail: text(node, "eventDetail"),
                outcome: text(node, "eventOutcome"),
                note: text(node, "eventOutcomeDetailNote"),
                agents: Some(identifiers(node, "linkingAgent").into_iter().map(known).collect()),
            };
            for file in linked {
                all.about_file(file).events.push(event.clone());
            }
        }
        Ok(())
    })
}

/// A line that a step has written to `env.events`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Told {
    file: String,
    #[serde(rename = "type")]
    kind: String,
    at: Option<String>,
    #[serde(default)]
    detail: String,
    outcome: Option<String>,
    #[serde(default)]
    note: String,
    /// A file that the step has made from this one.
    made: Option<String>,
    #[serde(rename = "use")]
    purpose: Option<String>,
}

pub(super) fn from_steps(all: &mut Descriptions, file: &Path) -> StepResult<()> {
    if !file.exists() {
        return Ok(());
    }
    let written: DateTime<Utc> = fs_err::metadata(file)?.modified()?.into();
    let text = tree::text(file)?;
    // A step that is tried again writes its lines again.
    let mut seen = std::collections::HashSet::new();
    for (line, number) in
        text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && seen.insert(*line))
    {
        let place = format!("line {number}");
        let told = serde_json::from_str::<Told>(line)
            .map_err(|error| all.faults.push(format!("{place}: {error}")));
        let Ok(told) = told else { continue };
        let Some(original) = all.file(&place, &told.file) else { continue };
        let outcome = told.outcome.as_deref().unwrap_or("success");
        let Ok(at) = told.at.map_or(Ok(written), |at| at.parse()) else {
            all.faults.push(format!("{place}: write `at` as 2026-03-01T12:00:00Z"));
            continue;
        };
        let event = Event::new(&told.kind, at, &told.detail, outcome, &told.note);
        // A file that was changed in place is still the original.
        let made = told.made.and_then(|made| all.file(&place, &made));
        if let Some(copy) = made.filter(|copy| *copy != original) {
            all.note_copy(copy, told.purpose.as_deref().unwrap_or("preservation"), original);
            all.about_file(copy).events.push(Event { kind: "creation".into(), ..event.clone() });
        }
        all.about_file(original).events.push(event);
    }
    all.refuse_faults(file)
}
