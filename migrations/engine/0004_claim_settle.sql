-- The statements that move items. Each pins its plan: one made while the table was nearly empty
-- would scan all of it once it has filled.

-- During a deploy, those that run under another name of the step count too.
CREATE FUNCTION stepwell.running_at(machine text, state text) RETURNS bigint LANGUAGE sql STABLE
RETURN (
    SELECT count(*)
    FROM jsonb_array_elements_text(coalesce(
            (SELECT m.details -> running_at.state -> 'names' FROM stepwell.machines m WHERE m.name = running_at.machine),
            jsonb_build_array(running_at.state))) name,
        LATERAL (
            SELECT FROM stepwell.items i
            WHERE i.status = 'running' AND i.machine = running_at.machine AND i.state = name
                AND hashtext(i.queue) IN (hashtext(name), hashtext(stepwell.queue_of(name, 2))) OFFSET 0) running);

-- The steps that have an item to claim, most urgent first. Paused and full ones cost one probe,
-- however many items stand behind them.
CREATE FUNCTION stepwell.peek(
    worker bigint, idle boolean, machines text[], states text[], caps integer[], rates text[]
) RETURNS TABLE (place bigint, alone boolean, priority integer, opens_in float8)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    WITH heads AS MATERIALIZED (
        SELECT lane.*, kind.crashes > 0 AS suspect, head.priority, head.run_at
        FROM unnest(machines, states, caps, rates) WITH ORDINALITY lane (machine, state, cap, rate, n),
            (VALUES (0), (2)) kind (crashes),
            LATERAL (
                SELECT i.priority, i.run_at FROM stepwell.items i
                WHERE i.status = 'ready' AND i.machine = lane.machine
                    AND i.queue = stepwell.queue_of(lane.state, kind.crashes)
                ORDER BY i.priority DESC, i.run_at, i.id LIMIT 1) head)
    SELECT h.n, h.suspect, h.priority,
           (SELECT date_part('epoch', r.opens_at - clock_timestamp()) FROM stepwell.rates r WHERE r.name = h.rate)
    FROM heads h
    WHERE NOT stepwell.is_paused(h.machine, h.state)
        AND (h.cap IS NULL OR stepwell.running_at(h.machine, h.state) < h.cap)
        -- Only the oldest worker empties itself for a suspect. One that is empty anyway may take it.
        AND (NOT h.suspect OR idle OR worker = (
            SELECT min(w.id) FROM stepwell.live_workers w WHERE w.machines -> h.machine -> 'steps' ? h.state))
    ORDER BY h.priority DESC, h.run_at, h.n DESC;
END $$;

CREATE FUNCTION stepwell.claim(
    worker bigint, of_machine text, at_state text, alone boolean, wanted integer,
    least_priority integer, cap integer, rate text, spacing float8
) RETURNS TABLE (
    id bigint, fence bigint, key text, env text, attempt integer, crashes integer, visit bigint,
    priority integer, parent_id bigint, group_key text, batch text)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    from_queue text := stepwell.queue_of(at_state, CASE WHEN alone THEN 2 ELSE 0 END);
    opened_at timestamptz;
    claimed integer;
