//! Inventories that say more, or less, to a person than their bare cells do.

use std::io::{Cursor, Read, Write};

use super::*;
use crate::support::own_file;

const ENDINGS: [&str; 3] = ["xlsx", "xls", "ods"];
const HEAD: &str = "ID,Matter,Document,Beoordeling,Grond";

/// Writes the workbooks that `orders` describes; see `save_as.py`. False without its libraries.
pub fn save_as(desk: &Desk, orders: Value) -> bool {
    let Some(tools) = needed("STEPWELL_TEST_SHEET_TOOLS") else { return false };
    desk.write("orders.json", orders.to_string());
    let script =
        format!("python3 {} orders.json", own_file("tests/it/dossier/save_as.py").display());
    output_of(desk.shell(&script).env("PYTHONPATH", tools));
    true
}

/// A sheet whose header is [`HEAD`] and then the first line of `rest`.
fn sheet(rest: &str) -> Value {
    json!({ "csv": format!("{HEAD},{rest}") })
}

fn with(mut sheet: Value, key: &str, value: Value) -> Value {
    sheet[key] = value;
    sheet
}

/// Makes a folder for each case and format, and returns each folder with its case.
fn folders<'a, T>(desk: &Desk, cases: &'a [(Vec<Value>, T)]) -> Option<Vec<(String, &'a T)>> {
    let orders = cases
        .iter()
        .enumerate()
        .map(|(number, (sheets, _))| (format!("{number}-*/lijst.*"), json!(sheets)));
    let named = cases
        .iter()
        .enumerate()
        .flat_map(|(number, (_, case))| ENDINGS.map(|ending| (format!("{number}-{ending}"), case)));
    save_as(desk, orders.collect()).then(|| named.collect())
}

/// Returns what is said of each of the folders, notes and errors alike.
fn submit<T>(desk: &Desk, folders: &[(String, T)]) -> Vec<String> {
    let names: Vec<&str> = folders.iter().map(|(name, _)| &**name).collect();
    let receipt = desk.json(&format!("submit dossier {}", names.join(" ")));
    let lines = ["notes", "problems"]
        .iter()
        .flat_map(|kind| receipt[kind].as_array().unwrap())
        .flat_map(Value::as_str);
    let of = |name| {
        lines
            .clone()
            .filter(|line| line.starts_with(&format!("{name}/")))
            .collect::<Vec<_>>()
            .join("\n")
    };
    names.iter().map(of).collect()
}

/// Each row as `ID NAME` if it is public, and else as `-`.
fn public_rows(desk: &Desk, key: &str) -> String {
    desk.sql(&format!(
        "SELECT string_agg(CASE WHEN facts ->> 'judgement' IN ('public', 'partial_public')
         AND facts -> 'suspended' = 'false'
             THEN concat_ws(' ', facts ->> 'id', facts ->> 'name', nullif(facts ->> 'remark', ''))
             ELSE '-' END, ', ' ORDER BY number)
         FROM stepwell.dossier_documents WHERE dossier = '{key}'"
    ))
}

