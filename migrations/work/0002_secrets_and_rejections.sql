-- The subject of the description that was last deposited. Another one means another source.
ALTER TABLE stepwell.works ADD origin text;
CREATE INDEX works_by_embargo ON stepwell.works (target, ((record ->> 'embargo_release_date') COLLATE "C"))
WHERE record ->> 'embargo_release_date' IS NOT NULL;

-- One row, which tells this database's works in Hyrax from another's. It is not random, so that a
-- backup from before this table gives the same again.
CREATE TABLE stepwell.work_source (id text PRIMARY KEY);
INSERT INTO stepwell.work_source SELECT id FROM stepwell.installation;

-- The whole URL of each bag whose env.path shows only a part of it.
CREATE TABLE stepwell.work_urls (pid text COLLATE "C" PRIMARY KEY, url text NOT NULL);

-- Earlier versions kept URLs in env, and quoted them in errors. Raising the fence keeps the triggers out.
DO $$
DECLARE
    bag record;
    -- Whatever else an error quotes of a zip's URL is from an earlier submission.
    zip_url constant text := '(https?://[^/[:space:]]+)/([^[:space:]"?#]*/)?([^/[:space:]"?#;]+[.]zip)([?#;][^[:space:]"]*[^[:space:]":,])?';
    quoted constant text := E'\\1/[secret]/\\3';
    has_secret constant text := 'https?://[^/[:space:]]+/[^[:space:]"]*(/[^[:space:]"]*[.]zip|[.]zip[?#;])';
BEGIN
    FOR bag IN
        SELECT i.id, i.key, url, part[1] || part[3]
            || CASE WHEN name !~* '[.]zip$' THEN '/[secret]' WHEN part[4] LIKE '/%/%' THEN '/[secret]/' || name ELSE '/' || name END
            || CASE WHEN part[5] <> '' OR part[4] LIKE '%;%' OR part[2] IS NOT NULL THEN '?[secret]' ELSE '' END AS shown
        FROM stepwell.items i,
            LATERAL (SELECT i.env ->> 'path' AS url) given,
            regexp_match(url, '^[[:space:]]*(https?://)([^/?#]*@)?([^/?#]*)([^?#]*)(.*)$', 'i') part,
            split_part(substring(part[4] FROM '[^/]*$'), ';', 1) name
        WHERE i.machine = 'work' AND part[1] IS NOT NULL
    LOOP
        CONTINUE WHEN bag.shown = bag.url;
        INSERT INTO stepwell.work_urls VALUES (bag.key, bag.url);
        UPDATE stepwell.items SET fence = fence + 1, status_message = replace(status_message, bag.url, bag.shown),
            env = replace(env::text, btrim(to_jsonb(bag.url)::text, '"'), btrim(to_jsonb(bag.shown)::text, '"'))::jsonb
        WHERE id = bag.id;
        UPDATE stepwell.history SET error = replace(error, bag.url, bag.shown), output = replace(output, bag.url, bag.shown)
        WHERE item_id = bag.id AND coalesce(error, output) IS NOT NULL;
        UPDATE stepwell.incidents SET error = replace(error, bag.url, bag.shown) WHERE item_id = bag.id;
    END LOOP;

    UPDATE stepwell.history h
    SET error = regexp_replace(error, zip_url, quoted, 'gi'), output = regexp_replace(output, zip_url, quoted, 'gi')
    FROM stepwell.items i
    WHERE i.machine = 'work' AND h.item_id = i.id AND (h.error ~* has_secret OR h.output ~* has_secret);
    UPDATE stepwell.incidents n SET error = regexp_replace(error, zip_url, quoted, 'gi')
    FROM stepwell.items i WHERE i.machine = 'work' AND n.item_id = i.id AND n.error ~* has_secret;
    UPDATE stepwell.items SET fence = fence + 1, status_message = regexp_replace(status_message, zip_url, quoted, 'gi')
    WHERE machine = 'work' AND status_message ~* has_secret;
END $$;

-- Earlier versions let a work be set to `rejected` and stay where it was.
WITH rejected AS (
    SELECT i.id, CASE WHEN arrival.event = 'reset' THEN arrival.actor END AS person,
        arrival.from_state IS DISTINCT FROM 'close' OR arrival.event = 'reset' AS has_skipped_close,
        i.env ? 'files' OR EXISTS (SELECT FROM stepwell.works WHERE pid = i.key) AS may_be_deposited
    FROM stepwell.items i LEFT JOIN LATERAL (
        SELECT * FROM stepwell.history WHERE item_id = i.id AND from_state <> 'rejected' ORDER BY id DESC LIMIT 1
    ) arrival ON true
    WHERE i.machine = 'work' AND i.state = 'rejected'
), closing AS (
    SELECT id, person FROM rejected
    WHERE has_skipped_close AND may_be_deposited
        AND EXISTS (SELECT FROM stepwell.machines WHERE name = 'work' AND 'close' = ANY (steps))
), noted AS (
    UPDATE stepwell.items i SET env = env || jsonb_build_object('rejected_by', person)
    FROM rejected r
    WHERE i.id = r.id AND person IS NOT NULL AND i.redacted_at IS NULL AND i.id NOT IN (SELECT id FROM closing)
)
UPDATE stepwell.items i
SET state = 'close', status = 'ready', env = env || jsonb_build_object('closing', true, 'rejected_by', person)
FROM closing c WHERE i.id = c.id;
