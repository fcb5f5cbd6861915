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
    /// A form that was refused, as JSON.
    pub draft: Option<Vec<u8>>,
    /// It began through a proxy.
    pub is_proxied: bool,
}

pub(crate) struct Opening<'a> {
    pub name: &'a str,
    pub has_given_code: bool,
    pub is_proxied: bool,
    pub draft: Option<String>,
}

/// `token` is the browser's cookie from now on.
pub(crate) async fn begin(store: &Store, token: &str, opening: Opening<'_>) -> Result<()> {
    sqlx::query("DELETE FROM stepwell.user_sessions WHERE expires_at <= now()")
        .execute(store)
        .await?;
    let query = sqlx::query(
        "WITH noted AS (
             UPDATE stepwell.users SET signed_in_at = now()
             WHERE name = $2 AND (totp_secret IS NULL OR $3))
         INSERT INTO stepwell.user_sessions (hash, name, awaits_code, is_proxied, draft, expires_at)
         SELECT $1, name, awaits_code, $4, $5,
             now() + CASE WHEN awaits_code THEN interval '10 minutes' ELSE interval '12 hours' END
         FROM (
             SELECT name, totp_secret IS NOT NULL AND NOT $3 AS awaits_code FROM stepwell.users
             WHERE name = $2) u
         ON CONFLICT DO NOTHING",
    );
    let Opening { name, has_given_code, is_proxied, draft } = opening;
    let query = query.bind(secrets::digest(token)).bind(name).bind(has_given_code).bind(is_proxied);
    query.bind(draft.map(String::into_bytes)).execute(store).await?;
    Ok(())
}

pub(crate) async fn find(store: &Store, token: &str) -> Result<Option<Session>> {
    let query = sqlx::query_as(select_user!(
        ", hash, awaits_code, totp_offer, notice, draft, is_proxied",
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

    /// It takes the place of a draft.
    pub async fn set_notice(&self, store: &Store, notice: Option<&str>) -> Result<()> {
        let query = sqlx::query(
            "UPDATE stepwell.user_sessions SET notice = $2, draft = NULL WHERE hash = $1",
        );
        query
            .bind(&self.hash)
            .bind(notice.map(|notice| storable(notice, 2000)))
            .execute(store)
            .await?;
        Ok(())
    }

    pub async fn set_draft(&self, store: &Store, json: &str) -> Result<()> {
        let query = sqlx::query(
            "UPDATE stepwell.user_sessions SET notice = NULL, draft = $2 WHERE hash = $1",
        );
        query.bind(&self.hash).bind(json.as_bytes()).execute(store).await?;
        Ok(())
    }

    /// Keeps a file, in place of any other, and returns the token that gets it back.
    pub async fn upload_keep(&self, store: &Store, name: &str, bytes: &[u8]) -> Result<String> {
        let token = secrets::token()?;
        let query = sqlx::query(
            "INSERT INTO stepwell.user_uploads VALUES ($1, $2, $3, $4) ON CONFLICT (session)
             DO UPDATE SET (token, name, bytes) = (excluded.token, excluded.name, excluded.bytes)",
        );
        query.bind(&self.hash).bind(&token).bind(name).bind(bytes).execute(store).await?;
        Ok(token)
    }

    /// Its name and its bytes, once.
    pub async fn upload_take(
        &self,
        store: &Store,
        token: &str,
    ) -> Result<Option<(String, Vec<u8>)>> {
        let query = sqlx::query_as(
            "DELETE FROM stepwell.user_uploads WHERE (session, token) = ($1, $2) RETURNING \
             name, bytes",
        );
        Ok(query.bind(&self.hash).bind(token).fetch_optional(store).await?)
    }

    pub async fn set_totp_offer(&self, store: &Store, sealed: &[u8]) -> Result<()> {
        let query =
            sqlx::query("UPDATE stepwell.user_sessions SET totp_offer = $2 WHERE hash = $1");
        query.bind(&self.hash).bind(sealed).execute(store).await?;
        Ok(())
    }
}
