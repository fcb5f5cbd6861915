-- Which files are kept from the public by what their inspection found.

-- `kinds` are those that hold it. A file that has yet to be inspected is not open either, unless it
-- is wholly public and was shown before there were inspections. Nor is one that is not cleared.
CREATE OR REPLACE VIEW stepwell.dossier_holds AS
SELECT c.id AS content, c.document, held.kinds,
    held.kinds = '{}' AND c.is_cleared
        AND (c.findings IS NOT NULL OR (c.was_shown AND d.facts ->> 'judgement' = 'public')) AS is_open
FROM stepwell.dossier_contents c JOIN stepwell.dossier_documents d ON d.number = c.document, LATERAL (
    SELECT CASE WHEN c.kinds <@ c.released THEN '{}' ELSE ARRAY(
        SELECT kind FROM unnest(c.kinds) kind
        WHERE kind <> ALL (c.released) AND (d.facts ->> 'judgement' <> 'public' OR kind IN ('hidden_text', 'covered_image')
            -- A mail's attachments are documents of their own, which may have been judged otherwise.
            OR kind = 'attachment' AND c.media_type IN ('message/rfc822', 'application/vnd.ms-outlook')))
    END) held (kinds)
WHERE c.is_stored;

CREATE OR REPLACE FUNCTION stepwell.dossier_hold_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) VALUES (NEW.document);
    INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
    SELECT stepwell.actor(), dossier, number, 'released', concat_ws(': ',
        (SELECT string_agg(kind, ', ') FROM unnest(NEW.released) kind WHERE kind <> ALL (OLD.released)),
        nullif(current_setting('stepwell.explanation', true), ''))
    FROM stepwell.dossier_documents WHERE number = NEW.document AND NOT NEW.released <@ OLD.released;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER holding AFTER UPDATE ON stepwell.dossier_contents
FOR EACH ROW WHEN ((NEW.kinds, NEW.released, NEW.is_cleared, NEW.findings IS NULL)
    <> (OLD.kinds, OLD.released, OLD.is_cleared, OLD.findings IS NULL))
EXECUTE FUNCTION stepwell.dossier_hold_changed();
