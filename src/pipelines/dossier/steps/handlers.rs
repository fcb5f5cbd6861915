//! What is done with a file, by its media type. To add a format, add an arm to [`read`].

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stepwell::{Context, NewItem, Next, StepError, StepResult};

use crate::pipelines::dossier::{
    clients::inspector,
    formats::{
        inspection::Report,
        media::{PAGES_MAX, text_of},
    },
    machines::PAGE,
    operations::contents::{self, Content},
    shared::Shared,
    tables::{holds, texts, unread},
};

/// What [`read`] has made of a file that another reader may still want.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reading {
    /// Its text has been saved.
    pub has_text: bool,
    /// How many pages it has, if it is a picture.
    pub pictures: u32,
    /// What is not in that text, or why there is none.
    pub unread: Option<String>,
}

/// Every file is inspected before any of it is read, so no page exists of which it is not known
/// whether it is held.
pub(crate) async fn read(
    shared: &Shared,
    context: &Context,
    number: &str,
    content: &Content,
) -> StepResult {
    let file = contents::fetch(shared, context, &content.id).await?;
    unread::note_offer(context.store(), &content.id, &shared.readers()).await?;
    if content.media_type == "text/plain" {
        return plain_text(shared, context, content, &file.path).await;
    }
    let report =
        inspector::inspect(&shared.tools, &shared.settings, &file.path, &content.media_type)
            .await?;
    holds::save(context.store(), &content.id, &report.findings).await?;
    match content.media_type.split_once('/').unwrap_or_default() {
        ("application", "pdf") => pdf(shared, context, number, content, &file.path, report).await,
        ("audio" | "video", _) => {
            texts::clear(context.store(), &content.id).await?;
            left_unread(context, &content.id, "sound and film have no text to read").await
        }
        _ => {
            let Report { text, pictures, unread, .. } = report;
            let has_text = !text.trim().is_empty();
            if has_text {
                texts::save_whole(context, &content.id, text, unread.as_deref()).await?;
            }
            Ok(Next::outcome("other")
                .set("file", contents::place(shared, &content.id)?.to_string())
                .set("reading", Reading { has_text, pictures, unread }))
        }
    }
}

async fn pdf(
    shared: &Shared,
    context: &Context,
    number: &str,
    content: &Content,
    file: &Path,
    report: Report,
) -> StepResult {
    let count = shared.tools.page_count(file).await?;
    // poppler reads many a file that the inspection gave up on.
    let unread = report.unread.as_deref().filter(|_| report.pictured_pages.is_some());
    let env = |page| match &report.pictured_pages {
        Some(pictured) if !pictured.contains(&page) => json!({}),
        _ => json!({ "is_pictured": true }),
    };
    in_pages(context, number, content, count.unsigned_abs(), unread, env).await
}

/// Makes an item for each page, with what `env` gives for it, and waits for them.
pub(crate) async fn in_pages(
    context: &Context,
    number: &str,
    content: &Content,
    count: u32,
    unread: Option<&str>,
    env: impl Fn(u32) -> Value,
) -> StepResult {
    if count > PAGES_MAX {
        return Err(StepError::permanent(format!(
            "it has {count} pages, and the limit is {PAGES_MAX}; split it"
        )));
    }
    texts::expect(&mut *context.transaction().await?, &content.id, count.cast_signed(), unread)
        .await?;
    let child = |page: u32| {
        let mut env = env(page);
        env["content"] = content.id.as_str().into();
        env["page"] = page.into();
        NewItem::new(PAGE, format!("{number}/{page}")).with_env(&env)
    };
    let children: Vec<NewItem> = (1..=count).map(child).collect::<Result<_, _>>()?;
    Ok(Next::wait_for_children().despite_failures().with_children(children))
}

/// Text hides nothing. What cannot be read as text may hide anything, and holds up no other file.
async fn plain_text(
    shared: &Shared,
    context: &Context,
    content: &Content,
    file: &Path,
) -> StepResult {
    let encoding = shared.settings.encoding;
    let file = file.to_owned();
    match context.blocking(move |_| Ok(text_of(&file, encoding)?)).await? {
        Ok(text) => {
            holds::save(context.store(), &content.id, &[]).await?;
            texts::save_whole(context, &content.id, text, None).await?;
            Ok(Next::go())
        }
        Err(cause) => {
            holds::save(context.store(), &content.id, &Report::not_inspected(&cause).findings)
                .await?;
            left_unread(context, &content.id, &cause).await
        }
    }
}

pub(crate) async fn left_unread(context: &Context, content: &str, cause: &str) -> StepResult {
    let mut transaction = context.transaction().await?;
    texts::expect(&mut transaction, content, 0, Some(cause)).await?;
    texts::complete(&mut transaction, content).await?;
    Ok(Next::outcome("metadata").with_message(format!("it was not read: {cause}")))
}
