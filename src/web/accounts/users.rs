//! Creating and changing users. Each change is recorded under whoever made it.

use anyhow::Result;
use sqlx::{PgConnection, Postgres, postgres::PgArguments, query::Query};
use unicode_normalization::UnicodeNormalization;

use super::{Role, User, secrets, select_user, throttle};
use crate::{Mistake, Store, engine::store::audit};

const NAME_CHARS_MAX: usize = 64;
/// The history has these as actors already.
const RESERVED: [&str; 2] = ["stepwell", "schedule"];

/// A name as it is stored, however it was typed.
pub(crate) fn spelled(name: &str) -> String {
    name.trim()
        .chars()
        .take(2 * NAME_CHARS_MAX)
        .nfc()
        .collect::<String>()
        .to_lowercase()
        .replace('\0', " ")
}

fn checked(name: &str) -> Result<String, Mistake> {
    let name = spelled(name);
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "._-@+".contains(c));
    if !is_plain || name.chars().count() > NAME_CHARS_MAX {
        let rule = format!(
            "up to {NAME_CHARS_MAX} letters, digits and . _ - @ +, and starts with a letter or \
             digit"
        );
        return Err(Mistake::new(format!("{name:?} cannot be a user's name, which has {rule}")));
    }
    if RESERVED.contains(&name.as_str()) {
        return Err(Mistake::new(format!(
            "`{name}` stands for Stepwell itself in the history; choose another name"
        )));
    }
    Ok(name)
}

pub(crate) async fn all(store: &Store) -> Result<Vec<User>> {
    Ok(sqlx::query_as(select_user!("", "ORDER BY name")).fetch_all(store).await?)
}

pub(crate) async fn by_api_key(store: &Store, key: &str) -> Result<Option<User>> {
    let query = select_user!(
        "",
        "JOIN stepwell.user_keys given USING (name) WHERE hash = $1 AND NOT is_disabled"
    );
    Ok(sqlx::query_as(query).bind(secrets::digest(key)).fetch_optional(store).await?)
}

/// Whether `name` may sign in with `password`.
pub(crate) async fn password_is_right(store: &Store, name: &str, password: &str) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT password_hash FROM stepwell.users WHERE name = $1 AND NOT is_disabled
         AND coalesce(password_expires_at > now(), true)",
    );
    secrets::password_matches(password, query.bind(name).fetch_optional(store).await?).await
}

/// Returns the name as it is stored, and a one-time password.
pub(crate) async fn add(store: &Store, name: &str, role: Role) -> Result<(String, String)> {
    let name = checked(name)?;
    let password = secrets::code()?;
    let hash = secrets::password_hash(&password).await?;
    let mut transaction = store.begin().await?;
    insert(&mut transaction, &name, role, &hash, true).await?;
    transaction.commit().await?;
    Ok((name, password))
}

async fn insert(
    transaction: &mut PgConnection,
    name: &str,
    role: Role,
    hash: &str,
    is_one_time: bool,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.users (name, role, password_hash, password_expires_at)
         VALUES ($1, $2, $3, CASE WHEN $4 THEN now() + interval '7 days' END)
         ON CONFLICT DO NOTHING",
    );
    if query
        .bind(name)
        .bind(role)
        .bind(hash)
        .bind(is_one_time)
        .execute(&mut *transaction)
        .await?
        .rows_affected()
        == 0
    {
        return Err(Mistake::new(format!(
            "there is a user `{name}` already; reset their password, or choose another name"
        ))
        .into());
    }
    if role == Role::Admin {
        sqlx::query("DELETE FROM stepwell.user_invitations").execute(&mut *transaction).await?;
    }
    Ok(audit::record(transaction, &format!("added the {role} {name}")).await?)
}

/// A token that creates the first admin, if there has never been one.
pub(crate) async fn invite(store: &Store) -> Result<Option<String>> {
    let token = secrets::token()?;
    let query = sqlx::query(
        "WITH expired AS (DELETE FROM stepwell.user_invitations WHERE expires_at < now())
         INSERT INTO stepwell.user_invitations SELECT $1, now() + interval '24 hours'
         WHERE NOT EXISTS (SELECT FROM stepwell.users WHERE role = 'admin')",
    );
    Ok((query.bind(secrets::digest(&token)).execute(store).await?.rows_affected() > 0)
        .then_some(token))
}

pub(crate) async fn is_invited(store: &Store, token: &str) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM stepwell.user_invitations WHERE hash = $1
         AND expires_at > now())
             AND NOT EXISTS (SELECT FROM stepwell.users WHERE role = 'admin')",
    );
    Ok(query.bind(secrets::digest(token)).fetch_one(store).await?)
}

