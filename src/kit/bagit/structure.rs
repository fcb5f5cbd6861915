//! Whether a bag is complete: everything short of hashing its files.

use std::collections::BTreeMap;

use super::{
    Bag, Error, Finding, Tree,
    manifest::Reader,
    tags::{Declaration, info_fields},
};
use crate::kit::digest::{Algorithm, Checksums};

const OXUM: &str = "Payload-Oxum";

pub(super) fn check(mut tree: Tree) -> Result<Bag, Error> {
    let declaration = Declaration::read(&tree)?;
    let mut reader = Reader::new(&tree, declaration.is_final);
    if !tree.has_payload_folder {
        reader.error("data", "the payload folder is missing");
    }
    reader.fetch_list(&text(&tree, &declaration, "fetch.txt")?);

    let mut expected: BTreeMap<String, Checksums> = BTreeMap::new();
    let mut payload_manifests = Vec::new();
    for (name, algorithm) in
        tree.files().filter_map(|(name, _)| Some((name, manifest_algorithm(name)?)))
    {
        let Some(algorithm) = Algorithm::named(algorithm) else {
            reader
                .warnings
                .push(Finding::new(name, "it was not checked: its algorithm is not known"));
            continue;
        };
        for (file, checksum) in reader.manifest(name, algorithm, &declaration.text(&tree, name)?) {
            if expected
                .entry(file.clone())
                .or_default()
                .insert(algorithm, checksum.clone())
                .is_some_and(|other| other != checksum)
            {
                reader.error(&file, format!("two {algorithm} manifests disagree about it"));
            }
        }
        if name.starts_with("manifest-") {
            payload_manifests.push((name, algorithm));
        }
    }

    let mut forks = Vec::new();
    if payload_manifests.is_empty() {
        reader.error(
            "manifest-*.txt",
            "there is no payload manifest of md5, sha1, sha224, sha256, sha384 or sha512",
        );
    } else {
        for (file, _) in payload(&tree) {
            let Some(checksums) = expected.get(file) else {
                // The bag was whole on the Mac: its archiver made this file.
                if tree.is_resource_fork(file) {
                    reader.warnings.push(Finding::new(
                        file,
                        "it is a resource fork of macOS, and no part of the bag",
                    ));
                    forks.push(file.to_owned());
                } else {
                    reader.error(file, "it is in no manifest; remove it, or make the bag again");
                }
                continue;
            };
            let lacking =
                payload_manifests.iter().find(|(_, algorithm)| !checksums.contains_key(algorithm));
            if let Some((manifest, _)) = lacking.filter(|_| declaration.is_final) {
                reader.error(
                    file,
                    format!("{manifest} does not list it, and in version 1.0 every manifest must"),
                );
            }
        }
    }

    let Reader { mut errors, warnings, .. } = reader;
    if !errors.is_empty() {
        let advice = "the zip file does not say how its names are encoded; name their code page, \
            such as cp850, \
                      in [work] archive_encoding, or to `bag validate` in --encoding";
        if tree.has_names_in_a_code_page() {
            errors.push(Finding::new("", advice));
        }
        return Err(Error::Invalid(errors));
    }
    for fork in forks.iter() {
        tree.forget(fork);
    }
    let oxum_fault = oxum_fault(&tree, &declaration)?;
    Ok(Bag { tree, expected, warnings, oxum_fault })
}

fn payload(tree: &Tree) -> impl Iterator<Item = (&str, u64)> {
    tree.files().filter(|(name, _)| name.starts_with("data/"))
}

/// Empty for a tag file that is not there.
pub(super) fn text(tree: &Tree, declaration: &Declaration, name: &str) -> Result<String, Error> {
    tree.size(name).map_or(Ok(String::new()), |_| declaration.text(tree, name))
}

fn oxum_fault(tree: &Tree, declaration: &Declaration) -> Result<Option<Finding>, Error> {
    let actual =
        (payload(tree).map(|(_, size)| u128::from(size)).sum::<u128>(), payload(tree).count());
    let mut oxum_fault = None;
    for name in ["bag-info.txt", "package-info.txt"] {
        let fields = info_fields(&text(tree, declaration, name)?);
        for (_, value) in fields.iter().filter(|(label, _)| label.eq_ignore_ascii_case(OXUM)) {
            let oxum = value.split(' ').next().unwrap_or_default();
            if oxum
                .split_once('.')
                .and_then(|(bytes, files)| bytes.parse().ok().zip(files.parse().ok()))
                != Some(actual)
            {
                let cause = format!(
                    "its Payload-Oxum is {oxum:.40}, but the payload has {} bytes in {} files",
                    actual.0, actual.1
                );
                oxum_fault = Some(Finding::new(name, cause));
            }
        }
    }
    Ok(oxum_fault)
}

fn manifest_algorithm(name: &str) -> Option<&str> {
    let algorithm =
        name.strip_prefix("tag").unwrap_or(name).strip_prefix("manifest-")?.strip_suffix(".txt")?;
    Some(algorithm).filter(|algorithm| !algorithm.contains('/'))
}
