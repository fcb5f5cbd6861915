//! The requests that change a work. They remember nothing: the steps do that around them.

use chrono::{NaiveDate, TimeDelta};
use reqwest::Method;
use serde_json::{Map, Value, json};
use stepwell::{StepError, StepResult};
use url::Url;

use super::{
    DEFAULT_ADMIN_SET, Hyrax, Record, TRIAL_ADVICE, Visibility,
    mapping::{NESTED, parameter_key},
    notes::Facts,
    offer::DepositForm,
    read::{Work, unreadable},
    reply::Failure,
    texts,
};

pub(super) type Fields = Map<String, Value>;

/// Rails' form for a list of records, with those to take away after those to add.
/// Under Valkyrie, any `_destroy` but "true" adds the record.
pub(super) fn nested<'a>(
    added: impl IntoIterator<Item = &'a String>,
    removed: impl IntoIterator<Item = &'a String>,
) -> Value {
    let entries = added
        .into_iter()
        .map(|id| json!({ "id": id }))
        .chain(removed.into_iter().map(|id| json!({ "id": id, "_destroy": "true" })));
    entries.enumerate().map(|(place, entry)| (place.to_string(), entry)).collect::<Fields>().into()
}

/// The metadata, with what was sent before and has since vanished taken away.
pub(super) fn metadata(record: &Record, form: &DepositForm, sent: &Facts, shown: &Value) -> Fields {
    let mut fields = Fields::new();
    for field in record.attributes.keys().chain(&sent.fields) {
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
    form.shape(&mut fields);
    // The default set has another id on each site, and Hyrax takes it where none is given.
    if record.admin_set_id != DEFAULT_ADMIN_SET {
        fields.insert("admin_set_id".into(), record.admin_set_id.as_str().into());
    }
    if !sent.collections.is_empty() || !record.collection_ids.is_empty() {
        let left = sent.collections.iter().filter(|id| !record.collection_ids.contains(id));
        let changes = nested(&record.collection_ids, left);
        fields.insert("member_of_collections_attributes".into(), changes);
    }
    fields
}

/// All that a new work is created with.
pub(super) fn new_work(record: &Record, form: &DepositForm) -> Fields {
    let mut fields = metadata(record, form, &Facts::default(), &Value::Null);
    fields.extend(as_fields(&record.visibility));
    fields.extend(form.blanks());
    fields
}

pub(super) fn as_fields(visibility: &Visibility) -> Fields {
    json!(visibility).as_object().cloned().unwrap_or_default()
}

/// An embargo that leads to `then`, on a day that is in the future in every time zone.
pub(super) fn brief_embargo(today: NaiveDate, then: &Visibility) -> Visibility {
    Visibility::embargo(today + TimeDelta::days(2), &then.visibility)
}

fn body(work_type: &str, fields: Fields, uploads: Vec<String>) -> Value {
    let mut body = json!({ parameter_key(work_type): fields });
    if !uploads.is_empty() {
        body["uploaded_files"] = uploads.into();
    }
    body
}

impl Hyrax {
    fn create_url(&self, work_type: &str) -> Url {
        self.site.at(&["concern", &format!("{}.json", self.mapping.path_of(work_type))])
    }

    pub(super) fn has_created(&self, work_type: &str) -> bool {
        self.site.has_proven(&format!("POST {}", self.create_url(work_type).path()))
    }

    /// Returns the new work's id.
    pub(super) async fn post(
        &self,
        work_type: &str,
        fields: Fields,
        uploads: Vec<String>,
    ) -> Result<String, Failure> {
        let body = body(work_type, fields, uploads);
        let url = self.create_url(work_type);
        let reply = self.site.send(Method::POST, &url, |request| request.json(&body)).await?;
        let reply = self.site.vital(reply, &format!("create a {work_type}"), TRIAL_ADVICE)?;
        let id = texts(&reply.json().map_err(Failure::in_doubt)?["id"]).pop();
        id.ok_or_else(|| {
            let error = StepError::temporary("Hyrax created it, and gave no id");
            Failure::in_doubt(error.with_output(reply.transcript()))
        })
    }

    pub(super) async fn patch(
        &self,
        work: &Work,
        fields: Fields,
        uploads: Vec<String>,
    ) -> Result<(), Failure> {
        let body = body(&work.work_type, fields, uploads);
        let url = self.json_url(work);
        let reply = self.site.send(Method::PATCH, &url, |request| request.json(&body)).await?;
        // After a change of permissions, it asks whether to pass them on to the files.
        reply.success_or_to(&["/concern/"], &format!("update {}", work.id))
    }

    /// Gives it to the work at once, and to its files in a background job.
    pub(super) async fn send_visibility(&self, work: &Work, wanted: &Visibility) -> StepResult<()> {
        self.patch(work, as_fields(wanted), Vec::new()).await?;
        // With `copy`, the files would keep the groups of a visibility that is the site's own.
        let copy = self.site.at(&["concern", "permissions", &work.id, "copy_access"]);
        let reply = self.site.call(Method::POST, &copy).await?;
        Ok(reply.success_or_to(&["/concern/"], "pass the visibility on to its files")?)
    }

    /// Leaves the work and its files with no embargo, and no more open than `wanted`. A new
    /// visibility would leave the embargoes standing, to open them later. Lifting one gives the
    /// visibility that was to follow it, so each is first made to lead to `wanted`.
    pub(super) async fn end_embargoes(
        &self,
        work: &Work,
        children: &[String],
        wanted: &Visibility,
        today: NaiveDate,
    ) -> StepResult<()> {
        let harmless = as_fields(&brief_embargo(today, wanted));
        self.patch(work, harmless.clone(), Vec::new()).await?;
        self.lift_embargo_of(&work.id).await?;
        let members = self.members(work).await?;
        let members = members.ok_or_else(|| StepError::permanent(unreadable("files")))?;
        let body = json!({ "file_set": harmless });
        for id in members.iter().filter(|id| children.binary_search(id).is_err()) {
            if self.file_set_labels(work, id).await?.is_none() {
                continue;
            }
            let url = self.site.at(&["concern", "file_sets", id]);
            let reply = self.site.send(Method::PATCH, &url, |request| request.json(&body)).await?;
            reply.success_or_to(&["/concern/"], &format!("update the file set {id}"))?;
            self.lift_embargo_of(id).await?;
        }
        Ok(())
    }

    async fn lift_embargo_of(&self, id: &str) -> StepResult<()> {
        let reply = self.site.call(Method::DELETE, &self.site.at(&["embargoes", id])).await?;
        let doing = format!("lift the embargo of {id}");
        Ok(reply.success_or_to(&["/concern/", "/embargoes/"], &doing)?)
    }

    pub(super) async fn delete_file_set(&self, id: &str) -> StepResult<()> {
        let url = self.site.at(&["concern", "file_sets", id]);
        let reply = self.site.call(Method::DELETE, &url).await?;
        if reply.is_absent() {
            return Ok(());
        }
        Ok(reply.success_or_to(&["/concern/"], "delete a file that was replaced")?)
    }

    /// Not as JSON, for which Hyrax names a status that Rails does not know.
    pub(super) async fn delete_work(&self, work_type: &str, id: &str) -> StepResult<()> {
        let reply = self.site.call(Method::DELETE, &self.url_of(work_type, &[id])).await?;
        Ok(reply.success_or_to(&["/dashboard"], &format!("delete {id}"))?)
    }
}
