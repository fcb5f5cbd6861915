//! The record of withdrawals, republications and releases, which triggers keep.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgConnection;
use stepwell::Store;

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Event {
    pub at: DateTime<Utc>,
    pub actor: String,
    pub document: String,
    pub event: String,
    pub detail: String,
}

/// Those of a dossier, or of one of its documents, oldest first.
pub(crate) async fn list(
    store: &Store,
    dossier: &str,
    document: Option<&str>,
) -> sqlx::Result<Vec<Event>> {
    let query = sqlx::query_as(
        "SELECT * FROM stepwell.dossier_events WHERE dossier = $1 AND (document = $2
         OR $2 IS NULL) ORDER BY id",
    );
    query.persistent(false).bind(dossier).bind(document).fetch_all(store).await
}

/// A sentence for each file that this transaction has purged, and that another document has too.
pub(crate) async fn twins(transaction: &mut PgConnection) -> sqlx::Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT format('%s was purged, and %s.', document, detail) FROM stepwell.dossier_events
         WHERE event = 'purged' AND at = now() ORDER BY document",
    );
    query.fetch_all(transaction).await
}
