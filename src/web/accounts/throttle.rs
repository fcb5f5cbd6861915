//! Limits guessing. A try is counted before it is checked, so many at once gain nothing.

use std::net::IpAddr;

use anyhow::Result;

use crate::Store;

/// The counters that one try goes against, each with how many failures it allows in 15 minutes.
pub(crate) struct Try(Vec<(String, i32)>);

impl Try {
    /// A stranger is stopped long before the user, at another address, is shut out too.
    pub fn password(name: &str, address: IpAddr) -> Self {
        Self(vec![
            (format!("{name} password {address}"), 5),
            (format!(" address {address}"), 50),
            (format!("{name} password"), 25),
        ])
    }

    pub fn code(name: &str) -> Self {
        Self(vec![(format!("{name} code"), 5)])
    }

    /// Counts it, or else returns how many minutes are left to wait.
    pub async fn take(&self, store: &Store) -> Result<Option<i32>> {
        sqlx::query("DELETE FROM stepwell.user_tries WHERE resets_at < now()")
            .execute(store)
            .await?;
        for (subject, limit) in &self.0 {
            let query = sqlx::query_as(
                "INSERT INTO stepwell.user_tries AS t VALUES ($1, 1, now() + interval '15 minutes')
                 ON CONFLICT (subject) DO UPDATE SET count = least(t.count, $2) + 1
                 RETURNING count, ceil(date_part('epoch', resets_at - now()) / 60)::integer",
            );
            let (count, minutes): (i32, i32) =
                query.bind(subject).bind(limit).fetch_one(store).await?;
            if count > *limit {
                return Ok(Some(minutes.max(1)));
            }
        }
        Ok(None)
    }

    /// Clears the narrowest counter, and takes this try off the others.
    pub async fn succeeded(&self, store: &Store) -> Result<()> {
        for (place, (subject, _)) in self.0.iter().enumerate() {
            let query = sqlx::query(
                "UPDATE stepwell.user_tries SET count = CASE WHEN $2 THEN 0 ELSE count - 1 END
                 WHERE subject = $1",
            );
            query.bind(subject).bind(place == 0).execute(store).await?;
        }
        Ok(())
    }
}

pub(super) async fn forget(store: &Store, name: &str) -> Result<()> {
    sqlx::query("DELETE FROM stepwell.user_tries WHERE starts_with(subject, $1 || ' ')")
        .bind(name)
        .execute(store)
        .await?;
    Ok(())
}
