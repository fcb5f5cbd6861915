-- Counting without reading the items, of which there can be millions.

CREATE OR REPLACE FUNCTION stepwell.tallies_fold() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT count(*) FROM (SELECT FROM stepwell.tallies LIMIT 500) some_rows) = 500
        AND pg_try_advisory_xact_lock(stepwell.lock_key('tallies'))
    THEN
        WITH taken AS (
            DELETE FROM stepwell.tallies WHERE ctid = ANY (ARRAY(SELECT ctid FROM stepwell.tallies LIMIT 200000))
            RETURNING *)
        INSERT INTO stepwell.tallies
        SELECT machine, state, status, sum(count) FROM taken GROUP BY 1, 2, 3 HAVING sum(count) <> 0;
    END IF;
END $$;

-- Only the running items are read.
CREATE OR REPLACE FUNCTION stepwell.counts() RETURNS SETOF stepwell.tallies
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    SELECT machine, state, status, sum(count)::bigint
    FROM (
        TABLE stepwell.tallies
        UNION ALL
        SELECT r.machine, r.state, side.*
        FROM (SELECT machine, state, count(*) FROM stepwell.items WHERE status = 'running' GROUP BY 1, 2) r,
            LATERAL (VALUES ('running', r.count), ('ready', -r.count)) side) changes
    GROUP BY 1, 2, 3 HAVING sum(count) <> 0
$$;

-- When the item that has stood longest at an open state last moved. `updated_at` cannot be indexed
-- without slowing every transition, so of more than 1,000 items it looks at the front of the line,
-- and at the front of the lowest priority, where one may starve.
CREATE OR REPLACE FUNCTION stepwell.oldest(of_machine text, at_state text, with_status text) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF with_status = 'running' THEN
        RETURN (
            SELECT min(updated_at) FROM stepwell.items WHERE status = 'running' AND machine = of_machine AND state = at_state);
    END IF;
    RETURN (
        SELECT min(front.updated_at) FROM unnest(ARRAY[at_state, stepwell.queue_of(at_state, 2)]) q, LATERAL (
            (SELECT updated_at FROM stepwell.items
             WHERE with_status = 'ready' AND status = 'ready' AND machine = of_machine AND queue = q
             ORDER BY priority DESC, run_at, id LIMIT 1000)
            UNION ALL
            (SELECT updated_at FROM stepwell.items
             WHERE with_status = 'ready' AND status = 'ready' AND machine = of_machine AND queue = q AND priority = (
                 SELECT min(priority) FROM stepwell.items WHERE status = 'ready' AND machine = of_machine AND queue = q)
             ORDER BY run_at, id LIMIT 100)
            UNION ALL
            (SELECT updated_at FROM stepwell.items
             WHERE status IN ('waiting', 'failed', 'cancelled') AND status = with_status AND machine = of_machine
                 AND queue BETWEEN q AND q
             ORDER BY queue, id LIMIT 1000)) front
        WHERE isfinite(front.updated_at));
END $$;

-- An error without what is particular to its item, so that like failures can be counted together. Numbers of up
-- to three digits stay, since an exit code or HTTP status is the cause. So does the first error code, at the end.
-- A pattern costs far more to set up than to run, so each is small, and runs only where it may match.
CREATE OR REPLACE FUNCTION stepwell.cause(key text, error text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    rest text COLLATE "C" := ' ' || left(error, 2000) || ' ';
    code text;
BEGIN
    rest := CASE WHEN length(key) >= 4 THEN replace(rest, key, '#') ELSE replace(rest, ' ' || key || ' ', ' # ') END;
    -- In quotes, anything but a field's or module's name, or a value in a server's JSON.
    IF rest LIKE '%''%' OR rest LIKE '%"%' THEN
        rest := regexp_replace(replace(rest, '": "', '":"'),
            '[ (=[](?:''[^'']*[^A-Za-z0-9_.''][^'']*''|"[^"]*[^A-Za-z0-9_."][^"]*")', ' #', 'g');
    END IF;
    -- A path, and then a file's name, which may go on after a space.
    rest := regexp_replace(rest, '[ ''"(][^ ''"(]*[/\\][^ ''":),]+[''"]?', ' #', 'g');
    IF rest LIKE '%.%' THEN
        rest := regexp_replace(rest,
            '[ ''"(](?:#[^''":,(]* )?[^ ''"(]+\.(?:[A-Za-z][A-Za-z0-9][A-Za-z0-9]x?|tiff|jpeg|json|html|gz)\y[''"]?', ' #', 'g');
    END IF;
    IF rest ~ '[0-9][0-9][0-9]' THEN
        code := substring(rest FROM '(?:rror|rrno|RROR|ode|tatus|STATE|Msg|HTTP)[ :=#([''"-]*[A-Z]?[0-9]+[A-Z]?[0-9]*'
            || '|[A-Z][A-Z][A-Z]-[0-9][0-9][0-9][0-9][0-9]|0x8[0-9A-Fa-f]+');
    END IF;
    -- The values that Postgres and Python quote.
    IF rest LIKE '%(%)%' OR rest LIKE '%float:%' THEN
        rest := regexp_replace(rest, '\)=\([^)]*\)|contains \(.*\)|(?:10|float): (?:''[^'']*''|#''?)', '#', 'g');
    END IF;
    IF rest ~ '[0-9]' THEN
        rest := regexp_replace(rest, '(?:line|column|char|position|offset|page|row) [0-9]+|0x[0-9a-f]+', '#', 'g');
        rest := regexp_replace(rest, '[A-Za-z_-]?[a-f]*[0-9][0-9a-f.:-][0-9a-f.:-]+[0-9a-f]|[A-Za-z_-][0-9]+', '#', 'g');
    END IF;
    RETURN concat_ws(' ', btrim(replace(rest, '  ', ' ')), CASE WHEN strpos(rest, code) = 0 AND length(code) <= 16 THEN code END);
END $$;

CREATE OR REPLACE FUNCTION stepwell.cause_id(key text, error text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN to_hex(hashtextextended(coalesce(stepwell.cause(key, error), ''), 0));
