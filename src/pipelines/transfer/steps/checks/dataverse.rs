//! A Dataverse dataset: its files, and `metadata/dataset.json`.

use std::path::Path;

use serde_json::Value;
use stepwell::{StepError, StepResult, kit::digest::Algorithm};

use super::{Listing, by_name, names, tree};
use crate::pipelines::transfer::operations::findings::{Claim, Findings};

pub const DATASET: &str = "metadata/dataset.json";
/// What Dataverse adds to a table, after its stem.
const COMPANIONS: [(&str, &str); 6] = [
    (".tab", "derivative"),
    (".RData", "derivative"),
    ("-ddi.xml", "metadata"),
    ("citation-endnote.xml", "metadata"),
    ("citation-ris.ris", "metadata"),
    ("citation-bib.bib", "metadata"),
];

/// The ending of the upload that a table was made from.
fn original_ending(format: &str) -> &'static str {
    let endings = [
        ("csv", ".csv"),
        ("comma", ".csv"),
        ("tab-sep", ".tsv"),
        ("tsv", ".tsv"),
        ("stata", ".dta"),
        ("spss-sav", ".sav"),
        ("spss-por", ".por"),
        ("spreadsheetml", ".xlsx"),
        ("rlang", ".RData"),
    ];
    endings.into_iter().find(|(part, _)| format.contains(part)).map_or(".tab", |(_, ending)| ending)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn faulty(cause: &dyn std::fmt::Display) -> StepError {
    StepError::permanent(format!("{DATASET} {cause}"))
}

/// An export has its files in one of its versions, and the API's answer has that in `data`.
fn version(dataset: &Value) -> &Value {
    let dataset = dataset.get("data").unwrap_or(dataset);
    dataset.get("datasetVersion").or(dataset.get("latestVersion")).unwrap_or(dataset)
}

/// For a transfer of another type. If it has a Dataverse export's list of files, those must match
/// it.
pub(super) fn checksums_alone(root: &Path) -> StepResult<Findings> {
    if !root.join(DATASET).is_file() {
        return Ok(Findings::default());
    }
    let text = encoding_rs::UTF_8.decode(&tree::document(&root.join(DATASET))?).0.into_owned();
    let dataset: Value = match serde_json::from_str(&text) {
        Ok(dataset) => dataset,
        Err(error) if text.contains("\"dataFile\"") => {
            let cause = format!(
                "{DATASET} is not JSON, so its checksums cannot be used: {error}; export it again"
            );
            return Err(StepError::permanent(cause));
        }
        Err(_) => return Ok(Findings::default()),
    };
    let entries = list(&version(&dataset)["files"]);
    if !entries.iter().any(|entry| entry["dataFile"].is_object()) {
        return Ok(Findings::default());
    }
    with_files(Findings::default(), entries, &Listing::of(root)?)
}

pub(super) fn check(root: &Path, listing: &Listing) -> StepResult<Findings> {
    if !root.join(DATASET).is_file() {
        return Err(faulty(
            &"is missing; a Dataverse transfer needs the dataset's JSON export there",
        ));
    }
    let dataset: Value = serde_json::from_str(&tree::text(&root.join(DATASET))?)
        .map_err(|error| faulty(&format!("is not JSON: {error}")))?;
    let version = version(&dataset);
    let cited = |name: &str| {
        list(&version["metadataBlocks"]["citation"]["fields"])
            .iter()
            .find(|field| field["typeName"] == name)
            .map_or(&Value::Null, |field| &field["value"])
    };
    let authors =
        list(cited("author")).iter().map(|author| ("creator", &author["authorName"]["value"]));
    let description = [("title", cited("title")), ("identifier", &dataset["persistentUrl"])]
        .into_iter()
        .chain(authors);
    let description = description
        .filter_map(|(element, value)| Some((element.into(), value.as_str()?.trim().into())));
    let findings = Findings { description: description.collect(), ..Findings::default() };
    let lacks = |element: &str| {
        !findings.description.iter().any(|(given, text)| given == element && !text.is_empty())
    };
    if lacks("title") || lacks("creator") || list(&version["files"]).is_empty() {
        return Err(faulty(
            &"needs a title, an author and files, under datasetVersion or latestVersion",
        ));
    }
    with_files(findings, list(&version["files"]), listing)
}

fn with_files(
    mut findings: Findings,
    entries: &[Value],
    listing: &Listing,
) -> StepResult<Findings> {
    let files = by_name(listing, str::to_owned);
    let mut faults = Vec::new();
    for entry in entries {
        let file = &entry["dataFile"];
        let folder = Path::new(entry["directoryLabel"].as_str().unwrap_or_default());
        let find = |name: &str| {
            let places = [
                folder.join(name),
                name.into(),
                Path::new("objects").join(folder).join(name),
                Path::new("objects").join(name),
            ];
            places.iter().find_map(|place| files.get(&names::comparable(place)).copied())
        };
        let stated = file["checksum"]["type"]
            .as_str()
            .and_then(Algorithm::named)
            .zip(file["checksum"]["value"].as_str());
        let checksums: Vec<_> = file["md5"]
            .as_str()
            .map(|sum| (Algorithm::Md5, sum))
            .into_iter()
            .chain(stated)
            .collect();
        let Some(name) = file["filename"].as_str().filter(|_| !checksums.is_empty()) else {
            return Err(faulty(&"has a file without a dataFile.filename or md5"));
        };
        let table = name.strip_suffix(".tab").zip(file["originalFileFormat"].as_str());
        let uploaded = table.map(|(stem, format)| {
            file["originalFileName"]
                .as_str()
                .map_or(format!("{stem}{}", original_ending(format)), Into::into)
        });
        let uploaded = uploaded.unwrap_or(name.into());
        let missing: std::collections::BTreeSet<_> =
            [name, &uploaded].into_iter().filter(|name| find(name).is_none()).collect();
        faults.extend(missing.into_iter().map(|name| format!("{name:.200} is missing")));
        if let Some(path) = find(&uploaded) {
            // The two fields mostly say the same.
            let distinct: std::collections::BTreeSet<_> = checksums.into_iter().collect();
            findings.claims.extend(
                distinct
                    .into_iter()
                    .map(|(algorithm, sum)| Claim::new(path, algorithm, sum, DATASET)),
            );
        }
        for (ending, purpose) in COMPANIONS {
            let companion = table
                .map(|(stem, _)| format!("{stem}{ending}"))
                .filter(|name| *name != uploaded)
                .and_then(|name| find(&name));
            findings.uses.extend(companion.map(|path| {
                (names::comparable(path.strip_prefix("objects").unwrap_or(path)), purpose.into())
            }));
        }
    }
    tree::refuse(&format!("the files do not match {DATASET}"), &faults).map(|()| findings)
}
