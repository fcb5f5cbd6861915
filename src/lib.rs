//! Durable state machines on Postgres.
