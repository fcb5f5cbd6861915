-- Steps that wait for a POST from outside.

-- The token of this visit. Null if the item has been taken away.
CREATE OR REPLACE FUNCTION stepwell.callback_open(item bigint, at_fence bigint) RETURNS text
LANGUAGE sql SET enable_seqscan = off AS $$
    INSERT INTO stepwell.callbacks AS c (token, item_id, visit)
    SELECT replace(gen_random_uuid()::text, '-', ''), id, visit FROM stepwell.items WHERE id = item AND fence = at_fence
    ON CONFLICT (item_id, visit) DO UPDATE SET token = c.token
    RETURNING token
$$;

-- Lets a locked item go on, if it waits for a callback that has come.
CREATE OR REPLACE FUNCTION stepwell.callback_deliver(waiter bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    item stepwell.items := (SELECT i FROM stepwell.items i WHERE id = waiter);
    reply jsonb := (SELECT body FROM stepwell.callbacks WHERE (item_id, visit) = (item.id, item.visit));
BEGIN
    IF item.waits_for IS DISTINCT FROM 'callback' OR reply IS NULL THEN
        RETURN;
    END IF;
    item.env := item.env || jsonb_build_object(item.wait ->> 'field', reply);
    UPDATE stepwell.items SET fence = fence + 1, env = item.env, env_size = stepwell.env_size(item.env) WHERE id = item.id;
    UPDATE stepwell.callbacks SET body = NULL WHERE (item_id, visit) = (item.id, item.visit);
    PERFORM stepwell.waits_end(ARRAY[item.id],
        ARRAY[coalesce(stepwell.step_details(item.machine, item.state) ->> 'next', item.wait ->> 'then')], 'answered');
END $$;

-- Returns 'taken', 'repeat', 'gone' or 'unknown'. A reply that comes before its step has ended is kept for it.
CREATE OR REPLACE FUNCTION stepwell.callback_take(given text, reply jsonb) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET lock_timeout = '5s' AS $$
DECLARE
    item stepwell.items;
    callback stepwell.callbacks;
BEGIN
    -- With this lock, either the step's end sees the reply, or this sees the wait.
    SELECT * INTO item FROM stepwell.items
    WHERE id = (SELECT item_id FROM stepwell.callbacks WHERE token = given) FOR NO KEY UPDATE;
    SELECT * INTO callback FROM stepwell.callbacks WHERE token = given AND item_id = item.id;
    IF NOT FOUND THEN
        RETURN 'unknown';
    ELSIF callback.is_answered THEN
        RETURN 'repeat';
    ELSIF callback.visit <> item.visit OR item.status IN ('finished', 'cancelled') THEN
        RETURN 'gone';
    END IF;
    -- The sender must hear of one that cannot fit, also if it is early.
    PERFORM stepwell.env_size(item.env || jsonb_build_object('', reply));
    UPDATE stepwell.callbacks SET is_answered = true, body = coalesce(reply, 'null') WHERE token = given;
    PERFORM stepwell.callback_deliver(item.id);
    RETURN 'taken';
END $$;

-- For a person who answers in the place of the other system.
CREATE OR REPLACE FUNCTION stepwell.call_back(machine text, key text, body jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item stepwell.items;
BEGIN
    SELECT * INTO item FROM stepwell.items i
    WHERE i.machine = call_back.machine AND i.key = call_back.key FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE check_violation USING MESSAGE = format('%s has no item %L', machine, key);
    ELSIF item.waits_for IS DISTINCT FROM 'callback' THEN
        RAISE check_violation USING MESSAGE = format(
            '%s %L does not wait for a callback: it is %s at %s', machine, key, item.status, item.state);
    END IF;
    PERFORM stepwell.callback_take(stepwell.callback_open(item.id, item.fence), body);
END $$;
