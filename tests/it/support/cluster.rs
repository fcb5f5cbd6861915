//! A Postgres folder that is made once and copied, since `initdb` takes longer than most tests.

use std::{io::Write, path::Path, process::Command, process::Stdio, sync::LazyLock};

use super::Desk;

/// A tar archive of a data folder whose database is empty.
static EMPTY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let desk = Desk::without_copied_database();
    desk.run("db migrate").exits(0);
    let mut session = desk.session_at(&desk.url().replace("///postgres", "///template1")).unwrap();
    session.sql("DROP DATABASE postgres WITH (FORCE)");
    session.sql("CREATE DATABASE postgres");
    desk.ok("db stop");
    let packed = desk.shell("rm .stepwell/postgres.log; tar c .stepwell").output().unwrap();
    assert!(packed.status.success());
    packed.stdout
});

pub fn copy_into(folder: &Path) {
    let mut tar = Command::new("tar");
    let mut tar = tar.arg("xp").current_dir(folder).stdin(Stdio::piped()).spawn().unwrap();
    tar.stdin.take().unwrap().write_all(&EMPTY).unwrap();
    assert!(tar.wait().unwrap().success());
}
