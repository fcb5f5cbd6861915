-- Deleting and erasing.

-- Looks at the next thousand keys, and deletes those items that ended more than `keep` ago. It walks
-- the key index, because an index on the time of ending would slow every transition. An item stays
-- while a parent or a child is open: the parent may still read it, or make it again.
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
            AND i.id NOT IN (
                SELECT unnest(child_ids) FROM stepwell.shares s
                WHERE (SELECT status FROM stepwell.items WHERE id = s.parent_id) NOT IN ('finished', 'cancelled'))
            AND NOT EXISTS (
                SELECT FROM stepwell.items c
                WHERE c.parent_id = i.id AND c.status NOT IN ('finished', 'cancelled') OFFSET 0)
            AND (i.updated_at < now() - interval '1 hour' OR i.id NOT IN (SELECT item_id FROM stepwell.pings))
        FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS deleted = ROW_COUNT;
END $$;

-- Deletes some of the rows that steps have left behind and that count for nothing any more.
CREATE OR REPLACE FUNCTION stepwell.leftovers_delete() RETURNS void LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    DELETE FROM stepwell.locks WHERE name = ANY (ARRAY(
        SELECT name FROM stepwell.locks WHERE NOT EXISTS (SELECT FROM stepwell.held(item_ids, fences, false))
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
    DELETE FROM stepwell.rates WHERE name = ANY (ARRAY(
        SELECT name FROM stepwell.rates WHERE opens_at < now() - interval '1 minute'
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (ARRAY(
        SELECT item_id FROM stepwell.checkpoints c WHERE visit < (SELECT visit FROM stepwell.items WHERE id = c.item_id)
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
    DELETE FROM stepwell.incidents WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM stepwell.incidents WHERE kind IN ('postponed', 'looping') AND at < now() - interval '1 day'
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
END $$;

-- Erases the content of these items and their descendants, and returns how many there were.
CREATE OR REPLACE FUNCTION stepwell.redact(VARIADIC ids bigint[]) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    family bigint[] := stepwell.family_lock(ARRAY(SELECT id FROM stepwell.items WHERE id = ANY (ids)), true);
    skipped_undo text := current_setting('stepwell.skip_undo', true);
BEGIN
    -- None may go on without its env, not even to be undone.
    PERFORM set_config('stepwell.skip_undo', 'on', true);
    UPDATE stepwell.items SET status = 'cancelled' WHERE id = ANY (family) AND status NOT IN ('finished', 'cancelled');
    PERFORM set_config('stepwell.skip_undo', coalesce(skipped_undo, ''), true);

    UPDATE stepwell.history SET error = NULL, backtrace = NULL, output = NULL
    WHERE item_id = ANY (family) AND coalesce(error, backtrace, output) IS NOT NULL;
    DELETE FROM stepwell.log_pieces WHERE item_id = ANY (family);
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (family);
    DELETE FROM stepwell.callbacks WHERE item_id = ANY (family);
    DELETE FROM stepwell.attachments WHERE item_id = ANY (family);
    UPDATE stepwell.incidents SET error = NULL WHERE item_id = ANY (family);
    WITH erased AS (
        UPDATE stepwell.items
        SET fence = fence + 1, env = '{}', env_size = 2, status_message = 'redacted', redacted_at = now()
        WHERE id = ANY (family) RETURNING id, state, status)
    INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
    SELECT id, 'redacted', state, state, status, stepwell.actor() FROM erased;
    RETURN cardinality(family);
END $$;
