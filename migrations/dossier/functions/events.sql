-- The record of withdrawals and republications. It is kept here so that an edit in SQL is on it too.

CREATE OR REPLACE FUNCTION stepwell.dossier_document_recording() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.withdrawal IS NOT NULL THEN
        INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
        VALUES (stepwell.actor(), NEW.dossier, NEW.number, 'withdrawn',
            concat_ws(': ', NEW.withdrawal ->> 'reason', nullif(NEW.withdrawal ->> 'explanation', '')));
    ELSE
        INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
        VALUES (stepwell.actor(), NEW.dossier, NEW.number, 'republished', '');
        INSERT INTO stepwell.audit (actor, action, machine) VALUES (stepwell.actor(), 'republished ' || NEW.number, 'dossier');
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER recording AFTER UPDATE ON stepwell.dossier_documents
FOR EACH ROW WHEN (NEW.withdrawal IS DISTINCT FROM OLD.withdrawal OR NOT OLD.former_files <@ NEW.former_files)
EXECUTE FUNCTION stepwell.dossier_document_recording();

-- The other documents that have a file with this digest. Whatever makes one unfit probably makes them so too.
CREATE OR REPLACE FUNCTION stepwell.dossier_twins(of_document text, digest text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET enable_seqscan = off AS $$
BEGIN
    RETURN (
        SELECT string_agg(format('%s in the dossier %s', number, dossier), ', ' ORDER BY number) FROM (
            SELECT d.number, d.dossier
            FROM stepwell.dossier_contents c JOIN stepwell.dossier_documents d ON d.number = c.document
            WHERE c.sha256 = digest AND c.is_stored AND c.document <> of_document LIMIT 50) first);
END $$;

CREATE OR REPLACE FUNCTION stepwell.dossier_twins_recording() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
    SELECT stepwell.actor(), (SELECT dossier FROM stepwell.dossier_documents WHERE number = gone.document), gone.document,
        'purged', 'the same file is still stored as ' || twins.names
    FROM gone, stepwell.dossier_twins(gone.document, gone.sha256) twins (names)
    WHERE gone.is_stored AND twins.names IS NOT NULL;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER twins AFTER DELETE ON stepwell.dossier_contents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_twins_recording();
