//! The kinds of site, and how they differ.

/// Hyrax 3.6.0, 4.0.0 and 5.3.0, and Oregon Digital at 33a98fc, which is built on 5.2.0.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum Profile {
    Hyrax3,
    Hyrax4,
    #[default]
    Hyrax5,
    Valkyrie,
    Oregon,
}

use Profile::*;

/// app/forms/hyrax/forms/work_form.rb and config/metadata/basic_metadata.yaml
const FIELDS: [&str; 17] = [
    "title",
    "alternative_title",
    "creator",
    "contributor",
    "description",
    "abstract",
    "subject",
    "keyword",
    "identifier",
    "date_created",
    "resource_type",
    "rights_statement",
    "license",
    "language",
    "publisher",
    "related_url",
    "source",
];

impl Profile {
    pub const ALL: [Self; 5] = [Hyrax3, Hyrax4, Hyrax5, Valkyrie, Oregon];

    /// The one that `STEPWELL_TEST_HYRAX` names. Without that, a test always gets the same one, and
    /// the tests together get them all.
    pub fn of_this_test() -> Self {
        if let Ok(name) = std::env::var("STEPWELL_TEST_HYRAX") {
            let is_named = |profile: &Self| format!("{profile:?}").eq_ignore_ascii_case(&name);
            return Self::ALL
                .into_iter()
                .find(is_named)
                .expect("STEPWELL_TEST_HYRAX is no profile");
        }
        let sum: usize = std::thread::current().name().unwrap().bytes().map(usize::from).sum();
        Self::ALL[sum % Self::ALL.len()]
    }

    /// app/controllers/hyrax/uploads_controller.rb has them from 5.0.2.
    pub fn takes_chunks(self) -> bool {
        !matches!(self, Hyrax3 | Hyrax4)
    }

    /// app/services/hyrax/admin_set_create_service.rb
    pub fn default_admin_set(self) -> &'static str {
        match self {
            Hyrax3 | Hyrax4 | Oregon => "admin_set/default",
            Hyrax5 => "admin_set_default",
            Valkyrie => "5f0c6f1e-3b1d-4c52-9d0a-7a1c2b9e8d44",
        }
    }

    /// The key of a work type's parameters, by the part of the URL that names it.
    pub(super) fn key_of(self, path: &str) -> Option<&'static str> {
        match (self, path) {
            (_, "images") => Some("image"),
            (Oregon, "generics") => Some("generic"),
            (Oregon, _) => None,
            (_, "generic_works") => Some("generic_work"),
            _ => None,
        }
    }

    pub(super) fn fields(self) -> impl Iterator<Item = &'static str> {
        FIELDS.into_iter()
    }

    /// app/services/hyrax/form_metadata_service.rb; OD2's generic_metadata.rb
    pub(super) fn is_single(self, field: &str) -> bool {
        (field == "rights_statement" && self != Valkyrie)
            || (field == "resource_type" && self == Oregon)
    }

    /// Some of what the form's `select` has, from config/authorities
    pub(super) fn choices(self, field: &str) -> &'static [&'static str] {
        match field {
            "rights_statement" => &[
                "http://rightsstatements.org/vocab/InC/1.0/",
                "http://rightsstatements.org/vocab/CNE/1.0/",
            ],
            "resource_type" if self == Oregon => &["http://purl.org/dc/dcmitype/Image"],
            "resource_type" => &["Article", "Image"],
            _ => &[],
        }
    }

    /// ActiveFedora leaves the others to the browser. OD2's work_behavior.rb
    pub(super) fn required(self) -> &'static [&'static str] {
        match self {
            Valkyrie => &["title", "creator"],
            Oregon => &["title", "resource_type", "rights_statement", "identifier"],
            _ => &["title"],
        }
    }

    /// app/views/hyrax/base/_form_visibility_component.html.erb, which OD2 replaces
    pub(super) fn visibilities(self) -> &'static [&'static str] {
        match self {
            Oregon => &["open", "osu", "uo", "restricted"],
            _ => &["open", "authenticated", "restricted"],
        }
    }
}
