-- Editing many items at once. A lot is up to 2,000 locked items that stand alike, and whose edit
-- needs nothing written but the row and its record. One statement then records them all.
--
-- An UPDATE of a lot sets `(fence, waits_for, queue) = (-1, event, kind of the state)`, and passes
-- the rows' new addresses to `lot_record`. The rules are those of any edit, in `stepwell.edited`.

-- It takes a worker's rights. Anyone else's edits go row by row, so that they cannot go unrecorded.
CREATE OR REPLACE FUNCTION stepwell.may_write_lots() RETURNS boolean LANGUAGE sql STABLE
RETURN has_table_privilege('stepwell.items'::regclass, 'UPDATE')
    AND has_table_privilege('stepwell.history'::regclass, 'INSERT')
    AND has_sequence_privilege('stepwell.last_wake_up'::regclass, 'UPDATE');

-- Those of `ids` that can be in no lot, since their edit reaches further rows.
CREATE OR REPLACE FUNCTION stepwell.entangled(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN ARRAY(
        SELECT * FROM stepwell.parents_among(ids)
        UNION SELECT item_id FROM stepwell.awaited WHERE item_id = ANY (ids)
        UNION SELECT parent_id FROM stepwell.shares WHERE parent_id = ANY (ids)
        UNION SELECT item_id FROM stepwell.runs WHERE item_id = ANY (ids)
        UNION SELECT item_id FROM stepwell.incidents WHERE item_id = ANY (ids));
END $$;

-- `places` are positions in `ids`, and `tuples` the physical addresses, which the locks keep still.
CREATE OR REPLACE FUNCTION stepwell.lots(ids bigint[], left_out bigint[])
RETURNS TABLE (machine text, state text, status text, places integer[], tuples tid[]) LANGUAGE sql STABLE AS $$
    SELECT i.machine, i.state, i.status, array_agg(given.place::integer), array_agg(i.ctid)
    FROM unnest(ids) WITH ORDINALITY given (id, place),
        LATERAL (SELECT ctid, machine, state, status FROM stepwell.items WHERE id = given.id OFFSET 0) i
    WHERE given.id NOT IN (SELECT unnest(left_out))
    GROUP BY given.place / 2000, i.machine, i.state, i.status
$$;

-- The fence rises by two in all, which tells the triggers on families that there are no children.
CREATE OR REPLACE FUNCTION stepwell.lot_editing() RETURNS trigger LANGUAGE plpgsql STABLE AS $$
BEGIN
    NEW := stepwell.edited(OLD, NEW, NEW.waits_for, NEW.queue);
    NEW.fence := OLD.fence + 2;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER editing_0_lot BEFORE UPDATE ON stepwell.items
FOR EACH ROW WHEN (NEW.fence = -1) EXECUTE FUNCTION stepwell.lot_editing();

-- Call it in the UPDATE's own statement, since the triggers after that may read the history.
CREATE OR REPLACE FUNCTION stepwell.lot_record(tuples tid[], event text, from_state text, from_status text)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
BEGIN
    WITH changed AS MATERIALIZED (
        SELECT id, machine, state, status, group_key, parent_id FROM stepwell.items WHERE ctid = ANY (tuples)
    ), recorded AS (
        INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
        SELECT id, event, from_state, state, status, (SELECT stepwell.actor()) FROM changed
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, state, status, count(*) FROM changed GROUP BY machine, state, status) alike,
            stepwell.moved(alike.machine, from_state, from_status, alike.state, alike.status, alike.count) change
    ), nudged AS (
        INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids)
        SELECT machine, array_agg(id), array_agg(group_key) FILTER (WHERE group_key IS NOT NULL),
            array_agg(parent_id) FILTER (WHERE parent_id IS NOT NULL)
        FROM changed WHERE stepwell.may_free_others(status, group_key) GROUP BY machine
    )
    SELECT coalesce(array_agg(id), '{}') INTO ids FROM changed;
    IF from_status = 'running' THEN
        PERFORM stepwell.alert_workers();
    END IF;
    PERFORM stepwell.wake_workers();
    RETURN ids;
END $$;

-- Does what an UPDATE of these locked items does that sets their state, or if that is null their status,
-- which must be another than they have. Returns how many they are.
CREATE OR REPLACE FUNCTION stepwell.items_change(ids bigint[], new_state text, new_status text) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    event text := CASE WHEN new_state IS NULL THEN stepwell.status_event(new_status) ELSE 'reset' END;
    singles bigint[] := ids;
    undoing text[];
    lot record;
    kind text;
    done bigint[];
BEGIN
    IF stepwell.may_write_lots() THEN
        singles := stepwell.entangled(ids);
        undoing := ARRAY(SELECT name FROM stepwell.machines WHERE new_status = 'cancelled' AND stepwell.undo_step(name) IS NOT NULL);
        IF cardinality(undoing) > 0 THEN
            singles := ARRAY(
                SELECT unnest(singles) UNION SELECT id FROM stepwell.items WHERE id = ANY (ids) AND (machine = ANY (undoing)) IS TRUE);
        END IF;
        FOR lot IN SELECT * FROM stepwell.lots(ids, singles) LOOP
            IF new_state IS NULL THEN
                kind := stepwell.state_kind(lot.machine, lot.state);
                WITH changed AS (
                    UPDATE stepwell.items SET status = new_status, (fence, waits_for, queue) = (-1, event, kind)
                    WHERE ctid = ANY (lot.tuples) RETURNING ctid)
                SELECT stepwell.lot_record(array_agg(ctid), event, lot.state, lot.status) INTO done FROM changed;
            ELSE
                kind := stepwell.state_kind_checked(lot.machine, new_state);
                WITH changed AS (
                    UPDATE stepwell.items SET state = new_state, (fence, waits_for, queue) = (-1, event, kind)
                    WHERE ctid = ANY (lot.tuples) RETURNING ctid)
                SELECT stepwell.lot_record(array_agg(ctid), event, lot.state, lot.status) INTO done FROM changed;
            END IF;
            -- Someone's trigger on an earlier lot has moved some of these.
            IF cardinality(done) < cardinality(lot.places) THEN
                singles := singles || ARRAY(SELECT ids[place] FROM unnest(lot.places) place EXCEPT SELECT unnest(done));
            END IF;
        END LOOP;
    END IF;

    -- These come last, so that a child which is among `ids` is edited for its own sake and not with its parent.
    IF new_state IS NULL THEN
        UPDATE stepwell.items SET status = new_status WHERE id = ANY (singles);
    ELSE
        UPDATE stepwell.items SET state = new_state WHERE id = ANY (singles);
    END IF;
    RETURN cardinality(ids);
END $$;
