//! Its own tables.

pub mod events;
pub mod figures;
pub mod holds;
pub mod proposal;
pub mod public;
pub mod terms;
pub mod texts;
pub mod unread;
