//! Creating, updating and linking a work. Each first looks at what is there.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Map, Value, json};
use stepwell::{Context, StepError, StepResult};

use super::{
    Deposit, Hyrax, Persisted, Record, StoredFile, Visibility,
    files::Content,
    mapping::{NESTED, parameter_key},
    marker::Marker,
    notes::{Notes, remember},
    read::{Work, unreadable},
    session::Failure,
    texts,
};

const LINKS_AT_ONCE: usize = 200;

/// Rails' form for a list of records, with those to take away after those to add.
/// Under Valkyrie, any `_destroy` but "true" adds the record.
fn nested<'a>(
    added: impl IntoIterator<Item = &'a String>,
    removed: impl IntoIterator<Item = &'a String>,
) -> Value {
    let entries = added
        .into_iter()
        .map(|id| json!({ "id": id }))
        .chain(removed.into_iter().map(|id| json!({ "id": id, "_destroy": "true" })));
    entries
        .enumerate()
        .map(|(place, entry)| (place.to_string(), entry))
        .collect::<Map<_, _>>()
        .into()
}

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

impl Hyrax {
    pub(super) async fn save(
        &self,
        context: &Context,
        deposit: &Deposit,
        notes: &mut Notes<'_>,
    ) -> StepResult<Persisted> {
        let record = &deposit.record;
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
        let record = &deposit.record;
        let files: Vec<&StoredFile> = record.files.iter().collect();
        let uploads = self.uploads_of(context, deposit, &files, notes).await?;
        let marker =
            self.mapping.marker(context.store(), &record.pid, deposit.fingerprint()).await?;
        let mut fields = self.fields(&marker.stamp(record.clone()), notes, &Value::Null);
        fields.extend(as_fields(&record.visibility));
        let url =
            self.site.at(&["concern", &format!("{}.json", self.mapping.path_of(&record.model))]);
        let body = body(&record.model, fields, uploads);

        let before = notes.clone();
        notes.create_sent_at = Some(context.store().now().await?);
        notes.work_type = Some(record.model.clone());
        self.announce(context, notes, record, &marker, &files).await?;
        let sent = self.site.send(Method::POST, &url, |request| request.json(&body)).await;
        let reply =
            match sent.and_then(|reply| reply.success(&format!("create a {}", record.model))) {
                Ok(reply) => reply,
                Err(Failure { error, may_have_happened: true }) => return Err(error),
                Err(Failure { error, .. }) => {
                    **notes = before;
                    return notes.save(context).await.and(Err(error));
                }
            };
        let id = texts(&reply.json()?["id"])
            .pop()
            .ok_or_else(|| StepError::temporary("Hyrax created it, and gave no id"))?;
        notes.entry.repository_id = Some(id);
        notes.create_sent_at = None;
        notes.visibility = Some(record.visibility.clone());
        for file in files.iter() {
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

    /// The metadata, with what was sent before and has since vanished taken away.
    fn fields(&self, record: &Record, notes: &Notes<'_>, shown: &Value) -> Map<String, Value> {
        let mut fields = Map::new();
        for field in record.attributes.keys().chain(&notes.fields) {
            let value = match (field.strip_suffix(NESTED), record.attributes.get(field)) {
                (Some(plain), value) => {
                    let wanted = value.map(texts).unwrap_or_default();
                    nested(&wanted, texts(&shown[plain]).iter().filter(|uri| !wanted.contains(uri)))
                }
                (None, Some(value)) => value.clone(),
                // As Hyrax's own form clears a field.
                (None, None) if shown[field].is_string() => json!(""),
                (None, None) => json!([""]),
            };
            fields.insert(field.clone(), value);
        }
        fields.insert("admin_set_id".into(), record.admin_set_id.as_str().into());
        if !notes.collections.is_empty() || !record.collection_ids.is_empty() {
            let left = notes.collections.iter().filter(|id| !record.collection_ids.contains(id));
            fields.insert(
                "member_of_collections_attributes".into(),
                nested(&record.collection_ids, left),
            );
        }
        fields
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
        let was = notes.visibility.clone();
        // First, so that a new file or description never shows under an older, wider visibility.
        if !record.visibility.is_public() {
            self.set_visibility(context, notes, work, &record.visibility).await?;
        }
        let plan = self.plan(record, notes, work).await?;
        if let Some(waited) = plan.in_doubt {
            notes.save(context).await?;
            return Ok(later(
                waited,
                "Hyrax may be attaching its file; waiting to see whether it arrives",
            ));
        }
        let uploads = self.uploads_of(context, deposit, &plan.attach, notes).await?;
        let before = notes.clone();
        let fields = self.fields(&marker.stamp(record.clone()), notes, &work.json);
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
        let is_as_open = was.as_ref() == Some(&record.visibility);
        for id in plan.delete.iter().chain(plan.superseded.iter().filter(|_| !is_as_open)) {
            self.delete_file_set(id).await?;
        }
        // Last, so that the public never sees what the new version has dropped.
        self.set_visibility(context, notes, work, &record.visibility).await?;
        notes.save(context).await.map(|()| Persisted::Done)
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
        let mut file_sets = self.file_sets(&members, notes, &record.files).await?;
        let mut awaited = Vec::new();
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
            awaited.push(&file.name);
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
                Content::Other => {}
                Content::Of(_) if awaited.contains(&&set.name) => plan.superseded.push(set.id),
                _ => plan.delete.push(set.id),
            }
        }
        Ok(plan)
    }

