//! The files and values that it reads and writes. Nothing here knows a server or the database.

pub mod kind;
pub mod layout;
pub mod names;
pub mod request;
pub mod tree;
pub mod xml;
