-- For any item, a sentence on what it waits for and what to do about it.

CREATE OR REPLACE FUNCTION stepwell.moment(at timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN coalesce(to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"'), at::text);

-- The machine and key as they are typed after a command, safe to paste into a shell.
CREATE OR REPLACE FUNCTION stepwell.typed(machine text, key text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN machine || ' ' || CASE
    WHEN key ~ '^[A-Za-z0-9_][A-Za-z0-9_.:/@+=-]*$' THEN key
    ELSE CASE WHEN key LIKE '-%' THEN '-- ' ELSE '' END || '''' || replace(key, '''', E'''\\''''') || '''' END;

-- The command that starts a worker for a step.
CREATE OR REPLACE FUNCTION stepwell.worker_command(machine text, state text) RETURNS text LANGUAGE sql STABLE
RETURN concat('stepwell worker', ' --has ' || (
    SELECT string_agg(need, ',') FROM jsonb_array_elements_text(stepwell.step_details(machine, state) -> 'needs') need));

CREATE OR REPLACE FUNCTION stepwell.why_ready(item stepwell.items) RETURNS text LANGUAGE plpgsql STABLE AS $$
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

CREATE OR REPLACE FUNCTION stepwell.why_held(item stepwell.items) RETURNS text LANGUAGE plpgsql STABLE AS $$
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
END $$;

CREATE OR REPLACE FUNCTION stepwell.why_in_line(item stepwell.items) RETURNS text LANGUAGE sql STABLE
RETURN format('It waits for its turn in the group %L. ', item.group_key) || coalesce((
    SELECT format('%s is ahead of it, %s at %s. ', h.key, h.status, h.state)
        || CASE h.status WHEN 'failed' THEN 'Retry or cancel that one: stepwell retry ' ELSE 'See: stepwell why ' END
        || stepwell.typed(h.machine, h.key)
    FROM stepwell.items h JOIN stepwell.machines m ON m.name = h.machine
    WHERE h.machine = item.machine AND h.group_key = item.group_key AND h.status NOT IN ('finished', 'cancelled')
        AND h.waits_for IS DISTINCT FROM 'group' AND (h.status <> 'failed' OR m.failed_holds_group)
        AND NOT (stepwell.is_schedule_group(h.group_key) AND (h.status = 'failed' OR coalesce(h.waits_for, '') IN ('decision', 'items')))
    ORDER BY h.updated_at DESC LIMIT 1), 'Nothing holds the group, so a running worker starts the first in line.');

-- Null unless it is in or behind a cycle.
CREATE OR REPLACE FUNCTION stepwell.why_cycle(item stepwell.items) RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT format('It is held by a cycle of waits, which only a person or a deadline can end: %s waits for %s%s. '
            'Break it with: stepwell cancel %1$s',
        names[1], array_to_string(names[2:10], ', which waits for '),
        CASE WHEN cardinality(names) > 10 THEN ', and so on' END)
    FROM (
        SELECT array_agg((SELECT stepwell.typed(machine, key) FROM stepwell.items WHERE id = member) ORDER BY n) AS names
        FROM unnest(stepwell.cycle_from(item)) WITH ORDINALITY c (member, n)) cycle
    WHERE names IS NOT NULL);

CREATE OR REPLACE FUNCTION stepwell.why_delayed(item stepwell.items) RETURNS text LANGUAGE plpgsql STABLE AS $$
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

-- What its status does not show, as sentences to put first.
CREATE OR REPLACE FUNCTION stepwell.why_incidents(item stepwell.items) RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(string_agg(DISTINCT CASE kind
        WHEN 'diverted' THEN format('It failed at %s and went on by on_failure%s. ', state, ': ' || rtrim(error, '.'))
        WHEN 'undoing' THEN format('It was cancelled at %s and went on by on_cancel. ', state)
        ELSE 'It loops very quickly, and is slowed. If it should end, look at its routes. ' END, ''), '')
    FROM stepwell.incidents WHERE item_id = item.id AND (kind IN ('diverted', 'undoing')
        OR (kind = 'looping' AND at > now() - interval '1 minute' AND item.status IN ('ready', 'running', 'waiting'))));

CREATE OR REPLACE FUNCTION stepwell.why_running(item stepwell.items) RETURNS text LANGUAGE sql STABLE
RETURN coalesce((
    SELECT format('It has been running %s on worker %s since %s (attempt %s)%s.',
        item.state, w.name, stepwell.moment(item.updated_at), item.attempt,
        (SELECT ': ' || c.progress FROM stepwell.checkpoints c WHERE (c.item_id, c.visit) = (item.id, item.visit)))
    FROM stepwell.live_workers w WHERE w.id = item.worker_id),
    format('The worker that ran %s is gone. Any other takes over; start one with: %s',
        item.state, stepwell.worker_command(item.machine, item.state)));

CREATE OR REPLACE FUNCTION stepwell.why(item stepwell.items) RETURNS text LANGUAGE plpgsql STABLE AS $$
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
END $$;

CREATE OR REPLACE VIEW stepwell.why AS
SELECT id, machine, key, state, status, stepwell.why(i) AS why FROM stepwell.items i;