BEGIN
    -- A rescuer needs this row, so it cannot clear a worker whose claim is about to commit.
    PERFORM FROM stepwell.workers w WHERE w.id = worker AND w.ended_at IS NULL FOR KEY SHARE;
    IF NOT FOUND OR stepwell.is_paused(of_machine, at_state) THEN
        RETURN;
    END IF;
    IF cap IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(stepwell.lock_key('cap ' || of_machine));
        wanted := least(wanted, cap - stepwell.running_at(of_machine, at_state));
    END IF;
    IF rate IS NOT NULL THEN
        -- Up to 20 ms of unused time carry over, or a round trip's delay would lower a high rate.
        INSERT INTO stepwell.rates AS r VALUES (rate, clock_timestamp())
        ON CONFLICT (name) DO UPDATE SET opens_at = greatest(r.opens_at, excluded.opens_at - interval '20 ms')
        RETURNING r.opens_at INTO opened_at;
        wanted := least(wanted, floor(date_part('epoch', clock_timestamp() - opened_at) / spacing) + 1);
    END IF;
    IF wanted <= 0 THEN
        RETURN;
    END IF;

    RETURN QUERY
    WITH sized AS MATERIALIZED (
        SELECT place, sum(env_size) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
            SELECT i.ctid AS place, i.env_size FROM stepwell.items i
            WHERE i.status = 'ready' AND i.machine = of_machine AND i.queue = from_queue
                AND i.priority >= least_priority
            ORDER BY i.priority DESC, i.run_at, i.id LIMIT wanted
            FOR UPDATE SKIP LOCKED) locked
    )
    -- No value typed into a row may overflow here: it would stop the claim for all the others.
    UPDATE stepwell.items i
    SET status = 'running', worker_id = worker, updated_at = now(),
        attempt = least(greatest(i.attempt, 0), 2000000000) + 1,
        fence = CASE WHEN i.fence < 9000000000000000000 THEN i.fence + 1 ELSE 0 END
    WHERE i.ctid = ANY (ARRAY(SELECT place FROM sized WHERE bytes <= 8388608))
    RETURNING i.id, i.fence, i.key::text, i.env::text, i.attempt, i.crashes, i.visit, i.priority,
        i.parent_id, i.group_key::text, i.batch;

    IF rate IS NOT NULL THEN
        GET DIAGNOSTICS claimed = ROW_COUNT;
        UPDATE stepwell.rates SET opens_at = opened_at + make_interval(secs => claimed * spacing) WHERE name = rate;
    END IF;
END $$;

