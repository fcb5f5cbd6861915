-- Counting without reading the finished and the ready items, of which there can be millions.

CREATE FUNCTION stepwell.tallies_fold() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT count(*) FROM (SELECT FROM stepwell.tallies LIMIT 500) some_rows) = 500
        AND pg_try_advisory_xact_lock(stepwell.lock_key('tallies'))
    THEN
        WITH taken AS (DELETE FROM stepwell.tallies RETURNING *)
        INSERT INTO stepwell.tallies
        SELECT machine, state, is_finished, sum(count) FROM taken GROUP BY 1, 2, 3 HAVING sum(count) <> 0;
    END IF;
END $$;

-- `due` is how many of them have a timer that ends within a minute.
CREATE FUNCTION stepwell.counts() RETURNS TABLE (machine text, state text, status text, count bigint, due bigint)
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    WITH indexed AS MATERIALIZED (
        SELECT machine, state, status, count(*),
            count(*) FILTER (WHERE waits_for <> 'group' AND run_at < now() + interval '1 minute') AS due
        FROM stepwell.items WHERE status = 'running' OR status IN ('waiting', 'failed', 'cancelled') GROUP BY 1, 2, 3)
    TABLE indexed
    UNION ALL
    SELECT machine, state, CASE WHEN is_finished THEN 'finished' ELSE 'ready' END, sum(count)::bigint, 0
    FROM (TABLE stepwell.tallies UNION ALL SELECT machine, state, false, -count FROM indexed) changes
    GROUP BY machine, state, is_finished HAVING sum(count) <> 0
$$;