/// Spends an invitation. Returns the new admin's name, or `None` if someone else was first.
pub(crate) async fn accept(
    store: &Store,
    token: &str,
    name: &str,
    password: &str,
) -> Result<Option<String>> {
    let name = checked(name)?;
    secrets::password_check(password)?;
    let hash = secrets::password_hash(password).await?;
    let mut transaction = store.clone().acting_as(&name).begin().await?;
    let query = sqlx::query_scalar("DELETE FROM stepwell.user_invitations RETURNING hash = $1");
    if !query.bind(secrets::digest(token)).fetch_all(&mut *transaction).await?.contains(&true) {
        return Ok(None);
    }
    insert(&mut transaction, &name, Role::Admin, &hash, false).await?;
    transaction.commit().await?;
    Ok(Some(name))
}

/// What an admin can do to a user.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Edit {
    SetRole(Role),
    Disable,
    Enable,
    ResetPassword,
    Reset2fa,
    AddApiKey,
    RevokeApiKeys,
}

/// Returns what was done in words, and the new password or key, which is never shown again.
pub(crate) async fn edit(
    store: &Store,
    name: &str,
    edit: Edit,
) -> Result<(String, Option<String>)> {
    let name = spelled(name);
    let query = |sql: &'static str| sqlx::query(sql).bind(&name);
    let (query, action, secret) = match edit {
        Edit::SetRole(role) => (
            query("UPDATE stepwell.users SET role = $2 WHERE name = $1").bind(role),
            format!("gave the role {role} to"),
            None,
        ),
        Edit::Disable => (
            query("UPDATE stepwell.users SET is_disabled = true WHERE name = $1"),
            "disabled".into(),
            None,
        ),
        Edit::Enable => (
            query("UPDATE stepwell.users SET is_disabled = false WHERE name = $1"),
            "enabled".into(),
            None,
        ),
        Edit::ResetPassword => {
            let password = secrets::code()?;
            let update = query(
                "UPDATE stepwell.users SET password_hash = $2, password_expires_at = now() +
                 interval '7 days' WHERE name = $1",
            );
            (
                update.bind(secrets::password_hash(&password).await?),
                "reset the password of".into(),
                Some(password),
            )
        }
        Edit::Reset2fa => {
            let update = query(
                "UPDATE stepwell.users SET totp_secret = NULL, recovery_hashes = '{}'
                 WHERE name = $1",
            );
            (update, "removed the second factor of".into(), None)
        }
        Edit::AddApiKey => {
            if all(store).await?.iter().any(|user| user.name == name && user.is_disabled) {
                return Err(Mistake::new(format!(
                    "{name} is disabled, so a key would not work; enable them first"
                ))
                .into());
            }
            let key = format!("sw_{}", secrets::token()?);
            let insert = query("INSERT INTO stepwell.user_keys (name, hash) VALUES ($1, $2)");
            (insert.bind(secrets::digest(&key)), "made an API key for".into(), Some(key))
        }
        Edit::RevokeApiKeys => (
            query("DELETE FROM stepwell.user_keys WHERE name = $1"),
            "revoked the API keys of".into(),
            None,
        ),
    };
    let is_reset = matches!(edit, Edit::ResetPassword | Edit::Reset2fa);
    let action = format!("{action} {name}");
    change(store, &name, query, &action, is_reset || edit == Edit::Disable).await?;
    if is_reset {
        throttle::forget(store, &name).await?;
    }
    Ok((action, secret))
}

/// Ends all of the user's sessions.
pub(crate) async fn password_set(store: &Store, name: &str, password: &str) -> Result<()> {
    secrets::password_check(password)?;
    let query = sqlx::query(
        "UPDATE stepwell.users SET password_hash = $2, password_expires_at = NULL WHERE name = $1",
    );
    change(
        store,
        name,
        query.bind(name).bind(secrets::password_hash(password).await?),
        "chose a password",
        true,
    )
    .await
}

pub(super) async fn change(
    store: &Store,
    name: &str,
    query: Query<'_, Postgres, PgArguments>,
    action: &str,
    signs_out: bool,
) -> Result<()> {
    let mut transaction = store.begin().await?;
    let names: Vec<String> = sqlx::query_scalar("SELECT name FROM stepwell.users ORDER BY name")
        .fetch_all(&mut *transaction)
        .await?;
    if !names.iter().any(|known| known == name) {
        return Err(Mistake::unknown("user", name, names.iter().map(String::as_str)).into());
    }
    query.execute(&mut *transaction).await?;
    if signs_out {
        sqlx::query("DELETE FROM stepwell.user_sessions WHERE name = $1")
            .bind(name)
            .execute(&mut *transaction)
            .await?;
    }
    audit::record(&mut transaction, action).await?;
    Ok(transaction.commit().await?)
}
