-- Submitting a key that may be known already.

-- Submits [{machine, key, env, priority, group_key, run_at, batch}, …]. A known key is left alone,
-- unless an env is given that differs from the one it was submitted with: then it starts over.
CREATE OR REPLACE FUNCTION stepwell.submit_many(wanted jsonb, parent bigint DEFAULT NULL)
RETURNS TABLE (id bigint, effect text)
LANGUAGE sql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
AS $$
    WITH given AS MATERIALIZED (
        SELECT DISTINCT ON (machine, key) *
        FROM ROWS FROM (jsonb_to_recordset(wanted) AS (
            machine text, key text, env jsonb, priority integer, group_key text, run_at timestamptz, batch text
        )) WITH ORDINALITY AS g (machine, key, env, priority, group_key, run_at, batch, place)
        ORDER BY machine, key, place DESC
    ), written AS (
        INSERT INTO stepwell.items AS item (machine, key, env, priority, group_key, run_at, batch, parent_id)
        SELECT g.machine, g.key, coalesce(g.env, '{}'), coalesce(g.priority, 0), g.group_key, g.run_at,
               g.batch, parent
        FROM given g
        WHERE NOT EXISTS (
            SELECT FROM stepwell.items known
            WHERE (known.machine, known.key) = (g.machine, g.key)
                AND (g.env IS NULL OR known.input_hash IS NOT DISTINCT FROM stepwell.input_hash(g.env)))
        ORDER BY g.place
        ON CONFLICT (machine, key) DO UPDATE
        SET state = excluded.state, env = excluded.env, input_hash = excluded.input_hash,
            priority = excluded.priority, group_key = excluded.group_key, run_at = excluded.run_at,
            batch = coalesce(excluded.batch, item.batch)
        WHERE item.input_hash IS DISTINCT FROM excluded.input_hash
        RETURNING item.id, item.machine, item.key, item.visit
    )
    SELECT max(id), CASE WHEN max(visit) = 0 THEN 'new' WHEN max(visit) > 0 THEN 'restarted' ELSE 'unchanged' END
    FROM (
        SELECT id, machine, key, visit, NULL::bigint AS place FROM written
        UNION ALL
        SELECT (SELECT known.id FROM stepwell.items known WHERE (known.machine, known.key) = (g.machine, g.key)),
               g.machine, g.key, NULL, g.place
        FROM given g
    ) both_sides
    GROUP BY machine, key ORDER BY max(place)
$$;

CREATE OR REPLACE FUNCTION stepwell.submit(machine text, key text, env jsonb DEFAULT NULL) RETURNS bigint
LANGUAGE sql AS $$
    SELECT id FROM stepwell.submit_many(
        jsonb_build_array(jsonb_build_object('machine', machine, 'key', key, 'env', env)))
$$;
