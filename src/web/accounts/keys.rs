//! API keys. Each has a name of its own, by which it is listed and revoked.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{User, secrets, select_user, users};
use crate::{Mistake, Store};

const LABEL_CHARS_MAX: usize = 60;

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Key {
    pub user: String,
    #[serde(rename = "name")]
    pub label: String,
    pub created_at: DateTime<Utc>,
    /// To the hour.
    pub used_at: Option<DateTime<Utc>>,
}

/// One user's, or everyone's.
pub(crate) async fn all(store: &Store, user: Option<&str>) -> Result<Vec<Key>> {
    let query = sqlx::query_as(
        "SELECT name AS user, label, created_at, used_at FROM stepwell.user_keys
         WHERE name = $1 OR $1 IS NULL ORDER BY name, created_at",
    );
    Ok(query.bind(user.map(users::spelled)).fetch_all(store).await?)
}

#[derive(sqlx::FromRow)]
struct Holder {
    #[sqlx(flatten)]
    user: User,
    is_use_noted: bool,
}

pub(crate) async fn holder_of(store: &Store, key: &str) -> Result<Option<User>> {
    let hash = secrets::digest(key);
    let query = sqlx::query_as(select_user!(
        ", coalesce(used_at > now() - interval '1 hour', false) AS is_use_noted",
        "JOIN stepwell.user_keys given USING (name) WHERE hash = $1 AND NOT is_disabled"
    ));
    let holder: Option<Holder> = query.bind(&hash).fetch_optional(store).await?;
    if holder.as_ref().is_some_and(|holder| !holder.is_use_noted) {
        let note = sqlx::query("UPDATE stepwell.user_keys SET used_at = now() WHERE hash = $1");
        // A database that takes no writes must still answer those who only look.
        let _ = note.bind(&hash).execute(store).await;
    }
    Ok(holder.map(|holder| holder.user))
}

/// Returns its label, which is made up if empty, and the key, which is never shown again.
pub(crate) async fn add(store: &Store, user: &str, label: &str) -> Result<(String, String)> {
    let User { name, is_disabled, .. } = users::named(store, user).await?;
    let known = all(store, Some(&name)).await?;
    let is_free = |label: &String| known.iter().all(|key| key.label != *label);
    let label = match label.trim() {
        "" => (1..).map(|number| format!("key-{number}")).find(is_free).unwrap_or_default(),
        given => given.into(),
    };
    let refusal = if is_disabled {
        format!("{name} is disabled, so a key would not work; enable them first")
    } else if label.chars().count() > LABEL_CHARS_MAX || label.contains(char::is_control) {
        format!("a key's name is one line of at most {LABEL_CHARS_MAX} characters")
    } else if !is_free(&label) {
        format!(
            "there is a key `{label}` of {name} already; choose another name, or revoke that one"
        )
    } else {
        let key = format!("sw_{}", secrets::token()?);
        let insert =
            sqlx::query("INSERT INTO stepwell.user_keys (name, label, hash) VALUES ($1, $2, $3)");
        let insert = insert.bind(&name).bind(&label).bind(secrets::digest(&key));
        let action = format!("made the API key `{label}` for {name}");
        users::change(store, &name, insert, &action, false).await?;
        return Ok((label, key));
    };
    Err(Mistake::new(refusal).into())
}

/// Returns what was done, in words.
pub(crate) async fn revoke(store: &Store, user: &str, label: &str) -> Result<String> {
    let name = users::named(store, user).await?.name;
    let known = all(store, Some(&name)).await?;
    if known.iter().all(|key| key.label != label) {
        return Err(
            Mistake::unknown("key", label, known.iter().map(|key| key.label.as_str())).into()
        );
    }
    let delete = sqlx::query("DELETE FROM stepwell.user_keys WHERE (name, label) = ($1, $2)");
    let action = format!("revoked the API key `{label}` of {name}");
    users::change(store, &name, delete.bind(&name).bind(label), &action, false).await?;
    Ok(action)
}
