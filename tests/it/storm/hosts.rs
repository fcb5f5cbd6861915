//! A network namespace for each worker, with a cable to the database that can be pulled.
//! `ops/storm-hosts` runs the test in a namespace of its own, so that no real network is touched.

use std::process::Command;

use super::WORKERS;
use crate::support::{Desk, output_of};

pub fn are_wanted() -> bool {
    std::env::var_os("STEPWELL_STORM_HOSTS").is_some()
}

/// Makes the hosts, and has the desk's Postgres listen to them.
pub fn connect(desk: &Desk) {
    for place in 0..WORKERS {
        output_of(&mut desk.shell(&format!(
            "ip netns add host{place}
             ip link add cable{place} type veth peer name eth0 netns host{place}
             ip address add 10.0.{place}.1/24 dev cable{place}
             ip link set cable{place} up
             ip -n host{place} address add 10.0.{place}.2/24 dev eth0
             ip -n host{place} link set eth0 up
             ip -n host{place} link set lo up"
        )));
    }
    desk.sql("ALTER SYSTEM SET listen_addresses = '*'");
    let rules = ".stepwell/postgres/pg_hba.conf";
    desk.write(rules, desk.read(rules) + "host all all 10.0.0.0/16 trust\n");
    desk.ok("db stop");
    desk.ok("db url");
}

/// The same command, on that host.
pub fn on_host(place: usize, command: &Command) -> Command {
    let mut moved = Command::new("ip");
    moved.args(["netns", "exec", &format!("host{place}")]);
    moved.arg(command.get_program()).args(command.get_args());
    moved.current_dir(command.get_current_dir().unwrap()).env_clear();
    moved.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    moved.env("DATABASE_URL", format!("postgresql://stepwell@10.0.{place}.1/postgres"));
    moved
}

/// While it is pulled, packets vanish, and neither end is told.
pub fn set_plugged(desk: &Desk, place: usize, is_plugged: bool) {
    let verb = if is_plugged { "del" } else { "add" };
    output_of(&mut desk.shell(&format!(
        "tc qdisc {verb} dev cable{place} root pfifo limit 0
         tc -n host{place} qdisc {verb} dev eth0 root pfifo limit 0"
    )));
}
