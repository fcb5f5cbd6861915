//! What each column of a sheet is, by Bulkrax's names.

use std::collections::{BTreeMap, HashSet};

use stepwell::kit::sheet::{Sheet, column_name};

use crate::pipelines::work::formats::rules::{STOCK_FIELDS, field_name};

/// The first that has a value is the pid.
pub(super) const IDS: [&str; 4] = ["source_identifier", "pid", "key", "id"];
const HEADING_BYTES_MAX: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Id,
    Model,
    File,
    AdminSet,
    Parents,
    Children,
    Collections,
    Visibility,
    Release,
    DuringEmbargo,
    AfterEmbargo,
    Lease,
    Delete,
    /// Part of the description.
    Field,
}

impl Role {
    fn of(name: &str) -> Self {
        match name {
            _ if IDS.contains(&name) => Self::Id,
            "model" | "work_type" => Self::Model,
            "file" | "files" => Self::File,
            "admin_set_id" => Self::AdminSet,
            "parents" | "parent" => Self::Parents,
            "children" => Self::Children,
            "collection" | "collections" => Self::Collections,
            "visibility" => Self::Visibility,
            "visibility_after_embargo" => Self::AfterEmbargo,
            "embargo_release_date" => Self::Release,
            "visibility_during_embargo" => Self::DuringEmbargo,
            "lease_expiration_date" | "visibility_during_lease" | "visibility_after_lease" => {
                Self::Lease
            }
            "delete" => Self::Delete,
            _ => Self::Field,
        }
    }

    pub fn decides_access(self) -> bool {
        matches!(
            self,
            Self::Visibility | Self::AfterEmbargo | Self::Release | Self::Lease | Self::Delete
        )
    }
}

pub(super) struct Column {
    pub position: u32,
    pub name: String,
    pub role: Role,
    pub is_hidden: bool,
    /// Its field has numbered columns, so a cell is one value whatever it holds.
    is_whole: bool,
}

/// Whether it shows a row to be the header.
pub(super) fn is_heading(text: &str) -> bool {
    text.len() <= HEADING_BYTES_MAX && {
        let (name, _) = field_name(text);
        Role::of(&name) != Role::Field || STOCK_FIELDS.contains(&name.as_str())
    }
}

/// In the order of their names and numbers, so that moving a column changes no work.
pub(super) fn of(sheet: &Sheet) -> Vec<Column> {
    let mut sorted = BTreeMap::new();
    let mut numbered = HashSet::new();
    for (position, heading) in &sheet.headings {
        let named = heading.parts.last().map(|text| field_name(text));
        let (name, number) = named
            .filter(|(name, _)| !name.is_empty())
            .unwrap_or_else(|| (format!("column {}", column_name(*position)), None));
        numbered.extend(number.map(|_| name.clone()));
        let rank = IDS.iter().position(|id| *id == name);
        sorted.insert((rank, name.clone(), number, *position), name);
    }
    let column = |((.., position), name): ((_, _, _, u32), String)| Column {
        position,
        role: Role::of(&name),
        is_hidden: sheet.headings.get(&position).is_some_and(|heading| heading.is_hidden),
        is_whole: numbered.contains(&name),
        name,
    };
    sorted.into_iter().map(column).collect()
}

impl Column {
    pub fn values<'a>(&self, cell: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let separators: &[char] = match self.role {
            _ if self.is_whole => &[],
            // Bulkrax always cuts this column at both.
            Role::File => &['|', ';'],
            Role::Field | Role::Parents | Role::Children | Role::Collections => &['|'],
            _ => &[],
        };
        cell.split(separators).map(str::trim).filter(|value| !value.is_empty())
    }
}
