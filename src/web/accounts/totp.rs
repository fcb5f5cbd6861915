//! The second factor: codes from an app (RFC 6238), and recovery codes. Each works once.

use anyhow::{Context, Result};
use totp_rs::{Builder, Totp};

use super::{
    secrets::{self, Vault},
    users,
};
use crate::{Mistake, Store};

const RECOVERY_CODES: usize = 10;

/// A new secret, sealed.
pub(crate) fn offer(vault: &Vault, name: &str) -> Result<Vec<u8>> {
    vault.seal(name, &secrets::random::<20>()?)
}

pub(crate) fn unsealed(vault: &Vault, name: &str, sealed: &[u8]) -> Result<Totp> {
    let secret = vault.unseal(name, sealed).ok_or_else(|| {
        Mistake::new(
            "this server's secret key is not the one that your second factor was stored under; \
             use a recovery code, or ask an admin to put the key back or reset your second factor",
        )
    })?;
    Builder::new()
        .with_secret(secret)
        .with_issuer(Some("Stepwell"))
        .with_account_name(name)
        .build()
        .context("cannot make a TOTP")
}

/// Without the spaces, dashes and capitals that people add.
fn bare(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).take(64).collect::<String>().to_lowercase()
}

async fn step_of(store: &Store, totp: &Totp, code: &str) -> Result<Option<i64>> {
    Ok(totp.check(code, store.now().await?.timestamp().unsigned_abs()).map(u64::cast_signed))
}

/// Makes the `offer` the user's second factor if `code` is right for it, and ends their sessions.
/// Returns the new recovery codes.
pub(crate) async fn enrol(
    store: &Store,
    vault: &Vault,
    name: &str,
    offer: &[u8],
    code: &str,
) -> Result<Option<Vec<String>>> {
    let Some(step) = step_of(store, &unsealed(vault, name, offer)?, &bare(code)).await? else {
        return Ok(None);
    };
    let codes = (0..RECOVERY_CODES).map(|_| secrets::code()).collect::<Result<Vec<_>>>()?;
    let hashes: Vec<Vec<u8>> = codes.iter().map(|code| secrets::digest(&bare(code))).collect();
    let query = sqlx::query(
        "UPDATE stepwell.users SET totp_secret = $2, totp_step = $3, recovery_hashes = $4
         WHERE name = $1",
    );
    users::change(
        store,
        name,
        query.bind(name).bind(offer).bind(step).bind(hashes),
        "set up a second factor",
        true,
    )
    .await?;
    Ok(Some(codes))
}

/// Whether `code`, of either kind, is right and has not been used.
pub(crate) async fn spend(store: &Store, vault: &Vault, name: &str, code: &str) -> Result<bool> {
    let code = bare(code);
    let spent = if code.len() == 6 {
        let query = sqlx::query_scalar(
            "SELECT totp_secret FROM stepwell.users WHERE name = $1 AND totp_secret IS NOT NULL",
        );
        let Some(sealed): Option<Vec<u8>> = query.bind(name).fetch_optional(store).await? else {
            return Ok(false);
        };
        let step = step_of(store, &unsealed(vault, name, &sealed)?, &code).await?;
        sqlx::query("UPDATE stepwell.users SET totp_step = $2 WHERE name = $1 AND totp_step < $2")
            .bind(name)
            .bind(step)
    } else {
        let query = sqlx::query(
            "WITH spent AS (
                 UPDATE stepwell.users SET recovery_hashes = array_remove(recovery_hashes, $2)
                 WHERE name = $1 AND $2 = ANY (recovery_hashes) RETURNING name)
             INSERT INTO stepwell.audit (actor, action)
             SELECT name, 'signed in with a recovery code' FROM spent",
        );
        query.bind(name).bind(secrets::digest(&code))
    };
    Ok(spent.execute(store).await?.rows_affected() > 0)
}
