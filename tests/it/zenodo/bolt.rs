//! The Neo4j that `ops/test` starts, for one test at a time, behind a relay that can be cut.

use std::{
    fs::File,
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use neo4rs::{ConfigBuilder, query};
use tokio::runtime::Runtime;

use crate::support::needed;

pub struct Bolt {
    graph: neo4rs::Graph,
    runtime: Runtime,
    /// The `[neo4j]` section that reaches it.
    pub settings: String,
    /// The connections through the relay. `None` while it is cut.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
    _turn: File,
}

impl Bolt {
    /// An empty graph.
    pub fn take() -> Option<Self> {
        let uri = needed("STEPWELL_TEST_BOLT_URI")?;
        let [user, password] = ["USER", "PASSWORD"]
            .map(|name| std::env::var(format!("STEPWELL_TEST_BOLT_{name}")).unwrap());
        let turn = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/bolt.lock")).unwrap();
        turn.lock().unwrap();
        let graph = neo4rs::Graph::connect(
            ConfigBuilder::new().uri(&uri).user(&user).password(&password).build().unwrap(),
        )
        .unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let settings = format!(
            "[neo4j]\nuri = 'bolt://{}'\nuser = '{user}'\npassword = '{password}'\n",
            listener.local_addr().unwrap()
        );
        let server = uri.split_once("://").unwrap().1.to_owned();
        let connections = open.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Some(connections) = &mut *connections.lock().unwrap() {
                    let server = TcpStream::connect(&server).unwrap();
                    relay(&client, &server);
                    relay(&server, &client);
                    connections.push(client);
                }
            }
        });
        let bolt = Self { graph, runtime: Runtime::new().unwrap(), settings, open, _turn: turn };
        bolt.lines("MATCH (n) DETACH DELETE n");
        bolt.lines("DROP INDEX theirs IF EXISTS");
        Some(bolt)
    }

    /// Runs `cypher`, and keeps its locks while `meanwhile` runs.
    pub fn holding(&self, cypher: &str, meanwhile: impl FnOnce()) {
        let mut transaction = self.runtime.block_on(self.graph.start_txn()).unwrap();
        self.runtime.block_on(transaction.run(query(cypher))).unwrap();
        meanwhile();
        self.runtime.block_on(transaction.rollback()).unwrap();
    }

    pub fn set_reachable(&self, is_reachable: bool) {
        let cut = std::mem::replace(&mut *self.open.lock().unwrap(), is_reachable.then(Vec::new));
        cut.into_iter().flatten().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// The text column `line` of each row, sorted.
    #[track_caller]
    pub fn lines(&self, cypher: &str) -> Vec<String> {
        let mut lines = self.try_lines(cypher).unwrap();
        lines.sort();
        lines
    }

    pub fn try_lines(&self, cypher: &str) -> neo4rs::Result<Vec<String>> {
        self.runtime.block_on(async {
            let mut rows = self.graph.execute(query(cypher)).await?;
            let mut lines = Vec::new();
            while let Some(row) = rows.next().await? {
                lines.push(row.get("line").unwrap_or_default());
            }
            Ok(lines)
        })
    }

    /// Every relationship as "concept TYPE name", and every node that has none.
    pub fn edges(&self) -> Vec<String> {
        let name = "coalesce(n.publicationDate, n.dataSourceType, n.SourceName, n.TitleName, \
            n.CreatorName, n.SubjectName, \
                    n.KeywordName, n.SpatialName, n.identifier)";
        let mut lines = self.lines(&format!(
            "MATCH (d)-[r]->(n) RETURN d.identifier + ' ' + type(r) + ' ' + {name} AS line"
        ));
        lines.extend(self.lines(&format!(
            "MATCH (n) WHERE NOT EXISTS {{ MATCH (n)--() }} RETURN 'orphan ' + {name} AS line"
        )));
        lines
    }
}

fn relay(from: &TcpStream, to: &TcpStream) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}

/// What [`Bolt::edges`] should give for records that were made by `deposit`.
pub fn edges_of<'a>(records: impl IntoIterator<Item = &'a serde_json::Value>) -> Vec<String> {
    let mut lines = Vec::new();
    for record in records {
        let concept = record["parent"]["id"].as_str().unwrap();
        let title = record["metadata"]["title"].as_str().unwrap();
        let lower = title.to_lowercase();
        let words = lower.split(' ').filter(|word| word.parse::<i64>().is_err());
        let edges = [
            "PUBLISHED_ON 2026".into(),
            "TYPE_OF_DATASOURCE dataset".into(),
            "HAS_REPO_SOURCE 127.0.0.1".into(),
            "HAS_SUBJECT cores".into(),
            format!("HAS_SUBJECT plot {lower}"),
            format!("HAS_TITLE {title}"),
            format!("IS_CREATED_BY {title} Survey"),
        ];
        let keywords = words.map(|word| format!("HAS_TITLE_KEYWORDS {word}"));
        lines.extend(edges.into_iter().chain(keywords).map(|edge| format!("{concept} {edge}")));
    }
    lines.sort();
    lines
}
