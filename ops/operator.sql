-- A role that may look and repair, and no more. Run this as the owner of the schema, with the right
-- to create roles, and again after each upgrade. Then give each person a login, so that the history names them:
--   CREATE ROLE their_name LOGIN IN ROLE stepwell_operator;
BEGIN;

DO $$ BEGIN
    IF to_regrole('stepwell_operator') IS NULL THEN
        CREATE ROLE stepwell_operator NOLOGIN;
    END IF;
END $$;

-- These act with their owner's rights, and a restore without privileges opens them to every role.
REVOKE ALL ON FUNCTION stepwell.call_back, stepwell.decide, stepwell.decide_many, stepwell.redact FROM PUBLIC;

GRANT USAGE ON SCHEMA stepwell TO stepwell_operator;
GRANT SELECT ON ALL TABLES IN SCHEMA stepwell TO stepwell_operator;
REVOKE ALL ON stepwell.users, stepwell.user_keys, stepwell.user_sessions, stepwell.user_tries, stepwell.user_invitations,
    stepwell.user_forms, stepwell.user_uploads FROM stepwell_operator;
-- The whole URLs of the `work` pipeline's bags, which may grant access to them.
DO $$ BEGIN
    IF to_regclass('stepwell.work_urls') IS NOT NULL THEN
        REVOKE ALL ON stepwell.work_urls FROM stepwell_operator;
    END IF;
END $$;

-- Not `fence`, by which an edit could pass the triggers unrecorded. And no DELETE, which erases history.
GRANT INSERT (id, machine, key, state, env, priority, run_at, group_key, batch, parent_id),
    UPDATE (state, status, status_message, env, input_hash, priority, run_at, group_key, batch, ticket)
    ON stepwell.items TO stepwell_operator;
GRANT INSERT (machine, state, reason), DELETE ON stepwell.pauses TO stepwell_operator;
GRANT UPDATE (fired_until) ON stepwell.schedules TO stepwell_operator;
GRANT INSERT (actor, action, machine) ON stepwell.audit TO stepwell_operator;
GRANT EXECUTE ON FUNCTION stepwell.call_back, stepwell.decide, stepwell.decide_many TO stepwell_operator;

COMMIT;
