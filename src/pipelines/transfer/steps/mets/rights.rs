//! A row of `rights.csv` as a PREMIS rights statement.

use uuid::Uuid;

use super::markup::{identifier, premis, premis_if, prose};
use crate::pipelines::transfer::operations::descriptions::{Basis, Rights};

/// The columns that only some bases have an element for.
const OF_SOME: [&str; 5] = ["status", "jurisdiction", "determination_date", "terms", "citation"];

pub(super) fn statement(rights: &Rights, id: Uuid, object: Uuid) -> String {
    let cell = |column| prose(rights.cell(column));
    let dates = |name: &str, start, end| match (cell(start), cell(end)) {
        (start, end) if start.is_empty() && end.is_empty() => start,
        (start, end) => premis(name, premis("startDate", start) + &premis_if("endDate", end)),
    };
    let applicable = |of| dates(&format!("{of}ApplicableDates"), "start_date", "end_date");
    let documents = |of: &str| {
        let [kind, value, role] = ["doc_id_type", "doc_id_value", "doc_id_role"].map(cell);
        if [&kind, &value, &role].iter().all(|text| text.is_empty()) {
            return String::new();
        }
        let name = format!("{of}DocumentationIdentifier");
        let role = premis_if(&format!("{of}DocumentationRole"), role);
        premis(
            &name,
            premis(&format!("{name}Type"), kind) + &premis(&format!("{name}Value"), value) + &role,
        )
    };
    // What has no element under this basis is kept as a note.
    let notes = |of: &str, placed: &[&str]| {
        let left = OF_SOME
            .into_iter()
            .filter(|column| !placed.contains(column) && !rights.cell(column).is_empty());
        let notes = [cell("note")]
            .into_iter()
            .chain(left.map(|column| format!("{column}: {}", cell(column))));
        notes.map(|note| premis_if(&format!("{of}Note"), note)).collect::<String>()
    };

    let (basis, of, parts) = match rights.basis {
        Basis::Copyright => (
            "Copyright",
            "copyright",
            vec![
                premis(
                    "copyrightStatus",
                    Some(cell("status"))
                        .filter(|text| !text.is_empty())
                        .unwrap_or("unknown".into()),
                ),
                premis("copyrightJurisdiction", cell("jurisdiction")),
                premis_if("copyrightStatusDeterminationDate", cell("determination_date")),
                notes("copyright", &["status", "jurisdiction", "determination_date"]),
                documents("copyright"),
                applicable("copyright"),
            ],
        ),
        Basis::License => (
            "License",
            "license",
            vec![
                documents("license"),
                premis_if("licenseTerms", cell("terms")),
                notes("license", &["terms"]),
                applicable("license"),
            ],
        ),
        Basis::Statute => (
            "Statute",
            "statute",
            vec![
                premis("statuteJurisdiction", cell("jurisdiction")),
                premis("statuteCitation", cell("citation")),
                premis_if("statuteInformationDeterminationDate", cell("determination_date")),
                notes("statute", &["jurisdiction", "citation", "determination_date"]),
                documents("statute"),
                applicable("statute"),
            ],
        ),
        Basis::Other(which) => (
            "Other",
            "otherRights",
            vec![
                documents("otherRights"),
                premis("otherRightsBasis", which),
                applicable("otherRights"),
                notes("otherRights", &[]),
            ],
        ),
    };

    let is_restricted = ["Disallow", "Conditional"].contains(&rights.cell("grant_restriction"));
    let term = if is_restricted { "termOfRestriction" } else { "termOfGrant" };
    let grant = premis_if("restriction", cell("grant_restriction"))
        + &dates(term, "grant_start_date", "grant_end_date")
        + &premis_if("rightsGrantedNote", cell("grant_note"));
    let has_grant = !grant.is_empty() || !rights.cell("grant_act").is_empty();
    let parts = [
        identifier("rightsStatement", "UUID", id),
        premis("rightsBasis", basis),
        premis_if(&format!("{of}Information"), parts.concat()),
        if has_grant {
            premis("rightsGranted", premis("act", cell("grant_act")) + &grant)
        } else {
            grant
        },
        identifier("linkingObject", "UUID", object),
    ];
    // Only with the version around it does metsrw know its elements.
    let statement = premis("rightsStatement", parts.concat());
    format!("<premis:rights version=\"3.0\">{statement}</premis:rights>")
}
