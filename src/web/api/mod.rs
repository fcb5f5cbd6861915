//! The JSON API. It takes a key and never a cookie, so another site cannot forge a request.

mod act;
mod decide;
mod look;
mod schemas;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    Console, Problem, Result, Role,
    accounts::{User, keys},
    visit::{require, require_deciding},
};
use crate::{Site, Store};

#[derive(OpenApi)]
#[openapi(
    info(title = "Stepwell", description = "Submit, look, act and decide. A GET takes a viewer, \
        and a POST an operator. A reviewer may list and answer approvals."),
    security(("key" = [])),
    components(schemas(Refusal))
)]
struct Document;

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes what `problem::dress` writes")]
struct Refusal {
    /// What is wrong, and what to do.
    error: String,
}

const REFUSALS: [(&str, &str); 9] = [
    ("400", "A mistake, such as a machine that does not exist"),
    ("401", "There is no good key"),
    ("403", "The key's role may not do this"),
    ("404", "There is no such item"),
    ("413", "The request is too large"),
    ("414", "The address is too long"),
    ("415", "The body is not sent as application/json"),
    ("422", "The body has an unknown field, or lacks one"),
    ("503", "The database is away"),
];

const OF_REVIEWERS: [&str; 3] =
    ["/api/v1/approvals", "/api/v1/decisions", "/api/v1/decisions/many"];

/// Whoever holds the key.
#[derive(Clone)]
struct Caller {
    user: User,
    site: Site,
    store: Store,
}

pub(super) fn routes(console: Arc<Console>) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(look::status))
        .routes(routes!(look::machines))
        .routes(routes!(look::schedules))
        .routes(routes!(look::items, act::submit))
        .routes(routes!(look::item))
        .routes(routes!(look::log))
        .routes(routes!(act::change))
        .routes(routes!(decide::approvals))
        .routes(routes!(decide::one))
        .routes(routes!(decide::many))
        .routes(routes!(act::callback))
        .routes(routes!(act::fire))
        .routes(routes!(act::pause))
        .routes(routes!(act::resume))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    let schema = ContentBuilder::new().schema(Some(Ref::from_schema_name("Refusal"))).build();
    for operation in
        document.paths.paths.values_mut().flat_map(|path| path.get.iter_mut().chain(&mut path.post))
    {
        for (status, meaning) in REFUSALS {
            let refusal = ResponseBuilder::new().description(meaning);
            let refusal = refusal.content("application/json", schema.clone()).build();
            operation.responses.responses.insert(status.into(), refusal.into());
        }
    }
    let unknown =
        any(async || Problem::not_found("there is no such route; see /api/v1/openapi.json"));
    router
        .route_layer(middleware::from_fn_with_state(console, admit))
        .route("/api/v1/openapi.json", get(async || Json(document)))
        .route("/api/v1", unknown.clone())
        .route("/api/v1/", unknown.clone())
        .route("/api/v1/{*rest}", unknown)
}

pub(super) fn key_in(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

pub(super) fn key_refusal(was_given: bool) -> Response {
    let message = match was_given {
        true => {
            "this key is wrong, revoked or not for this, or its user is disabled; see: stepwell \
             users keys"
        }
        false => {
            "send a key as `Authorization: Bearer KEY`; make one with: stepwell users api-key NAME"
        }
    };
    ([(header::WWW_AUTHENTICATE, "Bearer")], Problem::new(StatusCode::UNAUTHORIZED, message))
        .into_response()
}

async fn admit(
    State(console): State<Arc<Console>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let key = key_in(request.headers()).unwrap_or_default();
    let Some(user) = keys::holder_of(&console.store, key).await? else {
        return Ok(key_refusal(!key.is_empty()));
    };
    match (request.method().is_safe(), OF_REVIEWERS.contains(&request.uri().path())) {
        (true, true) => {}
        (true, false) => require(&user, Role::Viewer)?,
        (false, true) => require_deciding(&user)?,
        (false, false) => require(&user, Role::Operator)?,
    }
    let store = console.store_for(&user);
    request.extensions_mut().insert(Caller { user, site: console.site.latest(), store });
    Ok(next.run(request).await)
}

type Call = Extension<Caller>;
