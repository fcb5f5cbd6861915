//! An inventory beside what the dossier has now: what speaks against it, how it differs, and
//! applying it.
//!
//! Until it is applied, an inventory is the attachment of the dossier's item. So what a person
//! approves is always what they were shown.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::{PgConnection, PgExecutor, types::Json};
use stepwell::{Store, text::counted};
use tokio::task::spawn_blocking;

use crate::pipelines::dossier::{
    formats::inventory::{Facts, Inventory, Judgement},
    machines::MACHINE,
};

const EXAMPLES: usize = 5;
const PURGED: &str = "its file is purged";
const OPENED: &str = "its file may now be published";

#[derive(Serialize)]
pub(crate) struct Difference {
    pub number: String,
    pub change: &'static str,
    pub details: Vec<String>,
}

pub(crate) struct Comparison {
    pub inventory: Inventory,
    pub is_first: bool,
    pub differences: Vec<Difference>,
    /// By sheet row, or 0 for the whole of it.
    pub errors: Vec<(u32, String)>,
}

/// The inventory that waits to be applied.
pub(crate) async fn attached(store: &Store, item: i64) -> Result<Option<Inventory>> {
    let Some(bytes) = store.attachments(&[item]).await?.pop().flatten() else { return Ok(None) };
    Ok(Some(spawn_blocking(move || serde_json::from_slice(&bytes)).await??))
}

/// The item of a dossier whose newest inventory is neither applied nor turned down.
pub(crate) async fn pending(store: impl PgExecutor<'_>, key: &str) -> sqlx::Result<Option<i64>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM stepwell.items JOIN stepwell.attachments ON item_id = id
         WHERE machine = $1 AND key = $2 AND status NOT IN ('finished', 'cancelled')",
    );
    query.bind(MACHINE).bind(key).fetch_optional(store).await
}

pub(crate) async fn pending_differences(
    store: &Store,
    key: &str,
) -> Result<Option<Vec<Difference>>> {
    let Some(item) = pending(store, key).await? else { return Ok(None) };
    let Some(inventory) = attached(store, item).await? else { return Ok(None) };
    Ok(Some(Comparison::of(&mut *store.begin().await?, key, inventory).await?.differences))
}

fn details(old: &Facts, new: &Facts) -> Vec<String> {
    let shown = |facts: &Facts| {
        let mut fields = json!(facts);
        fields["judgement"] = facts.judgement.name().into();
        fields
    };
    let [Value::Object(before), Value::Object(after)] = [old, new].map(shown) else {
        return Vec::new();
    };
    let changed = after.iter().filter(|(field, value)| before[*field] != **value);
    let mut details: Vec<String> =
        changed.map(|(field, value)| format!("{field}: {} → {value}", before[field])).collect();
    match (old.why_closed().is_none(), new.why_closed().is_none()) {
        (true, false) => details.push(PURGED.into()),
        (false, true) => details.push(OPENED.into()),
        (true, true)
            if (old.judgement, new.judgement) == (Judgement::Public, Judgement::PartialPublic) =>
        {
            details.push(format!("{PURGED}, since it needs redacting"));
        }
        _ => {}
    }
    details
}

/// Also gives each row the spelling of its number and the case numbers that it had.
fn differences(inventory: &mut Inventory, known: Vec<(String, String)>) -> Result<Vec<Difference>> {
    let mut known: HashMap<_, _> =
        known.into_iter().map(|(number, facts)| (number.to_lowercase(), (number, facts))).collect();
    let mut differences = Vec::new();
    for row in &mut inventory.rows {
        let Some((number, old)) = known.remove(&row.number.to_lowercase()) else {
            let details = vec![format!("{:?}, {}", row.facts.name, row.facts.judgement.name())];
            differences.push(Difference { number: row.number.clone(), change: "new", details });
            continue;
        };
        let old: Facts = serde_json::from_str(&old)?;
        row.number = number;
        row.facts.cases.extend(old.cases.iter().cloned());
        if old != row.facts {
            differences.push(Difference {
                number: row.number.clone(),
                change: "changed",
                details: details(&old, &row.facts),
            });
        }
    }
    differences.extend(known.into_values().map(|(number, _)| Difference {
        number,
        change: "removed",
        details: Vec::new(),
    }));
    differences.sort_by(|one, other| one.number.cmp(&other.number));
    Ok(differences)
}

impl Comparison {
    pub async fn of(
        connection: &mut PgConnection,
        key: &str,
        mut inventory: Inventory,
    ) -> Result<Self> {
        let published = sqlx::query_scalar(
            "SELECT published_at IS NOT NULL FROM stepwell.dossiers WHERE key = $1",
        );
        let is_published: Option<bool> =
            published.bind(key).fetch_optional(&mut *connection).await?;
        let known = sqlx::query_as(
            "SELECT number, facts::text FROM stepwell.dossier_documents
             WHERE dossier = $1 AND role = 'document'",
        );
        let known = known.bind(key).fetch_all(&mut *connection).await?;
        let taken = sqlx::query_as(
            r#"SELECT place, format('the dossier %s has the document number %s already', dossier,
             d.number)
               FROM unnest($2, $3) given (place, number)
               JOIN stepwell.dossier_documents d ON lower(d.number) = lower(given.number COLLATE
                   "C")
               WHERE dossier <> $1"#,
        );
        let (places, numbers): (Vec<i64>, Vec<&str>) =
            inventory.rows.iter().map(|row| (i64::from(row.sheet_row), &*row.number)).collect();
        let taken: Vec<(i64, String)> = taken
            .persistent(false)
            .bind(key)
            .bind(places)
            .bind(numbers)
            .fetch_all(connection)
            .await?;
        let mut errors: Vec<_> =
            taken.into_iter().map(|(place, error)| (place as u32, error)).collect();

