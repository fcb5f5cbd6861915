//! Publishing a dossier, now or later, and taking that back.

use chrono::NaiveDateTime;
use stepwell::web::{
    Problem, Result, Visit,
    axum::{
        Form,
        response::{IntoResponse, Response},
    },
    maud::{Markup, html},
    parts::moment,
};

use super::{Fields, PUBLISH, UNPUBLISH, dossier_link, named};
use crate::pipelines::dossier::operations::{
    publication::{self, Preview, Terms},
    report::Dossier,
};

fn key_field(dossier: &Dossier) -> Markup {
    html! { input type="hidden" name="key" value=(dossier.key); }
}

pub(super) fn tools(visit: &Visit, dossier: &Dossier) -> Markup {
    html! {
        @if dossier.status() != "concept" {
            (visit.form(UNPUBLISH, html! { (key_field(dossier)) button { "Unpublish…" } }))
        }
        @if dossier.published_at.is_none() {
            (visit.form(PUBLISH, html! { (key_field(dossier)) button.primary { "Publish…" } }))
        }
    }
}

pub(super) fn schedule(visit: &Visit, dossier: &Dossier) -> Markup {
    let fields = html! {
        (key_field(dossier))
        label { "When, in UTC" input type="datetime-local" name="at" required; }
        button { "Schedule…" }
    };
    html! {
        @if dossier.published_at.is_none() {
            section.card.stack { h2 { "Publish later" } (visit.form(PUBLISH, fields)) }
        }
    }
}

pub(super) async fn publish(visit: Visit, Form(fields): Form<Fields>) -> Result<Response> {
    let key = named(&visit, &fields.key).await?.key;
    let at = (!fields.at.is_empty()).then(|| NaiveDateTime::parse_from_str(&fields.at, "%FT%R"));
    let at = at.transpose().map_err(|_| Problem::bad("write the time as 2027-01-31T09:00"))?;
    let at = at.map(|at| at.and_utc());
    let preview = Preview::of(&mut *visit.store().begin().await?, &key).await?;
    let effect = html! {
        p {
            @match at { Some(at) => { "At " (moment(at)) " the" }, None => "The" }
            " public gets " (preview) "."
        }
        @if !preview.left_out.is_empty() {
            p.alert.failed { "Some files cannot be shown (" (preview.gaps()) ")." }
            label { span {
                input type="checkbox" name="leave_out" value="true" required;
                " Leave those out until they are mended or released"
            } }
        }
    };
    if let Some(page) = visit.ask_first(&format!("Publish {key}?"), effect, "Publish") {
        return Ok(page.into_response());
    }
    if !fields.leave_out && !preview.left_out.is_empty() {
        return Err(Problem::bad(format!(
            "some files cannot be shown ({}), so nothing was published",
            preview.gaps()
        )));
    }
    publication::publish(visit.store(), &key, Terms { leaves_out: fields.leave_out }, at).await?;
    let news = if at.is_some() { format!("Scheduled {key}.") } else { format!("Published {key}.") };
    Ok(visit.done(&news, &dossier_link(&key)).await?.into_response())
}

pub(super) async fn unpublish(visit: Visit, Form(fields): Form<Fields>) -> Result<Response> {
    let key = named(&visit, &fields.key).await?.key;
    let effect = html! {
        p { "It becomes a concept again, and loses nothing." }
        label { "Why" input name="explanation"; }
    };
    if let Some(page) = visit.ask_first(&format!("Unpublish {key}?"), effect, "Unpublish") {
        return Ok(page.into_response());
    }
    publication::unpublish(visit.store(), &key, &fields.explanation).await?;
    Ok(visit
        .done(&format!("{key} is a concept again."), &dossier_link(&key))
        .await?
        .into_response())
}
