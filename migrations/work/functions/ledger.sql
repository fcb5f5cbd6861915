-- Most steps read this. Its plan is pinned: one made while the table was empty would go on reading all of it.
CREATE OR REPLACE FUNCTION stepwell.work_entry(in_target text, of_pid text) RETURNS SETOF stepwell.works
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT * FROM stepwell.works WHERE target = in_target AND pid = of_pid;
END $$;
