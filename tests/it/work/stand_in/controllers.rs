//! Signing in, and every request that changes something.

use std::{collections::HashMap, io::Write, sync::Arc, time::Instant};

use axum::{
    Json,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use serde_json::{Map, Value, json};

use super::{Call, FileSet, Flavour, PASSWORD, Session, Site, Work, token};

pub(super) const FIELDS: [&str; 13] = [
    "title",
    "creator",
    "description",
    "subject",
    "keyword",
    "identifier",
    "date_created",
    "resource_type",
    "rights_statement",
    "license",
    "language",
    "publisher",
    "source",
];
const WORK_TYPES: [(&str, &str); 2] = [("generic_works", "generic_work"), ("images", "image")];

pub(super) fn redirect(to: &str) -> Response {
    (StatusCode::FOUND, [("location", to)]).into_response()
}

pub(super) fn error(status: u16) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    (
        status,
        Json(json!({
            "code": status.as_u16(), "message": status.canonical_reason(), "description": "No."
        })),
    )
        .into_response()
}

/// Entries in the numeric order of their keys, each as its id and whether it is to be removed.
fn nested(list: &Value) -> Vec<(String, bool)> {
    let mut entries: Vec<(usize, &Value)> = list
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, entry)| (key.parse().unwrap(), entry))
        .collect();
    entries.sort_by_key(|(place, _)| *place);
    entries
        .into_iter()
        .map(|(_, entry)| (entry["id"].as_str().unwrap().into(), entry["_destroy"] == "true"))
        .collect()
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

impl Site {
    pub(super) fn route(&mut self, call: &Call) -> Response {
        let header = |name| call.headers.get(name).map_or("", |value| value.to_str().unwrap());
        let cookie =
            header("cookie").split("; ").find_map(|pair| pair.strip_prefix("_hyrax_session="));
        let session = cookie.and_then(|id| self.sessions.get(id));
        let is_signed_in = session.is_some_and(|session| session.is_signed_in);
        let page = |csrf: &str| {
            Html(format!("<!DOCTYPE html><html><head><meta content='{csrf}' name=csrf-token>"))
        };
        let parts: Vec<&str> = call.path[1..].split('/').collect();
        if call.method == "GET" {
            return match (&parts[..], session) {
                (["users", "sign_in"], _) => {
                    let (cookie, csrf) = self.begin(false);
                    ([("set-cookie", cookie)], page(&csrf)).into_response()
                }
                (["dashboard"], Some(session)) if is_signed_in => {
                    page(&session.csrf).into_response()
                }
                _ => self.show(call, &parts, is_signed_in),
            };
        }
        let form: HashMap<_, _> = url::form_urlencoded::parse(&call.body).into_owned().collect();
        let given = form.get("authenticity_token").map_or(header("x-csrf-token"), String::as_str);
        if session.is_none() && call.path.ends_with(".json") {
            return error(401);
        } else if session.is_none_or(|session| session.csrf != given) {
            return (
                StatusCode::UNPROCESSABLE_ENTITY,
                Html("<h1>The change you wanted was rejected</h1>"),
            )
                .into_response();
        }
        match (call.method.as_str(), &parts[..]) {
            ("POST", ["users", "sign_in"])
                if form["user[email]"] == "migrator@example.org"
                    && form["user[password]"] == PASSWORD =>
            {
                ([("set-cookie", self.begin(true).0)], redirect("/dashboard?locale=en"))
                    .into_response()
            }
            ("POST", ["users", "sign_in"]) => page(given).into_response(),
            _ if !is_signed_in => error(401),
            _ if self.is_read_only => redirect("/?locale=en"),
            ("POST", ["uploads.json"]) => self.upload(call, header("content-range")),
            ("DELETE", ["uploads", id]) => {
                self.uploads[id.parse::<usize>().unwrap()] = None;
                StatusCode::NO_CONTENT.into_response()
            }
            ("POST", ["concern", "permissions", id, "copy"]) => {
                let work = &self.works[*id];
                self.file_sets
                    .iter_mut()
                    .filter(|(id, _)| work.members.contains(id))
                    .for_each(|(_, set)| set.visibility = work.visibility.clone());
                redirect(&format!("/concern/{}/{id}", work.path))
            }
            ("DELETE", ["concern", "file_sets", id]) if self.file_sets.remove(*id).is_some() => {
                self.works.values_mut().for_each(|work| work.members.retain(|member| member != id));
                redirect("/concern/generic_works/parent")
            }
            ("POST", ["concern", path]) => self.save(call, path.trim_end_matches(".json"), None),
            ("PATCH", ["concern", path, id]) => {
                self.save(call, path, Some(id.trim_end_matches(".json")))
            }
            _ => error(404),
        }
    }

    fn begin(&mut self, is_signed_in: bool) -> (String, String) {
        let id = format!("{:x}", fastrand::u128(..));
        let csrf = token();
        self.sessions.insert(id.clone(), Session { csrf: csrf.clone(), is_signed_in });
        (format!("_hyrax_session={id}; path=/; HttpOnly"), csrf)
    }

