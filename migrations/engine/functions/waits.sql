-- How waits end: by time, by other items, or by a turn in a group.

-- Ends the waits of locked items: each goes to its state, or fails where that is null.
CREATE OR REPLACE FUNCTION stepwell.waits_end(ids bigint[], states text[], as_event text, as_outcome text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(cardinality(ids), 0) = 0 THEN
        RETURN;
    END IF;
    DELETE FROM stepwell.awaited WHERE item_id = ANY (ids);
    states := stepwell.branches_gather(ids, states);
    WITH targets AS MATERIALIZED (
        SELECT i.id, i.state AS from_state, t.state,
            CASE WHEN t.state IS NULL THEN 'failed'
                 WHEN stepwell.state_kind(i.machine, t.state) = 'final' THEN 'finished'
                 -- A run that was held gave up its turn, so it lines up again.
                 WHEN stepwell.is_schedule_group(i.group_key) AND (as_event NOT IN ('resumed', 'answered') OR i.waits_for = 'items' OR EXISTS (
                     SELECT FROM stepwell.items h
                     WHERE h.machine = i.machine AND h.group_key = i.group_key AND h.id <> i.id
                         AND h.status IN ('ready', 'running', 'waiting') AND h.waits_for IS DISTINCT FROM 'group'
                 )) THEN 'waiting'
                 ELSE 'ready' END AS status,
            CASE WHEN t.state IS NOT NULL THEN NULL
                 WHEN as_event = 'expired' THEN format('the deadline passed while %s', i.status_message)
                 WHEN i.wait ? 'branches' THEN 'the answers of its branches do not fit in env, whose limit is 1 MB; '
                     'keep bulk in a file or a table, and its address in env'
                 ELSE format('the step has no route for the outcome %L; add it to the step''s `on`', i.wait ->> 'outcome')
            END AS error
        FROM unnest(ids, states) t (id, state) JOIN stepwell.items i ON i.id = t.id
    ), changed AS (
        UPDATE stepwell.items i SET
            fence = i.fence + 1, updated_at = now(), run_at = now(),
            -- A callback that is given up takes its URL and its idempotency key along.
            visit = i.visit + (t.state IS NOT NULL OR i.waits_for = 'callback')::integer,
            state = coalesce(t.state, i.state), queue = coalesce(t.state, i.state),
            status = t.status, status_message = t.error, wait = NULL, waiting_since = NULL,
            waits_for = CASE WHEN t.status = 'waiting' THEN 'group' END
        FROM targets t WHERE i.id = t.id
        RETURNING i.id, i.machine, i.state, i.status, i.parent_id, i.group_key, t.from_state, t.error
    ), recorded AS (
        INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor, outcome, error)
        SELECT id, as_event, from_state, state, status,
            CASE WHEN as_event IN ('decided', 'answered') THEN stepwell.actor() ELSE 'stepwell' END, as_outcome, error
        FROM changed
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, from_state, state, status, count(*) FROM changed GROUP BY machine, from_state, state, status) alike,
            stepwell.moved(alike.machine, alike.from_state, 'waiting', alike.state, alike.status, alike.count) change
    )
    INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids)
    SELECT machine, array_agg(id), array_agg(group_key), array_agg(parent_id)
    FROM changed WHERE status <> 'ready' GROUP BY machine;
    PERFORM stepwell.wake_workers();
END $$;

CREATE OR REPLACE FUNCTION stepwell.timers_fire() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    due bigint[];
    overdue bigint[];
    late bigint[];
    late_states text[];
