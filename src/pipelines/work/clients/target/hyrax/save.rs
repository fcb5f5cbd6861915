//! Creating, updating and linking a work. Each first looks at what is there.

use std::time::Duration;

use stepwell::{Context, StepError, StepResult};

use super::{
    Deposit, Hyrax, Persisted, Record, StoredFile, Visibility,
    files::Content,
    marker::Marker,
    notes::{Notes, remember},
    read::{Work, unreadable},
    reply::Failure,
    write::{Fields, as_fields, brief_embargo, metadata, nested, new_work},
};

const LINKS_AT_ONCE: usize = 200;

/// It looks ever less often.
fn later(waited: Duration, why: &str) -> Persisted {
    Persisted::Later(
        (waited / 2).clamp(Duration::from_secs(1), Duration::from_secs(600)),
        why.into(),
    )
}

/// What an update does about the files.
#[derive(Default)]
struct Plan<'a> {
    attach: Vec<&'a StoredFile>,
    delete: Vec<String>,
    /// Earlier versions of files that have yet to arrive.
    superseded: Vec<String>,
    /// How long ago a file was sent that may or may not be on its way.
    in_doubt: Option<Duration>,
}

impl Plan<'_> {
    /// The file sets that a new file may stand for, under the same name or another.
    fn replaced(&self) -> impl Iterator<Item = &String> {
        self.superseded.iter().chain(&self.delete).filter(|_| !self.attach.is_empty())
    }
}

impl Hyrax {
    pub(super) async fn save(
        &self,
        context: &Context,
        deposit: &Deposit,
        notes: &mut Notes<'_>,
    ) -> StepResult<Persisted> {
        let record = &deposit.record;
        self.refuse_lacking(record).await?;
        let work_type = notes.work_type.clone().unwrap_or(record.model.clone());
        if let Some(work) = self.locate(context, notes, &work_type, Some(deposit)).await? {
            if work_type != record.model {
                return Err(StepError::permanent(format!(
                    "it is a {work_type} in Hyrax, which cannot make it a {}; delete {} there, \
                     and retry",
                    record.model, work.id
                )));
            }
            return self.update(context, deposit, notes, &work).await;
        }
        let marker = self.mapping.marker_word(&record.pid);
        let advice =
            "If it is there, run `stepwell works adopt PID ID`; if it is not, answer create";
        Ok(match (&notes.entry.repository_id, notes.create_sent_at.map(|time| notes.since(time))) {
            (Some(id), _) => Persisted::Unknown(format!(
                "Hyrax no longer shows its work {id}. If that was deleted, answer create"
            )),
            (None, Some(waited)) if waited < self.site.settings.lag => {
                later(waited, "Hyrax may have created it; waiting for its search to show that")
            }
            (None, Some(_)) => Persisted::Unknown(format!(
                "Hyrax may have created it, but no search finds its identifier {marker}. {advice}"
            )),
            (None, None) if !notes.doubted.is_empty() => {
                notes.save(context).await?;
                Persisted::Unknown(format!(
                    "Hyrax has a work {} with its pid and title but other content, and no mark of \
                     its source. \
                     If that is this work, run `stepwell works adopt PID ID`; if it is another \
                     source's, answer create",
                    notes.doubted.join(" and ")
                ))
            }
            (None, None) => self.create(context, deposit, notes).await?,
        })
    }

    async fn create(
        &self,
        context: &Context,
        deposit: &Deposit,
        notes: &mut Notes<'_>,
    ) -> StepResult<Persisted> {
        let work_type = &deposit.record.model;
        let files: Vec<&StoredFile> = deposit.record.files.iter().collect();
        let uploads = self.uploads_of(context, deposit, &files, notes).await?;
        let creation = self.create_with(context, deposit, notes, uploads);
        if !self.has_created(work_type) {
            let mut first = self.first_create.lock().await;
            if !self.has_created(work_type) {
                return first.unless_recent(creation).await;
            }
        }
        creation.await
    }

    async fn create_with(
        &self,
        context: &Context,
        deposit: &Deposit,
        notes: &mut Notes<'_>,
        uploads: Vec<String>,
    ) -> StepResult<Persisted> {
        let record = &deposit.record;
        let files: Vec<&StoredFile> = record.files.iter().collect();
        let marker =
            self.mapping.marker(context.store(), &record.pid, deposit.fingerprint()).await?;
        let form = self.deposit_form(&record.model).await?;
        let fields = new_work(&marker.stamp(record.clone()), &form);

        let before = notes.clone();
        notes.create_sent_at = Some(context.store().now().await?);
        notes.work_type = Some(record.model.clone());
        self.announce(context, notes, record, &marker, &files).await?;
        match self.post(&record.model, fields, uploads).await {
            Ok(id) => notes.entry.repository_id = Some(id),
            Err(Failure { error, may_have_happened: true }) => return Err(error),
            Err(Failure { error, .. }) => {
                **notes = before;
                return notes.save(context).await.and(Err(error));
            }
        }
        notes.unseen_since = notes.create_sent_at.take();
        notes.visibility = Some(record.visibility.clone());
        for file in files {
            notes.sent(file).is_confirmed = true;
        }
        notes.save(context).await.map(|()| Persisted::Done)
    }

