//! Bulk edits, which must come out as the same edits do row by row.

use super::*;
use crate::support::{Desk, assert_has};

/// Three items for each way that one can stand, in each of the machines `m` and `twin`.
const ITEMS: &str = r#"
    INSERT INTO stepwell.items (machine, key, env, state, run_at, group_key)
    SELECT machine, way || n, '{"v": 1}', CASE way WHEN 'finished' THEN 'done' ELSE 'b' END,
        CASE way WHEN 'later' THEN timestamptz '2100-01-01Z' END,
        CASE WHEN way IN ('lined', 'regrouped') THEN 'g' END
    FROM unnest('{m,twin}'::text[]) machine, generate_series(1, 3) n, unnest(
        '{ready,running,later,lined,regrouped,failed,cancelled,finished,parent,child,waiter,troubled}'
        ::text[]) way
    ORDER BY machine, way, n;
    UPDATE stepwell.items SET status = rtrim(key, '123') WHERE key ~ '^(failed|cancelled)';
    UPDATE stepwell.items SET fence = fence + 1, status = 'running', attempt = 2, crashes = 2
    WHERE key ~ '^running';
    UPDATE stepwell.items c SET fence = c.fence + 1, parent_id = p.id, parent_step = 'b'
    FROM stepwell.items p WHERE (p.machine, p.key) = (c.machine, 'parent1') AND c.key ~ '^child';
    UPDATE stepwell.items SET status = 'waiting', fence = fence + 1, waits_for = 'items'
    WHERE key ~ '^waiter';
    INSERT INTO stepwell.awaited SELECT id, machine, 'absent', false FROM stepwell.items
    WHERE key ~ '^waiter';
    INSERT INTO stepwell.incidents SELECT id, 'diverted', 'a' FROM stepwell.items
    WHERE key ~ '^troubled'"#;

/// All that is kept about a machine's items, apart from ids and exact times.
fn picture(desk: &Desk, machine: &str) -> String {
    desk.sql(&format!(
        "SELECT (to_jsonb(i) - '{{id,machine,fence,parent_id,former_parent_id,ticket,run_at,
                 created_at,updated_at,started_at,restarted_at}}'::text[])::text,
             num_nulls(parent_id), num_nulls(former_parent_id), num_nulls(ticket),
             run_at > now(), started_at > created_at, restarted_at = started_at,
             (SELECT string_agg(concat_ws(' ', event, from_state, to_state, status, actor), ', '
                 ORDER BY id) FROM stepwell.history WHERE item_id = i.id),
             EXISTS (SELECT FROM stepwell.awaited WHERE item_id = i.id),
             EXISTS (SELECT FROM stepwell.incidents WHERE item_id = i.id),
             EXISTS (SELECT FROM stepwell.nudges WHERE i.id = ANY (ended_ids)),
             EXISTS (SELECT FROM stepwell.nudges n
                 WHERE n.machine = i.machine AND i.group_key = ANY (group_keys)),
             (SELECT sum(count) FROM stepwell.tallies t
                 WHERE (t.machine, t.state, t.status) = (i.machine, i.state, i.status))
         FROM stepwell.items i WHERE machine = '{machine}' ORDER BY key"
    ))
}

#[test]
fn an_edit_in_lots_comes_out_as_it_does_row_by_row() {
    let change = |state: &str, status: &str, condition: &str| {
        let set =
            if state == "NULL" { format!("status = {status}") } else { format!("state = {state}") };
        [
            format!(
                "SELECT stepwell.items_change(array_agg(id), {state}, {status})
                 FROM stepwell.items WHERE machine = 'm' AND {condition}"
            ),
            format!("UPDATE stepwell.items SET {set} WHERE machine = 'twin' AND {condition}"),
        ]
    };
    let input = "jsonb_build_object('machine', machine, 'key', key, 'env', '{\"v\": 2}'::jsonb,
        'priority', 3, 'group_key', CASE WHEN key ~ '^(regrouped|ready)' THEN 'h' END)";
    let resubmit = [
        format!(
            "SELECT stepwell.submit_many(jsonb_agg({input})) FROM stepwell.items
             WHERE machine = 'm'"
        ),
        format!(
            "SELECT stepwell.submit_many(jsonb_build_array({input}))
             FROM (SELECT * FROM stepwell.items WHERE machine = 'twin' ORDER BY key) given"
        ),
    ];
    let desk = Desk::with(NOOPS);
    desk.machine("twin", NOOPS);
    desk.ok("db migrate");
    for edits in [
        change(
            "NULL",
            "'cancelled'",
            "status NOT IN ('finished', 'cancelled') AND key <> 'child1'",
        ),
        change("NULL", "'ready'", "status IN ('failed', 'cancelled', 'waiting')"),
        change("'a'", "NULL", "true"),
        change("'done'", "NULL", "true"),
        resubmit,
    ] {
        desk.sql("TRUNCATE stepwell.items");
        desk.sql(ITEMS);
        desk.sql("TRUNCATE stepwell.nudges; UPDATE stepwell.items SET fence = 10");
        desk.sql(&edits.join(";"));
        assert_eq!(picture(&desk, "m"), picture(&desk, "twin"), "{}", edits[0]);
        let in_lots =
            "SELECT DISTINCT machine FROM stepwell.items WHERE fence = 12 AND key !~ '^child'";
        assert_eq!(desk.sql(in_lots), "m");
    }
}

