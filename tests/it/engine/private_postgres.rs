use std::os::unix::{fs::PermissionsExt, process::CommandExt};

use nix::{
    sys::signal::{SIGKILL, kill},
    unistd::{Pid, Uid, User},
};

use super::*;
use crate::support::{Desk, Running, assert_has, is_alive, wait_until};

#[test]
fn commands_that_start_at_once_share_one_safe_server() {
    let desk = Desk::without_copied_database();
    desk.machine("m", NOOPS);
    for running in ["run m a", "run m b", "run m c", "db migrate"].map(|words| desk.start(words)) {
        running.finish().exits(0);
    }
    assert_eq!(desk.sql(FINISHED), "3");
    assert_eq!(desk.sql("SHOW fsync; SHOW synchronous_commit; SHOW listen_addresses"), "on\non\n");
    for folder in [".stepwell", ".stepwell/postgres"] {
        assert_eq!(desk.path(folder).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_pid_file_left_by_a_power_cut_is_not_believed() {
    let desk = Desk::with(NOOPS);
    desk.ok("run m x");
    let pid_file = ".stepwell/postgres/postmaster.pid";
    let postmaster = desk.postmaster().unwrap();
    kill(Pid::from_raw(postmaster), SIGKILL).unwrap();
    wait_until("the server is gone", || !is_alive(postmaster));
    // After a restart, its pid belongs to some other process of the same user.
    let owner = std::os::unix::fs::MetadataExt::uid(&desk.path(pid_file).metadata().unwrap());
    let mut bystander = Running::start(std::process::Command::new("sleep").arg("600").uid(owner));
    desk.write(
        pid_file,
        desk.read(pid_file).replacen(&postmaster.to_string(), &bystander.pid().to_string(), 1),
    );

    assert_has(&desk.ok("why m x"), "finished");
    assert_has(&desk.ok("db stop"), "Stopped");
    assert!(!bystander.has_exited());
}

#[test]
fn it_works_below_a_closed_folder_with_a_long_odd_path() {
    let desk = Desk::without_copied_database();
    desk.machine("m", NOOPS);
    std::fs::set_permissions(desk.path(""), std::fs::Permissions::from_mode(0o700)).unwrap();
    desk.write("stepwell.toml", format!("data_dir = \"it's a {}/data\"", "long, long ".repeat(12)));
    let run = desk.run("run m x");
    let count = desk.command("db psql -Atc").arg(FINISHED).output();
    desk.ok("db stop");
    run.exits(0);
    assert_eq!(count.unwrap().stdout, b"1\n");
}

#[test]
fn it_works_for_an_ordinary_user() {
    let desk = Desk::without_copied_database();
    desk.machine("m", NOOPS);
    let mut command = desk.command("run m x");
    if Uid::effective().is_root() {
        let user = User::from_name("nobody").unwrap().unwrap();
        let copy = std::process::Command::new("cp")
            .arg(command.get_program())
            .arg(desk.path("stepwell"))
            .status();
        assert!(copy.unwrap().success());
        std::os::unix::fs::chown(desk.path(""), Some(user.uid.into()), None).unwrap();
        command = std::process::Command::new(desk.path("stepwell"));
        command
            .args(["run", "m", "x"])
            .current_dir(desk.path(""))
            .env_clear()
            .uid(user.uid.into())
            .gid(user.gid.into());
    }
    assert_has(&Running::start(&mut command).finish().exits(0), "finished");
}

#[test]
fn commands_that_only_look_or_that_cron_runs_create_nothing() {
    let desk = Desk::without_copied_database();
    desk.machine("m", NOOPS);
    for words in [
        "status",
        "list",
        "show m x",
        "why m x",
        "retry m",
        "db url",
        "submit m x",
        "worker --until-idle",
    ] {
        assert_has(&desk.run(words).exits(1), "there is no Stepwell database");
    }
    desk.ok("check");
    assert!(!desk.path(".stepwell").exists());
}

#[test]
fn a_given_server_needs_no_superuser_and_its_password_is_never_shown() {
    let server = Desk::with(NOOPS);
    let desk = Desk::without_copied_database();
    server.sql("CREATE ROLE plain LOGIN");
    server.sql("CREATE DATABASE theirs OWNER plain");
    let url = server
        .url()
        .replace("/postgres?", "/theirs?")
        .replace("user=stepwell", "user=plain&password=dummy-secret");
    let run = |words: &str, url: &str| {
        Running::start(desk.command(words).env("DATABASE_URL", url)).finish()
    };
    desk.machine("m", NOOPS);

    assert_has(&run("status", &url).exits(1), "there is no Stepwell database");
    run("run m x", &url).exits(0);
    let printed =
        run("status", &url).exits(0) + &run("status", &url.replace("theirs", "missing")).exits(1);
    assert_has(&printed, "postgres://plain@");
    assert!(!printed.contains("dummy-secret") && !desk.path(".stepwell").exists());
}

#[test]
fn the_server_is_not_stopped_under_a_worker() {
    let desk = Desk::with(NOOPS);
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.live_workers", "1");
    assert_has(&desk.run("db stop").exits(1), "1 worker would start it again");
}

#[test]
fn a_copy_that_has_lost_its_modes_starts() {
    let desk = Desk::with(super::NOOPS);
    desk.ok("db stop");
    crate::support::output_of(&mut desk.shell("chmod 755 .stepwell/postgres"));
    desk.ok("status");
}
