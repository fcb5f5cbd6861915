//! Storage Service 0.23, as its recorded replies show it. A test holds it to those.

use std::{
    collections::HashMap,
    ffi::OsString,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    sync::Arc,
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri, header::LOCATION},
    response::{IntoResponse, Response},
};
use tokio::sync::Semaphore;

use crate::transfer::*;

pub const PIPELINE: &str = "aaaaaaaa-0000-4000-8000-000000000000";
pub const SOURCE: &str = "bbbbbbbb-0000-4000-8000-000000000000";
const PROCESSING: &str = "cccccccc-0000-4000-8000-000000000000";
/// The service knows the desk's folder by this path.
const MOUNT: &str = "/srv/storage";
const PAGE: usize = 20;

pub struct StandIn {
    pub url: String,
    /// Each copy waits for a permit.
    pub gate: Arc<Semaphore>,
}

struct Service {
    root: PathBuf,
    sources: Vec<Value>,
    gate: Arc<Semaphore>,
}

impl StandIn {
    /// Its first source is the folder `deposits`, and any others are `deposits/deep`.
    pub fn start(desk: &Desk, sources: usize, settings: &str) -> Self {
        let further = (10..).map(|n| {
            let uuid = format!("dddddddd-00{n}-4000-8000-000000000000");
            location(&uuid, "TS", "deposits/deep", &format!("more {n}"))
        });
        let first = location(SOURCE, "TS", "deposits", "Deposits");
        let gate = Arc::new(Semaphore::new(0));
        let service = Arc::new(Service {
            root: desk.path("").canonicalize().unwrap(),
            sources: [first].into_iter().chain(further).take(sources).collect(),
            gate: gate.clone(),
        });
        let answer = async move |uri: Uri, headers: HeaderMap, body: String| match headers["authorization"]
            == "ApiKey dummy-user:dummy-key"
        {
            true => service.answer(&uri, &body).await,
            false => StatusCode::UNAUTHORIZED.into_response(),
        };
        let listener = desk.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let access = format!("url = '{url}'\nuser = 'dummy-user'\napi_key = 'dummy-key'");
        desk.write(
            "stepwell.toml",
            format!(
                "[transfer]\npipeline = '{PIPELINE}'\n\
                 [transfer.storage_service]\n{access}\n{settings}"
            ),
        );
        desk.runtime.spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
        Self { url, gate }
    }
}

fn location(uuid: &str, purpose: &str, folder: &str, description: &str) -> Value {
    json!({
        "description": description,
        "enabled": true,
        "path": format!("{MOUNT}/{folder}"),
        "pipeline": [format!("/api/v2/pipeline/{PIPELINE}/")],
        "purpose": purpose,
        "quota": null,
        "relative_path": format!("{}/{folder}", &MOUNT[1..]),
        "resource_uri": format!("/api/v2/location/{uuid}/"),
        "space": "/api/v2/space/eeeeeeee-0000-4000-8000-000000000000/",
        "used": 0,
        "uuid": uuid,
    })
}

/// It gives no cause for any failure.
fn sorry() -> Response {
    let message = "Sorry, this request could not be processed. Please try again later.";
    (StatusCode::INTERNAL_SERVER_ERROR, Json(json!({ "error_message": message }))).into_response()
}

fn redirect(status: StatusCode, target: String) -> Response {
    (status, [(LOCATION, target)]).into_response()
}

