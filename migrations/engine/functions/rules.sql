-- What plain INSERT, UPDATE and DELETE on stepwell.items mean. The CLI goes through these too.
-- Whatever reads or writes other tables runs as its owner, so an operator needs rights on stepwell.items alone.

-- What keeps an item's step from running yet, if anything.
CREATE OR REPLACE FUNCTION stepwell.held_back_by(group_key text, has_turn boolean, run_at timestamptz) RETURNS text
LANGUAGE sql
RETURN CASE WHEN group_key IS NOT NULL AND NOT has_turn THEN 'group' WHEN run_at > clock_timestamp() THEN 'time' END;

-- The item as it is when its step may run: in line for its group, waiting for its time, or ready.
CREATE OR REPLACE FUNCTION stepwell.lined_up(item stepwell.items, has_turn boolean) RETURNS stepwell.items
LANGUAGE plpgsql STABLE AS $$
BEGIN
    item.run_at := coalesce(item.run_at, now());
    item.waits_for := stepwell.held_back_by(item.group_key, has_turn, item.run_at);
    item.status := CASE WHEN item.waits_for IS NULL THEN 'ready' ELSE 'waiting' END;
    item.status_message := CASE item.waits_for WHEN 'group' THEN 'waiting for its turn in its group'
                                               WHEN 'time' THEN 'waiting for its run_at time' END;
    RETURN item;
END $$;

