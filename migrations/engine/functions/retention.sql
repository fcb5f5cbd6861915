-- Deleting and erasing.

-- Looks at the next thousand keys, and deletes those items that ended more than `keep` ago. It walks
-- the key index, because an index on the time of ending would slow every transition. An item stays
-- while its parent or a child is open: the parent may still read it, or make it again.
CREATE OR REPLACE FUNCTION stepwell.prune(of_machine text, keep interval, after text, OUT last_key text, OUT deleted bigint)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    old tid[];
BEGIN
    SELECT max(key), array_agg(ctid) FILTER (WHERE status IN ('finished', 'cancelled') AND updated_at < now() - keep)
    INTO last_key, old
    FROM (
        SELECT ctid, key, status, updated_at FROM stepwell.items
        WHERE machine = of_machine AND key > after ORDER BY key LIMIT 1000) page;
    PERFORM stepwell.runs_note(of_machine);
    -- If a crash undoes this, it is simply done again.
    SET LOCAL synchronous_commit = off;
    DELETE FROM stepwell.items WHERE ctid = ANY (ARRAY(
        SELECT i.ctid FROM stepwell.items i
        WHERE i.ctid = ANY (old) AND i.status IN ('finished', 'cancelled') AND i.updated_at < now() - keep
            AND (i.parent_id IS NULL OR coalesce(
                (SELECT p.status FROM stepwell.items p WHERE p.id = i.parent_id), 'finished') IN ('finished', 'cancelled'))
            AND NOT EXISTS (
                SELECT FROM stepwell.items c
                WHERE c.parent_id = i.id AND c.status NOT IN ('finished', 'cancelled') OFFSET 0)
            AND (i.updated_at < now() - interval '1 hour' OR i.id NOT IN (SELECT item_id FROM stepwell.pings))
        FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS deleted = ROW_COUNT;
END $$;

-- Erases the content of these items and their descendants, and returns how many there were.
CREATE OR REPLACE FUNCTION stepwell.redact(VARIADIC ids bigint[]) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    family bigint[];
BEGIN
    -- None may go on without its env. And once all are locked, none can make another child.
    LOOP
        WITH RECURSIVE below (id) AS (
            SELECT id FROM stepwell.items WHERE id = ANY (ids)
            UNION SELECT child.id FROM below JOIN stepwell.items child ON child.parent_id = below.id)
        SELECT coalesce(array_agg(id ORDER BY id), '{}') INTO ids FROM below;
        EXIT WHEN ids = family;
        family := ids;
        PERFORM FROM stepwell.items WHERE id = ANY (family) FOR NO KEY UPDATE;
    END LOOP;
    UPDATE stepwell.items SET status = 'cancelled' WHERE id = ANY (family) AND status NOT IN ('finished', 'cancelled');

    UPDATE stepwell.history SET error = NULL, backtrace = NULL, output = NULL
    WHERE item_id = ANY (family) AND coalesce(error, backtrace, output) IS NOT NULL;
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (family);
    DELETE FROM stepwell.attachments WHERE item_id = ANY (family);
    WITH erased AS (
        UPDATE stepwell.items SET fence = fence + 1, env = '{}', env_size = 2, status_message = 'redacted'
        WHERE id = ANY (family) RETURNING id, state, status)
    INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
    SELECT id, 'redacted', state, state, status, stepwell.actor() FROM erased;
    RETURN cardinality(family);
END $$;
