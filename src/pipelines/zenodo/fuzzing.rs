//! Its parser, as `ops/fuzz` calls it.

use super::formats::query::Query;

pub(crate) fn query(text: &str) -> bool {
    let Ok(query) = Query::try_from(text.to_owned()) else { return false };
    for (field, clause) in query.clauses() {
        assert!(clause.starts_with(field));
    }
    true
}
