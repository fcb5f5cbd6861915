//! Publishing a dossier, now or later, and taking that back.

use std::fmt;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use stepwell::{Mistake, NewItem, Store, text::counted};

use super::acts::{self, Done};
use crate::pipelines::dossier::{
    machines::PUBLICATION,
    tables::proposal::{self, named},
};

/// The env of a `dossier_publication` item.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    /// Whether it goes ahead without the files that are not ready.
    pub leaves_out: bool,
}

/// A document that is to be public, and whose file cannot be shown yet.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Gap {
    pub document: String,
    pub cause: String,
}

/// What the public would get of one document.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Row {
    pub document: String,
    pub goes_out: String,
    pub name: Option<String>,
}

/// What the public would get.
#[derive(Serialize, sqlx::FromRow)]
pub(crate) struct Preview {
    rows: i64,
    /// Those of which not even the name is shown.
    withheld: i64,
    files: i64,
    pages: i64,
    /// The files that go out with a finding, since it holds no file that is wholly public.
    noted: i64,
    has_decision: bool,
    attachments: Vec<String>,
    #[sqlx(skip)]
    pub left_out: Vec<Gap>,
}

impl Preview {
    pub async fn of(connection: &mut PgConnection, key: &str) -> sqlx::Result<Self> {
        let shown = sqlx::query_as(
            "SELECT count(*) FILTER (WHERE role = 'document') AS rows,
                 count(*) FILTER (WHERE role = 'document' AND name IS NULL) AS withheld,
                 count(content) AS files, coalesce(sum(pages), 0) AS pages,
                 count(*) FILTER (WHERE EXISTS (
                     SELECT FROM stepwell.dossier_contents
                     WHERE id = content AND NOT kinds <@ released)) AS noted,
                 count(content) FILTER (WHERE role = 'decision') > 0 AS has_decision,
                 coalesce(array_agg(name ORDER BY length(number), number)
                     FILTER (WHERE role = 'attachment' AND content IS NOT NULL), '{}') AS attachments
             FROM stepwell.dossier_entries WHERE dossier = $1",
        );
        let shown: Self = shown.persistent(false).bind(key).fetch_one(&mut *connection).await?;
        let gaps = sqlx::query_as(
            "SELECT number AS document,
                 CASE WHEN status IN ('failed', 'unread', 'held') THEN status
                      WHEN status = 'no file yet' THEN 'missing'
                      ELSE 'still being read' END AS cause
             FROM stepwell.dossier_report WHERE dossier = $1 AND is_publishable AND NOT is_open
             ORDER BY cause, length(number), number",
        );
        let left_out = gaps.persistent(false).bind(key).fetch_all(connection).await?;
        Ok(Self { left_out, ..shown })
    }

    pub async fn rows(connection: &mut PgConnection, key: &str) -> sqlx::Result<Vec<Row>> {
        let query = sqlx::query_as(
            "SELECT number AS document, name,
                 CASE WHEN content IS NOT NULL THEN 'its row and its file'
                      WHEN role <> 'document' AND withdrawn_for IS NULL THEN 'nothing'
                      WHEN name IS NOT NULL THEN 'its row'
                      ELSE 'its number, date and grounds' END AS goes_out
             FROM stepwell.dossier_entries WHERE dossier = $1
             ORDER BY rtrim(number, '0123456789'), length(number), number",
        );
        query.persistent(false).bind(key).fetch_all(connection).await
    }

    /// Such as `missing: d-1, d-2; held: 14 documents`.
    pub fn gaps(&self) -> String {
        let list = |alike: &[Gap]| {
            let numbers: Vec<String> = alike.iter().map(|gap| gap.document.clone()).collect();
            format!("{}: {}", alike[0].cause, named(&numbers))
        };
        let lists = self.left_out.chunk_by(|one, next| one.cause == next.cause).map(list);
        Vec::from_iter(lists).join("; ")
    }
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decision = if self.has_decision { "the decision letter" } else { "no decision letter" };
        write!(
            f,
            "an inventory of {}, {} of them without a name; {} with {}; {decision}",
            counted(self.rows, "row"),
            self.withheld,
            counted(self.files, "file"),
            counted(self.pages, "page"),
        )?;
        if !self.attachments.is_empty() {
            write!(f, "; as attachments, {}", self.attachments.join(", "))?;
        }
        if self.noted > 0 {
            let files = counted(self.noted, "file");
            write!(
                f,
                "; in {files}, findings that hold nothing, such as a comment or a part that could \
                 not be inspected"
            )?;
        }
        Ok(())
    }
}

