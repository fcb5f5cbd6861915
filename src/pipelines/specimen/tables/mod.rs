//! Its own tables.

pub mod media;
pub mod sent;
