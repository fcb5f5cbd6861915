//! Its own tables.

pub mod ledger;
pub mod secret_url;
