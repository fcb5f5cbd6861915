//! What of a source does not reach its work.

use stepwell::kit::bagit::Finding;

use super::{defect::Defect, export::Export};

pub(crate) const LISTED_MAX: usize = 100;

pub(crate) fn oddities(export: &dyn Export) -> Vec<String> {
    let shown = |Defect { cause, detail }| Finding { file: detail, cause }.to_string();
    export.oddities().into_iter().take(LISTED_MAX).map(shown).collect()
}

/// Blocks.
pub(crate) fn not_migrated(export: &dyn Export) -> Vec<String> {
    export.left_behind().into_iter().take(LISTED_MAX).map(Into::into).collect()
}
