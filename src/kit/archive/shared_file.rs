use std::{
    fs::File,
    io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    sync::Arc,
};

/// One open file, with a position for each clone.
pub(super) struct SharedFile(BufReader<Cursor>);

#[derive(Clone)]
struct Cursor {
    file: Arc<File>,
    length: u64,
    position: u64,
}

impl SharedFile {
    pub fn new(file: Arc<File>, length: u64) -> Self {
        Self(BufReader::new(Cursor { file, length, position: 0 }))
    }
}

impl Clone for SharedFile {
    fn clone(&self) -> Self {
        Self::new(self.0.get_ref().file.clone(), self.0.get_ref().length)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.0.stream_position()
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = if self.position < self.length {
            self.file.read_at(buffer, self.position)?
        } else {
            0
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
