//! The routes that change something. An unknown field is refused: a mistyped condition would widen
//! a change.

use axum::Json;
use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{Call, schemas};
use crate::{
    NewItem,
    engine::{
        intake::Receipt,
        store::{self, Change, Filter, Pause, Resume, Status},
        submission::Submission,
        unattended::Firing,
    },
    web::{Problem, Result, Role, visit::require},
};

const KEYS_MAX: usize = 1000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Submit {
    machine: String,
    /// Keys, or what the machine's pipeline takes, such as paths on the server.
    #[serde(default)]
    inputs: Vec<String>,
    /// Items that each have an env of their own.
    #[serde(default)]
    items: Vec<Keyed>,
    /// For those that have none.
    #[schema(value_type = Option<Object>)]
    env: Option<Box<RawValue>>,
    batch: Option<String>,
    #[serde(default, deserialize_with = "whole_number")]
    #[schema(minimum = -2147483648, maximum = 2147483647)]
    priority: Option<i32>,
    group_key: Option<String>,
    run_at: Option<DateTime<Utc>>,
}

/// To JSON, 3.0 is the same number as 3, and a data frame often writes it so.
fn whole_number<'de, D: Deserializer<'de>>(given: D) -> std::result::Result<Option<i32>, D::Error> {
    let whole = |number: f64| Some(number as i32).filter(|whole| f64::from(*whole) == number);
    let advice = || D::Error::custom("give a whole number of up to nine digits");
    Option::deserialize(given)?.map(|number| whole(number).ok_or_else(advice)).transpose()
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Keyed {
    key: String,
    #[schema(value_type = Option<Object>)]
    env: Option<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Submitted {
    #[serde(flatten)]
    #[schema(value_type = schemas::Receipt)]
    receipt: Receipt,
    /// Of the items that were taken, in order. A key that was given twice has one.
    ids: Vec<i64>,
    /// The same, each with its key.
    items: Vec<Taken>,
}

#[derive(Serialize, ToSchema)]
struct Taken {
    id: i64,
    key: String,
}

impl Submitted {
    async fn of(call: &Call, mut receipt: Receipt) -> Result<Json<Self>> {
        let mut ids = std::mem::take(&mut receipt.ids);
        let mut seen = std::collections::HashSet::new();
        ids.retain(|id| seen.insert(*id));
        let keys = call.store.keys_of(&ids).await?;
        let items = keys.into_iter().map(|(id, key)| Taken { id, key }).collect();
        Ok(Json(Self { receipt, ids, items }))
    }
}

pub(super) fn keys_checked(keys: Option<Vec<String>>) -> Result<Option<Vec<String>>> {
    if keys.as_ref().is_some_and(|keys| !(1..=KEYS_MAX).contains(&keys.len())) {
        return Err(Problem::bad(format!(
            "`keys` holds from 1 to {KEYS_MAX} keys; for more, give a condition"
        )));
    }
    Ok(keys)
}

/// Submit items
///
/// A known key with the same input changes nothing, so a request can be sent again. An input that
/// cannot be taken is named in `problems` and the others go in; if none does, the answer is 400.
#[utoipa::path(post, path = "/api/v1/items", request_body = Submit,
    responses((status = 200, description = "What became of them", body = Submitted)))]
