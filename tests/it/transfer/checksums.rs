//! Lists of checksums, under any name and in any dialect.

use super::*;
use crate::support::assert_has;

/// Of the content `a`.
const MD5: &str = "0cc175b9c0f1b6a831c399e269772661";
const SHA1: &str = "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8";
const SHA256: &str = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb";
const DECLARATION: &str = "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n";

/// Each list comes once with `scans/p 1.tif` whole, and once with it damaged.
#[track_caller]
fn each_is_used(lists: &[(&str, String)]) {
    let desk = desk("");
    for (number, (name, text)) in lists.iter().enumerate() {
        for (state, content) in [("whole", "a"), ("damaged", "b")] {
            desk.write(&format!("in/{state}{number}/scans/p 1.tif"), content);
            desk.write(&format!("in/{state}{number}/{name}"), text);
        }
    }
    run_all(&desk).exits(1);
    for (number, (name, text)) in lists.iter().enumerate() {
        assert_eq!(ending(&desk, &format!("whole{number}")), "finished", "{name}: {text}");
        let damaged = ending(&desk, &format!("damaged{number}"));
        assert!(
            damaged.contains("of scans/p 1.tif is") && damaged.contains(name),
            "{name}: {text}: {damaged}"
        );
    }
}

#[test]
fn a_list_is_found_under_any_name() {
    let names = [
        "metadata/checksum.md5.txt",
        "metadata/checksums.md5",
        "metadata/checksum.txt",
        "metadata/checksum.sha256",
        "metadata/submissionDocumentation/MD5SUMS",
        "metadata/controle",
        "Metadata/checksum.md5",
        "logs/delivery.log",
        "checksum.md5",
        "manifest-md5.txt",
        ".inhoud",
    ];
    let mut lists: Vec<_> =
        names.into_iter().map(|name| (name, format!("{MD5}  scans/p 1.tif\n"))).collect();
    lists.extend([
        ("scans/contents.txt", format!("{MD5} *p 1.tif\r\n")),
        ("scans/p 1.tif.md5", MD5.into()),
        ("scans/p 1.sha1", format!("{SHA1}  -\n")),
        ("scans/p 1.tif.hash", SHA256.into()),
        (
            "scans/p 1.tif.opex",
            format!(
                "<OPEXMetadata><Transfer><Fixities><Fixity type='SHA-256' value='{SHA256}'/>\
                 </Fixities></Transfer></OPEXMetadata>"
            ),
        ),
        (
            "scans/p 1.tif.bestand.mdto.xml",
            format!(
                "<MDTO><bestand><naam>p 1.tif</naam><checksum><checksumWaarde>{SHA256}\
                 </checksumWaarde></checksum></bestand></MDTO>"
            ),
        ),
        (
            "all.md5",
            format!("{MD5}  ./scans/p 1.tif\nd41d8cd98f00b204e9800998ecf8427e  ./all.md5\n"),
        ),
    ]);
    each_is_used(&lists);
}