    /// Commits what is about to be sent.
    async fn announce(
        &self,
        context: &Context,
        notes: &mut Notes<'_>,
        record: &Record,
        marker: &Marker,
        files: &[&StoredFile],
    ) -> StepResult<()> {
        let now = context.store().now().await?;
        for file in files {
            let sent = notes.sent(file);
            sent.upload = None;
            sent.attached_at = Some(now);
            sent.is_confirmed = false;
            sent.file_set = None;
        }
        notes.marker = Some(marker.to_string());
        remember(&mut notes.fields, record.attributes.keys());
        remember(&mut notes.collections, &record.collection_ids);
        notes.may_be_public |= record.visibility.is_public();
        notes.may_have_embargo |= record.visibility.embargo.is_some();
        context.ensure_held().await?;
        notes.save(context).await
    }

    async fn update(
        &self,
        context: &Context,
        deposit: &Deposit,
        notes: &mut Notes<'_>,
        work: &Work,
    ) -> StepResult<Persisted> {
        let record = &deposit.record;
        let marker = self.marker_for(context, deposit, notes, work).await?;
        let is_as_open = notes.visibility.as_ref() == Some(&record.visibility);
        let sends_visibility =
            !is_as_open && !self.leave_closed(context, notes, work, record).await?;
        // First, so that a new file or description never shows under an older, wider visibility.
        if sends_visibility && !record.visibility.is_public() {
            self.set_visibility(context, notes, work, &record.visibility).await?;
        } else if sends_visibility && notes.may_have_embargo {
            // Valkyrie refuses every update of a work whose embargo has run out.
            let meanwhile = brief_embargo(notes.entry.now.date_naive(), &record.visibility);
            self.set_visibility(context, notes, work, &meanwhile).await?;
        }
        let plan = self.plan(record, notes, work).await?;
        if let Some(waited) = plan.in_doubt {
            notes.save(context).await?;
            return Ok(later(
                waited,
                "Hyrax may be attaching its file; waiting to see whether it arrives",
            ));
        }
        // Where its visibility has changed just now, its files agreed or it is restricted.
        if !sends_visibility && (is_as_open || record.visibility.is_public()) {
            self.refuse_to_reopen(work, plan.replaced()).await?;
        }
        let uploads = self.uploads_of(context, deposit, &plan.attach, notes).await?;
        let before = notes.clone();
        let form = self.deposit_form(&work.work_type).await?;
        let mut fields = metadata(&marker.stamp(record.clone()), &form, notes, &work.json);
        // ActiveFedora gives a new file only the embargo that comes in the same request.
        if !uploads.is_empty() && self.is_still_embargoed(record, work).await? {
            fields.extend(as_fields(&record.visibility));
        }
        self.announce(context, notes, record, &marker, &plan.attach).await?;
        if let Err(Failure { error, may_have_happened }) = self.patch(work, fields, uploads).await {
            if !may_have_happened {
                **notes = before;
                notes.save(context).await?;
            }
            return Err(error);
        }
        for file in &plan.attach {
            notes.sent(file).is_confirmed = true;
        }
        notes.save(context).await?;
        // An earlier version stays until validation has seen its successor, unless more could see
        // it then.
        for id in plan.delete.iter().chain(plan.superseded.iter().filter(|_| !is_as_open)) {
            self.delete_file_set(id).await?;
        }
        // Last, so that the public never sees what the new version has dropped.
        if sends_visibility {
            self.set_visibility(context, notes, work, &record.visibility).await?;
        }
        notes.save(context).await.map(|()| Persisted::Done)
    }

    /// Staff may have changed the embargo, and then theirs stands.
    async fn is_still_embargoed(&self, record: &Record, work: &Work) -> StepResult<bool> {
        let Some(sent) = &record.visibility.embargo else { return Ok(false) };
        let found = self.access(work).await?.and_then(|access| access.embargo);
        Ok(found == Some((sent.embargo_release_date, Some(sent.visibility_after_embargo.clone()))))
    }

