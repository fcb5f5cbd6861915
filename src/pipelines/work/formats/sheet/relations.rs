//! What the rows of a sheet say of each other, under `parents` and `children`.

use std::collections::{HashMap, HashSet};

use super::line::{Kind, Line};
use crate::pipelines::work::formats::{access_words::sounds_like_access, export::Row};

/// Gathered in a first pass over the rows, which are known by their place among them.
#[derive(Default)]
pub(super) struct Relations {
    /// Each row's kind and pid.
    rows: Vec<(Kind, String)>,
    by_id: HashMap<String, usize>,
    /// The rows that name this id among their parents.
    claimants: HashMap<String, Vec<usize>>,
    /// The collections that name this id among their children.
    holders: HashMap<String, Vec<usize>>,
    file_sets: HashMap<usize, Row>,
}

impl Relations {
    pub fn of(lines: impl ExactSizeIterator<Item = Line>) -> Self {
        let mut relations = Self::default();
        relations.rows.reserve_exact(lines.len());
        relations.by_id.reserve(lines.len());
        lines.for_each(|line| relations.add(line));
        relations
    }

    fn add(&mut self, line: Line) {
        let place = self.rows.len();
        self.rows.push((line.kind, line.ids.first().cloned().unwrap_or_default()));
        for (rank, id) in line.ids.into_iter().enumerate() {
            // One row's pid counts before another's further id.
            if rank == 0 || !self.by_id.contains_key(&id) {
                self.by_id.insert(id, place);
            }
        }
        for parent in line.parents {
            self.claimants.entry(parent).or_default().push(place);
        }
        match line.kind {
            Kind::Collection => {
                for child in line.children {
                    self.holders.entry(child).or_default().push(place);
                }
            }
            Kind::FileSet => {
                let mut row = line.row;
                let is_unread = |name: &String| {
                    name.ends_with("available")
                        || (sounds_like_access(name) && !name.starts_with("access_right"))
                };
                row.file_rights = row.rights().cloned().collect();
                let fields = std::mem::take(&mut row.fields);
                let unread = fields.into_iter().find(|(name, _)| is_unread(name));
                row.access_faults.extend(unread.map(|(name, _)| {
                    format!("its file's `{name}` may say who can see that; use `visibility` for it")
                }));
                self.file_sets.insert(place, row);
            }
            Kind::Work => {}
        }
    }

    /// The row of a work, with its members, its collections and the files of its file sets. Those
    /// are added to `attached`.
    pub fn complete(&self, line: Line, attached: &mut HashSet<usize>) -> Row {
        let Line { ids, parents, children, mut row, .. } = line;
        let naming_it = |index: &HashMap<String, Vec<usize>>| -> Vec<usize> {
            ids.iter().filter_map(|id| index.get(id)).flatten().copied().collect()
        };
        for parent in parents {
            match self.by_id.get(&parent).map(|place| &self.rows[*place]) {
                Some((Kind::Work, _)) => {}
                Some((Kind::Collection, pid)) => row.collections.push(pid.clone()),
                Some((Kind::FileSet, _)) => {
                    row.faults.push(("its parent is a file".into(), parent))
                }
                None => row.collections.push(parent),
            }
        }
        let holders = naming_it(&self.holders).into_iter();
        row.collections.extend(holders.map(|place| self.rows[place].1.clone()));

        let named = children.into_iter().map(|id| self.by_id.get(&id).copied().ok_or(id));
        let mut seen = HashSet::new();
        for child in named.chain(naming_it(&self.claimants).into_iter().map(Ok)) {
            match child {
                Err(elsewhere) => row.members.push(elsewhere),
                Ok(place) if !seen.insert(place) => {}
                Ok(place) => match (&self.rows[place], self.file_sets.get(&place)) {
                    ((_, pid), Some(file_set)) => {
                        attached.insert(place);
                        attach(&mut row, pid, file_set);
                    }
                    ((Kind::Work, pid), _) if pid.is_empty() => {
                        row.faults.push(("one of its children has no id".into(), String::new()));
                    }
                    ((Kind::Work, pid), _) => row.members.push(pid.clone()),
                    ((_, pid), _) => {
                        row.faults.push(("its child is a collection".into(), pid.clone()))
                    }
                },
            }
        }
        row
    }
}

/// A work's files are all as visible as the work is.
fn attach(work: &mut Row, id: &str, file_set: &Row) {
    if file_set.is_deleted {
        return;
    }
    let words =
        |row: &Row| HashSet::<_>::from_iter(row.access.iter().map(|word| word.to_lowercase()));
    let is_silent = file_set.access.is_empty() && file_set.release.is_none();
    if !is_silent && (words(file_set) != words(work) || file_set.release != work.release) {
        work.access_faults.push(format!(
            "its file set {id:.100?} has another visibility or embargo; make them agree, or make \
             the file a work of its own"
        ));
    }
    work.files.extend_from_slice(&file_set.files);
    work.file_rights.extend_from_slice(&file_set.file_rights);
    work.access_faults.extend_from_slice(&file_set.access_faults);
    work.faults.extend_from_slice(&file_set.faults);
}
