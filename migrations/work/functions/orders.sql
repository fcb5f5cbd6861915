-- What people have said of a work stays in its env, whatever becomes of that env or of the item.
-- Leaving a key out changes nothing. Setting it to null or false takes it back.

CREATE OR REPLACE FUNCTION stepwell.work_orders_in(env jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN jsonb_strip_nulls(jsonb_build_object(
    'closed', nullif(env -> 'closed', 'false'),
    'left_out', nullif(env -> 'left_out', 'false'),
    'rejected_by', nullif(env -> 'rejected_by', 'false')));

CREATE OR REPLACE FUNCTION stepwell.work_orders_restoring() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
DECLARE
    kept jsonb := (SELECT orders FROM stepwell.work_orders WHERE pid = NEW.key);
BEGIN
    IF kept IS NOT NULL THEN
        NEW.env := kept || NEW.env;
        NEW.env_size := stepwell.env_size(NEW.env);
    END IF;
    RETURN NEW;
END $$;

-- By their names they come after the engine's, which thus knows the same input when it comes again.
CREATE OR REPLACE TRIGGER work_orders_adding BEFORE INSERT ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work') EXECUTE FUNCTION stepwell.work_orders_restoring();

CREATE OR REPLACE TRIGGER work_orders_changing BEFORE UPDATE OF env ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work' AND NEW.redacted_at IS NULL
    AND (OLD.redacted_at IS NOT NULL OR OLD.env ?| '{closed,left_out,rejected_by}'))
EXECUTE FUNCTION stepwell.work_orders_restoring();

CREATE OR REPLACE FUNCTION stepwell.work_orders_keeping() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET jit = off AS $$
BEGIN
    INSERT INTO stepwell.work_orders AS kept VALUES (NEW.key, stepwell.work_orders_in(NEW.env))
    ON CONFLICT (pid) DO UPDATE SET orders = excluded.orders WHERE kept.orders <> excluded.orders;
    RETURN NULL;
END $$;

-- Afterwards, so that a row which is refused or passed over counts for nothing.
CREATE OR REPLACE TRIGGER work_orders_given AFTER INSERT OR UPDATE OF env ON stepwell.items
FOR EACH ROW WHEN (NEW.machine = 'work' AND NEW.env ?| '{closed,left_out,rejected_by}')
EXECUTE FUNCTION stepwell.work_orders_keeping();
