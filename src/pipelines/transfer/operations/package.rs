//! The bag that a transfer is stored as: what it must hold, and its tag files.

use std::{collections::HashMap, fmt::Write, path::Path};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stepwell::{StepError, StepResult};

use super::{
    inventory::{self, Sum},
    workspace::Workspace,
};
use crate::pipelines::transfer::formats::{
    names::readable,
    tree::{self, Listing},
};

const RECORD: &str = "package";
/// How its `bag-info.txt` starts.
pub(crate) const AGENT: &str = "Bag-Software-Agent: Stepwell";
pub(crate) const MANIFEST: &str = "manifest-sha256.txt";
pub(crate) const TAG_MANIFEST: &str = "tagmanifest-sha256.txt";

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Package {
    /// By path below `data/`.
    pub files: Vec<(String, Sum)>,
    info: String,
}

impl Package {
    /// Objects get the checksums that the METS has, so that reading the bag back proves those too.
    pub fn of(work: &Workspace, identifier: &str) -> StepResult<Self> {
        let content = work.content();
        if !content.exists()
            && let Some(moved) = work.load(RECORD)?
        {
            return Ok(moved);
        }
        let listing = Listing::whole(&work.structured()?)?;
        let objects = work.objects()?.values;
        let sums = work.learnt::<Sum>(inventory::CHECKSUMS, "checksums")?.values;
        let mut known: HashMap<&Path, Sum> =
            objects.iter().map(|object| &*object.path).zip(sums).collect();
        let mut files = Vec::new();
        let mut faults = Vec::new();
        faults.extend(
            listing.others.iter().map(|(path, kind)| format!("{} is {kind}", readable(path))),
        );
        for file in &listing.files {
            let path = readable(&file.path);
            if path.contains(['%', '\\']) || path.ends_with(' ') {
                return Err(StepError::permanent(format!(
                    "{path} was added after names were changed, and its own is unfit for a bag"
                )));
            }
            match known.remove(&*file.path) {
                Some(sum) => files.push((path, sum)),
                None if file.path.starts_with("objects") => faults.push(format!("{path} is new")),
                None => files.push((
                    path,
                    Sum {
                        size: file.size,
                        sha256: tree::sha256(&content.join(&file.path), work.cancel())?,
                    },
                )),
            }
        }
        faults.extend(known.keys().map(|path| format!("{} has gone", readable(path))));
        tree::refuse(
            "the objects are no longer those of the METS; reset the transfer to `uuids`",
            &faults,
        )?;

        let bytes: u64 = files.iter().map(|(_, sum)| sum.size).sum();
        let today = chrono::Utc::now().date_naive();
        let info = format!(
            "{AGENT} {}\nBagging-Date: {today}\nExternal-Identifier: \
             {identifier}\nInternal-Sender-Identifier: {}\nPayload-Oxum: {bytes}.{}\n",
            env!("CARGO_PKG_VERSION"),
            work.uuid,
            files.len()
        );
        let package = Self { files, info };
        work.save(RECORD, &package)?;
        Ok(package)
    }

    pub fn manifest(&self) -> String {
        self.files.iter().fold(String::new(), |mut text, (path, sum)| {
            let _ = writeln!(text, "{}  data/{path}", sum.sha256);
            text
        })
    }

    /// `bagit.txt` comes last: until it is there, what has been written is no bag.
    pub fn tags(&self) -> Vec<(&'static str, String)> {
        let declaration = "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n";
        let mut tags = vec![
            (MANIFEST, self.manifest()),
            ("bag-info.txt", self.info.clone()),
            ("bagit.txt", declaration.into()),
        ];
        let listed =
            tags.iter().map(|(name, text)| format!("{}  {name}\n", sha256(text))).collect();
        tags.insert(2, (TAG_MANIFEST, listed));
        tags
    }
}
