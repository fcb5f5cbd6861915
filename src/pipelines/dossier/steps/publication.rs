//! The step of the `dossier_publication` machine.

use stepwell::{Context, Item, Mistake, Next, StepError, StepResult};

use crate::pipelines::dossier::operations::publication::{self, Plan, Terms};

pub(crate) async fn publish(context: Context, item: Item<Terms>) -> StepResult {
    let now = context.store().now().await?;
    let mut transaction = context.transaction().await?;
    match publication::carry_out(&mut transaction, &item.key, &item.env, now).await {
        Ok(Plan::Dropped) => Ok(Next::go().with_message("it is no longer scheduled")),
        Ok(Plan::Later(at)) => Ok(Next::sleep_until(at)),
        Ok(Plan::Published(preview)) => Ok(Next::go().with_message(format!("published {preview}"))),
        Err(error) if error.is::<Mistake>() => Err(StepError::permanent(error)),
        Err(error) => Err(error.into()),
    }
}
