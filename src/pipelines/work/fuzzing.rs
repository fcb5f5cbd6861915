//! Its parsers, as `ops/fuzz` calls them.

use std::path::Path;

use stepwell::{
    CancellationToken,
    kit::bagit::{Bag, Tree},
};

use super::formats::{export, sheet};

/// Its tag files, and then its description and rights whether or not its checksums fit.
pub(crate) fn bag(path: &Path) -> bool {
    let _ = Bag::open(path).and_then(|bag| bag.verify(&CancellationToken::new()));
    let Ok(tree) = Tree::open(path) else { return false };
    let Ok(work) = export::of_bag(Bag::unchecked(tree), "map".into(), false) else { return false };
    let parts = [
        work.model().is_ok(),
        work.description().is_ok(),
        work.date_uploaded().is_ok(),
        work.is_destroyed().is_ok(),
        work.access().is_ok(),
    ];
    !parts.contains(&false)
}

pub(crate) fn sheet(path: &Path) -> bool {
    let take = |_, listed: sheet::Listed| assert!(listed.row().starts_with(b"{"));
    sheet::read(path, Default::default(), take).is_ok_and(|remarks| remarks.problems.is_empty())
}