-- What few steps ask for beside the transition: children, items to wait for, a pause.
CREATE FUNCTION stepwell.settle_attachments(item bigint, extra jsonb, actor text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    children bigint[];
    despite boolean := coalesce((extra #> '{wait,despite_failures}')::boolean, false);
BEGIN
    PERFORM set_config('stepwell.actor', actor, true);
    IF extra ? 'children' THEN
        children := ARRAY(SELECT id FROM stepwell.submit_many(extra -> 'children', item));
        -- A child that was there before, under another parent or none, is waited for by its key.
        INSERT INTO stepwell.awaited
        SELECT item, c.machine, c.key, despite FROM stepwell.items c
        WHERE c.id = ANY (children) AND c.parent_id IS DISTINCT FROM item AND extra ->> 'waits_for' = 'children'
        ON CONFLICT DO NOTHING;
    END IF;
    IF extra ? 'awaited' THEN
        PERFORM stepwell.machine_named(machine) FROM (
            SELECT DISTINCT machine FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text)) named;
        INSERT INTO stepwell.awaited
        SELECT item, a.machine, a.key, despite FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text, key text)
        ON CONFLICT DO NOTHING;
    END IF;
    IF extra ? 'pause' THEN
        INSERT INTO stepwell.pauses (machine, state, reason, by_step)
        SELECT machine, state, extra ->> 'message', true FROM stepwell.items WHERE id = item
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Records how steps ended, and returns only the items that it could not change. It waits for none
-- of them: `busy` ones are locked and can be tried again, the others have been taken away.
-- A null state stays at the step. A null event hands back a step that never started.
CREATE FUNCTION stepwell.settle(
    by_actor text, ids bigint[], fences bigint[], events text[], states text[], statuses text[],
    durations interval[], envs text[], extras text[]
) RETURNS TABLE (missed_id bigint, busy boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET lock_timeout = '1s' AS $$
DECLARE
    settled bigint[];
    attaching bigint[];
    frees_work boolean;
BEGIN
    WITH locked AS MATERIALIZED (
        SELECT o.event, o.state, o.status, o.duration, o.env::jsonb AS env, o.extra::jsonb AS extra, o.n, was.*
        FROM unnest(ids, fences, events, states, statuses, durations, envs, extras)
                WITH ORDINALITY o (id, fence, event, state, status, duration, env, extra, n),
            LATERAL (
                SELECT i.ctid AS place, i.state AS from_state, i.attempt AS tried FROM stepwell.items i
                WHERE i.id = o.id AND i.fence = o.fence FOR NO KEY UPDATE SKIP LOCKED) was
    ), changed AS (
        UPDATE stepwell.items i SET
            fence = i.fence + 1,
            updated_at = now(),
            state = coalesce(o.state, i.state),
            visit = i.visit + (o.state IS NOT NULL)::integer,
            status = o.status,
            status_message = CASE WHEN o.event IS NULL THEN i.status_message ELSE o.extra ->> 'message' END,
            worker_id = CASE WHEN o.status = 'running' THEN i.worker_id END,
            queue = CASE WHEN o.status = 'running' THEN i.queue
                         WHEN o.state IS NOT NULL OR o.event = 'waited' THEN coalesce(o.state, i.state)
                         ELSE stepwell.queue_of(i.state, i.crashes) END,
            attempt = CASE WHEN o.status = 'running' THEN 1
                           WHEN o.status IN ('finished', 'failed') THEN i.attempt
                           WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0
                           WHEN o.event = 'errored' THEN i.attempt
                           ELSE greatest(i.attempt, 1) - 1 END,
            crashes = CASE WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0 ELSE i.crashes END,
            env = coalesce(o.env, i.env),
            env_size = CASE WHEN o.env IS NULL THEN i.env_size ELSE stepwell.env_size(o.env) END,
            waits_for = o.extra ->> 'waits_for',
            wait = o.extra -> 'wait',
            waiting_since = CASE WHEN o.state IS NOT NULL THEN NULL
                                 WHEN o.event = 'waited' THEN coalesce(i.waiting_since, now())
                                 ELSE i.waiting_since END,
            run_at = CASE WHEN o.status <> 'waiting' THEN i.run_at ELSE least(
                now() + make_interval(secs => (o.extra ->> 'delay')::float8),
                (o.extra ->> 'until')::timestamptz,
                coalesce(i.waiting_since, now()) + make_interval(secs => (o.extra #>> '{wait,deadline}')::float8)) END
        FROM locked o WHERE i.ctid = o.place
        RETURNING i.id, i.machine, i.state, i.status, i.waits_for, i.parent_id, i.group_key,
            o.event, o.from_state, o.tried, o.duration, o.extra, o.n
    ), recorded AS (
        INSERT INTO stepwell.history (
            item_id, at, event, from_state, to_state, status, actor, attempt, duration,
            outcome, error, backtrace, output)
        SELECT id, statement_timestamp(), event, from_state, state, status, by_actor, tried, duration,
            extra ->> 'outcome', extra ->> 'error', extra ->> 'backtrace', extra ->> 'output'
        FROM changed WHERE event IS NOT NULL
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT (stepwell.moved(machine, from_state, 'running', state, status, count(*))).*
        FROM changed GROUP BY machine, from_state, state, status
    ), nudged AS (
        INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids, waiter_ids)
        SELECT machine,
            array_agg(id) FILTER (WHERE status <> 'waiting'),
            array_agg(group_key) FILTER (WHERE group_key IS NOT NULL),
            array_agg(parent_id) FILTER (WHERE parent_id IS NOT NULL),
            array_agg(id) FILTER (WHERE status = 'waiting')
        FROM changed
        WHERE status = 'finished' OR waits_for IN ('children', 'items')
            OR status = 'failed'
        GROUP BY machine
    )
    SELECT array_agg(id), array_agg(n) FILTER (WHERE extra ?| '{children,awaited,pause}'), bool_or(status = 'ready')
    INTO settled, attaching, frees_work FROM changed;

    IF attaching IS NOT NULL THEN
        PERFORM stepwell.settle_attachments(o.id, o.extra::jsonb, by_actor)
        FROM unnest(ids, extras) WITH ORDINALITY o (id, extra, n) WHERE o.n = ANY (attaching);
    END IF;
    IF frees_work THEN
        PERFORM stepwell.wake_workers();
    END IF;
    IF cardinality(settled) IS DISTINCT FROM cardinality(ids) THEN
        RETURN QUERY SELECT * FROM stepwell.missed(ids, fences, settled);
    END IF;
END $$;

CREATE FUNCTION stepwell.missed(ids bigint[], fences bigint[], settled bigint[]) RETURNS TABLE (id bigint, busy boolean)
LANGUAGE sql AS $$
    SELECT o.id, EXISTS (SELECT FROM stepwell.items i WHERE i.id = o.id AND i.fence = o.fence OFFSET 0)
    FROM unnest(ids, fences) o (id, fence) WHERE o.id NOT IN (SELECT unnest(settled))
$$;

-- Those of `ids` whose fence still stands.
CREATE FUNCTION stepwell.held(ids bigint[], fences bigint[], locking boolean) RETURNS SETOF bigint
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

CREATE FUNCTION stepwell.lock_take(wanted text, item bigint, at_fence bigint) RETURNS boolean LANGUAGE plpgsql AS $$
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
