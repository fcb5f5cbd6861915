//! Stores a transfer as a bag, and reads it back. A package that is there is never written over.

use std::{io::ErrorKind, path::Path, sync::Arc};

use futures_util::{StreamExt, TryStreamExt};
use stepwell::{
    Context, Item, NewItem, Next, StepError, StepResult,
    kit::{
        bagit::{self, Bag},
        storage::{Place, Storage},
    },
};
use uuid::Uuid;

use crate::pipelines::transfer::{
    formats::{
        layout::BACKLOG_FOLDER,
        names,
        request::Env,
        tree::{self, Listing},
    },
    machines::INGEST,
    operations::{
        inventory::Sum,
        package::{MANIFEST, Package, sha256},
        remarks,
        stored::{catalogue, checking, holds, sha256_at},
        workspace::Workspace,
    },
    shared::Shared,
};

const FILES_AT_ONCE: usize = 8;
pub(crate) const BACKLOG: &str = "BACKLOG";
const PATH_BYTES_MAX: usize = 4095;
const KEY_BYTES_MAX: usize = 1024;

/// How long a path in the transfer may be, to fit both the working folder and the store.
pub(crate) fn path_bytes_max(work: &Workspace) -> usize {
    let store = &work.shared.store;
    let in_store = format!(
        "{store}/{BACKLOG_FOLDER}.incoming-{}-{}/data/",
        work.env.short_name(true),
        work.uuid
    );
    let limit = if matches!(store, Place::Local(_)) { PATH_BYTES_MAX } else { KEY_BYTES_MAX };
    limit
        .saturating_sub(in_store.len())
        .min(PATH_BYTES_MAX.saturating_sub(work.content().as_os_str().len() + 1))
}

/// The ingest is made by the same commit that completes the transfer, so no poll falls between the
/// two.
pub(crate) fn create_sip(work: &Workspace) -> StepResult {
    let sip = Uuid::new_v4();
    let content = work.structured()?;
    let mut env = serde_json::to_value(Env { transfer: Some(work.uuid), ..work.env.clone() })?;
    env["path"] = names::readable(content).into();
    Ok(remarks::closing(work)
        .set("sip_uuid", sip)
        .with_children([NewItem::new(INGEST, sip).with_env(&env)?]))
}

pub(crate) async fn store(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let sip =
        item.key.parse().map_err(|_| StepError::permanent("an ingest's key must be a UUID"))?;
    keep(Workspace::of(&shared, &context, &item)?, "", sip).await
}

pub(crate) async fn backlog(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let work = Workspace::of(&shared, &context, &item)?;
    let uuid = work.uuid;
    Ok(keep(work, BACKLOG_FOLDER, uuid).await?.set("sip_uuid", BACKLOG))
}

/// It may hold the only copy, so it goes only after a store that was read back.
pub(crate) fn clean(work: &Workspace) -> StepResult {
    if work.content().exists() && !work.record("stored").exists() {
        return Err(StepError::permanent(
            "its content has not been stored; reset it to the step before",
        ));
    }
    tree::remove(&work.content())?;
    tree::remove(&work.folder)?;
    Ok(remarks::closing(work))
}

async fn keep(work: Workspace, folder: &str, uuid: Uuid) -> StepResult {
    let path = format!("{folder}{}-{uuid}", work.env.short_name(true));
    let place = work.shared.store.join(&path).map_err(StepError::permanent)?;
    let package = work.blocking(move |work| Package::of(work, &uuid.to_string())).await?;
    work.context.ensure_held().await?;
    match place.clone() {
        Place::Local(path) => work.blocking(move |work| in_folder(work, &package, &path)).await?,
        place => in_s3(&work, package, &place).await?,
    }
    let store = work.context.store();
    let entered = catalogue::enter(&work.shared, store, &path).await?;
    if let Some(package) = entered.filter(|_| work.shared.second_store.is_some()) {
        let checks = checking::keep_whole(&work.shared, store, &package, work.cancel()).await?;
        if let Some(bad) = checks.iter().find(|check| check.is_bad()) {
            return Err(StepError::permanent(format!("in {}, {}", bad.store, bad.summary())));
        }
    }
    work.blocking(|work| Ok(work.save("stored", &true)?)).await?;
    Ok(Next::go()
        .set("path", place.to_string())
        .with_message(format!("stored in {}", work.shared.store)))
}

fn occupied(place: impl std::fmt::Display) -> StepError {
    StepError::permanent(format!(
        "{place} holds another package already; move that away, and retry"
    ))
}

