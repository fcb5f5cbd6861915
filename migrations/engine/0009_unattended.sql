-- Schedules, alerts and retention.

-- One row for each line of a machine file. A changed line is a new row, with nothing to catch up.
CREATE TABLE stepwell.schedules (
    machine text COLLATE "C" NOT NULL,
    name text NOT NULL,
    cron text NOT NULL,
    timezone text NOT NULL,
    -- Every tick up to here has been dealt with. Items play no part, so pruning them fires nothing.
    fired_until timestamptz NOT NULL DEFAULT now(),
    last_tick timestamptz,
    last_key text,
    -- When a run last reached the machine's first final state.
    succeeded_at timestamptz,
    -- The last time that ticks were dropped or ran late, and how many.
    missed_at timestamptz,
    missed bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (machine, name, cron, timezone)
);

-- Runs that have not been seen to end.
CREATE TABLE stepwell.runs (item_id bigint PRIMARY KEY, machine text COLLATE "C" NOT NULL, name text NOT NULL);

-- Notes the success of a machine's runs beside their schedule, where it outlasts the items.
CREATE FUNCTION stepwell.runs_note(of_machine text) RETURNS void LANGUAGE sql AS $$
    WITH ended AS MATERIALIZED (
        SELECT r.item_id, r.name, CASE WHEN i.status = 'finished' AND i.state = m.finals[1] THEN i.updated_at END AS at
        FROM stepwell.runs r JOIN stepwell.machines m ON m.name = r.machine
            LEFT JOIN LATERAL (SELECT state, status, updated_at FROM stepwell.items WHERE id = r.item_id OFFSET 0) i ON true
        WHERE r.machine = of_machine AND coalesce(i.status, 'finished') = 'finished'
        FOR UPDATE OF r SKIP LOCKED
    ), dropped AS (DELETE FROM stepwell.runs WHERE item_id IN (SELECT item_id FROM ended))
    UPDATE stepwell.schedules s SET succeeded_at = greatest(s.succeeded_at, e.at)
    FROM (SELECT name, max(at) AS at FROM ended GROUP BY name) e WHERE (s.machine, s.name) = (of_machine, e.name)
$$;

-- The time that schedules go by. A test replaces it to live through weeks in seconds.
CREATE FUNCTION stepwell.schedule_clock() RETURNS timestamptz LANGUAGE sql STABLE RETURN now();

-- Runs whose success is still to be reported to an outside monitor.
CREATE TABLE stepwell.pings (
    item_id bigint PRIMARY KEY,
    machine text COLLATE "C" NOT NULL,
    -- A digest of the machine file's URL. The URL itself is a secret, and is never taken from here.
    monitor text NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now()
);

-- What each way of alerting has been told.
CREATE TABLE stepwell.alerts (
    channel text PRIMARY KEY,
    due_at timestamptz NOT NULL DEFAULT now(),
    taken_until timestamptz NOT NULL,
    told text[] NOT NULL DEFAULT '{}',
    told_at timestamptz,
    news_since timestamptz,
    error text
) WITH (fillfactor = 20);

-- Whether an item or a descendant will move on without a person.
CREATE FUNCTION stepwell.is_under_way(item bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    WITH RECURSIVE family AS (
        SELECT id, machine, status, waits_for, group_key FROM stepwell.items WHERE id = item
        UNION
        SELECT c.id, c.machine, c.status, c.waits_for, c.group_key
        FROM family f, unnest('{running,ready,waiting}'::text[]) open (status), stepwell.items c
        WHERE f.waits_for = 'children' AND c.parent_id = f.id AND c.status = open.status)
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

-- Looks at the next thousand keys, and deletes those items that ended more than `keep` ago. It walks
-- the key index, because an index on the time of ending would slow every transition. An item stays
-- while its parent or a child is open: the parent may still read it, or make it again.
CREATE FUNCTION stepwell.prune(of_machine text, keep interval, after text, OUT last_key text, OUT deleted bigint)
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
CREATE FUNCTION stepwell.redact(VARIADIC ids bigint[]) RETURNS bigint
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
REVOKE ALL ON FUNCTION stepwell.redact FROM PUBLIC;
