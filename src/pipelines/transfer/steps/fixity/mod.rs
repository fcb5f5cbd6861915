//! Checks the files against the checksums that came with them.

mod content;
mod documents;
mod evidence;
mod files;
mod lines;
pub mod lists;
mod naming;
mod parsed;
mod resemblance;
mod tables;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::{Deserialize, Serialize};
use stepwell::{Next, StepResult, kit::digest::Algorithm, text::counted};

use crate::pipelines::transfer::{
    formats::{
        layout::{FIXITY_RECORD, UNUSED_LISTS_RECORD},
        tree,
    },
    machines::skipped,
    operations::{
        findings::Findings,
        inventory::{self, Sum},
        workspace::Workspace,
    },
};
use files::{File, Files, Found};

#[derive(Serialize, Deserialize)]
pub(crate) struct ChecksumResult {
    pub detail: String,
    pub fault: Option<String>,
}

/// A checksum that one of the [`Files`] must have.
struct Expectation {
    place: usize,
    algorithm: Algorithm,
    checksum: String,
    /// The file that says so.
    by: String,
    /// Only its length speaks for the algorithm, and others have the same.
    is_presumed: bool,
}

/// What all the lists and descriptions come to.
#[derive(Default)]
struct Demands {
    expectations: Vec<Expectation>,
    faults: Vec<String>,
    remarks: Vec<String>,
}

impl Demands {
    fn add_claims(&mut self, findings: &Findings, files: &Files) {
        for claim in &findings.claims {
            let found = ["objects", ""]
                .iter()
                .find_map(|folder| files.at(&Path::new(folder).join(&claim.path)));
            match found {
                Some(Found::File(place)) => self.expectations.push(Expectation {
                    place,
                    algorithm: claim.algorithm,
                    checksum: claim.checksum.clone(),
                    by: claim.by.clone(),
                    is_presumed: false,
                }),
                _ => self
                    .faults
                    .push(format!("{} lists {:.300}, which has gone", claim.by, claim.path)),
            }
        }
    }
}

pub(crate) fn verify(work: &Workspace) -> StepResult {
    let findings = work.findings()?;
    let files = Files::of(work)?;
    let mut demands = Demands::default();
    demands.add_claims(&findings, &files);
    lists::add_all(work, &findings, &files, &mut demands)?;
    let Demands { expectations, mut faults, remarks } = demands;
    work.save(UNUSED_LISTS_RECORD, &remarks)?;
    if expectations.is_empty() && faults.is_empty() {
        tree::remove(&work.record(FIXITY_RECORD))?;
        return skipped();
    }

    work.report("reading the objects")?;
    let mut expected: Vec<_> = files.all.iter().map(|file| (file, Vec::new())).collect();
    for expectation in expectations.iter() {
        expected[expectation.place].1.push(expectation);
    }
    let mut judged = tree::each(&expected, |(file, expectations)| judge(work, file, expectations))?;
    faults.extend(mismatches(&expected, &judged));
    tree::refuse("checksums do not match", &faults)?;

    // A file may have been mended since its checksum was taken, and the METS must describe what was
    // verified.
    let earlier = work.learnt::<Sum>(inventory::CHECKSUMS, "checksums")?.values;
    judged.truncate(files.object_count);
    let (sums, checksum_results): (Vec<_>, Vec<_>) = judged
        .into_iter()
        .zip(earlier)
        .map(|((fresh, checksum_results), earlier)| (fresh.unwrap_or(earlier), checksum_results))
        .unzip();
    let bytes: u64 = sums.iter().map(|sum| sum.size).sum();
    work.learn(inventory::CHECKSUMS, sums)?;
    work.learn(FIXITY_RECORD, checksum_results)?;
    let output =
        format!("Compared {}.\n{}", counted(expectations.len(), "checksum"), remarks.join("\n"));
    Ok(Next::go().set("bytes", bytes).with_output(output.trim_end()))
}

/// What the results hold against the files. A list that names no algorithm and fits no
/// file is itself in doubt.
fn mismatches(
    expected: &[(&File, Vec<&Expectation>)],
    judged: &[(Option<Sum>, Vec<ChecksumResult>)],
) -> Vec<String> {
    let mut by_list = BTreeMap::<&str, Vec<_>>::new();
    for ((file, expectations), (_, checksum_results)) in expected.iter().zip(judged) {
        for (expectation, checksum_result) in expectations.iter().zip(checksum_results) {
            by_list.entry(&expectation.by).or_default().push((file, expectation, checksum_result));
        }
    }
    let mut faults = Vec::new();
    for (list, all) in by_list {
        if all.iter().all(|(_, expectation, checksum_result)| {
            expectation.is_presumed && checksum_result.fault.is_some()
        }) && let Some((file, ..)) = all.first()
        {
            faults.push(format!(
                "{list} cannot be used as a list of checksums: it names no algorithm, \
                 and as SHA-2 it fits no file; \
                 if it is of BLAKE2, BLAKE3 or SHA-3, replace it with the output of sha256sum, \
                 or name it in {}; \
                 if not, the content of {} is damaged, as is all else that it lists",
                lists::UNVERIFIED,
                file.name()
            ));
        } else {
            faults.extend(
                all.iter().filter_map(|(.., checksum_result)| checksum_result.fault.clone()),
            );
        }
    }
    faults
}

/// Reads the file once, if anything is expected of it.
fn judge(
    work: &Workspace,
    file: &File,
    expectations: &[&Expectation],
) -> StepResult<(Option<Sum>, Vec<ChecksumResult>)> {
    if expectations.is_empty() {
        return Ok((None, Vec::new()));
    }
    let algorithms: BTreeSet<_> =
        expectations.iter().map(|one| one.algorithm).chain([Algorithm::Sha256]).collect();
    let found = tree::checksums(&file.path, algorithms, work.cancel())?;
    let checksum_result = |Expectation { algorithm, checksum, by, .. }: &&Expectation| {
        let found = &found[algorithm];
        let fault = || {
            format!("the {algorithm} of {} is {found}, but {by} says {checksum:.128}", file.name())
        };
        ChecksumResult {
            detail: format!("{algorithm}, against {by}"),
            fault: (found != checksum).then(fault),
        }
    };
    let sum = Sum {
        size: fs_err::metadata(&file.path)?.len(),
        sha256: found[&Algorithm::Sha256].clone(),
    };
    Ok((Some(sum), expectations.iter().map(checksum_result).collect()))
}
