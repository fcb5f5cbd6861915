use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::{
    Context, Item, RawItem, StepError, StepResult,
    general::{resident::Resident, sql::Script},
};

/// After so long, the items of a convoy that have not begun go back.
pub(crate) const CONVOY_TIME_MAX: Duration = Duration::from_millis(150);

type Answers = BoxFuture<'static, StepResult<Vec<StepResult>>>;
type Call = Arc<dyn Fn(Context, Vec<RawItem>) -> Answers + Send + Sync>;

/// The code of a step: an async function from a context and an item to what comes next.
///
/// Its future is dropped when the step times out or the item is taken away.
#[derive(Clone)]
pub struct Action {
    call: Call,
    pub(crate) batch_size: usize,
    /// False saves a step that is known to log nothing the cost of a span.
    pub(crate) may_log: bool,
    /// It applies the step's timeout itself, since some of its time does not count.
    pub(crate) keeps_own_time: bool,
    pub(crate) convoy: Option<Convoy>,
}

/// What the items of a quick step can share, one after another.
#[derive(Clone)]
pub(crate) enum Convoy {
    Resident(Arc<Resident>),
    /// With the statements, if it is a `sql` step's.
    Transaction(Option<Arc<Script>>),
}

impl Action {
    /// A step that takes one item. An env that does not fit `Env` fails the item for good.
    pub fn new<Env, F, Fut>(step: F) -> Self
    where
        Env: DeserializeOwned,
        F: Fn(Context, Item<Env>) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = StepResult> + Send + 'static,
    {
        let call = move |context, mut items: Vec<RawItem>| -> Answers {
            let started = items.pop().map(|item| item.typed().map(|item| step(context, item)));
            Box::pin(async move {
                match started {
                    Some(started) => Ok(vec![Ok(started?.await?)]),
                    None => Ok(Vec::new()),
                }
            })
        };
        Self::calling(Arc::new(call), 1)
    }

    /// A step that takes up to `size` items and answers for each, in order. An outer error
    /// counts for all of them.
    pub fn batch<Env, F, Fut>(size: usize, step: F) -> Self
    where
        Env: DeserializeOwned,
        F: Fn(Context, Vec<Item<Env>>) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = StepResult<Vec<StepResult>>> + Send + 'static,
    {
        let call = move |context, items: Vec<RawItem>| -> Answers {
            let mut fitting = Vec::new();
            let fits: Vec<StepResult<()>> =
                items.into_iter().map(|item| item.typed().map(|item| fitting.push(item))).collect();
            let asked = fitting.len();
            let started = (asked > 0).then(|| step(context, fitting));
            Box::pin(async move {
                let answers = match started {
                    Some(started) => started.await?,
                    None => Vec::new(),
                };
                if answers.len() != asked {
                    let cause =
                        format!("the step gave {} answers for {asked} items", answers.len());
                    return Err(StepError::permanent(cause));
                }
                let mut answers = answers.into_iter();
                Ok(fits
                    .into_iter()
                    .filter_map(|fit| fit.err().map(Err).or_else(|| answers.next()))
                    .collect())
            })
        };
        Self::calling(Arc::new(call), size.max(1))
    }

    /// Like [`Self::batch`], for a function that first takes what a pipeline's steps share.
    pub fn batch_sharing<Shared, Env, Fut>(
        shared: &Arc<Shared>,
        size: usize,
        step: fn(Arc<Shared>, Context, Vec<Item<Env>>) -> Fut,
    ) -> Self
    where
        Shared: Send + Sync + 'static,
        Env: DeserializeOwned + 'static,
        Fut: Future<Output = StepResult<Vec<StepResult>>> + Send + 'static,
    {
        let shared = shared.clone();
        Self::batch(size, move |context, items| step(shared.clone(), context, items))
    }

    /// Says that a step made by [`Self::new`] does nothing but read and write in its
    /// [transaction](Context::transaction), and leaves no setting or temporary table there.
    ///
    /// While it is quick, its items then share a transaction and a commit. Each still commits
    /// exactly once, and a bad or slow one is taken out, so the step may run again for the others.
    #[must_use]
    pub fn only_in_transaction(mut self) -> Self {
        if self.batch_size == 1 {
            self.convoy = Some(Convoy::Transaction(None));
        }
        self
    }

    fn calling(call: Call, batch_size: usize) -> Self {
        Self { call, batch_size, may_log: true, keeps_own_time: false, convoy: None }
    }

    pub(crate) fn call(&self, context: Context, items: Vec<RawItem>) -> Answers {
        (self.call)(context, items)
    }
}
