//! Takes in files. It first reads them all, to decide about each, and then stores those that may
//! be.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Read},
};

use sha2::{Digest, Sha256};
use sqlx::types::Json;
use stepwell::{
    CancellationToken, Mistake, StepError, StepResult, Store,
    kit::{
        Cancelled,
        digest::{self, Algorithm},
    },
    text::shortened,
};
use tokio::runtime::Handle;

use super::{
    contents::{erase, place},
    report::{FileRow, Outcome},
    sources::Source,
};
use crate::pipelines::dossier::{
    formats::{
        inventory::{Facts, Judgement},
        matching::{Match, Names},
        media,
    },
    machines::{DOCUMENT, MACHINE},
    shared::Shared,
    tables::proposal,
};

pub(super) const FILE_BYTES_MAX: u64 = 1 << 30;

pub(crate) struct Delivery<'a> {
    pub shared: &'a Shared,
    pub store: &'a Store,
    pub dossier: &'a str,
    /// Takes a withdrawn document's file, and one that was purged before.
    pub republishes: bool,
    pub cancel: &'a CancellationToken,
}

#[derive(sqlx::FromRow)]
struct Document {
    number: String,
    facts: Json<Facts>,
    is_withdrawn: bool,
    former_files: Vec<String>,
    sha256: Option<String>,
    file_name: Option<String>,
    /// The other documents that have the same file.
    twins: Option<String>,
}

/// A file that fits a publishable row.
pub(crate) struct Candidate {
    pub name: String,
    pub document: String,
    pub sha256: String,
    pub bytes: u64,
    pub media_type: &'static str,
    source: usize,
    is_exact: bool,
}

impl Candidate {
    /// It reads all of `bytes`, and blocks.
    pub fn of(
        name: String,
        document: &str,
        size: u64,
        bytes: &mut dyn Read,
        cancel: &CancellationToken,
    ) -> io::Result<Self> {
        let mut head = Vec::new();
        bytes.take(media::HEAD_BYTES).read_to_end(&mut head)?;
        let sums =
            digest::copy(&mut head.chain(bytes), &mut io::sink(), [Algorithm::Sha256], cancel)?;
        Ok(Self {
            media_type: media::media_type(&name, &head),
            name,
            document: document.into(),
            sha256: sums.into_values().collect(),
            bytes: size,
            source: 0,
            is_exact: true,
        })
    }
}

fn row(name: &str, outcome: Outcome, reason: impl Into<String>, document: Option<&str>) -> FileRow {
    FileRow {
        name: shortened(name, 500),
        outcome,
        reason: reason.into(),
        document: document.map(Into::into),
        sha256: None,
        may_be_redaction: false,
        is_former: false,
    }
}

/// What a first reading of a source has found.
#[derive(Default)]
struct Survey {
    rows: Vec<FileRow>,
    candidates: Vec<Candidate>,
    /// The names of the files of withheld rows, by their SHA-256.
    withheld: HashMap<String, String>,
}

