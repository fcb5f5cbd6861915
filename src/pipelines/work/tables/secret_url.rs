//! A bag's URL may grant access to it. A trigger keeps the whole of it out of env, in
//! `stepwell.work_urls`.

use stepwell::{StepError, StepResult, Store, kit::storage::Place};

/// Stands in `env.path` for each part that is left out.
const LEFT_OUT: &str = "[secret]";

/// Where the bag is that has this `env.path`. The result is for requests, and never for messages.
pub(crate) async fn whole_path(store: &Store, pid: &str, path: &str) -> StepResult<String> {
    if !(path.contains("://") && path.contains(LEFT_OUT)) {
        return Ok(path.into());
    }
    // Planned anew: a plan made while the table was empty would go on reading all of it.
    let query =
        sqlx::query_scalar("SELECT url FROM stepwell.work_urls WHERE pid = $1").persistent(false);
    let url = query.bind(pid).fetch_optional(store).await?;
    url.ok_or_else(|| {
        StepError::permanent(format!(
            "the rest of the URL {path} is not known; submit the bag again"
        ))
    })
}

/// Whether these name one file. A link that is signed anew differs only in its query.
pub(crate) fn is_same_file(one: &Place, other: &Place) -> bool {
    match (one, other) {
        (Place::Web(one), Place::Web(other)) => {
            one[..url::Position::AfterPath] == other[..url::Position::AfterPath]
        }
        _ => one == other,
    }
}
