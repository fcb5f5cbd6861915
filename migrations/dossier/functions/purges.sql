-- What follows from a change to a dossier, a document or its file.

-- Steps may have left text in an item's env or history. Deleting it also stops its step.
CREATE OR REPLACE FUNCTION stepwell.dossier_items_delete(numbers text[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT id FROM stepwell.items WHERE machine = 'dossier_document' AND key = ANY (numbers));
BEGIN
    IF cardinality(ids) > 0 THEN
        ids := stepwell.family_lock(ids, true);
        DELETE FROM stepwell.items WHERE id = ANY (ids);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION stepwell.dossier_contents_changed() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE TRIGGER deleted AFTER DELETE ON stepwell.dossier_contents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_contents_changed();

CREATE OR REPLACE TRIGGER updated AFTER UPDATE ON stepwell.dossier_contents
FOR EACH ROW WHEN (NEW.is_complete OR OLD.is_complete) EXECUTE FUNCTION stepwell.dossier_contents_changed();

-- The purge is here, and not in a command, so that an edit in SQL has the same effect.
CREATE OR REPLACE FUNCTION stepwell.dossier_documents_changed() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE TRIGGER added AFTER INSERT ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

CREATE OR REPLACE TRIGGER updated AFTER UPDATE ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

CREATE OR REPLACE TRIGGER deleted AFTER DELETE ON stepwell.dossier_documents REFERENCING OLD TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

CREATE OR REPLACE FUNCTION stepwell.dossier_document_closing() RETURNS trigger LANGUAGE plpgsql AS $$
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
CREATE OR REPLACE TRIGGER closing BEFORE UPDATE ON stepwell.dossier_documents
FOR EACH ROW WHEN (NEW.withdrawal IS NOT NULL OR NEW.facts -> 'suspended' <> 'false'
    OR (NEW.facts ->> 'judgement' <> 'public' AND NEW.facts -> 'judgement' <> OLD.facts -> 'judgement'))
EXECUTE FUNCTION stepwell.dossier_document_closing();

CREATE OR REPLACE TRIGGER deleting BEFORE DELETE ON stepwell.dossier_documents
FOR EACH ROW EXECUTE FUNCTION stepwell.dossier_document_closing();

CREATE OR REPLACE FUNCTION stepwell.dossier_published() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) SELECT number FROM stepwell.dossier_documents WHERE dossier = NEW.key;
    INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
    VALUES (stepwell.actor(), NEW.key, '', CASE WHEN NEW.published_at IS NULL THEN 'unpublished' ELSE 'published' END,
        coalesce(current_setting('stepwell.explanation', true), ''));
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER published AFTER UPDATE ON stepwell.dossiers
FOR EACH ROW WHEN ((NEW.published_at IS NULL) <> (OLD.published_at IS NULL)) EXECUTE FUNCTION stepwell.dossier_published();
