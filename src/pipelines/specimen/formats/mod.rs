//! The files and values that it reads and writes. Nothing here knows a server or the database.

pub mod digest;
pub mod event;
