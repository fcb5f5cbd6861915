-- The site that the records came from. Another gives the same ids to other records.
CREATE TABLE stepwell.zenodo_site (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    base_url text NOT NULL
);

-- The query that the record was last known to match.
ALTER TABLE stepwell.zenodo_records ADD COLUMN query text;
