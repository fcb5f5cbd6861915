//! Pages' text and thumbnails. Those that come for a content that has been purged are dropped.

use sqlx::PgConnection;
use stepwell::{Context, StepResult, Store};

use crate::pipelines::dossier::formats::{layer, search};

/// Well within the megabyte that Postgres allows the words of one text.
const PAGE_BYTES_MAX: usize = 200_000;
/// Text with no pages of its own is split into parts of at most this.
const PART_BYTES: usize = 20_000;

pub(crate) struct Text {
    text: String,
    terms: String,
    is_ocr: bool,
    is_cut: bool,
}

impl Text {
    /// It blocks.
    pub fn new(clean: &str, is_ocr: bool) -> Self {
        let kept = &clean[..clean.floor_char_boundary(PAGE_BYTES_MAX)];
        let is_cut = kept.len() < clean.len();
        Self { text: kept.into(), terms: search::terms(kept), is_ocr, is_cut }
    }
}

/// `unread` says what of the file will not be in those pages.
pub(crate) async fn expect(
    connection: &mut PgConnection,
    content: &str,
    count: i32,
    unread: Option<&str>,
) -> sqlx::Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.dossier_contents SET pages = greatest(pages, $2), is_complete = false,
         unread = $3 WHERE id = $1",
    );
    query
        .persistent(false)
        .bind(content)
        .bind(count)
        .bind(unread)
        .execute(connection)
        .await
        .map(drop)
}

pub(crate) async fn complete(connection: &mut PgConnection, content: &str) -> sqlx::Result<()> {
    let query =
        sqlx::query("UPDATE stepwell.dossier_contents SET is_complete = true WHERE id = $1");
    query.persistent(false).bind(content).execute(connection).await.map(drop)
}

/// From now on, only its findings keep the file from the public.
pub(crate) async fn clear(store: &Store, content: &str) -> sqlx::Result<()> {
    let query = sqlx::query("UPDATE stepwell.dossier_contents SET is_cleared = true WHERE id = $1");
    query.persistent(false).bind(content).execute(store).await.map(drop)
}

/// The same for each of these documents, with its item, if all its pages have been read.
pub(crate) async fn clear_if_whole(
    store: &Store,
    numbers: &[&str],
    items: &[i64],
) -> sqlx::Result<()> {
    let query = sqlx::query(
        "UPDATE stepwell.dossier_contents SET is_cleared = true WHERE id IN (
             SELECT c.id FROM unnest($1, $2) given (number, item)
                 JOIN stepwell.dossier_contents c ON c.document = given.number
                 JOIN stepwell.items i ON i.id = item AND i.key = c.document
             WHERE is_stored AND NOT is_cleared AND findings IS NOT NULL
                 AND (pages > 0 OR unread IS NULL)
                 AND pages = (SELECT count(*) FROM stepwell.dossier_pages WHERE content = c.id)
                 AND NOT EXISTS (
                     SELECT FROM stepwell.items WHERE parent_id = item AND status <> 'finished')
             ORDER BY c.id FOR NO KEY UPDATE OF c)",
    );
    query.persistent(false).bind(numbers).bind(items).execute(store).await.map(drop)
}

/// A page that is read again keeps what OCR found on it until there is more of that.
pub(crate) async fn save(
    connection: &mut PgConnection,
    rows: Vec<(String, i32, Text)>,
) -> sqlx::Result<()> {
    let cells = |(content, number, page): (String, i32, Text)| {
        (content, number, page.text, page.terms, page.is_ocr, page.is_cut)
    };
    let (contents, numbers, texts, terms, ocrs, cuts): (
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
    ) = rows.into_iter().map(cells).collect();
    let query = sqlx::query(
        "INSERT INTO stepwell.dossier_pages (content, number, text, terms, is_ocr, is_cut)
         SELECT * FROM unnest($1, $2, $3, $4, $5, $6) given (content)
         WHERE content IN (SELECT id FROM stepwell.dossier_contents
             WHERE id = ANY ($1) FOR KEY SHARE)
         ON CONFLICT (content, number) DO UPDATE
         SET (text, terms, is_ocr, is_cut)
             = (excluded.text, excluded.terms, excluded.is_ocr, excluded.is_cut)
         WHERE excluded.is_ocr OR NOT dossier_pages.is_ocr",
    );
    query
        .persistent(false)
        .bind(contents)
        .bind(numbers)
        .bind(texts)
        .bind(terms)
        .bind(ocrs)
        .bind(cuts)
        .execute(connection)
        .await
        .map(drop)
}

pub(crate) async fn save_thumbnails(
    connection: &mut PgConnection,
    rows: Vec<(String, i32, Vec<u8>)>,
) -> sqlx::Result<()> {
    let (contents, numbers, jpegs): (Vec<_>, Vec<_>, Vec<_>) = rows.into_iter().collect();
    let query = sqlx::query(
        "INSERT INTO stepwell.dossier_thumbnails SELECT * FROM unnest($1, $2, $3) given (content)
         WHERE content IN (SELECT id FROM stepwell.dossier_contents
         WHERE id = ANY ($1) FOR KEY SHARE)
         ON CONFLICT (content, number) DO UPDATE SET jpeg = excluded.jpeg",
    );
    query
        .persistent(false)
        .bind(contents)
        .bind(numbers)
        .bind(jpegs)
        .execute(connection)
        .await
        .map(drop)
}

/// At form feeds, and else between words.
fn parts(text: &str) -> Vec<Text> {
    let mut parts = Vec::new();
    for page in text.split_terminator('\u{C}').map(layer::clean).filter(|page| !page.is_empty()) {
        let mut rest = &*page;
        while rest.len() > PART_BYTES {
            let most = &rest[..rest.floor_char_boundary(PART_BYTES)];
            let end =
                most.rfind(['\n', ' ']).filter(|end| *end > PART_BYTES / 2).unwrap_or(most.len());
            parts.push(Text::new(&rest[..end], false));
            rest = rest[end..].trim_start();
        }
        parts.push(Text::new(rest, false));
    }
    parts
}

/// All the text of a document that is no PDF, in the step's transaction.
pub(crate) async fn save_whole(
    context: &Context,
    content: &str,
    text: String,
    unread: Option<&str>,
) -> StepResult<()> {
    let parts = context.blocking(move |_| Ok(parts(&text))).await?;
    let mut transaction = context.transaction().await?;
    expect(&mut transaction, content, parts.len() as i32, unread).await?;
    // An earlier reading may have had more parts.
    let blank = sqlx::query(
        "UPDATE stepwell.dossier_pages SET text = '' WHERE content = $1 AND number > $2",
    );
    blank
        .persistent(false)
        .bind(content)
        .bind(parts.len() as i32)
        .execute(&mut *transaction)
        .await?;
    Ok(save(
        &mut transaction,
        parts.into_iter().zip(1..).map(|(text, number)| (content.into(), number, text)).collect(),
    )
    .await?)
}

pub(crate) async fn thumbnail(
    store: &Store,
    content: &str,
    page: i32,
) -> sqlx::Result<Option<Vec<u8>>> {
    let query = sqlx::query_scalar(
        "SELECT jpeg FROM stepwell.dossier_thumbnails WHERE content = $1 AND number = $2",
    );
    query.persistent(false).bind(content).bind(page).fetch_optional(store).await
}
