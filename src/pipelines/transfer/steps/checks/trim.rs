//! A TRIM export: `manifest.txt`, which is what Windows' `dir /s` printed, and a folder for each
//! container.

use std::{collections::HashSet, path::Path};

use stepwell::{
    StepError, StepResult,
    kit::{archive::CodePage, digest::Algorithm},
};

use super::{Listing, by_name, names, readable, tree};
use crate::pipelines::transfer::{
    formats::xml::{self, elements},
    operations::{
        findings::{Claim, Findings},
        litter::is_hidden,
    },
};

const MANIFEST: &str = "manifest.txt";
const CONTAINER: &str = "containermetadata.xml";

fn word(text: &str) -> Option<(&str, &str)> {
    text.trim_start().split_once(' ')
}

/// The name on a line of date, time, and size or `<DIR>`, and whether it is a folder's.
fn entry(line: &str) -> Option<(&str, bool)> {
    let (_, rest) =
        word(line).filter(|_| line.starts_with(|first: char| first.is_ascii_digit()))?;
    let (_, rest) = word(rest).filter(|(time, _)| time.contains(':'))?;
    let (size, name) = word(rest).and_then(|(next, after)| {
        if next.starts_with(char::is_alphabetic) { word(after) } else { Some((next, after)) }
    })?;
    Some((name.trim(), size == "<DIR>"))
}

/// Paths from the first folder that it lists.
fn listed(manifest: &str) -> Vec<(String, bool)> {
    let mut top = None;
    let mut folder = String::new();
    let mut entries = Vec::new();
    for line in manifest.lines() {
        if let Some(path) = line.trim().strip_prefix("Directory of ") {
            let inside = path.strip_prefix(*top.get_or_insert(path)).unwrap_or(path);
            folder = inside
                .split('\\')
                .filter(|part| !part.is_empty())
                .map(|part| format!("{part}/"))
                .collect();
        } else if let Some((name, is_folder)) =
            entry(line).filter(|(name, _)| ![".", ".."].contains(name))
        {
            entries.push((format!("{folder}{name}"), is_folder));
        }
    }
    entries
}

pub(super) fn check(
    root: &Path,
    listing: &Listing,
    code_page: Option<CodePage>,
) -> StepResult<Findings> {
    // Windows ignores letter case.
    let files = by_name(listing, str::to_lowercase);
    let folded = |path: &Path| names::comparable(path).to_lowercase();
    let folders: HashSet<String> = listing.folders.iter().map(|path| folded(path)).collect();
    let manifest = files
        .get(MANIFEST)
        .ok_or_else(|| StepError::permanent(format!("a TRIM transfer needs a {MANIFEST}")))?;
    let bytes = tree::document(&root.join(manifest))?;
    // Only a name that cannot be read matters, and that is reported as missing.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let in_code_page =
        code_page.filter(|_| is_malformed).and_then(|code_page| code_page.decode(&bytes));
    let entries = listed(in_code_page.as_deref().unwrap_or(&text));
    if entries.iter().all(|(path, is_folder)| *is_folder || path.eq_ignore_ascii_case(MANIFEST)) {
        return Err(StepError::permanent(format!(
            "{MANIFEST} lists no file; it should be the output of `dir /s`, in English"
        )));
    }
    let is_there = |path: &Path, is_folder| {
        if is_folder { folders.contains(&folded(path)) } else { files.contains_key(&folded(path)) }
    };
    let missing = entries.iter().filter(|(path, is_folder)| !is_there(path.as_ref(), *is_folder));
    let fault = |path: &str| {
        let cause = match path.contains('\u{FFFD}') {
            true => "not UTF-8; name its encoding in [transfer] list_encoding, such as cp850",
            false => "missing",
        };
        format!("{MANIFEST} lists {path:.300}, which is {cause}")
    };
    let mut faults: Vec<String> = missing.map(|(path, _)| fault(path)).collect();

    let mut findings = Findings::default();
    let value = |path: &Path, name| {
        xml::read(root, path, |top| {
            Ok(elements(top, name)
                .find_map(|found| found.text())
                .map(|text| text.trim().to_owned()))
        })
    };
    let is_contained = |path: &&Path| {
        path.components().count() > 1
            && !path.starts_with("metadata")
            && !path.starts_with("logs")
            && !path.iter().any(is_hidden)
    };
    let mut containers = std::collections::BTreeSet::new();
    for path in listing.files.iter().map(|file| &*file.path).filter(is_contained) {
        containers.extend(path.iter().next().map(Path::new));
        if folded(path).ends_with("_metadata.xml")
            || folded(path).ends_with(&format!("/{CONTAINER}"))
        {
            findings.uses.push((names::comparable(path), "metadata".into()));
            continue;
        }
        let beside = format!("{}_Metadata.xml", readable(path.with_extension("")));
        match files.get(&folded(beside.as_ref())).map(|found| value(found, "MD5")).transpose()? {
            Some(Some(checksum)) => {
                findings.claims.push(Claim::new(path, Algorithm::Md5, &checksum, beside))
            }
            Some(None) => faults.push(format!("{beside} has no Document/MD5")),
            None => faults.push(format!("{beside} is missing")),
        }
    }
    for container in containers {
        let Some(path) = files.get(&folded(&container.join(CONTAINER))) else {
            faults.push(format!("{} has no ContainerMetadata.xml", readable(container)));
            continue;
        };
        match value(path, "RetentionSchedule")?.zip(value(path, "DateClosed")?) {
            Some((schedule, closed)) => findings.description.push((
                "rights".into(),
                format!("{}: retention schedule {schedule}, closed {closed}", readable(container)),
            )),
            None => faults
                .push(format!("{} needs a RetentionSchedule and a DateClosed", readable(path))),
        }
    }
    tree::refuse("the TRIM export is incomplete", &faults).map(|()| findings)
}
