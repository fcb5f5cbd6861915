//! Archivematica's own samples, each driven by its own client and checked by other people's code.

use super::*;
use crate::support::{assert_has, test_data};

#[test]
fn amclient_drives_each_sample_to_its_result() {
    let Some((data, tools)) = test_data("archivematica").zip(needed("STEPWELL_TEST_PYTHON_TOOLS"))
    else {
        return;
    };
    let desk = Desk::new();
    let data = data.display();
    desk.write(
        "stepwell.toml",
        format!("[transfer]\nsources = ['{data}', 'in']\nidentifier = './fido'"),
    );
    desk.script(
        "fido",
        &format!("#!/bin/sh\nPYTHONPATH={tools} exec python3 {tools}/bin/fido \"$@\""),
    );
    sh(
        &desk,
        &format!(
            "mkdir in; tar xzf {data}/standard/badNames.tar.gz -C in; \
             tar xzf {data}/maildir/Maildir.tar.gz -C in"
        ),
    );
    let server = Server::start(&desk, "--concurrency 1");
    let sources = server.get("v2/location/")["objects"].clone();
    let drive = |kind: &str, path: &str| {
        let source = &sources[usize::from(!path.contains('/'))]["uuid"];
        let fields = json!({
            "transfer_name": "sample",
            "transfer_type": kind,
            "transfer_source": source,
            "transfer_directory": path,
            "processing_config": "automated"
        });
        outside(&["drive", &server.console.url, &server.key, &fields.to_string()]).unwrap()
    };
    let stored = |kind, path: &str, count| {
        let unit = drive(kind, path);
        assert_eq!([&unit["type"], &unit["status"]], ["SIP", "COMPLETE"], "{path}: {unit}");
        let files = inspected(unit["path"].as_str().unwrap().as_ref()).unwrap();
        assert_eq!(files.as_object().unwrap().len(), count, "{path}");
        files
    };

    assert_eq!(stored("standard", "standard/small", 1)["objects/small.txt"]["puid"], "x-fmt/111");
    assert_has(
        &stored("standard", "standard/UnicodeEncodedExample", 13)["objects/Pagina_01.jpg"]
            .to_string(),
        "Página_01.jpg",
    );
    let awkward = sh(&desk, "find in/badNames/objects in/badNames/metadata -type f | wc -l")
        .trim()
        .parse()
        .unwrap();
    assert_eq!(stored("standard", "badNames", awkward)["objects/__1/_at.txt"]["use"], "original");
    stored("zipfile", "zipfile/ZippedDirectoryTransferWithProcessing.zip", 3);
    stored("unzipped bag", "unzipped-bag/UnzippedBag", 2);
    stored("zipped bag", "zipped-bag/ZippedBag.zip", 2);
    stored("zipped bag", "zipped-bag/TarredBag.tar.gz", 2);
    assert_eq!(
        stored("dspace", "dspace/DSpaceExport", 5)["objects/ITEM_2429-2701/bitstream_39530.txt"]["use"],
        "text/ocr"
    );
    let mail = stored("maildir", "Maildir", 14).to_string();
    ["_chemistry_review.wpd", "_cat.jpg", "_dcbgcn_logo.gif"]
        .iter()
        .for_each(|name| assert_has(&mail, name));
    assert_eq!(
        stored("dataverse", "dataverse/AStudyOfMyAfternoonDrinks", 7)["objects/Drinks.csv"]["events"]
            [2],
        "fixity check: pass"
    );

    let failures = [
        (
            "standard",
            "standard/fixityCheckShouldFail",
            "match: the md5 of Nemastylis_geminiflora_Flower.PNG",
        ),
        ("unzipped bag", "unzipped-bag/bag fail manifest", "data/bagTest/README: its sha512"),
        ("unzipped bag", "unzipped-bag/bag fail payload oxum", "35661"),
    ];
    for (kind, path, cause) in failures {
        let unit = drive(kind, path);
        assert_has(&format!("{} {}", unit["reason"], unit["status"]), cause);
        assert_eq!(unit["status"], "FAILED");
    }
}
