//! Damaged forms of sound files must be read or refused, and never cause a panic. `ops/fuzz` goes
//! further.

use std::path::{Component, Path};

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use stepwell::{
    CancellationToken, Settings,
    kit::{bagit::Bag, sheet::Sheet, storage::Place},
    machine::Machine,
};

use crate::support::own_file;

const PIECES: [&str; 30] = [
    "",
    "\n",
    "\r",
    "\0",
    "\"",
    "'",
    "é",
    "\u{FEFF}",
    "𝄞",
    " ",
    "\t",
    ",",
    ";",
    ":",
    "=",
    ".",
    "/",
    "../",
    "%",
    "%0A",
    "*",
    "-",
    "[",
    "{",
    "}",
    "0",
    "-1",
    "99999999999999999999",
    "9223372036854775807",
    "${",
];
const MACHINE: &str = r#"name = "m"
finals = ["done", "no"]
keep = "30d"
[[step]]
name = "a"
run = ["./a", "{env.path}"]
retries = 3
backoff = "2s"
rate = "30/min"
concurrency = 4
renamed_from = "z"
[[step]]
name = "b"
approval = ["yes", "no"]
on = { no = "no" }
deadline = "14d"
[[step]]
name = "c"
sql = "SELECT :key, ':x', $$a$$ -- c"
[[step]]
name = "d"
http = { url = "https://example.org/{key}", headers = { A = "${B}" } }
[[schedule]]
cron = "*/5 1-3,7 * jan-mar mon"
timezone = "Europe/Amsterdam"
"#;
const SETTINGS: &str = "data_dir = 'd'\n[worker]\nconcurrency = 16\ngrace = '8s'\ncache_mb = \
    1\n[permits]\na = '30/min'\n[web]\nlisten = '127.0.0.1:80'\n";

/// Up to four edits, each of which puts a piece in place of some bytes.
fn damaged(sound: impl Into<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let sound = sound.into();
    let piece = prop_oneof![4 => prop::sample::select(&PIECES[..]).prop_map(Vec::from), 1 => prop::collection::vec(any::<u8>(), 1..3)];
    prop::collection::vec((any::<Index>(), 0..4usize, piece), 1..5).prop_map(move |edits| {
        edits.into_iter().fold(sound.clone(), |mut bytes, (place, length, piece)| {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..(start + length).min(bytes.len()), piece);
            bytes
        })
    })
}

fn example(path: &str) -> Vec<u8> {
    std::fs::read(own_file(&format!("examples/{path}"))).unwrap()
}

fn tag_file() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let of = |name, sound: Vec<u8>| (Just(name), damaged(sound));
    prop_oneof![
        of("bagit.txt", example("bags/harbour-map/bagit.txt")),
        of("manifest-sha256.txt", example("bags/harbour-map/manifest-sha256.txt")),
        of("bag-info.txt", "Payload-Oxum: 1000.5\nNote: a\n  b\n".into()),
        of("fetch.txt", "https://example.org/a 12 data/a%25b\n".into()),
    ]
}

#[test]
fn the_sound_forms_are_read() {
    Machine::parse("m.toml", MACHINE).unwrap();
    Settings::parse(Path::new("stepwell.toml"), SETTINGS, []).unwrap();
}

#[test]
fn a_workbook_with_a_record_that_is_too_short_is_refused() {
    let file = std::fs::File::open(own_file("tests/it/short-record.xls")).unwrap();
    let error = Sheet::read_all(file, Default::default(), 100, |_| true).err().unwrap();
    assert!(error.to_string().contains("it may be damaged"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None,
        ..Default::default() })]

    #[test]
    fn fuzz_machine_files(bytes in damaged(MACHINE)) {
        if let Ok(machine) = Machine::parse("m.toml", &String::from_utf8_lossy(&bytes)) {
            let exits = machine.steps.iter().flat_map(|step| step.exits());
            prop_assert!(exits.into_iter().all(|(_,
                to)| machine.states().any(|state| state == to)));
        }
    }

    #[test]
    fn fuzz_settings(bytes in damaged(SETTINGS)) {
        if let Err(mistake) = Settings::parse(Path::new("stepwell.toml"),
            &String::from_utf8_lossy(&bytes), []) {
            prop_assert!(mistake.to_string().contains("stepwell.toml"), "{mistake}");
        }
    }

    #[test]
    fn fuzz_tag_files((name, bytes) in tag_file()) {
        let bag = tempfile::tempdir().unwrap();
        let source = own_file("examples/bags/harbour-map");
        for entry in walkdir::WalkDir::new(&source).min_depth(1).into_iter().flatten() {
            let copy = bag.path().join(entry.path().strip_prefix(&source).unwrap());
            if entry.file_type().is_dir() { std::fs::create_dir(copy) }
            else { std::fs::copy(entry.path(), copy).map(drop) }.unwrap();
        }
        std::fs::write(bag.path().join(name), bytes).unwrap();
        // No damage to the tags may let a changed payload pass.
        std::fs::write(bag.path().join("data/harbour-map_content.svg"), "changed").unwrap();
        prop_assert!(Bag::open(bag.path()).and_then(|bag| bag.verify(&CancellationToken::new())).is_err());
    }

    #[test]
    fn fuzz_sheets(bytes in damaged(example("dossiers/harbour/productierapport.csv"))) {
        let mut file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut file, &bytes).unwrap();
        for sheet in Sheet::read_all(file, Default::default(), 100,
            |heading| heading == "ID").unwrap_or_default() {
            prop_assert!(sheet.rows.is_sorted_by(|one, next| one.number < next.number));
        }
    }

    #[test]
    fn fuzz_paths(bytes in damaged("a/b c/d.txt")) {
        if let Ok(Place::Local(path))
        = Place::Local("/store".into()).join(&String::from_utf8_lossy(&bytes)) {
            prop_assert!(path.starts_with("/store")
                && path.components().all(|part| part != Component::ParentDir));
        }
    }
}
