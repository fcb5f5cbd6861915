-- One row for each version of each record, as it was when last modified. docs/zenodo.md describes these.
CREATE TABLE stepwell.zenodo_records (
    id bigint PRIMARY KEY,
    concept text COLLATE "C" NOT NULL,
    is_last boolean NOT NULL,
    created timestamptz NOT NULL,
    modified timestamptz NOT NULL,
    doi text,
    doi_url text,
    title text,
    publication_date text,
    description text,
    access_right text,
    creators jsonb NOT NULL,
    keywords text[] NOT NULL,
    language text,
    license text,
    resource_type text,
    locations jsonb NOT NULL,
    -- Null until it has been fetched for this `modified`.
    dublin_core text,
    withdrawn_at timestamptz,
    withdrawn_why text,
    -- The last harvest day on which it was known to exist.
    seen_on date NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX zenodo_records_by_concept ON stepwell.zenodo_records (concept, modified, id);
CREATE INDEX zenodo_records_by_time ON stepwell.zenodo_records (modified);

-- The record that stands for each concept. It does not depend on the order in which they arrived.
CREATE VIEW stepwell.zenodo_current AS
SELECT * FROM stepwell.zenodo_records r
WHERE is_last AND withdrawn_at IS NULL AND NOT EXISTS (
    SELECT FROM stepwell.zenodo_records newer
    WHERE newer.concept = r.concept AND newer.is_last AND newer.withdrawn_at IS NULL
        AND (newer.modified, newer.id) > (r.modified, r.id));

-- What Zenodo listed for each day, to check the store against.
CREATE TABLE stepwell.zenodo_listings (
    day date NOT NULL,
    record_id bigint NOT NULL,
    PRIMARY KEY (day, record_id)
);

CREATE TABLE stepwell.zenodo_validations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    day date NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    figures jsonb NOT NULL,
    broken text[] NOT NULL
);
