//! What a depositor, or a step of the user's own, has said of a transfer's files. They name files
//! as those came, and here each is tied to what it has become.

mod cells;
mod copies;
mod dates;
mod events;
mod fields;
mod paths;
mod rights;
mod table;

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use stepwell::{StepResult, kit::encoding::Encoding};

use super::inventory::Object;
use crate::pipelines::transfer::formats::{names::readable, tree};
use cells::Cells;
pub(crate) use events::{Agent, Event, Identifier};
pub(crate) use paths::{Paths, Subject};
pub(crate) use rights::{Basis, Rights};

#[derive(Default)]
pub(crate) struct Description {
    /// Each with its heading, such as `dc.title`.
    pub fields: Cells,
    pub identifiers: Vec<Identifier>,
    pub rights: Vec<Rights>,
    pub events: Vec<Event>,
    pub label: Option<String>,
    /// For a copy: what it is for, and the place of its original.
    pub copy_of: Option<(String, usize)>,
    /// The places of its copies.
    pub copies: Vec<usize>,
}

pub(crate) struct Descriptions {
    pub of: BTreeMap<Subject, Description>,
    pub paths: Paths,
    /// Of what may have been meant as a description, and is not in the METS.
    pub remarks: Vec<String>,
    content: PathBuf,
    encoding: Encoding,
    /// Of the file that is being read.
    faults: Vec<String>,
}

type Reader = fn(&mut Descriptions, &Path) -> StepResult<()>;

const READERS: [(&str, Reader); 10] = [
    ("metadata.csv", fields::from_table),
    ("metadata.xlsx", fields::from_table),
    ("metadata.ods", fields::from_table),
    ("metadata.json", fields::from_json),
    ("identifiers.json", fields::identifiers),
    ("file_labels.csv", fields::labels),
    ("rights.csv", rights::read),
    ("rights.xlsx", rights::read),
    ("rights.ods", rights::read),
    ("premis.xml", events::from_premis),
];

/// The file of this name in `metadata/`, in any letter case, as a path from the transfer's top.
pub(crate) fn file_named(content: &Path, name: &str) -> StepResult<Option<PathBuf>> {
    let entries = tree::entries(&content.join("metadata"))?;
    let found = entries.iter().filter_map(|path| path.file_name());
    let found: Vec<_> =
        found.filter(|found| found.eq_ignore_ascii_case(name)).map(readable).collect();
    tree::refuse(
        &format!("metadata/ has {name} twice; keep one"),
        if found.len() > 1 { &found } else { &[] },
    )?;
    Ok(found.first().map(|found| Path::new("metadata").join(found)))
}

impl Descriptions {
    /// Those in `content`, and the events that steps have written to `events`. It blocks.
    pub fn read(
        content: &Path,
        encoding: Encoding,
        events: &Path,
        objects: &[Object],
        paths: Paths,
    ) -> StepResult<Self> {
        let mut all = Self {
            of: BTreeMap::new(),
            paths,
            remarks: Vec::new(),
            content: content.into(),
            encoding,
            faults: Vec::new(),
        };
        for (name, read) in READERS {
            if let Some(file) = file_named(content, name)? {
                read(&mut all, &file)?;
                all.refuse_faults(&file)?;
            }
        }
        copies::link(&mut all, objects)?;
        events::from_steps(&mut all, events)?;
        all.note_unread(objects)?;
        Ok(all)
    }

    fn note_unread(&mut self, objects: &[Object]) -> StepResult<()> {
        let name_of = |path: &Path| readable(path.file_name().unwrap_or_default()).to_lowercase();
        let is_read = |name: &str| READERS.iter().any(|(known, _)| *known == name);
        let metadata = self.content.join("metadata");
        let files = walkdir::WalkDir::new(&metadata).max_depth(2).sort_by_file_name().into_iter();
        for file in files.flatten().filter(|file| file.file_type().is_file()) {
            let name = name_of(file.path());
            let is_alike = |(known, _): &(&str, Reader)| {
                known.split_once('.').is_some_and(|(stem, _)| name.starts_with(stem))
            };
            if READERS.iter().any(is_alike) && !(file.depth() == 1 && is_read(&name)) {
                let path = readable(file.path().strip_prefix(&metadata)?);
                self.remarks.push(format!("metadata/{path} is kept, and not read into the METS"));
            }
        }
        let near_the_top = objects.iter().filter(|object| object.original.iter().count() <= 2);
        for Object { path, .. } in near_the_top.filter(|object| is_read(&name_of(&object.path))) {
            let advice = "is kept as an object; descriptions are read only from metadata/";
            self.remarks.push(format!("{} {advice}", readable(path)));
        }
        let filled = HashSet::<&Path>::from_iter(
            objects.iter().flat_map(|one| one.path.ancestors().skip(1)),
        );
        for (subject, _) in self.of.iter().filter(|(_, said)| !said.rights.is_empty()) {
            if let Subject::Folder(path) = subject
                && !filled.contains(&**path)
            {
                self.remarks.push(format!("the rights on {} apply to no file", readable(path)));
            }
        }
        Ok(())
    }

    pub fn of_file(&self, place: usize) -> Option<&Description> {
        self.of.get(&Subject::File(place))
    }

    fn refuse_faults(&mut self, file: &Path) -> StepResult<()> {
        let what =
            format!("{} is faulty; mend it where env.path points, and retry", readable(file));
        tree::refuse(&what, &std::mem::take(&mut self.faults))
    }

    /// What `name` names. If that is nothing, it is a fault at `place`, such as `line 3`.
    fn subject(&mut self, place: &str, name: &str) -> Option<Subject> {
        self.paths.find(name).map_err(|fault| self.faults.push(format!("{place}: {fault}"))).ok()
    }

    fn about(&mut self, place: &str, name: &str) -> Option<&mut Description> {
        let subject = self.subject(place, name)?;
        Some(self.of.entry(subject).or_default())
    }

    /// The same, where a folder will not do.
    fn file(&mut self, place: &str, name: &str) -> Option<usize> {
        match self.subject(place, name)? {
            Subject::File(file) => Some(file),
            Subject::Folder(_) => {
                self.faults.push(format!("{place}: {name:.200} is a folder, and not a file"));
                None
            }
        }
    }

    fn about_file(&mut self, file: usize) -> &mut Description {
        self.of.entry(Subject::File(file)).or_default()
    }

    fn note_copy(&mut self, copy: usize, purpose: &str, original: usize) {
        if let Some((_, earlier)) =
            self.about_file(copy).copy_of.replace((purpose.into(), original))
        {
            self.about_file(earlier).copies.retain(|place| *place != copy);
        }
        self.about_file(original).copies.push(copy);
    }
}
