//! Submitting items, typed or from a file.

use std::{collections::HashMap, io::Cursor};

use axum::{
    Form,
    extract::{Multipart, multipart::MultipartError},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};

use super::sign_in::refused;
use crate::{
    NewItem,
    engine::{
        intake::{self, File, Receipt},
        submission::Submission,
    },
    web::{
        Page, Params, Problem, Result, Role, Visit,
        parts::{counted, link},
        server::UPLOAD_BYTES_MAX,
    },
};

const PROBLEMS_SHOWN: usize = 100;

/// A file's name and content.
type Upload = (String, bytes::Bytes);

#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub(super) struct Fields(HashMap<String, String>);

impl Fields {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |text| text.trim())
    }

    fn parsed<T, E: ToString>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> std::result::Result<T, E>,
    ) -> Result<Option<T>> {
        let text = Some(self.text(name)).filter(|text| !text.is_empty());
        text.map(parse)
            .transpose()
            .map_err(|advice| Problem::bad(format!("{name}: {}", advice.to_string())))
    }
}

fn form(visit: &Visit, fields: &Fields, above: Markup) -> Page {
    let input = |title: &str, hint: &str, name: &str| {
        html! {
            label { (title) " " small { (hint) } input name=(name) value=(fields.text(name)); }
        }
    };
    let content = html! {
        label { "Machine" select name="machine" required {
            option value="" { "choose one" }
            @for machine in visit.machines().filter(|machine| !machine.is_branch()) {
                option value=(machine.name) selected[machine.name == fields.text("machine")] {
                    (machine.name) @if let Some(description) = &machine.description {
                        ": " (description)
                    }
                }
            }
        } }
        label {
            "Inputs " small {
                "one on each line: keys, or what the pipeline takes, such as paths on the server"
            }
            textarea name="inputs" rows="5" { (fields.text("inputs")) }
        }
        label {
            "Or a file " small {
                "CSV or JSON Lines with a key in each row, up to " (UPLOAD_BYTES_MAX >> 20) " MB"
            }
            input type="file" name="file";
        }
        (input("Batch", "a label to find them by", "batch"))
        details open[["env", "priority", "group", "start", "column",
            "encoding"].iter().any(|name| !fields.text(name).is_empty())] {
            summary { "More" }
            label {
                "Env " small { "a JSON object that each item gets" }
                textarea name="env" rows="3" { (fields.text("env")) }
            }
            (input("Priority", "higher goes first", "priority"))
            (input("Group", "its items go one at a time, in order", "group"))
            (input("Start", "no earlier than this, as in 2027-01-31T22:00:00Z", "start"))
            (input("Column", "of the file's keys, if it is not “key”", "column"))
            (input("Encoding", "of the file, if it is not UTF-8, such as windows-1252", "encoding"))
        }
        button.primary { "Submit" }
    };
    visit.page(
        "Submit",
        html! { (above) .card.narrow.stack { (visit.upload_form("/submit", content)) } },
    )
}

pub(super) async fn page(visit: Visit, Params(fields): Params<Fields>) -> Result<Page> {
    visit.require(Role::Operator)?;
    Ok(form(&visit, &fields, html! {}))
}

pub(super) async fn submit(visit: Visit, mut parts: Multipart) -> Result<Response> {
    let unreadable = |error: MultipartError| Problem::new(error.status(), error.body_text());
    let mut fields = Fields::default();
    let mut file = None;
    while let Some(part) = parts.next_field().await.map_err(unreadable)? {
        match part.file_name().map(String::from) {
            Some(name) if name.is_empty() => {}
            Some(name) => file = Some((name, part.bytes().await.map_err(unreadable)?)),
            None => drop(fields.0.insert(
                part.name().unwrap_or_default().into(),
                part.text().await.map_err(unreadable)?,
            )),
        }
    }
    let restarts = async {
        let submission = submission(&fields, file.clone())?;
        Ok(submission.restarts(visit.site(), visit.store()).await?)
    };
    match restarts.await {
        Err(problem) => Ok(refusal(&visit, &fields, problem)),
        Ok(0) => carry_out(&visit, &fields, file).await,
        Ok(count) => Ok(ask(&visit, &fields, file, count).await?.into_response()),
    }
}

/// Here a message names the page's controls, and not the command's options.
fn in_the_pages_words(message: &str) -> String {
    let message = message.replace("give --key-column NAME", "name the column under More");
    let message = message.replace("as in --encoding ", "under More, as in ");
    message.replace("give --encoding ", "give under More the encoding ")
}

