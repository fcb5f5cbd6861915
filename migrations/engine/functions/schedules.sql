-- The runs of schedules.

-- Whether a step failed for good and the item went on by `on_failure`, since it last started over.
CREATE OR REPLACE FUNCTION stepwell.is_diverted(item bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM stepwell.incidents WHERE item_id = item AND kind = 'diverted');

-- Notes the success of a machine's runs beside their schedule, where it outlasts the items.
CREATE OR REPLACE FUNCTION stepwell.runs_note(of_machine text) RETURNS void LANGUAGE sql AS $$
    WITH ended AS MATERIALIZED (
        SELECT r.item_id, r.name,
            CASE WHEN i.status = 'finished' AND i.state = m.finals[1] AND NOT stepwell.is_diverted(r.item_id)
                THEN i.updated_at END AS at
        FROM stepwell.runs r JOIN stepwell.machines m ON m.name = r.machine
            LEFT JOIN LATERAL (SELECT state, status, updated_at FROM stepwell.items WHERE id = r.item_id OFFSET 0) i ON true
        WHERE r.machine = of_machine AND coalesce(i.status, 'finished') = 'finished'
        FOR UPDATE OF r SKIP LOCKED
    ), dropped AS (DELETE FROM stepwell.runs WHERE item_id IN (SELECT item_id FROM ended))
    UPDATE stepwell.schedules s SET succeeded_at = greatest(s.succeeded_at, e.at)
    FROM (SELECT name, max(at) AS at FROM ended GROUP BY name) e WHERE (s.machine, s.name) = (of_machine, e.name)
$$;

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
            WHEN 'ready' THEN true WHEN 'running' THEN true WHEN 'time' THEN true
            -- These two are about to be woken if nothing holds them.
            WHEN 'children' THEN NOT EXISTS (SELECT FROM stepwell.awaited a WHERE a.item_id = f.id) AND NOT EXISTS (
                SELECT FROM stepwell.items c
                WHERE c.parent_id = f.id AND c.status IN ('ready', 'running', 'waiting', 'failed'))
            WHEN 'group' THEN NOT EXISTS (
                SELECT FROM stepwell.items h
                WHERE h.machine = f.machine AND h.group_key = f.group_key
                    AND h.status NOT IN ('finished', 'cancelled') AND h.waits_for IS DISTINCT FROM 'group'
                    AND (h.status = 'failed' OR h.waits_for <> 'time'))
        END)
$$;