pub(super) async fn submit(call: Call, Json(request): Json<Submit>) -> Result<Json<Submitted>> {
    let Submit { machine, inputs, items, env, batch, priority, group_key, run_at } = request;
    if inputs.is_empty() && items.is_empty() {
        return Err(Problem::bad("there is nothing to submit; give `inputs` or `items`"));
    }
    let mut envs = std::collections::HashMap::new();
    let mut given = inputs
        .iter()
        .map(|key| (key, None))
        .chain(items.iter().map(|item| (&item.key, item.env.as_deref().map(RawValue::get))));
    if let Some((key, _)) = given.find(|(key, env)| envs.entry(*key).or_insert(*env) != env) {
        return Err(Problem::bad(format!(
            "the key {key:.100?} is given twice, with different envs"
        )));
    }
    let submission = Submission {
        items: items
            .into_iter()
            .map(|Keyed { key, env }| NewItem { env, ..NewItem::new(&machine, key) })
            .collect(),
        defaults: NewItem { env, batch, priority, group_key, run_at, ..NewItem::new(machine, "") },
        inputs: inputs.into_iter().map(Into::into).collect(),
        file: None,
        key_column: String::new(),
        typed: None,
    };
    let receipt = submission.submit(&call.site, async { Ok(&call.store) }, true).await?;
    if let Some(problem) = receipt.problems.first().filter(|_| receipt.ids.is_empty()) {
        return Err(Problem::bad(problem));
    }
    Submitted::of(&call, receipt).await
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Retry,
    Reset,
    Cancel,
    Redact,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    action: Verb,
    /// For a reset: the state to go on from.
    to: Option<String>,
    /// For a reset: do not run the items' children again.
    #[serde(default)]
    keep_children: bool,
    machine: String,
    /// Or leave it out and give a condition.
    #[schema(min_items = 1, max_items = 1000)]
    keys: Option<Vec<String>>,
    state: Option<String>,
    #[schema(value_type = Option<schemas::Status>)]
    status: Option<Status>,
    batch: Option<String>,
    /// Text in the message, in any letter case.
    error: Option<String>,
    /// A failure's `cause`, from the status.
    cause: Option<String>,
    /// Every item of the machine.
    #[serde(default)]
    all: bool,
    /// Only count them.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Changed {
    pub changed: u64,
    pub dry_run: bool,
    /// Why each of the `keys` that did not change was left alone.
    pub skipped: Vec<String>,
    /// What a cancel of this machine's items does not undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Retry, reset, cancel or redact items
///
/// A retry with no `keys` or `status` is for the failed items. Redacting takes an admin.
#[utoipa::path(post, path = "/api/v1/changes", request_body = Order,
    responses((status = 200, description = "How many changed", body = Changed)))]
pub(super) async fn change(call: Call, Json(order): Json<Order>) -> Result<Json<Changed>> {
    let Order {
        action,
        to,
        keep_children,
        machine,
        keys,
        state,
        status,
        batch,
        error,
        cause,
        all,
        dry_run,
    } = order;
    let store = &call.store;
    store.ensure_known(&machine, state.as_deref()).await?;
    let change = match (action, to) {
        (Verb::Reset, Some(to)) => store
            .ensure_known(&machine, Some(&to))
            .await
            .map(|()| Change::reset(to, keep_children))?,
        (Verb::Reset, None) | (_, Some(_)) => {
            return Err(Problem::bad("a reset needs `to`, and no other action takes it"));
        }
        (Verb::Retry, None) => Change::Retry,
        (Verb::Cancel, None) => Change::Cancel,
        (Verb::Redact, None) => require(&call.user, Role::Admin).map(|()| Change::Redact)?,
    };
    let keys = keys_checked(keys)?;
    let is_narrowed = keys.is_some()
        || status.is_some()
        || [&state, &batch, &error, &cause].into_iter().flatten().any(|text| !text.is_empty());
    if !is_narrowed && !all && !matches!(change, Change::Retry) {
        let verb = change.verbs().0;
        return Err(Problem::bad(format!(
            "this would {verb} every item of `{machine}`; give `keys` or a condition, or set `all`"
        )));
    }
    let note = call.site.note_on(&machine, &change);
    let keys = keys.unwrap_or_default();
    let filter = change.narrowed(
        Filter { state, status, batch, error, cause, ..Filter::machine(machine) }
            .with_keys_if_any(keys),
    );
    let skipped = store.change_skips(&filter, &change).await?;
    let changed = if dry_run {
        store.change_count(&filter, &change).await?
    } else {
        store.change(&filter, &change).await?
    };
    Ok(Json(Changed { changed, dry_run, skipped, note }))
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Callback {
    machine: String,
    key: String,
    /// What the other system would have sent.
    #[schema(value_type = Option<serde_json::Value>)]
    body: Option<Box<RawValue>>,
}

/// Answer an item that waits for a callback, in the place of the other system
#[utoipa::path(post, path = "/api/v1/callbacks", request_body = Callback,
    responses((status = 200, description = "It is recorded", body = Callback)))]
