-- Hot folders.

-- Makes an item of what has come to rest at a path, unless that is known. One that has changed in place starts its
-- item over, and another file of the same name gets a key of its own. With a `defect`, the item fails.
CREATE OR REPLACE FUNCTION stepwell.drop_take(
    of_machine text, at_path text, name text, new_version text, new_identity text, new_env jsonb, settle interval, defect text
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    known stepwell.drops;
    its_key text := name;
    in_a_row integer;
    namesakes integer := 1;
BEGIN
    PERFORM pg_advisory_xact_lock(stepwell.lock_key('drops ' || of_machine));
    SELECT * INTO known FROM stepwell.drops WHERE (machine, path) = (of_machine, at_path);
    IF known.version = new_version AND (known.identity = new_identity OR NOT known.is_gone) THEN
        UPDATE stepwell.drops SET is_gone = false WHERE (machine, path) = (of_machine, at_path) AND is_gone;
        RETURN;
    END IF;
    -- A change long after the item's end cannot be the work of its own steps.
    SELECT count(*) * coalesce(known.changes + 1, 0) INTO in_a_row FROM stepwell.items
    WHERE (machine, key) = (of_machine, known.key) AND NOT known.is_gone AND defect IS NULL
        AND (status <> 'finished' OR updated_at > now() - settle - interval '1 minute');
    -- The next file may get the inode of one that has gone.
    IF known.identity = new_identity AND NOT known.is_gone THEN
        its_key := known.key;
    ELSE
        WHILE EXISTS (SELECT FROM stepwell.items WHERE (machine, key) = (of_machine, its_key)) LOOP
            namesakes := namesakes + 1;
            its_key := name || '~' || namesakes;
        END LOOP;
    END IF;
    INSERT INTO stepwell.drops VALUES (of_machine, at_path, new_version, new_identity, its_key, in_a_row % 4)
    ON CONFLICT (machine, path) DO UPDATE
    SET (version, identity, key, changes, is_gone) = (excluded.version, excluded.identity, excluded.key, excluded.changes, false);

    PERFORM stepwell.submit(of_machine, its_key, new_env);
    IF in_a_row > 3 THEN
        defect := 'it keeps changing after it was taken; have the steps write outside the watched folder, or raise `settle`';
    END IF;
    UPDATE stepwell.items SET status = 'failed', status_message = defect
    WHERE (machine, key) = (of_machine, its_key) AND defect IS NOT NULL AND status <> 'finished';
END $$;
