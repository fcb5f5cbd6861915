//! Files that several steps of an item need, fetched once by each worker.

use std::{
    collections::HashMap,
    fs::File,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::StepResult;
use crate::engine::store::private::data_dir_create;

const SLOTS_MAX: usize = 4096;
const UNUSED_MAX: Duration = Duration::from_secs(300);

/// A worker's size-bounded cache of folders. What is in use is never evicted, what nobody has
/// asked for in five minutes is removed, and the whole of it
/// goes when the worker stops or, after a crash, when the next one starts to use its own.
#[derive(Clone)]
pub struct FileCache(Arc<Shelf>);

struct Shelf {
    data_dir: PathBuf,
    bytes_max: u64,
    root: OnceCell<Root>,
    slots: Mutex<HashMap<String, Slot>>,
}

struct Root {
    path: PathBuf,
    /// Tells other workers that this folder is alive.
    _lock: File,
}

struct Slot {
    entry: Arc<OnceCell<Entry>>,
    used_at: Instant,
}

#[derive(Debug)]
struct Entry {
    folder: PathBuf,
    bytes: u64,
}

/// A folder in the cache, which stays for as long as this does.
#[derive(Debug, Clone)]
pub struct Cached {
    folder: PathBuf,
    _in_use: Arc<OnceCell<Entry>>,
}

impl Cached {
    /// The folder that was filled.
    pub fn path(&self) -> &Path {
        &self.folder
    }
}

/// Removes a half-filled folder, off the async threads.
struct Draft(Option<TempDir>);

impl Drop for Draft {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn_blocking(move || drop(folder));
        }
    }
}

impl FileCache {
    pub(crate) fn open(data_dir: &Path, bytes_max: u64) -> Self {
        Self(Arc::new(Shelf {
            data_dir: data_dir.into(),
            bytes_max,
            root: OnceCell::new(),
            slots: Mutex::default(),
        }))
    }

    /// The folder for `key`. If it is not there, `fill` is given an empty one, while other steps
    /// that want the same key wait. The key must change whenever the content would.
    pub async fn get<Fill>(
        &self,
        key: &str,
        fill: impl FnOnce(PathBuf) -> Fill,
    ) -> StepResult<Cached>
    where
        Fill: Future<Output = StepResult<()>>,
    {
        let slot = {
            let mut slots = self.slots();
            let slot = slots
                .entry(key.into())
                .or_insert_with(|| Slot { entry: Arc::default(), used_at: Instant::now() });
            slot.used_at = Instant::now();
            slot.entry.clone()
        };
        let is_new = !slot.initialized();
        let folder = slot.get_or_try_init(|| self.entry_fill(fill)).await?.folder.clone();
        if is_new {
            remove(self.evict()).await;
        }
        Ok(Cached { folder, _in_use: slot })
    }

    /// Removes the folder for `key` now, unless a step is using it.
    pub async fn forget(&self, key: &str) {
        let folder = {
            let mut slots = self.slots();
            let is_unused = slots.get(key).is_some_and(|slot| Arc::strong_count(&slot.entry) == 1);
            is_unused.then(|| Some(slots.remove(key)?.entry.get()?.folder.clone())).flatten()
        };
        remove(folder.into_iter().collect()).await;
    }

    /// Never returns. The next steps of an item may have run on another worker, or never.
    pub(crate) async fn expire<T>(self) -> T {
        loop {
            tokio::time::sleep(UNUSED_MAX / 5).await;
            let is_stale = |_: &String, slot: &mut Slot| {
                Arc::strong_count(&slot.entry) == 1 && slot.used_at.elapsed() > UNUSED_MAX
            };
            let stale = self
                .slots()
                .extract_if(is_stale)
                .filter_map(|(_, slot)| Some(slot.entry.get()?.folder.clone()))
                .collect();
            remove(stale).await;
        }
    }

