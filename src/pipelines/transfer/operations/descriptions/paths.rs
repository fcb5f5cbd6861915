//! From a path as a depositor wrote it to the file or folder that it means.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use stepwell::StepResult;

use crate::pipelines::transfer::{
    formats::{layout::RENAMED_LOG, names, tree},
    operations::{
        findings::Findings, inventory::Object, renames::Renames, spellings::Spellings,
        workspace::Workspace,
    },
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    /// By its path now. `objects` stands for the whole transfer.
    Folder(PathBuf),
    /// By its place in the inventory.
    File(usize),
}

pub(crate) struct Paths {
    /// By the [`loose`] form of the path that each came with, and then with that path as it was.
    known: HashMap<String, Vec<(String, Subject)>>,
    /// In a package that comes in again, the names that its first ingest changed.
    renamed_before: HashMap<String, String>,
    is_bag: bool,
}

/// A table's cells are trimmed, so they cannot tell these apart.
fn trimmed(path: &str) -> String {
    Vec::from_iter(path.split('/').map(str::trim)).join("/")
}

fn loose(path: &str) -> String {
    names::comparable(trimmed(path)).to_lowercase()
}

impl Paths {
    pub fn new(
        work: &Workspace,
        findings: &Findings,
        objects: &[Object],
        folders: &[PathBuf],
    ) -> StepResult<Self> {
        let spellings = Spellings::load(work)?;
        let original_of = Renames::finished(work)?.reversed();
        let as_it_came = |path: &Path| names::readable(spellings.original(&original_of(path)));

        let earlier_log = work.content().join(names::numbered(RENAMED_LOG, 1));
        let has_log = findings.is_own_package && earlier_log.is_file();
        let log = if has_log { tree::text(&earlier_log)? } else { String::new() };
        let changes = log.lines().filter_map(|line| line.split_once('\t'));
        let renamed_before =
            changes.map(|(from, to)| (names::comparable(from), to.into())).collect();
        let paths = Self::of(objects, folders, as_it_came);
        Ok(Self { renamed_before, is_bag: findings.is_bag, ..paths })
    }

    /// For a transfer that is no bag.
    pub fn of(
        objects: &[Object],
        folders: &[PathBuf],
        as_it_came: impl Fn(&Path) -> String,
    ) -> Self {
        let files =
            objects.iter().enumerate().map(|(place, object)| (&object.path, Subject::File(place)));
        let folders = folders.iter().map(|path| (path, Subject::Folder(path.clone())));
        let mut known: HashMap<_, Vec<_>> = HashMap::new();
        for (path, subject) in files.chain(folders) {
            let original = as_it_came(path);
            let alike = known.entry(loose(&original)).or_insert_with(|| Vec::with_capacity(1));
            alike.push((original, subject));
        }
        Self { known, renamed_before: HashMap::new(), is_bag: false }
    }

    fn after_first_ingest(&self, path: &str) -> PathBuf {
        let path = Path::new(path);
        let changed = |above: &Path| {
            let to = self.renamed_before.get(&names::comparable(above))?;
            Some(tree::below(to.as_ref(), path.strip_prefix(above).ok()?))
        };
        path.ancestors().find_map(changed).unwrap_or_else(|| path.into())
    }

    /// The path may lack `objects/`, start with a bag's `data/`, or have backslashes. Its letter
    /// case and Unicode form count only where they tell two files apart.
    pub fn find(&self, written: &str) -> Result<Subject, String> {
        let found = self.first_fit(written)?;
        let Some(in_payload) = written.trim().strip_prefix("data/").filter(|_| self.is_bag) else {
            return Ok(found);
        };
        match self.first_fit(&format!("objects/{in_payload}")) {
            Ok(other) if other != found => Err(format!(
                "{written:.200} may mean objects/{in_payload:.200} or objects/{written:.200}; \
                 write one of those"
            )),
            _ => Ok(found),
        }
    }

    fn first_fit(&self, written: &str) -> Result<Subject, String> {
        let mut candidates = Vec::new();
        let tidied = Some(written.trim().replace('\\', "/")).filter(|tidied| tidied != written);
        for path in [written].into_iter().chain(tidied.as_deref()) {
            let path = path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>();
            let path = path.join("/");
            let in_payload = path.strip_prefix("data/").or((path == "data").then_some(""));
            for path in [Some(&*path), in_payload].into_iter().flatten() {
                for path in [path, format!("objects/{path}").trim_end_matches('/')] {
                    candidates.push(names::readable(self.after_first_ingest(path)));
                }
            }
        }
        let fitting = |form: fn(&str) -> String| {
            let fits = |path: &String| {
                let alike = self.known.get(&loose(path))?.iter();
                let fitting = Vec::from_iter(alike.filter(|(known, _)| form(known) == form(path)));
                Some(fitting).filter(|fitting| !fitting.is_empty())
            };
            candidates.iter().find_map(fits)
        };
        let forms: [fn(&str) -> String; 3] =
            [trimmed, |path| names::comparable(trimmed(path)), loose];
        match forms.into_iter().find_map(fitting).as_deref() {
            Some([(_, subject)]) => Ok(subject.clone()),
            Some(_) => Err(format!(
                "{written:.200} fits several files that differ in letter case or spaces; rename one"
            )),
            None => Err(format!("it names {written:.200}, which is missing from the objects")),
        }
    }
}
