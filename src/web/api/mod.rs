//! The JSON API. It takes a key and never a cookie, so another site cannot forge a request.

mod act;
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
    accounts::{User, users},
    visit::require,
};
use crate::{Site, Store};

#[derive(OpenApi)]
#[openapi(
    info(title = "Stepwell", description = "Submit, look, act and decide. A GET takes any role, \
        and a POST an operator."),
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
        .routes(routes!(act::decide))
        .routes(routes!(act::fire))
        .routes(routes!(act::pause))
        .routes(routes!(act::resume))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    let refusal = ResponseBuilder::new()
        .description(
            "400 for a mistake, 401 without a good key, 403 for too low a role, \
            413 past a limit, 503 without a database",
        )
        .content(
            "application/json",
            ContentBuilder::new().schema(Some(Ref::from_schema_name("Refusal"))).build(),
        )
        .build();
    for operation in
        document.paths.paths.values_mut().flat_map(|path| path.get.iter_mut().chain(&mut path.post))
    {
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
    router
        .route_layer(middleware::from_fn_with_state(console, admit))
        .route("/api/v1/openapi.json", get(async || Json(document)))
        .route(
            "/api/v1/{*rest}",
            any(async || Problem::not_found("there is no such route; see /api/v1/openapi.json")),
        )
}

pub(super) fn key_in(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

pub(super) fn key_refusal() -> Response {
    let message =
        "send a key as `Authorization: Bearer KEY`; make one with: stepwell users api-key NAME";
    ([(header::WWW_AUTHENTICATE, "Bearer")], Problem::new(StatusCode::UNAUTHORIZED, message))
        .into_response()
}

async fn admit(
    State(console): State<Arc<Console>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let key = key_in(request.headers()).unwrap_or_default();
    let Some(user) = users::by_api_key(&console.store, key).await? else {
        return Ok(key_refusal());
    };
    if !request.method().is_safe() {
        require(&user, Role::Operator)?;
    }
    let store = console.store_for(&user);
    request.extensions_mut().insert(Caller { user, site: console.site.latest(), store });
    Ok(next.run(request).await)
}

type Call = Extension<Caller>;