    async fn plan<'a>(
        &self,
        record: &'a Record,
        notes: &mut Notes<'_>,
        work: &Work,
    ) -> StepResult<Plan<'a>> {
        let mut plan = Plan::default();
        for file in &record.files {
            _ = notes.sent(file);
        }
        if notes.files.is_empty() {
            return Ok(plan);
        }
        let members =
            self.members(work).await?.ok_or_else(|| StepError::permanent(unreadable("files")))?;
        let mut file_sets = self.file_sets(work, &members, notes, &record.files).await?;
        let mut awaited = Vec::new();
        let mut is_filling = false;
        for file in &record.files {
            let sent = notes.sent(file).clone();
            let waited = sent
                .attached_at
                .map(|time| notes.since(time))
                .filter(|waited| *waited < self.site.settings.lag);
            let mut take = |is_wanted: &dyn Fn(&Content) -> bool| {
                let place = file_sets
                    .iter()
                    .position(|set| set.name == file.name && is_wanted(&set.content));
                place.map(|place| file_sets.remove(place))
            };
            if take(&|content| matches!(content, Content::Of(found) if sent.is(found))).is_some() {
                continue;
            }
            if let Some(set) = take(&|content| matches!(content, Content::Other)) {
                return Err(StepError::permanent(format!(
                    "its file set {} is named {} and holds something that Stepwell did not send; \
                     delete or rename it in Hyrax, and retry",
                    set.id, file.name
                )));
            }
            if let Some(set) = take(&|content| matches!(content, Content::Denied)) {
                return Err(StepError::permanent(format!(
                    "this user may not download its file set {}, and so cannot tell whether that \
                     is {}; give it that right, or finish the work's review, and retry",
                    set.id, file.name
                )));
            }
            awaited.push(&file.name);
            is_filling |= waited.is_some();
            match waited {
                // An empty file set is one that is being filled.
                Some(_) if take(&|content| matches!(content, Content::None)).is_some() => {}
                Some(_) if sent.is_confirmed && sent.file_set.is_none() => {}
                Some(waited) if !sent.is_confirmed => plan.in_doubt = Some(waited),
                _ => plan.attach.push(file),
            }
        }
        // What is left of ours is an earlier version, a second copy, or stayed empty.
        for set in file_sets {
            match set.content {
                Content::Other | Content::Denied => {}
                // Two names may have one label, so it may be for any file that is on its way.
                Content::None if is_filling => {}
                Content::Of(_) if awaited.contains(&&set.name) => plan.superseded.push(set.id),
                _ => plan.delete.push(set.id),
            }
        }
        Ok(plan)
    }

    /// It is not sent again while it stands.
    pub(super) async fn set_visibility(
        &self,
        context: &Context,
        notes: &mut Notes<'_>,
        work: &Work,
        wanted: &Visibility,
    ) -> StepResult<()> {
        if notes.visibility.as_ref() == Some(wanted) {
            return Ok(());
        }
        let ends_embargo = notes.may_have_embargo && wanted.embargo.is_none();
        notes.visibility = None;
        notes.may_be_public |= wanted.is_public();
        notes.may_have_embargo |= wanted.embargo.is_some();
        context.ensure_held().await?;
        notes.save(context).await?;
        if ends_embargo {
            self.end_embargoes(work, &notes.children, wanted, notes.entry.now.date_naive()).await?;
        }
        self.send_visibility(work, wanted).await?;
        notes.visibility = Some(wanted.clone());
        notes.may_be_public = wanted.is_public();
        // A file that is still on its way arrives with the embargo that it was sent with.
        notes.may_have_embargo &= wanted.embargo.is_some() || notes.awaits_a_file();
        notes.save(context).await
    }

    /// Hyrax only appends, so the children from the first that is out of place are taken off and
    /// added again.
    pub(super) async fn order_members(
        &self,
        context: &Context,
        notes: &mut Notes<'_>,
        wanted: &[String],
    ) -> StepResult<()> {
        let work = self.known(notes).await?.ok_or_else(|| {
            StepError::permanent("Hyrax no longer shows it; reset the work to `persist`")
        })?;
        remember(&mut notes.children, wanted);
        notes.save(context).await?;
        let mut present = self
            .members(&work)
            .await?
            .ok_or_else(|| StepError::permanent(unreadable("members")))?;
        present.retain(|id| notes.children.binary_search(id).is_ok());
        let right =
            present.iter().zip(wanted).take_while(|(present, wanted)| present == wanted).count();
        let removals = present[right..].chunks(LINKS_AT_ONCE).map(|ids| nested([], ids));
        let changes: Vec<_> = removals
            .chain(wanted[right..].chunks(LINKS_AT_ONCE).map(|ids| nested(ids, [])))
            .collect();
        for change in changes {
            self.patch(
                &work,
                Fields::from_iter([("work_members_attributes".into(), change)]),
                Vec::new(),
            )
            .await?;
        }
        Ok(())
    }
}
