-- One row for each broken guarantee. It may be run at any moment. That every item
-- is there and finishes is checked in mod.rs, once the storm is over.

WITH edges (machine, from_state, to_state) AS (VALUES
    ('chain', 'a', 'b'), ('chain', 'b', 'c'), ('chain', 'c', 'd'), ('chain', 'd', 'e'), ('chain', 'e', 'done'),
    ('flaky', 'a', 'write'), ('flaky', 'write', 'done'),
    ('capped', 'a', 'narrow'), ('capped', 'narrow', 'z'), ('capped', 'z', 'done'),
    ('parent', 'a', 'write'), ('parent', 'write', 'done'),
    ('asking', 'write', 'done'),
    ('lined', 'a', 'write'), ('lined', 'write', 'done'),
    ('batched', 'a', 'write'), ('batched', 'write', 'done'),
    ('resident', 'a', 'write'), ('resident', 'write', 'done'),
    ('calling', 'a', 'write'), ('calling', 'write', 'done'),
    ('branched', 'a', 'write'), ('branched', 'write', 'done'), ('branched.x', 'x', 'done'), ('branched.y', 'y', 'done'),
    ('undone', 'write', 'done'), ('undone', 'undo', 'refused'),
    ('tick', 'write', 'done')
), names AS (
    TABLE named
    UNION ALL
    SELECT id, 0, machine || branch, key FROM stepwell.items, unnest('{.x,.y}'::text[]) branch WHERE machine = 'branched'
), steps AS (
    SELECT i.machine, i.key, h.*, lag(h.to_state) OVER path AS state_before, lag(h.status) OVER path AS status_before,
        lag(h.event) OVER path AS event_before, lead(h.event) OVER path AS event_after,
        lead(h.id) OVER path IS NULL AS is_last, i.state AS state_now, i.status AS status_now
    FROM stepwell.history h JOIN stepwell.items i ON i.id = h.item_id
    WINDOW path AS (PARTITION BY h.item_id ORDER BY h.id)
), joins AS (
    -- Each child of each wait that has ended, and the last time before then that the child ended.
    SELECT s.item_id, s.id, n.key, (
            SELECT max(h.id) FROM stepwell.items c JOIN stepwell.history h ON h.item_id = c.id
            WHERE (c.machine, c.key) = (n.machine, n.key) AND h.id < s.id AND h.status IN ('finished', 'cancelled')
                AND h.event NOT IN ('detached', 'adopted')) AS ended, (
            SELECT max(id) FROM stepwell.history
            WHERE item_id = s.item_id AND id < s.id AND event IN ('reset', 'resubmitted')) AS restarted
    FROM steps s JOIN names n ON n.item_id = s.item_id
        AND n.after_history = coalesce((SELECT max(after_history) FROM named WHERE item_id = s.item_id AND after_history < s.id), 0)
    WHERE s.event = 'resumed'
), broken AS (
    SELECT what FROM violations
    UNION ALL
    SELECT format('broken path: item %s has %s from %s to %s after %s at %s', item_id, event, from_state, to_state,
        status_before, state_before)
    FROM steps
    WHERE from_state IS DISTINCT FROM state_before OR (event = 'submitted') <> (state_before IS NULL)
        OR (is_last AND to_state <> state_now)
        OR (is_last AND status <> status_now AND ARRAY[status, status_now] && '{finished,failed,cancelled}')
        OR (event IN ('succeeded', 'resumed', 'answered') AND (machine, from_state, to_state) NOT IN (TABLE edges))
        OR (event = 'decided' AND (outcome, to_state) NOT IN (('yes', 'write'), ('no', 'refused')))
        OR (event NOT IN ('succeeded', 'resumed', 'decided', 'answered', 'undoing', 'reset', 'submitted', 'resubmitted')
            AND to_state <> from_state)
        OR (status_before IN ('finished', 'cancelled', 'failed')
            AND event NOT IN ('reset', 'resubmitted', 'retried', 'cancelled', 'edited', 'detached', 'adopted', 'undoing'))
    UNION ALL
    SELECT format('early parent: item %s went on before %s had ended', item_id, key) FROM joins WHERE ended IS NULL
    UNION ALL
    SELECT format('stale child: item %s went on with what %s did before it started over', item_id, key)
    FROM joins WHERE ended < restarted
    UNION ALL
    SELECT format('stale child: item %s still has %s, which it no longer names', p.id, c.key)
    FROM stepwell.items p JOIN stepwell.items c ON c.parent_id = p.id
    WHERE p.machine = 'parent' AND p.state <> 'a' AND c.key NOT IN (
        SELECT key FROM named
        WHERE item_id = p.id AND after_history = (SELECT max(after_history) FROM named WHERE item_id = p.id))
    UNION ALL
    SELECT format('innocent failure: item %s: %s', item_id, error) FROM steps
    WHERE status = 'failed' AND event = 'errored' AND key NOT LIKE 'batched-%-13'
    UNION ALL
    SELECT format('wrong answer: item %s has %s', id, env ->> 'stamp') FROM stepwell.items
    WHERE split_part(env ->> 'stamp', '-', 2) <> id::text
    UNION ALL
    SELECT format('wrong answer: item %s has the branch of %s', id, env #>> '{x,key}') FROM stepwell.items
    WHERE env #>> '{x,key}' <> key
    UNION ALL
    SELECT format('wrong callback: item %s sent %s and has %s', id, env ->> 'url', env ->> 'reply') FROM stepwell.items
    WHERE machine = 'calling' AND state <> 'a' AND (env ->> 'url' LIKE '%/' || (env ->> 'reply')) IS NOT TRUE
    UNION ALL
    SELECT format('lost callback: item %s still waits', id) FROM stepwell.items i
    JOIN stepwell.callbacks c ON (c.item_id, c.visit) = (i.id, i.visit) WHERE waits_for = 'callback' AND is_answered
    UNION ALL
    SELECT format('no undo: item %s was cancelled at %s', item_id, from_state) FROM steps
    WHERE machine = 'undone' AND event = 'cancelled' AND (from_state = 'write' OR event_before = 'waited')
        AND event_after IS DISTINCT FROM 'undoing'
    UNION ALL
    SELECT format('wrong output: item %s has %L', item_id, output) FROM steps
    WHERE machine = 'resident' AND from_state = 'a' AND event IN ('succeeded', 'errored')
        AND coalesce(output, '') !~ format('^[0-9a-f]+-%s-[0-9a-f-]+$', item_id)
    UNION ALL
    SELECT format('no history: item %s', id) FROM stepwell.items i
    WHERE NOT EXISTS (SELECT FROM stepwell.history WHERE item_id = i.id)
    UNION ALL
    SELECT format('effects: item %s at %s has %s for %s transitions', item_id, state, written, committed)
    FROM (SELECT item_id, state, count(*) AS written, count(DISTINCT idempotency_key) AS keys FROM effects GROUP BY 1, 2) e
    FULL JOIN (
        SELECT item_id, from_state AS state, count(*) AS committed FROM steps
        WHERE event = 'succeeded' AND from_state IN ('write', 'narrow', 'undo') GROUP BY 1, 2) h USING (item_id, state)
    WHERE written IS DISTINCT FROM committed OR keys <> written
    UNION ALL
    SELECT format('tick: %s is due %s times and was submitted %s times', at, count(due.at), count(made.at))
    FROM (
        SELECT generate_series(tick + interval '1 minute', fired_until, interval '1 minute') AS at
        FROM start, stepwell.schedules) due
    FULL JOIN (
        SELECT (env ->> 'scheduled_at')::timestamptz AS at FROM stepwell.items i JOIN steps ON item_id = i.id
        WHERE i.machine = 'tick' AND event IN ('submitted', 'resubmitted')) made USING (at)
    GROUP BY at HAVING count(due.at) <> 1 OR count(made.at) <> 1
    UNION ALL
    SELECT format('status: %s at %s, %s: says %s and has %s', machine, state, status, said.count, found.count)
    FROM stepwell.counts() said
    FULL JOIN (SELECT machine, state, status, count(*) FROM stepwell.items GROUP BY 1, 2, 3) found USING (machine, state, status)
    WHERE said.count IS DISTINCT FROM found.count
)
SELECT what FROM broken LIMIT 20
