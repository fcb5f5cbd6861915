-- Parents and their children.

-- Cancelling reaches the children, and taking it back revives those that it reached.
CREATE OR REPLACE FUNCTION stepwell.cancel_passing_on() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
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

CREATE OR REPLACE TRIGGER cancelling AFTER UPDATE OF status ON stepwell.items
FOR EACH ROW WHEN ((NEW.status = 'cancelled') <> (OLD.status = 'cancelled'))
EXECUTE FUNCTION stepwell.cancel_passing_on();
