//! What the site holds, and its background jobs.

use std::{sync::Arc, time::Instant};

use serde_json::{Map, Value};
use tempfile::TempPath;

use super::Site;

/// The release date, and the visibility after it. Until then it is `restricted`.
pub type Embargo = (String, String);

#[derive(Clone, Default)]
pub struct Work {
    pub id: String,
    pub path: String,
    pub fields: Map<String, Value>,
    pub admin_set: String,
    pub visibility: String,
    pub embargo: Option<Embargo>,
    pub collections: Vec<String>,
    pub members: Vec<String>,
    pub awaits_review: bool,
    pub is_another_users: bool,
    pub(super) found_from: Option<Instant>,
}

impl Work {
    pub(super) fn is_indexed(&self) -> bool {
        self.found_from.is_some_and(|time| time <= Instant::now())
    }
}

pub struct FileSet {
    pub label: String,
    pub visibility: String,
    pub embargo: Option<Embargo>,
    pub content: Option<Arc<TempPath>>,
    pub(super) filled_from: Instant,
}

pub(super) enum Job {
    /// With the visibility and embargo that came in the same request.
    Attach {
        work: String,
        upload: usize,
        access: Option<(String, Option<Embargo>)>,
    },
    CopyVisibility {
        work: String,
    },
}

pub(super) fn is_active((date, _): &Embargo) -> bool {
    *date > chrono::Utc::now().date_naive().to_string()
}

impl Site {
    pub(super) fn new_id(&mut self, kind: char) -> String {
        self.ids += 1;
        format!("{kind}{:08}", self.ids)
    }

    pub(super) fn later(&mut self, job: Job) {
        self.jobs.push((Instant::now() + self.lag, job));
    }

    pub(super) fn run_jobs_due_by(&mut self, time: Instant) {
        for (_, job) in Vec::from_iter(self.jobs.extract_if(.., |(due, _)| *due <= time)) {
            self.run(job);
        }
    }

    pub(super) fn run(&mut self, job: Job) {
        match job {
            Job::Attach { work, upload, access } => self.attach(&work, upload, access),
            Job::CopyVisibility { work } => self.copy_visibility(&work),
        }
    }

    /// app/jobs/attach_files_to_work_job.rb and app/services/hyrax/work_uploads_handler.rb. Its
    /// content comes later still.
    fn attach(&mut self, work: &str, upload: usize, access: Option<(String, Option<Embargo>)>) {
        let id = self.new_id('f');
        let (Some(work), Some((label, path))) = (self.works.get_mut(work), &self.uploads[upload])
        else {
            return;
        };
        let (visibility, embargo) = access.unwrap_or((work.visibility.clone(), None));
        let file_set = FileSet {
            label: label.clone(),
            visibility,
            embargo,
            content: (!self.loses_files).then_some(path.clone()),
            filled_from: Instant::now() + self.lag,
        };
        self.file_sets.insert(id.clone(), file_set);
        work.members.push(id);
    }

    /// app/services/hyrax/resource_visibility_propagator.rb, also over ActiveFedora, with
    /// app/jobs/inherit_permissions_job.rb. It never takes an embargo away.
    fn copy_visibility(&mut self, work: &str) {
        let Some(work) = self.works.get(work) else { return };
        for id in &work.members {
            let Some(file_set) = self.file_sets.get_mut(id) else { continue };
            file_set.visibility.clone_from(&work.visibility);
            if work.embargo.as_ref().is_some_and(is_active) {
                file_set.embargo.clone_from(&work.embargo);
                file_set.visibility = "restricted".into();
            }
        }
    }
}
