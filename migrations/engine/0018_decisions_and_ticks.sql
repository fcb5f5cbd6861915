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

ALTER TABLE stepwell.runs ADD COLUMN tick timestamptz;
CREATE INDEX runs_by_tick ON stepwell.runs (machine, name, tick);

-- The tick of the newest run that has succeeded, and of the one that did so last. They differ after a backfill.
ALTER TABLE stepwell.schedules ADD COLUMN newest_good_tick timestamptz, ADD COLUMN last_good_tick timestamptz;
