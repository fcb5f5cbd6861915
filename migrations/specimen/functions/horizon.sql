-- The highest id that any item has been given.

CREATE OR REPLACE FUNCTION stepwell.specimen_horizon() RETURNS bigint LANGUAGE sql AS $$
    SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('stepwell.items', 'id')), 0)
$$;
