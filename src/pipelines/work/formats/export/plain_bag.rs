//! An ordinary bag: MODS, Dublin Core or `bag-info.txt` describes it, and the rest of its payload
//! is the work's files.

use std::io::Write;

use heck::ToSnakeCase;
use roxmltree::Node;
use sha2::{Digest, Sha256};
use stepwell::{
    CancellationToken, StepError, StepResult,
    kit::bagit::{Bag, Error},
};

use super::{
    Access, Audience, Export, Measured, Model, OPENAIRE_RELEASE,
    bagged::{self, METADATA_BYTES_MAX, Originals},
    dspace, dublin_core, mods,
    rights::{available_from, is_availability},
    xml,
};
use crate::pipelines::work::formats::{
    access_words::is_closing,
    defect::Defect,
    record::StoredFile,
    rules::field_name,
    triples::{DC_TERMS, Description, Statement},
};

/// A bag may hold thousands of XML files, such as one for each page.
const XML_FILES_LOOKED_AT: usize = 20;
/// Words in a file's name which say that it is meant as the description.
const RECORD_NAMES: [&str; 6] = ["dc", "dublin", "dublincore", "metadata", "mods", "qdc"];
/// A file that has one of these must be read, whatever its name.
const ACCESS_ELEMENTS: [&str; 3] = ["accessCondition", "accessRights", ":available"];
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

pub(super) struct PlainBag {
    bag: Bag,
    pid: String,
    fingerprint: String,
    /// In the order of their schemas.
    records: Vec<Record>,
    originals: Originals,
    contents: dspace::Contents,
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
    /// DSpace's fields of another schema, which add to the description.
    Supplement,
    /// One of the work's files, such as a METS file. Only what it says of access is taken.
    Other,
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

/// `None` for XML that cannot be read, and shows no sign of being about the work.
fn record(bag: &Bag, path: &str) -> StepResult<Option<Record>> {
    let text = if path.starts_with("data/") {
        bagged::text(bag, path, METADATA_BYTES_MAX)
    } else {
        bagged::decoded(path, &bag.tree().tag_bytes(path).map_err(Error::for_step)?)
    };
    let tells_access = |text: &String| ACCESS_ELEMENTS.iter().any(|name| text.contains(name));
    let matters = name_has(path, &RECORD_NAMES) || text.as_ref().is_ok_and(tells_access);
    let read = text.and_then(|text| {
        let document =
            xml::parse(&text).map_err(|cause| StepError::permanent(format!("{path}: {cause}")))?;
        Ok(statements(document.root_element()))
    });
    let (schema, statements) = match read {
        Ok((schema, statements)) => (schema, Ok(statements)),
        Err(error) if !error.is_permanent() => return Err(error),
        Err(error) if matters => (Schema::Unreadable, Err(error)),
        Err(_) => return Ok(None),
    };
    Ok(Some(Record { path: path.into(), schema, statements }))
}

fn statements(root: Node<'_, '_>) -> (Schema, Vec<Statement>) {
    // OAI-PMH puts a record inside its own elements.
    let is_wrapper = ["OAI-PMH", "record"].contains(&root.tag_name().name());
    let wrapped = xml::named(root, "metadata").flat_map(xml::elements).filter(|_| is_wrapper);
    let record = if let [only] = Vec::from_iter(wrapped)[..] { only } else { root };
    match (mods::statements(record), dublin_core::statements(record)) {
        (Some(found), _) => (Schema::Mods, found),
        (_, Some(found)) if dublin_core::is_supplement(record) => (Schema::Supplement, found),
        (_, Some(found)) => (Schema::DublinCore, found),
        _ => (Schema::Other, [mods::conditions_in(root), dublin_core::fields_in(root)].concat()),
    }
}

impl PlainBag {
    pub fn new(bag: Bag, pid: String) -> StepResult<Self> {
        let paths = || bag.tree().files().map(|(path, _)| path);
        let mut candidates = Vec::from_iter(paths().filter(|path| is_xml(path)));
        candidates
            .sort_by_cached_key(|path| (!name_has(path, &RECORD_NAMES), path.matches('/').count()));
        let mut records = Vec::new();
        for path in candidates.into_iter().take(XML_FILES_LOOKED_AT) {
            records.extend(record(&bag, path)?);
        }
        records.sort_by_key(|record| record.schema);
        let contents = match records.iter().find(|record| record.schema == Schema::DublinCore) {
            Some(record) => dspace::Contents::beside(&bag, &record.path)?,
            None => dspace::Contents::default(),
        };
        let is_record = |path: &str| {
            records.iter().any(|record| record.path == path && record.schema != Schema::Other)
        };
        let is_original = |path: &&str| {
            !bagged::is_litter(path)
                && !is_record(path)
                && contents.unpublished.iter().all(|other| other != path)
        };
        let originals = Originals::of(paths().filter(is_original));
        Ok(Self { fingerprint: fingerprint(&bag)?, bag, pid, records, originals, contents })
    }

    /// The first describes the work.
    fn whole_records(&self) -> &[Record] {
        &self.records[..self.records.partition_point(|one| one.schema < Schema::Supplement)]
    }

    /// The fields of `bag-info.txt` that are about the work, each named as a column would be.
    fn info(&self) -> StepResult<Vec<Statement>> {
        let fields = self.bag.info().map_err(Error::for_step)?.into_iter();
        let fields = fields.map(|(label, value)| (field_name(&label).0, value));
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
        let mut statements = match self.whole_records() {
            [] => self.described_by_info()?,
            [one, other, ..] if one.schema == other.schema && one.statements.is_ok() => {
                return Err(StepError::permanent(format!(
                    "both {} and {} describe it; give each work a bag of its own",
                    one.path, other.path
                )));
            }
            [first, ..] => first.statements.clone()?,
        };
        for record in self.records.iter().filter(|record| record.schema == Schema::Supplement) {
            statements.extend(record.statements.clone()?);
        }
        Ok(Description::of(statements))
    }

    /// Every record has a say in this, also one that does not describe the work.
    fn access(&self) -> StepResult<Access> {
        let mut statements = self.info()?;
        for record in &self.records {
            statements.extend(record.statements.clone()?);
        }
        let mut words = Vec::new();
        let mut remarks = Vec::new();
        let mut fields = Vec::new();
        let mut release = None;
        let mut doubt = self.contents.doubt.clone();
        for Statement { predicate, text, .. } in statements {
            let term = predicate.strip_prefix(DC_TERMS);
            let is_access_in_rights = predicate.ends_with("rights")
                && (text.starts_with(OPENAIRE_ACCESS) || is_closing(&text));
            if text.is_empty() {
                continue;
            } else if predicate == RELEASE_LABEL || text.starts_with(OPENAIRE_RELEASE) {
                let date = text.trim_start_matches(OPENAIRE_RELEASE);
                release = release.max(Some(super::release_date(date)?));
            } else if is_availability(&predicate) {
                match available_from(&text) {
                    Ok(date) => release = release.max(date),
                    Err(unclear) => doubt = Some(unclear),
                }
            } else if is_read_for_access(&predicate)
                || term == Some("accessRights")
                || is_access_in_rights
            {
                words.push(text);
            } else {
                remarks.extend(predicate.ends_with("rights").then_some(text));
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
        Ok(Access { audience: Audience::Worded { words, remarks, fields, doubt }, release })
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
        let records = self.whole_records().iter().skip(1).map(|record| &record.path);
        records.chain(&self.contents.unpublished).map(String::as_str).collect()
    }
}
