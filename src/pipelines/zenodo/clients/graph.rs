//! The Cypher. It keeps to what Neo4j 5 and ArcadeDB both accept: a WITH between each write and
//! the next read, and no null in a MERGE.

use std::{collections::HashMap, time::Duration};

use chrono::{DateTime, Utc};
use neo4rs::{
    BoltType, ConfigBuilder, Neo4jClientErrorKind, Neo4jErrorKind, Neo4jSecurityErrorKind, Query,
    Row, Txn, query,
};
use secrecy::ExposeSecret;
use serde_json::Value;
use stepwell::{Context, StepError, StepResult};
use tokio::sync::OnceCell;

use crate::pipelines::zenodo::{formats::node::stamp, settings::GraphSettings};

const PATIENCE: Duration = Duration::from_secs(300);

/// Each relationship, the label that it leads to, and that label's unique property.
const NEIGHBOURS: [(&str, &str, &str); 8] = [
    ("PUBLISHED_ON", "PublicationDate", "publicationDate"),
    ("TYPE_OF_DATASOURCE", "DataSourceType", "dataSourceType"),
    ("HAS_REPO_SOURCE", "Source", "SourceName"),
    ("HAS_TITLE", "Title", "TitleName"),
    ("IS_CREATED_BY", "Creator", "CreatorName"),
    ("HAS_SUBJECT", "Subject", "SubjectName"),
    ("HAS_TITLE_KEYWORDS", "TitleKeyword", "KeywordName"),
    ("IS_LOCATED_AT", "SpatialEntity", "identifier"),
];

const WRITE: &str = "
    UNWIND $rows AS r
    MERGE (d:SoilwiseDataSource {identifier: r.identifier})
    SET d += r.properties, d.created = datetime(r.created), d.modified = datetime(r.modified)
    MERGE (source:Source {SourceName: 'Zenodo'})
    CREATE (d)-[:HAS_REPO_SOURCE]->(source)
    FOREACH (name IN r.dates | MERGE (n:PublicationDate {publicationDate: name}) CREATE
        (d)-[:PUBLISHED_ON]->(n))
    FOREACH (name IN r.types | MERGE (n:DataSourceType {dataSourceType: name}) CREATE
        (d)-[:TYPE_OF_DATASOURCE]->(n))
    FOREACH (name IN r.titles | MERGE (n:Title {TitleName: name}) CREATE (d)-[:HAS_TITLE]->(n))
    FOREACH (name IN r.subjects | MERGE (n:Subject {SubjectName: name}) CREATE
        (d)-[:HAS_SUBJECT]->(n))
    FOREACH (name IN r.words | MERGE (n:TitleKeyword {KeywordName: name}) CREATE
        (d)-[:HAS_TITLE_KEYWORDS]->(n))
    FOREACH (c IN r.creators | MERGE (n:Creator {CreatorName: c.name})
        CREATE (d)-[:IS_CREATED_BY {position: c.position, affiliation: c.affiliation,
            orcid: c.orcid}]->(n))
    FOREACH (p IN r.places | MERGE (n:SpatialEntity {identifier: p.id}) SET n += p.properties
        CREATE (d)-[:IS_LOCATED_AT {source: p.properties.source,
            description: p.description}]->(n))";

pub(crate) struct Graph {
    settings: GraphSettings,
    driver: OnceCell<neo4rs::Graph>,
}

impl Graph {
    pub fn new(settings: GraphSettings) -> Self {
        Self { settings, driver: OnceCell::new() }
    }

    pub async fn probe(&self) -> anyhow::Result<()> {
        self.rows(query("RETURN 1")).await.map(drop).map_err(StepError::into_error)
    }

    /// Cheap where they exist, and needed again if someone has replaced the database.
    pub async fn ensure_schema(&self) -> StepResult<()> {
        let keys = NEIGHBOURS
            .into_iter()
            .map(|(_, label, key)| (label, key))
            .chain([("SoilwiseDataSource", "identifier")]);
        for (label, key) in keys {
            let constraint = format!(
                "CREATE CONSTRAINT unique_{label} IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS \
                 UNIQUE"
            );
            self.rows(query(&constraint)).await?;
        }
        self.rows(query(
            "CREATE INDEX SoilwiseDataSource_modified IF NOT EXISTS FOR (n:SoilwiseDataSource) ON \
             (n.modified)",
        ))
        .await?;
        Ok(())
    }

    /// Of those of these concepts that have a node.
    pub async fn revisions(&self, concepts: Vec<&str>) -> StepResult<HashMap<String, String>> {
        let find = "UNWIND $ids AS id MATCH (d:SoilwiseDataSource {identifier: id}) RETURN id, \
            coalesce(d.revision, '') AS revision";
        let rows = self.rows(query(find).param("ids", concepts)).await?;
        rows.iter().map(|row| Ok((row.get("id")?, row.get("revision")?))).collect()
    }

    /// Writes `rows` and removes the concepts `gone`, in one transaction. Relationships of other
    /// types, and properties of other names, are someone else's and stay.
    pub async fn write(
        &self,
        context: &Context,
        rows: Vec<Value>,
        gone: Vec<&str>,
    ) -> StepResult<()> {
        let touched: Vec<&str> = rows
            .iter()
            .filter_map(|row| row["identifier"].as_str())
            .chain(gone.iter().copied())
            .collect();
        let touched = BoltType::from(touched);
        let write = query(WRITE).param("rows", BoltType::try_from(Value::Array(rows))?);
        let remove = query(
            "UNWIND $ids AS id MATCH (d:SoilwiseDataSource {identifier: id}) DETACH DELETE d",
        )
        .param("ids", gone);
        let driver = self.driver().await?;
        let transaction = self.patiently(async {
            let mut transaction = driver.start_txn().await?;
            let left_behind = unlink(&mut transaction, touched).await?;
            transaction.run_queries([write, remove].into_iter().chain(left_behind)).await?;
            Ok(transaction)
        });
        let transaction = transaction.await?;
        context.ensure_held().await?;
        self.patiently(transaction.commit()).await
    }

