//! What a pipeline's own API has of the server.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};

use super::{Console, Problem, Result, Role, accounts::keys};
use crate::Store;

/// Take it as an argument of a handler that was added with
/// [`Registry::routes`](crate::Registry::routes) or
/// [`Registry::public_pages`](crate::Registry::public_pages).
#[derive(Clone)]
pub struct Host(pub(super) Arc<Console>);

/// The user whom an API key belongs to.
#[non_exhaustive]
pub struct KeyHolder {
    /// Their name.
    pub name: String,
    /// What they may do.
    pub role: Role,
    /// The database. What is done through it is recorded under their name.
    pub store: Store,
}

impl<S: Sync> FromRequestParts<S> for Host {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| anyhow::anyhow!("a page asked for a Host, not a Visit"))?)
    }
}

impl Host {
    /// The database, through connections of its own, so that strangers cannot hold up the console.
    #[expect(clippy::misnamed_getters, reason = "the console's own store is not for strangers")]
    pub fn store(&self) -> &Store {
        &self.0.for_strangers
    }

    /// `None` for a key that is wrong, or that of a reviewer or a disabled user.
    pub async fn holder_of(&self, key: &str) -> Result<Option<KeyHolder>> {
        let user = keys::holder_of(&self.0.store, key).await?;
        Ok(user.filter(|user| user.role >= Role::Viewer).map(|user| KeyHolder {
            store: self.0.store_for(&user),
            name: user.name,
            role: user.role,
        }))
    }
}
