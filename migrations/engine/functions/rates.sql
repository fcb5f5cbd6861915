-- Rates and permits. A turn is taken only by one who starts at once, so none is ever lost.

-- How many turns are free. It locks the rate until the transaction ends.
CREATE OR REPLACE FUNCTION stepwell.turns_free(rate text, spacing float8) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    opened_at timestamptz;
BEGIN
    -- Up to 20 ms of unused time carry over, or a round trip's delay would lower a high rate.
    -- A rate that has been raised counts from the last turn that was taken.
    INSERT INTO stepwell.rates AS r VALUES (rate, clock_timestamp(), turns_free.spacing)
    ON CONFLICT (name) DO UPDATE SET
        opens_at = greatest(
            r.opens_at - make_interval(secs => greatest(r.spacing - excluded.spacing, 0)),
            excluded.opens_at - interval '20 ms'),
        spacing = CASE WHEN r.spacing IS NOT NULL THEN least(r.spacing, excluded.spacing) END
    RETURNING r.opens_at INTO opened_at;
    RETURN greatest(floor(date_part('epoch', clock_timestamp() - opened_at) / turns_free.spacing) + 1, 0);
END $$;

CREATE OR REPLACE FUNCTION stepwell.turns_take(rate text, spacing float8, turns integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stepwell.rates
    SET opens_at = opens_at + make_interval(secs => turns * turns_take.spacing), spacing = turns_take.spacing
    WHERE name = rate AND turns > 0;
END $$;

-- Takes a turn and returns null, or else returns the seconds until there is one.
CREATE OR REPLACE FUNCTION stepwell.turn_try(rate text, spacing float8) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    IF stepwell.turns_free(rate, spacing) > 0 THEN
        PERFORM stepwell.turns_take(rate, spacing, 1);
        RETURN NULL;
    END IF;
    RETURN (SELECT date_part('epoch', opens_at - clock_timestamp()) FROM stepwell.rates WHERE name = rate);
END $$;