BEGIN
    SELECT array_agg(id) FILTER (WHERE NOT is_late), array_agg(id) FILTER (WHERE is_late) INTO due, overdue
    FROM (
        SELECT id, waits_for <> 'time' OR coalesce(
            waiting_since + make_interval(secs => (wait ->> 'deadline')::float8) <= now(), false) AS is_late
        FROM stepwell.items WHERE waits_for <> 'group' AND run_at <= now()
        ORDER BY run_at LIMIT 5000 FOR NO KEY UPDATE SKIP LOCKED) fired;

    IF due IS NOT NULL THEN
        due := stepwell.undos_hold(due);
        WITH changed AS (
            UPDATE stepwell.items
            SET fence = fence + 1, updated_at = now(), status = 'ready', waits_for = NULL, wait = NULL,
                status_message = CASE WHEN attempt > 0 OR setbacks > 0 THEN status_message END
            WHERE id = ANY (due) RETURNING machine, state)
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, state, count(*) FROM changed GROUP BY machine, state) alike,
            stepwell.moved(alike.machine, alike.state, 'waiting', alike.state, 'ready', alike.count) change;
    END IF;
    IF overdue IS NOT NULL THEN
        -- What it waited for may have ended, with the nudge that says so still unread.
        PERFORM stepwell.awaited_drop(overdue, NULL);
        PERFORM stepwell.waiters_release(overdue);
        SELECT array_agg(id), array_agg(coalesce(stepwell.step_details(machine, state), wait) ->> 'late')
        INTO late, late_states FROM stepwell.items WHERE id = ANY (overdue) AND (waits_for <> 'group') IS TRUE;
        PERFORM stepwell.waits_end(late, late_states, 'expired');
    END IF;
    RETURN coalesce(cardinality(due), 0) + coalesce(cardinality(overdue), 0);
END $$;

-- Whether a failure among those that it waits for sends it on by `on_child_failure`. The step's own order comes first.
CREATE OR REPLACE FUNCTION stepwell.routes_failures(machine text, state text, wait jsonb) RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(stepwell.step_details(machine, state) ? 'child_failure' AND NOT wait ?| '{despite_failures,before_undo}', false);

-- A child that failed before this time has had its answer: the item has gone on by `on_child_failure` since.
CREATE OR REPLACE FUNCTION stepwell.failures_answered_at(item bigint, machine text) RETURNS timestamptz LANGUAGE sql STABLE
RETURN (SELECT coalesce(max(at), '-infinity') FROM stepwell.incidents
    WHERE item_id = item AND kind = 'diverted' AND stepwell.step_details(machine, state) ? 'child_failure');

-- Whether an item stands in its group's line behind one that has failed.
CREATE OR REPLACE FUNCTION stepwell.is_behind_failure(of_machine text, in_group text) RETURNS boolean LANGUAGE sql STABLE
RETURN (SELECT failed_holds_group FROM stepwell.machines WHERE name = of_machine) AND EXISTS (
    SELECT FROM stepwell.items WHERE machine = of_machine AND group_key = in_group AND status = 'failed'
        AND status NOT IN ('finished', 'cancelled') AND waits_for IS DISTINCT FROM 'group');

-- Whether a child keeps the item waiting. With `past_failures`, one that has failed does not, and
-- with `past_lines`, nor does one that stands in line behind a failure.
CREATE OR REPLACE FUNCTION stepwell.has_open_child(item bigint, of_machine text, past_failures boolean, past_lines boolean)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM unnest('{ready,running,waiting,failed}'::text[]) open (status), LATERAL (
            SELECT FROM stepwell.items c WHERE c.parent_id = item AND c.status = open.status AND CASE
                WHEN c.status = 'failed' THEN c.updated_at > (SELECT stepwell.failures_answered_at(item, of_machine))
                WHEN c.waits_for = 'group' AND (past_lines OR c.updated_at <= (SELECT stepwell.failures_answered_at(item, of_machine)))
                    THEN NOT stepwell.is_behind_failure(c.machine, c.group_key)
                ELSE true END
            LIMIT 1) one
        WHERE open.status <> 'failed' OR NOT past_failures);
END $$;

