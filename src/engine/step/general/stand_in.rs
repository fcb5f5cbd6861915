//! A step that a test answers for, in place of the step's own code.

use serde_json::value::RawValue;

use super::{reply, template::PlainItem};
use crate::engine::{
    machine::{Step, StepKind},
    step::{Action, Next, StepResult},
};

/// `ask` takes the item as JSON, and gives the answer as a resident program would.
pub(crate) fn action<Asking>(
    step: &Step,
    ask: impl Fn(String) -> Asking + Send + Sync + 'static,
) -> Action
where
    Asking: Future<Output = StepResult<String>> + Send + 'static,
{
    let outcomes: Vec<String> = step.on.keys().cloned().collect();
    let is_reply = matches!(&step.kind, StepKind::Http(call) if !call.answer);
    let mut action = Action::new(move |_, item: PlainItem| {
        let asking = serde_json::to_string(&item).map(&ask);
        let outcomes = outcomes.clone();
        async move {
            let answer = asking?.await?;
            let fields: reply::Fields = serde_json::from_str(&answer)?;
            if is_reply && !fields.contains_key("stepwell") {
                return Ok(Next::go().set(&item.state, RawValue::from_string(answer)?));
            }
            // The item has the file of its children, which must last until here.
            drop(item);
            reply::next(fields, &outcomes)
        }
    });
    // A debugger may hold it for any time.
    action.keeps_own_time = true;
    action
}
