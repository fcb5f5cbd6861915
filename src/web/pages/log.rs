//! What people did that no one item's history shows.

use maud::html;

use super::items::Cursor;
use crate::{
    engine::store::audit,
    web::{
        Page, Params, Result, Visit,
        parts::{moment, nothing, table},
    },
};

const ROWS: usize = 100;

pub(super) async fn page(visit: Visit, Params(Cursor { before }): Params<Cursor>) -> Result<Page> {
    let rows = audit::rows(visit.store(), before.unwrap_or(i64::MAX), ROWS as i64).await?;
    let content = html! {
        p.hint {
            "Pauses, changes to many items at once, and accounts. What was done to one item is on \
             its own page."
        }
        .card.items {
            @if rows.is_empty() { (nothing("Nothing has been recorded.")) } @else {
                (table(&["When", "Who", "What"], html! {
                    @for row in &rows {
                        tr { td { (moment(row.at)) } td { (row.actor) } td.wide { (row.action) } }
                    }
                }))
            }
        }
        @if let Some(last) = rows.get(ROWS - 1) {
            a.button href={ "/log?before=" (last.id) } rel="next" { "Older" }
        }
    };
    Ok(visit.page("Log", content))
}
