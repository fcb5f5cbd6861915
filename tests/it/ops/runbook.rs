use nix::sys::signal::SIGKILL;

use super::own_text;
use crate::support::{Desk, Running, assert_has, output_of};

/// The runbook's code blocks in one language.
fn blocks(language: &str) -> Vec<String> {
    let runbook = own_text("docs/operations.md");
    runbook
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(Into::into)
        .collect()
}

#[test]
fn the_operator_role_can_run_the_runbooks_sql_and_do_no_harm() {
    let desk = Desk::new();
    desk.machine(
        "ingest",
        "step = [{ name = 'a', run = ['./gate'] }, { name = 'b', approval = ['yes'] \
         }]\n[[schedule]]\ncron = '@yearly'",
    );
    desk.ok("db migrate");
    desk.ok("submit ingest full other hung");
    desk.ok("users add keeper --role admin");
    desk.sql(
        "UPDATE stepwell.items SET status = 'failed', status_message = 'Disk ' || key
         WHERE key <> 'hung';
        INSERT INTO stepwell.items (machine, key, state) VALUES ('ingest', 'asking', 'b')",
    );
    let worker = desk.start("worker");
    desk.until_started(1);
    desk.until_at("asking", "b|waiting");
    desk.until("SELECT count(*) > 0 FROM stepwell.activity", "t");
    worker.signal(SIGKILL);
    desk.sql(
        "UPDATE stepwell.items SET fence = fence + 1, updated_at = now() - interval '7 hours'
        WHERE key = 'hung'",
    );

    desk.sql("GRANT EXECUTE ON FUNCTION stepwell.redact TO PUBLIC");
    desk.sql(&own_text("ops/operator.sql").repeat(2));
    desk.sql("CREATE ROLE clerk LOGIN IN ROLE stepwell_operator");
    let mut clerk = desk.session();
    clerk.sql("SET SESSION AUTHORIZATION clerk");
    let printed: Vec<String> = blocks("sql").iter().map(|block| clerk.sql(block)).collect();
    for expected in ["a|Disk #|2", "asking|It is waiting for a decision", "ingest|b|1|", "items|"] {
        assert_has(&printed.join("\n"), expected);
    }
    assert_eq!(
        [desk.events("full"), desk.events("other"), desk.events("hung")],
        ["submitted failed retried", "submitted failed", "submitted reset"]
    );
    assert_eq!(
        desk.sql("SELECT fired_until < now() - interval '2 days' FROM stepwell.schedules"),
        "t"
    );

    clerk.sql(
        "SELECT stepwell.submit('ingest', 'other', '{\"a\": 1}'), stepwell.submit('ingest',
        'new'), stepwell.decide('ingest', 'asking', 'yes');
        INSERT INTO stepwell.pauses (machine) VALUES ('ingest'); DELETE FROM stepwell.pauses",
    );
    assert_eq!(
        desk.sql(
            "SELECT DISTINCT actor FROM stepwell.history WHERE event IN ('retried', 'reset',
             'resubmitted', 'decided')"
        ),
        "clerk"
    );
    assert_eq!(clerk.sql("SELECT stepwell.decide_many('{}', 'yes')"), "0");
    assert!(clerk.try_sql("TABLE stepwell.user_forms").is_err());
    clerk.sql(
        r#"SELECT stepwell.submit('ingest', 'new'), stepwell.submit('ingest', 'new', '{"v": 2}')"#,
    );
    assert_eq!(desk.events("new"), "submitted resubmitted");
    for forbidden in [
        "DELETE FROM stepwell.items",
        "TRUNCATE stepwell.items",
        "UPDATE stepwell.items SET fence = fence + 1",
        "UPDATE stepwell.history SET actor = 'nobody'",
        "DELETE FROM stepwell.audit",
        "UPDATE stepwell.machines SET steps = '{}'",
        "SELECT stepwell.redact(1)",
        "SELECT stepwell.prune('ingest', '0', '')",
        "SELECT * FROM stepwell.users",
        "SELECT * FROM stepwell.user_sessions",
        "INSERT INTO stepwell.user_keys VALUES ('', 'keeper')",
    ] {
        assert_has(&clerk.try_sql(forbidden).unwrap_err().to_string(), "permission denied");
    }
    let as_clerk = |words| {
        output_of(desk.command(words).env("DATABASE_URL", format!("{}&user=clerk", desk.url())))
    };
    for words in [
        "status",
        "list",
        "show ingest full",
        "pause ingest",
        "resume ingest",
        "why ingest full",
        "cancel ingest --all",
        "retry ingest --status cancelled",
    ] {
        as_clerk(words);
    }
}

#[test]
fn a_paused_backup_in_mid_run_restores_with_nothing_deposited_twice() {
    let desk = Desk::with(
        "step = [{ name = 'a', action = 'noop' }, { name = 'deposit', run = ['./deposit'] }, \
         { name = 'z', action = 'noop' }]",
    );
    // The effect comes first, so a dump taken while a step runs would have it happen again.
    desk.script(
        "deposit",
        "#!/bin/sh\necho \"$STEPWELL_KEY\" >> deposits\n[ \"$STEPWELL_KEY\" -le 40 ] || exec \
         ./gate\n",
    );
    desk.sql(
        "INSERT INTO stepwell.items (machine, key) SELECT 'm', n FROM generate_series(1, 200) n",
    );
    desk.ok("users add keeper --role admin");
    let [nightly, paused, restore] = &blocks("sh")[..] else {
        panic!("the runbook has other shell blocks now")
    };
    let worker = desk.start("worker");
    desk.until_started(16);
    output_of(&mut desk.shell(nightly));

    let backup = Running::start(&mut desk.shell(paused));
    desk.until("SELECT count(*) FROM stepwell.pauses", "1");
    // The worker has learnt of the pause once it holds only what is running.
    desk.until("SELECT count(*) FROM stepwell.items WHERE status = 'running'", "16");
    desk.write("open", "");
    backup.finish().exits(0);
    worker.signal(SIGKILL);
    assert!((16..200).contains(&desk.read("deposits").lines().count()));

    let restored = Desk::new();
    restored.ok("db create");
    let there =
        |script: &str| desk.shell(script).env("DATABASE_URL", restored.url()).output().unwrap();
    for script in [
        restore,
        "stepwell resume --reason backup",
        "stepwell submit m 201",
        "stepwell worker --until-idle",
        "stepwell users api-key keeper",
    ] {
        let output = there(script);
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }
    let mut deposits: Vec<u32> =
        desk.read("deposits").lines().map(|key| key.parse().unwrap()).collect();
    deposits.sort_unstable();
    assert_eq!(deposits, (1..=201).collect::<Vec<_>>());
    assert_eq!(
        restored.sql("SELECT state, status, count FROM stepwell.counts()"),
        "done|finished|201"
    );
    assert_eq!(
        restored.sql("SELECT count(*) FROM stepwell.history WHERE event = 'succeeded'"),
        "603"
    );
}
