//! The tokens in callback URLs, and the replies that come to them.

use super::{Fenced, Result, Store};

/// What came of a reply.
#[derive(Debug, Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(crate) enum Delivery {
    Taken,
    /// An earlier one was taken.
    Repeat,
    /// The item waits for it no longer.
    Gone,
    Unknown,
}

/// The token of the item's visit, unless it has been taken away, and where `serve` last answered.
pub(crate) async fn callback_open(
    store: &Store,
    row: Fenced,
) -> Result<(Option<String>, Option<String>)> {
    let query = "SELECT stepwell.callback_open($1, $2), served_at FROM stepwell.installation";
    Ok(sqlx::query_as(query).bind(row.id).bind(row.fence).fetch_one(store).await?)
}

/// `body` is JSON.
pub(crate) async fn callback_take(store: &Store, token: &str, body: &str) -> Result<Delivery> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query_scalar("SELECT stepwell.callback_take($1, $2::jsonb)");
    let delivery = query.bind(token).bind(body).fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(delivery)
}

/// Answers an item that waits for a callback, with no token.
pub(crate) async fn call_back(store: &Store, machine: &str, key: &str, body: &str) -> Result<()> {
    let mut transaction = store.begin().await?;
    let query = sqlx::query("SELECT stepwell.call_back($1, $2, $3::jsonb)");
    query.bind(machine).bind(key).bind(body).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

pub(crate) async fn served_at_note(store: &Store, url: &str) -> Result<()> {
    sqlx::query("UPDATE stepwell.installation SET served_at = $1").bind(url).execute(store).await?;
    Ok(())
}
