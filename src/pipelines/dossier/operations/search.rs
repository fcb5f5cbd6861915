//! Search, in Postgres or on the search server. Either way, the tables have the last word on what
//! is shown.

use anyhow::Result;
use reqwest::Method;
use serde::{Serialize, Serializer};
use serde_json::json;
use stepwell::{Mistake, StepError, Store};

use crate::pipelines::dossier::{
    clients::index::Server,
    formats::layer::{self, MARKS},
    shared::Shared,
};

const WORDS_BYTES_MAX: usize = 500;

pub(crate) struct Query<'a> {
    pub words: &'a str,
    pub dossier: Option<&'a str>,
    /// And with the pages of documents that are held.
    pub with_concepts: bool,
    pub offset: u16,
    pub limit: u16,
}

#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Hit {
    pub dossier: String,
    pub document: String,
    pub name: String,
    /// `None` if the words are in its number, name or remark.
    pub page: Option<i32>,
    #[serde(serialize_with = "serialize_starred")]
    passage: String,
    #[serde(skip)]
    pub has_thumbnail: bool,
}

/// A document, its content and page, and the passage.
type Found = (String, Option<String>, Option<i32>, String);

fn starred(passage: &str) -> String {
    passage.replace(MARKS, "**")
}

fn serialize_starred<S: Serializer>(passage: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&starred(passage))
}

impl Hit {
    pub fn starred(&self) -> String {
        starred(&self.passage)
    }

    /// The passage in pieces, of which every second is a hit.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        self.passage.split(MARKS).zip([false, true].into_iter().cycle())
    }
}

/// Marks an error as the search server's.
#[derive(Debug)]
pub(crate) struct SearchServerDown;

impl std::fmt::Display for SearchServerDown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the search server gave no answer")
    }
}

pub(crate) async fn search(shared: &Shared, store: &Store, query: Query<'_>) -> Result<Vec<Hit>> {
    if query.words.len() > WORDS_BYTES_MAX {
        return Err(Mistake::new(format!("a search has at most {WORDS_BYTES_MAX} bytes")).into());
    }
    let words = layer::clean(query.words).replace(['“', '”', '„'], "\"");
    let query = Query { words: &words, ..query };
    let found = match &shared.search {
        Some(server) => on_server(server, store, &query).await.map_err(|error| {
            match error.is::<Mistake>() || error.is::<sqlx::Error>() {
                true => error,
                false => error.context(SearchServerDown),
            }
        })?,
        None => in_postgres(store, &query).await?,
    };
    let (documents, contents, pages, passages): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        found.into_iter().collect();
    let confirm = sqlx::query_as(
        r"SELECT dossier, document, name, page, btrim(regexp_replace(passage, '\s+', ' ',
         'g')) AS passage,
              EXISTS (SELECT FROM stepwell.dossier_thumbnails t
              WHERE (t.content, t.number) = (found.content, page)) AS has_thumbnail
          FROM unnest($1, $2, $3, $4) WITH ORDINALITY found (document, content, page, passage,
              place)
              JOIN stepwell.dossier_entries ON number = document
          WHERE (is_published OR $5) AND (content IS NULL OR EXISTS (
              SELECT FROM stepwell.dossier_holds h WHERE h.content = found.content AND (is_open
              OR $5)))
          ORDER BY place",
    );
    Ok(confirm
        .persistent(false)
        .bind(documents)
        .bind(contents)
        .bind(pages)
        .bind(passages)
        .bind(query.with_concepts)
        .fetch_all(store)
        .await?)
}

/// Only the first 10,000 matches are ranked, so that a common word stays quick.
async fn in_postgres(store: &Store, query: &Query<'_>) -> sqlx::Result<Vec<Found>> {
    let find = sqlx::query_as(
        r"WITH shown AS NOT MATERIALIZED (
              SELECT * FROM stepwell.dossier_entries WHERE (is_published OR $2)
              AND ($3::text IS NULL OR dossier = $3)),
          asked AS NOT MATERIALIZED (SELECT websearch_to_tsquery('dutch',
              stepwell.dossier_words($1)) AS words),
          best AS (
              (SELECT c.document, p.content, p.number AS page, p.text, ts_rank(p.words,
                  (TABLE asked), 1) AS rank
               FROM stepwell.dossier_pages p JOIN stepwell.dossier_holds c USING (content)
               JOIN shown ON shown.number = c.document
               WHERE (c.is_open OR $2) AND p.words @@ websearch_to_tsquery('dutch',
                   stepwell.dossier_words($1)) LIMIT 10000)
              UNION ALL
              (SELECT number, NULL, NULL, description, 0 FROM shown
               WHERE to_tsvector('dutch', stepwell.dossier_words(description)) @@
                   websearch_to_tsquery('dutch', stepwell.dossier_words($1)) LIMIT 10000)
              ORDER BY rank DESC, document, page OFFSET $4 LIMIT $5)
          SELECT document, content, page, translate(
              ts_headline('dutch', stepwell.dossier_words(text), (TABLE asked),
                  U&'StartSel=\FDD0, StopSel=\FDD1, MaxFragments=1, MaxWords=25, MinWords=10'),
              E'\x04\x05\x06\x07', '/.<>')
          FROM best ORDER BY rank DESC, document, page",
    );
    let find =
        find.persistent(false).bind(query.words).bind(query.with_concepts).bind(query.dossier);
    find.bind(i64::from(query.offset)).bind(i64::from(query.limit)).fetch_all(store).await
}

async fn on_server(server: &Server, store: &Store, query: &Query<'_>) -> Result<Vec<Found>> {
    let indexes = server.indexes(store).await.map_err(StepError::into_error)?;
    let index = indexes.iter().find(|index| index.is_read);
    let index = index.ok_or_else(|| {
        Mistake::new("there is no search index yet; to make one: stepwell dossiers index rollover")
    })?;
    let words: Vec<&str> = query
        .words
        .split_whitespace()
        .map(|word| if word.eq_ignore_ascii_case("or") { "|" } else { word })
        .collect();
    let words = json!({
        "query": words.join(" "),
        "fields": ["text"],
        "default_operator": "and",
        "flags": "PHRASE|NOT|OR|WHITESPACE"
    });
    let published = (!query.with_concepts).then(|| json!({"term": {"status": "published"}}));
    let filters = Vec::from_iter(
        published.into_iter().chain(query.dossier.map(|key| json!({"term": {"dossier": key}}))),
    );
    let passage = json!({
        "pre_tags": [MARKS[0]],
        "post_tags": [MARKS[1]],
        "fragment_size": 180,
        "number_of_fragments": 1,
        "no_match_size": 180
    });
    let request = json!({
        "query": {"bool": {"must": {"simple_query_string": words}, "filter": filters}},
        "sort": ["_score", "document", "page"],
        "from": query.offset,
        "size": query.limit,
        "_source": ["document", "content", "page"],
        "highlight": {"fields": {"text": passage}},
    });
    let reply = server
        .call(Method::POST, &format!("{}/_search", index.name), request)
        .await
        .map_err(StepError::into_error)?;
    let found = |hit: &serde_json::Value| {
        let source = &hit["_source"];
        let passage = hit["highlight"]["text"][0].as_str().unwrap_or_default();
        let page = source["page"].as_i64().map(|page| page as i32);
        Some((
            source["document"].as_str()?.into(),
            source["content"].as_str().map(Into::into),
            page,
            passage.into(),
        ))
    };
    Ok(reply["hits"]["hits"].as_array().into_iter().flatten().filter_map(found).collect())
}