#[test]
fn a_list_is_read_in_any_dialect() {
    let upper = SHA256.to_uppercase();
    let windows = r"D:\To archive\scans\p 1.tif";
    let spaced: Vec<_> = MD5.as_bytes().chunks(2).map(String::from_utf8_lossy).collect();
    let texts = [
        format!("SHA256 (scans/p 1.tif) = {SHA256}\n"),
        format!("SHA1-hash van {windows}:\r\n{SHA1}\r\nCertUtil: de opdracht is voltooid.\r\n"),
        format!("SHA2-256(./scans/p 1.tif)= {SHA256}\n"),
        format!("{MD5} /Volumes/Stick/box/scans/p 1.tif\r"),
        format!("         1  {MD5}  /home/me/scans/p 1.tif\n"),
        format!("; made by a copier\r\n\r\n{MD5} ?MD5*scans\\P 1.TIF\r\n"),
        format!("//\n// a verifier\n//\n{MD5} {SHA1} c:\\box\\scans\\p 1.tif\n"),
        format!(
            "%%%% HASHDEEP-1.0\n%%%% size,md5,sha256,filename\n## $ hashdeep -r \
             .\n##\n1,{MD5},{SHA256},/a, b/scans/p 1.tif\n"
        ),
        format!(
            "SHA256 hash of {windows}:\r\n{SHA256}\r\nCertUtil: -hashfile command completed \
            successfully.\r\n"
        ),
        format!("MD5 hash of file p 1.tif:\r\n{}\r\n", spaced.join(" ")),
        format!(
            "\r\nAlgorithm       Hash            Path\r\n---------       ----            ----\r\nSHA256          {upper}       {windows}   \r\n"
        ),
        format!("\r\nAlgorithm : SHA256\r\nHash      : {upper}\r\nPath      : {windows}\r\n\r\n"),
        format!(
            "#TYPE FileHash\r\n\"Algorithm\",\"Hash\",\"Path\"\r\n\"SHA256\",\"{upper}\",\"{windows}\"\r\n"
        ),
        format!(
            "ID,FILE_PATH,NAME,TYPE,MD5_HASH\n1,/x/scans,scans,Folder,\n2,/x/scans/p 1.tif,p \
            1.tif,File,{MD5}\n"
        ),
        format!("---\nfilename : 'scans/p 1.tif'\nfilesize : 1\nmd5      : {MD5}\n"),
        format!("scans/p 1.tif\t1\t{SHA1}\n"),
        format!("scans/p 1.tif: {MD5}\n"),
        format!("# md5, filename\n{MD5}  scans/p 1.tif\n"),
        format!("Bestand;MD5\nscans/p 1.tif;{MD5}\n"),
        format!(
            "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{SHA256}  scans/p \
             1.tif\n-----BEGIN PGP SIGNATURE-----\n\nAAAA\n"
        ),
        format!("<hashlist><hash><file>scans/p 1.tif</file><md5>{MD5}</md5></hash></hashlist>"),
        format!(
            "<dfxml><fileobject><filename>scans/p 1.tif</filename><hashdigest \
             type='sha1'>{SHA1}</hashdigest></fileobject></dfxml>"
        ),
        json!([
            {
                "Path": "scans/p 1.tif",
                "Name": "p 1.tif",
                "Hashes": { "md5": MD5, "crc32": "e8b7be43" }
            }
        ])
        .to_string(),
        format!(
            "<mets><file CHECKSUM='{MD5}'><FLocat \
            href='file://./scans/p%201.tif'/></file></mets>"
        ),
        json!({ "scans/p 1.tif": SHA256 }).to_string(),
    ];
    let mut lists: Vec<_> = texts.into_iter().map(|text| ("metadata/delivered", text)).collect();
    lists.push(("checksums.csv", format!("Bestand;Controlegetal\nscans\\p 1.tif;{MD5}\n")));
    each_is_used(&lists);
}

#[test]
fn a_list_that_cannot_be_used_is_refused_by_name_until_a_person_waives_it() {
    let desk = desk("");
    let lists = [
        (
            "metadata/checksums.xlsx",
            "PK\u{3}\u{4}\0".into(),
            "metadata/checksums.xlsx cannot be \
            used",
        ),
        ("metadata/checksum.txt", String::new(), "metadata/checksum.txt cannot be used"),
        (
            "disc.sfv",
            "a E8B7BE43\n".into(),
            "disc.sfv cannot be used as a list of checksums: its \
            algorithm",
        ),
        ("B2SUMS", format!("{SHA256}{SHA256}  a\n"), "B2SUMS cannot be used"),
        (
            "delivery.txt",
            format!("SHA3-256 (a) = {SHA256}\n"),
            "objects/delivery.txt cannot be used",
        ),
        (
            "metadata/db.xml",
            "<FCIV><FILE_ENTRY><name>a</name><MD5>DMF1ucDxtqgxw5niaXcmYQ==</MD5></FILE_ENTRY>\
             </FCIV>"
                .into(),
            "db.xml cannot",
        ),
        ("list.txt", format!("{MD5}  a\n{}  b\n", &MD5[1..]), "objects/list.txt, line 2"),
        ("list.csv", format!("md5,file\n{MD5},a\n{MD5}\n"), "objects/list.csv, line 3"),
        ("checksums.docx", "PK\u{3}\u{4}\0".into(), "checksums.docx cannot be used"),
        ("list.txt", format!("{MD5}  a\n{MD5}  lost\n"), "lists lost, which is not in objects/"),
        ("lost.tif.md5", MD5.into(), "lost.tif.md5 has a checksum for no file"),
    ];
    for (number, (name, text, _)) in lists.iter().enumerate() {
        desk.write(&format!("in/{number}/a"), "a");
        desk.write(&format!("in/{number}/{name}"), text);
    }
    run_all(&desk).exits(1);
    lists
        .iter()
        .zip(0..)
        .for_each(|((.., cause), number)| assert_has(&ending(&desk, &number.to_string()), cause));

    sh(&desk, "cd processing/currentlyProcessing/*/2-*; echo disc.sfv > metadata/unverified.txt");
    desk.ok("retry transfer");
    desk.run("run transfer").exits(1);
    let waived =
        "objects/disc.sfv was not used as a list of checksums: metadata/unverified.txt names it";
    assert_has(&ending(&desk, "2"), waived);
    assert_has(&read(&package(&desk, "2"), "data/logs/remarks.log"), waived);
}

