//! The files and values that it reads and writes. Nothing here knows a server or the database.

pub mod access;
mod access_words;
pub mod crosswalk;
pub mod cycles;
pub mod defect;
pub mod export;
pub mod functions;
pub mod marker;
pub mod membership;
pub mod omissions;
pub mod reach;
pub mod record;
pub mod rules;
pub mod ruling;
pub mod sheet;
pub mod triples;
pub mod visibility;
pub mod yaml;
