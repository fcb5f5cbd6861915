//! Archives as Windows, macOS and Dropbox write them.

use sha2::{Digest, Sha256};

use super::*;
use crate::support::assert_has;

const FORK: &[u8] = b"\0\x05\x16\x07\0\x02\0\0Mac OS X        ";
const DOS: u8 = 0;
const UNIX: u8 = 3;
/// 17 May 2003 at 10:30, as DOS writes it.
const DOS_TIME: [u16; 2] = [10 << 11 | 30 << 5, 23 << 9 | 5 << 5 | 17];

/// A zip file of names, contents and extra fields. No library lets a name be any bytes.
fn zip_with_fields(system: u8, entries: &[(&[u8], &[u8], &[u8])]) -> Vec<u8> {
    let short = |number: usize| u16::try_from(number).unwrap().to_le_bytes();
    let long = |number: usize| u32::try_from(number).unwrap().to_le_bytes();
    let mut body = Vec::new();
    let mut index = Vec::new();
    for (name, content, extra) in entries {
        let mut crc = flate2::Crc::new();
        crc.update(content);
        let time = DOS_TIME.map(u16::to_le_bytes).concat();
        let sizes = [crc.sum().to_le_bytes(), long(content.len()), long(content.len())].concat();
        let header =
            [&[20, 0, 0, 0, 0, 0][..], &time, &sizes, &short(name.len()), &short(extra.len())]
                .concat();
        index.extend(
            [&b"PK\x01\x02"[..], &[20, system], &header, &[0; 10], &long(body.len()), name, extra]
                .concat(),
        );
        body.extend([&b"PK\x03\x04"[..], &header, name, extra, content].concat());
    }
    let count = short(entries.len());
    [
        &body[..],
        &index,
        b"PK\x05\x06\0\0\0\0",
        &count,
        &count,
        &long(index.len()),
        &long(body.len()),
        &[0; 2],
    ]
    .concat()
}

fn zip(system: u8, entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    zip_with_fields(
        system,
        &entries.iter().map(|(name, content)| (*name, *content, &b""[..])).collect::<Vec<_>>(),
    )
}

fn tar(entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in entries {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append_pax_extensions([("path", *name)]).unwrap();
        builder.append(&header, *content).unwrap();
    }
    builder.into_inner().unwrap()
}

/// As `NAME_zip.zip` and `NAME_tar.tar`.
fn write_both(desk: &Desk, name: &str, entries: &[(&[u8], &[u8])]) -> [String; 2] {
    desk.write(&format!("in/{name}_zip.zip"), zip(DOS, entries));
    desk.write(&format!("in/{name}_tar.tar"), tar(entries));
    [format!("{name}_zip"), format!("{name}_tar")]
}

fn originals(package: &Path) -> Vec<String> {
    let mets = read(package, METS);
    let names = mets.split("<premis:originalName>%transferDirectory%objects/").skip(1);
    names.map(|rest| rest.split_once('<').unwrap().0.into()).collect()
}

#[test]
fn root_entries_forks_and_long_names_are_taken_in_zip_and_tar_alike() {
    let desk = desk("");
    let long = ["one", "two"].map(|end| format!("{0}/{0}{end}.txt", "港".repeat(100)));
    let entries: [(&[u8], &[u8]); 9] = [
        (b"/", b""),
        (b"./", b""),
        (b"A: introduction.txt", b"1"),
        (b"._A: introduction.txt", FORK),
        (b"__MACOSX/._gone", FORK),
        (b"._notes", b"mine"),
        (b"named like a folder/", b"2"),
        (long[0].as_bytes(), b"3"),
        (long[1].as_bytes(), b"4"),
    ];
    let names = write_both(&desk, "odd", &entries);
    run_all(&desk).exits(0);
    for stored in names.map(|name| package(&desk, &name)) {
        let mut found = originals(&stored);
        found.sort();
        assert_eq!(
            found,
            ["._notes", "A: introduction.txt", "named like a folder", &long[0], &long[1]]
        );
        assert_eq!(files(&stored, "logs/setAside"), ["._A__introduction.txt", "__MACOSX/._gone"]);
        assert!(inspected(&stored).is_none_or(|objects| objects.as_object().unwrap().len() == 5));
    }
}