impl Service {
    async fn answer(&self, uri: &Uri, body: &str) -> Response {
        let query: HashMap<String, String> =
            url::form_urlencoded::parse(uri.query().unwrap_or("").as_bytes())
                .into_owned()
                .collect();
        let Some(route) = uri.path().strip_suffix('/') else {
            return redirect(StatusCode::MOVED_PERMANENTLY, format!("{}/", uri.path()));
        };
        match route.split('/').skip(3).collect::<Vec<_>>()[..] {
            ["pipeline", PIPELINE] => Json(json!({
                "description": "Stepwell",
                "remote_name": "http://127.0.0.1:28080",
                "resource_uri": uri.path(),
                "uuid": PIPELINE,
            }))
            .into_response(),
            ["location"] => self.page(&query),
            ["location", "default", "TS"] => {
                redirect(StatusCode::FOUND, format!("/api/v2/location/{SOURCE}/"))
            }
            ["location", "default", _] => {
                (StatusCode::NOT_FOUND, "Default location not defined for this purpose.")
                    .into_response()
            }
            ["location", uuid, "browse"] => self.browse(uuid, &query["path"]),
            ["location", PROCESSING] => {
                self.gate.acquire().await.unwrap().forget();
                self.copy(&serde_json::from_str(body).unwrap())
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    }

    fn locations(&self) -> Vec<Value> {
        let processing = location(PROCESSING, "CP", "processing", "Processing");
        self.sources.iter().cloned().chain([processing]).collect()
    }

    fn local(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path.as_ref().strip_prefix(MOUNT).unwrap())
    }

    fn folder_of(&self, field: &str, value: &str) -> PathBuf {
        let location = self.locations().into_iter().find(|location| location[field] == value);
        self.local(location.unwrap()["path"].as_str().unwrap())
    }

    fn page(&self, query: &HashMap<String, String>) -> Response {
        let purpose = &query["purpose"];
        let offset: usize = query["offset"].parse().unwrap();
        let mut all = self.locations();
        all.retain(|one| one["purpose"] == *purpose && query["pipeline__uuid"] == PIPELINE);
        let link = |offset| {
            format!(
                "/api/v2/location/?pipeline__uuid={PIPELINE}&purpose={purpose}&limit={PAGE}\
                 &offset={offset}"
            )
        };
        let meta = json!({
            "limit": PAGE,
            "next": Some(offset + PAGE).filter(|next| *next < all.len()).map(link),
            "offset": offset,
            "previous": offset.checked_sub(PAGE).map(link),
            "total_count": all.len(),
        });
        let objects: Vec<_> = all.iter().skip(offset).take(PAGE).collect();
        Json(json!({ "meta": meta, "objects": objects })).into_response()
    }

    fn browse(&self, uuid: &str, path: &str) -> Response {
        let path = self.local(OsString::from_vec(BASE64_STANDARD.decode(path).unwrap()));
        if path.canonicalize().is_ok_and(|real| !real.starts_with(self.folder_of("uuid", uuid))) {
            let refusal = "The path parameter must be relative to the location path";
            return (StatusCode::BAD_REQUEST, refusal).into_response();
        }
        listing(&path).map_or_else(sorry, |listing| Json(listing).into_response())
    }

    fn copy(&self, body: &Value) -> Response {
        assert_eq!(body["pipeline"], format!("/api/v2/pipeline/{PIPELINE}/"));
        let [source, destination] =
            ["source", "destination"].map(|field| body["files"][0][field].as_str().unwrap());
        assert!(!source.starts_with('/') && source.ends_with("/.") != source.ends_with(".zip"));
        let origin = self.folder_of("resource_uri", body["origin_location"].as_str().unwrap());
        let destination = self.local(destination);
        // As another user, in the folder's group.
        let may_write = destination.parent().unwrap().metadata().unwrap().mode() & 0o020 != 0;
        // Like its rsync, this skips the links inside.
        let mut copy = Command::new("sh");
        copy.args(["-ec", r#"cp -a "$0" "$1"; find "$1" -type l -delete"#]);
        copy.arg(origin.join(source)).arg(destination);
        if !may_write || !copy.output().unwrap().status.success() {
            return sorry();
        }
        Json(json!({ "error": null, "message": "Files moved successfully" })).into_response()
    }
}

/// It follows links, and fails on a file, a broken link or a name that is not UTF-8.
fn listing(folder: &Path) -> Option<Value> {
    let mut names = Vec::new();
    if folder.exists() {
        for entry in folder.read_dir().ok()? {
            names.push(entry.unwrap().file_name().into_string().ok()?);
        }
    }
    names.retain(|name| !name.starts_with('.'));
    names.sort_by_key(|name| name.to_lowercase());
    let mut directories = Vec::new();
    let mut properties = json!({});
    for name in &names {
        let path = folder.join(name);
        properties[encoded(name)] = match path.metadata().ok()? {
            file if file.is_file() => json!({ "size": file.len() }),
            _ => {
                directories.push(encoded(name));
                json!({ "object count": path.read_dir().unwrap().count() })
            }
        };
    }
    let entries: Vec<_> = names.iter().map(encoded).collect();
    Some(json!({ "directories": directories, "entries": entries, "properties": properties }))
}
