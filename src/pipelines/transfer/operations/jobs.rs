//! A unit's history as Archivematica's jobs: each visit to a step is a job, and each attempt a
//! task.

use chrono::{DateTime, TimeDelta, Utc};
use stepwell::{
    Store,
    store::{HistoryRow, Status},
    web::Result,
};
use uuid::Uuid;

use super::unit::Unit;
use crate::pipelines::transfer::{
    formats::{kind::Kind, names},
    machines::{CREATE_SIP, SKIPPED},
};

const HISTORY_MAX: i64 = 20_000;
/// These may find nothing to do, so they are jobs only once they have begun on something.
const OPTIONAL: [&str; 6] = ["unpack", "check", "attachments", "verify", "scan", "identify"];

pub(crate) struct Job {
    pub uuid: Uuid,
    pub name: String,
    pub group: &'static str,
    pub link: Uuid,
    pub status: &'static str,
    pub tasks: Vec<Task>,
    pub progress: Option<String>,
    state: String,
}

pub(crate) struct Task {
    pub uuid: Uuid,
    pub exit_code: Option<u8>,
    pub started: Option<DateTime<Utc>>,
    pub ended: Option<DateTime<Utc>>,
}

/// A step's name and group, and its link where clients know one.
fn described(state: &str, kind: Kind) -> (String, &'static str, Option<&'static str>) {
    let (name, group, link) = match (state, kind) {
        ("approve", _) => {
            return (format!("Approve {} transfer", kind.label()), "Approve transfer", None);
        }
        ("retrieve", _) => (
            "Retrieve transfer source",
            "Retrieve transfer source",
            Some("b3843201-3c52-4124-a7ee-16faaccf24b9"),
        ),
        ("settle", _) => ("Wait for the drop to stop changing", "Approve transfer", None),
        ("admit", _) => ("Move to processing directory", "Approve transfer", None),
        ("unpack", kind) if kind.is_bag() => (
            "Extract zipped bag transfer",
            "Approve transfer",
            Some("3229e01f-adf3-4294-85f7-4acb01b3fbcf"),
        ),
        ("unpack", _) => ("Extract zipped transfer", "Approve transfer", None),
        ("check", kind) if kind.is_bag() => ("Verify bag", "Verify transfer compliance", None),
        ("check", _) => {
            return (
                format!("Verify {} transfer", kind.label()),
                "Verify transfer compliance",
                None,
            );
        }
        ("structure", _) => ("Restructure for compliance", "Verify transfer compliance", None),
        ("attachments", _) => ("Extract attachments", "Extract attachments", None),
        ("uuids", _) => (
            "Assign file UUIDs to objects",
            "Assign file UUIDs and checksums",
            Some("3c526a07-c3b8-4e53-801b-7f3d0c4857a5"),
        ),
        ("checksums", _) => (
            "Assign checksums and file sizes to objects",
            "Assign file UUIDs and checksums",
            Some("c77fee8c-7c4e-4871-a72e-94d499994869"),
        ),
        ("verify", _) => ("Verify metadata directory checksums", "Verify transfer checksums", None),
        ("rename", _) => (
            "Change object and directory filenames",
            "Change transfer filenames",
            Some("2584b25c-8d98-44b7-beca-2b3ea2ea2505"),
        ),
        ("scan", _) => ("Scan for viruses", "Scan for viruses", None),
        ("identify", _) => (
            "Identify file format",
            "Identify file format",
            Some("2522d680-c7d9-4d06-8b11-a28d8bd8a71f"),
        ),
        ("mets", _) => (
            "Generate METS.xml document",
            "Generate METS.xml document",
            Some("307edcde-ad10-401c-92c4-652917c993ed"),
        ),
        ("create_sip", _) => ("Create SIP(s)", "Create SIP from Transfer", Some(CREATE_SIP)),
        ("backlog", _) => ("Move transfer to backlog", "Create SIP from Transfer", None),
        ("store", _) => ("Store the AIP", "Store AIP", None),
        ("clean", _) => ("Remove the processing directory", "Clean up", None),
        ("reject", _) => ("Move to the rejected directory", "Reject transfer", None),
        (own, _) => (own, "Local steps", None),
    };
    (name.into(), group, link)
}

