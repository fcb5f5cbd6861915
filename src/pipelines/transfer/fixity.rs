//! Checks the objects against the checksums that came with them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use serde::{Deserialize, Serialize};
use stepwell::{Next, StepResult, cli::counted, kit::digest::Algorithm};

use super::{
    Workspace,
    checks::{self, Claim, Findings},
    inventory::{self, Sum},
    names::{self, readable},
    tree,
};

pub(super) const RECORD: &str = "fixity";

#[derive(Serialize, Deserialize)]
pub(super) struct Verdict {
    pub detail: String,
    pub fault: Option<String>,
}

/// The checksum and the name on a line as `sha256sum` and its kin write it.
fn parsed(line: &[u8], algorithm: Algorithm) -> Option<(&str, Vec<u8>)> {
    let (is_escaped, line) = line.strip_prefix(b"\\").map_or((false, line), |rest| (true, rest));
    let (checksum, rest) = line.split_at_checked(algorithm.hex_length())?;
    let rest = rest.strip_prefix(b" ").or(rest.strip_prefix(b"\t"))?;
    let mut bytes = rest.strip_prefix(b" ").or(rest.strip_prefix(b"*")).unwrap_or(rest).iter().copied();
    let mut name = Vec::new();
    while let Some(byte) = bytes.next() {
        name.push(match (is_escaped && byte == b'\\').then(|| bytes.next()) {
            None => byte,
            Some(Some(b'n')) => b'\n',
            Some(Some(b'r')) => b'\r',
            Some(other) => other?,
        });
    }
    Some((str::from_utf8(checksum).ok().filter(|text| text.bytes().all(|digit| digit.is_ascii_hexdigit()))?, name))
}

/// The claims of each `metadata/checksum.*`, which must cover every object.
fn of_checksum_files(
    work: &Workspace,
    known: &HashMap<String, usize>,
    faults: &mut Vec<String>,
) -> StepResult<Vec<Claim>> {
    let (mut claims, removed) = (Vec::new(), work.removals()?);
    for path in tree::entries(&work.structured()?.join("metadata"))? {
        let by = format!("metadata/{}", readable(path.file_name().unwrap_or_default()));
        let Some(algorithm) = by.to_lowercase().strip_prefix("metadata/checksum.").and_then(Algorithm::named) else {
            continue;
        };
        // Names stay bytes, unless the file says how it is encoded.
        let bytes = fs_err::read(&path)?;
        let bytes = if encoding_rs::Encoding::for_bom(&bytes).is_some() {
            encoding_rs::UTF_8.decode(&bytes).0.as_bytes().into()
        } else {
            bytes
        };
        let mut covered = HashSet::new();
        for (number, line) in bytes
            .split(|byte| *byte == b'\n')
            .enumerate()
            .filter(|(_, line)| !line.trim_ascii().is_empty() && line[0] != b'#')
        {
            let Some((checksum, name)) = parsed(line.strip_suffix(b"\r").unwrap_or(line).trim_ascii_start(), algorithm)
            else {
                faults.push(format!(
                    "{by}, line {}: it should be a {algorithm} checksum, two spaces and a path",
                    number + 1
                ));
                continue;
            };
            let (exact, name) = (readable(OsStr::from_bytes(&name)), names::comparable(OsStr::from_bytes(&name)));
            let spellings = [exact, name.clone(), name.replace('\\', "/")];
            let spellings = || {
                spellings
                    .iter()
                    .flat_map(|name| {
                        ["", "./", "objects/", "./objects/", "../objects/"].map(|start| name.strip_prefix(start))
                    })
                    .flatten()
            };
            match spellings().find(|name| known.contains_key(*name)) {
                Some(name) => {
                    covered.insert(known[name]);
                    claims.push(Claim { path: name.into(), ..Claim::new(Path::new(""), algorithm, checksum, &by) });
                }
                None if spellings()
                    .any(|name| removed.contains_key(name) || removed.contains_key(&format!("objects/{name}"))) => {}
                None => faults.push(format!("{by} lists {name:.300}, which is not in objects/")),
            }
        }
        let is_ours = |name: &str| work.env.kind == super::kind::Kind::Maildir && name.starts_with("attachments/");
        let unlisted: BTreeMap<_, _> = known
            .iter()
            .filter(|(name, place)| !covered.contains(*place) && !is_ours(name))
            .map(|(name, place)| (place, name))
            .collect();
        faults.extend(unlisted.into_values().map(|name| format!("{by} has no line for {name}")));
    }
    Ok(claims)
}

