//! A bag as one object of Fedora 3: its datastreams are the files `data/<pid>_<name>`.

use std::{
    collections::HashMap,
    io::Write,
    sync::{Mutex, PoisonError},
};

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use serde_json::{Map, Value};
use stepwell::{CancellationToken, StepError, StepResult, kit::bagit::Bag};

use super::{
    Access, Audience, Export, Measured, Model,
    bagged::{self, METADATA_BYTES_MAX, Originals},
    rights, xml,
};
use crate::pipelines::work::formats::{
    defect::Defect,
    record::StoredFile,
    triples::{DESCRIPTION, Description},
    yaml,
};

const RIGHTS: &str = "rightsMetadata.xml";
const WORKFLOW: &str = "workflowMetadata.yml";
const RELATIONS: &str = "RELS-EXT.xml";
const WORKFLOW_PROFILE: &str = "workflowMetadata_profile.yml";
/// Fedora makes one for every object, from its pid and its label.
const DUBLIN_CORE: &str = "DC.xml";
/// What the old system noted for its own use.
const BOOKKEEPING: [&str; 3] = ["leafMetadata.yml", "profile.yml", "checksums.yml"];
const DESCRIPTION_BYTES_MAX: u64 = 16 << 20;

pub(super) struct FedoraBag {
    bag: Bag,
    pid: String,
    fingerprint: String,
    originals: Originals,
    takes_other_files: bool,
    /// The datastreams that have been read and checked. One step asks for some many times.
    texts: Mutex<HashMap<String, Option<String>>>,
}

/// One such file is enough: a bag that has lost the others must fail, not pass for an ordinary one
/// whose rights are just another file.
pub(crate) fn marks_fedora_bag(path: &str) -> bool {
    let path = path.to_lowercase();
    let ends_in = |stream: &str| path.ends_with(&stream.to_lowercase());
    [DESCRIPTION, RIGHTS, WORKFLOW].into_iter().any(ends_in) || ends_in(&format!("_{RELATIONS}"))
}

/// The pid that the files carry, which outlives a bag's being renamed to "x (1).zip".
pub(crate) fn pid_of<'a>(files: impl Iterator<Item = &'a str>, bag_name: &str) -> Option<String> {
    let pids = files.filter_map(|name| {
        let (pid, stream) = name.strip_prefix("data/")?.rsplit_once('_')?;
        (stream.eq_ignore_ascii_case(DESCRIPTION) && !pid.contains('/') && !pid.starts_with('.'))
            .then_some(pid)
    });
    match pids.collect::<Vec<_>>()[..] {
        [only] => Some(only.into()),
        ref several => several.contains(&bag_name).then(|| bag_name.into()),
    }
}

impl FedoraBag {
    pub fn new(bag: Bag, pid: String, takes_other_files: bool) -> StepResult<Self> {
        let export = Self {
            fingerprint: bagged::fingerprint(&bag)?,
            bag,
            pid,
            originals: Originals::default(),
            takes_other_files,
            texts: Mutex::default(),
        };
        let content = export.payload().filter(|(_, stream)| stream.is_some_and(is_content));
        let others = export.strangers().filter(|_| takes_other_files);
        let originals = Originals::of(content.map(|(path, _)| path).chain(others));
        Ok(Self { originals, ..export })
    }

    /// Each payload file's path, and its datastream's name if it has one.
    fn payload(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.bag.tree().files().filter_map(|(path, _)| {
            let name = path.strip_prefix("data/")?;
            let stream = name.strip_prefix(&self.pid).and_then(|rest| rest.strip_prefix('_'));
            Some((path, stream.filter(|stream| !stream.contains('/'))))
        })
    }

    fn fault(&self, stream: &str, cause: impl std::fmt::Display) -> StepError {
        StepError::permanent(format!("data/{}_{stream}: {cause}", self.pid))
    }

    fn text(&self, stream: &str) -> StepResult<Option<String>> {
        let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
        if !texts.contains_key(stream) {
            texts.insert(stream.into(), self.read_text(stream)?);
        }
        Ok(texts.get(stream).cloned().flatten())
    }

    fn read_text(&self, stream: &str) -> StepResult<Option<String>> {
        let mut found = self
            .payload()
            .filter(|(_, name)| name.is_some_and(|name| name.eq_ignore_ascii_case(stream)));
        let Some((path, ..)) = found.next() else { return Ok(None) };
        if let Some((other, ..)) = found.next() {
            return Err(
                self.fault(stream, format!("the bag has both {path} and {other}; remove one"))
            );
        }
        let limit = if stream == DESCRIPTION { DESCRIPTION_BYTES_MAX } else { METADATA_BYTES_MAX };
        bagged::text(&self.bag, path, limit).map(Some)
    }

    fn required_text(&self, stream: &str) -> StepResult<String> {
        self.text(stream)?
            .ok_or_else(|| self.fault(stream, "the bag has no such file, and every work needs one"))
    }

