-- What each repository holds of each work. It outlasts resets, new versions of the bag and pruning,
-- so that a work is updated and never made twice. docs/work.md describes it.
CREATE TABLE stepwell.works (
    target text COLLATE "C" NOT NULL,
    pid text COLLATE "C" NOT NULL,
    repository_id text,
    -- As it was last deposited. Null before that, and after it was withdrawn.
    record jsonb,
    rules text,
    -- The pids of the children that it was linked to, in order. Null until then.
    linked text[],
    -- The deadline for validation counts from here.
    unvalidated_since timestamptz,
    validated_at timestamptz,
    differences text[] NOT NULL DEFAULT '{}',
    -- The target's own: what it has sent and not yet seen arrive.
    notes jsonb NOT NULL DEFAULT '{}',
    -- A write counts only with the value that was read, so a worker that froze cannot undo a later one's.
    revision bigint NOT NULL DEFAULT 1,
    -- The visibility that its bag gave when it was last sent, before the target renamed it.
    access jsonb,
    PRIMARY KEY (target, pid)
) WITH (fillfactor = 70);
CREATE INDEX works_by_pid ON stepwell.works (pid);