#[test]
fn a_workbook_is_read_as_it_shows() {
    let plain = sheet("Opgeschort\n1,m,a,openbaar,,ja\n2,m,b,openbaar,,");
    let stale = json!({ "csv": format!("{HEAD}\n1,m,a,openbaar,"), "name": "Oud", "hidden": true });
    let two_rows =
        |header: &str| json!({ "csv": format!("{header}\n1,m,a,openbaar,,ja\n2,m,b,openbaar,,") });
    let cases = [
        (
            vec![sheet("Opgeschort\n1,m,a,openbaar,,ja\n2,^,b,^,,^\n3,^,c,^,,nee")],
            ("-, -, 3 c", ""),
        ),
        (vec![two_rows(&format!("Stuk,<,<,Besluit,<,Opgeschort\n{HEAD},^"))], ("-, 2 b", "")),
        (vec![two_rows(&format!("Stuk,,,Besluit,,Opgeschort\n{HEAD},"))], ("-, 2 b", "")),
        (vec![two_rows(&format!("Document,<,<,,,Opgeschort\n{HEAD},ja/nee"))], ("-, 2 b", "")),
        (vec![two_rows(&format!("{HEAD},Opgeschort\n^,^,^,^,^,ja/nee"))], ("-, 2 b", "")),
        (
            vec![two_rows("ID,Matter,Document,Beoordeling,<,Status\n,,,,Grond,Opgeschort")],
            ("-, 2 b", ""),
        ),
        (
            vec![two_rows(&format!("Opgeschorte en andere stukken,<,<,<,<,<\n{HEAD},Opgeschort"))],
            ("-, 2 b", ""),
        ),
        (vec![stale, plain.clone()], ("-, 2 b", "these sheets are ignored: \"Oud\" (hidden)")),
        (
            vec![json!({ "csv": "Besluit van mei", "name": "Voorblad" }), plain.clone()],
            ("-, 2 b", "\"Voorblad\""),
        ),
        (
            vec![with(plain.clone(), "hidden_columns", json!([5]))],
            ("-, 2 b", "hidden: F (\"Opgeschort\", hidden)"),
        ),
        (vec![with(plain, "hidden_rows", json!([1]))], ("-, 2 b", "1 row that the sheet hides")),
        (
            vec![with(
                sheet("Opmerking,Pagina's\n1,m,a,openbaar,,intern,=1+1"),
                "hidden_columns",
                json!([5]),
            )],
            ("1 a", "these columns are ignored: F (\"Opmerking\", hidden), G (\"Pagina's\")"),
        ),
        (vec![sheet("Opgeschort\n1,m,a,openbaar,,\n,,,,,=1+1")], ("1 a", "")),
        (
            vec![sheet(
                "Opgeschort@@ja als het is opgeschort\n1,m,a,openbaar,,ja@@opgeschort tot 2 \
                 mei\n2,m,b,openbaar@@gezien,,",
            )],
            ("-, 2 b", ""),
        ),
        (
            vec![sheet("Zaak\n1,7,a,Openbaar.,,\n2,7,b,ｏｐｅｎｂａａｒ,,\nTotaal,14,,,,")],
            ("1 a, 2 b", "row 4 is passed over"),
        ),
    ];
    let desk = Desk::new();
    desk.ok("db migrate");
    let Some(folders) = folders(&desk, &cases) else { return };
    let said = submit(&desk, &folders);
    desk.ok("run dossier");
    for ((folder, (rows, note)), said) in folders.iter().zip(said) {
        assert_eq!(public_rows(&desk, folder), *rows, "{folder}: {said}");
        assert_has(&said, note);
    }
}

#[test]
fn a_workbook_that_leaves_doubt_is_refused_by_its_cell() {
    let public = sheet("Opgeschort\n1,m,a,openbaar,,");
    let other = |name: &str, csv: &str| json!({ "name": name, "csv": csv });
    let cases = [
        (
            vec![sheet("Opgeschort\n1,m,a,openbaar,,=1+1")],
            "row 2: cell F2 has a formula with no stored value",
        ),
        (
            vec![sheet("Opgeschort\n1,m,a,openbaar,,=1+1\n2,m,b,openbaar,,^")],
            "cell F3 has a formula",
        ),
        (vec![sheet("Opgeschort\n1,m,a,=1+1,,")], "cell D2 has a formula"),
        (vec![sheet("=1+1\n1,m,a,openbaar,,misschien")], "in the header, cell F1 has a formula"),
        (vec![sheet("Opgeschort\n1,m,a,#N/A,,")], "cell D2 shows an error"),
        (vec![sheet("Opgeschort\n1,m,a,openbaar,nee,<")], "cell F2 is merged with column E"),
        (vec![sheet("Zaak\nLater,<,<,<,<,<\n1,m,a,openbaar,,")], "cell B2 is merged with column A"),
        (vec![sheet("Opgeschort,<\n1,m,a,openbaar,,,ja")], "but cell G2 says \"ja\""),
        (vec![sheet("Opgeschort\n1,m,a,~openbaar,,")], "cell D2 is struck through"),
        (
            vec![with(public.clone(), "hidden_rows", json!([1]))],
            "cell D2 makes it public, but the row is hidden",
        ),
        (
            vec![with(public.clone(), "hidden_columns", json!([3]))],
            "cell D2 makes it public, but its column is hidden",
        ),
        (
            vec![with(public.clone(), "hidden", json!(true)), other("Leeg", "x")],
            "only the hidden sheet \"Blad1\"",
        ),
        (
            vec![public.clone(), with(public.clone(), "name", json!("Deel 2"))],
            "\"Blad1\" and \"Deel 2\" both",
        ),
        (vec![public.clone(), other("Nagekomen", "ID,Uitgesteld\n1,ja")], "\"Nagekomen\" both"),
        (
            vec![other("Gesorteerd", &format!("1,m,a,openbaar,\n{HEAD}\nx,m,b,openbaar,"))],
            "a document above its header",
        ),
        (
            vec![with(public.clone(), "flat_rows", json!([1]))],
            "cell D2 makes it public, but the row is hidden",
        ),
        (
            vec![sheet("Zaak\n1,m,a,openbaar@@Let op: nog niet publiceren,,")],
            "the comment on cell D2 says",
        ),
        (vec![sheet("Zaak\n1,m,a,openbaar,,@@is aangehouden")], "the comment on cell F2 says"),
        (
            vec![sheet("Opgeschort@@17 is opgeschort\n17,m,a,openbaar,,")],
            "the comment on cell F1 says",
        ),
        (
            vec![other("Titel", &format!("Alles is opgeschort\n{HEAD}\n1,m,a,openbaar,"))],
            "the title in cell A1 says",
        ),
        (
            vec![public.clone(), other("Voorblad", "Stuk 1 is uitgesteld.")],
            "on the sheet \"Voorblad\", row 1 says",
        ),
        (
            vec![with(
                sheet("Opmerking\n1,m,a,openbaar,,is nu opgeschort"),
                "hidden_columns",
                json!([5]),
            )],
            "but cell F2 says",
        ),
        (vec![public, other("Opgeschort", "1")], "\"Opgeschort\" both"),
    ];
    let desk = Desk::new();
    desk.ok("db migrate");
    let Some(folders) = folders(&desk, &cases) else { return };
    for ((folder, cause), said) in folders.iter().zip(submit(&desk, &folders)) {
        assert!(said.contains(**cause), "{folder}: no {cause:?} in {said:?}");
    }
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
}

