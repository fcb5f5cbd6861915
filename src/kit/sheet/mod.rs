//! Reading spreadsheets, and writing CSV that is safe to open in one.

mod cells;
mod delimited;
mod grid;
mod header;
mod ods;
mod read;
mod xls;
mod xlsx;
mod xml;

pub use crate::engine::csv::{lines, names_totals};
pub use cells::Cells;
pub use grid::{Doubt, Note, Row, column_name};
pub use read::{Heading, Sheet, is_named_as_one};
