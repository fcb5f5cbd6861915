-- Each package that has been stored. Its bag is `path` in `store`, and in any second store.
CREATE TABLE stepwell.transfer_packages (
    uuid text COLLATE "C" PRIMARY KEY,
    store text NOT NULL,
    path text NOT NULL,
    name text NOT NULL,
    accession text NOT NULL DEFAULT '',
    stored_at timestamptz NOT NULL,
    files bigint NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    -- The SHA-256 of its tag manifest, on which all its other checksums hang. Null until it is read.
    seal text,
    checked_at timestamptz,
    -- What the last check found.
    is_sound boolean
);
CREATE INDEX transfer_packages_by_age ON stepwell.transfer_packages (stored_at, uuid);

-- What else it is found by: its files' names, and the titles and identifiers in its METS.
CREATE TABLE stepwell.transfer_package_words (
    package text COLLATE "C" NOT NULL REFERENCES stepwell.transfer_packages ON DELETE CASCADE,
    words text NOT NULL
);
-- It has no key, and a publication would refuse its deletes without this.
ALTER TABLE stepwell.transfer_package_words REPLICA IDENTITY FULL;
CREATE INDEX transfer_package_words_by_package ON stepwell.transfer_package_words (package);

-- One row for each copy in each check. It outlives a package that is forgotten.
CREATE TABLE stepwell.transfer_checks (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    package text COLLATE "C" NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    store text NOT NULL,
    outcome text NOT NULL CHECK (outcome IN ('sound', 'copied', 'mended', 'damaged', 'missing')),
    faults jsonb NOT NULL
);
CREATE INDEX transfer_checks_by_package ON stepwell.transfer_checks (package, id);

-- Those that were stored before, so that one which has gone since is missed.
INSERT INTO stepwell.transfer_packages (uuid, store, path, name, accession, stored_at)
SELECT key, part[1], part[2], coalesce(env ->> 'name', ''), coalesce(env ->> 'accession', ''), updated_at
FROM stepwell.items, regexp_match(env ->> 'path', '^(.*?)/((?:originals/)?[^/]*)$') part
WHERE status = 'finished' AND right(part[2], 36) = key
    AND (machine, state) IN (('transfer_ingest', 'done'), ('transfer', 'backlogged'))
ON CONFLICT DO NOTHING;
