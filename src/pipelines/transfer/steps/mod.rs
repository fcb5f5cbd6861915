//! What its machines do, and how their items come in.

pub mod checking;
pub mod checks;
pub mod drops;
pub mod fixity;
pub mod identify;
pub mod inputs;
pub mod mail;
pub mod mets;
pub mod objects;
pub mod rename;
pub mod retrieve;
pub mod scan;
pub mod store;
pub mod structure;
pub mod unpack;
pub mod watch;
