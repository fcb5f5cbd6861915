//! Makes an item of whatever has come to rest in a hot folder.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::answered;
use crate::engine::{
    drops::{self, Stamp},
    machine::{Machine, Watch, json_of},
    site::Site,
    store::{self, Arrival, Store},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Looking at a large folder takes at most a tenth of the time.
const REST_FACTOR: u32 = 9;

pub(super) struct Watcher {
    machine: String,
    watch: Arc<Watch>,
    folder: PathBuf,
    /// By path, at the last look.
    seen: BTreeMap<String, Seen>,
}

struct Seen {
    drop: Dropped,
    since: Instant,
    is_taken: bool,
}

#[derive(PartialEq)]
struct Dropped {
    name: String,
    version: String,
    motion: String,
    identity: String,
    defect: Option<Defect>,
}

/// Why no step should work on a drop.
#[derive(PartialEq)]
struct Defect {
    cause: String,
    /// If not, its env has no `path`, so that a retry cannot reach it.
    may_be_retried: bool,
}

impl Defect {
    fn barring(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), may_be_retried: false }
    }

    fn passing(cause: String) -> Self {
        Self { cause, may_be_retried: true }
    }

    fn within(stamp: &Stamp) -> Option<Self> {
        let stray = stamp.stray.as_ref().map(|name| {
            Self::barring(format!(
                "{name:?} is a device, or a link that leads out of it; remove that, and it goes on"
            ))
        });
        let partial = stamp.partial.as_ref().map(|name| {
            Self::passing(format!(
                "{name:?} is half written; it goes on once that is whole or gone"
            ))
        });
        stray.or(partial)
    }
}

/// Takes what lies in the machine's hot folders now, for a command that does not stay. What is
/// still changing after `settle` is left for the next time.
pub(crate) async fn take_in(site: &Site, store: &Store, machine: &Machine) -> Result<()> {
    let mut watchers = Watcher::all(site, machine);
    let mut longest = Duration::ZERO;
    for watcher in &mut watchers {
        watcher.look(store).await?;
        if watcher.seen.values().any(|seen| !seen.is_taken) {
            longest = longest.max(watcher.watch.settle);
        }
    }
    if !longest.is_zero() {
        tracing::info!(machine = machine.name, "waiting to see that its files no longer change");
        tokio::time::sleep(longest).await;
        for watcher in &mut watchers {
            watcher.look(store).await?;
        }
    }
    Ok(())
}

/// Takes what lies in `folder` at once, as the machine's first `[[watch]]` would.
pub(crate) async fn take_now(store: &Store, machine: &Machine, folder: PathBuf) -> Result<()> {
    let Some(watch) = machine.watches.first().cloned() else {
        anyhow::bail!("`{}` has no [[watch]]", machine.name);
    };
    let mut watcher = Watcher::new(machine, watch, folder);
    watcher.look_with(store, Duration::ZERO).await
}

impl Watcher {
    pub fn all(site: &Site, machine: &Machine) -> Vec<Self> {
        let base_dir = &site.settings().base_dir;
        let of_one =
            |watch: &Arc<Watch>| Self::new(machine, watch.clone(), base_dir.join(&watch.path));
        machine.watches.iter().map(of_one).collect()
    }

    fn new(machine: &Machine, watch: Arc<Watch>, folder: PathBuf) -> Self {
        let folder = folder.components().collect();
        Self { machine: machine.name.clone(), watch, folder, seen: BTreeMap::new() }
    }

    /// Returns how long until the next look.
    pub async fn look(&mut self, store: &Store) -> Result<Duration> {
        let began = Instant::now();
        self.look_with(store, self.watch.settle).await?;
        Ok(LOOK_EVERY.min(self.watch.settle).max(began.elapsed() * REST_FACTOR))
    }

    async fn look_with(&mut self, store: &Store, settle: Duration) -> Result<()> {
        let began = Instant::now();
        let watch = self.watch.clone();
        let folder = self.folder.clone();
        let found = tokio::task::spawn_blocking(move || scan(&folder, &watch)).await??;
        self.compare(store, found).await?;

        let store = store.clone().acting_as("watch");
        for (path, seen) in self.seen.iter_mut().filter(|(_, seen)| !seen.is_taken) {
            if began.saturating_duration_since(seen.since) >= settle {
                let arrival = arrival(&self.watch, path, &seen.drop);
                answered(store::drop_take(&store, &self.machine, arrival)).await?;
                seen.is_taken = true;
            }
        }
        Ok(())
    }

    /// Notes what has gone, come or changed since the last look.
    async fn compare(&mut self, store: &Store, mut found: BTreeMap<String, Dropped>) -> Result<()> {
        let now = Instant::now();
        for (path, seen) in self.seen.iter().filter(|(path, _)| !found.contains_key(*path)) {
            answered(store::drop_gone(store, &self.machine, path, &seen.drop.version)).await?;
        }
        self.seen.retain(|path, seen| found.get(path) == Some(&seen.drop));
        found.retain(|path, _| !self.seen.contains_key(path));
        if found.is_empty() {
            return Ok(());
        }
        let paths: Vec<&str> = found.keys().map(String::as_str).collect();
        let known = answered(store::drops_known(store, &self.machine, &paths)).await?;
        let known: HashMap<String, String> = known.into_iter().collect();
        for (path, drop) in found {
            let is_taken = known.get(&path) == Some(&drop.version);
            self.seen.insert(path, Seen { drop, since: now, is_taken });
        }
        Ok(())
    }
}

fn arrival<'a>(watch: &Watch, path: &'a str, drop: &'a Dropped) -> Arrival<'a> {
    let Dropped { name, version, identity, defect, .. } = drop;
    let mut env: Value = json_of(&watch.env.clone().into());
    if defect.as_ref().is_none_or(|defect| defect.may_be_retried) {
        env["path"] = json!(path);
    }
    env["name"] = json!(name);
    env["version"] = json!(version);
    let defect = defect.as_ref().map(|defect| defect.cause.as_str());
    Arrival { path, name, version, identity, env, settle: watch.settle, defect }
}

/// Blocks.
fn scan(folder: &Path, watch: &Watch) -> io::Result<BTreeMap<String, Dropped>> {
    let mut found = BTreeMap::new();
    for path in drops::list(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if watch.wants(&name)
            && let Some(drop) = described(&path, name)
        {
            found.insert(path.to_string_lossy().into(), drop);
        }
    }
    Ok(found)
}

/// `None` if it has gone, or is a folder with no file yet.
fn described(path: &Path, name: String) -> Option<Dropped> {
    let about = path.symlink_metadata().ok()?;
    let identity = format!("{} {:?}", about.ino(), about.created().ok());
    let (inner_defect, version, motion) = match Stamp::of(path) {
        Ok(stamp) if stamp.files == 0 => return None,
        Ok(stamp) => (Defect::within(&stamp), stamp.version, stamp.motion),
        Err(error) => {
            let defect = Defect::passing(format!("it cannot be read: {error}"));
            (Some(defect), String::new(), String::new())
        }
    };
    let defect = if path.to_str().is_none() {
        Some(Defect::barring("its name is not UTF-8; rename it, and cancel this item"))
    } else if !about.is_file() && !about.is_dir() {
        Some(Defect::barring(
            "it is a link or a device; put the file itself there, and cancel this item",
        ))
    } else {
        inner_defect
    };
    Some(Dropped { name, version, motion, identity, defect })
}
