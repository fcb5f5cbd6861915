//! A filter as it stands in an address.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use serde::{Deserialize, de::DeserializeOwned};

use super::{Problem, Result, parts::link};
use crate::{
    Store,
    engine::store::{Filter, Status},
};

/// The query of an address. Unlike axum's `Query`, it takes a name more than once for a list.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let parsed = serde_html_form::from_str(parts.uri.query().unwrap_or_default());
        parsed
            .map(Self)
            .map_err(|error| Problem::bad(format!("the address cannot be read: {error}")))
    }
}

/// The same for the fields of a form.
pub(super) struct Posted<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Posted<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let parsed = serde_html_form::from_bytes(&Bytes::from_request(request, state).await?);
        parsed.map(Self).map_err(|error| Problem::bad(format!("the form cannot be read: {error}")))
    }
}

/// An empty field, as a form sends it, is no condition.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct FilterParams {
    pub machine: String,
    pub state: String,
    pub status: String,
    pub batch: String,
    pub search: String,
    pub cause: String,
    pub parent: Option<i64>,
    pub id: Vec<i64>,
}

impl FilterParams {
    pub fn at(machine: &str, state: &str, status: Option<Status>) -> Self {
        Self {
            machine: machine.into(),
            state: state.into(),
            status: status.map_or("", Status::as_str).into(),
            ..Self::default()
        }
    }

    pub fn link(&self, path: &str) -> String {
        let parent = self.parent.map(|id| id.to_string());
        let ids = self.id.iter().map(i64::to_string).collect::<Vec<_>>();
        let texts = [
            ("machine", &self.machine),
            ("state", &self.state),
            ("status", &self.status),
            ("batch", &self.batch),
            ("search", &self.search),
            ("cause", &self.cause),
        ];
        let all = texts
            .into_iter()
            .chain(parent.iter().map(|id| ("parent", id)))
            .chain(ids.iter().map(|id| ("id", id)));
        link(path, all.map(|(name, value)| (name, value.as_str())))
    }

    pub async fn filter(&self, store: &Store) -> Result<Filter> {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let status = |text: String| text.parse::<Status>();
        if !self.machine.is_empty() {
            store.ensure_known(&self.machine, None).await?;
        }
        Ok(Filter {
            machine: given(&self.machine),
            state: given(&self.state),
            status: given(&self.status).map(status).transpose()?,
            batch: given(&self.batch),
            search: given(self.search.trim()),
            cause: given(&self.cause),
            parent_id: self.parent,
            ids: (!self.id.is_empty()).then(|| self.id.clone()),
            ..Filter::all()
        })
    }
}
