-- Its result differs in functions/.
DROP FUNCTION IF EXISTS stepwell.claim;

-- What slow steps have printed, in the order of the history, whose sequence gives the ids.
CREATE TABLE stepwell.log_pieces (
    item_id bigint NOT NULL,
    -- The size of the item's pieces so far, those that have been dropped too.
    upto bigint NOT NULL,
    id bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    state text NOT NULL,
    attempt integer NOT NULL,
    text text NOT NULL,
    -- The row of the history that follows repeats the end of this attempt's output.
    is_repeated boolean NOT NULL,
    PRIMARY KEY (item_id, upto)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
