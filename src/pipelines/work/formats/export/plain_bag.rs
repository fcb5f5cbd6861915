//! An ordinary bag: MODS, Dublin Core or `bag-info.txt` describes it, and the rest of its payload
//! is the work's files.

use std::io::Write;

use chrono::{Datelike, Utc};
use heck::ToSnakeCase;
use sha2::{Digest, Sha256};
use stepwell::{
    CancellationToken, StepError, StepResult,
    kit::bagit::{Bag, Error},
};

use super::{
    Access, Audience, Export, Measured, Model,
    bagged::{self, METADATA_BYTES_MAX, Originals},
    dublin_core, mods,
    rights::date_in_embargo,
    xml,
};
use crate::pipelines::work::formats::{
    defect::Defect,
    record::StoredFile,
    triples::{DC_TERMS, Description, Statement},
};

/// A bag may hold thousands of XML files, such as one for each page.
const XML_FILES_LOOKED_AT: usize = 20;
/// Words in a file's name which say that it is meant as the description.
const RECORD_NAMES: [&str; 5] = ["dc", "dublin", "dublincore", "mods", "qdc"];
/// How the labels of `bag-info.txt` start that are about the bag and its sender, not the work.
const BOOKKEEPING: [&str; 8] = [
    "bag_",
    "bagging_",
    "bagit_",
    "contact_",
    "internal_sender_",
    "organization_address",
    "packing_",
    "payload_",
];
const ACCESS_LABELS: [&str; 4] = ["access", "access_right", "access_rights", "visibility"];
const RELEASE_LABEL: &str = "embargo_release_date";
/// The vocabulary of OpenAIRE, which goes in `dc:rights` and `dc:date`.
const OPENAIRE_ACCESS: &str = "info:eu-repo/semantics/";
const OPENAIRE_RELEASE: &str = "info:eu-repo/date/embargoEnd/";

pub(super) struct PlainBag {
    bag: Bag,
    pid: String,
    fingerprint: String,
    /// The first describes the work.
    records: Vec<Record>,
    originals: Originals,
}

struct Record {
    path: String,
    schema: Schema,
    statements: StepResult<Vec<Statement>>,
}

/// The richer first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Schema {
    Unreadable,
    Mods,
    DublinCore,
}

/// The manifests say nothing of a description that lies outside the payload.
pub(super) fn fingerprint(bag: &Bag) -> StepResult<String> {
    let mut hasher = Sha256::new().chain_update(bagged::fingerprint(bag)?);
    for (path, _) in bag.tree().files().filter(|(path, _)| is_describing_tag(path)) {
        hasher.update(path);
        hasher.update(Sha256::digest(bag.tree().tag_bytes(path).map_err(Error::for_step)?));
    }
    Ok(hex::encode(&hasher.finalize()[..16]))
}

/// Whether a file outside the payload may describe the work.
pub(crate) fn is_describing_tag(path: &str) -> bool {
    !path.starts_with("data/") && (is_xml(path) || path.ends_with("bag-info.txt"))
}

fn is_xml(path: &str) -> bool {
    path.to_lowercase().ends_with(".xml") && !bagged::is_litter(path)
}

fn name_has(path: &str, words: &[&str]) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_snake_case();
    name.split('_').any(|word| words.contains(&word))
}

/// `None` for XML that is just one of the work's files.
fn record(bag: &Bag, path: &str) -> StepResult<Option<Record>> {
    let read = || {
        let text = if path.starts_with("data/") {
            bagged::text(bag, path, METADATA_BYTES_MAX)?
        } else {
            bagged::decoded(path, &bag.tree().tag_bytes(path).map_err(Error::for_step)?)?
        };
        let document =
            xml::parse(&text).map_err(|cause| StepError::permanent(format!("{path}: {cause}")))?;
        let root = document.root_element();
        let as_mods = mods::statements(root).map(|found| (Schema::Mods, found));
        StepResult::Ok(
            as_mods.or_else(|| Some((Schema::DublinCore, dublin_core::statements(root)?))),
        )
    };
    let (schema, statements) = match read() {
        Ok(Some((schema, statements))) => (schema, Ok(statements)),
        Err(error) if !error.is_permanent() => return Err(error),
        Err(error) if name_has(path, &RECORD_NAMES) => (Schema::Unreadable, Err(error)),
        _ => return Ok(None),
    };
    Ok(Some(Record { path: path.into(), schema, statements }))
}

impl PlainBag {
    pub fn new(bag: Bag, pid: String) -> StepResult<Self> {
        let paths = || bag.tree().files().map(|(path, _)| path);
        let mut candidates = Vec::from_iter(paths().filter(|path| is_xml(path)));
        candidates.sort_by_cached_key(|path| {
            let is_likely = name_has(path, &RECORD_NAMES) || name_has(path, &["metadata"]);
            (!is_likely, path.matches('/').count())
        });
        let mut records = Vec::new();
        for path in candidates.into_iter().take(XML_FILES_LOOKED_AT) {
            records.extend(record(&bag, path)?);
        }
        records.sort_by_key(|record| record.schema);
        let is_original = |path: &&str| {
            !bagged::is_litter(path) && records.iter().all(|record| record.path != *path)
        };
        let originals = Originals::of(paths().filter(is_original));
        Ok(Self { fingerprint: fingerprint(&bag)?, bag, pid, records, originals })
    }

