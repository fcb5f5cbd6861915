-- From here on, functions, triggers and views are in functions/, and these files hold only tables and data.

-- For each folder of migrations: the revision of its functions that is installed, and the oldest
-- that a binary may have and still work here.
CREATE TABLE stepwell.revisions (
    name text PRIMARY KEY,
    revision integer NOT NULL,
    oldest integer NOT NULL,
    -- The version of Stepwell that installed them.
    release text NOT NULL
);
GRANT SELECT ON stepwell.revisions TO PUBLIC;

-- The revisions in the worker's binary, by name.
ALTER TABLE stepwell.workers ADD revisions jsonb;
DROP FUNCTION stepwell.worker_join;

-- Registered by a command in passing, so that any worker may replace it.
ALTER TABLE stepwell.machines ADD is_provisional boolean NOT NULL DEFAULT false;