impl Delivery<'_> {
    /// Returns what became of each file, and the items of the documents to read. It blocks.
    pub fn take(&self, sources: &[Source]) -> StepResult<(Vec<FileRow>, Vec<i64>)> {
        let runtime = Handle::current();
        let (documents, names) = runtime.block_on(self.documents())?;
        let mut report = Vec::new();
        let mut candidates = BTreeMap::<String, Vec<Candidate>>::new();
        let mut withheld = HashMap::new();
        for (place, source) in sources.iter().enumerate() {
            match self.survey(place, source, &documents, &names) {
                Ok(survey) => {
                    report.extend(survey.rows);
                    withheld.extend(survey.withheld);
                    for one in survey.candidates {
                        candidates.entry(one.document.clone()).or_default().push(one);
                    }
                }
                Err(_) if source.is_link() => report.push(row(
                    &source.name,
                    Outcome::Unmatched,
                    "it is a link or a device",
                    None,
                )),
                Err(error) => {
                    report.push(row(&source.name, Outcome::Unreadable, error.to_string(), None))
                }
            }
            Cancelled::check(self.cancel)?;
        }

        // What several rows make public is a standard text, such as a disclaimer, and no mix-up.
        let mut public_rows = HashMap::new();
        for file in candidates.values().flatten() {
            if *public_rows.entry(&file.sha256).or_insert(&file.document) != &file.document {
                withheld.remove(&file.sha256);
            }
        }

        let mut chosen = BTreeMap::<usize, HashMap<String, Candidate>>::new();
        for (number, rivals) in candidates {
            if let Some(one) = self.choose(&documents[&number], rivals, &withheld, &mut report) {
                chosen.entry(one.source).or_default().insert(one.name.clone(), one);
            }
        }
        let mut items = Vec::new();
        for (place, mut wanted) in chosen {
            let mut failure = None;
            let walked = sources[place].each_file(
                self.shared.settings.archive_encoding,
                |name, _, bytes| {
                    let Some(file) = wanted.remove(&name) else { return Ok(()) };
                    let stored = runtime.block_on(store_file(self, &file, bytes));
                    stored
                        .map(|item| items.extend(item))
                        .map_err(|error| io::Error::other(failure.insert(error).to_string()))
                },
            );
            failure.map_or(Ok(()), Err)?;
            walked?;
        }
        report.sort_by(|one, other| one.name.cmp(&other.name));
        runtime.block_on(FileRow::save(self.store, self.dossier, sources, &report))?;
        Ok((report, items))
    }

    /// The same for files that come without an inventory, from a command or the console.
    pub fn take_alone(&self, sources: &[Source]) -> anyhow::Result<(Vec<FileRow>, Vec<i64>)> {
        if Handle::current().block_on(proposal::pending(self.store, self.dossier))?.is_some() {
            let cause = "has a new inventory, which may close some rows; approve or reject it \
                before you add files";
            return Err(Mistake::new(format!("{} {cause}", self.dossier)).into());
        }
        self.take(sources).map_err(StepError::into_error)
    }

    async fn documents(&self) -> sqlx::Result<(HashMap<String, Document>, Names)> {
        let query = sqlx::query_as(
            "SELECT number, facts, withdrawal IS NOT NULL AS is_withdrawn,
             array_remove(former_files, returning_file) AS former_files,
                 sha256, c.name AS file_name, stepwell.dossier_twins(number, sha256) AS twins
             FROM stepwell.dossier_documents LEFT JOIN stepwell.dossier_contents c ON document =
                 number AND is_stored
             WHERE dossier = $1 AND role = 'document'",
        );
        let documents: Vec<Document> =
            query.persistent(false).bind(self.dossier).fetch_all(self.store).await?;
        let removed = sqlx::query_as(
            "SELECT matter, id FROM stepwell.dossier_removed WHERE dossier = $1 AND matter <> ''",
        );
        let removed: Vec<(String, String)> =
            removed.bind(self.dossier).fetch_all(self.store).await?;
        let mut names = Names::default();
        for Document { number, facts, is_withdrawn, .. } in &documents {
            names.add(number, &facts.matter, &facts.id);
            if *is_withdrawn || facts.why_closed().is_some() {
                names.close(number, &facts.name);
            }
        }
        for (matter, id) in removed.iter() {
            names.add_removed(matter, id);
        }
        Ok((documents.into_iter().map(|one| (one.number.clone(), one)).collect(), names))
    }

    fn survey(
        &self,
        place: usize,
        source: &Source,
        documents: &HashMap<String, Document>,
        names: &Names,
    ) -> io::Result<Survey> {
        let mut survey = Survey::default();
        let Survey { rows, candidates, withheld } = &mut survey;
        source.each_file(self.shared.settings.archive_encoding, |name, size, bytes| {
            let (number, is_exact) = match names.of_file(&name) {
                Match::Exact(number) => (number, true),
                Match::Described(number) => (number, false),
                Match::None(reason) => {
                    rows.push(row(&name, Outcome::Unmatched, reason, None));
                    return Ok(());
                }
            };
            let Document { facts, is_withdrawn, .. } = &documents[number];
            let withdrawn = (*is_withdrawn && !self.republishes)
                .then_some("withdrawn; to bring it back, add its file with --republish");
            if let Some(reason) = facts.why_closed().or(withdrawn) {
                rows.push(row(&name, Outcome::NotPublishable, reason, Some(number)));
                if facts.is_withheld() && (1..=FILE_BYTES_MAX).contains(&size) {
                    let file = Candidate::of(name, number, size, bytes, self.cancel)?;
                    withheld.insert(file.sha256, file.name);
                }
            } else if size > FILE_BYTES_MAX {
                rows.push(row(
                    &name,
                    Outcome::Unreadable,
                    "it has more than 1 GiB, which is the limit",
                    Some(number),
                ));
            } else {
                let file = Candidate::of(name, number, size, bytes, self.cancel)?;
                candidates.push(Candidate { source: place, is_exact, ..file });
            }
            Ok(())
        })?;
        Ok(survey)
    }

    /// Reports on all the files for one row, and returns the one to store, if it is not stored yet.
    fn choose(
        &self,
        document: &Document,
        mut rivals: Vec<Candidate>,
        withheld: &HashMap<String, String>,
        report: &mut Vec<FileRow>,
    ) -> Option<Candidate> {
        let base = |name: &str| name.rsplit('/').next().map(str::to_lowercase);
        let is_stored = |file: &Candidate| document.sha256.as_ref() == Some(&file.sha256);
        // Of two files for a partly public row, either may be the redacted one.
        let is_partial = document.facts.judgement == Judgement::PartialPublic;
        let mut refuse = |file: &Candidate, outcome, reason: String| {
            let may_be_redaction = outcome == Outcome::Unmatched
                && is_partial
                && document.sha256.is_some()
                && !is_stored(file);
            let is_former = outcome == Outcome::NotPublishable;
            report.push(FileRow {
                may_be_redaction,
                is_former,
                ..row(&file.name, outcome, reason, Some(&file.document))
            })
        };
        // Never over a file that is there, which may be its redacted form.
        let may_return = self.republishes && document.sha256.is_none();
        let is_former = |file: &mut Candidate| {
            !may_return && !is_stored(file) && document.former_files.contains(&file.sha256)
        };
        for file in rivals.extract_if(.., is_former) {
            let reason = match document.sha256 {
                Some(_) => {
                    "this file was replaced; to bring it back, withdraw the document and add it \
                     with --republish"
                }
                None => "this file was purged; to bring it back, add it with --republish",
            };
            refuse(&file, Outcome::NotPublishable, reason.into());
        }
        let is_withheld =
            |file: &mut Candidate| !is_stored(file) && withheld.contains_key(&file.sha256);
        for file in rivals.extract_if(.., is_withheld) {
            let reason = format!(
                "it has the same bytes as {:.200}, which is withheld; \
                 if it may be shown, add it alone with `dossiers add-file`",
                withheld[&file.sha256]
            );
            refuse(&file, Outcome::Unmatched, reason);
        }
        let exact =
            rivals.iter().find(|file| file.is_exact && !is_partial).map(|file| file.name.clone());
        let holder = |file: &Candidate| {
            exact.clone().or(document
                .file_name
                .clone()
                .filter(|name| base(name) != base(&file.name) && !is_stored(file)))
        };
        for file in rivals.extract_if(.., |file| !file.is_exact && holder(file).is_some()) {
            let reason = format!(
                "its row has {}; to replace that, name this file after the ID alone",
                holder(&file).unwrap_or_default()
            );
            refuse(&file, Outcome::Unmatched, reason);
        }
        if rivals.iter().any(|file| file.sha256 != rivals[0].sha256) {
            let reason = format!(
                "it is ambiguous: {} different files fit its row; hand in one",
                rivals.len()
            );
            for file in rivals.iter() {
                refuse(file, Outcome::Unmatched, reason.clone());
            }
            return None;
        }
        let twins = document
            .twins
            .as_ref()
            .map(|twins| format!(", which is still stored as {twins}"))
            .unwrap_or_default();
        let replaced = |file: &Candidate| {
            document
                .file_name
                .as_ref()
                .filter(|_| !is_stored(file))
                .map(|name| format!("in place of {name}{twins}"))
        };
        let stored = |file: &Candidate| FileRow {
            sha256: Some(file.sha256.clone()),
            ..row(
                &file.name,
                Outcome::Stored,
                replaced(file).unwrap_or_default(),
                Some(&file.document),
            )
        };
        report.extend(rivals.iter().map(stored));
        rivals.into_iter().next().filter(|file| !is_stored(file))
    }
}

