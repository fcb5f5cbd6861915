//! Keeps the steps that wait behind a refused one from making the same request.

use std::time::{Duration, Instant};

use stepwell::{StepError, StepResult};

/// Long enough for a pause to reach every step.
const MEMORY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Refusal(Option<(Instant, StepError)>);

impl Refusal {
    /// Does `attempt`, unless one has just paused the step.
    pub async fn unless_recent<T>(
        &mut self,
        attempt: impl Future<Output = StepResult<T>>,
    ) -> StepResult<T> {
        if let Some((_, error)) = self.0.as_ref().filter(|(at, _)| at.elapsed() < MEMORY) {
            return Err(error.clone());
        }
        let result = attempt.await;
        let pause = result.as_ref().err().filter(|error| error.is_pause());
        self.0 = pause.map(|error| (Instant::now(), error.clone()));
        result
    }
}
