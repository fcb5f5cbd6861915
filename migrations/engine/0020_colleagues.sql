-- A user with no password signs in through a proxy. A reviewer answers the approvals of the machines in `reviews`.
ALTER TABLE stepwell.users DROP CONSTRAINT users_role_check,
    ADD CHECK (role IN ('reviewer', 'viewer', 'operator', 'admin')),
    ADD reviews text[] NOT NULL DEFAULT '{}',
    ALTER password_hash DROP NOT NULL;

ALTER TABLE stepwell.user_keys ADD label text, ADD used_at timestamptz;
UPDATE stepwell.user_keys k SET label = 'key-' || n.number
FROM (SELECT hash, row_number() OVER (PARTITION BY name ORDER BY created_at) AS number FROM stepwell.user_keys) n
WHERE n.hash = k.hash;
ALTER TABLE stepwell.user_keys ALTER label SET NOT NULL, ADD UNIQUE (name, label);

-- `draft` is a form that was refused, for the next page to fill in again.
ALTER TABLE stepwell.user_sessions ADD is_proxied boolean NOT NULL DEFAULT false, ADD draft bytea;

-- Forms that have been sent, so that a repeat gets the first answer. `session` is null until there is one.
CREATE TABLE stepwell.user_forms (
    hash bytea PRIMARY KEY,
    sent_at timestamptz NOT NULL DEFAULT now(),
    session bytea REFERENCES stepwell.user_sessions ON DELETE CASCADE,
    -- Encrypted, since it may show a secret. It is erased after some minutes.
    answer bytea,
    notice text,
    draft bytea
);
CREATE INDEX user_forms_of_session ON stepwell.user_forms (session);
CREATE INDEX user_forms_answered ON stepwell.user_forms (sent_at) WHERE answer IS NOT NULL;

-- A file that waits for its sender to confirm what it would do.
CREATE TABLE stepwell.user_uploads (
    session bytea PRIMARY KEY REFERENCES stepwell.user_sessions ON DELETE CASCADE,
    token text NOT NULL,
    name text NOT NULL,
    bytes bytea NOT NULL
);

-- The latest ticks that were dropped. One goes when a run with its key is fired.
CREATE TABLE stepwell.misses (
    machine text COLLATE "C",
    name text,
    tick timestamptz,
    key text COLLATE "C" NOT NULL,
    PRIMARY KEY (machine, name, tick)
);
