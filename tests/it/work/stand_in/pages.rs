//! The HTML, with the names and attributes that Hyrax's templates give it.

use maud::{DOCTYPE, Markup, html};
use serde_json::{Value, json};

use super::{Call, Profile, Session, Site, Work, repository::FileSet};

/// app/views/layouts/_head_tag_content.html.erb
pub(super) fn layout(session: &Session, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html {
            head { meta name="csrf-token" content=(session.csrf); }
            body {
                form action="/catalog" { input name="q"; }
                (content)
            }
        }
    }
}

fn signed_in(call: &Call, content: Markup) -> Markup {
    layout(call.session.as_ref().unwrap(), content)
}

/// app/views/hyrax/my/works/_list_works.html.erb
pub(super) fn own_works<'a>(call: &Call, works: impl Iterator<Item = &'a Work>) -> Markup {
    let rows = html! {
        @for work in works {
            tr id={ "document_" (work.id) } { td { input id={ "batch_document_" (work.id) }; } }
        }
    };
    signed_in(call, html! { table { tbody { (rows) } } })
}

/// app/views/hyrax/base/_file_manager_member.html.erb
pub(super) fn file_manager(call: &Call, work: &Work) -> Markup {
    signed_in(call, html! { ul { @for id in &work.members { li data-reorder-id=(id) {} } } })
}

/// app/views/hyrax/base/_form.html.erb, for a new work or one to edit
pub(super) fn form(site: &Site, call: &Call, path: &str, work: Option<&Work>) -> Markup {
    let key = site.profile.key_of(path).unwrap();
    let new = Work { visibility: "restricted".into(), ..Work::default() };
    let work = work.unwrap_or(&new);
    let form = html! {
        form {
            // app/views/records/edit_fields
            @for field in site.profile.fields() {
                @let list = if site.profile.is_single(field) { "" } else { "[]" };
                @let name = format!("{key}[{field}]{list}");
                @match site.profile.choices(field) {
                    [] => input name=(name);,
                    choices => select name=(name) {
                        option value="" {}
                        @for choice in choices { option value=(choice) {} }
                    },
                }
            }
            (relationships(site, key, work))
            (visibility(site.profile, key, work))
        }
    };
    signed_in(call, form)
}

/// app/views/hyrax/file_sets/_permission_form.html.erb
pub(super) fn file_set_form(profile: Profile, call: &Call, set: &FileSet) -> Markup {
    let access = Work {
        visibility: set.visibility.clone(),
        embargo: set.embargo.clone(),
        ..Work::default()
    };
    signed_in(call, html! { form { (visibility(profile, "file_set", &access)) } })
}

/// app/views/hyrax/base/_form_relationships.html.erb and _form_member_of_collections.html.erb
fn relationships(site: &Site, key: &str, work: &Work) -> Markup {
    let member = |id| json!({ "id": id, "label": "A \"collection\"" });
    let collections: Value = work.collections.iter().map(member).collect();
    html! {
        select name={ (key) "[admin_set_id]" } {
            @if site.profile == Profile::Oregon { option value="" {} }
            @for id in site.admin_sets() { option value=(id) selected[id == work.admin_set] {} }
        }
        div data-behavior="collection-relationships" data-members=(collections) {
            @match site.profile {
                Profile::Hyrax5 | Profile::Valkyrie => select name="member_of_collection_ids" {},
                _ => input name={ (key) "[member_of_collection_ids]" };,
            }
        }
    }
}

/// app/views/hyrax/base/_form_visibility_component.html.erb and
/// _form_permission_under_embargo.html.erb; app/helpers/hyrax/embargo_helper.rb
fn visibility(profile: Profile, key: &str, work: &Work) -> Markup {
    let is_enforced =
        work.embargo.is_some() && (profile != Profile::Valkyrie || work.visibility == "restricted");
    let tomorrow = chrono::Utc::now().date_naive().succ_opt().unwrap().to_string();
    let (date, after) = work.embargo.clone().unwrap_or((tomorrow, String::new()));
    html! {
        @if is_enforced {
            input type="hidden" name={ (key) "[visibility]" } value="embargo";
        } @else {
            @for choice in profile.visibilities().iter().chain(&["embargo", "lease"]) {
                input type="radio" name={ (key) "[visibility]" } value=(choice)
                    checked[*choice == work.visibility];
            }
        }
        input type="date" name={ (key) "[embargo_release_date]" } value=(date);
        // visibility_options(:loosen) in app/helpers/hyrax/ability_helper.rb
        select name={ (key) "[visibility_after_embargo]" } {
            @for choice in profile.visibilities().iter().filter(|choice| **choice != "restricted") {
                option value=(choice) selected[*choice == after] {}
            }
        }
    }
}
