-- Recording how steps ended.

-- What few steps ask for beside the transition: children, items to wait for, a callback, a pause, an incident.
CREATE OR REPLACE FUNCTION stepwell.settle_extras(item bigint, step text, extra jsonb, actor text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    known bigint[];
    despite boolean := coalesce((extra #> '{wait,despite_failures}')::boolean, false);
BEGIN
    PERFORM set_config('stepwell.actor', actor, true);
    IF extra ? 'children' THEN
        known := stepwell.children_name(
            (SELECT i FROM stepwell.items i WHERE id = item), step, extra -> 'children', extra ? 'keeps_children');
    END IF;
    IF extra ->> 'waits_for' = 'children' THEN
        PERFORM stepwell.shared_await(item, known, despite);
    END IF;
    IF extra ? 'awaited' THEN
        PERFORM stepwell.machine_named(machine) FROM (
            SELECT DISTINCT machine FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text)) named;
        INSERT INTO stepwell.awaited
        SELECT item, a.machine, a.key, despite FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text, key text)
        ON CONFLICT DO NOTHING;
    END IF;
    IF extra ? 'callback' THEN
        PERFORM stepwell.callback_deliver(item);
    END IF;
    IF extra ? 'incident' THEN
        INSERT INTO stepwell.incidents VALUES (item, extra ->> 'incident', step, extra ->> 'error')
        ON CONFLICT (item_id, kind, state) DO UPDATE SET error = excluded.error, at = excluded.at;
    END IF;
    IF extra ? 'pause' THEN
        INSERT INTO stepwell.pauses (machine, state, reason, by_step)
        SELECT machine, state, extra ->> 'message', true FROM stepwell.items WHERE id = item
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Records how steps ended, and returns only the items that it could not change. It waits for none
-- of them: `busy` ones are locked and can be tried again, the others have been taken away.
-- A claim that was to be kept into a paused step is released, and so counts as taken away: its worker
-- may not have heard of the pause yet.
-- A null state stays at the step. A null event hands back a step that never started.
CREATE OR REPLACE FUNCTION stepwell.settle(
    by_actor text, ids bigint[], fences bigint[], events text[], states text[], statuses text[],
    durations interval[], envs text[], extras text[]
) RETURNS TABLE (missed_id bigint, busy boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET lock_timeout = '1s' AS $$
DECLARE
    settled bigint[];
    with_extras bigint[];
    extra_steps text[];
    frees_work boolean;
    has_pauses boolean := EXISTS (SELECT FROM stepwell.pauses);
BEGIN
    WITH locked AS MATERIALIZED (
        SELECT o.event, o.state, o.duration, o.env::jsonb AS env, o.extra::jsonb AS extra, o.n, was.*,
            o.status AS asked_status,
            CASE WHEN has_pauses AND o.status = 'running' AND stepwell.is_paused(was.of_machine, o.state)
                 THEN 'ready' ELSE o.status END AS status
        FROM unnest(ids, fences, events, states, statuses, durations, envs, extras)
                WITH ORDINALITY o (id, fence, event, state, status, duration, env, extra, n),
            LATERAL (
                SELECT i.ctid AS tuple, i.machine AS of_machine, i.state AS from_state, i.attempt AS tried
                FROM stepwell.items i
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
            -- A claim counts its attempt in advance. So a kept claim is at 1 of its next step, a new step
            -- or a wait starts at 0, an error keeps the count, and what never really ran gives its 1 back.
            attempt = CASE WHEN o.status = 'running' THEN 1
                           WHEN o.status IN ('finished', 'failed') THEN i.attempt
                           WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0
                           WHEN o.event = 'errored' THEN i.attempt
                           ELSE greatest(i.attempt, 1) - 1 END,
            crashes = CASE WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0 ELSE i.crashes END,
            setbacks = CASE WHEN o.event = 'postponed' THEN least(i.setbacks, 99) + 1
                            WHEN o.event IS NULL THEN i.setbacks ELSE 0 END,
            paced_until = coalesce(
                greatest(i.paced_until, now()) + make_interval(secs => (o.extra ->> 'lap')::float8), i.paced_until),
            env = coalesce(o.env, i.env),
            env_size = CASE WHEN o.env IS NULL THEN i.env_size ELSE stepwell.env_size(o.env) END,
            waits_for = o.extra ->> 'waits_for',
            wait = o.extra -> 'wait',
            waiting_since = CASE WHEN o.state IS NOT NULL THEN NULL
                                 WHEN o.event = 'waited' THEN coalesce(i.waiting_since, now())
                                 ELSE i.waiting_since END,
            -- After a lap it lines up behind the others.
            run_at = CASE WHEN o.status = 'failed' OR (o.status = 'ready' AND o.extra ? 'lap') THEN now()
                          WHEN o.status <> 'waiting' THEN i.run_at ELSE least(
                now() + make_interval(secs => (o.extra ->> 'delay')::float8),
                (o.extra ->> 'until')::timestamptz,
                coalesce(i.waiting_since, now()) + make_interval(secs => (o.extra #>> '{wait,deadline}')::float8)) END
        -- By its physical address, which the lock keeps still, and which saves a second index lookup.
        FROM locked o WHERE i.ctid = o.tuple
        RETURNING i.id, i.machine, i.state, i.status, i.waits_for, i.parent_id, i.group_key,
            o.event, o.from_state, o.tried, o.duration, o.extra, o.n, o.asked_status,
            o.extra ?| '{children,awaited,callback,incident,pause}' OR i.waits_for = 'children' AS has_extras
    ), recorded AS (
        INSERT INTO stepwell.history (
            item_id, at, event, from_state, to_state, status, actor, attempt, duration,
            outcome, error, backtrace, output)
        SELECT id, statement_timestamp(), event, from_state, state, status, by_actor, tried, duration,
            extra ->> 'outcome', extra ->> 'error', extra ->> 'backtrace', extra ->> 'output'
        FROM changed WHERE event IS NOT NULL
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, from_state, state, status, count(*) FROM changed GROUP BY machine, from_state, state, status) alike,
            stepwell.moved(alike.machine, alike.from_state, 'running', alike.state, alike.status, alike.count) change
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
    SELECT array_agg(id) FILTER (WHERE status = asked_status),
        array_agg(n) FILTER (WHERE has_extras), array_agg(from_state) FILTER (WHERE has_extras),
        bool_or(status = 'ready')
    INTO settled, with_extras, extra_steps, frees_work FROM changed;

    IF with_extras IS NOT NULL THEN
        PERFORM stepwell.settle_extras(ids[n], step, extras[n]::jsonb, by_actor)
        FROM unnest(with_extras, extra_steps) o (n, step);
    END IF;
    IF frees_work THEN
        PERFORM stepwell.wake_workers();
    END IF;
    IF cardinality(settled) IS DISTINCT FROM cardinality(ids) THEN
        RETURN QUERY SELECT * FROM stepwell.missed(ids, fences, settled);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION stepwell.missed(ids bigint[], fences bigint[], settled bigint[]) RETURNS TABLE (id bigint, busy boolean)
LANGUAGE sql AS $$
    SELECT o.id, EXISTS (SELECT FROM stepwell.items i WHERE i.id = o.id AND i.fence = o.fence OFFSET 0)
    FROM unnest(ids, fences) o (id, fence) WHERE o.id NOT IN (SELECT unnest(settled))
$$;
