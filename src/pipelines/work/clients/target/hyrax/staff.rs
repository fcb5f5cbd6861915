//! What staff have closed in Hyrax. A visibility goes to a work and all its files, so sending one
//! could undo that.

use stepwell::{StepError, StepResult};

use super::{
    Hyrax, OPEN, RESTRICTED, Record, StoredFile, Visibility,
    files::is_same_name,
    notes::Notes,
    read::{Access, Work},
};

/// Whether `sent` can have led to what was found, with no hand in between that narrowed it.
fn comes_of(found: &Access, sent: &Visibility) -> bool {
    match (&found.embargo, &sent.embargo) {
        (Some((date, after)), Some(sent)) => {
            let leads_to =
                |after: &String| [OPEN, &sent.visibility_after_embargo].contains(&&**after);
            *date <= sent.embargo_release_date && after.as_ref().is_none_or(leads_to)
        }
        (None, Some(sent)) => found.visibility == sent.visibility_after_embargo,
        (_, None) => found.visibility == sent.visibility,
    }
}

impl Hyrax {
    /// Keeps [`is_narrowed`](super::notes::Facts::is_narrowed) true, before `wanted` is sent and
    /// hides the signs. `files` are the work's own.
    pub(super) async fn note_narrowing(
        &self,
        notes: &mut Notes<'_>,
        work: &Work,
        wanted: &Visibility,
        files: &[StoredFile],
    ) -> StepResult<()> {
        // What a change of ours has left halfway tells nothing.
        if notes.visibility.is_none() && !notes.is_narrowed {
            return Ok(());
        }
        let Some(found) = self.access(work).await? else { return Ok(()) };
        let mut members = self.members(work).await?.unwrap_or_default();
        members.retain(|id| notes.children.binary_search(id).is_err());
        notes.is_narrowed = if found.visibility == OPEN {
            self.first_closed(&members).await?.is_some()
        } else {
            let own = notes.files.iter().map(|sent| &sent.file).chain(files);
            let names = Vec::from_iter(own.map(|file| file.name.as_str()));
            let was_narrowed = notes.is_narrowed && notes.visibility.is_some();
            was_narrowed
                || !comes_of(&found, notes.visibility.as_ref().unwrap_or(wanted))
                || self.has_other_file(work, &members, &names).await?
        };
        Ok(())
    }

    /// Whether the record's visibility must be kept back, since it would open what staff closed.
    pub(super) async fn leave_closed(
        &self,
        notes: &mut Notes<'_>,
        work: &Work,
        record: &Record,
    ) -> StepResult<bool> {
        let wanted = &record.visibility;
        self.note_narrowing(notes, work, wanted, &record.files).await?;
        if !notes.is_narrowed || wanted.visibility == RESTRICTED {
            return Ok(false);
        }
        let is_restricted =
            self.access(work).await?.is_some_and(|found| found.visibility == RESTRICTED);
        if is_restricted {
            // A file of it may have been found open.
            self.send_visibility(work, &Visibility::plain(RESTRICTED)).await?;
        } else if !wanted.is_public() {
            return Ok(false);
        }
        // Validation asks staff to open it, and they may.
        notes.visibility = None;
        notes.may_be_public = true;
        Ok(true)
    }

    /// A new file is as visible as its work.
    pub(super) async fn refuse_to_reopen(
        &self,
        work: &Work,
        replaced: &[String],
    ) -> StepResult<()> {
        match self.first_closed(replaced).await? {
            Some(id) if self.is_open(work).await? => Err(StepError::permanent(format!(
                "its file set {id} is closed in Hyrax, and its new version would be public; \
                 open that file there and retry, or set env.closed to true"
            ))),
            _ => Ok(()),
        }
    }

    async fn first_closed<'a>(&self, file_sets: &'a [String]) -> StepResult<Option<&'a String>> {
        for id in file_sets {
            if self.is_closed_file_set(id).await? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    async fn has_other_file(
        &self,
        work: &Work,
        members: &[String],
        names: &[&str],
    ) -> StepResult<bool> {
        let is_own = |label: &String| names.iter().any(|name| is_same_name(label, name));
        for id in members {
            let labels = self.file_set_labels(work, id).await?;
            if labels.is_some_and(|labels| !labels.iter().any(is_own)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
