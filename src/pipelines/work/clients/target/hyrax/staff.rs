//! What staff have closed in Hyrax. A visibility goes to a work and all its files, so sending one
//! could undo that.

use stepwell::{Context, StepError, StepResult};

use super::{
    Hyrax, OPEN, RESTRICTED, Record, StoredFile, Visibility,
    files::is_same_name,
    notes::Notes,
    read::{Access, Work},
};
use crate::pipelines::work::formats::access::today_everywhere;

/// Who may see a work and each of its files, as Hyrax has it now.
struct Standing {
    /// `None` for a file that this user may not edit.
    all: Vec<Option<Access>>,
    has_file_of_staff: bool,
}

impl Standing {
    /// Whether nothing in it is closed further than by `sent`.
    fn comes_of(&self, sent: &Visibility) -> bool {
        // Such a file may be restricted for its own sake.
        let is_unclear = self.has_file_of_staff && sent.visibility == RESTRICTED;
        let follows = |found: &Access| found.visibility == OPEN || comes_of(found, sent);
        !is_unclear && self.all.iter().all(|found| found.as_ref().is_some_and(follows))
    }
}

fn comes_of(found: &Access, sent: &Visibility) -> bool {
    let embargo = sent.embargo.as_ref();
    let in_the_end = embargo.map_or(&sent.visibility, |embargo| &embargo.visibility_after_embargo);
    let Some((date, after)) = &found.embargo else { return found.visibility == *in_the_end };
    let latest = embargo.map_or_else(today_everywhere, |embargo| embargo.embargo_release_date);
    *date <= latest && after.as_ref().is_none_or(|after| after == OPEN || after == in_the_end)
}

impl Hyrax {
    /// Brings `is_narrowed` up to date, before `wanted` is sent and hides the signs. `files` are
    /// the work's own.
    pub(super) async fn note_narrowing(
        &self,
        notes: &mut Notes<'_>,
        work: &Work,
        wanted: &Visibility,
        files: &[StoredFile],
    ) -> StepResult<()> {
        let is_closing = wanted.visibility == RESTRICTED;
        let standing = match self.standing(notes, work, files).await {
            Ok(standing) => standing,
            // No page that fails may keep a work from being closed.
            Err(_) if is_closing => {
                notes.is_narrowed = true;
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let Some(standing) = standing else { return Ok(()) };
        // One that staff have set would open it later, too.
        notes.may_have_embargo |= standing.all.iter().flatten().any(|one| one.embargo.is_some());
        let open = Visibility::plain(OPEN);
        if standing.comes_of(if is_closing { &open } else { wanted }) {
            notes.is_narrowed = false;
        } else if notes.visibility.as_ref().is_some_and(|sent| !standing.comes_of(sent)) {
            notes.is_narrowed = true;
        }
        Ok(())
    }

    /// Whether the record's visibility is kept back, since it could open what staff have closed.
    pub(super) async fn leave_closed(
        &self,
        context: &Context,
        notes: &mut Notes<'_>,
        work: &Work,
        record: &Record,
    ) -> StepResult<bool> {
        let wanted = &record.visibility;
        self.note_narrowing(notes, work, wanted, &record.files).await?;
        if !notes.is_narrowed || wanted.visibility == RESTRICTED {
            return Ok(false);
        }
        // Nothing else is sure to satisfy both staff and the source.
        if !wanted.is_public() {
            self.set_visibility(context, notes, work, &Visibility::plain(RESTRICTED)).await?;
        }
        // Validation asks staff to open it, and they may.
        notes.visibility = None;
        notes.may_be_public = true;
        Ok(true)
    }

    /// A new file is as visible as its work, whatever the file sets were that it `replaces`.
    pub(super) async fn refuse_to_reopen(
        &self,
        work: &Work,
        replaces: impl Iterator<Item = &String>,
    ) -> StepResult<()> {
        for id in replaces {
            let of_work = self.access_on_form(work).await?;
            if of_work.as_ref().is_none_or(|found| found.visibility == RESTRICTED) {
                break;
            }
            let of_file = self.access_on_form(&Work::file_set(id)).await?;
            if of_file != of_work && of_file.is_none_or(|found| found.visibility != OPEN) {
                return Err(StepError::permanent(format!(
                    "its file set {id} is closed further than the work in Hyrax, and the file that \
                     replaces it would not be; give it the work's visibility and retry, or set \
                     env.closed to true"
                )));
            }
        }
        Ok(())
    }

    /// `None` where this user may not edit the work, and so can open nothing.
    async fn standing(
        &self,
        notes: &Notes<'_>,
        work: &Work,
        files: &[StoredFile],
    ) -> StepResult<Option<Standing>> {
        let Some(of_work) = self.access_on_form(work).await? else { return Ok(None) };
        let own = Vec::from_iter(notes.files.iter().map(|sent| &sent.file).chain(files));
        let is_own = |label: &String| own.iter().any(|file| is_same_name(label, &file.name));
        let mut standing = Standing { all: vec![Some(of_work)], has_file_of_staff: false };
        let members = self.members(work).await?.unwrap_or_default();
        for id in members.iter().filter(|id| notes.children.binary_search(id).is_err()) {
            let Some(labels) = self.file_set_labels(work, id).await? else { continue };
            standing.has_file_of_staff |= !labels.iter().any(is_own);
            standing.all.push(self.access_on_form(&Work::file_set(id)).await?);
        }
        Ok(Some(standing))
    }
}
