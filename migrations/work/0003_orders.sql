-- What people have said of each work: the keys `closed`, `left_out` and `rejected_by` of its env.
-- Its item may be pruned or redacted, and its env replaced.
CREATE TABLE stepwell.work_orders (pid text COLLATE "C" PRIMARY KEY, orders jsonb NOT NULL);

INSERT INTO stepwell.work_orders
SELECT i.key, jsonb_object_agg(name, value)
FROM stepwell.items i, unnest('{closed,left_out,rejected_by}'::text[]) name, LATERAL (SELECT env -> name) said (value)
WHERE machine = 'work' AND value NOT IN ('null', 'false')
GROUP BY i.key;

-- A redaction has erased the key, and left the history.
INSERT INTO stepwell.work_orders
SELECT i.key, jsonb_build_object('rejected_by', turn.actor)
FROM stepwell.items i, LATERAL (
    SELECT actor, to_state FROM stepwell.history
    WHERE item_id = i.id AND event IN ('reset', 'resubmitted') AND to_state <> 'close' ORDER BY id DESC LIMIT 1) turn
WHERE machine = 'work' AND redacted_at IS NOT NULL AND turn.to_state = 'rejected';

-- Earlier versions let a cancel or a redaction stop a work that was being closed.
UPDATE stepwell.items
SET status = 'ready', env = CASE WHEN redacted_at IS NULL THEN env ELSE
    coalesce((SELECT orders FROM stepwell.work_orders WHERE pid = key), '{}') || '{"closing": true}' END
WHERE machine = 'work' AND state = 'close' AND status = 'cancelled';

-- Of the bag that was last deposited, as it was submitted. It tells whether a redacted work's bag has changed.
ALTER TABLE stepwell.works ADD fingerprint text;
UPDATE stepwell.works w SET fingerprint = env ->> 'fingerprint'
FROM stepwell.items WHERE (machine, key) = ('work', w.pid) AND state = 'done' AND env ->> 'target' = w.target;
