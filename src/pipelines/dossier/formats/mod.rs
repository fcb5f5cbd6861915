//! The files and values that it reads and writes. Nothing here knows a server or the database.

pub mod inspection;
pub mod inventory;
pub mod layer;
pub mod matching;
pub mod media;
pub mod picture;
pub mod recognition;
pub mod search;
pub mod typed;
