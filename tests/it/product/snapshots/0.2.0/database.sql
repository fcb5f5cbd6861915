-- PostgreSQL database dump

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

-- Name: stepwell; Type: SCHEMA; Schema: -; Owner: -

CREATE SCHEMA stepwell;

-- Name: submission; Type: TYPE; Schema: stepwell; Owner: -

CREATE TYPE stepwell.submission AS (
	place integer,
	ticket bigint,
	machine text,
	key text,
	env jsonb,
	priority integer,
	group_key text,
	run_at timestamp with time zone,
	batch text
);

-- Name: actor(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.actor() RETURNS text
    LANGUAGE sql STABLE
    RETURN COALESCE(NULLIF(current_setting('stepwell.actor'::text, true), ''::text), (SESSION_USER)::text);

-- Name: alert_workers(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.alert_workers() RETURNS void
    LANGUAGE sql
    RETURN pg_notify('stepwell'::text, 'audit'::text);

-- Name: awaited_abandoning(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.awaited_abandoning() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: awaited_drop(bigint[], bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.awaited_drop(waiters bigint[], ended bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    relieved bigint[];
BEGIN
    WITH met AS MATERIALIZED (
        SELECT a.ctid AS place FROM stepwell.awaited a
        WHERE a.item_id = ANY (waiters) AND (
            SELECT i.status FROM stepwell.items i WHERE (i.machine, i.key) = (a.machine, a.key)
        ) IN ('finished', 'cancelled', CASE WHEN a.despite_failure THEN 'failed' END)
        UNION
        SELECT a.place FROM unnest(ended) e (id),
            LATERAL (SELECT machine, key, status FROM stepwell.items WHERE id = e.id OFFSET 0) i,
            LATERAL (
                SELECT ctid AS place, despite_failure FROM stepwell.awaited
                WHERE (machine, key) = (i.machine, i.key) OFFSET 0) a
        WHERE i.status IN ('finished', 'cancelled', CASE WHEN a.despite_failure THEN 'failed' END)
    ), removed AS (
        DELETE FROM stepwell.awaited WHERE ctid = ANY (ARRAY(SELECT place FROM met)) RETURNING item_id
    )
    SELECT array_agg(item_id) INTO relieved FROM (
        TABLE removed
        UNION
        SELECT a.item_id FROM unnest(ended) e (id),
            LATERAL (SELECT machine, key FROM stepwell.items WHERE id = e.id AND (status = 'failed') IS TRUE OFFSET 0) i,
            LATERAL (SELECT item_id FROM stepwell.awaited WHERE (machine, key) = (i.machine, i.key) OFFSET 0) a) touched;
    RETURN relieved;
END $$;

-- Name: branches_following(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.branches_following() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    machines text[] := ARRAY(SELECT NEW.machine || '.' || jsonb_array_elements_text(OLD.wait -> 'branches'));
BEGIN
    IF NEW.wait IS NULL AND NEW.state <> OLD.state THEN
        UPDATE stepwell.items SET status = 'cancelled',
            status_message = concat('its item went on without it', CASE WHEN status = 'failed' THEN ': ' || status_message END)
        WHERE machine = ANY (machines) AND key = NEW.key AND (status NOT IN ('finished', 'cancelled')) IS TRUE;
    ELSIF NEW.fence = OLD.fence AND NEW.env <> OLD.env THEN
        -- A branch that polls has keys of its own.
        UPDATE stepwell.items
        SET env = env - ARRAY(SELECT jsonb_object_keys(OLD.env) EXCEPT SELECT jsonb_object_keys(NEW.env)) || (
            SELECT coalesce(jsonb_object_agg(field, value), '{}') FROM jsonb_each(NEW.env) edited (field, value)
            WHERE value IS DISTINCT FROM OLD.env -> field)
        WHERE machine = ANY (machines) AND key = NEW.key AND (status NOT IN ('finished', 'cancelled')) IS TRUE;
    END IF;
    RETURN NULL;
END $$;

-- Name: branches_gather(bigint[], text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.branches_gather(ids bigint[], states text[]) RETURNS text[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    gathered record;
BEGIN
    FOR gathered IN
        SELECT i.id, leaving.place, i.env || (
            SELECT jsonb_object_agg(branch, (
                SELECT c.env -> branch FROM stepwell.items c
                WHERE (c.machine, c.key) = (i.machine || '.' || branch, i.key) AND (c.status = 'finished') IS TRUE))
            FROM jsonb_array_elements_text(i.wait -> 'branches') branch) AS env
        FROM unnest(ids, states) WITH ORDINALITY leaving (id, state, place),
            LATERAL (SELECT * FROM stepwell.items WHERE id = leaving.id AND wait ? 'branches' OFFSET 0) i
        WHERE leaving.state IS NOT NULL
    LOOP
        IF stepwell.has_room(octet_length(gathered.env::text)) THEN
            UPDATE stepwell.items SET fence = fence + 1, env = gathered.env, env_size = stepwell.env_size(gathered.env)
            WHERE id = gathered.id;
        ELSE
            states[gathered.place] := NULL;
        END IF;
    END LOOP;
    RETURN states;
END $$;

-- Name: call_back(text, text, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.call_back(machine text, key text, body jsonb DEFAULT NULL::jsonb) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

-- Name: callback_deliver(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.callback_deliver(waiter bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

-- Name: callback_open(bigint, bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.callback_open(item bigint, at_fence bigint) RETURNS text
    LANGUAGE sql
    SET enable_seqscan TO 'off'
    AS $$
    INSERT INTO stepwell.callbacks AS c (token, item_id, visit)
    SELECT replace(gen_random_uuid()::text, '-', ''), id, visit FROM stepwell.items WHERE id = item AND fence = at_fence
    ON CONFLICT (item_id, visit) DO UPDATE SET token = c.token
    RETURNING token
$$;

-- Name: callback_take(text, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.callback_take(given text, reply jsonb) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '5s'
    AS $$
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

-- Name: cancel_passing_on(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cancel_passing_on() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: cancel_prepare(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cancel_prepare(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

-- Name: cause(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cause(key text, error text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $$
DECLARE
    rest text COLLATE "C" := ' ' || left(error, 2000) || ' ';
    code text;
BEGIN
    rest := CASE WHEN length(key) >= 4 THEN replace(rest, key, '#') ELSE replace(rest, ' ' || key || ' ', ' # ') END;
    -- In quotes, anything but a field's or module's name, or a value in a server's JSON.
    IF rest LIKE '%''%' OR rest LIKE '%"%' THEN
        rest := regexp_replace(replace(rest, '": "', '":"'),
            '[ (=[](?:''[^'']*[^A-Za-z0-9_.''][^'']*''|"[^"]*[^A-Za-z0-9_."][^"]*")', ' #', 'g');
    END IF;
    -- A path, and then a file's name, which may go on after a space.
    rest := regexp_replace(rest, '[ ''"(][^ ''"(]*[/\\][^ ''":),]+[''"]?', ' #', 'g');
    IF rest LIKE '%.%' THEN
        rest := regexp_replace(rest,
            '[ ''"(](?:#[^''":,(]* )?[^ ''"(]+\.(?:[A-Za-z][A-Za-z0-9][A-Za-z0-9]x?|tiff|jpeg|json|html|gz)\y[''"]?', ' #', 'g');
    END IF;
    IF rest ~ '[0-9][0-9][0-9]' THEN
        code := substring(rest FROM '(?:rror|rrno|RROR|ode|tatus|STATE|Msg|HTTP)[ :=#([''"-]*[A-Z]?[0-9]+[A-Z]?[0-9]*'
            || '|[A-Z][A-Z][A-Z]-[0-9][0-9][0-9][0-9][0-9]|0x8[0-9A-Fa-f]+');
    END IF;
    -- The values that Postgres and Python quote.
    IF rest LIKE '%(%)%' OR rest LIKE '%float:%' THEN
        rest := regexp_replace(rest, '\)=\([^)]*\)|contains \(.*\)|(?:10|float): (?:''[^'']*''|#''?)', '#', 'g');
    END IF;
    IF rest ~ '[0-9]' THEN
        rest := regexp_replace(rest, '(?:line|column|char|position|offset|page|row) [0-9]+|0x[0-9a-f]+', '#', 'g');
        rest := regexp_replace(rest, '[A-Za-z_-]?[a-f]*[0-9][0-9a-f.:-][0-9a-f.:-]+[0-9a-f]|[A-Za-z_-][0-9]+', '#', 'g');
    END IF;
    RETURN concat_ws(' ', btrim(replace(rest, '  ', ' ')), CASE WHEN strpos(rest, code) = 0 AND length(code) <= 16 THEN code END);
END $$;

-- Name: cause_id(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cause_id(key text, error text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN to_hex(hashtextextended(COALESCE(stepwell.cause(key, error), ''::text), (0)::bigint));

SET default_tablespace = '';

SET default_table_access_method = heap;

-- Name: items; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.items (
    id bigint NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    status text DEFAULT 'ready'::text NOT NULL COLLATE pg_catalog."C",
    status_message text,
    env jsonb DEFAULT '{}'::jsonb NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    run_at timestamp with time zone,
    parent_id bigint,
    group_key text COLLATE pg_catalog."C",
    batch text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    waits_for text COLLATE pg_catalog."C",
    waiting_since timestamp with time zone,
    wait jsonb,
    queue text NOT NULL COLLATE pg_catalog."C",
    fence bigint DEFAULT 0 NOT NULL,
    worker_id bigint,
    crashes integer DEFAULT 0 NOT NULL,
    visit bigint DEFAULT 0 NOT NULL,
    env_size integer DEFAULT 2 NOT NULL,
    input_hash bytea,
    started_at timestamp with time zone DEFAULT now(),
    restarted_at timestamp with time zone,
    former_parent_id bigint,
    parent_step text,
    cancelled_with_parent boolean DEFAULT false NOT NULL,
    redacted_at timestamp with time zone,
    ticket bigint,
    setbacks smallint DEFAULT 0 NOT NULL,
    paced_until timestamp with time zone
)
WITH (fillfactor='45', autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0');

-- Name: children_inherit(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.children_inherit(parent stepwell.items) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    earlier bigint;
BEGIN
    FOR earlier IN DELETE FROM stepwell.departed d WHERE (d.machine, d.key) = (parent.machine, parent.key) RETURNING d.id LOOP
        UPDATE stepwell.items SET parent_id = NULL, former_parent_id = parent.id WHERE parent_id = earlier;
        UPDATE stepwell.items SET former_parent_id = parent.id WHERE former_parent_id = earlier;
    END LOOP;
END $$;

-- Name: children_letting_go(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.children_letting_go() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: children_name(stepwell.items, text, jsonb, boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.children_name(parent stepwell.items, step text, wanted jsonb, keeps boolean) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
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

-- Name: machines; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.machines (
    name text NOT NULL COLLATE pg_catalog."C",
    steps text[] NOT NULL,
    finals text[] NOT NULL,
    failed_holds_group boolean NOT NULL,
    details jsonb NOT NULL,
    versions text[] NOT NULL,
    is_provisional boolean DEFAULT false NOT NULL
);

-- Name: step_details(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.step_details(machine text, state text) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN (SELECT (m.details -> step_details.state) FROM stepwell.machines m WHERE ((m.name = step_details.machine) AND (step_details.state = ANY (m.steps))));

-- Name: choices(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.choices(item stepwell.items) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN COALESCE((stepwell.step_details((item).machine, (item).state) -> 'choices'::text), ((item).wait -> 'choices'::text));

-- Name: claim(bigint, text, text, boolean, integer, integer, integer, text, double precision, text, double precision, integer, int8multirange); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.claim(worker bigint, of_machine text, at_state text, alone boolean, wanted integer, least_priority integer, cap integer, rate text, rate_spacing double precision, permit text, permit_spacing double precision, batch_size integer, scope int8multirange) RETURNS TABLE(id bigint, fence bigint, key text, env text, attempt integer, crashes integer, visit bigint, priority integer, parent_id bigint, group_key text, batch text, salt bigint, setbacks smallint, lap_debt double precision, checkpoint text)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    from_queue text := stepwell.queue_of(at_state, CASE WHEN alone THEN 2 ELSE 0 END);
    claimed integer;
    has_checkpoints boolean := EXISTS (SELECT FROM stepwell.checkpoints);
BEGIN
    -- A rescuer needs this row, so it cannot clear a worker whose claim is about to commit.
    PERFORM FROM stepwell.workers w WHERE w.id = worker AND w.ended_at IS NULL FOR KEY SHARE;
    IF NOT FOUND OR stepwell.is_paused(of_machine, at_state)
        OR NOT pg_try_advisory_xact_lock_shared(stepwell.lock_key('starts ' || of_machine))
    THEN
        RETURN;
    END IF;
    IF cap IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(stepwell.lock_key('cap ' || of_machine));
        wanted := least(wanted, cap - stepwell.running_at(of_machine, at_state));
    END IF;
    IF rate IS NOT NULL THEN
        wanted := least(wanted, stepwell.turns_free(rate, rate_spacing));
    END IF;
    IF permit IS NOT NULL THEN
        wanted := least(wanted, stepwell.turns_free(permit, permit_spacing) * batch_size);
    END IF;
    IF wanted <= 0 THEN
        RETURN;
    END IF;

    RETURN QUERY
    WITH sized AS MATERIALIZED (
        SELECT place, sum(env_size) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
            SELECT i.ctid AS place, i.env_size FROM stepwell.items i
            WHERE i.status = 'ready' AND i.machine = of_machine AND i.queue = from_queue
                AND i.priority >= least_priority AND stepwell.is_in_scope(i.id, i.parent_id, scope)
            ORDER BY i.priority DESC, i.run_at, i.id LIMIT wanted
            FOR UPDATE SKIP LOCKED) locked
    )
    -- No value typed into a row may overflow here: it would stop the claim for all the others.
    UPDATE stepwell.items i
    SET status = 'running', worker_id = worker, updated_at = now(),
        attempt = least(greatest(i.attempt, 0), 2000000000) + 1,
        fence = CASE WHEN i.fence < 9000000000000000000 THEN i.fence + 1 ELSE 0 END
    WHERE i.ctid = ANY (ARRAY(SELECT place FROM sized WHERE bytes <= 8388608))
    RETURNING i.id, i.fence, i.key::text, i.env::text, i.attempt, i.crashes, i.visit, i.priority,
        i.parent_id, i.group_key::text, i.batch,
        CASE WHEN isfinite(i.started_at) THEN date_part('epoch', i.started_at) * 1000 END::bigint,
        i.setbacks, CASE WHEN isfinite(i.paced_until) THEN date_part('epoch', i.paced_until - now()) END,
        -- A larger one is a Rust step's, which asks for it.
        CASE WHEN has_checkpoints THEN (
            SELECT c.value::text FROM stepwell.checkpoints c
            WHERE c.item_id = i.id AND c.visit = i.visit AND octet_length(c.value::text) <= 262144) END;

    GET DIAGNOSTICS claimed = ROW_COUNT;
    IF rate IS NOT NULL THEN
        PERFORM stepwell.turns_take(rate, rate_spacing, claimed);
    END IF;
    IF permit IS NOT NULL THEN
        PERFORM stepwell.turns_take(permit, permit_spacing, ceil(claimed::float8 / batch_size)::integer);
    END IF;
END $$;

-- Name: tallies; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.tallies (
    machine text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    count bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');

ALTER TABLE ONLY stepwell.tallies REPLICA IDENTITY FULL;

-- Name: counts(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.counts() RETURNS SETOF stepwell.tallies
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
    SELECT machine, state, status, sum(count)::bigint
    FROM (
        TABLE stepwell.tallies
        UNION ALL
        SELECT r.machine, r.state, side.*
        FROM (SELECT machine, state, count(*) FROM stepwell.items WHERE status = 'running' GROUP BY 1, 2) r,
            LATERAL (VALUES ('running', r.count), ('ready', -r.count)) side) changes
    GROUP BY 1, 2, 3 HAVING sum(count) <> 0
$$;

-- Name: cycle_from(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cycle_from(item stepwell.items) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN (
        WITH RECURSIVE walk (id, machine, group_key, waits_for, path, is_round) AS (
            SELECT item.id, item.machine, item.group_key, item.waits_for, ARRAY[item.id], false
            UNION ALL
            SELECT o.id, o.machine, o.group_key, o.waits_for, w.path || o.id, o.id = ANY (w.path) FROM walk w, LATERAL (
                (SELECT * FROM stepwell.items WHERE w.waits_for = 'children' AND parent_id = w.id AND status = 'waiting' LIMIT 1000)
                UNION ALL
                (SELECT * FROM stepwell.holders(w.id, w.machine, w.group_key, w.waits_for) LIMIT 1000)) o
            WHERE NOT w.is_round AND o.waits_for IN ('children', 'items', 'group')
                -- There a run that is held gives up its turn.
                AND NOT (w.waits_for = 'group' AND stepwell.is_schedule_group(w.group_key)))
        SELECT path[array_position(path, id):] FROM (SELECT * FROM walk LIMIT 1000) nearest WHERE is_round LIMIT 1);
END $$;

-- Name: decide(text, text, text, timestamp with time zone, jsonb, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.decide(machine text, key text, outcome text, seen timestamp with time zone DEFAULT NULL::timestamp with time zone, env jsonb DEFAULT NULL::jsonb, note text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

-- Name: decide_many(bigint[], text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.decide_many(ids bigint[], outcome text, note text DEFAULT NULL::text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: history; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.history (
    item_id bigint NOT NULL,
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    duration interval,
    attempt integer,
    event text NOT NULL,
    from_state text,
    to_state text NOT NULL,
    status text NOT NULL,
    actor text NOT NULL,
    outcome text,
    error text,
    backtrace text,
    output text
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0');

-- Name: decided_since(bigint, timestamp with time zone); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.decided_since(item bigint, since timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT format('; %s decided %s at %s'::text, history.actor, history.outcome, history.from_state) AS format FROM stepwell.history WHERE ((history.item_id = decided_since.item) AND (history.event = 'decided'::text) AND (history.at > COALESCE(decided_since.since, '-infinity'::timestamp with time zone))) ORDER BY history.id DESC LIMIT 1);

-- Name: decision_edit(stepwell.items, jsonb, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.decision_edit(item stepwell.items, editable jsonb, given jsonb) RETURNS text
    LANGUAGE plpgsql
    AS $$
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

-- Name: decision_target(stepwell.items, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.decision_target(item stepwell.items, outcome text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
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

-- Name: decisions_record(bigint[], text[], text, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.decisions_record(ids bigint[], targets text[], outcome text, note text, changes text) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

-- Name: descendants_cancel(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.descendants_cancel(root bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

-- Name: descendants_revive(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.descendants_revive(root bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

-- Name: dossier_answers(text, text[], text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_answers(terms text, wanted text[], unwanted text[]) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE STRICT COST 10 PARALLEL SAFE
    AS $$
DECLARE
    alternatives text;
BEGIN
    FOREACH alternatives IN ARRAY wanted LOOP
        IF NOT terms LIKE ANY (string_to_array(alternatives, ',')) THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN NOT terms LIKE ANY (unwanted);
END $$;

-- Name: dossier_contents_changed(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_contents_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO stepwell.dossier_tallies VALUES (0, NEW.pages * NEW.is_complete::int - OLD.pages * OLD.is_complete::int);
        RETURN NULL;
    END IF;
    INSERT INTO stepwell.dossier_tallies SELECT 0, -sum(pages) FROM gone WHERE is_complete HAVING count(*) > 0;
    -- A file that is being written may land after the first removal.
    INSERT INTO stepwell.dossier_trash (content, pages, due)
    SELECT id, pages, now() FROM gone UNION ALL SELECT id, 0, now() + interval '1 day' FROM gone WHERE NOT is_stored;
    PERFORM stepwell.dossier_items_delete(ARRAY(SELECT document FROM gone WHERE is_stored));
    RETURN NULL;
END $$;

-- Name: dossier_document_closing(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_document_closing() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    file text := (SELECT max(sha256) FROM stepwell.dossier_contents WHERE document = OLD.number AND is_stored);
    files text[] := ARRAY(SELECT sha256 FROM stepwell.dossier_contents WHERE document = OLD.number);
BEGIN
    IF TG_OP = 'UPDATE' THEN
        NEW.former_files := NEW.former_files || files;
        NEW.returning_file := CASE WHEN NEW.withdrawal IS NULL AND NEW.facts -> 'judgement' = OLD.facts -> 'judgement'
                                   THEN coalesce(file, OLD.returning_file) END;
        RETURN NEW;
    END IF;
    DELETE FROM stepwell.dossier_removed WHERE (dossier, id, matter) = (OLD.dossier, OLD.facts ->> 'id', OLD.facts ->> 'matter');
    INSERT INTO stepwell.dossier_removed
    SELECT key, OLD.facts ->> 'id', OLD.facts ->> 'matter', OLD.withdrawal, OLD.former_files || files, OLD.facts ->> 'judgement', file
    FROM stepwell.dossiers WHERE key = OLD.dossier;
    RETURN OLD;
END $$;

-- Name: dossier_document_recording(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_document_recording() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW.withdrawal IS NOT NULL THEN
        INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
        VALUES (stepwell.actor(), NEW.dossier, NEW.number, 'withdrawn',
            concat_ws(': ', NEW.withdrawal ->> 'reason', nullif(NEW.withdrawal ->> 'explanation', '')));
    ELSE
        INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
        VALUES (stepwell.actor(), NEW.dossier, NEW.number, 'republished', '');
        INSERT INTO stepwell.audit (actor, action, machine) VALUES (stepwell.actor(), 'republished ' || NEW.number, 'dossier');
    END IF;
    RETURN NULL;
END $$;

-- Name: dossier_documents_changed(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_documents_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) SELECT number FROM changed;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF TG_OP = 'UPDATE' THEN
        DELETE FROM stepwell.dossier_contents WHERE id = ANY (ARRAY(
            SELECT c.id FROM changed, LATERAL (SELECT * FROM stepwell.dossier_contents WHERE document = number OFFSET 0) c
            WHERE NOT is_publishable OR c.sha256 = ANY (former_files)));
    ELSIF TG_OP = 'INSERT' THEN
        INSERT INTO stepwell.dossier_tallies SELECT count(*), 0 FROM changed;
    ELSE
        INSERT INTO stepwell.dossier_tallies SELECT -count(*), 0 FROM changed;
        PERFORM stepwell.dossier_items_delete(ARRAY(SELECT number FROM changed));
    END IF;
    RETURN NULL;
END $$;

-- Name: dossier_hold_changed(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_hold_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) VALUES (NEW.document);
    INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
    SELECT stepwell.actor(), dossier, number, 'released', concat_ws(': ',
        (SELECT string_agg(kind, ', ') FROM unnest(NEW.released) kind WHERE kind <> ALL (OLD.released)),
        nullif(current_setting('stepwell.explanation', true), ''))
    FROM stepwell.dossier_documents WHERE number = NEW.document AND NOT NEW.released <@ OLD.released;
    RETURN NULL;
END $$;

-- Name: dossier_items_delete(text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_items_delete(numbers text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT id FROM stepwell.items WHERE machine = 'dossier_document' AND key = ANY (numbers));
BEGIN
    IF cardinality(ids) > 0 THEN
        ids := stepwell.family_lock(ids, true);
        DELETE FROM stepwell.items WHERE id = ANY (ids);
    END IF;
END $$;

-- Name: dossier_published(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_published() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) SELECT number FROM stepwell.dossier_documents WHERE dossier = NEW.key;
    INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
    VALUES (stepwell.actor(), NEW.key, '', CASE WHEN NEW.published_at IS NULL THEN 'unpublished' ELSE 'published' END,
        coalesce(current_setting('stepwell.explanation', true), ''));
    RETURN NULL;
END $$;

-- Name: dossier_terms_dropping(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_terms_dropping() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.terms := NULL;
    RETURN NEW;
END $$;

-- Name: dossier_twins(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_twins(of_document text, digest text) RETURNS text
    LANGUAGE plpgsql STABLE STRICT
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    RETURN (
        SELECT string_agg(format('%s in the dossier %s', number, dossier), ', ' ORDER BY number) FROM (
            SELECT d.number, d.dossier
            FROM stepwell.dossier_contents c JOIN stepwell.dossier_documents d ON d.number = c.document
            WHERE c.sha256 = digest AND c.is_stored AND c.document <> of_document LIMIT 50) first);
END $$;

-- Name: dossier_twins_recording(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_twins_recording() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
    SELECT stepwell.actor(), (SELECT dossier FROM stepwell.dossier_documents WHERE number = gone.document), gone.document,
        'purged', 'the same file is still stored as ' || twins.names
    FROM gone, stepwell.dossier_twins(gone.document, gone.sha256) twins (names)
    WHERE gone.is_stored AND twins.names IS NOT NULL;
    RETURN NULL;
END $$;

-- Name: drop_take(text, text, text, text, text, jsonb, interval, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.drop_take(of_machine text, at_path text, name text, new_version text, new_identity text, new_env jsonb, settle interval, defect text) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    known stepwell.drops;
    its_key text := name;
    in_a_row integer;
    namesakes integer := 1;
BEGIN
    PERFORM pg_advisory_xact_lock(stepwell.lock_key('drops ' || of_machine));
    SELECT * INTO known FROM stepwell.drops WHERE (machine, path) = (of_machine, at_path);
    IF known.version = new_version AND (known.identity = new_identity OR NOT known.is_gone) THEN
        UPDATE stepwell.drops SET is_gone = false WHERE (machine, path) = (of_machine, at_path) AND is_gone;
        RETURN;
    END IF;
    -- A change long after the item's end cannot be the work of its own steps.
    SELECT count(*) * coalesce(known.changes + 1, 0) INTO in_a_row FROM stepwell.items
    WHERE (machine, key) = (of_machine, known.key) AND NOT known.is_gone AND defect IS NULL
        AND (status <> 'finished' OR updated_at > now() - settle - interval '1 minute');
    -- The next file may get the inode of one that has gone.
    IF known.identity = new_identity AND NOT known.is_gone THEN
        its_key := known.key;
    ELSE
        WHILE EXISTS (SELECT FROM stepwell.items WHERE (machine, key) = (of_machine, its_key)) LOOP
            namesakes := namesakes + 1;
            its_key := name || '~' || namesakes;
        END LOOP;
    END IF;
    INSERT INTO stepwell.drops VALUES (of_machine, at_path, new_version, new_identity, its_key, in_a_row % 4)
    ON CONFLICT (machine, path) DO UPDATE
    SET (version, identity, key, changes, is_gone) = (excluded.version, excluded.identity, excluded.key, excluded.changes, false);

    PERFORM stepwell.submit(of_machine, its_key, new_env);
    IF in_a_row > 3 THEN
        defect := 'it keeps changing after it was taken; have the steps write outside the watched folder, or raise `settle`';
    END IF;
    UPDATE stepwell.items SET status = 'failed', status_message = defect
    WHERE (machine, key) = (of_machine, its_key) AND defect IS NOT NULL AND status <> 'finished';
END $$;

-- Name: edited(stepwell.items, stepwell.items, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.edited(was stepwell.items, item stepwell.items, event text, kind text) RETURNS stepwell.items
    LANGUAGE plpgsql STABLE
    AS $$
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

-- Name: entangled(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.entangled(ids bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN ARRAY(
        SELECT * FROM stepwell.parents_among(ids)
        UNION SELECT item_id FROM stepwell.awaited WHERE item_id = ANY (ids)
        UNION SELECT parent_id FROM stepwell.shares WHERE parent_id = ANY (ids)
        UNION SELECT item_id FROM stepwell.runs WHERE item_id = ANY (ids)
        UNION SELECT item_id FROM stepwell.incidents WHERE item_id = ANY (ids));
END $$;

-- Name: env_refuse(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.env_refuse(env text) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
    IF jsonb_typeof(env::jsonb) IS DISTINCT FROM 'object' THEN
        RAISE check_violation USING
            MESSAGE = format('env must be a JSON object, not %s', coalesce(jsonb_typeof(env::jsonb), 'NULL')),
            HINT = 'An empty one is ''{}''.';
    END IF;
    RAISE check_violation USING
        MESSAGE = format('env would be %s bytes, and the limit is 1 MB', octet_length(env)),
        HINT = 'Keep bulk in a file or a table, and its address in env.';
END $$;

-- Name: env_size(jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.env_size(env jsonb) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    env_text text := env::text;
BEGIN
    RETURN stepwell.env_text_size(env_text);
END $$;

-- Name: env_text_hash(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.env_text_hash(env text) RETURNS bytea
    LANGUAGE sql STABLE
    RETURN CASE WHEN (env <> '{}'::text) THEN substr(sha256(convert_to(env, 'UTF8'::name)), 1, 16) ELSE NULL::bytea END;

-- Name: env_text_size(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.env_text_size(env text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (starts_with(env, '{'::text) AND (octet_length(env) <= 1048576)) THEN octet_length(env) ELSE stepwell.env_refuse(env) END;

-- Name: incidents; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.incidents (
    item_id bigint NOT NULL,
    kind text NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    error text,
    at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT incidents_kind_check CHECK ((kind = ANY (ARRAY['diverted'::text, 'postponed'::text, 'looping'::text, 'undoing'::text])))
);

-- Name: failures_answered_at(bigint, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.failures_answered_at(item bigint, machine text) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN (SELECT COALESCE(max(incidents.at), '-infinity'::timestamp with time zone) AS "coalesce" FROM stepwell.incidents WHERE ((incidents.item_id = failures_answered_at.item) AND (incidents.kind = 'diverted'::text) AND (stepwell.step_details(failures_answered_at.machine, incidents.state) ? 'child_failure'::text)));

-- Name: family(bigint[], boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.family(ids bigint[], past_cancelled boolean) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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

-- Name: family_lock(bigint[], boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.family_lock(ids bigint[], past_cancelled boolean) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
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

-- Name: first_step_note(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.first_step_note(machine text) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN set_config('stepwell.first_step',
        (stepwell.machine_named(set_config('stepwell.first_step_of', machine, true))).steps[1], true);
END $$;

-- Name: groups_release(text[], text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.groups_release(machines text[], group_keys text[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    released integer;
    runs bigint[];
BEGIN
    WITH firsts AS MATERIALIZED (
        SELECT g.machine, g.group_key, first.id
        FROM unnest(machines, group_keys) g (machine, group_key)
            JOIN stepwell.machines m ON m.name = g.machine,
            LATERAL (
                SELECT i.id FROM stepwell.items i
                WHERE i.waits_for = 'group' AND i.machine = g.machine AND i.group_key = g.group_key
                ORDER BY coalesce(i.ticket, i.id) LIMIT 1) first
        WHERE NOT EXISTS (
            SELECT FROM stepwell.items h
            WHERE h.machine = g.machine AND h.group_key = g.group_key
                AND h.status NOT IN ('finished', 'cancelled') AND h.waits_for IS DISTINCT FROM 'group'
                -- Of the statuses that are left, 'failed' is first in the alphabet. Unlike `<>`, a range
                -- lets the index skip a group's failed items.
                AND h.status > CASE WHEN m.failed_holds_group THEN '' ELSE 'failed' END
                AND (NOT stepwell.is_schedule_group(g.group_key) OR stepwell.is_under_way(h.id)))
    ), locked AS MATERIALIZED (
        SELECT i.id FROM firsts f, LATERAL (
            -- In this form no index on the waits fits. Planned while one was empty, it would be read whole for each row.
            SELECT id FROM stepwell.items
            WHERE id = f.id AND (waits_for = 'group' AND group_key = f.group_key) IS TRUE FOR NO KEY UPDATE SKIP LOCKED) i
    ), changed AS (
        UPDATE stepwell.items i
        SET fence = fence + 1, updated_at = now(), (status, status_message, waits_for, run_at) = (
            SELECT l.status, l.status_message, l.waits_for, l.run_at FROM stepwell.lined_up(i, true) l)
        FROM locked WHERE i.id = locked.id
        RETURNING i.id, i.machine, i.state, i.status, i.group_key
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, state, status, count(*) FROM changed GROUP BY machine, state, status) alike,
            stepwell.moved(alike.machine, alike.state, 'waiting', alike.state, alike.status, alike.count) change
    ), again AS (
        INSERT INTO stepwell.nudges (machine, group_keys)
        SELECT machine, array_agg(group_key) FROM firsts WHERE id NOT IN (SELECT id FROM locked) GROUP BY machine
    )
    SELECT count(*), array_agg(id) FILTER (WHERE stepwell.is_schedule_group(group_key)) INTO released, runs FROM changed;
    IF runs IS NOT NULL THEN
        PERFORM stepwell.runs_brief(runs);
    END IF;
    RETURN released;
END $$;

-- Name: has_open_child(bigint, text, boolean, boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.has_open_child(item bigint, of_machine text, past_failures boolean, past_lines boolean) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM unnest('{ready,running,waiting,failed}'::text[]) open (status), LATERAL (
            SELECT FROM stepwell.items c WHERE c.parent_id = item AND c.status = open.status AND CASE
                WHEN c.status = 'failed' THEN c.updated_at > (SELECT stepwell.failures_answered_at(item, of_machine))
                WHEN c.waits_for = 'group' AND (past_lines OR c.updated_at <= (SELECT stepwell.failures_answered_at(item, of_machine)))
                    THEN NOT stepwell.is_behind_failure(c.machine, c.group_key)
                ELSE true END
            LIMIT 1) one
        WHERE open.status <> 'failed' OR NOT past_failures);
END $$;

-- Name: has_room(integer); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.has_room(env_size integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (env_size < 1000000);

-- Name: awaited; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.awaited (
    item_id bigint NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    despite_failure boolean NOT NULL,
    is_child boolean DEFAULT false NOT NULL
);

-- Name: has_unfinished(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.has_unfinished(waiter bigint) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((EXISTS (SELECT FROM stepwell.awaited WHERE (awaited.item_id = has_unfinished.waiter))) OR (SELECT ((items.waits_for = 'children'::text) AND stepwell.has_open_child(items.id, items.machine, false, false)) FROM stepwell.items WHERE (items.id = has_unfinished.waiter)));

-- Name: held(bigint[], bigint[], boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.held(ids bigint[], fences bigint[], locking boolean) RETURNS SETOF bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    IF locking THEN
        PERFORM FROM stepwell.items WHERE id = ANY (ids) ORDER BY id FOR NO KEY UPDATE;
    END IF;
    RETURN QUERY
    SELECT o.id FROM unnest(ids, fences) o (id, fence),
        LATERAL (SELECT FROM stepwell.items i WHERE i.id = o.id AND i.fence = o.fence OFFSET 0) still;
END $$;

-- Name: held_back_by(text, boolean, timestamp with time zone); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.held_back_by(group_key text, has_turn boolean, run_at timestamp with time zone) RETURNS text
    LANGUAGE sql
    RETURN CASE WHEN ((group_key IS NOT NULL) AND (NOT has_turn)) THEN 'group'::text WHEN (run_at > clock_timestamp()) THEN 'time'::text ELSE NULL::text END;

-- Name: holders(bigint, text, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.holders(item bigint, of_machine text, in_group text, waiting_for text) RETURNS SETOF stepwell.items
    LANGUAGE sql STABLE
    AS $$
    SELECT named.* FROM stepwell.awaited a,
        LATERAL (SELECT * FROM stepwell.items WHERE (machine, key) = (a.machine, a.key) OFFSET 0) named
    WHERE waiting_for IN ('children', 'items') AND a.item_id = item
    UNION ALL
    SELECT * FROM stepwell.items
    WHERE waiting_for = 'group' AND machine = of_machine AND group_key = in_group
        AND status NOT IN ('finished', 'cancelled') AND waits_for IS DISTINCT FROM 'group'
$$;

-- Name: input_hash(jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.input_hash(env jsonb) RETURNS bytea
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    env_text text := env::text;
BEGIN
    RETURN stepwell.env_text_hash(env_text);
END $$;

-- Name: is_behind_failure(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_behind_failure(of_machine text, in_group text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((SELECT machines.failed_holds_group FROM stepwell.machines WHERE (machines.name = is_behind_failure.of_machine)) AND (EXISTS (SELECT FROM stepwell.items WHERE ((items.machine = is_behind_failure.of_machine) AND (items.group_key = is_behind_failure.in_group) AND (items.status = 'failed'::text) AND (items.status <> ALL (ARRAY['finished'::text, 'cancelled'::text])) AND (items.waits_for IS DISTINCT FROM 'group'::text)))));

-- Name: is_diverted(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_diverted(item bigint) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (EXISTS (SELECT FROM stepwell.incidents WHERE ((incidents.item_id = is_diverted.item) AND (incidents.kind = ANY (ARRAY['diverted'::text, 'undoing'::text])))));

-- Name: is_held_by_failure(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_held_by_failure(item bigint) RETURNS boolean
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
    WITH RECURSIVE held AS (
        SELECT id, machine, status, waits_for, wait FROM stepwell.items WHERE id = item AND status = 'waiting'
        UNION
        SELECT o.id, o.machine, o.status, o.waits_for, o.wait FROM held h, LATERAL (
            (SELECT * FROM stepwell.items WHERE h.waits_for = 'children' AND parent_id = h.id AND status = 'failed'
                AND updated_at > stepwell.failures_answered_at(h.id, h.machine) LIMIT 1)
            UNION ALL
            (SELECT * FROM stepwell.items WHERE h.waits_for = 'children' AND parent_id = h.id AND status = 'waiting' LIMIT 1000)
            UNION ALL
            (SELECT * FROM stepwell.holders(h.id, h.machine, NULL, h.waits_for) LIMIT 1000)) o
        WHERE h.waits_for IN ('children', 'items') AND (o.status <> 'failed' OR NOT h.wait ? 'despite_failures'))
    SELECT EXISTS (SELECT FROM (SELECT status FROM held LIMIT 1000) nearest WHERE status = 'failed')
$$;

-- Name: is_in_scope(bigint, bigint, int8multirange); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_in_scope(id bigint, parent_id bigint, scope int8multirange) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((scope IS NULL) OR (id <@ scope) OR (parent_id <@ scope));

-- Name: is_let_go(stepwell.items, bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_let_go(child stepwell.items, parent bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (((child).parent_id IS NULL) AND (NOT ((child).former_parent_id IS DISTINCT FROM parent)));

-- Name: is_new_input(jsonb, bytea, timestamp with time zone); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_new_input(env jsonb, known_hash bytea, redacted_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((env IS NOT NULL) AND (stepwell.input_hash(env) IS DISTINCT FROM known_hash) AND ((redacted_at IS NULL) OR (env <> '{}'::jsonb)));

-- Name: is_paused(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_paused(machine text, state text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM stepwell.pauses p
        WHERE stepwell.pause_covers(p, is_paused.machine, is_paused.state));
END $$;

-- Name: is_schedule_group(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_schedule_group(group_key text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN COALESCE(starts_with(group_key, 'schedule:'::text), false);

-- Name: is_spent(stepwell.items, stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_spent(child stepwell.items, parent stepwell.items) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    is_branch boolean := child.machine <> stepwell.owner_of(child.machine);
BEGIN
    RETURN (is_branch OR stepwell.is_undone(child.id)) AND EXISTS (
        SELECT FROM stepwell.history WHERE item_id = parent.id AND at > coalesce(child.started_at, child.created_at)
            AND CASE WHEN NOT is_branch THEN event = 'retried'
                     WHEN event = 'reset' THEN child.status = 'cancelled'
                     ELSE event IN ('resumed', 'expired') AND status <> 'failed' END);
END $$;

-- Name: is_stale(stepwell.items, stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_stale(child stepwell.items, parent stepwell.items) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (stepwell.is_let_go(child, (parent).id) OR COALESCE((COALESCE((child).started_at, (child).created_at) < (parent).restarted_at), false));

-- Name: is_under_way(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_under_way(item bigint) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE family AS (
        SELECT id, machine, status, waits_for, group_key FROM stepwell.items WHERE id = item
        UNION
        SELECT c.id, c.machine, c.status, c.waits_for, c.group_key
        FROM family f, unnest('{running,ready,waiting}'::text[]) open (status), LATERAL (
            SELECT * FROM stepwell.items WHERE parent_id = f.id AND status = open.status OFFSET 0) c
        WHERE f.waits_for = 'children')
    SELECT EXISTS (
        SELECT FROM family f WHERE CASE coalesce(f.waits_for, f.status)
            WHEN 'ready' THEN true WHEN 'running' THEN true WHEN 'time' THEN true WHEN 'callback' THEN true
            -- These two are about to be woken if nothing holds them.
            WHEN 'children' THEN NOT EXISTS (SELECT FROM stepwell.awaited a WHERE a.item_id = f.id) AND NOT EXISTS (
                SELECT FROM stepwell.items c
                WHERE c.parent_id = f.id AND c.status IN ('ready', 'running', 'waiting', 'failed'))
            WHEN 'group' THEN NOT EXISTS (
                SELECT FROM stepwell.items h
                WHERE h.machine = f.machine AND h.group_key = f.group_key
                    AND h.status NOT IN ('finished', 'cancelled') AND h.waits_for IS DISTINCT FROM 'group'
                    AND (h.status = 'failed' OR h.waits_for NOT IN ('time', 'callback')))
        END)
$$;

-- Name: is_undone(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_undone(item bigint) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (EXISTS (SELECT FROM stepwell.incidents WHERE ((incidents.item_id = is_undone.item) AND (incidents.kind = 'undoing'::text))));

-- Name: item_adding(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.item_adding() RETURNS trigger
    LANGUAGE plpgsql STABLE
    AS $$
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

-- Name: item_editing(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.item_editing() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: item_undoing(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.item_undoing() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: items_added(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.items_added() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

-- Name: items_change(bigint[], text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.items_change(ids bigint[], new_state text, new_status text) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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

-- Name: items_deleted(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.items_deleted() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: items_truncated(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.items_truncated() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

-- Name: leftovers_delete(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.leftovers_delete() RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
BEGIN
    DELETE FROM stepwell.locks WHERE name = ANY (ARRAY(
        SELECT name FROM stepwell.locks WHERE NOT EXISTS (SELECT FROM stepwell.held(item_ids, fences, false))
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
    DELETE FROM stepwell.rates WHERE name = ANY (ARRAY(
        SELECT name FROM stepwell.rates WHERE opens_at < now() - interval '1 minute'
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (ARRAY(
        SELECT item_id FROM stepwell.checkpoints c WHERE visit < (SELECT visit FROM stepwell.items WHERE id = c.item_id)
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
    DELETE FROM stepwell.incidents WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM stepwell.incidents WHERE kind IN ('postponed', 'looping') AND at < now() - interval '1 day'
        LIMIT 20000 FOR UPDATE SKIP LOCKED));
END $$;

-- Name: lined_up(stepwell.items, boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lined_up(item stepwell.items, has_turn boolean) RETURNS stepwell.items
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    item.run_at := coalesce(item.run_at, now());
    item.waits_for := stepwell.held_back_by(item.group_key, has_turn, item.run_at);
    item.status := CASE WHEN item.waits_for IS NULL THEN 'ready' ELSE 'waiting' END;
    item.status_message := CASE item.waits_for WHEN 'group' THEN 'waiting for its turn in its group'
                                               WHEN 'time' THEN 'waiting for its run_at time' END;
    RETURN item;
END $$;

-- Name: lock_key(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lock_key(name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN hashtextextended(('stepwell '::text || name), (0)::bigint);

-- Name: lock_take(text, bigint[], bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lock_take(wanted text, ids bigint[], at_fences bigint[]) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    holder stepwell.locks;
BEGIN
    INSERT INTO stepwell.locks (name) VALUES (wanted)
    ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING * INTO holder;
    IF EXISTS (SELECT FROM stepwell.held(holder.item_ids, holder.fences, false)) THEN
        RETURN holder.item_ids = ids AND holder.fences = at_fences;
    END IF;
    UPDATE stepwell.locks SET item_ids = ids, fences = at_fences WHERE name = wanted;
    RETURN true;
END $$;

-- Name: log_add(bigint, text, integer, text, boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.log_add(item bigint, at_state text, of_attempt integer, piece text, repeated boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    is_redacted boolean;
    size bigint;
BEGIN
    -- The lock keeps the ids in the order of their commits, which a follower goes by.
    SELECT redacted_at IS NOT NULL INTO is_redacted FROM stepwell.items WHERE id = item FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN NOT EXISTS (SELECT FROM stepwell.items WHERE id = item);
    ELSIF is_redacted THEN
        RETURN true;
    -- The attempt has ended with nothing more to say.
    ELSIF piece = '' THEN
        UPDATE stepwell.log_pieces SET is_repeated = repeated
        WHERE item_id = item AND upto = (SELECT max(upto) FROM stepwell.log_pieces WHERE item_id = item);
        RETURN true;
    END IF;
    -- Each piece counts for its row too, so that many short ones are bounded as well.
    SELECT coalesce(max(upto), 0) + octet_length(piece) + 100 INTO size FROM stepwell.log_pieces WHERE item_id = item;
    INSERT INTO stepwell.log_pieces (item_id, upto, id, state, attempt, text, is_repeated)
    VALUES (item, size, nextval('stepwell.history_id_seq'), at_state, of_attempt, piece, repeated);
    DELETE FROM stepwell.log_pieces WHERE item_id = item AND upto <= size - 1048576;
    RETURN true;
END $$;

-- Name: lot_add(text, bigint[], text[], text[], integer[], text[], timestamp with time zone[], text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lot_add(of_machine text, ids bigint[], keys text[], envs text[], priorities integer[], group_keys text[], run_ats timestamp with time zone[], batches text[]) RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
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

-- Name: lot_editing(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lot_editing() RETURNS trigger
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    NEW := stepwell.edited(OLD, NEW, NEW.waits_for, NEW.queue);
    NEW.fence := OLD.fence + 2;
    RETURN NEW;
END $$;

-- Name: lot_record(tid[], text, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lot_record(tuples tid[], event text, from_state text, from_status text) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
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

-- Name: lots(bigint[], bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lots(ids bigint[], left_out bigint[]) RETURNS TABLE(machine text, state text, status text, places integer[], tuples tid[])
    LANGUAGE sql STABLE
    AS $$
    SELECT i.machine, i.state, i.status, array_agg(given.place::integer), array_agg(i.ctid)
    FROM unnest(ids) WITH ORDINALITY given (id, place),
        LATERAL (SELECT ctid, machine, state, status FROM stepwell.items WHERE id = given.id OFFSET 0) i
    WHERE given.id NOT IN (SELECT unnest(left_out))
    GROUP BY given.place / 2000, i.machine, i.state, i.status
$$;

-- Name: lots_restart(stepwell.submission[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lots_restart(given stepwell.submission[]) RETURNS TABLE(place integer, item bigint)
    LANGUAGE plpgsql
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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

-- Name: machine_named(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.machine_named(wanted text) RETURNS stepwell.machines
    LANGUAGE plpgsql STABLE
    AS $$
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

-- Name: machine_registering(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.machine_registering() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM stepwell.revisions_check(nullif(current_setting('stepwell.revisions', true), '')::jsonb);
    RETURN NEW;
END $$;

-- Name: may_free_others(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.may_free_others(status text, group_key text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((status = ANY (ARRAY['finished'::text, 'cancelled'::text, 'failed'::text])) OR (group_key IS NOT NULL));

-- Name: may_share_transaction(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.may_share_transaction(statements text) RETURNS boolean
    LANGUAGE sql STABLE
    SET jit TO 'off'
    AS $$
    WITH RECURSIVE own AS MATERIALIZED (
        SELECT oid, lower(proname) AS name, lower(prosrc || coalesce(pg_get_function_sqlbody(oid), '')) COLLATE "C" AS source
        FROM pg_proc WHERE oid >= 16384
            AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
    ), reached (source) AS (
        SELECT lower(statements) COLLATE "C"
        UNION
        -- Those of triggers, views, defaults, constraints and policies.
        SELECT source FROM own WHERE oid IN (
            SELECT refobjid FROM pg_depend
            WHERE refclassid = 'pg_proc'::regclass AND refobjid >= 16384 AND classid <> 'pg_proc'::regclass
                AND objid NOT IN (SELECT oid FROM pg_trigger WHERE tgrelid = 'stepwell.items'::regclass))
        UNION
        SELECT 'set_config' FROM (
            SELECT ev_action::text FROM pg_rewrite WHERE oid >= 16384 UNION ALL SELECT adbin::text FROM pg_attrdef
        ) stored (tree) WHERE strpos(tree, format(':funcid %s ', 'set_config'::regproc::oid)) > 0
        UNION
        SELECT own.source FROM reached JOIN own
            ON strpos(reached.source, own.name || '(') > 0 OR strpos(reached.source, own.name || ' (') > 0
                OR strpos(reached.source, own.name || '"') > 0)
    SELECT statements NOT ILIKE '%pg_notify%' AND NOT EXISTS (
        SELECT FROM reached
        WHERE source ~ '[[:<:]](set_config|pg_temp|set[[:space:]]+local|(create|into|local|replace)[[:space:]]+temp(orary)?)[[:>:]]'
            OR source ~ ('(^|[;'']|[*]/|[[:<:]](begin|then|else|loop))([[:space:]]|--[^' || chr(10) || ']*' || chr(10) || ')*(re)?set[[:space:]]'))
$$;

-- Name: last_wake_up; Type: SEQUENCE; Schema: stepwell; Owner: -

CREATE SEQUENCE stepwell.last_wake_up
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

-- Name: may_write_lots(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.may_write_lots() RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (has_table_privilege(('stepwell.items'::regclass)::oid, 'UPDATE'::text) AND has_table_privilege(('stepwell.history'::regclass)::oid, 'INSERT'::text) AND has_sequence_privilege(('stepwell.last_wake_up'::regclass)::oid, 'UPDATE'::text));

-- Name: missed(bigint[], bigint[], bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.missed(ids bigint[], fences bigint[], settled bigint[]) RETURNS TABLE(id bigint, busy boolean)
    LANGUAGE sql
    AS $$
    SELECT o.id, EXISTS (SELECT FROM stepwell.items i WHERE i.id = o.id AND i.fence = o.fence OFFSET 0)
    FROM unnest(ids, fences) o (id, fence) WHERE o.id NOT IN (SELECT unnest(settled))
$$;

-- Name: moment(timestamp with time zone); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.moment(at timestamp with time zone) RETURNS text
    LANGUAGE sql STABLE
    RETURN COALESCE(to_char((at AT TIME ZONE 'UTC'::text), 'YYYY-MM-DD HH24:MI:SS "UTC"'::text), (at)::text);

-- Name: moved(text, text, text, text, text, bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.moved(machine text, from_state text, from_status text, to_state text, to_status text, n bigint) RETURNS SETOF stepwell.tallies
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT machine, side.state, replace(side.status, 'running', 'ready'), side.n
    FROM (VALUES (from_state, from_status, -n), (to_state, to_status, n)) side (state, status, n)
    WHERE (from_state, from_status) <> (to_state, to_status)
$$;

-- Name: names_fit(text, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.names_fit(key text, group_key text, batch text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((COALESCE(octet_length(key), 0) > 0) AND (GREATEST(octet_length(key), octet_length(group_key), octet_length(batch)) <= 1000));

-- Name: needed_by(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.needed_by(ids bigint[]) RETURNS TABLE(id bigint, machine text, state text, status text, waits_for text, group_key text, run_at timestamp with time zone, fence bigint)
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
    WITH RECURSIVE needed AS (
        SELECT id, machine, state, status, waits_for, group_key, run_at, fence FROM stepwell.items WHERE id = ANY (ids)
        UNION
        SELECT o.id, o.machine, o.state, o.status, o.waits_for, o.group_key, o.run_at, o.fence FROM needed n, LATERAL (
            SELECT * FROM stepwell.items WHERE parent_id = n.id
            UNION ALL
            SELECT * FROM stepwell.holders(n.id, n.machine, n.group_key, n.waits_for) OFFSET 0) o)
    TABLE needed
$$;

-- Name: nudges_drain(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.nudges_drain() RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    ended bigint[];
    waiters bigint[];
    candidates bigint[];
    machines text[];
    groups text[];
    woken integer := 0;
BEGIN
    WITH taken AS (
        DELETE FROM stepwell.nudges WHERE id = ANY (ARRAY(
            -- A nudge names up to a few thousand items. These name about 5,000 together.
            SELECT id FROM (
                SELECT id, sum(greatest(cardinality(ended_ids), cardinality(group_keys), cardinality(parent_ids),
                    cardinality(waiter_ids))) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
                FROM stepwell.nudges ORDER BY id LIMIT 2000) sized
            WHERE coalesce(before, 0) < 5000))
        RETURNING *)
    SELECT CASE WHEN EXISTS (SELECT FROM stepwell.awaited) THEN ARRAY(SELECT unnest(ended_ids) FROM taken) END,
        ARRAY(SELECT unnest(waiter_ids) FROM taken),
        ARRAY(SELECT DISTINCT unnest(parent_ids || waiter_ids) FROM taken),
        array_agg(machine), array_agg(group_key)
    INTO ended, waiters, candidates, machines, groups
    FROM (SELECT DISTINCT machine, unnest(group_keys) AS group_key FROM taken) g WHERE group_key IS NOT NULL;

    IF ended IS NOT NULL AND cardinality(ended) + cardinality(waiters) > 0 THEN
        -- A new waiter is checked against all that it names; after that, only against what ends.
        candidates := candidates || stepwell.awaited_drop(waiters, ended);
    END IF;
    IF cardinality(candidates) > 0 THEN
        woken := stepwell.waiters_release(candidates);
    END IF;
    IF machines IS NOT NULL THEN
        woken := woken + stepwell.groups_release(machines, groups);
    END IF;
    RETURN woken;
END $$;

-- Name: oldest(text, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.oldest(of_machine text, at_state text, with_status text) RETURNS timestamp with time zone
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    IF with_status = 'running' THEN
        RETURN (
            SELECT min(updated_at) FROM stepwell.items WHERE status = 'running' AND machine = of_machine AND state = at_state);
    END IF;
    RETURN (
        SELECT min(front.updated_at) FROM unnest(ARRAY[at_state, stepwell.queue_of(at_state, 2)]) q, LATERAL (
            (SELECT updated_at FROM stepwell.items
             WHERE with_status = 'ready' AND status = 'ready' AND machine = of_machine AND queue = q
             ORDER BY priority DESC, run_at, id LIMIT 1000)
            UNION ALL
            (SELECT updated_at FROM stepwell.items
             WHERE with_status = 'ready' AND status = 'ready' AND machine = of_machine AND queue = q AND priority = (
                 SELECT min(priority) FROM stepwell.items WHERE status = 'ready' AND machine = of_machine AND queue = q)
             ORDER BY run_at, id LIMIT 100)
            UNION ALL
            (SELECT updated_at FROM stepwell.items
             WHERE status IN ('waiting', 'failed', 'cancelled') AND status = with_status AND machine = of_machine
                 AND queue BETWEEN q AND q
             ORDER BY queue, id LIMIT 1000)) front
        WHERE isfinite(front.updated_at));
END $$;

-- Name: revisions; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.revisions (
    name text NOT NULL,
    revision integer NOT NULL,
    oldest integer NOT NULL,
    release text NOT NULL
);

-- Name: outdated(jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.outdated(revisions jsonb) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT format('this program is too old for the database, which Stepwell %s has upgraded (%s needs revision %s or later); use that version or a later one'::text, r.release, r.name, r.oldest) AS format FROM stepwell.revisions r WHERE (((('{"engine": 0}'::jsonb || COALESCE(outdated.revisions, '{}'::jsonb)) ->> r.name))::integer < r.oldest) ORDER BY r.name LIMIT 1);

-- Name: outdated_workers_end(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.outdated_workers_end() RETURNS SETOF text
    LANGUAGE sql
    AS $$
    UPDATE stepwell.workers SET ended_at = now(), fate = 'stopped'
    WHERE id IN (SELECT id FROM stepwell.live_workers) AND stepwell.outdated(revisions) IS NOT NULL
    RETURNING name
$$;

-- Name: owner_of(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.owner_of(machine text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN split_part(machine, '.'::text, 1);

-- Name: parents_among(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.parents_among(ids bigint[]) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
    SELECT parent_id FROM stepwell.items WHERE parent_id = ANY (ids)
    UNION
    SELECT former_parent_id FROM stepwell.items WHERE former_parent_id = ANY (ids)
$$;

-- Name: pause_changing(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.pause_changing() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    PERFORM stepwell.alert_workers();
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    ELSIF NEW.state IS NOT NULL THEN
        IF stepwell.state_kind_checked(NEW.machine, NEW.state) = 'final' THEN
            RAISE check_violation USING MESSAGE = format('%L is a final state, where no step runs', NEW.state);
        END IF;
    ELSIF NEW.machine IS NOT NULL THEN
        PERFORM stepwell.machine_named(NEW.machine);
    END IF;
    NEW.actor := coalesce(NEW.actor, stepwell.actor());
    RETURN NEW;
END $$;

-- Name: pauses; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.pauses (
    machine text COLLATE pg_catalog."C",
    state text COLLATE pg_catalog."C",
    reason text,
    actor text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    by_step boolean DEFAULT false NOT NULL,
    id bigint NOT NULL,
    CONSTRAINT pauses_check CHECK (((machine IS NOT NULL) OR (state IS NULL)))
);

-- Name: pause_covers(stepwell.pauses, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.pause_covers(pause stepwell.pauses, machine text, state text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (COALESCE(((pause).machine = ANY (ARRAY[machine, stepwell.owner_of(machine)])), true) AND COALESCE(((pause).state = state), true));

-- Name: pause_recording(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.pause_recording() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    pause stepwell.pauses := coalesce(NEW, OLD);
BEGIN
    INSERT INTO stepwell.audit (actor, machine, action) VALUES (stepwell.actor(), stepwell.owner_of(pause.machine), format('%s %s%s%s',
        CASE TG_OP WHEN 'INSERT' THEN 'paused' ELSE 'resumed' END, coalesce(pause.machine, 'everything'), ' at ' || pause.state,
        -- A step's own reason may quote an item, which a redaction could not erase here.
        CASE WHEN TG_OP = 'INSERT' AND NOT pause.by_step THEN ': ' || pause.reason END));
    RETURN NULL;
END $$;

-- Name: peek(bigint, boolean, text[], text[], integer[], text[], text[], int8multirange, boolean[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.peek(worker bigint, idle boolean, machines text[], states text[], caps integer[], rates text[], permits text[], scope int8multirange, are_scoped boolean[]) RETURNS TABLE(place bigint, alone boolean, priority integer, opens_in double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN QUERY
    WITH heads AS MATERIALIZED (
        SELECT lane.*, kind.crashes > 0 AS suspect, head.priority, head.run_at
        FROM unnest(machines, states, caps, rates, permits, are_scoped)
                WITH ORDINALITY lane (machine, state, cap, rate, permit, is_scoped, n),
            (VALUES (0), (2)) kind (crashes),
            LATERAL (
                SELECT i.priority, i.run_at FROM stepwell.items i
                WHERE i.status = 'ready' AND i.machine = lane.machine
                    AND i.queue = stepwell.queue_of(lane.state, kind.crashes)
                    AND (NOT lane.is_scoped OR stepwell.is_in_scope(i.id, i.parent_id, scope))
                ORDER BY i.priority DESC, i.run_at, i.id LIMIT 1) head)
    SELECT h.n, h.suspect, h.priority,
           (SELECT date_part('epoch', max(r.opens_at) - clock_timestamp()) FROM stepwell.rates r
            WHERE r.name IN (h.rate, h.permit))
    FROM heads h
    WHERE NOT stepwell.is_paused(h.machine, h.state)
        AND (h.cap IS NULL OR stepwell.running_at(h.machine, h.state) < h.cap)
        -- Only the oldest worker empties itself for a suspect. One that is empty anyway may take it.
        AND (NOT h.suspect OR idle OR worker = (
            SELECT min(w.id) FROM stepwell.live_workers w WHERE w.machines -> h.machine -> 'steps' ? h.state))
    ORDER BY h.priority DESC, h.run_at, h.n DESC;
END $$;

-- Name: prune(text, interval, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.prune(of_machine text, keep interval, after text, OUT last_key text, OUT deleted bigint) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    old tid[];
BEGIN
    SELECT max(key), array_agg(ctid) FILTER (WHERE status IN ('finished', 'cancelled') AND updated_at < now() - keep)
    INTO last_key, old
    FROM (
        SELECT ctid, key, status, updated_at FROM stepwell.items
        WHERE machine = of_machine AND key > after ORDER BY key LIMIT 1000) page;
    PERFORM stepwell.runs_note(of_machine);
    -- If a crash undoes this, it is simply done again.
    SET LOCAL synchronous_commit = off;
    DELETE FROM stepwell.items WHERE ctid = ANY (ARRAY(
        SELECT i.ctid FROM stepwell.items i
        WHERE i.ctid = ANY (old) AND i.status IN ('finished', 'cancelled') AND i.updated_at < now() - keep
            AND (i.parent_id IS NULL OR coalesce(
                (SELECT p.status FROM stepwell.items p WHERE p.id = i.parent_id), 'finished') IN ('finished', 'cancelled'))
            AND i.id NOT IN (
                SELECT unnest(child_ids) FROM stepwell.shares s
                WHERE (SELECT status FROM stepwell.items WHERE id = s.parent_id) NOT IN ('finished', 'cancelled'))
            AND NOT EXISTS (
                SELECT FROM stepwell.items c
                WHERE c.parent_id = i.id AND c.status NOT IN ('finished', 'cancelled') OFFSET 0)
            AND (i.updated_at < now() - interval '1 hour' OR i.id NOT IN (SELECT item_id FROM stepwell.pings))
        FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS deleted = ROW_COUNT;
END $$;

-- Name: queue_of(text, integer); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.queue_of(state text, crashes integer) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (crashes >= 2) THEN (state || '/alone'::text) ELSE state END;

-- Name: redact(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.redact(VARIADIC ids bigint[]) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    family bigint[] := stepwell.family_lock(ARRAY(SELECT id FROM stepwell.items WHERE id = ANY (ids)), true);
    skipped_undo text := current_setting('stepwell.skip_undo', true);
BEGIN
    -- None may go on without its env, not even to be undone.
    PERFORM set_config('stepwell.skip_undo', 'on', true);
    UPDATE stepwell.items SET status = 'cancelled' WHERE id = ANY (family) AND status NOT IN ('finished', 'cancelled');
    PERFORM set_config('stepwell.skip_undo', coalesce(skipped_undo, ''), true);

    UPDATE stepwell.history SET error = NULL, backtrace = NULL, output = NULL
    WHERE item_id = ANY (family) AND coalesce(error, backtrace, output) IS NOT NULL;
    DELETE FROM stepwell.log_pieces WHERE item_id = ANY (family);
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (family);
    DELETE FROM stepwell.callbacks WHERE item_id = ANY (family);
    DELETE FROM stepwell.attachments WHERE item_id = ANY (family);
    UPDATE stepwell.incidents SET error = NULL WHERE item_id = ANY (family);
    WITH erased AS (
        UPDATE stepwell.items
        SET fence = fence + 1, env = '{}', env_size = 2, status_message = 'redacted', redacted_at = now()
        WHERE id = ANY (family) RETURNING id, state, status)
    INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
    SELECT id, 'redacted', state, state, status, stepwell.actor() FROM erased;
    RETURN cardinality(family);
END $$;

-- Name: rescue(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.rescue(rescuer bigint) RETURNS TABLE(worker_name text, worker_fate text, freed integer)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: resubmitted(stepwell.items, stepwell.submission); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.resubmitted(item stepwell.items, one stepwell.submission) RETURNS TABLE(status text, env jsonb, input_hash bytea, priority integer, group_key text, batch text, run_at timestamp with time zone, ticket bigint)
    LANGUAGE sql STABLE
    AS $$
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

-- Name: revisions_check(jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.revisions_check(revisions jsonb) RETURNS void
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF stepwell.outdated(revisions) IS NOT NULL THEN
        RAISE check_violation USING MESSAGE = stepwell.outdated(revisions);
    END IF;
END $$;

-- Name: rights_close(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.rights_close() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    opened regprocedure;
BEGIN
    FOR opened IN
        SELECT oid FROM pg_proc
        WHERE oid IN ('stepwell.call_back'::regproc, 'stepwell.decide'::regproc, 'stepwell.redact'::regproc)
            AND proacl IS NULL AND pg_has_role(proowner, 'USAGE')
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', opened);
    END LOOP;
END $$;

-- Name: route(jsonb, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.route(step jsonb, outcome text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (outcome IS NULL) THEN (step ->> 'next'::text) ELSE COALESCE(((step -> 'on'::text) ->> outcome), ((step -> 'on'::text) ->> '*'::text)) END;

-- Name: routes_failures(text, text, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.routes_failures(machine text, state text, wait jsonb) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN COALESCE(((stepwell.step_details(machine, state) ? 'child_failure'::text) AND (NOT (wait ?| '{despite_failures,before_undo}'::text[]))), false);

-- Name: running_at(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.running_at(machine text, state text) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (SELECT count(*) AS count FROM jsonb_array_elements_text(COALESCE((SELECT ((m.details -> running_at.state) -> 'names'::text) FROM stepwell.machines m WHERE (m.name = running_at.machine)), jsonb_build_array(running_at.state))) name(value), LATERAL (SELECT FROM stepwell.items i WHERE ((i.status = 'running'::text) AND (i.machine = running_at.machine) AND (i.state = name.value) AND (hashtext(i.queue) = ANY (ARRAY[hashtext(name.value), hashtext(stepwell.queue_of(name.value, 2))]))) OFFSET 0) running);

-- Name: runs_brief(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.runs_brief(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH told AS MATERIALIZED (
        SELECT own.item_id, jsonb_build_object('last_good_at', to_char(tick_before AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00')) AS news
        FROM stepwell.runs own JOIN stepwell.machines m ON m.name = own.machine, LATERAL (
            SELECT max(good) AS tick_before FROM (
                SELECT good_tick FROM stepwell.schedules s
                WHERE (s.machine, s.name) = (own.machine, own.name)
                UNION ALL (
                    SELECT r.tick FROM stepwell.runs r, LATERAL (SELECT state, status FROM stepwell.items WHERE id = r.item_id OFFSET 0) i
                    WHERE (r.machine, r.name) = (own.machine, own.name) AND r.tick < own.tick
                        AND i.status = 'finished' AND i.state = m.finals[1] AND NOT stepwell.is_diverted(r.item_id)
                    ORDER BY r.tick DESC LIMIT 1)) ticks (good)
            WHERE good < own.tick) earlier
        WHERE own.item_id = ANY (ids) AND tick_before IS NOT NULL)
    UPDATE stepwell.items i SET fence = fence + 1, env = env || news, env_size = stepwell.env_size(env || news)
    FROM told WHERE i.id = told.item_id AND i.id = ANY (ids) AND NOT env ? 'last_good_at' AND stepwell.has_room(env_size);
END $$;

-- Name: runs_note(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.runs_note(of_machine text) RETURNS void
    LANGUAGE sql
    AS $$
    WITH ended AS MATERIALIZED (
        SELECT r.item_id, r.name, r.tick,
            CASE WHEN i.status = 'finished' AND i.state = m.finals[1] AND NOT stepwell.is_diverted(r.item_id)
                THEN i.updated_at END AS at
        FROM stepwell.runs r JOIN stepwell.machines m ON m.name = r.machine
            LEFT JOIN LATERAL (SELECT state, status, updated_at FROM stepwell.items WHERE id = r.item_id OFFSET 0) i ON true
        WHERE r.machine = of_machine AND r.is_open AND coalesce(i.status, 'finished') = 'finished'
        FOR UPDATE OF r SKIP LOCKED
    ), closed AS (UPDATE stepwell.runs SET is_open = false WHERE item_id IN (SELECT item_id FROM ended))
    UPDATE stepwell.schedules s SET succeeded_at = greatest(s.succeeded_at, e.at), good_tick = greatest(s.good_tick, e.tick)
    FROM (SELECT name, max(at) AS at, max(tick) AS tick FROM ended WHERE at IS NOT NULL GROUP BY name) e
    WHERE (s.machine, s.name) = (of_machine, e.name)
$$;

-- Name: schedule_clock(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.schedule_clock() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    RETURN now();

-- Name: settle(text, bigint[], bigint[], text[], text[], text[], interval[], text[], text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.settle(by_actor text, ids bigint[], fences bigint[], events text[], states text[], statuses text[], durations interval[], envs text[], extras text[]) RETURNS TABLE(missed_id bigint, busy boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '1s'
    AS $$
DECLARE
    settled bigint[];
    with_extras bigint[];
    extra_steps text[];
    frees_work boolean;
    has_pauses boolean := EXISTS (SELECT FROM stepwell.pauses);
BEGIN
    WITH locked AS MATERIALIZED (
        SELECT o.event, o.state, o.duration, o.env::jsonb AS env, o.extra::jsonb AS extra, o.n, was.*,
            o.status AS asked_status,
            CASE WHEN has_pauses AND o.status = 'running' AND stepwell.is_paused(was.of_machine, o.state)
                 THEN 'ready' ELSE o.status END AS status
        FROM unnest(ids, fences, events, states, statuses, durations, envs, extras)
                WITH ORDINALITY o (id, fence, event, state, status, duration, env, extra, n),
            LATERAL (
                SELECT i.ctid AS tuple, i.machine AS of_machine, i.state AS from_state, i.attempt AS tried
                FROM stepwell.items i
                WHERE i.id = o.id AND i.fence = o.fence FOR NO KEY UPDATE SKIP LOCKED) was
    ), changed AS (
        UPDATE stepwell.items i SET
            fence = i.fence + 1,
            updated_at = now(),
            state = coalesce(o.state, i.state),
            visit = i.visit + (o.state IS NOT NULL)::integer,
            status = o.status,
            status_message = CASE WHEN o.event IS NULL THEN i.status_message ELSE o.extra ->> 'message' END,
            worker_id = CASE WHEN o.status = 'running' THEN i.worker_id END,
            queue = CASE WHEN o.status = 'running' THEN i.queue
                         WHEN o.state IS NOT NULL OR o.event = 'waited' THEN coalesce(o.state, i.state)
                         ELSE stepwell.queue_of(i.state, i.crashes) END,
            -- A claim counts its attempt in advance. So a kept claim is at 1 of its next step, a new step
            -- or a wait starts at 0, an error keeps the count, and what never really ran gives its 1 back.
            attempt = CASE WHEN o.status = 'running' THEN 1
                           WHEN o.status IN ('finished', 'failed') THEN i.attempt
                           WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0
                           WHEN o.event = 'errored' THEN i.attempt
                           ELSE greatest(i.attempt, 1) - 1 END,
            crashes = CASE WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0 ELSE i.crashes END,
            setbacks = CASE WHEN o.event = 'postponed' THEN least(i.setbacks, 99) + 1
                            WHEN o.event IS NULL THEN i.setbacks ELSE 0 END,
            paced_until = coalesce(
                greatest(i.paced_until, now()) + make_interval(secs => (o.extra ->> 'lap')::float8), i.paced_until),
            env = coalesce(o.env, i.env),
            env_size = CASE WHEN o.env IS NULL THEN i.env_size ELSE stepwell.env_size(o.env) END,
            waits_for = o.extra ->> 'waits_for',
            wait = o.extra -> 'wait',
            waiting_since = CASE WHEN o.state IS NOT NULL THEN NULL
                                 WHEN o.event = 'waited' THEN coalesce(i.waiting_since, now())
                                 ELSE i.waiting_since END,
            -- After a lap it lines up behind the others.
            run_at = CASE WHEN o.status = 'failed' OR (o.status = 'ready' AND o.extra ? 'lap') THEN now()
                          WHEN o.status <> 'waiting' THEN i.run_at ELSE least(
                now() + make_interval(secs => (o.extra ->> 'delay')::float8),
                (o.extra ->> 'until')::timestamptz,
                coalesce(i.waiting_since, now()) + make_interval(secs => (o.extra #>> '{wait,deadline}')::float8)) END
        -- By its physical address, which the lock keeps still, and which saves a second index lookup.
        FROM locked o WHERE i.ctid = o.tuple
        RETURNING i.id, i.machine, i.state, i.status, i.waits_for, i.parent_id, i.group_key,
            o.event, o.from_state, o.tried, o.duration, o.extra, o.n, o.asked_status,
            o.extra ?| '{children,awaited,callback,incident,pause}' OR i.waits_for = 'children' AS has_extras
    ), recorded AS (
        INSERT INTO stepwell.history (
            item_id, at, event, from_state, to_state, status, actor, attempt, duration,
            outcome, error, backtrace, output)
        SELECT id, statement_timestamp(), event, from_state, state, status, by_actor, tried, duration,
            extra ->> 'outcome', extra ->> 'error', extra ->> 'backtrace', extra ->> 'output'
        FROM changed WHERE event IS NOT NULL
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, from_state, state, status, count(*) FROM changed GROUP BY machine, from_state, state, status) alike,
            stepwell.moved(alike.machine, alike.from_state, 'running', alike.state, alike.status, alike.count) change
    ), nudged AS (
        INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids, waiter_ids)
        SELECT machine,
            array_agg(id) FILTER (WHERE status <> 'waiting'),
            array_agg(group_key) FILTER (WHERE group_key IS NOT NULL),
            array_agg(parent_id) FILTER (WHERE parent_id IS NOT NULL),
            array_agg(id) FILTER (WHERE status = 'waiting')
        FROM changed
        WHERE status = 'finished' OR waits_for IN ('children', 'items')
            OR status = 'failed'
        GROUP BY machine
    )
    SELECT array_agg(id) FILTER (WHERE status = asked_status),
        array_agg(n) FILTER (WHERE has_extras), array_agg(from_state) FILTER (WHERE has_extras),
        bool_or(status = 'ready')
    INTO settled, with_extras, extra_steps, frees_work FROM changed;

    IF with_extras IS NOT NULL THEN
        PERFORM stepwell.settle_extras(ids[n], step, extras[n]::jsonb, by_actor)
        FROM unnest(with_extras, extra_steps) o (n, step);
    END IF;
    IF frees_work THEN
        PERFORM stepwell.wake_workers();
    END IF;
    IF cardinality(settled) IS DISTINCT FROM cardinality(ids) THEN
        RETURN QUERY SELECT * FROM stepwell.missed(ids, fences, settled);
    END IF;
END $$;

-- Name: settle_extras(bigint, text, jsonb, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.settle_extras(item bigint, step text, extra jsonb, actor text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    known bigint[];
    despite boolean := coalesce((extra #> '{wait,despite_failures}')::boolean, false);
BEGIN
    PERFORM set_config('stepwell.actor', actor, true);
    IF extra ? 'children' THEN
        known := stepwell.children_name(
            (SELECT i FROM stepwell.items i WHERE id = item), step, extra -> 'children', extra ? 'keeps_children');
    END IF;
    IF extra ->> 'waits_for' = 'children' THEN
        PERFORM stepwell.shared_await(item, known, despite);
    END IF;
    IF extra ? 'awaited' THEN
        PERFORM stepwell.machine_named(machine) FROM (
            SELECT DISTINCT machine FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text)) named;
        INSERT INTO stepwell.awaited
        SELECT item, a.machine, a.key, despite FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text, key text)
        ON CONFLICT DO NOTHING;
    END IF;
    IF extra ? 'callback' THEN
        PERFORM stepwell.callback_deliver(item);
    END IF;
    IF extra ? 'incident' THEN
        INSERT INTO stepwell.incidents VALUES (item, extra ->> 'incident', step, extra ->> 'error')
        ON CONFLICT (item_id, kind, state) DO UPDATE SET error = excluded.error, at = excluded.at;
    END IF;
    IF extra ? 'pause' THEN
        INSERT INTO stepwell.pauses (machine, state, reason, by_step)
        SELECT machine, state, extra ->> 'message', true FROM stepwell.items WHERE id = item
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Name: shared_await(bigint, bigint[], boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.shared_await(waiter bigint, known bigint[], despite_failures boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

-- Name: specimen_horizon(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.specimen_horizon() RETURNS bigint
    LANGUAGE sql
    AS $$
    SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('stepwell.items', 'id')), 0)
$$;

-- Name: starts_stop(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.starts_stop(ids bigint[]) RETURNS void
    LANGUAGE sql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
    SELECT pg_advisory_xact_lock(stepwell.lock_key('starts ' || machine)) FROM (
        SELECT machine FROM stepwell.items WHERE id = ANY (ids) AND status NOT IN ('finished', 'cancelled')
        GROUP BY machine HAVING count(*) >= 2000 ORDER BY machine) crowded
$$;

-- Name: state_kind(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.state_kind(machine text, state text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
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

-- Name: state_kind_checked(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.state_kind_checked(machine text, state text) RETURNS text
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

-- Name: states_rename(text, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.states_rename(of_machine text, renames jsonb) RETURNS integer
    LANGUAGE plpgsql
    AS $$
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

-- Name: status_event(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.status_event(status text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE status WHEN 'ready'::text THEN 'retried'::text ELSE status END;

-- Name: submit(text, text, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.submit(machine text, key text, env jsonb DEFAULT NULL::jsonb) RETURNS bigint
    LANGUAGE sql
    AS $$
    SELECT id FROM stepwell.submit_many(
        jsonb_build_array(jsonb_build_object('machine', machine, 'key', key, 'env', env)))
$$;

-- Name: submit_again(stepwell.submission, bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.submit_again(one stepwell.submission, parent bigint, OUT item bigint, OUT effect text) RETURNS record
    LANGUAGE plpgsql
    AS $$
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

-- Name: submit_many(jsonb, bigint, bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.submit_many(wanted jsonb, parent bigint DEFAULT NULL::bigint, tickets bigint[] DEFAULT NULL::bigint[]) RETURNS TABLE(id bigint, effect text)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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

-- Name: tallies_fold(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.tallies_fold() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (SELECT count(*) FROM (SELECT FROM stepwell.tallies LIMIT 500) some_rows) = 500
        AND pg_try_advisory_xact_lock(stepwell.lock_key('tallies'))
    THEN
        WITH taken AS (
            DELETE FROM stepwell.tallies WHERE ctid = ANY (ARRAY(SELECT ctid FROM stepwell.tallies LIMIT 200000))
            RETURNING *)
        INSERT INTO stepwell.tallies
        SELECT machine, state, status, sum(count) FROM taken GROUP BY 1, 2, 3 HAVING sum(count) <> 0;
    END IF;
END $$;

-- Name: ticket_take(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.ticket_take() RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    AS $$
BEGIN
    RETURN pg_catalog.nextval('stepwell.items_id_seq'::pg_catalog.regclass);
END $$;

-- Name: items_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.items ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: tickets_take(integer); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.tickets_take(wanted integer) RETURNS bigint[]
    LANGUAGE sql SECURITY DEFINER
    RETURN ARRAY(SELECT nextval('stepwell.items_id_seq'::regclass) AS nextval FROM generate_series(1, tickets_take.wanted) generate_series(generate_series));

-- Name: timers_fire(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.timers_fire() RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    due bigint[];
    overdue bigint[];
    late bigint[];
    late_states text[];
BEGIN
    SELECT array_agg(id) FILTER (WHERE NOT is_late), array_agg(id) FILTER (WHERE is_late) INTO due, overdue
    FROM (
        SELECT id, waits_for <> 'time' OR coalesce(
            waiting_since + make_interval(secs => (wait ->> 'deadline')::float8) <= now(), false) AS is_late
        FROM stepwell.items WHERE waits_for <> 'group' AND run_at <= now()
        ORDER BY run_at LIMIT 5000 FOR NO KEY UPDATE SKIP LOCKED) fired;

    IF due IS NOT NULL THEN
        due := stepwell.undos_hold(due);
        WITH changed AS (
            UPDATE stepwell.items
            SET fence = fence + 1, updated_at = now(), status = 'ready', waits_for = NULL, wait = NULL,
                status_message = CASE WHEN attempt > 0 OR setbacks > 0 THEN status_message END
            WHERE id = ANY (due) RETURNING machine, state)
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, state, count(*) FROM changed GROUP BY machine, state) alike,
            stepwell.moved(alike.machine, alike.state, 'waiting', alike.state, 'ready', alike.count) change;
    END IF;
    IF overdue IS NOT NULL THEN
        -- What it waited for may have ended, with the nudge that says so still unread.
        PERFORM stepwell.awaited_drop(overdue, NULL);
        PERFORM stepwell.waiters_release(overdue);
        SELECT array_agg(id), array_agg(coalesce(stepwell.step_details(machine, state), wait) ->> 'late')
        INTO late, late_states FROM stepwell.items WHERE id = ANY (overdue) AND (waits_for <> 'group') IS TRUE;
        PERFORM stepwell.waits_end(late, late_states, 'expired');
    END IF;
    RETURN coalesce(cardinality(due), 0) + coalesce(cardinality(overdue), 0);
END $$;

-- Name: title_part(jsonb, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.title_part(env jsonb, field text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN NULLIF(COALESCE(((env -> field) ->> 0), (env ->> field)), ''::text);

-- Name: title(jsonb, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.title(env jsonb, fields jsonb) RETURNS text
    LANGUAGE sql STABLE
    RETURN NULLIF("left"(CASE WHEN (fields IS NULL) THEN COALESCE(stepwell.title_part(env, 'title'::text), stepwell.title_part(env, 'name'::text)) ELSE concat_ws(', '::text, stepwell.title_part(env, (fields ->> 0)), stepwell.title_part(env, (fields ->> 1)), stepwell.title_part(env, (fields ->> 2))) END, 300), ''::text);

-- Name: turn_try(text, double precision); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.turn_try(rate text, spacing double precision) RETURNS double precision
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF stepwell.turns_free(rate, spacing) > 0 THEN
        PERFORM stepwell.turns_take(rate, spacing, 1);
        RETURN NULL;
    END IF;
    RETURN (SELECT date_part('epoch', opens_at - clock_timestamp()) FROM stepwell.rates WHERE name = rate);
END $$;

-- Name: turns_free(text, double precision); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.turns_free(rate text, spacing double precision) RETURNS double precision
    LANGUAGE plpgsql
    AS $$
DECLARE
    opened_at timestamptz;
BEGIN
    -- Up to 20 ms of unused time carry over, or a round trip's delay would lower a high rate.
    -- A rate that has been raised counts from the last turn that was taken.
    INSERT INTO stepwell.rates AS r VALUES (rate, clock_timestamp(), turns_free.spacing)
    ON CONFLICT (name) DO UPDATE SET
        opens_at = greatest(
            r.opens_at - make_interval(secs => greatest(r.spacing - excluded.spacing, 0)),
            excluded.opens_at - interval '20 ms'),
        spacing = CASE WHEN r.spacing IS NOT NULL THEN least(r.spacing, excluded.spacing) END
    RETURNING r.opens_at INTO opened_at;
    RETURN greatest(floor(date_part('epoch', clock_timestamp() - opened_at) / turns_free.spacing) + 1, 0);
END $$;

-- Name: turns_take(text, double precision, integer); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.turns_take(rate text, spacing double precision, turns integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE stepwell.rates
    SET opens_at = opens_at + make_interval(secs => turns * turns_take.spacing), spacing = turns_take.spacing
    WHERE name = rate AND turns > 0;
END $$;

-- Name: typed(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.typed(machine text, key text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN ((machine || ' '::text) || CASE WHEN (key ~ '^[A-Za-z0-9_][A-Za-z0-9_.:/@+=-]*$'::text) THEN key ELSE (((CASE WHEN (key ~~ '-%'::text) THEN '-- '::text ELSE ''::text END || ''''::text) || replace(key, ''''::text, '''\'''''::text)) || ''''::text) END);

-- Name: undo_step(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.undo_step(of_machine text) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT step.key FROM stepwell.machines m, LATERAL jsonb_each(m.details) step(key, value) WHERE ((m.name = undo_step.of_machine) AND (step.value ? 'undo'::text)));

-- Name: undos_hold(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.undos_hold(due bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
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

-- Name: waiters_divert(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.waiters_divert(waiters bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    ids bigint[];
    states text[];
BEGIN
    WITH causes AS MATERIALIZED (
        SELECT i.id, i.state, stepwell.step_details(i.machine, i.state) ->> 'child_failure' AS next,
            -- Not the child's own error, which a redaction of the child must be able to erase.
            format('%s %s failed at %s', f.machine, f.key, f.state) AS error
        FROM stepwell.items i, LATERAL (
            (SELECT * FROM stepwell.items WHERE i.waits_for = 'children' AND parent_id = i.id AND status = 'failed'
                AND updated_at > stepwell.failures_answered_at(i.id, i.machine) LIMIT 1)
            UNION ALL
            SELECT * FROM stepwell.holders(i.id, i.machine, i.group_key, i.waits_for) h WHERE h.status = 'failed'
            LIMIT 1) f
        WHERE i.id = ANY (waiters)
    ), noted AS (
        INSERT INTO stepwell.incidents SELECT id, 'diverted', state, error, clock_timestamp() FROM causes
        ON CONFLICT (item_id, kind, state) DO UPDATE SET error = excluded.error, at = excluded.at
    ), told AS (
        UPDATE stepwell.items i SET fence = i.fence + 1, (env, env_size) = (
            SELECT fuller, stepwell.env_size(fuller) FROM (
                SELECT i.env || jsonb_build_object('failure', jsonb_build_object('state', c.state, 'error', c.error))) e (fuller))
        FROM causes c WHERE i.id = c.id AND i.id = ANY (waiters) AND stepwell.has_room(i.env_size)
    )
    SELECT array_agg(id), array_agg(next) INTO ids, states FROM causes;
    PERFORM stepwell.waits_end(ids, states, 'resumed');
    RETURN coalesce(ids, '{}');
END $$;

-- Name: waiters_release(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.waiters_release(candidates bigint[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    free bigint[];
    ids bigint[];
    states text[];
    wary bigint[];
    diverted bigint[];
BEGIN
    free := ARRAY(
        SELECT i.id FROM stepwell.items i
        WHERE i.id = ANY (candidates) AND (i.waits_for IN ('children', 'items')) IS TRUE
            AND NOT EXISTS (
                SELECT FROM stepwell.awaited a WHERE a.item_id = i.id AND NOT (
                    stepwell.routes_failures(i.machine, i.state, i.wait) AND EXISTS (
                        SELECT FROM stepwell.items t WHERE (t.machine, t.key) = (a.machine, a.key) AND t.status = 'failed' OFFSET 0)))
            AND (i.waits_for = 'items' OR NOT stepwell.has_open_child(i.id, i.machine,
                i.wait ? 'despite_failures' OR stepwell.routes_failures(i.machine, i.state, i.wait),
                stepwell.routes_failures(i.machine, i.state, i.wait))));
    IF cardinality(free) = 0 THEN
        RETURN 0;
    END IF;
    SELECT array_agg(id), array_agg(next), array_agg(id) FILTER (WHERE is_wary) INTO ids, states, wary FROM (
        -- By the present machine file, since a wait may outlast many, unless only an old worker knows the step.
        SELECT id,
            CASE WHEN wait ? 'before_undo' THEN state
                 WHEN step IS NULL THEN wait ->> 'then'
                 ELSE stepwell.route(step, wait ->> 'outcome') END AS next,
            stepwell.routes_failures(machine, state, wait) AS is_wary
        FROM stepwell.items i, stepwell.step_details(machine, state) step
        WHERE id = ANY (free) AND (waits_for IN ('children', 'items')) IS TRUE
        FOR NO KEY UPDATE OF i SKIP LOCKED) locked;
    IF wary IS NULL THEN
        PERFORM stepwell.waits_end(ids, states, 'resumed');
    ELSE
        diverted := stepwell.waiters_divert(wary);
        PERFORM stepwell.waits_end(array_agg(id), array_agg(next), 'resumed')
        FROM unnest(ids, states) rest (id, next)
        -- A failed child may have been retried meanwhile, and is then waited for again.
        WHERE id <> ALL (diverted) AND (id <> ALL (wary) OR NOT stepwell.has_unfinished(id));
    END IF;
    -- Someone has the others locked, so they are looked at again.
    IF cardinality(ids) IS DISTINCT FROM cardinality(free) THEN
        INSERT INTO stepwell.nudges (parent_ids) VALUES (ARRAY(SELECT unnest(free) EXCEPT SELECT unnest(ids)));
    END IF;
    RETURN coalesce(cardinality(ids), 0);
END $$;

-- Name: waits_end(bigint[], text[], text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.waits_end(ids bigint[], states text[], as_event text, as_outcome text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF coalesce(cardinality(ids), 0) = 0 THEN
        RETURN;
    END IF;
    DELETE FROM stepwell.awaited WHERE item_id = ANY (ids);
    states := stepwell.branches_gather(ids, states);
    WITH targets AS MATERIALIZED (
        SELECT i.id, i.state AS from_state, t.state,
            CASE WHEN t.state IS NULL THEN 'failed'
                 WHEN stepwell.state_kind(i.machine, t.state) = 'final' THEN 'finished'
                 -- A run that was held gave up its turn, so it lines up again.
                 WHEN stepwell.is_schedule_group(i.group_key) AND (as_event NOT IN ('resumed', 'answered') OR i.waits_for = 'items' OR EXISTS (
                     SELECT FROM stepwell.items h
                     WHERE h.machine = i.machine AND h.group_key = i.group_key AND h.id <> i.id
                         AND h.status IN ('ready', 'running', 'waiting') AND h.waits_for IS DISTINCT FROM 'group'
                 )) THEN 'waiting'
                 ELSE 'ready' END AS status,
            CASE WHEN t.state IS NOT NULL THEN NULL
                 WHEN as_event = 'expired' THEN format('the deadline passed while %s', i.status_message)
                 WHEN i.wait ? 'branches' THEN 'the answers of its branches do not fit in env, whose limit is 1 MB; '
                     'keep bulk in a file or a table, and its address in env'
                 ELSE format('the step has no route for the outcome %L; add it to the step''s `on`', i.wait ->> 'outcome')
            END AS error
        FROM unnest(ids, states) t (id, state) JOIN stepwell.items i ON i.id = t.id
    ), changed AS (
        UPDATE stepwell.items i SET
            fence = i.fence + 1, updated_at = now(), run_at = now(),
            -- A callback that is given up takes its URL and its idempotency key along.
            visit = i.visit + (t.state IS NOT NULL OR i.waits_for = 'callback')::integer,
            state = coalesce(t.state, i.state), queue = coalesce(t.state, i.state),
            status = t.status, status_message = t.error, wait = NULL, waiting_since = NULL,
            waits_for = CASE WHEN t.status = 'waiting' THEN 'group' END
        FROM targets t WHERE i.id = t.id
        RETURNING i.id, i.machine, i.state, i.status, i.parent_id, i.group_key, t.from_state, t.error
    ), recorded AS (
        INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor, outcome, error)
        SELECT id, as_event, from_state, state, status,
            CASE WHEN as_event IN ('decided', 'answered') THEN stepwell.actor() ELSE 'stepwell' END, as_outcome, error
        FROM changed
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT change.* FROM (SELECT machine, from_state, state, status, count(*) FROM changed GROUP BY machine, from_state, state, status) alike,
            stepwell.moved(alike.machine, alike.from_state, 'waiting', alike.state, alike.status, alike.count) change
    )
    INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids)
    SELECT machine, array_agg(id), array_agg(group_key), array_agg(parent_id)
    FROM changed WHERE status <> 'ready' GROUP BY machine;
    PERFORM stepwell.wake_workers();
END $$;

-- Name: wake(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.wake(OUT woken integer, OUT again_in double precision) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '1s'
    AS $$
BEGIN
    -- One at a time, or two could each give a group's turn away.
    IF NOT pg_try_advisory_xact_lock(stepwell.lock_key('wake')) THEN
        SELECT 0, 0.02 INTO woken, again_in;
        RETURN;
    END IF;
    -- If a crash undoes this, it undoes all of it, and it is simply done again.
    SET LOCAL synchronous_commit = off;
    woken := stepwell.nudges_drain();
    woken := woken + stepwell.timers_fire();
    -- No nudge says that a run has come to need a person, so schedules' groups are always looked at.
    SELECT woken + CASE WHEN count(*) = 0 THEN 0 ELSE stepwell.groups_release(array_agg(machine), array_agg(group_key)) END
    INTO woken FROM (
        SELECT DISTINCT s.machine, 'schedule:' || s.name AS group_key FROM stepwell.schedules s, LATERAL (
            SELECT FROM stepwell.items i
            WHERE i.waits_for = 'group' AND i.machine = s.machine AND i.group_key = 'schedule:' || s.name
            ORDER BY coalesce(i.ticket, i.id) LIMIT 1) first) lined;
    IF woken > 0 THEN
        PERFORM stepwell.wake_workers();
    END IF;
    again_in := CASE WHEN EXISTS (SELECT FROM stepwell.nudges) THEN 0 ELSE (
        SELECT date_part('epoch', greatest(run_at, now()) - now()) FROM stepwell.items
        WHERE waits_for <> 'group' AND run_at < now() + interval '1 minute' ORDER BY run_at LIMIT 1) END;
    -- Rows that someone has locked are not worth a busy loop. A backlog is.
    IF again_in = 0 AND woken = 0 AND NOT EXISTS (SELECT FROM stepwell.nudges OFFSET 100) THEN
        again_in := 0.05;
    END IF;
END $$;

-- Name: wake_workers(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.wake_workers() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    moment bigint := date_part('epoch', clock_timestamp()) * 1000;
BEGIN
    IF abs(moment - coalesce(pg_sequence_last_value('stepwell.last_wake_up'), 0)) >= 5 THEN
        PERFORM setval('stepwell.last_wake_up', moment), pg_notify('stepwell', 'work');
    END IF;
END $$;

-- Name: why(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why(item stepwell.items) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $_$
DECLARE
    typed text := stepwell.typed(item.machine, item.key);
    cause text := rtrim(item.status_message, '.');
    deadline text := coalesce(' The deadline is ' || stepwell.moment(item.run_at) || '.', '');
BEGIN
    IF item.status = 'cancelled' AND item.redacted_at IS NOT NULL THEN
        RETURN format('It was redacted at %s, and has no env to go on with. New input starts it over.', item.state);
    END IF;
    RETURN stepwell.why_incidents(item) || CASE coalesce(item.waits_for, item.status)
        WHEN 'finished' THEN format('It finished as %s%s.', item.state, ': ' || cause)
        WHEN 'failed' THEN format('It failed at %s: %s. Mend the cause, then: %s %s', item.state, cause,
            -- A step knows best when a retry would not help.
            coalesce('stepwell reset --to ' || substring(cause FROM '[[:<:]]reset it to `([A-Za-z0-9_-]+)`$'), 'stepwell retry'), typed)
        WHEN 'cancelled' THEN format('It stopped at %s: %s. To go on from there: stepwell retry %s',
            item.state, coalesce(cause, 'cancelled'), typed)
        WHEN 'running' THEN stepwell.why_running(item)
        WHEN 'ready' THEN stepwell.why_ready(item)
        WHEN 'group' THEN coalesce(stepwell.why_cycle(item), stepwell.why_in_line(item))
        WHEN 'decision' THEN format('It is %s%s%s Answer with: stepwell decide %s OUTCOME%s',
            cause, CASE WHEN cause !~ '[?!]$' THEN '.' END, deadline, typed, (
                SELECT format(' [--env ''{%s}'']', string_agg(to_jsonb(field)::text || ': …', ', ')) FROM jsonb_array_elements_text(
                    stepwell.step_details(item.machine, item.state) -> 'edit') field HAVING count(*) > 0))
        WHEN 'callback' THEN format('It waits at %s for a POST to its callback URL, which `stepwell serve` takes.%s '
            'To answer by hand: stepwell callback %s --body JSON', item.state, deadline, typed)
        WHEN 'time' THEN stepwell.why_delayed(item)
        ELSE ltrim(deadline || ' ') || coalesce(stepwell.why_cycle(item), stepwell.why_held(item)) END;
END $_$;

-- Name: why_cycle(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_cycle(item stepwell.items) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT format('It is held by a cycle of waits, which only a person or a deadline can end: %s waits for %s%s. Break it with: stepwell cancel %1$s'::text, cycle.names[1], array_to_string(cycle.names[2:10], ', which waits for '::text), CASE WHEN (cardinality(cycle.names) > 10) THEN ', and so on'::text ELSE NULL::text END) AS format FROM (SELECT array_agg((SELECT stepwell.typed(items.machine, items.key) AS typed FROM stepwell.items WHERE (items.id = c.member)) ORDER BY c.n) AS names FROM unnest(stepwell.cycle_from(why_cycle.item)) WITH ORDINALITY c(member, n)) cycle WHERE (cycle.names IS NOT NULL));

-- Name: why_delayed(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_delayed(item stepwell.items) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    cause text := rtrim(item.status_message, '.');
BEGIN
    RETURN CASE
        WHEN item.setbacks > 0 THEN format(
            'It is put off at %s, at no cost to its retries, by trouble that is not its own: %s. The next attempt',
            item.state, cause)
        WHEN item.attempt > 0 THEN format('Attempt %s at %s ended with: %s. The next', item.attempt, item.state, cause)
        ELSE format('It sleeps%s, and %s', ' (' || substring(cause FROM '^sleeping: (.*)') || ')', item.state) END
    || format(' is due at %s. ', stepwell.moment(item.run_at))
    || CASE WHEN EXISTS (SELECT FROM stepwell.live_workers w WHERE w.machines ? item.machine)
        THEN 'To run it now: stepwell retry ' || stepwell.typed(item.machine, item.key)
        ELSE 'No worker is running; start one with: stepwell worker' END;
END $$;

-- Name: why_held(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_held(item stepwell.items) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $_$
DECLARE
    holder record;
BEGIN
    SELECT *, count(*) OVER () AS total, count(*) FILTER (WHERE status = 'failed') OVER () AS failed INTO holder
    FROM (
        SELECT c.machine, c.key, c.state, c.status FROM stepwell.items c
        WHERE item.waits_for = 'children' AND c.parent_id = item.id
            AND c.status IN ('ready', 'running', 'waiting', 'failed')
        UNION
        SELECT a.machine, a.key, t.state, t.status FROM stepwell.awaited a
        LEFT JOIN stepwell.items t ON (t.machine, t.key) = (a.machine, a.key)
        WHERE a.item_id = item.id AND coalesce(t.status, '') NOT IN ('finished', 'cancelled')) open
    WHERE status IS DISTINCT FROM 'failed' OR NOT item.wait ? 'despite_failures'
    ORDER BY status = 'failed' DESC NULLS LAST, status NULLS FIRST, key LIMIT 1;
    IF NOT FOUND THEN
        RETURN format('What it waited for at %s is done, and a running worker moves it on.', item.state);
    END IF;
    RETURN format('It waits at %s for %s %s. ', item.state, holder.total, CASE
        WHEN item.wait ? 'branches' THEN CASE holder.total WHEN 1 THEN 'branch' ELSE 'branches' END
        WHEN item.waits_for = 'children' THEN CASE holder.total WHEN 1 THEN 'child' ELSE 'children' END
        ELSE CASE holder.total WHEN 1 THEN 'item' ELSE 'items' END END)
    || CASE
        WHEN holder.status = 'failed' THEN format('%s failed at %s%s. It goes on after: stepwell retry %s',
            stepwell.typed(holder.machine, holder.key), holder.state,
            CASE WHEN holder.failed > 1 THEN format(', and %s more failed', holder.failed - 1) END,
            CASE WHEN holder.failed > 1 AND NOT item.wait ? 'branches' THEN holder.machine ELSE stepwell.typed(holder.machine, holder.key) END)
        WHEN holder.status IS NULL THEN format('%s has not been submitted yet.', stepwell.typed(holder.machine, holder.key))
        ELSE format('%s is %s at %s. See: stepwell why %1$s',
            stepwell.typed(holder.machine, holder.key), holder.status, holder.state) END;
END $_$;

-- Name: why_in_line(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_in_line(item stepwell.items) RETURNS text
    LANGUAGE sql STABLE
    RETURN (format('It waits for its turn in the group %L. '::text, (item).group_key) || COALESCE((SELECT ((format('%s is ahead of it, %s at %s. '::text, h.key, h.status, h.state) || CASE h.status WHEN 'failed'::text THEN 'Retry or cancel that one: stepwell retry '::text ELSE 'See: stepwell why '::text END) || stepwell.typed(h.machine, h.key)) FROM (stepwell.items h JOIN stepwell.machines m ON ((m.name = h.machine))) WHERE ((h.machine = (why_in_line.item).machine) AND (h.group_key = (why_in_line.item).group_key) AND (h.status <> ALL (ARRAY['finished'::text, 'cancelled'::text])) AND (h.waits_for IS DISTINCT FROM 'group'::text) AND ((h.status <> 'failed'::text) OR m.failed_holds_group) AND (NOT (stepwell.is_schedule_group(h.group_key) AND ((h.status = 'failed'::text) OR (COALESCE(h.waits_for, ''::text) = ANY (ARRAY['decision'::text, 'items'::text])))))) ORDER BY h.updated_at DESC LIMIT 1), 'Nothing holds the group, so a running worker starts the first in line.'::text));

-- Name: why_incidents(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_incidents(item stepwell.items) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT COALESCE(string_agg(DISTINCT CASE incidents.kind WHEN 'diverted'::text THEN format('It failed at %s and went on by on_failure%s. '::text, incidents.state, (': '::text || rtrim(incidents.error, '.'::text))) WHEN 'undoing'::text THEN format('It was cancelled at %s and went on by on_cancel. '::text, incidents.state) ELSE 'It loops very quickly, and is slowed. If it should end, look at its routes. '::text END, ''::text), ''::text) AS "coalesce" FROM stepwell.incidents WHERE ((incidents.item_id = (why_incidents.item).id) AND ((incidents.kind = ANY (ARRAY['diverted'::text, 'undoing'::text])) OR ((incidents.kind = 'looping'::text) AND (incidents.at > (now() - '00:01:00'::interval)) AND ((why_incidents.item).status = ANY (ARRAY['ready'::text, 'running'::text, 'waiting'::text]))))));

-- Name: why_ready(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_ready(item stepwell.items) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    pause stepwell.pauses;
    limits jsonb := (SELECT m.details -> item.state FROM stepwell.machines m WHERE m.name = item.machine);
BEGIN
    SELECT * INTO pause FROM stepwell.pauses p
    WHERE stepwell.pause_covers(p, item.machine, item.state)
    ORDER BY p.machine NULLS FIRST, p.state NULLS FIRST LIMIT 1;
    RETURN format('It is ready for %s', item.state) || CASE
        WHEN FOUND THEN format(', but %s paused %s%s. Go on with: %s',
            pause.actor,
            CASE WHEN pause.machine IS NULL THEN 'everything' WHEN pause.state IS NULL THEN 'the machine' ELSE 'that step' END,
            ' (' || pause.reason || ')', concat_ws(' ', 'stepwell resume', pause.machine, pause.state))
        WHEN stepwell.state_kind(item.machine, item.state) IS DISTINCT FROM 'step' THEN format(
            ', but the machine no longer has that step. Move it with: stepwell reset --to STATE %s',
            stepwell.typed(item.machine, item.key))
        WHEN NOT EXISTS (SELECT FROM stepwell.live_workers w WHERE w.machines -> item.machine -> 'steps' ? item.state)
            THEN CASE WHEN limits ? 'needs' THEN ', but no worker that has what this step needs is running.'
                ELSE ', but no worker that knows this step is running.' END
                || ' Start one with: ' || stepwell.worker_command(item.machine, item.state)
        WHEN item.crashes >= 2 THEN format(
            '. Its worker crashed %s times, so it runs once a worker is free to run it alone.', item.crashes)
        WHEN stepwell.running_at(item.machine, item.state) >= (limits ->> 'concurrency')::integer THEN format(
            ', which takes %s at a time and is full. It runs when a place comes free.', limits ->> 'concurrency')
        WHEN limits ? 'rate' THEN format(', which is limited to %s. It runs when its turn comes.', limits ->> 'rate')
        WHEN limits ? 'permit' THEN format(', which needs the permit %s. It runs when its turn comes.', limits ->> 'permit')
        ELSE ', and runs when a worker has room.' END;
END $$;

-- Name: worker_command(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_command(machine text, state text) RETURNS text
    LANGUAGE sql STABLE
    RETURN concat('stepwell worker', (' --has '::text || (SELECT string_agg(need.value, ','::text) AS string_agg FROM jsonb_array_elements_text((stepwell.step_details(worker_command.machine, worker_command.state) -> 'needs'::text)) need(value))));

-- Name: worker_is_connected(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_is_connected(worker bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    key bigint := stepwell.lock_key('worker ' || worker);
BEGIN
    RETURN NOT (pg_try_advisory_lock_shared(key) AND pg_advisory_unlock_shared(key));
END $$;

-- Name: checkpoints; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.checkpoints (
    item_id bigint NOT NULL,
    visit bigint NOT NULL,
    value jsonb,
    progress text
);

-- Name: workers; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.workers (
    id bigint NOT NULL,
    name text NOT NULL,
    machines jsonb NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    lease_until timestamp with time zone NOT NULL,
    has_lock boolean NOT NULL,
    server_started_at timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    ended_at timestamp with time zone,
    fate text,
    cleared boolean DEFAULT false NOT NULL,
    revisions jsonb,
    trouble text,
    CONSTRAINT workers_fate_check CHECK ((fate = ANY (ARRAY['stopped'::text, 'disconnected'::text, 'died'::text, 'froze'::text])))
)
WITH (fillfactor='20');

-- Name: live_workers; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.live_workers AS
 SELECT workers.id,
    workers.name,
    workers.machines,
    workers.started_at,
    workers.trouble
   FROM stepwell.workers
  WHERE ((NOT workers.cleared) AND (workers.ended_at IS NULL) AND (workers.lease_until > now()) AND ((NOT workers.has_lock) OR stepwell.worker_is_connected(workers.id)));

-- Name: why_running(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_running(item stepwell.items) RETURNS text
    LANGUAGE sql STABLE
    RETURN COALESCE((SELECT format('It has been running %s on worker %s since %s (attempt %s)%s.'::text, (why_running.item).state, w.name, stepwell.moment((why_running.item).updated_at), (why_running.item).attempt, (SELECT (': '::text || c.progress) FROM stepwell.checkpoints c WHERE ((c.item_id = (why_running.item).id) AND (c.visit = (why_running.item).visit)))) AS format FROM stepwell.live_workers w WHERE (w.id = (why_running.item).worker_id)), format('The worker that ran %s is gone. Any other takes over; start one with: %s'::text, (item).state, stepwell.worker_command((item).machine, (item).state)));

-- Name: work_cancelling(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_cancelling() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    NEW.status_message := concat_ws('; ', NEW.status_message, (
        SELECT 'a cancel takes nothing down, so what it has in ' || string_agg(target, ' and ' ORDER BY target)
            || ' stays there until you reset it to `rejected`'
        FROM stepwell.works WHERE pid = NEW.key));
    RETURN NEW;
END $$;

-- Name: work_closing_resumed(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_closing_resumed() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM stepwell.machines WHERE name = OLD.machine AND 'close' = ANY (steps)) THEN
        RETURN NULL;
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO stepwell.items (machine, key, state, env) VALUES (OLD.machine, OLD.key, 'close', '{"closing": true}');
    ELSE
        UPDATE stepwell.items
        SET state = 'close', status = 'ready', env = CASE WHEN redacted_at IS NULL THEN env ELSE '{"closing": true}' END
        WHERE id = NEW.id;
    END IF;
    RETURN NULL;
END $$;

-- Name: works; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.works (
    target text NOT NULL COLLATE pg_catalog."C",
    pid text NOT NULL COLLATE pg_catalog."C",
    repository_id text,
    record jsonb,
    rules text,
    linked text[],
    unvalidated_since timestamp with time zone,
    validated_at timestamp with time zone,
    differences text[] DEFAULT '{}'::text[] NOT NULL,
    notes jsonb DEFAULT '{}'::jsonb NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    access jsonb,
    origin text,
    fingerprint text
)
WITH (fillfactor='70');

-- Name: work_entry(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_entry(in_target text, of_pid text) RETURNS SETOF stepwell.works
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    RETURN QUERY SELECT * FROM stepwell.works WHERE target = in_target AND pid = of_pid;
END $$;

-- Name: work_orders_in(jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_orders_in(env jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    RETURN jsonb_strip_nulls(jsonb_build_object('closed', NULLIF((env -> 'closed'::text), 'false'::jsonb), 'left_out', NULLIF((env -> 'left_out'::text), 'false'::jsonb), 'rejected_by', NULLIF((env -> 'rejected_by'::text), 'false'::jsonb)));

-- Name: work_orders_keeping(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_orders_keeping() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    INSERT INTO stepwell.work_orders AS kept VALUES (NEW.key, stepwell.work_orders_in(NEW.env))
    ON CONFLICT (pid) DO UPDATE SET orders = excluded.orders WHERE kept.orders <> excluded.orders;
    RETURN NULL;
END $$;

-- Name: work_orders_restoring(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_orders_restoring() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    kept jsonb := (SELECT orders FROM stepwell.work_orders WHERE pid = NEW.key);
BEGIN
    IF kept IS NOT NULL THEN
        NEW.env := kept || NEW.env;
        NEW.env_size := stepwell.env_size(NEW.env);
    END IF;
    RETURN NEW;
END $$;

-- Name: work_path_shown(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_path_shown(path text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
DECLARE
    -- The scheme, a user, the host, the path, and all after that.
    part text[] := regexp_match(path, '^[[:space:]]*(https?://)([^/?#]*@)?([^/?#]*)([^?#]*)(.*)$', 'i');
    name text := split_part(substring(part[4] FROM '[^/]*$'), ';', 1);
BEGIN
    IF part IS NULL THEN
        RETURN path;
    END IF;
    RETURN part[1] || part[3]
        || CASE WHEN name !~* '[.]zip$' THEN '/[secret]' WHEN part[4] LIKE '/%/%' THEN '/[secret]/' || name ELSE '/' || name END
        || CASE WHEN part[5] <> '' OR part[4] LIKE '%;%' OR part[2] IS NOT NULL THEN '?[secret]' ELSE '' END;
END $_$;

-- Name: work_rejecting(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_rejecting() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    -- The last time that a person moved it, or that it came through `close` or was found deleted.
    turn text := (
        SELECT CASE WHEN event IN ('reset', 'resubmitted') THEN event || ' to ' || to_state ELSE 'closed' END
        FROM stepwell.history
        WHERE item_id = NEW.id AND (event IN ('reset', 'resubmitted') OR (outcome = 'destroyed' AND to_state <> 'close')
            OR (from_state = 'close' AND to_state <> 'close' AND outcome IS DISTINCT FROM 'living'))
        ORDER BY id DESC LIMIT 1);
    -- A person's word outlasts new versions of the bag. A step will judge those anew.
    word jsonb := CASE WHEN TG_OP = 'INSERT' OR turn = 'reset to rejected'
        THEN jsonb_build_object('rejected_by', stepwell.actor()) ELSE '{}' END;
BEGIN
    IF turn = 'closed' THEN
        RETURN NULL;
    ELSIF NOT (NEW.env ? 'files' OR EXISTS (SELECT FROM stepwell.works WHERE pid = NEW.key)) THEN
        UPDATE stepwell.items SET env = env || word WHERE id = NEW.id AND word <> '{}';
    ELSIF EXISTS (SELECT FROM stepwell.machines WHERE name = NEW.machine AND 'close' = ANY (steps)) THEN
        UPDATE stepwell.items SET state = 'close', status = 'ready', env = env || word || '{"closing": true}'
        WHERE id = NEW.id;
    ELSIF word <> '{}' THEN
        RAISE check_violation USING
            MESSAGE = format('the work %L may be deposited, and its machine has no step `close` to take it down', NEW.key),
            HINT = 'Add that step to your file, as "stepwell machines show work" has it without that file.';
    END IF;
    RETURN NULL;
END $$;

-- Name: work_url_forgetting(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_url_forgetting() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    DELETE FROM stepwell.work_urls WHERE pid = OLD.key;
    RETURN NULL;
END $$;

-- Name: work_url_keeping(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.work_url_keeping() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    path text := NEW.env ->> 'path';
    shown text := stepwell.work_path_shown(path);
BEGIN
    IF TG_OP = 'INSERT' AND EXISTS (SELECT FROM stepwell.items WHERE (machine, key) = (NEW.machine, NEW.key)) THEN
        -- This row will be refused or passed over, and must not replace the URL of the one that stays.
        NULL;
    ELSIF shown <> path THEN
        INSERT INTO stepwell.work_urls VALUES (NEW.key, path) ON CONFLICT (pid) DO UPDATE SET url = excluded.url;
    ELSE
        DELETE FROM stepwell.work_urls WHERE pid = NEW.key;
    END IF;
    IF shown <> path THEN
        NEW.env := jsonb_set(NEW.env, '{path}', to_jsonb(shown));
    END IF;
    RETURN NEW;
END $$;

-- Name: worker_clear(stepwell.workers); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_clear(worker stepwell.workers) RETURNS integer
    LANGUAGE plpgsql
    AS $$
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

-- Name: worker_disconnect(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_disconnect(worker bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'stepwell worker ' || worker
        AND pid <> pg_backend_pid()
        -- A pooler's idle connections keep the name of whoever used them last.
        AND (xact_start IS NOT NULL OR (SELECT has_lock FROM stepwell.workers WHERE id = worker));
EXCEPTION WHEN insufficient_privilege THEN
    -- It connected as another role. Its writes are fenced all the same.
END $$;

-- Name: worker_join(text, jsonb, interval, boolean, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_join(name text, machines jsonb, lease interval, has_lock boolean, revisions jsonb DEFAULT NULL::jsonb) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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

-- Name: worker_leave(bigint, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_leave(worker bigint, as_fate text) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

-- Name: activity; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.activity (
    minute timestamp with time zone NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    attempts bigint NOT NULL,
    errors bigint NOT NULL,
    seconds double precision NOT NULL
)
WITH (fillfactor='70');

-- Name: alerts; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.alerts (
    channel text NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    taken_until timestamp with time zone NOT NULL,
    told text[] DEFAULT '{}'::text[] NOT NULL,
    told_at timestamp with time zone,
    news_since timestamp with time zone,
    error text
)
WITH (fillfactor='20');

-- Name: attachments; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.attachments (
    item_id bigint NOT NULL,
    bytes bytea NOT NULL
)
WITH (toast_tuple_target='8160', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY stepwell.attachments ALTER COLUMN bytes SET STORAGE EXTERNAL;

-- Name: audit; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.audit (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    machine text
);

-- Name: audit_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: callbacks; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.callbacks (
    token text NOT NULL COLLATE pg_catalog."C",
    item_id bigint NOT NULL,
    visit bigint NOT NULL,
    is_answered boolean DEFAULT false NOT NULL,
    body jsonb
);

-- Name: shares; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.shares (
    parent_id bigint NOT NULL,
    step text,
    child_ids bigint[] NOT NULL
);

ALTER TABLE ONLY stepwell.shares REPLICA IDENTITY FULL;

-- Name: children; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.children AS
 SELECT c.parent_id,
    p.machine AS parent_machine,
    p.key AS parent_key,
    c.id,
    c.machine,
    c.key,
    c.state,
    c.status,
    c.status_message,
    c.env
   FROM (stepwell.items c
     JOIN stepwell.items p ON ((p.id = c.parent_id)))
  WHERE (strpos(c.machine, '.'::text) = 0)
UNION ALL
 SELECT p.id AS parent_id,
    p.machine AS parent_machine,
    p.key AS parent_key,
    c.id,
    c.machine,
    c.key,
    c.state,
    c.status,
    c.status_message,
    c.env
   FROM stepwell.items p,
    LATERAL ( SELECT DISTINCT unnest(shares.child_ids) AS id
           FROM stepwell.shares
          WHERE (shares.parent_id = p.id)) shared,
    LATERAL ( SELECT items.id,
            items.machine,
            items.key,
            items.state,
            items.status,
            items.status_message,
            items.env,
            items.attempt,
            items.priority,
            items.run_at,
            items.parent_id,
            items.group_key,
            items.batch,
            items.created_at,
            items.updated_at,
            items.waits_for,
            items.waiting_since,
            items.wait,
            items.queue,
            items.fence,
            items.worker_id,
            items.crashes,
            items.visit,
            items.env_size,
            items.input_hash,
            items.started_at,
            items.restarted_at,
            items.former_parent_id,
            items.parent_step,
            items.cancelled_with_parent,
            items.redacted_at,
            items.ticket,
            items.setbacks,
            items.paced_until
           FROM stepwell.items
          WHERE (items.id = shared.id)
         OFFSET 0) c
  WHERE ((p.id IN ( SELECT shares.parent_id
           FROM stepwell.shares)) AND (c.parent_id IS DISTINCT FROM p.id) AND (strpos(c.machine, '.'::text) = 0));

-- Name: departed; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.departed (
    id bigint NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
);

-- Name: dossier_changes; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_changes (
    id bigint NOT NULL,
    document text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone DEFAULT now() NOT NULL
);

-- Name: dossier_changes_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.dossier_changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.dossier_changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: dossier_contents; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_contents (
    id text DEFAULT gen_random_uuid() NOT NULL COLLATE pg_catalog."C",
    document text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    sha256 text NOT NULL,
    bytes bigint NOT NULL,
    media_type text NOT NULL,
    is_stored boolean DEFAULT false NOT NULL,
    pages integer DEFAULT 0 NOT NULL,
    is_complete boolean DEFAULT false NOT NULL,
    findings jsonb,
    kinds text[] DEFAULT '{}'::text[] NOT NULL,
    released text[] DEFAULT '{}'::text[] NOT NULL,
    unread text,
    was_shown boolean DEFAULT false NOT NULL,
    is_cleared boolean DEFAULT false NOT NULL,
    tried_with text[] DEFAULT '{}'::text[] NOT NULL
);

-- Name: dossier_documents; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_documents (
    number text NOT NULL COLLATE pg_catalog."C",
    dossier text NOT NULL COLLATE pg_catalog."C",
    facts jsonb NOT NULL,
    withdrawal jsonb,
    former_files text[] DEFAULT '{}'::text[] NOT NULL,
    returning_file text,
    is_listed boolean GENERATED ALWAYS AS (((withdrawal IS NULL) AND ((facts -> 'suspended'::text) = 'false'::jsonb))) STORED NOT NULL,
    is_publishable boolean GENERATED ALWAYS AS (((withdrawal IS NULL) AND ((facts -> 'suspended'::text) = 'false'::jsonb) AND ((facts ->> 'judgement'::text) = ANY (ARRAY['public'::text, 'partial_public'::text])))) STORED NOT NULL,
    role text DEFAULT 'document'::text NOT NULL,
    terms text,
    CONSTRAINT dossier_documents_role_check CHECK ((role = ANY (ARRAY['document'::text, 'decision'::text, 'attachment'::text])))
);

-- Name: dossier_holds; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.dossier_holds AS
 SELECT c.id AS content,
    c.document,
    held.kinds,
    ((held.kinds = '{}'::text[]) AND c.is_cleared AND ((c.findings IS NOT NULL) OR (c.was_shown AND ((d.facts ->> 'judgement'::text) = 'public'::text)))) AS is_open
   FROM (stepwell.dossier_contents c
     JOIN stepwell.dossier_documents d ON ((d.number = c.document))),
    LATERAL ( SELECT
                CASE
                    WHEN (c.kinds <@ c.released) THEN '{}'::text[]
                    ELSE ARRAY( SELECT kind.kind
                       FROM unnest(c.kinds) kind(kind)
                      WHERE ((kind.kind <> ALL (c.released)) AND (((d.facts ->> 'judgement'::text) <> 'public'::text) OR (kind.kind = ANY (ARRAY['hidden_text'::text, 'covered_image'::text])) OR ((kind.kind = 'attachment'::text) AND (c.media_type = ANY (ARRAY['message/rfc822'::text, 'application/vnd.ms-outlook'::text]))))))
                END AS "array") held(kinds)
  WHERE c.is_stored;

-- Name: dossiers; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossiers (
    key text NOT NULL COLLATE pg_catalog."C",
    prefix text NOT NULL,
    title text DEFAULT ''::text NOT NULL,
    summary text DEFAULT ''::text NOT NULL,
    published_at timestamp with time zone,
    publish_at timestamp with time zone,
    terms text
);

-- Name: dossier_entries; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.dossier_entries AS
 SELECT d.number,
    d.dossier,
    o.title,
    o.summary,
    o.published_at,
    d.role,
    d.is_listed,
    d.terms,
    (d.facts ->> 'date'::text) AS date,
        CASE
            WHEN (d.role = 'document'::text) THEN (d.facts ->> 'judgement'::text)
            ELSE NULL::text
        END AS judgement,
    (d.facts -> 'grounds'::text) AS grounds,
    ((d.facts -> 'suspended'::text) <> 'false'::jsonb) AS is_suspended,
    (d.withdrawal ->> 'reason'::text) AS withdrawn_for,
    (shown.told ->> 'name'::text) AS name,
    (shown.told ->> 'remark'::text) AS remark,
    COALESCE((shown.told -> 'cases'::text), '[]'::jsonb) AS cases,
    COALESCE((shown.told -> 'links'::text), '[]'::jsonb) AS links,
    COALESCE((shown.told -> 'refers_to'::text), '[]'::jsonb) AS refers_to,
        CASE
            WHEN (d.role <> 'document'::text) THEN d.role
            WHEN ((shown.told ->> 'source_type'::text) <> 'unknown'::text) THEN (shown.told ->> 'source_type'::text)
            WHEN (c.media_type = 'application/pdf'::text) THEN 'pdf'::text
            WHEN (c.media_type ~ '^(image|audio|video)/'::text) THEN split_part(c.media_type, '/'::text, 1)
            WHEN (c.media_type ~ 'rfc822|outlook'::text) THEN 'email'::text
            WHEN (c.media_type ~ 'spreadsheet|excel'::text) THEN 'spreadsheet'::text
            WHEN (c.media_type ~ 'presentation|powerpoint'::text) THEN 'presentation'::text
            WHEN (c.media_type ~ 'word|text|rtf'::text) THEN 'doc'::text
            ELSE (shown.told ->> 'source_type'::text)
        END AS type,
    c.id AS content,
    lower("substring"(c.name, '\.([A-Za-z0-9]{1,5})$'::text)) AS ending,
    c.media_type,
    c.bytes,
    c.sha256,
    COALESCE(c.pages, 0) AS pages,
    concat_ws('
'::text, d.number, (shown.told ->> 'name'::text), NULLIF((shown.told ->> 'remark'::text), ''::text), NULLIF(translate((shown.told ->> 'cases'::text), '[]"'::text, ''::text), ''::text)) AS description
   FROM ((stepwell.dossier_documents d
     JOIN stepwell.dossiers o ON ((o.key = d.dossier)))
     LEFT JOIN LATERAL ( SELECT c_1.id,
            c_1.document,
            c_1.name,
            c_1.sha256,
            c_1.bytes,
            c_1.media_type,
            c_1.is_stored,
            c_1.pages,
            c_1.is_complete,
            c_1.findings,
            c_1.kinds,
            c_1.released,
            c_1.unread,
            c_1.was_shown,
            c_1.is_cleared,
            c_1.tried_with
           FROM (stepwell.dossier_holds h
             JOIN stepwell.dossier_contents c_1 ON ((c_1.id = h.content)))
          WHERE ((h.document = d.number) AND h.is_open AND d.is_publishable)
         LIMIT 1) c ON (true)),
    LATERAL ( SELECT
                CASE
                    WHEN (d.is_listed AND ((d.facts ->> 'judgement'::text) <> 'not_public'::text)) THEN d.facts
                    ELSE NULL::jsonb
                END AS "case") shown(told);

-- Name: dossier_events; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_events (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    actor text NOT NULL,
    dossier text COLLATE pg_catalog."C",
    document text NOT NULL COLLATE pg_catalog."C",
    event text NOT NULL,
    detail text NOT NULL
);

-- Name: dossier_events_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.dossier_events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.dossier_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: dossier_files; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_files (
    dossier text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL,
    reason text NOT NULL,
    document text COLLATE pg_catalog."C",
    sha256 text
);

-- Name: dossier_file_report; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.dossier_file_report AS
 SELECT f.dossier,
    f.name,
    f.document,
    c.sha256,
        CASE
            WHEN gone.is_so THEN 'not_publishable'::text
            ELSE f.outcome
        END AS outcome,
        CASE
            WHEN gone.is_so THEN 'it was stored, and has since been replaced or purged'::text
            ELSE f.reason
        END AS reason
   FROM (stepwell.dossier_files f
     LEFT JOIN stepwell.dossier_contents c ON ((((c.document = f.document) AND (c.sha256 = f.sha256)) AND c.is_stored))),
    LATERAL ( SELECT ((f.outcome = 'stored'::text) AND (c.id IS NULL)) AS "?column?") gone(is_so);

-- Name: dossier_public; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.dossier_public AS
 SELECT dossier_entries.number,
    dossier_entries.dossier,
    dossier_entries.title,
    dossier_entries.summary,
    dossier_entries.published_at,
    dossier_entries.role,
    dossier_entries.is_listed,
    dossier_entries.terms,
    dossier_entries.date,
    dossier_entries.judgement,
    dossier_entries.grounds,
    dossier_entries.is_suspended,
    dossier_entries.withdrawn_for,
    dossier_entries.name,
    dossier_entries.remark,
    dossier_entries.cases,
    dossier_entries.links,
    dossier_entries.refers_to,
    dossier_entries.type,
    dossier_entries.content,
    dossier_entries.ending,
    dossier_entries.media_type,
    dossier_entries.bytes,
    dossier_entries.sha256,
    dossier_entries.pages,
    dossier_entries.description
   FROM stepwell.dossier_entries
  WHERE ((dossier_entries.published_at IS NOT NULL) AND ((dossier_entries.role = 'document'::text) OR (dossier_entries.content IS NOT NULL) OR (dossier_entries.withdrawn_for IS NOT NULL)));

-- Name: dossier_index_entries; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.dossier_index_entries AS
 SELECT e.number,
    e.description,
    public.content AS public_content,
    jsonb_strip_nulls(jsonb_build_object('status',
        CASE
            WHEN (public.number IS NULL) THEN 'concept'::text
            ELSE 'published'::text
        END, 'dossier', e.dossier, 'document', e.number, 'name', e.name, 'date', e.date, 'judgement', e.judgement, 'grounds', e.grounds, 'source_type', e.type, 'cases', e.cases)) AS entry
   FROM (stepwell.dossier_entries e
     LEFT JOIN LATERAL ( SELECT dossier_public.number,
            dossier_public.dossier,
            dossier_public.title,
            dossier_public.summary,
            dossier_public.published_at,
            dossier_public.role,
            dossier_public.is_listed,
            dossier_public.terms,
            dossier_public.date,
            dossier_public.judgement,
            dossier_public.grounds,
            dossier_public.is_suspended,
            dossier_public.withdrawn_for,
            dossier_public.name,
            dossier_public.remark,
            dossier_public.cases,
            dossier_public.links,
            dossier_public.refers_to,
            dossier_public.type,
            dossier_public.content,
            dossier_public.ending,
            dossier_public.media_type,
            dossier_public.bytes,
            dossier_public.sha256,
            dossier_public.pages,
            dossier_public.description
           FROM stepwell.dossier_public
          WHERE (dossier_public.number = e.number)
         OFFSET 0) public ON (true))
  WHERE e.is_listed;

-- Name: dossier_pages; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_pages (
    content text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    text text NOT NULL,
    is_ocr boolean NOT NULL,
    is_cut boolean NOT NULL,
    terms text
);

-- Name: dossier_removed; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_removed (
    dossier text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL,
    matter text NOT NULL,
    withdrawal jsonb,
    former_files text[] NOT NULL,
    judgement text NOT NULL,
    last_file text,
    at timestamp with time zone DEFAULT now() NOT NULL
);

-- Name: dossier_report; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.dossier_report AS
 SELECT d.number,
    d.dossier,
    d.facts,
    d.withdrawal,
    c.name AS file,
    c.media_type,
    COALESCE(c.pages, 0) AS pages,
    p.ocr_pages,
    p.cut_pages,
    i.id AS item_id,
    COALESCE(bad.status_message, i.status_message) AS message,
        CASE
            WHEN (d.withdrawal IS NOT NULL) THEN 'withdrawn'::text
            WHEN (NOT d.is_listed) THEN 'suspended'::text
            WHEN (NOT d.is_publishable) THEN 'not publishable'::text
            WHEN (c.id IS NULL) THEN 'no file yet'::text
            WHEN ((i.status = ANY (ARRAY['failed'::text, 'cancelled'::text])) OR (bad.status_message IS NOT NULL)) THEN 'failed'::text
            WHEN (h.kinds <> '{}'::text[]) THEN 'held'::text
            WHEN ((NOT c.is_complete) OR (c.findings IS NULL)) THEN 'processing'::text
            WHEN (c.unread IS NULL) THEN 'complete'::text
            WHEN (c.pages = 0) THEN 'unread'::text
            ELSE 'partly read'::text
        END AS status,
    c.unread,
    COALESCE(h.kinds, '{}'::text[]) AS held_for,
    COALESCE(h.is_open, false) AS is_open,
    d.role,
    d.is_publishable
   FROM ((((stepwell.dossier_documents d
     LEFT JOIN stepwell.dossier_contents c ON (((c.document = d.number) AND c.is_stored)))
     LEFT JOIN LATERAL ( SELECT dossier_holds.content,
            dossier_holds.document,
            dossier_holds.kinds,
            dossier_holds.is_open
           FROM stepwell.dossier_holds
          WHERE (dossier_holds.content = c.id)
         OFFSET 0) h ON (true))
     LEFT JOIN LATERAL ( SELECT items.id,
            items.status,
            items.status_message
           FROM stepwell.items
          WHERE ((items.machine = 'dossier_document'::text) AND (items.key = d.number))
         OFFSET 0) i ON (true))
     LEFT JOIN LATERAL ( SELECT format('page %s: %s'::text, (items.env -> 'page'::text), items.status_message) AS status_message
           FROM stepwell.items
          WHERE ((items.parent_id = i.id) AND (items.status = 'failed'::text))
         LIMIT 1) bad ON (true)),
    LATERAL ( SELECT count(*) FILTER (WHERE dossier_pages.is_ocr) AS ocr_pages,
            count(*) FILTER (WHERE dossier_pages.is_cut) AS cut_pages
           FROM stepwell.dossier_pages
          WHERE (dossier_pages.content = c.id)) p;

-- Name: dossier_search; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_search (
    mark text NOT NULL,
    has_index boolean NOT NULL,
    version bigint NOT NULL
);

ALTER TABLE ONLY stepwell.dossier_search REPLICA IDENTITY FULL;

-- Name: dossier_tallies; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_tallies (
    documents bigint NOT NULL,
    pages bigint NOT NULL
);

ALTER TABLE ONLY stepwell.dossier_tallies REPLICA IDENTITY FULL;

-- Name: dossier_thumbnails; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_thumbnails (
    content text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    jpeg bytea NOT NULL
);

-- Name: dossier_trash; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_trash (
    id bigint NOT NULL,
    content text NOT NULL,
    pages integer NOT NULL,
    due timestamp with time zone NOT NULL,
    is_erased boolean DEFAULT false NOT NULL
);

-- Name: dossier_trash_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.dossier_trash ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.dossier_trash_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: drops; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.drops (
    machine text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL,
    identity text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    changes integer DEFAULT 0 NOT NULL,
    is_gone boolean DEFAULT false NOT NULL
);

-- Name: history_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.history ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.history_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: installation; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.installation (
    id text NOT NULL,
    served_at text
);

-- Name: locks; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.locks (
    name text NOT NULL COLLATE pg_catalog."C",
    item_ids bigint[],
    fences bigint[]
)
WITH (fillfactor='20');

-- Name: log_pieces; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.log_pieces (
    item_id bigint NOT NULL,
    upto bigint NOT NULL,
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    state text NOT NULL,
    attempt integer NOT NULL,
    text text NOT NULL,
    is_repeated boolean NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05');

-- Name: logs; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.logs AS
 SELECT i.id AS item_id,
    i.machine,
    i.key,
    l.id,
    l.at,
    l.state,
    l.attempt,
    l.text
   FROM stepwell.items i,
    LATERAL ( SELECT merged.id,
            merged.at,
            merged.state,
            merged.attempt,
            concat(
                CASE
                    WHEN (merged.is_piece OR (lag(merged.is_repeated) OVER (ORDER BY merged.id) IS NOT TRUE)) THEN merged.output
                    ELSE NULL::text
                END,
                CASE
                    WHEN ((merged.ending <> ''::text) AND ((lag(merged.attempt) OVER (ORDER BY merged.id) = merged.attempt) AND (lag(("right"(merged.output, 1) <> chr(10))) OVER (ORDER BY merged.id) = true))) THEN chr(10)
                    ELSE NULL::text
                END, merged.ending) AS text
           FROM ( SELECT log_pieces.id,
                    log_pieces.at,
                    log_pieces.state,
                    log_pieces.attempt,
                    log_pieces.text AS output,
                    NULL::text AS ending,
                    true AS is_piece,
                    log_pieces.is_repeated
                   FROM stepwell.log_pieces
                  WHERE (log_pieces.item_id = i.id)
                UNION ALL
                 SELECT history.id,
                    history.at,
                    history.from_state,
                    history.attempt,
                    (history.output || chr(10)),
                    concat((rtrim(history.backtrace, chr(10)) || chr(10)), (('error: '::text || history.error) || chr(10))) AS concat,
                    false,
                    false
                   FROM stepwell.history
                  WHERE (history.item_id = i.id)) merged) l
  WHERE ((l.attempt IS NOT NULL) AND (l.text <> ''::text));

-- Name: migrations_dossier; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.migrations_dossier (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

-- Name: migrations_engine; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.migrations_engine (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

-- Name: migrations_specimen; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.migrations_specimen (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

-- Name: migrations_transfer; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.migrations_transfer (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

-- Name: migrations_work; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.migrations_work (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

-- Name: migrations_zenodo; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.migrations_zenodo (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

-- Name: misses; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.misses (
    machine text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    tick timestamp with time zone NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C"
);

-- Name: nudges; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.nudges (
    id bigint NOT NULL,
    machine text COLLATE pg_catalog."C",
    ended_ids bigint[],
    group_keys text[],
    parent_ids bigint[],
    waiter_ids bigint[]
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
ALTER TABLE ONLY stepwell.nudges ALTER COLUMN ended_ids SET STORAGE EXTERNAL;

-- Name: nudges_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.nudges ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.nudges_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: pauses_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.pauses ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME stepwell.pauses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: pings; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.pings (
    item_id bigint NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    monitor text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);

-- Name: rates; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.rates (
    name text NOT NULL COLLATE pg_catalog."C",
    opens_at timestamp with time zone NOT NULL,
    spacing double precision
)
WITH (fillfactor='20');

-- Name: runs; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.runs (
    item_id bigint NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    tick timestamp with time zone,
    is_open boolean DEFAULT true NOT NULL,
    is_by_hand boolean DEFAULT false NOT NULL
);

-- Name: schedules; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.schedules (
    machine text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    cron text NOT NULL,
    timezone text NOT NULL,
    fired_until timestamp with time zone DEFAULT now() NOT NULL,
    last_tick timestamp with time zone,
    last_key text,
    succeeded_at timestamp with time zone,
    missed_at timestamp with time zone,
    missed bigint DEFAULT 0 NOT NULL,
    good_tick timestamp with time zone
);

-- Name: specimen_appends; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_appends (
    file text NOT NULL,
    token bigint NOT NULL,
    start bigint NOT NULL,
    length bigint NOT NULL,
    digest bytea NOT NULL
);

-- Name: specimen_consumer; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_consumer (
    holder bigint NOT NULL,
    until timestamp with time zone NOT NULL
);

ALTER TABLE ONLY stepwell.specimen_consumer REPLICA IDENTITY FULL;

-- Name: specimen_counts; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_counts (
    day date NOT NULL,
    source text NOT NULL,
    verdict text NOT NULL,
    count bigint NOT NULL
)
WITH (fillfactor='30');

-- Name: specimen_media; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_media (
    subject bytea NOT NULL,
    item_id bigint NOT NULL,
    version bytea NOT NULL,
    passed bytea
)
WITH (fillfactor='80');

-- Name: specimen_messages; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_messages (
    subject bytea NOT NULL,
    content bytea NOT NULL,
    item_id bigint NOT NULL,
    idempotency_key text NOT NULL,
    horizon bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);

-- Name: specimen_resends; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_resends (
    source text NOT NULL,
    after_item_id bigint NOT NULL
);

-- Name: specimen_sent; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_sent (
    subject bytea NOT NULL,
    item_id bigint NOT NULL,
    is_confirmed boolean NOT NULL,
    snapshot jsonb NOT NULL
)
WITH (fillfactor='80');

-- Name: transfer_checks; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.transfer_checks (
    id bigint NOT NULL,
    package text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone DEFAULT now() NOT NULL,
    store text NOT NULL,
    outcome text NOT NULL,
    faults jsonb NOT NULL,
    CONSTRAINT transfer_checks_outcome_check CHECK ((outcome = ANY (ARRAY['sound'::text, 'copied'::text, 'mended'::text, 'damaged'::text, 'missing'::text])))
);

-- Name: transfer_checks_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.transfer_checks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.transfer_checks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: transfer_drops; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.transfer_drops (
    path text NOT NULL COLLATE pg_catalog."C",
    inode bigint NOT NULL,
    transfer text NOT NULL
);

-- Name: transfer_keys; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.transfer_keys (
    user_name text NOT NULL,
    key text NOT NULL,
    request text NOT NULL,
    transfers uuid[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

-- Name: transfer_package_words; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.transfer_package_words (
    package text NOT NULL COLLATE pg_catalog."C",
    words text NOT NULL
);

ALTER TABLE ONLY stepwell.transfer_package_words REPLICA IDENTITY FULL;

-- Name: transfer_packages; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.transfer_packages (
    uuid text NOT NULL COLLATE pg_catalog."C",
    store text NOT NULL,
    path text NOT NULL,
    name text NOT NULL,
    accession text DEFAULT ''::text NOT NULL,
    stored_at timestamp with time zone NOT NULL,
    files bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    seal text,
    checked_at timestamp with time zone,
    is_sound boolean
);

-- Name: user_forms; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_forms (
    hash bytea NOT NULL,
    sent_at timestamp with time zone DEFAULT now() NOT NULL,
    session bytea,
    answer bytea,
    notice text,
    draft bytea
);

-- Name: user_invitations; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_invitations (
    hash bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

-- Name: user_keys; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_keys (
    hash bytea NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    label text NOT NULL,
    used_at timestamp with time zone
);

-- Name: user_sessions; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_sessions (
    hash bytea NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    awaits_code boolean NOT NULL,
    totp_offer bytea,
    notice text,
    expires_at timestamp with time zone NOT NULL,
    is_proxied boolean DEFAULT false NOT NULL,
    draft bytea
);

-- Name: user_tries; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_tries (
    subject text NOT NULL COLLATE pg_catalog."C",
    count integer NOT NULL,
    resets_at timestamp with time zone NOT NULL
);

-- Name: user_uploads; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_uploads (
    session bytea NOT NULL,
    token text NOT NULL,
    name text NOT NULL,
    bytes bytea NOT NULL
);

-- Name: users; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.users (
    name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    is_disabled boolean DEFAULT false NOT NULL,
    password_hash text,
    password_expires_at timestamp with time zone,
    totp_secret bytea,
    totp_step bigint DEFAULT 0 NOT NULL,
    recovery_hashes bytea[] DEFAULT '{}'::bytea[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    signed_in_at timestamp with time zone,
    reviews text[] DEFAULT '{}'::text[] NOT NULL,
    CONSTRAINT users_role_check CHECK ((role = ANY (ARRAY['reviewer'::text, 'viewer'::text, 'operator'::text, 'admin'::text])))
);

-- Name: why; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.why AS
 SELECT i.id,
    i.machine,
    i.key,
    i.state,
    i.status,
    stepwell.why(i.*) AS why
   FROM stepwell.items i;

-- Name: work_orders; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.work_orders (
    pid text NOT NULL COLLATE pg_catalog."C",
    orders jsonb NOT NULL
);

-- Name: work_source; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.work_source (
    id text NOT NULL
);

-- Name: work_urls; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.work_urls (
    pid text NOT NULL COLLATE pg_catalog."C",
    url text NOT NULL
);

-- Name: worker_sentinels; Type: TABLE; Schema: stepwell; Owner: -

CREATE UNLOGGED TABLE stepwell.worker_sentinels (
    worker_id bigint NOT NULL
);

-- Name: workers_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.workers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: zenodo_records; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.zenodo_records (
    id text NOT NULL COLLATE pg_catalog."C",
    concept text NOT NULL COLLATE pg_catalog."C",
    is_last boolean NOT NULL,
    created timestamp with time zone NOT NULL,
    modified timestamp with time zone NOT NULL,
    doi text,
    doi_url text,
    title text,
    publication_date text,
    description text,
    access_right text,
    creators jsonb NOT NULL,
    keywords text[] NOT NULL,
    language text,
    license text,
    resource_type text,
    locations jsonb NOT NULL,
    dublin_core text,
    withdrawn_at timestamp with time zone,
    withdrawn_why text,
    seen_on date NOT NULL,
    changed_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    query text
);

-- Name: zenodo_current; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.zenodo_current AS
 SELECT r.id,
    r.concept,
    r.is_last,
    r.created,
    r.modified,
    r.doi,
    r.doi_url,
    r.title,
    r.publication_date,
    r.description,
    r.access_right,
    r.creators,
    r.keywords,
    r.language,
    r.license,
    r.resource_type,
    r.locations,
    r.dublin_core,
    r.withdrawn_at,
    r.withdrawn_why,
    r.seen_on,
    r.changed_at,
    r.query
   FROM stepwell.zenodo_records r
  WHERE (r.is_last AND (r.withdrawn_at IS NULL) AND (NOT (EXISTS ( SELECT
           FROM stepwell.zenodo_records newer
          WHERE ((newer.concept = r.concept) AND newer.is_last AND (newer.withdrawn_at IS NULL) AND (ROW(newer.modified, newer.created, newer.id) > ROW(r.modified, r.created, r.id)))))));

-- Name: zenodo_listings; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.zenodo_listings (
    day date NOT NULL,
    record_id text NOT NULL COLLATE pg_catalog."C"
);

-- Name: zenodo_site; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.zenodo_site (
    is_only boolean DEFAULT true NOT NULL,
    base_url text NOT NULL,
    CONSTRAINT zenodo_site_is_only_check CHECK (is_only)
);

-- Name: zenodo_validations; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.zenodo_validations (
    id bigint NOT NULL,
    day date NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    figures jsonb NOT NULL,
    broken text[] NOT NULL
);

-- Name: zenodo_validations_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.zenodo_validations ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.zenodo_validations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Data for Name: activity; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.activity VALUES
	('2027-01-04 14:27:00+00', 'specimen', 'compare', 4, 0, 0.029847536),
	('2027-01-04 14:27:00+00', 'specimen', 'publish', 4, 0, 0.031226912);

-- Data for Name: alerts; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: attachments; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.attachments VALUES
	(1, '\x7b226d61734c697374223a5b5d2c22666f7263654d61735363686564756c65223a66616c73652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e313a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a2242656c6c697320706572656e6e6973222c226477633a6c6f63616c697479223a2244756e6573227d7d2c226469676974616c4d656469614576656e7473223a5b7b226469676974616c4d65646961223a7b226f64733a61747472696275746573223a7b2261633a616363657373555249223a2268747470733a2f2f6578616d706c652e6f72672f482e312e6a7067222c226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b2264637465726d733a6c6963656e7365223a22434330227d7d7d5d7d'),
	(2, '\x7b226d61734c697374223a5b5d2c22666f7263654d61735363686564756c65223a66616c73652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e323a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a225175657263757320726f627572222c226477633a6c6f63616c697479223a224865617468227d7d2c226469676974616c4d656469614576656e7473223a5b7b226469676974616c4d65646961223a7b226f64733a61747472696275746573223a7b2261633a616363657373555249223a2268747470733a2f2f6578616d706c652e6f72672f482e322e6a7067222c226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b2264637465726d733a6c6963656e7365223a22434330227d7d7d5d7d'),
	(3, '\x7b226d61734c697374223a5b5d2c22666f7263654d61735363686564756c65223a66616c73652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e333a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a225572746963612064696f696361222c226477633a6c6f63616c697479223a2244696b65227d7d2c226469676974616c4d656469614576656e7473223a5b7b226469676974616c4d65646961223a7b226f64733a61747472696275746573223a7b2261633a616363657373555249223a2268747470733a2f2f6578616d706c652e6f72672f482e332e6a7067222c226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b2264637465726d733a6c6963656e7365223a224343204259227d7d7d5d7d'),
	(4, '\x7b226d61734c697374223a5b5d2c22666f7263654d61735363686564756c65223a66616c73652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e343a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a2253616c697820616c6261222c226477633a6c6f63616c697479223a2252697665722062616e6b227d7d2c226469676974616c4d656469614576656e7473223a5b5d7d'),
	(11, '\x7b226d61734c697374223a5b5d2c22666f7263654d61735363686564756c65223a66616c73652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e313a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a2242656c6c697320706572656e6e6973222c226477633a6c6f63616c697479223a2244756e6573227d7d2c226469676974616c4d656469614576656e7473223a5b7b226469676974616c4d65646961223a7b226f64733a61747472696275746573223a7b2261633a616363657373555249223a2268747470733a2f2f6578616d706c652e6f72672f482e312e6a7067222c226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b2264637465726d733a6c6963656e7365223a22434330227d7d7d5d7d'),
	(12, '\x7b226d61734c697374223a5b5d2c22666f7263654d61735363686564756c65223a66616c73652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e323a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a22517565726375732070657472616561222c226477633a6c6f63616c697479223a224865617468227d7d2c226469676974616c4d656469614576656e7473223a5b7b226469676974616c4d65646961223a7b226f64733a61747472696275746573223a7b2261633a616363657373555249223a2268747470733a2f2f6578616d706c652e6f72672f482e322e6a7067222c226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b2264637465726d733a6c6963656e7365223a22434330227d7d7d5d7d'),
	(13, '\x7b226d61734c697374223a5b5d2c22666f7263654d61735363686564756c65223a66616c73652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e333a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a225572746963612064696f696361222c226477633a6c6f63616c697479223a2244696b65227d7d2c226469676974616c4d656469614576656e7473223a5b7b226469676974616c4d65646961223a7b226f64733a61747472696275746573223a7b2261633a616363657373555249223a2268747470733a2f2f6578616d706c652e6f72672f482e332e6a7067222c226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b2264637465726d733a6c6963656e7365223a22434330227d7d7d5d7d'),
	(14, '\x7b226d61734c697374223a5b2267656f7265666572656e6365225d2c22666f7263654d61735363686564756c65223a747275652c226469676974616c53706563696d656e57726170706572223a7b226f64733a6e6f726d616c69736564506879736963616c53706563696d656e4944223a22482e343a68657262617269756d222c226f64733a61747472696275746573223a7b226f64733a736f7572636553797374656d4944223a2268747470733a2f2f68646c2e68616e646c652e6e65742f544553542f68657262617269756d227d2c226f64733a6f726967696e616c41747472696275746573223a7b226477633a736369656e74696669634e616d65223a2253616c697820616c6261222c226477633a6c6f63616c697479223a2252697665722062616e6b227d7d2c226469676974616c4d656469614576656e7473223a5b5d7d');

-- Data for Name: audit; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.audit OVERRIDING SYSTEM VALUE VALUES
	(1, '2027-01-04 14:27:18.474401+00', 'operator@host', 'added the admin keeper', NULL),
	(2, '2027-01-04 14:27:18.520915+00', 'operator@host', 'made the API key `key-1` for keeper', NULL),
	(3, '2027-01-04 14:27:18.848692+00', 'operator@host', 'paused work at persist', 'work'),
	(4, '2027-01-04 14:27:18.890592+00', 'operator@host', 'paused transfer at rename', 'transfer'),
	(5, '2027-01-04 14:27:18.93677+00', 'operator@host', 'paused specimen at publish', 'specimen'),
	(6, '2027-01-04 14:27:18.979971+00', 'operator@host', 'paused dossier_page at thumbnail', 'dossier_page');

-- Data for Name: awaited; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.awaited VALUES
	(15, 'dossier_document', 'harbour-haven-1001', false, true);

-- Data for Name: callbacks; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: checkpoints; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.checkpoints VALUES
	(10, 8, NULL, 'reading the objects');

-- Data for Name: departed; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossier_changes; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_changes OVERRIDING SYSTEM VALUE VALUES
	(10, 'harbour-haven-1001', '2027-01-04 14:27:19.869906+00'),
	(15, 'harbour-haven-1001', '2027-01-04 14:27:19.965507+00');

-- Data for Name: dossier_contents; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_contents VALUES
	('e8cc5e7a-0760-49bb-bcaa-b054528a8742', 'harbour-haven-1002', '1002-mail.txt', '7d5d7b7efa069b3c2b56ebbdc0ef35308c5a835aea4ebd6bedcb883442a64044', 55, 'text/plain', true, 1, true, '[]', '{}', '{}', NULL, false, true, '{"pictures, office and mail",UTF-8}'),
	('fa68ca2f-3ba9-4e51-ac43-e3bb8a1f3d42', 'harbour-haven-1001', '1001.pdf', '9b690ea3c1dc4ba9c1cb85213bd57915508c01a48a1df62eaea1dcc02c316aa5', 1107, 'application/pdf', true, 2, false, '[]', '{}', '{}', NULL, false, false, '{"pictures, office and mail",UTF-8}');

-- Data for Name: dossier_documents; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_documents VALUES
	('harbour-haven-1004', 'harbour', '{"id": "1004", "date": "2024-12-02", "name": "Verslag van het overleg", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": [], "judgement": "public", "refers_to": [], "suspended": true, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, 'document', NULL),
	('harbour-haven-1003', 'harbour', '{"id": "1003", "date": "2024-11-20", "name": "Offerte", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": ["5.1.1c"], "judgement": "not_public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, 'document', ' harbour haaf 1003 | harbourhaf 1003 | harbourhaven | haven | '),
	('harbour-haven-1005', 'harbour', '{"id": "1005", "date": "2024-12-09", "name": "Persbericht", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": [], "judgement": "already_public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, 'document', ' harbour haaf 1005 persbericht | harbourhaf 1005 persbericht | harbourhaven | haven | '),
	('harbour-haven-1001', 'harbour', '{"id": "1001", "date": "2024-11-04", "name": "Nota over het baggeren van de haven", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": ["5.1.2e"], "judgement": "partial_public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, 'document', ' harbour haaf 1001 nota over het bagger van de haaf | harbourhaf 1001 nota over het bagger van de haaf | baggeren | harbourhaven | haven | '),
	('harbour-haven-1002', 'harbour', '{"id": "1002", "date": "2024-11-12", "name": "Mail over de planning", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": [], "judgement": "public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, 'document', ' harbour haaf 1002 mail over de planning | harbourhaf 1002 mail over de planning | harbourhaven | haven | ');

-- Data for Name: dossier_events; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossier_files; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_files VALUES
	('harbour', '1001.pdf', 'stored', '', 'harbour-haven-1001', '9b690ea3c1dc4ba9c1cb85213bd57915508c01a48a1df62eaea1dcc02c316aa5'),
	('harbour', '1002-mail.txt', 'stored', '', 'harbour-haven-1002', '7d5d7b7efa069b3c2b56ebbdc0ef35308c5a835aea4ebd6bedcb883442a64044'),
	('harbour', '1003.txt', 'not_publishable', 'niet openbaar', 'harbour-haven-1003', NULL),
	('harbour', '1004.txt', 'not_publishable', 'suspended', 'harbour-haven-1004', NULL),
	('harbour', '1006.txt', 'unmatched', 'it fits no row; name it ID.pdf, or put a space between the ID and the rest', NULL, NULL);

-- Data for Name: dossier_pages; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_pages VALUES
	('e8cc5e7a-0760-49bb-bcaa-b054528a8742', 1, 'Het baggeren begint in maart, als de vergunning er is.', false, false, ' het bagger begint in maart als de vergun er is | baggeren | vergunning | '),
	('fa68ca2f-3ba9-4e51-ac43-e3bb8a1f3d42', 1, 'Nota over het baggeren van de haven

De vaargeul slibt dicht. Grote schepen kunnen alleen bij vloed

naar binnen, en dat kost de haven elk jaar meer.', false, false, ' nota over het bagger van de haaf de vaargeul slibt dicht groot scheep kun allen bij vloed naar bin en dat kost de haaf elk jaar meer | alleen | baggeren | binnen | grote | haven | kunnen | schepen | '),
	('fa68ca2f-3ba9-4e51-ac43-e3bb8a1f3d42', 2, 'Advies

In twee vergaderingen is besloten om de geul te verdiepen.

De opdracht gaat naar [5.1.2e].', false, false, ' advie in twee vergader is beslot om de geul te verdiep de opdracht gaat naar 5 1 2 e | advies | besloten | verdiepen | vergaderingen | ');

-- Data for Name: dossier_removed; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossier_search; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_search VALUES
	('f3564fc44e71', false, 0);

-- Data for Name: dossier_tallies; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_tallies VALUES
	(5, 0),
	(0, 1);

-- Data for Name: dossier_thumbnails; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossier_trash; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossiers; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossiers VALUES
	('harbour', 'harbour', '', '', NULL, NULL, ' harbour | ');

-- Data for Name: drops; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: history; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.history OVERRIDING SYSTEM VALUE VALUES
	(1, 1, '2027-01-04 14:27:18.621058+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(2, 2, '2027-01-04 14:27:18.621236+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(3, 3, '2027-01-04 14:27:18.62124+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(4, 4, '2027-01-04 14:27:18.621243+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(1, 5, '2027-01-04 14:27:18.723136+00', '00:00:00.029847', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:4127', NULL, NULL, NULL, NULL),
	(2, 6, '2027-01-04 14:27:18.723136+00', '00:00:00.029847', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:4127', NULL, NULL, NULL, NULL),
	(3, 7, '2027-01-04 14:27:18.723136+00', '00:00:00.029847', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:4127', NULL, NULL, NULL, NULL),
	(4, 8, '2027-01-04 14:27:18.723136+00', '00:00:00.029847', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:4127', NULL, NULL, NULL, NULL),
	(1, 9, '2027-01-04 14:27:18.76802+00', '00:00:00.031226', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:4127', NULL, NULL, NULL, NULL),
	(2, 10, '2027-01-04 14:27:18.76802+00', '00:00:00.031226', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:4127', NULL, NULL, NULL, NULL),
	(3, 11, '2027-01-04 14:27:18.76802+00', '00:00:00.031226', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:4127', NULL, NULL, NULL, NULL),
	(4, 12, '2027-01-04 14:27:18.76802+00', '00:00:00.031226', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:4127', NULL, NULL, NULL, NULL),
	(5, 13, '2027-01-04 14:27:19.07717+00', NULL, NULL, 'submitted', NULL, 'split', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(6, 14, '2027-01-04 14:27:19.177904+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(7, 15, '2027-01-04 14:27:19.177984+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(8, 16, '2027-01-04 14:27:19.177987+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(9, 17, '2027-01-04 14:27:19.17799+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(10, 18, '2027-01-04 14:27:19.26847+00', NULL, NULL, 'submitted', NULL, 'retrieve', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(11, 19, '2027-01-04 14:27:19.359828+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(12, 20, '2027-01-04 14:27:19.359892+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(13, 21, '2027-01-04 14:27:19.359894+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(14, 22, '2027-01-04 14:27:19.359896+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(15, 23, '2027-01-04 14:27:19.462159+00', NULL, NULL, 'submitted', NULL, 'compare', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(6, 24, '2027-01-04 14:27:19.703765+00', '00:00:00.019599', 1, 'succeeded', 'validate', 'screen', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(8, 25, '2027-01-04 14:27:19.722391+00', '00:00:00.019395', 1, 'succeeded', 'validate', 'screen', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(15, 26, '2027-01-04 14:27:19.722391+00', '00:00:00.026349', 1, 'succeeded', 'compare', 'apply', 'running', 'host:4247', 'first', NULL, NULL, NULL),
	(7, 27, '2027-01-04 14:27:19.722391+00', '00:00:00.034247', 1, 'succeeded', 'validate', 'screen', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(6, 28, '2027-01-04 14:27:19.727999+00', '00:00:00.003975', 1, 'succeeded', 'screen', 'close', 'running', 'host:4247', 'destroyed', NULL, NULL, NULL),
	(9, 29, '2027-01-04 14:27:19.727999+00', '00:00:00.041802', 1, 'succeeded', 'validate', 'screen', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(10, 30, '2027-01-04 14:27:19.727999+00', '00:00:00.04289', 1, 'succeeded', 'retrieve', 'admit', 'ready', 'host:4247', NULL, NULL, NULL, 'Copied 3 of 3 files, 0 of 0 MB; 0 bytes were there from an earlier attempt.'),
	(7, 31, '2027-01-04 14:27:19.738785+00', '00:00:00.0078', 1, 'succeeded', 'screen', 'model', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(8, 32, '2027-01-04 14:27:19.738785+00', '00:00:00.008139', 1, 'succeeded', 'screen', 'model', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(10, 34, '2027-01-04 14:27:19.749747+00', '00:00:00.000946', 1, 'succeeded', 'admit', 'unpack', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(9, 35, '2027-01-04 14:27:19.749747+00', '00:00:00.006093', 1, 'succeeded', 'screen', 'model', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(6, 36, '2027-01-04 14:27:19.749747+00', '00:00:00.006336', 1, 'succeeded', 'close', 'rejected', 'finished', 'host:4247', NULL, NULL, NULL, NULL),
	(5, 33, '2027-01-04 14:27:19.738583+00', '00:00:00.048541', 1, 'waited', 'split', 'split', 'waiting', 'host:4247', NULL, NULL, NULL, NULL),
	(7, 37, '2027-01-04 14:27:19.7556+00', '00:00:00.000484', 1, 'succeeded', 'model', 'crosswalk', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(8, 38, '2027-01-04 14:27:19.7556+00', '00:00:00.000401', 1, 'succeeded', 'model', 'crosswalk', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(17, 39, '2027-01-04 14:27:19.759561+00', NULL, NULL, 'submitted', NULL, 'scan', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(16, 40, '2027-01-04 14:27:19.759575+00', NULL, NULL, 'submitted', NULL, 'scan', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(18, 41, '2027-01-04 14:27:19.759582+00', NULL, NULL, 'submitted', NULL, 'scan', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(9, 42, '2027-01-04 14:27:19.759822+00', '00:00:00.000566', 1, 'succeeded', 'model', 'crosswalk', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(10, 43, '2027-01-04 14:27:19.759822+00', '00:00:00.000709', 1, 'succeeded', 'unpack', 'check', 'running', 'host:4247', 'skipped', NULL, NULL, NULL),
	(11, 44, '2027-01-04 14:27:19.76261+00', '00:00:00.070896', 1, 'succeeded', 'compare', 'unchanged', 'finished', 'host:4247', 'unchanged', NULL, NULL, NULL),
	(12, 45, '2027-01-04 14:27:19.76261+00', '00:00:00.070896', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(13, 46, '2027-01-04 14:27:19.76261+00', '00:00:00.070896', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(14, 47, '2027-01-04 14:27:19.76261+00', '00:00:00.070896', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(7, 48, '2027-01-04 14:27:19.765177+00', '00:00:00.00047', 1, 'succeeded', 'crosswalk', 'required', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(8, 49, '2027-01-04 14:27:19.765177+00', '00:00:00.000609', 1, 'succeeded', 'crosswalk', 'required', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(10, 50, '2027-01-04 14:27:19.778474+00', '00:00:00.000145', 1, 'succeeded', 'check', 'structure', 'running', 'host:4247', 'skipped', NULL, NULL, NULL),
	(9, 51, '2027-01-04 14:27:19.778474+00', '00:00:00.000542', 1, 'succeeded', 'crosswalk', 'required', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(7, 52, '2027-01-04 14:27:19.793919+00', '00:00:00.001323', 1, 'succeeded', 'required', 'membership', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(8, 53, '2027-01-04 14:27:19.793919+00', '00:00:00.001491', 1, 'succeeded', 'required', 'membership', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(9, 54, '2027-01-04 14:27:19.807824+00', '00:00:00.002608', 1, 'succeeded', 'required', 'membership', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(10, 55, '2027-01-04 14:27:19.807824+00', '00:00:00.014547', 1, 'succeeded', 'structure', 'attachments', 'running', 'host:4247', NULL, NULL, NULL, 'Set aside 0 files.'),
	(15, 56, '2027-01-04 14:27:19.797888+00', '00:00:00.064839', 1, 'succeeded', 'apply', 'sync', 'ready', 'host:4247', NULL, NULL, NULL, '5 new, 0 changed and 0 removed documents'),
	(10, 57, '2027-01-04 14:27:19.813745+00', '00:00:00.001345', 1, 'succeeded', 'attachments', 'uuids', 'running', 'host:4247', 'skipped', NULL, NULL, NULL),
	(7, 58, '2027-01-04 14:27:19.815338+00', '00:00:00.004914', 1, 'succeeded', 'membership', 'visibility', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(17, 59, '2027-01-04 14:27:19.815338+00', '00:00:00.021947', 1, 'succeeded', 'scan', 'review', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(8, 60, '2027-01-04 14:27:19.815338+00', '00:00:00.005055', 1, 'succeeded', 'membership', 'visibility', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(16, 61, '2027-01-04 14:27:19.815338+00', '00:00:00.020997', 1, 'errored', 'scan', 'scan', 'failed', 'host:4247', NULL, 'sh exited with 65', NULL, NULL),
	(9, 62, '2027-01-04 14:27:19.815338+00', '00:00:00.000291', 1, 'succeeded', 'membership', 'visibility', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(7, 63, '2027-01-04 14:27:19.817763+00', '00:00:00.000431', 1, 'succeeded', 'visibility', 'upload', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(17, 64, '2027-01-04 14:27:19.819307+00', '00:00:00.000009', 1, 'waited', 'review', 'review', 'waiting', 'host:4247', NULL, NULL, NULL, NULL),
	(10, 65, '2027-01-04 14:27:19.819307+00', '00:00:00.001699', 1, 'succeeded', 'uuids', 'checksums', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(9, 66, '2027-01-04 14:27:19.819307+00', '00:00:00.001366', 1, 'succeeded', 'visibility', 'upload', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(8, 67, '2027-01-04 14:27:19.819307+00', '00:00:00.000886', 1, 'succeeded', 'visibility', 'upload', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(7, 68, '2027-01-04 14:27:19.827942+00', '00:00:00.008533', 1, 'succeeded', 'upload', 'persist', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(21, 83, '2027-01-04 14:27:19.94114+00', '00:00:00.001128', 1, 'succeeded', 'read', 'metadata_only', 'finished', 'host:4247', 'metadata', NULL, NULL, NULL),
	(23, 84, '2027-01-04 14:27:19.94114+00', '00:00:00.002111', 1, 'succeeded', 'read', 'metadata_only', 'finished', 'host:4247', 'metadata', NULL, NULL, NULL),
	(10, 69, '2027-01-04 14:27:19.84724+00', '00:00:00.020031', 1, 'succeeded', 'checksums', 'verify', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(15, 76, '2027-01-04 14:27:19.91254+00', '00:00:00.048162', 1, 'succeeded', 'files', 'documents', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(9, 70, '2027-01-04 14:27:19.851812+00', '00:00:00.024032', 1, 'succeeded', 'upload', 'persist', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(10, 73, '2027-01-04 14:27:19.868138+00', '00:00:00.018475', 1, 'succeeded', 'verify', 'rename', 'ready', 'host:4247', NULL, NULL, NULL, 'Compared 2 checksums.'),
	(8, 71, '2027-01-04 14:27:19.854518+00', '00:00:00.027249', 1, 'succeeded', 'upload', 'persist', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(20, 85, '2027-01-04 14:27:19.96261+00', '00:00:00.029186', 1, 'succeeded', 'index', 'complete', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(15, 72, '2027-01-04 14:27:19.862586+00', '00:00:00.043252', 1, 'succeeded', 'sync', 'files', 'running', 'host:4247', NULL, NULL, NULL, NULL),
	(19, 74, '2027-01-04 14:27:19.87848+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(20, 75, '2027-01-04 14:27:19.901096+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(15, 77, '2027-01-04 14:27:19.91724+00', '00:00:00.003354', 1, 'waited', 'documents', 'documents', 'waiting', 'host:4247', NULL, NULL, NULL, NULL),
	(21, 78, '2027-01-04 14:27:19.92437+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(22, 79, '2027-01-04 14:27:19.924385+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(23, 80, '2027-01-04 14:27:19.924388+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(22, 82, '2027-01-04 14:27:19.93896+00', '00:00:00.000864', 1, 'succeeded', 'read', 'metadata_only', 'finished', 'host:4247', 'metadata', NULL, NULL, NULL),
	(20, 81, '2027-01-04 14:27:19.925161+00', '00:00:00.013339', 1, 'succeeded', 'read', 'index', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(24, 90, '2027-01-04 14:27:20.01245+00', '00:00:00.01422', 1, 'succeeded', 'text', 'thumbnail', 'ready', 'host:4247', 'sound', NULL, NULL, NULL),
	(25, 91, '2027-01-04 14:27:20.01245+00', '00:00:00.01422', 1, 'succeeded', 'text', 'thumbnail', 'ready', 'host:4247', 'sound', NULL, NULL, NULL),
	(20, 86, '2027-01-04 14:27:19.970193+00', '00:00:00.003723', 1, 'succeeded', 'complete', 'done', 'finished', 'host:4247', NULL, NULL, NULL, NULL),
	(19, 87, '2027-01-04 14:27:19.987319+00', '00:00:00.102816', 1, 'waited', 'read', 'read', 'waiting', 'host:4247', NULL, NULL, NULL, NULL),
	(24, 88, '2027-01-04 14:27:19.992789+00', NULL, NULL, 'submitted', NULL, 'text', 'ready', 'host:4247', NULL, NULL, NULL, NULL),
	(25, 89, '2027-01-04 14:27:19.992803+00', NULL, NULL, 'submitted', NULL, 'text', 'ready', 'host:4247', NULL, NULL, NULL, NULL);

-- Data for Name: incidents; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: installation; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.installation VALUES
	('06b08c68568e', NULL);

-- Data for Name: items; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.items OVERRIDING SYSTEM VALUE VALUES
	(1, 'specimen', '6643f497876ec-3e3e4d2a/H.1:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-04 14:27:18.613005+00', NULL, 'id:H.1:herbarium', NULL, '2027-01-04 14:27:18.613005+00', '2027-01-04 14:27:18.767965+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL, '2027-01-04 14:27:18.613005+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(2, 'specimen', '6643f49787713-88ab840a/H.2:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-04 14:27:18.613005+00', NULL, 'id:H.2:herbarium', NULL, '2027-01-04 14:27:18.613005+00', '2027-01-04 14:27:18.767965+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL, '2027-01-04 14:27:18.613005+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(3, 'specimen', '6643f49787716-cd900ac6/H.3:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-04 14:27:18.613005+00', NULL, 'id:H.3:herbarium', NULL, '2027-01-04 14:27:18.613005+00', '2027-01-04 14:27:18.767965+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL, '2027-01-04 14:27:18.613005+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(4, 'specimen', '6643f4978771e-71c34500/H.4:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-04 14:27:18.613005+00', NULL, 'id:H.4:herbarium', NULL, '2027-01-04 14:27:18.613005+00', '2027-01-04 14:27:18.767965+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL, '2027-01-04 14:27:18.613005+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(9, 'work', 'tide-table', 'persist', 'ready', NULL, '{"info": [], "path": "/DESK/bags/tide-table.zip", "files": ["tide-table_content.csv"], "model": "Document", "rules": "bcd72d7ea802", "staged": [], "target": "the folder repository", "embargo": null, "ignored": {}, "members": [], "skipped": [], "warnings": [], "validated": "d6270494d6b90792b7af7caaa038f23a", "attributes": {"title": ["An example tide table"]}, "visibility": "open", "fingerprint": "d6270494d6b90792b7af7caaa038f23a", "admin_set_id": "admin_set/default", "not_migrated": [], "collection_ids": ["maps"], "visibility_reason": "the group public may read it"}', 0, 0, '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, '2027-01-04 14:27:19.172484+00', '2027-01-04 14:27:19.851749+00', NULL, NULL, NULL, 'persist', 11, NULL, 0, 8, 585, '\x16c4d35b58787e3fb7797b565677bf8c', '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(5, 'box', '17', 'split', 'waiting', 'waiting for its children', '{}', 0, 0, NULL, NULL, NULL, NULL, '2027-01-04 14:27:19.070038+00', '2027-01-04 14:27:19.725902+00', 'children', '2027-01-04 14:27:19.725902+00', '{"late": null, "then": "done", "deadline": null}', 'split', 2, NULL, 0, 0, 2, NULL, '2027-01-04 14:27:19.070038+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(15, 'dossier', 'harbour', 'documents', 'waiting', 'waiting for its children', '{"stamp": "98f99a2526662fe6harbour", "twins": "", "folder": "/DESK/dossiers/harbour", "inventory": "productierapport.csv"}', 0, 0, NULL, NULL, NULL, NULL, '2027-01-04 14:27:19.457203+00', '2027-01-04 14:27:19.917175+00', 'children', '2027-01-04 14:27:19.917175+00', '{"late": null, "then": "summarise", "deadline": null}', 'documents', 7, NULL, 0, 4, 136, '\xbefaa358281551474e7b47349da46e6e', '2027-01-04 14:27:19.457203+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(6, 'work', 'deleted-draft', 'rejected', 'finished', 'it was deleted at the source', '{"path": "/DESK/bags/deleted-draft", "looks": null, "target": "the folder repository", "warnings": [], "validated": "66259b43a7cdb2f53bde3eaa05a625d1", "fingerprint": "66259b43a7cdb2f53bde3eaa05a625d1", "not_migrated": []}', 1, 0, '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, '2027-01-04 14:27:19.172484+00', '2027-01-04 14:27:19.749667+00', NULL, NULL, NULL, 'rejected', 4, NULL, 0, 3, 236, '\xe802cd9ac9faa721e8be7cb3f8d9a301', '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(11, 'specimen', '6643f4983c3e4-3cf07057/H.1:herbarium', 'unchanged', 'finished', NULL, '{}', 1, 0, '2027-01-04 14:27:19.353598+00', NULL, 'id:H.1:herbarium', NULL, '2027-01-04 14:27:19.353598+00', '2027-01-04 14:27:19.742649+00', NULL, NULL, NULL, 'unchanged', 3, NULL, 0, 1, 2, NULL, '2027-01-04 14:27:19.353598+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(12, 'specimen', '6643f4983c414-2f9d83cf/H.2:herbarium', 'publish', 'ready', NULL, '{"media": [], "verdict": "changed", "annotate": []}', 0, 0, '2027-01-04 14:27:19.353598+00', NULL, 'id:H.2:herbarium', NULL, '2027-01-04 14:27:19.353598+00', '2027-01-04 14:27:19.742649+00', NULL, NULL, NULL, 'publish', 3, NULL, 0, 1, 51, NULL, '2027-01-04 14:27:19.353598+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(13, 'specimen', '6643f4983c41d-a56566fd/H.3:herbarium', 'publish', 'ready', NULL, '{"media": [0], "verdict": "media_only", "annotate": []}', 0, 0, '2027-01-04 14:27:19.353598+00', NULL, 'id:H.3:herbarium', NULL, '2027-01-04 14:27:19.353598+00', '2027-01-04 14:27:19.742649+00', NULL, NULL, NULL, 'publish', 3, NULL, 0, 1, 55, NULL, '2027-01-04 14:27:19.353598+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(14, 'specimen', '6643f4983c42a-540df335/H.4:herbarium', 'publish', 'ready', NULL, '{"media": [], "verdict": "unchanged", "annotate": [{"id": "H.4:herbarium", "medium": null}]}', 0, 0, '2027-01-04 14:27:19.353598+00', NULL, 'id:H.4:herbarium', NULL, '2027-01-04 14:27:19.353598+00', '2027-01-04 14:27:19.742649+00', NULL, NULL, NULL, 'publish', 3, NULL, 0, 1, 92, NULL, '2027-01-04 14:27:19.353598+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(18, 'sheet', 'running', 'scan', 'running', NULL, '{}', 1, 0, '2027-01-04 14:27:19.725902+00', 5, NULL, NULL, '2027-01-04 14:27:19.725902+00', '2027-01-04 14:27:19.783201+00', NULL, NULL, NULL, 'scan', 1, 2, 0, 0, 2, NULL, '2027-01-04 14:27:19.725902+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(17, 'sheet', 'asking', 'review', 'waiting', 'waiting for a decision (keep)', '{}', 0, 0, NULL, 5, NULL, NULL, '2027-01-04 14:27:19.725902+00', '2027-01-04 14:27:19.819258+00', 'decision', '2027-01-04 14:27:19.819258+00', '{"late": null, "choices": {"keep": "done"}, "deadline": null}', 'review', 3, NULL, 0, 1, 2, NULL, '2027-01-04 14:27:19.725902+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(7, 'work', 'harbour-map', 'persist', 'ready', NULL, '{"info": [], "path": "/DESK/bags/harbour-map", "files": ["harbour-map_content.svg"], "model": "Image", "rules": "bcd72d7ea802", "staged": [], "target": "the folder repository", "embargo": null, "ignored": {}, "members": [], "skipped": [], "warnings": [], "validated": "385353b35262c4cda8167594d82301f2", "attributes": {"title": ["Map of an example harbour"], "subject": ["Harbours"], "date_created": ["1911"]}, "visibility": "open", "fingerprint": "385353b35262c4cda8167594d82301f2", "admin_set_id": "admin_set/default", "not_migrated": [], "collection_ids": ["maps"], "visibility_reason": "the group public may read it"}', 0, 0, '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, '2027-01-04 14:27:19.172484+00', '2027-01-04 14:27:19.82789+00', NULL, NULL, NULL, 'persist', 9, NULL, 0, 8, 635, '\x9dfcd9adf0044333e46a1a4de6c7c3b1', '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(16, 'sheet', 'failed', 'scan', 'failed', 'sh exited with 65', '{}', 1, 0, '2027-01-04 14:27:19.815272+00', 5, NULL, NULL, '2027-01-04 14:27:19.725902+00', '2027-01-04 14:27:19.815272+00', NULL, NULL, NULL, 'scan', 2, NULL, 0, 0, 2, NULL, '2027-01-04 14:27:19.725902+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(8, 'work', 'sealed-letter', 'persist', 'ready', NULL, '{"info": [], "path": "/DESK/bags/sealed-letter", "files": ["sealed-letter_content.txt"], "model": "Document", "rules": "bcd72d7ea802", "staged": [], "target": "the folder repository", "embargo": {"embargo_release_date": "2099-01-01", "visibility_after_embargo": "open", "visibility_during_embargo": "restricted"}, "ignored": {}, "members": [], "skipped": [], "warnings": [], "validated": "987148ba0dc31ff5ea4de2e1898cc690", "attributes": {"title": ["An example letter, under embargo"]}, "visibility": "embargo", "fingerprint": "987148ba0dc31ff5ea4de2e1898cc690", "admin_set_id": "admin_set/default", "not_migrated": [], "collection_ids": ["letters"], "visibility_reason": "it is embargoed until 2099-01-01"}', 0, 0, '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, '2027-01-04 14:27:19.172484+00', '2027-01-04 14:27:19.854454+00', NULL, NULL, NULL, 'persist', 10, NULL, 0, 8, 721, '\xe43fc732646126780a25e5a0b49a8ba5', '2027-01-04 14:27:19.172484+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(10, 'transfer', 'e0d5de33-ad68-5549-9cc8-8661521f0439', 'rename', 'ready', NULL, '{"name": "letters", "path": "/DESK/processing/currentlyProcessing/e0d5de33-ad68-5549-9cc8-8661521f0439/letters-e0d5de33-ad68-5549-9cc8-8661521f0439", "type": "standard", "user": "operator@host", "bytes": 93, "events": "/DESK/processing/currentlyProcessing/e0d5de33-ad68-5549-9cc8-8661521f0439/events.jsonl", "source": "8c41c25b-4b54-5510-be75-3f79bd46f3b8:letters", "objects": 2, "removed": 0, "set_aside": 0, "needs_approval": false, "processing_config": "default"}', 0, 0, '2027-01-04 14:27:19.261816+00', NULL, NULL, NULL, '2027-01-04 14:27:19.261816+00', '2027-01-04 14:27:19.86808+00', NULL, NULL, NULL, 'rename', 12, NULL, 0, 9, 488, '\x853eb4b2813b39a9d1e121b97f601c17', '2027-01-04 14:27:19.261816+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(22, 'dossier_document', 'harbour-haven-1004', 'metadata_only', 'finished', NULL, '{}', 1, 0, '2027-01-04 14:27:19.917175+00', 15, NULL, NULL, '2027-01-04 14:27:19.917175+00', '2027-01-04 14:27:19.938893+00', NULL, NULL, NULL, 'metadata_only', 2, NULL, 0, 1, 2, NULL, '2027-01-04 14:27:19.917175+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(21, 'dossier_document', 'harbour-haven-1003', 'metadata_only', 'finished', NULL, '{}', 1, 0, '2027-01-04 14:27:19.917175+00', 15, NULL, NULL, '2027-01-04 14:27:19.917175+00', '2027-01-04 14:27:19.941086+00', NULL, NULL, NULL, 'metadata_only', 2, NULL, 0, 1, 2, NULL, '2027-01-04 14:27:19.917175+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(23, 'dossier_document', 'harbour-haven-1005', 'metadata_only', 'finished', NULL, '{}', 1, 0, '2027-01-04 14:27:19.917175+00', 15, NULL, NULL, '2027-01-04 14:27:19.917175+00', '2027-01-04 14:27:19.941086+00', NULL, NULL, NULL, 'metadata_only', 2, NULL, 0, 1, 2, NULL, '2027-01-04 14:27:19.917175+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(20, 'dossier_document', 'harbour-haven-1002', 'done', 'finished', NULL, '{"content": "e8cc5e7a-0760-49bb-bcaa-b054528a8742", "indexed_at": "2027-01-04T14:27:19.942047Z", "media_type": "text/plain"}', 1, 0, '2027-01-04 14:27:19.890807+00', 15, NULL, NULL, '2027-01-04 14:27:19.890807+00', '2027-01-04 14:27:19.966977+00', NULL, NULL, NULL, 'done', 5, NULL, 0, 3, 124, '\x4416095407e01ab9cd8fc8c4bff19af8', '2027-01-04 14:27:19.890807+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(19, 'dossier_document', 'harbour-haven-1001', 'read', 'waiting', 'waiting for its children', '{"content": "fa68ca2f-3ba9-4e51-ac43-e3bb8a1f3d42", "media_type": "application/pdf"}', 0, 0, NULL, 15, NULL, NULL, '2027-01-04 14:27:19.869906+00', '2027-01-04 14:27:19.985529+00', 'children', '2027-01-04 14:27:19.985529+00', '{"late": null, "then": "index", "deadline": null, "despite_failures": true}', 'read', 2, NULL, 0, 0, 84, '\x36ebd55b8a67ff58c638479f6f303f7e', '2027-01-04 14:27:19.869906+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(24, 'dossier_page', 'harbour-haven-1001/1', 'thumbnail', 'ready', NULL, '{"page": 1, "content": "fa68ca2f-3ba9-4e51-ac43-e3bb8a1f3d42"}', 0, 0, '2027-01-04 14:27:19.985529+00', 19, NULL, NULL, '2027-01-04 14:27:19.985529+00', '2027-01-04 14:27:20.010751+00', NULL, NULL, NULL, 'thumbnail', 2, NULL, 0, 1, 62, '\xb65a81179f3c806fc709e0d5406923f1', '2027-01-04 14:27:19.985529+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL),
	(25, 'dossier_page', 'harbour-haven-1001/2', 'thumbnail', 'ready', NULL, '{"page": 2, "content": "fa68ca2f-3ba9-4e51-ac43-e3bb8a1f3d42"}', 0, 0, '2027-01-04 14:27:19.985529+00', 19, NULL, NULL, '2027-01-04 14:27:19.985529+00', '2027-01-04 14:27:20.010751+00', NULL, NULL, NULL, 'thumbnail', 2, NULL, 0, 1, 62, '\xf319a8e5113025e0f8987e9fb8dfce56', '2027-01-04 14:27:19.985529+00', NULL, NULL, NULL, false, NULL, NULL, 0, NULL);

-- Data for Name: locks; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.locks VALUES
	('specimen.publish', '{1,2,3,4}', '{4,4,4,4}');

-- Data for Name: log_pieces; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: machines; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.machines VALUES
	('box', '{split}', '{done}', true, '{"split": {"on": {}, "next": "done", "rank": 0, "names": ["split"]}}', '{b60307f7738ffff0}', false),
	('dossier_publication', '{publish,sync}', '{done}', true, '{"sync": {"on": {}, "next": "done", "rank": 1, "names": ["sync"]}, "publish": {"on": {}, "next": "sync", "rank": 0, "names": ["publish"]}}', '{0b5939476987aaec}', false),
	('dossier', '{compare,review,apply,sync,files,documents,summarise}', '{done,rejected}', true, '{"sync": {"on": {}, "next": "files", "rank": 4, "names": ["sync"]}, "apply": {"on": {}, "next": "sync", "rank": 3, "names": ["apply"]}, "files": {"on": {}, "next": "documents", "rank": 5, "names": ["files"]}, "review": {"on": {"reject": "rejected"}, "next": "apply", "rank": 1, "names": ["review"]}, "compare": {"on": {"first": "apply", "unchanged": "apply"}, "next": "review", "rank": 0, "names": ["compare"]}, "documents": {"on": {}, "next": "summarise", "rank": 6, "names": ["documents"]}, "summarise": {"on": {}, "next": "done", "rank": 7, "names": ["summarise"]}}', '{ad66ed1026a6df95}', false),
	('dossier_document', '{read,convert,index,complete}', '{done,metadata_only}', true, '{"read": {"on": {"other": "convert", "metadata": "metadata_only"}, "next": "index", "rank": 0, "names": ["read"]}, "index": {"on": {}, "next": "complete", "rank": 2, "names": ["index"]}, "convert": {"on": {"metadata": "metadata_only"}, "next": "index", "rank": 1, "names": ["convert"], "concurrency": 4}, "complete": {"on": {"again": "index", "metadata": "metadata_only"}, "next": "done", "rank": 3, "names": ["complete"]}}', '{abe39a7b455d694a}', false),
	('dossier_page', '{text,ocr,thumbnail}', '{done}', true, '{"ocr": {"on": {}, "next": "thumbnail", "rank": 1, "names": ["ocr"], "concurrency": 8}, "text": {"on": {"sound": "thumbnail"}, "next": "ocr", "rank": 0, "names": ["text"]}, "thumbnail": {"on": {}, "next": "done", "rank": 2, "names": ["thumbnail"]}}', '{a9b5900168bf0590}', false),
	('dossier_sync', '{sync}', '{done}', true, '{"sync": {"on": {}, "next": "done", "rank": 0, "names": ["sync"]}}', '{c58e8959ac634244}', false),
	('sheet', '{scan,review}', '{done}', true, '{"scan": {"on": {}, "next": "review", "rank": 0, "names": ["scan"]}, "review": {"on": {}, "next": "done", "rank": 1, "names": ["review"], "choices": {"keep": "done"}}}', '{340eff2e0dd54967}', false),
	('specimen', '{compare,publish}', '{forwarded,unchanged,superseded}', false, '{"compare": {"on": {"unchanged": "unchanged", "superseded": "superseded"}, "next": "publish", "rank": 0, "names": ["compare"]}, "publish": {"on": {"unchanged": "unchanged", "superseded": "superseded"}, "next": "forwarded", "rank": 1, "names": ["publish"]}}', '{e611c6ce4680d285}', false),
	('transfer', '{retrieve,settle,approve,admit,unpack,check,structure,attachments,uuids,checksums,verify,rename,scan,identify,mets,create_sip,backlog,clean,reject}', '{done,backlogged,rejected}', true, '{"mets": {"on": {"backlog": "backlog"}, "next": "create_sip", "rank": 16, "names": ["mets"]}, "scan": {"on": {}, "next": "identify", "rank": 14, "names": ["scan"], "concurrency": 2}, "admit": {"on": {}, "next": "unpack", "rank": 5, "names": ["admit"]}, "check": {"on": {}, "next": "structure", "rank": 7, "names": ["check"]}, "clean": {"on": {}, "next": "backlogged", "rank": 18, "names": ["clean"]}, "uuids": {"on": {}, "next": "checksums", "rank": 10, "names": ["uuids"]}, "reject": {"on": {}, "next": "rejected", "rank": 3, "names": ["reject"]}, "rename": {"on": {}, "next": "scan", "rank": 13, "names": ["rename"]}, "settle": {"on": {"gone": "rejected"}, "next": "approve", "rank": 1, "names": ["settle"]}, "unpack": {"on": {}, "next": "check", "rank": 6, "names": ["unpack"]}, "verify": {"on": {}, "next": "rename", "rank": 12, "names": ["verify"]}, "approve": {"on": {"reject": "reject"}, "next": "admit", "rank": 2, "names": ["approve"], "choices": {"reject": "reject", "approve": "admit"}}, "backlog": {"on": {}, "next": "clean", "rank": 17, "names": ["backlog"]}, "identify": {"on": {}, "next": "mets", "rank": 15, "names": ["identify"]}, "retrieve": {"on": {"ask": "approve", "dropped": "settle"}, "next": "admit", "rank": 0, "names": ["retrieve"], "title": ["name", "accession"], "concurrency": 4}, "checksums": {"on": {}, "next": "verify", "rank": 11, "names": ["checksums"]}, "structure": {"on": {}, "next": "attachments", "rank": 8, "names": ["structure"]}, "create_sip": {"on": {}, "next": "done", "rank": 20, "names": ["create_sip"]}, "attachments": {"on": {}, "next": "uuids", "rank": 9, "names": ["attachments"]}}', '{c4f1edd14edf07a4}', false),
	('transfer_check', '{check}', '{sound,mended}', true, '{"check": {"on": {"mended": "mended"}, "next": "sound", "rank": 0, "names": ["check"], "title": ["name"], "concurrency": 2}, "mended": {"alert": true}}', '{6d0457e4e7ab8b48}', false),
	('transfer_ingest', '{store,clean}', '{done}', true, '{"clean": {"on": {}, "next": "done", "rank": 1, "names": ["clean"]}, "store": {"on": {}, "next": "clean", "rank": 0, "names": ["store"], "title": ["name", "accession"]}}', '{3e7cc4135810cfcb}', false),
	('transfer_round', '{choose}', '{done}', true, '{"choose": {"on": {}, "next": "done", "rank": 0, "names": ["choose"]}}', '{cbbee9283a078e72}', false),
	('zenodo', '{catch_up,list,recheck,load,validate}', '{done}', true, '{"list": {"on": {}, "next": "recheck", "rank": 1, "names": ["list"], "concurrency": 1}, "load": {"on": {}, "next": "validate", "rank": 3, "names": ["load"], "concurrency": 1}, "recheck": {"on": {}, "next": "load", "rank": 2, "names": ["recheck"], "concurrency": 1}, "catch_up": {"on": {}, "next": "list", "rank": 0, "names": ["catch_up"]}, "validate": {"on": {}, "next": "done", "rank": 4, "names": ["validate"], "concurrency": 1}}', '{d1827e9ca2c03954}', false),
	('work', '{validate,screen,model,crosswalk,required,membership,visibility,upload,persist,recreate,children,link,verify,close}', '{done,rejected}', true, '{"link": {"on": {"destroyed": "close", "elsewhere": "upload"}, "next": "verify", "rank": 11, "names": ["link"]}, "close": {"on": {"living": "screen"}, "next": "rejected", "rank": 13, "names": ["close"]}, "model": {"on": {}, "next": "crosswalk", "rank": 2, "names": ["model"]}, "screen": {"on": {"destroyed": "close"}, "next": "model", "rank": 1, "names": ["screen"]}, "upload": {"on": {"destroyed": "close"}, "next": "persist", "rank": 7, "names": ["upload"]}, "verify": {"on": {"again": "verify", "relink": "children", "destroyed": "close", "elsewhere": "upload"}, "next": "done", "rank": 12, "names": ["verify"]}, "persist": {"on": {"create": "recreate", "single": "verify", "destroyed": "close", "look_again": "persist"}, "next": "children", "rank": 8, "names": ["persist"]}, "children": {"on": {"again": "children"}, "next": "link", "rank": 10, "names": ["children"]}, "recreate": {"on": {}, "next": "upload", "rank": 9, "names": ["recreate"]}, "required": {"on": {}, "next": "membership", "rank": 4, "names": ["required"]}, "validate": {"on": {}, "next": "screen", "rank": 0, "names": ["validate"]}, "crosswalk": {"on": {}, "next": "required", "rank": 3, "names": ["crosswalk"]}, "membership": {"on": {}, "next": "visibility", "rank": 5, "names": ["membership"]}, "visibility": {"on": {}, "next": "upload", "rank": 6, "names": ["visibility"]}}', '{1398cf7937931c80}', false),
	('zenodo_graph', '{load}', '{done}', true, '{"load": {"on": {}, "next": "done", "rank": 0, "names": ["load"]}}', '{4498178800fdb8c5}', false),
	('zenodo_record', '{fetch,load}', '{done}', true, '{"load": {"on": {}, "next": "done", "rank": 1, "names": ["load"]}, "fetch": {"on": {}, "next": "load", "rank": 0, "names": ["fetch"], "concurrency": 4}}', '{a1ba4042e77354ca}', false);

-- Data for Name: migrations_dossier; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_dossier VALUES
	(1, 'dossiers', '2027-01-04 14:27:18.09907+00', true, '\x422dcecf9744f40be327ba61553fed6795c3e0063a206d5e18bf84f5e0676106aa7e883f21aedacfe29db15363a4ccc5', 33419274),
	(2, 'replica identity', '2027-01-04 14:27:18.09907+00', true, '\x5782d1251d0198adbab42b02c55f587eb23434f9b7d9d05dd8efc8c5cc439fafb3fa1f93b67d5de3a31c63fba0a3f997', 489490),
	(3, 'inspections', '2027-01-04 14:27:18.09907+00', true, '\xda7169edc718d4de716a097252af38e5b4aec07edfc6a38bd852ce93ef536f5c4ffffff4b17b210ad6b45b4c1dd7d8bf', 12710668),
	(4, 'publication', '2027-01-04 14:27:18.09907+00', true, '\xa1d20e8b5443d538693ceaa376bd90e6c34a587fc82df6afa20ee30590a10261f4d87f150611395073ff7215ed1da114', 5281077);

-- Data for Name: migrations_engine; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_engine VALUES
	(1, 'tables', '2027-01-04 14:27:18.09907+00', true, '\xe6d4f0c1f9656004057e233bed6ab161247beef7c45c99cce1214fd6ae2779a843b1699422e0e40023506cc3582c3852', 32018185),
	(2, 'terms', '2027-01-04 14:27:18.09907+00', true, '\x96360d8e474e7362992a169b87f7e56495d1e4283778b0ac130fc4ec27dabe47cd2d804dfc95ce8d87e7d9a6ecfa4dd6', 3153634),
	(3, 'rules', '2027-01-04 14:27:18.09907+00', true, '\xd9b105eb191edc7e8b21e3b73f2404033714a1a4cee01386629f685c569746219d4e6ada5227c84fde28bbec9fdc05d0', 3435474),
	(4, 'claim settle', '2027-01-04 14:27:18.09907+00', true, '\x09820a5c9f5003717cff483b92a0c9b44f70127189f3868d7e6349088073561878993cff3320129b911d7efb2f977b84', 2008011),
	(5, 'waits', '2027-01-04 14:27:18.09907+00', true, '\xbb4d20e2769009bd1ee62ab323deb908ed8f2b39359bc5c3ed81a891ea3c370beb9ecf3d065a95cf76a0040349f261e8', 1463162),
	(6, 'liveness', '2027-01-04 14:27:18.09907+00', true, '\x4ba17772d273f0436e41606ab6f3b14e62ad2d4c5358087362db812008132cd1fd6bdbe872242378832d6f469219740e', 805892),
	(7, 'why', '2027-01-04 14:27:18.09907+00', true, '\xdee4ed052711752ab308a204f56d27b9bb0d590a109e1734270e7c8c23a2ff262f6b61e1f0f71df7227ca5bbe9b27bbe', 2521871),
	(8, 'renames', '2027-01-04 14:27:18.09907+00', true, '\x25dbbd43e78a3068338b0e2240a1a9ec9a34c1c5ba3cb577346d362beb1afde851e212a010bb62aceef2059b3d95b9a0', 471212),
	(9, 'unattended', '2027-01-04 14:27:18.09907+00', true, '\xb7ca1077765f68719b2225cda196cd6205d1b87893b6371d41ae9c8731bef562fe614e3edeb5ec9918a26f248cb091a6', 7844970),
	(10, 'counts', '2027-01-04 14:27:18.09907+00', true, '\x10de0c561d58c1ac2359deed8bd620e4eb054d034256589b2e270e32d1d9b862c4f468a239b97e622ceda37581a3e8a8', 902716),
	(11, 'accounts', '2027-01-04 14:27:18.09907+00', true, '\x04c640eb83ebbdc49ff7c1514db97e8df5819fccdbe0948959660be4b4bbf588008662a6866d3f79969b9ca838ad9dad', 9730433),
	(12, 'revisions', '2027-01-04 14:27:18.09907+00', true, '\x8410b4d8e989689137869ff5c3a7cf98cf7d7611520c7689e6fd132f0d03411f54cb379f28937048e503a78b393af9d3', 2578897),
	(13, 'safe defaults', '2027-01-04 14:27:18.09907+00', true, '\x0671330f240e1c092dd427b6cd2dd29abea65307989e27dd96715058304166352ffd0acf5ff2cfc441da70fb25cade76', 7945370),
	(14, 'troubles', '2027-01-04 14:27:18.09907+00', true, '\x5a1f4b3c5f6028ab4be277f342e484dd75333fb1c942c5d0a2124cc82bb01c023c6addc836392e504271e89720afa712', 10330223),
	(15, 'restricted log', '2027-01-04 14:27:18.09907+00', true, '\x35e3abc1cd66ff4f6e188104a4b16f9a79db8baaf3c08afd139c8905ce204f43134a5df88c6e71a734c773ae23274672', 475890),
	(16, 'settle extras', '2027-01-04 14:27:18.09907+00', true, '\x813ac4493b2b4e6982770ded7ac1fec547cefa38a661fdfb7924577fc3fe7ab6181d7fe91d020a490ffcaae71a466518', 256933),
	(17, 'bulk', '2027-01-04 14:27:18.09907+00', true, '\xe88b9253f45e089410f5b9f8ec103f4eee57651d6a69969e2940919738e97d1b6e06ca957c03d4185957bd6034189214', 318846),
	(18, 'decisions and ticks', '2027-01-04 14:27:18.09907+00', true, '\xd9ce610f3ad979d973b9bce856b9d27d3924338c39068a917b50220f45bc7deac0da9d69a60a8d21301311960939dce0', 2802104),
	(19, 'workflows', '2027-01-04 14:27:18.09907+00', true, '\xd7948ebe700489d19256afbe300ce41cccda0759b285e0ed4686c8c55e24533c3a79c05b2e95d0d597475efe1760d8cd', 9527096),
	(20, 'colleagues', '2027-01-04 14:27:18.09907+00', true, '\x777014ace134d6a65b0737a6a6f18e2e964ad679032c85dbd9014cba9c629a350d190567f828a4263986b547aa6f5f4d', 10651516);

-- Data for Name: migrations_specimen; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_specimen VALUES
	(1, 'sent', '2027-01-04 14:27:18.09907+00', true, '\xd3d9224ab11b0ec142a4c21511b6d29c69e74315df50176d951065ddb054901d31b91b66c6abcb4e15b128030cd64858', 11575084),
	(2, 'replica identity', '2027-01-04 14:27:18.09907+00', true, '\x5505a9272d136f13f9601af8999f390d0a7edbca4b6f8f7565564bbb33c7c546066e5cb3eef57f035128c67f1b22a79d', 810649),
	(3, 'media and appends', '2027-01-04 14:27:18.09907+00', true, '\x61eff769bce76e5f5f06569df46a49bc67ac6ac23eeffcc7ac27713ed46ba4ec30c55637e23034a4c979b421d26e18a1', 4591698);

-- Data for Name: migrations_transfer; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_transfer VALUES
	(1, 'requests', '2027-01-04 14:27:18.09907+00', true, '\x6b05470b7e4e14d77b135d4c4fde4798f98654e5a6e36d5a261a40f41266da48cfb5f2c183f70e8040a9aa9ccc8ef8fd', 6233888),
	(2, 'packages', '2027-01-04 14:27:18.09907+00', true, '\x448e0816d55623ff5f9a452933080478381d36cb01c22c36b662e8680481d8764ace0e2d7043eece96ab69866a2699ff', 9906055);

-- Data for Name: migrations_work; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_work VALUES
	(1, 'works', '2027-01-04 14:27:18.09907+00', true, '\x5c5cf34bbbf4c6b35f8f9b5cd7a69b7cfb6e5f45cbe75b49c19dd78b1d5172496d4111cfb238de0a920e5e0e4dd3b4ef', 4599580),
	(2, 'secrets and rejections', '2027-01-04 14:27:18.09907+00', true, '\x09dd9e431da7199ae837830698cff3eb6a5dcfa5913c2920ef1434951b7d5576aa4d17f99a3c0ee91fb6a97a0661779b', 8318848),
	(3, 'orders', '2027-01-04 14:27:18.09907+00', true, '\x968f6cc5f662be420c97ef24c57194404c08e38232a1dd36529951d92edab92dadf08378fb6ccc94f7a92e86d4412083', 4329778);

-- Data for Name: migrations_zenodo; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_zenodo VALUES
	(1, 'records', '2027-01-04 14:27:18.09907+00', true, '\xc085179460b105052baca148b2a872eee63cd922225f561e152291e8d36983f9eee4d791931ec10bf0c9882e437ce5bd', 12387330),
	(2, 'site and query', '2027-01-04 14:27:18.09907+00', true, '\xd76f7c6ebb7df1052b2c8552d8964ca6e86a4073585c9bd07a2ce59f65476fdea85b9da3ac81c4be6991a40012079c2d', 4158758),
	(3, 'any repository', '2027-01-04 14:27:18.09907+00', true, '\xa2d1219b8b476a8ab7cce56947733db9194868492c11329f0c469c000bd86feadb00c1cadec9403b5f55bb2c080a9e50', 18551949);

-- Data for Name: misses; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: nudges; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: pauses; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.pauses VALUES
	('work', 'persist', NULL, 'operator@host', '2027-01-04 14:27:18.848692+00', false, 1),
	('transfer', 'rename', NULL, 'operator@host', '2027-01-04 14:27:18.890592+00', false, 2),
	('specimen', 'publish', NULL, 'operator@host', '2027-01-04 14:27:18.93677+00', false, 3),
	('dossier_page', 'thumbnail', NULL, 'operator@host', '2027-01-04 14:27:18.979971+00', false, 4);

-- Data for Name: pings; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: rates; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: revisions; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.revisions VALUES
	('engine', 6, 5, '0.2.0'),
	('dossier', 2, 2, '0.2.0'),
	('specimen', 1, 1, '0.2.0'),
	('work', 3, 1, '0.2.0'),
	('zenodo', 2, 2, '0.2.0');

-- Data for Name: runs; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: schedules; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.schedules VALUES
	('transfer_round', '', '0 3 * * *', 'UTC', '2027-01-04 14:27:18.439676+00', NULL, NULL, NULL, NULL, 0, NULL);

-- Data for Name: shares; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: specimen_appends; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: specimen_consumer; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_consumer VALUES
	(0, '-infinity');

-- Data for Name: specimen_counts; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_counts VALUES
	('2027-01-04', 'https://hdl.handle.net/TEST/herbarium', 'new', 4),
	('2027-01-04', 'https://hdl.handle.net/TEST/herbarium', 'changed', 1),
	('2027-01-04', 'https://hdl.handle.net/TEST/herbarium', 'media_only', 1),
	('2027-01-04', 'https://hdl.handle.net/TEST/herbarium', 'unchanged', 2);

-- Data for Name: specimen_media; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_media VALUES
	('\x3b617de7c00db9474e45d86f5dbbec6d', 11, '\xbc934ced40533bc18af32d75c5f26703', '\xbc934ced40533bc18af32d75c5f26703'),
	('\x1d04d0af1044a076eff7d35b6a54bf28', 13, '\x0c77688043201adb881a5d231c115894', '\x0c77688043201adb881a5d231c115894'),
	('\x6683bdc7a87db8bb046104ad5d33e791', 12, '\x96994ef9b4c9e467fbed13b90e83ebc5', '\x96994ef9b4c9e467fbed13b90e83ebc5');

-- Data for Name: specimen_messages; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_messages VALUES
	('\xa0469bc36bded206692268c0036b8c46', '\x7e101bfa56bf4076091fa0d680e32d70', 1, '06b08c68568e-1-1-1a2e118f3d5', 4, '2027-01-04 14:27:18.762178+00'),
	('\xcb608af7aad26a5d538645f187370bc8', '\xd84a1f0c4cd772d48b6c1c0c45293afd', 2, '06b08c68568e-2-1-1a2e118f3d5', 4, '2027-01-04 14:27:18.762178+00'),
	('\x6e6c577ade11d588d07dd5426bea00c6', '\x6ec46526fa386140117f7fb44a515a93', 3, '06b08c68568e-3-1-1a2e118f3d5', 4, '2027-01-04 14:27:18.762178+00'),
	('\xbe77f3412d261209e45f332f520c1aca', '\x512472c03b05314f77b3cdeb2a265af8', 4, '06b08c68568e-4-1-1a2e118f3d5', 4, '2027-01-04 14:27:18.762178+00');

-- Data for Name: specimen_resends; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: specimen_sent; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_sent VALUES
	('\xa0469bc36bded206692268c0036b8c46', 1, true, '{"media": ["bc934ced40533bc18af32d75c5f26703"], "offered": {}, "specimen": "0d8ea11a5000ec6636612e9355bcc8d1", "whole_item_id": 1}'),
	('\xbe77f3412d261209e45f332f520c1aca', 4, true, '{"media": [], "offered": {}, "specimen": "326e591a8e686de04a763e4f5dba5e2d", "whole_item_id": 4}'),
	('\x6e6c577ade11d588d07dd5426bea00c6', 13, false, '{"media": ["0c77688043201adb881a5d231c115894"], "offered": {}, "specimen": "85c09d164ddc8ae65f9ec2fda0bcb404", "whole_item_id": 3}'),
	('\xcb608af7aad26a5d538645f187370bc8', 12, false, '{"media": ["96994ef9b4c9e467fbed13b90e83ebc5"], "offered": {}, "specimen": "d41aa9d3ce0be40718af95c20d3e3529", "whole_item_id": 12}');

-- Data for Name: tallies; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.tallies VALUES
	('specimen', 'compare', 'waiting', 4),
	('specimen', 'compare', 'waiting', -4),
	('specimen', 'compare', 'ready', 4),
	('specimen', 'compare', 'ready', -4),
	('specimen', 'publish', 'ready', 4),
	('specimen', 'publish', 'ready', -4),
	('specimen', 'forwarded', 'finished', 4),
	('box', 'split', 'ready', 1),
	('work', 'validate', 'ready', 4),
	('transfer', 'retrieve', 'ready', 1),
	('specimen', 'compare', 'waiting', 4),
	('dossier', 'compare', 'ready', 1),
	('specimen', 'compare', 'waiting', -4),
	('specimen', 'compare', 'ready', 4),
	('work', 'validate', 'ready', -1),
	('work', 'screen', 'ready', 1),
	('dossier', 'compare', 'ready', -1),
	('dossier', 'apply', 'ready', 1),
	('work', 'validate', 'ready', -2),
	('work', 'screen', 'ready', 2),
	('transfer', 'retrieve', 'ready', -1),
	('transfer', 'admit', 'ready', 1),
	('work', 'screen', 'ready', -1),
	('work', 'close', 'ready', 1),
	('work', 'validate', 'ready', -1),
	('work', 'screen', 'ready', 1),
	('work', 'screen', 'ready', -2),
	('work', 'model', 'ready', 2),
	('box', 'split', 'ready', -1),
	('box', 'split', 'waiting', 1),
	('work', 'close', 'ready', -1),
	('work', 'rejected', 'finished', 1),
	('transfer', 'admit', 'ready', -1),
	('transfer', 'unpack', 'ready', 1),
	('work', 'screen', 'ready', -1),
	('work', 'model', 'ready', 1),
	('work', 'model', 'ready', -2),
	('work', 'crosswalk', 'ready', 2),
	('transfer', 'unpack', 'ready', -1),
	('transfer', 'check', 'ready', 1),
	('work', 'model', 'ready', -1),
	('work', 'crosswalk', 'ready', 1),
	('sheet', 'scan', 'ready', 3),
	('specimen', 'compare', 'ready', -1),
	('specimen', 'unchanged', 'finished', 1),
	('specimen', 'compare', 'ready', -3),
	('specimen', 'publish', 'ready', 3),
	('work', 'crosswalk', 'ready', -2),
	('work', 'required', 'ready', 2),
	('transfer', 'check', 'ready', -1),
	('transfer', 'structure', 'ready', 1),
	('work', 'crosswalk', 'ready', -1),
	('work', 'required', 'ready', 1),
	('work', 'required', 'ready', -2),
	('work', 'membership', 'ready', 2),
	('dossier', 'apply', 'ready', -1),
	('dossier', 'sync', 'ready', 1),
	('transfer', 'structure', 'ready', -1),
	('transfer', 'attachments', 'ready', 1),
	('work', 'required', 'ready', -1),
	('work', 'membership', 'ready', 1),
	('transfer', 'attachments', 'ready', -1),
	('transfer', 'uuids', 'ready', 1),
	('work', 'membership', 'ready', -3),
	('work', 'visibility', 'ready', 3),
	('sheet', 'scan', 'ready', -1),
	('sheet', 'review', 'ready', 1),
	('sheet', 'scan', 'ready', -1),
	('sheet', 'scan', 'failed', 1),
	('work', 'visibility', 'ready', -1),
	('work', 'upload', 'ready', 1),
	('transfer', 'uuids', 'ready', -1),
	('transfer', 'checksums', 'ready', 1),
	('work', 'visibility', 'ready', -2),
	('work', 'upload', 'ready', 2),
	('sheet', 'review', 'ready', -1),
	('sheet', 'review', 'waiting', 1),
	('work', 'upload', 'ready', -1),
	('work', 'persist', 'ready', 1),
	('transfer', 'checksums', 'ready', -1),
	('transfer', 'verify', 'ready', 1),
	('work', 'upload', 'ready', -1),
	('work', 'persist', 'ready', 1),
	('work', 'upload', 'ready', -1),
	('work', 'persist', 'ready', 1),
	('dossier', 'sync', 'ready', -1),
	('dossier', 'files', 'ready', 1),
	('transfer', 'verify', 'ready', -1),
	('transfer', 'rename', 'ready', 1),
	('dossier_document', 'read', 'ready', 1),
	('dossier_document', 'read', 'ready', 1),
	('dossier', 'files', 'ready', -1),
	('dossier', 'documents', 'ready', 1),
	('dossier', 'documents', 'ready', -1),
	('dossier', 'documents', 'waiting', 1),
	('dossier_document', 'read', 'ready', 3),
	('dossier_document', 'read', 'ready', -1),
	('dossier_document', 'index', 'ready', 1),
	('dossier_document', 'read', 'ready', -1),
	('dossier_document', 'metadata_only', 'finished', 1);
INSERT INTO stepwell.tallies VALUES
	('dossier_document', 'read', 'ready', -2),
	('dossier_document', 'metadata_only', 'finished', 2),
	('dossier_document', 'index', 'ready', -1),
	('dossier_document', 'complete', 'ready', 1),
	('dossier_document', 'complete', 'ready', -1),
	('dossier_document', 'done', 'finished', 1),
	('dossier_document', 'read', 'ready', -1),
	('dossier_document', 'read', 'waiting', 1),
	('dossier_page', 'text', 'ready', 2),
	('dossier_page', 'text', 'ready', -2),
	('dossier_page', 'thumbnail', 'ready', 2);

-- Data for Name: transfer_checks; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: transfer_drops; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: transfer_keys; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: transfer_package_words; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: transfer_packages; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_forms; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_invitations; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_keys; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.user_keys VALUES
	('\x602eba36c8b732f66b875717df686a5d7add90257836e2348cc30250697b6725', 'keeper', '2027-01-04 14:27:18.520915+00', 'key-1', NULL);

-- Data for Name: user_sessions; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_tries; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_uploads; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: users; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.users VALUES
	('keeper', 'admin', false, '$argon2id$v=19$m=19456,t=2,p=1$1kHkARWLtfEov2iAbKqZhQ$/7QkOFKWrXPvta4iVP+Zr0BBBuJ3sXkVJMc4EEKz9rg', '2027-01-11 14:27:18.474401+00', NULL, 0, '{}', '2027-01-04 14:27:18.474401+00', NULL, '{}');

-- Data for Name: work_orders; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: work_source; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.work_source VALUES
	('06b08c68568e');

-- Data for Name: work_urls; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: worker_sentinels; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.worker_sentinels VALUES
	(2);

-- Data for Name: workers; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.workers OVERRIDING SYSTEM VALUE VALUES
	(1, 'host:4127', '{"specimen": {"steps": ["compare", "publish"], "finals": ["forwarded", "unchanged", "superseded"], "version": "e611c6ce4680d285"}}', '2027-01-04 14:27:18.646284+00', '2027-01-04 14:27:33.649519+00', true, '2027-01-04 14:27:18.062042+00', '2027-01-04 14:27:18.77836+00', 'stopped', true, '{"work": 3, "engine": 6, "zenodo": 2, "dossier": 2, "specimen": 1}', NULL),
	(2, 'host:4247', '{"box": {"steps": ["split"], "finals": ["done"], "version": "b60307f7738ffff0"}, "work": {"steps": ["validate", "screen", "model", "crosswalk", "required", "membership", "visibility", "upload", "persist", "recreate", "children", "link", "verify", "close"], "finals": ["done", "rejected"], "version": "1398cf7937931c80"}, "sheet": {"steps": ["scan", "review"], "finals": ["done"], "version": "340eff2e0dd54967"}, "zenodo": {"steps": ["catch_up", "list", "recheck", "load", "validate"], "finals": ["done"], "version": "d1827e9ca2c03954"}, "dossier": {"steps": ["compare", "review", "apply", "sync", "files", "documents", "summarise"], "finals": ["done", "rejected"], "version": "ad66ed1026a6df95"}, "specimen": {"steps": ["compare", "publish"], "finals": ["forwarded", "unchanged", "superseded"], "version": "e611c6ce4680d285"}, "transfer": {"steps": ["retrieve", "settle", "approve", "admit", "unpack", "check", "structure", "attachments", "uuids", "checksums", "verify", "rename", "scan", "identify", "mets", "create_sip", "backlog", "clean", "reject"], "finals": ["done", "backlogged", "rejected"], "version": "c4f1edd14edf07a4"}, "dossier_page": {"steps": ["text", "ocr", "thumbnail"], "finals": ["done"], "version": "a9b5900168bf0590"}, "dossier_sync": {"steps": ["sync"], "finals": ["done"], "version": "c58e8959ac634244"}, "zenodo_graph": {"steps": ["load"], "finals": ["done"], "version": "4498178800fdb8c5"}, "zenodo_record": {"steps": ["fetch", "load"], "finals": ["done"], "version": "a1ba4042e77354ca"}, "transfer_check": {"steps": ["check"], "finals": ["sound", "mended"], "version": "6d0457e4e7ab8b48"}, "transfer_round": {"steps": ["choose"], "finals": ["done"], "version": "cbbee9283a078e72"}, "transfer_ingest": {"steps": ["store", "clean"], "finals": ["done"], "version": "3e7cc4135810cfcb"}, "dossier_document": {"steps": ["read", "convert", "index", "complete"], "finals": ["done", "metadata_only"], "version": "abe39a7b455d694a"}, "dossier_publication": {"steps": ["publish", "sync"], "finals": ["done"], "version": "0b5939476987aaec"}}', '2027-01-04 14:27:19.63828+00', '2027-01-04 14:27:34.640594+00', true, '2027-01-04 14:27:18.062042+00', NULL, NULL, false, '{"work": 3, "engine": 6, "zenodo": 2, "dossier": 2, "specimen": 1}', NULL);

-- Data for Name: works; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: zenodo_listings; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: zenodo_records; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: zenodo_site; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: zenodo_validations; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Name: audit_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.audit_id_seq', 6, true);

-- Name: dossier_changes_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.dossier_changes_id_seq', 15, true);

-- Name: dossier_events_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.dossier_events_id_seq', 1, false);

-- Name: dossier_trash_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.dossier_trash_id_seq', 1, false);

-- Name: history_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.history_id_seq', 91, true);

-- Name: items_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.items_id_seq', 25, true);

-- Name: last_wake_up; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.last_wake_up', 1799072840013, true);

-- Name: nudges_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.nudges_id_seq', 12, true);

-- Name: pauses_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.pauses_id_seq', 4, true);

-- Name: transfer_checks_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.transfer_checks_id_seq', 1, false);

-- Name: workers_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.workers_id_seq', 2, true);

-- Name: zenodo_validations_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.zenodo_validations_id_seq', 1, false);

-- Name: activity activity_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (minute, machine, state);

-- Name: alerts alerts_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (channel);

-- Name: attachments attachments_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.attachments
    ADD CONSTRAINT attachments_pkey PRIMARY KEY (item_id);

-- Name: audit audit_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);

-- Name: awaited awaited_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.awaited
    ADD CONSTRAINT awaited_pkey PRIMARY KEY (item_id, machine, key);

-- Name: callbacks callbacks_item_id_visit_key; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.callbacks
    ADD CONSTRAINT callbacks_item_id_visit_key UNIQUE (item_id, visit);

-- Name: callbacks callbacks_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.callbacks
    ADD CONSTRAINT callbacks_pkey PRIMARY KEY (token);

-- Name: checkpoints checkpoints_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (item_id);

-- Name: departed departed_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.departed
    ADD CONSTRAINT departed_pkey PRIMARY KEY (id);

-- Name: dossier_changes dossier_changes_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_changes
    ADD CONSTRAINT dossier_changes_pkey PRIMARY KEY (id);

-- Name: dossier_contents dossier_contents_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_contents
    ADD CONSTRAINT dossier_contents_pkey PRIMARY KEY (id);

-- Name: dossier_documents dossier_documents_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_documents
    ADD CONSTRAINT dossier_documents_pkey PRIMARY KEY (number);

-- Name: dossier_events dossier_events_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_events
    ADD CONSTRAINT dossier_events_pkey PRIMARY KEY (id);

-- Name: dossier_files dossier_files_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_files
    ADD CONSTRAINT dossier_files_pkey PRIMARY KEY (dossier, name);

-- Name: dossier_pages dossier_pages_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_pages
    ADD CONSTRAINT dossier_pages_pkey PRIMARY KEY (content, number);

-- Name: dossier_removed dossier_removed_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_removed
    ADD CONSTRAINT dossier_removed_pkey PRIMARY KEY (dossier, id, matter);

-- Name: dossier_thumbnails dossier_thumbnails_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_thumbnails
    ADD CONSTRAINT dossier_thumbnails_pkey PRIMARY KEY (content, number);

-- Name: dossier_trash dossier_trash_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_trash
    ADD CONSTRAINT dossier_trash_pkey PRIMARY KEY (id);

-- Name: dossiers dossiers_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossiers
    ADD CONSTRAINT dossiers_pkey PRIMARY KEY (key);

-- Name: drops drops_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.drops
    ADD CONSTRAINT drops_pkey PRIMARY KEY (machine, path);

-- Name: history history_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (item_id, id);

-- Name: incidents incidents_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (item_id, kind, state);

-- Name: installation installation_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (id);

-- Name: items items_machine_key_key; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.items
    ADD CONSTRAINT items_machine_key_key UNIQUE (machine, key) WITH (fillfactor='30');

-- Name: items items_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id) WITH (fillfactor='30');

-- Name: locks locks_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (name);

-- Name: log_pieces log_pieces_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.log_pieces
    ADD CONSTRAINT log_pieces_pkey PRIMARY KEY (item_id, upto);

-- Name: machines machines_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.machines
    ADD CONSTRAINT machines_pkey PRIMARY KEY (name);

-- Name: migrations_dossier migrations_dossier_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.migrations_dossier
    ADD CONSTRAINT migrations_dossier_pkey PRIMARY KEY (version);

-- Name: migrations_engine migrations_engine_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.migrations_engine
    ADD CONSTRAINT migrations_engine_pkey PRIMARY KEY (version);

-- Name: migrations_specimen migrations_specimen_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.migrations_specimen
    ADD CONSTRAINT migrations_specimen_pkey PRIMARY KEY (version);

-- Name: migrations_transfer migrations_transfer_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.migrations_transfer
    ADD CONSTRAINT migrations_transfer_pkey PRIMARY KEY (version);

-- Name: migrations_work migrations_work_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.migrations_work
    ADD CONSTRAINT migrations_work_pkey PRIMARY KEY (version);

-- Name: migrations_zenodo migrations_zenodo_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.migrations_zenodo
    ADD CONSTRAINT migrations_zenodo_pkey PRIMARY KEY (version);

-- Name: misses misses_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.misses
    ADD CONSTRAINT misses_pkey PRIMARY KEY (machine, name, tick);

-- Name: nudges nudges_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.nudges
    ADD CONSTRAINT nudges_pkey PRIMARY KEY (id);

-- Name: pauses pauses_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (id);

-- Name: pings pings_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.pings
    ADD CONSTRAINT pings_pkey PRIMARY KEY (item_id);

-- Name: rates rates_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.rates
    ADD CONSTRAINT rates_pkey PRIMARY KEY (name);

-- Name: revisions revisions_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (name);

-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (item_id);

-- Name: schedules schedules_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (machine, name, cron, timezone);

-- Name: specimen_appends specimen_appends_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_appends
    ADD CONSTRAINT specimen_appends_pkey PRIMARY KEY (file);

-- Name: specimen_counts specimen_counts_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_counts
    ADD CONSTRAINT specimen_counts_pkey PRIMARY KEY (day, source, verdict);

-- Name: specimen_media specimen_media_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_media
    ADD CONSTRAINT specimen_media_pkey PRIMARY KEY (subject);

-- Name: specimen_messages specimen_messages_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_messages
    ADD CONSTRAINT specimen_messages_pkey PRIMARY KEY (subject);

-- Name: specimen_resends specimen_resends_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_resends
    ADD CONSTRAINT specimen_resends_pkey PRIMARY KEY (source);

-- Name: specimen_sent specimen_sent_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_sent
    ADD CONSTRAINT specimen_sent_pkey PRIMARY KEY (subject);

-- Name: transfer_checks transfer_checks_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.transfer_checks
    ADD CONSTRAINT transfer_checks_pkey PRIMARY KEY (id);

-- Name: transfer_drops transfer_drops_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.transfer_drops
    ADD CONSTRAINT transfer_drops_pkey PRIMARY KEY (path, inode);

-- Name: transfer_keys transfer_keys_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.transfer_keys
    ADD CONSTRAINT transfer_keys_pkey PRIMARY KEY (user_name, key);

-- Name: transfer_packages transfer_packages_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.transfer_packages
    ADD CONSTRAINT transfer_packages_pkey PRIMARY KEY (uuid);

-- Name: user_forms user_forms_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_forms
    ADD CONSTRAINT user_forms_pkey PRIMARY KEY (hash);

-- Name: user_invitations user_invitations_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_invitations
    ADD CONSTRAINT user_invitations_pkey PRIMARY KEY (hash);

-- Name: user_keys user_keys_name_label_key; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_keys
    ADD CONSTRAINT user_keys_name_label_key UNIQUE (name, label);

-- Name: user_keys user_keys_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_keys
    ADD CONSTRAINT user_keys_pkey PRIMARY KEY (hash);

-- Name: user_sessions user_sessions_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_sessions
    ADD CONSTRAINT user_sessions_pkey PRIMARY KEY (hash);

-- Name: user_tries user_tries_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_tries
    ADD CONSTRAINT user_tries_pkey PRIMARY KEY (subject);

-- Name: user_uploads user_uploads_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_uploads
    ADD CONSTRAINT user_uploads_pkey PRIMARY KEY (session);

-- Name: users users_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (name);

-- Name: work_orders work_orders_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.work_orders
    ADD CONSTRAINT work_orders_pkey PRIMARY KEY (pid);

-- Name: work_source work_source_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.work_source
    ADD CONSTRAINT work_source_pkey PRIMARY KEY (id);

-- Name: work_urls work_urls_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.work_urls
    ADD CONSTRAINT work_urls_pkey PRIMARY KEY (pid);

-- Name: worker_sentinels worker_sentinels_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.worker_sentinels
    ADD CONSTRAINT worker_sentinels_pkey PRIMARY KEY (worker_id);

-- Name: workers workers_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);

-- Name: works works_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.works
    ADD CONSTRAINT works_pkey PRIMARY KEY (target, pid);

-- Name: zenodo_listings zenodo_listings_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.zenodo_listings
    ADD CONSTRAINT zenodo_listings_pkey PRIMARY KEY (day, record_id);

-- Name: zenodo_records zenodo_records_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.zenodo_records
    ADD CONSTRAINT zenodo_records_pkey PRIMARY KEY (id);

-- Name: zenodo_site zenodo_site_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.zenodo_site
    ADD CONSTRAINT zenodo_site_pkey PRIMARY KEY (is_only);

-- Name: zenodo_validations zenodo_validations_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.zenodo_validations
    ADD CONSTRAINT zenodo_validations_pkey PRIMARY KEY (id);

-- Name: awaited_by_key; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX awaited_by_key ON stepwell.awaited USING btree (machine, key);

-- Name: departed_by_key; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX departed_by_key ON stepwell.departed USING btree (machine, key);

-- Name: dossier_changes_by_document; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_changes_by_document ON stepwell.dossier_changes USING btree (document);

-- Name: dossier_contents_by_digest; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_contents_by_digest ON stepwell.dossier_contents USING btree (sha256);

-- Name: dossier_contents_by_document; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_contents_by_document ON stepwell.dossier_contents USING btree (document);

-- Name: dossier_contents_unread; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_contents_unread ON stepwell.dossier_contents USING btree (document) WHERE (unread IS NOT NULL);

-- Name: dossier_documents_by_dossier; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_documents_by_dossier ON stepwell.dossier_documents USING btree (dossier, number);

-- Name: dossier_documents_by_number; Type: INDEX; Schema: stepwell; Owner: -

CREATE UNIQUE INDEX dossier_documents_by_number ON stepwell.dossier_documents USING btree (lower(number));

-- Name: dossier_documents_by_term; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_documents_by_term ON stepwell.dossier_documents USING gin (((terms)::tsvector));

-- Name: dossier_documents_without_terms; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_documents_without_terms ON stepwell.dossier_documents USING btree (number) WHERE ((terms IS NULL) AND is_listed);

-- Name: dossier_events_by_dossier; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_events_by_dossier ON stepwell.dossier_events USING btree (dossier, document);

-- Name: dossier_events_of_twins; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_events_of_twins ON stepwell.dossier_events USING btree (at) WHERE (event = 'purged'::text);

-- Name: dossier_files_by_document; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_files_by_document ON stepwell.dossier_files USING btree (document);

-- Name: dossier_pages_by_term; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_pages_by_term ON stepwell.dossier_pages USING gin (((terms)::tsvector));

-- Name: dossier_pages_without_terms; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_pages_without_terms ON stepwell.dossier_pages USING btree (content, number) WHERE (terms IS NULL);

-- Name: incidents_by_time; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX incidents_by_time ON stepwell.incidents USING btree (kind, at);

-- Name: items_by_batch; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_by_batch ON stepwell.items USING btree (batch, id) WHERE (batch IS NOT NULL);

-- Name: items_children; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_children ON stepwell.items USING btree (parent_id, status) WHERE (parent_id IS NOT NULL);

-- Name: items_failed; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_failed ON stepwell.items USING btree (machine, queue, run_at) WHERE (status = 'failed'::text);

-- Name: items_finished; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_finished ON stepwell.items USING btree (machine, queue, id) WHERE (status = 'finished'::text);

-- Name: items_in_line; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_in_line ON stepwell.items USING btree (machine, group_key, COALESCE(ticket, id)) WHERE (waits_for = 'group'::text);

-- Name: items_let_go; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_let_go ON stepwell.items USING btree (former_parent_id) WHERE (former_parent_id IS NOT NULL);

-- Name: items_ready; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_ready ON stepwell.items USING btree (machine, queue, priority DESC, run_at, id) WHERE (status = 'ready'::text);

-- Name: items_redacted; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_redacted ON stepwell.items USING btree (machine) WHERE (redacted_at IS NOT NULL);

-- Name: items_resting; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_resting ON stepwell.items USING btree (machine, status, queue, id) WHERE (status = ANY (ARRAY['waiting'::text, 'failed'::text, 'cancelled'::text]));

-- Name: items_running; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_running ON stepwell.items USING btree (hashtext(queue)) WHERE (status = 'running'::text);

-- Name: items_timers; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_timers ON stepwell.items USING btree (run_at) WHERE (waits_for <> 'group'::text);

-- Name: items_undecided; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_undecided ON stepwell.items USING btree (id) WHERE (waits_for = 'decision'::text);

-- Name: items_with_turn; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_with_turn ON stepwell.items USING btree (machine, group_key, status) WHERE ((group_key IS NOT NULL) AND (status <> ALL (ARRAY['finished'::text, 'cancelled'::text])) AND (waits_for IS DISTINCT FROM 'group'::text));

-- Name: pauses_once; Type: INDEX; Schema: stepwell; Owner: -

CREATE UNIQUE INDEX pauses_once ON stepwell.pauses USING btree (COALESCE(machine, ''::text), COALESCE(state, ''::text), (
CASE
    WHEN by_step THEN (0)::bigint
    ELSE hashtextextended(((actor || ' '::text) || COALESCE(reason, ''::text)), (0)::bigint)
END));

-- Name: runs_by_tick; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX runs_by_tick ON stepwell.runs USING btree (machine, name, tick);

-- Name: runs_open; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX runs_open ON stepwell.runs USING btree (machine) WHERE is_open;

-- Name: shares_once; Type: INDEX; Schema: stepwell; Owner: -

CREATE UNIQUE INDEX shares_once ON stepwell.shares USING btree (parent_id, hash_array_extended(child_ids, (0)::bigint));

-- Name: specimen_messages_by_age; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX specimen_messages_by_age ON stepwell.specimen_messages USING btree (at);

-- Name: transfer_checks_by_package; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX transfer_checks_by_package ON stepwell.transfer_checks USING btree (package, id);

-- Name: transfer_keys_by_age; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX transfer_keys_by_age ON stepwell.transfer_keys USING btree (created_at);

-- Name: transfer_package_words_by_package; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX transfer_package_words_by_package ON stepwell.transfer_package_words USING btree (package);

-- Name: transfer_packages_by_age; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX transfer_packages_by_age ON stepwell.transfer_packages USING btree (stored_at, uuid);

-- Name: user_forms_answered; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX user_forms_answered ON stepwell.user_forms USING btree (sent_at) WHERE (answer IS NOT NULL);

-- Name: user_forms_of_session; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX user_forms_of_session ON stepwell.user_forms USING btree (session);

-- Name: workers_uncleared; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX workers_uncleared ON stepwell.workers USING btree (id) WHERE (NOT cleared);

-- Name: works_by_embargo; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX works_by_embargo ON stepwell.works USING btree (target, ((record ->> 'embargo_release_date'::text)) COLLATE "C") WHERE ((record ->> 'embargo_release_date'::text) IS NOT NULL);

-- Name: works_by_pid; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX works_by_pid ON stepwell.works USING btree (pid);

-- Name: zenodo_records_by_concept; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX zenodo_records_by_concept ON stepwell.zenodo_records USING btree (concept, modified, id);

-- Name: zenodo_records_by_time; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX zenodo_records_by_time ON stepwell.zenodo_records USING btree (modified);

-- Name: zenodo_records_in_order; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX zenodo_records_in_order ON stepwell.zenodo_records USING btree (length(id), id);

-- Name: items abandoning; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER abandoning AFTER UPDATE OF status ON stepwell.items FOR EACH ROW WHEN (((new.status = 'cancelled'::text) AND (old.waits_for = ANY (ARRAY['children'::text, 'items'::text])))) EXECUTE FUNCTION stepwell.awaited_abandoning();

-- Name: dossier_documents added; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER added AFTER INSERT ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

-- Name: items added; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER added AFTER INSERT ON stepwell.items REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_added();

-- Name: items adding; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER adding BEFORE INSERT ON stepwell.items FOR EACH ROW WHEN (((new.queue IS NULL) OR (current_setting('stepwell.adding_lot'::text, true) IS DISTINCT FROM 'on'::text))) EXECUTE FUNCTION stepwell.item_adding();

-- Name: items beginning_again; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER beginning_again AFTER UPDATE OF state ON stepwell.items FOR EACH ROW WHEN (((new.restarted_at <> COALESCE(old.restarted_at, '-infinity'::timestamp with time zone)) AND ((new.fence - 2) <> old.fence))) EXECUTE FUNCTION stepwell.children_letting_go();

-- Name: items cancelling; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER cancelling AFTER UPDATE OF status ON stepwell.items FOR EACH ROW WHEN ((((new.status = 'cancelled'::text) <> (old.status = 'cancelled'::text)) AND (NOT new.cancelled_with_parent) AND ((new.fence - 2) <> old.fence))) EXECUTE FUNCTION stepwell.cancel_passing_on();

-- Name: pauses changing; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER changing BEFORE INSERT OR DELETE OR UPDATE ON stepwell.pauses FOR EACH ROW EXECUTE FUNCTION stepwell.pause_changing();

-- Name: dossier_documents closing; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER closing BEFORE UPDATE ON stepwell.dossier_documents FOR EACH ROW WHEN (((new.withdrawal IS NOT NULL) OR ((new.facts -> 'suspended'::text) <> 'false'::jsonb) OR (((new.facts ->> 'judgement'::text) <> 'public'::text) AND ((new.facts -> 'judgement'::text) <> (old.facts -> 'judgement'::text))))) EXECUTE FUNCTION stepwell.dossier_document_closing();

-- Name: dossier_contents deleted; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER deleted AFTER DELETE ON stepwell.dossier_contents REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_contents_changed();

-- Name: dossier_documents deleted; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER deleted AFTER DELETE ON stepwell.dossier_documents REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

-- Name: items deleted; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER deleted AFTER DELETE ON stepwell.items REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_deleted();

-- Name: dossier_documents deleting; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER deleting BEFORE DELETE ON stepwell.dossier_documents FOR EACH ROW EXECUTE FUNCTION stepwell.dossier_document_closing();

-- Name: items editing_0_lot; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER editing_0_lot BEFORE UPDATE ON stepwell.items FOR EACH ROW WHEN ((new.fence = '-1'::integer)) EXECUTE FUNCTION stepwell.lot_editing();

-- Name: items editing_1_state; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER editing_1_state BEFORE UPDATE OF state ON stepwell.items FOR EACH ROW WHEN ((new.fence = old.fence)) EXECUTE FUNCTION stepwell.item_editing('state');

-- Name: items editing_2_rest; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER editing_2_rest BEFORE UPDATE ON stepwell.items FOR EACH ROW WHEN ((new.fence = old.fence)) EXECUTE FUNCTION stepwell.item_editing();

-- Name: items following; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER following AFTER UPDATE OF state, env ON stepwell.items FOR EACH ROW WHEN ((old.wait ? 'branches'::text)) EXECUTE FUNCTION stepwell.branches_following();

-- Name: dossier_contents holding; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER holding AFTER UPDATE ON stepwell.dossier_contents FOR EACH ROW WHEN (((new.kinds <> old.kinds) OR (new.released <> old.released) OR (new.is_cleared <> old.is_cleared) OR ((new.findings IS NULL) <> (old.findings IS NULL)))) EXECUTE FUNCTION stepwell.dossier_hold_changed();

-- Name: dossiers published; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER published AFTER UPDATE ON stepwell.dossiers FOR EACH ROW WHEN (((new.published_at IS NULL) <> (old.published_at IS NULL))) EXECUTE FUNCTION stepwell.dossier_published();

-- Name: dossier_documents recording; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER recording AFTER UPDATE ON stepwell.dossier_documents FOR EACH ROW WHEN (((new.withdrawal IS DISTINCT FROM old.withdrawal) OR (NOT (old.former_files <@ new.former_files)))) EXECUTE FUNCTION stepwell.dossier_document_recording();

-- Name: pauses recording; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER recording AFTER INSERT OR DELETE ON stepwell.pauses FOR EACH ROW EXECUTE FUNCTION stepwell.pause_recording();

-- Name: machines registering; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER registering BEFORE INSERT ON stepwell.machines FOR EACH ROW EXECUTE FUNCTION stepwell.machine_registering();

-- Name: dossier_documents rewording; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER rewording BEFORE UPDATE ON stepwell.dossier_documents FOR EACH ROW WHEN (((new.facts IS DISTINCT FROM old.facts) OR (new.withdrawal IS DISTINCT FROM old.withdrawal))) EXECUTE FUNCTION stepwell.dossier_terms_dropping();

-- Name: dossier_pages rewording; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER rewording BEFORE UPDATE OF text ON stepwell.dossier_pages FOR EACH ROW WHEN (((new.text <> old.text) AND (new.terms = old.terms))) EXECUTE FUNCTION stepwell.dossier_terms_dropping();

-- Name: dossiers rewording; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER rewording BEFORE UPDATE ON stepwell.dossiers FOR EACH ROW WHEN (((new.key <> old.key) OR (new.title <> old.title) OR (new.summary <> old.summary))) EXECUTE FUNCTION stepwell.dossier_terms_dropping();

-- Name: items truncated; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER truncated AFTER TRUNCATE ON stepwell.items FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_truncated();

-- Name: dossier_contents twins; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER twins AFTER DELETE ON stepwell.dossier_contents REFERENCING OLD TABLE AS gone FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_twins_recording();

-- Name: items undoing; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER undoing AFTER UPDATE OF status ON stepwell.items FOR EACH ROW WHEN (((new.status = 'cancelled'::text) AND (old.status <> 'cancelled'::text) AND ((new.fence - 2) <> old.fence))) EXECUTE FUNCTION stepwell.item_undoing();

-- Name: dossier_contents updated; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER updated AFTER UPDATE ON stepwell.dossier_contents FOR EACH ROW WHEN ((new.is_complete OR old.is_complete)) EXECUTE FUNCTION stepwell.dossier_contents_changed();

-- Name: dossier_documents updated; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER updated AFTER UPDATE ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

-- Name: items work_cancelling; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_cancelling BEFORE UPDATE OF status ON stepwell.items FOR EACH ROW WHEN (((new.machine = 'work'::text) AND (new.status = 'cancelled'::text) AND (old.status <> 'cancelled'::text))) EXECUTE FUNCTION stepwell.work_cancelling();

-- Name: items work_closing_deleted; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_closing_deleted AFTER DELETE ON stepwell.items FOR EACH ROW WHEN (((old.machine = 'work'::text) AND (old.state <> 'rejected'::text) AND ((old.state = 'close'::text) OR ((old.env ->> 'rejected_by'::text) IS NOT NULL)))) EXECUTE FUNCTION stepwell.work_closing_resumed();

-- Name: items work_closing_stopped; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_closing_stopped AFTER UPDATE OF state, status, redacted_at ON stepwell.items FOR EACH ROW WHEN (((new.machine = 'work'::text) AND (((new.state = 'close'::text) AND ((new.status = 'cancelled'::text) OR (new.redacted_at IS NOT NULL))) OR (((new.status = 'cancelled'::text) OR (new.state = 'done'::text)) AND ((new.env ->> 'rejected_by'::text) IS NOT NULL))))) EXECUTE FUNCTION stepwell.work_closing_resumed();

-- Name: items work_orders_adding; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_orders_adding BEFORE INSERT ON stepwell.items FOR EACH ROW WHEN ((new.machine = 'work'::text)) EXECUTE FUNCTION stepwell.work_orders_restoring();

-- Name: items work_orders_changing; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_orders_changing BEFORE UPDATE OF env ON stepwell.items FOR EACH ROW WHEN (((new.machine = 'work'::text) AND (new.redacted_at IS NULL) AND ((old.redacted_at IS NOT NULL) OR (old.env ?| '{closed,left_out,rejected_by}'::text[])))) EXECUTE FUNCTION stepwell.work_orders_restoring();

-- Name: items work_orders_given; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_orders_given AFTER INSERT OR UPDATE OF env ON stepwell.items FOR EACH ROW WHEN (((new.machine = 'work'::text) AND (new.env ?| '{closed,left_out,rejected_by}'::text[]))) EXECUTE FUNCTION stepwell.work_orders_keeping();

-- Name: items work_rejecting; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_rejecting AFTER INSERT OR UPDATE OF state ON stepwell.items FOR EACH ROW WHEN (((new.machine = 'work'::text) AND (new.state = 'rejected'::text))) EXECUTE FUNCTION stepwell.work_rejecting();

-- Name: items work_url_adding; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_url_adding BEFORE INSERT ON stepwell.items FOR EACH ROW WHEN (((new.machine = 'work'::text) AND ((new.env ->> 'path'::text) ~~ '%://%'::text))) EXECUTE FUNCTION stepwell.work_url_keeping();

-- Name: items work_url_changing; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_url_changing BEFORE UPDATE OF env ON stepwell.items FOR EACH ROW WHEN (((new.machine = 'work'::text) AND ((new.env -> 'path'::text) IS DISTINCT FROM (old.env -> 'path'::text)))) EXECUTE FUNCTION stepwell.work_url_keeping();

-- Name: items work_url_deleted; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER work_url_deleted AFTER DELETE ON stepwell.items FOR EACH ROW WHEN ((old.machine = 'work'::text)) EXECUTE FUNCTION stepwell.work_url_forgetting();

-- Name: dossier_contents dossier_contents_document_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_contents
    ADD CONSTRAINT dossier_contents_document_fkey FOREIGN KEY (document) REFERENCES stepwell.dossier_documents(number) ON DELETE CASCADE;

-- Name: dossier_documents dossier_documents_dossier_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_documents
    ADD CONSTRAINT dossier_documents_dossier_fkey FOREIGN KEY (dossier) REFERENCES stepwell.dossiers(key) ON DELETE CASCADE;

-- Name: dossier_files dossier_files_document_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_files
    ADD CONSTRAINT dossier_files_document_fkey FOREIGN KEY (document) REFERENCES stepwell.dossier_documents(number) ON DELETE CASCADE;

-- Name: dossier_files dossier_files_dossier_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_files
    ADD CONSTRAINT dossier_files_dossier_fkey FOREIGN KEY (dossier) REFERENCES stepwell.dossiers(key) ON DELETE CASCADE;

-- Name: dossier_pages dossier_pages_content_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_pages
    ADD CONSTRAINT dossier_pages_content_fkey FOREIGN KEY (content) REFERENCES stepwell.dossier_contents(id) ON DELETE CASCADE;

-- Name: dossier_removed dossier_removed_dossier_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_removed
    ADD CONSTRAINT dossier_removed_dossier_fkey FOREIGN KEY (dossier) REFERENCES stepwell.dossiers(key) ON DELETE CASCADE;

-- Name: dossier_thumbnails dossier_thumbnails_content_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_thumbnails
    ADD CONSTRAINT dossier_thumbnails_content_fkey FOREIGN KEY (content) REFERENCES stepwell.dossier_contents(id) ON DELETE CASCADE;

-- Name: transfer_package_words transfer_package_words_package_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.transfer_package_words
    ADD CONSTRAINT transfer_package_words_package_fkey FOREIGN KEY (package) REFERENCES stepwell.transfer_packages(uuid) ON DELETE CASCADE;

-- Name: user_forms user_forms_session_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_forms
    ADD CONSTRAINT user_forms_session_fkey FOREIGN KEY (session) REFERENCES stepwell.user_sessions(hash) ON DELETE CASCADE;

-- Name: user_keys user_keys_name_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_keys
    ADD CONSTRAINT user_keys_name_fkey FOREIGN KEY (name) REFERENCES stepwell.users(name) ON DELETE CASCADE;

-- Name: user_sessions user_sessions_name_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_sessions
    ADD CONSTRAINT user_sessions_name_fkey FOREIGN KEY (name) REFERENCES stepwell.users(name) ON DELETE CASCADE;

-- Name: user_uploads user_uploads_session_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_uploads
    ADD CONSTRAINT user_uploads_session_fkey FOREIGN KEY (session) REFERENCES stepwell.user_sessions(hash) ON DELETE CASCADE;

-- PostgreSQL database dump complete

