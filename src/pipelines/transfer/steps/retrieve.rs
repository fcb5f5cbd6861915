//! Copies a transfer from its source. What an earlier attempt copied stays, unless the source has
//! changed.

use std::{
    fs::{File, FileTimes, Permissions},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use futures_util::{StreamExt, TryStreamExt};
use rustix::fs::OFlags;
use stepwell::{
    Context, Item, Next, StepError, StepResult,
    kit::{Cancelled, archive::fitted, storage::Place},
    text::counted,
};
use tokio::io::AsyncWriteExt;

use crate::pipelines::transfer::{
    clients::sources::{Location, Spot, Way},
    formats::{
        names::readable,
        request::Env,
        tree::{self, Listed, Listing, below},
    },
    operations::{spellings::Spellings, workspace::Workspace},
    shared::Shared,
};

/// Written by the command line, whose user can read that path anyway. An env alone cannot lead
/// outside a source.
pub(crate) const GRANT: &str = "granted";
const CHUNK_BYTES: u64 = 8 << 20;
const DOWNLOADS_AT_ONCE: usize = 8;
const REPORT_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Meter {
    /// Anything that shows life.
    moves: AtomicU64,
    files: AtomicU64,
    bytes: AtomicU64,
    files_in_all: AtomicU64,
    bytes_in_all: AtomicU64,
    /// What earlier attempts had copied.
    kept: AtomicU64,
}

impl Meter {
    fn add(&self, files: u64, bytes: u64) {
        self.moves.fetch_add(1, Relaxed);
        self.files.fetch_add(files, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    fn text(&self) -> String {
        let [files, all, bytes, size] =
            [&self.files, &self.files_in_all, &self.bytes, &self.bytes_in_all]
                .map(|count| count.load(Relaxed));
        if all == 0 {
            "listing the source".into()
        } else {
            format!("{files} of {}, {} of {} MB", counted(all, "file"), bytes >> 20, size >> 20)
        }
    }

    /// Reports until nothing has moved for too long.
    async fn watch(&self, work: &Workspace) -> StepError {
        let limit = work.shared.settings.stall;
        let mut moves = 0;
        let mut since = Instant::now();
        loop {
            if let Err(error) = work.context.report_progress(self.text()).await {
                return error;
            }
            tokio::time::sleep(REPORT_EVERY).await;
            if self.moves.load(Relaxed) != moves {
                moves = self.moves.load(Relaxed);
                since = Instant::now();
            } else if since.elapsed() >= limit {
                let time = humantime::format_duration(limit);
                let at = self.text();
                return StepError::permanent(format!(
                    "the copy stalled: nothing came for {time}, at {at}; a retry goes on from there"
                ));
            }
        }
    }
}

pub(crate) async fn retrieve(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let work = Workspace::of(&shared, &context, &item)?;
    let Some(source) = item.env.source else {
        return item
            .env
            .drop
            .map(|_| Next::outcome("dropped"))
            .ok_or_else(|| StepError::permanent("env.source is missing"));
    };
    // A reset has another key, and so copies anew.
    let pass = item.idempotency_key;
    let (done, granted): (Option<String>, _) = work
        .blocking(|work| Ok((work.load("retrieved")?, fs_err::read(work.folder.join(GRANT)).ok())))
        .await?;
    let mut output = String::new();
    if done.as_ref() != Some(&pass) {
        let spot = match source
            .parent()
            .filter(|_| granted.as_deref() == Some(source.as_os_str().as_encoded_bytes()))
        {
            Some(folder) => {
                Location::own(Place::Local(folder.into())).spot(source.strip_prefix(folder)?)?
            }
            None => shared.sources.spot(&source).await?,
        };
        let meter = Arc::new(Meter::default());
        let (arrived, listing) = match spot.location.way.clone() {
            Way::Service(origin) => from_service(&work, &spot, &origin, pass.clone()).await?,
            Way::Own(root) => tokio::select! {
                listing = from_own(&work, spot, root, &meter) => (work.folder.join("arriving"),
                    listing?),
                stall = meter.watch(&work) => return Err(stall),
            },
        };
        if meter.moves.load(Relaxed) > 0 {
            output = format!(
                "Copied {}; {} bytes were there from an earlier attempt.",
                meter.text(),
                meter.kept.load(Relaxed)
            );
        }
        context.ensure_held().await?;
        work.blocking(move |work| {
            work.accept(&arrived)?;
            work.note_removals(
                listing
                    .others
                    .iter()
                    .map(|(path, kind)| (readable(path), format!("not copied: {kind}"))),
            )?;
            Spellings::note_fitted(work, listing.files.iter().map(|file| &*file.path))?;
            tree::flush(&work.folder)?;
            Ok(work.save("retrieved", &pass)?)
        })
        .await?;
    }
    let next = Workspace::at(&work.received()).with_output(output);
    Ok(if item.env.needs_approval { next.with_outcome("ask") } else { next })
}

fn refuse_other_shape(env: &Env, name: &Path, is_folder: bool) -> StepResult<()> {
    let cause = match (env.is_archive(), is_folder) {
        (true, true) => "is a folder, although it is named like an archive",
        (false, false) => {
            "is a single file; a transfer is a folder, or a .zip, .tar, .tgz or .tar.gz"
        }
        _ => return Ok(()),
    };
    Err(StepError::permanent(format!("{} {cause}", readable(name))))
}

/// Returns where it has arrived, and what was left out.
async fn from_service(
    work: &Workspace,
    spot: &Spot,
    origin: &str,
    pass: String,
) -> StepResult<(PathBuf, Listing)> {
    let service = work.shared.sources.service()?;
    if let Some(is_folder) = service.examine(spot).await? {
        refuse_other_shape(&work.env, &spot.path, is_folder)?;
    }
    let is_archive = work.env.is_archive();
    let path = spot.path.clone();
    let destination = format!("tmp/{}/{}", work.uuid, work.env.short_name(false));
    let arrived = work.shared.processing.join(&destination);
    let make_room = move |work: &Workspace| {
        let folder = work.shared.processing.join(format!("tmp/{}", work.uuid));
        // Its copy only adds, so after a reset the folder could keep a file that the source has
        // lost.
        if work.load("copying")?.as_ref() != Some(&pass) {
            tree::remove(&folder)?;
            work.save("copying", &pass)?;
        }
        fs_err::create_dir_all(&folder)?;
        // The service writes there as a user of its own, in our group.
        let mode = fs_err::metadata(&folder)?.permissions().mode();
        Ok(fs_err::set_permissions(folder, Permissions::from_mode(mode | 0o070))?)
    };
    work.blocking(make_room).await?;
    work.context.report_progress("the Storage Service is copying").await?;
    service.copy(spot, origin, &destination, is_archive).await?;
    let take = move |work: &Workspace| {
        let advice = "see that the path exists, and that its Currently Processing location is \
            [transfer] processing";
        let nothing = |_| {
            StepError::permanent(format!(
                "the Storage Service reported a copy of {}, but nothing came; {advice}",
                readable(&path)
            ))
        };
        let is_folder = arrived.symlink_metadata().map_err(nothing)?.is_dir();
        if let Err(error) = refuse_other_shape(&work.env, &path, is_folder) {
            tree::remove(&arrived)?;
            return Err(error.about("as the Storage Service copied it"));
        }
        let moved = work.folder.join("arriving");
        fs_err::create_dir_all(&work.folder)?;
        tree::remove(&moved)?;
        fs_err::rename(&arrived, &moved)?;
        if let Some(parent) = arrived.parent() {
            tree::remove(parent)?;
        }
        Ok((Listing::of(&moved)?, moved))
    };
    let (copied, moved) = work.blocking(take).await?;
    let left_out = service.left_out(spot, &copied).await?;
    let kind = format!("{}, unless it was added during the copy", tree::LINK);
    let others = left_out.into_iter().map(|path| (path, kind.clone())).collect();
    Ok((moved, Listing { others, ..Listing::default() }))
}

/// Returns what the source holds.
async fn from_own(
    work: &Workspace,
    spot: Spot,
    root: Place,
    meter: &Arc<Meter>,
) -> StepResult<Listing> {
    let own_meter = meter.clone();
    let (before, after) = match root {
        Place::Local(root) => {
            work.blocking(move |work| from_folder(work, &spot, &root, &own_meter)).await?
        }
        root => {
            let place = spot.in_s3(&root)?;
            let is_archive = work.env.is_archive();
            let listing = spot.list_s3(&work.shared.storage, &place, is_archive).await?;
            let listing = work
                .blocking(move |work| prepare(work, &listing, &own_meter).map(|()| listing))
                .await?;
            let downloads: Vec<_> =
                listing.files.iter().map(|file| download(work, &place, file, meter)).collect();
            futures_util::stream::iter(downloads)
                .buffer_unordered(DOWNLOADS_AT_ONCE)
                .try_collect::<()>()
                .await?;
            (listing, spot.list_s3(&work.shared.storage, &place, is_archive).await?)
        }
    };
    match work
        .blocking(move |_| Ok((before.fingerprint() == after.fingerprint()).then_some(before)))
        .await?
    {
        Some(listing) => Ok(listing),
        None => Err(StepError::temporary(
            "the source changed while it was copied; retry once it is complete",
        )),
    }
}

fn prepare(work: &Workspace, listing: &Listing, meter: &Meter) -> StepResult<()> {
    let arriving = work.folder.join("arriving");
    let fingerprint = listing.fingerprint();
    if work.load("source")?.as_ref() != Some(&fingerprint) {
        tree::remove(&arriving)?;
        work.save("source", &fingerprint)?;
    }
    meter.files_in_all.store(listing.files.len() as u64, Relaxed);
    meter.bytes_in_all.store(listing.bytes(), Relaxed);
    Ok(listing
        .folders
        .iter()
        .try_for_each(|folder| fs_err::create_dir_all(arriving.join(fitted(folder))))?)
}

/// The copy so far, open at its end, and its length.
fn resumed(work: &Workspace, file: &Listed, meter: &Meter) -> io::Result<(File, u64)> {
    let mut copy = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(below(&work.folder.join("arriving"), &fitted(&file.path)))?;
    let length = copy.seek(SeekFrom::End(0))?;
    meter.kept.fetch_add(length, Relaxed);
    meter.add(0, length);
    Ok((copy, length))
}

fn refuse_other_length(file: &Listed, length: u64) -> io::Result<()> {
    if length == file.size {
        Ok(())
    } else {
        Err(io::Error::other(format!("{length} bytes came, not {}", file.size)))
    }
}

fn failed(file: &Listed, error: impl Into<StepError>) -> StepError {
    error.into().about(format!("cannot copy {}", readable(&file.path)).trim_end())
}

/// Returns the listings before and after.
fn from_folder(
    work: &Workspace,
    spot: &Spot,
    root: &Path,
    meter: &Meter,
) -> StepResult<(Listing, Listing)> {
    let (root, inside) = spot.resolved(root)?;
    let from = below(&root, &inside);
    refuse_other_shape(&work.env, &spot.path, from.is_dir())?;
    fs_err::create_dir_all(&work.folder)?;
    if [&work.folder, &work.shared.data_dir]
        .iter()
        .any(|own| own.canonicalize().is_ok_and(|own| own.starts_with(&from)))
    {
        return Err(StepError::permanent(format!(
            "{} holds Stepwell's own folders; give one inside it",
            readable(&from)
        )));
    }
    let listing = Listing::watching(&from, || meter.add(0, 0))?;
    prepare(work, &listing, meter)?;
    // Opened through the root, a folder that has since become a link leads nowhere else.
    let root = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    let copy = |file: &Listed| -> io::Result<()> {
        let (mut to, mut length) = resumed(work, file, meter)?;
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
        let mut source = root
            .open_with(
                below(&inside, &file.path),
                OpenOptions::new().read(true).custom_flags(flags),
            )?
            .into_std();
        if length > 0 {
            source.seek(SeekFrom::Start(length))?;
        }
        while length < file.size {
            Cancelled::check(work.cancel())?;
            match io::copy(&mut Read::take(&source, CHUNK_BYTES.min(file.size - length)), &mut to)?
            {
                0 => break,
                copied => {
                    length += copied;
                    meter.add(0, copied);
                }
            }
        }
        refuse_other_length(file, length)?;
        to.flush()?;
        meter.add(1, 0);
        file.modified.map_or(Ok(()), |time| to.set_times(FileTimes::new().set_modified(time)))
    };
    tree::each(&listing.files, |file| copy(file).map_err(|error| failed(file, error)))?;
    Ok((listing, Listing::watching(&from, || meter.add(0, 0))?))
}

async fn download(
    work: &Workspace,
    root: &Place,
    file: &Listed,
    meter: &Arc<Meter>,
) -> StepResult<()> {
    let copied = async {
        let listed = file.clone();
        let own_meter = meter.clone();
        let (to, mut length) =
            work.blocking(move |work| Ok(resumed(work, &listed, &own_meter)?)).await?;
        let mut to = tokio::fs::File::from_std(to);
        if length < file.size {
            let place = root.join(&file.path.to_string_lossy()).map_err(StepError::permanent)?;
            let mut chunks = work.shared.storage.read(&place, length).await?;
            while let Some(chunk) = chunks.try_next().await? {
                to.write_all(&chunk).await?;
                length += chunk.len() as u64;
                meter.add(0, chunk.len() as u64);
            }
        }
        to.flush().await?;
        refuse_other_length(file, length)?;
        meter.add(1, 0);
        let to = to.into_std().await;
        let modified = file.modified;
        work.blocking(move |_| Ok(modified.map_or(Ok(()), |time| to.set_modified(time))?)).await
    };
    copied.await.map_err(|error| failed(file, error))
}