-- Of these locked items, whose steps have `on_child_failure`, it sends on those for which something has failed.
-- As with `on_failure`, the env and an incident say why. Returns them.
CREATE OR REPLACE FUNCTION stepwell.waiters_divert(waiters bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
    states text[];
BEGIN
    WITH causes AS MATERIALIZED (
        SELECT i.id, i.state, stepwell.step_details(i.machine, i.state) ->> 'child_failure' AS next,
            -- Not the child's own error, which a redaction of the child must be able to erase.
            format('%s %s failed at %s', f.machine, f.key, f.state) AS error
        FROM stepwell.items i, LATERAL (
            (SELECT * FROM stepwell.items WHERE i.waits_for = 'children' AND parent_id = i.id AND status = 'failed'
                AND updated_at > stepwell.failures_answered_at(i.id, i.machine) LIMIT 1)
            UNION ALL
            SELECT * FROM stepwell.holders(i.id, i.machine, i.group_key, i.waits_for) h WHERE h.status = 'failed'
            LIMIT 1) f
        WHERE i.id = ANY (waiters)
    ), noted AS (
        INSERT INTO stepwell.incidents SELECT id, 'diverted', state, error, clock_timestamp() FROM causes
        ON CONFLICT (item_id, kind, state) DO UPDATE SET error = excluded.error, at = excluded.at
    ), told AS (
        UPDATE stepwell.items i SET fence = i.fence + 1, (env, env_size) = (
            SELECT fuller, stepwell.env_size(fuller) FROM (
                SELECT i.env || jsonb_build_object('failure', jsonb_build_object('state', c.state, 'error', c.error))) e (fuller))
        FROM causes c WHERE i.id = c.id AND i.id = ANY (waiters) AND stepwell.has_room(i.env_size)
    )
    SELECT array_agg(id), array_agg(next) INTO ids, states FROM causes;
    PERFORM stepwell.waits_end(ids, states, 'resumed');
    RETURN coalesce(ids, '{}');
END $$;

-- Whether anything that it waits for is neither finished nor cancelled.
CREATE OR REPLACE FUNCTION stepwell.has_unfinished(waiter bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM stepwell.awaited WHERE item_id = waiter) OR (
    SELECT waits_for = 'children' AND stepwell.has_open_child(id, machine, false, false) FROM stepwell.items WHERE id = waiter);

-- Lets those of `candidates` go on that have nothing left to wait for.
CREATE OR REPLACE FUNCTION stepwell.waiters_release(candidates bigint[]) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    free bigint[];
    ids bigint[];
    states text[];
    wary bigint[];
    diverted bigint[];
BEGIN
    free := ARRAY(
        SELECT i.id FROM stepwell.items i
        WHERE i.id = ANY (candidates) AND (i.waits_for IN ('children', 'items')) IS TRUE
            AND NOT EXISTS (
                SELECT FROM stepwell.awaited a WHERE a.item_id = i.id AND NOT (
                    stepwell.routes_failures(i.machine, i.state, i.wait) AND EXISTS (
                        SELECT FROM stepwell.items t WHERE (t.machine, t.key) = (a.machine, a.key) AND t.status = 'failed' OFFSET 0)))
            AND (i.waits_for = 'items' OR NOT stepwell.has_open_child(i.id, i.machine,
                i.wait ? 'despite_failures' OR stepwell.routes_failures(i.machine, i.state, i.wait),
                stepwell.routes_failures(i.machine, i.state, i.wait))));
    IF cardinality(free) = 0 THEN
        RETURN 0;
    END IF;
    SELECT array_agg(id), array_agg(next), array_agg(id) FILTER (WHERE is_wary) INTO ids, states, wary FROM (
        -- By the present machine file, since a wait may outlast many, unless only an old worker knows the step.
        SELECT id,
            CASE WHEN wait ? 'before_undo' THEN state
                 WHEN step IS NULL THEN wait ->> 'then'
                 ELSE stepwell.route(step, wait ->> 'outcome') END AS next,
            stepwell.routes_failures(machine, state, wait) AS is_wary
        FROM stepwell.items i, stepwell.step_details(machine, state) step
        WHERE id = ANY (free) AND (waits_for IN ('children', 'items')) IS TRUE
        FOR NO KEY UPDATE OF i SKIP LOCKED) locked;
    IF wary IS NULL THEN
        PERFORM stepwell.waits_end(ids, states, 'resumed');
    ELSE
        diverted := stepwell.waiters_divert(wary);
        PERFORM stepwell.waits_end(array_agg(id), array_agg(next), 'resumed')
        FROM unnest(ids, states) rest (id, next)
        -- A failed child may have been retried meanwhile, and is then waited for again.
        WHERE id <> ALL (diverted) AND (id <> ALL (wary) OR NOT stepwell.has_unfinished(id));
    END IF;
    -- Someone has the others locked, so they are looked at again.
    IF cardinality(ids) IS DISTINCT FROM cardinality(free) THEN
        INSERT INTO stepwell.nudges (parent_ids) VALUES (ARRAY(SELECT unnest(free) EXCEPT SELECT unnest(ids)));
    END IF;
    RETURN coalesce(cardinality(ids), 0);
END $$;

-- Gives the first in line its turn, in each of these groups where nobody has it.
CREATE OR REPLACE FUNCTION stepwell.groups_release(machines text[], group_keys text[]) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    released integer;
    runs bigint[];
BEGIN
    WITH firsts AS MATERIALIZED (
        SELECT g.machine, g.group_key, first.id
        FROM unnest(machines, group_keys) g (machine, group_key)
            JOIN stepwell.machines m ON m.name = g.machine,
            LATERAL (
                SELECT i.id FROM stepwell.items i
                WHERE i.waits_for = 'group' AND i.machine = g.machine AND i.group_key = g.group_key
                ORDER BY coalesce(i.ticket, i.id) LIMIT 1) first
        WHERE NOT EXISTS (
            SELECT FROM stepwell.items h
            WHERE h.machine = g.machine AND h.group_key = g.group_key
                AND h.status NOT IN ('finished', 'cancelled') AND h.waits_for IS DISTINCT FROM 'group'
                -- Of the statuses that are left, 'failed' is first in the alphabet. Unlike `<>`, a range
                -- lets the index skip a group's failed items.
                AND h.status > CASE WHEN m.failed_holds_group THEN '' ELSE 'failed' END
                AND (NOT stepwell.is_schedule_group(g.group_key) OR stepwell.is_under_way(h.id)))
    ), locked AS MATERIALIZED (
        SELECT i.id FROM firsts f, LATERAL (
            -- In this form no index on the waits fits. Planned while one was empty, it would be read whole for each row.
            SELECT id FROM stepwell.items
            WHERE id = f.id AND (waits_for = 'group' AND group_key = f.group_key) IS TRUE FOR NO KEY UPDATE SKIP LOCKED) i
    ), changed AS (
        UPDATE stepwell.items i
        SET fence = fence + 1, updated_at = now(), (status, status_message, waits_for, run_at) = (
            SELECT l.status, l.status_message, l.waits_for, l.run_at FROM stepwell.lined_up(i, true) l)
        FROM locked WHERE i.id = locked.id
        RETURNING i.id, i.machine, i.state, i.status, i.group_key
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, state, status, count(*) FROM changed GROUP BY machine, state, status) alike,
            stepwell.moved(alike.machine, alike.state, 'waiting', alike.state, alike.status, alike.count) change
    ), again AS (
        INSERT INTO stepwell.nudges (machine, group_keys)
        SELECT machine, array_agg(group_key) FROM firsts WHERE id NOT IN (SELECT id FROM locked) GROUP BY machine
    )
    SELECT count(*), array_agg(id) FILTER (WHERE stepwell.is_schedule_group(group_key)) INTO released, runs FROM changed;
    IF runs IS NOT NULL THEN
        PERFORM stepwell.runs_brief(runs);
    END IF;
    RETURN released;