pub(super) async fn callback(call: Call, Json(reply): Json<Callback>) -> Result<Json<Callback>> {
    let body = reply.body.as_deref().map_or("null", RawValue::get);
    store::call_back(&call.store, &reply.machine, &reply.key, body).await?;
    Ok(Json(reply))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fire {
    machine: String,
    /// The schedule's name, where the machine has several.
    name: Option<String>,
    /// The first day, in the schedule's time zone. Without it, there is one run for now.
    #[schema(value_type = Option<String>, format = Date)]
    from: Option<NaiveDate>,
    /// The last day. Without it, today.
    #[schema(value_type = Option<String>, format = Date)]
    to: Option<NaiveDate>,
    /// Count the runs, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

/// Fire a schedule for now, or for each tick of past days
#[utoipa::path(post, path = "/api/v1/schedules/fire", request_body = Fire,
    responses((status = 200, description = "The runs", body = Submitted)))]
pub(super) async fn fire(call: Call, Json(fire): Json<Fire>) -> Result<Json<Submitted>> {
    let Fire { machine, name, from, to, dry_run } = fire;
    let firing = Firing { name: name.as_deref(), from, to };
    let mut receipt = firing.fire(&call.store, call.site.machine(&machine)?, dry_run).await?;
    if dry_run {
        receipt.ids.clear();
    }
    Submitted::of(&call, receipt).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Place)]
pub(super) struct PauseScope {
    /// Without it, everything.
    machine: Option<String>,
    /// Without it, the whole machine.
    state: Option<String>,
    /// For a pause: why. For a resume: only the pause with this reason.
    reason: Option<String>,
    /// For a resume: everyone's pauses, there and within.
    #[serde(default)]
    all: bool,
}

impl PauseScope {
    async fn checked(&self, call: &Call) -> Result<(Option<&str>, Option<&str>)> {
        match (self.machine.as_deref(), self.state.as_deref()) {
            (None, Some(_)) => Err(Problem::bad("`state` needs a `machine`")),
            (Some(machine), state) => Ok(call
                .store
                .ensure_known(machine, state)
                .await
                .map(|()| (Some(machine), state))?),
            everything => Ok(everything),
        }
    }
}

/// Let no new step start
#[utoipa::path(post, path = "/api/v1/pause", request_body = PauseScope,
    responses((status = 200, description = "All that is paused now", body = [schemas::Pause])))]
pub(super) async fn pause(call: Call, Json(scope): Json<PauseScope>) -> Result<Json<Vec<Pause>>> {
    let (machine, state) = scope.checked(&call).await?;
    call.store.pause(machine, state, scope.reason.as_deref()).await?;
    Ok(Json(call.store.pauses().await?))
}

/// Lift the pause of that place
///
/// Of several there, it lifts only your own latest, unless you give its `reason` or set `all`.
#[utoipa::path(post, path = "/api/v1/resume", request_body = PauseScope,
    responses((status = 200, description = "All that is still paused", body = [schemas::Pause])))]
pub(super) async fn resume(call: Call, Json(scope): Json<PauseScope>) -> Result<Json<Vec<Pause>>> {
    let (machine, state) = scope.checked(&call).await?;
    call.store
        .resume_as(&Resume { machine, state, reason: scope.reason.as_deref(), all: scope.all })
        .await?;
    Ok(Json(call.store.pauses().await?))
}
