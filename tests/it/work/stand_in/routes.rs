//! Which controller gets a request, and who may reach it. All else answers 404.

use std::collections::HashMap;

use axum::{
    Json,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use serde_json::json;

use super::{Call, EMAIL, PASSWORD, Profile, Session, Site, pages, token};

pub(super) fn redirect(to: &str) -> Response {
    (StatusCode::FOUND, [("location", format!("{to}?locale=en"))]).into_response()
}

/// As Rails shows an exception: public/404.html and its kin, or their JSON.
pub(super) fn error(call: &Call, status: u16) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    let reason = status.canonical_reason().unwrap();
    if call.wants_json {
        return (status, Json(json!({ "status": status.as_u16(), "error": reason })))
            .into_response();
    }
    (status, Html(format!("<h1>{reason}</h1>"))).into_response()
}

impl Site {
    pub(super) fn route(&mut self, call: &mut Call) -> Response {
        let cookie = call.header("cookie").split("; ");
        let session = cookie.filter_map(|pair| pair.strip_prefix("_hyrax_session=")).next();
        let session = session.and_then(|id| self.sessions.get(id)).cloned();
        call.session = session.clone().filter(|session| session.is_signed_in);
        let call = &*call;
        let parts: Vec<&str> = call.path.trim_end_matches(".json")[1..].split('/').collect();
        let is_type = |path| self.profile.key_of(path).is_some();

        // Solr, and the actions `show` and `index`, which also work in read-only mode.
        match (call.method.as_str(), &parts[..]) {
            ("GET", ["solr", "core", "select"]) if self.grants_solr => return self.solr(call),
            // OD2's bot_detection_controller.rb
            ("GET", ["catalog"] | ["concern", "generics" | "images", ..])
                if self.challenges_bots =>
            {
                let to = format!("/challenge?dest={}", call.path);
                return (StatusCode::TEMPORARY_REDIRECT, [("location", to)]).into_response();
            }
            // handle_request_error in Blacklight's app/controllers/concerns/blacklight/catalog.rb
            ("GET", ["catalog"] | ["dashboard", "my", "works"]) if self.solr_fails => {
                return redirect(call.path.trim_end_matches(".json"));
            }
            // The same file
            ("GET", ["catalog"]) if call.wants_json => return self.catalogue(call),
            // app/controllers/hyrax/my_controller.rb
            ("GET", ["dashboard", "my", "works"]) => return self.own_works(call),
            // The same, which offers a feed and has no template for it
            ("GET", ["dashboard", "my", "works.atom"]) => return error(call, 500),
            // app/controllers/hyrax/collections_controller.rb
            ("GET", ["collections", id]) if self.collections.contains(*id) => {
                return Html("<h1>A collection</h1>").into_response();
            }
            // app/controllers/hyrax/downloads_controller.rb
            ("GET", ["downloads", id]) => return self.download(call, id),
            // app/controllers/hyrax/file_sets_controller.rb
            ("GET", ["concern", "file_sets", id]) => return self.show_file_set(call, id),
            // app/controllers/concerns/hyrax/works_controller_behavior.rb
            ("GET", ["concern", path, id]) if is_type(path) && *id != "new" => {
                return self.show_work(call, path, id);
            }
            ("GET", ["collections", _]) => return error(call, 404),
            _ => {}
        }

        // ApplicationController's protect_from_forgery
        let form: HashMap<_, _> = url::form_urlencoded::parse(&call.body).into_owned().collect();
        let given =
            form.get("authenticity_token").map_or(call.header("x-csrf-token"), String::as_str);
        if call.method != "GET" && session.is_none_or(|session| session.csrf != given) {
            return error(call, 422);
        }
        // check_read_only in app/controllers/concerns/hyrax/controller.rb
        if self.is_read_only {
            return redirect("/");
        }
        match (call.method.as_str(), &parts[..]) {
            // Devise's sessions_controller.rb
            ("GET", ["users", "sign_in"]) => {
                let (cookie, session) = self.begin(false);
                ([("set-cookie", cookie)], pages::layout(&session, maud::html! {})).into_response()
            }
            ("POST", ["users", "sign_in"]) => self.sign_in(&form),
            _ if call.session.is_none() => self.deny(call),
            // app/controllers/hyrax/uploads_controller.rb
            ("POST", ["uploads"]) => self.upload(call),
            ("DELETE", ["uploads", id]) => {
                self.uploads[id.parse::<usize>().unwrap()] = None;
                StatusCode::NO_CONTENT.into_response()
            }
            // app/controllers/hyrax/permissions_controller.rb
            ("POST", ["concern", "permissions", id, "copy_access"]) => self.copy_access(call, id),
            // app/controllers/concerns/hyrax/embargoes_controller_behavior.rb
            ("DELETE", ["embargoes", id]) => self.lift_embargo(call, id),
            // app/controllers/hyrax/file_sets_controller.rb
            ("GET", ["concern", "file_sets", id, "edit"]) => match self.file_sets.get(*id) {
                Some(set) => pages::file_set_form(self.profile, call, set).into_response(),
                None => error(call, 404),
            },
            ("PATCH", ["concern", "file_sets", id]) => self.update_file_set(call, id),
            ("DELETE", ["concern", "file_sets", id]) => self.delete_file_set(call, id),
            // app/controllers/concerns/hyrax/works_controller_behavior.rb
            (_, ["concern", path, rest @ ..]) if is_type(path) => self.route_work(call, path, rest),
            _ => error(call, 404),
        }
    }

