//! What the inspections of stored files have found. `stepwell.dossier_holds` says which files that
//! holds.

use std::collections::BTreeSet;

use serde::Serialize;
use sqlx::types::Json;
use stepwell::Store;

use crate::pipelines::dossier::formats::inspection::Finding;

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Inspected {
    pub document: String,
    pub held_for: Vec<String>,
    pub released: Vec<String>,
    pub findings: Json<Vec<Finding>>,
}

impl Inspected {
    /// The files with findings, of a dossier or of one of its documents.
    pub async fn list(
        store: &Store,
        dossier: &str,
        document: Option<&str>,
    ) -> sqlx::Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT c.document, h.kinds AS held_for, c.released, c.findings
             FROM stepwell.dossier_documents d JOIN stepwell.dossier_contents c ON c.document =
                 d.number
                 JOIN stepwell.dossier_holds h ON h.content = c.id
             WHERE dossier = $1 AND (number = $2 OR $2 IS NULL) AND c.kinds <> '{}'
             ORDER BY number",
        );
        query.persistent(false).bind(dossier).bind(document).fetch_all(store).await
    }

    /// What one of its findings does to it.
    pub fn effect(&self, finding: &Finding) -> &'static str {
        let kind = finding.kind.name();
        match (self.held_for.contains(&kind), self.released.contains(&kind)) {
            (true, _) => "holds",
            (_, true) => "released",
            _ => "noted",
        }
    }
}

/// The kinds of finding that hold one file.
pub(crate) async fn kinds(store: &Store, content: &str) -> sqlx::Result<Vec<String>> {
    let query =
        sqlx::query_scalar("SELECT unnest(kinds) FROM stepwell.dossier_holds WHERE content = $1");
    query.persistent(false).bind(content).fetch_all(store).await
}

/// Each kind that holds documents of this dossier, and how many.
pub(crate) async fn counts(store: &Store, dossier: &str) -> sqlx::Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "SELECT kind, count(*) FROM stepwell.dossier_documents
         JOIN stepwell.dossier_holds ON document = number,
             unnest(kinds) kind
         WHERE dossier = $1 GROUP BY kind ORDER BY kind",
    );
    query.persistent(false).bind(dossier).fetch_all(store).await
}

/// It commits at once, and not with the step: a file stays held whatever else becomes of it.
pub(crate) async fn save(store: &Store, content: &str, findings: &[Finding]) -> sqlx::Result<()> {
    let kinds =
        Vec::from_iter(BTreeSet::from_iter(findings.iter().map(|finding| finding.kind.name())));
    let query =
        sqlx::query("UPDATE stepwell.dossier_contents SET findings = $2, kinds = $3 WHERE id = $1");
    query
        .persistent(false)
        .bind(content)
        .bind(Json(findings))
        .bind(kinds)
        .execute(store)
        .await
        .map(drop)
}
