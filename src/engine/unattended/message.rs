//! An alert, as people and programs read it.

use serde_json::{Value, json};
use url::Url;

use crate::engine::{
    store::{Trouble, storable},
    text::{counted, plain},
};

const PLACES_MAX: usize = 20;
const CAUSES_MAX: usize = 10;
const KINDS: [(&str, &str); 8] = [
    ("failed", "failed item"),
    ("diverted", "diverted item"),
    ("postponed", "postponed item"),
    ("looping", "looping item"),
    ("paused", "paused step"),
    ("missed", "missed tick"),
    ("waiting", "long wait"),
    ("reached", "arrival"),
];

pub(crate) struct Message {
    pub subject: String,
    pub text: String,
    pub fields: Value,
}

impl Message {
    pub fn trial(database: &str) -> Self {
        let subject = "Stepwell: this is a test".to_owned();
        let text = format!("{subject}\n\nAlerts will arrive like this.\n\nDatabase: {database}\n");
        Self {
            subject,
            text,
            fields: json!({ "database": database, "test": true, "troubles": [] }),
        }
    }

    /// What is not among `told` comes first.
    pub(super) fn of(
        database: &str,
        console: Option<&Url>,
        troubles: &[Trouble],
        told: &[String],
    ) -> Self {
        let is_told = |trouble: &Trouble| told.contains(&trouble.identity());
        let is_reminder = troubles.iter().all(is_told);
        let mut places: Vec<Vec<&Trouble>> = (troubles
            .chunk_by(|a, b| a.place_identity() == b.place_identity()))
        .map(|causes| causes.iter().collect())
        .collect();
        for causes in places.iter_mut() {
            causes.sort_by_key(|cause| is_told(cause));
        }
        places.sort_by_key(|causes| is_told(causes[0]));

        let total = |kind: &str| {
            places.iter().filter(|one| one[0].kind == kind).map(|one| one[0].count).sum::<i64>()
        };
        let totals: Vec<String> = KINDS
            .iter()
            .filter(|(kind, _)| total(kind) > 0)
            .map(|(kind, noun)| counted(total(kind), noun))
            .collect();
        let subject = format!(
            "Stepwell{}: {}",
            if is_reminder { " reminder" } else { "" },
            totals.join(", ")
        );
        let shown = &places[..places.len().min(PLACES_MAX)];
        let link_to = |causes: &[&Trouble]| Some(link(console?, causes[0]));
        let linked = |causes: &Vec<&Trouble>| match link_to(causes) {
            Some(link) => format!("{}\n  {link}", paragraph(causes)),
            None => paragraph(causes),
        };
        let mut lines: Vec<String> = shown.iter().map(linked).collect();
        if places.len() > PLACES_MAX {
            lines.push(format!("And {} more.", places.len() - PLACES_MAX));
        }
        let text = format!(
            "{subject}\n\n{}\n\nSee: stepwell status\nDatabase: {database}\n",
            lines.join("\n")
        );
        let described = |causes: &Vec<&Trouble>| {
            let mut fields = json!(causes[0]);
            fields["link"] = json!(link_to(causes));
            fields
        };
        let troubles: Value = shown.iter().map(described).collect();
        Self {
            subject,
            text,
            fields: json!({ "database": database, "reminder": is_reminder, "troubles": troubles }),
        }
    }

    pub(super) fn of_worker(subject: &str, database: &str, worker: &str, trouble: &str) -> Self {
        let subject = format!("Stepwell: {subject}");
        let detail = plain(&storable(trouble, 500));
        let text = format!(
            "{subject}\n\n{worker} {detail}\n\nSee: stepwell doctor\nDatabase: {database}\n"
        );
        let trouble = json!({
            "kind": "worker",
            "machine": "",
            "place": worker,
            "count": 1,
            "example_key": null,
            "detail": detail
        });
        Self {
            subject,
            text,
            fields: json!({ "database": database, "reminder": false, "troubles": [trouble] }),
        }
    }

    /// Chat services show `text`. An item's key or error must not mention everyone there.
    pub fn json(&self) -> String {
        let mut fields = self.fields.clone();
        let mentions = ["<!", "<@", "@channel", "@here", "@all", "@everyone"];
        let defused = |text: String, mention: &&str| {
            text.replace(mention, &format!("{}\u{200B}{}", &mention[..1], &mention[1..]))
        };
        fields["text"] = mentions.iter().fold(self.text.clone(), defused).into();
        fields["subject"] = self.subject.as_str().into();
        fields.to_string()
    }
}

/// The console's page for a trouble's place.
fn link(console: &Url, Trouble { kind, machine, place, .. }: &Trouble) -> String {
    let page = match kind.as_str() {
        "missed" => "schedules".into(),
        "failed" => format!("items?machine={machine}&state={place}&status=failed"),
        "reached" | "waiting" | "postponed" => format!("items?machine={machine}&state={place}"),
        _ => format!("machines/{machine}"),
    };
    format!("{console}{page}")
}

/// The troubles of one kind at one place, in words.
fn paragraph(causes: &[&Trouble]) -> String {
    let Some(first @ Trouble { machine, place, count, .. }) = causes.first() else {
        return String::new();
    };
    let detail = |trouble: &Trouble| {
        plain(&storable(trouble.detail.as_deref().unwrap_or_default(), 500)).to_string()
    };
    let key = |trouble: &Trouble| {
        plain(&storable(trouble.example_key.as_deref().unwrap_or_default(), 100)).to_string()
    };
    let line = |trouble: &&Trouble| {
        // Only the newest were read, so where all of those are alike, all are taken to be.
        let like = if causes.len() == 1 { *count } else { trouble.like };
        format!("\n  {like} like {}: {}", key(trouble), detail(trouble))
    };
    let examples: String = causes.iter().take(CAUSES_MAX).map(line).collect();
    let items = counted(count, "item");
    match first.kind.as_str() {
        "failed" => format!("{machine}: {items} failed at {place}.{examples}"),
        "diverted" => {
            format!("{machine}: {items} failed at {place} and went on by on_failure.{examples}")
        }
        "postponed" => {
            format!(
                "{machine}: {items} put off at {place}, by trouble of the host or the \
                 database.{examples}"
            )
        }
        "looping" => {
            format!(
                "{machine}: {items} slowed at {place}, in a loop that may never end, such as {}",
                key(first)
            )
        }
        "paused" => {
            format!(
                "{machine}: {place} paused itself: {}\n  Go on with: stepwell resume {machine} \
                 {place}",
                detail(first)
            )
        }
        "reached" => {
            format!("{machine}: {items} reached {place}.\n  {}: {}", key(first), detail(first))
        }
        "missed" => {
            format!(
                "{machine}: {} of \"{place}\" did not run on time. See: stepwell schedules",
                counted(count, "tick")
            )
        }
        _ => format!(
            "{machine}: a long wait at {place} for {items}.\n  {}: {}",
            key(first),
            detail(first)
        ),
    }
}

/// A paragraph for each place.
pub(crate) fn paragraphs(troubles: &[Trouble]) -> Vec<String> {
    let places = troubles.chunk_by(|a, b| a.place_identity() == b.place_identity());
    places.map(|causes| paragraph(&causes.iter().collect::<Vec<_>>())).collect()
}
