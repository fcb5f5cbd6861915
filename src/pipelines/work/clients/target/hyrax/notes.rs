//! What has been sent for one work, and what is known to have arrived.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use stepwell::{Context, StepResult};

use super::{Entry, StoredFile, Visibility};

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Facts {
    /// The type that it was created as, which is part of its URL.
    pub work_type: Option<String>,
    /// When a request to create it was sent, until its id is known.
    pub create_sent_at: Option<DateTime<Utc>>,
    /// When it was created, until a check has seen it. Hyrax shows only what Solr has.
    pub unseen_since: Option<DateTime<Utc>>,
    /// The marker that was last sent. Early deposits sent its first word alone, and did not note
    /// it.
    pub marker: Option<String>,
    /// Works with its pid that came from other sources.
    pub namesakes: Vec<String>,
    /// Works with its pid that may be this one, and those of them that a person has said are not.
    pub doubted: Vec<String>,
    pub dismissed: Vec<String>,
    pub may_be_public: bool,
    pub may_have_embargo: bool,
    /// What Hyrax has confirmed, for the work and its files, and no check has found otherwise.
    pub visibility: Option<Visibility>,
    /// Staff have, or may have, closed the work or a file of it further than Stepwell did.
    pub is_narrowed: bool,
    /// Every field, collection and child that was ever sent. Only those are ever taken away.
    pub fields: Vec<String>,
    pub collections: Vec<String>,
    pub children: Vec<String>,
    /// Each version of each original that was uploaded.
    pub files: Vec<Sent>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sent {
    pub file: StoredFile,
    /// An upload that no request has used yet.
    pub upload: Option<(String, DateTime<Utc>)>,
    /// When a request to attach it was sent.
    pub attached_at: Option<DateTime<Utc>>,
    pub is_confirmed: bool,
    /// The file set whose download had its checksum.
    pub file_set: Option<String>,
}

impl Sent {
    /// Two bags may give one file's checksums by different algorithms.
    pub fn is(&self, file: &StoredFile) -> bool {
        let mut shared = file
            .checksums
            .iter()
            .filter_map(|(algorithm, sum)| Some(self.file.checksums.get(algorithm)? == sum))
            .peekable();
        self.file.name == file.name && shared.peek().is_some() && shared.all(|is_same| is_same)
    }
}

pub(super) struct Notes<'a> {
    pub entry: &'a mut Entry,
    facts: Facts,
}

impl<'a> Notes<'a> {
    pub fn of(entry: &'a mut Entry) -> StepResult<Self> {
        Ok(Self { facts: Facts::deserialize(&entry.notes)?, entry })
    }

    /// Puts them back in the entry.
    pub fn keep(&mut self) -> StepResult<()> {
        self.entry.notes = serde_json::to_value(&self.facts)?;
        Ok(())
    }

    pub async fn save(&mut self, context: &Context) -> StepResult<()> {
        self.keep()?;
        self.entry.save(context.store()).await
    }

    pub fn since(&self, time: DateTime<Utc>) -> Duration {
        (self.entry.now - time).to_std().unwrap_or_default()
    }

    /// Then it cannot tell who has closed one that it finds.
    pub fn knows_no_work(&self) -> bool {
        self.entry.repository_id.is_none() && self.create_sent_at.is_none()
    }

    pub fn has_sent(&self, file: &StoredFile) -> bool {
        self.files
            .iter()
            .any(|sent| sent.is(file) && (sent.attached_at.is_some() || sent.file_set.is_some()))
    }

    /// Whether a file of the last request that had any is yet to be seen.
    pub fn awaits_a_file(&self) -> bool {
        self.awaited_files().next().is_some()
    }

    pub fn awaited_files(&self) -> impl Iterator<Item = &Sent> {
        let last_sent = self.files.iter().filter_map(|sent| sent.attached_at).max();
        self.files.iter().filter(move |sent| {
            sent.attached_at.is_some() && sent.attached_at == last_sent && sent.file_set.is_none()
        })
    }

    pub fn sent(&mut self, file: &StoredFile) -> &mut Sent {
        let files = &mut self.facts.files;
        let place = files.iter().position(|sent| sent.is(file)).unwrap_or_else(|| {
            files.push(Sent {
                file: file.clone(),
                upload: None,
                attached_at: None,
                is_confirmed: false,
                file_set: None,
            });
            files.len() - 1
        });
        &mut files[place]
    }

    pub fn forget_work(&mut self) {
        let dismissed = [&self.dismissed[..], &self.doubted].concat();
        self.facts = Facts { dismissed, ..Facts::default() };
        self.entry.repository_id = None;
        self.entry.record = None;
    }
}

impl Deref for Notes<'_> {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

impl DerefMut for Notes<'_> {
    fn deref_mut(&mut self) -> &mut Facts {
        &mut self.facts
    }
}

/// Adds those that `known` lacks.
pub(super) fn remember<'a>(known: &mut Vec<String>, more: impl IntoIterator<Item = &'a String>) {
    known.extend(more.into_iter().cloned());
    known.sort_unstable();
    known.dedup();
}
