//! `stepwell works report`

use anyhow::Result;
use futures_util::TryStreamExt;
use stepwell::{
    cli::{CommandContext, JsonList, say, say_csv, table},
    text::shortened,
};

use super::{Migration, Selection};
use crate::pipelines::work::operations::report::{self, HEADINGS, Line};

pub(super) async fn run(
    migration: &Migration,
    batch: Option<String>,
    csv: bool,
    context: &CommandContext,
) -> Result<()> {
    let store = context.existing_store().await?;
    let batch = Selection { pids: Vec::new(), batch }.filter(&store).await?.batch;
    let mut pages = std::pin::pin!(report::pages(store, migration.target.clone(), batch));
    let mut array = JsonList::default();
    let mut rows = Vec::new();
    if csv {
        say_csv([HEADINGS])?;
    }
    while let Some(lines) = pages.try_next().await? {
        match (csv, context.wants_json()) {
            (true, _) => say_csv(lines.into_iter().map(Line::cells))?,
            (_, true) => lines.iter().try_for_each(|line| array.push(line))?,
            _ => rows.extend(lines.into_iter().map(|line| {
                [
                    line.pid,
                    line.state,
                    line.status,
                    line.repository_id.unwrap_or_default(),
                    shortened(&line.message.unwrap_or_default(), 120),
                ]
            })),
        }
    }
    match (csv, context.wants_json()) {
        (true, _) => Ok(()),
        (_, true) => array.end(),
        _ if rows.is_empty() => say("No work has been submitted."),
        _ => say(table(&["PID", "STATE", "STATUS", "REPOSITORY ID", "MESSAGE"], rows)),
    }
}
