//! What is done with a file, by its media type. To add a format, add an arm to [`read`].

use std::path::Path;

use serde_json::json;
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
    tables::{holds, texts},
};

/// Every file is inspected before any of it is read, so no page exists of which it is not known
/// whether it is held.
pub(crate) async fn read(
    shared: &Shared,
    context: &Context,
    number: &str,
    content: &Content,
) -> StepResult {
    let file = contents::fetch(shared, context, &content.id).await?;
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
            unread(context, &content.id, "sound and film have no text to read").await
        }
        _ => {
            Ok(Next::outcome("other")
                .set("file", contents::place(shared, &content.id)?.to_string()))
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
    if count > PAGES_MAX {
        return Err(StepError::permanent(format!(
            "it has {count} pages, and the limit is {PAGES_MAX}; split it"
        )));
    }
    texts::expect(&mut *context.transaction().await?, &content.id, count, report.unread.as_deref())
        .await?;
    let child = |page: u32| {
        let mut env = json!({ "content": content.id, "page": page });
        if report.pictured_pages.as_ref().is_none_or(|pictured| pictured.contains(&page)) {
            env["is_pictured"] = true.into();
        }
        NewItem::new(PAGE, format!("{number}/{page}")).with_env(&env)
    };
    let children: Vec<NewItem> = (1..=count.unsigned_abs()).map(child).collect::<Result<_, _>>()?;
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
            texts::save_whole(context, &content.id, text).await?;
            Ok(Next::go())
        }
        Err(cause) => {
            holds::save(context.store(), &content.id, &Report::not_inspected(&cause).findings)
                .await?;
            unread(context, &content.id, &cause).await
        }
    }
}

pub(crate) async fn unread(context: &Context, content: &str, cause: &str) -> StepResult {
    let mut transaction = context.transaction().await?;
    texts::expect(&mut transaction, content, 0, Some(cause)).await?;
    texts::complete(&mut transaction, content).await?;
    Ok(Next::outcome("metadata").with_message(format!("it was not read: {cause}")))
}
