//! What its machines do, and how their items come in.

pub mod document;
pub mod dossier;
pub mod handlers;
pub mod inputs;
pub mod page;
pub mod publication;
pub mod sync;
