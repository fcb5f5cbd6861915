//! The parsers that `ops/fuzz` tries. Each says whether it could read its input, and panics if what it
//! read breaks a rule.

use std::{
    io::{Seek, Write},
    panic,
    path::Path,
    sync::LazyLock,
};

use tempfile::{NamedTempFile, TempDir};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    CancellationToken, Settings,
    engine::{intake::rows, step::general},
    kit::{archive, sheet::Sheet},
    pipelines::{dossier, specimen, transfer, work, zenodo},
};

/// Starts a line that names a file of a zip.
const MARK: &[u8] = b"=== ";

/// Gives `bytes` to the parser that `PARSER` names.
pub fn feed(bytes: &[u8]) {
    static PARSER: LazyLock<fn(&[u8]) -> bool> = LazyLock::new(|| {
        pass_over_caught_panics();
        let name = std::env::var("PARSER").unwrap_or_default();
        parser(&name).expect("set PARSER to the name of a folder in fuzz/seeds")
    });
    PARSER(bytes);
}

/// The fuzzer's hook ends the run at any panic. Those of calamine are reported as damage.
fn pass_over_caught_panics() {
    let end_the_run = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("/calamine-")) {
            end_the_run(panic);
        }
    }));
}

/// By the name of its folder in `fuzz/seeds`.
fn parser(name: &str) -> Option<fn(&[u8]) -> bool> {
    Some(match name {
        "answer" => |bytes| general::fuzzing::answer(&text(bytes)),
        "archive" => |bytes| unpack(saved(bytes).path()),
        "bag" => |bytes| work::fuzzing::bag(saved(bytes).path()),
        "checksums" => transfer::fuzzing::checksum_list,
        "descriptions" => |bytes| transfer::fuzzing::descriptions(folder(bytes).path()).is_ok(),
        "document" => |bytes| dossier::fuzzing::document(saved(bytes).path(), bytes),
        "event" => specimen::fuzzing::event,
        "export" => |bytes| transfer::fuzzing::export(folder(bytes).path()),
        "inventory" => |bytes| dossier::fuzzing::inventory(saved(bytes).into_file()),
        "machine" => |bytes| general::fuzzing::machine(&text(bytes)),
        "query" => |bytes| zenodo::fuzzing::query(&text(bytes)),
        "rows" => rows::fuzz,
        "search" => |bytes| dossier::fuzzing::search(&text(bytes)),
        "settings" => |bytes| Settings::parse(Path::new("stepwell.toml"), &text(bytes), []).is_ok(),
        "sheet" => |bytes| sheet(saved(bytes)),
        "works" => |bytes| work::fuzzing::sheet(saved(bytes).path()),
        _ => return None,
    })
}

fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Input that starts with [`MARK`] is zipped, since a fuzzer cannot keep a zip's checksums right.
fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    if bytes.starts_with(MARK) {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let mut zip = ZipWriter::new(&mut file);
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            // A name that comes twice is refused, and its lines go to the file before.
            let _ = match line.strip_prefix(MARK) {
                Some(name) => zip.start_file(text(name).trim_end(), options),
                None => zip.write_all(line).map_err(Into::into),
            };
        }
        let _ = zip.finish();
    } else {
        file.write_all(bytes).unwrap();
    }
    file.rewind().unwrap();
    file
}

/// With the files that `bytes` marks.
fn folder(bytes: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    if let Ok(zip) = archive::Archive::open(saved(bytes).path()) {
        let _ = zip.unpack(folder.path(), &CancellationToken::new());
    }
    folder
}

fn sheet(file: NamedTempFile) -> bool {
    let sheets = Sheet::read_all(file.into_file(), Default::default(), 1000, |text| text == "id");
    for sheet in sheets.iter().flatten() {
        assert!(sheet.rows.is_sorted_by(|one, next| one.number < next.number));
    }
    sheets.is_ok()
}

fn unpack(path: &Path) -> bool {
    let around = tempfile::tempdir().unwrap();
    let folder = around.path().join("inside");
    std::fs::create_dir(&folder).unwrap();
    let cancel = CancellationToken::new();
    let unpacked = match archive::Archive::open(path) {
        Ok(zip) => zip.unpack(&folder, &cancel),
        Err(_) => archive::unpack_tarball(path, &folder, None, &cancel).map(drop),
    };
    assert_eq!(std::fs::read_dir(&around).unwrap().count(), 1, "it wrote outside its folder");
    for entry in walkdir::WalkDir::new(&folder).into_iter().flatten() {
        assert!(entry.file_type().is_file() || entry.file_type().is_dir());
    }
    unpacked.is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A seed that is refused would lead the fuzzer nowhere.
    #[test]
    fn each_parser_reads_its_seeds() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
        for seed in walkdir::WalkDir::new(seeds).min_depth(2) {
            let seed = seed.unwrap().into_path();
            let folder = seed.parent().and_then(Path::file_name).unwrap();
            let read = parser(folder.to_str().unwrap()).unwrap();
            assert!(read(&std::fs::read(&seed).unwrap()), "{} was refused", seed.display());
        }
    }
}