/// Copies a workbook, with `old` replaced by `new` in its parts.
fn rewrite(desk: &Desk, from: &str, to: &str, changes: &[(&str, &str)]) {
    let mut source = zip::ZipArchive::new(std::fs::File::open(desk.path(from)).unwrap()).unwrap();
    let mut copy = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut all = String::new();
    for index in 0..source.len() {
        let mut part = source.by_index(index).unwrap();
        let mut text = String::new();
        part.read_to_string(&mut text).unwrap();
        all += &text;
        copy.start_file(
            String::from_utf8_lossy(part.name_raw()),
            zip::write::SimpleFileOptions::default(),
        )
        .unwrap();
        copy.write_all(
            changes.iter().fold(text, |text, (old, new)| text.replace(old, new)).as_bytes(),
        )
        .unwrap();
    }
    changes.iter().for_each(|(old, _)| assert_has(&all, old));
    desk.write(to, copy.finish().unwrap().into_inner());
}

#[test]
fn a_stored_result_counts_and_a_placeholder_or_a_covered_value_does_not() {
    let desk = Desk::new();
    let formula = sheet("Opgeschort\n1,m,a,openbaar,,=1-1");
    let two = sheet("Opgeschort\n1,m,a,openbaar,,nee\n2,m,b,openbaar,,ja");
    if !save_as(&desk, json!({ "formula.*": [formula], "two.*": [two] })) {
        return;
    }
    let zero = ("</f><v />", "</f><v>0</v>");
    rewrite(&desk, "formula.xlsx", "d/lijst.xlsx", &[zero]);
    assert_has(&desk.run("run dossier d").exits(1), "cell F2 has a formula with no stored value");
    let merge =
        |range| format!("</sheetData><mergeCells><mergeCell ref=\"{range}\"/></mergeCells>");
    rewrite(&desk, "two.xlsx", "d/lijst.xlsx", &[("</sheetData>", &merge("F2:F1048576"))]);
    assert_has(&desk.run("run dossier d").exits(1), "cell F3 holds \"ja\" under a merged cell");
    rewrite(&desk, "two.xlsx", "d/lijst.xlsx", &[("</sheetData>", &merge("F"))]);
    assert_has(&desk.run("run dossier d").exits(1), "damaged");
    rewrite(&desk, "formula.xlsx", "d/lijst.xlsx", &[zero, ("fullCalcOnLoad=\"1\"", "")]);
    desk.ok("run dossier d");
    assert_eq!(public_rows(&desk, "d"), "1 a");
}

#[test]
fn a_text_box_that_suspends_is_refused() {
    let desk = Desk::new();
    if !save_as(&desk, json!({ "noted.*": [sheet("Zaak\n1,m,a,openbaar,,@@gezien")] })) {
        return;
    }
    let drawn = "<wsDr><txBody><p><r><t>Alles is op</t></r><r><t>geschort</t></r></p></txBody>";
    let as_drawing = [
        ("relationships/comments", "relationships/drawing"),
        ("/xl/comments/comment1.xml\" Id", "../comments/comment1.xml\" Id"),
        ("<commentList>", &format!("{drawn}</wsDr><commentList>")),
    ];
    rewrite(&desk, "noted.xlsx", "x/lijst.xlsx", &as_drawing);
    let shapes = "<table:shapes><draw:frame><text:p>Alles is \
        opgeschort</text:p></draw:frame></table:shapes>";
    rewrite(
        &desk,
        "noted.ods",
        "o/lijst.ods",
        &[("</table:table>", &format!("{shapes}</table:table>"))],
    );
    for folder in ["x", "o"] {
        assert_has(
            &desk.run(&format!("run dossier {folder}")).exits(1),
            "a text box says \"Alles is opgeschort\"",
        );
    }
}