pub(crate) const CHUNK_BYTES: u64 = 1 << 20;

/// Makes this the document's file, and returns the item that will read it. Reading `bytes` blocks.
pub(crate) async fn store_file(
    delivery: &Delivery<'_>,
    file: &Candidate,
    bytes: &mut dyn Read,
) -> StepResult<Option<i64>> {
    let &Delivery { shared, store, dossier, republishes, cancel } = delivery;
    let announce = sqlx::query_scalar(
        "INSERT INTO stepwell.dossier_contents (document, name, sha256, bytes, media_type)
         SELECT number, $2, $3, $4, $5 FROM stepwell.dossier_documents WHERE number = $1
         AND (is_publishable OR $6) FOR SHARE
         RETURNING id",
    );
    let announce = announce
        .bind(&file.document)
        .bind(&file.name)
        .bind(&file.sha256)
        .bind(file.bytes as i64)
        .bind(file.media_type);
    let Some::<String>(content) = announce.bind(republishes).fetch_optional(store).await? else {
        return Ok(None);
    };

    let mut hasher = Sha256::new();
    let mut read = || {
        Cancelled::check(cancel)?;
        let mut chunk = Vec::new();
        bytes.take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        hasher.update(&chunk);
        if chunk.is_empty() && hex::encode(hasher.finalize_reset()) != file.sha256 {
            return Err(StepError::temporary(format!("{} changed while it was read", file.name)));
        }
        Ok((!chunk.is_empty()).then(|| chunk.into()))
    };
    let chunks = futures_util::stream::iter(std::iter::from_fn(|| read().transpose()));
    shared.storage.put(&place(shared, &content)?, file.bytes, chunks).await?;

    let mut transaction = store.begin().await?;
    let note_former = sqlx::query(
        "UPDATE stepwell.dossier_documents SET withdrawal = CASE WHEN NOT $3
         THEN withdrawal END, returning_file = NULL,
             former_files = array_remove(former_files || ARRAY(
                 SELECT sha256 FROM stepwell.dossier_contents WHERE document = number
                 AND is_stored), $2)
         WHERE number = $1",
    );
    note_former
        .persistent(false)
        .bind(&file.document)
        .bind(&file.sha256)
        .bind(republishes)
        .execute(&mut *transaction)
        .await?;
    let confirm =
        sqlx::query("UPDATE stepwell.dossier_contents SET is_stored = true WHERE id = $1")
            .persistent(false);
    if confirm.bind(&content).execute(&mut *transaction).await?.rows_affected() == 0 {
        // It was withdrawn in the meantime.
        transaction.rollback().await?;
        return erase(shared, &content).await.map(|()| None);
    }
    let replace =
        sqlx::query("DELETE FROM stepwell.dossier_contents WHERE document = $1 AND id <> $2")
            .persistent(false);
    replace.bind(&file.document).bind(&content).execute(&mut *transaction).await?;
    let submit = sqlx::query_scalar(
        "INSERT INTO stepwell.items (machine, key, env, parent_id, priority, batch)
         SELECT $1, $2, jsonb_build_object('content', $5::text), id, coalesce(priority, 0), batch
         FROM (SELECT) one LEFT JOIN stepwell.items ON (machine, key) = ($3, $4)
         ON CONFLICT (machine, key) DO UPDATE SET state = excluded.state, env = excluded.env,
             status = 'ready' RETURNING id",
    );
    let item = submit
        .persistent(false)
        .bind(DOCUMENT)
        .bind(&file.document)
        .bind(MACHINE)
        .bind(dossier)
        .bind(&content)
        .fetch_one(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(Some(item))
}
