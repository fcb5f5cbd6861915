-- Who may use the console and the API. Nothing here lets its reader sign in: passwords, codes, keys
-- and sessions are hashed, and the second factor is encrypted under a key that is kept elsewhere.

CREATE TABLE stepwell.users (
    name text COLLATE "C" PRIMARY KEY,
    role text NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
    is_disabled boolean NOT NULL DEFAULT false,
    password_hash text NOT NULL,
    -- Set for a one-time password, which serves only to choose another.
    password_expires_at timestamptz,
    totp_secret bytea,
    -- The last 30-second step that was accepted, so that a code works once.
    totp_step bigint NOT NULL DEFAULT 0,
    recovery_hashes bytea[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    signed_in_at timestamptz
);

CREATE TABLE stepwell.user_keys (
    hash bytea PRIMARY KEY,
    name text COLLATE "C" NOT NULL REFERENCES stepwell.users ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE stepwell.user_sessions (
    hash bytea PRIMARY KEY,
    name text COLLATE "C" NOT NULL REFERENCES stepwell.users ON DELETE CASCADE,
    -- The password was right, and the second factor is still to come.
    awaits_code boolean NOT NULL,
    -- A second factor that has been shown and not yet confirmed.
    totp_offer bytea,
    -- What the next page tells the user.
    notice text,
    expires_at timestamptz NOT NULL
);

-- Tries at signing in, counted until `resets_at`.
CREATE TABLE stepwell.user_tries (
    subject text COLLATE "C" PRIMARY KEY,
    count integer NOT NULL,
    resets_at timestamptz NOT NULL
);

-- Links that create the first admin.
CREATE TABLE stepwell.user_invitations (hash bytea PRIMARY KEY, expires_at timestamptz NOT NULL);
