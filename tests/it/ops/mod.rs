//! The files under `ops/`, and the runbook.

mod deployment;
mod runbook;

fn own_text(path: &str) -> String {
    std::fs::read_to_string(crate::support::own_file(path)).unwrap()
}
