//! One object's `amdSec`: its PREMIS object, events and agents.

use std::{
    io::{self, Write},
    path::Path,
};

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::{Document, Format, Object, Sum, escaped, readable, stamp};

pub(super) struct Sections<'a> {
    document: &'a Document<'a>,
    /// The same for every object, and so written once.
    agents: Vec<String>,
    links: String,
}

struct Described<'a> {
    object: &'a Object,
    sum: &'a Sum,
    /// The path that it came with.
    name: &'a Path,
    format: String,
}

struct Event {
    kind: &'static str,
    at: DateTime<Utc>,
    detail: String,
    outcome: &'static str,
    note: String,
}

fn event(
    kind: &'static str,
    at: DateTime<Utc>,
    detail: &str,
    outcome: &'static str,
    note: &str,
) -> Event {
    Event { kind, at, detail: escaped(detail), outcome, note: escaped(note) }
}

fn moved(from: &Path, to: &Path) -> String {
    format!(
        "Original name=\"%transferDirectory%{}\"; new name=\"%transferDirectory%{}\"",
        readable(from),
        readable(to)
    )
}

fn element(name: &str, content: impl std::fmt::Display) -> String {
    format!("<premis:{name}>{content}</premis:{name}>")
}

fn identifier(of: &str, kind: &str, value: impl std::fmt::Display) -> String {
    format!(
        "<premis:{of}Identifier><premis:{of}IdentifierType>{kind}</premis:{of}IdentifierType>\
         <premis:{of}IdentifierValue>{value}</premis:{of}IdentifierValue></premis:{of}Identifier>"
    )
}

fn wrap(
    out: &mut impl Write,
    section: &str,
    id: std::fmt::Arguments,
    kind: &str,
    content: std::fmt::Arguments,
) -> io::Result<()> {
    writeln!(
        out,
        "<mets:{section} ID=\"{section}_{id}\"><mets:mdWrap \
         MDTYPE=\"PREMIS:{kind}\"><mets:xmlData>{content}</mets:xmlData></mets:mdWrap>\
         </mets:{section}>"
    )
}

fn format(format: Option<&Format>) -> String {
    let Some(Format { puid, name, version, .. }) = format.filter(|format| !format.puid.is_empty())
    else {
        return element("formatDesignation", element("formatName", "Unknown"));
    };
    element(
        "formatDesignation",
        element("formatName", escaped(name)) + &element("formatVersion", escaped(version)),
    ) + &element(
        "formatRegistry",
        element("formatRegistryName", "PRONOM") + &element("formatRegistryKey", escaped(puid)),
    )
}

impl<'a> Sections<'a> {
    pub fn new(document: &'a Document) -> Self {
        let software = (
            "preservation system",
            concat!("Stepwell-", env!("CARGO_PKG_VERSION")).to_owned(),
            "software",
        );
        let all: Vec<_> = [software]
            .into_iter()
            .chain(document.users.iter().map(|name| ("Stepwell user", escaped(name), "person")))
            .collect();
        let agent = |(kind, name, nature): &(&str, String, &str)| {
            identifier("agent", kind, name)
                + &element("agentName", name)
                + &element("agentType", nature)
        };
        let links =
            all.iter().map(|(kind, name, _)| identifier("linkingAgent", kind, name)).collect();
        Self { document, agents: all.iter().map(agent).collect(), links }
    }

    fn events(&self, index: usize) -> Vec<Event> {
        let Document {
            work,
            objects,
            sums,
            checksum_results,
            formats,
            renames,
            spellings,
            findings,
            ..
        } = self.document;
        let object = &objects.values[index];
        let accession = &work.env.accession;
        let mut events = vec![event("ingestion", objects.at, "", "success", "")];
        if !accession.is_empty() {
            events.push(event(
                "registration",
                objects.at,
                "",
                "success",
                &format!("accession#{accession}"),
            ));
        }
        events.extend(sums.values.get(index).map(|sum| {
            event("message digest calculation", sums.at, "SHA-256", "success", &sum.sha256)
        }));
        if findings.is_bag {
            events.push(event(
                "fixity check",
                objects.at,
                "against the bag's manifests",
                "pass",
                "",
            ));
        }
        for (at, checksum_result) in checksum_results.iter().flat_map(|all| {
            all.values
                .get(index)
                .into_iter()
                .flatten()
                .map(|checksum_result| (all.at, checksum_result))
        }) {
            let (outcome, note) =
                checksum_result.fault.as_ref().map_or(("pass", ""), |fault| ("fail", fault));
            events.push(event("fixity check", at, &checksum_result.detail, outcome, note));
        }
        let original = Path::new("objects").join(spellings.original(&object.original));
        if original != object.path {
            let detail = spellings.explanation(&object.original);
            events.push(event(
                "filename change",
                renames.at,
                &detail,
                "success",
                &moved(&original, &object.path),
            ));
        }
        if let Some((at, found)) =
            formats.as_ref().and_then(|all| Some((all.at, all.values.get(index)?)))
        {
            let (outcome, note) = if found.puid.is_empty() {
                ("Not identified", &found.note)
            } else {
                ("Positive", &found.puid)
            };
            events.push(event(
                "format identification",
                at,
                &format!("program=\"{}\"; basis=\"{}\"", found.tool, found.note),
                outcome,
                note,
            ));
        }
        if self.document.is_for_backlog {
            events.push(event("placement in backlog", self.document.now, "", "success", ""));
        }
        events
    }

