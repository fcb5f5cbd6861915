//! A bag as one exported object: its datastreams are the files `data/<pid>_<name>`.

use std::path::Path;

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use stepwell::{
    CancellationToken, StepError, StepResult,
    kit::{
        bagit::{Bag, Error},
        litter,
    },
};

use super::{
    record::StoredFile,
    triples::{DESCRIPTION, Description},
};

pub(crate) const RIGHTS: &str = "rightsMetadata.xml";
pub(crate) const WORKFLOW: &str = "workflowMetadata.yml";
const RELATIONS: &str = "RELS-EXT.xml";
const WORKFLOW_PROFILE: &str = "workflowMetadata_profile.yml";
/// Fedora makes one for every object, from its pid and its label.
const DUBLIN_CORE: &str = "DC.xml";
/// What the old system noted for its own use.
const BOOKKEEPING: [&str; 3] = ["leafMetadata.yml", "profile.yml", "checksums.yml"];
pub(crate) const PID_BYTES_MAX: usize = 200;
const DESCRIPTION_BYTES_MAX: u64 = 16 << 20;
const METADATA_BYTES_MAX: u64 = 1 << 20;
const XML_DEPTH_MAX: usize = 200;

pub(crate) struct Export {
    pub bag: Bag,
    pub pid: String,
    pub fingerprint: String,
    /// The datastreams that have been read and checked. One step asks for some many times.
    texts: Mutex<HashMap<String, Option<String>>>,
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

impl Export {
    pub fn new(bag: Bag, pid: String) -> StepResult<Self> {
        let is_odd = |c: char| c.is_control() || c == '/' || c == '\\';
        if pid.is_empty()
            || pid.starts_with('.')
            || pid.len() > PID_BYTES_MAX
            || pid.contains(is_odd)
        {
            return Err(StepError::permanent(
                "a pid names a folder, so it has 1 to 200 bytes, no slash and no leading dot",
            ));
        }
        let fingerprint = bag.tree().fingerprint().map_err(Error::for_step)?;
        Ok(Self { fingerprint, bag, pid, texts: Mutex::default() })
    }

    /// Each payload file's path and size, and its datastream's name if it has one.
    fn payload(&self) -> impl Iterator<Item = (&str, u64, Option<&str>)> {
        self.bag.tree().files().filter_map(|(path, size)| {
            let name = path.strip_prefix("data/")?;
            let stream = name.strip_prefix(&self.pid).and_then(|rest| rest.strip_prefix('_'));
            Some((path, size, stream.filter(|stream| !stream.contains('/'))))
        })
    }

    pub fn fault(&self, stream: &str, cause: impl std::fmt::Display) -> StepError {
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
            .filter(|(_, _, name)| name.is_some_and(|name| name.eq_ignore_ascii_case(stream)));
        let Some((path, ..)) = found.next() else { return Ok(None) };
        if let Some((other, ..)) = found.next() {
            return Err(
                self.fault(stream, format!("the bag has both {path} and {other}; remove one"))
            );
        }
        let limit = if stream == DESCRIPTION { DESCRIPTION_BYTES_MAX } else { METADATA_BYTES_MAX };
        match encoding_rs::UTF_8.decode(&self.bag.read(path, limit).map_err(Error::for_step)?) {
            (text, _, false) => Ok(Some(text.into_owned())),
            (text, ..) => {
                let line = 1 + text.lines().take_while(|line| !line.contains('\u{FFFD}')).count();
                Err(self.fault(
                    stream,
                    format!(
                        "line {line} is not UTF-8; save the file as UTF-8, and make the bag again"
                    ),
                ))
            }
        }
    }

    fn required_text(&self, stream: &str) -> StepResult<String> {
        self.text(stream)?
            .ok_or_else(|| self.fault(stream, "the bag has no such file, and every work needs one"))
    }

