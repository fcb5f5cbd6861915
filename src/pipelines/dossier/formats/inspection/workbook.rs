//! The cells of an xlsx, xls or ods file, with each sheet on a page of its own.

use std::path::Path;

use anyhow::Result;
use stepwell::kit::{encoding::Encoding, sheet::Sheet};

use super::{Finding, Kind, Report, words::is_telling_cell};

/// As many as Excel has.
const ROWS_MAX: usize = 1 << 20;

/// Adds the text that shows to `report`, and a finding for each cell that is folded away.
pub(super) fn read(path: &Path, mut report: Report) -> Result<Report> {
    let file = fs_err::File::open(path)?.into_parts().0;
    for sheet in Sheet::read_all(file, Encoding::default(), ROWS_MAX, |_| false)? {
        let mut lines = Vec::new();
        for row in &sheet.rows {
            let mut shown = Vec::new();
            for (column, text) in row.cells.iter() {
                let how = if sheet.is_hidden {
                    "in a hidden sheet"
                } else if row.is_hidden {
                    "in a hidden row"
                } else if sheet.headings.get(column).is_some_and(|heading| heading.is_hidden) {
                    "in a hidden column"
                } else {
                    shown.push(text);
                    continue;
                };
                if is_telling_cell(text) {
                    let cell = format!("{}: {text}", row.cell_name(*column));
                    report.findings.push(Finding::new(Kind::HiddenText, how, &cell));
                }
            }
            // A merged cell's text is in each cell that it covers.
            shown.dedup();
            lines.extend((!shown.is_empty()).then(|| shown.join(" | ")));
        }
        if !lines.is_empty() {
            report.text += &format!("{}\n\n{}\u{C}", sheet.name, lines.join("\n"));
        }
    }
    Ok(report)
}
