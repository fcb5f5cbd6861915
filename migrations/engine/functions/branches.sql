-- Steps with branches. Each branch is a child in a machine of its own, MACHINE.BRANCH, under its parent's key.

-- Puts the branches' answers in the envs of those of these locked items that leave such a step, with null for
-- a branch that has not finished. Returns `states`, with null for each item whose answers do not fit.
CREATE OR REPLACE FUNCTION stepwell.branches_gather(ids bigint[], states text[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    gathered record;
BEGIN
    FOR gathered IN
        SELECT i.id, leaving.place, i.env || (
            SELECT jsonb_object_agg(branch, (
                SELECT c.env -> branch FROM stepwell.items c
                WHERE (c.machine, c.key) = (i.machine || '.' || branch, i.key) AND (c.status = 'finished') IS TRUE))
            FROM jsonb_array_elements_text(i.wait -> 'branches') branch) AS env
        FROM unnest(ids, states) WITH ORDINALITY leaving (id, state, place),
            LATERAL (SELECT * FROM stepwell.items WHERE id = leaving.id AND wait ? 'branches' OFFSET 0) i
        WHERE leaving.state IS NOT NULL
    LOOP
        IF stepwell.has_room(octet_length(gathered.env::text)) THEN
            UPDATE stepwell.items SET fence = fence + 1, env = gathered.env, env_size = stepwell.env_size(gathered.env)
            WHERE id = gathered.id;
        ELSE
            states[gathered.place] := NULL;
        END IF;
    END LOOP;
    RETURN states;
END $$;

-- The branches that have not ended follow their item: they stop when it goes on without them, and get the edits of its env.
CREATE OR REPLACE FUNCTION stepwell.branches_following() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    machines text[] := ARRAY(SELECT NEW.machine || '.' || jsonb_array_elements_text(OLD.wait -> 'branches'));
BEGIN
    IF NEW.wait IS NULL AND NEW.state <> OLD.state THEN
        UPDATE stepwell.items SET status = 'cancelled',
            status_message = concat('its item went on without it', CASE WHEN status = 'failed' THEN ': ' || status_message END)
        WHERE machine = ANY (machines) AND key = NEW.key AND (status NOT IN ('finished', 'cancelled')) IS TRUE;
    ELSIF NEW.fence = OLD.fence AND NEW.env <> OLD.env THEN
        -- A branch that polls has keys of its own.
        UPDATE stepwell.items
        SET env = env - ARRAY(SELECT jsonb_object_keys(OLD.env) EXCEPT SELECT jsonb_object_keys(NEW.env)) || (
            SELECT coalesce(jsonb_object_agg(field, value), '{}') FROM jsonb_each(NEW.env) edited (field, value)
            WHERE value IS DISTINCT FROM OLD.env -> field)
        WHERE machine = ANY (machines) AND key = NEW.key AND (status NOT IN ('finished', 'cancelled')) IS TRUE;
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER following AFTER UPDATE OF state, env ON stepwell.items
FOR EACH ROW WHEN (OLD.wait ? 'branches') EXECUTE FUNCTION stepwell.branches_following();
