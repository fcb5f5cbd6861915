//! Writes the transfer's METS and its logs, from the records of the steps before.

pub mod arrangement;
mod descriptive;
mod maps;
mod markup;
mod premis;
mod rights;

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use chrono::{DateTime, SecondsFormat, Utc};
use stepwell::{
    Context, Item, Next, StepResult,
    kit::{
        Cancelled,
        bagit::{self, Bag, Tree},
    },
    text::counted,
};
use uuid::Uuid;

use super::{fixity::ChecksumResult, identify::Format, scan::Scan};
use crate::pipelines::transfer::{
    formats::{
        layout::{self, CONFIG, METS, REMOVED_LOG, RENAMED_LOG},
        names::{self, Raw, readable},
        request::Env,
        tree::{self, Listing},
        xml::{self, elements},
    },
    machines::{CREATE_SIP, TO_BACKLOG},
    operations::{
        descriptions::{Descriptions, Paths, Subject},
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
pub(crate) use markup::escaped;

pub(crate) const NAMESPACE: &str = "http://www.loc.gov/METS/";
const ORIGINAL: &str = "original";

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
    /// The submission documents, likewise.
    documentation: Vec<(Object, Sum)>,
    /// `objects` and all below it, empty ones too.
    folders: Vec<PathBuf>,
    descriptions: Descriptions,
    /// The depositor's own, as XML.
    maps: String,
    /// Of the bag that it came in.
    bag_info: Vec<(String, String)>,
    scan: Option<Scan>,
}

/// For files outside `objects/`, each by its path and the one that it came with.
fn described(work: &Workspace, files: &[(PathBuf, Raw)]) -> StepResult<Vec<(Object, Sum)>> {
    let content = work.content();
    tree::each(files, |(path, original)| {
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
    })
}

fn described_documentation(work: &Workspace, renames: &Renames) -> StepResult<Vec<(Object, Sum)>> {
    let original_of = renames.reversed();
    let folder = Path::new(layout::DOCUMENTATION);
    tree::remove(&work.content().join(METS).with_added_extension("stepwell-draft"))?;
    fs_err::create_dir_all(work.content().join(folder))?;
    let paths = Listing::whole(&work.content().join(folder))?
        .files
        .into_iter()
        .map(|file| folder.join(file.path));
    let with_original = |path: PathBuf| (path.clone(), Raw(original_of(&path)));
    described(work, &Vec::from_iter(paths.filter(|path| path != METS).map(with_original)))
}

fn bag_info(content: &Path) -> StepResult<Vec<(String, String)>> {
    let tags = content.join("logs/BagIt");
    if !tags.join("bagit.txt").is_file() || !tags.join("bag-info.txt").is_file() {
        return Ok(Vec::new());
    }
    Tree::open(&tags).and_then(|tags| Bag::unchecked(tags).info()).map_err(bagit::Error::for_step)
}

fn described_litter(work: &Workspace, renames: &Renames) -> StepResult<Learnt<(Object, Sum)>> {
    let Litter { at, paths } = Litter::load(work)?;
    let aside = paths
        .into_iter()
        .map(|original| (renames.apply(&Path::new(litter::FOLDER).join(&*original)), original));
    // A person, or a step of theirs, may have taken it out since.
    let content = work.content();
    let aside: Vec<_> = aside.filter(|(path, _)| content.join(path).is_file()).collect();
    Ok(Learnt { at, values: described(work, &aside)? })
}

/// The transfer's own `processingMCP.xml` has the last word.
fn is_for_backlog(work: &Workspace, content: &Path) -> StepResult<bool> {
    let by_settings = work.configuration()?.backlog;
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
        let findings = work.findings()?;
        let objects = work.objects()?;
        let below = Listing::whole(&content.join("objects"))?.folders.into_iter();
        let folders = Vec::from_iter(below.map(|folder| tree::below("objects".as_ref(), &folder)));
        let documentation = described_documentation(work, &renames)?;
        let paths = Paths::new(work, &findings, &objects.values, &folders)?;
        let encoding = work.shared.settings.encoding;
        let mut descriptions =
            Descriptions::read(&content, encoding, &work.events(), &objects.values, paths)?;
        // What the transfer's type has told of it goes on the top folder.
        let of_type =
            findings.description.iter().map(|(name, text)| (format!("dc.{name}"), text.clone()));
        descriptions.of.entry(Subject::Folder(PathBuf::new())).or_default().fields.extend(of_type);
        let document = Document {
            maps: arrangement::depositors(&content, &descriptions.paths, &objects.values)?,
            bag_info: bag_info(&content)?,
            documentation,
            scan: work.load(layout::SCAN_RECORD)?,
            folders,
            descriptions,
            work,
            users,
            is_for_backlog: is_for_backlog(work, &content)?,
            now: Utc::now(),
            findings,
            objects,
            sums: work.learnt(inventory::CHECKSUMS, "checksums")?,
            checksum_results: work.load(layout::FIXITY_RECORD)?,
            formats: work.load(layout::FORMATS_RECORD)?,
            spellings: Spellings::load(work)?,
            litter: described_litter(work, &renames)?,
            renames,
        };
        let mut remarks = [&document.descriptions.remarks[..], &remarks::gather(work)?].concat();
        if let Some(count @ 1..) = document.scan.as_ref().map(|scan| scan.unfinished.len()) {
            remarks.insert(
                0,
                format!("{} too large for ClamAV to scan in full", counted(count, "file")),
            );
        }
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
        let described = self.descriptive_sections(out)?;
        let sections = premis::Sections::new(self);
        for place in 0..self.objects.values.len() {
            Cancelled::check(self.work.cancel())?;
            sections.write(out, place)?;
        }
        sections.write_others(out)?;
        self.source(out)?;
        self.files(out)?;
        maps::physical(self, &described, out)?;
        writeln!(out, "{}</mets:mets>", self.maps)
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
        let identifier = self.formats.as_ref().and_then(|all| all.values.first());
        let identifiers = [
            ("Accession ID", &*env.accession),
            ("Access system ID", &env.access_system_id),
            ("Metadata set ID", &env.metadata_set_id),
            ("Processing configuration", &env.processing_config.0),
            ("Transfer type", env.kind.name()),
            ("Reingest of", &env.reingest_of),
            ("Virus scan", self.scan.as_ref().map_or("not done", |scan| &scan.version)),
            ("Format identification", identifier.map_or("not done", |format| &format.tool)),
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

    /// Returns the ids of each subject's sections.
    fn descriptive_sections(&self, out: &mut impl Write) -> io::Result<BTreeMap<&Subject, String>> {
        let mut described = BTreeMap::new();
        for ((subject, said), number) in self.descriptions.of.iter().zip(1..) {
            let (ids, xml): (Vec<String>, String) =
                descriptive::sections(number, subject, said).into_iter().unzip();
            out.write_all(xml.as_bytes())?;
            described.extend((!ids.is_empty()).then(|| (subject, ids.join(" "))));
        }
        Ok(described)
    }

    /// The `bag-info.txt` that it came with, where Archivematica puts that.
    fn source(&self, out: &mut impl Write) -> io::Result<()> {
        if self.bag_info.is_empty() {
            return Ok(());
        }
        let field = |(label, text): &(String, String)| {
            let name = markup::element_name(label);
            format!("<{name}>{}</{name}>", markup::prose(text))
        };
        let fields = format!(
            "<transfer_metadata>{}</transfer_metadata>",
            self.bag_info.iter().map(field).collect::<String>()
        );
        let section =
            markup::section("sourceMD", "bag", r#"MDTYPE="OTHER" OTHERMDTYPE="BagIt""#, fields);
        writeln!(out, "<mets:amdSec ID=\"amdSec_bag\">{section}</mets:amdSec>")
    }

    fn files<'a>(&'a self, out: &mut impl Write) -> io::Result<()> {
        let uses: HashMap<&String, &str> =
            self.findings.uses.iter().map(|(path, purpose)| (path, purpose.as_str())).collect();
        let objects = &self.objects.values;
        let of_object = |(place, (object, sum)): (usize, (&'a Object, &'a Sum))| {
            let by_type = (!uses.is_empty())
                .then(|| uses.get(&names::comparable(&*object.original)))
                .flatten();
            match self.descriptions.of_file(place).and_then(|said| said.copy_of.as_ref()) {
                Some((purpose, original)) => (&**purpose, object, sum, objects[*original].uuid),
                None => (by_type.copied().unwrap_or(ORIGINAL), object, sum, object.uuid),
            }
        };
        let others =
            [("setAside", &self.litter.values), ("submissionDocumentation", &self.documentation)];
        let others = others.into_iter().flat_map(|(purpose, files)| {
            files.iter().map(move |(object, sum)| (purpose, object, sum, object.uuid))
        });
        let all = objects.iter().zip(&self.sums.values).enumerate().map(of_object).chain(others);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for ((purpose, object, sum, group), number) in all.zip(1..) {
            groups
                .entry((purpose != ORIGINAL, purpose))
                .or_default()
                .push((number, object, sum, group));
        }
        writeln!(out, "<mets:fileSec>")?;
        for ((_, purpose), files) in groups {
            writeln!(out, "<mets:fileGrp USE=\"{}\">", escaped(purpose))?;
            for (number, Object { uuid, path, .. }, Sum { size, sha256 }, group) in files {
                writeln!(
                    out,
                    "<mets:file ID=\"file-{uuid}\" GROUPID=\"Group-{group}\" \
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
}
