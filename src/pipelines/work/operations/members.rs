//! How the children of a compound work stand.

use stepwell::{StepResult, Store, store::Status};

use super::source::Env;
use crate::pipelines::work::{machines::MACHINE, shared::Migration};

const NAMED_MAX: usize = 10;

/// How a member stands, as an item and in the repository.
#[derive(sqlx::FromRow)]
pub(crate) struct Child {
    pub pid: String,
    pub status: Option<Status>,
    pub is_rejected: bool,
    pub is_elsewhere: bool,
    pub repository_id: Option<String>,
    pub is_validated: bool,
}

impl Child {
    /// In the order of `pids`.
    pub async fn all(
        migration: &Migration,
        store: &Store,
        pids: &[String],
    ) -> StepResult<Vec<Self>> {
        if pids.is_empty() {
            return Ok(Vec::new());
        }
        let query = sqlx::query_as(
            r#"SELECT asked.pid, i.status,
                   coalesce(i.status = 'finished'
                   AND i.state = 'rejected', o.orders ? 'rejected_by', false) AS is_rejected,
                   coalesce(i.status = 'finished' AND i.target <> $2, false) AS is_elsewhere,
                   w.repository_id, w.validated_at IS NOT NULL AS is_validated
               FROM unnest($3::text[]) WITH ORDINALITY asked (pid, place)
               LEFT JOIN LATERAL (
                   SELECT state, status, env ->> 'target' AS target FROM stepwell.items
                   WHERE machine = $1 AND key = asked.pid COLLATE "C" OFFSET 0) i ON true
               LEFT JOIN LATERAL (
                   SELECT * FROM stepwell.works WHERE target = $2 AND pid = asked.pid COLLATE "C"
                   AND record IS NOT NULL OFFSET 0) w ON true
               LEFT JOIN LATERAL (SELECT orders FROM stepwell.work_orders
               WHERE pid = asked.pid COLLATE "C" OFFSET 0) o ON true
               ORDER BY place"#,
        );
        Ok(query
            .persistent(false)
            .bind(MACHINE)
            .bind(migration.target.name())
            .bind(pids)
            .fetch_all(store)
            .await?)
    }

    /// Its members, less those that were deleted at the source or that an operator has left out.
    pub async fn wanted(migration: &Migration, store: &Store, env: &Env) -> StepResult<Vec<Self>> {
        let left_out = env.left_out.as_deref().unwrap_or_default();
        let members: Vec<String> =
            env.members.iter().flatten().filter(|pid| !left_out.contains(pid)).cloned().collect();
        Ok(Self::all(migration, store, &members)
            .await?
            .into_iter()
            .filter(|child| !child.is_rejected)
            .collect())
    }

    /// One that was pruned after it was validated counts too.
    pub fn has_arrived(&self) -> bool {
        self.status
            .map_or(self.is_validated, |status| status == Status::Finished && !self.is_elsewhere)
    }
}

pub(crate) fn named<'a>(pids: impl IntoIterator<Item = &'a String>) -> String {
    let pids: Vec<&str> = pids.into_iter().map(String::as_str).collect();
    match pids.split_at_checked(NAMED_MAX).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => pids.join(", "),
    }
}
