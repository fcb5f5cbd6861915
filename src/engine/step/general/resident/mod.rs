//! Programs that stay: one item a line in, one answer a line out. docs/resident.md has the protocol.

mod answers;
mod exchange;
mod input;
mod instance;
mod journals;
mod output;
mod pool;
mod program;

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    reply::{self, Fields},
    template::PlainItem,
    transcript,
};
use crate::engine::{
    machine::Step,
    step::{Action, Context, Convoy, RawItem, Services, Severity, StepError, StepResult},
};
pub(crate) use exchange::{Exchange, Reply, Request};
pub(crate) use pool::Residents;
pub(super) use program::{Launch, Program};

/// A step that a resident program works for.
pub(crate) struct Resident {
    program: Program,
    outcomes: Vec<String>,
    timeout: Duration,
}

pub(super) fn action(program: Program, step: &Step, batch: Option<usize>) -> Action {
    let outcomes = step.on.keys().cloned().collect();
    let resident = Arc::new(Resident { program, outcomes, timeout: step.timeout });
    let mut action = Action::batch_sharing(&resident, batch.unwrap_or(1), run_batch);
    action.keeps_own_time = true;
    if batch.is_none() {
        action.convoy = Some(Convoy::Resident(resident));
    }
    action
}

impl Resident {
    /// What the program is sent for one item.
    pub fn line_for(&self, item: RawItem) -> StepResult<Vec<u8>> {
        self.line_of(&item.typed::<Box<RawValue>>()?)
    }

    fn line_of(&self, value: &impl Serialize) -> StepResult<Vec<u8>> {
        let mut json = serde_json::to_string(value)?;
        // An earlier step's answer may be laid out on lines, and Node ends one at the last two.
        let breaks = [('\n', " "), ('\r', " "), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")];
        for (line_break, harmless) in breaks {
            if json.contains(line_break) {
                json = json.replace(line_break, harmless);
            }
        }
        let mut line = json.into_bytes();
        line.resize((line.len() + 1).next_multiple_of(self.program.block_bytes()) - 1, b' ');
        line.push(b'\n');
        Ok(line)
    }

    pub fn exchange<'a>(&'a self, services: &'a Services, requests: Vec<Request>) -> Exchange<'a> {
        Exchange::new(services, &self.program, self.timeout, requests)
    }

    /// What comes next for an item, by the line that answered for it.
    pub async fn next(self: &Arc<Self>, line: Box<RawValue>, log: String) -> StepResult {
        let resident = self.clone();
        reply::read(line.get().len(), move || resident.next_now(&line, log)).await
    }

    fn next_now(&self, answer: &RawValue, log: String) -> StepResult {
        let fields: StepResult<Option<Fields>> =
            serde_json::from_str(answer.get()).map_err(|_| garbled(answer.get()));
        match fields.and_then(|fields| reply::next(fields.unwrap_or_default(), &self.outcomes)) {
            Ok(next) => Ok(next.with_output(log)),
            Err(error) => Err(error.with_output(log)),
        }
    }

    /// A list has an answer for each item. An object is an error of the whole batch.
    fn each_next(&self, line: &RawValue, log: &str) -> StepResult<Vec<StepResult>> {
        let Ok(answers) = serde_json::from_str::<Vec<&RawValue>>(line.get()) else {
            let mut error = self.next_now(line, log.into()).err().unwrap_or_else(|| {
                reply::malformed("a batch needs a list, with an answer for each item")
            });
            error.may_be_one_items = error.backtrace.is_some();
            return Err(error);
        };
        // A copy of the log for each item would fill the history.
        let next = |(number, answer)| {
            let own_log = if number == 0 { log } else { "" };
            self.next_now(answer, own_log.into()).map_err(|error| error.with_output(log))
        };
        Ok(answers.into_iter().enumerate().map(next).collect())
    }
}

async fn run_batch(
    resident: Arc<Resident>,
    context: Context,
    items: Vec<PlainItem>,
) -> StepResult<Vec<StepResult>> {
    let Some(first) = items.first() else { return Ok(Vec::new()) };
    let halt = context.cancellation().clone();
    let request = Request { author: context.author(first), line: resident.line_of(&items)?, halt };
    let mut replies = resident.exchange(context.services(), vec![request]).next().await;
    match replies.pop() {
        Some((_, Reply::Ended { line: Ok(line), log, .. })) => {
            reply::read(line.get().len(), move || resident.each_next(&line, &log)).await
        }
        Some((_, Reply::Ended { line: Err(mut error), log, .. })) => {
            error.may_be_one_items = matches!(error.severity, Severity::Temporary(_));
            Err(error.with_output(log))
        }
        _ => Err(StepError::new(Severity::Interrupted, "the program did not get the batch")),
    }
}

fn garbled(line: &str) -> StepError {
    reply::malformed(format!(
        "`{}` is no JSON object; write one on a line for each item, and logs on standard error",
        transcript::quote(line)
    ))
}
