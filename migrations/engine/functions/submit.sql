-- Submitting a key that may be known already.

-- A number from the ids' sequence, so that it is in order with every other submission.
-- PL/pgSQL is the quicker to call. Every name has its schema, so the caller's search path does not matter.
CREATE OR REPLACE FUNCTION stepwell.ticket_take() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    RETURN pg_catalog.nextval('stepwell.items_id_seq'::pg_catalog.regclass);
END $$;

CREATE OR REPLACE FUNCTION stepwell.tickets_take(wanted integer) RETURNS bigint[] LANGUAGE sql SECURITY DEFINER
RETURN ARRAY(SELECT nextval('stepwell.items_id_seq') FROM generate_series(1, wanted));

-- Whether `env` starts a known item over. An empty one cannot bring back a redacted item.
CREATE OR REPLACE FUNCTION stepwell.is_new_input(env jsonb, known_hash bytea, redacted_at timestamptz)
RETURNS boolean LANGUAGE sql STABLE
RETURN env IS NOT NULL AND stepwell.input_hash(env) IS DISTINCT FROM known_hash
    AND (redacted_at IS NULL OR env <> '{}');

-- Submits [{machine, key, env, priority, group_key, run_at, batch}, ...]. A known key is left alone,
-- unless an env is given that differs from the one it was submitted with: then it starts over.
--
-- Rows are written in the order of their keys, so that two callers cannot deadlock. Their tickets,
-- taken before that, keep the order in which they were given. Calls that overlap and must keep
-- an order among themselves bring their `tickets`, one for each row.
CREATE OR REPLACE FUNCTION stepwell.submit_many(wanted jsonb, parent bigint DEFAULT NULL, tickets bigint[] DEFAULT NULL)
RETURNS TABLE (id bigint, effect text)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    ids bigint[];
    effects text[];
    unwritten stepwell.submission[];
    one stepwell.submission;
    done record;
    again record;
BEGIN
    WITH given AS (
        SELECT DISTINCT ON (key COLLATE "C", machine COLLATE "C") *
        FROM ROWS FROM (jsonb_to_recordset(wanted) AS (
            machine text, key text, env jsonb, priority integer, group_key text, run_at timestamptz, batch text
        )) WITH ORDINALITY AS g (machine, key, env, priority, group_key, run_at, batch, mention)
        ORDER BY key COLLATE "C", machine COLLATE "C", mention DESC
    ), looked_up AS MATERIALIZED (
        SELECT g.*, known.id AS known_id, (row_number() OVER ())::integer AS place,
            CASE WHEN known.id IS NULL OR stepwell.is_new_input(g.env, known.input_hash, known.redacted_at)
                THEN coalesce(tickets[g.mention], stepwell.ticket_take()) END AS ticket
        FROM (SELECT * FROM given ORDER BY mention OFFSET 0) g LEFT JOIN LATERAL (
            SELECT id, input_hash, redacted_at FROM stepwell.items
            WHERE (machine, key) = (g.machine, g.key) OFFSET 0) known ON true
    ), inserted AS (
        INSERT INTO stepwell.items (id, machine, key, env, priority, group_key, run_at, batch, parent_id)
        OVERRIDING SYSTEM VALUE
        SELECT ticket, machine, key, coalesce(env, '{}'), coalesce(priority, 0), group_key, run_at, batch, parent
        FROM looked_up WHERE known_id IS NULL ORDER BY key COLLATE "C", machine COLLATE "C"
        ON CONFLICT (machine, key) DO NOTHING
        RETURNING id
    )
    SELECT array_agg(coalesce(known_id, ticket) ORDER BY place),
        array_agg(CASE WHEN ticket IS NULL THEN 'unchanged' ELSE 'new' END ORDER BY place),
        array_agg(ROW(place, ticket, machine, key, env, priority, group_key, run_at, batch)::stepwell.submission
            ORDER BY key COLLATE "C", machine COLLATE "C"
        ) FILTER (WHERE ticket IS NOT NULL AND ticket NOT IN (TABLE inserted))
    INTO ids, effects, unwritten FROM looked_up;

    -- Lots cost more to set up than a few single edits do.
    IF cardinality(unwritten) >= 10 AND stepwell.may_write_lots() THEN
        FOR done IN SELECT * FROM stepwell.lots_restart(unwritten) LOOP
            ids[done.place] := done.item;
            effects[done.place] := 'restarted';
        END LOOP;
    END IF;
    FOREACH one IN ARRAY coalesce(unwritten, '{}') LOOP
        CONTINUE WHEN effects[one.place] = 'restarted';
        again := stepwell.submit_again(one, parent);
        ids[one.place] := again.item;
        effects[one.place] := again.effect;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(ids, effects);
