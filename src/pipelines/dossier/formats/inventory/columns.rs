//! The inventory's columns, and the ways that people head them.

use unicode_normalization::UnicodeNormalization;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Column {
    Id,
    Name,
    Judgement,
    Grounds,
    Matter,
    Context,
    Date,
    Family,
    Thread,
    SourceType,
    Cases,
    Suspended,
    Links,
    Remark,
    RefersTo,
}

/// What counts of a heading: its letters and digits, less any number in front.
pub(super) fn letters(heading: &str) -> String {
    heading
        .nfkc()
        .flat_map(char::to_lowercase)
        .filter(|c| c.is_alphanumeric())
        .skip_while(char::is_ascii_digit)
        .collect()
}

impl Column {
    pub const REQUIRED: [(Self, &str); 4] = [
        (Self::Id, "ID"),
        (Self::Name, "Document"),
        (Self::Judgement, "Beoordeling"),
        (Self::Grounds, "Beoordelingsgrond"),
    ];

    /// Whether it says if a document is public.
    pub fn decides(self) -> bool {
        matches!(self, Self::Judgement | Self::Suspended)
    }

    pub fn headed(heading: &str) -> Option<Self> {
        Some(match &*letters(heading) {
            "id" => Self::Id,
            "document" | "documentid" | "documentnr" | "omschrijving" | "name" => Self::Name,
            "nr" if heading.ends_with('.') => Self::Name,
            "beoordeling" | "openbaarmaking" => Self::Judgement,
            "beoordelingsgrond"
            | "grond"
            | "tagmulti006"
            | "beoordelingsgrondgescheiden"
            | "codeentries" => Self::Grounds,
            "matter" | "mattermarjoleinnummer" => Self::Matter,
            "publicatiecontext" | "publicationcontext" => Self::Context,
            "date" | "datum" | "datumutc" => Self::Date,
            "family" | "familie" | "familyid" => Self::Family,
            "threadid" | "emailthreadid" | "emailthread" => Self::Thread,
            "filetype" => Self::SourceType,
            "zaaknr" | "casenr" | "zaak" | "case" | "zaaknummer" => Self::Cases,
            "publiekelinktag" | "publiekelink" | "publicatielink" | "publiekelinkgescheiden" => {
                Self::Links
            }
            "toelichting" | "opmerking" => Self::Remark,
            "gerelateerdid" => Self::RefersTo,
            // Passed over as unknown, `Opgeschort (ja/nee)` would publish its documents.
            other
                if other == "tag015"
                    || ["opgeschort", "opschort", "suspen"]
                        .iter()
                        .any(|start| other.starts_with(start)) =>
            {
                Self::Suspended
            }
            _ => return None,
        })
    }
}
