-- What rejecting and cancelling mean for a work that may be in a repository.

-- A work that comes to `rejected` by any way but `close` is sent there first. So the state is never
-- true of the row alone.
CREATE OR REPLACE FUNCTION stepwell.work_rejecting() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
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

CREATE OR REPLACE TRIGGER work_rejecting AFTER INSERT OR UPDATE OF state ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work' AND NEW.state = 'rejected') EXECUTE FUNCTION stepwell.work_rejecting();

-- A work on its way to `rejected` is sent back to `close` by whatever would stop it short. It could otherwise
-- be pruned while the public can still see it.
CREATE OR REPLACE FUNCTION stepwell.work_closing_resumed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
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

CREATE OR REPLACE TRIGGER work_closing_stopped AFTER UPDATE OF state, status, redacted_at ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work' AND (
    (NEW.state = 'close' AND (NEW.status = 'cancelled' OR NEW.redacted_at IS NOT NULL))
    OR ((NEW.status = 'cancelled' OR NEW.state = 'done') AND NEW.env ->> 'rejected_by' IS NOT NULL)))
EXECUTE FUNCTION stepwell.work_closing_resumed();

CREATE OR REPLACE TRIGGER work_closing_deleted AFTER DELETE ON stepwell.items
FOR EACH ROW WHEN (OLD.machine = 'work' AND OLD.state <> 'rejected'
    AND (OLD.state = 'close' OR OLD.env ->> 'rejected_by' IS NOT NULL))
EXECUTE FUNCTION stepwell.work_closing_resumed();

CREATE OR REPLACE FUNCTION stepwell.work_cancelling() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
BEGIN
    NEW.status_message := concat_ws('; ', NEW.status_message, (
        SELECT 'a cancel takes nothing down, so what it has in ' || string_agg(target, ' and ' ORDER BY target)
            || ' stays there until you reset it to `rejected`'
        FROM stepwell.works WHERE pid = NEW.key));
    RETURN NEW;
END $$;

-- By its name it comes after the engine's, which says who cancelled it.
CREATE OR REPLACE TRIGGER work_cancelling BEFORE UPDATE OF status ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work' AND NEW.status = 'cancelled' AND OLD.status <> 'cancelled')
EXECUTE FUNCTION stepwell.work_cancelling();