#[test]
fn what_only_resembles_a_list_fails_nothing() {
    let desk = desk("");
    let other = MD5.replace('0', "1");
    let written = [
        ("a", "a".into()),
        ("origins.md", format!("# Origins\n\n| a | a project | {SHA1} | MIT |\n")),
        ("mail/cur/1,FMD5=0:2,S", "Subject: x".into()),
        ("md5.c", format!("/* {other} */")),
        (".git/packed-refs", format!("{SHA1} refs/heads/main\n")),
        (".git/refs/heads/main", SHA1.into()),
        ("metadata/items.csv", format!("filename,identifier\na,{other}\n")),
        ("items.tsv", format!("id\tfile\n{other}\ta\n")),
        ("metadata/deep.xml", format!("<!-- {other} -->{}", "<a>".repeat(200_000))),
        ("metadata/checksum.md5~", format!("{other}  a\n")),
        ("scan.tif", "a".into()),
        ("sizes.txt", "scan.tif 20240131\n12345678 scan.tif\n 3 10 scan.tif\n".into()),
        ("page.html", format!("<img src='/{other}/scan.tif'>\n").repeat(2)),
        ("story.txt", format!("We made scan.tif with commit {SHA1} of the scanner.\n")),
        ("notes/last year.txt", format!("{other}  elsewhere.tif\n")),
    ];
    written.iter().for_each(|(name, text)| desk.write(&format!("in/box/{name}"), text));
    let printed = desk.ok("run transfer box");
    assert_has(
        &printed,
        "last year.txt was not used as a list of checksums: it names no file of this transfer",
    );
    assert_eq!(read(&package(&desk, "box"), "data/logs/remarks.log").lines().count(), 4);
}

fn write_bag(desk: &Desk, folder: &str, content: &str) {
    desk.write(&format!("{folder}/bagit.txt"), DECLARATION);
    desk.write(&format!("{folder}/manifest-md5.txt"), format!("{MD5}  data/cur/100%25\n"));
    desk.write(&format!("{folder}/data/cur/100%"), content);
}

#[test]
fn a_bag_is_checked_whatever_its_type_and_wherever_it_lies() {
    let desk = desk("");
    for (state, content) in [("whole", "a"), ("damaged", "b")] {
        write_bag(&desk, &format!("in/{state}"), content);
        write_bag(&desk, &format!("in/{state}_inside/box/bag"), content);
        sh(&desk, &format!("cd in; python3 -m zipfile -c {state}_zip.zip {state}"));
    }
    for kind in ["standard", "zipfile", "zipped-bag", "maildir", "dspace"] {
        desk.ok(&format!("run transfer whole whole_zip.zip --type {kind} --name {kind}"));
        assert_has(&read(&package(&desk, kind), METS), "against the bag");
        for name in ["damaged", "damaged_zip.zip"] {
            assert_has(
                &desk.run(&format!("run transfer {name} --type {kind}")).exits(1),
                "data/cur/100%: its md5 is",
            );
        }
    }
    assert_eq!(files(&package(&desk, "standard"), "objects"), ["cur/100_"]);
    desk.ok("run transfer whole_inside");
    assert_has(
        &desk.run("run transfer damaged_inside").exits(1),
        "the md5 of box/bag/data/cur/100% is",
    );
    desk.write("in/whole_inside/box/bag/data/more", "a");
    assert_has(
        &desk.run("run transfer whole_inside").exits(1),
        "has no line for box/bag/data/more",
    );
}

