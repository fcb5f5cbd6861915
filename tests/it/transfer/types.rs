//! Each type's own checks, on a good transfer and on one with a fault.

use super::*;
use crate::support::assert_has;

const MD5_OF_A: &str = "0cc175b9c0f1b6a831c399e269772661";

fn write(desk: &Desk, folder: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, text)| desk.write(&format!("in/{folder}/{name}"), text));
}

#[track_caller]
fn fails(desk: &Desk, arguments: &str, cause: &str) {
    assert_has(&desk.run(&format!("run transfer {arguments}")).exits(1), cause);
}

#[test]
fn bags_are_validated_and_laid_out() {
    let desk = desk("");
    let manifest =
        format!("{MD5_OF_A}  data/.a\n{MD5_OF_A}  data/metadata/m\n{MD5_OF_A}  data/objects/o\n");
    let declaration = "BagIt-Version: 0.97\nTag-File-Character-Encoding: UTF-8\n";
    write(
        &desk,
        "bag",
        &[
            ("bagit.txt", declaration),
            ("manifest-md5.txt", &manifest),
            ("data/.a", "a"),
            ("data/metadata/m", "a"),
            ("data/objects/o", "a"),
        ],
    );
    sh(&desk, "cd in; tar czf tarred.TGZ bag; cd bag; python3 -m zipfile -c ../zipped.zip *");
    desk.ok("run transfer bag --type unzipped-bag");
    desk.ok("run transfer tarred.TGZ zipped.zip --type zipped-bag");
    for stored in ["bag", "tarred", "zipped"].map(|name| package(&desk, name)) {
        assert_eq!(files(&stored, "objects"), [".a", "o"]);
        assert_eq!(
            (&files(&stored, "metadata")[..2], files(&stored, "logs/BagIt")),
            (&["m".into(), "manifest-md5.txt".into()][..], vec!["bagit.txt".into()])
        );
    }
    fails(&desk, "bag/data --type zipped-bag", "is a folder");
    write(&desk, "bag", &[("data/.a", "bb")]);
    fails(&desk, "bag --type unzipped-bag", "data/.a: its md5 is");
}

#[test]
fn a_dspace_export_is_checked_against_its_mets() {
    let desk = desk("");
    let group = |purpose, name| {
        format!(
            "<fileGrp USE='{purpose}'><file CHECKSUM='{MD5_OF_A}' CHECKSUMTYPE='MD5'><FLocat \
             x:href='{name}'/></file></fileGrp>"
        )
    };
    let mets = format!(
        "<mets xmlns:x='http://www.w3.org/1999/xlink'><fileSec>{}{}</fileSec></mets>",
        group("ORIGINAL", "b1"),
        group("LICENSE", "b2")
    );
    write(&desk, "item", &[("mets.xml", &mets), ("b1", "a"), ("b2", "a")]);
    let zip = |name, files| {
        sh(
            &desk,
            &format!("mkdir -p in/all; cd in/item; python3 -m zipfile -c ../{name}.zip {files}"),
        )
    };
    zip("all/ITEM@1", "*");
    zip("short", "mets.xml b1");
    zip("bare", "b1");
    desk.ok("run transfer all all/ITEM@1.zip --type dspace");
    assert_eq!(
        files(&package(&desk, "all"), "objects"),
        ["ITEM_1/b1", "ITEM_1/b2", "ITEM_1/mets.xml"]
    );
    assert_has(&read(&package(&desk, "ITEM_1"), METS), "<mets:fileGrp USE=\"license\">");
    fails(&desk, "short.zip --type dspace", "lists \"b2\", which is missing");
    fails(&desk, "bare.zip --type dspace", "no DSpace export");
    write(&desk, "item", &[("b1", "b")]);
    zip("changed", "*");
    fails(&desk, "changed.zip --type dspace", "the md5 of changed/b1 is");
}

#[test]
fn a_maildir_keeps_its_dotted_folders_and_yields_its_attachments() {
    let desk = desk("");
    let message = "Subject: Map\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nSee \
        it.\n--b\nContent-Type: image/png\n\
        Content-Disposition: attachment; \
        filename=\"=?UTF-8?Q?../cart=C3=A9.png?=\"\nContent-Transfer-Encoding: \
        base64\n\ndGhlIG1hcA==\n--b--\n";
    write(
        &desk,
        "mail",
        &[(".Sent/cur/1:2,S", message), ("Inbox/new/2", ""), ("Inbox/tmp/.keep", "")],
    );
    desk.ok("run transfer mail --type maildir");
    let stored = package(&desk, "mail");
    let objects = files(&package(&desk, "mail"), "objects");
    assert_eq!(
        objects[..3],
        ["Maildir/.Sent/cur/1_2_S", "Maildir/Inbox/new/2", "Maildir/Inbox/tmp/.keep"]
    );
    assert!(
        objects[3].starts_with("attachments/.Sent/cur/") && objects[3].ends_with("_.._carte.png"),
        "{objects:?}"
    );
    assert_eq!(read(&stored, &format!("data/objects/{}", objects[3])), "the map");
    assert_has(
        &read(&stored, "data/logs/attachmentExtraction.xml"),
        "<error message=\"Maildir/Inbox/new/2\">",
    );
    fails(&desk, "mail/Inbox/new --type maildir", "it is no maildir");
}

