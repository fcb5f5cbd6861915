//! A form that was refused, and filling it in again.

use std::sync::LazyLock;

use maud::{Markup, PreEscaped, html};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::Sent;

const SECRET_FIELDS: [&str; 4] = ["password", "new", "again", "code"];
/// The console's own hidden fields and buttons.
const UNTYPED_FIELDS: [&str; 9] =
    ["next", "seen", "count", "as_of", "confirmed", "outcome", "wish", "upload", "draft"];

/// A tag of a form, its attributes and the text after it. Pages are made by maud, which quotes
/// every value and escapes all text, so this cannot be misled.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("<(form|input|textarea|select|option|details)( [^>]*)?>([^<]*)")
        .expect("it is valid")
});
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#" ([\w-]+)(?:="([^"]*)")?"#).expect("it is valid"));

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::web) struct Draft {
    pub reason: String,
    action: String,
    fields: Vec<(String, String)>,
}

/// Where the filling has come to.
#[derive(Default)]
struct Place {
    is_in_form: bool,
    select: String,
    has_filled: bool,
}

fn escaped(text: &str) -> String {
    html! { (text) }.into_string()
}

fn attribute<'a>(attributes: &'a str, name: &str) -> Option<&'a str> {
    let found = ATTRIBUTE.captures_iter(attributes).find(|found| &found[1] == name)?;
    Some(found.get(2).map_or("", |value| value.as_str()))
}

/// `attributes`, in which `name` has this escaped value, or is left out.
fn with(attributes: &str, name: &str, value: Option<&str>) -> String {
    let others = ATTRIBUTE.captures_iter(attributes).filter(|found| &found[1] != name);
    let own = value.map(|value| format!(" {name}=\"{value}\""));
    others.map(|found| found[0].to_owned()).chain(own).collect()
}

impl Draft {
    pub(super) fn of(sent: &Sent, reason: &str) -> Self {
        let fields = sent.fields.iter().filter(|(name, _)| !SECRET_FIELDS.contains(&name.as_str()));
        Self {
            reason: reason.into(),
            action: sent.action.clone(),
            fields: fields.cloned().collect(),
        }
    }

    pub(super) fn empty(reason: &str) -> Self {
        Self { reason: reason.into(), action: String::new(), fields: Vec::new() }
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn from_json(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    /// What was given under an escaped name, escaped.
    fn values(&self, name: &str) -> impl Iterator<Item = String> {
        let named = self.fields.iter().filter(move |(own, _)| escaped(own) == name);
        named.map(|(_, value)| escaped(value))
    }

    /// `page` with its form filled in. If that form has gone, or is now about something else, what
    /// was typed stands above the page.
    pub fn fill(&self, page: &Markup) -> Markup {
        let mut place = Place::default();
        let filled = TAG.replace_all(&page.0, |tag: &Captures| {
            let attributes = tag.get(2).map_or("", |found| found.as_str());
            let (attributes, text) = self.filled(&tag[1], attributes, &tag[3], &mut place);
            format!("<{}{attributes}>{text}", &tag[1])
        });
        let is_typed = |(name, value): &&(String, String)| {
            !value.trim().is_empty() && !UNTYPED_FIELDS.contains(&name.as_str())
        };
        let typed: Vec<_> = self.fields.iter().filter(is_typed).collect();
        html! {
            @if !place.has_filled && !typed.is_empty() {
                details.card {
                    summary { "What you had filled in" }
                    dl.facts { @for (name, value) in typed { dt { (name) } dd.text { (value) } } }
                }
            }
            (PreEscaped(filled))
        }
    }

    fn filled(
        &self,
        tag: &str,
        attributes: &str,
        text: &str,
        place: &mut Place,
    ) -> (String, String) {
        let own = |name| attribute(attributes, name);
        let name = own("name").unwrap_or_default();
        let given = self.values(name).next();
        let is_given =
            |name, value: &str| self.values(name).any(|given| given == value).then_some("");
        let mut new = (attributes.to_owned(), text.to_owned());
        match (tag, own("type").unwrap_or_default()) {
            ("form", _) => {
                let action = own("action").unwrap_or_default();
                let action = action.split("?csrf=").next().unwrap_or_default();
                place.is_in_form = own("method").is_some() && action == escaped(&self.action);
            }
            _ if !place.is_in_form => {}
            (_, "hidden") if name == "seen" => place.is_in_form = given.as_deref() == own("value"),
            (_, "hidden" | "password" | "file") => {}
            ("details", _) => new.0 = with(attributes, "open", Some("")),
            ("option", _) => {
                let value = own("value").unwrap_or(text);
                new.0 = with(attributes, "selected", is_given(&place.select, value));
            }
            _ if name.is_empty() => {}
            (tag, kind) => {
                place.has_filled = true;
                match (tag, kind, given) {
                    ("select", ..) => place.select = name.into(),
                    (_, "checkbox" | "radio", _) => {
                        let value = own("value").unwrap_or("on");
                        new.0 = with(attributes, "checked", is_given(name, value));
                    }
                    // A browser drops the line end that follows the tag.
                    ("textarea", _, Some(given)) => new.1 = format!("\n{given}"),
                    (.., Some(given)) => new.0 = with(attributes, "value", Some(&given)),
                    (.., None) => {}
                }
            }
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(seen: &str) -> Draft {
        let fields =
            [("seen", seen), ("a", "\"><b>&"), ("b", "</textarea>"), ("c", "y"), ("d", "2")];
        let fields = fields.map(|(name, value)| (name.into(), value.into())).into();
        Draft { reason: String::new(), action: "/x?a=1&b=2".into(), fields }
    }

    fn page() -> Markup {
        html! {
            form method="post" action="/other" { input name="a" value="other"; }
            form method="post" action="/x?a=1&b=2" {
                input type="hidden" name="seen" value="1";
                input name="a" value="old";
                textarea name="b" { "old" }
                select name="c" { option selected { "x" } option { "y" } }
                input type="checkbox" name="d" value="1" checked;
                input type="checkbox" name="d" value="2";
            }
        }
    }

    #[test]
    fn each_kind_of_field_is_filled_in_and_text_stays_text() {
        let filled = draft("1").fill(&page()).into_string();
        for part in [
            r#"value="other""#,
            r#"<input name="a" value="&quot;&gt;&lt;b&gt;&amp;">"#,
            ">\n&lt;/textarea&gt;</textarea>",
            r#"<option>x</option><option selected="">y"#,
            r#"value="1"><input type="checkbox" name="d" value="2" checked="">"#,
        ] {
            assert!(filled.contains(part), "{part} in {filled}");
        }
    }

    #[test]
    fn a_form_about_another_version_is_left_as_it_is() {
        let filled = draft("0").fill(&page()).into_string();
        assert!(
            filled.ends_with(&page().into_string()) && filled.contains("<dt>b</dt>"),
            "{filled}"
        );
    }
}
