//! A bag, whatever type it was given.

use std::path::Path;

use stepwell::{
    StepResult,
    kit::bagit::{self, Bag},
};

use super::{names, tree};
use crate::pipelines::transfer::operations::{
    findings::Findings, litter, package::AGENT, spellings::Spellings, workspace::Workspace,
};

/// Whether it is meant as a bag, valid or not. A lone `bagit.txt` can be any text.
pub fn is_bag(folder: &Path) -> bool {
    let has_manifest = || {
        let is_manifest = |path: &Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"manifest-"))
        };
        tree::entries(folder).is_ok_and(|entries| entries.iter().any(|path| is_manifest(path)))
    };
    folder.join("bagit.txt").is_file() && (folder.join("data").is_dir() || has_manifest())
}

/// Validates it in full, and returns its warnings too.
pub(super) fn check(work: &Workspace, root: &Path) -> StepResult<(Findings, Vec<String>)> {
    let has_unknown_names = Spellings::load(work)?.unknown_count() > 0;
    let bag = Bag::open(root).map_err(|error| match has_unknown_names {
        true => error.for_step().about(
            "some names are in an unknown code page, which [transfer] archive_encoding can give",
        ),
        false => error.for_step(),
    })?;
    tree::apart(|| bag.verify(work.cancel()))?.map_err(bagit::Error::for_step)?;

    let payload = bag
        .tree()
        .files()
        .filter_map(|(name, _)| Some((Path::new(name), Path::new(name.strip_prefix("data/")?))));
    let listed_litter = payload
        .filter(|(path, _)| litter::is_litter(root, path))
        .map(|(_, inside)| names::comparable(inside.strip_prefix("objects").unwrap_or(inside)));
    let unchecked =
        bag.warnings().iter().filter(|warning| warning.cause.starts_with("it was not checked"));
    let findings = Findings {
        is_bag: true,
        is_own_package: bag
            .read("bag-info.txt", 1 << 20)
            .is_ok_and(|info| info.starts_with(AGENT.as_bytes())),
        listed_litter: listed_litter.collect(),
        remarks: unchecked.map(ToString::to_string).collect(),
        ..Findings::default()
    };
    Ok((findings, bag.warnings().iter().map(ToString::to_string).collect()))
}
