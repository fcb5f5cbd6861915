-- Finding and taking work. Each function pins its plan: one made while the table was nearly empty
-- would scan all of it once it has filled.

-- During a deploy, those that run under another name of the step count too.
CREATE OR REPLACE FUNCTION stepwell.running_at(machine text, state text) RETURNS bigint LANGUAGE sql STABLE
RETURN (
    SELECT count(*)
    FROM jsonb_array_elements_text(coalesce(
            (SELECT m.details -> running_at.state -> 'names' FROM stepwell.machines m WHERE m.name = running_at.machine),
            jsonb_build_array(running_at.state))) name,
        LATERAL (
            SELECT FROM stepwell.items i
            WHERE i.status = 'running' AND i.machine = running_at.machine AND i.state = name
                AND hashtext(i.queue) IN (hashtext(name), hashtext(stepwell.queue_of(name, 2))) OFFSET 0) running);

-- Whether a worker may take this item. With no scope, it takes any.
CREATE OR REPLACE FUNCTION stepwell.is_in_scope(id bigint, parent_id bigint, scope int8multirange) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN scope IS NULL OR id <@ scope OR parent_id <@ scope;

-- The steps that have an item to claim, most urgent first. Paused and full ones cost one probe,
-- however many items stand behind them.
CREATE OR REPLACE FUNCTION stepwell.peek(
    worker bigint, idle boolean, machines text[], states text[], caps integer[], rates text[], permits text[],
    scope int8multirange, are_scoped boolean[]
) RETURNS TABLE (place bigint, alone boolean, priority integer, opens_in float8)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    WITH heads AS MATERIALIZED (
        SELECT lane.*, kind.crashes > 0 AS suspect, head.priority, head.run_at
        FROM unnest(machines, states, caps, rates, permits, are_scoped)
                WITH ORDINALITY lane (machine, state, cap, rate, permit, is_scoped, n),
            (VALUES (0), (2)) kind (crashes),
            LATERAL (
                SELECT i.priority, i.run_at FROM stepwell.items i
                WHERE i.status = 'ready' AND i.machine = lane.machine
                    AND i.queue = stepwell.queue_of(lane.state, kind.crashes)
                    AND (NOT lane.is_scoped OR stepwell.is_in_scope(i.id, i.parent_id, scope))
                ORDER BY i.priority DESC, i.run_at, i.id LIMIT 1) head)
    SELECT h.n, h.suspect, h.priority,
           (SELECT date_part('epoch', max(r.opens_at) - clock_timestamp()) FROM stepwell.rates r
            WHERE r.name IN (h.rate, h.permit))
    FROM heads h
    WHERE NOT stepwell.is_paused(h.machine, h.state)
        AND (h.cap IS NULL OR stepwell.running_at(h.machine, h.state) < h.cap)
        -- Only the oldest worker empties itself for a suspect. One that is empty anyway may take it.
        AND (NOT h.suspect OR idle OR worker = (
            SELECT min(w.id) FROM stepwell.live_workers w WHERE w.machines -> h.machine -> 'steps' ? h.state))
    ORDER BY h.priority DESC, h.run_at, h.n DESC;
END $$;

-- A rate has a turn for each item, and a permit one for each attempt, which takes `batch_size` items.
CREATE OR REPLACE FUNCTION stepwell.claim(
    worker bigint, of_machine text, at_state text, alone boolean, wanted integer,
    least_priority integer, cap integer, rate text, rate_spacing float8, permit text, permit_spacing float8,
    batch_size integer, scope int8multirange
) RETURNS TABLE (
    id bigint, fence bigint, key text, env text, attempt integer, crashes integer, visit bigint,
    priority integer, parent_id bigint, group_key text, batch text, salt bigint, setbacks smallint, lap_debt float8,
    checkpoint text)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    from_queue text := stepwell.queue_of(at_state, CASE WHEN alone THEN 2 ELSE 0 END);
    claimed integer;
    has_checkpoints boolean := EXISTS (SELECT FROM stepwell.checkpoints);
BEGIN
    -- A rescuer needs this row, so it cannot clear a worker whose claim is about to commit.
    PERFORM FROM stepwell.workers w WHERE w.id = worker AND w.ended_at IS NULL FOR KEY SHARE;
    IF NOT FOUND OR stepwell.is_paused(of_machine, at_state)
        OR NOT pg_try_advisory_xact_lock_shared(stepwell.lock_key('starts ' || of_machine))
    THEN
        RETURN;
    END IF;
    IF cap IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(stepwell.lock_key('cap ' || of_machine));
        wanted := least(wanted, cap - stepwell.running_at(of_machine, at_state));
    END IF;
    IF rate IS NOT NULL THEN
        wanted := least(wanted, stepwell.turns_free(rate, rate_spacing));
    END IF;
    IF permit IS NOT NULL THEN
        wanted := least(wanted, stepwell.turns_free(permit, permit_spacing) * batch_size);
    END IF;
    IF wanted <= 0 THEN
        RETURN;
    END IF;

    RETURN QUERY
    WITH sized AS MATERIALIZED (
        SELECT place, sum(env_size) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
            SELECT i.ctid AS place, i.env_size FROM stepwell.items i
            WHERE i.status = 'ready' AND i.machine = of_machine AND i.queue = from_queue
                AND i.priority >= least_priority AND stepwell.is_in_scope(i.id, i.parent_id, scope)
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
        i.parent_id, i.group_key::text, i.batch,
        CASE WHEN isfinite(i.started_at) THEN date_part('epoch', i.started_at) * 1000 END::bigint,
        i.setbacks, CASE WHEN isfinite(i.paced_until) THEN date_part('epoch', i.paced_until - now()) END,
        -- A larger one is a Rust step's, which asks for it.
        CASE WHEN has_checkpoints THEN (
            SELECT c.value::text FROM stepwell.checkpoints c
            WHERE c.item_id = i.id AND c.visit = i.visit AND octet_length(c.value::text) <= 262144) END;

    GET DIAGNOSTICS claimed = ROW_COUNT;
    IF rate IS NOT NULL THEN
        PERFORM stepwell.turns_take(rate, rate_spacing, claimed);
    END IF;
    IF permit IS NOT NULL THEN
        PERFORM stepwell.turns_take(permit, permit_spacing, ceil(claimed::float8 / batch_size)::integer);
    END IF;
END $$;
