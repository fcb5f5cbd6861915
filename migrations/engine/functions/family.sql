-- Parents and their children.

-- Those of `ids` that have children, or have let go of some. For many items it is far cheaper than a lookup for each.
CREATE OR REPLACE FUNCTION stepwell.parents_among(ids bigint[]) RETURNS SETOF bigint LANGUAGE sql STABLE AS $$
    SELECT parent_id FROM stepwell.items WHERE parent_id = ANY (ids)
    UNION
    SELECT former_parent_id FROM stepwell.items WHERE former_parent_id = ANY (ids)
$$;

-- These items and their descendants, with the children that they have let go of. Unless it goes
-- `past_cancelled`, it leaves out a cancelled descendant and all below that, and a child that has
-- taken its input along to another parent.
CREATE OR REPLACE FUNCTION stepwell.family(ids bigint[], past_cancelled boolean) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE below (id) AS (
            SELECT * FROM stepwell.parents_among(ids)
            UNION
            SELECT child.id FROM below, LATERAL (
                SELECT id, status, parent_id FROM stepwell.items
                WHERE parent_id = below.id OR former_parent_id = below.id OFFSET 0
            ) child WHERE past_cancelled OR (child.status <> 'cancelled' AND coalesce(child.parent_id, below.id) = below.id))
        SELECT id FROM below UNION SELECT unnest(ids) ORDER BY id);
END $$;

