-- What steps print. A quick one's output goes only into the history.

-- Adds to an item's log, and keeps its last megabyte. False if someone has the item locked.
CREATE OR REPLACE FUNCTION stepwell.log_add(item bigint, at_state text, of_attempt integer, piece text, repeated boolean)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    is_redacted boolean;
    size bigint;
BEGIN
    -- The lock keeps the ids in the order of their commits, which a follower goes by.
    SELECT redacted_at IS NOT NULL INTO is_redacted FROM stepwell.items WHERE id = item FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN NOT EXISTS (SELECT FROM stepwell.items WHERE id = item);
    ELSIF is_redacted THEN
        RETURN true;
    -- The attempt has ended with nothing more to say.
    ELSIF piece = '' THEN
        UPDATE stepwell.log_pieces SET is_repeated = repeated
        WHERE item_id = item AND upto = (SELECT max(upto) FROM stepwell.log_pieces WHERE item_id = item);
        RETURN true;
    END IF;
    -- Each piece counts for its row too, so that many short ones are bounded as well.
    SELECT coalesce(max(upto), 0) + octet_length(piece) + 100 INTO size FROM stepwell.log_pieces WHERE item_id = item;
    INSERT INTO stepwell.log_pieces (item_id, upto, id, state, attempt, text, is_repeated)
    VALUES (item, size, nextval('stepwell.history_id_seq'), at_state, of_attempt, piece, repeated);
    DELETE FROM stepwell.log_pieces WHERE item_id = item AND upto <= size - 1048576;
    RETURN true;
END $$;

-- For users: each item's output and errors, quick or slow.
CREATE OR REPLACE VIEW stepwell.logs AS
SELECT i.id AS item_id, i.machine, i.key, l.id, l.at, l.state, l.attempt, l.text
FROM stepwell.items i, LATERAL (
    SELECT id, at, state, attempt, concat(
        CASE WHEN is_piece OR lag(is_repeated) OVER (ORDER BY id) IS NOT TRUE THEN output END,
        CASE WHEN ending <> '' AND (lag(attempt) OVER (ORDER BY id), lag(right(output, 1) <> chr(10)) OVER (ORDER BY id))
            = (attempt, true) THEN chr(10) END,
        ending) AS text
    FROM (
        SELECT id, at, state, attempt, text AS output, NULL AS ending, true AS is_piece, is_repeated
        FROM stepwell.log_pieces WHERE item_id = i.id
        UNION ALL
        SELECT id, at, from_state, attempt, output || chr(10),
            concat(rtrim(backtrace, chr(10)) || chr(10), 'error: ' || error || chr(10)), false, false
        FROM stepwell.history WHERE item_id = i.id) merged) l
WHERE l.attempt IS NOT NULL AND l.text <> '';
