-- `decide` takes two more arguments. Whoever could call it still can; its body is in functions/.
DO $$
DECLARE
    earlier regprocedure := 'stepwell.decide(text, text, text, timestamptz)';
    callers text[] := ARRAY(
        SELECT grantee::regrole::text FROM pg_proc, aclexplode(proacl) WHERE oid = earlier AND grantee <> 0);
    caller text;
BEGIN
    EXECUTE format('DROP FUNCTION %s', earlier);
    CREATE FUNCTION stepwell.decide(
        machine text, key text, outcome text, seen timestamptz DEFAULT NULL, env jsonb DEFAULT NULL, note text DEFAULT NULL
    ) RETURNS void LANGUAGE sql AS '';
    REVOKE ALL ON FUNCTION stepwell.decide FROM PUBLIC;
    FOREACH caller IN ARRAY callers LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION stepwell.decide TO %s', caller);
    END LOOP;
END $$;

-- A run now stays as long as its item does. It is open until its end has been noted beside the schedule.
ALTER TABLE stepwell.runs ADD COLUMN tick timestamptz, ADD COLUMN is_open boolean NOT NULL DEFAULT true,
    ADD COLUMN is_by_hand boolean NOT NULL DEFAULT false;
CREATE INDEX runs_by_tick ON stepwell.runs (machine, name, tick);
CREATE INDEX runs_open ON stepwell.runs (machine) WHERE is_open;

-- The tick of the newest run that has succeeded.
ALTER TABLE stepwell.schedules ADD COLUMN good_tick timestamptz;
