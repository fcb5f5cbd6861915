use std::{
    fs::File,
    io::{self, Read, Seek},
};

use sevenz_rust2::{ArchiveEntry, ArchiveReader, Error, Password};

use super::{ENTRIES_MAX, NAME_BYTES_MAX, refuse_bomb, refused};

const DICTIONARY_KB_MAX: usize = 1 << 20;
/// Unix modes sit in the upper half of the attributes.
const FILE_TYPE: u32 = 0o170_000 << 16;
const LINK: u32 = 0o120_000 << 16;

fn damaged(error: Error) -> io::Error {
    refused(format!(
        "it cannot be read as a 7z file; it may be damaged, or have a password: {error}"
    ))
}

/// Lends the name, size and a reader of each plain file in a 7z archive, under the limits of a zip
/// file. Errors of the kind `InvalidData` mean that the archive itself is at fault.
pub fn read_7z(
    mut file: File,
    mut each: impl FnMut(&str, u64, &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    let length = file.metadata()?.len();
    file.rewind()?;
    let mut reader =
        ArchiveReader::new_with_memory_limit(file, Password::empty(), DICTIONARY_KB_MAX)
            .map_err(damaged)?;
    reader.set_thread_count(1);
    let entries = &reader.archive().files;
    if entries.len() > ENTRIES_MAX || entries.iter().any(|entry| entry.name.len() > NAME_BYTES_MAX)
    {
        return Err(refused(format!(
            "it has more than {ENTRIES_MAX} entries, or a name of over {NAME_BYTES_MAX} bytes"
        )));
    }
    refuse_bomb(length, entries.iter().map(|entry| u128::from(entry.size)).sum())?;
    let mut outcome = Ok(());
    let lend = |entry: &ArchiveEntry, bytes: &mut dyn Read| {
        if outcome.is_ok() && !entry.is_directory && entry.windows_attributes & FILE_TYPE != LINK {
            outcome = each(&entry.name.replace('\\', "/"), entry.size, &mut Checked(bytes));
        }
        Ok(outcome.is_ok())
    };
    let walked = reader.for_each_entries(lend);
    outcome.and(walked.map_err(damaged))
}

struct Checked<'a>(&'a mut dyn Read);

impl Read for Checked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => refused(format!("the 7z file is damaged: {error}")),
        })
    }
}
