//! How search reads a text and a question. Postgres and the search server only look up what is made
//! here, so they agree.

mod passage;
mod question;
mod spellings;
mod stems;
mod terms;

pub(crate) use passage::Passage;
pub(crate) use question::{Pattern, Question};
pub(crate) use terms::{is_raised, terms};
