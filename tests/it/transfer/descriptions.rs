//! What the depositor said reaches the METS, on the right file.

use super::*;
use crate::support::assert_has;

const PREMIS: &str = include_str!("premis.xml");

/// Two of its letters swap names when they are made plain.
fn write_letters(desk: &Desk, name: &str) {
    for file in ["brief é.txt", "brief_e.txt", "map 1/kaart.tif"] {
        desk.write(&format!("in/{name}/objects/{file}"), file);
    }
}

#[test]
fn every_kind_of_description_lands_on_its_file_also_when_the_package_comes_in_again() {
    let desk = desk("");
    write_letters(&desk, "box");
    let write = |name: &str, text: &str| desk.write(&format!("in/box/{name}"), text);
    write(
        "metadata/metadata.csv",
        "filename,dc.title,dc.subject,dc.subject,dcterms.spatial,Box no.\n\
         objects/brief é.txt,\"Dear <you>,\nall\",sea,sand,Delft,4\n\
         objects/map 1,Maps,,,,\nobjects/,Whole,,,,\n",
    );
    write(
        "metadata/metadata.json",
        r#"[{"filename": "objects/brief_e.txt", "dc.title": ["Other", ""], "dc.date": 1988}]"#,
    );
    write(
        "metadata/rights.csv",
        "file,basis,status,jurisdiction,start_date,end_date,terms,citation,note,\
         grant_act,grant_restriction,grant_start_date,doc_id_type,doc_id_value\n\
         objects/brief é.txt,copyright,,NL,2001-01-01,open,odd,,,publish,disallow,2002,deed,12\n\
         objects/brief é.txt,License,,,,,CC0,,,use,allow,,,\n\
         objects/brief_e.txt,statute,,NL,,,,Aw 15,,,,,,\n\
         objects/map 1,donor,,,,,,,by deed,read,conditional,,,\n",
    );
    write(
        "metadata/identifiers.json",
        r#"[{"file": "", "identifiers": [{"identifier": "ark:/1", "identifierType": "ARK"}]}]"#,
    );
    write("metadata/file_labels.csv", "brief é.txt,Page 1\n");
    write("metadata/premis.xml", PREMIS);
    write("metadata/submissionDocumentation/deed of gift.txt", "signed");
    write(
        "metadata/mets_structmap.xml",
        r#"<mets xmlns="http://www.loc.gov/METS/"><structMap TYPE="book"><div LABEL="One" DMDID="gone">
           <fptr FILEID="F1" CONTENTIDS="objects/brief é.txt"/></div></structMap></mets>"#,
    );
    for copy in
        ["access/map 1/kaart.jpg", "manualNormalization/preservation/b.pdf", "service/menu.txt"]
    {
        write(copy, copy);
    }
    write(
        "manualNormalization/normalization.csv",
        "brief é.txt;;manualNormalization/preservation/b.pdf\n",
    );
    sh(&desk, "mkdir in/box/objects/leeg");
    desk.ok("run transfer box");
    let first = package(&desk, "box");
    let mets = read(&first, METS);
    for part in
        ["Scan &amp; Co", "terms: odd", r#"LABEL="leeg""#, "<premis:endDate>OPEN", "is source of"]
    {
        assert_has(&mets, part);
    }
    output_of(desk.command("run transfer --name again").arg(&first));
    assert_has(&read(&package(&desk, "again"), METS), "<transfer_metadata><Bag-Software-Agent>");

    for stored in [first, package(&desk, "again")] {
        let Some(all) = described(&stored) else { return };
        let path = "objects/brief_e_1.txt";
        assert_eq!(read(&stored, &format!("data/{path}")), "brief é.txt");
        let fields =
            ["title=Dear <you>,\nall", "subject=sea", "subject=sand", "spatial=Delft", "box_no.=4"];
        assert_eq!(all[path]["fields"], json!(fields));
        assert_eq!(all[path]["rights"], json!(["Copyright publish", "License use"]));
        assert_eq!(all[path]["label"], "Page 1");
        assert_has(&inspected(&stored).unwrap()[path]["events"].to_string(), "capture: good");
        assert_has(&all["objects/brief_e.txt"]["fields"].to_string(), "title=Other");
        assert_eq!(all["objects/map_1/kaart.tif"]["rights"], json!(["Other read"]));
        assert_has(
            &all["objects"]["fields"].to_string(),
            r#"title=Whole","objectIdentifierType=ARK"#,
        );
        assert_eq!(all["objects/access/map_1/kaart.jpg"]["rights"], json!(["Other read"]));
        let copy = |path: &str| format!("{} {}", all[path]["use"], all[path]["source"]);
        assert_eq!(copy("objects/access/map_1/kaart.jpg"), r#""access" "objects/map_1/kaart.tif""#);
        assert_eq!(
            copy("objects/manualNormalization/preservation/b.pdf"),
            format!(r#""preservation" "{path}""#)
        );
        assert_eq!(copy("objects/service/menu.txt"), r#""original" null"#);
        assert_eq!(
            all["metadata/submissionDocumentation/deed_of_gift.txt"]["use"],
            "submissionDocumentation"
        );
    }
    let pointed =
        crate::support::console::between(&mets, r#"LABEL="One"><mets:fptr FILEID=""#, "\"");
    assert_has(
        crate::support::console::between(
            &mets,
            &format!("<mets:file ID=\"{pointed}"),
            "</mets:file>",
        ),
        "brief_e_1.txt",
    );
}

#[test]
fn a_table_is_read_as_a_spreadsheet_saves_it_and_a_fault_is_named_by_its_line() {
    let desk = desk("");
    let clean = "filename,dc.title\nobjects/brief é.txt,Één\n";
    let utf_16 = Vec::from_iter(
        format!("\u{FEFF}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes),
    );
    let fit: [&[u8]; 4] = [
        "\u{FEFF}Letters of 1900;\r\n;\r\nFilename;DC.Title\r\n;\r\nBRIEF É.txt;Één\r\n".as_bytes(),
        "dc.title,filename\rÉén,.\\objects\\brief e\u{301}.txt\r".as_bytes(),
        "filename,dc.title\ndata/objects/brief é.txt , Één\n\n".as_bytes(),
        &utf_16,
    ];
    let rights =
        |row: &str| format!("file,basis,start_date,grant_restriction\n{row}\n").into_bytes();
    let unfit = [
        (
            "metadata.csv",
            format!("{clean}objects/gone.txt,x\n").into_bytes(),
            "line 3: it names objects/gone.txt",
        ),
        (
            "metadata.csv",
            format!("{clean}objects/brief_e.txt,a, b\n").into(),
            "line 3: it has a value with no heading",
        ),
        ("metadata.csv", format!("{clean},Title\n").into(), "line 3: it names no file"),
        ("metadata.csv", b"filename,dc.title\nbrief \xE9.txt,x\n".into(), "[transfer] encoding"),
        ("metadata.csv", b"what,dc.title\na,b\n".into(), "no column headed"),
        ("Rights.csv", rights("brief_e.txt,gift,,"), "line 2: the basis is"),
        ("rights.csv", rights("brief_e.txt,donor,3/4/2020,"), "the day or the month first"),
        ("rights.csv", rights("brief_e.txt,donor,,no"), "the restriction is"),
        (
            "rights.csv",
            b"file,basis,restriction\nbrief_e.txt,donor,disallow".into(),
            "grant_restriction",
        ),
        ("file_labels.csv", b"brief_e.txt,1\ngone.txt,2".into(), "line 2: it names gone.txt"),
        ("file_labels.csv", b"brief_e.txt,1\nbrief_e.txt,2".into(), "line 2: an earlier line"),
        ("rights.csv", rights("brief_e.txt,donor,,\"allow\nbrief_e.txt,donor,,no\""), "its quote"),
        ("rights.csv", [b"map 1/kaart.tif,donor,,disallow\n\n", &*rights("brief_e.txt,donor,,")].concat(), "outside the table"),
        (
            "mets_structmap.xml",
            br#"<mets xmlns="http://www.loc.gov/METS/"><structMap><div ORDER="one"/></structMap></mets>"#.into(),
            "line 1: METS does not allow ORDER",
        ),
        ("identifiers.json", b"[{}]".into(), "missing field"),
        (
            "premis.xml",
            PREMIS.replace("brief é", "gone").into(),
            "line 2: it names objects/gone.txt",
        ),
    ];
    for (number, bytes) in fit.iter().enumerate() {
        write_letters(&desk, &format!("fit{number}"));
        desk.write(&format!("in/fit{number}/metadata/metadata.csv"), bytes);
    }
    for (number, (name, bytes, _)) in unfit.iter().enumerate() {
        write_letters(&desk, &format!("unfit{number}"));
        desk.write(&format!("in/unfit{number}/metadata/{name}"), bytes);
    }
    run_all(&desk).exits(1);
    for number in 0..fit.len() {
        let name = format!("fit{number}");
        assert_eq!(ending(&desk, &name), "finished", "{name}");
        let all = described(&package(&desk, &name));
        assert!(
            all.is_none_or(|all| all["objects/brief_e_1.txt"]["fields"] == json!(["title=Één"])),
            "{name}"
        );
    }
    for (number, (.., cause)) in unfit.iter().enumerate() {
        assert_has(&ending(&desk, &format!("unfit{number}")), cause);
    }

    sh(&desk, "sed -i /gone/d processing/currentlyProcessing/*/unfit0-*/metadata/metadata.csv");
    desk.ok("retry transfer");
    desk.run("run transfer");
    assert_eq!(ending(&desk, "unfit0"), "finished");
}

#[test]
fn a_bag_may_have_its_descriptions_beside_its_payload() {
    let desk = desk("");
    desk.write("in/bag/data/a.txt", "a");
    desk.write("in/bag/bagit.txt", "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n");
    desk.write("in/bag/metadata/metadata.csv", "filename,dc.title\ndata/a.txt,Beside\n");
    sh(&desk, "cd in/bag; sha256sum data/a.txt > manifest-sha256.txt");
    desk.ok("run transfer bag");
    assert_has(&read(&package(&desk, "bag"), METS), "<dc:title>Beside<");

    desk.write("in/bag/data/data/a.txt", "inner");
    sh(&desk, "cd in/bag; sha256sum data/data/a.txt >> manifest-sha256.txt");
    let said = desk.run("run transfer bag --name nested").exits(1);
    assert_has(&said, "may mean objects/a.txt or objects/data/a.txt");
}

#[test]
fn an_exact_name_wins_and_what_is_not_read_is_named() {
    let desk = desk("");
    for file in
        ["objects/\u{E9}", "objects/e\u{301}", "metadata/rights.csv.txt", "Metadata/rights.csv"]
    {
        desk.write(&format!("in/box/{file}"), file);
    }
    desk.write(
        "in/box/metadata/metadata.json",
        r#"[{"file": "\u00E9", "dc.title": "One", "dc.title": "Two"}, {"file": "e\u0301", "dc.title": "Apart"}]"#,
    );
    desk.write("in/box/metadata/rights (1).csv", "file,basis");
    let said = desk.ok("run transfer box");
    assert_has(&said, "(1).csv is kept, and not read");
    assert_has(&said, "metadata/rights.csv.txt is kept, and not read");
    assert_has(&said, "objects/Metadata/rights.csv is kept as an object");
    let mets = read(&package(&desk, "box"), METS);
    assert_has(&mets, "\"><dc:title>One</dc:title><dc:title>Two</dc:title></dcterms");
    assert_has(&mets, "\"><dc:title>Apart</dc:title></dcterms");
}
