//! The steps of the `dossier` machine.

use std::sync::Arc;

use sqlx::PgConnection;
use stepwell::{Context, Item, NewItem, Next, StepError, StepResult};

use super::inputs::Env;
use crate::pipelines::dossier::{
    formats::inventory::Inventory,
    machines::DOCUMENT,
    operations::{
        delivery::Delivery,
        report::{self, Outcome},
        sources,
    },
    shared::Shared,
    tables::{
        events,
        proposal::{self, Comparison},
        unread,
    },
};

async fn checked(
    connection: &mut PgConnection,
    key: &str,
    inventory: Inventory,
) -> StepResult<Comparison> {
    let comparison = Comparison::of(connection, key, inventory).await?;
    comparison.refuse_errors().map_err(StepError::permanent)?;
    Ok(comparison)
}

async fn comparison(context: &Context, item: &Item<Env>) -> StepResult<Option<Comparison>> {
    let Some(inventory) = proposal::attached(context.store(), item.id).await? else {
        return Ok(None);
    };
    checked(&mut *context.store().begin().await?, &item.key, inventory).await.map(Some)
}

pub(crate) async fn compare(context: Context, item: Item<Env>) -> StepResult {
    Ok(match comparison(&context, &item).await? {
        Some(comparison) if comparison.is_first => Next::outcome("first"),
        Some(comparison) if !comparison.differences.is_empty() => Next::go(),
        _ => Next::outcome("unchanged"),
    })
}

pub(crate) async fn review(context: Context, item: Item<Env>) -> StepResult {
    let Some(comparison) = comparison(&context, &item).await? else { return Ok(Next::go()) };
    let message = format!(
        "a new inventory has {}. For all of them: stepwell dossiers differences {:?}",
        comparison.summary(),
        item.key
    );
    Ok(Next::ask(["approve", "reject"]).with_message(message))
}

pub(crate) async fn apply(context: Context, item: Item<Env>) -> StepResult {
    let Some(inventory) = proposal::attached(context.store(), item.id).await? else {
        let known = report::Dossier::named(context.store(), &item.key).await;
        return known.map(|_| Next::go()).map_err(StepError::permanent);
    };
    let mut transaction = context.transaction().await?;
    // A `publish` must come wholly before or after.
    sqlx::query("SELECT FROM stepwell.dossiers WHERE key = $1 FOR NO KEY UPDATE")
        .bind(&item.key)
        .execute(&mut *transaction)
        .await?;
    let comparison = checked(&mut transaction, &item.key, inventory).await?;
    let summary = comparison.counts();
    comparison.apply(&mut transaction, &item.key).await?;
    sqlx::query("DELETE FROM stepwell.attachments WHERE item_id = $1")
        .bind(item.id)
        .execute(&mut *transaction)
        .await?;
    let twins = events::twins(&mut transaction).await?.join(" ");
    Ok(Next::go().with_output(summary).set("twins", twins))
}

pub(crate) async fn files(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let Some(folder) = item.env.folder else { return Ok(Next::go()) };
    let store = context.store().clone();
    let take = move |cancel: &_| {
        let mut sources = sources::below(&shared, &folder)?;
        sources.retain(|source| Some(&source.name) != item.env.inventory.as_ref());
        Delivery { shared: &shared, store: &store, dossier: &item.key, republishes: false, cancel }
            .take(&sources)
    };
    let (files, _) = context.blocking(take).await?;
    let unread: Vec<_> = files
        .iter()
        .filter(|file| file.outcome == Outcome::Unreadable || file.may_be_redaction)
        .map(|file| format!("{}: {}", file.name, file.reason))
        .collect();
    if !unread.is_empty() {
        return Err(StepError::permanent(format!(
            "{}; the other files were taken",
            unread.join("; ")
        )));
    }
    Ok(Next::go())
}

/// A document with a file has had its item since that was stored.
pub(crate) async fn documents(
    shared: Arc<Shared>,
    context: Context,
    item: Item<Env>,
) -> StepResult {
    unread::offer_again(context.store(), &shared.readers(), Some(&item.key)).await?;
    let query =
        sqlx::query_scalar("SELECT number FROM stepwell.dossier_documents WHERE dossier = $1");
    let numbers: Vec<String> =
        query.persistent(false).bind(&item.key).fetch_all(context.store()).await?;
    let documents = numbers.into_iter().map(|number| NewItem::new(DOCUMENT, number));
    // A new file has restarted its own document, and the others have not changed.
    Ok(Next::wait_for_children().with_children(documents).keep_children())
}

pub(crate) async fn summarise(context: Context, item: Item<Env>) -> StepResult {
    let totals = report::Totals::of(context.store(), &item.key).await?;
    let twins =
        if item.env.twins.is_empty() { String::new() } else { format!(". {}", item.env.twins) };
    Ok(Next::go().with_message(format!("{totals}{twins}")))
}
