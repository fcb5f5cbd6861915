//! Who is behind a browser's cookie.

use anyhow::Result;

use super::{User, secrets, select_user};
use crate::{Store, engine::store::storable};

#[derive(Clone, sqlx::FromRow)]
pub(crate) struct Session {
    #[sqlx(flatten)]
    pub user: User,
    hash: Vec<u8>,
    pub awaits_code: bool,
    pub totp_offer: Option<Vec<u8>>,
    pub notice: Option<String>,
}

/// Returns the token for the cookie.
pub(crate) async fn begin(store: &Store, name: &str, has_given_code: bool) -> Result<String> {
    let token = secrets::token()?;
    let query = sqlx::query(
        "WITH expired AS (DELETE FROM stepwell.user_sessions WHERE expires_at < now()),
         noted AS (UPDATE stepwell.users SET signed_in_at = now() WHERE name = $2
         AND (totp_secret IS NULL OR $3))
         INSERT INTO stepwell.user_sessions (hash, name, awaits_code, expires_at)
         SELECT $1, name, awaits_code, now() + CASE WHEN awaits_code THEN interval '10 minutes'
         ELSE interval '12 hours' END
         FROM (SELECT name, totp_secret IS NOT NULL AND NOT $3 AS awaits_code FROM stepwell.users
         WHERE name = $2) u",
    );
    query.bind(secrets::digest(&token)).bind(name).bind(has_given_code).execute(store).await?;
    Ok(token)
}

pub(crate) async fn find(store: &Store, token: &str) -> Result<Option<Session>> {
    let query = sqlx::query_as(select_user!(
        ", hash, awaits_code, totp_offer, notice",
        "JOIN stepwell.user_sessions USING (name) WHERE hash = $1 AND expires_at > now() AND NOT \
         is_disabled"
    ));
    Ok(query.bind(secrets::digest(token)).fetch_optional(store).await?)
}

impl Session {
    pub async fn end(&self, store: &Store) -> Result<()> {
        sqlx::query("DELETE FROM stepwell.user_sessions WHERE hash = $1")
            .bind(&self.hash)
            .execute(store)
            .await?;
        Ok(())
    }

    pub async fn set_notice(&self, store: &Store, notice: Option<&str>) -> Result<()> {
        let query = sqlx::query("UPDATE stepwell.user_sessions SET notice = $2 WHERE hash = $1");
        query
            .bind(&self.hash)
            .bind(notice.map(|notice| storable(notice, 2000)))
            .execute(store)
            .await?;
        Ok(())
    }

    pub async fn set_totp_offer(&self, store: &Store, sealed: &[u8]) -> Result<()> {
        let query =
            sqlx::query("UPDATE stepwell.user_sessions SET totp_offer = $2 WHERE hash = $1");
        query.bind(&self.hash).bind(sealed).execute(store).await?;
        Ok(())
    }
}
