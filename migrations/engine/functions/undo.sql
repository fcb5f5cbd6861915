-- A machine's `on_cancel`. The item is cancelled first, with all that this means for its family, and then goes on there.

CREATE OR REPLACE FUNCTION stepwell.undo_step(of_machine text) RETURNS text LANGUAGE sql STABLE
RETURN (SELECT step.key FROM stepwell.machines m, jsonb_each(m.details) step WHERE m.name = of_machine AND step.value ? 'undo');

-- Whether it has gone on by `on_cancel`, since it last started over.
CREATE OR REPLACE FUNCTION stepwell.is_undone(item bigint) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM stepwell.incidents WHERE item_id = item AND kind = 'undoing');

CREATE OR REPLACE FUNCTION stepwell.item_undoing() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    target text := stepwell.undo_step(NEW.machine);
    item stepwell.items := NEW;
    has_children boolean;
BEGIN
    IF target IS NULL OR nullif(current_setting('stepwell.skip_undo', true), '')::boolean THEN
        RETURN NULL;
    ELSIF NEW.state = target OR stepwell.is_undone(NEW.id) THEN
        RETURN NULL;
    -- No step has begun, so there is nothing to undo.
    ELSIF OLD.status <> 'running' AND NOT EXISTS (SELECT FROM stepwell.history WHERE item_id = NEW.id AND attempt > 0) THEN
        RETURN NULL;
    END IF;

    -- A worker stops a step within a second of its cancel, and the undo must not overtake that.
    has_children := EXISTS (SELECT FROM stepwell.items WHERE parent_id = NEW.id);
    item.run_at := CASE WHEN OLD.status = 'running' OR has_children THEN clock_timestamp() + interval '2 seconds' END;
    item := stepwell.lined_up(item,
        OLD.status <> 'failed' AND OLD.waits_for IS DISTINCT FROM 'group' AND NOT stepwell.is_schedule_group(OLD.group_key));
    IF stepwell.has_room(item.env_size) THEN
        item.env := item.env || jsonb_build_object('cancelled', jsonb_build_object('state', NEW.state));
    END IF;
    -- A rise of two keeps the triggers on families out, which would bring its children back.
    UPDATE stepwell.items SET
        fence = fence + 2, state = target, queue = target, visit = visit + 1, attempt = 0, crashes = 0, setbacks = 0,
        (status, status_message, waits_for, run_at) = (item.status, item.status_message, item.waits_for, item.run_at),
        wait = CASE WHEN has_children AND item.waits_for = 'time' THEN '{"before_undo": true}'::jsonb END,
        env = item.env, env_size = stepwell.env_size(item.env), cancelled_with_parent = false
    WHERE id = NEW.id AND status = 'cancelled';
    IF FOUND THEN
        INSERT INTO stepwell.incidents VALUES (NEW.id, 'undoing', NEW.state);
        INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
        VALUES (NEW.id, 'undoing', NEW.state, target, item.status, 'stepwell');
        INSERT INTO stepwell.tallies SELECT * FROM stepwell.moved(NEW.machine, NEW.state, 'cancelled', target, item.status, 1);
    END IF;
    RETURN NULL;
END $$;

-- By its name it comes after `abandoning` and `cancelling`. No lot has an item of such a machine.
CREATE OR REPLACE TRIGGER undoing AFTER UPDATE OF status ON stepwell.items
FOR EACH ROW WHEN (NEW.status = 'cancelled' AND OLD.status <> 'cancelled' AND NEW.fence - 2 <> OLD.fence)
EXECUTE FUNCTION stepwell.item_undoing();

-- Of these locked items, whose time has come, those with children that are being undone wait for that first. Returns the others.
CREATE OR REPLACE FUNCTION stepwell.undos_hold(due bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    held bigint[];
BEGIN
    WITH changed AS (
        UPDATE stepwell.items
        SET fence = fence + 1, waits_for = 'children', run_at = NULL, status_message = 'waiting for its children to be undone'
        WHERE id = ANY (due) AND CASE WHEN wait ? 'before_undo' THEN stepwell.has_open_child(id, machine, false, false) END
        RETURNING id)
    SELECT array_agg(id) INTO held FROM changed;
    RETURN CASE WHEN held IS NULL THEN due ELSE ARRAY(SELECT unnest(due) EXCEPT SELECT unnest(held)) END;
END $$;
