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
