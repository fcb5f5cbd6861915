-- Who holds up whom.

-- What an item waits for apart from its children: the items that it names, or the one that has its group's turn.
CREATE OR REPLACE FUNCTION stepwell.holders(item bigint, of_machine text, in_group text, waiting_for text)
RETURNS SETOF stepwell.items LANGUAGE sql STABLE AS $$
    SELECT named.* FROM stepwell.awaited a,
        LATERAL (SELECT * FROM stepwell.items WHERE (machine, key) = (a.machine, a.key) OFFSET 0) named
    WHERE waiting_for IN ('children', 'items') AND a.item_id = item
    UNION ALL
    SELECT * FROM stepwell.items
    WHERE waiting_for = 'group' AND machine = of_machine AND group_key = in_group
        AND status NOT IN ('finished', 'cancelled') AND waits_for IS DISTINCT FROM 'group'
$$;

-- These items, their descendants, and all that any of those waits for.
CREATE OR REPLACE FUNCTION stepwell.needed_by(ids bigint[])
RETURNS TABLE (id bigint, machine text, state text, status text, waits_for text, group_key text, run_at timestamptz, fence bigint)
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    WITH RECURSIVE needed AS (
        SELECT id, machine, state, status, waits_for, group_key, run_at, fence FROM stepwell.items WHERE id = ANY (ids)
        UNION
        SELECT o.id, o.machine, o.state, o.status, o.waits_for, o.group_key, o.run_at, o.fence FROM needed n, LATERAL (
            SELECT * FROM stepwell.items WHERE parent_id = n.id
            UNION ALL
            SELECT * FROM stepwell.holders(n.id, n.machine, n.group_key, n.waits_for) OFFSET 0) o)
    TABLE needed
$$;

-- The ids of a cycle of waits that the item is in or behind, from one member round to itself.
-- Null if there is none among the nearest thousand waits.
CREATE OR REPLACE FUNCTION stepwell.cycle_from(item stepwell.items) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        WITH RECURSIVE walk (id, machine, group_key, waits_for, path, is_round) AS (
            SELECT item.id, item.machine, item.group_key, item.waits_for, ARRAY[item.id], false
            UNION ALL
            SELECT o.id, o.machine, o.group_key, o.waits_for, w.path || o.id, o.id = ANY (w.path) FROM walk w, LATERAL (
                (SELECT * FROM stepwell.items WHERE w.waits_for = 'children' AND parent_id = w.id AND status = 'waiting' LIMIT 1000)
                UNION ALL
                (SELECT * FROM stepwell.holders(w.id, w.machine, w.group_key, w.waits_for) LIMIT 1000)) o
            WHERE NOT w.is_round AND o.waits_for IN ('children', 'items', 'group')
                -- There a run that is held gives up its turn.
                AND NOT (w.waits_for = 'group' AND stepwell.is_schedule_group(w.group_key)))
        SELECT path[array_position(path, id):] FROM (SELECT * FROM walk LIMIT 1000) nearest WHERE is_round LIMIT 1);
END $$;

-- Whether it waits for something that has failed, among the nearest thousand waits.
CREATE OR REPLACE FUNCTION stepwell.is_held_by_failure(item bigint) RETURNS boolean
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    WITH RECURSIVE held AS (
        SELECT id, machine, status, waits_for, wait FROM stepwell.items WHERE id = item AND status = 'waiting'
        UNION
        SELECT o.id, o.machine, o.status, o.waits_for, o.wait FROM held h, LATERAL (
            (SELECT * FROM stepwell.items WHERE h.waits_for = 'children' AND parent_id = h.id AND status = 'failed'
                AND updated_at > stepwell.failures_answered_at(h.id, h.machine) LIMIT 1)
            UNION ALL
            (SELECT * FROM stepwell.items WHERE h.waits_for = 'children' AND parent_id = h.id AND status = 'waiting' LIMIT 1000)
            UNION ALL
            (SELECT * FROM stepwell.holders(h.id, h.machine, NULL, h.waits_for) LIMIT 1000)) o
        WHERE h.waits_for IN ('children', 'items') AND (o.status <> 'failed' OR NOT h.wait ? 'despite_failures'))
    SELECT EXISTS (SELECT FROM (SELECT status FROM held LIMIT 1000) nearest WHERE status = 'failed')
$$;
