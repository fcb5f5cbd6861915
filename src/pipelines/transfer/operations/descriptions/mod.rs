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
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use stepwell::StepResult;

use super::{inventory::Object, workspace::Workspace};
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
    /// Of the file that is being read.
    faults: Vec<String>,
}

type Reader = fn(&mut Descriptions, &Workspace, &Path) -> StepResult<()>;

const READERS: [(&str, Reader); 6] = [
    ("metadata.csv", fields::from_table),
    ("metadata.json", fields::from_json),
    ("identifiers.json", fields::identifiers),
    ("file_labels.csv", fields::labels),
    ("rights.csv", rights::read),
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
    /// It blocks.
    pub fn read(work: &Workspace, objects: &[Object], folders: &[PathBuf]) -> StepResult<Self> {
        let paths = Paths::new(work, objects, folders)?;
        let mut all = Self { of: BTreeMap::new(), paths, faults: Vec::new() };
        for (name, read) in READERS {
            if let Some(file) = file_named(&work.content(), name)? {
                read(&mut all, work, &file)?;
                all.refuse_faults(&file)?;
            }
        }
        copies::link(&mut all, work, objects)?;
        events::from_steps(&mut all, work)?;
        Ok(all)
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
