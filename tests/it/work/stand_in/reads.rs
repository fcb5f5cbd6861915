//! The actions that only show something, and Solr.

use std::time::Instant;

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio_util::io::ReaderStream;

use super::{Call, Profile, Site, Work, pages, repository::is_active, routes::error};

impl Site {
    pub(super) fn show_work(&self, call: &Call, path: &str, id: &str) -> Response {
        // Its breadcrumbs come from Solr.
        let Some(work) = self.works.get(id).filter(|work| work.is_indexed()) else {
            return error(call, 404);
        };
        let is_visitor = call.session.is_none();
        match call.wants_json {
            // OD2's works_controller_behavior.rb. Hyrax itself shows a work under any type.
            _ if work.path != path && self.profile == Profile::Oregon => {
                let to = format!("/concern/{}/{id}", work.path);
                (StatusCode::MOVED_PERMANENTLY, [("location", to)]).into_response()
            }
            _ if is_visitor && work.visibility != "open" => self.deny(call),
            _ if is_visitor && work.awaits_review => {
                (StatusCode::UNAUTHORIZED, "The work is not currently available").into_response()
            }
            // load_curation_concern looks for an alternate id, which a work in Postgres lacks.
            true if self.has_wings_too => error(call, 404),
            true => Json(self.json(work)).into_response(),
            false => Html("<h1>A work</h1>").into_response(),
        }
    }

    /// app/views/hyrax/base/show.json.jbuilder. Only Valkyrie has associations among its fields.
    pub(super) fn json(&self, work: &Work) -> Value {
        let mut shown = Value::from(work.fields.clone());
        shown["id"] = json!(work.id);
        shown["version"] = json!("W/1");
        shown["date_uploaded"] = json!("2020-01-01T00:00:00Z");
        if self.profile == Profile::Oregon {
            shown["resource_type"] = work.fields["resource_type"][0].clone();
        }
        if self.profile == Profile::Valkyrie {
            let ids = |ids: &[String]| ids.iter().map(|id| json!({ "id": id })).collect::<Value>();
            shown["member_ids"] = ids(&work.members);
            shown["member_of_collection_ids"] = ids(&work.collections);
            shown["admin_set_id"] = json!({ "id": work.admin_set });
        }
        shown
    }

    /// app/views/hyrax/file_sets/show.json.jbuilder
    pub(super) fn show_file_set(&self, call: &Call, id: &str) -> Response {
        match self.file_sets.get(id) {
            Some(set) if call.session.is_none() && set.visibility != "open" => self.deny(call),
            Some(set) => {
                Json(json!({ "id": id, "title": [set.label], "label": set.label })).into_response()
            }
            None if !self.works.contains_key(id) => error(call, 404),
            None if self.profile == Profile::Valkyrie => self.deny(call),
            // ActiveFedora::ModelMismatch
            None => error(call, 500),
        }
    }

    pub(super) fn download(&self, call: &Call, id: &str) -> Response {
        let Some(set) = self.file_sets.get(id) else { return error(call, 404) };
        let parent = || self.works.values().find(|work| work.members.iter().any(|one| one == id));
        let is_allowed = match call.session {
            None => set.visibility == "open" && parent().is_none_or(|work| !work.awaits_review),
            Some(_) => self.user_is_manager || parent().is_none_or(|work| self.may_edit(work)),
        };
        // OD2's hyrax_downloads_controller_hack.rb sends a picture that is not in its tree.
        if !is_allowed && self.profile == Profile::Oregon {
            return error(call, 500);
        }
        if !is_allowed {
            return (StatusCode::UNAUTHORIZED, [("content-type", "image/png")], "PNG")
                .into_response();
        }
        let Some(path) = set.content.as_ref().filter(|_| set.filled_from <= Instant::now()) else {
            return error(call, 404);
        };
        let file = tokio::fs::File::from_std(std::fs::File::open(&**path).unwrap());
        Body::from_stream(ReaderStream::with_capacity(file, 1 << 20)).into_response()
    }

    fn indexed(&self) -> impl Iterator<Item = &Work> {
        self.works.values().filter(|work| work.is_indexed())
    }

    fn with_word<'a>(
        &'a self,
        fields: &'a [&str],
        word: &'a str,
    ) -> impl Iterator<Item = &'a Work> {
        self.indexed().filter(|_| !self.search_is_blind).filter(move |work| {
            let mut values =
                fields.iter().flat_map(|field| work.fields[*field].as_array().unwrap());
            values.any(|value| value.as_str().unwrap().contains(word))
        })
    }

    /// The search field `all_fields` in lib/generators/hyrax/templates/catalog_controller.rb
    fn search<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = &'a Work> {
        assert_eq!(call.query["search_field"], "all_fields");
        self.with_word(&["identifier", "description"], &call.query["q"])
    }

    /// Blacklight's app/views/catalog/index.json.jbuilder, at 6.25 and at 7.38
    pub(super) fn catalogue(&self, call: &Call) -> Response {
        let shown = self.search(call).filter(|work| !work.awaits_review);
        let shown = shown.filter(|work| call.session.is_some() || work.visibility == "open");
        let hits: Value = shown.map(|work| json!({ "id": work.id })).collect();
        let pages = json!({ "total_pages": 1 });
        Json(match self.profile {
            Profile::Hyrax3 => json!({ "response": { "docs": hits, "pages": pages } }),
            _ => json!({ "data": hits, "meta": { "pages": pages } }),
        })
        .into_response()
    }

    pub(super) fn own_works(&self, call: &Call) -> Response {
        // OD2's dashboard_authorization.rb
        if call.session.is_none() || (self.profile == Profile::Oregon && !self.user_is_manager) {
            return self.deny(call);
        }
        pages::own_works(call, self.search(call).filter(|work| !work.is_another_users))
            .into_response()
    }

    /// app/indexers/hyrax/work_indexer.rb; Valkyrie's pcdm_object_indexer.rb leaves out an embargo
    /// that has run out.
    pub(super) fn solr(&self, call: &Call) -> Response {
        // app/models/concerns/hyrax/solr_document/ordered_members.rb
        if let Some(id) = call.query["q"].strip_prefix("proxy_in_ssi:") {
            let work = self.works.get(id.trim_matches('"')).filter(|work| !work.members.is_empty());
            let lists = work.map(|work| json!({ "ordered_targets_ssim": work.members }));
            return Json(json!({ "response": { "docs": Vec::from_iter(lists) } })).into_response();
        }
        let hits: Vec<&Work> = match call.query["q"].split_once(':').unwrap() {
            ("id", id) => self.indexed().filter(|work| work.id == id.trim_matches('"')).collect(),
            ("identifier_tesim", word) => self.with_word(&["identifier"], word).collect(),
            _ => Vec::new(),
        };
        let document = |work: &Work| {
            let mut document = json!({
                "id": work.id,
                "visibility_ssi": work.visibility,
                "member_ids_ssim": std::collections::BTreeSet::from_iter(&work.members),
                "member_of_collection_ids_ssim": work.collections,
            });
            let is_indexed = |embargo: &&_| self.profile != Profile::Valkyrie || is_active(embargo);
            if let Some((date, after)) = work.embargo.as_ref().filter(is_indexed) {
                document["embargo_release_date_dtsi"] = json!(format!("{date}T00:00:00Z"));
                document["visibility_after_embargo_ssim"] = json!([after]);
            }
            document
        };
        Json(json!({ "response": { "docs": hits.into_iter().map(document).collect::<Value>() } }))
            .into_response()
    }
}
