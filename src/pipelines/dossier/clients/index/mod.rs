//! OpenSearch or Elasticsearch: requests, and the indexes themselves.
//!
//! Each index of this database has an alias that ends in the database's mark. Writes go to all of
//! those, so none keeps what was purged, and a late write puts no page in an index that was deleted.
//! A late deletion can make that index again, empty and with no alias.

mod bulk;
mod probe;

use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicUsize,
    time::Duration,
};

use reqwest::{Certificate, Method, Response, StatusCode, header};
use serde_json::{Value, json};
use stepwell::{Mistake, Secret, StepError, StepResult, Store, kit::http};
use tokio::sync::OnceCell;
use url::Url;

use crate::pipelines::dossier::settings::SearchSettings;
pub(crate) use bulk::Entry;

const TIMEOUT: Duration = Duration::from_secs(120);
const REPLY_BYTES_MAX: usize = 64 << 20;
const BULK_BYTES: usize = 2 << 20;

pub(crate) struct Server {
    url: Url,
    login: Option<Login>,
    ca_file: Option<PathBuf>,
    /// Those of that file, to trust beside the system's.
    authorities: OnceCell<Vec<Certificate>>,
    prefix: String,
    client: http::Client,
    /// Lowered whenever the server finds a request too large.
    bulk_bytes: AtomicUsize,
}

enum Login {
    User(String, Option<Secret>),
    ApiKey(Secret),
}

pub(crate) struct Index {
    pub name: String,
    /// Whether searches go to it.
    pub is_read: bool,
    /// Whether the alias for that shows only what is published.
    pub is_filtered: bool,
    /// False for one that an earlier release made.
    pub has_terms: bool,
    pub write_alias: String,
}

fn is_name(text: &str) -> bool {
    let is_fit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 200
        && text.starts_with(is_fit)
        && text.chars().all(|c| is_fit(c) || "-_.".contains(c))
}

async fn certificates(file: Option<&Path>) -> StepResult<Vec<Certificate>> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let unusable = |cause: &dyn std::fmt::Display| {
        StepError::pause(format!("[search] ca_file {}: {cause}", file.display()))
    };
    let pem = tokio::fs::read(file).await.map_err(|error| unusable(&error))?;
    let found = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| unusable(&"it holds no certificate in PEM form"))
}

async fn mark(store: &Store) -> sqlx::Result<String> {
    sqlx::query_scalar("SELECT mark FROM stepwell.dossier_search").fetch_one(store).await
}

/// Whether this database has made an index, on whichever server.
pub(crate) async fn exists(store: &Store) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT has_index FROM stepwell.dossier_search").fetch_one(store).await
}

pub(crate) async fn rewrite_all(store: &Store) -> sqlx::Result<()> {
    let query = sqlx::query(
        "INSERT INTO stepwell.dossier_changes (document) SELECT number
         FROM stepwell.dossier_documents",
    );
    query.execute(store).await.map(drop)
}

/// Stepwell's own searches go by this field. `text` is for a site that reads the alias.
fn terms_field() -> Value {
    json!({"type": "text", "analyzer": "whitespace"})
}

/// One entry for each page, so that a document of any length is written in parts and a hit names
/// its page.
fn definition(write_alias: &str) -> Value {
    let dutch = json!({
        "char_filter": ["dots"],
        "tokenizer": "standard",
        "filter": ["lowercase", "stop_words", "stems", "asciifolding"]
    });
    let analysis = json!({
        "char_filter": {"dots": {"type": "mapping", "mappings": [". => -"]}},
        "filter": {
            "stop_words": {"type": "stop", "stopwords": "_dutch_"},
            "stems": {"type": "stemmer", "language": "dutch"}
        },
        "analyzer": {"default": dutch},
    });
    let mut fields = json!({
        "text": {"type": "text"},
        "terms": terms_field(),
        "name": {"type": "text"},
        "page": {"type": "integer"},
        "date": {"type": "date"},
        "is_cut": {"type": "boolean"}
    });
    for name in
        ["dossier", "status", "document", "content", "judgement", "grounds", "source_type", "cases"]
    {
        fields[name] = json!({"type": "keyword"});
    }
    // A deletion is remembered this long, and until then an older write cannot undo it.
    let settings = json!({"analysis": analysis, "gc_deletes": "1h", "auto_expand_replicas": "0-1"});
    json!({
        "settings": settings,
        "mappings": {"dynamic": false, "properties": fields},
        "aliases": {write_alias: {}}
    })
}

impl Server {
    pub fn new(
        SearchSettings { url, user, password, api_key, ca_file, prefix }: SearchSettings,
        base_dir: &Path,
    ) -> Result<Option<Self>, Mistake> {
        let Some(url) = url else { return Ok(None) };
        let url = http::server_url("[search] url", &url)?;
        let prefix = Some(prefix.unwrap_or("stepwell-".into())).filter(|prefix| is_name(prefix));
        let prefix = prefix.ok_or_else(|| {
            Mistake::new("[search] prefix may have only lower-case letters, digits and `-_.`")
        })?;
        let login = match (user, api_key) {
            (Some(_), Some(_)) => {
                return Err(Mistake::new("[search] has both user and api_key; keep one"));
            }
            (Some(user), None) => Some(Login::User(user, password)),
            (None, key) => key.map(Login::ApiKey),
        };
        Ok(Some(Self {
            url,
            login,
            ca_file: ca_file.map(|file| base_dir.join(file)),
            authorities: OnceCell::new(),
            prefix,
            client: http::Client::default(),
            bulk_bytes: BULK_BYTES.into(),
        }))
    }

