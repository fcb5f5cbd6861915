-- The runs of schedules.

-- Whether the item went on by `on_failure` or `on_cancel`, since it last started over.
CREATE OR REPLACE FUNCTION stepwell.is_diverted(item bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM stepwell.incidents WHERE item_id = item AND kind IN ('diverted', 'undoing'));

-- Notes the success of a machine's runs beside their schedule, where it outlasts the items.
CREATE OR REPLACE FUNCTION stepwell.runs_note(of_machine text) RETURNS void LANGUAGE sql AS $$
    WITH ended AS MATERIALIZED (
        SELECT r.item_id, r.name, r.tick,
            CASE WHEN i.status = 'finished' AND i.state = m.finals[1] AND NOT stepwell.is_diverted(r.item_id)
                THEN i.updated_at END AS at
        FROM stepwell.runs r JOIN stepwell.machines m ON m.name = r.machine
            LEFT JOIN LATERAL (SELECT state, status, updated_at FROM stepwell.items WHERE id = r.item_id OFFSET 0) i ON true
        WHERE r.machine = of_machine AND r.is_open AND coalesce(i.status, 'finished') = 'finished'
        FOR UPDATE OF r SKIP LOCKED
    ), closed AS (UPDATE stepwell.runs SET is_open = false WHERE item_id IN (SELECT item_id FROM ended))
    UPDATE stepwell.schedules s SET succeeded_at = greatest(s.succeeded_at, e.at), good_tick = greatest(s.good_tick, e.tick)
    FROM (SELECT name, max(at) AS at, max(tick) AS tick FROM ended WHERE at IS NOT NULL GROUP BY name) e
    WHERE (s.machine, s.name) = (of_machine, e.name)
$$;

-- Gives runs that are about to start the tick of the last good run before their own. The schedule
-- remembers the newest, whose item may have been pruned.
CREATE OR REPLACE FUNCTION stepwell.runs_brief(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH told AS MATERIALIZED (
        SELECT own.item_id, jsonb_build_object('last_good_at', to_char(tick_before AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00')) AS news
        FROM stepwell.runs own JOIN stepwell.machines m ON m.name = own.machine, LATERAL (
            SELECT max(good) AS tick_before FROM (
                SELECT good_tick FROM stepwell.schedules s
                WHERE (s.machine, s.name) = (own.machine, own.name)
                UNION ALL (
                    SELECT r.tick FROM stepwell.runs r, LATERAL (SELECT state, status FROM stepwell.items WHERE id = r.item_id OFFSET 0) i
                    WHERE (r.machine, r.name) = (own.machine, own.name) AND r.tick < own.tick
                        AND i.status = 'finished' AND i.state = m.finals[1] AND NOT stepwell.is_diverted(r.item_id)
                    ORDER BY r.tick DESC LIMIT 1)) ticks (good)
            WHERE good < own.tick) earlier
        WHERE own.item_id = ANY (ids) AND tick_before IS NOT NULL)
    UPDATE stepwell.items i SET fence = fence + 1, env = env || news, env_size = stepwell.env_size(env || news)
    FROM told WHERE i.id = told.item_id AND i.id = ANY (ids) AND NOT env ? 'last_good_at' AND stepwell.has_room(env_size);
END $$;

-- The time that schedules go by. A test replaces it to live through weeks in seconds.
CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz LANGUAGE sql STABLE RETURN now();

-- Whether an item or a descendant will move on without a person.
CREATE OR REPLACE FUNCTION stepwell.is_under_way(item bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    WITH RECURSIVE family AS (
        SELECT id, machine, status, waits_for, group_key FROM stepwell.items WHERE id = item
        UNION
        SELECT c.id, c.machine, c.status, c.waits_for, c.group_key
        FROM family f, unnest('{running,ready,waiting}'::text[]) open (status), LATERAL (
            SELECT * FROM stepwell.items WHERE parent_id = f.id AND status = open.status OFFSET 0) c
        WHERE f.waits_for = 'children')
    SELECT EXISTS (
        SELECT FROM family f WHERE CASE coalesce(f.waits_for, f.status)
            WHEN 'ready' THEN true WHEN 'running' THEN true WHEN 'time' THEN true WHEN 'callback' THEN true
            -- These two are about to be woken if nothing holds them.
            WHEN 'children' THEN NOT EXISTS (SELECT FROM stepwell.awaited a WHERE a.item_id = f.id) AND NOT EXISTS (
                SELECT FROM stepwell.items c
                WHERE c.parent_id = f.id AND c.status IN ('ready', 'running', 'waiting', 'failed'))
            WHEN 'group' THEN NOT EXISTS (
                SELECT FROM stepwell.items h
                WHERE h.machine = f.machine AND h.group_key = f.group_key
                    AND h.status NOT IN ('finished', 'cancelled') AND h.waits_for IS DISTINCT FROM 'group'
                    AND (h.status = 'failed' OR h.waits_for NOT IN ('time', 'callback')))
        END)
$$;
