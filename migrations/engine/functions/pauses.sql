-- What INSERT and DELETE on stepwell.pauses mean.

CREATE OR REPLACE FUNCTION stepwell.pause_changing() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM stepwell.alert_workers();
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    ELSIF NEW.state IS NOT NULL THEN
        IF stepwell.state_kind_checked(NEW.machine, NEW.state) = 'final' THEN
            RAISE check_violation USING MESSAGE = format('%L is a final state, where no step runs', NEW.state);
        END IF;
    ELSIF NEW.machine IS NOT NULL THEN
        PERFORM stepwell.machine_named(NEW.machine);
    END IF;
    NEW.actor := coalesce(NEW.actor, stepwell.actor());
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER changing BEFORE INSERT OR UPDATE OR DELETE ON stepwell.pauses
FOR EACH ROW EXECUTE FUNCTION stepwell.pause_changing();

CREATE OR REPLACE FUNCTION stepwell.pause_recording() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    pause stepwell.pauses := coalesce(NEW, OLD);
BEGIN
    INSERT INTO stepwell.audit (actor, machine, action) VALUES (stepwell.actor(), stepwell.owner_of(pause.machine), format('%s %s%s%s',
        CASE TG_OP WHEN 'INSERT' THEN 'paused' ELSE 'resumed' END, coalesce(pause.machine, 'everything'), ' at ' || pause.state,
        -- A step's own reason may quote an item, which a redaction could not erase here.
        CASE WHEN TG_OP = 'INSERT' AND NOT pause.by_step THEN ': ' || pause.reason END));
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER recording AFTER INSERT OR DELETE ON stepwell.pauses
FOR EACH ROW EXECUTE FUNCTION stepwell.pause_recording();
