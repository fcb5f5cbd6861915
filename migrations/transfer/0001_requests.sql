-- Each Idempotency-Key, with a hash of the request that first came with it. Kept for 90 days.
CREATE TABLE stepwell.transfer_keys (
    user_name text NOT NULL,
    key text NOT NULL,
    request text NOT NULL,
    transfers uuid[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_name, key)
);
CREATE INDEX transfer_keys_by_age ON stepwell.transfer_keys (created_at);

-- What lies in the watched directories, and the transfer that each became.
CREATE TABLE stepwell.transfer_drops (
    path text COLLATE "C" NOT NULL,
    inode bigint NOT NULL,
    transfer text NOT NULL,
    PRIMARY KEY (path, inode)
);