-- The same, locked. None of them can start a step or make another child until the transaction ends.
CREATE OR REPLACE FUNCTION stepwell.family_lock(ids bigint[], past_cancelled boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    locked bigint[];
    members bigint[] := ids;
BEGIN
    WHILE members IS DISTINCT FROM locked LOOP
        locked := members;
        PERFORM FROM stepwell.items WHERE id = ANY (locked) ORDER BY id FOR NO KEY UPDATE;
        members := stepwell.family(ids, past_cancelled);
    END LOOP;
    RETURN coalesce(members, '{}');
END $$;

-- For a cancel of these items. Workers can take a great many faster than they are locked, so a machine
-- with that many among them starts nothing until the transaction ends.
CREATE OR REPLACE FUNCTION stepwell.starts_stop(ids bigint[]) RETURNS void
LANGUAGE sql SET enable_seqscan = off SET jit = off AS $$
    SELECT pg_advisory_xact_lock(stepwell.lock_key('starts ' || machine)) FROM (
        SELECT machine FROM stepwell.items WHERE id = ANY (ids) AND status NOT IN ('finished', 'cancelled')
        GROUP BY machine HAVING count(*) >= 2000 ORDER BY machine) crowded
$$;

CREATE OR REPLACE FUNCTION stepwell.cancel_prepare(ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    members bigint[];
BEGIN
    PERFORM stepwell.starts_stop(ids);
    members := stepwell.family(ids, false);
    IF cardinality(members) > cardinality(ids) THEN
        PERFORM stepwell.starts_stop(members);
    END IF;
    -- In order, they are locked once if none has children.
    PERFORM stepwell.family_lock(ARRAY(SELECT unnest(ids) ORDER BY 1), false);
END $$;

-- Cancels the descendants of `root`. One that another item waits for is that one's work too, and is spared.
-- So is one that is being undone.
CREATE OR REPLACE FUNCTION stepwell.descendants_cancel(root bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    doomed bigint[] := stepwell.family_lock(ARRAY[root], false);
    spared bigint[];
BEGIN
    LOOP
        spared := ARRAY(
            SELECT i.id FROM stepwell.items i, LATERAL (
                SELECT item_id FROM stepwell.awaited WHERE (machine, key) = (i.machine, i.key) OFFSET 0) waiter
            WHERE i.id = ANY (doomed) AND i.status NOT IN ('finished', 'cancelled')
                AND waiter.item_id NOT IN (SELECT unnest(doomed))
            UNION
            SELECT item_id FROM stepwell.incidents WHERE item_id = ANY (doomed) AND kind = 'undoing' AND item_id <> root);
        EXIT WHEN cardinality(spared) = 0;
        doomed := ARRAY(SELECT unnest(doomed) EXCEPT SELECT unnest(stepwell.family(spared, false)));
    END LOOP;
    UPDATE stepwell.items
    SET status = 'cancelled', status_message = 'cancelled with its parent', cancelled_with_parent = true
    WHERE id = ANY (doomed) AND status NOT IN ('finished', 'cancelled');
END $$;

CREATE OR REPLACE FUNCTION stepwell.descendants_revive(root bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stepwell.items SET status = 'ready' WHERE cancelled_with_parent AND redacted_at IS NULL AND id = ANY (ARRAY(
        WITH RECURSIVE below (id) AS (
            VALUES (root)
            UNION
            SELECT child.id FROM below, LATERAL (
                SELECT id FROM stepwell.items
                WHERE parent_id = below.id AND (cancelled_with_parent OR status = 'finished') OFFSET 0) child)
        TABLE below));
END $$;

-- Each does the whole family in one statement, so the triggers nest no deeper however deep that is.
CREATE OR REPLACE FUNCTION stepwell.cancel_passing_on() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM stepwell.items WHERE parent_id = NEW.id OR former_parent_id = NEW.id) THEN
        RETURN NULL;
    ELSIF NEW.status = 'cancelled' THEN
        PERFORM stepwell.descendants_cancel(NEW.id);
    ELSIF NEW.status IN ('ready', 'waiting') THEN
        PERFORM stepwell.descendants_revive(NEW.id);
    END IF;
    RETURN NULL;
END $$;

-- A fence that rises by two marks an edit in a lot, whose items have no children.
CREATE OR REPLACE TRIGGER cancelling AFTER UPDATE OF status ON stepwell.items
FOR EACH ROW WHEN ((NEW.status = 'cancelled') <> (OLD.status = 'cancelled') AND NOT NEW.cancelled_with_parent
    AND NEW.fence - 2 <> OLD.fence)
EXECUTE FUNCTION stepwell.cancel_passing_on();

-- A child that was spared for this item's sake goes the way of its own parent, once nobody else waits for it.
CREATE OR REPLACE FUNCTION stepwell.awaited_abandoning() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    roots bigint[];
BEGIN
    WITH dropped AS (DELETE FROM stepwell.awaited WHERE item_id = NEW.id RETURNING machine, key)
    SELECT array_agg(DISTINCT parent.id) INTO roots FROM dropped d,
        LATERAL (SELECT * FROM stepwell.items WHERE (machine, key) = (d.machine, d.key) OFFSET 0) child,
        LATERAL (SELECT * FROM stepwell.items WHERE id = coalesce(child.parent_id, child.former_parent_id) OFFSET 0) parent
    WHERE child.status NOT IN ('finished', 'cancelled') AND parent.status = 'cancelled';
    PERFORM stepwell.descendants_cancel(root) FROM unnest(roots) root;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER abandoning AFTER UPDATE OF status ON stepwell.items
FOR EACH ROW WHEN (NEW.status = 'cancelled' AND OLD.waits_for IN ('children', 'items'))
EXECUTE FUNCTION stepwell.awaited_abandoning();

-- An item that starts over lets go of the children of the steps that it will run again. It takes
-- back those that it names again.
CREATE OR REPLACE FUNCTION stepwell.children_letting_go() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    details jsonb;
    rank integer;
BEGIN
    IF NOT EXISTS (SELECT FROM stepwell.items WHERE parent_id = NEW.id)
        AND NOT EXISTS (SELECT FROM stepwell.shares WHERE parent_id = NEW.id)
    THEN
        RETURN NULL;
    END IF;
    details := (stepwell.machine_named(NEW.machine)).details;
    rank := details -> NEW.state ->> 'rank';
    DELETE FROM stepwell.shares WHERE parent_id = NEW.id AND (rank = 0 OR rank <= (details -> step ->> 'rank')::integer);
    UPDATE stepwell.items child SET parent_id = NULL, former_parent_id = NEW.id
    WHERE parent_id = NEW.id AND (rank = 0 OR rank <= (details -> coalesce(parent_step, (
        -- The step that made it is the first that ended after that.
        SELECT from_state FROM stepwell.history
        WHERE item_id = NEW.id AND at >= child.created_at ORDER BY id LIMIT 1)) ->> 'rank')::integer);
    RETURN NULL;
END $$;

-- By its name it comes before `cancelling`, which then revives none of them.
CREATE OR REPLACE TRIGGER beginning_again AFTER UPDATE OF state ON stepwell.items
FOR EACH ROW WHEN (NEW.restarted_at <> coalesce(OLD.restarted_at, '-infinity') AND NEW.fence - 2 <> OLD.fence)
EXECUTE FUNCTION stepwell.children_letting_go();

CREATE OR REPLACE FUNCTION stepwell.is_let_go(child stepwell.items, parent bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE RETURN child.parent_id IS NULL AND child.former_parent_id IS NOT DISTINCT FROM parent;

-- The children that an earlier item with this key left behind count as let go by this one.
CREATE OR REPLACE FUNCTION stepwell.children_inherit(parent stepwell.items) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    earlier bigint;
BEGIN
    FOR earlier IN DELETE FROM stepwell.departed d WHERE (d.machine, d.key) = (parent.machine, parent.key) RETURNING d.id LOOP
        UPDATE stepwell.items SET parent_id = NULL, former_parent_id = parent.id WHERE parent_id = earlier;
        UPDATE stepwell.items SET former_parent_id = parent.id WHERE former_parent_id = earlier;
    END LOOP;
END $$;

-- Whether a child that `parent` names with no new input runs again all the same.
CREATE OR REPLACE FUNCTION stepwell.is_stale(child stepwell.items, parent stepwell.items) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN stepwell.is_let_go(child, parent.id)
    OR coalesce(coalesce(child.started_at, child.created_at) < parent.restarted_at, false);

-- Whether what a child has done cannot serve `parent` again. A branch serves one visit to its step, and a child
-- that was undone has nothing to show once the parent's own cancel has been taken back.
CREATE OR REPLACE FUNCTION stepwell.is_spent(child stepwell.items, parent stepwell.items) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_branch boolean := child.machine <> stepwell.owner_of(child.machine);
BEGIN
    RETURN (is_branch OR stepwell.is_undone(child.id)) AND EXISTS (
        SELECT FROM stepwell.history WHERE item_id = parent.id AND at > coalesce(child.started_at, child.created_at)
            AND CASE WHEN NOT is_branch THEN event = 'retried'
                     WHEN event = 'reset' THEN child.status = 'cancelled'
                     ELSE event IN ('resumed', 'expired') AND status <> 'failed' END);
END $$;

-- Creates, restarts or finds the children that `parent` names at `step`. With `keeps`, its starting
-- over is no reason to run them again. Returns those that were there before.
CREATE OR REPLACE FUNCTION stepwell.children_name(parent stepwell.items, step text, wanted jsonb, keeps boolean)
RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    restarted bigint[];
    found_ids bigint[];
    again bigint[];
    again_as stepwell.submission[];
    -- Then it runs on new input, and so may the children that were redacted with it.
    was_redacted boolean;
    erased stepwell.items;
BEGIN
    PERFORM stepwell.children_inherit(parent);
    SELECT array_agg(id) FILTER (WHERE effect = 'restarted'), array_agg(id) FILTER (WHERE effect = 'unchanged')
    INTO restarted, found_ids FROM stepwell.submit_many(wanted, parent.id);
    IF restarted IS NULL AND found_ids IS NULL THEN
        RETURN NULL;
    END IF;

    was_redacted := EXISTS (SELECT FROM stepwell.history WHERE item_id = parent.id AND event = 'redacted');
    SELECT array_agg(c.id), array_agg(g) INTO again, again_as
    FROM jsonb_populate_recordset(NULL::stepwell.submission, wanted) g, LATERAL (
        SELECT id FROM stepwell.items c
        WHERE (c.machine, c.key) = (g.machine, g.key)
            AND (c.redacted_at IS NULL OR (was_redacted AND (g.env IS NOT NULL OR c.input_hash IS NULL)))
            AND ((NOT keeps AND stepwell.is_stale(c, parent)) OR stepwell.is_spent(c, parent)
                -- A person cancels a child to have its parent go on without it. Another parent needs it.
                OR (c.status = 'cancelled' AND c.parent_id IS DISTINCT FROM parent.id
                    AND (c.cancelled_with_parent OR NOT stepwell.is_let_go(c, parent.id))))
        FOR NO KEY UPDATE) c
    WHERE c.id NOT IN (SELECT unnest(restarted));

    SELECT * INTO erased FROM stepwell.items c
    WHERE id = ANY (found_ids) AND status = 'cancelled' AND redacted_at IS NOT NULL AND id NOT IN (SELECT unnest(again))
        AND parent_id IS DISTINCT FROM parent.id AND NOT stepwell.is_let_go(c, parent.id)
    LIMIT 1;
    IF FOUND THEN
        RAISE check_violation USING MESSAGE = format(
            'its child %s %L was redacted before it finished, and runs again only with new input', erased.machine, erased.key);
    END IF;

    -- A parent that loses a child to this one still waits for it.
    INSERT INTO stepwell.awaited
    SELECT old.id, c.machine, c.key, old.wait ? 'despite_failures', true
    FROM stepwell.items c, LATERAL (SELECT * FROM stepwell.items WHERE id = c.parent_id OFFSET 0) old
    WHERE c.id = ANY (restarted || again) AND old.id <> parent.id AND old.waits_for = 'children'
    ON CONFLICT DO NOTHING;
    INSERT INTO stepwell.shares
    SELECT old.id, c.parent_step, array_agg(c.id ORDER BY c.id)
    FROM stepwell.items c, LATERAL (SELECT * FROM stepwell.items WHERE id = c.parent_id OFFSET 0) old
    WHERE c.id = ANY (restarted || again) AND old.id <> parent.id AND old.status <> 'finished'
    GROUP BY old.id, c.parent_step
    ON CONFLICT DO NOTHING;

    UPDATE stepwell.items SET fence = fence + 1, redacted_at = NULL WHERE id = ANY (again) AND redacted_at IS NOT NULL;
    UPDATE stepwell.items c SET
        state = (stepwell.machine_named(c.machine)).steps[1],
        status = replace(c.status, 'cancelled', 'ready'),
        env = coalesce(g.env, CASE WHEN c.input_hash IS NULL THEN '{}' ELSE c.env END),
        priority = coalesce(g.priority, c.priority),
        group_key = coalesce(g.group_key, c.group_key),
        batch = coalesce(g.batch, c.batch),
        run_at = g.run_at,
        ticket = CASE WHEN c.status IN ('finished', 'cancelled') THEN stepwell.ticket_take() ELSE c.ticket END,
        -- The whole family starts over as of one moment, so one that is named twice runs once.
        restarted_at = coalesce(parent.restarted_at, c.restarted_at),
        parent_id = parent.id, parent_step = step,
        -- It keeps its input, so a redaction of the parent that gave that must still reach it.
        former_parent_id = CASE WHEN c.input_hash IS NOT NULL
            THEN coalesce(nullif(c.former_parent_id, parent.id), nullif(c.parent_id, parent.id)) END
    FROM unnest(again_as) g WHERE (c.machine, c.key) = (g.machine, g.key);

    UPDATE stepwell.items c SET parent_id = parent.id, former_parent_id = NULL, parent_step = step
    WHERE id = ANY (restarted || found_ids) AND parent_id IS DISTINCT FROM parent.id
        AND (stepwell.is_let_go(c, parent.id) OR id IN (SELECT unnest(restarted)));
    INSERT INTO stepwell.shares
    SELECT parent.id, step, array_agg(id ORDER BY id) FROM stepwell.items
    WHERE id = ANY (found_ids) AND parent_id IS DISTINCT FROM parent.id HAVING count(*) > 0
    ON CONFLICT DO NOTHING;
    RETURN restarted || found_ids;
END $$;

-- Has an item wait for its children that are not its own: those that it has named at any step, and the `known`
-- ones of this step, which may yet become another's.
CREATE OR REPLACE FUNCTION stepwell.shared_await(waiter bigint, known bigint[], despite_failures boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stepwell.awaited
    SELECT waiter, machine, key, despite_failures, true FROM stepwell.items WHERE id = ANY (known)
    UNION ALL
    SELECT waiter, c.machine, c.key, despite_failures, true
    FROM stepwell.shares s, unnest(s.child_ids) shared (id), LATERAL (SELECT * FROM stepwell.items WHERE id = shared.id OFFSET 0) c
    WHERE s.parent_id = waiter AND c.status NOT IN ('finished', 'cancelled') AND (c.status <> 'failed'
        OR c.updated_at > (SELECT stepwell.failures_answered_at(id, machine) FROM stepwell.items WHERE id = waiter))
    ON CONFLICT DO NOTHING;
END $$;

-- For users: each item's children, by the parent's own name. A branch has a copy of its parent's env, which would spoil a sum.
CREATE OR REPLACE VIEW stepwell.children AS
SELECT c.parent_id, p.machine AS parent_machine, p.key AS parent_key,
    c.id, c.machine, c.key, c.state, c.status, c.status_message, c.env
FROM stepwell.items c JOIN stepwell.items p ON p.id = c.parent_id
WHERE strpos(c.machine, '.') = 0
UNION ALL
SELECT p.id, p.machine, p.key, c.id, c.machine, c.key, c.state, c.status, c.status_message, c.env
FROM stepwell.items p,
    LATERAL (SELECT DISTINCT unnest(child_ids) AS id FROM stepwell.shares WHERE parent_id = p.id) shared,
    LATERAL (SELECT * FROM stepwell.items WHERE id = shared.id OFFSET 0) c
WHERE p.id IN (SELECT parent_id FROM stepwell.shares) AND c.parent_id IS DISTINCT FROM p.id AND strpos(c.machine, '.') = 0;
