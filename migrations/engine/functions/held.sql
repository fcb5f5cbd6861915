-- What a step may do while it holds its item.

-- Those of `ids` whose fence still stands.
CREATE OR REPLACE FUNCTION stepwell.held(ids bigint[], fences bigint[], locking boolean) RETURNS SETOF bigint
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF locking THEN
        PERFORM FROM stepwell.items WHERE id = ANY (ids) ORDER BY id FOR NO KEY UPDATE;
    END IF;
    RETURN QUERY
    SELECT o.id FROM unnest(ids, fences) o (id, fence),
        LATERAL (SELECT FROM stepwell.items i WHERE i.id = o.id AND i.fence = o.fence OFFSET 0) still;
END $$;

-- The lock is held for as long as the fence of any of these items stands, so it ends with the
-- attempt, however that ends.
CREATE OR REPLACE FUNCTION stepwell.lock_take(wanted text, ids bigint[], at_fences bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    holder stepwell.locks;
BEGIN
    INSERT INTO stepwell.locks (name) VALUES (wanted)
    ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING * INTO holder;
    IF EXISTS (SELECT FROM stepwell.held(holder.item_ids, holder.fences, false)) THEN
        RETURN holder.item_ids = ids AND holder.fences = at_fences;
    END IF;
    UPDATE stepwell.locks SET item_ids = ids, fences = at_fences WHERE name = wanted;
    RETURN true;
END $$;

-- False if these statements, or anything that they may set off, change a setting or have a temporary
-- table: the next item in the transaction would meet that. False too if they notify, since like
-- notifications of one transaction arrive as one. It goes by words, and errs towards false.
CREATE OR REPLACE FUNCTION stepwell.may_share_transaction(statements text) RETURNS boolean
LANGUAGE sql STABLE SET jit = off AS $$
    WITH RECURSIVE own AS MATERIALIZED (
        SELECT oid, lower(proname) AS name, lower(prosrc || coalesce(pg_get_function_sqlbody(oid), '')) COLLATE "C" AS source
        FROM pg_proc WHERE oid >= 16384
            AND prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
    ), reached (source) AS (
        SELECT lower(statements) COLLATE "C"
        UNION
        -- Those of triggers, views, defaults, constraints and policies.
        SELECT source FROM own WHERE oid IN (
            SELECT refobjid FROM pg_depend
            WHERE refclassid = 'pg_proc'::regclass AND refobjid >= 16384 AND classid <> 'pg_proc'::regclass
                AND objid NOT IN (SELECT oid FROM pg_trigger WHERE tgrelid = 'stepwell.items'::regclass))
        UNION
        SELECT 'set_config' FROM (
            SELECT ev_action::text FROM pg_rewrite WHERE oid >= 16384 UNION ALL SELECT adbin::text FROM pg_attrdef
        ) stored (tree) WHERE strpos(tree, format(':funcid %s ', 'set_config'::regproc::oid)) > 0
        UNION
        SELECT own.source FROM reached JOIN own
            ON strpos(reached.source, own.name || '(') > 0 OR strpos(reached.source, own.name || ' (') > 0
                OR strpos(reached.source, own.name || '"') > 0)
    SELECT statements NOT ILIKE '%pg_notify%' AND NOT EXISTS (
        SELECT FROM reached
        WHERE source ~ '[[:<:]](set_config|pg_temp|set[[:space:]]+local|(create|into|local|replace)[[:space:]]+temp(orary)?)[[:>:]]'
            OR source ~ ('(^|[;'']|[*]/|[[:<:]](begin|then|else|loop))([[:space:]]|--[^' || chr(10) || ']*' || chr(10) || ')*(re)?set[[:space:]]'))
$$;
