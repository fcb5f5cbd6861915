//! What is done with a file, by its media type. To add a format, add an arm to [`read`].

use std::io::Read;

use serde_json::json;
use stepwell::{Context, NewItem, Next, StepError, StepResult, kit::text};

use super::{
    PAGE, Shared,
    contents::{self, Content},
    pages,
};

const PAGES_MAX: i32 = 100_000;
pub(super) const TEXT_BYTES_MAX: usize = 64 << 20;
const TEXT_ENDINGS: [&str; 7] = ["txt", "text", "csv", "tsv", "md", "log", "vcf"];

/// By its first bytes. Text has none to go by, and a damaged PDF should fail as one.
pub(super) fn media_type(name: &str, head: &[u8]) -> &'static str {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    match (infer::get(head).map(|kind| kind.mime_type()), &*ending) {
        (Some(kind @ "application/pdf"), _) => kind,
        _ if TEXT_ENDINGS.contains(&&*ending) => "text/plain",
        (Some(kind), _) => kind,
        (None, "pdf") => "application/pdf",
        (None, "eml") => "message/rfc822",
        (None, _) => "application/octet-stream",
    }
}

pub(super) async fn read(shared: &Shared, context: &Context, number: &str, content: &Content) -> StepResult {
    match content.media_type.split_once('/').unwrap_or_default() {
        ("application", "pdf") => pdf(shared, context, number, content).await,
        ("text", "plain") => plain_text(shared, context, content).await,
        ("audio" | "video", _) => metadata_only(context, &content.id).await,
        _ => Ok(Next::outcome("other").set("file", contents::place(shared, &content.id)?.to_string())),
    }
}

async fn pdf(shared: &Shared, context: &Context, number: &str, content: &Content) -> StepResult {
    let file = contents::fetch(shared, context, &content.id).await?;
    let count = shared.tools.page_count(&file.path).await?;
    if count > PAGES_MAX {
        return Err(StepError::permanent(format!("it has {count} pages, and the limit is {PAGES_MAX}; split it")));
    }
    pages::expect(&mut *context.transaction().await?, &content.id, count).await?;
    let page =
        |page| NewItem::new(PAGE, format!("{number}/{page}")).with_env(&json!({ "content": content.id, "page": page }));
    let children: Vec<NewItem> = (1..=count).map(page).collect::<Result<_, _>>()?;
    Ok(Next::wait_for_children().despite_failures().with_children(children))
}

async fn plain_text(shared: &Shared, context: &Context, content: &Content) -> StepResult {
    if content.bytes > TEXT_BYTES_MAX as i64 {
        return Err(StepError::permanent(format!(
            "it has more than {} MB of text, which is the limit",
            TEXT_BYTES_MAX >> 20
        )));
    }
    let file = contents::fetch(shared, context, &content.id).await?;
    let encoding = shared.settings.encoding;
    let read = move |_: &_| {
        let mut bytes = Vec::new();
        text::decoded(fs_err::File::open(&file.path)?, encoding).read_to_end(&mut bytes)?;
        String::from_utf8(bytes).map_err(|_| {
            StepError::permanent("its text is not UTF-8; save it so, and hand it in with `stepwell dossiers add-file`")
        })
    };
    pages::save_whole(context, &content.id, context.blocking(read).await?).await?;
    Ok(Next::go())
}

pub(super) async fn metadata_only(context: &Context, content: &str) -> StepResult {
    pages::complete(&mut *context.transaction().await?, content).await?;
    Ok(Next::outcome("metadata"))
}
