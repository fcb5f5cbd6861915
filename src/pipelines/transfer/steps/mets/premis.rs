//! One object's `amdSec`: its PREMIS object, events and agents.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::Path,
};

use uuid::Uuid;

use super::{
    Document, Format, Object, Sum,
    markup::{escaped, identifier, premis, premis_if, prose, section},
    readable, rights, stamp,
};
use crate::pipelines::transfer::operations::descriptions::{
    Agent, Description, Event, Identifier, Rights, Subject,
};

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
    format: Option<&'a Format>,
    said: Option<&'a Description>,
    events: Vec<Event>,
}

fn moved(from: &Path, to: &Path) -> String {
    format!(
        "Original name=\"%transferDirectory%{}\"; new name=\"%transferDirectory%{}\"",
        readable(from),
        readable(to)
    )
}

fn named(of: &str, Identifier { kind, value }: &Identifier) -> String {
    identifier(of, prose(kind), prose(value))
}

fn agent(Agent { identifier, name, kind }: &Agent) -> String {
    named("agent", identifier)
        + &premis_if("agentName", prose(name))
        + &premis_if("agentType", prose(kind))
}

fn links(agents: &[Agent]) -> String {
    agents.iter().map(|agent| named("linkingAgent", &agent.identifier)).collect()
}

fn format(format: Option<&Format>) -> String {
    let Some(Format { puid, name, version, .. }) = format.filter(|format| !format.puid.is_empty())
    else {
        return premis("formatDesignation", premis("formatName", "Unknown"));
    };
    premis(
        "formatDesignation",
        premis("formatName", escaped(name)) + &premis("formatVersion", escaped(version)),
    ) + &premis(
        "formatRegistry",
        premis("formatRegistryName", "PRONOM") + &premis("formatRegistryKey", escaped(puid)),
    )
}

impl<'a> Sections<'a> {
    pub fn new(document: &'a Document) -> Self {
        let own = |kind: &str, name: &str, nature: &str| Agent {
            identifier: Identifier { kind: kind.into(), value: name.into() },
            name: name.into(),
            kind: nature.into(),
        };
        let software =
            own("preservation system", concat!("Stepwell-", env!("CARGO_PKG_VERSION")), "software");
        let users = document.users.iter().map(|name| own("Stepwell user", name, "person"));
        let all = Vec::from_iter([software].into_iter().chain(users));
        Self { document, agents: all.iter().map(agent).collect(), links: links(&all) }
    }

