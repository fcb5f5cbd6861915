//! Neo4j: the Cypher that writes records and reads them back.

mod failure;
mod schema;

use std::{collections::HashMap, time::Duration};

use chrono::{DateTime, Utc};
use neo4rs::{BoltType, ConfigBuilder, Query, Row, Txn, query};
use serde_json::Value;
use stepwell::{Context, Secret, StepResult};
use tokio::sync::OnceCell;

use crate::pipelines::zenodo::{formats::node::stamp, settings::GraphSettings};
pub(crate) use failure::Failure;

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
    MERGE (source:Source {SourceName: r.source})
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
    reader: OnceCell<neo4rs::Graph>,
}

/// What a concept's node says of the record that it was made from.
pub(crate) struct Node {
    pub revision: String,
    pub created: Option<DateTime<Utc>>,
}

impl Graph {
    pub fn new(settings: GraphSettings) -> Self {
        Self { settings, reader: OnceCell::new() }
    }

    /// Those of these concepts that have one.
    pub async fn nodes(&self, concepts: Vec<&str>) -> StepResult<HashMap<String, Node>> {
        let find = "UNWIND $ids AS id MATCH (d:SoilwiseDataSource {identifier: id})
            RETURN id, coalesce(d.revision, '') AS revision, toStringOrNull(d.created) AS created";
        let rows = self.rows(query(find).param("ids", concepts)).await?;
        let node = |row: &Row| {
            let created = row.get::<String>("created").ok().and_then(|time| time.parse().ok());
            Ok((row.get("id")?, Node { revision: row.get("revision")?, created }))
        };
        rows.iter().map(node).collect()
    }

    /// Writes `rows` and removes the concepts `gone`, in one transaction. Relationships of other
    /// types, and properties of other names, are someone else's and stay.
    ///
    /// It has a connection of its own, which closes however this ends. A pooled one would keep an
    /// abandoned transaction open, with its locks, until it was next used.
    pub async fn write(
        &self,
        context: &Context,
        rows: Vec<Value>,
        gone: Vec<&str>,
    ) -> Result<(), Failure> {
        let touched: Vec<&str> = rows
            .iter()
            .filter_map(|row| row["identifier"].as_str())
            .chain(gone.iter().copied())
            .collect();
        let touched = BoltType::from(touched);
        let rows = BoltType::try_from(Value::Array(rows));
        let rows = rows.map_err(|error| Failure::OfRecords(error.into()))?;
        let write = query(WRITE).param("rows", rows);
        let remove = query(
            "UNWIND $ids AS id MATCH (d:SoilwiseDataSource {identifier: id}) DETACH DELETE d",
        )
        .param("ids", gone);
        let driver = self.connect().await.map_err(Failure::OfGraph)?;
        let transaction = self.patiently(async {
            let mut transaction = driver.start_txn().await?;
            let left_behind = unlink(&mut transaction, touched).await?;
            transaction.run_queries([write, remove].into_iter().chain(left_behind)).await?;
            Ok(transaction)
        });
        let transaction = transaction.await?;
        context.ensure_held().await.map_err(Failure::OfGraph)?;
        self.patiently(transaction.commit()).await
    }

    /// The revision of each node that was modified in this span, asked for as a user would.
    pub async fn modified_within(
        &self,
        source: &str,
        from: DateTime<Utc>,
        to: DateTime<Utc>,
    ) -> StepResult<Vec<String>> {
        let find = query(
            "MATCH (d:SoilwiseDataSource)-[:HAS_REPO_SOURCE]->(:Source {SourceName: $source})
             WHERE d.modified >= datetime($from) AND d.modified < datetime($to) RETURN \
             coalesce(d.revision, '') AS revision",
        );
        let find = find.param("source", source).param("from", stamp(from)).param("to", stamp(to));
        let rows = self.rows(find).await?;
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
        let driver = self.reader.get_or_try_init(|| self.connect()).await?;
        // In a transaction, because outside one the driver retries in silence for a minute.
        let reading = async {
            let mut transaction = driver.start_txn().await?;
            let rows = rows_in(&mut transaction, query).await?;
            transaction.commit().await.map(|()| rows)
        };
        Ok(self.patiently(reading).await?)
    }

    async fn connect(&self) -> StepResult<neo4rs::Graph> {
        let GraphSettings { uri, user, password, database } = &self.settings;
        let password = password.as_ref().map(Secret::reveal).transpose()?;
        let config = ConfigBuilder::new()
            .uri(uri)
            .user(user.as_deref().unwrap_or("neo4j"))
            .password(password.unwrap_or_default())
            .fetch_size(5000)
            .max_connections(4)
            // The driver also waits this long for each reply.
            .connection_timeout(PATIENCE);
        let config =
            database.iter().fold(config, |config, name| config.db(name.as_str())).build()?;
        // It may read the system's certificates.
        Ok(tokio::task::spawn_blocking(|| neo4rs::Graph::connect(config)).await??)
    }

    async fn patiently<T>(
        &self,
        work: impl Future<Output = neo4rs::Result<T>>,
    ) -> Result<T, Failure> {
        let done = tokio::time::timeout(PATIENCE, work).await;
        let done = done.unwrap_or(Err(neo4rs::Error::ConnectionTimedOut));
        done.map_err(|error| Failure::of(&self.settings.uri, &error))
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
