//! Files with holes in a PAX archive, in the three forms of GNU tar. macOS writes the last of them.
//! The tar crate knows only the older GNU entry.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read},
};

use tar::Entry;

use super::{ENTRIES_MAX, refused_entry, tarball::BLOCK_BYTES};

/// The digits of any `u64`, and a line break.
const LINE_BYTES_MAX: u64 = 21;

/// What an entry's extended fields say of its holes.
#[derive(Default)]
pub(super) struct Sparse {
    /// The entry's own name is then a made-up one.
    pub name: Option<Vec<u8>>,
    /// With the holes.
    pub size: u64,
    /// The offset and then the length of each piece that is stored.
    map: Vec<u64>,
    has_map_in_content: bool,
}

fn damaged(name: &[u8]) -> io::Error {
    refused_entry(name, "its map of holes is damaged, or in a form that is not known")
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok()
}

impl Sparse {
    /// `None` for an ordinary entry.
    pub fn of(entry: &mut Entry<impl Read>) -> io::Result<Option<Self>> {
        let name = entry.path_bytes().into_owned();
        let number = |text: &[u8]| number(text).ok_or_else(|| damaged(&name));
        let mut found: Option<Self> = None;
        for field in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let Some(key) = field.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let sparse = found.get_or_insert_default();
            match (key, field.value_bytes()) {
                (b"name", name) => sparse.name = Some(name.into()),
                (b"size" | b"realsize", size) => sparse.size = number(size)?,
                (b"offset" | b"numbytes" | b"map", numbers) => {
                    for text in numbers.split(|byte| *byte == b',') {
                        sparse.map.push(number(text)?);
                    }
                }
                (b"major", b"1") => sparse.has_map_in_content = true,
                (b"major", b"0") | (b"minor" | b"numblocks", _) => {}
                _ => return Err(damaged(&name)),
            }
        }
        Ok(found)
    }

    /// The file's content, with zeros in its holes.
    pub fn filled<'a>(
        self,
        entry: &'a mut Entry<impl Read>,
        name: &[u8],
    ) -> io::Result<impl Read + 'a> {
        let size = entry.size();
        let mut stored = BufReader::new(entry).take(size);
        let map = if self.has_map_in_content { leading_map(&mut stored, name)? } else { self.map };
        let runs = runs(&map, self.size, stored.limit()).ok_or_else(|| damaged(name))?;
        Ok(Filled { stored, runs })
    }
}

/// A count of pieces and two numbers for each, one on a line, padded to whole blocks.
fn leading_map(stored: &mut impl BufRead, name: &[u8]) -> io::Result<Vec<u64>> {
    let mut taken = 0;
    let mut next = || {
        let mut line = Vec::new();
        taken += stored.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut line)? as u64;
        line.strip_suffix(b"\n").and_then(number).ok_or_else(|| damaged(name))
    };
    let pieces = next()?;
    if pieces > ENTRIES_MAX as u64 {
        return Err(refused_entry(
            name,
            &format!("it has more than {ENTRIES_MAX} holes, which is the limit"),
        ));
    }
    let map = (0..2 * pieces).map(|_| next()).collect::<io::Result<_>>()?;
    io::copy(&mut stored.take(taken.next_multiple_of(BLOCK_BYTES) - taken), &mut io::sink())?;
    Ok(map)
}

struct Run {
    is_hole: bool,
    bytes: u64,
}

/// `None` unless the pieces are in order, lie inside the file, and add up to all that is stored.
fn runs(map: &[u64], size: u64, stored_bytes: u64) -> Option<VecDeque<Run>> {
    let (pieces, []) = map.as_chunks() else { return None };
    let mut runs = VecDeque::new();
    let mut end = 0;
    let mut left = stored_bytes;
    for &[offset, bytes] in pieces {
        runs.push_back(Run { is_hole: true, bytes: offset.checked_sub(end)? });
        runs.push_back(Run { is_hole: false, bytes });
        end = offset.checked_add(bytes)?;
        left = left.checked_sub(bytes)?;
    }
    runs.push_back(Run { is_hole: true, bytes: size.checked_sub(end)? });
    runs.retain(|run| run.bytes > 0);
    (left == 0).then_some(runs)
}

struct Filled<R> {
    stored: R,
    runs: VecDeque<Run>,
}

impl<R: Read> Read for Filled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(run) = self.runs.front_mut() else { return Ok(0) };
        let source: &mut dyn Read = if run.is_hole { &mut io::repeat(0) } else { &mut self.stored };
        let count = source.take(run.bytes).read(buffer)?;
        run.bytes -= count as u64;
        if run.bytes == 0 {
            self.runs.pop_front();
        }
        Ok(count)
    }
}