fn refusal(visit: &Visit, fields: &Fields, problem: Problem) -> Response {
    let problem = Problem::new(problem.status, in_the_pages_words(&problem.message));
    refused(problem, |alert| form(visit, fields, alert))
}

/// Work that is done is not done again unasked.
async fn ask(visit: &Visit, fields: &Fields, file: Option<Upload>, restarts: u64) -> Result<Page> {
    let items = counted(restarts, "known item");
    let content = html! {
        @for (name, value) in &fields.0 { input type="hidden" name=(name) value=(value); }
        @if let Some((name, bytes)) = file {
            input type="hidden" name="upload"
            value=(visit.session.upload_keep(visit.store(), &name, &bytes).await?);
        }
        p {
            "Nothing has been submitted yet. The input differs from what " (items)
            " had before, as when a file has one more column. Each would start again from the \
             first step, also if it has finished."
        }
        .row.below {
            button.primary { "Submit, and start " (items) " over" }
            button name="wish" value="back" { "Go back" }
        }
    };
    let content = html! { .card.narrow { (visit.form("/submit/confirmed", content)) } };
    Ok(visit.page(format!("Start {items} over?"), content))
}

pub(super) async fn confirmed(visit: Visit, Form(fields): Form<Fields>) -> Result<Response> {
    if fields.text("wish") == "back" {
        return Ok(form(&visit, &fields, html! {}).into_response());
    }
    let mut file = None;
    if let Some(token) = fields.0.get("upload") {
        let kept = visit.session.upload_take(visit.store(), token).await?;
        let (name, bytes) =
            kept.ok_or_else(|| Problem::bad("that file is no longer kept; choose it again"))?;
        file = Some((name, bytes.into()));
    }
    carry_out(&visit, &fields, file).await
}

async fn carry_out(visit: &Visit, fields: &Fields, file: Option<Upload>) -> Result<Response> {
    let store = async { Ok(visit.store()) };
    let receipt = match submission(fields, file)?.submit(visit.site(), store, false).await {
        Ok(receipt) => receipt,
        Err(error) => return Ok(refusal(visit, fields, error.into())),
    };
    let list =
        link("/items", [("machine", fields.text("machine")), ("batch", fields.text("batch"))]);
    if receipt.problems.is_empty() && receipt.notes.is_empty() {
        return Ok(visit.done(&receipt.summary(), &list).await?.into_response());
    }
    let status = if receipt.problems.is_empty() { StatusCode::OK } else { StatusCode::BAD_REQUEST };
    Ok((status, form(visit, fields, report(&receipt, &list))).into_response())
}

fn submission(fields: &Fields, file: Option<Upload>) -> Result<Submission> {
    let inputs: Vec<_> = fields
        .text("inputs")
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(Into::into)
        .collect();
    if inputs.is_empty() && file.is_none() {
        return Err(Problem::bad("there is nothing to submit; type some inputs, or choose a file"));
    }
    let text = |name| fields.parsed(name, str::parse::<String>);
    let defaults = NewItem {
        env: fields.parsed("env", intake::json_object)?,
        priority: fields
            .parsed("priority", |text| text.parse().map_err(|_| "write a whole number"))?,
        run_at: fields.parsed("start", intake::time)?,
        group_key: text("group")?,
        batch: text("batch")?,
        ..NewItem::new(fields.text("machine"), "")
    };
    let encoding = fields.parsed("encoding", str::parse)?.unwrap_or_default();
    Ok(Submission {
        defaults,
        inputs,
        items: Vec::new(),
        file: file.map(|(name, bytes)| File {
            name,
            bytes: Box::new(Cursor::new(bytes)),
            encoding,
        }),
        key_column: text("column")?.unwrap_or("key".into()),
        typed: None,
    })
}

fn report(receipt: &Receipt, list: &str) -> Markup {
    html! {
        .alert.waiting role="alert" {
            p { strong { (receipt.summary()) } " " a href=(list) { "See the items" } }
            @if !receipt.problems.is_empty() {
                p {
                    "These were not taken. Mend them and submit all again: what is known already \
                     does not change."
                }
            }
            ul {
                @for text in receipt.problems.iter().chain(&receipt.notes).take(PROBLEMS_SHOWN) {
                    li.text { (in_the_pages_words(text)) }
                }
            }
            @if receipt.problems.len() > PROBLEMS_SHOWN {
                p { "And " (receipt.problems.len() - PROBLEMS_SHOWN) " more." }
            }
        }
    }
}
