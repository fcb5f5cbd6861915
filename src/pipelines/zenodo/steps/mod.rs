//! What its machines do, and how their items come in.

pub mod day;
pub mod inputs;
pub mod listing;
pub mod loading;
pub mod matching;
pub mod records;
pub mod validation;