    fn xml<T>(
        &self,
        stream: &str,
        read: impl FnOnce(&roxmltree::Document<'_>) -> Result<T, String>,
    ) -> StepResult<T> {
        let text = self.required_text(stream)?;
        xml::parse(&text)
            .and_then(|document| read(&document))
            .map_err(|cause| self.fault(stream, cause))
    }

    /// A flat YAML map, with its keys in lower case and without the colon of a Ruby symbol.
    fn yaml(&self, stream: &str) -> StepResult<Option<Map<String, Value>>> {
        let Some(text) = self.text(stream)? else { return Ok(None) };
        let fields: Option<Map<String, Value>> =
            yaml::parse(&text).map_err(|cause| self.fault(stream, cause))?;
        let plain =
            |(key, value): (String, Value)| (key.trim_start_matches(':').to_lowercase(), value);
        Ok(Some(fields.into_iter().flatten().map(plain).collect()))
    }

    /// `None` where the bag has no workflow file at all.
    fn flag(&self, name: &str) -> StepResult<Option<bool>> {
        let Some(flags) = self.yaml(WORKFLOW)? else {
            return match self.strangers().find(|path| path.to_lowercase().contains("workflow")) {
                Some(path) => Err(self.fault(
                    WORKFLOW,
                    format!("the bag has no such file, but it has {path}; correct that name"),
                )),
                None => Ok(None),
            };
        };
        let text = match flags.get(name) {
            None | Some(Value::Null) => "false".into(),
            Some(Value::String(text)) => text.trim().to_lowercase(),
            Some(other) => other.to_string(),
        };
        match text.as_str() {
            "true" | "yes" | "on" | "1" => Ok(Some(true)),
            "false" | "no" | "off" | "0" | "" => Ok(Some(false)),
            _ => Err(self.fault(
                WORKFLOW,
                format!("`{name}` is {text:.40}, which is neither true nor false"),
            )),
        }
    }

    /// Payload that is neither an original nor a known datastream.
    fn strangers(&self) -> impl Iterator<Item = &str> {
        let known = || {
            [DESCRIPTION, RIGHTS, WORKFLOW, RELATIONS, WORKFLOW_PROFILE, DUBLIN_CORE]
                .into_iter()
                .chain(BOOKKEEPING)
        };
        let is_known = move |stream: &str| {
            is_content(stream) || known().any(|name| name.eq_ignore_ascii_case(stream))
        };
        let unknown = self.payload().filter(move |(_, stream)| !stream.is_some_and(is_known));
        unknown.map(|(path, ..)| path).filter(|path| !bagged::is_litter(path))
    }
}

impl Export for FedoraBag {
    fn pid(&self) -> &str {
        &self.pid
    }

    fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    fn description(&self) -> StepResult<Description> {
        Ok(Description::parse(&self.required_text(DESCRIPTION)?, &self.pid))
    }

    /// Fedora's own model for every object says nothing about this one.
    fn model(&self) -> StepResult<Model> {
        self.xml(RELATIONS, |document| {
            let models = document.descendants().filter(|node| node.tag_name().name() == "hasModel");
            let mut uris =
                models.filter_map(|node| xml::attribute(node, "resource").map(str::trim));
            uris.find(|uri| !uri.starts_with("info:fedora/fedora-system:"))
                .map(|uri| Model::Fedora(uri.into()))
                .ok_or("it has no hasModel".into())
        })
    }

    fn date_uploaded(&self) -> StepResult<Option<String>> {
        let profile = self.yaml(WORKFLOW_PROFILE)?.unwrap_or_default();
        let Some(written) = profile.get("dscreatedate").filter(|date| !date.is_null()) else {
            return Ok(None);
        };
        let text = written.as_str().unwrap_or_default();
        let time = text
            .parse::<DateTime<Utc>>()
            .or_else(|_| text.replace(' ', "T").parse().map(|time: NaiveDateTime| time.and_utc()));
        let time = time.map_err(|_| {
            self.fault(WORKFLOW_PROFILE, format!("dsCreateDate {written} is not a date and time"))
        })?;
        Ok(Some(time.to_rfc3339_opts(SecondsFormat::AutoSi, true)))
    }

    fn is_destroyed(&self) -> StepResult<bool> {
        Ok(self.flag("destroyed")? == Some(true))
    }

    fn access(&self) -> StepResult<Access> {
        let (groups, release) = self.xml(RIGHTS, |document| {
            Ok((rights::read_groups(document)?, rights::embargo_date(document)?))
        })?;
        let audience = match self.flag("reviewed")? {
            Some(false) => Audience::Unreviewed,
            _ => Audience::Groups(groups),
        };
        Ok(Access { audience, release })
    }

    fn files(&self) -> Vec<StoredFile> {
        self.originals.files(&self.bag)
    }

    fn lack_of_files(&self) -> String {
        format!("data/{}_content.*: the bag has no such file", self.pid)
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
        let is_as_fedora_made_it = |record: &roxmltree::Document<'_>| {
            let mut fields = xml::elements(record.root_element());
            Ok(fields.all(|field| ["identifier", "title"].contains(&field.tag_name().name())))
        };
        let records = self
            .payload()
            .filter(|(_, name)| name.is_some_and(|name| name.eq_ignore_ascii_case(DUBLIN_CORE)));
        let telling =
            records.filter(|_| !self.xml(DUBLIN_CORE, is_as_fedora_made_it).unwrap_or(false));
        self.strangers()
            .filter(|_| !self.takes_other_files)
            .chain(telling.map(|(path, ..)| path))
            .collect()
    }
}

fn is_content(stream: &str) -> bool {
    stream.split('.').next().is_some_and(|stem| stem.eq_ignore_ascii_case("content"))
}
