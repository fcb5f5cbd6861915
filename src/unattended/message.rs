//! An alert, as people and programs read it.

use serde_json::{Value, json};

use crate::{
    cli::{counted, plain},
    store::{Cause, Trouble, storable},
};

const LINES_MAX: usize = 20;

pub(crate) struct Message {
    pub subject: String,
    pub text: String,
    pub fields: Value,
}

impl Message {
    pub fn trial(database: &str) -> Self {
        let subject = "Stepwell: this is a test".to_owned();
        let text = format!("{subject}\n\nAlerts will arrive like this.\n\nDatabase: {database}\n");
        Self { subject, text, fields: json!({ "database": database, "test": true, "troubles": [] }) }
    }

    pub(super) fn of(database: &str, troubles: &[Trouble], causes: &[Cause], is_reminder: bool) -> Self {
        let kinds =
            [("failed", "failed item"), ("paused", "paused step"), ("missed", "missed tick"), ("waiting", "long wait")];
        let total = |kind: &str| troubles.iter().filter(|one| one.kind == kind).map(|one| one.count).sum::<i64>();
        let totals: Vec<String> =
            kinds.iter().filter(|(kind, _)| total(kind) > 0).map(|(kind, noun)| counted(total(kind), noun)).collect();
        let subject = format!("Stepwell{}: {}", if is_reminder { " reminder" } else { "" }, totals.join(", "));
        let shown = &troubles[..troubles.len().min(LINES_MAX)];
        let mut lines: Vec<String> = shown.iter().map(|trouble| paragraph(trouble, causes)).collect();
        lines.extend((troubles.len() > LINES_MAX).then(|| format!("And {} more.", troubles.len() - LINES_MAX)));
        let text = format!("{subject}\n\n{}\n\nSee: stepwell status\nDatabase: {database}\n", lines.join("\n"));
        Self { subject, text, fields: json!({ "database": database, "reminder": is_reminder, "troubles": shown }) }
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

fn paragraph(trouble: &Trouble, causes: &[Cause]) -> String {
    let Trouble { machine, place, count, .. } = trouble;
    let example =
        |key: &str, detail: &str| format!("{}: {}", plain(&storable(key, 100)), plain(&storable(detail, 500)));
    let (key, detail) =
        (trouble.example_key.as_deref().unwrap_or_default(), trouble.detail.as_deref().unwrap_or_default());
    match trouble.kind.as_str() {
        "failed" => {
            let own = causes.iter().filter(|cause| cause.machine == *machine && cause.state == *place).take(3);
            let mut lines: Vec<_> = own
                .map(|one| format!("{} like {}", one.count.min(*count), example(&one.example_key, &one.example_error)))
                .collect();
            if lines.is_empty() {
                lines.push(example(key, detail));
            }
            format!("{machine}: {} failed at {place}.\n  {}", counted(count, "item"), lines.join("\n  "))
        }
        "paused" => format!(
            "{machine}: {place} paused itself: {}\n  Go on with: stepwell resume {machine} {place}",
            plain(detail)
        ),
        "missed" => {
            format!("{machine}: {} of \"{place}\" did not run on time. See: stepwell schedules", counted(count, "tick"))
        }
        _ => format!("{machine}: a long wait at {place} for {}.\n  {}", counted(count, "item"), example(key, detail)),
    }
}
