//! One row of a sheet, read by itself.

use stepwell::kit::sheet::{self, Doubt};

use super::columns::{Column, Role};
use crate::pipelines::work::formats::{
    access_words::is_closing, export::Row, marker, rules::model_key,
};

const EMBARGO: &str = "embargo";
/// What a spreadsheet program adds to a date.
const MIDNIGHT: [&str; 2] = [" 00:00:00", "T00:00:00"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Work,
    Collection,
    /// Bulkrax gives each file a row, with its work under `parents`.
    FileSet,
}

impl Kind {
    fn of(model: Option<&str>) -> Self {
        let name = model.and_then(|model| model.rsplit(':').next()).unwrap_or_default();
        match model_key(name).as_str() {
            "collection" | "collectionresource" | "pcdmcollection" => Self::Collection,
            "fileset" => Self::FileSet,
            _ => Self::Work,
        }
    }
}

pub(super) struct Line {
    pub kind: Kind,
    /// The first is the pid. Other rows may name it by any.
    pub ids: Vec<String>,
    pub parents: Vec<String>,
    pub children: Vec<String>,
    pub row: Row,
}

impl Line {
    /// A workbook has `typed_dates`, and CSV only text.
    pub fn read(cells: &sheet::Row, columns: &[Column], typed_dates: bool) -> Self {
        let mut line = Self {
            kind: Kind::Work,
            ids: Vec::new(),
            parents: Vec::new(),
            children: Vec::new(),
            row: Row::default(),
        };
        for column in columns {
            let cell = cells.cells.get(&column.position).unwrap_or_default();
            let day = MIDNIGHT.iter().find_map(|time| cell.strip_suffix(time));
            for value in column.values(day.filter(|_| typed_dates).unwrap_or(cell)) {
                line.take(column, value);
            }
            line.note_doubts(cells, column);
            if column.is_hidden
                && !cell.is_empty()
                && matches!(column.role, Role::Field | Role::File)
            {
                let cause =
                    format!("its `{}` is in a hidden column; show or delete that", column.name);
                line.row.faults.push((cause, String::new()));
            }
        }
        let row = &mut line.row;
        // Beside a visibility it is free text, unless it plainly says that fewer may see the work.
        let stands_alone = row.access.iter().all(|word| word.eq_ignore_ascii_case(EMBARGO));
        let counts = |(name, text): &&(String, String)| match name.as_str() {
            "access_right" | "access_rights" => stands_alone || is_closing(text),
            "rights" => is_closing(text),
            _ => false,
        };
        row.access.extend(row.fields.iter().filter(counts).map(|(_, text)| text.clone()));
        if cells.is_shifted {
            let fault = "it has more cells than the header; put quotes around a value that holds \
                the separator";
            row.access_faults.push(fault.into());
        }
        if cells.is_hidden {
            let cause = "its row is hidden; show it, as by clearing the filter, or delete it";
            row.faults.push((cause.into(), String::new()));
        }
        Self { kind: Kind::of(line.row.model.as_deref()), ..line }
    }

    fn take(&mut self, column: &Column, value: &str) {
        let row = &mut self.row;
        let name = &column.name;
        let mut set_once = |slot: &mut Option<String>| match slot.replace(value.into()) {
            Some(other) if other != value => row
                .access_faults
                .push(format!("`{name}` is both {other:.40?} and {value:.40?}; make them agree")),
            _ => {}
        };
        match column.role {
            _ if value.contains('\0') => {
                row.access_faults.push(format!("`{name}` holds a NUL character; remove it"));
            }
            Role::Model => set_once(&mut row.model),
            Role::AdminSet => set_once(&mut row.admin_set),
            Role::Release => set_once(&mut row.release),
            Role::Id => self.ids.push(value.into()),
            Role::Parents => self.parents.push(value.into()),
            Role::Children => self.children.push(value.into()),
            Role::Collections => row.collections.push(value.into()),
            Role::File => row.files.push(value.into()),
            Role::Visibility => row.access.push(value.into()),
            // Under an embargo a work is always restricted.
            Role::DuringEmbargo => row.access.push(EMBARGO.into()),
            Role::AfterEmbargo => row.access.extend([EMBARGO.into(), value.into()]),
            Role::Lease => row.access_faults.push(
                "it has a lease, after which the work must close again, and leases are not migrated"
                    .into(),
            ),
            Role::Delete => match value.to_lowercase().as_str() {
                "true" | "yes" | "1" => row.is_deleted = true,
                "false" | "no" | "0" => {}
                _ => row
                    .access_faults
                    .push(format!("`delete` is {value:.40?}, which is neither true nor false")),
            },
            // An export's marker is for the repository that it was made for.
            Role::Field if name == marker::FIELD && marker::is_marker(value) => {}
            Role::Field => row.fields.push((name.clone(), value.into())),
        }
    }

    fn note_doubts(&mut self, cells: &sheet::Row, column: &Column) {
        let doubt = cells.doubts.get(&column.position);
        let struck = cells.struck.contains(&column.position);
        let struck = struck.then(|| "is struck through; write what is meant in plain text".into());
        let Some(fault) = doubt.map(ToString::to_string).or(struck) else { return };
        let cause = format!("its `{}` {fault}", column.name);
        if column.role.decides_access() || doubt == Some(&Doubt::SwallowsRows) {
            self.row.access_faults.push(cause);
        } else {
            self.row.faults.push((cause, format!("cell {}", cells.cell_name(column.position))));
        }
    }
}
