//! A standby that is promoted, a network that goes silent, and a restart in the middle of a rescue.

use std::{
    io::{Read, Write},
    net::TcpListener,
    os::unix::net::UnixStream,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex},
};

use nix::{
    sys::signal::{SIGQUIT, kill},
    unistd::Pid,
};

use super::*;
use crate::support::{Desk, Running, wait_until};

/// Stands where a proxy or a floating address would. Connections made before it is switched hear
/// nothing more.
struct Switch {
    url: String,
    target: Arc<Mutex<(usize, PathBuf)>>,
}

impl Switch {
    fn to(desk: &Desk) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "postgres://stepwell@{}/postgres?sslmode=disable",
            listener.local_addr().unwrap()
        );
        let switch = Self { url, target: Arc::default() };
        switch.turn_to(desk);
        let target = switch.target.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (turn, socket) = target.lock().unwrap().clone();
                let Ok(server) = UnixStream::connect(socket) else { continue };
                client.set_nodelay(true).unwrap();
                relay(
                    client.try_clone().unwrap(),
                    server.try_clone().unwrap(),
                    turn,
                    target.clone(),
                );
                relay(server, client, turn, target.clone());
            }
        });
        switch
    }

    fn turn_to(&self, desk: &Desk) {
        let mut target = self.target.lock().unwrap();
        *target = (target.0 + 1, desk.path(".stepwell/postgres/.s.PGSQL.5432"));
    }

    fn worker(&self, desk: &Desk) -> Running {
        Running::start(desk.command("worker").env("DATABASE_URL", &self.url))
    }
}

fn relay(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
    turn: usize,
    now: Arc<Mutex<(usize, PathBuf)>>,
) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if now.lock().unwrap().0 == turn && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
    });
}

const RECORDING: &str =
    "step = [{ name = 'a', action = 'noop' }, { name = 'b', sql = 'INSERT INTO t VALUES (:key)' }]";

#[test]
fn workers_go_on_on_a_promoted_standby_and_nothing_is_lost_or_doubled() {
    let primary = Desk::with(RECORDING);
    let standby = Desk::new();
    let postgres =
        std::fs::read_link(format!("/proc/{}/exe", primary.postmaster().unwrap())).unwrap();
    let mut backup = Command::new(postgres.with_file_name("pg_basebackup"));
    backup
        .args(["--checkpoint=fast", "--write-recovery-conf", "--dbname", primary.url(), "-D"])
        .arg(standby.path(".stepwell/postgres"));
    Running::start(&mut backup).finish().exits(0);
    // The standby reaches the primary's socket as the server's own user.
    for folder in ["", ".stepwell"] {
        std::fs::set_permissions(
            primary.path(folder),
            std::os::unix::fs::PermissionsExt::from_mode(0o711),
        )
        .unwrap();
    }
    assert_eq!(standby.sql("SELECT pg_is_in_recovery()"), "t");
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
    primary.until("SELECT pg_reload_conf(), min(sync_state) FROM pg_stat_replication", "t|sync");

    primary.sql(&format!("CREATE TABLE t (key text); {}", insert(3000)));
    let switch = Switch::to(&primary);
    let workers = [switch.worker(&primary), switch.worker(&primary)];
    primary.until("SELECT count(*) > 200 FROM t", "t");
    kill(Pid::from_raw(primary.postmaster().unwrap()), SIGQUIT).unwrap();
    switch.turn_to(&standby);
    wait_until("both have met the standby", || {
        workers.iter().all(|worker| worker.log().contains("still trying"))
    });
    standby.sql("SELECT pg_promote()");

    standby.until(FINISHED, "3000");
    assert_eq!(standby.sql("SELECT count(*), count(DISTINCT key) FROM t"), "3000|3000");
    assert_eq!(standby.sql("SELECT count(*) FROM stepwell.history WHERE event = 'crashed'"), "0");
    standby.until("SELECT count(*) FROM stepwell.live_workers", "2");
    assert!(workers.iter().all(|worker| worker.log().lines().count() < 60), "{}", workers[0].log());
}

#[test]
fn a_worker_whose_packets_vanish_stops_its_step_and_comes_back() {
    let desk = Desk::with(GATED);
    let switch = Switch::to(&desk);
    let worker = switch.worker(&desk);
    desk.ok("submit m x");
    let (_, first) = desk.until_started(1)[0];
    switch.turn_to(&desk);
    desk.until_started(2);
    assert!(!crate::support::is_alive(first));
    desk.write("open", "");
    desk.until_at("x", "done|finished");
    assert_eq!(desk.events("x"), "submitted interrupted succeeded succeeded");
    assert!(worker.log().lines().count() < 20);
}

#[test]
fn a_restart_in_the_middle_of_a_rescue_strands_nothing() {
    let desk = Desk::with(GATED);
    let killed = desk.start("worker");
    desk.sql(&insert(10));
    desk.until_started(10);
    drop(killed);
    // The rescue must write history, so this holds it halfway.
    let mut blocker = desk.session();
    blocker.sql("BEGIN; LOCK stepwell.history");
    let _rescuer = desk.start("worker");
    desk.until(
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'
        AND query LIKE '%rescue%'",
        "1",
    );
    kill(Pid::from_raw(desk.postmaster().unwrap()), SIGQUIT).unwrap();
    desk.until_started(20);
    desk.write("open", "");
    desk.until(FINISHED, "10");
}
