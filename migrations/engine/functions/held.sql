-- What a step may do while it holds its item.

-- Those of `ids` whose fence still stands.
CREATE OR REPLACE FUNCTION stepwell.held(ids bigint[], fences bigint[], locking boolean) RETURNS SETOF bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF locking THEN
        PERFORM FROM stepwell.items WHERE id = ANY (ids) ORDER BY id FOR NO KEY UPDATE;
    END IF;
    RETURN QUERY
    SELECT o.id FROM unnest(ids, fences) o (id, fence),
        LATERAL (SELECT FROM stepwell.items i WHERE i.id = o.id AND i.fence = o.fence OFFSET 0) still;
END $$;

CREATE OR REPLACE FUNCTION stepwell.lock_take(wanted text, item bigint, at_fence bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    holder stepwell.locks;
BEGIN
    INSERT INTO stepwell.locks (name) VALUES (wanted) ON CONFLICT DO NOTHING;
    SELECT * INTO holder FROM stepwell.locks WHERE name = wanted FOR UPDATE;
    IF EXISTS (SELECT FROM stepwell.held(ARRAY[holder.item_id], ARRAY[holder.fence], false)) THEN
        RETURN holder.item_id = item AND holder.fence = at_fence;
    END IF;
    UPDATE stepwell.locks SET item_id = item, fence = at_fence WHERE name = wanted;
    RETURN true;
END $$;
