//! The paths given to `run transfer` or `submit transfer`. The same unchanged path is the same
//! transfer.

use std::{ffi::OsString, path::Path, sync::Arc};

use anyhow::Result;
use stepwell::{Intake, NewItem, StepError, StepResult, kit::storage::Place, store::Status};
use tokio::task::spawn_blocking;

use super::retrieve::GRANT;
use crate::pipelines::transfer::{
    clients::sources::{Location, Spot, Way},
    formats::{
        kind::Kind,
        names::{self, readable},
        request::Env,
        tree::{self, Listing},
    },
    machines::MACHINE,
    shared::Shared,
};

pub(crate) const OPTIONS: [(&str, &str); 5] = [
    (
        "type",
        "Its type: standard (the default), zipfile, unzipped-bag, zipped-bag, dspace, maildir, \
         TRIM or dataverse",
    ),
    ("name", "Its name, in place of the folder's"),
    ("accession", "Its accession number"),
    ("access-system-id", "Its id in the access system"),
    ("processing-config", "Its processing configuration: default, automated, or one of your own"),
];

pub(crate) async fn read(shared: Arc<Shared>, inputs: Vec<OsString>, intake: Intake) -> Result<()> {
    let option = |name| intake.option(name).unwrap_or_default().to_owned();
    let env = Env {
        kind: intake.option("type").map(Kind::named).transpose()?.unwrap_or_default(),
        accession: option("accession"),
        access_system_id: option("access-system-id"),
        processing_config: shared.settings.config_named(&option("processing-config"))?,
        ..Env::default()
    };
    for input in inputs {
        match item(&shared, &intake, input.as_ref(), env.clone()).await {
            Ok(item) => intake.add(item).await?,
            Err(error) => intake.problem(format!("{}: {error}", readable(input))),
        }
    }
    Ok(())
}

/// Also whether it lies outside every source.
async fn find(shared: &Shared, intake: &Intake, input: &Path) -> StepResult<(Spot, bool)> {
    let local = if intake.is_from_command_line() {
        tokio::fs::canonicalize(input).await.ok()
    } else {
        None
    };
    let given = local.as_deref().unwrap_or(input);
    match (
        shared.sources.own.iter().find(|source| given.starts_with(&source.path)),
        local.as_ref().and_then(|path| path.parent()),
    ) {
        (Some(source), _) => Ok((source.spot(given)?, false)),
        (None, Some(folder)) => Ok((
            Location::own(Place::Local(folder.into())).spot(given.strip_prefix(folder)?)?,
            true,
        )),
        (None, None)
            if !intake.is_from_command_line()
                && shared.sources.own.is_empty()
                && shared.sources.service.is_none() =>
        {
            Err(StepError::permanent(
                "outside the command line, a path must lie in one of [transfer] sources, \
                 and there are none",
            ))
        }
        (None, None) if shared.sources.own.is_empty() && shared.sources.service.is_none() => {
            Err(StepError::permanent(
                "there is no such folder or archive, and no [transfer] sources to look in",
            ))
        }
        (None, None) => Ok((shared.sources.spot(input).await?, false)),
    }
}

async fn item(
    shared: &Arc<Shared>,
    intake: &Intake,
    input: &Path,
    env: Env,
) -> StepResult<NewItem> {
    let (spot, is_outside) = find(shared, intake, input).await?;
    let source = match &spot.location.way {
        Way::Own(Place::Local(folder)) if is_outside => folder.join(&spot.path),
        _ => spot.source(),
    };
    let own_name =
        if spot.path.as_os_str().is_empty() { Path::new(&spot.location.path) } else { &spot.path };
    let mut env = env.with_source(
        &source,
        intake.option("name").unwrap_or(&readable(own_name.file_name().unwrap_or_default())),
    );
    let can_see_changes = matches!(spot.location.way, Way::Own(_));
    let listing = match spot.location.way.clone() {
        Way::Own(Place::Local(root)) => {
            spawn_blocking(move || {
                spot.resolved(&root)
                    .and_then(|(root, inside)| Listing::of(&tree::below(&root, &inside)))
            })
            .await??
        }
        Way::Own(root) => {
            spot.list_s3(&shared.storage, &spot.in_s3(&root)?, env.is_archive()).await?
        }
        Way::Service(_) => Listing::default(),
    };
    let uuid = names::uuid_of(serde_json::to_string(&env)? + &listing.fingerprint());
    // With no env, a known item is not started over.
    if let Some(known) = intake.store().item(MACHINE, &uuid.to_string()).await? {
        if !can_see_changes && known.status == Status::Finished {
            let advice = "the Storage Service does not tell whether it has changed, \
                so give another --name to take it again";
            return Err(StepError::permanent(format!(
                "it was taken in already, as {uuid}; {advice}"
            )));
        }
        return Ok(NewItem::new(MACHINE, uuid));
    }
    if is_outside {
        let grant = shared.folder_of(uuid).join(GRANT);
        spawn_blocking(move || {
            tree::write(&grant, |file| {
                std::io::Write::write_all(file, source.as_os_str().as_encoded_bytes())
            })
        })
        .await??;
    }
    env.user = intake.store().actor().into();
    Ok(env.item(uuid)?)
}
