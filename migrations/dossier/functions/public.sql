-- What the public may know.

-- Each document as it would be shown, were its dossier published. One that is not public, suspended
-- or withdrawn has only what the public inventory must say of it. `content` is a file that is open.
CREATE OR REPLACE VIEW stepwell.dossier_entries AS
SELECT d.number, d.dossier, o.title, o.summary, o.published_at, d.role, d.is_listed, d.terms,
    d.facts ->> 'date' AS date,
    CASE WHEN d.role = 'document' THEN d.facts ->> 'judgement' END AS judgement,
    d.facts -> 'grounds' AS grounds,
    d.facts -> 'suspended' <> 'false' AS is_suspended,
    d.withdrawal ->> 'reason' AS withdrawn_for,
    told ->> 'name' AS name,
    told ->> 'remark' AS remark,
    coalesce(told -> 'cases', '[]') AS cases,
    coalesce(told -> 'links', '[]') AS links,
    coalesce(told -> 'refers_to', '[]') AS refers_to,
    CASE WHEN d.role <> 'document' THEN d.role
         WHEN told ->> 'source_type' <> 'unknown' THEN told ->> 'source_type'
         WHEN c.media_type = 'application/pdf' THEN 'pdf'
         WHEN c.media_type ~ '^(image|audio|video)/' THEN split_part(c.media_type, '/', 1)
         WHEN c.media_type ~ 'rfc822|outlook' THEN 'email'
         WHEN c.media_type ~ 'spreadsheet|excel' THEN 'spreadsheet'
         WHEN c.media_type ~ 'presentation|powerpoint' THEN 'presentation'
         WHEN c.media_type ~ 'word|text|rtf' THEN 'doc'
         ELSE told ->> 'source_type' END AS type,
    c.id AS content,
    -- The name that the file came with may say more than its row does.
    lower(substring(c.name FROM '\.([A-Za-z0-9]{1,5})$')) AS ending,
    c.media_type, c.bytes, c.sha256,
    coalesce(c.pages, 0) AS pages,
    concat_ws(E'\n', d.number, told ->> 'name', nullif(told ->> 'remark', ''),
        nullif(translate(told ->> 'cases', '[]"', ''), '')) AS description
FROM stepwell.dossier_documents d
    JOIN stepwell.dossiers o ON o.key = d.dossier
    LEFT JOIN LATERAL (
        SELECT c.* FROM stepwell.dossier_holds h JOIN stepwell.dossier_contents c ON c.id = h.content
        WHERE h.document = d.number AND h.is_open AND d.is_publishable LIMIT 1) c ON true,
    LATERAL (
        SELECT CASE WHEN d.is_listed AND d.facts ->> 'judgement' <> 'not_public' THEN d.facts END
    ) shown (told);

-- The public pages, the export, a viewer's console, search and the search alias all go by this.
-- No inventory names an attachment, so its name is as closed as its file.
CREATE OR REPLACE VIEW stepwell.dossier_public AS
SELECT * FROM stepwell.dossier_entries
WHERE published_at IS NOT NULL AND (role = 'document' OR content IS NOT NULL OR withdrawn_for IS NOT NULL);

-- What a search server gets for a document, and for each of its pages. Its alias shows `published`.
CREATE OR REPLACE VIEW stepwell.dossier_index_entries AS
SELECT e.number, e.description, public.content AS public_content, jsonb_strip_nulls(jsonb_build_object(
    'status', CASE WHEN public.number IS NULL THEN 'concept' ELSE 'published' END,
    'dossier', e.dossier, 'document', e.number, 'name', e.name, 'date', e.date, 'judgement', e.judgement,
    'grounds', e.grounds, 'source_type', e.type, 'cases', e.cases)) AS entry
FROM stepwell.dossier_entries e
    LEFT JOIN LATERAL (SELECT * FROM stepwell.dossier_public WHERE number = e.number OFFSET 0) public ON true
WHERE e.is_listed;