    pub fn write(&self, out: &mut impl Write, index: usize) -> io::Result<()> {
        let Document { objects, sums, formats, .. } = self.document;
        let (object, sum) = objects
            .values
            .get(index)
            .zip(sums.values.get(index))
            .ok_or(io::Error::other("an object has no checksum"))?;
        let format = format(formats.as_ref().and_then(|all| all.values.get(index)));
        let name = Path::new("objects").join(self.document.spellings.original(&object.original));
        self.write_section(
            out,
            index + 1,
            Described { object, sum, name: &name, format },
            self.events(index),
        )
    }

    /// Their numbers follow those of the objects.
    pub fn write_litter(&self, out: &mut impl Write) -> io::Result<()> {
        let Document { objects, litter, spellings, .. } = self.document;
        for ((object, sum), number) in litter.values.iter().zip(objects.values.len() + 1..) {
            let name = spellings.original(&object.original);
            let detail = "an operating system left it, so it is kept apart from the objects";
            let events =
                vec![event("set aside", litter.at, detail, "success", &moved(&name, &object.path))];
            self.write_section(
                out,
                number,
                Described { object, sum, name: &name, format: format(None) },
                events,
            )?;
        }
        Ok(())
    }

    fn write_section(
        &self,
        out: &mut impl Write,
        number: usize,
        file: Described,
        events: Vec<Event>,
    ) -> io::Result<()> {
        let Described { object, sum, name, format } = file;
        let id = identifier("object", "UUID", object.uuid);
        let name = escaped(name);
        // Where Archivematica puts a file's date.
        let dated =
            |time| element("creatingApplication", element("dateCreatedByApplication", stamp(time)));
        let date = object.modified.map(dated).unwrap_or_default();
        writeln!(out, "<mets:amdSec ID=\"amdSec_{number}\">")?;
        let described = format_args!(
            "<premis:object xsi:type=\"premis:file\" \
             version=\"3.0\">{id}<premis:objectCharacteristics>\
             <premis:compositionLevel>0</premis:compositionLevel>\
             <premis:fixity><premis:messageDigestAlgorithm>SHA-256</premis:messageDigestAlgorithm>\
             <premis:messageDigest>{}</premis:messageDigest></premis:fixity>\
             <premis:size>{}</premis:size>\
             <premis:format>{format}</premis:format>{date}</premis:objectCharacteristics>\
             <premis:originalName>%transferDirectory%{name}</premis:originalName></premis:object>",
            sum.sha256, sum.size
        );
        wrap(out, "techMD", format_args!("{number}"), "OBJECT", described)?;
        for (count, Event { kind, at, detail, outcome, note }) in events.into_iter().enumerate() {
            let id = identifier("event", "UUID", Uuid::new_v5(&object.uuid, &count.to_be_bytes()));
            let at = stamp(at);
            let links = &self.links;
            let detail = if detail.is_empty() {
                detail
            } else {
                element("eventDetailInformation", element("eventDetail", detail))
            };
            let note = if note.is_empty() {
                note
            } else {
                element("eventOutcomeDetail", element("eventOutcomeDetailNote", note))
            };
            let told = format_args!(
                "<premis:event version=\"3.0\">{id}<premis:eventType>{kind}</premis:eventType>\
                 <premis:eventDateTime>{at}</premis:eventDateTime>{detail}\
                 <premis:eventOutcomeInformation>\
                 <premis:eventOutcome>{outcome}</premis:eventOutcome>{note}</premis:eventOutcomeInformation>{links}</premis:event>"
            );
            wrap(out, "digiprovMD", format_args!("{number}_e{count}"), "EVENT", told)?;
        }
        for (count, agent) in self.agents.iter().enumerate() {
            wrap(
                out,
                "digiprovMD",
                format_args!("{number}_a{count}"),
                "AGENT",
                format_args!("<premis:agent version=\"3.0\">{agent}</premis:agent>"),
            )?;
        }
        writeln!(out, "</mets:amdSec>")
    }
}
