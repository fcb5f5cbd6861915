-- What search needs of the database.

-- Each of `wanted` is a list of patterns for LIKE, of which one must fit.
CREATE OR REPLACE FUNCTION stepwell.dossier_answers(terms text, wanted text[], unwanted text[])
RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 10 AS $$
DECLARE
    alternatives text;
BEGIN
    FOREACH alternatives IN ARRAY wanted LOOP
        IF NOT terms LIKE ANY (string_to_array(alternatives, ',')) THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN NOT terms LIKE ANY (unwanted);
END $$;

-- Terms that no longer fit their text are dropped at once, and made again by a worker.
CREATE OR REPLACE FUNCTION stepwell.dossier_terms_dropping() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.terms := NULL;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER rewording BEFORE UPDATE ON stepwell.dossiers
FOR EACH ROW WHEN ((NEW.key, NEW.title, NEW.summary) <> (OLD.key, OLD.title, OLD.summary))
EXECUTE FUNCTION stepwell.dossier_terms_dropping();

CREATE OR REPLACE TRIGGER rewording BEFORE UPDATE ON stepwell.dossier_documents
FOR EACH ROW WHEN ((NEW.facts, NEW.withdrawal) IS DISTINCT FROM (OLD.facts, OLD.withdrawal))
EXECUTE FUNCTION stepwell.dossier_terms_dropping();

CREATE OR REPLACE TRIGGER rewording BEFORE UPDATE OF text ON stepwell.dossier_pages
FOR EACH ROW WHEN (NEW.text <> OLD.text AND NEW.terms = OLD.terms)
EXECUTE FUNCTION stepwell.dossier_terms_dropping();
