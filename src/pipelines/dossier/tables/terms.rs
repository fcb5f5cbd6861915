//! Makes the terms that are missing: after an upgrade, a new inventory or an edit.

use stepwell::{StepResult, Store};
use tokio::task::spawn_blocking;

use crate::pipelines::dossier::formats::search;

const ROWS_AT_ONCE: i64 = 1000;

/// `lacking` gives a key, a page number and a text for each row. `save` gets those and the terms,
/// and passes over a row whose text has changed since.
struct Table {
    lacking: &'static str,
    save: &'static str,
}

const DOSSIERS: Table = Table {
    lacking: r"SELECT key, 0, concat_ws(E'\n', key, title, summary) FROM stepwell.dossiers
        WHERE terms IS NULL LIMIT $1",
    save: r"UPDATE stepwell.dossiers d SET terms = made.terms
        FROM unnest($1, $2, $3, $4) made (key, page, text, terms)
        WHERE d.key = made.key AND concat_ws(E'\n', d.key, title, summary) = made.text",
};

const DOCUMENTS: Table = Table {
    lacking: "SELECT number, 0, description FROM stepwell.dossier_entries
        WHERE terms IS NULL AND is_listed ORDER BY number LIMIT $1",
    save: "WITH locked AS (
            SELECT number, facts FROM stepwell.dossier_documents
            WHERE number = ANY ($1) AND terms IS NULL AND is_listed
            ORDER BY number FOR NO KEY UPDATE)
        UPDATE stepwell.dossier_documents d SET terms = made.terms
        FROM unnest($1, $2, $3, $4) made (number, page, text, terms) JOIN locked USING (number)
        WHERE d.number = made.number AND d.facts = locked.facts
            AND made.text = (SELECT description FROM stepwell.dossier_entries WHERE number = d.number)",
};

const PAGES: Table = Table {
    lacking: "SELECT content, number, text FROM stepwell.dossier_pages
        WHERE terms IS NULL ORDER BY content, number LIMIT $1",
    save: "WITH saved AS (
            UPDATE stepwell.dossier_pages p SET terms = made.terms
            FROM unnest($1, $2, $3, $4) made (content, page, text, terms)
            WHERE (p.content, p.number) = (made.content, made.page) AND p.text = made.text)
        INSERT INTO stepwell.dossier_changes (document)
        SELECT document FROM stepwell.dossier_contents WHERE id = ANY ($1)",
};

pub(crate) async fn fill(store: &Store) -> StepResult<()> {
    for table in [DOSSIERS, DOCUMENTS, PAGES] {
        while fill_some(store, &table).await? {}
    }
    Ok(())
}

/// False if none were missing.
async fn fill_some(store: &Store, table: &Table) -> StepResult<bool> {
    let lacking = sqlx::query_as(table.lacking).persistent(false).bind(ROWS_AT_ONCE);
    let rows: Vec<(String, i32, String)> = lacking.fetch_all(store).await?;
    if rows.is_empty() {
        return Ok(false);
    }
    let with_terms = |(key, page, text): (String, i32, String)| {
        let terms = search::terms(&text);
        (key, page, text, terms)
    };
    let (keys, pages, texts, terms): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        spawn_blocking(move || rows.into_iter().map(with_terms).collect()).await?;
    let save = sqlx::query(table.save).persistent(false);
    save.bind(keys).bind(pages).bind(texts).bind(terms).execute(store).await?;
    Ok(true)
}