#[test]
fn a_trim_export_is_checked_against_its_listing_and_metadata() {
    let desk = desk("");
    let listing = " Volume in drive C has no label.\r\n\r\n Directory of \
        C:\\export\r\n\r\n01/31/2026  02:10 PM    <DIR>          .\r\n\
        01/31/2026  02:10 PM    <DIR>          Box 1\r\n\r\n Directory of C:\\export\\Box \
        1\r\n\r\n31/01/2026  14:10             1,024 A memo.DOC\r\n\
        \x20              1 File(s)          1,024 bytes\r\n";
    let document =
        format!("<Root><Document><MD5>{}</MD5></Document></Root>", MD5_OF_A.to_uppercase());
    let container = "<Root><Container><RetentionSchedule>P1</RetentionSchedule>\
    <DateClosed>2020-01-31</DateClosed></Container></Root>";
    let export = [
        ("manifest.txt", listing),
        ("Box 1/A memo.doc", "a"),
        ("Box 1/A memo_Metadata.xml", &document),
        ("Box 1/ContainerMetadata.xml", container),
    ];
    write(&desk, "trim", &export);
    desk.ok("run transfer trim --type trim");
    let stored = package(&desk, "trim");
    assert_eq!(files(&stored, "metadata/submissionDocumentation"), ["METS.xml", "manifest.txt"]);
    assert_has(&read(&stored, METS), "Box 1: retention schedule P1, closed 2020-01-31");
    assert!(
        inspected(&stored).is_none_or(
            |files| files["objects/Box_1/A_memo.doc"]["events"][2] == "fixity check: pass"
        )
    );
    write(&desk, "dos", &export);
    desk.write("in/dos/Box 1/é.doc", "a");
    desk.write("in/dos/Box 1/é_Metadata.xml", &document);
    desk.write(
        "in/dos/manifest.txt",
        [listing.as_bytes(), b"31/01/2026  14:10    1 \x82.doc\r\n"].concat(),
    );
    assert_has(&desk.run("run transfer dos --type trim").exits(1), "[transfer] list_encoding");
    desk.write("stepwell.toml", desk.read("stepwell.toml") + "list_encoding = 'cp850'");
    desk.ok("run transfer dos --type trim --name labelled");
    let causes = [
        "needs a manifest.txt",
        "lists Box 1/A memo.DOC",
        "A memo_Metadata.xml is missing",
        "has no ContainerMetadata.xml",
    ];
    for (left_out, cause) in causes.into_iter().enumerate() {
        write(
            &desk,
            &left_out.to_string(),
            &[&export[..left_out], &export[left_out + 1..]].concat(),
        );
        fails(&desk, &format!("{left_out} --type TRIM"), cause);
    }
    write(&desk, "trim", &[("Box 1/A memo.doc", "bb")]);
    fails(&desk, "trim --type TRIM", "the md5 of Box 1/A memo.doc is");
}

#[test]
fn a_dataverse_export_with_a_missing_or_damaged_file_fails_under_any_type() {
    let desk = desk("");
    let fields = json!([
        { "typeName": "title", "value": "Tides" }, {
            "typeName": "author", "value": [{ "authorName": { "value": "Harbour office" } }]
        }
    ]);
    let listed = json!([
        {
            "dataFile": { "filename": "t.tab", "md5": MD5_OF_A, "originalFileFormat": "text/csv" }
        }, { "dataFile": { "filename": "n.txt", "md5": MD5_OF_A } }
    ]);
    let dataset = json!({
        "latestVersion": {
            "metadataBlocks": { "citation": { "fields": fields } }, "files": listed
        }
    })
    .to_string();
    write(
        &desk,
        "set",
        &[("metadata/dataset.json", &dataset), ("t.tab", "made"), ("n.txt", "other")],
    );
    fails(&desk, "set --type dataverse", "t.csv is missing");
    write(&desk, "set", &[("t.csv", "a")]);
    fails(&desk, "set --type dataverse", "the md5 of n.txt is");
    fails(&desk, "set --type standard", "the md5 of n.txt is");
    write(&desk, "set", &[("n.txt", "a")]);
    desk.ok("run transfer set --type dataverse");
    let mets = read(&package(&desk, "set"), METS);
    assert_eq!(
        [">pass<", ">fail<", "<dc:title>Tides<", "USE=\"derivative\""]
            .map(|part| mets.matches(part).count()),
        [2, 0, 1, 1]
    );
    write(&desk, "set", &[("metadata/dataset.json", "{}")]);
    fails(&desk, "set --type dataverse", "needs a title");
}
