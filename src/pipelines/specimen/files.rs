//! The three outputs as JSON Lines, where there is no broker.

use std::{
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use super::settings::Output;

/// JSON has line breaks only where a space would do.
pub(super) fn line(json: &str) -> Vec<u8> {
    (json.trim().replace(['\r', '\n'], " ") + "\n").into_bytes()
}

pub(super) fn append(folder: &Path, output: Output, lines: &[Vec<u8>]) -> io::Result<()> {
    let name = match output {
        Output::Specimens => "specimens.jsonl",
        Output::Media => "media.jsonl",
        Output::Mas => "mas.jsonl",
    };
    fs_err::create_dir_all(folder)?;
    let mut file = fs_err::OpenOptions::new().read(true).append(true).create(true).open(folder.join(name))?;
    file.set_len(whole_lines_end(file.file())?)?;
    file.write_all(&lines.concat())?;
    file.sync_data()?;
    fs_err::File::open(folder)?.sync_all()
}

/// A crash or a full disk may have left half a line, whose event is about to be written again.
fn whole_lines_end(file: &std::fs::File) -> io::Result<u64> {
    let (mut end, mut block) = (file.metadata()?.len(), [0; 4096]);
    while end > 0 {
        let block = &mut block[..end.min(4096) as usize];
        end -= block.len() as u64;
        file.read_exact_at(block, end)?;
        if let Some(newline) = block.iter().rposition(|byte| *byte == b'\n') {
            return Ok(end + newline as u64 + 1);
        }
    }
    Ok(0)
}
