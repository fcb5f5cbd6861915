//! `stepwell logs`

use std::time::Duration;

use anyhow::Result;

use super::{
    CommandContext,
    look::Named,
    print::{say_part, tell},
    say,
};
use crate::engine::store::{LogLayout, Status};

const PAGE: i64 = 1000;
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    item: Named,
    /// Go on printing until the item has finished, failed or been cancelled
    #[arg(long, short)]
    follow: bool,
}

pub(super) async fn run(
    Arguments { item, follow }: Arguments,
    context: &CommandContext,
) -> Result<()> {
    let store = context.existing_store().await?;
    let id = item.find(&store).await?.0.id;
    let mut layout = LogLayout::default();
    let mut after = 0;
    loop {
        // Asked first, so that nothing which came before its end is missed.
        let is_open = follow
            && store.item_by_id(id).await?.is_some_and(|item| {
                matches!(item.status, Status::Ready | Status::Running | Status::Waiting)
            });
        let pieces = store.log(id, after, PAGE).await?;
        for piece in &pieces {
            match context.wants_json() {
                true => say(serde_json::to_string(piece)?)?,
                false => say_part(&layout.text_for(piece))?,
            }
            after = piece.id;
        }
        match (pieces.len() as i64 == PAGE, is_open) {
            (true, _) => {}
            (false, true) => tokio::time::sleep(POLL).await,
            (false, false) => break,
        }
    }
    if after == 0 {
        tell("Its steps have printed nothing.");
    }
    for branch in store.branches_typed(id).await? {
        tell(format!("A branch has its own log: stepwell logs {branch}"));
    }
    Ok(())
}
