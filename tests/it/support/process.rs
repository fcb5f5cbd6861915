use std::process::{Child, Command, Stdio};

use nix::{sys::signal::Signal, unistd::Pid};
use tempfile::NamedTempFile;

use super::wait_until;

/// A process that is killed when the test ends.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::start_reading(command, Stdio::null())
    }

    pub fn start_reading(command: &mut Command, input: impl Into<Stdio>) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command
            .stdin(input)
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn();
        Self { child: child.unwrap(), stdout, stderr }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, kind: Signal) {
        signal(self.pid(), kind);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.stderr).unwrap()
    }

    pub fn printed(&self) -> String {
        std::fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        wait_until("the command has exited", || self.has_exited());
        let code = self.child.wait().unwrap().code();
        Output { code, stdout: self.printed(), stderr: self.log() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let start = log.rmatch_indices('\n').nth(15).map_or(0, |(newline, _)| newline);
            eprintln!("log of process {}:\n{}", self.pid(), &log[start..]);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Output {
    /// All that it printed.
    #[track_caller]
    pub fn exits(self, code: i32) -> String {
        let text = self.stdout + &self.stderr;
        assert_eq!(self.code, Some(code), "it printed:\n{text}");
        text
    }
}

pub(super) fn signal(pid: i32, kind: Signal) {
    let _ = nix::sys::signal::kill(Pid::from_raw(pid), kind);
}

fn stat(pid: i32) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default()
}

/// A zombie counts as dead.
pub fn is_alive(pid: i32) -> bool {
    stat(pid).rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z'))
}

pub(super) fn is_postgres(pid: i32) -> bool {
    stat(pid).contains("(postgres)")
}
