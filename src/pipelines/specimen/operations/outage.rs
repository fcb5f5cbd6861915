//! Ends the events' backoff once the broker, or DiSSCo's database, is back. After a long outage it
//! would last an hour.

use std::time::Duration;

use anyhow::Result;
use stepwell::{
    Store,
    store::{Change, Filter, Status},
};
use tokio::time::{sleep, timeout};

use crate::pipelines::specimen::{
    clients::{broker, dissco},
    machines::MACHINE,
    shared::Checker,
};

const POLL: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Runs `work`, and looks for the end of an outage before it and all the while.
pub(crate) async fn watch_during(
    checker: &Checker,
    store: &Store,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let look = async || {
        // The consumer holds on to its messages while Postgres is away, so this must not end it.
        if let Err(error) = end_if_over(checker, store).await {
            tracing::debug!("could not look for events that wait for a server: {error:#}");
        }
    };
    look().await;
    let watch = async {
        loop {
            sleep(POLL).await;
            look().await;
        }
    };
    tokio::select! {
        result = work => result,
        () = watch => Ok(()),
    }
}

async fn end_if_over(checker: &Checker, store: &Store) -> Result<()> {
    if let Some(broker) = &checker.broker {
        resume_if(store, "publish", broker::UNREACHABLE, broker.answers()).await?;
    }
    if checker.settings.database_url.is_some() {
        resume_if(store, "compare", dissco::UNREACHABLE, checker.dissco.answers()).await?;
    }
    Ok(())
}

async fn resume_if(
    store: &Store,
    step: &str,
    cause: &str,
    answers: impl Future<Output = bool>,
) -> Result<()> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (
             SELECT FROM stepwell.items
             WHERE machine = $1 AND status IN ('waiting', 'failed') AND state = $2
             AND strpos(status_message, $3) > 0)",
    );
    let is_held_up: bool =
        query.persistent(false).bind(MACHINE).bind(step).bind(cause).fetch_one(store).await?;
    if is_held_up && timeout(PROBE_TIMEOUT, answers).await.unwrap_or(false) {
        resume(store, step, cause).await?;
    }
    Ok(())
}

/// Retries the events that failed at `step` by this cause, and all that wait there: some timed out
/// behind the others.
pub(crate) async fn resume(store: &Store, step: &str, cause: &str) -> Result<()> {
    let at_step = |status| Filter::machine(MACHINE).at(step).with_status(status);
    let failed = at_step(Status::Failed).with_error(cause);
    store.change(&at_step(Status::Waiting), &Change::Retry).await?;
    store.change(&failed, &Change::Retry).await?;
    Ok(())
}
