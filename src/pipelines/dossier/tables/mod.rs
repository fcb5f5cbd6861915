//! Its own tables.

pub mod events;
pub mod figures;
pub mod holds;
pub mod proposal;
pub mod texts;
