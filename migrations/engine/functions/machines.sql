-- What the database knows of each machine, and changing one under live items.

CREATE OR REPLACE FUNCTION stepwell.machine_named(wanted text) RETURNS stepwell.machines
LANGUAGE plpgsql STABLE AS $$
DECLARE
    machine stepwell.machines;
BEGIN
    SELECT * INTO machine FROM stepwell.machines WHERE name = wanted;
    IF NOT FOUND THEN
        RAISE check_violation USING
            MESSAGE = format('there is no machine %L; the machines are: %s', wanted,
                (SELECT string_agg(name, ', ' ORDER BY name) FROM stepwell.machines)),
            HINT = 'A new machine file is known after "stepwell db migrate", or once a worker starts.';
    END IF;
    RETURN machine;
END $$;

-- 'step', 'final' or null, by the registered definition or else that of a live worker.
CREATE OR REPLACE FUNCTION stepwell.state_kind(machine text, state text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    kind text;
BEGIN
    SELECT CASE WHEN state = ANY (m.steps) THEN 'step' WHEN state = ANY (m.finals) THEN 'final' END
    INTO kind FROM stepwell.machines m WHERE m.name = machine;
    IF kind IS NULL THEN
        SELECT max(CASE WHEN w.machines -> machine -> 'steps' ? state THEN 'step'
                        WHEN w.machines -> machine -> 'finals' ? state THEN 'final' END)
        INTO kind FROM stepwell.live_workers w;
    END IF;
    RETURN kind;
END $$;

CREATE OR REPLACE FUNCTION stepwell.state_kind_checked(machine text, state text) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind text := stepwell.state_kind(machine, state);
    known stepwell.machines;
BEGIN
    IF kind IS NULL THEN
        known := stepwell.machine_named(machine);
        RAISE check_violation USING MESSAGE = format('machine %L has no state %L; its states are: %s',
            machine, state, array_to_string(known.steps || known.finals, ', '));
    END IF;
    RETURN kind;
END $$;

CREATE OR REPLACE FUNCTION stepwell.step_details(machine text, state text) RETURNS jsonb LANGUAGE sql STABLE
RETURN (SELECT m.details -> state FROM stepwell.machines m WHERE m.name = machine AND state = ANY (m.steps));

-- Where an outcome leads from a step with these details. Null if it has no route.
CREATE OR REPLACE FUNCTION stepwell.route(step jsonb, outcome text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN outcome IS NULL THEN step ->> 'next' ELSE coalesce(step -> 'on' ->> outcome, step -> 'on' ->> '*') END;

-- Applies {old: new} to up to 5,000 items that are not finished. Running and locked ones are left
-- for the next call.
CREATE OR REPLACE FUNCTION stepwell.states_rename(of_machine text, renames jsonb) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    old_queues text[] := ARRAY(
        SELECT stepwell.queue_of(name, crashes) FROM jsonb_object_keys(renames) name, unnest('{0,2}'::int[]) crashes);
    moved integer;
BEGIN
    WITH locked AS MATERIALIZED (
        SELECT i.id, i.state, renames ->> i.state AS new_state FROM stepwell.items i
        WHERE i.machine = of_machine AND renames ? i.state
            AND ((i.status = 'ready' AND i.queue = ANY (old_queues)) OR i.status IN ('waiting', 'failed', 'cancelled'))
        LIMIT 5000 FOR NO KEY UPDATE SKIP LOCKED
    ), changed AS (
        UPDATE stepwell.items i
        SET fence = i.fence + 1, updated_at = now(), state = l.new_state, queue = stepwell.queue_of(l.new_state, i.crashes)
        FROM locked l WHERE i.id = l.id
        RETURNING i.id, i.machine, l.state, l.new_state, i.status
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, state, new_state, status, count(*) FROM changed GROUP BY machine, state, new_state, status) alike,
            stepwell.moved(alike.machine, alike.state, alike.status, alike.new_state, alike.status, alike.count) change
    )
    INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
    SELECT id, 'renamed', state, new_state, status, stepwell.actor() FROM changed;
    GET DIAGNOSTICS moved = ROW_COUNT;

    -- A step that was paused stays paused under its new name.
    WITH lifted AS (
        DELETE FROM stepwell.pauses p
        WHERE p.machine = of_machine AND renames ? p.state AND stepwell.state_kind(p.machine, p.state) IS NULL
        RETURNING *)
    INSERT INTO stepwell.pauses
    SELECT p.machine, renames ->> p.state, p.reason, p.actor, p.at, p.by_step
    FROM (TABLE lifted UNION SELECT * FROM stepwell.pauses WHERE machine = of_machine AND renames ? state) p
    ON CONFLICT DO NOTHING;
    IF moved > 0 THEN
        PERFORM stepwell.wake_workers();
    END IF;
    RETURN moved;
END $$;