    pub(crate) async fn close(&self) {
        remove(self.0.root.get().map(|root| root.path.clone()).into_iter().collect()).await;
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<String, Slot>> {
        self.0.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn entry_fill<Fill>(&self, fill: impl FnOnce(PathBuf) -> Fill) -> StepResult<Entry>
    where
        Fill: Future<Output = StepResult<()>>,
    {
        let data_dir = self.0.data_dir.clone();
        let root = self.0.root.get_or_try_init(|| async {
            tokio::task::spawn_blocking(move || root_create(&data_dir)).await?
        });
        let root = root.await?.path.clone();
        let draft = tokio::task::spawn_blocking(|| tempfile::tempdir_in(root)).await??;
        let folder = draft.path().to_owned();
        let mut draft = Draft(Some(draft));
        fill(folder.clone()).await?;
        let files = walkdir::WalkDir::new(&folder).into_iter().flatten();
        let bytes = tokio::task::spawn_blocking(|| {
            files.flat_map(|file| file.metadata()).map(|file| file.len()).sum()
        });
        let bytes = bytes.await?;
        draft.0.take().map(TempDir::keep);
        Ok(Entry { folder, bytes })
    }

    /// Drops the least recently used slots until the rest fit, and returns their folders.
    fn evict(&self) -> Vec<PathBuf> {
        let mut slots = self.slots();
        let is_unused = |slot: &Slot| Arc::strong_count(&slot.entry) == 1;
        slots.retain(|_, slot| slot.entry.initialized() || !is_unused(slot));
        let mut bytes: u64 =
            slots.values().filter_map(|slot| slot.entry.get()).map(|entry| entry.bytes).sum();
        let mut folders = Vec::new();
        while bytes > self.0.bytes_max || slots.len() > SLOTS_MAX {
            let oldest = slots
                .iter()
                .filter(|(_, slot)| is_unused(slot))
                .min_by_key(|(_, slot)| slot.used_at);
            let Some(slot) = oldest.map(|(key, _)| key.clone()).and_then(|key| slots.remove(&key))
            else {
                break;
            };
            if let Some(entry) = slot.entry.get() {
                bytes -= entry.bytes;
                folders.push(entry.folder.clone());
            }
        }
        folders
    }
}

async fn remove(folders: Vec<PathBuf>) {
    if !folders.is_empty() {
        let removal = move || folders.iter().try_for_each(fs_err::remove_dir_all);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(removal).await {
            tracing::warn!("could not clean the file cache: {error}");
        }
    }
}

fn root_create(data_dir: &Path) -> anyhow::Result<Root> {
    use std::os::unix::fs::DirBuilderExt;
    data_dir_create(data_dir)?;
    let caches = data_dir.join("cache");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&caches)?;
    // In turns, or one worker could sweep away the folder that another has not locked yet.
    let turn = File::open(&caches)?;
    turn.lock()?;
    for other in fs_err::read_dir(&caches)? {
        let other = other?.path();
        if File::open(&other).is_ok_and(|folder| folder.try_lock().is_ok()) {
            let _ = std::fs::remove_dir_all(other);
        }
    }
    let path = tempfile::Builder::new().prefix("worker-").tempdir_in(&caches)?.keep();
    let lock = File::open(&path)?;
    lock.lock()?;
    Ok(Root { path, _lock: lock })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    async fn get(cache: &FileCache, key: &str, fills: &AtomicUsize) -> Cached {
        let fill = |folder: PathBuf| async move {
            fills.fetch_add(1, SeqCst);
            Ok(tokio::fs::write(folder.join("file"), vec![0; 100_000]).await?)
        };
        cache.get(key, fill).await.unwrap()
    }

    #[tokio::test]
    async fn a_key_is_fetched_once_and_evicted_only_when_unused() {
        let data = tempfile::tempdir().unwrap();
        let fills = AtomicUsize::new(0);
        let cache = FileCache::open(data.path(), 150_000);
        let (a, again) = tokio::join!(get(&cache, "a", &fills), get(&cache, "a", &fills));
        assert_eq!((a.path(), fills.load(SeqCst)), (again.path(), 1));

        let b = get(&cache, "b", &fills).await.path().to_owned();
        let _c = get(&cache, "c", &fills).await;
        assert!(a.path().exists() && !b.exists());
    }

    #[tokio::test]
    async fn a_dead_workers_cache_is_swept_and_a_live_ones_is_not() {
        let data = tempfile::tempdir().unwrap();
        let fills = AtomicUsize::new(0);
        let [live, dead, next] = [(); 3].map(|()| FileCache::open(data.path(), 1 << 20));
        let kept = get(&live, "a", &fills).await;
        let left = get(&dead, "a", &fills).await.path().to_owned();
        drop(dead);
        get(&next, "a", &fills).await;
        assert!(kept.path().exists() && !left.exists());
    }
}
