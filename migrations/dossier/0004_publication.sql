DROP VIEW IF EXISTS stepwell.dossier_entries;

-- `terms` is a text as search reads it. It is null until Stepwell has made it, and again after any
-- change to that text.
ALTER TABLE stepwell.dossiers
    ADD COLUMN publish_at timestamptz,
    ADD COLUMN terms text;

ALTER TABLE stepwell.dossier_documents
    DROP COLUMN description,
    -- Only a `document` is a row of the inventory.
    ADD COLUMN role text NOT NULL DEFAULT 'document'
        CHECK (role IN ('document', 'decision', 'attachment')),
    ADD COLUMN terms text;

ALTER TABLE stepwell.dossier_pages
    DROP COLUMN words,
    ADD COLUMN terms text;

DROP FUNCTION stepwell.dossier_words;

CREATE INDEX dossier_documents_by_term ON stepwell.dossier_documents USING gin ((terms::tsvector));
CREATE INDEX dossier_pages_by_term ON stepwell.dossier_pages USING gin ((terms::tsvector));
CREATE INDEX dossier_documents_without_terms ON stepwell.dossier_documents (number)
WHERE terms IS NULL AND is_listed;
CREATE INDEX dossier_pages_without_terms ON stepwell.dossier_pages (content, number)
WHERE terms IS NULL;

ALTER TABLE stepwell.dossier_contents
    -- It has been read to the end once, or an operator has let it through as it is.
    ADD COLUMN is_cleared boolean NOT NULL DEFAULT false,
    -- The readers that it has been offered to.
    ADD COLUMN tried_with text[] NOT NULL DEFAULT '{}';
CREATE INDEX dossier_contents_unread ON stepwell.dossier_contents (document)
WHERE unread IS NOT NULL;

-- What is public stays so.
UPDATE stepwell.dossier_contents c SET is_cleared = true
FROM stepwell.dossier_documents d JOIN stepwell.dossiers ON key = d.dossier
WHERE d.number = c.document AND c.is_stored AND (published_at IS NOT NULL
    OR (c.is_complete AND (c.pages > 0 OR c.media_type ~ '^(audio|video)/')));