/// Locks the dossier, so that a new inventory is applied wholly before or after. Returns whether it
/// is published, and when it is to be.
async fn locked(
    transaction: &mut PgConnection,
    key: &str,
) -> Result<(bool, Option<DateTime<Utc>>)> {
    let query = sqlx::query_as(
        "SELECT published_at IS NOT NULL, publish_at FROM stepwell.dossiers WHERE key = $1
         FOR NO KEY UPDATE",
    );
    Ok(query.bind(key).fetch_optional(transaction).await?.unwrap_or_default())
}

/// What would go out, unless something speaks against it.
pub(crate) async fn checked(
    transaction: &mut PgConnection,
    key: &str,
    terms: &Terms,
) -> Result<Preview> {
    if proposal::pending(&mut *transaction, key).await?.is_some() {
        let cause = "has a new inventory, which may close some rows; approve or reject it first";
        return Err(Mistake::new(format!("{key} {cause}")).into());
    }
    let preview = Preview::of(transaction, key).await?;
    if !terms.leaves_out && !preview.left_out.is_empty() {
        return Err(Mistake::new(format!(
            "{key} cannot be published, since it lacks the file of {} ({}); \
             mend that, or publish it with --leave-out",
            counted(preview.left_out.len(), "document"),
            preview.gaps()
        ))
        .into());
    }
    Ok(preview)
}

async fn open(transaction: &mut PgConnection, key: &str, preview: &Preview) -> Result<()> {
    if !preview.left_out.is_empty() {
        acts::explain(transaction, &format!("left out, as {}", preview.gaps())).await?;
    }
    let query = sqlx::query(
        "UPDATE stepwell.dossiers SET published_at = coalesce(published_at, now()), publish_at = NULL
         WHERE key = $1",
    );
    Ok(query.bind(key).execute(transaction).await.map(drop)?)
}

/// With `at`, the same checks are made now and then.
pub(crate) async fn publish(
    store: &Store,
    key: &str,
    terms: Terms,
    at: Option<DateTime<Utc>>,
) -> Result<(Preview, Done)> {
    let now = store.now().await?;
    let mut transaction = store.begin().await?;
    // In the order in which its step locks them.
    acts::forget_plan(&mut transaction, key).await?;
    let (is_published, _) = locked(&mut transaction, key).await?;
    let preview = checked(&mut transaction, key, &terms).await?;
    let Some(at) = at else {
        open(&mut transaction, key, &preview).await?;
        let done = acts::finish(transaction, "publish", format!("published the dossier {key}"));
        return Ok((preview, done.await?));
    };
    if is_published {
        return Err(Mistake::new(format!("{key} is published already; unpublish it first")).into());
    }
    if at <= now {
        return Err(Mistake::new(format!("{at} has passed; to publish now, give no time")).into());
    }
    let plan = sqlx::query(
        "WITH planned AS (UPDATE stepwell.dossiers SET publish_at = $2 WHERE key = $1)
         INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
         VALUES (stepwell.actor(), $1, '', 'scheduled', $3)",
    );
    plan.bind(key).bind(at).bind(format!("for {at}")).execute(&mut *transaction).await?;
    let mut item = NewItem::new(PUBLICATION, key).with_env(&terms)?;
    item.run_at = Some(at);
    stepwell::submit(&mut *transaction, &[item]).await?;
    acts::record(&mut transaction, &format!("scheduled the dossier {key} for {at}")).await?;
    transaction.commit().await?;
    Ok((preview, Done::default()))
}

pub(crate) enum Plan {
    Dropped,
    Later(DateTime<Utc>),
    Published(Preview),
}

/// Publishes a dossier if its time has come.
pub(crate) async fn carry_out(
    transaction: &mut PgConnection,
    key: &str,
    terms: &Terms,
    now: DateTime<Utc>,
) -> Result<Plan> {
    match locked(transaction, key).await? {
        (true, _) | (_, None) => Ok(Plan::Dropped),
        (_, Some(at)) if at > now => Ok(Plan::Later(at)),
        _ => {
            let preview = checked(transaction, key, terms).await?;
            open(transaction, key, &preview).await?;
            Ok(Plan::Published(preview))
        }
    }
}

/// It also drops a publication that was scheduled.
pub(crate) async fn unpublish(store: &Store, key: &str, explanation: &str) -> Result<Done> {
    let mut transaction = store.begin().await?;
    acts::forget_plan(&mut transaction, key).await?;
    acts::explain(&mut transaction, explanation).await?;
    let query = sqlx::query(
        "WITH noted AS (
             INSERT INTO stepwell.dossier_events (actor, dossier, document, event, detail)
             SELECT stepwell.actor(), key, '', 'unscheduled', current_setting('stepwell.explanation')
             FROM stepwell.dossiers WHERE key = $1 AND publish_at IS NOT NULL)
         UPDATE stepwell.dossiers SET published_at = NULL, publish_at = NULL WHERE key = $1",
    );
    query.bind(key).execute(&mut *transaction).await?;
    acts::finish(transaction, "unpublish", format!("unpublished the dossier {key}")).await
}
