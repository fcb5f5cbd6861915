//! The actions that change something.

use std::{fs::File, sync::Arc, time::Instant};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Call, Profile, Site, Work,
    repository::{Embargo, Job, is_active},
    routes::{error, redirect},
};

/// Entries in the numeric order of their keys, each as its id and whether it is to be removed.
fn nested(list: &Value) -> Vec<(String, bool)> {
    let mut entries = Vec::from_iter(list.as_object().into_iter().flatten());
    entries.sort_by_key(|(key, _)| key.parse::<usize>().unwrap());
    let change =
        |entry: &Value| (entry["id"].as_str().unwrap().into(), entry["_destroy"] == "true");
    entries.into_iter().map(|(_, entry)| change(entry)).collect()
}

fn apply(list: &mut Vec<String>, changes: Vec<(String, bool)>) {
    for (id, is_removed) in changes {
        if is_removed {
            list.retain(|known| *known != id);
        } else if !list.contains(&id) {
            list.push(id);
        }
    }
}

fn parameters(call: &Call) -> Value {
    assert_eq!(call.header("content-type"), "application/json");
    serde_json::from_slice(&call.body).unwrap()
}

/// Why a work is not saved.
enum Refusal {
    /// A field, and what is wrong with it.
    Invalid(&'static str, &'static str),
    Exception(u16),
}

