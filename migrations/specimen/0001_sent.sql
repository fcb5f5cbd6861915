-- What was last passed on of each specimen. With no DiSSCo, this is the baseline.
CREATE TABLE stepwell.specimen_sent (
    -- A digest of its source system and id, which may hold what text cannot.
    subject bytea PRIMARY KEY,
    -- Item ids only grow, so they also tell which of two events came first.
    item_id bigint NOT NULL,
    is_confirmed boolean NOT NULL,
    snapshot jsonb NOT NULL
) WITH (fillfactor = 80);

-- The last message about each subject, so that events which waited together cause it once.
CREATE TABLE stepwell.specimen_messages (
    subject bytea PRIMARY KEY,
    content bytea NOT NULL,
    item_id bigint NOT NULL,
    idempotency_key text NOT NULL,
    -- Every event up to this id had come in before it was published.
    horizon bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX specimen_messages_by_age ON stepwell.specimen_messages (at);

-- Each specimen's first event after this item goes on, changed or not. An empty source means all.
CREATE TABLE stepwell.specimen_resends (source text PRIMARY KEY, after_item_id bigint NOT NULL);

CREATE TABLE stepwell.specimen_counts (
    day date NOT NULL,
    source text NOT NULL,
    verdict text NOT NULL,
    count bigint NOT NULL,
    PRIMARY KEY (day, source, verdict)
) WITH (fillfactor = 30);

-- Which worker may start to consume. Two consumers would put a specimen's events out of order.
CREATE TABLE stepwell.specimen_consumer (holder bigint NOT NULL, until timestamptz NOT NULL);
INSERT INTO stepwell.specimen_consumer VALUES (0, '-infinity');

CREATE FUNCTION stepwell.specimen_horizon() RETURNS bigint LANGUAGE sql AS $$
    SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('stepwell.items', 'id')), 0)
$$;
