-- The parser would take `a/b` for a path, `a.b` for a host and `<a>` for a tag, and hide their words.
CREATE FUNCTION stepwell.dossier_words(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN translate($1, '/.<>', E'\x04\x05\x06\x07');

CREATE TABLE stepwell.dossiers (
    key text COLLATE "C" PRIMARY KEY,
    prefix text NOT NULL,
    title text NOT NULL DEFAULT '',
    summary text NOT NULL DEFAULT '',
    -- A concept has none.
    published_at timestamptz
);

CREATE TABLE stepwell.dossier_documents (
    number text COLLATE "C" PRIMARY KEY,
    dossier text COLLATE "C" NOT NULL REFERENCES stepwell.dossiers ON DELETE CASCADE,
    -- Its row of the inventory.
    facts jsonb NOT NULL,
    withdrawal jsonb,
    -- Digests of the files that were replaced or purged, so that an old folder cannot bring them back.
    former_files text[] NOT NULL DEFAULT '{}',
    -- The one of those that may return by itself: after a suspension, or under a corrected number.
    returning_file text,
    is_listed boolean NOT NULL GENERATED ALWAYS AS (withdrawal IS NULL AND facts -> 'suspended' = 'false') STORED,
    is_publishable boolean NOT NULL GENERATED ALWAYS AS (
        withdrawal IS NULL AND facts -> 'suspended' = 'false' AND facts ->> 'judgement' IN ('public', 'partial_public')) STORED,
    description text GENERATED ALWAYS AS (number || ' ' || (facts ->> 'name') || ' ' || (facts ->> 'remark')) STORED
);
CREATE UNIQUE INDEX dossier_documents_by_number ON stepwell.dossier_documents (lower(number));
CREATE INDEX dossier_documents_by_dossier ON stepwell.dossier_documents (dossier, number);
CREATE INDEX dossier_documents_by_word ON stepwell.dossier_documents
USING gin (to_tsvector('dutch', stepwell.dossier_words(description)));

-- A removed row's file must match no other row. And if the row returns, it is still withdrawn.
CREATE TABLE stepwell.dossier_removed (
    dossier text COLLATE "C" REFERENCES stepwell.dossiers ON DELETE CASCADE,
    id text,
    matter text,
    withdrawal jsonb,
    former_files text[] NOT NULL,
    judgement text NOT NULL,
    last_file text,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (dossier, id, matter)
);

-- A document's file. All that is made from it hangs on this row, so deleting the row purges it, and
-- a page that is still in flight has nowhere to land.
CREATE TABLE stepwell.dossier_contents (
    id text COLLATE "C" PRIMARY KEY DEFAULT gen_random_uuid(),
    document text COLLATE "C" NOT NULL REFERENCES stepwell.dossier_documents ON DELETE CASCADE,
    name text NOT NULL,
    sha256 text NOT NULL,
    bytes bigint NOT NULL,
    media_type text NOT NULL,
    -- The row comes before the file, so that no crash leaves a file that nothing knows of.
    is_stored boolean NOT NULL DEFAULT false,
    -- No page of it ever had a higher number.
    pages integer NOT NULL DEFAULT 0,
    is_complete boolean NOT NULL DEFAULT false
);
CREATE INDEX dossier_contents_by_document ON stepwell.dossier_contents (document);

CREATE TABLE stepwell.dossier_pages (
    content text COLLATE "C" REFERENCES stepwell.dossier_contents ON DELETE CASCADE,
    number integer,
    text text NOT NULL,
    is_ocr boolean NOT NULL,
    -- Not all of its text could be kept or indexed.
    is_cut boolean NOT NULL,
    words tsvector GENERATED ALWAYS AS (to_tsvector('dutch', stepwell.dossier_words(text))) STORED,
    PRIMARY KEY (content, number)
);
CREATE INDEX dossier_pages_by_word ON stepwell.dossier_pages USING gin (words);

CREATE TABLE stepwell.dossier_thumbnails (
    content text COLLATE "C" REFERENCES stepwell.dossier_contents ON DELETE CASCADE,
    number integer,
    jpeg bytea NOT NULL,
    PRIMARY KEY (content, number)
);

-- What became of each file that was handed in.
CREATE TABLE stepwell.dossier_files (
    dossier text COLLATE "C" REFERENCES stepwell.dossiers ON DELETE CASCADE,
    name text COLLATE "C",
    outcome text NOT NULL,
    reason text NOT NULL,
    document text COLLATE "C" REFERENCES stepwell.dossier_documents ON DELETE CASCADE,
    sha256 text,
    PRIMARY KEY (dossier, name)
);
CREATE INDEX dossier_files_by_document ON stepwell.dossier_files (document);

-- Two lists of what is left to do outside the database: documents to index, and contents to erase.
CREATE TABLE stepwell.dossier_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    document text COLLATE "C" NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX dossier_changes_by_document ON stepwell.dossier_changes (document);
CREATE TABLE stepwell.dossier_trash (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    content text NOT NULL,
    pages integer NOT NULL,
    due timestamptz NOT NULL
);

-- `mark` tells this database's search indexes from others on the same server.
CREATE TABLE stepwell.dossier_search (mark text NOT NULL, has_index boolean NOT NULL, version bigint NOT NULL);
INSERT INTO stepwell.dossier_search VALUES (left(md5(gen_random_uuid()::text), 12), false, 0);

-- Changes to the totals, which are appended so that no two writers wait for each other.
CREATE TABLE stepwell.dossier_tallies (documents bigint NOT NULL, pages bigint NOT NULL);

-- Steps may have left text in an item's env or history. Deleting it also stops its step.
CREATE FUNCTION stepwell.dossier_items_delete(numbers text[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    -- Once locked, they can make no more children.
    ids bigint[] := ARRAY(
        SELECT id FROM stepwell.items WHERE machine = 'dossier_document' AND key = ANY (numbers) ORDER BY id FOR UPDATE);
BEGIN
    IF cardinality(ids) > 0 THEN
        DELETE FROM stepwell.items WHERE id = ANY (ARRAY(
            WITH RECURSIVE below (id) AS (
                SELECT unnest(ids) UNION SELECT child.id FROM below JOIN stepwell.items child ON child.parent_id = below.id)
            TABLE below));
    END IF;
END $$;

CREATE FUNCTION stepwell.dossier_contents_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO stepwell.dossier_tallies VALUES (0, NEW.pages * NEW.is_complete::int - OLD.pages * OLD.is_complete::int);
        RETURN NULL;
    END IF;
    INSERT INTO stepwell.dossier_tallies SELECT 0, -sum(pages) FROM gone WHERE is_complete HAVING count(*) > 0;
    -- A file that is being written may land after the first removal.
    INSERT INTO stepwell.dossier_trash (content, pages, due)
    SELECT id, pages, now() FROM gone UNION ALL SELECT id, 0, now() + interval '1 day' FROM gone WHERE NOT is_stored;
    PERFORM stepwell.dossier_items_delete(ARRAY(SELECT document FROM gone WHERE is_stored));
    RETURN NULL;
END $$;

CREATE TRIGGER deleted AFTER DELETE ON stepwell.dossier_contents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_contents_changed();
CREATE TRIGGER updated AFTER UPDATE ON stepwell.dossier_contents
FOR EACH ROW WHEN (NEW.is_complete OR OLD.is_complete) EXECUTE FUNCTION stepwell.dossier_contents_changed();

-- The purge is here, and not in a command, so that an edit in SQL has the same effect.
CREATE FUNCTION stepwell.dossier_documents_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) SELECT number FROM changed;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF TG_OP = 'UPDATE' THEN
        DELETE FROM stepwell.dossier_contents WHERE id = ANY (ARRAY(
            SELECT c.id FROM changed, LATERAL (SELECT * FROM stepwell.dossier_contents WHERE document = number OFFSET 0) c
            WHERE NOT is_publishable OR c.sha256 = ANY (former_files)));
    ELSIF TG_OP = 'INSERT' THEN
        INSERT INTO stepwell.dossier_tallies SELECT count(*), 0 FROM changed;
    ELSE
        INSERT INTO stepwell.dossier_tallies SELECT -count(*), 0 FROM changed;
        PERFORM stepwell.dossier_items_delete(ARRAY(SELECT number FROM changed));
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER added AFTER INSERT ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();
CREATE TRIGGER updated AFTER UPDATE ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();
CREATE TRIGGER deleted AFTER DELETE ON stepwell.dossier_documents REFERENCING OLD TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

CREATE FUNCTION stepwell.dossier_document_closing() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    file text := (SELECT max(sha256) FROM stepwell.dossier_contents WHERE document = OLD.number AND is_stored);
    files text[] := ARRAY(SELECT sha256 FROM stepwell.dossier_contents WHERE document = OLD.number);
BEGIN
    IF TG_OP = 'UPDATE' THEN
        NEW.former_files := NEW.former_files || files;
        NEW.returning_file := CASE WHEN NEW.withdrawal IS NULL AND NEW.facts -> 'judgement' = OLD.facts -> 'judgement'
                                   THEN coalesce(file, OLD.returning_file) END;
        RETURN NEW;
    END IF;
    DELETE FROM stepwell.dossier_removed WHERE (dossier, id, matter) = (OLD.dossier, OLD.facts ->> 'id', OLD.facts ->> 'matter');
    INSERT INTO stepwell.dossier_removed
    SELECT key, OLD.facts ->> 'id', OLD.facts ->> 'matter', OLD.withdrawal, OLD.former_files || files, OLD.facts ->> 'judgement', file
    FROM stepwell.dossiers WHERE key = OLD.dossier;
    RETURN OLD;
END $$;

-- A file that was wholly public is not fit for a row that is only partly so.
CREATE TRIGGER closing BEFORE UPDATE ON stepwell.dossier_documents
FOR EACH ROW WHEN (NEW.withdrawal IS NOT NULL OR NEW.facts -> 'suspended' <> 'false'
    OR (NEW.facts ->> 'judgement' <> 'public' AND NEW.facts -> 'judgement' <> OLD.facts -> 'judgement'))
EXECUTE FUNCTION stepwell.dossier_document_closing();
CREATE TRIGGER deleting BEFORE DELETE ON stepwell.dossier_documents
FOR EACH ROW EXECUTE FUNCTION stepwell.dossier_document_closing();

CREATE FUNCTION stepwell.dossier_published() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) SELECT number FROM stepwell.dossier_documents WHERE dossier = NEW.key;
    RETURN NULL;
END $$;

CREATE TRIGGER published AFTER UPDATE ON stepwell.dossiers
FOR EACH ROW WHEN ((NEW.published_at IS NULL) <> (OLD.published_at IS NULL)) EXECUTE FUNCTION stepwell.dossier_published();

CREATE VIEW stepwell.dossier_report AS
SELECT d.number, d.dossier, d.facts, d.withdrawal, c.name AS file, c.media_type, coalesce(c.pages, 0) AS pages,
    p.ocr_pages, p.cut_pages, i.id AS item_id, coalesce(bad.status_message, i.status_message) AS message,
    CASE WHEN d.withdrawal IS NOT NULL THEN 'withdrawn'
         WHEN NOT d.is_listed THEN 'suspended'
         WHEN NOT d.is_publishable THEN 'not publishable'
         WHEN c.id IS NULL THEN 'no file yet'
         WHEN i.status IN ('failed', 'cancelled') OR bad.status_message IS NOT NULL THEN 'failed'
         WHEN c.is_complete THEN 'complete'
         ELSE 'processing' END AS status
FROM stepwell.dossier_documents d
    LEFT JOIN stepwell.dossier_contents c ON c.document = d.number AND c.is_stored
    LEFT JOIN LATERAL (
        SELECT id, status, status_message FROM stepwell.items WHERE (machine, key) = ('dossier_document', d.number) OFFSET 0) i ON true
    LEFT JOIN LATERAL (
        SELECT format('page %s: %s', env -> 'page', status_message) AS status_message FROM stepwell.items
        WHERE parent_id = i.id AND status = 'failed' LIMIT 1) bad ON true,
    LATERAL (
        SELECT count(*) FILTER (WHERE is_ocr) AS ocr_pages, count(*) FILTER (WHERE is_cut) AS cut_pages
        FROM stepwell.dossier_pages WHERE content = c.id) p;

CREATE VIEW stepwell.dossier_file_report AS
SELECT f.dossier, f.name, f.document, c.sha256,
    CASE WHEN gone.is_so THEN 'not_publishable' ELSE f.outcome END AS outcome,
    CASE WHEN gone.is_so THEN 'it was stored, and has since been replaced or purged' ELSE f.reason END AS reason
FROM stepwell.dossier_files f
    LEFT JOIN stepwell.dossier_contents c ON (c.document, c.sha256) = (f.document, f.sha256) AND c.is_stored,
    LATERAL (SELECT f.outcome = 'stored' AND c.id IS NULL) gone (is_so);

-- What search may know of each document. A suspended or withdrawn one is not here.
CREATE VIEW stepwell.dossier_entries AS
SELECT number, dossier, description, facts ->> 'name' AS name, published_at IS NOT NULL AS is_published, jsonb_build_object(
    'dossier', dossier, 'status', CASE WHEN published_at IS NULL THEN 'concept' ELSE 'published' END, 'document', number,
    'name', facts -> 'name', 'date', facts -> 'date', 'judgement', facts -> 'judgement', 'grounds', facts -> 'grounds',
    'source_type', facts -> 'source_type', 'cases', facts -> 'cases') AS entry
FROM stepwell.dossier_documents JOIN stepwell.dossiers ON key = dossier WHERE is_listed;