impl Site {
    fn refuse(&self, call: &Call, refusal: Refusal) -> Response {
        let errors = match refusal {
            Refusal::Exception(status) => return error(call, status),
            Refusal::Invalid(_, message) if self.profile == Profile::Valkyrie => json!(message),
            Refusal::Invalid(field, message) => json!({ field: [message] }),
        };
        (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({ "code": 422, "errors": errors })))
            .into_response()
    }

    pub(super) fn upload(&mut self, call: &Call) -> Response {
        let (name, bytes) = &call.parts["files[]"];
        let given = call.parts.get("id").filter(|_| self.profile.takes_chunks());
        let given = given.map(|(_, id)| std::fs::read_to_string(id).unwrap().parse().unwrap());
        let id = given.unwrap_or(self.uploads.len());
        self.uploads.resize(self.uploads.len().max(id + 1), None);
        let range = call.header("content-range").strip_prefix("bytes ");
        let offset = range.map(|range| range.split('-').next().unwrap().parse().unwrap());
        // At any other offset, the chunk silently replaces the file.
        let fitting = self.uploads[id]
            .take()
            .filter(|(_, path)| Some(path.metadata().unwrap().len()) == offset);
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"._-+".contains(c), "_");
        let fresh = || (name, Arc::new(tempfile::NamedTempFile::new().unwrap().into_temp_path()));
        let (name, path) = self.uploads[id].insert(fitting.unwrap_or_else(fresh));
        let mut stored = File::options().append(true).open(&**path).unwrap();
        std::io::copy(&mut File::open(bytes).unwrap(), &mut stored).unwrap();
        let size = path.metadata().unwrap().len();
        Json(json!({ "files": [{ "id": id, "name": name, "size": size }] })).into_response()
    }

    /// interpret_visibility_actor.rb with hydra-head's embargoable.rb; for Valkyrie,
    /// leaseability_behavior.rb and lib/hyrax/transactions/steps/save.rb
    fn set_access(
        &self,
        given: &Value,
        visibility: &mut String,
        embargo: &mut Option<Embargo>,
    ) -> Result<(), Refusal> {
        let text = |field: &str| given[field].as_str().unwrap().to_owned();
        let is_valkyrie = self.profile == Profile::Valkyrie;
        match given["visibility"].as_str() {
            None => {}
            Some("embargo") => {
                *visibility = text("visibility_during_embargo");
                assert_eq!(visibility, "restricted");
                *embargo = Some((text("embargo_release_date"), text("visibility_after_embargo")));
            }
            Some(plain) if self.profile.visibilities().contains(&plain) => {
                *visibility = plain.into();
                // Only ActiveFedora ends an embargo, and not for the visibility that it has.
                embargo.take_if(|_| !is_valkyrie && plain != "restricted");
            }
            Some(_) => return Err(Refusal::Exception(500)),
        }
        let is_checked = is_valkyrie || given["visibility"] == "embargo";
        if is_checked && embargo.as_ref().is_some_and(|embargo| !is_active(embargo)) {
            return Err(Refusal::Invalid("embargo_release_date", "must use a future date"));
        }
        Ok(())
    }

    /// hydra-editor's form.rb permits a list or one value, and drops the other as silently as an
    /// unknown field. Fedora keeps no order.
    fn set_fields(&self, given: &Value, work: &mut Work) {
        for field in self.profile.fields() {
            let values = match &given[field] {
                Value::Array(values) if !self.profile.is_single(field) => values.clone(),
                one @ Value::String(_)
                    if self.profile.is_single(field) || self.profile == Profile::Valkyrie =>
                {
                    vec![one.clone()]
                }
                _ => continue,
            };
            work.fields[field] = values.into_iter().rev().filter(|value| value != "").collect();
        }
    }

    /// The actors under app/actors/hyrax/actors, or the steps under lib/hyrax/transactions/steps
    fn save(&mut self, call: &Call, mut work: Work) -> Result<Work, Refusal> {
        let is_valkyrie = self.profile == Profile::Valkyrie;
        let body = parameters(call);
        let given = &body[self.profile.key_of(&work.path).unwrap()];
        if let Some(id) = given["admin_set_id"].as_str() {
            work.admin_set = id.into();
        }
        let has_admin_set = self.admin_sets().contains(&work.admin_set);
        if !has_admin_set && !is_valkyrie {
            return Err(Refusal::Exception(500));
        }
        self.set_fields(given, &mut work);
        let mut required = self.profile.required().iter();
        if let Some(field) = required.find(|field| work.fields[**field] == json!([])) {
            return Err(Refusal::Invalid(field, "can't be blank"));
        }
        let asked = given.get("visibility_after_embargo").or(given.get("visibility"));
        if asked.zip(self.fixed_visibility).is_some_and(|(asked, fixed)| asked != fixed) {
            return Err(Refusal::Invalid("visibility", "does not match permission template"));
        }
        self.set_access(given, &mut work.visibility, &mut work.embargo)?;
        let collections = nested(&given["member_of_collections_attributes"]);
        let is_unknown =
            |(id, is_removed): &(_, bool)| !is_removed && !self.collections.contains(id);
        if !is_valkyrie && collections.iter().any(is_unknown) {
            return Err(Refusal::Exception(404));
        }
        apply(&mut work.collections, collections);
        if self.works.contains_key(&work.id) {
            let mut changes = nested(&given["work_members_attributes"]);
            changes.retain(|(id, _)| self.works.contains_key(id));
            if self.drops_a_member && changes.len() > 1 {
                changes.remove(1);
            }
            apply(&mut work.members, changes);
        }
        // OD2's generic_indexer.rb fails on a term that it has no label for, after Fedora's write.
        let is_unlisted = |field| {
            !self.profile.choices(field).iter().any(|choice| work.fields[field][0] == *choice)
        };
        let is_indexed = self.profile != Profile::Oregon
            || !["resource_type", "rights_statement"].into_iter().any(is_unlisted);
        work.found_from.take_if(|_| !is_indexed);
        self.works.insert(work.id.clone(), work.clone());
        if !has_admin_set || !is_indexed {
            return Err(Refusal::Exception(500));
        }
        let access = Some((work.visibility.clone(), work.embargo.clone()))
            .filter(|_| is_valkyrie || given["visibility"].is_string());
        let uploads = body["uploaded_files"].as_array().filter(|_| call.saves_files);
        for upload in uploads.into_iter().flatten() {
            let upload = upload.as_str().unwrap().parse().unwrap();
            let job = Job::Attach { work: work.id.clone(), upload, access: access.clone() };
            if is_valkyrie { self.run(job) } else { self.later(job) }
        }
        Ok(self.works[&work.id].clone())
    }

    pub(super) fn create(&mut self, call: &Call, path: &str) -> Response {
        // OD2's works_controller_behavior.rb calls a method on it.
        let picker =
            &parameters(call)[self.profile.key_of(path).unwrap()]["member_of_collection_ids"];
        if self.profile == Profile::Oregon && picker.is_null() {
            return error(call, 500);
        }
        let work = Work {
            id: self.new_id('w'),
            path: path.into(),
            fields: self.profile.fields().map(|field| (field.into(), json!([]))).collect(),
            admin_set: self.profile.default_admin_set().into(),
            visibility: "restricted".into(),
            awaits_review: self.reviews_deposits,
            found_from: Some(Instant::now() + self.lag),
            ..Work::default()
        };
        match self.save(call, work) {
            Ok(work) => (StatusCode::CREATED, Json(self.json(&work))).into_response(),
            Err(refusal) => self.refuse(call, refusal),
        }
    }

    pub(super) fn update(&mut self, call: &Call, before: Work) -> Response {
        match self.save(call, before.clone()) {
            Ok(work) if self.has_files(&work) && work.visibility != before.visibility => {
                redirect(&format!("/concern/permissions/{}/confirm_access", work.id))
            }
            Ok(work) => Json(self.json(&work)).into_response(),
            Err(refusal) => self.refuse(call, refusal),
        }
    }

    /// For JSON it renders the status `:deleted`, which Rails does not have.
    pub(super) fn delete(&mut self, call: &Call, work: &Work) -> Response {
        self.works.remove(&work.id);
        self.file_sets.retain(|id, _| !work.members.contains(id));
        if call.wants_json { error(call, 500) } else { redirect("/dashboard/my/works") }
    }

    fn has_files(&self, work: &Work) -> bool {
        work.members.iter().any(|id| self.file_sets.contains_key(id))
    }

    pub(super) fn copy_access(&mut self, call: &Call, id: &str) -> Response {
        let Some(work) = self.works.get(id) else { return error(call, 404) };
        let page = format!("/concern/{}/{id}", work.path);
        self.later(Job::CopyVisibility { work: id.into() });
        redirect(&page)
    }

    /// app/actors/hyrax/actors/embargo_actor.rb. Valkyrie lifts even an active one by giving the
    /// visibility that was to follow it.
    pub(super) fn lift_embargo(&mut self, call: &Call, id: &str) -> Response {
        let has_files = self.works.get(id).is_some_and(|work| self.has_files(work));
        let (visibility, embargo) = match (self.works.get_mut(id), self.file_sets.get_mut(id)) {
            (Some(work), _) => (&mut work.visibility, &mut work.embargo),
            (_, Some(file_set)) => (&mut file_set.visibility, &mut file_set.embargo),
            _ => return error(call, 404),
        };
        let is_valkyrie = self.profile == Profile::Valkyrie;
        if let Some((_, after)) = embargo.take().filter(|ended| is_valkyrie || !is_active(ended)) {
            *visibility = after;
        }
        match has_files {
            true => redirect(&format!("/concern/permissions/{id}/confirm")),
            false => redirect(&format!("/embargoes/{id}/edit")),
        }
    }

    pub(super) fn update_file_set(&mut self, call: &Call, id: &str) -> Response {
        let Some(mut file_set) = self.file_sets.remove(id) else { return error(call, 404) };
        let given = &parameters(call)["file_set"];
        let result = self.set_access(given, &mut file_set.visibility, &mut file_set.embargo);
        self.file_sets.insert(id.into(), file_set);
        match result {
            Ok(()) => redirect(&format!("/concern/file_sets/{id}")),
            Err(refusal) => self.refuse(call, refusal),
        }
    }

    pub(super) fn delete_file_set(&mut self, call: &Call, id: &str) -> Response {
        let parent = self.works.values_mut().find(|work| work.members.iter().any(|one| one == id));
        let Some(parent) = parent.filter(|_| self.file_sets.remove(id).is_some()) else {
            return error(call, 404);
        };
        parent.members.retain(|member| member != id);
        redirect(&format!("/concern/{}/{}", parent.path, parent.id))
    }
}