CREATE OR REPLACE FUNCTION stepwell.names_fit(key text, group_key text, batch text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN coalesce(octet_length(key), 0) > 0 AND greatest(octet_length(key), octet_length(group_key), octet_length(batch)) <= 1000;

-- A machine's first step. The statement's further rows read it from the two settings, which is far
-- cheaper than a query for each. `items_added` forgets it.
CREATE OR REPLACE FUNCTION stepwell.first_step_note(machine text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN set_config('stepwell.first_step',
        (stepwell.machine_named(set_config('stepwell.first_step_of', machine, true))).steps[1], true);
END $$;

-- Every new row pays for this. So it is STABLE, which saves a snapshot for each line, and runs as its
-- caller, which saves changing the search path.
CREATE OR REPLACE FUNCTION stepwell.item_adding() RETURNS trigger LANGUAGE plpgsql STABLE AS $$
DECLARE
    env_text text := NEW.env::text;
BEGIN
    IF NOT stepwell.names_fit(NEW.key, NEW.group_key, NEW.batch) THEN
        RAISE check_violation USING MESSAGE = format(
            'a key has 1 to 1000 bytes and a group key or batch at most 1000; see the item %L', left(NEW.key, 60));
    ELSIF NEW.status IS NULL OR NEW.status NOT IN ('ready', 'cancelled') THEN
        RAISE check_violation USING
            MESSAGE = format('a new item cannot have the status %L', NEW.status),
            HINT = 'Leave status out. To start later set run_at, and to start further on set state.';
    ELSIF NEW.state IS NULL THEN
        NEW.state := CASE WHEN NEW.machine = nullif(current_setting('stepwell.first_step_of', true), '')
            THEN current_setting('stepwell.first_step') ELSE stepwell.first_step_note(NEW.machine) END;
    ELSIF stepwell.state_kind_checked(NEW.machine, NEW.state) = 'final' THEN
        NEW.status := 'finished';
    END IF;
    NEW.env_size := stepwell.env_text_size(env_text);
    NEW.input_hash := stepwell.env_text_hash(env_text);
    NEW.queue := NEW.state;
    NEW.worker_id := NULL;
    NEW.waits_for := NULL;

    IF NEW.status <> 'ready' THEN
        RETURN NEW;
    -- Most rows come out of `lined_up` as they went in, and it copies each twice.
    ELSIF stepwell.held_back_by(NEW.group_key, false, NEW.run_at) IS NULL AND NEW.status_message IS NULL THEN
        NEW.run_at := coalesce(NEW.run_at, now());
        RETURN NEW;
    END IF;
    RETURN stepwell.lined_up(NEW, false);
END $$;

CREATE OR REPLACE TRIGGER adding BEFORE INSERT ON stepwell.items
FOR EACH ROW WHEN (NEW.queue IS NULL OR current_setting('stepwell.adding_lot', true) IS DISTINCT FROM 'on')
EXECUTE FUNCTION stepwell.item_adding();

-- Inserts keys that are all new, in the order of `submit_many` so that the two cannot deadlock. It
-- fills in the rows that are sound and simply ready, which saves a fifth of their cost, and leaves
-- any other to the trigger. It takes a worker's rights.
CREATE OR REPLACE FUNCTION stepwell.lot_add(
    of_machine text, ids bigint[], keys text[], envs text[], priorities integer[], group_keys text[],
    run_ats timestamptz[], batches text[]
) RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    first_step text := (stepwell.machine_named(of_machine)).steps[1];
BEGIN
    SET LOCAL stepwell.adding_lot = 'on';
    INSERT INTO stepwell.items (id, machine, key, env, priority, group_key, batch, run_at, state, queue, env_size, input_hash)
    OVERRIDING SYSTEM VALUE
    SELECT id, of_machine, key, env, priority, group_key, batch, coalesce(run_at, now()), step, step,
        stepwell.env_text_size(env_text), CASE WHEN step IS NOT NULL THEN stepwell.env_text_hash(env_text) END
    FROM (
        SELECT *, env::text AS env_text,
            CASE WHEN stepwell.names_fit(key, group_key, batch) AND stepwell.held_back_by(group_key, false, run_at) IS NULL
                THEN first_step END AS step
        FROM (
            SELECT unnest(ids) AS id, unnest(keys) COLLATE "C" AS key, unnest(envs)::jsonb AS env,
                unnest(priorities) AS priority, unnest(group_keys) AS group_key, unnest(run_ats) AS run_at,
                unnest(batches) AS batch
            ORDER BY key) given
        OFFSET 0) judged;
    SET LOCAL stepwell.adding_lot = 'off';
END $$;

CREATE OR REPLACE FUNCTION stepwell.items_added() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('stepwell.first_step_of', '', true);
    INSERT INTO stepwell.history (item_id, event, to_state, status, actor)
    SELECT id, 'submitted', state, status, (SELECT stepwell.actor()) FROM added;
    IF FOUND THEN
        INSERT INTO stepwell.tallies SELECT machine, state, status, count(*) FROM added GROUP BY 1, 2, 3;
        INSERT INTO stepwell.nudges (machine, ended_ids, group_keys)
        SELECT machine, array_agg(id) FILTER (WHERE waits_for IS NULL),
               array_agg(DISTINCT group_key) FILTER (WHERE waits_for = 'group')
        FROM added WHERE waits_for = 'group' OR status IN ('finished', 'cancelled')
        GROUP BY machine, id / 1000;
        PERFORM stepwell.wake_workers();
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER added AFTER INSERT ON stepwell.items REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_added();

-- What an item becomes when an edit asks for `item`. It writes nothing. `kind` is that of its state,
-- and may be left null unless the edit sets the state.
CREATE OR REPLACE FUNCTION stepwell.edited(was stepwell.items, item stepwell.items, event text, kind text)
RETURNS stepwell.items LANGUAGE plpgsql STABLE AS $$
DECLARE
    sets_state boolean := event IN ('reset', 'resubmitted');
    sets_status boolean := item.status IS DISTINCT FROM was.status;
    sets_env boolean := item.env IS DISTINCT FROM was.env;
    sets_time boolean := item.run_at IS DISTINCT FROM was.run_at;
    sets_group boolean := item.group_key IS DISTINCT FROM was.group_key;
    active boolean := was.status IN ('ready', 'running', 'waiting');
BEGIN
    IF (item.id, item.machine, item.key) IS DISTINCT FROM (was.id, was.machine, was.key) THEN
        RAISE check_violation USING
            MESSAGE = 'an item''s id, machine and key cannot change',
            HINT = 'Insert a new item, and cancel or delete this one.';
    ELSIF sets_status AND (item.status IS NULL OR item.status NOT IN ('ready', 'cancelled', 'failed')) THEN
        RAISE check_violation USING
            MESSAGE = format('status can be set to ready, cancelled or failed, not to %L', item.status),
            HINT = 'To finish an item, set its state to a final one. To delay it, set run_at.';
    ELSIF sets_status AND was.status = 'finished' AND NOT sets_state THEN
        RAISE check_violation USING
            MESSAGE = format('%s %L is finished, so it cannot become %s', was.machine, was.key, item.status),
            HINT = format('To run it again: SET state = %L. To leave finished items out: AND status <> ''finished''.',
                (stepwell.machine_named(was.machine)).steps[1]);
    END IF;

    item.queue := was.queue;
    item.worker_id := was.worker_id;
    item.visit := was.visit;
    item.crashes := was.crashes;
    item.waits_for := was.waits_for;
    item.wait := was.wait;
    item.redacted_at := CASE WHEN item.env = '{}' THEN was.redacted_at END;
    item.env_size := CASE WHEN sets_env THEN stepwell.env_size(item.env) ELSE was.env_size END;
    IF event = 'edited' AND item IS NOT DISTINCT FROM was THEN
        RETURN item;
    END IF;

    IF sets_state THEN
        item.started_at := clock_timestamp();
        IF event = 'reset' AND nullif(current_setting('stepwell.keep_children', true), '')::boolean THEN
            item.restarted_at := NULL;
        ELSIF kind = 'step' AND item.restarted_at IS NOT DISTINCT FROM was.restarted_at THEN
            item.restarted_at := item.started_at;
        END IF;
    END IF;
    -- Another env makes another request too, so it needs a new idempotency key. So does a callback that is given up.
    IF sets_state OR sets_env OR (was.waits_for = 'callback' AND (sets_status OR sets_group)) THEN
        item.visit := was.visit + 1;
    END IF;

    -- These edits start the step afresh. Any other, such as a new priority, leaves it be.
    IF sets_state OR sets_status
        OR (active AND sets_group)
        OR (was.status = 'running' AND sets_env)
        OR (active AND sets_time AND coalesce(was.waits_for, 'time') = 'time')
    THEN
        item.fence := was.fence + 1;
        item.worker_id := NULL;
        item.waits_for := NULL;
        item.wait := NULL;
        item.waiting_since := NULL;
        IF event IN ('reset', 'resubmitted', 'retried') THEN
            item.attempt := 0;
            item.crashes := 0;
            item.setbacks := 0;
            item.paced_until := NULL;
        ELSIF was.status = 'running' THEN
            item.attempt := greatest(was.attempt, 1) - 1;
        END IF;
        item.queue := stepwell.queue_of(item.state, item.crashes);
        IF NOT sets_time THEN
            item.run_at := CASE WHEN event = 'edited' AND was.waits_for IN ('time', 'group')
                                THEN was.run_at ELSE now() END;
        END IF;

        IF kind IS NULL AND item.status <> 'cancelled' THEN
            kind := stepwell.state_kind(item.machine, item.state);
        END IF;
        IF item.status = 'cancelled' OR (item.status = 'failed' AND sets_status AND kind IS DISTINCT FROM 'final') THEN
            IF sets_status AND item.status_message IS NOT DISTINCT FROM was.status_message THEN
                item.status_message := format('%s by %s', item.status, stepwell.actor());
            END IF;
        ELSIF kind = 'final' THEN
            item.status := 'finished';
            item.status_message := NULL;
        ELSE
            item := stepwell.lined_up(
                item, active AND NOT sets_group AND was.waits_for IS DISTINCT FROM 'group'
                    AND NOT (stepwell.is_schedule_group(was.group_key) AND coalesce(was.waits_for, 'time') <> 'time'));
        END IF;
    END IF;

    IF item.redacted_at IS NOT NULL AND item.status NOT IN ('finished', 'cancelled') THEN
        RAISE check_violation USING
            MESSAGE = format('%s %L was redacted, so it has no env to run with', was.machine, was.key),
            HINT = 'Submit it with new input. To leave redacted items out: AND redacted_at IS NULL.';
    END IF;
    item.cancelled_with_parent := item.cancelled_with_parent AND item.status = 'cancelled';
    -- For a running item, it says since when.
    IF item.status <> 'running' AND event NOT IN ('detached', 'adopted') THEN
        item.updated_at := now();
    END IF;
    RETURN item;
END $$;

CREATE OR REPLACE FUNCTION stepwell.status_event(status text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE status WHEN 'ready' THEN 'retried' ELSE status END;

-- Whether another item may be able to go on, now that this one has been edited.
CREATE OR REPLACE FUNCTION stepwell.may_free_others(status text, group_key text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status IN ('finished', 'cancelled', 'failed') OR group_key IS NOT NULL;

CREATE OR REPLACE FUNCTION stepwell.item_editing() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    sets_state boolean := TG_NARGS > 0;
    event text := CASE
        WHEN sets_state THEN CASE WHEN NEW.input_hash IS DISTINCT FROM OLD.input_hash THEN 'resubmitted' ELSE 'reset' END
        WHEN NEW.status <> OLD.status THEN stepwell.status_event(NEW.status)
        WHEN (NEW.former_parent_id, NEW.parent_step) IS DISTINCT FROM (OLD.former_parent_id, OLD.parent_step)
            THEN CASE WHEN NEW.parent_id IS NULL THEN 'detached' ELSE 'adopted' END
        ELSE 'edited' END;
BEGIN
    NEW := stepwell.edited(OLD, NEW, event, CASE WHEN sets_state THEN stepwell.state_kind_checked(OLD.machine, NEW.state) END);
    IF event = 'edited' AND NEW IS NOT DISTINCT FROM OLD THEN
        RETURN NEW;
    END IF;

    IF sets_state THEN
        DELETE FROM stepwell.incidents WHERE item_id = OLD.id;
        -- A scheduled run that starts over may yet be a success.
        UPDATE stepwell.runs SET is_open = true WHERE item_id = OLD.id AND NOT is_open;
    -- The checkpoint outlasts a new env.
    ELSIF NEW.visit <> OLD.visit THEN
        UPDATE stepwell.checkpoints SET visit = NEW.visit WHERE (item_id, visit) = (OLD.id, OLD.visit);
        UPDATE stepwell.callbacks SET visit = NEW.visit WHERE (item_id, visit) = (OLD.id, OLD.visit) AND NEW.waits_for = 'callback';
    END IF;
    IF NEW.fence <> OLD.fence AND OLD.status = 'running' THEN
        PERFORM stepwell.alert_workers();
    -- After a cancel, the trigger `abandoning` does that.
    ELSIF NEW.fence <> OLD.fence AND OLD.waits_for IN ('children', 'items') AND NEW.status <> 'cancelled' THEN
        DELETE FROM stepwell.awaited WHERE item_id = OLD.id;
    END IF;

    INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
    VALUES (OLD.id, event, OLD.state, NEW.state, NEW.status, stepwell.actor());
    INSERT INTO stepwell.tallies SELECT * FROM stepwell.moved(OLD.machine, OLD.state, OLD.status, NEW.state, NEW.status, 1);
    IF event <> 'detached' AND (
        stepwell.may_free_others(NEW.status, coalesce(OLD.group_key, NEW.group_key))
        OR OLD.parent_id <> coalesce(NEW.parent_id, 0))
    THEN
        INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids)
        VALUES (OLD.machine, ARRAY[OLD.id], ARRAY[OLD.group_key, NEW.group_key], ARRAY[OLD.parent_id]);
    END IF;
    PERFORM stepwell.wake_workers();
    RETURN NEW;
END $$;

-- The engine's own writes raise the fence, so they skip both. The first sees `state` being set even
-- to its present value; it raises the fence too, so the second then stays out.
CREATE OR REPLACE TRIGGER editing_1_state BEFORE UPDATE OF state ON stepwell.items
FOR EACH ROW WHEN (NEW.fence = OLD.fence) EXECUTE FUNCTION stepwell.item_editing('state');

CREATE OR REPLACE TRIGGER editing_2_rest BEFORE UPDATE ON stepwell.items
FOR EACH ROW WHEN (NEW.fence = OLD.fence) EXECUTE FUNCTION stepwell.item_editing();

CREATE OR REPLACE FUNCTION stepwell.items_deleted() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT id FROM deleted);
BEGIN
    INSERT INTO stepwell.tallies SELECT machine, state, replace(status, 'running', 'ready'), -count(*) FROM deleted GROUP BY 1, 2, 3;
    DELETE FROM stepwell.history WHERE item_id = ANY (ids);
    DELETE FROM stepwell.log_pieces WHERE item_id = ANY (ids);
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (ids);
    DELETE FROM stepwell.callbacks WHERE item_id = ANY (ids);
    DELETE FROM stepwell.attachments WHERE item_id = ANY (ids);
    DELETE FROM stepwell.awaited WHERE item_id = ANY (ids);
    DELETE FROM stepwell.shares WHERE parent_id = ANY (ids);
    DELETE FROM stepwell.incidents WHERE item_id = ANY (ids);
    DELETE FROM stepwell.runs WHERE item_id = ANY (ids);
    INSERT INTO stepwell.departed SELECT id, machine, key FROM deleted d
    WHERE EXISTS (SELECT FROM stepwell.items WHERE parent_id = d.id OR former_parent_id = d.id OFFSET 0);
    DELETE FROM stepwell.departed d
    WHERE id = ANY (ARRAY(SELECT DISTINCT unnest(ARRAY[parent_id, former_parent_id]) FROM deleted))
        AND NOT EXISTS (SELECT FROM stepwell.items WHERE parent_id = d.id OR former_parent_id = d.id OFFSET 0);
    -- An item that ended and was deleted before its nudge was read still counts as ended.
    WITH met AS (
        DELETE FROM stepwell.awaited a USING deleted d
        WHERE (a.machine, a.key) = (d.machine, d.key) AND (a.is_child OR d.status IN ('finished', 'cancelled'))
        RETURNING a.item_id)
    INSERT INTO stepwell.nudges (parent_ids) SELECT array_agg(DISTINCT item_id) FROM met GROUP BY item_id / 1000;

    INSERT INTO stepwell.nudges (machine, group_keys, parent_ids)
    SELECT machine, array_agg(DISTINCT group_key), array_agg(DISTINCT parent_id) FROM deleted
    WHERE status NOT IN ('finished', 'cancelled') AND (group_key IS NOT NULL OR parent_id IS NOT NULL)
    GROUP BY machine, id / 1000;
    IF FOUND THEN
        PERFORM stepwell.wake_workers();
    END IF;
    PERFORM stepwell.alert_workers() FROM deleted WHERE status = 'running' LIMIT 1;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER deleted AFTER DELETE ON stepwell.items REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_deleted();

CREATE OR REPLACE FUNCTION stepwell.items_truncated() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM stepwell.tallies;
    DELETE FROM stepwell.history;
    DELETE FROM stepwell.log_pieces;
    DELETE FROM stepwell.checkpoints;
    DELETE FROM stepwell.callbacks;
    DELETE FROM stepwell.drops;
    DELETE FROM stepwell.attachments;
    DELETE FROM stepwell.awaited;
    DELETE FROM stepwell.shares;
    DELETE FROM stepwell.incidents;
    DELETE FROM stepwell.runs;
    DELETE FROM stepwell.departed;
    PERFORM stepwell.alert_workers();
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER truncated AFTER TRUNCATE ON stepwell.items
FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_truncated();