    async fn send(&self, method: Method, path: &str, body: Vec<u8>) -> StepResult<Response> {
        let kind = if path.contains("_bulk") { "application/x-ndjson" } else { "application/json" };
        let read = || certificates(self.ca_file.as_deref());
        let authorities = self.authorities.get_or_try_init(read).await?;
        let request = self
            .client
            .get_with(|builder| builder.tls_certs_merge(authorities.clone()))
            .await?
            .request(method, format!("{}/{path}", self.url.as_str().trim_end_matches('/')));
        let request = match &self.login {
            Some(Login::User(user, password)) => {
                request.basic_auth(user, password.as_ref().map(Secret::reveal).transpose()?)
            }
            Some(Login::ApiKey(key)) => {
                request.header(header::AUTHORIZATION, format!("ApiKey {}", key.reveal()?.trim()))
            }
            None => request,
        };
        let sent =
            request.header(header::CONTENT_TYPE, kind).body(body).timeout(TIMEOUT).send().await;
        sent.map_err(|error| {
            let error = StepError::from(error.without_url());
            let is_untrusted = error.to_string().contains("certificate");
            error.about(match is_untrusted {
                true => "the search server, whose authority may belong in [search] ca_file",
                false => "the search server",
            })
        })
    }

    async fn answer(mut reply: Response) -> StepResult<Value> {
        let body = http::body(&mut reply, REPLY_BYTES_MAX)
            .await
            .map_err(|error| error.about("the search server"))?;
        let body = serde_json::from_slice::<Value>(&body);
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&reply.status()) {
            return Err(StepError::pause(format!(
                "the search server answered {}; see [search] user and password, or api_key, \
                 and their rights to read and write",
                reply.status()
            )));
        }
        // Only the kind of error: its reason may quote a page, and this goes into other items'
        // history.
        let kind = body
            .as_ref()
            .ok()
            .and_then(|body| body["error"]["type"].as_str())
            .map(|kind| format!(" ({kind})"));
        http::judge(&reply).map_err(|error| {
            error.about(format!("the search server{}", kind.unwrap_or_default()))
        })?;
        Ok(body?)
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> StepResult<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        Self::answer(self.send(method, path, body).await?).await
    }

    pub fn read_alias(&self) -> String {
        format!("{}read", self.prefix)
    }

    /// This database's, by name.
    pub async fn indexes(&self, store: &Store) -> StepResult<Vec<Index>> {
        let mark = mark(store).await?;
        let found = self.call(Method::GET, &format!("*-{mark}"), Value::Null).await?;
        let index = |(name, about): (&String, &Value)| {
            let has = |alias: &str| about["aliases"].get(alias).is_some();
            let write_alias = format!("{name}-{mark}");
            let is_read = has(&self.read_alias());
            let is_filtered = about["aliases"][self.read_alias()].get("filter").is_some();
            has(&write_alias).then(|| Index {
                name: name.clone(),
                is_read,
                is_filtered,
                has_terms: about["mappings"]["properties"].get("terms").is_some(),
                write_alias,
            })
        };
        Ok(found.as_object().into_iter().flatten().filter_map(index).collect())
    }

    /// Makes an empty index, and notes that every document must be written again.
    pub async fn create(&self, store: &Store, name: Option<&str>) -> StepResult<String> {
        let name = name.map_or_else(
            || format!("{}{}", self.prefix, chrono::Utc::now().format("%Y%m%d-%H%M%S%3f")),
            Into::into,
        );
        if !is_name(&name) {
            return Err(StepError::permanent(
                "an index's name may have only lower-case letters, digits and `-_.`",
            ));
        }
        sqlx::query("UPDATE stepwell.dossier_search SET has_index = true").execute(store).await?;
        self.call(Method::PUT, &name, definition(&format!("{name}-{}", mark(store).await?)))
            .await?;
        rewrite_all(store).await?;
        Ok(name)
    }

    /// Gives an index of an earlier release what this one needs: the field for terms, and the
    /// alias's filter.
    pub async fn upgrade(&self, store: &Store, index: &Index) -> StepResult<()> {
        if index.is_read && !index.is_filtered {
            self.read_from(store, &index.name).await?;
        }
        if !index.has_terms {
            let fields = json!({"properties": {"terms": terms_field()}});
            self.call(Method::PUT, &format!("{}/_mapping", index.name), fields).await?;
        }
        Ok(())
    }

    /// Sends searches to this index alone. Whoever reads through the alias sees only what is
    /// published.
    pub async fn read_from(&self, store: &Store, name: &str) -> StepResult<()> {
        let alias = self.read_alias();
        let own = self.indexes(store).await?;
        let holders = self
            .call(Method::GET, &format!("{alias}/_alias?ignore_unavailable=true"), Value::Null)
            .await?;
        let holders = holders.as_object().into_iter().flatten().map(|(holder, _)| holder);
        let mut actions = Vec::new();
        for holder in holders {
            if own.iter().all(|index| index.name != *holder) {
                return Err(StepError::permanent(format!(
                    "{alias} names {holder}, an index of another database; set [search] prefix, \
                     or delete that index"
                )));
            }
            if holder != name {
                actions.push(json!({"remove": {"index": holder, "alias": alias}}));
            }
        }
        actions.push(json!({
            "add": {"index": name, "alias": alias, "filter": {"term": {"status": "published"}}}
        }));
        self.call(Method::POST, "_aliases", json!({ "actions": actions })).await.map(drop)
    }

    pub async fn count(&self, index: &Index) -> StepResult<i64> {
        Ok(self.call(Method::GET, &format!("{}/_count", index.name), Value::Null).await?["count"]
            .as_i64()
            .unwrap_or_default())
    }
}