fn read_back(work: &Workspace, path: &Path) -> StepResult<()> {
    let verified = match Bag::open(path) {
        Ok(bag) => tree::apart(|| bag.verify(work.cancel()))?,
        Err(error) => Err(error),
    };
    verified.map_err(|error| bagit::Error::for_step(error).about("read back from the store"))
}

fn in_folder(work: &Workspace, package: &Package, path: &Path) -> StepResult<()> {
    if path.exists() {
        let is_ours = fs_err::read_to_string(path.join(MANIFEST))
            .is_ok_and(|manifest| manifest == package.manifest());
        return if is_ours { read_back(work, path) } else { Err(occupied(path.display())) };
    }
    let content = work.content();
    let draft = path.with_file_name(format!(".incoming-{}", work.uuid));
    if content.exists() {
        tree::remove(&draft)?;
        fs_err::create_dir_all(&draft)?;
        match fs_err::rename(&content, draft.join("data")) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                work.tidied(&draft, copy(work, &content, &draft.join("data")))?;
            }
            moved => moved?,
        }
    }
    let sealed = package
        .tags()
        .iter()
        .try_for_each(|(name, text)| fs_err::write(draft.join(name), text))
        .and_then(|()| tree::flush(&draft));
    if let Err(error) = sealed.map_err(StepError::from).and_then(|()| read_back(work, &draft)) {
        // Back to where it can be mended. After a halt, another worker may be here already.
        if !work.cancel().is_cancelled() {
            if !content.exists() {
                fs_err::rename(draft.join("data"), &content)?;
            }
            tree::remove(&draft)?;
        }
        return Err(error);
    }
    fs_err::rename(&draft, path)?;
    Ok(fs_err::File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

fn copy(work: &Workspace, from: &Path, to: &Path) -> StepResult<()> {
    let listing = Listing::whole(from)?;
    for folder in &listing.folders {
        fs_err::create_dir_all(to.join(folder))?;
    }
    let copy = |file: &tree::Listed| {
        Ok(tree::copy(&from.join(&file.path), &to.join(&file.path), work.cancel())?)
    };
    tree::each(&listing.files, copy).map(drop)
}

async fn refuse_other(storage: &Storage, place: &Place, checksum: &str) -> StepResult<()> {
    if sha256_at(storage, place).await? == checksum {
        return Ok(());
    }
    Err(StepError::permanent(format!(
        "read back from the store, {place} has another checksum than the manifest gives"
    )))
}

/// A file that an earlier attempt stored stays.
async fn upload(work: &Workspace, bag: &Place, path: &str, sum: &Sum) -> StepResult<()> {
    let storage = &work.shared.storage;
    let place = bag.join(&format!("data/{path}")).map_err(StepError::permanent)?;
    if holds(storage, &place, &sum.sha256).await? {
        return Ok(());
    }
    let chunks = storage.read(&Place::Local(work.content().join(path)), 0).await?;
    storage.put(&place, sum.size, chunks.map_err(StepError::from)).await?;
    refuse_other(storage, &place, &sum.sha256).await
}

async fn in_s3(work: &Workspace, package: Package, bag: &Place) -> StepResult<()> {
    let storage = &work.shared.storage;
    let at = |name| bag.join(name).map_err(StepError::permanent);
    let summed = |(name, text): (&'static str, String)| (name, sha256(&text), text);
    let (tags, package): (Vec<_>, _) = work
        .blocking(move |_| Ok((package.tags().into_iter().map(summed).collect(), package)))
        .await?;
    if storage.find(&at("bagit.txt")?).await?.is_some()
        && !holds(storage, &at(MANIFEST)?, &tags[0].1).await?
    {
        return Err(occupied(bag));
    }
    for (number, some) in package.files.chunks(1000).enumerate() {
        work.context
            .report_progress(format!("{} of {} files", number * 1000, package.files.len()))
            .await?;
        let uploads: Vec<_> = some.iter().map(|(path, sum)| upload(work, bag, path, sum)).collect();
        futures_util::stream::iter(uploads)
            .buffer_unordered(FILES_AT_ONCE)
            .try_collect::<()>()
            .await?;
    }
    let stored =
        storage.list(&at("data")?).await?.try_fold(0, async |count, _| Ok(count + 1)).await?;
    if stored != package.files.len() {
        return Err(occupied(bag));
    }
    for (name, checksum, text) in tags {
        storage
            .put(&at(name)?, text.len() as u64, futures_util::stream::iter([Ok(text.into())]))
            .await?;
        refuse_other(storage, &at(name)?, &checksum).await?;
    }
    Ok(())
}
