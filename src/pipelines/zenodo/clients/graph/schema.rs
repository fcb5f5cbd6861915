//! The constraints and the index. They are looked for first, since making one takes a privilege
//! even where it exists.

use neo4rs::query;
use stepwell::{StepError, StepResult};

use super::{Graph, NEIGHBOURS};

const RECORD: &str = "SoilwiseDataSource";
const PRESENT: &str = "SHOW RANGE INDEXES YIELD name, entityType, labelsOrTypes, properties,
        owningConstraint
    WHERE entityType = 'NODE' AND size(properties) = 1
    RETURN name, labelsOrTypes[0] AS label, properties[0] AS key,
        owningConstraint IS NOT NULL AS is_unique";

#[derive(serde::Deserialize)]
struct Index {
    name: String,
    label: String,
    key: String,
    is_unique: bool,
}

fn find<'a>(indexes: &'a [Index], label: &str, key: &str) -> Option<&'a Index> {
    indexes.iter().find(|index| index.label == label && index.key == key)
}

/// Each label and key that is not yet unique.
fn lacking(indexes: &[Index]) -> Vec<(&'static str, &'static str)> {
    let keys = NEIGHBOURS.into_iter().map(|(_, label, key)| (label, key));
    keys.chain([(RECORD, "identifier")])
        .filter(|(label, key)| !find(indexes, label, key).is_some_and(|index| index.is_unique))
        .collect()
}

impl Graph {
    /// Needed again if someone has replaced the database.
    pub async fn ensure_schema(&self) -> StepResult<()> {
        let indexes = self.indexes().await?;
        self.refuse_hindrances(&indexes).await?;
        for (label, key) in lacking(&indexes) {
            self.rows(query(&format!(
                "CREATE CONSTRAINT unique_{label} FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
            )))
            .await?;
        }
        if find(&indexes, RECORD, "modified").is_none() {
            let index = format!("CREATE INDEX {RECORD}_modified FOR (n:{RECORD}) ON (n.modified)");
            self.rows(query(&index)).await?;
        }
        Ok(())
    }

    /// Signs in, and looks for what would keep the constraints from being made.
    pub async fn probe(&self) -> StepResult<()> {
        self.refuse_hindrances(&self.indexes().await?).await
    }

    async fn indexes(&self) -> StepResult<Vec<Index>> {
        self.rows(query(PRESENT)).await?.iter().map(|row| Ok(row.to()?)).collect()
    }

    async fn refuse_hindrances(&self, indexes: &[Index]) -> StepResult<()> {
        let mut cures = Vec::new();
        for (label, key) in lacking(indexes) {
            if let Some(Index { name, .. }) = find(indexes, label, key) {
                cures.push(format!("DROP INDEX `{name}`, since the constraint has its own"));
            }
            let repeated = format!(
                "MATCH (n:{label}) WITH n.{key} AS value, count(*) AS times
                 WHERE times > 1 AND value IS NOT NULL
                 RETURN coalesce(toStringOrNull(value), '') AS value LIMIT 1"
            );
            if let Some(row) = self.rows(query(&repeated)).await?.first() {
                let value: String = row.get("value")?;
                cures.push(format!(
                    "merge the {label} nodes that have the same {key}, such as {value:.100?}"
                ));
            }
        }
        if cures.is_empty() {
            return Ok(());
        }
        Err(StepError::pause(format!(
            "the graph at {} cannot get its unique constraints; {}",
            self.settings.uri,
            cures.join("; ")
        )))
    }
}
