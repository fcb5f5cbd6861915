//! Its parsers, as `ops/fuzz` calls them.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use stepwell::StepResult;

use super::{
    formats::{
        kind::Kind,
        names::{self, Raw},
        tree::Listing,
        xml,
    },
    operations::{
        descriptions::{Descriptions, Paths},
        inventory::Object,
    },
    steps::{checks, fixity::lists, mets},
};

/// With the cleaning of each name in it.
pub(crate) fn checksum_list(text: &[u8]) -> bool {
    let entries = lists::parse(text).entries;
    for entry in &entries {
        assert!(entry.checksum.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let clean = names::clean(OsStr::from_bytes(&entry.name));
        assert!(names::is_clean(clean.as_ref()));
    }
    !entries.is_empty()
}

/// Of a folder with `objects/` and `metadata/`.
pub(crate) fn descriptions(content: &Path) -> StepResult<()> {
    let object = |original: &Path| Object {
        uuid: Default::default(),
        original: Raw(original.into()),
        modified: None,
        path: Path::new("objects").join(original),
    };
    let files = Listing::of(&content.join("objects"))?.files;
    let objects = Vec::from_iter(files.iter().map(|file| object(&file.path)));
    let paths = Paths::of(&objects, &["objects".into()], |path| names::readable(path));
    let events = content.join("events.jsonl");
    let all = Descriptions::read(content, Default::default(), &events, &objects, paths)?;
    let maps = mets::arrangement::depositors(content, &all.paths, &objects)?;
    let document = format!(r#"<mets xmlns:mets="{}">{maps}</mets>"#, mets::NAMESPACE);
    xml::parse(document.as_bytes(), |_| ()).expect("what goes into the METS is well-formed");
    Ok(())
}

/// Of DSpace, TRIM or Dataverse.
pub(crate) fn export(folder: &Path) -> bool {
    let is_of = |kind| checks::of_kind(kind, folder, false, None).is_ok();
    [Kind::Dspace, Kind::Trim, Kind::Dataverse].into_iter().any(is_of)
}
