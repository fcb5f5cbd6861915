//! Writes the transfer's METS and its logs, from the records of the steps before.

mod premis;

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use chrono::{DateTime, SecondsFormat, Utc};
use stepwell::{Context, Item, Next, StepResult, kit::Cancelled};
use uuid::Uuid;

use super::{fixity::ChecksumResult, identify::Format};
use crate::pipelines::transfer::{
    formats::{
        layout::{self, CONFIG, METS, REMOVED_LOG, RENAMED_LOG},
        names::{self, readable},
        request::{Config, Env},
        tree,
        xml::{self, elements},
    },
    machines::{CREATE_SIP, TO_BACKLOG},
    operations::{
        findings::Findings,
        inventory::{self, Learnt, Object, Sum},
        litter::{self, Litter},
        remarks,
        renames::Renames,
        spellings::Spellings,
        workspace::Workspace,
    },
    shared::Shared,
};

pub(crate) const NAMESPACE: &str = "http://www.loc.gov/METS/";

/// Any name or text as XML.
pub(crate) fn escaped(text: impl AsRef<OsStr>) -> String {
    quick_xml::escape::escape(readable(text)).into_owned()
}

fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

struct Document<'a> {
    work: &'a Workspace,
    /// Whoever started or approved it.
    users: Vec<String>,
    is_for_backlog: bool,
    now: DateTime<Utc>,
    findings: Findings,
    objects: Learnt<Object>,
    sums: Learnt<Sum>,
    checksum_results: Option<Learnt<Vec<ChecksumResult>>>,
    formats: Option<Learnt<Format>>,
    renames: Renames,
    spellings: Spellings,
    /// Each `original` is from the transfer's top.
    litter: Learnt<(Object, Sum)>,
}

fn described_litter(work: &Workspace, renames: &Renames) -> StepResult<Learnt<(Object, Sum)>> {
    let Litter { at, paths } = Litter::load(work)?;
    let aside = paths
        .into_iter()
        .map(|original| (renames.apply(&Path::new(litter::FOLDER).join(&*original)), original));
    // A person, or a step of theirs, may have taken it out since.
    let content = work.content();
    let aside: Vec<_> = aside.filter(|(path, _)| content.join(path).is_file()).collect();
    let values = tree::each(&aside, |(path, original)| {
        let file = fs_err::metadata(content.join(path))?;
        let object = Object {
            uuid: Uuid::new_v5(
                &work.uuid,
                Path::new("/").join(path).as_os_str().as_encoded_bytes(),
            ),
            original: original.clone(),
            modified: file.modified().ok().and_then(inventory::date),
            path: path.clone(),
        };
        Ok((
            object,
            Sum { size: file.len(), sha256: tree::sha256(&content.join(path), work.cancel())? },
        ))
    })?;
    Ok(Learnt { at, values })
}

impl Shared {
    pub fn sends_to_backlog(&self, config: Config) -> bool {
        self.settings.backlog && config == Config::Default
    }
}

/// The transfer's own `processingMCP.xml` has the last word.
fn is_for_backlog(work: &Workspace, content: &Path) -> StepResult<bool> {
    let by_settings = work.shared.sends_to_backlog(work.env.processing_config);
    if !content.join(CONFIG).metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(by_settings);
    }
    xml::read(content, CONFIG.as_ref(), |config| {
        let says = |choice, name, uuid: &str| {
            elements(choice, name).any(|found| found.text().map(str::trim) == Some(uuid))
        };
        let choice = elements(config, "preconfiguredChoice")
            .find(|choice| says(*choice, "appliesTo", CREATE_SIP));
        Ok(choice.map_or(by_settings, |choice| says(choice, "goToChain", TO_BACKLOG)))
    })
}

