//! The form by which a person answers an item, and corrects it.

use std::collections::{BTreeMap, HashMap};

use axum::{Form, extract::Path, response::Redirect};
use maud::{Markup, html};
use serde_json::value::{RawValue, to_raw_value};

use super::{item, json};
use crate::{
    engine::{
        machine::StepKind,
        store::{Decision, DecisionFields, ItemRow},
        text::shortened,
    },
    web::{Problem, Result, Visit, additions::Additions},
};

/// Before the name of an env field in the form.
const FIELD: &str = "env.";
const LINE_CHARS: usize = 80;
const LINES_MAX: usize = 12;

type Env<'a> = BTreeMap<String, &'a RawValue>;

/// What an item asks. It has no choices unless it waits for a decision.
pub(super) struct Asked<'a> {
    item: &'a ItemRow,
    env: Env<'a>,
    choices: Vec<String>,
    fields: DecisionFields,
}

/// How a field stands in its box.
struct Typed {
    text: String,
    is_json: bool,
}

impl Typed {
    fn of(value: Option<&&RawValue>) -> Self {
        let json = value.map_or("null", |value| value.get());
        match serde_json::from_str::<Option<String>>(json) {
            Ok(text) => Self { text: text.unwrap_or_default(), is_json: false },
            Err(_) => Self { text: json.into(), is_json: true },
        }
    }
}

/// A browser sends each line end as CR LF, whatever it was shown.
pub(super) fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Not an `input`, in which Enter would pick the first choice.
fn text_box(label: &str, name: &str, text: &str) -> Markup {
    let lines: usize = text.lines().map(|line| line.len() / LINE_CHARS + 1).sum();
    let rows = lines.clamp(1, LINES_MAX);
    // A browser drops the line end that follows the tag.
    html! { label { (label) textarea name=(name) rows=(rows) { "\n" (text) } } }
}

/// In the order of the machine's file, where that names them.
pub(super) async fn choices(visit: &Visit, item: &ItemRow) -> Result<Vec<String>> {
    let mut choices = visit.store().choices(item.id).await?;
    let steps = visit.site().machine(&item.machine).map_or(&[][..], |machine| &machine.steps);
    let step = steps.iter().find(|step| step.name == item.state);
    if let Some(StepKind::Approval(named)) = step.map(|step| &step.kind) {
        choices.sort_by_key(|choice| named.iter().position(|own| own == choice));
    }
    Ok(choices)
}

/// The pipeline's own page, if the item is decided there.
pub(super) fn own_page(visit: &Visit, item: &ItemRow) -> Option<String> {
    let address = Additions::of(visit.site()).decision_pages.get(&item.machine)?;
    Some(address(&item.key))
}

pub(super) fn note_box() -> Markup {
    html! { details { summary { "Add a note" } (text_box("Note", "note", "")) } }
}

impl<'a> Asked<'a> {
    pub async fn of(visit: &Visit, item: &'a ItemRow) -> Result<Self> {
        Ok(Self {
            item,
            env: serde_json::from_str(item.env.get()).unwrap_or_default(),
            choices: choices(visit, item).await?,
            fields: visit.store().decision_fields(item.id).await?,
        })
    }

    pub fn names_fields(&self) -> bool {
        !self.fields.show.is_empty() || !self.fields.edit.is_empty()
    }

    /// The fields to see, and for one who may decide, those to edit and the choices. `next` is the
    /// page that follows the answer.
    pub fn form(&self, visit: &Visit, next: &str) -> Markup {
        let Self { item, env, choices, fields } = self;
        if let Some(page) = own_page(visit, item) {
            return html! {
                .decision { a.button.primary href=(page) { "See what it is about, and decide" } }
            };
        }
        let may_decide = !choices.is_empty() && visit.may_decide();
        let not_edited = fields.show.iter().filter(|name| !fields.edit.contains(name));
        let shown = Vec::from_iter(not_edited.chain(fields.edit.iter().filter(|_| !may_decide)));
        let inputs = html! {
            input type="hidden" name="seen" value=(item.updated_at.to_rfc3339());
            input type="hidden" name="next" value=(next);
            .stack {
                @for name in &fields.edit {
                    @let Typed { text, is_json } = Typed::of(env.get(name));
                    @let label = if is_json { format!("{name}, as JSON") } else { name.clone() };
                    (text_box(&label, &format!("{FIELD}{name}"), &text))
                }
                (note_box())
            }
            .tools role="group" aria-label={ "Decide on " (shortened(&item.key, 120)) } {
                span.hint { "At " strong { (item.state) } ":" }
                @for choice in choices { button name="outcome" value=(choice) { (choice) } }
            }
        };
        html! {
            .decision {
                @if !shown.is_empty() {
                    dl.facts {
                        @for name in shown {
                            dt { (name) }
                            dd { @if let Some(value) = env.get(name) { (json::laid_out(value)) } }
                        }
                    }
                }
                @if may_decide { (visit.form(&format!("/items/{}/decide", item.id), inputs)) }
            }
        }
    }
}

/// The fields whose boxes no longer hold what they were given.
fn changes(item: &ItemRow, form: &HashMap<String, String>) -> Result<Box<RawValue>> {
    let env: Env = serde_json::from_str(item.env.get()).unwrap_or_default();
    let mut changes = BTreeMap::new();
    for (name, text) in form {
        let Some(name) = name.strip_prefix(FIELD) else { continue };
        let given = Typed::of(env.get(name));
        let text = with_plain_line_ends(text);
        if text == with_plain_line_ends(&given.text) {
            continue;
        }
        let value = if given.is_json { serde_json::from_str(&text) } else { to_raw_value(&text) };
        let garbled = |error| {
            Problem::bad(format!("the field {name} is not JSON: {error}; nothing was decided"))
        };
        changes.insert(name, value.map_err(garbled)?);
    }
    to_raw_value(&changes).map_err(|error| Problem::bad(error.to_string()))
}

pub(super) async fn decide(
    visit: Visit,
    Path(id): Path<i64>,
    Form(form): Form<HashMap<String, String>>,
) -> Result<Redirect> {
    let field = |name: &str| form.get(name).ok_or_else(|| Problem::bad(format!("no `{name}`")));
    let outcome = field("outcome")?;
    let next = field("next")?;
    let item = item::found(&visit, id).await?;
    let env = changes(&item, &form)?;
    let note = form.get("note").map(|text| with_plain_line_ends(text));
    let decision =
        Decision { outcome, seen: Some(field("seen")?), env: Some(&env), note: note.as_deref() };
    visit.store().decide_with(&item.machine, &item.key, decision, false).await?;
    visit.done(&format!("Decided {outcome} for {} at {}.", item.key, item.state), next).await
}
