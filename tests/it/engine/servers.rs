//! Servers with other defaults and limits than ours, and trouble that is the server's or the
//! host's.

use std::{
    net::TcpListener,
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::Command,
};

use super::*;
use crate::support::{
    Desk, HOSTILE_DEFAULTS, Running, assert_has, output_of, server::Server, wait_until,
};

const INSERTING: &str = "step = [{ name = 'a', sql = 'INSERT INTO t VALUES (:key)', retries = 0 }]";
const FAILED: &str = "SELECT count(*) FROM stepwell.items WHERE status = 'failed'";

/// A command on the desk's server, as the role `app` in its database of that name.
fn as_app(desk: &Desk, words: &str) -> Command {
    let mut command = desk.command(words);
    command.env(
        "DATABASE_URL",
        desk.url().replace("///postgres?", "///app?").replace("user=stepwell", "user=app"),
    );
    command
}

fn with_app(machine: &str, role: &str, database: &str) -> Desk {
    let desk = Desk::new();
    desk.machine("m", machine);
    desk.ok("db create");
    desk.sql(&format!("CREATE ROLE app LOGIN {role}"));
    desk.sql(&format!("CREATE DATABASE app OWNER app {database}"));
    desk
}

#[test]
fn hostile_defaults_change_nothing() {
    let desk = Desk::new();
    desk.machine(
        "m",
        "step = [{ name = 'a', action = 'noop', concurrency = 2 }, { name = 'b', sql = 'SELECT 1 \
         AS n' }]",
    );
    desk.ok("db create");
    desk.sql(HOSTILE_DEFAULTS);
    desk.ok("db migrate");
    desk.write(
        "keys.csv",
        (0..600).fold("key,group_key\n".to_owned(), |rows, n| rows + &format!("{n},{}\n", n % 150)),
    );
    desk.ok("submit m --file keys.csv");
    desk.ok("pause m");
    desk.ok("resume m");
    for worker in [(); 3].map(|()| desk.start("worker --until-idle")) {
        assert!(!worker.finish().exits(0).contains("WARN"));
    }
    assert_eq!(
        desk.sql(&format!("{FINISHED}; SELECT count(*) FROM stepwell.history")),
        "600\n1800"
    );
}

#[test]
fn a_chosen_postgres_is_the_only_one_that_is_used() {
    let desk = Desk::without_copied_database();
    let mut migrate = desk.command("db migrate");
    let refused = Running::start(migrate.env("STEPWELL_POSTGRES_BIN", "/nowhere")).finish();
    assert_has(&refused.exits(1), "STEPWELL_POSTGRES_BIN is /nowhere, which has no PostgreSQL");
    desk.ok("db migrate");
    if let Ok(version) = std::env::var("STEPWELL_TEST_POSTGRES") {
        assert_eq!(desk.read(".stepwell/postgres/PG_VERSION").trim(), version);
    }
}

#[test]
fn every_table_can_be_published() {
    let without_identity = "SELECT relname FROM pg_class c
        WHERE relnamespace = 'stepwell'::regnamespace AND relkind = 'r' AND relreplident = 'd'
            AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";
    assert_eq!(Desk::with(NOOPS).sql(without_identity), "");
}

