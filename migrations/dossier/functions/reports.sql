-- What became of each document and each file.

CREATE OR REPLACE VIEW stepwell.dossier_report AS
SELECT d.number, d.dossier, d.facts, d.withdrawal, c.name AS file, c.media_type, coalesce(c.pages, 0) AS pages,
    p.ocr_pages, p.cut_pages, i.id AS item_id, coalesce(bad.status_message, i.status_message) AS message,
    CASE WHEN d.withdrawal IS NOT NULL THEN 'withdrawn'
         WHEN NOT d.is_listed THEN 'suspended'
         WHEN NOT d.is_publishable THEN 'not publishable'
         WHEN c.id IS NULL THEN 'no file yet'
         WHEN i.status IN ('failed', 'cancelled') OR bad.status_message IS NOT NULL THEN 'failed'
         WHEN h.kinds <> '{}' THEN 'held'
         WHEN NOT c.is_complete OR c.findings IS NULL THEN 'processing'
         WHEN c.unread IS NULL THEN 'complete'
         WHEN c.pages = 0 THEN 'unread'
         ELSE 'partly read' END AS status,
    c.unread, coalesce(h.kinds, '{}') AS held_for, coalesce(h.is_open, false) AS is_open,
    d.role, d.is_publishable
FROM stepwell.dossier_documents d
    LEFT JOIN stepwell.dossier_contents c ON c.document = d.number AND c.is_stored
    LEFT JOIN LATERAL (SELECT * FROM stepwell.dossier_holds WHERE content = c.id OFFSET 0) h ON true
    LEFT JOIN LATERAL (
        SELECT id, status, status_message FROM stepwell.items WHERE (machine, key) = ('dossier_document', d.number) OFFSET 0) i ON true
    LEFT JOIN LATERAL (
        SELECT format('page %s: %s', env -> 'page', status_message) AS status_message FROM stepwell.items
        WHERE parent_id = i.id AND status = 'failed' LIMIT 1) bad ON true,
    LATERAL (
        SELECT count(*) FILTER (WHERE is_ocr) AS ocr_pages, count(*) FILTER (WHERE is_cut) AS cut_pages
        FROM stepwell.dossier_pages WHERE content = c.id) p;

CREATE OR REPLACE VIEW stepwell.dossier_file_report AS
SELECT f.dossier, f.name, f.document, c.sha256,
    CASE WHEN gone.is_so THEN 'not_publishable' ELSE f.outcome END AS outcome,
    CASE WHEN gone.is_so THEN 'it was stored, and has since been replaced or purged' ELSE f.reason END AS reason
FROM stepwell.dossier_files f
    LEFT JOIN stepwell.dossier_contents c ON (c.document, c.sha256) = (f.document, f.sha256) AND c.is_stored,
    LATERAL (SELECT f.outcome = 'stored' AND c.id IS NULL) gone (is_so);
