//! A worker's resident processes: as many of each program as its work needs.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::{sync::Semaphore, time::Instant};

use super::program::Sources;
use super::{
    Program,
    instance::{Census, Instance},
};
use crate::engine::step::{Services, StepResult};
use crate::engine::store::{self, Store};

/// Work that has waited so long for a process may start another.
const GROW_AFTER: Duration = Duration::from_millis(50);
const GROW_LOOK_EVERY: Duration = Duration::from_millis(10);
/// After one more could not start, as when the first has taken a port or the GPU.
const GROW_PAUSE: Duration = Duration::from_secs(60);
const SPARE_IDLE_MAX: Duration = Duration::from_secs(60);

/// How the reason begins for which a step is paused whose program ends as it starts.
pub(super) const UNLOADABLE: &str = "before it read an item, ";

#[derive(Default)]
pub(crate) struct Residents {
    pools: Mutex<HashMap<Program, Arc<Pool>>>,
    /// The files of the programs that could not load.
    unloadable: Mutex<Vec<Arc<Sources>>>,
}

pub(super) struct Pool {
    state: Mutex<State>,
    /// A permit for each idle process, so that work gets them in the order of its asking.
    idle_count: Semaphore,
    /// Set once the program has answered out of order.
    pub goes_one_by_one: AtomicBool,
}

struct State {
    most: usize,
    /// With when each came back. The latest is taken first, so that spare ones grow old.
    idle: Vec<(Instance, Instant)>,
    alive: Arc<()>,
    starting: Arc<()>,
    grows_from: Instant,
}

impl Residents {
    pub(super) fn pool(&self, program: &Program) -> Arc<Pool> {
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        pools.entry(program.clone()).or_insert_with(|| Arc::new(Pool::new(program.most))).clone()
    }

    pub(super) fn note_unloadable(&self, sources: Arc<Sources>) {
        self.unloadable().push(sources);
    }

    fn unloadable(&self) -> MutexGuard<'_, Vec<Arc<Sources>>> {
        self.unloadable.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Once the code of a program that could not load has changed, it lifts the pauses of all such
    /// steps. One that is still broken pauses again.
    pub async fn resume_mended(&self, store: &Store) -> store::Result<()> {
        let noted = self.unloadable().clone();
        let count = noted.len();
        let has_changed = move || noted.iter().any(|sources| sources.have_changed());
        if count > 0 && tokio::task::spawn_blocking(has_changed).await.unwrap_or(false) {
            store.clone().acting_as("stepwell").lift_of_steps(UNLOADABLE).await?;
            self.unloadable().drain(..count);
        }
        Ok(())
    }

    /// Ends the processes that have long been idle, but for one of each program.
    pub async fn thin_out(&self) {
        self.retire(1, SPARE_IDLE_MAX).await;
    }

    /// Ends all idle processes.
    pub async fn close(&self) {
        self.retire(0, Duration::ZERO).await;
    }

    async fn retire(&self, kept: usize, idle_for: Duration) {
        let pools: Vec<_> =
            self.pools.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect();
        let spare = pools.iter().flat_map(|pool| std::iter::from_fn(|| pool.spare(kept, idle_for)));
        join_all(spare.map(Instance::retire).collect::<Vec<_>>()).await;
    }
}

impl Pool {
    fn new(most: Option<u16>) -> Self {
        let state = State {
            most: most.map_or(usize::MAX, usize::from),
            idle: Vec::new(),
            alive: Arc::default(),
            starting: Arc::default(),
            grows_from: Instant::now(),
        };
        Self {
            state: Mutex::new(state),
            idle_count: Semaphore::new(0),
            goes_one_by_one: AtomicBool::new(false),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An idle process, or a new one.
    pub async fn take(&self, program: &Program, services: &Services) -> StepResult<Instance> {
        loop {
            match self.idle_or_room().await {
                Ok(mut instance) => match instance.is_fit(program.name()).await {
                    true => return Ok(instance),
                    false => drop(tokio::spawn(instance.retire())),
                },
                Err(census) => return Instance::start(program, services, census).await,
            }
        }
    }

    /// `Err` is leave to start one.
    async fn idle_or_room(&self) -> Result<Instance, Census> {
        let asked_at = Instant::now();
        let mut turn = pin!(self.idle_count.acquire());
        let mut patience = Duration::ZERO;
        loop {
            if let Ok(Ok(permit)) = tokio::time::timeout(patience, &mut turn).await {
                permit.forget();
                match self.state().idle.pop() {
                    Some((instance, _)) => return Ok(instance),
                    None => turn.set(self.idle_count.acquire()),
                }
            }
            if let Some(census) = self.state().room(asked_at.elapsed()) {
                return Err(census);
            }
            patience = GROW_LOOK_EVERY;
        }
    }

    pub fn put_back(&self, instance: Instance) {
        self.state().idle.push((instance, Instant::now()));
        self.idle_count.add_permits(1);
    }

    /// Notes that one could not start. True if others are at work, which will do.
    pub fn can_do_without(&self) -> bool {
        let mut state = self.state();
        let has_others = state.working() > 0;
        if has_others {
            state.grows_from = Instant::now() + GROW_PAUSE;
        }
        has_others
    }

    fn spare(&self, kept: usize, idle_for: Duration) -> Option<Instance> {
        let mut state = self.state();
        let (_, since) = state.idle.first().filter(|_| state.idle.len() > kept)?;
        if since.elapsed() < idle_for {
            return None;
        }
        self.idle_count.try_acquire().ok()?.forget();
        Some(state.idle.remove(0).0)
    }
}

impl State {
    fn working(&self) -> usize {
        Arc::strong_count(&self.alive).saturating_sub(Arc::strong_count(&self.starting))
    }

    /// The pool at most doubles at a time, since a start may load a large model.
    fn room(&self, waited: Duration) -> Option<Census> {
        let starting = Arc::strong_count(&self.starting) - 1;
        let may_grow = match self.working() {
            working if working + starting >= self.most => false,
            0 => starting == 0,
            working => {
                starting < working && waited >= GROW_AFTER && Instant::now() >= self.grows_from
            }
        };
        may_grow
            .then(|| Census { _alive: self.alive.clone(), starting: Some(self.starting.clone()) })
    }
}
