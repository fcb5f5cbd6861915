-- Keeps out binaries that are too old for this schema.

-- Why a binary with these revisions, by name, may not work here. Null if it may. One that names
-- no revision of the engine is from before there were any.
CREATE OR REPLACE FUNCTION stepwell.outdated(revisions jsonb) RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT format('this program is too old for the database, which Stepwell %s has upgraded '
        '(%s needs revision %s or later); use that version or a later one', r.release, r.name, r.oldest)
    FROM stepwell.revisions r
    WHERE (('{"engine": 0}' || coalesce(revisions, '{}')) ->> r.name)::integer < r.oldest
    ORDER BY r.name LIMIT 1);

CREATE OR REPLACE FUNCTION stepwell.revisions_check(revisions jsonb) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF stepwell.outdated(revisions) IS NOT NULL THEN
        RAISE check_violation USING MESSAGE = stepwell.outdated(revisions);
    END IF;
END $$;

-- Every command that submits or works registers its machines first, so this stops them all.
CREATE OR REPLACE FUNCTION stepwell.machine_registering() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM stepwell.revisions_check(nullif(current_setting('stepwell.revisions', true), '')::jsonb);
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER registering BEFORE INSERT ON stepwell.machines
FOR EACH ROW EXECUTE FUNCTION stepwell.machine_registering();

-- Ends the lives of workers that are too old, at no cost to their items. Returns their names.
CREATE OR REPLACE FUNCTION stepwell.outdated_workers_end() RETURNS SETOF text LANGUAGE sql AS $$
    UPDATE stepwell.workers SET ended_at = now(), fate = 'stopped'
    WHERE id IN (SELECT id FROM stepwell.live_workers) AND stepwell.outdated(revisions) IS NOT NULL
    RETURNING name
$$;

-- Three functions act with their owner's rights, so they are granted like tables. A restore without
-- privileges opens them to every role, and so each start closes them again.
CREATE OR REPLACE FUNCTION stepwell.rights_close() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    opened regprocedure;
BEGIN
    FOR opened IN
        SELECT oid FROM pg_proc
        WHERE oid IN ('stepwell.call_back'::regproc, 'stepwell.decide'::regproc, 'stepwell.redact'::regproc)
            AND proacl IS NULL AND pg_has_role(proowner, 'USAGE')
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', opened);
    END LOOP;
END $$;