pub(crate) async fn write(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let approvers = context
        .store()
        .history(item.id, 1000)
        .await?
        .into_iter()
        .filter(|row| row.event == "decided")
        .map(|row| row.actor);
    let mut users: Vec<String> = [item.env.user.clone()]
        .into_iter()
        .chain(approvers)
        .filter(|name| !name.is_empty())
        .collect();
    users.sort();
    users.dedup();
    let write = move |work: &Workspace| {
        let content = work.structured()?;
        let renames = Renames::finished(work)?;
        let document = Document {
            work,
            users,
            is_for_backlog: is_for_backlog(work, &content)?,
            now: Utc::now(),
            findings: work.findings()?,
            objects: work.objects()?,
            sums: work.learnt(inventory::CHECKSUMS, "checksums")?,
            checksum_results: work.load(layout::FIXITY_RECORD)?,
            formats: work.load(layout::FORMATS_RECORD)?,
            spellings: Spellings::load(work)?,
            litter: described_litter(work, &renames)?,
            renames,
        };
        let remarks = remarks::gather(work)?;
        write_log(
            &content.join(layout::REMARKS_LOG),
            remarks.iter().map(|remark| format!("{remark}\n")).collect(),
        )?;
        write_log(&content.join(REMOVED_LOG), document.removal_lines()?)?;
        write_log(&content.join(RENAMED_LOG), document.rename_lines())?;
        tree::write(&content.join(METS), |file| document.write(file))?;
        let next = if document.is_for_backlog { Next::outcome("backlog") } else { Next::go() };
        Ok(next.set("remarks", remarks::abridged(remarks)))
    };
    Workspace::of(&shared, &context, &item)?.blocking(write).await
}

fn write_log(path: &Path, mut lines: Vec<String>) -> io::Result<()> {
    lines.sort_unstable();
    if lines.is_empty() {
        tree::remove(path)
    } else {
        tree::write(path, |file| lines.iter().try_for_each(|line| file.write_all(line.as_bytes())))
    }
}

