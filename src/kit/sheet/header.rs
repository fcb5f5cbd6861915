//! Finds a sheet's header, which may have several rows, and the table below it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Doubt, Heading, Note, Row, Sheet, grid::Grid};
use crate::engine::csv::HEADER_WITHIN_ROWS;

/// On either side of its main row.
const FURTHER_ROWS_MAX: usize = 2;

type IsHeading<'a> = &'a dyn Fn(&str) -> bool;

/// A merged cell counts once.
fn texts(row: &Row) -> BTreeSet<&str> {
    row.cells.values().collect()
}

fn known(row: &Row, is_heading: IsHeading) -> usize {
    texts(row).into_iter().filter(|text| is_heading(text)).count()
}

/// How many known headings the first of the best rows has, and its position.
pub(super) fn best(rows: &[Row], is_heading: IsHeading) -> Option<(usize, usize)> {
    let scores = rows
        .iter()
        .take(HEADER_WITHIN_ROWS)
        .enumerate()
        .map(|(position, row)| (known(row, is_heading), position));
    scores.rev().max_by_key(|(score, _)| *score).filter(|(score, _)| *score > 0)
}

/// Above the header, as against a title or a line such as `Date: 4 May`.
fn names_groups(row: &Row, main: &Row) -> bool {
    let is_title = texts(row).len() == 1 && row.cells.keys().next() <= main.cells.keys().next();
    let is_label = row.cells.values().next().is_some_and(|text| text.ends_with(':'));
    !is_title && !is_label
}

/// Below the header, as against the first row of values.
fn continues(row: &Row, main: &Row, is_heading: IsHeading) -> bool {
    let is_heading_from_above = |column| {
        row.cells
            .get(column)
            .is_some_and(|text| main.cells.get(column) == Some(text) && is_heading(text))
    };
    // Under a heading that has one column to itself stands a value, whatever that looks like.
    let is_under_own_heading = |column: &u32| {
        let Some(own) = main.cells.get(column).filter(|text| is_heading(text)) else {
            return false;
        };
        let next = column.saturating_add(1);
        let spreads =
            main.cells.get(&next).map_or(row.cells.contains_key(&next), |text| text == own);
        let is_spread_to =
            column.checked_sub(1).is_some_and(|left| main.cells.get(&left) == Some(own));
        !spreads && !is_spread_to && row.cells.get(column) != Some(own)
    };
    let headings =
        row.cells.iter().filter(|(column, text)| is_heading(text) && !is_under_own_heading(column));
    let headings = BTreeSet::from_iter(headings.map(|(_, text)| text));
    row.continued.iter().any(is_heading_from_above) || headings.len() * 2 > texts(row).len()
}

/// The positions of the header's first and last rows.
fn extent(rows: &[Row], main: usize, is_heading: IsHeading) -> (usize, usize) {
    let is_next_to_main = |position: &usize| {
        rows[*position].number.abs_diff(rows[main].number) as usize == position.abs_diff(main)
    };
    let above = (0..main).rev().take(FURTHER_ROWS_MAX).take_while(is_next_to_main);
    let below = (main + 1..rows.len()).take(FURTHER_ROWS_MAX).take_while(is_next_to_main);
    let first = above.take_while(|position| names_groups(&rows[*position], &rows[main])).last();
    let last =
        below.take_while(|position| continues(&rows[*position], &rows[main], is_heading)).last();
    (first.unwrap_or(main), last.unwrap_or(main))
}

fn is_same(one: &Row, other: &Row) -> bool {
    one.cells.keys().eq(other.cells.keys())
        && one
            .cells
            .values()
            .zip(other.cells.values())
            .all(|(one, other)| one.eq_ignore_ascii_case(other))
}

/// Whether it has most of the main row's headings. With very few, values could.
fn is_another_header(row: &Row, score: usize, is_heading: IsHeading) -> bool {
    let needed = (score * 2).div_ceil(3).max(4);
    row.cells.len() >= needed && known(row, is_heading) >= needed
}

/// A separator that ends every row shifts nothing.
fn mark_shifted(rows: &mut [Row], width: usize) {
    let usual = rows.iter().map(|row| row.width).min().unwrap_or(0).max(width);
    for row in rows.iter_mut().filter(|row| row.width > width) {
        row.is_shifted =
            row.width > usual || row.cells.keys().any(|column| *column as usize >= width);
    }
}

fn headings(header: &[Row], rows: &[Row]) -> BTreeMap<u32, Heading> {
    let mut headings: BTreeMap<u32, Heading> = BTreeMap::new();
    for (column, text) in header.iter().flat_map(|row| row.cells.iter()) {
        let parts = &mut headings.entry(*column).or_default().parts;
        parts.push(text.into());
        parts.dedup();
    }
    for row in rows.iter().filter(|row| !row.is_shifted) {
        for column in row.cells.keys().chain(row.doubts.keys()) {
            headings.entry(*column).or_default();
        }
    }
    headings
}

fn unreadable_headings(row: &Row) -> impl Iterator<Item = String> {
    let doubts = row.doubts.iter().filter(|(_, doubt)| !matches!(doubt, Doubt::MergedWith(_)));
    doubts.map(|(column, doubt)| format!("in the header, cell {} {doubt}", row.cell_name(*column)))
}

/// A row above the header, read as one line.
fn title(row: &Row) -> Note {
    let mut texts: Vec<&str> = row.cells.values().collect();
    texts.dedup();
    let first_column = row.cells.keys().next().copied().unwrap_or(0);
    let name = format!("the title in cell {}", row.cell_name(first_column));
    Note { name, comments_on: None, is_title: true, text: texts.join(" ") }
}

pub(super) fn table(grid: Grid, rows_max: usize, is_heading: IsHeading) -> Sheet {
    let is_cut_short = grid.is_full();
    let mut rows = grid.rows;
    rows.sort_unstable_by_key(|row| row.number);
    let mut sheet =
        Sheet { name: grid.name, is_hidden: grid.is_hidden, notes: grid.notes, ..Sheet::default() };
    let columns = |header: &[Row], rows: &[Row]| {
        let mut headings = headings(header, rows);
        for (column, heading) in &mut headings {
            heading.is_hidden =
                grid.layout.hidden_columns.iter().any(|columns| columns.contains(column));
        }
        headings
    };
    let Some((score, main)) = best(&rows, is_heading) else {
        return Sheet { headings: columns(&[], &rows), rows, ..sheet };
    };
    let (first, last) = extent(&rows, main, is_heading);
    let width = rows[first..=last].iter().map(|row| row.width).max().unwrap_or(0);
    let top = Vec::from_iter(rows.drain(..=last));
    sheet.rows = rows;
    let (above, header) = top.split_at(first);
    sheet.notes.extend(above.iter().map(title));
    // A long list may repeat its header on each printed page.
    sheet.rows.retain(|row| !header.iter().any(|line| is_same(row, line)));
    if is_cut_short || sheet.rows.len() > rows_max {
        sheet.faults.push(format!("it has more than {rows_max} rows, which is the limit"));
    } else if let Some(other) =
        above.iter().chain(&sheet.rows).find(|row| is_another_header(row, score, is_heading))
    {
        let numbers = [other.number.min(top[main].number), other.number.max(top[main].number)];
        sheet.faults.push(format!(
            "rows {} and {} are different headers; make it one table",
            numbers[0], numbers[1]
        ));
    }
    sheet.faults.extend(header.iter().flat_map(unreadable_headings));
    mark_shifted(&mut sheet.rows, width);
    sheet.headings = columns(header, &sheet.rows);
    sheet
}
