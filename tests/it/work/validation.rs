//! `stepwell bag validate`

use std::io::Write;

use zip::{ZipWriter, write::SimpleFileOptions};

use super::bags::*;
use crate::support::{Desk, assert_has};

/// Checks a bag of `data/a`, with `changes` made to it, as a folder and as a zip.
#[track_caller]
fn check(changes: &[(&str, &[u8])], code: i32, expected: &str) {
    let desk = Desk::new();
    let mut files = bagged([("a", "a")]);
    files.extend(changes.iter().map(|(name, bytes)| (name.to_string(), bytes.to_vec())));
    write_folder(&desk, "bag", &files);
    desk.write("bag.zip", zipped("wrapper/", &files));
    for path in ["bag", "bag.zip"] {
        assert_has(&desk.run(&format!("bag validate {path}")).exits(code), expected);
    }
}

fn manifest(paths: &[&str]) -> Vec<u8> {
    paths
        .iter()
        .map(|path| format!("{} {path}\r", sha256("a").to_uppercase()))
        .collect::<String>()
        .into()
}

const MANIFEST: &str = "manifest-sha256.txt";
const DRAFT: (&str, &[u8]) =
    ("bagit.txt", b"BagIt-Version: 0.97\r\nTag-File-Character-Encoding: UTF-8");

#[test]
fn oddities_are_valid_with_a_warning() {
    check(&[(MANIFEST, &manifest(&["*./data/a"]))], 0, "warning: manifest-sha256.txt");
    check(
        &[("data/100%", b"a"), (MANIFEST, &manifest(&["data/a", "data/100%"]))],
        0,
        "warning: data/100%",
    );
    check(
        &[("data/\u{e9}", b"a"), (MANIFEST, &manifest(&["data/a", "data/e\u{301}"]))],
        0,
        "another Unicode form",
    );
    check(&[DRAFT, (MANIFEST, &manifest(&["data/a", "data/a"]))], 0, "lists it twice");
}

#[test]
fn escapes_and_encodings_follow_the_declaration() {
    check(&[("data/1%\n0", b"a"), (MANIFEST, &manifest(&["data/a", "data/1%25%0A0"]))], 0, "valid");
    check(&[DRAFT, ("data/%25", b"a"), (MANIFEST, &manifest(&["data/a", "data/%25"]))], 0, "valid");
    let utf16: Vec<u8> = manifest(&["data/a"]).into_iter().flat_map(|byte| [0, byte]).collect();
    check(
        &[("bagit.txt", DECLARATION.replace("UTF-8", "UTF-16").as_bytes()), (MANIFEST, &utf16)],
        0,
        "valid",
    );
}

#[test]
fn faults_name_the_file_and_the_cause() {
    check(&[("data/a", b"b")], 1, "data/a: its sha256 is");
    check(&[("data/b", b"b")], 1, "data/b: it is in no manifest");
    check(
        &[(MANIFEST, &manifest(&["data/a", "data/b"]))],
        1,
        "data/b: manifest-sha256.txt lists it, but it is missing",
    );
    check(&[(MANIFEST, &manifest(&["data/a", "data/a"]))], 1, "lists it twice");
    check(&[("manifest-md5.txt", b"")], 1, "manifest-md5.txt does not list it");
    check(
        &[("manifest-md5.txt", format!("{} data/a", "0".repeat(32)).as_bytes())],
        1,
        "data/a: its md5 is",
    );
    check(&[("tagmanifest-sha256.txt", &manifest(&["bagit.txt"]))], 1, "bagit.txt: its sha256 is");
    check(&[("bag-info.txt", b"Payload-Oxum: 2.1")], 1, "Payload-Oxum");
    check(&[("bagit.txt", format!("\u{FEFF}{DECLARATION}").as_bytes())], 1, "byte-order mark");
    check(&[("bagit.txt", DECLARATION.replace(':', " :").as_bytes())], 1, "no space");
}

#[test]
fn paths_that_leave_the_bag_are_refused_from_their_text() {
    for path in ["../x", "data/../../x", "/x", "~/x", "C:\\x", "\\\\host\\x"] {
        check(&[(MANIFEST, &manifest(&["data/a", path]))], 1, "is refused");
        check(
            &[("fetch.txt", format!("http://127.0.0.1:1/ - {path}").as_bytes())],
            1,
            "is refused",
        );
    }
}

#[test]
fn links_escapes_and_bombs_are_refused_before_anything_is_written() {
    let desk = Desk::new();
    type Zip = ZipWriter<std::io::Cursor<Vec<u8>>>;
    let zip = |name: &str, add: &dyn Fn(&mut Zip)| {
        let mut zip =
            ZipWriter::new_append(std::io::Cursor::new(zipped("", &Export::new(name).files())))
                .unwrap();
        add(&mut zip);
        desk.write(&format!("bags/{name}.zip"), zip.finish().unwrap().into_inner());
    };
    let options = SimpleFileOptions::default().compression_level(Some(3));
    zip("link", &|zip| {
        zip.add_symlink("data/link", "../../../gate", SimpleFileOptions::default()).unwrap()
    });
    zip("escape", &|zip| zip.start_file("../../../../../escaped", options).unwrap());
    zip("bomb", &|zip| {
        zip.start_file("data/zeros", options).unwrap();
        (0..101).for_each(|_| zip.write_all(&[0; 1 << 20]).unwrap());
    });
    Export::new("folder").write(&desk);
    std::os::unix::fs::symlink(desk.path("gate"), desk.path("bags/folder/data/link")).unwrap();

    for words in ["bag validate bags", "run work bags"] {
        let printed = desk.run(words).exits(1);
        for cause in [
            "data/link is refused: it is a link",
            "it holds `..`",
            "archive bomb",
            "data/link: it is a link",
        ] {
            assert_has(&printed, cause);
        }
    }
    assert!(!desk.path("escaped").exists() && !desk.path("repository").exists());
}

#[test]
fn a_label_names_the_code_page_of_a_zipped_bag() {
    let desk = Desk::new();
    let mut files = Export::new("tome").with("S_o.txt", "a").files();
    files.retain(|name, _| !name.starts_with("tagmanifest-"));
    let manifest = String::from_utf8(files[MANIFEST].clone()).unwrap().replace("S_o", "São");
    files.insert(MANIFEST.into(), manifest.into());
    let name = regex::bytes::Regex::new(r"S_o\.txt").unwrap();
    desk.write("tome.zip", name.replace_all(&zipped("", &files), b"S\xC6o.txt"));
    assert_has(
        &desk.run("bag validate tome.zip").exits(1),
        "does not say how its names are encoded",
    );
    desk.ok("bag validate tome.zip --encoding cp850");
    desk.write("stepwell.toml", "[work]\narchive_encoding = 'cp850'");
    desk.ok("run work tome.zip");
}
