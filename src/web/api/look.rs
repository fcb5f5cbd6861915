//! The routes that only read.

use axum::{Json, extract::Path};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Call, schemas};
use crate::{
    engine::{
        store::{
            Cause, Count, DecisionFields, Filter, HistoryRow, ItemPage, ItemRow, LogPiece, Pause,
            Status, TimeSpent, WorkerRow,
        },
        unattended::ScheduleStatus,
    },
    web::{Params, Problem, Result},
};

const LIMIT_MAX: u16 = 200;
const PIECES_MAX: i64 = 1000;
const HISTORY_MAX: i64 = 1000;

#[derive(Serialize, ToSchema)]
pub(super) struct Summary {
    #[schema(value_type = Vec<schemas::WorkerRow>)]
    workers: Vec<WorkerRow>,
    #[schema(value_type = Vec<schemas::Pause>)]
    pauses: Vec<Pause>,
    #[schema(value_type = Vec<schemas::Count>)]
    counts: Vec<Count>,
    /// The 50 commonest causes, among about 4,000 of the newest failed items.
    #[schema(value_type = Vec<schemas::Cause>)]
    failures: Vec<Cause>,
}

/// Count items by state, and group failures by cause
#[utoipa::path(get, path = "/api/v1/status", responses((status = 200, description = "The summary",
    body = Summary)))]
pub(super) async fn status(call: Call) -> Result<Json<Summary>> {
    let store = &call.store;
    let counts = store.counts(None).await?;
    let failures = store.recent_causes(None, 50).await?;
    Ok(Json(Summary {
        workers: store.workers().await?,
        pauses: store.pauses().await?,
        counts,
        failures,
    }))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Outline {
    name: String,
    description: Option<String>,
    steps: Vec<String>,
    finals: Vec<String>,
}

/// List the machines
#[utoipa::path(get, path = "/api/v1/machines", responses((status = 200, description = "By name",
    body = [Outline])))]
pub(super) async fn machines(call: Call) -> Json<Vec<Outline>> {
    let outlines = call.site.machines().map(|machine| Outline {
        name: machine.name.clone(),
        description: machine.description.clone(),
        steps: machine.step_names().map(Into::into).collect(),
        finals: machine.finals.clone(),
    });
    Json(outlines.collect())
}

/// Show each schedule's last run and its next
#[utoipa::path(get, path = "/api/v1/schedules",
    responses((status = 200, description = "By machine", body = [schemas::ScheduleStatus])))]
pub(super) async fn schedules(call: Call) -> Result<Json<Vec<ScheduleStatus>>> {
    Ok(Json(ScheduleStatus::all(&call.site, &call.store).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    machine: Option<String>,
    /// The whole key. May be given more than once.
    #[serde(default)]
    key: Vec<String>,
    state: Option<String>,
    #[param(inline, value_type = Option<schemas::Status>)]
    status: Option<Status>,
    batch: Option<String>,
    /// Text in the message, in any letter case.
    error: Option<String>,
    /// Text in the key, the title or the message, in any letter case.
    search: Option<String>,
    /// A failure's `cause`, from the status.
    cause: Option<String>,
    parent_id: Option<i64>,
    /// The `next` of the page before.
    before: Option<i64>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    limit: Option<u16>,
}

/// List items, newest first
#[utoipa::path(get, path = "/api/v1/items", params(Listing),
    responses((status = 200, description = "One page", body = schemas::ItemPage)))]
pub(super) async fn items(call: Call, Params(listing): Params<Listing>) -> Result<Json<ItemPage>> {
    let Listing {
        machine,
        key: keys,
        state,
        status,
        batch,
        error,
        search,
        cause,
        parent_id,
        before,
        limit,
    } = listing;
    let limit = limit.unwrap_or(50);
    if !(1..=LIMIT_MAX).contains(&limit) {
        return Err(Problem::bad(format!(
            "`limit` is from 1 to {LIMIT_MAX}; follow `next` for more"
        )));
    }
    match &machine {
        Some(machine) => call.store.ensure_known(machine, state.as_deref()).await?,
        None if !keys.is_empty() => return Err(Problem::bad("`key` needs a `machine`")),
        None => {}
    }
    let filter =
        Filter { machine, state, status, batch, error, search, cause, parent_id, ..Filter::all() }
            .with_keys_if_any(keys);
    Ok(Json(call.store.page(&filter, before, limit, true).await?))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Shown {
    #[serde(flatten)]
    #[schema(value_type = schemas::ItemRow)]
    item: ItemRow,
    /// What it waits for, and what to do.
    why: String,
    /// The outcomes to decide between. Empty unless it waits for a decision.
    choices: Vec<String>,
    /// The fields of its env that the decision is about.
    show: Vec<String>,
    /// The fields of its env that the decision may set.
    edit: Vec<String>,
    #[schema(value_type = schemas::TimeSpent)]
    seconds: TimeSpent,
    /// Its last 1,000 rows, oldest first.
    #[schema(value_type = Vec<schemas::HistoryRow>)]
    history: Vec<HistoryRow>,
}

/// Show an item, why it stands where it does, and its history
#[utoipa::path(
    get,
    path = "/api/v1/items/{id}",
    params(("id" = i64, Path)),
    responses((status = 200, description = "The item", body = Shown))
)]
pub(super) async fn item(call: Call, Path(id): Path<i64>) -> Result<Json<Shown>> {
    let store = &call.store;
    let item = found(&call, id).await?;
    let why = store.why(id).await?.unwrap_or_default();
    let choices = store.choices(id).await?;
    let DecisionFields { show, edit } = store.decision_fields(id).await?;
    Ok(Json(Shown {
        item,
        why,
        choices,
        show,
        edit,
        seconds: store.time_spent(id).await?,
        history: store.history(id, HISTORY_MAX).await?,
    }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Cursor {
    /// The `id` of the last piece that you have.
    after: Option<i64>,
}

/// Read what an item's steps have printed, also while one runs
#[utoipa::path(
    get,
    path = "/api/v1/items/{id}/log",
    params(("id" = i64, Path), Cursor),
    responses((status = 200, description = "Up to 1,000 pieces, oldest first", body = [schemas::LogPiece]))
)]
pub(super) async fn log(
    call: Call,
    Path(id): Path<i64>,
    Params(Cursor { after }): Params<Cursor>,
) -> Result<Json<Vec<LogPiece>>> {
    found(&call, id).await?;
    Ok(Json(call.store.log(id, after.unwrap_or(0), PIECES_MAX).await?))
}

async fn found(call: &Call, id: i64) -> Result<ItemRow> {
    let item = call.store.item_by_id(id).await?;
    item.ok_or_else(|| Problem::not_found(format!("there is no item {id}")))
}
