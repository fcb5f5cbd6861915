//! PDFs of the tests' own making.

use std::process::Command;

use crate::support::{Desk, output_of};

pub enum Page<'a> {
    Text(&'a str),
    /// A picture of the first text, with the second stamped on it.
    Scan(&'a str, &'a str),
    /// Its font maps `f` to a private character.
    Broken(&'a str),
    /// 200 inches square, and empty.
    Huge,
}

const SCAN_SIZE: [usize; 2] = [1000, 1400];
const UNICODE_MAP: &str = "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 \
    begincodespacerange <00> <FF> \
                           endcodespacerange 1 beginbfchar <66> <E01E> endbfchar endcmap end end";

pub fn stream(dictionary: &str, bytes: &[u8]) -> Vec<u8> {
    [
        format!("<< {dictionary} /Length {} >>\nstream\n", bytes.len()).as_bytes(),
        bytes,
        b"\nendstream",
    ]
    .concat()
}

fn lines(font: &str, text: &str) -> String {
    format!(
        "BT /{font} 16 Tf 22 TL 40 780 Td {} ET",
        text.lines().map(|line| format!("({line}) ' ")).collect::<String>()
    )
}

/// The first page of `file`, as a scanner would see it.
pub fn picture(file: &[u8]) -> Vec<u8> {
    let desk = Desk::new();
    let [width, height] = SCAN_SIZE;
    desk.write("in.pdf", file);
    let options = format!("-gray -singlefile -scale-to-x {width} -scale-to-y {height} in.pdf out");
    output_of(Command::new("pdftoppm").args(options.split(' ')).current_dir(desk.path("")));
    let file = std::fs::read(desk.path("out.pgm")).unwrap();
    let kind = format!(
        "/Subtype /Image /Width {width} /Height {height} /ColorSpace /DeviceGray /BitsPerComponent \
         8"
    );
    stream(&kind, &file[file.len() - width * height..])
}

fn assemble(pages: &[Page], trailer: &str) -> Vec<u8> {
    let font = |more| {
        format!("<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica {more} >>").into_bytes()
    };
    let mut objects = vec![
        b"<< /Type /Catalog /Pages 2 0 R >>".into(),
        Vec::new(),
        font(""),
        font("/ToUnicode 5 0 R"),
    ];
    objects.push(stream("", UNICODE_MAP.as_bytes()));
    let mut kids = String::new();
    for page in pages {
        let mut size = "595 842";
        let mut pictures = String::new();
        let drawing = match page {
            Page::Text(text) => lines("Sound", text),
            Page::Broken(text) => lines("Broken", text),
            Page::Scan(text, stamp) => {
                objects.push(picture(&pdf(&[Page::Text(text)])));
                pictures = format!("/XObject << /Scan {} 0 R >>", objects.len());
                format!(
                    "q 595 0 0 842 0 0 cm /Scan Do Q 1 0 0 1 0 -700 cm {}",
                    lines("Sound", stamp)
                )
            }
            Page::Huge => {
                size = "14400 14400";
                String::new()
            }
        };
        objects.push(stream("", drawing.as_bytes()));
        let resources = format!("<< /Font << /Sound 3 0 R /Broken 4 0 R >> {pictures} >>");
        objects.push(
            format!(
                "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size}] /Resources {resources} \
                 /Contents {} 0 R >>",
                objects.len()
            )
            .into(),
        );
        kids += &format!("{} 0 R ", objects.len());
    }
    objects[1] = format!("<< /Type /Pages /Count {} /Kids [{kids}] >>", pages.len()).into();
    joined(&objects, trailer)
}

/// The objects are numbered from 1, and the first is the catalogue.
pub fn joined(objects: &[Vec<u8>], trailer: &str) -> Vec<u8> {
    let mut file = b"%PDF-1.4\n".to_vec();
    let size = objects.len() + 1;
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    file.extend(
        format!(
            "{table}trailer\n<< /Size {size} /Root 1 0 R {trailer} >>\nstartxref\n{}\n%%EOF\n",
            file.len()
        )
        .bytes(),
    );
    file
}

pub fn pdf(pages: &[Page]) -> Vec<u8> {
    assemble(pages, "")
}

/// No password opens it.
pub fn locked() -> Vec<u8> {
    let key = "ab".repeat(32);
    assemble(
        &[Page::Text("x")],
        &format!(
            "/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{key}> /U <{key}> >>"
        ),
    )
}

/// One page, drawn by hand in the font `F`.
#[derive(Default)]
pub struct Drawing<'a> {
    pub content: &'a str,
    pub page_entries: &'a str,
    pub catalogue_entries: &'a str,
    /// Object 6. The page may draw it as `Extra`, or name it as the layer `Layer`.
    pub extra: &'a [u8],
    pub trailer: &'a str,
}

impl Drawing<'_> {
    pub fn pdf(&self) -> Vec<u8> {
        let listed =
            if self.content.contains("/Extra") { "/XObject << /Extra 6 0 R >>" } else { "" };
        let layers =
            if self.content.contains("/Layer") { "/Properties << /Layer 6 0 R >>" } else { "" };
        let resources = format!(
            "/Font << /F 4 0 R >> /ExtGState << /Marker << /ca 0.4 >> >> {listed} {layers}"
        );
        let page = format!(
            "/Parent 2 0 R /MediaBox [0 0 595 842] /Resources << {resources} >> /Contents 5 0 R"
        );
        let objects = [
            format!("<< /Type /Catalog /Pages 2 0 R {} >>", self.catalogue_entries).into(),
            b"<< /Type /Pages /Count 1 /Kids [3 0 R] >>".into(),
            format!("<< /Type /Page {page} {} >>", self.page_entries).into(),
            b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".into(),
            stream("", self.content.as_bytes()),
            if self.extra.is_empty() { b"null".into() } else { self.extra.into() },
        ];
        joined(&objects, self.trailer)
    }
}

pub const SENTENCE: &str =
    "BT /F 11 Tf 60 700 Td (De melder heet Vosgeheim en woont aan de kade.) Tj ET ";
pub const OVER_NAME: &str = "137 697 58 13 re ";

pub fn drawn(content: &str) -> Vec<u8> {
    Drawing { content, ..Drawing::default() }.pdf()
}

/// With a black box over the name.
pub fn badly_redacted() -> Vec<u8> {
    drawn(&format!("{SENTENCE}{OVER_NAME}f"))
}

/// With the name in its properties alone.
pub fn with_author() -> Vec<u8> {
    let content = "BT /F 11 Tf 60 700 Td (De steiger is klaar.) Tj ET";
    Drawing {
        content,
        extra: b"<< /Author (Auteurgeheim) >>",
        trailer: "/Info 6 0 R",
        ..Drawing::default()
    }
    .pdf()
}
