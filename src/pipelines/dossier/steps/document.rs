//! The steps of the `dossier_document` machine.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::json;
use stepwell::{Context, Item, Next, StepError, StepResult, text::counted};

use super::{
    handlers::{self, Reading},
    sync,
};
use crate::pipelines::dossier::{
    operations::contents::{self, Content},
    shared::Shared,
    tables::{holds, texts},
};

#[derive(Deserialize)]
pub(crate) struct Env {
    /// From a step of the user's own.
    text: Option<String>,
    #[serde(default)]
    reading: Reading,
    indexed_at: Option<DateTime<Utc>>,
}

pub(crate) async fn read(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let Some(content) = Content::of(context.store(), &item.key).await? else {
        return Ok(Next::outcome("metadata"));
    };
    Ok(handlers::read(&shared, &context, &item.key, &content)
        .await?
        .set("media_type", &content.media_type))
}

/// A user's own step comes first, then what Stepwell can read in full, then Tika, and then what
/// Stepwell has read in part.
pub(crate) async fn convert(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let Some(content) = Content::of(context.store(), &item.key).await? else {
        return Ok(Next::outcome("metadata"));
    };
    let Reading { has_text, pictures, unread } = item.env.reading;
    let text = match (item.env.text, &shared.tika) {
        (None, _) if pictures > 0 => {
            let env = |_| json!({ "picture": content.media_type });
            return handlers::in_pages(&context, &item.key, &content, pictures, None, env).await;
        }
        (None, Some(tika)) if !has_text || unread.is_some() => {
            let bytes = shared.storage.read(&contents::place(&shared, &content.id)?, 0).await?;
            tika.text(reqwest::Body::wrap_stream(bytes), content.bytes).await?
        }
        (text, _) => text,
    };
    match text {
        Some(text) => texts::save_whole(&context, &content.id, text, None).await?,
        None if has_text => {}
        None => {
            let cause = unread.as_deref().unwrap_or(match shared.tika {
                Some(_) => "Tika found no text in it",
                None => "its format needs Tika; see [dossier] tika_url",
            });
            return handlers::left_unread(&context, &content.id, cause).await;
        }
    }
    Ok(Next::go().set("text", ()))
}

pub(crate) async fn index(
    shared: Arc<Shared>,
    context: Context,
    items: Vec<Item<Env>>,
) -> StepResult<Vec<StepResult>> {
    let numbers: Vec<&str> = items.iter().map(|item| &*item.key).collect();
    let ids: Vec<i64> = items.iter().map(|item| item.id).collect();
    texts::clear_if_whole(context.store(), &numbers, &ids).await?;
    let query = sqlx::query("INSERT INTO stepwell.dossier_changes (document) SELECT unnest($1)");
    query.bind(&numbers).execute(context.store()).await?;
    let now = context.store().now().await?;
    sync::catch_up(&shared, &context, Some(&numbers)).await?;
    Ok(items.iter().map(|_| Ok(Next::go().set("indexed_at", now))).collect())
}

/// The sound pages are indexed by now. If others have failed, it waits until they are retried, and
/// indexes again.
pub(crate) async fn complete(context: Context, item: Item<Env>) -> StepResult {
    let query = sqlx::query_as(
        "SELECT c.id, count(i.id) FILTER (WHERE status NOT IN ('finished', 'cancelled')
         OR updated_at > $3),
             count(i.id) FILTER (WHERE status = 'cancelled'),
             (SELECT count(*) FROM stepwell.dossier_pages WHERE content = c.id) = c.pages
         FROM stepwell.dossier_contents c LEFT JOIN stepwell.items i ON i.parent_id = $2
         WHERE document = $1 AND is_stored GROUP BY c.id",
    );
    let found: Option<(String, i64, i64, bool)> = query
        .persistent(false)
        .bind(&item.key)
        .bind(item.id)
        .bind(item.env.indexed_at)
        .fetch_optional(context.store())
        .await?;
    match found {
        None => Ok(Next::outcome("metadata")),
        Some((_, 1.., ..)) => Ok(Next::wait_for_children().with_outcome("again")),
        Some((_, _, cancelled @ 1.., _)) => Err(StepError::permanent(format!(
            "it lacks {}; retry those, and then this",
            counted(cancelled, "cancelled page")
        ))),
        Some((.., false)) => {
            Err(StepError::permanent("it lacks some of its pages; reset it to read"))
        }
        Some((content, ..)) => {
            context.cache().forget(&content).await;
            let held_for = holds::kinds(context.store(), &content).await?.join(", ");
            texts::complete(&mut *context.transaction().await?, &content).await?;
            Ok(match held_for.is_empty() {
                true => Next::go(),
                false => Next::go().with_message(format!("its inspection held it, for {held_for}")),
            })
        }
    }
}
