//! Search. The search server, if there is one, only proposes pages. Postgres has the last word on
//! what is found, in which order, and on who may see it.

mod filters;
mod server;

use anyhow::Result;
use serde::Serialize;
use sqlx::AssertSqlSafe;
use stepwell::{Mistake, Store};
use tokio::task::spawn_blocking;

use crate::pipelines::dossier::{
    formats::search::{Passage, Pattern, Question},
    shared::Shared,
};
pub(crate) use filters::{Filters, TYPES};
pub(crate) use server::SearchServerDown;

/// Only so many matches are ranked, so that a common word stays quick.
pub(crate) const RANKED: u16 = 1000;
const QUERY_CANCELED: &str = "57014";

pub(crate) struct Query<'a> {
    pub words: &'a str,
    pub filters: &'a Filters,
    /// And with the pages of files that are not open.
    pub with_concepts: bool,
    pub offset: u16,
    pub limit: u16,
}

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Hit {
    pub dossier: String,
    /// `None` if the words are in the dossier's own title or summary.
    pub document: Option<String>,
    pub name: String,
    pub date: Option<String>,
    /// `None` if the words are in the document's row.
    pub page: Option<i32>,
    #[serde(skip)]
    text: String,
    #[sqlx(skip)]
    pub passage: Passage,
    #[serde(skip)]
    pub has_thumbnail: bool,
}

impl Query<'_> {
    fn ranked(&self) -> u16 {
        RANKED.max(self.offset.saturating_add(self.limit))
    }
}

pub(crate) async fn search(shared: &Shared, store: &Store, query: Query<'_>) -> Result<Vec<Hit>> {
    let question = Question::parse(query.words)?;
    let filters = query.filters.checked()?;
    if question.wanted.is_empty() {
        return Ok(Vec::new());
    }
    let proposed = match &shared.search {
        Some(server) => Some(server::pages(server, store, &query, &question, &filters).await?),
        None => None,
    };
    let mut hits = in_postgres(store, &query, &question, &filters, proposed).await?;
    Ok(spawn_blocking(move || {
        for hit in &mut hits {
            hit.passage = Passage::of(&std::mem::take(&mut hit.text), &question);
        }
        hits
    })
    .await?)
}

/// For the index, which knows a text's terms and not their order.
fn tsquery(question: &Question) -> String {
    let pattern = |pattern: &Pattern| {
        let start = if pattern.is_open { ":*" } else { "" };
        format!("'{}'{start}", pattern.terms.join("' & '"))
    };
    let any = |patterns: &Vec<Pattern>| Vec::from_iter(patterns.iter().map(pattern)).join(" | ");
    format!("({})", Vec::from_iter(question.wanted.iter().map(any)).join(") & ("))
}

fn like(pattern: &Pattern) -> String {
    format!("%{}%", pattern.text())
}

fn explained(error: sqlx::Error) -> anyhow::Error {
    match error.as_database_error().and_then(|cause| cause.code()).as_deref() {
        Some(QUERY_CANCELED) => {
            Mistake::new("this search takes too long; add a rarer word, or choose a dossier").into()
        }
        _ => error.into(),
    }
}

async fn in_postgres(
    store: &Store,
    query: &Query<'_>,
    question: &Question,
    filters: &filters::Checked<'_>,
    proposed: Option<Vec<(String, i32)>>,
) -> Result<Vec<Hit>> {
    let view = if query.with_concepts { "dossier_entries" } else { "dossier_public" };
    let statement = include_str!("search.sql").replace("dossier_public", view);
    let any = |patterns: &Vec<Pattern>| Vec::from_iter(patterns.iter().map(like)).join(",");
    let (contents, pages): (Option<Vec<String>>, Option<Vec<i32>>) =
        proposed.map(|pages| pages.into_iter().unzip()).unzip();

    let mut transaction = store.begin().await?;
    // Read whole, a table would have each text's terms parsed again.
    let settings = sqlx::query(
        "SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
             set_config('work_mem', '64MB', true), set_config('statement_timeout', '20s', true),
             set_config('max_parallel_workers_per_gather', '0', true)",
    );
    settings.execute(&mut *transaction).await?;
    let hits = sqlx::query_as(AssertSqlSafe(statement))
        .persistent(false)
        .bind(tsquery(question))
        .bind(Vec::from_iter(question.wanted.iter().map(any)))
        .bind(Vec::from_iter(question.unwanted.iter().map(like)))
        .bind(Vec::from_iter(question.wanted.iter().flatten().map(Pattern::text)))
        .bind(query.with_concepts)
        .bind(filters.dossier)
        .bind(&filters.from)
        .bind(&filters.to)
        .bind(&filters.kind)
        .bind(&filters.judgement)
        .bind(&filters.ground)
        .bind(contents)
        .bind(pages)
        .bind(i64::from(query.ranked()))
        .bind(i64::from(query.offset))
        .bind(i64::from(query.limit))
        .fetch_all(&mut *transaction)
        .await
        .map_err(explained)?;
    transaction.commit().await?;
    Ok(hits)
}
