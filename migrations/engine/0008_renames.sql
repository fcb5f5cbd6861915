-- Changing a machine under live items.

-- Applies {old: new} to every item that is not finished. Running and locked ones are left for
-- the next call.
CREATE FUNCTION stepwell.states_rename(of_machine text, renames jsonb) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    old_queues text[] := ARRAY(
        SELECT stepwell.queue_of(name, crashes) FROM jsonb_object_keys(renames) name, unnest('{0,2}'::int[]) crashes);
    moved integer;
BEGIN
    WITH locked AS MATERIALIZED (
        SELECT i.id, i.state, renames ->> i.state AS new_state FROM stepwell.items i
        WHERE i.machine = of_machine AND renames ? i.state
            AND ((i.status = 'ready' AND i.queue = ANY (old_queues)) OR i.status IN ('waiting', 'failed', 'cancelled'))
        FOR NO KEY UPDATE SKIP LOCKED
    ), changed AS (
        UPDATE stepwell.items i
        SET fence = i.fence + 1, updated_at = now(), state = l.new_state, queue = stepwell.queue_of(l.new_state, i.crashes)
        FROM locked l WHERE i.id = l.id
        RETURNING i.id, i.machine, l.state, l.new_state, i.status
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT (stepwell.moved(machine, state, status, new_state, status, count(*))).*
        FROM changed GROUP BY machine, state, new_state, status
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
