//! The list `contents`, which DSpace writes beside an item's `dublin_core.xml`.

use stepwell::{StepResult, kit::bagit::Bag};

use super::bagged::{self, METADATA_BYTES_MAX};

/// What DSpace writes for itself.
const OWN_FILES: [&str; 3] = ["contents", "handle", "collections"];

#[derive(Default)]
pub(super) struct Contents {
    /// DSpace's own files, and those outside the bundle that visitors get, such as the licence that
    /// the depositor signed.
    pub unpublished: Vec<String>,
    /// Why it is not known who may see the files.
    pub doubt: Option<String>,
}

impl Contents {
    pub fn beside(bag: &Bag, record: &str) -> StepResult<Self> {
        let Some(folder) = record.strip_suffix("dublin_core.xml") else {
            return Ok(Self::default());
        };
        let has = |path: &String| bag.tree().size(path).is_some();
        let list = format!("{folder}contents");
        if !has(&list) {
            return Ok(Self::default());
        }
        let mut contents = Self::default();
        let own = OWN_FILES.map(|name| format!("{folder}{name}"));
        contents.unpublished.extend(own.into_iter().filter(has));
        for line in bagged::text(bag, &list, METADATA_BYTES_MAX)?.lines() {
            let name = line.split('\t').next().unwrap_or(line).trim();
            let option = |key| line.split('\t').find_map(|option| option.strip_prefix(key));
            if option("bundle:").is_some_and(|bundle| bundle.trim() != "ORIGINAL") {
                contents.unpublished.push(format!("{folder}{name}"));
            } else if option("permissions:").is_some_and(|given| !given.contains("Anonymous")) {
                contents.doubt = Some(format!(
                    "{list} keeps {name:.100} to a group; make the work restricted, or leave that \
                     file out"
                ));
            }
        }
        Ok(contents)
    }
}
