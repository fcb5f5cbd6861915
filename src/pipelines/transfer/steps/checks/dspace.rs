//! DSpace exports: each has a `mets.xml` with the checksums of its bitstreams.

use std::path::Path;

use stepwell::{StepError, StepResult, kit::digest::Algorithm};

use super::{Listing, by_name, names, readable, tree};
use crate::pipelines::transfer::{
    formats::xml::{self, elements},
    operations::{
        findings::{Claim, Findings},
        litter,
    },
};

const XLINK: &str = "http://www.w3.org/1999/xlink";

pub(super) fn check(root: &Path, listing: &Listing) -> StepResult<Findings> {
    let files = by_name(listing, str::to_owned);
    let mut findings = Findings::default();
    let mut faults = Vec::new();
    let manifests: Vec<&Path> = listing
        .files
        .iter()
        .map(|file| &*file.path)
        .filter(|path| path.ends_with("mets.xml"))
        .collect();
    if manifests.is_empty() {
        return Err(StepError::permanent(
            "it holds no DSpace export, which is a zip file with a mets.xml",
        ));
    }
    let described: std::collections::HashSet<_> =
        manifests.iter().flat_map(|path| path.ancestors()).collect();
    let is_export = |folder: &&std::path::PathBuf| {
        folder.components().count() == 1
            && !["metadata", "logs"].iter().any(|own| folder.ends_with(own))
            && !litter::is_hidden(folder.as_os_str())
    };
    faults.extend(
        listing
            .folders
            .iter()
            .filter(is_export)
            .filter(|folder| !described.contains(folder.as_path()))
            .map(|folder| format!("{} has no mets.xml", readable(folder))),
    );
    for manifest in manifests {
        let by = readable(manifest);
        xml::read(root, manifest, |mets| {
            for file in elements(mets, "fileSec").flat_map(|section| elements(section, "file")) {
                let name = elements(file, "FLocat")
                    .find_map(|place| place.attribute((XLINK, "href")))
                    .unwrap_or_default();
                let Some(path) = files.get(&names::comparable(manifest.with_file_name(name)))
                else {
                    faults.push(format!("{by} lists {name:.200?}, which is missing"));
                    continue;
                };
                let Some((algorithm, checksum)) = file
                    .attribute("CHECKSUMTYPE")
                    .and_then(Algorithm::named)
                    .zip(file.attribute("CHECKSUM"))
                else {
                    faults.push(format!("{by} gives no MD5 or SHA checksum for {name:.200}"));
                    continue;
                };
                let claim = Claim::new(path, algorithm, checksum, &by);
                match file.ancestors().find_map(|group| group.attribute("USE")) {
                    Some("TEXT") => findings.uses.push((claim.path.clone(), "text/ocr".into())),
                    Some("LICENSE") => findings.uses.push((claim.path.clone(), "license".into())),
                    _ => {}
                }
                findings.claims.push(claim);
            }
            Ok(())
        })?;
    }
    tree::refuse("the DSpace export is incomplete", &faults).map(|()| findings)
}