#[test]
fn a_list_inside_a_valid_bag_is_used_but_not_again_in_a_stored_package() {
    let desk = desk("");
    for (state, content) in [("whole", "a"), ("damaged", "b")] {
        desk.write(&format!("in/{state}/bagit.txt"), DECLARATION);
        desk.write(&format!("in/{state}/data/objects/p 1.tif"), content);
        desk.write(&format!("in/{state}/data/metadata/checksum.md5"), format!("{MD5}  p 1.tif\n"));
        sh(&desk, &format!("cd in/{state}; sha256sum data/*/* > manifest-sha256.txt"));
    }
    desk.run("run transfer whole damaged --type unzipped-bag").exits(1);
    assert_has(&ending(&desk, "damaged"), "but metadata/checksum.md5 says");
    desk.ok(&format!("run transfer {} --name again", package(&desk, "whole").display()));
    assert_eq!(files(&package(&desk, "again"), "objects"), ["p_1.tif"]);
}

#[test]
fn a_list_in_a_form_that_is_not_known_is_refused_by_its_name() {
    let desk = desk("");
    let forms = [
        format!("{{\"path\":\"NAME\",\"md5\":\"{MD5}\"}}\n"),
        format!("NAME  {MD5}  {SHA1}\n"),
        format!("./NAME type=file sha256digest={SHA256}\n"),
        format!("{MD5}  NAME\0"),
        format!("\\f0\\fs24 MD5 (NAME) = {MD5}\\\n"),
    ];
    for (number, form) in forms.iter().enumerate() {
        let names = ["one.tif", "two.tif"];
        names.iter().for_each(|name| desk.write(&format!("in/t{number}/{name}"), "damaged"));
        desk.write(
            &format!("in/t{number}/delivery.txt"),
            names.map(|name| form.replace("NAME", name)).concat(),
        );
    }
    run_all(&desk).exits(1);
    for number in 0..forms.len() {
        assert_has(&ending(&desk, &format!("t{number}")), "delivery.txt cannot be used");
    }
}

/// Runs each script in a transfer of its own, `t0` and so on, and then damages `scans/p 1.tif`
/// there.
fn listed_and_damaged(desk: &Desk, scripts: &[&str]) {
    for (number, script) in scripts.iter().enumerate() {
        desk.write(&format!("in/t{number}/scans/p 1.tif"), "a");
        desk.write(&format!("in/t{number}/scans/p 2.tif"), "c");
        sh(desk, &format!("cd in/t{number}; {script}; printf b > 'scans/p 1.tif'"));
    }
    run_all(desk).exits(1);
}

#[test]
fn a_list_is_used_when_gzipped_or_after_prose_or_under_a_heading_in_any_language() {
    let desk = desk("");
    let scripts = [
        "md5sum scans/* | gzip > md5sum.txt.gz",
        "md5sum scans/* | gzip > delivery.gz",
        "(yes 'Some words.' | head -9000; md5sum scans/*1.tif) > readme.txt",
        "(yes 'Some words.' | head -9000; sha256sum --tag scans/*) > readme.txt",
        "(echo 'Controlegetal;Bestand'; md5sum scans/* | sed 's/  /;/') > levering.csv",
        "mkdir .delivery; md5sum scans/* > .delivery/files.txt",
    ];
    listed_and_damaged(&desk, &scripts);
    for (number, script) in scripts.iter().enumerate() {
        let ending = ending(&desk, &format!("t{number}"));
        assert!(ending.contains("of scans/p 1.tif is"), "{script}: {ending}");
    }
}

