-- People's answers to items that ask.

CREATE OR REPLACE FUNCTION stepwell.choices(item stepwell.items) RETURNS jsonb LANGUAGE sql STABLE
RETURN coalesce(stepwell.step_details(item.machine, item.state) -> 'choices', item.wait -> 'choices');

-- Sets the fields that a decision brings, if all are among the `editable`. Returns a line for each that has changed.
CREATE OR REPLACE FUNCTION stepwell.decision_edit(item stepwell.items, editable jsonb, given jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    barred text;
    changes text;
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        RAISE check_violation USING MESSAGE = 'a decision''s env is a JSON object, such as {"title": "Maps"}';
    END IF;
    SELECT min(field) INTO barred FROM jsonb_object_keys(given) field WHERE NOT coalesce(editable ? field, false);
    IF barred IS NOT NULL THEN
        RAISE check_violation USING MESSAGE = format('a decision at %s may not set %L; %s', item.state, left(barred, 100), coalesce(
            'it may set: ' || (SELECT string_agg(field, ', ') FROM jsonb_array_elements_text(editable) field),
            'the step names no field under `edit`'));
    END IF;
    SELECT string_agg(format('%s: from %s to %s', field, coalesce(left((item.env -> field)::text, 500), 'nothing'), left(value::text, 500)), E'\n' ORDER BY field)
    INTO changes FROM jsonb_each(given) g (field, value) WHERE value IS DISTINCT FROM item.env -> field;
    IF changes IS NOT NULL THEN
        UPDATE stepwell.items SET env = env || given WHERE id = item.id;
    END IF;
    RETURN changes;
END $$;

-- The state that an outcome leads to.
CREATE OR REPLACE FUNCTION stepwell.decision_target(item stepwell.items, outcome text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    step jsonb := stepwell.step_details(item.machine, item.state);
    choices jsonb := coalesce(step -> 'choices', item.wait -> 'choices');
    target text := CASE WHEN step IS NULL THEN choices ->> outcome ELSE stepwell.route(step, outcome) END;
BEGIN
    IF NOT coalesce(choices ? outcome, false) THEN
        RAISE check_violation USING MESSAGE = format('%L is not a choice at %s; the choices are: %s',
            outcome, item.state, (SELECT string_agg(c, ', ') FROM jsonb_object_keys(choices) c));
    -- One choice may go without a route. With more, a "no" would go the way of the "yes".
    ELSIF target IS NULL AND (SELECT count(*) FROM jsonb_object_keys(choices) c WHERE stepwell.route(step, c) IS NULL) > 1 THEN
        RAISE check_violation USING
            MESSAGE = format('%s has no route for %L, and neither has it for another choice', item.state, outcome),
            HINT = 'Add them to the step''s `on`.';
    END IF;
    RETURN coalesce(target, step ->> 'next');
END $$;

-- Sends locked items on, and records the decision with its note and what it has changed.
CREATE OR REPLACE FUNCTION stepwell.decisions_record(ids bigint[], targets text[], outcome text, note text, changes text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    remarks text := concat_ws(E'\n', nullif(btrim(note, E' \n'), ''), changes);
BEGIN
    IF length(note) > 2000 THEN
        RAISE check_violation USING MESSAGE = 'a note has at most 2000 characters';
    END IF;
    PERFORM stepwell.waits_end(ids, targets, 'decided', outcome);
    UPDATE stepwell.history h SET output = left(remarks, 4000)
    WHERE remarks <> '' AND h.ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM stepwell.history WHERE item_id = decided AND event = 'decided' ORDER BY id DESC LIMIT 1)
        FROM unnest(ids) decided));
END $$;

-- Who has answered it since then, to end a refusal with.
CREATE OR REPLACE FUNCTION stepwell.decided_since(item bigint, since timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT format('; %s decided %s at %s', actor, outcome, from_state) FROM stepwell.history
    WHERE item_id = item AND event = 'decided' AND at > coalesce(since, '-infinity') ORDER BY id DESC LIMIT 1);

-- With `seen`, the item's `updated_at` when it was read, an answer cannot land on a later question.
CREATE OR REPLACE FUNCTION stepwell.decide(
    machine text, key text, outcome text, seen timestamptz DEFAULT NULL, env jsonb DEFAULT NULL, note text DEFAULT NULL
) RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item stepwell.items;
BEGIN
    SELECT * INTO item FROM stepwell.items i
    WHERE i.machine = decide.machine AND i.key = decide.key FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE check_violation USING MESSAGE = format('%s has no item %L', machine, key);
    ELSIF item.waits_for IS DISTINCT FROM 'decision' THEN
        RAISE check_violation USING MESSAGE = format('%s %L does not wait for a decision: it is %s at %s%s',
            machine, key, item.status, item.state, stepwell.decided_since(item.id, seen));
    ELSIF item.updated_at <> seen THEN
        RAISE check_violation USING MESSAGE = format('%s %L has changed since you saw it%s; look at it again before you decide',
            machine, key, stepwell.decided_since(item.id, seen));
    END IF;
    PERFORM stepwell.decisions_record(ARRAY[item.id], ARRAY[stepwell.decision_target(item, outcome)], outcome, note,
        stepwell.decision_edit(item, stepwell.step_details(item.machine, item.state) -> 'edit', env));
END $$;

-- Answers those of `ids` that wait for a decision, and returns how many. A word such as "yes" may mean
-- something else at another step, so they must all be at one.
CREATE OR REPLACE FUNCTION stepwell.decide_many(ids bigint[], outcome text, note text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    asking bigint[] := ARRAY(
        SELECT id FROM stepwell.items WHERE id = ANY (ids) AND (waits_for = 'decision') IS TRUE ORDER BY id FOR NO KEY UPDATE);
    steps text[] := ARRAY(SELECT DISTINCT machine || ' at ' || state FROM stepwell.items WHERE id = ANY (asking) ORDER BY 1);
BEGIN
    IF cardinality(steps) > 1 THEN
        RAISE check_violation USING MESSAGE = format(
            'these items are asked different things (%s); name one state', array_to_string(steps, ', '));
    END IF;
    PERFORM stepwell.decisions_record(array_agg(id), array_agg(stepwell.decision_target(i, outcome)), outcome, note, NULL)
    FROM stepwell.items i WHERE id = ANY (asking);
    RETURN cardinality(asking);
END $$;