    async fn patch(
        &self,
        work: &Work,
        fields: Map<String, Value>,
        uploads: Vec<String>,
    ) -> Result<(), Failure> {
        let body = body(&work.work_type, fields, uploads);
        let reply = self
            .site
            .send(Method::PATCH, &self.json_url(work), |request| request.json(&body))
            .await?;
        // After a change of permissions it has succeeded, and asks whether to pass them on to the
        // files.
        if reply.leads_to("/concern/") {
            Ok(())
        } else {
            reply.success(&format!("update {}", work.id)).map(drop)
        }
    }

    /// It is not sent again while it stands, which would undo what staff have closed by hand.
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
        // An embargo may outlast a new visibility, and must then not open the work at its end.
        if ends_embargo && !wanted.is_public() {
            let never = Visibility::embargo(
                (notes.entry.now + chrono::TimeDelta::days(2)).date_naive(),
                &wanted.visibility,
            );
            self.patch(work, as_fields(&never), Vec::new()).await?;
        }
        self.patch(work, as_fields(wanted), Vec::new()).await?;
        let copy = self.site.at(&["concern", "permissions", &work.id, "copy"]);
        let reply = self.site.send(Method::POST, &copy, |request| request).await?;
        // Where that route is missing, validation finds a file that is more public than its work.
        if !reply.leads_to("/concern/") && reply.status != 404 {
            reply.success("pass the visibility on to its files")?;
        }
        notes.visibility = Some(wanted.clone());
        notes.may_be_public = wanted.is_public();
        notes.may_have_embargo = wanted.embargo.is_some();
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
        let changes: Vec<Value> = removals
            .chain(wanted[right..].chunks(LINKS_AT_ONCE).map(|ids| nested(ids, [])))
            .collect();
        for change in changes {
            self.patch(
                &work,
                Map::from_iter([("work_members_attributes".into(), change)]),
                Vec::new(),
            )
            .await?;
        }
        Ok(())
    }

    pub(super) async fn known(&self, notes: &Notes<'_>) -> StepResult<Option<Work>> {
        match notes.work_type.as_ref().zip(notes.entry.repository_id.as_ref()) {
            Some((work_type, id)) => self.work(work_type, id).await,
            None => Ok(None),
        }
    }
}

fn as_fields(visibility: &Visibility) -> Map<String, Value> {
    json!(visibility).as_object().cloned().unwrap_or_default()
}

fn body(work_type: &str, fields: Map<String, Value>, uploads: Vec<String>) -> Value {
    let mut body = json!({ parameter_key(work_type): fields });
    if !uploads.is_empty() {
        body["uploaded_files"] = uploads.into();
    }
    body
}