    /// The revision of each node that was modified in this span, asked for as a user would.
    pub async fn modified_within(
        &self,
        from: DateTime<Utc>,
        to: DateTime<Utc>,
    ) -> StepResult<Vec<String>> {
        let find = query(
            "MATCH (d:SoilwiseDataSource)-[:HAS_REPO_SOURCE]->(:Source {SourceName: 'Zenodo'})
             WHERE d.modified >= datetime($from) AND d.modified < datetime($to) RETURN \
             coalesce(d.revision, '') AS revision",
        );
        let rows = self.rows(find.param("from", stamp(from)).param("to", stamp(to))).await?;
        rows.iter().map(|row| Ok(row.get("revision")?)).collect()
    }

    /// How many nodes there are, how many identifiers occur twice, and how many nodes were modified
    /// after creation.
    pub async fn figures(&self) -> StepResult<[i64; 3]> {
        let mut figures = [0; 3];
        let conditions = [
            "",
            "WITH d.identifier AS id, count(*) AS times WHERE times > 1 AND id IS NOT NULL",
            "WHERE d.modified > d.created",
        ];
        for (figure, condition) in figures.iter_mut().zip(conditions) {
            let rows = self
                .rows(query(&format!(
                    "MATCH (d:SoilwiseDataSource) {condition} RETURN count(*) AS n"
                )))
                .await?;
            *figure = rows.first().map(|row| row.get("n")).transpose()?.unwrap_or(0);
        }
        Ok(figures)
    }

    async fn rows(&self, query: Query) -> StepResult<Vec<Row>> {
        let driver = self.driver().await?;
        // In a transaction, because outside one the driver retries in silence for a minute.
        self.patiently(async {
            let mut transaction = driver.start_txn().await?;
            let rows = rows_in(&mut transaction, query).await?;
            transaction.commit().await.map(|()| rows)
        })
        .await
    }

    async fn driver(&self) -> StepResult<&neo4rs::Graph> {
        let GraphSettings { uri, user, password, database } = &self.settings;
        let connect = || async {
            let mut config = ConfigBuilder::new()
                .uri(uri)
                .user(user.as_deref().unwrap_or("neo4j"))
                .fetch_size(5000);
            config = config
                .password(password.as_ref().map_or("", ExposeSecret::expose_secret))
                .max_connections(4);
            config = database.iter().fold(config, |config, database| config.db(database.as_str()));
            // The driver also waits this long for each reply.
            let config = config.connection_timeout(PATIENCE).build()?;
            // It may read the system's certificates.
            StepResult::Ok(tokio::task::spawn_blocking(|| neo4rs::Graph::connect(config)).await??)
        };
        self.driver.get_or_try_init(connect).await
    }

    async fn patiently<T>(&self, work: impl Future<Output = neo4rs::Result<T>>) -> StepResult<T> {
        let uri = &self.settings.uri;
        let wrong_password = Neo4jErrorKind::Client(Neo4jClientErrorKind::Security(
            Neo4jSecurityErrorKind::Authentication,
        ));
        let refused = || {
            StepError::pause(format!(
                "the graph at {uri} refuses the login; correct [neo4j] user and password"
            ))
        };
        match tokio::time::timeout(PATIENCE, work).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(neo4rs::Error::AuthenticationError(_))) => Err(refused()),
            Ok(Err(neo4rs::Error::Neo4j(error))) if error.kind() == wrong_password => {
                Err(refused())
            }
            Ok(Err(error)) => Err(StepError::temporary(format!(
                "the graph at {uri}: {:.1000}",
                error.to_string()
            ))),
            Err(_) => Err(StepError::temporary(format!("the graph at {uri} does not answer"))),
        }
    }
}

async fn rows_in(transaction: &mut Txn, query: Query) -> neo4rs::Result<Vec<Row>> {
    let mut stream = transaction.execute(query).await?;
    let mut rows = Vec::new();
    while let Some(row) = stream.next(transaction.handle()).await? {
        rows.push(row);
    }
    Ok(rows)
}

/// Removes the concepts' relationships. Returns the queries that delete those of their former
/// neighbours which end up with none.
async fn unlink(transaction: &mut Txn, concepts: BoltType) -> neo4rs::Result<Vec<Query>> {
    let mut sweeps = Vec::new();
    for (relationship, label, key) in NEIGHBOURS {
        let unlink = format!(
            "UNWIND $ids AS id MATCH (:SoilwiseDataSource {{identifier: \
             id}})-[old:{relationship}]->(n:{label})
             WITH old, n.{key} AS name DELETE old RETURN DISTINCT name"
        );
        let rows = rows_in(transaction, query(&unlink).param("ids", concepts.clone())).await?;
        let names: Vec<String> = rows.iter().flat_map(|row| row.get("name")).collect();
        let sweep = format!(
            "UNWIND $names AS name MATCH (n:{label} {{{key}: name}}) WHERE NOT EXISTS {{ MATCH \
             (n)--() }} DELETE n"
        );
        if !names.is_empty() {
            sweeps.push(query(&sweep).param("names", names));
        }
    }
    Ok(sweeps)
}