END $$;

-- Strikes off what has ended: all that `waiters` name, and `ended` wherever they are named.
-- Returns the items that wait for less now, or for one that has failed.
CREATE OR REPLACE FUNCTION stepwell.awaited_drop(waiters bigint[], ended bigint[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    relieved bigint[];
BEGIN
    WITH met AS MATERIALIZED (
        SELECT a.ctid AS place FROM stepwell.awaited a
        WHERE a.item_id = ANY (waiters) AND (
            SELECT i.status FROM stepwell.items i WHERE (i.machine, i.key) = (a.machine, a.key)
        ) IN ('finished', 'cancelled', CASE WHEN a.despite_failure THEN 'failed' END)
        UNION
        SELECT a.place FROM unnest(ended) e (id),
            LATERAL (SELECT machine, key, status FROM stepwell.items WHERE id = e.id OFFSET 0) i,
            LATERAL (
                SELECT ctid AS place, despite_failure FROM stepwell.awaited
                WHERE (machine, key) = (i.machine, i.key) OFFSET 0) a
        WHERE i.status IN ('finished', 'cancelled', CASE WHEN a.despite_failure THEN 'failed' END)
    ), removed AS (
        DELETE FROM stepwell.awaited WHERE ctid = ANY (ARRAY(SELECT place FROM met)) RETURNING item_id
    )
    SELECT array_agg(item_id) INTO relieved FROM (
        TABLE removed
        UNION
        SELECT a.item_id FROM unnest(ended) e (id),
            LATERAL (SELECT machine, key FROM stepwell.items WHERE id = e.id AND (status = 'failed') IS TRUE OFFSET 0) i,
            LATERAL (SELECT item_id FROM stepwell.awaited WHERE (machine, key) = (i.machine, i.key) OFFSET 0) a) touched;
    RETURN relieved;
END $$;

CREATE OR REPLACE FUNCTION stepwell.nudges_drain() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    ended bigint[];
    waiters bigint[];
    candidates bigint[];
    machines text[];
    groups text[];
    woken integer := 0;
BEGIN
    WITH taken AS (
        DELETE FROM stepwell.nudges WHERE id = ANY (ARRAY(
            -- A nudge names up to a few thousand items. These name about 5,000 together.
            SELECT id FROM (
                SELECT id, sum(greatest(cardinality(ended_ids), cardinality(group_keys), cardinality(parent_ids),
                    cardinality(waiter_ids))) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
                FROM stepwell.nudges ORDER BY id LIMIT 2000) sized
            WHERE coalesce(before, 0) < 5000))
        RETURNING *)
    SELECT CASE WHEN EXISTS (SELECT FROM stepwell.awaited) THEN ARRAY(SELECT unnest(ended_ids) FROM taken) END,
        ARRAY(SELECT unnest(waiter_ids) FROM taken),
        ARRAY(SELECT DISTINCT unnest(parent_ids || waiter_ids) FROM taken),
        array_agg(machine), array_agg(group_key)
    INTO ended, waiters, candidates, machines, groups
    FROM (SELECT DISTINCT machine, unnest(group_keys) AS group_key FROM taken) g WHERE group_key IS NOT NULL;

    IF ended IS NOT NULL AND cardinality(ended) + cardinality(waiters) > 0 THEN
        -- A new waiter is checked against all that it names; after that, only against what ends.
        candidates := candidates || stepwell.awaited_drop(waiters, ended);
    END IF;
    IF cardinality(candidates) > 0 THEN
        woken := stepwell.waiters_release(candidates);
    END IF;
    IF machines IS NOT NULL THEN
        woken := woken + stepwell.groups_release(machines, groups);
    END IF;
    RETURN woken;
END $$;

-- Ends the waits that are over. Returns how many, and in how many seconds there is more to do.
CREATE OR REPLACE FUNCTION stepwell.wake(OUT woken integer, OUT again_in float8)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET lock_timeout = '1s' AS $$
BEGIN
    -- One at a time, or two could each give a group's turn away.
    IF NOT pg_try_advisory_xact_lock(stepwell.lock_key('wake')) THEN
        SELECT 0, 0.02 INTO woken, again_in;
        RETURN;
    END IF;
    -- If a crash undoes this, it undoes all of it, and it is simply done again.
    SET LOCAL synchronous_commit = off;
    woken := stepwell.nudges_drain();
    woken := woken + stepwell.timers_fire();
    -- No nudge says that a run has come to need a person, so schedules' groups are always looked at.
    SELECT woken + CASE WHEN count(*) = 0 THEN 0 ELSE stepwell.groups_release(array_agg(machine), array_agg(group_key)) END
    INTO woken FROM (
        SELECT DISTINCT s.machine, 'schedule:' || s.name AS group_key FROM stepwell.schedules s, LATERAL (
            SELECT FROM stepwell.items i
            WHERE i.waits_for = 'group' AND i.machine = s.machine AND i.group_key = 'schedule:' || s.name
            ORDER BY coalesce(i.ticket, i.id) LIMIT 1) first) lined;
    IF woken > 0 THEN
        PERFORM stepwell.wake_workers();
    END IF;
    again_in := CASE WHEN EXISTS (SELECT FROM stepwell.nudges) THEN 0 ELSE (
        SELECT date_part('epoch', greatest(run_at, now()) - now()) FROM stepwell.items
        WHERE waits_for <> 'group' AND run_at < now() + interval '1 minute' ORDER BY run_at LIMIT 1) END;
    -- Rows that someone has locked are not worth a busy loop. A backlog is.
    IF again_in = 0 AND woken = 0 AND NOT EXISTS (SELECT FROM stepwell.nudges OFFSET 100) THEN
        again_in := 0.05;
    END IF;
END $$;
