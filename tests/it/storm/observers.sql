-- What the storm records, independently of the fence that it puts to the test.

CREATE TABLE effects (item_id bigint, state text, idempotency_key text);
-- The children that a parent named, in the attempt that followed this row of its history.
CREATE TABLE named (item_id bigint, after_history bigint, machine text COLLATE "C", key text COLLATE "C");
CREATE INDEX ON named (item_id, after_history);
CREATE TABLE violations (what text);
CREATE TABLE start AS SELECT date_trunc('minute', now()) AS tick, now() AS at;

-- A minute of the schedules' passes in each second.
CREATE OR REPLACE FUNCTION stepwell.schedule_clock() RETURNS timestamptz
RETURN (SELECT tick + (now() - at) * 60 FROM start);
UPDATE stepwell.schedules SET fired_until = (SELECT tick FROM start);

CREATE FUNCTION stale_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_query() LIKE '%FROM stepwell.settle%' THEN
        INSERT INTO public.violations VALUES (format('fenced write: %s settled item %s, which was %s under worker %s',
            current_setting('application_name'), OLD.id, OLD.status, OLD.worker_id));
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER stale_write AFTER UPDATE OF env_size ON stepwell.items FOR EACH ROW
WHEN (current_setting('application_name') IS DISTINCT FROM 'stepwell worker ' || OLD.worker_id
    -- A settle hands over an early callback after it has let go of the item.
    AND (OLD.waits_for = 'callback' AND NEW.waits_for = 'callback') IS NOT TRUE)
EXECUTE FUNCTION stale_write();

-- The same worker may claim an item again after a reset. An effect's key tells which visit it was made in.
CREATE FUNCTION stale_effect() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.violations SELECT format('fenced write: item %s is past the visit of %s', id, NEW.idempotency_key)
    FROM stepwell.items WHERE id = NEW.item_id AND visit <> split_part(NEW.idempotency_key, '-', 3)::bigint + 1;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER stale_effect AFTER INSERT ON effects INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION stale_effect();

CREATE FUNCTION over_cap() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.violations SELECT format('over the cap: %s claims', count(*))
    FROM stepwell.items WHERE status = 'running' AND machine = 'capped' AND state = 'narrow' HAVING count(*) > 3;
    RETURN NULL;
END $$;
CREATE TRIGGER over_cap AFTER UPDATE ON stepwell.items FOR EACH ROW
WHEN (NEW.state = 'narrow' AND NEW.status = 'running') EXECUTE FUNCTION over_cap();

CREATE FUNCTION shared_turn() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.violations SELECT format('shared turn: items %s of one group', array_agg(id)) FROM stepwell.items
    WHERE machine = NEW.machine AND group_key = NEW.group_key AND status IN ('ready', 'running') HAVING count(*) > 1;
    RETURN NULL;
END $$;
CREATE TRIGGER shared_turn AFTER UPDATE ON stepwell.items FOR EACH ROW
WHEN (NEW.machine = 'lined' AND NEW.status = 'running') EXECUTE FUNCTION shared_turn();

-- It makes two parents that name one new child meet in the act.
CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END';
CREATE TRIGGER linger AFTER INSERT ON stepwell.items FOR EACH ROW
WHEN (NEW.machine = 'asking') EXECUTE FUNCTION linger();
