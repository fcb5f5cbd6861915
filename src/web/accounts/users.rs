//! Creating and changing users. Each change is recorded under whoever made it.

use anyhow::Result;
use sqlx::{PgConnection, Postgres, postgres::PgArguments, query::Query};
use unicode_normalization::UnicodeNormalization;

use super::{Grant, Role, User, secrets, select_user, throttle};
use crate::{Mistake, Store, engine::store::audit};

const NAME_CHARS_MAX: usize = 128;
/// The history has these as actors already.
const RESERVED: [&str; 4] = ["stepwell", "schedule", "watch", "callback"];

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
        && name.chars().all(|c| c.is_alphanumeric() || "._-@+#'".contains(c));
    if !is_plain || name.chars().count() > NAME_CHARS_MAX {
        let rule = format!(
            "up to {NAME_CHARS_MAX} letters, digits and . _ - @ + # ', and starts with a letter or \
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

pub(crate) async fn named(store: &Store, name: &str) -> Result<User> {
    let name = spelled(name);
    let all = all(store).await?;
    let unknown = || Mistake::unknown("user", &name, all.iter().map(|user| user.name.as_str()));
    Ok(all.iter().find(|user| user.name == name).cloned().ok_or_else(unknown)?)
}

/// Whether `password` is that of `name`, though it may have run out.
pub(crate) async fn password_is_right(store: &Store, name: &str, password: &str) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT password_hash FROM stepwell.users
         WHERE name = $1 AND NOT is_disabled AND password_hash IS NOT NULL",
    );
    secrets::password_matches(password, query.bind(name).fetch_optional(store).await?).await
}

/// Returns the name as it is stored, and a one-time password, unless a proxy is to sign them in.
pub(crate) async fn add(
    store: &Store,
    name: &str,
    grant: &Grant,
    is_sso: bool,
) -> Result<(String, Option<String>)> {
    let name = checked(name)?;
    check_machines(store, grant).await?;
    let password = (!is_sso).then(secrets::code).transpose()?;
    let hash = match &password {
        Some(password) => Some(secrets::password_hash(password).await?),
        None => None,
    };
    let mut transaction = store.begin().await?;
    insert(&mut transaction, &name, grant, hash.as_deref(), !is_sso).await?;
    transaction.commit().await?;
    Ok((name, password))
}

async fn check_machines(store: &Store, grant: &Grant) -> Result<()> {
    for machine in &grant.reviews {
        store.ensure_known(machine, None).await?;
    }
    Ok(())
}

/// For one whom a proxy has signed in. If they are new, they get `first_grant`. The inner error
/// says why they may not come in.
pub(crate) async fn let_in(
    store: &Store,
    name: &str,
    first_grant: Option<Grant>,
) -> Result<Result<(), Mistake>> {
    let find =
        || sqlx::query_as(select_user!("", "WHERE name = $1")).bind(name).fetch_optional(store);
    let mut known: Option<User> = find().await?;
    if let (None, Some(grant)) = (&known, first_grant) {
        let added = add(&store.clone().acting_as("stepwell"), name, &grant, true).await;
        // Another of their requests may have been first.
        known = find().await?;
        if let (None, Err(error)) = (&known, added) {
            return Ok(Err(error.downcast()?));
        }
    }
    let refusal = match known {
        None => format!("there is no account for {name}; ask an admin for one"),
        Some(user) if user.is_disabled => format!("the account {name} is disabled; ask an admin"),
        // Or whoever can pick that name at the provider would pass its second factor by.
        Some(user) if !user.is_sso => format!(
            "the account {name} has a password of its own; to open it to single sign-on, run: \
             stepwell users use-sso {name}"
        ),
        Some(_) => return Ok(Ok(())),
    };
    Ok(Err(Mistake::new(refusal)))
}

async fn insert(
    transaction: &mut PgConnection,
    name: &str,
    grant: &Grant,
    hash: Option<&str>,
    is_one_time: bool,
) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.users (name, role, password_hash, password_expires_at, reviews)
         VALUES ($1, $2, $3, CASE WHEN $4 THEN now() + interval '7 days' END, $5)
         ON CONFLICT DO NOTHING",
    );
    if query
        .bind(name)
        .bind(grant.role)
        .bind(hash)
        .bind(is_one_time)
        .bind(&grant.reviews)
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
    if grant.role == Role::Admin {
        sqlx::query("DELETE FROM stepwell.user_invitations").execute(&mut *transaction).await?;
    }
    Ok(audit::record(transaction, &format!("added the {grant} {name}")).await?)
}

pub(crate) async fn has_admin(store: &Store) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM stepwell.users WHERE role = 'admin')";
    Ok(sqlx::query_scalar(query).fetch_one(store).await?)
}

/// Whether no admin would be left without them.
pub(crate) async fn is_only_admin(store: &Store, name: &str) -> Result<bool> {
    let mut admins = all(store).await?;
    admins.retain(|user| user.role == Role::Admin && !user.is_disabled);
    Ok(matches!(&admins[..], [only] if only.name == spelled(name)))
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
    insert(&mut transaction, &name, &Grant::new(Role::Admin, Vec::new())?, Some(&hash), false)
        .await?;
    transaction.commit().await?;
    Ok(Some(name))
}

/// What an admin can do to a user.
#[derive(Clone, PartialEq)]
pub(crate) enum Edit {
    SetRole(Grant),
    Disable,
    Enable,
    ResetPassword,
    Reset2fa,
    UseSso,
    RevokeApiKeys,
}

/// Returns what was done in words, and any new password, which is never shown again.
pub(crate) async fn edit(
    store: &Store,
    name: &str,
    edit: Edit,
) -> Result<(String, Option<String>)> {
    let name = spelled(name);
    let query = |sql: &'static str| sqlx::query(sql).bind(&name);
    if let Edit::SetRole(grant) = &edit {
        check_machines(store, grant).await?;
    }
    let (query, action, secret) = match &edit {
        Edit::SetRole(grant) => (
            query("UPDATE stepwell.users SET role = $2, reviews = $3 WHERE name = $1")
                .bind(grant.role)
                .bind(&grant.reviews),
            format!("gave the role {grant} to"),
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
                match named(store, &name).await?.is_sso {
                    true => "ended single sign-on, and made a password, for".into(),
                    false => "reset the password of".into(),
                },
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
        Edit::UseSso => {
            let update = query(
                "UPDATE stepwell.users SET password_hash = NULL, password_expires_at = NULL,
                     totp_secret = NULL, recovery_hashes = '{}'
                 WHERE name = $1",
            );
            (update, "left the signing in to the proxy for".into(), None)
        }
        Edit::RevokeApiKeys => (
            query("DELETE FROM stepwell.user_keys WHERE name = $1"),
            "revoked the API keys of".into(),
            None,
        ),
    };
    let is_reset = matches!(edit, Edit::ResetPassword | Edit::Reset2fa | Edit::UseSso);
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
