//! The InvenioRDM that `ops/test` starts. The tests share it, each as a publisher of its own.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{
    deposit, harvesting,
    stand_in::{Answer, NATIVE, decoded, header, serve_or_stall},
};
use crate::support::{Desk, needed, server::Server};

/// The depositor's.
pub const TOKEN: &str = "token = 'dummy-token'";

/// Keeps the tests' records apart in time, and gives each a DOI.
static CHANGES: AtomicU32 = AtomicU32::new(0);

pub struct Invenio {
    pub url: String,
    publisher: String,
    caller: Caller,
}

struct Caller {
    runtime: Runtime,
    http: reqwest::Client,
}

impl Caller {
    fn new() -> Self {
        let http = stepwell::kit::http::client().no_proxy();
        let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { runtime: Runtime::new().unwrap(), http }
    }

    fn send(&self, request: RequestBuilder) -> Answer {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap_or_else(|error| panic!("{error}{}", log()));
            let mut head = response.status().to_string();
            if let Some(location) = response.headers().get("location") {
                head += &format!("\r\nLocation: {}", location.to_str().unwrap());
            }
            (head, response.text().await.unwrap())
        })
    }

    fn json(&self, request: RequestBuilder) -> Value {
        let (head, body) = self.send(request.header("accept", NATIVE));
        assert_eq!(head, "200 OK", "{body}{}", log());
        serde_json::from_str(&body).unwrap()
    }
}

/// The end of the server's.
fn log() -> String {
    let path = std::env::var("STEPWELL_TEST_INVENIORDM_LOG").unwrap_or_default();
    let log = std::fs::read_to_string(path).unwrap_or_default();
    log[log.rmatch_indices('\n').nth(40).map_or(0, |(newline, _)| newline)..].into()
}

impl Invenio {
    pub fn take() -> Option<Self> {
        let url = needed("STEPWELL_TEST_INVENIORDM")?;
        Some(Self { url, publisher: format!("p{}", fastrand::u64(..)), caller: Caller::new() })
    }

    /// A desk that harvests this test's records with "soil" in their title.
    pub fn harvesting(&self, settings: &str) -> Desk {
        self.harvesting_at(&self.url, settings)
    }

    pub fn harvesting_at(&self, url: &str, settings: &str) -> Desk {
        let query = format!("metadata.publisher:{} AND metadata.title:soil", self.publisher);
        harvesting(url, &format!("query = '{query}'\n{settings}"))
    }

    /// A way to it, on which `hook` sees each request first and may answer in its place.
    pub fn behind(&self, hook: impl Fn(&str) -> Option<Answer> + Send + Sync + 'static) -> Server {
        let url = self.url.clone();
        let caller = Caller::new();
        Server::start(move |_, request| {
            serve_or_stall(hook(&decoded(request)).unwrap_or_else(|| {
                let target = request.head.split(' ').nth(1).unwrap();
                let relayed = caller.http.get(format!("{url}{target}"));
                caller.send(relayed.header("accept", header(request, "accept").unwrap()))
            }))
        })
    }

    /// Each of these returns the record's id. `when` is a day of March 2026, or a whole time.
    pub fn publish(&self, when: impl ToString, title: &str) -> String {
        self.publish_whole(when, deposit(title))
    }

    pub fn publish_whole(&self, when: impl ToString, record: Value) -> String {
        self.order("publish", when, "", record)
    }

    pub fn edit(&self, when: impl ToString, id: &str, title: &str) -> String {
        self.order("edit", when, id, deposit(title))
    }

    pub fn add_version(&self, when: impl ToString, id: &str, title: &str) -> String {
        self.order("version", when, id, deposit(title))
    }

    pub fn restrict(&self, when: impl ToString, id: &str) -> String {
        let mut record = deposit("Soil, now secret");
        record["access"] = json!({ "record": "restricted", "files": "restricted" });
        self.order("edit", when, id, record)
    }

    pub fn delete(&self, when: impl ToString, id: &str) -> String {
        self.order("delete", when, id, deposit(""))
    }

    fn order(&self, what: &str, when: impl ToString, id: &str, mut record: Value) -> String {
        let number = CHANGES.fetch_add(1, SeqCst);
        let at = match when.to_string() {
            day if day.len() <= 2 => format!("2026-03-{day:0>2}T12:00:00.{number:03}456Z"),
            time => format!("{time}Z"),
        };
        record["id"] = id.into();
        record["metadata"]["publisher"] = self.publisher.as_str().into();
        if record["pids"].is_null() {
            let doi = format!("10.1234/{}.{number}", self.publisher);
            record["pids"] = json!({ "doi": { "provider": "external", "identifier": doi } });
        }
        let order = json!({ "do": what, "at": at, "record": record });
        let request = self.caller.http.post(format!("{}/api/test", self.url)).json(&order);
        self.caller.json(request)["id"].as_str().unwrap().into()
    }

    /// The latest version of each of this test's public records.
    pub fn latest(&self) -> Vec<Value> {
        let search = format!("{}/api/records?size=500&q=metadata.publisher:", self.url);
        let mut found = self.caller.json(self.caller.http.get(search + &self.publisher));
        serde_json::from_value(found["hits"]["hits"].take()).unwrap()
    }
}
