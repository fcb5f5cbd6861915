//! Pictures, Office files and e-mail, with no Tika.

use std::io::{Cursor, Write};

use image::{GrayImage, ImageFormat, imageops};

use super::{inspect::zipped, workbooks::save_as, *};

fn scan(text: &str) -> GrayImage {
    let desk = Desk::new();
    desk.write("in.pdf", pdf(&[Page::Text(text)]));
    output_of(&mut desk.shell("pdftoppm -gray -singlefile -r 150 -H 900 -W 900 in.pdf out"));
    image::open(desk.path("out.pgm")).unwrap().into_luma8()
}

fn saved(picture: impl Into<image::DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

#[test]
fn a_picture_of_a_few_words_is_read_whichever_way_up() {
    let mut pages = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut pages).unwrap();
    for page in
        [scan("De eerste meerpaal staat"), imageops::rotate270(&scan("De tweede bolder ook"))]
    {
        encoder.write_image::<tiff::encoder::colortype::Gray8>(900, 900, &page).unwrap();
    }
    // Black all over, and seen only where it is opaque.
    let ink = scan("Zie de doorzichtige ducdalf");
    let clear = image::GrayAlphaImage::from_fn(900, 900, |x, y| [0, !ink[(x, y)][0]].into());
    let desk = desk_with(&[
        ("1.jpg", &saved(imageops::rotate90(&scan("De loopbrug is klaar")), ImageFormat::Jpeg)),
        ("2.png", &saved(imageops::rotate180(&scan("De ankerketting is stuk")), ImageFormat::Png)),
        ("3.tif", pages.get_ref()),
        ("4.png", &saved(clear, ImageFormat::Png)),
        ("5.png", &saved(ink, ImageFormat::Png)[..200]),
        ("6.tif", b""),
    ]);
    desk.write("in.pdf", pdf(&[Page::Text("Een gefaxte havenmeester")]));
    output_of(
        &mut desk
            .shell("pdftoppm -tiff -mono -tiffcompression ccittfax4 -r 200 -singlefile in.pdf d/6"),
    );
    desk.ok("run dossier d");
    assert_eq!(
        ["loopbrug", "ankerketting", "meerpaal", "bolder", "ducdalf", "havenmeester"]
            .map(|word| found(&desk, word)),
        ["d-m-1:1", "d-m-2:1", "d-m-3:1", "d-m-3:2", "d-m-4:1", "d-m-6:1"]
    );
    assert_eq!(documents(&desk, &["status"])[3..5], ["complete", "unread"]);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.dossier_thumbnails"), "6");
}

/// With the streams that [MS-OXMSG] gives a subject, a body and a sender's name.
fn outlook(texts: [&str; 3]) -> Vec<u8> {
    let mut file =
        cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).unwrap();
    file.create_stream("__properties_version1.0").unwrap().write_all(&[0; 32]).unwrap();
    for (tag, text) in ["0037", "1000", "0C1A"].into_iter().zip(texts) {
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        file.create_stream(format!("__substg1.0_{tag}001F")).unwrap().write_all(&bytes).unwrap();
    }
    file.into_inner().into_inner()
}

#[test]
fn word_open_document_and_mail_give_what_their_reader_sees() {
    let word = "<document><body><p><r><t>De meer</t></r><r><t>paal</t><tab/><t>in 2021</t></r>\
        <r><rPr><vertAlign val='superscript'/></rPr><t>3</t></r>\
        <del><r><delText>weggeheim</delText></r></del></p>\
        <tbl><tr><tc><p><r><br type='page'/><t>Noord</t><noBreakHyphen/><t>Holland</t></r></p></tc></tr></tbl>\
        </body></document>";
    let footer = "<ftr><p><r><t>voetregel</t></r></p></ftr>";
    let open = "<document-content><body><text><tracked-changes><changed-region><p>weggeheim</p>\
        </changed-region></tracked-changes><h>De bol<span>der</span><s/>staat\
        <annotation><p>notitiegeheim</p></annotation><note><note-citation>1</note-citation>\
        <note-body><p>kleingedrukt</p></note-body></note> vast</h></text></body></document-content>";
    let hiding = "<document-content><style name='a'><text-properties display='none'/></style>\
        <style name='b' parent-style-name='a'/><p>Zichtbaar <span style-name='b'>stijlgeheim</span></p>\
        </document-content>";
    let blacked = "<document-content><style name='a'><text-properties color='#000000' \
        background-color='#000000'/></style><p style-name='a'>lakgeheim</p></document-content>";
    let mail = "From: =?utf-8?q?Andr=C3=A9?= <a@example.org>\nBcc: kopiegeheim@example.org\n\
        Subject: Loopbrug\nContent-Type: multipart/mixed; boundary=x\n\n--x\n\
        Content-Type: text/html; charset=iso-8859-1\nContent-Transfer-Encoding: quoted-printable\n\n\
        <p>Het <b>caf=E9</b> is di=\ncht</p>\n--x\nContent-Type: application/pdf\n\
        Content-Disposition: attachment; filename=b.pdf\n\nx\n--x--\n";
    let desk = desk_with(&[
        ("1.docx", &zipped(&[("word/footer1.xml", footer), ("word/document.xml", word)])),
        ("2.odt", &zipped(&[("content.xml", open)])),
        ("3.odt", &zipped(&[("content.xml", hiding)])),
        ("4.eml", mail.as_bytes()),
        ("5.msg", &outlook(["Ankerketting", "Zij is geïnspecteerd", "Havendienst"])),
        ("6.docx", &zipped(&[("word/document.xml", "<document><p>")])),
        ("7.odt", &zipped(&[("content.xml", blacked)])),
        ("8.eml", b"From: a@example.org\nContent-Type: text/html\n\n<p hidden>postgeheim"),
    ]);
    desk.ok("run dossier d");
    assert_has(&desk.run("dossiers publish d").exits(2), "held: d-m-3, d-m-4, d-m-7, d-m-8");
    desk.ok("dossiers release d 4 --kind attachment");
    assert_has(&desk.run("dossiers publish d --dry-run").exits(2), "in 4 files, findings");
    assert_eq!(
        documents(&desk, &["status"]),
        ["complete", "complete", "held", "partly read", "complete", "unread", "held", "held"]
    );
    assert_has(&desk.ok("dossiers show d"), "a part of it is damaged");
    for (words, places) in [
        ("\"meerpaal in 2021\"", "d-m-1:1"),
        ("\"noord holland\" voetregel", "d-m-1:2"),
        ("\"bolder staat vast\" kleingedrukt", "d-m-2:1"),
        ("zichtbaar", "d-m-3:1"),
        ("andre loopbrug \"cafe is dicht\"", "d-m-4:1"),
        ("ankerketting geinspecteerd havendienst", "d-m-5:1"),
    ] {
        assert_eq!(found(&desk, words), places, "{words}");
    }
    assert_eq!(tables_with(&desk, "geheim"), ["dossier_contents"], "only among the findings");
}

