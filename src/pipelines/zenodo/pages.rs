//! The console's page of harvested days and records.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use sqlx::types::Json;
use stepwell::{
    store::Status,
    text::shortened,
    web::{
        Page, Params, Result, Role, Visit,
        axum::{
            Form, Router,
            response::Redirect,
            routing::{get, post},
        },
        maud::{Markup, html},
        parts::{badge, card, moment, nothing, number, table},
    },
};

use crate::pipelines::zenodo::{machines::DAY_MACHINE, shared::Harvest, steps::loading::load_item};

pub(super) const PATH: &str = "/zenodo";
const RECORDS: usize = 50;

pub(super) fn routes(harvest: Arc<Harvest>) -> Router {
    let has_graph = harvest.graph.is_some();
    let router = Router::new().route(PATH, get(move |visit, asked| page(visit, asked, harvest)));
    if has_graph { router.route("/zenodo/load", post(load)) } else { router }
}

#[derive(Deserialize)]
struct Asked {
    /// Records last modified on this UTC day or before it.
    day: Option<NaiveDate>,
    /// The last record of the page before.
    after: Option<String>,
}

#[derive(Deserialize)]
struct Figures {
    listed: i64,
    stored: i64,
}

/// A day's last validation and its item, either of which it may lack.
#[derive(sqlx::FromRow)]
struct Day {
    day: String,
    figures: Option<Json<Figures>>,
    broken: Option<Vec<String>>,
    id: Option<i64>,
    state: Option<String>,
    status: Option<Status>,
    message: Option<String>,
}

/// The last week's worth, and older ones that have not ended.
async fn days(visit: &Visit) -> sqlx::Result<Vec<Day>> {
    let query = sqlx::query_as(
        r#"SELECT * FROM (
             SELECT *, row_number() OVER (ORDER BY day DESC) AS age
             FROM (
                 SELECT DISTINCT ON (day) day::text COLLATE "C" AS day, figures, broken
                 FROM stepwell.zenodo_validations ORDER BY day DESC, id DESC) validated
             FULL JOIN (
                 SELECT key AS day, id, state::text, status, status_message AS message
                 FROM stepwell.items WHERE machine = $1) harvests USING (day)) days
         WHERE age <= 7 OR status NOT IN ('finished', 'cancelled') ORDER BY age LIMIT 50"#,
    );
    query.bind(DAY_MACHINE).fetch_all(visit.store()).await
}

/// A harvest that has not ended outweighs the validation of an earlier one.
fn standing(day: &Day) -> Markup {
    html! {
        @match (day.id, day.status, day.broken.as_deref()) {
            (Some(id), Some(status), _) if status != Status::Finished => {
                (badge(status)) " " a href={ "/items/" (id) } {
                    "at " (day.state.as_deref().unwrap_or_default())
                }
                " " span.hint { (shortened(day.message.as_deref().unwrap_or_default(), 300)) }
            }
            (.., Some([])) => span.badge.finished { "passed" },
            (.., Some(broken)) => span.ink.failed { (broken.join("; ")) },
            (.., None) => span.hint { "not validated" },
        }
    }
}

#[derive(sqlx::FromRow)]
struct Row {
    id: String,
    modified: DateTime<Utc>,
    doi: Option<String>,
    title: Option<String>,
    withdrawn_why: Option<String>,
}

async fn page(
    visit: Visit,
    Params(Asked { day, after }): Params<Asked>,
    harvest: Arc<Harvest>,
) -> Result<Page> {
    let days = days(&visit).await?;
    let query = sqlx::query_as(
        "SELECT id, modified, doi, title, withdrawn_why FROM stepwell.zenodo_records
         WHERE (modified, id) < (coalesce(
             (SELECT modified FROM stepwell.zenodo_records
             WHERE id = $2), ($1 + 1)::timestamp AT TIME ZONE 'UTC', 'infinity'), coalesce($2, ''))
         ORDER BY modified DESC, id DESC LIMIT $3",
    );
    let records: Vec<Row> = query
        .persistent(false)
        .bind(day)
        .bind(after)
        .bind(RECORDS as i64)
        .fetch_all(visit.store())
        .await?;
    let days_rows = html! {
        @for one in &days {
            tr {
                td { a href={ (PATH) "?day=" (one.day) } { time { (one.day) } } }
                td.number { @if let Some(figures) = &one.figures { (number(figures.listed)) } }
                td.number { @if let Some(figures) = &one.figures { (number(figures.stored)) } }
                td.wide { (standing(one)) }
            }
        }
    };
    let records_rows = html! {
        @for record in &records {
            tr {
                td { (record.id) }
                td { (moment(record.modified)) }
                td { (record.doi.as_deref().unwrap_or_default()) }
                td.wide {
                    (shortened(record.title.as_deref().unwrap_or_default(), 200))
                    @if let Some(why) = &record.withdrawn_why {
                        " " span.ink.failed { "Withdrawn: " (why) }
                    }
                }
            }
        }
    };
    let content = html! {
        (card("The last days", if days.is_empty() { nothing("No day has been harvested.") } else {
            table(&["Day", ">Listed", ">Stored", "Validation"], days_rows)
        }))
        (card("Records, last modified first", html! {
            form.row action=(PATH) {
                label { "Up to the UTC day" input type="date" name="day" value=[day] required; }
                button { "Show" }
            }
            @if records.is_empty() { (nothing("There are none.")) } @else {
                (table(&["Id", "Modified", "DOI", "Title"], records_rows))
            }
        }))
        @if let Some(last) = records.get(RECORDS - 1) {
            @let after = utf8_percent_encode(&last.id, NON_ALPHANUMERIC);
            a.button href={ (PATH) "?after=" (after) } rel="next" { "Older" }
        }
    };
    let buttons = html! {
        .tools {
            button name="rebuild" value="false" { "Fill the graph" }
            button name="rebuild" value="true" { "Rebuild it" }
        }
    };
    let tools = html! {
        @if harvest.graph.is_some() && visit.is(Role::Operator) {
            (visit.form("/zenodo/load", buttons))
        }
    };
    Ok(visit.page(&harvest.source, content).with_tools(tools).live())
}

#[derive(Deserialize)]
struct Load {
    rebuild: bool,
}

async fn load(visit: Visit, Form(Load { rebuild }): Form<Load>) -> Result<Redirect> {
    let submitted = visit.store().submit(&[load_item(rebuild)?]).await?;
    visit
        .done(
            "The graph is being loaded.",
            &submitted.first().map_or(PATH.into(), |item| format!("/items/{}", item.id)),
        )
        .await
}
