-- Several specimens may share a media object, so what was said of it is kept apart from theirs.
CREATE TABLE stepwell.specimen_media (
    -- A digest of its source system and URI.
    subject bytea PRIMARY KEY,
    -- The latest event that had it, and a digest of its original there.
    item_id bigint NOT NULL,
    version bytea NOT NULL,
    -- The version that was passed on last, if any was.
    passed bytea
) WITH (fillfactor = 80);

-- Lines at the end of an output file that are not on record as sent. They are cut off before they are written again.
CREATE TABLE stepwell.specimen_appends (
    file text PRIMARY KEY,
    token bigint NOT NULL,
    start bigint NOT NULL,
    length bigint NOT NULL,
    digest bytea NOT NULL
);
