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

-- Name: actor(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.actor() RETURNS text
    LANGUAGE sql STABLE
    RETURN COALESCE(NULLIF(current_setting('stepwell.actor'::text, true), ''::text), (SESSION_USER)::text);

-- Name: alert_workers(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.alert_workers() RETURNS void
    LANGUAGE sql
    RETURN pg_notify('stepwell'::text, 'audit'::text);

-- Name: cancel_passing_on(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cancel_passing_on() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    reason constant text := 'cancelled with its parent';
    family bigint[];
BEGIN
    -- A finished child fires no trigger of its own, so look through it.
    WITH RECURSIVE below (id, passes) AS (
        VALUES (NEW.id, true)
        UNION
        SELECT child.id, child.status = 'finished'
        FROM below JOIN stepwell.items child ON child.parent_id = below.id WHERE below.passes)
    SELECT array_agg(id) INTO family FROM below WHERE NOT passes;

    IF family IS NULL THEN
        RETURN NULL;
    ELSIF NEW.status = 'cancelled' THEN
        -- A child that some other item waits for is that one's work too, and is spared.
        UPDATE stepwell.items i SET status = 'cancelled', status_message = reason
        WHERE id = ANY (family) AND status NOT IN ('finished', 'cancelled') AND NOT EXISTS (
            SELECT FROM stepwell.awaited a
            WHERE (a.machine, a.key) = (i.machine, i.key) AND a.item_id NOT IN (SELECT unnest(family)));
    ELSIF NEW.status IN ('ready', 'waiting') THEN
        UPDATE stepwell.items SET status = 'ready'
        WHERE id = ANY (family) AND status = 'cancelled' AND status_message = reason;
    END IF;
    RETURN NULL;
END $$;

-- Name: cause(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cause(key text, error text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN regexp_replace(CASE WHEN (length(key) >= 4) THEN replace("left"(error, 2000), key, '…'::text) ELSE array_to_string(array_replace(string_to_array("left"(error, 2000), ' '::text), key, '…'::text), ' '::text) END, '[0-9a-f-]{16,}|[0-9][0-9.:-]{3,}|(?<=[A-Za-z_/-])[0-9]+'::text, '#'::text, 'g'::text);

-- Name: cause_id(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.cause_id(key text, error text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN to_hex(hashtextextended(COALESCE(stepwell.cause(key, error), ''::text), (0)::bigint));

SET default_tablespace = '';

SET default_table_access_method = heap;

-- Name: machines; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.machines (
    name text NOT NULL COLLATE pg_catalog."C",
    steps text[] NOT NULL,
    finals text[] NOT NULL,
    failed_holds_group boolean NOT NULL,
    details jsonb NOT NULL,
    versions text[] NOT NULL
);

-- Name: step_details(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.step_details(machine text, state text) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN (SELECT (m.details -> step_details.state) FROM stepwell.machines m WHERE ((m.name = step_details.machine) AND (step_details.state = ANY (m.steps))));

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
    input_hash bytea
)
WITH (fillfactor='45', autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='10000', autovacuum_vacuum_cost_delay='0');

-- Name: choices(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.choices(item stepwell.items) RETURNS jsonb
    LANGUAGE sql STABLE
    RETURN COALESCE((stepwell.step_details((item).machine, (item).state) -> 'choices'::text), ((item).wait -> 'choices'::text));

-- Name: claim(bigint, text, text, boolean, integer, integer, integer, text, double precision); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.claim(worker bigint, of_machine text, at_state text, alone boolean, wanted integer, least_priority integer, cap integer, rate text, spacing double precision) RETURNS TABLE(id bigint, fence bigint, key text, env text, attempt integer, crashes integer, visit bigint, priority integer, parent_id bigint, group_key text, batch text)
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
    opened_at timestamptz;
    claimed integer;
BEGIN
    -- A rescuer needs this row, so it cannot clear a worker whose claim is about to commit.
    PERFORM FROM stepwell.workers w WHERE w.id = worker AND w.ended_at IS NULL FOR KEY SHARE;
    IF NOT FOUND OR stepwell.is_paused(of_machine, at_state) THEN
        RETURN;
    END IF;
    IF cap IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(stepwell.lock_key('cap ' || of_machine));
        wanted := least(wanted, cap - stepwell.running_at(of_machine, at_state));
    END IF;
    IF rate IS NOT NULL THEN
        -- Up to 20 ms of unused time carry over, or a round trip's delay would lower a high rate.
        INSERT INTO stepwell.rates AS r VALUES (rate, clock_timestamp())
        ON CONFLICT (name) DO UPDATE SET opens_at = greatest(r.opens_at, excluded.opens_at - interval '20 ms')
        RETURNING r.opens_at INTO opened_at;
        wanted := least(wanted, floor(date_part('epoch', clock_timestamp() - opened_at) / spacing) + 1);
    END IF;
    IF wanted <= 0 THEN
        RETURN;
    END IF;

    RETURN QUERY
    WITH sized AS MATERIALIZED (
        SELECT place, sum(env_size) OVER (ROWS UNBOUNDED PRECEDING) AS bytes FROM (
            SELECT i.ctid AS place, i.env_size FROM stepwell.items i
            WHERE i.status = 'ready' AND i.machine = of_machine AND i.queue = from_queue
                AND i.priority >= least_priority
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
        i.parent_id, i.group_key::text, i.batch;

    IF rate IS NOT NULL THEN
        GET DIAGNOSTICS claimed = ROW_COUNT;
        UPDATE stepwell.rates SET opens_at = opened_at + make_interval(secs => claimed * spacing) WHERE name = rate;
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

-- Name: decide(text, text, text, timestamp with time zone); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.decide(machine text, key text, outcome text, seen timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    item stepwell.items;
    choices jsonb;
BEGIN
    SELECT * INTO item FROM stepwell.items i
    WHERE i.machine = decide.machine AND i.key = decide.key FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE check_violation USING MESSAGE = format('%s has no item %L', machine, key);
    ELSIF item.waits_for IS DISTINCT FROM 'decision' THEN
        RAISE check_violation USING MESSAGE = format(
            '%s %L does not wait for a decision: it is %s at %s', machine, key, item.status, item.state);
    ELSIF item.updated_at <> seen THEN
        RAISE check_violation USING MESSAGE = format(
            '%s %L has changed since you saw it; look at it again before you decide', machine, key);
    END IF;
    choices := stepwell.choices(item);
    IF NOT coalesce(choices ? outcome, false) THEN
        RAISE check_violation USING MESSAGE = format('%L is not a choice at %s; the choices are: %s',
            outcome, item.state, (SELECT string_agg(c, ', ') FROM jsonb_object_keys(choices) c));
    END IF;
    PERFORM stepwell.waits_end(
        ARRAY[item.id], ARRAY[coalesce(stepwell.route(item.machine, item.state, outcome), choices ->> outcome)],
        'decided', stepwell.actor(), outcome);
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

-- Name: dossier_items_delete(text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_items_delete(numbers text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    -- Once locked, they can make no more children.
    ids bigint[] := ARRAY(
        SELECT id FROM stepwell.items WHERE machine = 'dossier_document' AND key = ANY (numbers) ORDER BY id FOR UPDATE);
BEGIN
    IF cardinality(ids) > 0 THEN
        DELETE FROM stepwell.items WHERE id = ANY (ARRAY(
            WITH RECURSIVE below (id) AS (
                SELECT unnest(ids) UNION SELECT child.id FROM below JOIN stepwell.items child ON child.parent_id = below.id)
            TABLE below));
    END IF;
END $$;

-- Name: dossier_published(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_published() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO stepwell.dossier_changes (document) SELECT number FROM stepwell.dossier_documents WHERE dossier = NEW.key;
    RETURN NULL;
END $$;

-- Name: dossier_words(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.dossier_words(text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN translate($1, '/.<>'::text, ''::text);

-- Name: edit_check(stepwell.items, stepwell.items, boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.edit_check(was stepwell.items, item stepwell.items, sets_state boolean) RETURNS void
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF (item.id, item.machine, item.key) IS DISTINCT FROM (was.id, was.machine, was.key) THEN
        RAISE check_violation USING
            MESSAGE = 'an item''s id, machine and key cannot change',
            HINT = 'Insert a new item, and cancel or delete this one.';
    ELSIF item.status IS NOT DISTINCT FROM was.status THEN
        RETURN;
    ELSIF item.status IS NULL OR item.status NOT IN ('ready', 'cancelled', 'failed') THEN
        RAISE check_violation USING
            MESSAGE = format('status can be set to ready, cancelled or failed, not to %L', item.status),
            HINT = 'To finish an item, set its state to a final one. To delay it, set run_at.';
    ELSIF was.status = 'finished' AND NOT sets_state THEN
        RAISE check_violation USING
            MESSAGE = format('%s %L is finished, so it cannot become %s', was.machine, was.key, item.status),
            HINT = format('To run it again: SET state = %L. To leave finished items out: AND status <> ''finished''.',
                (stepwell.machine_named(was.machine)).steps[1]);
    END IF;
END $$;

-- Name: env_size(jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.env_size(env jsonb) RETURNS integer
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    size integer := octet_length(env::text);
BEGIN
    IF jsonb_typeof(env) IS DISTINCT FROM 'object' THEN
        RAISE check_violation USING
            MESSAGE = format('env must be a JSON object, not %s', coalesce(jsonb_typeof(env), 'NULL')),
            HINT = 'An empty one is ''{}''.';
    ELSIF size > 1048576 THEN
        RAISE check_violation USING
            MESSAGE = format('env would be %s bytes, and the limit is 1 MB', size),
            HINT = 'Keep bulk in a file or a table, and its address in env.';
    END IF;
    RETURN size;
END $$;

-- Name: groups_release(text[], text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.groups_release(machines text[], group_keys text[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    released integer;
BEGIN
    WITH firsts AS MATERIALIZED (
        SELECT g.machine, g.group_key, first.id
        FROM unnest(machines, group_keys) g (machine, group_key)
            JOIN stepwell.machines m ON m.name = g.machine,
            LATERAL (
                SELECT i.id FROM stepwell.items i
                WHERE i.waits_for = 'group' AND i.machine = g.machine AND i.group_key = g.group_key
                ORDER BY i.id LIMIT 1) first
        WHERE NOT EXISTS (
            SELECT FROM stepwell.items h
            WHERE h.machine = g.machine AND h.group_key = g.group_key
                AND h.status NOT IN ('finished', 'cancelled') AND h.waits_for IS DISTINCT FROM 'group'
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
        RETURNING i.machine, i.state, i.status
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT (stepwell.moved(machine, state, 'waiting', state, status, count(*))).* FROM changed GROUP BY machine, state, status
    ), again AS (
        INSERT INTO stepwell.nudges (machine, group_keys)
        SELECT machine, array_agg(group_key) FROM firsts WHERE id NOT IN (SELECT id FROM locked) GROUP BY machine
    )
    SELECT count(*) INTO released FROM locked;
    RETURN released;
END $$;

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

-- Name: input_hash(jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.input_hash(env jsonb) RETURNS bytea
    LANGUAGE sql STABLE
    RETURN CASE WHEN (env <> '{}'::jsonb) THEN substr(sha256(convert_to((env)::text, 'UTF8'::name)), 1, 16) ELSE NULL::bytea END;

-- Name: pauses; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.pauses (
    machine text COLLATE pg_catalog."C",
    state text COLLATE pg_catalog."C",
    reason text,
    actor text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    by_step boolean DEFAULT false NOT NULL,
    CONSTRAINT pauses_check CHECK (((machine IS NOT NULL) OR (state IS NULL)))
);

-- Name: is_paused(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_paused(machine text, state text) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (EXISTS (SELECT FROM stepwell.pauses p WHERE (COALESCE((p.machine = is_paused.machine), true) AND COALESCE((p.state = is_paused.state), true))));

-- Name: is_schedule_group(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_schedule_group(group_key text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN COALESCE(starts_with(group_key, 'schedule:'::text), false);

-- Name: is_under_way(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.is_under_way(item bigint) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE family AS (
        SELECT id, machine, status, waits_for, group_key FROM stepwell.items WHERE id = item
        UNION
        SELECT c.id, c.machine, c.status, c.waits_for, c.group_key
        FROM family f, unnest('{running,ready,waiting}'::text[]) open (status), stepwell.items c
        WHERE f.waits_for = 'children' AND c.parent_id = f.id AND c.status = open.status)
    SELECT EXISTS (
        SELECT FROM family f WHERE CASE coalesce(f.waits_for, f.status)
            WHEN 'ready' THEN true WHEN 'running' THEN true WHEN 'time' THEN true
            -- These two are about to be woken if nothing holds them.
            WHEN 'children' THEN NOT EXISTS (SELECT FROM stepwell.awaited a WHERE a.item_id = f.id) AND NOT EXISTS (
                SELECT FROM stepwell.items c
                WHERE c.parent_id = f.id AND c.status IN ('ready', 'running', 'waiting', 'failed'))
            WHEN 'group' THEN NOT EXISTS (
                SELECT FROM stepwell.items h
                WHERE h.machine = f.machine AND h.group_key = f.group_key
                    AND h.status NOT IN ('finished', 'cancelled') AND h.waits_for IS DISTINCT FROM 'group'
                    AND (h.status = 'failed' OR h.waits_for <> 'time'))
        END)
$$;

-- Name: item_adding(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.item_adding() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    kind text := 'step';
BEGIN
    IF NEW.state IS NULL THEN
        NEW.state := (stepwell.machine_named(NEW.machine)).steps[1];
    ELSE
        kind := stepwell.state_kind_checked(NEW.machine, NEW.state);
    END IF;
    IF coalesce(octet_length(NEW.key), 0) NOT BETWEEN 1 AND 1000 OR greatest(octet_length(NEW.group_key), octet_length(NEW.batch)) > 1000 THEN
        RAISE check_violation USING MESSAGE = format(
            'a key has 1 to 1000 bytes and a group key or batch at most 1000; see the item %L', left(NEW.key, 60));
    END IF;
    IF NEW.status IS NULL OR NEW.status NOT IN ('ready', 'cancelled') THEN
        RAISE check_violation USING
            MESSAGE = format('a new item cannot have the status %L', NEW.status),
            HINT = 'Leave status out. To start later set run_at, and to start further on set state.';
    END IF;
    IF NEW.env IS DISTINCT FROM '{}' THEN
        NEW.env_size := stepwell.env_size(NEW.env);
    END IF;
    NEW.input_hash := stepwell.input_hash(NEW.env);
    NEW.queue := NEW.state;
    NEW.worker_id := NULL;
    NEW.waits_for := NULL;

    IF kind = 'final' THEN
        NEW.status := 'finished';
    ELSIF NEW.status = 'ready' THEN
        NEW := stepwell.lined_up(NEW, false);
    END IF;
    RETURN NEW;
END $$;

-- Name: item_editing(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.item_editing() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    sets_state boolean := TG_NARGS > 0;
    sets_status boolean := NEW.status IS DISTINCT FROM OLD.status;
    sets_env boolean := NEW.env IS DISTINCT FROM OLD.env;
    sets_time boolean := NEW.run_at IS DISTINCT FROM OLD.run_at;
    sets_group boolean := NEW.group_key IS DISTINCT FROM OLD.group_key;
    active boolean := OLD.status IN ('ready', 'running', 'waiting');
    event text := 'edited';
BEGIN
    PERFORM stepwell.edit_check(OLD, NEW, sets_state);
    NEW.queue := OLD.queue;
    NEW.worker_id := OLD.worker_id;
    NEW.visit := OLD.visit;
    NEW.crashes := OLD.crashes;
    NEW.waits_for := OLD.waits_for;
    NEW.wait := OLD.wait;
    NEW.env_size := CASE WHEN sets_env THEN stepwell.env_size(NEW.env) ELSE OLD.env_size END;
    IF NOT sets_state AND NEW IS NOT DISTINCT FROM OLD THEN
        RETURN NEW;
    END IF;

    IF sets_state THEN
        PERFORM stepwell.state_kind_checked(NEW.machine, NEW.state);
        event := CASE WHEN NEW.input_hash IS DISTINCT FROM OLD.input_hash THEN 'resubmitted' ELSE 'reset' END;
        NEW.visit := OLD.visit + 1;
    ELSIF sets_status THEN
        event := CASE NEW.status WHEN 'ready' THEN 'retried' ELSE NEW.status END;
    END IF;

    -- These edits start the step afresh. Any other, such as a new priority, leaves it be.
    IF event <> 'edited'
        OR (active AND sets_group)
        OR (OLD.status = 'running' AND sets_env)
        OR (active AND sets_time AND coalesce(OLD.waits_for, 'time') = 'time')
    THEN
        NEW.fence := OLD.fence + 1;
        NEW.worker_id := NULL;
        NEW.waits_for := NULL;
        NEW.wait := NULL;
        NEW.waiting_since := NULL;
        IF event IN ('reset', 'resubmitted', 'retried') THEN
            NEW.attempt := 0;
            NEW.crashes := 0;
        ELSIF OLD.status = 'running' THEN
            NEW.attempt := greatest(OLD.attempt, 1) - 1;
        END IF;
        NEW.queue := stepwell.queue_of(NEW.state, NEW.crashes);
        IF NOT sets_time THEN
            NEW.run_at := CASE WHEN event = 'edited' AND OLD.waits_for IN ('time', 'group')
                               THEN OLD.run_at ELSE now() END;
        END IF;

        IF NEW.status = 'cancelled'
            OR (NEW.status = 'failed' AND sets_status AND stepwell.state_kind(NEW.machine, NEW.state) IS DISTINCT FROM 'final')
        THEN
            IF sets_status AND NEW.status_message IS NOT DISTINCT FROM OLD.status_message THEN
                NEW.status_message := format('%s by %s', NEW.status, stepwell.actor());
            END IF;
        ELSIF stepwell.state_kind(NEW.machine, NEW.state) = 'final' THEN
            NEW.status := 'finished';
            NEW.status_message := NULL;
        ELSE
            NEW := stepwell.lined_up(
                NEW, active AND NOT sets_group AND OLD.waits_for IS DISTINCT FROM 'group'
                    AND NOT (stepwell.is_schedule_group(OLD.group_key) AND coalesce(OLD.waits_for, 'time') <> 'time'));
        END IF;

        IF OLD.status = 'running' THEN
            PERFORM stepwell.alert_workers();
        ELSIF OLD.waits_for IN ('children', 'items') THEN
            DELETE FROM stepwell.awaited WHERE item_id = OLD.id;
        END IF;
    END IF;

    NEW.updated_at := now();
    INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor)
    VALUES (OLD.id, event, OLD.state, NEW.state, NEW.status, stepwell.actor());
    INSERT INTO stepwell.tallies SELECT * FROM stepwell.moved(OLD.machine, OLD.state, OLD.status, NEW.state, NEW.status, 1);
    IF NEW.status IN ('finished', 'cancelled', 'failed')
        OR coalesce(OLD.group_key, NEW.group_key) IS NOT NULL
        OR NEW.parent_id IS DISTINCT FROM OLD.parent_id
    THEN
        INSERT INTO stepwell.nudges (machine, ended_ids, group_keys, parent_ids)
        VALUES (OLD.machine, ARRAY[OLD.id], ARRAY[OLD.group_key, NEW.group_key], ARRAY[OLD.parent_id]);
    END IF;
    PERFORM stepwell.wake_workers();
    RETURN NEW;
END $$;

-- Name: items_added(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.items_added() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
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
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (ids);
    DELETE FROM stepwell.attachments WHERE item_id = ANY (ids);
    DELETE FROM stepwell.awaited WHERE item_id = ANY (ids);
    -- An item that ended and was deleted before its nudge was read still counts as ended.
    WITH met AS (
        DELETE FROM stepwell.awaited a USING deleted d
        WHERE (a.machine, a.key) = (d.machine, d.key) AND d.status IN ('finished', 'cancelled')
        RETURNING a.item_id)
    INSERT INTO stepwell.nudges (parent_ids) SELECT array_agg(item_id) FROM met HAVING count(*) > 0;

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
    DELETE FROM stepwell.checkpoints;
    DELETE FROM stepwell.attachments;
    DELETE FROM stepwell.awaited;
    PERFORM stepwell.alert_workers();
    RETURN NULL;
END $$;

-- Name: lined_up(stepwell.items, boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lined_up(item stepwell.items, has_turn boolean) RETURNS stepwell.items
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    item.run_at := coalesce(item.run_at, now());
    item.waits_for := CASE WHEN item.group_key IS NOT NULL AND NOT has_turn THEN 'group'
                           WHEN item.run_at > clock_timestamp() THEN 'time' END;
    item.status := CASE WHEN item.waits_for IS NULL THEN 'ready' ELSE 'waiting' END;
    item.status_message := CASE item.waits_for WHEN 'group' THEN 'waiting for its turn in its group'
                                               WHEN 'time' THEN 'waiting for its run_at time' END;
    RETURN item;
END $$;

-- Name: lock_key(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lock_key(name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN hashtextextended(('stepwell '::text || name), (0)::bigint);

-- Name: lock_take(text, bigint, bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.lock_take(wanted text, item bigint, at_fence bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    holder stepwell.locks;
BEGIN
    INSERT INTO stepwell.locks (name) VALUES (wanted) ON CONFLICT DO NOTHING;
    SELECT * INTO holder FROM stepwell.locks WHERE name = wanted FOR UPDATE;
    IF EXISTS (SELECT FROM stepwell.held(ARRAY[holder.item_id], ARRAY[holder.fence], false)) THEN
        RETURN holder.item_id = item AND holder.fence = at_fence;
    END IF;
    UPDATE stepwell.locks SET item_id = item, fence = at_fence WHERE name = wanted;
    RETURN true;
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

-- Name: nudges_drain(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.nudges_drain() RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    taken bigint[] := ARRAY(SELECT id FROM stepwell.nudges ORDER BY id LIMIT 1000);
    candidates bigint[];
    machines text[];
    group_keys text[];
BEGIN
    IF cardinality(taken) = 0 THEN
        RETURN 0;
    END IF;
    candidates := ARRAY(
        SELECT DISTINCT unnest(parent_ids || waiter_ids) FROM stepwell.nudges WHERE id = ANY (taken));
    SELECT array_agg(machine), array_agg(group_key) INTO machines, group_keys FROM (
        SELECT DISTINCT machine, unnest(n.group_keys) AS group_key FROM stepwell.nudges n WHERE id = ANY (taken)) g
    WHERE group_key IS NOT NULL;

    IF EXISTS (SELECT FROM stepwell.awaited) THEN
        -- A new waiter is checked against all that it names; after that, only against what ends.
        WITH met AS MATERIALIZED (
            SELECT a.ctid AS place FROM stepwell.nudges n, unnest(n.waiter_ids) w (id), stepwell.awaited a
            WHERE n.id = ANY (taken) AND a.item_id = w.id AND (
                SELECT i.status FROM stepwell.items i WHERE (i.machine, i.key) = (a.machine, a.key)
            ) IN ('finished', 'cancelled', CASE WHEN a.despite_failure THEN 'failed' END)
            UNION
            SELECT a.place FROM stepwell.nudges n, unnest(n.ended_ids) e (id),
                LATERAL (SELECT machine, key, status FROM stepwell.items WHERE id = e.id OFFSET 0) i,
                LATERAL (
                    SELECT ctid AS place, despite_failure FROM stepwell.awaited
                    WHERE (machine, key) = (i.machine, i.key) OFFSET 0) a
            WHERE n.id = ANY (taken) AND i.status IN ('finished', 'cancelled', CASE WHEN a.despite_failure THEN 'failed' END)
        ), removed AS (
            DELETE FROM stepwell.awaited WHERE ctid = ANY (ARRAY(SELECT place FROM met)) RETURNING item_id
        )
        SELECT candidates || array_agg(DISTINCT item_id) INTO candidates FROM removed;
    END IF;

    DELETE FROM stepwell.nudges WHERE id = ANY (taken);
    RETURN stepwell.waiters_release(candidates)
        + CASE WHEN machines IS NULL THEN 0 ELSE stepwell.groups_release(machines, group_keys) END;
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

-- Name: pause_recording(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.pause_recording() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    pause stepwell.pauses := coalesce(NEW, OLD);
BEGIN
    INSERT INTO stepwell.audit (actor, action) VALUES (stepwell.actor(), format('%s %s%s',
        CASE TG_OP WHEN 'INSERT' THEN 'paused' ELSE 'resumed' END, coalesce(pause.machine, 'everything'), ' at ' || pause.state));
    RETURN NULL;
END $$;

-- Name: peek(bigint, boolean, text[], text[], integer[], text[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.peek(worker bigint, idle boolean, machines text[], states text[], caps integer[], rates text[]) RETURNS TABLE(place bigint, alone boolean, priority integer, opens_in double precision)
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
        FROM unnest(machines, states, caps, rates) WITH ORDINALITY lane (machine, state, cap, rate, n),
            (VALUES (0), (2)) kind (crashes),
            LATERAL (
                SELECT i.priority, i.run_at FROM stepwell.items i
                WHERE i.status = 'ready' AND i.machine = lane.machine
                    AND i.queue = stepwell.queue_of(lane.state, kind.crashes)
                ORDER BY i.priority DESC, i.run_at, i.id LIMIT 1) head)
    SELECT h.n, h.suspect, h.priority,
           (SELECT date_part('epoch', r.opens_at - clock_timestamp()) FROM stepwell.rates r WHERE r.name = h.rate)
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
    family bigint[];
BEGIN
    -- None may go on without its env. And once all are locked, none can make another child.
    LOOP
        WITH RECURSIVE below (id) AS (
            SELECT id FROM stepwell.items WHERE id = ANY (ids)
            UNION SELECT child.id FROM below JOIN stepwell.items child ON child.parent_id = below.id)
        SELECT coalesce(array_agg(id ORDER BY id), '{}') INTO ids FROM below;
        EXIT WHEN ids = family;
        family := ids;
        PERFORM FROM stepwell.items WHERE id = ANY (family) FOR NO KEY UPDATE;
    END LOOP;
    UPDATE stepwell.items SET status = 'cancelled' WHERE id = ANY (family) AND status NOT IN ('finished', 'cancelled');

    UPDATE stepwell.history SET error = NULL, backtrace = NULL, output = NULL
    WHERE item_id = ANY (family) AND coalesce(error, backtrace, output) IS NOT NULL;
    DELETE FROM stepwell.checkpoints WHERE item_id = ANY (family);
    DELETE FROM stepwell.attachments WHERE item_id = ANY (family);
    WITH erased AS (
        UPDATE stepwell.items SET fence = fence + 1, env = '{}', env_size = 2, status_message = 'redacted'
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

-- Name: route(text, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.route(machine text, state text, outcome text) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT COALESCE(((step.step -> 'on'::text) ->> route.outcome), (step.step ->> 'next'::text)) AS "coalesce" FROM stepwell.step_details(route.machine, route.state) step(step));

-- Name: running_at(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.running_at(machine text, state text) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (SELECT count(*) AS count FROM jsonb_array_elements_text(COALESCE((SELECT ((m.details -> running_at.state) -> 'names'::text) FROM stepwell.machines m WHERE (m.name = running_at.machine)), jsonb_build_array(running_at.state))) name(value), LATERAL (SELECT FROM stepwell.items i WHERE ((i.status = 'running'::text) AND (i.machine = running_at.machine) AND (i.state = name.value) AND (hashtext(i.queue) = ANY (ARRAY[hashtext(name.value), hashtext(stepwell.queue_of(name.value, 2))]))) OFFSET 0) running);

-- Name: runs_note(text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.runs_note(of_machine text) RETURNS void
    LANGUAGE sql
    AS $$
    WITH ended AS MATERIALIZED (
        SELECT r.item_id, r.name, CASE WHEN i.status = 'finished' AND i.state = m.finals[1] THEN i.updated_at END AS at
        FROM stepwell.runs r JOIN stepwell.machines m ON m.name = r.machine
            LEFT JOIN LATERAL (SELECT state, status, updated_at FROM stepwell.items WHERE id = r.item_id OFFSET 0) i ON true
        WHERE r.machine = of_machine AND coalesce(i.status, 'finished') = 'finished'
        FOR UPDATE OF r SKIP LOCKED
    ), dropped AS (DELETE FROM stepwell.runs WHERE item_id IN (SELECT item_id FROM ended))
    UPDATE stepwell.schedules s SET succeeded_at = greatest(s.succeeded_at, e.at)
    FROM (SELECT name, max(at) AS at FROM ended GROUP BY name) e WHERE (s.machine, s.name) = (of_machine, e.name)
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
    attaching bigint[];
    frees_work boolean;
BEGIN
    WITH locked AS MATERIALIZED (
        SELECT o.event, o.state, o.status, o.duration, o.env::jsonb AS env, o.extra::jsonb AS extra, o.n, was.*
        FROM unnest(ids, fences, events, states, statuses, durations, envs, extras)
                WITH ORDINALITY o (id, fence, event, state, status, duration, env, extra, n),
            LATERAL (
                SELECT i.ctid AS place, i.state AS from_state, i.attempt AS tried FROM stepwell.items i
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
            attempt = CASE WHEN o.status = 'running' THEN 1
                           WHEN o.status IN ('finished', 'failed') THEN i.attempt
                           WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0
                           WHEN o.event = 'errored' THEN i.attempt
                           ELSE greatest(i.attempt, 1) - 1 END,
            crashes = CASE WHEN o.state IS NOT NULL OR o.event = 'waited' THEN 0 ELSE i.crashes END,
            env = coalesce(o.env, i.env),
            env_size = CASE WHEN o.env IS NULL THEN i.env_size ELSE stepwell.env_size(o.env) END,
            waits_for = o.extra ->> 'waits_for',
            wait = o.extra -> 'wait',
            waiting_since = CASE WHEN o.state IS NOT NULL THEN NULL
                                 WHEN o.event = 'waited' THEN coalesce(i.waiting_since, now())
                                 ELSE i.waiting_since END,
            run_at = CASE WHEN o.status <> 'waiting' THEN i.run_at ELSE least(
                now() + make_interval(secs => (o.extra ->> 'delay')::float8),
                (o.extra ->> 'until')::timestamptz,
                coalesce(i.waiting_since, now()) + make_interval(secs => (o.extra #>> '{wait,deadline}')::float8)) END
        FROM locked o WHERE i.ctid = o.place
        RETURNING i.id, i.machine, i.state, i.status, i.waits_for, i.parent_id, i.group_key,
            o.event, o.from_state, o.tried, o.duration, o.extra, o.n
    ), recorded AS (
        INSERT INTO stepwell.history (
            item_id, at, event, from_state, to_state, status, actor, attempt, duration,
            outcome, error, backtrace, output)
        SELECT id, statement_timestamp(), event, from_state, state, status, by_actor, tried, duration,
            extra ->> 'outcome', extra ->> 'error', extra ->> 'backtrace', extra ->> 'output'
        FROM changed WHERE event IS NOT NULL
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT (stepwell.moved(machine, from_state, 'running', state, status, count(*))).*
        FROM changed GROUP BY machine, from_state, state, status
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
    SELECT array_agg(id), array_agg(n) FILTER (WHERE extra ?| '{children,awaited,pause}'), bool_or(status = 'ready')
    INTO settled, attaching, frees_work FROM changed;

    IF attaching IS NOT NULL THEN
        PERFORM stepwell.settle_attachments(o.id, o.extra::jsonb, by_actor)
        FROM unnest(ids, extras) WITH ORDINALITY o (id, extra, n) WHERE o.n = ANY (attaching);
    END IF;
    IF frees_work THEN
        PERFORM stepwell.wake_workers();
    END IF;
    IF cardinality(settled) IS DISTINCT FROM cardinality(ids) THEN
        RETURN QUERY SELECT * FROM stepwell.missed(ids, fences, settled);
    END IF;
END $$;

-- Name: settle_attachments(bigint, jsonb, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.settle_attachments(item bigint, extra jsonb, actor text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    children bigint[];
    despite boolean := coalesce((extra #> '{wait,despite_failures}')::boolean, false);
BEGIN
    PERFORM set_config('stepwell.actor', actor, true);
    IF extra ? 'children' THEN
        children := ARRAY(SELECT id FROM stepwell.submit_many(extra -> 'children', item));
        -- A child that was there before, under another parent or none, is waited for by its key.
        INSERT INTO stepwell.awaited
        SELECT item, c.machine, c.key, despite FROM stepwell.items c
        WHERE c.id = ANY (children) AND c.parent_id IS DISTINCT FROM item AND extra ->> 'waits_for' = 'children'
        ON CONFLICT DO NOTHING;
    END IF;
    IF extra ? 'awaited' THEN
        PERFORM stepwell.machine_named(machine) FROM (
            SELECT DISTINCT machine FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text)) named;
        INSERT INTO stepwell.awaited
        SELECT item, a.machine, a.key, despite FROM jsonb_to_recordset(extra -> 'awaited') AS a (machine text, key text)
        ON CONFLICT DO NOTHING;
    END IF;
    IF extra ? 'pause' THEN
        INSERT INTO stepwell.pauses (machine, state, reason, by_step)
        SELECT machine, state, extra ->> 'message', true FROM stepwell.items WHERE id = item
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Name: specimen_horizon(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.specimen_horizon() RETURNS bigint
    LANGUAGE sql
    AS $$
    SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('stepwell.items', 'id')), 0)
$$;

-- Name: worker_is_connected(bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_is_connected(worker bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    key bigint := stepwell.lock_key('worker ' || worker);
BEGIN
    RETURN NOT (pg_try_advisory_lock_shared(key) AND pg_advisory_unlock_shared(key));
END $$;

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
    CONSTRAINT workers_fate_check CHECK ((fate = ANY (ARRAY['stopped'::text, 'disconnected'::text, 'died'::text, 'froze'::text])))
)
WITH (fillfactor='20');

-- Name: live_workers; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.live_workers AS
 SELECT workers.id,
    workers.name,
    workers.machines,
    workers.started_at
   FROM stepwell.workers
  WHERE ((NOT workers.cleared) AND (workers.ended_at IS NULL) AND (workers.lease_until > now()) AND ((NOT workers.has_lock) OR stepwell.worker_is_connected(workers.id)));

-- Name: state_kind(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.state_kind(machine text, state text) RETURNS text
    LANGUAGE sql STABLE
    RETURN COALESCE((SELECT CASE WHEN (state_kind.state = ANY (m.steps)) THEN 'step'::text WHEN (state_kind.state = ANY (m.finals)) THEN 'final'::text ELSE NULL::text END AS "case" FROM stepwell.machines m WHERE (m.name = state_kind.machine)), (SELECT max(CASE WHEN (((w.machines -> state_kind.machine) -> 'steps'::text) ? state_kind.state) THEN 'step'::text WHEN (((w.machines -> state_kind.machine) -> 'finals'::text) ? state_kind.state) THEN 'final'::text ELSE NULL::text END) AS max FROM stepwell.live_workers w));

-- Name: state_kind_checked(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.state_kind_checked(machine text, state text) RETURNS text
    LANGUAGE plpgsql STABLE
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

-- Name: submit(text, text, jsonb); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.submit(machine text, key text, env jsonb DEFAULT NULL::jsonb) RETURNS bigint
    LANGUAGE sql
    AS $$
    SELECT id FROM stepwell.submit_many(
        jsonb_build_array(jsonb_build_object('machine', machine, 'key', key, 'env', env)))
$$;

-- Name: submit_many(jsonb, bigint); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.submit_many(wanted jsonb, parent bigint DEFAULT NULL::bigint) RETURNS TABLE(id bigint, effect text)
    LANGUAGE sql
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
    WITH given AS MATERIALIZED (
        SELECT DISTINCT ON (machine, key) *
        FROM ROWS FROM (jsonb_to_recordset(wanted) AS (
            machine text, key text, env jsonb, priority integer, group_key text, run_at timestamptz, batch text
        )) WITH ORDINALITY AS g (machine, key, env, priority, group_key, run_at, batch, place)
        ORDER BY machine, key, place DESC
    ), written AS (
        INSERT INTO stepwell.items AS item (machine, key, env, priority, group_key, run_at, batch, parent_id)
        SELECT g.machine, g.key, coalesce(g.env, '{}'), coalesce(g.priority, 0), g.group_key, g.run_at,
               g.batch, parent
        FROM given g
        WHERE NOT EXISTS (
            SELECT FROM stepwell.items known
            WHERE (known.machine, known.key) = (g.machine, g.key)
                AND (g.env IS NULL OR known.input_hash IS NOT DISTINCT FROM stepwell.input_hash(g.env)))
        ORDER BY g.place
        ON CONFLICT (machine, key) DO UPDATE
        SET state = excluded.state, env = excluded.env, input_hash = excluded.input_hash,
            priority = excluded.priority, group_key = excluded.group_key, run_at = excluded.run_at,
            batch = coalesce(excluded.batch, item.batch)
        WHERE item.input_hash IS DISTINCT FROM excluded.input_hash
        RETURNING item.id, item.machine, item.key, item.visit
    )
    SELECT max(id), CASE WHEN max(visit) = 0 THEN 'new' WHEN max(visit) > 0 THEN 'restarted' ELSE 'unchanged' END
    FROM (
        SELECT id, machine, key, visit, NULL::bigint AS place FROM written
        UNION ALL
        SELECT (SELECT known.id FROM stepwell.items known WHERE (known.machine, known.key) = (g.machine, g.key)),
               g.machine, g.key, NULL, g.place
        FROM given g
    ) both_sides
    GROUP BY machine, key ORDER BY max(place)
$$;

-- Name: tallies_fold(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.tallies_fold() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (SELECT count(*) FROM (SELECT FROM stepwell.tallies LIMIT 500) some_rows) = 500
        AND pg_try_advisory_xact_lock(stepwell.lock_key('tallies'))
    THEN
        WITH taken AS (DELETE FROM stepwell.tallies RETURNING *)
        INSERT INTO stepwell.tallies
        SELECT machine, state, status, sum(count) FROM taken GROUP BY 1, 2, 3 HAVING sum(count) <> 0;
    END IF;
END $$;

-- Name: timers_fire(); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.timers_fire() RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    due bigint[];
    late bigint[];
    late_states text[];
BEGIN
    SELECT array_agg(id) FILTER (WHERE NOT is_late),
           array_agg(id) FILTER (WHERE is_late), array_agg(late_state) FILTER (WHERE is_late)
    INTO due, late, late_states
    FROM (
        SELECT id, coalesce(stepwell.step_details(machine, state), wait) ->> 'late' AS late_state,
            waits_for <> 'time' OR coalesce(
            waiting_since + make_interval(secs => (wait ->> 'deadline')::float8) <= now(), false) AS is_late
        FROM stepwell.items WHERE waits_for <> 'group' AND run_at <= now()
        ORDER BY run_at LIMIT 5000 FOR NO KEY UPDATE SKIP LOCKED) fired;

    IF due IS NOT NULL THEN
        WITH changed AS (
            UPDATE stepwell.items
            SET fence = fence + 1, updated_at = now(), status = 'ready', waits_for = NULL, wait = NULL,
                status_message = CASE WHEN attempt > 0 THEN status_message END
            WHERE id = ANY (due) RETURNING machine, state)
        INSERT INTO stepwell.tallies
        SELECT (stepwell.moved(machine, state, 'waiting', state, 'ready', count(*))).* FROM changed GROUP BY machine, state;
    END IF;
    PERFORM stepwell.waits_end(late, late_states, 'expired', 'stepwell', NULL);
    RETURN coalesce(cardinality(due), 0) + coalesce(cardinality(late), 0);
END $$;

-- Name: typed(text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.typed(machine text, key text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN ((machine || ' '::text) || CASE WHEN (key ~ '^[A-Za-z0-9_][A-Za-z0-9_.:/@+=-]*$'::text) THEN key ELSE (((CASE WHEN (key ~~ '-%'::text) THEN '-- '::text ELSE ''::text END || ''''::text) || replace(key, ''''::text, '''\'''''::text)) || ''''::text) END);

-- Name: waiters_release(bigint[]); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.waiters_release(candidates bigint[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    free bigint[];
    ids bigint[];
    states text[];
BEGIN
    free := ARRAY(
        SELECT i.id FROM stepwell.items i
        WHERE i.id = ANY (candidates) AND (i.waits_for IN ('children', 'items')) IS TRUE
            AND NOT EXISTS (SELECT FROM stepwell.awaited a WHERE a.item_id = i.id)
            AND (i.waits_for = 'items' OR NOT EXISTS (
                SELECT FROM unnest('{ready,running,waiting,failed}'::text[]) open (status), LATERAL (
                    SELECT FROM stepwell.items c WHERE c.parent_id = i.id AND c.status = open.status LIMIT 1) one
                WHERE open.status <> 'failed' OR NOT i.wait ? 'despite_failures')));
    IF cardinality(free) = 0 THEN
        RETURN 0;
    END IF;
    SELECT array_agg(id), array_agg(next) INTO ids, states FROM (
        SELECT id, coalesce(stepwell.route(machine, state, wait ->> 'outcome'), wait ->> 'then') AS next
        FROM stepwell.items
        WHERE id = ANY (free) AND (waits_for IN ('children', 'items')) IS TRUE FOR NO KEY UPDATE SKIP LOCKED) locked;
    PERFORM stepwell.waits_end(ids, states, 'resumed', 'stepwell', NULL);
    -- Someone has the others locked, so they are looked at again.
    IF cardinality(ids) IS DISTINCT FROM cardinality(free) THEN
        INSERT INTO stepwell.nudges (parent_ids) VALUES (ARRAY(SELECT unnest(free) EXCEPT SELECT unnest(ids)));
    END IF;
    RETURN coalesce(cardinality(ids), 0);
END $$;

-- Name: waits_end(bigint[], text[], text, text, text); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.waits_end(ids bigint[], states text[], as_event text, by_actor text, as_outcome text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF coalesce(cardinality(ids), 0) = 0 THEN
        RETURN;
    END IF;
    DELETE FROM stepwell.awaited WHERE item_id = ANY (ids);
    WITH targets AS MATERIALIZED (
        SELECT i.id, i.state AS from_state, t.state,
            CASE WHEN t.state IS NULL THEN 'failed'
                 WHEN stepwell.state_kind(i.machine, t.state) = 'final' THEN 'finished'
                 -- A run that was held gave up its turn, so it lines up again.
                 WHEN stepwell.is_schedule_group(i.group_key) AND (as_event <> 'resumed' OR i.waits_for = 'items' OR EXISTS (
                     SELECT FROM stepwell.items h
                     WHERE h.machine = i.machine AND h.group_key = i.group_key AND h.id <> i.id
                         AND h.status IN ('ready', 'running', 'waiting') AND h.waits_for IS DISTINCT FROM 'group'
                 )) THEN 'waiting'
                 ELSE 'ready' END AS status,
            CASE WHEN t.state IS NULL THEN format('the deadline passed while %s', i.status_message) END AS error
        FROM unnest(ids, states) t (id, state) JOIN stepwell.items i ON i.id = t.id
    ), changed AS (
        UPDATE stepwell.items i SET
            fence = i.fence + 1, updated_at = now(), run_at = now(), visit = i.visit + (t.state IS NOT NULL)::integer,
            state = coalesce(t.state, i.state), queue = coalesce(t.state, i.state),
            status = t.status, status_message = t.error, wait = NULL, waiting_since = NULL,
            waits_for = CASE WHEN t.status = 'waiting' THEN 'group' END
        FROM targets t WHERE i.id = t.id
        RETURNING i.id, i.machine, i.state, i.status, i.parent_id, i.group_key, t.from_state, t.error
    ), recorded AS (
        INSERT INTO stepwell.history (item_id, event, from_state, to_state, status, actor, outcome, error)
        SELECT id, as_event, from_state, state, status, by_actor, as_outcome, error FROM changed
    ), tallied AS (
        INSERT INTO stepwell.tallies
        SELECT (stepwell.moved(machine, from_state, 'waiting', state, status, count(*))).*
        FROM changed GROUP BY machine, from_state, state, status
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
    -- Nudges first: what was done before its deadline is not late because no worker ran.
    woken := stepwell.nudges_drain();
    woken := woken + stepwell.timers_fire();
    -- No nudge says that a run has come to need a person, so schedules' groups are always looked at.
    SELECT woken + CASE WHEN count(*) = 0 THEN 0 ELSE stepwell.groups_release(array_agg(machine), array_agg(group_key)) END
    INTO woken FROM (
        SELECT DISTINCT s.machine, 'schedule:' || s.name AS group_key FROM stepwell.schedules s
        WHERE EXISTS (
            SELECT FROM stepwell.items i
            WHERE i.waits_for = 'group' AND i.machine = s.machine AND i.group_key = 'schedule:' || s.name)) lined;
    IF woken > 0 THEN
        PERFORM stepwell.wake_workers();
    END IF;
    again_in := CASE WHEN EXISTS (SELECT FROM stepwell.nudges) THEN 0 ELSE (
        SELECT date_part('epoch', greatest(run_at, now()) - now()) FROM stepwell.items
        WHERE waits_for <> 'group' AND run_at < now() + interval '1 minute' ORDER BY run_at LIMIT 1) END;
    IF again_in = 0 AND woken = 0 THEN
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
    AS $$
DECLARE
    typed text := stepwell.typed(item.machine, item.key);
    cause text := rtrim(item.status_message, '.');
    deadline text := coalesce(' The deadline is ' || stepwell.moment(item.run_at) || '.', '');
BEGIN
    IF item.status = 'cancelled' AND cause = 'redacted' THEN
        RETURN format('It was redacted at %s, and has no env to go on with.', item.state);
    END IF;
    RETURN CASE coalesce(item.waits_for, item.status)
        WHEN 'finished' THEN format('It finished as %s%s.', item.state, ': ' || cause)
        WHEN 'failed' THEN format('It failed at %s: %s. Mend the cause, then: stepwell retry %s', item.state, cause, typed)
        WHEN 'cancelled' THEN format('It stopped at %s: %s. To go on from there: stepwell retry %s',
            item.state, coalesce(cause, 'cancelled'), typed)
        WHEN 'running' THEN stepwell.why_running(item)
        WHEN 'ready' THEN stepwell.why_ready(item)
        WHEN 'group' THEN stepwell.why_in_line(item)
        WHEN 'decision' THEN format('It is %s.%s Answer with: stepwell decide %s OUTCOME', cause, deadline, typed)
        WHEN 'time' THEN CASE WHEN item.attempt > 0
                THEN format('Attempt %s at %s ended with: %s. The next', item.attempt, item.state, cause)
                ELSE format('It sleeps%s, and %s', ' (' || substring(cause FROM '^sleeping: (.*)') || ')', item.state) END
            || format(' is due at %s. ', stepwell.moment(item.run_at))
            || CASE WHEN EXISTS (SELECT FROM stepwell.live_workers w WHERE w.machines ? item.machine)
                THEN 'To run it now: stepwell retry ' || typed
                ELSE 'No worker is running; start one with: stepwell worker' END
        ELSE ltrim(deadline || ' ') || stepwell.why_held(item) END;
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
        UNION ALL
        SELECT a.machine, a.key, t.state, t.status FROM stepwell.awaited a
        LEFT JOIN stepwell.items t ON (t.machine, t.key) = (a.machine, a.key)
        WHERE a.item_id = item.id AND coalesce(t.status, '') NOT IN ('finished', 'cancelled')) open
    WHERE status IS DISTINCT FROM 'failed' OR NOT item.wait ? 'despite_failures'
    ORDER BY status = 'failed' DESC NULLS LAST, status NULLS FIRST, key LIMIT 1;
    IF NOT FOUND THEN
        RETURN format('What it waited for at %s is done, and a running worker moves it on.', item.state);
    END IF;
    RETURN format('It waits at %s for %s %s. ', item.state, holder.total, CASE
        WHEN item.waits_for = 'children' THEN CASE holder.total WHEN 1 THEN 'child' ELSE 'children' END
        ELSE CASE holder.total WHEN 1 THEN 'item' ELSE 'items' END END)
    || CASE
        WHEN holder.status = 'failed' THEN format('%s failed at %s%s. It goes on after: stepwell retry %s',
            stepwell.typed(holder.machine, holder.key), holder.state,
            CASE WHEN holder.failed > 1 THEN format(', and %s more failed', holder.failed - 1) END,
            CASE WHEN holder.failed > 1 THEN holder.machine ELSE stepwell.typed(holder.machine, holder.key) END)
        WHEN holder.status IS NULL THEN format('%s has not been submitted yet.', stepwell.typed(holder.machine, holder.key))
        ELSE format('%s is %s at %s. See: stepwell why %1$s',
            stepwell.typed(holder.machine, holder.key), holder.status, holder.state) END;
END $_$;

-- Name: why_in_line(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_in_line(item stepwell.items) RETURNS text
    LANGUAGE sql STABLE
    RETURN (format('It waits for its turn in the group %L. '::text, (item).group_key) || COALESCE((SELECT ((format('%s is ahead of it, %s at %s. '::text, h.key, h.status, h.state) || CASE h.status WHEN 'failed'::text THEN 'Retry or cancel that one: stepwell retry '::text ELSE 'See: stepwell why '::text END) || stepwell.typed(h.machine, h.key)) FROM (stepwell.items h JOIN stepwell.machines m ON ((m.name = h.machine))) WHERE ((h.machine = (why_in_line.item).machine) AND (h.group_key = (why_in_line.item).group_key) AND (h.status <> ALL (ARRAY['finished'::text, 'cancelled'::text])) AND (h.waits_for IS DISTINCT FROM 'group'::text) AND ((h.status <> 'failed'::text) OR m.failed_holds_group) AND (NOT (stepwell.is_schedule_group(h.group_key) AND ((h.status = 'failed'::text) OR (COALESCE(h.waits_for, ''::text) = ANY (ARRAY['decision'::text, 'items'::text])))))) ORDER BY h.updated_at DESC LIMIT 1), 'Nothing holds the group, so a running worker starts the first in line.'::text));

-- Name: why_ready(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_ready(item stepwell.items) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
    pause stepwell.pauses;
    limits jsonb := (SELECT m.details -> item.state FROM stepwell.machines m WHERE m.name = item.machine);
BEGIN
    SELECT * INTO pause FROM stepwell.pauses p
    WHERE coalesce(p.machine = item.machine, true) AND coalesce(p.state = item.state, true)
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
            THEN ', but no worker that knows this step is running. Start one with: stepwell worker'
        WHEN item.crashes >= 2 THEN format(
            '. Its worker crashed %s times, so it runs once a worker is free to run it alone.', item.crashes)
        WHEN stepwell.running_at(item.machine, item.state) >= (limits ->> 'concurrency')::integer THEN format(
            ', which takes %s at a time and is full. It runs when a place comes free.', limits ->> 'concurrency')
        WHEN limits ? 'rate' THEN format(', which is limited to %s. It runs when its turn comes.', limits ->> 'rate')
        ELSE ', and runs when a worker has room.' END;
END $$;

-- Name: checkpoints; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.checkpoints (
    item_id bigint NOT NULL,
    visit bigint NOT NULL,
    value jsonb,
    progress text
);

-- Name: why_running(stepwell.items); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.why_running(item stepwell.items) RETURNS text
    LANGUAGE sql STABLE
    RETURN COALESCE((SELECT format('It has been running %s on worker %s since %s (attempt %s)%s.'::text, (why_running.item).state, w.name, stepwell.moment((why_running.item).updated_at), (why_running.item).attempt, (SELECT (': '::text || c.progress) FROM stepwell.checkpoints c WHERE ((c.item_id = (why_running.item).id) AND (c.visit = (why_running.item).visit)))) AS format FROM stepwell.live_workers w WHERE (w.id = (why_running.item).worker_id)), format('The worker that ran %s is gone. Any other takes over; start one with: stepwell worker'::text, (item).state));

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

-- Name: worker_join(text, jsonb, interval, boolean); Type: FUNCTION; Schema: stepwell; Owner: -

CREATE FUNCTION stepwell.worker_join(name text, machines jsonb, lease interval, has_lock boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    worker bigint;
BEGIN
    INSERT INTO stepwell.workers (name, machines, lease_until, has_lock)
    VALUES (name, machines, clock_timestamp() + lease, has_lock) RETURNING id INTO worker;
    INSERT INTO stepwell.worker_sentinels VALUES (worker) ON CONFLICT DO NOTHING;
    IF has_lock THEN
        -- It is idle between beats by design.
        PERFORM pg_advisory_lock(stepwell.lock_key('worker ' || worker)), set_config('idle_session_timeout', '0', false),
            set_config('application_name', 'stepwell worker ' || worker, false);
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
    action text NOT NULL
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

-- Name: awaited; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.awaited (
    item_id bigint NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    despite_failure boolean NOT NULL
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
    is_complete boolean DEFAULT false NOT NULL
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
    description text GENERATED ALWAYS AS (((((number || ' '::text) || (facts ->> 'name'::text)) || ' '::text) || (facts ->> 'remark'::text))) STORED
);

-- Name: dossiers; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossiers (
    key text NOT NULL COLLATE pg_catalog."C",
    prefix text NOT NULL,
    title text DEFAULT ''::text NOT NULL,
    summary text DEFAULT ''::text NOT NULL,
    published_at timestamp with time zone
);

-- Name: dossier_entries; Type: VIEW; Schema: stepwell; Owner: -

CREATE VIEW stepwell.dossier_entries AS
 SELECT dossier_documents.number,
    dossier_documents.dossier,
    dossier_documents.description,
    (dossier_documents.facts ->> 'name'::text) AS name,
    (dossiers.published_at IS NOT NULL) AS is_published,
    jsonb_build_object('dossier', dossier_documents.dossier, 'status',
        CASE
            WHEN (dossiers.published_at IS NULL) THEN 'concept'::text
            ELSE 'published'::text
        END, 'document', dossier_documents.number, 'name', (dossier_documents.facts -> 'name'::text), 'date', (dossier_documents.facts -> 'date'::text), 'judgement', (dossier_documents.facts -> 'judgement'::text), 'grounds', (dossier_documents.facts -> 'grounds'::text), 'source_type', (dossier_documents.facts -> 'source_type'::text), 'cases', (dossier_documents.facts -> 'cases'::text)) AS entry
   FROM (stepwell.dossier_documents
     JOIN stepwell.dossiers ON ((dossiers.key = dossier_documents.dossier)))
  WHERE dossier_documents.is_listed;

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

-- Name: dossier_pages; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_pages (
    content text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    text text NOT NULL,
    is_ocr boolean NOT NULL,
    is_cut boolean NOT NULL,
    words tsvector GENERATED ALWAYS AS (to_tsvector('dutch'::regconfig, stepwell.dossier_words(text))) STORED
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
            WHEN c.is_complete THEN 'complete'::text
            ELSE 'processing'::text
        END AS status
   FROM (((stepwell.dossier_documents d
     LEFT JOIN stepwell.dossier_contents c ON (((c.document = d.number) AND c.is_stored)))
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

-- Name: dossier_tallies; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.dossier_tallies (
    documents bigint NOT NULL,
    pages bigint NOT NULL
);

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
    due timestamp with time zone NOT NULL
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
    id text NOT NULL
);

-- Name: items_id_seq; Type: SEQUENCE; Schema: stepwell; Owner: -

ALTER TABLE stepwell.items ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stepwell.items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

-- Name: last_wake_up; Type: SEQUENCE; Schema: stepwell; Owner: -

CREATE SEQUENCE stepwell.last_wake_up
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

-- Name: locks; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.locks (
    name text NOT NULL COLLATE pg_catalog."C",
    item_id bigint,
    fence bigint
)
WITH (fillfactor='20');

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
    closed_until timestamp with time zone
)
WITH (fillfactor='20');

-- Name: runs; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.runs (
    item_id bigint NOT NULL,
    machine text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL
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
    missed bigint DEFAULT 0 NOT NULL
);

-- Name: specimen_consumer; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_consumer (
    holder bigint NOT NULL,
    until timestamp with time zone NOT NULL
);

-- Name: specimen_counts; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.specimen_counts (
    day date NOT NULL,
    source text NOT NULL,
    verdict text NOT NULL,
    count bigint NOT NULL
)
WITH (fillfactor='30');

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

-- Name: user_invitations; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_invitations (
    hash bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

-- Name: user_keys; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_keys (
    hash bytea NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

-- Name: user_sessions; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_sessions (
    hash bytea NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    awaits_code boolean NOT NULL,
    totp_offer bytea,
    notice text,
    expires_at timestamp with time zone NOT NULL
);

-- Name: user_tries; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.user_tries (
    subject text NOT NULL COLLATE pg_catalog."C",
    count integer NOT NULL,
    resets_at timestamp with time zone NOT NULL
);

-- Name: users; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.users (
    name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    is_disabled boolean DEFAULT false NOT NULL,
    password_hash text NOT NULL,
    password_expires_at timestamp with time zone,
    totp_secret bytea,
    totp_step bigint DEFAULT 0 NOT NULL,
    recovery_hashes bytea[] DEFAULT '{}'::bytea[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    signed_in_at timestamp with time zone,
    CONSTRAINT users_role_check CHECK ((role = ANY (ARRAY['viewer'::text, 'operator'::text, 'admin'::text])))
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
    access jsonb
)
WITH (fillfactor='70');

-- Name: zenodo_records; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.zenodo_records (
    id bigint NOT NULL,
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
    changed_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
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
    r.changed_at
   FROM stepwell.zenodo_records r
  WHERE (r.is_last AND (r.withdrawn_at IS NULL) AND (NOT (EXISTS ( SELECT
           FROM stepwell.zenodo_records newer
          WHERE ((newer.concept = r.concept) AND newer.is_last AND (newer.withdrawn_at IS NULL) AND (ROW(newer.modified, newer.id) > ROW(r.modified, r.id)))))));

-- Name: zenodo_listings; Type: TABLE; Schema: stepwell; Owner: -

CREATE TABLE stepwell.zenodo_listings (
    day date NOT NULL,
    record_id bigint NOT NULL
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
	('2027-01-01 06:26:00+00', 'specimen', 'compare', 4, 0, 0.02941764),
	('2027-01-01 06:26:00+00', 'specimen', 'publish', 4, 0, 0.017446808);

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
	(1, '2027-01-01 06:26:23.196195+00', 'operator@host', 'added the admin keeper'),
	(2, '2027-01-01 06:26:23.229032+00', 'operator@host', 'made an API key for keeper'),
	(3, '2027-01-01 06:26:23.458605+00', 'operator@host', 'paused work at persist'),
	(4, '2027-01-01 06:26:23.488088+00', 'operator@host', 'paused transfer at rename'),
	(5, '2027-01-01 06:26:23.517754+00', 'operator@host', 'paused specimen at publish'),
	(6, '2027-01-01 06:26:23.547383+00', 'operator@host', 'paused dossier_page at thumbnail');

-- Data for Name: awaited; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: checkpoints; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.checkpoints VALUES
	(10, 8, NULL, 'reading the objects');

-- Data for Name: dossier_changes; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_changes OVERRIDING SYSTEM VALUE VALUES
	(6, 'harbour-haven-1001', '2027-01-01 06:26:24.053629+00');

-- Data for Name: dossier_contents; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_contents VALUES
	('7b62bc38-4874-4792-bd58-cc98ac4b2ded', 'harbour-haven-1001', '1001.pdf', '9b690ea3c1dc4ba9c1cb85213bd57915508c01a48a1df62eaea1dcc02c316aa5', 1107, 'application/pdf', true, 2, false),
	('9460c345-1fa5-4ecc-87bc-dc8f54348461', 'harbour-haven-1002', '1002-mail.txt', '7d5d7b7efa069b3c2b56ebbdc0ef35308c5a835aea4ebd6bedcb883442a64044', 55, 'text/plain', true, 1, true);

-- Data for Name: dossier_documents; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_documents VALUES
	('harbour-haven-1003', 'harbour', '{"id": "1003", "date": "2024-11-20", "name": "Offerte", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": ["5.1.1c"], "judgement": "not_public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, DEFAULT),
	('harbour-haven-1004', 'harbour', '{"id": "1004", "date": "2024-12-02", "name": "Verslag van het overleg", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": [], "judgement": "public", "refers_to": [], "suspended": true, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, DEFAULT),
	('harbour-haven-1005', 'harbour', '{"id": "1005", "date": "2024-12-09", "name": "Persbericht", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": [], "judgement": "already_public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, DEFAULT),
	('harbour-haven-1001', 'harbour', '{"id": "1001", "date": "2024-11-04", "name": "Nota over het baggeren van de haven", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": ["5.1.2e"], "judgement": "partial_public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, DEFAULT),
	('harbour-haven-1002', 'harbour', '{"id": "1002", "date": "2024-11-12", "name": "Mail over de planning", "cases": [], "links": [], "family": null, "matter": "haven", "remark": "", "thread": null, "grounds": [], "judgement": "public", "refers_to": [], "suspended": false, "source_type": "unknown"}', NULL, '{}', NULL, DEFAULT, DEFAULT, DEFAULT);

-- Data for Name: dossier_files; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_files VALUES
	('harbour', '1001.pdf', 'stored', '', 'harbour-haven-1001', '9b690ea3c1dc4ba9c1cb85213bd57915508c01a48a1df62eaea1dcc02c316aa5'),
	('harbour', '1002-mail.txt', 'stored', '', 'harbour-haven-1002', '7d5d7b7efa069b3c2b56ebbdc0ef35308c5a835aea4ebd6bedcb883442a64044'),
	('harbour', '1003.txt', 'not_publishable', 'niet openbaar', 'harbour-haven-1003', NULL),
	('harbour', '1004.txt', 'not_publishable', 'suspended', 'harbour-haven-1004', NULL),
	('harbour', '1006.txt', 'unmatched', 'it fits no row; name it ID.pdf, or put a space between the ID and the rest', NULL, NULL);

-- Data for Name: dossier_pages; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_pages VALUES
	('9460c345-1fa5-4ecc-87bc-dc8f54348461', 1, 'Het baggeren begint in maart, als de vergunning er is.', false, false, DEFAULT),
	('7b62bc38-4874-4792-bd58-cc98ac4b2ded', 1, 'Nota over het baggeren van de haven
De vaargeul slibt dicht. Grote schepen kunnen alleen bij vloed
naar binnen, en dat kost de haven elk jaar meer.', false, false, DEFAULT),
	('7b62bc38-4874-4792-bd58-cc98ac4b2ded', 2, 'Advies
In twee vergaderingen is besloten om de geul te verdiepen.
De opdracht gaat naar [5.1.2e].', false, false, DEFAULT);

-- Data for Name: dossier_removed; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossier_search; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_search VALUES
	('a85e61256526', false, 0);

-- Data for Name: dossier_tallies; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossier_tallies VALUES
	(5, 0),
	(0, 1);

-- Data for Name: dossier_thumbnails; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossier_trash; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: dossiers; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.dossiers VALUES
	('harbour', 'harbour', '', '', NULL);

-- Data for Name: history; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.history OVERRIDING SYSTEM VALUE VALUES
	(1, 1, '2027-01-01 06:26:23.276962+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(2, 2, '2027-01-01 06:26:23.277146+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(3, 3, '2027-01-01 06:26:23.27715+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(4, 4, '2027-01-01 06:26:23.277152+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(1, 5, '2027-01-01 06:26:23.355393+00', '00:00:00.029417', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:31782', NULL, NULL, NULL, NULL),
	(2, 6, '2027-01-01 06:26:23.355393+00', '00:00:00.029417', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:31782', NULL, NULL, NULL, NULL),
	(3, 7, '2027-01-01 06:26:23.355393+00', '00:00:00.029417', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:31782', NULL, NULL, NULL, NULL),
	(4, 8, '2027-01-01 06:26:23.355393+00', '00:00:00.029417', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:31782', NULL, NULL, NULL, NULL),
	(1, 9, '2027-01-01 06:26:23.387441+00', '00:00:00.017446', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:31782', NULL, NULL, NULL, NULL),
	(2, 10, '2027-01-01 06:26:23.387441+00', '00:00:00.017446', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:31782', NULL, NULL, NULL, NULL),
	(3, 11, '2027-01-01 06:26:23.387441+00', '00:00:00.017446', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:31782', NULL, NULL, NULL, NULL),
	(4, 12, '2027-01-01 06:26:23.387441+00', '00:00:00.017446', 1, 'succeeded', 'publish', 'forwarded', 'finished', 'host:31782', NULL, NULL, NULL, NULL),
	(5, 13, '2027-01-01 06:26:23.60088+00', NULL, NULL, 'submitted', NULL, 'split', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(6, 14, '2027-01-01 06:26:23.659763+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(7, 15, '2027-01-01 06:26:23.659813+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(8, 16, '2027-01-01 06:26:23.659816+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(9, 17, '2027-01-01 06:26:23.659817+00', NULL, NULL, 'submitted', NULL, 'validate', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(10, 18, '2027-01-01 06:26:23.709552+00', NULL, NULL, 'submitted', NULL, 'retrieve', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(11, 19, '2027-01-01 06:26:23.754759+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(12, 20, '2027-01-01 06:26:23.754802+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(13, 21, '2027-01-01 06:26:23.754805+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(14, 22, '2027-01-01 06:26:23.754807+00', NULL, NULL, 'submitted', NULL, 'compare', 'waiting', 'operator@host', NULL, NULL, NULL, NULL),
	(15, 23, '2027-01-01 06:26:23.804908+00', NULL, NULL, 'submitted', NULL, 'compare', 'ready', 'operator@host', NULL, NULL, NULL, NULL),
	(6, 24, '2027-01-01 06:26:23.926621+00', '00:00:00.01241', 1, 'succeeded', 'validate', 'screen', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(8, 25, '2027-01-01 06:26:23.938594+00', '00:00:00.025411', 1, 'succeeded', 'validate', 'screen', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(5, 26, '2027-01-01 06:26:23.939721+00', '00:00:00.022169', 1, 'waited', 'split', 'split', 'waiting', 'host:31879', NULL, NULL, NULL, NULL),
	(16, 27, '2027-01-01 06:26:23.951511+00', NULL, NULL, 'submitted', NULL, 'scan', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(17, 28, '2027-01-01 06:26:23.951524+00', NULL, NULL, 'submitted', NULL, 'scan', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(18, 29, '2027-01-01 06:26:23.951526+00', NULL, NULL, 'submitted', NULL, 'scan', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(7, 30, '2027-01-01 06:26:23.952549+00', '00:00:00.026366', 1, 'succeeded', 'validate', 'screen', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(9, 31, '2027-01-01 06:26:23.952549+00', '00:00:00.027782', 1, 'succeeded', 'validate', 'screen', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(6, 32, '2027-01-01 06:26:23.952549+00', '00:00:00.010014', 1, 'succeeded', 'screen', 'close', 'running', 'host:31879', 'destroyed', NULL, NULL, NULL),
	(15, 33, '2027-01-01 06:26:23.952549+00', '00:00:00.031115', 1, 'succeeded', 'compare', 'apply', 'running', 'host:31879', 'first', NULL, NULL, NULL),
	(11, 34, '2027-01-01 06:26:23.954163+00', '00:00:00.034704', 1, 'succeeded', 'compare', 'unchanged', 'finished', 'host:31879', 'unchanged', NULL, NULL, NULL),
	(12, 35, '2027-01-01 06:26:23.954163+00', '00:00:00.034704', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(13, 36, '2027-01-01 06:26:23.954163+00', '00:00:00.034704', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(14, 37, '2027-01-01 06:26:23.954163+00', '00:00:00.034704', 1, 'succeeded', 'compare', 'publish', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(10, 38, '2027-01-01 06:26:23.956071+00', '00:00:00.041871', 1, 'succeeded', 'retrieve', 'admit', 'ready', 'host:31879', NULL, NULL, NULL, 'Copied 3 of 3 files, 0 of 0 MB; 0 bytes were there from an earlier attempt.'),
	(6, 39, '2027-01-01 06:26:23.974516+00', '00:00:00.003582', 1, 'succeeded', 'close', 'rejected', 'finished', 'host:31879', NULL, NULL, NULL, NULL),
	(7, 40, '2027-01-01 06:26:23.974516+00', '00:00:00.005498', 1, 'succeeded', 'screen', 'model', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(9, 41, '2027-01-01 06:26:23.974516+00', '00:00:00.008376', 1, 'succeeded', 'screen', 'model', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(8, 42, '2027-01-01 06:26:23.990945+00', '00:00:00.01666', 1, 'succeeded', 'screen', 'model', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(15, 43, '2027-01-01 06:26:23.98817+00', '00:00:00.026109', 1, 'succeeded', 'apply', 'sync', 'ready', 'host:31879', NULL, NULL, NULL, '5 new, 0 changed and 0 removed documents'),
	(10, 44, '2027-01-01 06:26:24.000405+00', '00:00:00.000982', 1, 'succeeded', 'admit', 'unpack', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(7, 45, '2027-01-01 06:26:24.000405+00', '00:00:00.001302', 1, 'succeeded', 'model', 'crosswalk', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(16, 46, '2027-01-01 06:26:24.000405+00', '00:00:00.011101', 1, 'errored', 'scan', 'scan', 'failed', 'host:31879', NULL, 'sh exited with 65', NULL, NULL),
	(9, 47, '2027-01-01 06:26:24.00342+00', '00:00:00.002462', 1, 'succeeded', 'model', 'crosswalk', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(17, 48, '2027-01-01 06:26:24.00342+00', '00:00:00.012255', 1, 'succeeded', 'scan', 'review', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(7, 49, '2027-01-01 06:26:24.005408+00', '00:00:00.001197', 1, 'succeeded', 'crosswalk', 'required', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(10, 50, '2027-01-01 06:26:24.005408+00', '00:00:00.001335', 1, 'succeeded', 'unpack', 'check', 'running', 'host:31879', 'skipped', NULL, NULL, NULL),
	(17, 51, '2027-01-01 06:26:24.007022+00', '00:00:00.00003', 1, 'waited', 'review', 'review', 'waiting', 'host:31879', NULL, NULL, NULL, NULL),
	(8, 52, '2027-01-01 06:26:24.007022+00', '00:00:00.001639', 1, 'succeeded', 'model', 'crosswalk', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(9, 53, '2027-01-01 06:26:24.009454+00', '00:00:00.002372', 1, 'succeeded', 'crosswalk', 'required', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(7, 54, '2027-01-01 06:26:24.009454+00', '00:00:00.000139', 1, 'succeeded', 'required', 'membership', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(10, 55, '2027-01-01 06:26:24.009454+00', '00:00:00.000197', 1, 'succeeded', 'check', 'structure', 'running', 'host:31879', 'skipped', NULL, NULL, NULL),
	(8, 56, '2027-01-01 06:26:24.010962+00', '00:00:00.000975', 1, 'succeeded', 'crosswalk', 'required', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(9, 57, '2027-01-01 06:26:24.015564+00', '00:00:00.000214', 1, 'succeeded', 'required', 'membership', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(10, 58, '2027-01-01 06:26:24.015564+00', '00:00:00.001496', 1, 'succeeded', 'structure', 'attachments', 'running', 'host:31879', NULL, NULL, NULL, '0 files removed.'),
	(7, 59, '2027-01-01 06:26:24.015564+00', '00:00:00.0031', 1, 'succeeded', 'membership', 'visibility', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(8, 60, '2027-01-01 06:26:24.019223+00', '00:00:00.000296', 1, 'succeeded', 'required', 'membership', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(10, 61, '2027-01-01 06:26:24.021907+00', '00:00:00.000412', 1, 'succeeded', 'attachments', 'uuids', 'running', 'host:31879', 'skipped', NULL, NULL, NULL),
	(7, 62, '2027-01-01 06:26:24.021907+00', '00:00:00.003586', 1, 'succeeded', 'visibility', 'upload', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(9, 63, '2027-01-01 06:26:24.023952+00', '00:00:00.002037', 1, 'succeeded', 'membership', 'visibility', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(8, 64, '2027-01-01 06:26:24.032678+00', '00:00:00.002062', 1, 'succeeded', 'membership', 'visibility', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(15, 65, '2027-01-01 06:26:24.032678+00', '00:00:00.012793', 1, 'succeeded', 'sync', 'files', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(10, 66, '2027-01-01 06:26:24.032678+00', '00:00:00.002592', 1, 'succeeded', 'uuids', 'checksums', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(7, 67, '2027-01-01 06:26:24.034887+00', '00:00:00.009342', 1, 'succeeded', 'upload', 'persist', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(9, 68, '2027-01-01 06:26:24.03784+00', '00:00:00.005119', 1, 'succeeded', 'visibility', 'upload', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(8, 69, '2027-01-01 06:26:24.042635+00', '00:00:00.006169', 1, 'succeeded', 'visibility', 'upload', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(22, 85, '2027-01-01 06:26:24.111034+00', '00:00:00.000698', 1, 'succeeded', 'read', 'metadata_only', 'finished', 'host:31879', 'metadata', NULL, NULL, NULL),
	(10, 70, '2027-01-01 06:26:24.044127+00', '00:00:00.006818', 1, 'succeeded', 'checksums', 'verify', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(10, 73, '2027-01-01 06:26:24.056114+00', '00:00:00.007615', 1, 'succeeded', 'verify', 'rename', 'ready', 'host:31879', NULL, NULL, NULL, 'Compared 2 checksums.'),
	(8, 71, '2027-01-01 06:26:24.053071+00', '00:00:00.008467', 1, 'succeeded', 'upload', 'persist', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(9, 72, '2027-01-01 06:26:24.053071+00', '00:00:00.012076', 1, 'succeeded', 'upload', 'persist', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(19, 74, '2027-01-01 06:26:24.063618+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(20, 75, '2027-01-01 06:26:24.077893+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(15, 76, '2027-01-01 06:26:24.090182+00', '00:00:00.054263', 1, 'succeeded', 'files', 'documents', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(25, 86, '2027-01-01 06:26:24.113707+00', '00:00:00.000567', 1, 'succeeded', 'read', 'metadata_only', 'finished', 'host:31879', 'metadata', NULL, NULL, NULL),
	(24, 87, '2027-01-01 06:26:24.113707+00', '00:00:00.002693', 1, 'succeeded', 'read', 'metadata_only', 'finished', 'host:31879', 'metadata', NULL, NULL, NULL),
	(19, 77, '2027-01-01 06:26:24.090991+00', '00:00:00.021997', 1, 'waited', 'read', 'read', 'waiting', 'host:31879', NULL, NULL, NULL, NULL),
	(21, 80, '2027-01-01 06:26:24.096746+00', NULL, NULL, 'submitted', NULL, 'text', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(23, 81, '2027-01-01 06:26:24.096755+00', NULL, NULL, 'submitted', NULL, 'text', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(15, 78, '2027-01-01 06:26:24.094006+00', '00:00:00.000424', 1, 'waited', 'documents', 'documents', 'waiting', 'host:31879', NULL, NULL, NULL, NULL),
	(22, 82, '2027-01-01 06:26:24.099598+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(24, 83, '2027-01-01 06:26:24.099612+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(25, 84, '2027-01-01 06:26:24.099615+00', NULL, NULL, 'submitted', NULL, 'read', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(20, 88, '2027-01-01 06:26:24.114899+00', '00:00:00.01419', 1, 'succeeded', 'index', 'complete', 'running', 'host:31879', NULL, NULL, NULL, NULL),
	(20, 79, '2027-01-01 06:26:24.094431+00', '00:00:00.007762', 1, 'succeeded', 'read', 'index', 'ready', 'host:31879', NULL, NULL, NULL, NULL),
	(21, 90, '2027-01-01 06:26:24.128576+00', '00:00:00.022874', 1, 'succeeded', 'text', 'thumbnail', 'ready', 'host:31879', 'sound', NULL, NULL, NULL),
	(23, 91, '2027-01-01 06:26:24.128576+00', '00:00:00.022874', 1, 'succeeded', 'text', 'thumbnail', 'ready', 'host:31879', 'sound', NULL, NULL, NULL),
	(20, 89, '2027-01-01 06:26:24.119127+00', '00:00:00.002456', 1, 'succeeded', 'complete', 'done', 'finished', 'host:31879', NULL, NULL, NULL, NULL);

-- Data for Name: installation; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.installation VALUES
	('af4be02e19bf');

-- Data for Name: items; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.items OVERRIDING SYSTEM VALUE VALUES
	(1, 'specimen', '663fc3808c4e4-433f7b9e/H.1:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-01 06:26:23.271527+00', NULL, 'id:H.1:herbarium', NULL, '2027-01-01 06:26:23.271527+00', '2027-01-01 06:26:23.387407+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL),
	(2, 'specimen', '663fc3808c52f-8dea9846/H.2:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-01 06:26:23.271527+00', NULL, 'id:H.2:herbarium', NULL, '2027-01-01 06:26:23.271527+00', '2027-01-01 06:26:23.387407+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL),
	(3, 'specimen', '663fc3808c53c-c2d9cafb/H.3:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-01 06:26:23.271527+00', NULL, 'id:H.3:herbarium', NULL, '2027-01-01 06:26:23.271527+00', '2027-01-01 06:26:23.387407+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL),
	(4, 'specimen', '663fc3808c547-0afb9b00/H.4:herbarium', 'forwarded', 'finished', NULL, '{"media": [], "verdict": "new", "annotate": []}', 1, 0, '2027-01-01 06:26:23.271527+00', NULL, 'id:H.4:herbarium', NULL, '2027-01-01 06:26:23.271527+00', '2027-01-01 06:26:23.387407+00', NULL, NULL, NULL, 'forwarded', 5, NULL, 0, 2, 47, NULL),
	(5, 'box', '17', 'split', 'waiting', 'waiting for its children', '{}', 0, 0, NULL, NULL, NULL, NULL, '2027-01-01 06:26:23.595395+00', '2027-01-01 06:26:23.923211+00', 'children', '2027-01-01 06:26:23.923211+00', '{"late": null, "then": "done", "deadline": null}', 'split', 2, NULL, 0, 0, 2, NULL),
	(6, 'work', 'deleted-draft', 'rejected', 'finished', 'it was deleted at the source', '{"path": "/DESK/bags/deleted-draft", "looks": null, "target": "the folder repository", "warnings": [], "validated": "66259b43a7cdb2f53bde3eaa05a625d1", "fingerprint": "66259b43a7cdb2f53bde3eaa05a625d1", "not_migrated": []}', 1, 0, '2027-01-01 06:26:23.653495+00', NULL, NULL, NULL, '2027-01-01 06:26:23.653495+00', '2027-01-01 06:26:23.974465+00', NULL, NULL, NULL, 'rejected', 4, NULL, 0, 3, 236, '\x4d9f1812704db3c84a52258be03c304e'),
	(11, 'specimen', '663fc381010a0-567e9a2f/H.1:herbarium', 'unchanged', 'finished', NULL, '{}', 1, 0, '2027-01-01 06:26:23.749613+00', NULL, 'id:H.1:herbarium', NULL, '2027-01-01 06:26:23.749613+00', '2027-01-01 06:26:23.945843+00', NULL, NULL, NULL, 'unchanged', 3, NULL, 0, 1, 2, NULL),
	(12, 'specimen', '663fc381010eb-a960b5f8/H.2:herbarium', 'publish', 'ready', NULL, '{"media": [], "verdict": "changed", "annotate": []}', 0, 0, '2027-01-01 06:26:23.749613+00', NULL, 'id:H.2:herbarium', NULL, '2027-01-01 06:26:23.749613+00', '2027-01-01 06:26:23.945843+00', NULL, NULL, NULL, 'publish', 3, NULL, 0, 1, 51, NULL),
	(13, 'specimen', '663fc381010f8-ba51d0c3/H.3:herbarium', 'publish', 'ready', NULL, '{"media": [0], "verdict": "media_only", "annotate": []}', 0, 0, '2027-01-01 06:26:23.749613+00', NULL, 'id:H.3:herbarium', NULL, '2027-01-01 06:26:23.749613+00', '2027-01-01 06:26:23.945843+00', NULL, NULL, NULL, 'publish', 3, NULL, 0, 1, 55, NULL),
	(14, 'specimen', '663fc3810110b-4a8578b5/H.4:herbarium', 'publish', 'ready', NULL, '{"media": [], "verdict": "unchanged", "annotate": [{"id": "H.4:herbarium", "medium": null}]}', 0, 0, '2027-01-01 06:26:23.749613+00', NULL, 'id:H.4:herbarium', NULL, '2027-01-01 06:26:23.749613+00', '2027-01-01 06:26:23.945843+00', NULL, NULL, NULL, 'publish', 3, NULL, 0, 1, 92, NULL),
	(7, 'work', 'harbour-map', 'persist', 'ready', NULL, '{"info": [], "path": "/DESK/bags/harbour-map", "files": ["harbour-map_content.svg"], "model": "Image", "rules": "bcd72d7ea802", "staged": [], "target": "the folder repository", "embargo": null, "members": [], "skipped": [], "warnings": [], "validated": "385353b35262c4cda8167594d82301f2", "attributes": {"title": ["Map of an example harbour"], "subject": ["Harbours"], "date_created": ["1911"]}, "visibility": "open", "fingerprint": "385353b35262c4cda8167594d82301f2", "admin_set_id": "admin_set/default", "not_migrated": [], "collection_ids": ["maps"], "visibility_reason": "the group public may read it"}', 0, 0, '2027-01-01 06:26:23.653495+00', NULL, NULL, NULL, '2027-01-01 06:26:23.653495+00', '2027-01-01 06:26:24.034835+00', NULL, NULL, NULL, 'persist', 10, NULL, 0, 8, 620, '\xf5d68ed36070be61b2f05392286806cd'),
	(15, 'dossier', 'harbour', 'documents', 'waiting', 'waiting for its children', '{"stamp": "62451b2a1ced91fbharbour", "folder": "/DESK/dossiers/harbour", "inventory": "productierapport.csv"}', 0, 0, NULL, NULL, NULL, NULL, '2027-01-01 06:26:23.801577+00', '2027-01-01 06:26:24.093973+00', 'children', '2027-01-01 06:26:24.093973+00', '{"late": null, "then": "summarise", "deadline": null}', 'documents', 7, NULL, 0, 4, 123, '\x4bf833eaed41fee31d2073cf4570c1de'),
	(8, 'work', 'sealed-letter', 'persist', 'ready', NULL, '{"info": [], "path": "/DESK/bags/sealed-letter", "files": ["sealed-letter_content.txt"], "model": "Document", "rules": "bcd72d7ea802", "staged": [], "target": "the folder repository", "embargo": {"embargo_release_date": "2099-01-01", "visibility_after_embargo": "open", "visibility_during_embargo": "restricted"}, "members": [], "skipped": [], "warnings": [], "validated": "987148ba0dc31ff5ea4de2e1898cc690", "attributes": {"title": ["An example letter, under embargo"]}, "visibility": "embargo", "fingerprint": "987148ba0dc31ff5ea4de2e1898cc690", "admin_set_id": "admin_set/default", "not_migrated": [], "collection_ids": ["letters"], "visibility_reason": "it is embargoed until 2099-01-01"}', 0, 0, '2027-01-01 06:26:23.653495+00', NULL, NULL, NULL, '2027-01-01 06:26:23.653495+00', '2027-01-01 06:26:24.052988+00', NULL, NULL, NULL, 'persist', 11, NULL, 0, 8, 706, '\x92dd74c1845f99eab5dfc67bffac0338'),
	(9, 'work', 'tide-table', 'persist', 'ready', NULL, '{"info": [], "path": "/DESK/bags/tide-table.zip", "files": ["tide-table_content.csv"], "model": "Document", "rules": "bcd72d7ea802", "staged": [], "target": "the folder repository", "embargo": null, "members": [], "skipped": [], "warnings": [], "validated": "d6270494d6b90792b7af7caaa038f23a", "attributes": {"title": ["An example tide table"]}, "visibility": "open", "fingerprint": "d6270494d6b90792b7af7caaa038f23a", "admin_set_id": "admin_set/default", "not_migrated": [], "collection_ids": ["maps"], "visibility_reason": "the group public may read it"}', 0, 0, '2027-01-01 06:26:23.653495+00', NULL, NULL, NULL, '2027-01-01 06:26:23.653495+00', '2027-01-01 06:26:24.052988+00', NULL, NULL, NULL, 'persist', 11, NULL, 0, 8, 570, '\x4090b1c8f9b99acd002fa88d6b783749'),
	(10, 'transfer', '5d31e8b2-b7f7-5615-80cd-4aabf2730a33', 'rename', 'ready', NULL, '{"name": "letters", "path": "/DESK/processing/currentlyProcessing/5d31e8b2-b7f7-5615-80cd-4aabf2730a33/letters-5d31e8b2-b7f7-5615-80cd-4aabf2730a33", "type": "standard", "user": "operator@host", "bytes": 93, "source": "122b380f-35a0-5c89-a003-a106fa93fe71:letters", "objects": 2, "removed": 0, "needs_approval": false, "processing_config": "default"}', 0, 0, '2027-01-01 06:26:23.706438+00', NULL, NULL, NULL, '2027-01-01 06:26:23.706438+00', '2027-01-01 06:26:24.056035+00', NULL, NULL, NULL, 'rename', 11, NULL, 0, 9, 358, '\x92708f6c1bdf9a4805aa8c13775b85e5'),
	(18, 'sheet', 'running', 'scan', 'running', NULL, '{}', 1, 0, '2027-01-01 06:26:23.923211+00', 5, NULL, NULL, '2027-01-01 06:26:23.923211+00', '2027-01-01 06:26:23.963876+00', NULL, NULL, NULL, 'scan', 1, 2, 0, 0, 2, NULL),
	(16, 'sheet', 'failed', 'scan', 'failed', 'sh exited with 65', '{}', 1, 0, '2027-01-01 06:26:23.923211+00', 5, NULL, NULL, '2027-01-01 06:26:23.923211+00', '2027-01-01 06:26:24.000337+00', NULL, NULL, NULL, 'scan', 2, NULL, 0, 0, 2, NULL),
	(17, 'sheet', 'asking', 'review', 'waiting', 'waiting for a decision (keep)', '{}', 0, 0, NULL, 5, NULL, NULL, '2027-01-01 06:26:23.923211+00', '2027-01-01 06:26:24.006988+00', 'decision', '2027-01-01 06:26:24.006988+00', '{"late": null, "choices": {"keep": "done"}, "deadline": null}', 'review', 3, NULL, 0, 1, 2, NULL),
	(19, 'dossier_document', 'harbour-haven-1001', 'read', 'waiting', 'waiting for its children', '{"media_type": "application/pdf"}', 0, 0, NULL, 15, NULL, NULL, '2027-01-01 06:26:24.053629+00', '2027-01-01 06:26:24.088433+00', 'children', '2027-01-01 06:26:24.088433+00', '{"late": null, "then": "index", "deadline": null, "despite_failures": true}', 'read', 2, NULL, 0, 0, 33, NULL),
	(22, 'dossier_document', 'harbour-haven-1003', 'metadata_only', 'finished', NULL, '{}', 1, 0, '2027-01-01 06:26:24.093973+00', 15, NULL, NULL, '2027-01-01 06:26:24.093973+00', '2027-01-01 06:26:24.111016+00', NULL, NULL, NULL, 'metadata_only', 2, NULL, 0, 1, 2, NULL),
	(20, 'dossier_document', 'harbour-haven-1002', 'done', 'finished', NULL, '{"indexed_at": "2027-01-01T06:26:24.102229Z", "media_type": "text/plain"}', 1, 0, '2027-01-01 06:26:24.069419+00', 15, NULL, NULL, '2027-01-01 06:26:24.069419+00', '2027-01-01 06:26:24.117955+00', NULL, NULL, NULL, 'done', 5, NULL, 0, 3, 73, NULL),
	(21, 'dossier_page', 'harbour-haven-1001/1', 'thumbnail', 'ready', NULL, '{"page": 1, "content": "7b62bc38-4874-4792-bd58-cc98ac4b2ded"}', 0, 0, '2027-01-01 06:26:24.088433+00', 19, NULL, NULL, '2027-01-01 06:26:24.088433+00', '2027-01-01 06:26:24.127242+00', NULL, NULL, NULL, 'thumbnail', 2, NULL, 0, 1, 62, '\x49c21d2742cea7025faa1bfe83741897'),
	(23, 'dossier_page', 'harbour-haven-1001/2', 'thumbnail', 'ready', NULL, '{"page": 2, "content": "7b62bc38-4874-4792-bd58-cc98ac4b2ded"}', 0, 0, '2027-01-01 06:26:24.088433+00', 19, NULL, NULL, '2027-01-01 06:26:24.088433+00', '2027-01-01 06:26:24.127242+00', NULL, NULL, NULL, 'thumbnail', 2, NULL, 0, 1, 62, '\x5a4e954b1c46cbc6972f4922d4cf130c'),
	(25, 'dossier_document', 'harbour-haven-1005', 'metadata_only', 'finished', NULL, '{}', 1, 0, '2027-01-01 06:26:24.093973+00', 15, NULL, NULL, '2027-01-01 06:26:24.093973+00', '2027-01-01 06:26:24.11367+00', NULL, NULL, NULL, 'metadata_only', 2, NULL, 0, 1, 2, NULL),
	(24, 'dossier_document', 'harbour-haven-1004', 'metadata_only', 'finished', NULL, '{}', 1, 0, '2027-01-01 06:26:24.093973+00', 15, NULL, NULL, '2027-01-01 06:26:24.093973+00', '2027-01-01 06:26:24.11367+00', NULL, NULL, NULL, 'metadata_only', 2, NULL, 0, 1, 2, NULL);

-- Data for Name: locks; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.locks VALUES
	('specimen.publish', 1, 4);

-- Data for Name: machines; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.machines VALUES
	('box', '{split}', '{done}', true, '{"split": {"on": {}, "next": "done", "names": ["split"]}}', '{11f2a633a06fbf2f}'),
	('dossier', '{compare,review,apply,sync,files,documents,summarise}', '{done,rejected}', true, '{"sync": {"on": {}, "next": "files", "names": ["sync"]}, "apply": {"on": {}, "next": "sync", "names": ["apply"]}, "files": {"on": {}, "next": "documents", "names": ["files"]}, "review": {"on": {"reject": "rejected"}, "next": "apply", "names": ["review"]}, "compare": {"on": {"first": "apply", "unchanged": "apply"}, "next": "review", "names": ["compare"]}, "documents": {"on": {}, "next": "summarise", "names": ["documents"]}, "summarise": {"on": {}, "next": "done", "names": ["summarise"]}}', '{1409bac4d7148370}'),
	('dossier_document', '{read,convert,index,complete}', '{done,metadata_only}', true, '{"read": {"on": {"other": "convert", "metadata": "metadata_only"}, "next": "index", "names": ["read"]}, "index": {"on": {}, "next": "complete", "names": ["index"]}, "convert": {"on": {"metadata": "metadata_only"}, "next": "index", "names": ["convert"], "concurrency": 4}, "complete": {"on": {"again": "index", "metadata": "metadata_only"}, "next": "done", "names": ["complete"]}}', '{6097c5680dbb6b29}'),
	('dossier_page', '{text,ocr,thumbnail}', '{done}', true, '{"ocr": {"on": {}, "next": "thumbnail", "names": ["ocr"], "concurrency": 8}, "text": {"on": {"sound": "thumbnail"}, "next": "ocr", "names": ["text"]}, "thumbnail": {"on": {}, "next": "done", "names": ["thumbnail"]}}', '{eeda954254073021}'),
	('dossier_sync', '{sync}', '{done}', true, '{"sync": {"on": {}, "next": "done", "names": ["sync"]}}', '{aaeba77e33b5e681}'),
	('sheet', '{scan,review}', '{done}', true, '{"scan": {"on": {}, "next": "review", "names": ["scan"]}, "review": {"on": {}, "next": "done", "names": ["review"], "choices": {"keep": "done"}}}', '{9db81aaab48a4128}'),
	('specimen', '{compare,publish}', '{forwarded,unchanged,superseded}', false, '{"compare": {"on": {"unchanged": "unchanged", "superseded": "superseded"}, "next": "publish", "names": ["compare"]}, "publish": {"on": {"unchanged": "unchanged", "superseded": "superseded"}, "next": "forwarded", "names": ["publish"]}}', '{ee360d4b1cae801d}'),
	('transfer', '{retrieve,settle,approve,admit,unpack,check,structure,attachments,uuids,checksums,verify,rename,identify,mets,create_sip,backlog,clean,reject}', '{done,backlogged,rejected}', true, '{"mets": {"on": {"backlog": "backlog"}, "next": "create_sip", "names": ["mets"]}, "admit": {"on": {}, "next": "unpack", "names": ["admit"]}, "check": {"on": {}, "next": "structure", "names": ["check"]}, "clean": {"on": {}, "next": "backlogged", "names": ["clean"]}, "uuids": {"on": {}, "next": "checksums", "names": ["uuids"]}, "reject": {"on": {}, "next": "rejected", "names": ["reject"]}, "rename": {"on": {}, "next": "identify", "names": ["rename"]}, "settle": {"on": {"gone": "rejected"}, "next": "approve", "names": ["settle"]}, "unpack": {"on": {}, "next": "check", "names": ["unpack"]}, "verify": {"on": {}, "next": "rename", "names": ["verify"]}, "approve": {"on": {"reject": "reject"}, "next": "admit", "names": ["approve"], "choices": {"reject": "reject", "approve": "admit"}}, "backlog": {"on": {}, "next": "clean", "names": ["backlog"]}, "identify": {"on": {}, "next": "mets", "names": ["identify"]}, "retrieve": {"on": {"ask": "approve", "dropped": "settle"}, "next": "admit", "names": ["retrieve"], "concurrency": 4}, "checksums": {"on": {}, "next": "verify", "names": ["checksums"]}, "structure": {"on": {}, "next": "attachments", "names": ["structure"]}, "create_sip": {"on": {}, "next": "done", "names": ["create_sip"]}, "attachments": {"on": {}, "next": "uuids", "names": ["attachments"]}}', '{e243d04a09c9c3fa}'),
	('transfer_ingest', '{store,clean}', '{done}', true, '{"clean": {"on": {}, "next": "done", "names": ["clean"]}, "store": {"on": {}, "next": "clean", "names": ["store"]}}', '{bfa79d01923eb005}'),
	('work', '{validate,screen,model,crosswalk,required,membership,visibility,upload,persist,recreate,children,link,verify,close}', '{done,rejected}', true, '{"link": {"on": {"destroyed": "close", "elsewhere": "upload"}, "next": "verify", "names": ["link"]}, "close": {"on": {"living": "screen"}, "next": "rejected", "names": ["close"]}, "model": {"on": {}, "next": "crosswalk", "names": ["model"]}, "screen": {"on": {"destroyed": "close"}, "next": "model", "names": ["screen"]}, "upload": {"on": {"destroyed": "close"}, "next": "persist", "names": ["upload"]}, "verify": {"on": {"again": "verify", "relink": "children", "destroyed": "close", "elsewhere": "upload"}, "next": "done", "names": ["verify"]}, "persist": {"on": {"create": "recreate", "single": "verify", "destroyed": "close", "look_again": "persist"}, "next": "children", "names": ["persist"]}, "children": {"on": {"again": "children"}, "next": "link", "names": ["children"]}, "recreate": {"on": {}, "next": "upload", "names": ["recreate"]}, "required": {"on": {}, "next": "membership", "names": ["required"]}, "validate": {"on": {}, "next": "screen", "names": ["validate"]}, "crosswalk": {"on": {}, "next": "required", "names": ["crosswalk"]}, "membership": {"on": {}, "next": "visibility", "names": ["membership"]}, "visibility": {"on": {}, "next": "upload", "names": ["visibility"]}}', '{06caa64799ae71a8}'),
	('zenodo', '{catch_up,list,recheck,load,validate}', '{done}', true, '{"list": {"on": {}, "next": "recheck", "names": ["list"], "concurrency": 1}, "load": {"on": {}, "next": "validate", "names": ["load"], "concurrency": 1}, "recheck": {"on": {}, "next": "load", "names": ["recheck"], "concurrency": 1}, "catch_up": {"on": {}, "next": "list", "names": ["catch_up"]}, "validate": {"on": {}, "next": "done", "names": ["validate"], "concurrency": 1}}', '{282ff4119708b347}'),
	('zenodo_graph', '{load}', '{done}', true, '{"load": {"on": {}, "next": "done", "names": ["load"]}}', '{719ad893fe1469b6}'),
	('zenodo_record', '{fetch,load}', '{done}', true, '{"load": {"on": {}, "next": "done", "names": ["load"]}, "fetch": {"on": {}, "next": "load", "names": ["fetch"], "concurrency": 4}}', '{34ad062a0087311d}');

-- Data for Name: migrations_dossier; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_dossier VALUES
	(1, 'dossiers', '2027-01-01 06:26:23.066928+00', true, '\x422dcecf9744f40be327ba61553fed6795c3e0063a206d5e18bf84f5e0676106aa7e883f21aedacfe29db15363a4ccc5', 33840563);

-- Data for Name: migrations_engine; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_engine VALUES
	(1, 'tables', '2027-01-01 06:26:22.882078+00', true, '\xe6d4f0c1f9656004057e233bed6ab161247beef7c45c99cce1214fd6ae2779a843b1699422e0e40023506cc3582c3852', 43778485),
	(2, 'terms', '2027-01-01 06:26:22.882078+00', true, '\x96360d8e474e7362992a169b87f7e56495d1e4283778b0ac130fc4ec27dabe47cd2d804dfc95ce8d87e7d9a6ecfa4dd6', 4136189),
	(3, 'rules', '2027-01-01 06:26:22.882078+00', true, '\xd9b105eb191edc7e8b21e3b73f2404033714a1a4cee01386629f685c569746219d4e6ada5227c84fde28bbec9fdc05d0', 4034847),
	(4, 'claim settle', '2027-01-01 06:26:22.882078+00', true, '\x09820a5c9f5003717cff483b92a0c9b44f70127189f3868d7e6349088073561878993cff3320129b911d7efb2f977b84', 3293703),
	(5, 'waits', '2027-01-01 06:26:22.882078+00', true, '\xbb4d20e2769009bd1ee62ab323deb908ed8f2b39359bc5c3ed81a891ea3c370beb9ecf3d065a95cf76a0040349f261e8', 3423396),
	(6, 'liveness', '2027-01-01 06:26:22.882078+00', true, '\x4ba17772d273f0436e41606ab6f3b14e62ad2d4c5358087362db812008132cd1fd6bdbe872242378832d6f469219740e', 1804411),
	(7, 'why', '2027-01-01 06:26:22.882078+00', true, '\xdee4ed052711752ab308a204f56d27b9bb0d590a109e1734270e7c8c23a2ff262f6b61e1f0f71df7227ca5bbe9b27bbe', 4927389),
	(8, 'renames', '2027-01-01 06:26:22.882078+00', true, '\x25dbbd43e78a3068338b0e2240a1a9ec9a34c1c5ba3cb577346d362beb1afde851e212a010bb62aceef2059b3d95b9a0', 1208933),
	(9, 'unattended', '2027-01-01 06:26:22.882078+00', true, '\xb7ca1077765f68719b2225cda196cd6205d1b87893b6371d41ae9c8731bef562fe614e3edeb5ec9918a26f248cb091a6', 12234828),
	(10, 'counts', '2027-01-01 06:26:22.882078+00', true, '\x10de0c561d58c1ac2359deed8bd620e4eb054d034256589b2e270e32d1d9b862c4f468a239b97e622ceda37581a3e8a8', 1233710),
	(11, 'accounts', '2027-01-01 06:26:22.882078+00', true, '\x04c640eb83ebbdc49ff7c1514db97e8df5819fccdbe0948959660be4b4bbf588008662a6866d3f79969b9ca838ad9dad', 14164305);

-- Data for Name: migrations_specimen; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_specimen VALUES
	(1, 'sent', '2027-01-01 06:26:23.047921+00', true, '\xd3d9224ab11b0ec142a4c21511b6d29c69e74315df50176d951065ddb054901d31b91b66c6abcb4e15b128030cd64858', 11938596);

-- Data for Name: migrations_transfer; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_transfer VALUES
	(1, 'requests', '2027-01-01 06:26:23.030316+00', true, '\x6b05470b7e4e14d77b135d4c4fde4798f98654e5a6e36d5a261a40f41266da48cfb5f2c183f70e8040a9aa9ccc8ef8fd', 8716421);

-- Data for Name: migrations_work; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_work VALUES
	(1, 'works', '2027-01-01 06:26:22.989758+00', true, '\x5c5cf34bbbf4c6b35f8f9b5cd7a69b7cfb6e5f45cbe75b49c19dd78b1d5172496d4111cfb238de0a920e5e0e4dd3b4ef', 5207857);

-- Data for Name: migrations_zenodo; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.migrations_zenodo VALUES
	(1, 'records', '2027-01-01 06:26:23.009262+00', true, '\xc085179460b105052baca148b2a872eee63cd922225f561e152291e8d36983f9eee4d791931ec10bf0c9882e437ce5bd', 12908222);

-- Data for Name: nudges; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: pauses; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.pauses VALUES
	('work', 'persist', NULL, 'operator@host', '2027-01-01 06:26:23.458605+00', false),
	('transfer', 'rename', NULL, 'operator@host', '2027-01-01 06:26:23.488088+00', false),
	('specimen', 'publish', NULL, 'operator@host', '2027-01-01 06:26:23.517754+00', false),
	('dossier_page', 'thumbnail', NULL, 'operator@host', '2027-01-01 06:26:23.547383+00', false);

-- Data for Name: pings; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: rates; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: runs; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: schedules; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: specimen_consumer; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_consumer VALUES
	(0, '-infinity');

-- Data for Name: specimen_counts; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_counts VALUES
	('2027-01-01', 'https://hdl.handle.net/TEST/herbarium', 'new', 4),
	('2027-01-01', 'https://hdl.handle.net/TEST/herbarium', 'changed', 1),
	('2027-01-01', 'https://hdl.handle.net/TEST/herbarium', 'media_only', 1),
	('2027-01-01', 'https://hdl.handle.net/TEST/herbarium', 'unchanged', 2);

-- Data for Name: specimen_messages; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.specimen_messages VALUES
	('\xa0469bc36bded206692268c0036b8c46', '\x7e101bfa56bf4076091fa0d680e32d70', 1, 'af4be02e19bf-1-1', 4, '2027-01-01 06:26:23.384182+00'),
	('\xcb608af7aad26a5d538645f187370bc8', '\xd84a1f0c4cd772d48b6c1c0c45293afd', 2, 'af4be02e19bf-2-1', 4, '2027-01-01 06:26:23.384182+00'),
	('\x6e6c577ade11d588d07dd5426bea00c6', '\x6ec46526fa386140117f7fb44a515a93', 3, 'af4be02e19bf-3-1', 4, '2027-01-01 06:26:23.384182+00'),
	('\xbe77f3412d261209e45f332f520c1aca', '\x512472c03b05314f77b3cdeb2a265af8', 4, 'af4be02e19bf-4-1', 4, '2027-01-01 06:26:23.384182+00');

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
	('work', 'validate', 'ready', -1),
	('work', 'screen', 'ready', 1),
	('box', 'split', 'ready', -1),
	('box', 'split', 'waiting', 1),
	('sheet', 'scan', 'ready', 3),
	('work', 'screen', 'ready', -1),
	('work', 'close', 'ready', 1),
	('dossier', 'compare', 'ready', -1),
	('dossier', 'apply', 'ready', 1),
	('work', 'validate', 'ready', -2),
	('work', 'screen', 'ready', 2),
	('specimen', 'compare', 'ready', -1),
	('specimen', 'unchanged', 'finished', 1),
	('specimen', 'compare', 'ready', -3),
	('specimen', 'publish', 'ready', 3),
	('transfer', 'retrieve', 'ready', -1),
	('transfer', 'admit', 'ready', 1),
	('work', 'screen', 'ready', -2),
	('work', 'model', 'ready', 2),
	('work', 'close', 'ready', -1),
	('work', 'rejected', 'finished', 1),
	('work', 'screen', 'ready', -1),
	('work', 'model', 'ready', 1),
	('dossier', 'apply', 'ready', -1),
	('dossier', 'sync', 'ready', 1),
	('sheet', 'scan', 'ready', -1),
	('sheet', 'scan', 'failed', 1),
	('work', 'model', 'ready', -1),
	('work', 'crosswalk', 'ready', 1),
	('transfer', 'admit', 'ready', -1),
	('transfer', 'unpack', 'ready', 1),
	('sheet', 'scan', 'ready', -1),
	('sheet', 'review', 'ready', 1),
	('work', 'model', 'ready', -1),
	('work', 'crosswalk', 'ready', 1),
	('work', 'crosswalk', 'ready', -1),
	('work', 'required', 'ready', 1),
	('transfer', 'unpack', 'ready', -1),
	('transfer', 'check', 'ready', 1),
	('work', 'model', 'ready', -1),
	('work', 'crosswalk', 'ready', 1),
	('sheet', 'review', 'ready', -1),
	('sheet', 'review', 'waiting', 1),
	('transfer', 'check', 'ready', -1),
	('transfer', 'structure', 'ready', 1),
	('work', 'required', 'ready', -1),
	('work', 'membership', 'ready', 1),
	('work', 'crosswalk', 'ready', -1),
	('work', 'required', 'ready', 1),
	('work', 'crosswalk', 'ready', -1),
	('work', 'required', 'ready', 1),
	('work', 'membership', 'ready', -1),
	('work', 'visibility', 'ready', 1),
	('transfer', 'structure', 'ready', -1),
	('transfer', 'attachments', 'ready', 1),
	('work', 'required', 'ready', -1),
	('work', 'membership', 'ready', 1),
	('work', 'required', 'ready', -1),
	('work', 'membership', 'ready', 1),
	('transfer', 'attachments', 'ready', -1),
	('transfer', 'uuids', 'ready', 1),
	('work', 'visibility', 'ready', -1),
	('work', 'upload', 'ready', 1),
	('work', 'membership', 'ready', -1),
	('work', 'visibility', 'ready', 1),
	('transfer', 'uuids', 'ready', -1),
	('transfer', 'checksums', 'ready', 1),
	('work', 'membership', 'ready', -1),
	('work', 'visibility', 'ready', 1),
	('dossier', 'sync', 'ready', -1),
	('dossier', 'files', 'ready', 1),
	('work', 'upload', 'ready', -1),
	('work', 'persist', 'ready', 1),
	('work', 'visibility', 'ready', -1),
	('work', 'upload', 'ready', 1),
	('work', 'visibility', 'ready', -1),
	('work', 'upload', 'ready', 1),
	('transfer', 'checksums', 'ready', -1),
	('transfer', 'verify', 'ready', 1),
	('work', 'upload', 'ready', -2),
	('work', 'persist', 'ready', 2),
	('transfer', 'verify', 'ready', -1),
	('transfer', 'rename', 'ready', 1),
	('dossier_document', 'read', 'ready', 1);
INSERT INTO stepwell.tallies VALUES
	('dossier_document', 'read', 'ready', 1),
	('dossier', 'files', 'ready', -1),
	('dossier', 'documents', 'ready', 1),
	('dossier_document', 'read', 'ready', -1),
	('dossier_document', 'read', 'waiting', 1),
	('dossier', 'documents', 'ready', -1),
	('dossier', 'documents', 'waiting', 1),
	('dossier_document', 'read', 'ready', -1),
	('dossier_document', 'index', 'ready', 1),
	('dossier_page', 'text', 'ready', 2),
	('dossier_document', 'read', 'ready', 3),
	('dossier_document', 'read', 'ready', -1),
	('dossier_document', 'metadata_only', 'finished', 1),
	('dossier_document', 'read', 'ready', -2),
	('dossier_document', 'metadata_only', 'finished', 2),
	('dossier_document', 'index', 'ready', -1),
	('dossier_document', 'complete', 'ready', 1),
	('dossier_document', 'complete', 'ready', -1),
	('dossier_document', 'done', 'finished', 1),
	('dossier_page', 'text', 'ready', -2),
	('dossier_page', 'thumbnail', 'ready', 2);

-- Data for Name: transfer_drops; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: transfer_keys; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_invitations; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_keys; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.user_keys VALUES
	('\x936463223f942a5f7fb4c0be8ad37a3d58f756f326a5950b87ba4c51da344417', 'keeper', '2027-01-01 06:26:23.229032+00');

-- Data for Name: user_sessions; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: user_tries; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: users; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.users VALUES
	('keeper', 'admin', false, '$argon2id$v=19$m=19456,t=2,p=1$nYya4QioTWSGbOu0ZcrggA$TAioOtw3PHeVIET1TWvrIviQvxACpivKWPwyBuvZdgg', '2027-01-08 06:26:23.196195+00', NULL, 0, '{}', '2027-01-01 06:26:23.196195+00', NULL);

-- Data for Name: worker_sentinels; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.worker_sentinels VALUES
	(2);

-- Data for Name: workers; Type: TABLE DATA; Schema: stepwell; Owner: -

INSERT INTO stepwell.workers OVERRIDING SYSTEM VALUE VALUES
	(1, 'host:31782', '{"specimen": {"steps": ["compare", "publish"], "finals": ["forwarded", "unchanged", "superseded"], "version": "ee360d4b1cae801d"}}', '2027-01-01 06:26:23.286385+00', '2027-01-01 06:26:38.287584+00', true, '2027-01-01 06:26:22.854068+00', '2027-01-01 06:26:23.413534+00', 'stopped', true),
	(2, 'host:31879', '{"box": {"steps": ["split"], "finals": ["done"], "version": "11f2a633a06fbf2f"}, "work": {"steps": ["validate", "screen", "model", "crosswalk", "required", "membership", "visibility", "upload", "persist", "recreate", "children", "link", "verify", "close"], "finals": ["done", "rejected"], "version": "06caa64799ae71a8"}, "sheet": {"steps": ["scan", "review"], "finals": ["done"], "version": "9db81aaab48a4128"}, "zenodo": {"steps": ["catch_up", "list", "recheck", "load", "validate"], "finals": ["done"], "version": "282ff4119708b347"}, "dossier": {"steps": ["compare", "review", "apply", "sync", "files", "documents", "summarise"], "finals": ["done", "rejected"], "version": "1409bac4d7148370"}, "specimen": {"steps": ["compare", "publish"], "finals": ["forwarded", "unchanged", "superseded"], "version": "ee360d4b1cae801d"}, "transfer": {"steps": ["retrieve", "settle", "approve", "admit", "unpack", "check", "structure", "attachments", "uuids", "checksums", "verify", "rename", "identify", "mets", "create_sip", "backlog", "clean", "reject"], "finals": ["done", "backlogged", "rejected"], "version": "e243d04a09c9c3fa"}, "dossier_page": {"steps": ["text", "ocr", "thumbnail"], "finals": ["done"], "version": "eeda954254073021"}, "dossier_sync": {"steps": ["sync"], "finals": ["done"], "version": "aaeba77e33b5e681"}, "zenodo_graph": {"steps": ["load"], "finals": ["done"], "version": "719ad893fe1469b6"}, "zenodo_record": {"steps": ["fetch", "load"], "finals": ["done"], "version": "34ad062a0087311d"}, "transfer_ingest": {"steps": ["store", "clean"], "finals": ["done"], "version": "bfa79d01923eb005"}, "dossier_document": {"steps": ["read", "convert", "index", "complete"], "finals": ["done", "metadata_only"], "version": "6097c5680dbb6b29"}}', '2027-01-01 06:26:23.88251+00', '2027-01-01 06:26:38.884268+00', true, '2027-01-01 06:26:22.854068+00', NULL, NULL, false);

-- Data for Name: works; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: zenodo_listings; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: zenodo_records; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Data for Name: zenodo_validations; Type: TABLE DATA; Schema: stepwell; Owner: -

-- Name: audit_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.audit_id_seq', 6, true);

-- Name: dossier_changes_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.dossier_changes_id_seq', 8, true);

-- Name: dossier_trash_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.dossier_trash_id_seq', 1, false);

-- Name: history_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.history_id_seq', 91, true);

-- Name: items_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.items_id_seq', 25, true);

-- Name: last_wake_up; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.last_wake_up', 1798784784129, true);

-- Name: nudges_id_seq; Type: SEQUENCE SET; Schema: stepwell; Owner: -

SELECT pg_catalog.setval('stepwell.nudges_id_seq', 12, true);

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

-- Name: checkpoints checkpoints_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (item_id);

-- Name: dossier_changes dossier_changes_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_changes
    ADD CONSTRAINT dossier_changes_pkey PRIMARY KEY (id);

-- Name: dossier_contents dossier_contents_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_contents
    ADD CONSTRAINT dossier_contents_pkey PRIMARY KEY (id);

-- Name: dossier_documents dossier_documents_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.dossier_documents
    ADD CONSTRAINT dossier_documents_pkey PRIMARY KEY (number);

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

-- Name: history history_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (item_id, id);

-- Name: items items_machine_key_key; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.items
    ADD CONSTRAINT items_machine_key_key UNIQUE (machine, key) WITH (fillfactor='30');

-- Name: items items_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id) WITH (fillfactor='30');

-- Name: locks locks_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (name);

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

-- Name: nudges nudges_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.nudges
    ADD CONSTRAINT nudges_pkey PRIMARY KEY (id);

-- Name: pings pings_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.pings
    ADD CONSTRAINT pings_pkey PRIMARY KEY (item_id);

-- Name: rates rates_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.rates
    ADD CONSTRAINT rates_pkey PRIMARY KEY (name);

-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (item_id);

-- Name: schedules schedules_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (machine, name, cron, timezone);

-- Name: specimen_counts specimen_counts_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_counts
    ADD CONSTRAINT specimen_counts_pkey PRIMARY KEY (day, source, verdict);

-- Name: specimen_messages specimen_messages_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_messages
    ADD CONSTRAINT specimen_messages_pkey PRIMARY KEY (subject);

-- Name: specimen_resends specimen_resends_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_resends
    ADD CONSTRAINT specimen_resends_pkey PRIMARY KEY (source);

-- Name: specimen_sent specimen_sent_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.specimen_sent
    ADD CONSTRAINT specimen_sent_pkey PRIMARY KEY (subject);

-- Name: transfer_drops transfer_drops_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.transfer_drops
    ADD CONSTRAINT transfer_drops_pkey PRIMARY KEY (path, inode);

-- Name: transfer_keys transfer_keys_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.transfer_keys
    ADD CONSTRAINT transfer_keys_pkey PRIMARY KEY (user_name, key);

-- Name: user_invitations user_invitations_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_invitations
    ADD CONSTRAINT user_invitations_pkey PRIMARY KEY (hash);

-- Name: user_keys user_keys_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_keys
    ADD CONSTRAINT user_keys_pkey PRIMARY KEY (hash);

-- Name: user_sessions user_sessions_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_sessions
    ADD CONSTRAINT user_sessions_pkey PRIMARY KEY (hash);

-- Name: user_tries user_tries_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_tries
    ADD CONSTRAINT user_tries_pkey PRIMARY KEY (subject);

-- Name: users users_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (name);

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

-- Name: zenodo_validations zenodo_validations_pkey; Type: CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.zenodo_validations
    ADD CONSTRAINT zenodo_validations_pkey PRIMARY KEY (id);

-- Name: awaited_by_key; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX awaited_by_key ON stepwell.awaited USING btree (machine, key);

-- Name: dossier_changes_by_document; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_changes_by_document ON stepwell.dossier_changes USING btree (document);

-- Name: dossier_contents_by_document; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_contents_by_document ON stepwell.dossier_contents USING btree (document);

-- Name: dossier_documents_by_dossier; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_documents_by_dossier ON stepwell.dossier_documents USING btree (dossier, number);

-- Name: dossier_documents_by_number; Type: INDEX; Schema: stepwell; Owner: -

CREATE UNIQUE INDEX dossier_documents_by_number ON stepwell.dossier_documents USING btree (lower(number));

-- Name: dossier_documents_by_word; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_documents_by_word ON stepwell.dossier_documents USING gin (to_tsvector('dutch'::regconfig, stepwell.dossier_words(description)));

-- Name: dossier_files_by_document; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_files_by_document ON stepwell.dossier_files USING btree (document);

-- Name: dossier_pages_by_word; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX dossier_pages_by_word ON stepwell.dossier_pages USING gin (words);

-- Name: items_by_batch; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_by_batch ON stepwell.items USING btree (batch, id) WHERE (batch IS NOT NULL);

-- Name: items_children; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_children ON stepwell.items USING btree (parent_id, status) WHERE (parent_id IS NOT NULL);

-- Name: items_finished; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_finished ON stepwell.items USING btree (machine, queue, id) WHERE (status = 'finished'::text);

-- Name: items_in_line; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_in_line ON stepwell.items USING btree (machine, group_key, id) WHERE (waits_for = 'group'::text);

-- Name: items_ready; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX items_ready ON stepwell.items USING btree (machine, queue, priority DESC, run_at, id) WHERE (status = 'ready'::text);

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

CREATE UNIQUE INDEX pauses_once ON stepwell.pauses USING btree (COALESCE(machine, ''::text), COALESCE(state, ''::text));

-- Name: specimen_messages_by_age; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX specimen_messages_by_age ON stepwell.specimen_messages USING btree (at);

-- Name: transfer_keys_by_age; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX transfer_keys_by_age ON stepwell.transfer_keys USING btree (created_at);

-- Name: workers_uncleared; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX workers_uncleared ON stepwell.workers USING btree (id) WHERE (NOT cleared);

-- Name: works_by_pid; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX works_by_pid ON stepwell.works USING btree (pid);

-- Name: zenodo_records_by_concept; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX zenodo_records_by_concept ON stepwell.zenodo_records USING btree (concept, modified, id);

-- Name: zenodo_records_by_time; Type: INDEX; Schema: stepwell; Owner: -

CREATE INDEX zenodo_records_by_time ON stepwell.zenodo_records USING btree (modified);

-- Name: dossier_documents added; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER added AFTER INSERT ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

-- Name: items added; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER added AFTER INSERT ON stepwell.items REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_added();

-- Name: items adding; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER adding BEFORE INSERT ON stepwell.items FOR EACH ROW EXECUTE FUNCTION stepwell.item_adding();

-- Name: items cancelling; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER cancelling AFTER UPDATE OF status ON stepwell.items FOR EACH ROW WHEN (((new.status = 'cancelled'::text) <> (old.status = 'cancelled'::text))) EXECUTE FUNCTION stepwell.cancel_passing_on();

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

-- Name: items editing_1_state; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER editing_1_state BEFORE UPDATE OF state ON stepwell.items FOR EACH ROW WHEN ((new.fence = old.fence)) EXECUTE FUNCTION stepwell.item_editing('state');

-- Name: items editing_2_rest; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER editing_2_rest BEFORE UPDATE ON stepwell.items FOR EACH ROW WHEN ((new.fence = old.fence)) EXECUTE FUNCTION stepwell.item_editing();

-- Name: dossiers published; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER published AFTER UPDATE ON stepwell.dossiers FOR EACH ROW WHEN (((new.published_at IS NULL) <> (old.published_at IS NULL))) EXECUTE FUNCTION stepwell.dossier_published();

-- Name: pauses recording; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER recording AFTER INSERT OR DELETE ON stepwell.pauses FOR EACH ROW EXECUTE FUNCTION stepwell.pause_recording();

-- Name: items truncated; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER truncated AFTER TRUNCATE ON stepwell.items FOR EACH STATEMENT EXECUTE FUNCTION stepwell.items_truncated();

-- Name: dossier_contents updated; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER updated AFTER UPDATE ON stepwell.dossier_contents FOR EACH ROW WHEN ((new.is_complete OR old.is_complete)) EXECUTE FUNCTION stepwell.dossier_contents_changed();

-- Name: dossier_documents updated; Type: TRIGGER; Schema: stepwell; Owner: -

CREATE TRIGGER updated AFTER UPDATE ON stepwell.dossier_documents REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION stepwell.dossier_documents_changed();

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

-- Name: user_keys user_keys_name_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_keys
    ADD CONSTRAINT user_keys_name_fkey FOREIGN KEY (name) REFERENCES stepwell.users(name) ON DELETE CASCADE;

-- Name: user_sessions user_sessions_name_fkey; Type: FK CONSTRAINT; Schema: stepwell; Owner: -

ALTER TABLE ONLY stepwell.user_sessions
    ADD CONSTRAINT user_sessions_name_fkey FOREIGN KEY (name) REFERENCES stepwell.users(name) ON DELETE CASCADE;

-- PostgreSQL database dump complete

