-- Functions whose arguments or results differ in functions/.
DROP FUNCTION stepwell.claim, stepwell.route, stepwell.waits_end, stepwell.settle_attachments;

ALTER TABLE stepwell.items
    -- When it was last submitted or reset. It keeps idempotency keys apart after a restore.
    -- Null for an item from before this column, whose key stays as it was.
    ADD started_at timestamptz,
    -- Children that it names run again if they started before this.
    ADD restarted_at timestamptz,
    -- The parent that let go of it by starting over.
    ADD former_parent_id bigint,
    -- The step at which its parent took it over. Null if the parent made it.
    ADD parent_step text,
    ADD cancelled_with_parent boolean NOT NULL DEFAULT false,
    ADD redacted_at timestamptz,
    -- Its place in its group's line, where that is not its id.
    ADD ticket bigint;
ALTER TABLE stepwell.items ALTER started_at SET DEFAULT now();

-- Raising the fence keeps the triggers out.
UPDATE stepwell.items SET fence = fence + 1, cancelled_with_parent = true
WHERE status = 'cancelled' AND status_message = 'cancelled with its parent';
UPDATE stepwell.items i
SET fence = fence + 1,
    redacted_at = (SELECT max(at) FROM stepwell.history WHERE item_id = i.id AND event = 'redacted')
WHERE status IN ('finished', 'cancelled') AND status_message = 'redacted' AND env = '{}';

CREATE INDEX items_redacted ON stepwell.items (machine) WHERE redacted_at IS NOT NULL;
CREATE INDEX items_let_go ON stepwell.items (former_parent_id) WHERE former_parent_id IS NOT NULL;
DROP INDEX stepwell.items_in_line;
CREATE INDEX items_in_line ON stepwell.items (machine, group_key, coalesce(ticket, id)) WHERE waits_for = 'group';

-- A child that is deleted is waited for no longer. Any other item may yet be submitted.
ALTER TABLE stepwell.awaited ADD is_child boolean NOT NULL DEFAULT false;

-- One key of a call to submit_many.
CREATE TYPE stepwell.submission AS (
    place integer,
    ticket bigint,
    machine text,
    key text,
    env jsonb,
    priority integer,
    group_key text,
    run_at timestamptz,
    batch text
);

-- Whoever could submit before still can.
DO $$
DECLARE
    role text;
BEGIN
    FOR role IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_attribute, aclexplode(attacl)
        WHERE attrelid = 'stepwell.items'::regclass AND attname = 'key' AND privilege_type = 'INSERT'
    LOOP
        EXECUTE format('GRANT INSERT (id), UPDATE (ticket) ON stepwell.items TO %s', role);
    END LOOP;
END $$;

-- Parents that were deleted before their children. One that comes back under its key takes them over.
CREATE TABLE stepwell.departed (
    id bigint PRIMARY KEY,
    machine text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL
);
CREATE INDEX departed_by_key ON stepwell.departed (machine, key);
