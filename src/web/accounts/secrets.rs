//! Making, hashing and encrypting secrets.

use std::{io::Write, sync::LazyLock};

use anyhow::{Context, Result, anyhow};
use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;

use crate::{Mistake, Settings, web::WebSettings};

pub(crate) const PASSWORD_CHARS_MIN: usize = 12;
const PASSWORD_CHARS_MAX: usize = 256;
/// No `l`, `o`, `0` or `1`, which are misread on paper.
const ALPHABET: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";

/// Each hash takes 19 MB and a core, which the workers need too.
static HASHING: Semaphore = Semaphore::const_new(2);

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| anyhow!("the system has no randomness to give: {error}"))?;
    Ok(bytes)
}

/// 256 bits, for a program or a browser to hold.
pub(crate) fn token() -> Result<String> {
    Ok(hex::encode(random::<32>()?))
}

/// 100 bits, for a person to type.
pub(crate) fn code() -> Result<String> {
    let letters = random::<20>()?.map(|byte| ALPHABET[usize::from(byte) % ALPHABET.len()]);
    Ok(letters.chunks(5).map(String::from_utf8_lossy).collect::<Vec<_>>().join("-"))
}

/// Enough for a secret that is too random to be guessed.
pub(crate) fn digest(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

pub(crate) fn password_check(password: &str) -> Result<(), Mistake> {
    let is_fit = (PASSWORD_CHARS_MIN..=PASSWORD_CHARS_MAX).contains(&password.chars().count());
    let advice = format!(
        "a password has {PASSWORD_CHARS_MIN} to {PASSWORD_CHARS_MAX} characters; a few words will \
         do"
    );
    if is_fit { Ok(()) } else { Err(Mistake::new(advice)) }
}

pub(crate) async fn password_hash(password: &str) -> Result<String> {
    with_argon2(password, hashed).await?
}

/// It takes as long without a `hash`, so that the time does not tell which names exist.
pub(crate) async fn password_matches(password: &str, hash: Option<String>) -> Result<bool> {
    static DECOY: LazyLock<String> = LazyLock::new(|| hashed(b"").unwrap_or_default());
    with_argon2(password, move |password| {
        let parsed = PasswordHash::new(hash.as_ref().unwrap_or_else(|| &DECOY));
        parsed.is_ok_and(|parsed| Argon2::default().verify_password(password, &parsed).is_ok())
            && hash.is_some()
    })
    .await
}

fn hashed(password: &[u8]) -> Result<String> {
    Ok(Argon2::default()
        .hash_password(password)
        .map_err(|error| anyhow!("cannot hash a password: {error}"))?
        .to_string())
}

async fn with_argon2<T: Send + 'static>(
    password: &str,
    work: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> Result<T> {
    // Keyboards differ in how they spell an accent.
    let password: String = password.chars().take(2 * PASSWORD_CHARS_MAX).nfc().collect();
    let turn = HASHING.acquire().await?;
    let work = move || {
        let _turn = turn;
        work(password.as_bytes())
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// Encrypts under a key that the database never sees.
pub(crate) struct Vault(XChaCha20Poly1305);

impl Vault {
    /// Takes `[web] secret_key`, or else a file in `data_dir`, which it makes the first time.
    /// Blocks.
    pub fn open(settings: &Settings) -> Result<Self> {
        let path = settings.data_dir.join("secret.key");
        let key = match &WebSettings::of(settings)?.secret_key {
            Some(key) => key.reveal()?,
            None => {
                if !path.exists() {
                    fs_err::create_dir_all(&settings.data_dir)?;
                    let mut file = tempfile::NamedTempFile::new_in(&settings.data_dir)?;
                    writeln!(file, "{}", token()?)?;
                    file.as_file().sync_all()?;
                    // Another server may have been first, and then its key counts.
                    let _ = file.persist_noclobber(&path);
                }
                fs_err::read_to_string(&path)?
            }
        };
        if key.trim().len() < WebSettings::KEY_CHARS_MIN {
            return Err(Mistake::new(format!(
                "{} is too short to be the secret key; put back its backup",
                path.display()
            ))
            .into());
        }
        Ok(Self(XChaCha20Poly1305::new_from_slice(&digest(key.trim()))?))
    }

    /// It opens only for the same `owner`, so that one user's secret cannot be copied to another.
    pub fn seal(&self, owner: &str, secret: &[u8]) -> Result<Vec<u8>> {
        let nonce = random::<24>()?;
        let sealed = self.0.encrypt(&nonce.into(), Payload { msg: secret, aad: owner.as_bytes() });
        Ok([&nonce[..], &sealed.ok().context("cannot encrypt")?].concat())
    }

    pub fn unseal(&self, owner: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg) = sealed.split_first_chunk::<24>()?;
        self.0.decrypt(&(*nonce).into(), Payload { msg, aad: owner.as_bytes() }).ok()
    }
}
