-- Who is alive, and what becomes of the items of those who are not.

-- With `has_lock`, the session that calls this holds the worker's lock until it ends.
CREATE OR REPLACE FUNCTION stepwell.worker_join(
    name text, machines jsonb, lease interval, has_lock boolean, revisions jsonb DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    worker bigint;
BEGIN
    PERFORM stepwell.revisions_check(revisions);
    INSERT INTO stepwell.workers (name, machines, lease_until, has_lock, revisions)
    VALUES (name, machines, clock_timestamp() + lease, has_lock, revisions) RETURNING id INTO worker;
    INSERT INTO stepwell.worker_sentinels VALUES (worker) ON CONFLICT DO NOTHING;
    IF has_lock THEN
        PERFORM pg_advisory_lock(stepwell.lock_key('worker ' || worker));
        PERFORM set_config('application_name', 'stepwell worker ' || worker, false);
    END IF;
    DELETE FROM stepwell.workers WHERE id IN (
        SELECT id FROM stepwell.workers WHERE cleared AND ended_at < now() - interval '7 days'
        FOR UPDATE SKIP LOCKED);
    RETURN worker;
END $$;

-- Frees the items of a worker that has ended. Only a death or a freeze counts against them.
CREATE OR REPLACE FUNCTION stepwell.worker_clear(worker stepwell.workers) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    crashed boolean := worker.fate IN ('died', 'froze');
    cause text := format('worker %s %s', worker.name, CASE worker.fate
        WHEN 'froze' THEN 'stopped answering' WHEN 'disconnected' THEN 'lost the database' ELSE worker.fate END);
    freed integer;
BEGIN
    WITH locked AS MATERIALIZED (
        SELECT id, attempt, crashes + crashed::integer AS crashes FROM stepwell.items
        WHERE status = 'running' AND worker_id = worker.id FOR NO KEY UPDATE SKIP LOCKED
    ), changed AS (
        -- Two crashes make a suspect, and three more while it runs alone fail it.
        UPDATE stepwell.items i SET
            fence = i.fence + 1, updated_at = now(), worker_id = NULL, crashes = l.crashes,
            run_at = CASE WHEN l.crashes >= 5 THEN now() ELSE i.run_at END,
            queue = stepwell.queue_of(i.state, l.crashes),
            attempt = greatest(i.attempt, 1) - (NOT crashed)::integer,
            status = CASE WHEN l.crashes >= 5 THEN 'failed' ELSE 'ready' END,
            status_message = CASE WHEN l.crashes >= 5
                THEN 'its worker crashed three times while it ran this step alone; it may run out of memory'
                ELSE cause END
        FROM locked l WHERE i.id = l.id
        RETURNING i.id, i.machine, i.state, i.status, i.status_message, i.group_key, i.parent_id, l.attempt
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT t.* FROM changed c, stepwell.moved(c.machine, c.state, 'running', c.state, c.status, 1) t WHERE c.status = 'failed'
    ), nudged AS (
        INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids)
        SELECT machine, ARRAY[id], ARRAY[group_key], ARRAY[parent_id] FROM changed WHERE status = 'failed'
    )
    INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor, attempt, error)
    SELECT id, CASE WHEN crashed THEN 'crashed' ELSE 'interrupted' END, state, state, status, worker.name,
        attempt, status_message
    FROM changed;
    GET DIAGNOSTICS freed = ROW_COUNT;

    IF NOT EXISTS (SELECT FROM stepwell.items WHERE status = 'running' AND worker_id = worker.id) THEN
        UPDATE stepwell.workers SET cleared = true WHERE id = worker.id;
        DELETE FROM stepwell.worker_sentinels WHERE worker_id = worker.id;
    END IF;
    IF freed > 0 THEN
        PERFORM stepwell.wake_workers();
    END IF;
    RETURN freed;
END $$;

-- A frozen worker's open transaction would block whoever takes over its items.
CREATE OR REPLACE FUNCTION stepwell.worker_disconnect(worker bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'stepwell worker ' || worker
        AND pid <> pg_backend_pid()
        -- A pooler's idle connections keep the name of whoever used them last.
        AND (xact_start IS NOT NULL OR (SELECT has_lock FROM stepwell.workers WHERE id = worker));
EXCEPTION WHEN insufficient_privilege THEN
    -- It connected as another role. Its writes are fenced all the same.
END $$;

CREATE OR REPLACE FUNCTION stepwell.worker_leave(worker bigint, as_fate text) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    ended stepwell.workers;
BEGIN
    IF as_fate <> 'stopped' THEN
        PERFORM stepwell.worker_disconnect(worker);
    END IF;
    PERFORM FROM stepwell.workers WHERE id = worker FOR UPDATE;
    UPDATE stepwell.workers SET ended_at = now(), fate = as_fate WHERE id = worker AND ended_at IS NULL
    RETURNING * INTO ended;
    IF FOUND THEN
        PERFORM stepwell.worker_clear(ended);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION stepwell.rescue(rescuer bigint) RETURNS TABLE (worker_name text, worker_fate text, freed integer)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    worker stepwell.workers;
    lock_is_free boolean;
BEGIN
    FOR worker IN SELECT * FROM stepwell.workers WHERE NOT cleared AND id <> rescuer LOOP
        lock_is_free := worker.has_lock AND pg_try_advisory_xact_lock_shared(stepwell.lock_key('worker ' || worker.id));
        CONTINUE WHEN worker.ended_at IS NULL AND NOT lock_is_free AND worker.lease_until > clock_timestamp();

        PERFORM stepwell.worker_disconnect(worker.id);
        SELECT * INTO worker FROM stepwell.workers WHERE id = worker.id AND NOT cleared FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        UPDATE stepwell.workers w SET ended_at = coalesce(w.ended_at, now()), fate = coalesce(w.fate, CASE
            WHEN w.server_started_at <> pg_postmaster_start_time()
                OR NOT EXISTS (SELECT FROM stepwell.worker_sentinels s WHERE s.worker_id = w.id) THEN 'disconnected'
            WHEN lock_is_free THEN 'died' ELSE 'froze' END)
        WHERE w.id = worker.id RETURNING * INTO worker;
        RETURN QUERY SELECT worker.name, worker.fate, stepwell.worker_clear(worker);
    END LOOP;
END $$;
