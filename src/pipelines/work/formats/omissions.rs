//! What of a bag does not reach its work.

use super::export::Export;

pub(crate) const LISTED_MAX: usize = 100;

pub(crate) fn oddities(export: &Export) -> Vec<String> {
    export.bag.warnings().iter().take(LISTED_MAX).map(ToString::to_string).collect()
}

/// Blocks.
pub(crate) fn not_migrated(export: &Export) -> Vec<String> {
    export.left_behind().into_iter().take(LISTED_MAX).map(Into::into).collect()
}