    fn route_work(&mut self, call: &Call, path: &str, rest: &[&str]) -> Response {
        let work = match (call.method.as_str(), rest) {
            ("GET", ["new"]) | ("POST", []) if !self.user_may_deposit => {
                return if call.wants_json { self.deny(call) } else { redirect("/") };
            }
            ("GET", ["new"]) if call.wants_json => return error(call, 406),
            ("GET", ["new"]) => return pages::form(self, call, path, None).into_response(),
            ("POST", []) => return self.create(call, path),
            (_, [id, ..]) => self.works.get(*id).cloned(),
            _ => None,
        };
        let Some(work) = work else { return error(call, 404) };
        match (call.method.as_str(), rest) {
            // ActiveFedora::ModelMismatch
            _ if work.path != path && self.profile != Profile::Valkyrie => error(call, 500),
            _ if !self.may_edit(&work) => self.deny(call),
            ("GET", [_, "edit"]) => pages::form(self, call, path, Some(&work)).into_response(),
            ("GET", [_, "file_manager"]) => pages::file_manager(call, &work).into_response(),
            ("PATCH", [_]) => self.update(call, work),
            ("DELETE", [_]) => self.delete(call, &work),
            _ => error(call, 404),
        }
    }

    /// The mediated workflow takes the depositor's right to edit.
    pub(super) fn may_edit(&self, work: &super::Work) -> bool {
        self.user_is_manager || !work.awaits_review
    }

    /// deny_access in app/controllers/concerns/hyrax/controller.rb; OD2's application_controller.rb
    pub(super) fn deny(&self, call: &Call) -> Response {
        match (self.profile, call.wants_json, call.session.is_some()) {
            (Profile::Oregon, true, _) => StatusCode::FORBIDDEN.into_response(),
            (Profile::Oregon, false, true) | (_, true, true) => error(call, 403),
            (Profile::Oregon, false, false) | (_, true, false) | (_, false, true) => {
                error(call, 401)
            }
            (_, false, false) => redirect("/users/sign_in"),
        }
    }

    fn sign_in(&mut self, form: &HashMap<String, String>) -> Response {
        // OD2's users/sessions_controller.rb
        if self.profile == Profile::Oregon && form["user[email]"].ends_with("@oregonstate.edu") {
            return redirect("/users/auth/cas");
        }
        if form["user[email]"] != EMAIL || form["user[password]"] != PASSWORD {
            return Html("Invalid Email or password.").into_response();
        }
        ([("set-cookie", self.begin(true).0)], redirect("/dashboard")).into_response()
    }

    fn begin(&mut self, is_signed_in: bool) -> (String, Session) {
        let id = format!("{:x}", fastrand::u128(..));
        let session = Session { csrf: token(), is_signed_in };
        self.sessions.insert(id.clone(), session.clone());
        (format!("_hyrax_session={id}; path=/; HttpOnly"), session)
    }
}
