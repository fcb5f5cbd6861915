//! Archivematica's HTTP API, and the Storage Service's routes for sources and stored packages.

mod files;
mod locations;
mod look;
mod start;

use std::sync::Arc;

use serde_json::{Value, json};
use stepwell::web::{
    Host, KeyHolder, Problem, Result, Role,
    axum::{
        Json, Router,
        body::Bytes,
        http::{HeaderMap, Method, StatusCode, Uri, header},
        response::{IntoResponse, Response},
        routing::any,
    },
};

use crate::pipelines::transfer::{
    machines::{INGEST, MACHINE},
    shared::Shared,
};

/// The first release with `Idempotency-Key`, which clients send only from that one on.
const VERSION: &str = "1.19.0";

/// An authenticated request.
struct Call {
    shared: Arc<Shared>,
    user: KeyHolder,
    headers: HeaderMap,
    body: Bytes,
    /// Those of the query, and then those of a form.
    fields: Vec<(String, String)>,
}

enum Route<'a> {
    Package,
    Start,
    Approve,
    Reingest,
    Status(&'static str, &'a str),
    Jobs(&'a str),
    Task(&'a str),
    Unapproved,
    Waiting,
    Completed(&'static str),
    Hide(&'static str, &'a str),
    HideAll(&'static str),
    Configs,
    Config(&'a str),
    Pipeline(&'a str),
    Locations,
    DefaultLocation,
    Location(&'a str),
    Browse(&'a str),
    Files,
    File(&'a str),
    Download(&'a str),
    Extract(&'a str),
    Fixity(&'a str),
    Unsupported,
}

fn route<'a>(parts: &[&'a str], method: &Method) -> (Method, Route<'a>) {
    let machine = if parts.first() == Some(&"ingest") { INGEST } else { MACHINE };
    match *parts {
        ["v2beta", "package"] if method != Method::GET => (Method::POST, Route::Package),
        ["transfer", "start_transfer"] => (Method::POST, Route::Start),
        ["transfer", "approve"] => (Method::POST, Route::Approve),
        ["transfer", "reingest"] => (Method::POST, Route::Reingest),
        ["transfer" | "ingest", "status", uuid] => (Method::GET, Route::Status(machine, uuid)),
        ["v2beta", "jobs", uuid] => (Method::GET, Route::Jobs(uuid)),
        ["v2beta", "task", uuid] => (Method::GET, Route::Task(uuid)),
        ["transfer", "unapproved"] => (Method::GET, Route::Unapproved),
        ["ingest", "waiting"] => (Method::GET, Route::Waiting),
        ["transfer" | "ingest", "completed"] => (Method::GET, Route::Completed(machine)),
        ["transfer" | "ingest", uuid, "delete"] => (Method::DELETE, Route::Hide(machine, uuid)),
        ["transfer" | "ingest", "delete"] => (Method::DELETE, Route::HideAll(machine)),
        ["processing-configuration"] => (Method::GET, Route::Configs),
        ["processing-configuration", name] => (Method::GET, Route::Config(name)),
        ["v2", "pipeline", uuid] => (Method::GET, Route::Pipeline(uuid)),
        ["v2", "location"] if method == Method::GET => (Method::GET, Route::Locations),
        ["v2", "location", "default", "TS"] => (Method::GET, Route::DefaultLocation),
        ["v2", "location", uuid] if method == Method::GET => (Method::GET, Route::Location(uuid)),
        ["v2", "location", uuid, "browse"] => (Method::GET, Route::Browse(uuid)),
        ["v2", "file"] if method == Method::GET => (Method::GET, Route::Files),
        ["v2", "file", uuid] if method == Method::GET => (Method::GET, Route::File(uuid)),
        ["v2", "file", uuid, "download"] => (Method::GET, Route::Download(uuid)),
        ["v2", "file", uuid, "extract_file"] => (Method::GET, Route::Extract(uuid)),
        ["v2", "file", uuid, "check_fixity"] => (Method::GET, Route::Fixity(uuid)),
        _ => (method.clone(), Route::Unsupported),
    }
}

pub(super) fn routes(shared: Arc<Shared>) -> Router {
    let handle = async move |host, method, uri, headers, body| {
        answer(shared, host, method, uri, headers, body).await.unwrap_or_else(failure)
    };
    Router::new().route("/api/{*route}", any(handle))
}

fn failure(problem: Problem) -> Response {
    (problem.status(), Json(json!({ "error": true, "message": problem.message() }))).into_response()
}

fn ok(body: Value) -> Result<Response> {
    Ok(Json(body).into_response())
}

/// Archivematica answers many mistakes with a 500, and its clients expect that.
fn refusal(message: impl Into<String>) -> Problem {
    Problem::new(StatusCode::INTERNAL_SERVER_ERROR, message)
}

async fn answer(
    shared: Arc<Shared>,
    host: Host,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response> {
    let parts: Vec<&str> = uri.path().split('/').filter(|part| !part.is_empty()).skip(1).collect();
    let (allowed, route) = route(&parts, &method);
    if method != allowed {
        let problem = Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            format!("Method not allowed; use {allowed}."),
        );
        return Ok(([(header::ALLOW, allowed.as_str())], failure(problem)).into_response());
    }
    let mut fields: Vec<_> =
        url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect();
    fields.extend(form(&headers, &body).await?);
    let user = user(&host, &headers, &fields)
        .await?
        .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "API key not valid."))?;
    let identity = [
        ("x-archivematica-version", VERSION.to_owned()),
        ("x-archivematica-id", shared.pipeline.to_string()),
    ];
    let call = Call { shared, user, headers, body, fields };
    let answered = match route {
        Route::Unsupported => Err(Problem::new(
            StatusCode::NOT_IMPLEMENTED,
            format!(
                "Stepwell does not support {method} {:.200}; its manual lists the Archivematica \
                 routes that it does.",
                uri.path()
            ),
        )),
        _ if method != Method::GET && call.user.role < Role::Operator => {
            Err(Problem::new(StatusCode::FORBIDDEN, "This takes the role operator."))
        }
        Route::Package => start::package(&call).await,
        Route::Start => start::start(&call).await,
        Route::Approve => start::approve(&call).await,
        Route::Reingest => start::reingest(&call).await,
        Route::Status(machine, uuid) => look::status(&call, machine, uuid).await,
        Route::Jobs(uuid) => look::jobs(&call, uuid).await,
        Route::Task(uuid) => look::task(&call, uuid).await,
        Route::Unapproved => look::unapproved(&call).await,
        Route::Waiting => look::waiting(&call).await,
        Route::Completed(machine) => look::completed(&call, machine).await,
        Route::Hide(machine, uuid) => look::hide(&call, machine, uuid).await,
        Route::HideAll(machine) => look::hide_all(&call, machine).await,
        Route::Configs => ok(json!({
            "processing_configurations": call.shared.settings.configuration_names()
        })),
        Route::Config(name) => Ok(look::config(&call, name)),
        Route::Pipeline(uuid) => locations::pipeline(&call, uuid),
        Route::Locations => locations::all(&call),
        Route::DefaultLocation => locations::default(&call),
        Route::Location(uuid) => locations::one(&call, uuid),
        Route::Browse(uuid) => locations::browse(&call, uuid).await,
        Route::Files => files::all(&call).await,
        Route::File(uuid) => files::one(&call, uuid).await,
        Route::Download(uuid) => files::download(&call, uuid).await,
        Route::Extract(uuid) => files::extract(&call, uuid).await,
        Route::Fixity(uuid) => files::check(&call, uuid).await,
    };
    Ok((identity, answered.unwrap_or_else(failure)).into_response())
}

/// `curl -F` sends one kind, and most clients the other.
async fn form(headers: &HeaderMap, body: &Bytes) -> Result<Vec<(String, String)>> {
    use stepwell::web::axum::extract::{FromRequest, Multipart, Request};
    let mut request = Request::new(body.clone().into());
    *request.headers_mut() = headers.clone();
    let Ok(mut parts) = Multipart::from_request(request, &()).await else {
        return Ok(url::form_urlencoded::parse(body).into_owned().collect());
    };
    let mut fields = Vec::new();
    let unreadable = |_| Problem::bad("The form cannot be read.");
    while let Some(part) = parts.next_field().await.map_err(unreadable)? {
        fields
            .push((part.name().unwrap_or_default().into(), part.text().await.map_err(unreadable)?));
    }
    Ok(fields)
}

fn field<'a>(fields: &'a [(String, String)], name: &str) -> Option<&'a str> {
    fields.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.as_str())
}

async fn user(
    host: &Host,
    headers: &HeaderMap,
    fields: &[(String, String)],
) -> Result<Option<KeyHolder>> {
    let given = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| str::from_utf8(value.as_bytes()).ok()?.split_once(' '));
    let given = given
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("apikey"))
        .and_then(|(_, pair)| pair.trim().rsplit_once(':'));
    let Some((name, key)) = given.or(field(fields, "username").zip(field(fields, "api_key")))
    else {
        return Ok(None);
    };
    Ok(host
        .holder_of(key)
        .await?
        .filter(|holder| holder.name.to_lowercase() == name.to_lowercase()))
}

impl Call {
    fn store(&self) -> &stepwell::Store {
        &self.user.store
    }

    fn field(&self, name: &str) -> Option<&str> {
        field(&self.fields, name)
    }

    /// Empty if it was not given.
    fn text(&self, name: &str) -> &str {
        self.field(name).unwrap_or_default()
    }
}
