-- The engine's tables. docs/sql.md says which columns are for people.

-- One row. Its id keeps the idempotency keys of two installations apart.
CREATE TABLE stepwell.installation (id text NOT NULL);
INSERT INTO stepwell.installation VALUES (left(replace(gen_random_uuid()::text, '-', ''), 12));

-- What the rules need to know of each machine. Nothing in it is ever executed.
CREATE TABLE stepwell.machines (
    name text COLLATE "C" PRIMARY KEY,
    steps text[] NOT NULL,
    finals text[] NOT NULL,
    failed_holds_group boolean NOT NULL,
    -- By step: its routes, choices and limits, and the other names that it has had.
    details jsonb NOT NULL,
    -- Fingerprints of every set of states registered so far, the present one last.
    versions text[] NOT NULL
);

CREATE TABLE stepwell.items (
    id bigint GENERATED ALWAYS AS IDENTITY,
    machine text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL DEFAULT 'ready',
    status_message text,
    env jsonb NOT NULL DEFAULT '{}',
    attempt integer NOT NULL DEFAULT 0,
    priority integer NOT NULL DEFAULT 0,
    run_at timestamptz,
    parent_id bigint,
    group_key text COLLATE "C",
    batch text,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),

    -- 'time', 'children', 'items', 'decision' or 'group', while the status is 'waiting'.
    waits_for text COLLATE "C",
    waiting_since timestamptz,
    -- The wait's outcome, deadline and despite_failures, and where it led when it began: then, choices, late.
    wait jsonb,
    -- The state at the last release. Indexing this and not `state` keeps transitions HOT.
    queue text COLLATE "C" NOT NULL,
    -- Raised by every write of the engine, and by an edit that takes the item from its worker.
    fence bigint NOT NULL DEFAULT 0,
    worker_id bigint,
    crashes integer NOT NULL DEFAULT 0,
    -- Counts entries into a state, for the idempotency key.
    visit bigint NOT NULL DEFAULT 0,
    env_size integer NOT NULL DEFAULT 2,
    -- Of the env as submitted, which steps then add to.
    input_hash bytea,

    -- A claim and a release each add an entry beside the first, so these leave room too.
    PRIMARY KEY (id) WITH (fillfactor = 30),
    UNIQUE (machine, key) WITH (fillfactor = 30)
) WITH (
    -- Room for every row of a page to change at once, since they move in batches.
    fillfactor = 45,
    -- Finished rows pile up, and must not put off the vacuum that the live ones need.
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 10000,
    -- Throttled as it is by default, vacuum falls behind a busy worker.
    autovacuum_vacuum_cost_delay = 0
);

CREATE INDEX items_ready ON stepwell.items (machine, queue, priority DESC, run_at, id)
    WHERE status = 'ready';
-- A number is much cheaper to insert than a name, and every claim inserts here.
CREATE INDEX items_running ON stepwell.items (hashtext(queue)) WHERE status = 'running';
CREATE INDEX items_resting ON stepwell.items (machine, status, queue, id)
    WHERE status IN ('waiting', 'failed', 'cancelled');
CREATE INDEX items_finished ON stepwell.items (machine, queue, id) WHERE status = 'finished';
CREATE INDEX items_undecided ON stepwell.items (id) WHERE waits_for = 'decision';
CREATE INDEX items_timers ON stepwell.items (run_at) WHERE waits_for <> 'group';
CREATE INDEX items_children ON stepwell.items (parent_id, status) WHERE parent_id IS NOT NULL;
CREATE INDEX items_by_batch ON stepwell.items (batch, id) WHERE batch IS NOT NULL;
CREATE INDEX items_in_line ON stepwell.items (machine, group_key, id) WHERE waits_for = 'group';
CREATE INDEX items_with_turn ON stepwell.items (machine, group_key, status)
    WHERE group_key IS NOT NULL AND status NOT IN ('finished', 'cancelled')
        AND waits_for IS DISTINCT FROM 'group';

