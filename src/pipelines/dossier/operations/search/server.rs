//! Asks the search server which pages may answer a question.

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};
use stepwell::{Mistake, StepError, Store};

use super::{Query, filters::Checked};
use crate::pipelines::dossier::{
    clients::index::Server,
    formats::search::{Pattern, Question},
};

/// Marks an error as the search server's.
#[derive(Debug)]
pub(crate) struct SearchServerDown;

impl std::fmt::Display for SearchServerDown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the search server gave no answer")
    }
}

/// It lets more through than an open phrase does: the server's own query for that tries only some
/// of the words that start so.
fn clause(pattern: &Pattern) -> Value {
    let phrase = |terms: &[String]| json!({"match_phrase": {"terms": terms.join(" ")}});
    match pattern.terms.split_last().filter(|_| pattern.is_open) {
        None => phrase(&pattern.terms),
        Some((start, [])) => json!({"prefix": {"terms": start}}),
        Some((start, first)) => {
            json!({"bool": {"must": [phrase(first), {"prefix": {"terms": start}}]}})
        }
    }
}

fn request(query: &Query, question: &Question, filters: &Checked) -> Value {
    let any = |patterns: &Vec<Pattern>| {
        let clauses = Vec::from_iter(patterns.iter().map(clause));
        json!({ "bool": { "should": clauses } })
    };
    let is_exact = |pattern: &&Pattern| !pattern.is_open || pattern.terms.len() == 1;

    let mut narrowed = vec![json!({"exists": {"field": "page"}})];
    let fields = [
        ("status", (!query.with_concepts).then_some("published")),
        ("dossier", filters.dossier),
        ("source_type", filters.kind.as_deref()),
        ("judgement", filters.judgement.as_deref()),
        ("grounds", filters.ground.as_deref()),
    ];
    for (field, value) in fields.into_iter().filter(|(_, value)| value.is_some()) {
        let term = json!({"value": value, "case_insensitive": field == "grounds"});
        narrowed.push(json!({"term": {field: term}}));
    }
    if filters.from.is_some() || filters.to.is_some() {
        narrowed.push(json!({"range": {"date": {"gte": filters.from, "lte": filters.to}}}));
    }
    json!({
        "query": {"bool": {
            "must": Vec::from_iter(question.wanted.iter().map(any)),
            "must_not": Vec::from_iter(question.unwanted.iter().filter(is_exact).map(clause)),
            "filter": narrowed,
        }},
        "size": query.ranked(),
        "track_total_hits": false,
        // Quicker than the stored entry, which holds the page's text.
        "stored_fields": "_none_",
        "docvalue_fields": ["content", "page"],
    })
}

/// Each as its content and its number.
pub(super) async fn pages(
    server: &Server,
    store: &Store,
    query: &Query<'_>,
    question: &Question,
    filters: &Checked<'_>,
) -> Result<Vec<(String, i32)>> {
    let indexes = server.indexes(store).await.map_err(StepError::into_error);
    let index = indexes.context(SearchServerDown)?.into_iter().find(|index| index.is_read);
    let index = index.ok_or_else(|| {
        Mistake::new("there is no search index yet; to make one: stepwell dossiers index rollover")
    })?;
    let path = format!("{}/_search?allow_partial_search_results=false", index.name);
    let reply = server.call(Method::POST, &path, request(query, question, filters)).await;
    let reply = reply.map_err(StepError::into_error).context(SearchServerDown)?;
    let page = |hit: &Value| {
        let fields = &hit["fields"];
        Some((fields["content"][0].as_str()?.into(), fields["page"][0].as_i64()?.try_into().ok()?))
    };
    Ok(reply["hits"]["hits"].as_array().into_iter().flatten().filter_map(page).collect())
}
