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

-- Where `serve` last answered, for the callback URLs of workers that have no `[web] url`.
ALTER TABLE stepwell.installation ADD served_at text;

-- A row stays for as long as its item, so that a late repeat is still known.
CREATE TABLE stepwell.callbacks (
    token text COLLATE "C" PRIMARY KEY,
    item_id bigint NOT NULL,
    visit bigint NOT NULL,
    is_answered boolean NOT NULL DEFAULT false,
    -- Only until it is in the env.
    body jsonb,
    UNIQUE (item_id, visit)
);

ALTER TABLE stepwell.incidents DROP CONSTRAINT incidents_kind_check,
    ADD CHECK (kind IN ('diverted', 'postponed', 'looping', 'undoing'));

-- What each path in a hot folder last held. A row outlasts its item, or a file that stays would be taken again.
CREATE TABLE stepwell.drops (
    machine text COLLATE "C",
    path text COLLATE "C",
    version text NOT NULL,
    -- Tells a change in place from another file of the same name.
    identity text NOT NULL,
    key text COLLATE "C" NOT NULL,
    -- How often in a row it has changed under its item.
    changes integer NOT NULL DEFAULT 0,
    is_gone boolean NOT NULL DEFAULT false,
    PRIMARY KEY (machine, path)
);

-- Children that an item has named and that do not belong to it. They are in lists, since a nightly job may name
-- the same 100,000 each night. An id stays after its item has gone.
CREATE TABLE stepwell.shares (
    parent_id bigint NOT NULL,
    step text,
    child_ids bigint[] NOT NULL
);
-- A loop that names the same ones on each lap adds no rows.
CREATE UNIQUE INDEX shares_once ON stepwell.shares (parent_id, hash_array_extended(child_ids, 0));
ALTER TABLE stepwell.shares REPLICA IDENTITY FULL;