#[test]
fn nothing_that_may_close_a_document_is_ignored() {
    let cases = [
        (
            "Definitieve beoordeling\n1,m,a,openbaar,,niet openbaar",
            "column F (\"Definitieve beoordeling\") looks like",
        ),
        ("Uitgestelde verstrekking\n1,m,a,openbaar,,ja", "it has a value in cell F2"),
        ("Status\n1,m,a,openbaar,,Opgeschort tot mei", "cell F2 says \"Opgeschort tot mei\""),
        ("Status\n1,m,a,openbaar,,aangehouden", "cell F2 says \"aangehouden\""),
        ("Besluit\n1,m,a,openbaar,,Weigeren", "cell F2 says \"Weigeren\""),
        ("Notitie\n1,m,a,openbaar,,Let op: dit stuk is voorlopig opgeschort", "but cell F2 says"),
        ("Toelichting\n1,m,a,openbaar,,De verstrekking is uitgesteld", "but cell F2 says"),
        ("Online\n1,m,a,openbaar,,nee", "column F (\"Online\") looks like"),
        ("Zaak\n1,m,a (NIET PUBLICEREN),openbaar,,", "but cell C2 says"),
        (
            "Toelichting\n1,m,a,openbaar,,\"Zie\n2,m,b,niet openbaar,,\n3,m,c,openbaar,,buis 12\"",
            "cell F2 starts with a quote",
        ),
        ("Advies\n1,m,a,openbaar,,Deels openbaar", "column F (\"Advies\") looks like"),
        ("\n1,m,a,openbaar,,x", "column F (no heading) looks like"),
        ("Openbaarmaking\n1,m,a,openbaar,,deels openbaar", "but cell F2 says \"deels openbaar\""),
        ("Opgeschort,Opgeschort tot\n1,m,a,openbaar,,,1 mei", "but cell G2 says \"1 mei\""),
        ("Toelichting\n1,m,a,openbaar,,Opgeschort vanwege bezwaar", "but cell F2 says"),
        (
            "Zaak\n1,m,a,openbaar,,\nID,Matter,Document,Zaak,Grond,Beoordeling\n2,m,b,openbaar,,x",
            "rows 1 and 3 are different",
        ),
        ("Zaak\n1,m,\"a,niet openbaar,,\n2,m,\"b\",openbaar,,", "cell C2 starts with a quote"),
        ("Zaak\n1,m,\",niet openbaar,,\n2,m,\",openbaar,,", "cell C2 starts with a quote"),
    ];
    let desk = Desk::new();
    for (rest, cause) in cases {
        desk.write("d/lijst.csv", format!("{HEAD},{rest}\n"));
        assert_has(&desk.run("run dossier d").exits(1), cause);
    }
    desk.write(
        "d/lijst.csv",
        format!("{HEAD},Beoordelaar,Uitgesteld\n1,m,\"a,\nb\",openbaar,,Smit,\n"),
    );
    assert_has(
        &desk.ok("run dossier d"),
        "these columns are ignored: F (\"Beoordelaar\"), G (\"Uitgesteld\")",
    );
}

#[test]
fn what_only_explains_is_taken_and_what_is_not_read_is_named() {
    let titled = json!({
        "csv": format!("Verzoek over de opschorting van een \
            vergunning\n{HEAD},Opgeschort,Onderwerp\n\
            1,m,a,openbaar@@Datum gezien,,n.v.t.,Aanhouden besluit kade"),
    });
    let legend =
        json!({ "name": "Legenda", "csv": "Term,Omschrijving\nNiet openbaar,Geweigerd stuk" });
    let desk = Desk::new();
    if !save_as(&desk, json!({ "d-*/lijst.*": [titled, legend] })) {
        return;
    }
    for ending in ENDINGS {
        assert_has(
            &desk.ok(&format!("run dossier d-{ending}")),
            "the comment on cell D3 (\"Datum gezien\")",
        );
    }
    let printed =
        "<headerFooter><oddHeader>&amp;CNiet publiceren</oddHeader></headerFooter></worksheet>";
    rewrite(&desk, "d-xlsx/lijst.xlsx", "p/lijst.xlsx", &[("</worksheet>", printed)]);
    assert_has(&desk.run("run dossier p").exits(1), "the header or footer for printing says");

    desk.write("f/lijst.csv", format!("{HEAD},Datum\n1001.0,m,a,openbaar,,3/1/2024\n"));
    assert_has(&desk.ok("run dossier f"), "dates such as 3/1/2024 are read with the day first");
    assert_eq!(public_rows(&desk, "f"), "1001 a");
}
