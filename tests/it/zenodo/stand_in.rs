//! Stands in for Zenodo in what a small InvenioRDM will not show: the page size cap, the
//! 10,000-hit window, quotas, blocks, an index that lags and an unstable order. `recorded.rs` holds
//! it to the real one's replies.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::deposit;
use crate::support::server::{Request, Server};

pub const NATIVE: &str = "application/vnd.inveniordm.v1+json";
const DUBLIN_CORE: &str = "application/x-dc+xml";

pub type Answer = (String, String);
type Hook = Box<dyn FnMut(&mut State, &str) -> Option<Answer> + Send>;

pub struct Zenodo {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub records: BTreeMap<i64, Value>,
    pub deleted: Vec<i64>,
    /// Records that the search does not show yet.
    pub unindexed: Vec<i64>,
    pub size_cap: Option<usize>,
    /// How many requests each route takes in each second.
    pub quota: Option<usize>,
    /// Whether replies say how much of the quota is left. Not all of Zenodo's do.
    pub announces_quota: bool,
    pub is_blocked: bool,
    pub refusals: usize,
    spent: HashMap<bool, (Instant, usize)>,
}

pub fn answer(status: u16, body: impl ToString) -> Answer {
    (format!("{status} Status"), body.to_string())
}

fn complaint(status: u16, message: &str) -> Answer {
    answer(status, json!({ "status": status, "message": message }))
}

/// A record with every field, titled "Soil ID", modified a second after it was created.
pub fn record(id: i64, concept: i64, modified: &str) -> Value {
    let modified: DateTime<Utc> = format!("{modified}Z").parse().unwrap();
    let stamp = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::Micros, false);
    let mut record = deposit(&format!("Soil {id}"));
    record["id"] = id.to_string().into();
    record["parent"] = json!({ "id": concept.to_string() });
    record["versions"] = json!({ "is_latest": true });
    record["created"] = stamp(modified - Duration::from_secs(1)).into();
    record["updated"] = stamp(modified).into();
    record["pids"] = json!({ "doi": { "identifier": format!("10.5281/zenodo.{id}") } });
    record["links"] = json!({ "doi": format!("https://doi.org/10.5281/zenodo.{id}") });
    record
}

fn id_of(record: &Value) -> i64 {
    record["id"].as_str().unwrap().parse().unwrap()
}

pub fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn url_of(request: &Request) -> url::Url {
    format!("http://zenodo{}", request.head.split(' ').nth(1).unwrap()).parse().unwrap()
}

/// Its path and parameters, with " as xml" after a request for Dublin Core.
pub fn decoded(request: &Request) -> String {
    let url = url_of(request);
    let parameters: String =
        url.query_pairs().map(|(name, value)| format!(" {name}={value}")).collect();
    let form = if header(request, "accept") == Some(DUBLIN_CORE) { " as xml" } else { "" };
    format!("{}{parameters}{form}", url.path())
}

/// An answer that never comes.
pub fn stall() -> Answer {
    ("stall".into(), String::new())
}

pub fn serve_or_stall(answer: Answer) -> Answer {
    while answer == stall() {
        std::thread::park();
    }
    answer
}

pub fn block_page() -> Answer {
    answer(403, "<html><body><h1>403 Forbidden</h1><p>Unusual traffic.</p></body></html>")
}

pub fn too_many_requests() -> Answer {
    let said = json!({ "message": "30 per 1 minute" });
    ("429 Too Many Requests\r\nRetry-After: 1".into(), said.to_string())
}

impl Zenodo {
    pub fn start() -> Self {
        Self::with_hook(|_, _| None)
    }

    /// `hook` sees each request first, [`decoded`], and may answer in Zenodo's place.
    pub fn with_hook(
        hook: impl FnMut(&mut State, &str) -> Option<Answer> + Send + 'static,
    ) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let hook = Mutex::new(Box::new(hook) as Hook);
        let shared = state.clone();
        let server = Server::start(move |_, request| {
            let mut state = shared.lock().unwrap();
            let hooked = hook.lock().unwrap()(&mut state, &decoded(request));
            let answer = hooked.unwrap_or_else(|| state.serve(request));
            drop(state);
            serve_or_stall(answer)
        });
        Self { server, state }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The requests that hold `part`, [`decoded`].
    pub fn requests(&self, part: &str) -> Vec<String> {
        self.server.requests().iter().map(decoded).filter(|line| line.contains(part)).collect()
    }

    pub fn agent(&self) -> String {
        header(&self.server.requests()[0], "user-agent").unwrap().into()
    }
}

impl State {
    /// Publishes a record, or a new version of its concept, or an edit.
    pub fn publish(&mut self, record: Value) {
        let versions = self.records.values_mut();
        for other in versions.filter(|other| other["parent"]["id"] == record["parent"]["id"]) {
            other["versions"]["is_latest"] = false.into();
        }
        self.records.insert(id_of(&record), record);
    }

    pub fn delete(&mut self, id: i64) {
        self.records.remove(&id);
        self.deleted.push(id);
    }

    /// What the search could show.
    pub fn latest(&self) -> impl Iterator<Item = &Value> {
        self.records
            .iter()
            .filter(|(id, record)| {
                record["versions"]["is_latest"] == true && !self.unindexed.contains(id)
            })
            .map(|(_, record)| record)
    }