/// It holds the item's id, so that a task is found with no table of its own.
fn uuid(unit: &Unit, job: usize, task: usize) -> Uuid {
    let mut bytes = names::uuid_of(&unit.row.key).into_bytes();
    bytes[4..6].copy_from_slice(&(job as u16).to_be_bytes());
    bytes[6..8].copy_from_slice(&(task as u16).to_be_bytes());
    bytes[8..].copy_from_slice(&unit.row.id.to_be_bytes());
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

pub(crate) fn item_of(task: Uuid) -> i64 {
    (task.as_u64_pair().1 & (u64::MAX >> 2)) as i64
}

#[derive(Default)]
struct Jobs {
    all: Vec<Job>,
    is_open: bool,
}

impl Jobs {
    fn at(&mut self, unit: &Unit, state: &str) -> &mut Job {
        if !self.is_open || self.all.last().is_none_or(|job| job.state != state) {
            let (name, group, link) = described(state, unit.env.kind);
            let uuid = uuid(unit, self.all.len(), 0);
            let link =
                link.and_then(|link| link.parse().ok()).unwrap_or_else(|| names::uuid_of(&name));
            self.all.push(Job {
                uuid,
                name,
                group,
                link,
                status: "FAILED",
                tasks: Vec::new(),
                progress: None,
                state: state.into(),
            });
        }
        self.is_open = true;
        let last = self.all.len() - 1;
        &mut self.all[last]
    }

    fn attempt(
        &mut self,
        unit: &Unit,
        state: &str,
        exit_code: Option<u8>,
        started: Option<DateTime<Utc>>,
        ended: Option<DateTime<Utc>>,
    ) {
        let count = self.at(unit, state).tasks.len();
        let uuid = uuid(unit, self.all.len() - 1, count + 1);
        self.at(unit, state).tasks.push(Task { uuid, exit_code, started, ended });
    }

    fn read(&mut self, unit: &Unit, row: &HistoryRow) {
        let Some(state) = &row.from_state else { return };
        let took = TimeDelta::milliseconds((row.seconds.unwrap_or(0.0) * 1000.0) as i64);
        let started = row.at.checked_sub_signed(took);
        let ended = Some(row.at);
        match row.event.as_str() {
            "succeeded" if row.outcome.as_deref() == Some(SKIPPED) => {
                self.all.pop_if(|job| self.is_open && job.state == *state);
                self.is_open = false;
            }
            "succeeded" | "decided" => {
                self.attempt(unit, state, Some(0), started, ended);
                self.at(unit, state).status = "COMPLETE";
                self.is_open = false;
            }
            "errored" | "crashed" => self.attempt(unit, state, Some(1), started, ended),
            "reset" | "resubmitted" => self.is_open = false,
            _ => {}
        }
    }
}

impl Unit {
    /// Oldest first.
    pub async fn jobs(&self, store: &Store) -> Result<Vec<Job>> {
        let row = &self.row;
        let mut jobs = Jobs::default();
        let history = store.history(row.id, HISTORY_MAX).await?;
        for entry in history.iter() {
            jobs.read(self, entry);
        }
        // The history was read later than the item, and may be a step ahead of it.
        let state = history.last().map_or(&row.state, |last| &last.to_state);
        if row.status == Status::Finished
            || history.last().is_some_and(|last| last.status == Status::Finished)
        {
            return Ok(jobs.all);
        }
        let progress = store.progress(row.id).await?;
        if self.status() == "PROCESSING"
            && OPTIONAL.contains(&state.as_str())
            && progress.is_none()
            && !jobs.is_open
        {
            return Ok(jobs.all);
        }
        if row.status == Status::Running && *state == row.state {
            jobs.attempt(self, state, None, Some(row.updated_at), None);
        }
        let job = jobs.at(self, state);
        job.status = self.status();
        job.progress = progress;
        Ok(jobs.all)
    }
}