    fn virus_check(&self, object: &Object) -> Option<Event> {
        let scan = self.document.scan.as_ref()?;
        let detail = format!("program=\"ClamAV\"; version=\"{}\"", scan.version);
        Some(match scan.unfinished.get(&object.path) {
            Some(limit) => {
                Event::new("virus check", scan.at, &detail, "Not scanned in full", limit)
            }
            None => Event::new("virus check", scan.at, &detail, "Pass", ""),
        })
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
        let mut events = vec![Event::new("ingestion", objects.at, "", "success", "")];
        if !accession.is_empty() {
            events.push(Event::new(
                "registration",
                objects.at,
                "",
                "success",
                &format!("accession#{accession}"),
            ));
        }
        events.extend(sums.values.get(index).map(|sum| {
            Event::new("message digest calculation", sums.at, "SHA-256", "success", &sum.sha256)
        }));
        if findings.is_bag {
            events.push(Event::new(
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
            events.push(Event::new("fixity check", at, &checksum_result.detail, outcome, note));
        }
        let original = Path::new("objects").join(spellings.original(&object.original));
        if original != object.path {
            let detail = spellings.explanation(&object.original);
            events.push(Event::new(
                "filename change",
                renames.at,
                &detail,
                "success",
                &moved(&original, &object.path),
            ));
        }
        events.extend(self.virus_check(object));
        if let Some((at, found)) =
            formats.as_ref().and_then(|all| Some((all.at, all.values.get(index)?)))
        {
            let (outcome, note) = if found.puid.is_empty() {
                ("Not identified", &found.note)
            } else {
                ("Positive", &found.puid)
            };
            events.push(Event::new(
                "format identification",
                at,
                &format!("program=\"{}\"; basis=\"{}\"", found.tool, found.note),
                outcome,
                note,
            ));
        }
        if self.document.is_for_backlog {
            events.push(Event::new("placement in backlog", self.document.now, "", "success", ""));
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
        let format = formats.as_ref().and_then(|all| all.values.get(index));
        let name = Path::new("objects").join(self.document.spellings.original(&object.original));
        let said = self.document.descriptions.of_file(index);
        let mut events = self.events(index);
        events.extend(said.iter().flat_map(|said| said.events.iter().cloned()));
        self.write_section(
            out,
            index + 1,
            Described { object, sum, name: &name, format, said, events },
        )
    }

    /// The litter, and then the submission documents. Their numbers follow those of the objects.
    pub fn write_others(&self, out: &mut impl Write) -> io::Result<()> {
        let Document { objects, litter, documentation, spellings, .. } = self.document;
        for (place, (object, sum)) in litter.values.iter().chain(documentation).enumerate() {
            let name = spellings.original(&object.original);
            let detail = "an operating system left it, so it is kept apart from the objects";
            let first = match place < litter.values.len() {
                true => Event::new(
                    "set aside",
                    litter.at,
                    detail,
                    "success",
                    &moved(&name, &object.path),
                ),
                false => Event::new("ingestion", objects.at, "", "success", ""),
            };
            let events = [first].into_iter().chain(self.virus_check(object)).collect();
            let file = Described { object, sum, name: &name, format: None, said: None, events };
            self.write_section(out, objects.values.len() + place + 1, file)?;
        }
        Ok(())
    }

    fn relationships(&self, said: &Description) -> String {
        let related = |how: &str, place: usize| {
            let other =
                identifier("relatedObject", "UUID", self.document.objects.values[place].uuid);
            premis(
                "relationship",
                premis("relationshipType", "derivation")
                    + &premis("relationshipSubType", how)
                    + &other,
            )
        };
        let source = said.copy_of.iter().map(|(_, original)| related("has source", *original));
        source.chain(said.copies.iter().map(|copy| related("is source of", *copy))).collect()
    }

    fn object(
        &self,
        Described { object, sum, name, format: found, said, .. }: &Described,
    ) -> String {
        let given = said.iter().flat_map(|said| &said.identifiers).map(|one| named("object", one));
        let identifiers = identifier("object", "UUID", object.uuid) + &given.collect::<String>();
        // Where Archivematica puts a file's date.
        let dated =
            |time| premis("creatingApplication", premis("dateCreatedByApplication", stamp(time)));
        let characteristics = [
            premis("compositionLevel", 0),
            premis(
                "fixity",
                premis("messageDigestAlgorithm", "SHA-256") + &premis("messageDigest", &sum.sha256),
            ),
            premis("size", sum.size),
            premis("format", format(*found)),
            object.modified.map(dated).unwrap_or_default(),
        ];
        format!(
            "<premis:object xsi:type=\"premis:file\" version=\"3.0\">\
             {identifiers}{}{}{}</premis:object>",
            premis("objectCharacteristics", characteristics.concat()),
            premis("originalName", format_args!("%transferDirectory%{}", escaped(name))),
            said.map(|said| self.relationships(said)).unwrap_or_default(),
        )
    }

    /// Its own, and those of the folders above it. A copy also has those of its original.
    fn rights<'b>(&'b self, file: &Described<'b>) -> Vec<&'b Rights> {
        let Document { descriptions, objects, .. } = self.document;
        let original = file.said.and_then(|said| said.copy_of.as_ref()).map(|(_, place)| *place);
        let paths =
            [&file.object.path].into_iter().chain(original.map(|at| &objects.values[at].path));
        let folders = BTreeSet::from_iter(paths.flat_map(|path| path.ancestors().skip(1)));
        let above = folders
            .iter()
            .rev()
            .filter_map(|path| descriptions.of.get(&Subject::Folder(path.into())));
        let own = file.said.into_iter().chain(original.and_then(|at| descriptions.of_file(at)));
        own.chain(above).flat_map(|said| &said.rights).collect()
    }

    fn event(&self, event: &Event, id: Uuid) -> String {
        let id = event
            .identifier
            .as_ref()
            .map_or_else(|| identifier("event", "UUID", id), |own| named("event", own));
        let note = premis_if(
            "eventOutcomeDetail",
            premis_if("eventOutcomeDetailNote", prose(&event.note)),
        );
        let parts = [
            id,
            premis("eventType", prose(&event.kind)),
            premis("eventDateTime", prose(&event.at)),
            premis_if("eventDetailInformation", premis_if("eventDetail", prose(&event.detail))),
            premis(
                "eventOutcomeInformation",
                premis("eventOutcome", prose(&event.outcome)) + &note,
            ),
            event.agents.as_deref().map_or_else(|| self.links.clone(), links),
        ];
        format!("<premis:event version=\"3.0\">{}</premis:event>", parts.concat())
    }

    fn write_section(
        &self,
        out: &mut impl Write,
        number: usize,
        file: Described,
    ) -> io::Result<()> {
        let uuid = file.object.uuid;
        let mut xml = section("techMD", number, r#"MDTYPE="PREMIS:OBJECT""#, self.object(&file));
        for (count, rights) in self.rights(&file).into_iter().enumerate() {
            let id = format!("{number}_r{count}");
            let statement = rights::statement(rights, Uuid::new_v5(&uuid, id.as_bytes()), uuid);
            xml += &section("rightsMD", id, r#"MDTYPE="PREMIS:RIGHTS""#, statement);
        }
        let mut others: Vec<String> = Vec::new();
        for (count, event) in file.events.iter().enumerate() {
            let told = self.event(event, Uuid::new_v5(&uuid, &count.to_be_bytes()));
            xml += &section(
                "digiprovMD",
                format_args!("{number}_e{count}"),
                r#"MDTYPE="PREMIS:EVENT""#,
                told,
            );
            others.extend(event.agents.iter().flatten().map(agent));
        }
        others.sort();
        others.dedup();
        for (count, agent) in self.agents.iter().chain(&others).enumerate() {
            let agent = format_args!("<premis:agent version=\"3.0\">{agent}</premis:agent>");
            xml += &section(
                "digiprovMD",
                format_args!("{number}_a{count}"),
                r#"MDTYPE="PREMIS:AGENT""#,
                agent,
            );
        }
        writeln!(out, "<mets:amdSec ID=\"amdSec_{number}\">\n{xml}</mets:amdSec>")
    }
}
