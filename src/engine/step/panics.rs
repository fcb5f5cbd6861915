//! Turns a step's panic into its error, with the place and backtrace of the panic itself.

use std::{
    backtrace::Backtrace,
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    pin::pin,
    sync::Once,
    task::Poll,
};

use super::{StepError, StepResult};

thread_local! {
    static IN_STEP: Cell<bool> = const { Cell::new(false) };
    static TRACE: Cell<Option<String>> = const { Cell::new(None) };
}

pub(crate) fn hook_install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(location) if IN_STEP.get() => {
                TRACE.set(Some(format!("at {location}\n{}", Backtrace::force_capture())))
            }
            _ => earlier(info),
        }));
    });
}

pub(crate) fn caught<T>(work: impl FnOnce() -> T) -> StepResult<T> {
    let was_in_step = IN_STEP.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IN_STEP.set(was_in_step);
    result.map_err(|payload| {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        let mut error =
            StepError::temporary(format!("the step panicked: {}", text.unwrap_or("no message")));
        error.backtrace = TRACE.take();
        error.may_be_one_items = true;
        error
    })
}

pub(crate) async fn guarded<T>(work: impl Future<Output = StepResult<T>>) -> StepResult<T> {
    let mut work = pin!(work);
    std::future::poll_fn(|waker| {
        caught(|| work.as_mut().poll(waker)).unwrap_or_else(|error| Poll::Ready(Err(error)))
    })
    .await
}
