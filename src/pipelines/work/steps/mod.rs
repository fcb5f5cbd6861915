//! What its machines do, and how their items come in.

pub mod assess;
pub mod compound;
pub mod describe;
pub mod inputs;
pub mod publish;
pub mod rejection;
pub mod verify;
