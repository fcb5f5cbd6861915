CREATE TABLE records (id text PRIMARY KEY, title text NOT NULL, modified timestamptz NOT NULL);
