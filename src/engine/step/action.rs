use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::{Context, Item, RawItem, StepError, StepResult};

type Answers = BoxFuture<'static, StepResult<Vec<StepResult>>>;

/// The code of a step: an async function from a context and an item to what comes next.
///
/// Its future is dropped when the step times out or the item is taken away.
#[derive(Clone)]
pub struct Action {
    call: Arc<dyn Fn(Context, Vec<RawItem>) -> Answers + Send + Sync>,
    pub(crate) batch_size: usize,
    /// False saves a step that is known to log nothing the cost of a span.
    pub(crate) may_log: bool,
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
        Self { call: Arc::new(call), batch_size: 1, may_log: true }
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
        Self { call: Arc::new(call), batch_size: size.max(1), may_log: true }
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

    pub(crate) fn call(&self, context: Context, items: Vec<RawItem>) -> Answers {
        (self.call)(context, items)
    }
}