    fn upload(&mut self, call: &Call, range: &str) -> Response {
        let (name, bytes) = &call.parts["files[]"];
        let id = call
            .parts
            .get("id")
            .map_or(self.uploads.len(), |(_, id)| str::from_utf8(id).unwrap().parse().unwrap());
        self.uploads.resize(self.uploads.len().max(id + 1), None);
        let offset = range
            .strip_prefix("bytes ")
            .map(|range| range.split('-').next().unwrap().parse::<u64>().unwrap());
        // At any other offset, the chunk silently replaces the file.
        let fitting = self.uploads[id]
            .take()
            .filter(|(_, path)| Some(path.metadata().unwrap().len()) == offset);
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"._-+".contains(c), "_");
        let (name, path) = self.uploads[id].insert(fitting.unwrap_or_else(|| {
            (name, Arc::new(tempfile::NamedTempFile::new().unwrap().into_temp_path()))
        }));
        std::fs::File::options().append(true).open(&**path).unwrap().write_all(bytes).unwrap();
        Json(json!({
            "files": [
                {
                    "id": id,
                    "name": name,
                    "size": path.metadata().unwrap().len(),
                    "deleteUrl": format!("/uploads/{id}")
                }
            ]
        }))
        .into_response()
    }

    fn save(&mut self, call: &Call, path: &str, id: Option<&str>) -> Response {
        let Some((_, key)) = WORK_TYPES.into_iter().find(|(known, _)| *known == path) else {
            return error(404);
        };
        assert_eq!(call.headers["content-type"], "application/json");
        let body: Value = serde_json::from_slice(&call.body).unwrap();
        let given = &body[key];
        let fresh = Work {
            id: format!("w{:08x}", fastrand::u32(..)),
            path: path.into(),
            fields: FIELDS
                .map(|field| (field.into(), json!([])))
                .into_iter()
                .collect::<Map<_, _>>(),
            visibility: "restricted".into(),
            awaits_review: self.reviews_deposits,
            found_from: Some(Instant::now() + self.lag),
            ..Work::default()
        };
        let Some(mut work) = id
            .map_or(Some(fresh), |id| self.works.get(id).filter(|work| work.path == path).cloned())
        else {
            return error(404);
        };
        let visibility_before = work.visibility.clone();
        // A value that is no list is dropped as silently as an unknown field, and the order is not
        // kept.
        for (field, values) in
            FIELDS.into_iter().filter_map(|field| Some((field, given[field].as_array()?)))
        {
            work.fields[field] =
                values.iter().rev().filter(|value| *value != "").cloned().collect();
        }
        work.fields.extend(given.get("admin_set_id").map(|id| ("admin_set_id".into(), id.clone())));
        let text = |field: &str| given[field].as_str().unwrap().to_owned();
        match given["visibility"].as_str() {
            None => {}
            Some("embargo") => {
                (work.visibility, work.embargo) = (
                    text("visibility_during_embargo"),
                    Some((text("embargo_release_date"), text("visibility_after_embargo"))),
                )
            }
            Some(plain @ ("open" | "authenticated" | "restricted")) => {
                (work.visibility, work.embargo) = (plain.into(), None)
            }
            Some(_) => return error(500),
        }
        apply(&mut work.collections, nested(&given["member_of_collections_attributes"]));
        if id.is_some() {
            let mut changes = nested(&given["work_members_attributes"]);
            changes.retain(|(id, _)| self.works.contains_key(id));
            if self.drops_a_member && changes.len() > 1 {
                changes.remove(1);
            }
            apply(&mut work.members, changes);
        }
        if let Some(field) =
            ["title", "creator"].into_iter().find(|field| work.fields[*field] == json!([]))
        {
            let errors = if self.flavour == Flavour::Valkyrie {
                json!("can't be blank")
            } else {
                json!({ field: ["can't be blank"] })
            };
            return (
                StatusCode::UNPROCESSABLE_ENTITY,
                Json(json!({ "code": 422, "errors": errors })),
            )
                .into_response();
        }
        for upload in
            body["uploaded_files"].as_array().into_iter().flatten().filter(|_| call.saves_files)
        {
            self.jobs.push((
                Instant::now() + self.lag,
                work.id.clone(),
                upload.as_str().unwrap().parse().unwrap(),
            ));
        }
        let has_files = work.members.iter().any(|id| self.file_sets.contains_key(id));
        self.works.insert(work.id.clone(), work.clone());
        match id {
            None => (
                StatusCode::CREATED,
                [("location", format!("/concern/{path}/{}", work.id))],
                Json(self.json(&work)),
            )
                .into_response(),
            Some(id) if has_files && work.visibility != visibility_before => {
                redirect(&format!("/concern/permissions/{id}/confirm"))
            }
            Some(_) => Json(self.json(&work)).into_response(),
        }
    }

    /// A file set appears late, and its content later still.
    pub(super) fn run_jobs(&mut self) {
        for (due, work, upload) in self.jobs.extract_if(.., |(due, ..)| *due <= Instant::now()) {
            let (Some(work), Some((label, path))) =
                (self.works.get_mut(&work), self.uploads[upload].clone())
            else {
                continue;
            };
            let id = format!("f{:08x}", fastrand::u32(..));
            let content = (!self.loses_files).then_some(path);
            self.file_sets.insert(
                id.clone(),
                FileSet {
                    label,
                    visibility: work.visibility.clone(),
                    content,
                    filled_from: due + self.lag,
                },
            );
            work.members.push(id);
        }
    }
}
