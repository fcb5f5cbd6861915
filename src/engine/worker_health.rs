//! How a worker is doing, for `/metrics`, `/readyz`, `doctor` and the alerts.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{sync::Notify, time::Instant};

/// Failures that go on for this long are a stall.
const STALL_AFTER: Duration = Duration::from_secs(3);
/// Whatever fails is tried again sooner, so after this long it has worked.
const OVER_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct WorkerHealth {
    /// The worker's host and process id.
    pub name: String,
    pub metrics: OnceLock<prometheus::Registry>,
    pub is_working: AtomicBool,
    /// Told each time that it is empty, and finds nothing to claim.
    pub idled: Notify,
    born_at: Instant,
    /// When its loop last turned, in milliseconds since `born_at`.
    turned_at: AtomicU64,
    /// By what it was doing.
    failures: Mutex<BTreeMap<&'static str, Failures>>,
}

struct Failures {
    first_at: Instant,
    last_at: Instant,
    cause: String,
}

/// Something that the worker must do, and keeps failing at.
pub(crate) struct Stall {
    pub doing: &'static str,
    pub lasted: Duration,
    cause: String,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lasted = humantime::format_duration(Duration::from_secs(self.lasted.as_secs()));
        write!(f, "has been unable to {} for {lasted}: {}", self.doing, self.cause)
    }
}

impl WorkerHealth {
    pub fn new(name: String) -> Self {
        Self {
            name,
            metrics: OnceLock::new(),
            is_working: AtomicBool::new(false),
            idled: Notify::new(),
            born_at: Instant::now(),
            turned_at: AtomicU64::new(0),
            failures: Mutex::default(),
        }
    }

    pub(crate) fn turned(&self, now: Instant) {
        self.turned_at.store((now - self.born_at).as_millis() as u64, Relaxed);
    }

    pub(crate) fn since_turn(&self) -> Duration {
        self.born_at.elapsed().saturating_sub(Duration::from_millis(self.turned_at.load(Relaxed)))
    }

    pub(crate) fn failed(&self, doing: &'static str, cause: String) {
        let now = Instant::now();
        let mut failures = self.failures();
        let first_at = failures.get(doing).map_or(now, |earlier| earlier.first_at);
        failures.insert(doing, Failures { first_at, last_at: now, cause });
    }

    pub(crate) fn recovered(&self, doing: &'static str) {
        self.failures().remove(doing);
    }

    /// The longest one.
    pub fn stall(&self) -> Option<Stall> {
        let failures = self.failures();
        let stalls = failures.iter().map(|(doing, failures)| Stall {
            doing,
            lasted: failures.last_at - failures.first_at,
            cause: failures.cause.clone(),
        });
        stalls.filter(|stall| stall.lasted >= STALL_AFTER).max_by_key(|stall| stall.lasted)
    }

    fn failures(&self) -> MutexGuard<'_, BTreeMap<&'static str, Failures>> {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.retain(|_, failures| failures.last_at.elapsed() < OVER_AFTER);
        failures
    }
}