#[test]
fn each_sheet_of_a_workbook_is_a_page_and_a_hidden_cell_holds_it() {
    let names = ["1.xlsx", "2.xls", "3.ods", "4.xlsx", "5.xls", "6.ods"];
    let desk = desk_with(&names.map(|name| (name, &b""[..])));
    let plain = json!([{ "csv": "Post,Bedrag\nBaggeren,4711" }, { "name": "Twee", "csv": "Steiger,2023-11-04" }]);
    let folded = json!([{ "csv": "Kade,kolomgeheim", "hidden_columns": [1] }]);
    if !save_as(&desk, json!({ "plain.*": plain, "folded.*": folded })) {
        return;
    }
    for (name, source) in names.iter().zip([["plain"; 3], ["folded"; 3]].concat()) {
        std::fs::rename(
            desk.path(format!("{source}{}", &name[1..])),
            desk.path(format!("d/{name}")),
        )
        .unwrap();
    }
    desk.ok("run dossier d");
    assert_eq!(documents(&desk, &["status"]), [["complete"; 3], ["held"; 3]].concat());
    assert_eq!(found(&desk, "baggeren 4711"), "d-m-1:1 d-m-2:1 d-m-3:1");
    assert_eq!(found(&desk, "steiger 2023-11-04"), "d-m-1:2 d-m-2:2 d-m-3:2");
    assert_eq!(found(&desk, "kolomgeheim"), "");
}

#[test]
fn every_coding_of_a_tiff_gives_the_same_picture() {
    let Some(tools) = needed("STEPWELL_TEST_SHEET_TOOLS") else { return };
    let desk = Desk::new();
    desk.write("in.png", saved(scan("De meerpaal"), ImageFormat::Png));
    desk.write(
        "save.py",
        "from PIL import Image
picture = Image.open('in.png').crop((50, 100, 349, 200)).convert('1', dither=Image.Dither.NONE)
picture.save('plain.png')
for name, mode, options in [
    ('raw', '1', {}), ('rle', '1', dict(compression='tiff_ccitt')),
    ('g3', '1', dict(compression='group3', strip_size=999)),
    ('g3-2d', '1', dict(compression='group3', tiffinfo={292: 5})),
    ('g4-reversed', '1', dict(compression='group4', tiffinfo={266: 2})),
    ('g4-white', '1', dict(compression='group4', tiffinfo={262: 0})),
    ('white', '1', dict(tiffinfo={262: 0})),
    ('palette', 'P', dict(compression='tiff_lzw')), ('cmyk', 'CMYK', {}), ('alpha', 'LA', {}),
]:
    picture.convert(mode).save(name + '.tif', **options)",
    );
    output_of(desk.shell("python3 save.py").env("PYTHONPATH", tools));
    let drawn = |media_type: &str, name: &str| {
        let words = format!("dossiers draw-here {media_type} 1 300 {name}");
        let output = desk.command(&words).output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let expected = drawn("image/png", "plain.png");
    assert!(expected.contains(&0) && expected.contains(&255));
    for name in "raw rle g3 g3-2d g4-reversed g4-white white palette cmyk alpha".split(' ') {
        assert!(drawn("image/tiff", &format!("{name}.tif")) == expected, "{name}");
    }
}
