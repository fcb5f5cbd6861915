-- What search reads. A change to `dossier_words` needs a numbered migration that rebuilds its indexes.

-- The parser would take `a/b` for a path, `a.b` for a host and `<a>` for a tag, and hide their words.
CREATE OR REPLACE FUNCTION stepwell.dossier_words(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN translate($1, '/.<>', E'\x04\x05\x06\x07');

-- What search may know of each document. A suspended or withdrawn one is not here, and one that is not
-- public has only what the public inventory shows.
CREATE OR REPLACE VIEW stepwell.dossier_entries AS
SELECT number, dossier, description, coalesce(own ->> 'name', number) AS name, published_at IS NOT NULL AS is_published,
    own || jsonb_build_object(
        'dossier', dossier, 'status', CASE WHEN published_at IS NULL THEN 'concept' ELSE 'published' END,
        'document', number, 'date', facts -> 'date', 'judgement', facts -> 'judgement', 'grounds', facts -> 'grounds') AS entry
FROM stepwell.dossier_documents JOIN stepwell.dossiers ON key = dossier, LATERAL (
    SELECT CASE WHEN facts ->> 'judgement' = 'not_public' THEN '{}' ELSE jsonb_build_object(
        'name', facts -> 'name', 'source_type', facts -> 'source_type', 'cases', facts -> 'cases') END) shown (own)
WHERE is_listed;