-- No foreign key: it costs a quarter of the transition rate. A trigger deletes instead.
CREATE TABLE stepwell.history (
    item_id bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    duration interval,
    attempt integer,
    event text NOT NULL,
    from_state text,
    to_state text NOT NULL,
    status text NOT NULL,
    actor text NOT NULL,
    outcome text,
    error text,
    backtrace text,
    output text,
    PRIMARY KEY (item_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 0);

-- How many items stand at each state, as changes to be added up. Whatever moves an item appends
-- one, since a shared counter would make every writer wait for the others. Running items count
-- as ready here, so that a claim appends nothing.
CREATE TABLE stepwell.tallies (
    machine text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    count bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE TABLE stepwell.workers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    -- The states of each machine as this worker knows them: {name: {steps, finals, version}}.
    machines jsonb NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    lease_until timestamptz NOT NULL,
    -- False behind a pooler, where the lease alone shows that it lives.
    has_lock boolean NOT NULL,
    server_started_at timestamptz NOT NULL DEFAULT pg_postmaster_start_time(),
    ended_at timestamptz,
    fate text CHECK (fate IN ('stopped', 'disconnected', 'died', 'froze')),
    -- True once it has ended and holds no item.
    cleared boolean NOT NULL DEFAULT false
) WITH (fillfactor = 20);
CREATE INDEX workers_uncleared ON stepwell.workers (id) WHERE NOT cleared;

-- Postgres empties an unlogged table when it crashes, which tells that from a worker's death.
CREATE UNLOGGED TABLE stepwell.worker_sentinels (worker_id bigint PRIMARY KEY);

-- Reasons to look at waiting items again. Checking inside the transaction that ends a child
-- would miss a sibling that ends at the same moment, so a later one checks.
CREATE TABLE stepwell.nudges (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    machine text COLLATE "C",
    ended_ids bigint[],
    group_keys text[],
    parent_ids bigint[],
    waiter_ids bigint[]
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
ALTER TABLE stepwell.nudges ALTER ended_ids SET STORAGE EXTERNAL;

-- The items, named by key, that `item_id` still waits for.
CREATE TABLE stepwell.awaited (
    item_id bigint NOT NULL,
    machine text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    despite_failure boolean NOT NULL,
    PRIMARY KEY (item_id, machine, key)
);
CREATE INDEX awaited_by_key ON stepwell.awaited (machine, key);

-- What a step saved on its way. It counts for one visit only.
CREATE TABLE stepwell.checkpoints (
    item_id bigint PRIMARY KEY,
    visit bigint NOT NULL,
    value jsonb,
    progress text
);

-- Bytes that came with an item, and go with it. Apart from `env`, so that no transition copies them.
CREATE TABLE stepwell.attachments (item_id bigint PRIMARY KEY, bytes bytea NOT NULL)
WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 0);
ALTER TABLE stepwell.attachments ALTER bytes SET STORAGE EXTERNAL;

-- A null machine or state means all of them.
CREATE TABLE stepwell.pauses (
    machine text COLLATE "C",
    state text COLLATE "C",
    reason text,
    actor text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    -- The step paused itself, so nobody knows of it yet.
    by_step boolean NOT NULL DEFAULT false,
    CHECK (machine IS NOT NULL OR state IS NULL)
);
CREATE UNIQUE INDEX pauses_once ON stepwell.pauses (coalesce(machine, ''), coalesce(state, ''));

-- When each rate limit next lets something through.
CREATE TABLE stepwell.rates (
    name text COLLATE "C" PRIMARY KEY,
    opens_at timestamptz NOT NULL,
    -- The outside service asked for quiet until then, so turns that were booked earlier are void.
    closed_until timestamptz
) WITH (fillfactor = 20);

-- A lock is held for as long as its item's fence stands, so it ends with the attempt, however that ends.
CREATE TABLE stepwell.locks (name text COLLATE "C" PRIMARY KEY, item_id bigint, fence bigint) WITH (fillfactor = 20);

-- When workers were last woken, in milliseconds. A sequence, because it takes no lock.
CREATE SEQUENCE stepwell.last_wake_up;

-- What people did that no one item's history shows: pauses, changes to many items, accounts.
CREATE TABLE stepwell.audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    action text NOT NULL
);

-- Attempts at each step in each minute of the last day, as the workers report them.
CREATE TABLE stepwell.activity (
    minute timestamptz NOT NULL,
    machine text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    attempts bigint NOT NULL,
    errors bigint NOT NULL,
    seconds float8 NOT NULL,
    PRIMARY KEY (minute, machine, state)
) WITH (fillfactor = 70);
