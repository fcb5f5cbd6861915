//! What the metrics count. Anyone may read them. The tallies count concepts too, and those are the
//! few, so they are taken off.

pub(crate) const PUBLISHED_DOSSIERS: &str =
    "SELECT count(published_at)::float8 FROM stepwell.dossiers";
pub(crate) const PUBLISHED_DOCUMENTS: &str = "
    SELECT ((SELECT coalesce(sum(documents), 0) FROM stepwell.dossier_tallies) - count(*))::float8
    FROM stepwell.dossiers, LATERAL (SELECT FROM stepwell.dossier_documents
    WHERE dossier = key OFFSET 0) d
    WHERE published_at IS NULL";

pub(crate) const PUBLISHED_PAGES: &str = "
    SELECT ((SELECT coalesce(sum(pages), 0)
    FROM stepwell.dossier_tallies) - coalesce(sum(c.pages), 0))::float8
    FROM stepwell.dossiers, LATERAL (SELECT number FROM stepwell.dossier_documents
    WHERE dossier = key OFFSET 0) d
        JOIN stepwell.dossier_contents c ON c.document = d.number
    WHERE published_at IS NULL AND c.is_complete";