#[test]
fn a_name_in_a_code_page_is_recorded_as_its_bytes_until_a_setting_names_the_page() {
    let desk = desk("");
    // Two of its letters end in the byte of a backslash, and so does the second name.
    let japanese: [(&[u8], &[u8]); 2] =
        [(b"\x97\x5C\x8E\x5A\x95\x5C.txt", b"1"), (b"\x95\x5C", b"")];
    let names = write_both(&desk, "bytes", &japanese);
    desk.write("in/western.zip", zip(DOS, &[(b"cartas\\S\xC6o Tom\x82.txt", b"1")]));
    desk.write("in/unix.zip", zip(UNIX, &[(b"either\\or.txt", b"1")]));
    run_all(&desk).exits(0);
    for name in names {
        let mut found = originals(&package(&desk, &name));
        found.sort();
        assert_eq!(found, [r"\x95\", r"\x97\\x8EZ\x95\.txt"]);
    }
    assert_eq!(originals(&package(&desk, "western")), [r"cartas/S\xC6o Tom\x82.txt"]);
    assert_has(&ending(&desk, "western.zip"), "1 name in an unknown code page");
    assert_eq!(originals(&package(&desk, "unix")), [r"either\or.txt"]);

    let name_page = |label| {
        desk.write(
            "stepwell.toml",
            format!("[transfer]\nidentifier = 'none'\narchive_encoding = '{label}'"),
        )
    };
    name_page("cp932");
    let names = write_both(&desk, "named", &japanese);
    desk.ok("run transfer in/named_zip.zip in/named_tar.tar");
    for stored in names.map(|name| package(&desk, &name)) {
        assert_eq!(originals(&stored), ["予算表.txt", "表"]);
        assert_has(&read(&stored, METS), r"\x97\\x8EZ\x95\.txt&quot; were read in Shift_JIS");
    }
    name_page("cp850");
    sh(&desk, "cp in/western.zip in/latin.zip");
    desk.ok("run transfer in/latin.zip");
    assert_eq!(files(&package(&desk, "latin"), "objects"), ["cartas/Sao_Tome.txt"]);
    name_page("klingon");
    assert_has(&desk.run("run transfer in/latin.zip").exits(2), "is no encoding of file names");
}

#[test]
fn a_files_date_survives_in_each_form_that_an_archive_gives_it() {
    let desk = desk("");
    let in_1999 = 915_148_800_u32.to_le_bytes();
    let by_windows = ((915_148_800_u64 + 11_644_473_600) * 10_000_000).to_le_bytes();
    let fields = [
        ("dos", Vec::new(), "2003-05-17T10:30:00Z"),
        (
            "early",
            [&b"UT\x05\0\x01"[..], &(-315_619_200_i32).to_le_bytes()].concat(),
            "1960-01-01T00:00:00Z",
        ),
        ("finder", [&b"UX\x08\0\0\0\0\0"[..], &in_1999].concat(), "1999-01-01T00:00:00Z"),
        ("unix", [&b"UT\x05\0\x01"[..], &in_1999].concat(), "1999-01-01T00:00:00Z"),
        (
            "windows",
            [&b"\x0A\0\x20\0\0\0\0\0\x01\0\x18\0"[..], &by_windows, &[0; 16]].concat(),
            "1999-01-01T00:00:00Z",
        ),
    ];
    let entries: Vec<_> =
        fields.iter().map(|(name, extra, _)| (name.as_bytes(), &b"x"[..], &extra[..])).collect();
    desk.write("in/zipped.zip", zip_with_fields(DOS, &entries));
    for (name, _, date) in &fields {
        sh(&desk, &format!("mkdir -p dated; echo x > dated/{name}; touch -d {date} dated/{name}"));
    }
    sh(
        &desk,
        "cd dated; tar czf ../in/gnu.tgz --format=gnu * 2>&1; tar cf ../in/pax.tar --format=pax * \
         2>&1",
    );
    run_all(&desk).exits(0);
    for stored in ["zipped", "gnu", "pax"].map(|name| package(&desk, name)) {
        let mets = read(&stored, METS);
        let recorded =
            mets.split("<premis:dateCreatedByApplication>").skip(1).map(|rest| &rest[..20]);
        assert_eq!(recorded.collect::<Vec<_>>(), fields.each_ref().map(|(.., date)| *date));
        for (name, _, date) in &fields {
            assert_eq!(
                sh(&desk, &format!("date -ur {}/data/objects/{name} +%FT%TZ", stored.display()))
                    .trim(),
                *date
            );
        }
    }
}

#[test]
fn a_tar_file_yields_every_entry_or_is_refused() {
    let desk = desk("");
    sh(
        &desk,
        "echo a > a; ln a b; echo c > c; truncate -s 1M holes; echo end >> holes
         tar cf in/linked.tar a b; tar cf c.tar c; cat in/linked.tar c.tar | gzip > in/joined.tgz
         head -c 1024 c.tar > in/cut.tar; cp c.tar in/unzipped.tar.gz
         tar cSf in/gnu.tar --format=gnu holes",
    );
    run_all(&desk).exits(1);
    assert_eq!(read(&package(&desk, "linked"), "data/objects/b"), "a\n");
    assert_eq!(files(&package(&desk, "joined"), "objects"), ["a", "b", "c"]);
    assert_eq!(files(&package(&desk, "unzipped"), "objects"), ["c"]);
    assert_eq!(read(&package(&desk, "gnu"), "data/objects/holes"), desk.read("holes"));
    assert_has(&ending(&desk, "cut.tar"), "it has been cut short");
}

#[test]
fn a_sparse_file_gets_its_holes_back_in_each_pax_form() {
    let desk = desk("");
    sh(
        &desk,
        "echo start > holes; truncate -s 1M holes; echo middle >> holes; truncate -s 2M holes; \
         echo c > c
         for form in 0.0 0.1 1.0; do tar cSf in/$form.tar --format=pax --sparse-version=$form \
         holes c; done
         sed 's/^1048576$/0000001/' in/1.0.tar > in/overlapping.tar
         truncate -s 1T vast; tar cSf in/vast.tar --format=pax vast; rm vast",
    );
    run_all(&desk).exits(1);
    for stored in ["0.0", "0.1", "1.0"].map(|name| package(&desk, name)) {
        assert_eq!(files(&stored, "objects"), ["c", "holes"]);
        assert!(read(&stored, "data/objects/holes") == desk.read("holes"));
    }
    assert_has(&ending(&desk, "overlapping.tar"), "its map of holes is damaged");
    assert_has(&ending(&desk, "vast.tar"), "archive bomb");
}

#[test]
fn a_volume_label_is_recorded_and_an_appended_file_replaces_none() {
    let desk = desk("");
    sh(
        &desk,
        "echo first > a; tar cf in/appended.tar a; tar czf in/gnu.tgz -V 'Tape 7' a
         tar cf in/pax.tar --format=pax -V 'Tape 7' a; gunzip < in/gnu.tgz | cat - in/pax.tar > \
         in/joined.tar
         for word in second third; do echo $word > a; tar rf in/appended.tar a; done",
    );
    run_all(&desk).exits(0);
    for name in ["gnu.tgz", "pax.tar", "joined.tar"] {
        assert_has(&ending(&desk, name), "has the volume label \"Tape 7\"");
    }
    assert_eq!(files(&package(&desk, "gnu"), "objects"), ["a"]);
    let stored = package(&desk, "appended");
    let contents =
        ["a", "a._1_", "a._2_"].map(|name| read(&stored, &format!("data/objects/{name}")));
    assert_eq!(contents, ["third\n", "first\n", "second\n"]);
    assert_has(&ending(&desk, "appended.tar"), "holds a again; the earlier one is kept as a.~1~");
}

#[test]
fn a_whole_path_is_unpacked_inside_the_transfer() {
    let desk = desk("");
    let outside = desk.path("outside.txt").display().to_string();
    let names = write_both(
        &desk,
        "whole",
        &[(b"/a.txt", b"1"), (b"C:/b.txt", b"2"), (outside.as_bytes(), b"3")],
    );
    write_both(&desk, "climbing", &[(b"/../a.txt", b"1")]);
    run_all(&desk).exits(1);
    for stored in names.map(|name| package(&desk, &name)) {
        assert_eq!(originals(&stored), ["C:/b.txt", "a.txt", &outside[1..]]);
        assert_has(
            &read(&stored, "data/logs/remarks.log"),
            "has paths that start at the root, such as /a.txt",
        );
    }
    assert!(!desk.path("outside.txt").exists());
    for name in ["climbing_zip.zip", "climbing_tar.tar"] {
        assert_has(&ending(&desk, name), "leads outside");
    }
}

#[test]
fn backslashes_separate_folders_after_an_accent_and_whatever_system_is_named() {
    let desk = desk("archive_encoding = 'cp850'");
    desk.write("in/accent.zip", zip(DOS, &[(b"Jos\x82\\a.txt", b"1")]));
    desk.write(
        "in/unix.zip",
        zip(UNIX, &[(b"box\\a", b"1"), (b"box\\b", b"2"), (b"lid\\c", b"3")]),
    );
    run_all(&desk).exits(0);
    assert_eq!(originals(&package(&desk, "accent")), ["José/a.txt"]);
    assert_eq!(originals(&package(&desk, "unix")), ["box/a", "box/b", "lid/c"]);
}

#[test]
fn a_bag_that_a_mac_has_packed_is_valid_and_nothing_beside_it_is_lost() {
    let desk = desk("");
    let long = format!("data/{}.txt", "é".repeat(200));
    let manifest = format!(
        "{0}  data/a\n{0}  {long}\n{0}  data/.DS_Store\n",
        hex::encode(Sha256::digest("a"))
    );
    let inside_long = format!("Bag 1/{long}");
    let entries: [(&[u8], &[u8]); 12] = [
        (b"/", b""),
        (b".DS_Store", b"outer"),
        (b"._Bag 1", FORK),
        (b"__MACOSX/Bag 1/data/._a", FORK),
        (b"Bag 1/.DS_Store", b"inner"),
        (b"Bag 1/bagit.txt", b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"),
        (b"Bag 1/bag-info.txt", b"Payload-Oxum: 3.3\n"),
        (b"Bag 1/manifest-sha256.txt", manifest.as_bytes()),
        (b"Bag 1/data/a", b"a"),
        (b"Bag 1/data/._a", FORK),
        (b"Bag 1/data/.DS_Store", b"a"),
        (inside_long.as_bytes(), b"a"),
    ];
    let names = write_both(&desk, "mac", &entries);
    run_all(&desk).exits(0);
    for stored in names.map(|name| package(&desk, &name)) {
        assert_eq!(originals(&stored), [".DS_Store", "a", &long[5..]]);
        let aside = [
            ".DS_Store",
            "__MACOSX/.DS_Store",
            "__MACOSX/._Bag_1",
            "__MACOSX/Bag_1/data/._a",
            "data/._a",
        ];
        assert_eq!(files(&stored, "logs/setAside"), aside);
    }
    if cfg!(feature = "work") {
        assert_has(&desk.ok("bag validate in/mac_zip.zip"), "data/._a: it is a resource fork");
    }
}
