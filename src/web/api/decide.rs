//! The routes for approvals, which a reviewer has too.

use std::collections::BTreeMap;

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{
    Call,
    act::{Changed, keys_checked},
    schemas,
};
use crate::{
    engine::store::{self, DecisionFields, Filter, ItemRow},
    web::{GLIMPSE_FIELDS, Params, Problem, Result, Role},
};

const PAGE: usize = 50;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    machine: Option<String>,
    state: Option<String>,
    batch: Option<String>,
    /// The `next` of the page before.
    after: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Approval {
    /// For a reviewer, its env has only the fields of `show` and `edit`, or else the first six.
    #[schema(value_type = schemas::ItemRow)]
    item: ItemRow,
    choices: Vec<String>,
    show: Vec<String>,
    edit: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Approvals {
    approvals: Vec<Approval>,
    /// Pass it as `after` to go on. Null at the end.
    next: Option<i64>,
}

/// List the items that wait for a decision, oldest first
#[utoipa::path(get, path = "/api/v1/approvals", params(Listing),
    responses((status = 200, description = "Up to 50", body = Approvals)))]
pub(super) async fn approvals(
    call: Call,
    Params(listing): Params<Listing>,
) -> Result<Json<Approvals>> {
    let Listing { machine, state, batch, after } = listing;
    let store = &call.store;
    if let Some(machine) = &machine {
        store.ensure_known(machine, state.as_deref()).await?;
    }
    let filter = Filter { machine, state, batch, ..Filter::all() };
    let mut ids = store.undecided(&filter, after, PAGE as i64 + 1).await?;
    let next = ids.get(PAGE).and(ids.get(PAGE - 1)).copied();
    ids.truncate(PAGE);
    let mut approvals = Vec::new();
    for mut item in store.items(&Filter::all().with_ids(ids)).await? {
        let DecisionFields { show, edit } = store.decision_fields(item.id).await?;
        if call.user.role == Role::Reviewer {
            let mut env: BTreeMap<String, &RawValue> = serde_json::from_str(item.env.get())?;
            if show.is_empty() && edit.is_empty() {
                env = env.into_iter().take(GLIMPSE_FIELDS).collect();
            } else {
                env.retain(|name, _| show.contains(name) || edit.contains(name));
            }
            item.env = serde_json::value::to_raw_value(&env)?;
        }
        approvals.push(Approval { choices: store.choices(item.id).await?, item, show, edit });
    }
    Ok(Json(Approvals { approvals, next }))
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    machine: String,
    key: String,
    /// One of the item's `choices`.
    outcome: String,
    /// The item's, as you read it. If the item has changed since, the decision is refused.
    updated_at: Option<String>,
    /// Fields to set, of those in the item's `edit`.
    #[schema(value_type = Option<Object>)]
    #[serde(skip_serializing_if = "Option::is_none")]
    env: Option<Box<RawValue>>,
    /// Why, for the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// Answer an item that waits for a decision
#[utoipa::path(post, path = "/api/v1/decisions", operation_id = "decide", request_body = Decision,
    responses((status = 200, description = "It is recorded", body = Decision)))]
pub(super) async fn one(call: Call, Json(decision): Json<Decision>) -> Result<Json<Decision>> {
    let Decision { machine, key, outcome, updated_at, env, note } = &decision;
    let answer = store::Decision {
        outcome,
        seen: updated_at.as_deref(),
        env: env.as_deref(),
        note: note.as_deref(),
    };
    call.store.decide_with(machine, key, answer, false).await?;
    Ok(Json(decision))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decisions {
    machine: String,
    outcome: String,
    /// Why, for each item's history.
    note: Option<String>,
    /// Or leave it out and give a condition.
    #[schema(min_items = 1, max_items = 1000)]
    keys: Option<Vec<String>>,
    state: Option<String>,
    batch: Option<String>,
    /// Every item of the machine that waits for a decision.
    #[serde(default)]
    all: bool,
    /// Only count them.
    #[serde(default)]
    dry_run: bool,
}

/// Give one answer for many items, which all wait at one step
#[utoipa::path(post, path = "/api/v1/decisions/many", operation_id = "decide_many",
    request_body = Decisions,
    responses((status = 200, description = "How many were answered", body = Changed)))]
pub(super) async fn many(call: Call, Json(order): Json<Decisions>) -> Result<Json<Changed>> {
    let Decisions { machine, outcome, note, keys, state, batch, all, dry_run } = order;
    let store = &call.store;
    store.ensure_known(&machine, state.as_deref()).await?;
    let keys = keys_checked(keys)?;
    if keys.is_none() && state.is_none() && batch.is_none() && !all {
        return Err(Problem::bad(format!(
            "this would answer every item of `{machine}`; give `keys` or a condition, or set `all`"
        )));
    }
    let filter = Filter { keys, state, batch, ..Filter::machine(machine) };
    let skipped = store.decide_skips(&filter).await?;
    let changed = store.decide_all(&filter, &outcome, note.as_deref(), dry_run).await?;
    Ok(Json(Changed { changed, dry_run, skipped, note: None }))
}
