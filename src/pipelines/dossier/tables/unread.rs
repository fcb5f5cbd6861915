//! Files that were not read, or only in part, are offered to each reader that appears later.

use stepwell::Store;

use crate::pipelines::dossier::machines::DOCUMENT;

pub(crate) async fn note_offer(
    store: &Store,
    content: &str,
    readers: &[String],
) -> sqlx::Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.dossier_contents SET tried_with = tried_with || $2
         WHERE id = $1 AND NOT tried_with @> $2",
    );
    query.persistent(false).bind(content).bind(readers).execute(store).await.map(drop)
}

/// Starts those documents again, in one dossier or in all, that some of `readers` have not seen.
/// No other reader gets a PDF, sound or film.
pub(crate) async fn offer_again(
    store: &Store,
    readers: &[String],
    dossier: Option<&str>,
) -> sqlx::Result<()> {
    let query = sqlx::query(
        "WITH offered AS (
             UPDATE stepwell.dossier_contents SET tried_with = tried_with || $1 WHERE id IN (
                 SELECT c.id FROM stepwell.dossier_contents c
                     JOIN stepwell.dossier_documents d ON d.number = c.document
                 WHERE unread IS NOT NULL AND is_complete AND NOT tried_with @> $1
                     AND media_type !~ '^(application/pdf|audio/|video/)'
                     AND ($2::text IS NULL OR dossier = $2)
                 FOR NO KEY UPDATE OF c SKIP LOCKED)
             RETURNING id, document)
         INSERT INTO stepwell.items (machine, key, env)
         SELECT $3, document, jsonb_build_object('content', id) FROM offered
         ON CONFLICT (machine, key) DO UPDATE
         SET state = excluded.state, env = excluded.env, status = 'ready'",
    );
    let query = query.persistent(false).bind(readers).bind(dossier).bind(DOCUMENT);
    query.execute(store).await.map(drop)
}