    pub fn xml<T>(
        &self,
        stream: &str,
        read: impl FnOnce(&roxmltree::Document<'_>) -> Result<T, String>,
    ) -> StepResult<T> {
        let text = self.required_text(stream)?;
        if nesting_of(&text) > XML_DEPTH_MAX {
            return Err(
                self.fault(stream, format!("its elements nest more than {XML_DEPTH_MAX} deep"))
            );
        }
        // Exports may put a blank line before the XML declaration.
        let document = roxmltree::Document::parse(text.trim_start())
            .map_err(|error| self.fault(stream, error))?;
        read(&document).map_err(|cause| self.fault(stream, cause))
    }

    /// A flat YAML map, with its keys in lower case and without the colon of a Ruby symbol.
    pub fn yaml(&self, stream: &str) -> StepResult<Option<Map<String, Value>>> {
        let Some(text) = self.text(stream)? else { return Ok(None) };
        let fields: Option<Map<String, Value>> =
            yaml(&text).map_err(|cause| self.fault(stream, cause))?;
        let plain =
            |(key, value): (String, Value)| (key.trim_start_matches(':').to_lowercase(), value);
        Ok(Some(fields.into_iter().flatten().map(plain).collect()))
    }

    pub fn description(&self) -> StepResult<Description> {
        Ok(Description::parse(&self.required_text(DESCRIPTION)?, &self.pid))
    }

    /// Fedora's own model for every object says nothing about this one.
    pub fn model_uri(&self) -> StepResult<String> {
        self.xml(RELATIONS, |document| {
            let models = document.descendants().filter(|node| node.tag_name().name() == "hasModel");
            let mut uris = models.filter_map(|node| {
                Some(node.attributes().find(|one| one.name() == "resource")?.value().trim())
            });
            uris.find(|uri| !uri.starts_with("info:fedora/fedora-system:"))
                .map(Into::into)
                .ok_or("it has no hasModel".into())
        })
    }

    pub fn date_uploaded(&self) -> StepResult<Option<String>> {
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

    /// The originals: `content.<subtype>`.
    pub fn content(&self) -> Vec<StoredFile> {
        let originals = self.payload().filter(|(_, _, stream)| stream.is_some_and(is_content));
        let stored = |(path, size, _): (&str, u64, _)| {
            Some(StoredFile {
                name: path.strip_prefix("data/")?.into(),
                size,
                checksums: self.bag.checksums(path)?.clone(),
            })
        };
        originals.filter_map(stored).collect()
    }

    /// Copies an original, and fails at its end unless it matched the manifests.
    pub fn copy(
        &self,
        file: &StoredFile,
        to: &mut dyn std::io::Write,
        cancel: &CancellationToken,
    ) -> Result<(), Error> {
        self.bag.copy(&format!("data/{}", file.name), to, cancel)
    }

    /// The payload that says or holds something, and does not reach the repository. Blocks.
    pub fn left_behind(&self) -> Vec<&str> {
        let is_as_fedora_made_it = |record: &roxmltree::Document<'_>| {
            let mut fields = record.root_element().children().filter(roxmltree::Node::is_element);
            Ok(fields.all(|field| ["identifier", "title"].contains(&field.tag_name().name())))
        };
        let records = self
            .payload()
            .filter(|(_, _, name)| name.is_some_and(|name| name.eq_ignore_ascii_case(DUBLIN_CORE)));
        let telling =
            records.filter(|_| !self.xml(DUBLIN_CORE, is_as_fedora_made_it).unwrap_or(false));
        self.strangers().chain(telling.map(|(path, ..)| path)).collect()
    }

    /// Payload that is neither an original nor a known datastream.
    pub fn strangers(&self) -> impl Iterator<Item = &str> {
        let known = || {
            [DESCRIPTION, RIGHTS, WORKFLOW, RELATIONS, WORKFLOW_PROFILE, DUBLIN_CORE]
                .into_iter()
                .chain(BOOKKEEPING)
        };
        let is_known = move |stream: &str| {
            is_content(stream) || known().any(|name| name.eq_ignore_ascii_case(stream))
        };
        let is_litter = |path: &str| {
            path.contains("/._") || Path::new(path).file_name().is_some_and(litter::is_system_file)
        };
        let unknown = self.payload().filter(move |(_, _, stream)| !stream.is_some_and(is_known));
        unknown.map(|(path, ..)| path).filter(move |path| !is_litter(path))
    }
}

fn is_content(stream: &str) -> bool {
    stream.split('.').next().is_some_and(|stem| stem.eq_ignore_ascii_case("content"))
}

/// The XML parser recurses, so depth is bounded before it starts. Where a tag is hard to tell,
/// this counts too high, never too low.
fn nesting_of(xml: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut rest = xml;
    while let Some((_, tag)) = rest.split_once('<') {
        let unparsed = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")]
            .into_iter()
            .find(|(start, _)| tag.starts_with(start));
        rest = unparsed.map_or(tag, |(start, end)| {
            tag[start.len()..].split_once(end).map_or("", |(_, after)| after)
        });
        let mut quote = None;
        let end = tag.find(|c| {
            quote = if quote == Some(c) {
                None
            } else {
                quote.or(Some(c).filter(|c| "\"'".contains(*c)))
            };
            c == '<' || (c == '>' && quote.is_none())
        });
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if unparsed.is_none() && !end.is_some_and(|end| tag[..=end].ends_with("/>")) {
            depth += 1;
            deepest = deepest.max(depth);
        }
    }
    deepest
}

/// Parses YAML. The error names a line, and quotes nothing of the text around it.
pub(crate) fn yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text).map_err(|error| {
        error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter)
    })
}