END $$;

-- What new input sets in a known item, beside its state.
CREATE OR REPLACE FUNCTION stepwell.resubmitted(item stepwell.items, one stepwell.submission)
RETURNS TABLE (
    status text, env jsonb, input_hash bytea, priority integer, group_key text, batch text, run_at timestamptz, ticket bigint
) LANGUAGE sql STABLE AS $$
    SELECT replace(item.status, 'cancelled', 'ready'),
        one.env,
        stepwell.input_hash(one.env),
        coalesce(one.priority, item.priority),
        coalesce(one.group_key, item.group_key),
        coalesce(one.batch, item.batch),
        one.run_at,
        -- It keeps the place that it has in its line. Without one, it goes to the back.
        CASE WHEN item.status IN ('finished', 'cancelled') OR item.group_key IS DISTINCT FROM coalesce(one.group_key, item.group_key)
            THEN one.ticket ELSE item.ticket END
$$;

-- Locks the keys that have new input, in the order given. Restarts and returns those that fit in a lot.
CREATE OR REPLACE FUNCTION stepwell.lots_restart(given stepwell.submission[]) RETURNS TABLE (place integer, item bigint)
LANGUAGE plpgsql SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    ids bigint[];
    inputs stepwell.submission[];
    -- A lot's record nudges no group that an item has left.
    regrouped bigint[];
    lot record;
    first_step text;
BEGIN
    SELECT array_agg(i.id), array_agg(one), array_agg(i.id) FILTER (WHERE i.group_key <> one.group_key)
    INTO ids, inputs, regrouped
    FROM unnest(given) one, LATERAL (
        SELECT id, group_key FROM stepwell.items
        WHERE (machine, key) = (one.machine, one.key) AND stepwell.is_new_input(one.env, input_hash, redacted_at)
        FOR NO KEY UPDATE) i;

    FOR lot IN SELECT * FROM stepwell.lots(ids, stepwell.entangled(ids) || regrouped) LOOP
        first_step := (stepwell.machine_named(lot.machine)).steps[1];
        RETURN QUERY
        WITH changed AS (
            UPDATE stepwell.items i SET
                state = first_step,
                (status, env, input_hash, priority, group_key, batch, run_at, ticket) = (SELECT * FROM stepwell.resubmitted(i, l.one)),
                (fence, waits_for, queue) = (-1, 'resubmitted', 'step')
            FROM (SELECT tuple, inputs[n] AS one FROM unnest(lot.tuples, lot.places) u (tuple, n) OFFSET 0) l
            WHERE i.ctid = l.tuple
            RETURNING i.ctid, i.id, (l.one).place)
        SELECT unnest(places), unnest(items) FROM (
            SELECT array_agg(c.place) AS places, array_agg(c.id) AS items,
                stepwell.lot_record(array_agg(c.ctid), 'resubmitted', lot.state, lot.status)
            FROM changed c) recorded;
    END LOOP;
END $$;

-- For a key that has new input, or that someone else has just inserted. Only a new statement sees that row.
CREATE OR REPLACE FUNCTION stepwell.submit_again(one stepwell.submission, parent bigint, OUT item bigint, OUT effect text)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT id, CASE WHEN stepwell.is_new_input(one.env, input_hash, redacted_at) THEN 'restarted' ELSE 'unchanged' END
    INTO item, effect FROM stepwell.items WHERE (machine, key) = (one.machine, one.key);
    IF effect = 'restarted' THEN
        UPDATE stepwell.items i SET
            state = (stepwell.machine_named(one.machine)).steps[1],
            (status, env, input_hash, priority, group_key, batch, run_at, ticket) = (SELECT * FROM stepwell.resubmitted(i, one))
        WHERE id = item AND stepwell.is_new_input(one.env, input_hash, redacted_at);
    END IF;
    -- Someone has deleted or changed it in the meantime.
    IF NOT FOUND THEN
        SELECT * INTO item, effect FROM stepwell.submit_many(jsonb_build_array(one), parent);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION stepwell.submit(machine text, key text, env jsonb DEFAULT NULL) RETURNS bigint
LANGUAGE sql AS $$
    SELECT id FROM stepwell.submit_many(
        jsonb_build_array(jsonb_build_object('machine', machine, 'key', key, 'env', env)))
$$;
