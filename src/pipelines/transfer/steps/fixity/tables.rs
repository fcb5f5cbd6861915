//! Lists with columns or labels: those of hashdeep, DROID, Siegfried, PowerShell and spreadsheet
//! programs.

use super::{
    lines,
    parsed::{Label, Parsed, Unread, algorithm_of, has_checksum},
};

const SEPARATORS: [u8; 4] = *b"\t,;|";
const HEADING_WITHIN_LINES: usize = 10;
/// hashdeep starts its heading so, and quotes nothing: its last column may hold commas.
const HASHDEEP: &[u8] = b"%%%% ";

fn cells(line: &[u8], separator: u8) -> Vec<Vec<u8>> {
    // Making a CSV reader takes far longer than reading a line.
    if !line.contains(&b'"') {
        return line
            .split(|byte| *byte == separator)
            .map(|cell| cell.trim_ascii().into())
            .collect();
    }
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(line);
    let row = reader.byte_records().flatten().next().unwrap_or_default();
    row.iter().map(|cell| cell.trim_ascii().into()).collect()
}

fn has_name_and_checksum(labels: &[Label]) -> bool {
    labels.contains(&Label::Checksum) && labels.iter().any(|label| matches!(label, Label::Name(_)))
}

/// `None` unless a heading has a column of names and one of checksums.
pub(super) fn parse_columns(text: &[u8]) -> Option<Parsed> {
    let as_heading = |(number, line): (usize, &[u8])| {
        SEPARATORS.into_iter().find_map(|separator| {
            let labels: Vec<_> =
                cells(line, separator).iter().map(|cell| Label::of(cell)).collect();
            has_name_and_checksum(&labels).then_some((
                number,
                separator,
                labels,
                line.starts_with(HASHDEEP),
            ))
        })
    };
    let (heading, separator, labels, is_hashdeep) =
        lines::numbered(text).take(HEADING_WITHIN_LINES).find_map(as_heading)?;
    let mut parsed = Parsed::default();
    let mut add = |number: usize, row: Vec<&[u8]>| {
        let fields: Vec<_> = labels.iter().copied().zip(row.iter().copied()).collect();
        // A row that is short of a cell, or that an open quote has swallowed, must not pass unseen.
        let is_short = !has_name_and_checksum(&labels[..fields.len()]);
        let is_swallowed = |cell: &&[u8]| cell.contains(&b'\n') && has_checksum(cell);
        if (is_short && row.iter().any(|cell| has_checksum(cell))) || row.iter().any(is_swallowed) {
            parsed.unread.push(Unread { number, has_checksum: true });
        } else {
            parsed.add_record(number, &fields);
        }
    };
    if is_hashdeep {
        for (number, line) in lines::meaningful(text) {
            add(number, line.splitn(labels.len(), |byte| *byte == separator).collect());
        }
    } else {
        let rows: Vec<_> = lines::numbered(text).skip(heading).map(|(_, line)| line).collect();
        let rows = rows.join(&b'\n');
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(&rows[..]);
        for row in reader.byte_records().flatten() {
            let number = heading + row.position().map_or(0, |position| position.line() as usize);
            add(number, row.iter().map(<[u8]>::trim_ascii).collect());
        }
    }
    // A comment can read like a heading.
    (!parsed.entries.is_empty()).then_some(parsed)
}

/// `None` unless it has blocks of `Label : value` lines, each about one file.
pub(super) fn parse_blocks(text: &[u8]) -> Option<Parsed> {
    let mut parsed = Parsed::default();
    let mut block: Vec<(Label, &[u8])> = Vec::new();
    let mut start = 1;
    for (number, line) in lines::numbered(text) {
        let colon = line.iter().position(|byte| *byte == b':');
        let field = colon
            .map(|colon| (Label::of(&line[..colon]), unquoted(line[colon + 1..].trim_ascii())));
        let is_next_file = |(label, _): (Label, _)| {
            matches!(label, Label::Name(_)) && block.iter().any(|(seen, _)| *seen == label)
        };
        if field.is_none_or(is_next_file) {
            parsed.add_record(start, &std::mem::take(&mut block));
            start = number + usize::from(field.is_none());
        }
        block.extend(field);
    }
    parsed.add_record(start, &block);
    (!parsed.entries.is_empty()).then_some(parsed)
}

fn unquoted(value: &[u8]) -> &[u8] {
    match value {
        [b'\'', inside @ .., b'\''] | [b'"', inside @ .., b'"'] => inside,
        _ => value,
    }
}

/// The labels on the first line, if that is the heading of a table.
pub(super) fn heading(text: &[u8]) -> Option<Vec<Label>> {
    let mut lines = lines::meaningful(text).map(|(_, line)| line);
    let (first, second) = lines.next().filter(|first| !has_checksum(first)).zip(lines.next())?;
    SEPARATORS.into_iter().find_map(|separator| {
        let labels: Vec<_> = cells(first, separator).iter().map(|cell| Label::of(cell)).collect();
        (labels.len() > 1 && labels.len() == cells(second, separator).len()).then_some(labels)
    })
}

/// Adds a row of a table with no known heading. Its name is the cell that is most like a path.
pub(super) fn add_unlabelled(parsed: &mut Parsed, line: &[u8]) -> bool {
    SEPARATORS.into_iter().any(|separator| {
        let (checksums, others): (Vec<_>, Vec<_>) =
            cells(line, separator).into_iter().partition(|cell| algorithm_of(cell).is_some());
        let likeness = |cell: &&Vec<u8>| {
            let ending = cell.rsplit(|byte| *byte == b'.').next().filter(|_| cell.contains(&b'.'));
            let has_ending = ending.is_some_and(|ending| {
                ending.len() < 6 && ending.first().is_some_and(u8::is_ascii_alphabetic)
            });
            (has_ending, cell.iter().any(u8::is_ascii_alphabetic), cell.len())
        };
        let Some(name) = others.iter().max_by_key(likeness) else { return false };
        let is_entry =
            !checksums.is_empty() && checksums.iter().all(|checksum| parsed.add(checksum, name));
        // A list has little to say beside a name. In a wider table, the digits may be a commit or a
        // key.
        let words = others.iter().filter(|cell| cell.iter().any(u8::is_ascii_alphabetic)).count();
        parsed.is_unlabelled |= is_entry && words > 2;
        is_entry
    })
}