    fn serve(&mut self, request: &Request) -> Answer {
        if self.is_blocked {
            return block_page();
        }
        let url = url_of(request);
        let path = url.path();
        let header = |name| header(request, name);
        let is_search = path == "/api/records";
        let (since, spent) = self.spent.entry(is_search).or_insert((Instant::now(), 0));
        if since.elapsed() >= Duration::from_secs(1) {
            *since = Instant::now();
            *spent = 0;
        }
        *spent += 1;
        let quota_headers = self.quota.filter(|_| self.announces_quota).map(|quota| {
            let now = Utc::now();
            let left = quota.saturating_sub(*spent);
            let reset = now.timestamp() + 1;
            format!(
                "\r\nDate: {}\r\nX-RateLimit-Limit: {quota}\r\nX-RateLimit-Remaining: \
                {left}\r\nX-RateLimit-Reset: {reset}",
                now.to_rfc2822()
            )
        });
        let says_who_it_is =
            header("user-agent").is_some_and(|agent| agent.contains('/') && agent.contains('('));
        if !says_who_it_is || self.quota.is_some_and(|quota| *spent > quota) {
            self.refusals += 1;
            return too_many_requests();
        }
        let id = path.strip_prefix("/api/records/").and_then(|id| id.parse().ok()).unwrap_or(0);
        // A token that it does not know makes a guest.
        let has_token = header("authorization") == Some("Bearer dummy-token");
        let concept = id.to_string();
        let of_concept = || self.latest().find(|record| record["parent"]["id"] == *concept);
        let (head, body) = match (header("accept"), self.records.get(&id)) {
            (Some(NATIVE), _) if is_search => {
                self.search(&url.query_pairs().into_owned().collect(), has_token)
            }
            (_, Some(record)) if record["access"]["record"] == "restricted" => {
                complaint(403, "Permission denied.")
            }
            (Some(NATIVE), Some(record)) => answer(200, record),
            (Some(DUBLIN_CORE), Some(record)) => answer(200, dublin_core(record)),
            (_, Some(_)) => complaint(406, "Not acceptable"),
            _ if let Some(latest) = of_concept() => {
                let id = id_of(latest);
                (format!("302 Found\r\nLocation: /api/records/{id}"), String::new())
            }
            _ if self.deleted.contains(&id) => answer(
                410,
                json!({
                    "status": 410,
                    "message": "Record deleted",
                    "tombstone": { "removal_reason": { "id": "spam" } }
                }),
            ),
            _ => complaint(404, "The persistent identifier does not exist."),
        };
        (head + "\r\nRetry-After: 59" + &quota_headers.unwrap_or_default(), body)
    }

    fn search(&self, parameters: &HashMap<String, String>, has_token: bool) -> Answer {
        let number = |name: &str, default| {
            parameters.get(name).map_or(default, |text| text.parse().unwrap())
        };
        let size = number("size", 25usize);
        let page = number("page", 1);
        let query = parameters.get("q").map_or("", String::as_str);
        let sort = parameters.get("sort").map_or("bestmatch", String::as_str);
        let bad_field = [
            ("size", size > self.size_cap.unwrap_or(if has_token { 100 } else { 25 })),
            ("sort", !["oldest", "bestmatch"].contains(&sort)),
        ];
        if let Some((field, _)) = bad_field.into_iter().find(|(_, is_bad)| *is_bad) {
            return answer(
                400,
                json!({
                    "status": 400,
                    "message": "A validation error occurred.",
                    "errors": [{ "field": field, "messages": [] }]
                }),
            );
        } else if page * size > 10_000 {
            return complaint(400, "Invalid querystring parameters.");
        } else if query.contains('/')
            || query.split(' ').any(|word| !word.contains('"') && word.matches(':').count() > 1)
        {
            return complaint(500, "The server encountered an internal error.");
        }
        let parsed = || {
            let (word, range) = query
                .strip_prefix('(')?
                .split_once(") AND updated:[\"")
                .filter(|(word, _)| !word.contains('^'))?;
            let (from, to) = range.strip_suffix("Z\"}")?.split_once("Z\" TO \"")?;
            Some((word, format!("{from}Z").parse().ok()?..format!("{to}Z").parse().ok()?))
        };
        let (word, window) = parsed().unwrap_or((
            if query.contains('(') { "soil" } else { query },
            DateTime::<Utc>::UNIX_EPOCH..Utc::now() + Duration::from_secs(1 << 30),
        ));
        // Compared as text, which is much quicker than parsing 12,000 times for each page.
        let [from, to] = [window.start, window.end]
            .map(|time| time.to_rfc3339_opts(SecondsFormat::Micros, false));
        let is_within = |record: &Value| {
            (from.as_str()..to.as_str()).contains(&record["updated"].as_str().unwrap())
        };
        let has_word = |record: &Value| {
            word == "*"
                || record["metadata"]["title"].as_str().unwrap().to_lowercase().contains(word)
        };
        let mut hits: Vec<&Value> =
            self.latest().filter(|record| is_within(record) && has_word(record)).collect();
        // Verified owners' records come first under every sort.
        hits.sort_by_cached_key(|record| (id_of(record) % 3 != 0, record["created"].as_str()));
        let next = (page * size < hits.len()).then_some("/api/records?page=next");
        let shown: Vec<_> = hits.iter().skip((page - 1) * size).take(size).collect();
        answer(
            200,
            json!({
                "hits": { "hits": shown, "total": hits.len() },
                "aggregations": {},
                "links": { "next": next }
            }),
        )
    }
}

fn dublin_core(record: &Value) -> String {
    format!(
        "<?xml version='1.0' encoding='utf-8'?>\n<oai_dc:dc \
         xmlns:dc=\"http://purl.org/dc/elements/1.1/\" \
         xmlns:oai_dc=\"http://www.openarchives.org/OAI/2.0/oai_dc/\">\
         <dc:description>&amp;lt;p&amp;gt;</dc:description>\
         <dc:identifier>oai:zenodo.org:{}</dc:identifier></oai_dc:dc>\n",
        id_of(record)
    )
}
