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

-- Whatever made one file unfit probably makes its copies so too.
CREATE OR REPLACE FUNCTION stepwell.dossier_twins_recording() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
    SELECT stepwell.actor(), (SELECT dossier FROM stepwell.dossier_documents WHERE number = gone.document), gone.document,
        'purged', 'the same file is still stored as ' || twins.names
    FROM gone, LATERAL (
        SELECT string_agg(format('%s in the dossier %s', number, dossier), ', ' ORDER BY number) AS names FROM (
            SELECT d.number, d.dossier
            FROM stepwell.dossier_contents c JOIN stepwell.dossier_documents d ON d.number = c.document
            WHERE c.sha256 = gone.sha256 AND c.is_stored AND c.document <> gone.document LIMIT 50) first) twins
    WHERE gone.is_stored AND twins.names IS NOT NULL;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER twins AFTER DELETE ON stepwell.dossier_contents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_twins_recording();
