//! The steps that give each object its UUID and its checksum.

use std::path::{Path, PathBuf};

use stepwell::{Next, StepResult};
use uuid::Uuid;

use crate::pipelines::transfer::{
    formats::{
        layout,
        names::{Raw, readable},
        tree::{self, Listing},
    },
    operations::{
        inventory::{CHECKSUMS, Object, RECORD, Sum, date},
        renames::Renames,
        workspace::Workspace,
    },
};

pub(crate) fn uuids(work: &Workspace) -> StepResult {
    let listing = Listing::of(&work.structured()?.join("objects"))?;
    let links: Vec<_> =
        listing.others.iter().map(|(path, kind)| format!("{} is {kind}", readable(path))).collect();
    tree::refuse("a package holds only plain files; replace these in objects/, and retry", &links)?;
    // After a reset, files keep the names that they came with.
    let original_of = Renames::finished(work)?.reversed();
    let mut objects = Vec::new();
    for file in listing.files {
        let original =
            Raw(original_of(&Path::new("objects").join(file.path)).strip_prefix("objects")?.into());
        objects.push(Object {
            uuid: Uuid::new_v5(&work.uuid, original.as_os_str().as_encoded_bytes()),
            original,
            modified: file.modified.and_then(date),
            path: PathBuf::new(),
        });
    }
    for stale in
        [CHECKSUMS, layout::FIXITY_RECORD, layout::SCAN_RECORD, layout::FORMATS_RECORD].iter()
    {
        tree::remove(&work.record(stale))?;
    }
    let count = objects.len();
    work.learn(RECORD, objects).map(|()| Next::go().set("objects", count))
}

pub(crate) fn checksums(work: &Workspace) -> StepResult {
    let content = work.structured()?;
    let sums = tree::each(&work.objects()?.values, |object| {
        let path = content.join(&object.path);
        Ok(Sum {
            size: fs_err::metadata(&path)?.len(),
            sha256: tree::sha256(&path, work.cancel())?,
        })
    })?;
    let bytes: u64 = sums.iter().map(|sum| sum.size).sum();
    work.learn(CHECKSUMS, sums).map(|()| Next::go().set("bytes", bytes))
}
