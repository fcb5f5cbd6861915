//! Writing pages' text and thumbnails. Those of a content that has been purged are dropped.

use sqlx::PgConnection;
use stepwell::{Context, StepResult};

use crate::pipelines::dossier::formats::layer;

/// Well within the megabyte that Postgres allows the words of one text.
const PAGE_BYTES_MAX: usize = 200_000;
/// Text with no pages of its own is split into parts of at most this.
const PART_BYTES: usize = 20_000;

pub(crate) struct Text {
    text: String,
    is_ocr: bool,
    is_cut: bool,
}

impl Text {
    pub fn new(clean: &str, is_ocr: bool) -> Self {
        Self {
            text: clean[..clean.floor_char_boundary(PAGE_BYTES_MAX)].into(),
            is_ocr,
            is_cut: clean.len() > PAGE_BYTES_MAX,
        }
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

/// A page that is read again keeps what OCR found on it until there is more of that.
pub(crate) async fn save(
    connection: &mut PgConnection,
    rows: Vec<(String, i32, Text)>,
) -> sqlx::Result<()> {
    let (contents, numbers, texts, ocrs, cuts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows
        .into_iter()
        .map(|(content, number, page)| (content, number, page.text, page.is_ocr, page.is_cut))
        .collect();
    let query = sqlx::query(
        "INSERT INTO stepwell.dossier_pages SELECT * FROM unnest($1, $2, $3, $4, $5) given (content)
         WHERE content IN (SELECT id FROM stepwell.dossier_contents
         WHERE id = ANY ($1) FOR KEY SHARE)
         ON CONFLICT (content, number) DO UPDATE SET (text, is_ocr, is_cut) = (excluded.text,
             excluded.is_ocr, excluded.is_cut)
         WHERE excluded.is_ocr OR NOT dossier_pages.is_ocr",
    );
    query
        .persistent(false)
        .bind(contents)
        .bind(numbers)
        .bind(texts)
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
pub(crate) async fn save_whole(context: &Context, content: &str, text: String) -> StepResult<()> {
    let parts = context.blocking(move |_| Ok(parts(&text))).await?;
    let mut transaction = context.transaction().await?;
    expect(&mut transaction, content, parts.len() as i32, None).await?;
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