impl Document<'_> {
    fn removal_lines(&self) -> io::Result<Vec<String>> {
        let removed =
            self.work.removals()?.into_iter().map(|(path, reason)| format!("{path}\t{reason}\n"));
        let aside = self.litter.values.iter().map(|(Object { original, path, .. }, _)| {
            format!(
                "{}\tset aside as {}\n",
                readable(self.spellings.original(original)),
                readable(path)
            )
        });
        Ok(removed.chain(aside).collect())
    }

    fn rename_lines(&self) -> Vec<String> {
        let line = |from: &Path, to: &Path| {
            format!("{}\t{}\n", readable(self.spellings.original(from)), readable(to))
        };
        let mut lines: Vec<_> = self.renames.changed().map(|(from, to)| line(from, &to)).collect();
        // A name that was only too long has been changed by unpacking alone.
        let is_cut = |object: &&Object| {
            let name = Path::new(object.path.file_name().unwrap_or_default());
            self.spellings.original(name) != name
        };
        let cut = self.objects.values.iter().filter(is_cut);
        lines.extend(
            cut.map(|object| line(&Path::new("objects").join(&*object.original), &object.path)),
        );
        lines
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>")?;
        writeln!(
            out,
            "<mets:mets xmlns:mets=\"{NAMESPACE}\" xmlns:premis=\"http://www.loc.gov/premis/v3\" \
             xmlns:xlink=\"http://www.w3.org/1999/xlink\" \
             xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" \
             xsi:schemaLocation=\"{NAMESPACE} \
             http://www.loc.gov/standards/mets/version1121/mets.xsd \
             http://www.loc.gov/premis/v3 http://www.loc.gov/standards/premis/v3/premis.xsd\" \
             OBJID=\"{}\" LABEL=\"{}\">",
            self.work.uuid,
            escaped(&self.work.env.name)
        )?;
        self.header(out)?;
        self.description(out)?;
        let sections = premis::Sections::new(self);
        for place in 0..self.objects.values.len() {
            Cancelled::check(self.work.cancel())?;
            sections.write(out, place)?;
        }
        sections.write_litter(out)?;
        self.files(out)?;
        self.structure(out)?;
        writeln!(out, "</mets:mets>")
    }

    fn header(&self, out: &mut impl Write) -> io::Result<()> {
        let env = &self.work.env;
        writeln!(out, "<mets:metsHdr CREATEDATE=\"{}\">", self.now.format("%FT%T"))?;
        let software = format!(
            "<mets:name>{}</mets:name><mets:note>Stepwell pipeline UUID</mets:note>",
            self.work.shared.pipeline
        );
        writeln!(
            out,
            "<mets:agent ROLE=\"CREATOR\" TYPE=\"OTHER\" \
             OTHERTYPE=\"SOFTWARE\">{software}</mets:agent>"
        )?;
        for user in &self.users {
            writeln!(
                out,
                "<mets:agent ROLE=\"ARCHIVIST\" \
                 TYPE=\"INDIVIDUAL\"><mets:name>{}</mets:name></mets:agent>",
                escaped(user)
            )?;
        }
        let identifiers = [
            ("Accession ID", &*env.accession),
            ("Access system ID", &env.access_system_id),
            ("Metadata set ID", &env.metadata_set_id),
            ("Processing configuration", env.processing_config.name()),
            ("Transfer type", env.kind.name()),
            ("Reingest of", &env.reingest_of),
        ];
        for (kind, value) in identifiers.into_iter().filter(|(_, value)| !value.is_empty()) {
            writeln!(
                out,
                "<mets:altRecordID TYPE=\"{kind}\">{}</mets:altRecordID>",
                escaped(value)
            )?;
        }
        writeln!(out, "</mets:metsHdr>")
    }

    fn description(&self, out: &mut impl Write) -> io::Result<()> {
        if self.findings.description.is_empty() {
            return Ok(());
        }
        write!(out, "<mets:dmdSec ID=\"dmdSec_1\"><mets:mdWrap MDTYPE=\"DC\"><mets:xmlData>")?;
        write!(
            out,
            "<dcterms:dublincore xmlns:dcterms=\"http://purl.org/dc/terms/\" \
             xmlns:dc=\"http://purl.org/dc/elements/1.1/\">"
        )?;
        for (element, text) in self.findings.description.iter() {
            write!(out, "<dc:{element}>{}</dc:{element}>", escaped(text))?;
        }
        writeln!(out, "</dcterms:dublincore></mets:xmlData></mets:mdWrap></mets:dmdSec>")
    }

    fn files(&self, out: &mut impl Write) -> io::Result<()> {
        let uses: HashMap<&String, &str> =
            self.findings.uses.iter().map(|(path, purpose)| (path, purpose.as_str())).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (place, (object, sum)) in self.objects.values.iter().zip(&self.sums.values).enumerate()
        {
            let purpose = (!uses.is_empty())
                .then(|| uses.get(&names::comparable(&*object.original)).copied())
                .flatten();
            groups.entry(purpose).or_default().push((place + 1, object, sum));
        }
        for ((object, sum), number) in
            self.litter.values.iter().zip(self.objects.values.len() + 1..)
        {
            groups.entry(Some("setAside")).or_default().push((number, object, sum));
        }
        writeln!(out, "<mets:fileSec>")?;
        for (purpose, files) in groups {
            writeln!(out, "<mets:fileGrp USE=\"{}\">", purpose.unwrap_or("original"))?;
            for (number, Object { uuid, path, .. }, Sum { size, sha256 }) in files {
                writeln!(
                    out,
                    "<mets:file ID=\"file-{uuid}\" GROUPID=\"Group-{uuid}\" \
                     ADMID=\"amdSec_{number}\" SIZE=\"{size}\" CHECKSUM=\"{sha256}\" \
                     CHECKSUMTYPE=\"SHA-256\"><mets:FLocat xlink:href=\"{}\" LOCTYPE=\"OTHER\" \
                     OTHERLOCTYPE=\"SYSTEM\"/></mets:file>",
                    escaped(path)
                )?;
            }
            writeln!(out, "</mets:fileGrp>")?;
        }
        writeln!(out, "</mets:fileSec>")
    }

    /// The inventory lists each folder's files together.
    fn structure(&self, out: &mut impl Write) -> io::Result<()> {
        let described =
            if self.findings.description.is_empty() { "" } else { " DMDID=\"dmdSec_1\"" };
        writeln!(
            out,
            "<mets:structMap ID=\"structMap_1\" TYPE=\"physical\" LABEL=\"Archivematica default\">"
        )?;
        writeln!(
            out,
            "<mets:div TYPE=\"Directory\" LABEL=\"{}\"{described}>",
            escaped(self.work.content().file_name().unwrap_or_default())
        )?;
        let mut open: Vec<&OsStr> = Vec::new();
        for Object { uuid, path, .. } in &self.objects.values {
            let mut folders: Vec<&OsStr> = path.iter().collect();
            let name = escaped(folders.pop().unwrap_or_default());
            let kept =
                open.iter().zip(&folders).take_while(|(open, folder)| open == folder).count();
            for _ in open[kept..].iter() {
                writeln!(out, "</mets:div>")?;
            }
            for folder in folders[kept..].iter() {
                writeln!(out, "<mets:div TYPE=\"Directory\" LABEL=\"{}\">", escaped(folder))?;
            }
            writeln!(
                out,
                "<mets:div TYPE=\"Item\" LABEL=\"{name}\"><mets:fptr \
                 FILEID=\"file-{uuid}\"/></mets:div>"
            )?;
            open = folders;
        }
        writeln!(out, "{}</mets:structMap>", "</mets:div>".repeat(open.len() + 1))
    }
}
