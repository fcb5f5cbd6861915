//! What is done with a file, by its media type. To add a format, add an arm to [`read`].

use std::{io::Read, path::Path};

use serde_json::json;
use stepwell::{
    Context, NewItem, Next, StepError, StepResult,
    kit::text::{self, Encoding},
};

use super::{
    PAGE, Shared,
    contents::{self, Content},
    holds,
    inspection::Report,
    pages,
};

pub(super) const PAGES_MAX: i32 = 100_000;
pub(super) const HEAD_BYTES: u64 = 8192;
pub(super) const TEXT_BYTES_MAX: usize = 64 << 20;
const TEXT_ENDINGS: [&str; 7] = ["txt", "text", "csv", "tsv", "md", "log", "vcf"];

/// By its first bytes. Text has none to go by, and a damaged PDF should fail as one.
pub(super) fn media_type(name: &str, head: &[u8]) -> &'static str {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    match (infer::get(head).map(|kind| kind.mime_type()), &*ending) {
        // No text starts as these do, whatever it is named.
        (Some(kind @ ("application/pdf" | "application/zip" | "application/msword")), _) => kind,
        (Some(kind), _) if kind.starts_with("application/vnd.o") => kind,
        _ if TEXT_ENDINGS.contains(&&*ending) => "text/plain",
        (Some(kind), _) => kind,
        (None, "pdf") => "application/pdf",
        (None, "eml") => "message/rfc822",
        (None, _) => "application/octet-stream",
    }
}

/// Every file is inspected before any of it is read, so no page exists of which it is not known whether it is held.
pub(super) async fn read(shared: &Shared, context: &Context, number: &str, content: &Content) -> StepResult {
    let file = contents::fetch(shared, context, &content.id).await?;
    if content.media_type == "text/plain" {
        return plain_text(shared, context, content, &file.path).await;
    }
    let report = shared.tools.inspect(&shared.settings, &file.path, &content.media_type).await?;
    holds::save(context.store(), &content.id, &report.findings).await?;
    match content.media_type.split_once('/').unwrap_or_default() {
        ("application", "pdf") => pdf(shared, context, number, content, &file.path, report).await,
        ("audio" | "video", _) => unread(context, &content.id, "sound and film have no text to read").await,
        _ => Ok(Next::outcome("other").set("file", contents::place(shared, &content.id)?.to_string())),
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
        return Err(StepError::permanent(format!("it has {count} pages, and the limit is {PAGES_MAX}; split it")));
    }
    pages::expect(&mut *context.transaction().await?, &content.id, count, report.unread.as_deref()).await?;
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

/// The text of a file, or why it has none that can be read. It blocks.
pub(super) fn text_of(file: &Path, encoding: Encoding) -> std::io::Result<Result<String, String>> {
    if fs_err::metadata(file)?.len() > TEXT_BYTES_MAX as u64 {
        return Ok(Err(format!("it has more than {} MB of text, which is the limit", TEXT_BYTES_MAX >> 20)));
    }
    let mut bytes = Vec::new();
    text::decoded(fs_err::File::open(file)?, encoding).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes)
        .map_err(|_| format!("its text is not {encoding}; save it so, or set [dossier] encoding")))
}

/// Text hides nothing. What cannot be read as text may hide anything, and holds up no other file.
async fn plain_text(shared: &Shared, context: &Context, content: &Content, file: &Path) -> StepResult {
    let encoding = shared.settings.encoding;
    let file = file.to_owned();
    match context.blocking(move |_| Ok(text_of(&file, encoding)?)).await? {
        Ok(text) => {
            holds::save(context.store(), &content.id, &[]).await?;
            pages::save_whole(context, &content.id, text).await?;
            Ok(Next::go())
        }
        Err(cause) => {
            holds::save(context.store(), &content.id, &Report::not_inspected(&cause).findings).await?;
            unread(context, &content.id, &cause).await
        }
    }
}

pub(super) async fn unread(context: &Context, content: &str, cause: &str) -> StepResult {
    let mut transaction = context.transaction().await?;
    pages::expect(&mut transaction, content, 0, Some(cause)).await?;
    pages::complete(&mut transaction, content).await?;
    Ok(Next::outcome("metadata").with_message(format!("it was not read: {cause}")))
}
