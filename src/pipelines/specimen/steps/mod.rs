//! What its machines do, and how their items come in.

pub mod compare;
pub mod consume;
pub mod inputs;
pub mod publish;
