//! What each type of transfer must hold, checked before anything is moved or removed.

mod bag;
mod dataverse;
mod dspace;
mod trim;

use std::path::{Path, PathBuf};

use stepwell::{Next, StepError, StepResult, kit::archive::CodePage};

use crate::pipelines::transfer::{
    formats::{
        kind::Kind,
        names::{self, readable},
        tree::{self, Listing},
    },
    machines::skipped,
    operations::{
        findings::{Findings, RECORD},
        workspace::{Workspace, present},
    },
};
pub(super) use bag::is_bag;
pub(super) use dataverse::DATASET;

pub(crate) fn check(work: &Workspace) -> StepResult {
    if work.is_past_checks() {
        return skipped();
    }
    let root = present(work.loose())?;
    let kind = work.env.kind;
    let is_bag = kind.is_bag() || is_bag(&root);
    let payload = if is_bag { root.join("data") } else { root.clone() };
    if !is_bag && matches!(kind, Kind::Standard | Kind::Zipfile) && !payload.join(DATASET).is_file()
    {
        tree::remove(&work.record(RECORD))?;
        return skipped();
    }
    work.report("checking")?;
    let (of_bag, warnings) = if is_bag { bag::check(work, &root)? } else { Default::default() };
    let of_type = match kind {
        // The exports in a bag stay zipped, as its manifests list them.
        Kind::Dspace if is_bag => Findings::default(),
        _ => of_kind(kind, &payload, of_bag.is_own_package, work.shared.settings.list_encoding)?,
    };
    let Findings { claims, uses, description, .. } = of_type;
    work.save(RECORD, &Findings { claims, uses, description, ..of_bag })?;
    Ok(Next::go().with_output(warnings.join("\n")))
}

pub(crate) fn of_kind(
    kind: Kind,
    payload: &Path,
    is_own_package: bool,
    code_page: Option<CodePage>,
) -> StepResult<Findings> {
    match kind {
        Kind::Maildir => maildir(payload).map(|()| Findings::default()),
        Kind::Dspace => dspace::check(payload, &Listing::of(payload)?),
        Kind::Trim => trim::check(payload, &Listing::of(payload)?, code_page),
        Kind::Dataverse => dataverse::check(payload, &Listing::of(payload)?),
        _ if is_own_package => Ok(Findings::default()),
        _ => dataverse::checksums_alone(payload),
    }
}

/// S3 and some archives keep no empty folder, so one of the two that hold mail is enough.
pub(crate) fn is_mail_folder(path: &Path) -> bool {
    path.join("cur").is_dir() || path.join("new").is_dir()
}

fn maildir(root: &Path) -> StepResult<()> {
    if Listing::of(root)?.folders.iter().any(|folder| is_mail_folder(&root.join(folder))) {
        return Ok(());
    }
    Err(StepError::permanent("it is no maildir: none of its folders holds cur/, new/ and tmp/"))
}

/// A transfer's files by a name that a manifest gives, so that no such name is ever opened itself.
fn by_name(
    listing: &Listing,
    fold: fn(&str) -> String,
) -> std::collections::HashMap<String, &PathBuf> {
    listing.files.iter().map(|file| (fold(&names::comparable(&file.path)), &file.path)).collect()
}
