//! Takes a work out of sight, and looks whether it is.

use stepwell::{Context, StepError, StepResult};

use super::{Hyrax, RESTRICTED, Visibility, notes::Notes, read::unreadable};

impl Hyrax {
    pub(super) async fn close(&self, context: &Context, notes: &mut Notes<'_>) -> StepResult<()> {
        // This site may have had it under another address.
        let elsewhere = sqlx::query_scalar(
            "SELECT max(notes ->> 'work_type') FROM stepwell.works WHERE pid = $1
             AND target LIKE 'Hyrax at %'",
        );
        let work_type = match notes.work_type.clone() {
            None => elsewhere.bind(&notes.entry.pid).fetch_one(context.store()).await?,
            known => known,
        };
        let mut found = None;
        // A database that was lost or restored may have deposited it as any type.
        for work_type in
            work_type.as_deref().map_or_else(|| self.mapping.work_types(), |one| [one].into())
        {
            if found.is_none() {
                found = self.locate(context, notes, work_type, None).await?;
            }
        }
        match found {
            Some(work) => {
                let restricted = Visibility::plain(RESTRICTED);
                self.note_narrowing(notes, &work, &restricted, &[]).await?;
                notes.visibility = None;
                self.set_visibility(context, notes, &work, &restricted).await
            }
            None if notes.create_sent_at.is_none() => notes.keep(),
            None => Err(StepError::temporary(format!(
                "it must be closed, and may be in Hyrax, but no search finds its identifier {}. \
                 If it is there, run \
                 `stepwell works adopt PID ID`; if not, reset it to `recreate`",
                self.mapping.marker_word(&notes.entry.pid)
            ))),
        }
    }

    pub(super) async fn still_open(&self, notes: &mut Notes<'_>) -> StepResult<Vec<String>> {
        let Some(work) = self.known(notes).await? else { return Ok(Vec::new()) };
        let Some(mut members) = self.members(&work).await? else {
            return Ok(vec![unreadable("files")]);
        };
        members.retain(|id| notes.children.binary_search(id).is_err());
        let mut remains = self.open_downloads(&members).await?;
        if self.is_open(&work).await? {
            remains.push("the public can see it".into());
        }

        let files: Vec<_> = notes.files.iter().map(|sent| sent.file.clone()).collect();
        self.file_sets(&work, &members, notes, &files).await?;
        let due = notes.awaited_files().filter(|sent| {
            sent.attached_at.is_some_and(|time| notes.since(time) < self.site.settings.lag)
        });
        remains.extend(due.map(|sent| format!("{} may yet be attached", sent.file.name)));
        Ok(remains)
    }
}