#[test]
fn a_list_that_another_tool_wrote_is_refused_by_name() {
    let desk = desk("");
    let workbook = crate::support::own_file("tests/it/transfer/delivery.xlsx");
    let copy_workbook = format!("cp '{}' .", workbook.display());
    // The first four are the forms of gpg, and the next two those of `cksum --base64`.
    let scripts = [
        "echo 'scans/p 1.tif: 0C C1 75 B9 C0 F1 B6 A8  31 C3 99 E2 69 77 26 61' > delivery.txt",
        "printf 'scans/p 1.tif: CA978112 CA1BBDCA FAC231B3 9A23DC4D A786EFF8 147C4E72 \
         B9807785\n               AFEE48BB\n' > delivery.txt",
        "printf 'scans/p 1.tif: \n  SHA1 = 86F7 E437 FAA5 A7FC E15D  1DDC B9EA EAEA 3776 67B8\n' > \
         delivery.txt",
        "echo 'scans/p 1.tif:1:0CC175B9C0F1B6A831C399E269772661:' > delivery.txt",
        "echo 'MD5 (scans/p 1.tif) = DMF1ucDxtqgxw5niaXcmYQ==' > delivery.txt",
        "echo 'ypeBEsobvcr6wjGzmiPcTaeG7/gUfE5yuYB3ha/uSLs=  scans/p 1.tif' > delivery.txt",
        "echo 'scans/p 1.tif,hvfkN/qlp/zhXR3cuerq6jd2Z7g=' > delivery.csv",
        "echo 'scans/p 1.tif E8B7BE43' > delivery.txt",
        "echo \"$(yes | head -c 64 | base64)  scans/p 1.tif\" > delivery.txt",
        "cksum scans/* > delivery.txt",
        "md5sum scans/* | iconv -t utf-16le > delivery.txt",
        "md5sum scans/* | gzip | head -c -4 > delivery.gz",
        "b2sum scans/* > delivery.txt",
        "md5sum scans/* | xz > delivery-md5.txt.xz",
        &copy_workbook,
    ];
    listed_and_damaged(&desk, &scripts);
    for (number, script) in scripts.iter().enumerate() {
        let ending = ending(&desk, &format!("t{number}"));
        assert!(
            ending.contains("objects/delivery") && ending.contains("cannot be used"),
            "{script}: {ending}"
        );
    }
}

#[test]
fn a_line_in_another_form_is_not_passed_over_in_a_list_that_is_used() {
    let desk = desk("");
    listed_and_damaged(&desk, &["(md5sum scans/*2.tif; cksum scans/*1.tif) > delivery.txt"]);
    assert_has(&ending(&desk, "t0"), "delivery.txt, line 2");
}

#[test]
fn a_list_in_a_code_page_is_refused_until_a_setting_names_it() {
    let desk = desk("");
    for (name, content) in [("unnamed", "a"), ("whole", "a"), ("damaged", "b")] {
        desk.write(&format!("in/{name}/café.tif"), content);
        desk.write(
            &format!("in/{name}/delivery.txt"),
            [MD5.as_bytes(), b"  caf\xE9.tif\r\n"].concat(),
        );
    }
    let printed = desk.run("run transfer unnamed").exits(1);
    assert_has(
        &printed,
        r"caf\xE9.tif, which is not UTF-8; name its encoding in [transfer] list_encoding",
    );
    desk.write("stepwell.toml", desk.read("stepwell.toml") + "list_encoding = 'windows-1252'");
    desk.run("run transfer whole damaged").exits(1);
    assert_eq!(ending(&desk, "whole"), "finished");
    assert_has(&ending(&desk, "damaged"), "the md5 of café.tif is");
}

#[test]
fn a_dataverse_description_that_is_cut_short_is_refused_under_any_type() {
    let desk = desk("");
    desk.write("in/set/a", "damaged");
    desk.write("in/set/metadata/dataset.json", r#"{"files": [{"dataFile": {"filename": "a", "#);
    assert_has(&desk.run("run transfer set").exits(1), "metadata/dataset.json is not JSON");
}

#[test]
fn a_damaged_bag_goes_on_by_the_command_that_why_names() {
    let desk = desk("");
    write_bag(&desk, "in/box", "b");
    desk.run("run transfer box").exits(1);
    write_bag(&desk, "in/box", "a");
    let why = desk.sql("SELECT why FROM stepwell.why");
    desk.ok(why.rsplit_once("then: stepwell ").unwrap().1);
    desk.ok("run transfer");
}
