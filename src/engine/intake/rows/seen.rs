//! Finds the keys that one file gives twice, in the same memory however long the file is.
//!
//! It is a hash table whose buckets are in memory and whose entries go to a temporary file. Each
//! bucket has a small Bloom filter, so that a new key seldom costs a read. Only hashes are kept.

use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    os::unix::fs::FileExt,
};

const BUCKETS: usize = 1 << 18;
const ENTRY_BYTES: usize = 32;
const UNWRITTEN_BYTES_MAX: usize = 1 << 20;

/// The row in which a key first came.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Mention {
    pub line: i64,
    /// A hash of its other values.
    pub content: u64,
}

struct Entry {
    /// Independent of the hash that chose the bucket, so that two keys must agree in both.
    key_hash: u64,
    mention: Mention,
    /// The number of the entry before it in its bucket. They count from 1.
    earlier: u64,
}

impl Entry {
    fn to_bytes(&self) -> [[u8; 8]; 4] {
        let Mention { line, content } = self.mention;
        [self.key_hash, line as u64, content, self.earlier].map(u64::to_ne_bytes)
    }

    fn from_bytes(bytes: [[u8; 8]; 4]) -> Self {
        let [key_hash, line, content, earlier] = bytes.map(u64::from_ne_bytes);
        Self { key_hash, mention: Mention { line: line as i64, content }, earlier }
    }
}

pub(super) struct SeenKeys {
    hashers: [RandomState; 2],
    /// For each bucket, its filter and the number of its latest entry.
    buckets: Vec<[u64; 2]>,
    file: Option<File>,
    written_bytes: u64,
    unwritten: Vec<u8>,
}

impl SeenKeys {
    pub fn new() -> Self {
        Self {
            hashers: Default::default(),
            buckets: vec![[0; 2]; BUCKETS],
            file: None,
            written_bytes: 0,
            unwritten: Vec::new(),
        }
    }

    /// Returns the first mention of `key`, unless this is it.
    pub fn note(&mut self, key: &str, mention: Mention) -> io::Result<Option<Mention>> {
        let [place, key_hash] = self.hashers.each_ref().map(|hasher| hasher.hash_one(key));
        let bucket = place as usize % BUCKETS;
        let bits = [40, 46, 52, 58].iter().fold(0, |bits, shift| bits | 1 << (place >> shift & 63));
        let [filter, latest] = self.buckets[bucket];
        let mut candidate = if filter & bits == bits { latest } else { 0 };
        while candidate != 0 {
            let entry = self.read(candidate)?;
            if entry.key_hash == key_hash {
                return Ok(Some(entry.mention));
            }
            candidate = entry.earlier;
        }
        let number = self.append(&Entry { key_hash, mention, earlier: latest })?;
        self.buckets[bucket] = [filter | bits, number];
        Ok(None)
    }

    fn read(&self, number: u64) -> io::Result<Entry> {
        let offset = (number - 1) * ENTRY_BYTES as u64;
        let mut words = [[0; 8]; 4];
        let bytes = words.as_flattened_mut();
        match &self.file {
            Some(file) if offset < self.written_bytes => file.read_exact_at(bytes, offset)?,
            _ => {
                let start = (offset - self.written_bytes) as usize;
                bytes.copy_from_slice(&self.unwritten[start..start + ENTRY_BYTES]);
            }
        }
        Ok(Entry::from_bytes(words))
    }

    /// Returns the entry's number.
    fn append(&mut self, entry: &Entry) -> io::Result<u64> {
        if self.unwritten.len() >= UNWRITTEN_BYTES_MAX {
            let file = match &mut self.file {
                Some(file) => file,
                None => self.file.insert(tempfile::tempfile()?),
            };
            file.write_all(&self.unwritten)?;
            self.written_bytes += self.unwritten.len() as u64;
            self.unwritten.clear();
        }
        self.unwritten.extend(entry.to_bytes().as_flattened());
        Ok((self.written_bytes + self.unwritten.len() as u64) / ENTRY_BYTES as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_is_found_again_in_memory_and_in_the_file() {
        let mut seen = SeenKeys::new();
        let mention = |line| Mention { line, content: line as u64 * 7 };
        for line in 0..100_000 {
            assert_eq!(seen.note(&line.to_string(), mention(line)).unwrap(), None);
        }
        assert!(seen.file.is_some());
        for line in 0..100_000 {
            assert_eq!(seen.note(&line.to_string(), mention(0)).unwrap(), Some(mention(line)));
        }
    }
}