#[test]
fn an_item_that_a_trigger_moves_before_its_lot_comes_is_still_edited() {
    let desk = Desk::with(NOOPS);
    desk.sql(&insert(2));
    desk.sql(
        "UPDATE stepwell.items SET state = 'b' WHERE key = 'k2';
         CREATE FUNCTION raise_others() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN UPDATE stepwell.items SET priority = 1 WHERE id <> NEW.id; RETURN NULL; END';
         CREATE TRIGGER raise_others AFTER UPDATE OF status ON stepwell.items
             FOR EACH ROW EXECUTE FUNCTION raise_others()",
    );
    assert_has(&desk.ok("cancel m --all"), "Cancelled 2 items");
    assert_eq!([desk.at("k1"), desk.at("k2")], ["a|cancelled", "b|cancelled"]);
}

#[test]
fn a_role_with_rights_on_the_items_alone_edits_many_row_by_row() {
    let desk = Desk::with(NOOPS);
    desk.sql(&insert(20));
    desk.sql(
        "CREATE ROLE clerk; GRANT USAGE ON SCHEMA stepwell TO clerk;
         GRANT SELECT ON stepwell.machines TO clerk; GRANT ALL ON stepwell.items TO clerk",
    );
    desk.session().sql(
        "SET SESSION AUTHORIZATION clerk;
         SELECT stepwell.items_change(array_agg(id), NULL, 'cancelled') FROM stepwell.items;
         SELECT stepwell.submit_many(jsonb_agg(jsonb_build_object(
             'machine', machine, 'key', key, 'env', jsonb_build_object('v', 2)))) FROM stepwell.items;
         INSERT INTO stepwell.items (machine, key, state) VALUES ('m', 'x', 'done')",
    );
    assert_eq!(desk.events("k20"), "submitted cancelled resubmitted");
    assert_eq!(desk.at("x"), "done|finished");
}

#[test]
fn rows_that_are_added_as_a_lot_come_out_as_inserted_ones_do() {
    let desk = Desk::with(NOOPS);
    desk.machine("twin", NOOPS);
    desk.ok("db migrate");
    desk.sql(
        r#"CREATE TABLE given (key, env, priority, group_key, run_at, batch) AS VALUES
             ('bare', '{}', 0, NULL, NULL::timestamptz, NULL),
             ('full', '{"b":1,  "a":2}', 5, NULL, '2001-01-01Z', 'spring'),
             ('later', '{"a": 1}', 0, NULL, '2100-01-01Z', NULL),
             ('lined', '{"a": 1}', 0, 'g', NULL, NULL);
         INSERT INTO stepwell.items (machine, key, env, priority, group_key, run_at, batch)
         SELECT 'twin', key, env::jsonb, priority, group_key, run_at, batch FROM given"#,
    );
    let add =
        "SELECT stepwell.lot_add('m', stepwell.tickets_take(4), array_agg(key), array_agg(env),
        array_agg(priority), array_agg(group_key), array_agg(run_at), array_agg(batch)) FROM given";
    for (fault, advice) in [("key = ''", "1 to 1000 bytes"), ("env = '[]'", "a JSON object")] {
        let spoil = format!("UPDATE given SET {fault} WHERE key = 'bare'");
        assert_has(&desk.refused(&format!("{spoil}; {add}")), advice);
    }
    let copied =
        "INSERT INTO stepwell.items (machine, key, state, queue) VALUES ('m', 'x', 'z', 'z')";
    assert_has(&desk.refused(&format!("{add}; {copied}")), "has no state 'z'");
    desk.sql(add);
    assert_eq!(picture(&desk, "m"), picture(&desk, "twin"));
}