const DATED: &str = r#"step = [{ name = 'a', sql = """
    SELECT '03-04-2027'::date AS day, '2027-04-03 00:30'::timestamptz AT TIME ZONE 'UTC' AS utc""" }]"#;
const DUTCH: &str = r#"{"day": "2027-04-03", "utc": "2027-04-02T22:30:00"}"#;

#[test]
fn a_sql_step_has_the_servers_own_date_style_and_zone() {
    let desk = Desk::with(DATED);
    desk.sql("ALTER SYSTEM SET datestyle = 'ISO, DMY'");
    desk.sql("ALTER ROLE stepwell SET timezone = 'Europe/Amsterdam'");
    desk.ok("db stop");
    desk.ok("run m x y --concurrency 1");
    assert_eq!(desk.sql("SELECT DISTINCT env FROM stepwell.items"), DUTCH);
}

/// Returns the server, and its port on loopback.
fn restart_with_tls(desk: &Desk) -> (Running, u16) {
    desk.ok("db stop");
    output_of(&mut desk.shell("chmod 711 . .stepwell"));
    let cluster = desk.path(".stepwell/postgres");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut postgres =
        Command::new(desk.read(".stepwell/postgres/postmaster.opts").split(' ').next().unwrap());
    postgres
        .args(["-l", "-h", "127.0.0.1", "-p", &port.to_string(), "-D"])
        .arg(&cluster)
        .current_dir("/");
    let server = Running::start(postgres.uid(cluster.metadata().unwrap().uid()));
    // It would have given up if the port had been taken.
    wait_until("Postgres listens", || server.log().contains("ready to accept connections"));
    (server, port)
}

#[test]
fn it_has_them_over_tls_with_a_password_too() {
    let desk = with_app(DATED, "PASSWORD 'dummy/pass'", "");
    output_of(&mut desk.shell(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext \
         subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=CA:false -keyout server.key -out server.crt
         cd .stepwell/postgres; cp ../../server.* .; chown --reference=. server.*; \
         chmod 600 server.key
         printf 'local all all trust\\nhostssl app app 127.0.0.1/32 scram-sha-256\\n' > \
         pg_hba.conf",
    ));
    desk.sql(
        "ALTER DATABASE app SET datestyle = 'SQL, DMY'; ALTER DATABASE app SET timezone = \
        'Europe/Amsterdam'",
    );
    let (_server, port) = restart_with_tls(&desk);
    let root = desk.path("server.crt");
    let url = format!(
        "postgres://app:dummy%2Fpass@127.0.0.1:{port}/app?sslmode=verify-full&sslrootcert={}",
        root.display()
    );
    output_of(desk.command("run m x").env("DATABASE_URL", &url));
    let shown: serde_json::Value =
        serde_json::from_str(&output_of(desk.command("show m x --json").env("DATABASE_URL", &url)))
            .unwrap();
    assert_eq!(shown["env"], serde_json::from_str::<serde_json::Value>(DUTCH).unwrap());
    // It stops its server in good order.
    drop(desk);
}

#[test]
fn a_read_only_spell_spends_no_retry() {
    let desk = Desk::with(
        "step = [{ name = 'a', retries = 0, sql = \"\"\"SELECT set_config('transaction_read_only', \
         'on', true) FROM spell;
             INSERT INTO t VALUES (:key)\"\"\" }]",
    );
    desk.sql(&format!("CREATE TABLE t (key text); CREATE TABLE spell AS SELECT 1; {}", insert(5)));
    let _worker = desk.start("worker");
    desk.until(
        "SELECT count(DISTINCT item_id) FROM stepwell.history WHERE event = 'postponed'",
        "5",
    );
    desk.sql("DELETE FROM spell");
    desk.until(FINISHED, "5");
}

#[test]
fn a_server_that_turns_read_only_under_a_worker_fails_nothing() {
    let desk = Desk::with(INSERTING);
    desk.sql(&format!("CREATE TABLE t (key text PRIMARY KEY); {}", insert(2000)));
    let worker = desk.start("worker");
    desk.until("SELECT count(*) > 0 FROM t", "t");
    let set = |value: &str| {
        desk.sql(&format!("ALTER SYSTEM SET default_transaction_read_only = {value}"));
        desk.sql("SELECT pg_reload_conf()");
    };
    set("on");
    wait_until("the worker has noticed", || worker.log().contains("read-only"));
    assert_has(&desk.run("doctor").exits(1), "it is read-only");
    set("off");
    desk.until(
        "SELECT count(*) FROM stepwell.items WHERE status NOT IN ('finished', 'failed')",
        "0",
    );
    assert_eq!(desk.sql(FAILED), "0");
}

#[test]
fn a_full_disk_spends_no_retry_and_is_reported() {
    let step = "step = [{ name = 'a', retries = 0, run = ['sh', '-c', 'test -e freed || cp gate \
        /dev/full'] }]";
    let (desk, server) = alerts::alerting("gather = '100ms'", step);
    desk.ok("submit m x");
    // As if it had gone on for a while.
    desk.sql("UPDATE stepwell.items SET fence = fence + 1, setbacks = 9");
    let _worker = desk.start("worker");
    wait_until("it is told", || alerts::texts(&server).concat().contains("1 item put off at a"));
    assert_has(&desk.ok("why m x"), "at no cost to its retries");
    assert_has(&desk.run("doctor").exits(1), "No space left on device");
    desk.write("freed", "");
    desk.ok("retry m x");
    desk.until_at("x", "done|finished");
    desk.ok("doctor");
}

#[test]
fn a_commit_that_keeps_meeting_a_conflict_backs_off() {
    let desk = Desk::with(INSERTING);
    desk.sql(
        "CREATE TABLE t (key text);
         CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE \
         serialization_failure; END';
         CREATE CONSTRAINT TRIGGER clash AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE \
         FUNCTION clash()",
    );
    desk.ok("submit m x");
    let _worker = desk.start("worker");
    desk.until("SELECT setbacks >= 4 FROM stepwell.items", "t");
    assert_eq!(
        desk.sql(
            "SELECT max(at) - min(at) > '1 s' FROM stepwell.history WHERE event = 'postponed'"
        ),
        "t"
    );
    desk.sql("DROP TRIGGER clash ON t");
    desk.until_at("x", "done|finished");
}

#[test]
fn under_a_low_limit_on_connections_steps_take_turns_and_people_get_in() {
    let desk = with_app(
        "step = [{ name = 'a', sql = 'SELECT pg_sleep(0.2)', retries = 0 }]",
        "CONNECTION LIMIT 12",
        "",
    );
    output_of(&mut as_app(&desk, "db migrate"));
    output_of(as_app(&desk, "submit m").args((0..48).map(|key| key.to_string())));
    let mut worker = Running::start(&mut as_app(&desk, "worker --until-idle"));
    wait_until("the worker is done", || {
        output_of(&mut as_app(&desk, "status"));
        worker.has_exited()
    });
    assert_eq!(
        output_of(&mut as_app(&desk, "list m --status finished")).matches("finished").count(),
        48
    );
}

#[test]
fn under_a_low_limit_on_connections_a_worker_leaves_some_to_its_steps() {
    let desk = with_app(
        "step = [{ name = 'a', sql = 'SELECT pg_sleep(600)' }]",
        "CONNECTION LIMIT 12",
        "",
    );
    output_of(&mut as_app(&desk, "db migrate"));
    output_of(&mut as_app(&desk, "submit m 1 2 3 4"));
    let _worker = Running::start(&mut as_app(&desk, "worker"));
    desk.until("SELECT count(*) >= 3 FROM pg_stat_activity WHERE wait_event = 'PgSleep'", "t");
}

#[test]
fn a_server_that_is_slow_to_connect_is_not_asked_again_and_again() {
    let desk = Desk::with(
        "step = [{ name = 'a', action = 'noop', concurrency = 2 }, { name = 'b', sql = 'SELECT' }]",
    );
    desk.sql(&insert(600));
    desk.sql("ALTER SYSTEM SET log_connections = on");
    desk.sql("ALTER SYSTEM SET pre_auth_delay = 1");
    desk.sql("SELECT pg_reload_conf()");
    desk.ok("worker --until-idle");
    let asked = desk.read(".stepwell/postgres.log").matches("connection received").count();
    assert!((1..60).contains(&asked), "it asked for {asked} connections");
    assert_eq!(desk.sql(FINISHED), "600");
}

#[test]
fn connections_that_died_in_the_pool_are_not_used_while_a_new_one_is_slow() {
    let desk = Desk::with(NOOPS);
    let site = desk.site(&stepwell::App::new());
    let store = desk.runtime.block_on(site.store()).unwrap();
    let held = desk.runtime.block_on(async { [store.begin().await, store.begin().await] });
    desk.runtime.block_on(async {
        for transaction in held {
            transaction.unwrap().commit().await.unwrap();
        }
    });
    desk.sql("ALTER SYSTEM SET pre_auth_delay = 1");
    desk.sql("SELECT pg_reload_conf()");
    desk.sql(
        "SELECT pg_terminate_backend(pid, 200000) FROM pg_stat_activity
         WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
    );
    desk.runtime.block_on(store.now()).unwrap();
}

#[test]
fn a_low_limit_on_open_files_is_raised_or_else_lowers_the_concurrency() {
    let server = Server::start(|_, _| {
        std::thread::sleep(std::time::Duration::from_millis(300));
        ("200 OK", String::new())
    });
    let desk =
        Desk::with(&format!("step = [{{ name = 'a', http.url = '{}', retries = 0 }}]", server.url));
    for (limit, is_lowered) in [("-Sn 100", false), ("-n 600", true)] {
        desk.sql(&format!("TRUNCATE stepwell.items; {}", insert(110)));
        let log = output_of(
            &mut desk
                .shell(&format!("ulimit {limit}; stepwell worker --until-idle --concurrency 110")),
        );
        assert_eq!(log.contains("so 59 steps run at once"), is_lowered, "{log}");
        assert_eq!(
            desk.sql("SELECT count(*) FROM stepwell.history WHERE event <> 'submitted'"),
            "110"
        );
        assert_eq!(desk.sql(FINISHED), "110");
    }
}

#[test]
fn a_new_database_must_be_utf8_and_one_in_use_fails_no_item_over_its_log() {
    let step = "step = [{ name = 'a', run = ['echo', 'uploaded ✓'] }]";
    let desk = with_app(step, "", "ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0");
    assert_has(
        &Running::start(&mut as_app(&desk, "db migrate")).finish().exits(1),
        "Stepwell needs UTF8",
    );

    // The first release did not refuse it, and left its ledger there.
    let ledger = "CREATE SCHEMA stepwell; CREATE TABLE stepwell.migrations_engine (version bigint \
        PRIMARY KEY, \
                  description text, installed_on timestamptz DEFAULT now(), success boolean, \
                  checksum bytea, execution_time bigint)";
    output_of(as_app(&desk, "db psql -c").arg(ledger));
    output_of(&mut as_app(&desk, "run m x"));
    assert_has(&output_of(&mut as_app(&desk, "show m x --full")), "uploaded ?");
}
