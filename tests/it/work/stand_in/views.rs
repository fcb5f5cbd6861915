//! Every request that only reads.

use std::time::Instant;

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response},
};
use maud::html;
use serde_json::{Value, json};

use super::{
    Call, Flavour, Site, Work,
    controllers::{error, redirect},
};

impl Site {
    pub(super) fn show(&self, call: &Call, parts: &[&str], is_signed_in: bool) -> Response {
        let work = |path: &str, id: &str| {
            self.works.get(id.trim_end_matches(".json")).filter(|work| work.path == path)
        };
        match parts {
            ["solr", "core", "select"] if self.flavour == Flavour::Solr => {
                self.solr(&call.query["q"])
            }
            ["catalog.json"] => {
                let hits: Vec<Value> = self
                    .search(call)
                    .filter(|work| !work.awaits_review)
                    .map(|work| json!({ "id": work.id }))
                    .collect();
                Json(json!({ "data": hits, "meta": { "pages": { "total_pages": 1 } } }))
                    .into_response()
            }
            ["downloads", id] => match self.file_sets.get(*id) {
                Some(set) if !is_signed_in && set.visibility != "open" => error(401),
                set => match set
                    .filter(|set| set.filled_from <= Instant::now())
                    .and_then(|set| set.content.as_ref())
                {
                    Some(path) => {
                        let file = tokio::fs::File::from_std(std::fs::File::open(&**path).unwrap());
                        Body::from_stream(tokio_util::io::ReaderStream::with_capacity(
                            file,
                            1 << 20,
                        ))
                        .into_response()
                    }
                    None => error(404),
                },
            },
            ["concern", "file_sets", id] if is_signed_in => {
                match self.file_sets.get(id.trim_end_matches(".json")) {
                    Some(set) => {
                        Json(json!({ "title": [set.label], "label": set.label })).into_response()
                    }
                    None => error(404),
                }
            }
            ["concern", "file_sets", _] => error(401),
            ["concern", path, id] => match work(path, id) {
                Some(work)
                    if is_signed_in || (work.visibility == "open" && !work.awaits_review) =>
                {
                    Json(self.json(work)).into_response()
                }
                Some(_) => error(401),
                None => error(404),
            },
            _ if !is_signed_in => redirect("/users/sign_in?locale=en"),
            ["dashboard", "my", "works.atom"] => {
                let entries = html! {
                    @for work in self.search(call) {
                        entry {
                            id { (self.url) "/concern/" (work.path) "/" (work.id) "?locale=en" }
                        }
                    }
                };
                format!(
                    "<feed xmlns='http://www.w3.org/2005/Atom'><id>feed</id>{}</feed>",
                    entries.0
                )
                .into_response()
            }
            ["concern", path, id, page] if self.flavour != Flavour::Solr => {
                match (work(path, id), *page) {
                    (Some(work), "edit") => edit_page(work).into_response(),
                    (Some(work), "file_manager") => {
                        html! { ul { @for id in &work.members { li data-reorder-id=(id) {} } } }
                            .into_response()
                    }
                    _ => error(404),
                }
            }
            _ => error(404),
        }
    }

    pub(super) fn json(&self, work: &Work) -> Value {
        let mut shown = Value::from(work.fields.clone());
        shown["id"] = json!(work.id);
        shown["version"] = json!("W/1");
        shown["date_uploaded"] = json!("2020-01-01T00:00:00Z");
        if self.flavour == Flavour::Valkyrie {
            let ids = |ids: &[String]| ids.iter().map(|id| json!({ "id": id })).collect::<Value>();
            shown["member_ids"] = ids(&work.members);
            shown["member_of_collection_ids"] = ids(&work.collections);
        }
        shown
    }

    fn indexed(&self) -> impl Iterator<Item = &Work> {
        let now = Instant::now();
        self.works.values().filter(move |work| {
            !self.search_is_blind && work.found_from.is_some_and(|time| time <= now)
        })
    }

    /// Any word in these fields is a hit, and so is one work that has nothing to do with it.
    fn search<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = &'a Work> {
        assert_eq!(call.query["search_field"], "all_fields");
        let words: Vec<&str> = call.query["q"].split(|c: char| !c.is_alphabetic()).collect();
        let has_word = move |work: &Work| {
            work.fields["identifier"]
                .as_array()
                .unwrap()
                .iter()
                .any(|value| words.iter().any(|word| value.as_str().unwrap().contains(word)))
        };
        self.indexed()
            .enumerate()
            .filter(move |(place, work)| *place == 0 || has_word(work))
            .map(|(_, work)| work)
    }

    fn solr(&self, query: &str) -> Response {
        let is_hit = |work: &&Work| match query.split_once(':').unwrap() {
            ("id", id) => id.trim_matches('"') == work.id,
            (field, word) => {
                let mut values = work.fields["identifier"].as_array().unwrap().iter();
                field == "identifier_tesim"
                    && values.any(|value| value.as_str().unwrap().split(' ').any(|one| one == word))
            }
        };
        let document = |work: &Work| {
            let mut document = json!({
                "id": work.id,
                "visibility_ssi": work.visibility,
                "member_ids_ssim": work.members,
                "member_of_collection_ids_ssim": work.collections,
            });
            if let Some((date, after)) = &work.embargo {
                document["embargo_release_date_dtsi"] = json!(format!("{date}T00:00:00Z"));
                document["visibility_after_embargo_ssim"] = json!([after]);
            }
            document
        };
        Json(json!({
            "response": { "docs": self.indexed().filter(is_hit).map(document).collect::<Value>() }
        }))
        .into_response()
    }
}

fn edit_page(work: &Work) -> maud::Markup {
    let collections: Value = work
        .collections
        .iter()
        .map(|id| json!({ "id": id, "label": "A \"collection\"" }))
        .collect();
    let (date, after) = work.embargo.clone().unwrap_or(("2031-01-01".into(), "open".into()));
    html! {
        div data-behavior="collection-relationships" data-members=(collections) {}
        @for choice in ["open", "authenticated", "embargo",
            "restricted"].into_iter().filter(|_| work.embargo.is_none()) {
            input type="radio" name="generic_work[visibility]" value=(choice)
            checked[choice == work.visibility];
        }
        input type="date" name="generic_work[embargo_release_date]" value=(date);
        select name="generic_work[visibility_after_embargo]" {
            option value="other" {} option value=(after) selected {}
        }
    }
}