        let (differences, inventory) =
            spawn_blocking(move || (differences(&mut inventory, known), inventory)).await?;
        let differences = differences?;
        let lost =
            differences.iter().filter(|one| one.change == "removed" && is_published == Some(true));
        errors.extend(lost.map(|one| {
            (
                0,
                format!(
                    "it lacks {}, and the dossier is published; keep that row, \
                     or first use `stepwell dossiers remove`",
                    one.number
                ),
            )
        }));
        Ok(Self { inventory, is_first: is_published.is_none(), differences, errors })
    }

    pub fn counts(&self) -> String {
        let count = |change| self.differences.iter().filter(|one| one.change == change).count();
        let [new, changed, removed] = ["new", "changed", "removed"].map(count);
        format!("{new} new, {changed} changed and {removed} removed documents")
    }

    /// The counts, what it opens and purges, and the first few differences.
    pub fn summary(&self) -> String {
        let example = |one: &Difference| match &one.details[..] {
            [] => format!("{} {}", one.number, one.change),
            details => format!("{} {} ({:.150})", one.number, one.change, details.join("; ")),
        };
        let examples: Vec<String> = self.differences.iter().take(EXAMPLES).map(example).collect();
        let more = if self.differences.len() > EXAMPLES { ", …" } else { "" };
        let effect = |verb: &str, start: &str| {
            let has_it =
                |one: &&Difference| one.details.iter().any(|detail| detail.starts_with(start));
            let numbers: Vec<String> =
                self.differences.iter().filter(has_it).map(|one| one.number.clone()).collect();
            if numbers.is_empty() {
                String::new()
            } else {
                format!(", and {verb} {}", named(&numbers))
            }
        };
        let effects = effect("makes public", OPENED) + &effect("purges the files of", PURGED);
        format!("{}{effects}: {}{more}", self.counts(), examples.join(", "))
    }

    pub fn refuse_errors(&self) -> Result<()> {
        let lines: Vec<String> = self.errors.iter().map(error_line).collect();
        ensure!(lines.is_empty(), "the inventory is refused: {}", lines.join("; "));
        Ok(())
    }

    /// Triggers purge whatever this makes unpublishable.
    pub async fn apply(self, transaction: &mut PgConnection, key: &str) -> Result<()> {
        let dossier = sqlx::query(
            "INSERT INTO stepwell.dossiers (key, prefix) VALUES ($1, $2)
             ON CONFLICT (key) DO UPDATE SET prefix = excluded.prefix",
        );
        dossier.bind(key).bind(&self.inventory.prefix).execute(&mut *transaction).await?;
        let changes: HashMap<&str, &str> =
            self.differences.iter().map(|one| (&*one.number, one.change)).collect();
        let removed: Vec<&str> = changes
            .iter()
            .filter(|(_, change)| **change == "removed")
            .map(|(number, _)| *number)
            .collect();
        let remove = sqlx::query("DELETE FROM stepwell.dossier_documents WHERE number = ANY ($1)");
        remove.persistent(false).bind(removed).execute(&mut *transaction).await?;

        let rows: Vec<_> =
            self.inventory.rows.iter().filter(|row| changes.contains_key(&*row.number)).collect();
        for rows in rows.chunks(1000) {
            let write = sqlx::query(
                "INSERT INTO stepwell.dossier_documents AS known (number, dossier, facts,
                 withdrawal, former_files, returning_file)
                 SELECT given.number, $1, facts, CASE WHEN is_renumbered
                 OR matter = facts ->> 'matter' THEN withdrawal END,
                     coalesce(former_files, '{}'), CASE WHEN is_renumbered
                     AND judgement = facts ->> 'judgement' THEN last_file END
                 FROM jsonb_to_recordset($2) given (number text, facts jsonb) LEFT JOIN LATERAL (
                     SELECT *, at = now() AS is_renumbered FROM stepwell.dossier_removed
                     WHERE dossier = $1 AND id = facts ->> 'id'
                     ORDER BY matter <> facts ->> 'matter', withdrawal IS NULL, at DESC
                     LIMIT 1) earlier ON true
                 ON CONFLICT (number) DO UPDATE SET facts = excluded.facts
                 WHERE known.dossier = $1",
            );
            let written = write
                .persistent(false)
                .bind(key)
                .bind(Json(rows))
                .execute(&mut *transaction)
                .await?;
            ensure!(
                written.rows_affected() == rows.len() as u64,
                "another dossier has just taken one of its document numbers"
            );
        }
        let forget_renumbered = sqlx::query(
            "DELETE FROM stepwell.dossier_removed r USING stepwell.dossier_documents d
             WHERE r.dossier = $1 AND d.dossier = $1 AND r.at = now()
             AND (d.facts ->> 'id', d.returning_file) = (r.id, r.last_file)",
        );
        forget_renumbered.persistent(false).bind(key).execute(transaction).await?;
        Ok(())
    }
}

pub(crate) fn error_line((row, error): &(u32, String)) -> String {
    if *row == 0 { error.clone() } else { format!("row {row}: {error}") }
}

pub(crate) fn named(numbers: &[String]) -> String {
    if numbers.len() <= 10 { numbers.join(", ") } else { counted(numbers.len(), "document") }
}