    /// The fields of `bag-info.txt` that are about the work, each named as a column would be.
    fn info(&self) -> StepResult<Vec<Statement>> {
        let fields = self.bag.info().map_err(Error::for_step)?.into_iter();
        let fields = fields.map(|(label, value)| (label.to_snake_case(), value));
        let about_work = fields.filter(|(label, value)| {
            !value.is_empty() && !BOOKKEEPING.iter().any(|start| label.starts_with(start))
        });
        let statement = |(label, value): (String, String)| {
            Statement::literal(label.strip_prefix("dc_").unwrap_or(&label), value)
        };
        Ok(about_work.map(statement).collect())
    }

    fn described_by_info(&self) -> StepResult<Vec<Statement>> {
        let mut statements = self.info()?;
        statements.retain(|one| !is_read_for_access(&one.predicate));
        let has_title = statements.iter().any(|one| one.predicate == "title");
        for statement in &mut statements {
            let field = match statement.predicate.as_str() {
                "external_description" if has_title => "description",
                "external_description" => "title",
                "external_identifier" => "identifier",
                "source_organization" => "publisher",
                _ => continue,
            };
            statement.predicate = field.into();
        }
        Ok(statements)
    }
}

/// Whether a date such as `Spring 1998` is over, however it is read.
fn is_in_past_years(date: &str) -> bool {
    let numbers = date.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() == 4);
    let latest = numbers.filter_map(|digits| digits.parse::<i32>().ok()).max();
    latest.is_some_and(|year| year < Utc::now().year())
}

fn is_read_for_access(label: &str) -> bool {
    label == RELEASE_LABEL || ACCESS_LABELS.contains(&label)
}

impl Export for PlainBag {
    fn pid(&self) -> &str {
        &self.pid
    }

    fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn model(&self) -> StepResult<Model> {
        Ok(Model::Unsaid)
    }

    fn description(&self) -> StepResult<Description> {
        let statements = match &self.records[..] {
            [] => self.described_by_info()?,
            [one, other, ..] if one.schema == other.schema && one.statements.is_ok() => {
                return Err(StepError::permanent(format!(
                    "both {} and {} describe it; give each work a bag of its own",
                    one.path, other.path
                )));
            }
            [first, ..] => first.statements.clone()?,
        };
        Ok(Description::of(statements))
    }

    /// Every record has a say in this, also one that does not describe the work.
    fn access(&self) -> StepResult<Access> {
        let mut statements = self.info()?;
        for record in &self.records {
            statements.extend(record.statements.clone()?);
        }
        let mut words = Vec::new();
        let mut fields = Vec::new();
        let mut release = None;
        let mut doubt = None;
        for Statement { predicate, text, .. } in statements {
            let term = predicate.strip_prefix(DC_TERMS);
            let is_openaire = predicate.ends_with("rights") && text.starts_with(OPENAIRE_ACCESS);
            if text.is_empty() {
                continue;
            } else if predicate == RELEASE_LABEL || text.starts_with(OPENAIRE_RELEASE) {
                let date = text.trim_start_matches(OPENAIRE_RELEASE);
                release = release.max(Some(super::release_date(date)?));
            } else if term == Some("available") {
                match date_in_embargo(&text) {
                    Ok(date) => release = release.max(Some(date)),
                    Err(_) if is_in_past_years(&text) => {}
                    Err(unclear) => doubt = Some(unclear),
                }
            } else if is_read_for_access(&predicate) || term == Some("accessRights") || is_openaire
            {
                words.push(text);
            } else {
                fields.push(predicate);
            }
        }
        // Islandora keeps who may see an object in a file of this name.
        let policy = self.originals.0.values().find(|path| path.ends_with("POLICY.xml"));
        let doubt = doubt.or(policy.filter(|_| words.is_empty()).map(|path| {
            format!(
                "{path} may say who can see it, and is not read; say that in bag-info.txt, as in \
                 \"Visibility: restricted\""
            )
        }));
        Ok(Access { audience: Audience::Worded { words, fields, doubt }, release })
    }

    fn files(&self) -> Vec<StoredFile> {
        self.originals.files(&self.bag)
    }

    fn lack_of_files(&self) -> String {
        "the bag has no file but its description".into()
    }

    fn verify(&self, cancel: &CancellationToken) -> StepResult<Measured> {
        bagged::verify(&self.bag, cancel)
    }

    fn copy(
        &self,
        file: &StoredFile,
        to: &mut dyn Write,
        cancel: &CancellationToken,
    ) -> StepResult<()> {
        self.originals.copy(&self.bag, file, to, cancel)
    }

    fn oddities(&self) -> Vec<Defect> {
        bagged::oddities(&self.bag)
    }

    fn left_behind(&self) -> Vec<&str> {
        self.records.iter().skip(1).map(|record| record.path.as_str()).collect()
    }
}
