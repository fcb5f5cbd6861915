-- Small definitions that the rules and the workers share.
--
-- Throughout these files, a subquery ends in `OFFSET 0` to keep the planner from merging it into
-- the outer query. It then stays one index lookup for each row, whatever the statistics say.

CREATE OR REPLACE FUNCTION stepwell.actor() RETURNS text LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('stepwell.actor', true), ''), session_user::text);

CREATE OR REPLACE FUNCTION stepwell.lock_key(name text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended('stepwell ' || name, 0);

-- After two crashes an item is a suspect, and queues apart to run alone.
CREATE OR REPLACE FUNCTION stepwell.queue_of(state text, crashes integer) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN crashes >= 2 THEN state || '/alone' ELSE state END;

-- The tallies to append when `n` items move. Only in FROM is it inlined, and not planned at each call.
CREATE OR REPLACE FUNCTION stepwell.moved(machine text, from_state text, from_status text, to_state text, to_status text, n bigint)
RETURNS SETOF stepwell.tallies LANGUAGE sql IMMUTABLE AS $$
    SELECT machine, side.state, replace(side.status, 'running', 'ready'), side.n
    FROM (VALUES (from_state, from_status, -n), (to_state, to_status, n)) side (state, status, n)
    WHERE (from_state, from_status) <> (to_state, to_status)
$$;

-- The runs of a schedule form a group in which one that needs a person gives up its turn.
CREATE OR REPLACE FUNCTION stepwell.is_schedule_group(group_key text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN coalesce(starts_with(group_key, 'schedule:'), false);

-- This and `env_text_size` take text, so that one who needs both writes the env out once.
CREATE OR REPLACE FUNCTION stepwell.env_text_hash(env text) RETURNS bytea LANGUAGE sql STABLE
RETURN CASE WHEN env <> '{}' THEN substr(sha256(convert_to(env, 'UTF8')), 1, 16) END;

CREATE OR REPLACE FUNCTION stepwell.input_hash(env jsonb) RETURNS bytea LANGUAGE plpgsql STABLE AS $$
DECLARE
    env_text text := env::text;
BEGIN
    RETURN stepwell.env_text_hash(env_text);
END $$;

-- For the machine of a branch, the one whose step that is. Otherwise the machine itself.
CREATE OR REPLACE FUNCTION stepwell.owner_of(machine text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN split_part(machine, '.', 1);

CREATE OR REPLACE FUNCTION stepwell.pause_covers(pause stepwell.pauses, machine text, state text)
RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN coalesce((pause).machine IN (machine, stepwell.owner_of(machine)), true) AND coalesce((pause).state = state, true);

-- In PL/pgSQL, which keeps its plan from one call to the next.
CREATE OR REPLACE FUNCTION stepwell.is_paused(machine text, state text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM stepwell.pauses p
        WHERE stepwell.pause_covers(p, is_paused.machine, is_paused.state));
END $$;

-- A worker holds an advisory lock for as long as it lives.
CREATE OR REPLACE FUNCTION stepwell.worker_is_connected(worker bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    key bigint := stepwell.lock_key('worker ' || worker);
BEGIN
    RETURN NOT (pg_try_advisory_lock_shared(key) AND pg_advisory_unlock_shared(key));
END $$;

CREATE OR REPLACE VIEW stepwell.live_workers AS
SELECT id, name, machines, started_at, trouble FROM stepwell.workers
WHERE NOT cleared AND ended_at IS NULL AND lease_until > now() AND (NOT has_lock OR stepwell.worker_is_connected(id));

CREATE OR REPLACE FUNCTION stepwell.env_refuse(env text) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$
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

CREATE OR REPLACE FUNCTION stepwell.env_text_size(env text) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN CASE WHEN starts_with(env, '{') AND octet_length(env) <= 1048576 THEN octet_length(env)
            ELSE stepwell.env_refuse(env) END;

CREATE OR REPLACE FUNCTION stepwell.env_size(env jsonb) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    env_text text := env::text;
BEGIN
    RETURN stepwell.env_text_size(env_text);
END $$;

-- Whether the engine may add a short note to an env. One that overflowed would keep every wait from ending.
CREATE OR REPLACE FUNCTION stepwell.has_room(env_size integer) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN env_size < 1000000;

-- A notifying transaction takes a server-wide lock to commit, so at most one in 5 ms notifies.
-- A woken worker looks again shortly after, which finds the work of those that kept quiet.
CREATE OR REPLACE FUNCTION stepwell.wake_workers() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment bigint := date_part('epoch', clock_timestamp()) * 1000;
BEGIN
    IF abs(moment - coalesce(pg_sequence_last_value('stepwell.last_wake_up'), 0)) >= 5 THEN
        PERFORM setval('stepwell.last_wake_up', moment), pg_notify('stepwell', 'work');
    END IF;
END $$;

-- Makes workers check at once that they may go on with what they hold.
CREATE OR REPLACE FUNCTION stepwell.alert_workers() RETURNS void LANGUAGE sql
RETURN pg_notify('stepwell', 'audit');

-- Of a list, the first.
CREATE OR REPLACE FUNCTION stepwell.title_part(env jsonb, field text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN nullif(coalesce(env -> field ->> 0, env ->> field), '');

-- An item's name for people. `fields` is its machine's `title`, if that has one.
CREATE OR REPLACE FUNCTION stepwell.title(env jsonb, fields jsonb) RETURNS text LANGUAGE sql STABLE
RETURN nullif(left(CASE WHEN fields IS NULL THEN coalesce(stepwell.title_part(env, 'title'), stepwell.title_part(env, 'name'))
    ELSE concat_ws(', ', stepwell.title_part(env, fields ->> 0), stepwell.title_part(env, fields ->> 1), stepwell.title_part(env, fields ->> 2)) END, 300), '');