pub(super) fn verify(work: &Workspace) -> StepResult {
    let content = work.structured()?;
    let mut claims = work.load::<Findings>(checks::RECORD)?.unwrap_or_default().claims;
    let is_checksum_file =
        |path: &std::path::PathBuf| path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("checksum"));
    let has_files = !work.env.kind.is_bag() && tree::entries(&content.join("metadata"))?.iter().any(is_checksum_file);
    if claims.is_empty() && !has_files {
        tree::remove(&work.record(RECORD))?;
        return super::skipped();
    }
    work.report("reading the objects")?;
    let (objects, mut sums) = (work.objects()?.values, work.learnt::<Sum>(inventory::CHECKSUMS, "checksums")?.values);
    // The exact spelling comes last and wins, since two files may differ only in how an accent is written.
    let spelled = |spell: fn(&Path) -> String| {
        objects.iter().zip(0..).map(move |(object, place)| (spell(&object.original), place))
    };
    let known = spelled(|name| names::comparable(name)).chain(spelled(|name| readable(name))).collect();
    let mut faults = Vec::new();
    if has_files {
        claims.extend(of_checksum_files(work, &known, &mut faults)?);
    }
    let mut claimed: Vec<_> = objects.iter().map(|object| (object, Vec::new())).collect();
    for claim in &claims {
        known.get(&claim.path).into_iter().for_each(|place: &usize| claimed[*place].1.push(claim));
    }
    let read = tree::each(&claimed, |(object, claims)| {
        if claims.is_empty() {
            return Ok((None, Vec::new()));
        }
        let path = content.join(&object.path);
        let algorithms: BTreeSet<_> = claims.iter().map(|claim| claim.algorithm).chain([Algorithm::Sha256]).collect();
        let found = tree::checksums(&path, algorithms, work.cancel())?;
        let verdict = |Claim { path, algorithm, checksum, by, .. }: &&Claim| {
            let found = &found[algorithm];
            let fault = (found != checksum)
                .then(|| format!("the {algorithm} of {path} is {found}, but {by} says {checksum:.128}"));
            Verdict { detail: format!("{algorithm}, against {by}"), fault }
        };
        let sum = Sum { size: fs_err::metadata(&path)?.len(), sha256: found[&Algorithm::Sha256].clone() };
        Ok((Some(sum), claims.iter().map(verdict).collect::<Vec<_>>()))
    })?;
    // A file may have been mended since its checksum was taken, and the METS must describe what was verified.
    let (fresh, verdicts): (Vec<_>, Vec<_>) = read.into_iter().unzip();
    sums.iter_mut().zip(fresh).filter_map(|(sum, fresh)| Some((sum, fresh?))).for_each(|(sum, fresh)| *sum = fresh);
    let bytes: u64 = sums.iter().map(|sum| sum.size).sum();
    let judged = claimed.iter().flat_map(|(.., claims)| claims).zip(verdicts.iter().flatten());
    let (binding, noted): (Vec<_>, Vec<_>) = judged
        .filter_map(|(claim, verdict)| Some((claim.is_binding, verdict.fault.clone()?)))
        .partition(|(is_binding, _)| *is_binding);
    faults.extend(binding.into_iter().map(|(_, fault)| fault));
    tree::refuse("checksums do not match", &faults)?;
    let noted: String = noted.iter().map(|(_, fault)| format!("\n{fault}")).collect();
    work.learn(inventory::CHECKSUMS, sums)?;
    work.learn(RECORD, verdicts).map(|()| {
        Next::go().set("bytes", bytes).with_output(format!("Compared {}.{noted}", counted(claims.len(), "checksum")))
    })
}
