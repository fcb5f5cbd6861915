//! Answering a callback in the place of the other system.

use axum::{Form, extract::Path, response::Redirect};
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::item;
use crate::{
    engine::store::{self, ItemRow},
    web::{Problem, Result, Visit},
};

#[derive(Deserialize)]
pub(super) struct Reply {
    seen: DateTime<Utc>,
    body: String,
}

pub(super) fn form(visit: &Visit, item: &ItemRow) -> Markup {
    let fields = html! {
        input type="hidden" name="seen" value=(item.updated_at.to_rfc3339());
        details.stack.below {
            summary { "Answer in its place" }
            label { "What it would have sent, as JSON" textarea name="body" required {} }
            button { "Answer" }
        }
    };
    visit.form(&format!("/items/{}/callback", item.id), fields)
}

pub(super) async fn answer(
    visit: Visit,
    Path(id): Path<i64>,
    Form(reply): Form<Reply>,
) -> Result<Redirect> {
    let item = item::found(&visit, id).await?;
    if item.updated_at != reply.seen {
        return Err(Problem::bad("the item has changed since you saw it, so nothing was answered"));
    }
    let body: &RawValue = serde_json::from_str(&reply.body)
        .map_err(|error| Problem::bad(format!("the answer is not JSON: {error}")))?;
    store::call_back(visit.store(), &item.machine, &item.key, body.get()).await?;
    visit.done("Answered the callback.", &format!("/items/{id}")).await
}
