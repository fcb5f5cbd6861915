//! `--file`

use super::*;
use crate::support::{Desk, Running, assert_has};

const ROWS: &str = "SELECT key, priority, env FROM stepwell.items ORDER BY id";

#[test]
fn a_file_as_people_save_it_gives_the_clean_files_items() {
    let desk = Desk::with(NOOPS);
    let clean = "key,title,priority\n007,\"Café, \"\"old\"\"\",5\nb,,\n";
    let utf16: Vec<u8> = "\u{FEFF}key\ttitle\tpriority\r\n007\tCafé, \"old\"\t5\r\nb\t\t\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [&[u8]; 6] = [
        clean.as_bytes(),
        &utf16,
        "\u{FEFF}Boxes, spring 2027;;;\r\n;;;\r\n KEY ;Title;Priority;\r\n007;\"Café, \"\"old\"\"\";5;\r\n;;;\r\n\r\nb;;;".as_bytes(),
        "sep=|\npriority|title|key\n5|Café, \"old\"|007\npriority|title|key\n||b\n".as_bytes(),
        "{\"key\": \"007\", \"title\": \"Café, \\\"old\\\"\", \"priority\": 5}\r\n\n{\"key\": \"b\", \"title\": \"\"}".as_bytes(),
        "{\"Key\": \"007\", \"env\": {\"title\": \"Café, \\\"old\\\"\"}, \"priority\": \"5\"}\n{\"key\": \"b\", \"env\": {\"title\": \"\"}}\n".as_bytes(),
    ];
    for (n, bytes) in variants.into_iter().enumerate() {
        desk.sql("TRUNCATE stepwell.items");
        desk.write("rows", bytes);
        let input = std::fs::File::open(desk.path("rows")).unwrap();
        Running::start_reading(&mut desk.command("submit m --file -"), input).finish().exits(0);
        assert_eq!(desk.sql(ROWS), "007|5|{\"title\": \"Café, \\\"old\\\"\"}\nb|0|{\"title\": \"\"}", "variant {n}");
    }
}

#[test]
fn bad_rows_are_named_by_line_and_the_others_go_in() {
    let desk = Desk::with(NOOPS);
    let filler: String = (0..3000).map(|n| format!("k{n},x,\r\n")).collect();
    let rows = format!(
        "id,note,run_at\r\na,1,\r\n\r\n,2,\r\nb,3,01/02/2027\r\nc,4\r\nd,5,,6\r\n{filler}a,7,\r\na,1,\r\ne,\"8,\r\nf,9,\r\n"
    );
    desk.write("rows.csv", rows);
    assert_has(&desk.run("submit m --file rows.csv").exits(2), "no column is named `key` (found: id, note, run_at)");
    let printed = desk.run("submit m --file rows.csv --key-column ID").exits(1);
    for part in [
        ":4: it has no `ID`",
        ":5: run_at is",
        ":6: it has 2 of",
        ":7: column 4 has a value",
        ":3008: the key \"a\" is on line 2 too",
        ":3010: a quote is never closed",
    ] {
        assert_has(&printed, part);
    }
    assert_eq!(desk.sql("SELECT count(*), min(env ->> 'note') FILTER (WHERE key = 'a') FROM stepwell.items"), "3001|1");

    desk.write("rows.csv", "key,title\nb1,\"Open\nb2,two\nb3,\"three\"\nb4,four\n");
    assert_has(&desk.run("submit m --file rows.csv").exits(1), ":2: a quote is not closed");
    desk.write(
        "rows.jsonl",
        format!("{{\"key\": 1}}\n{{\"key\": \n{{\"key\": \"{}\"}}\n{{\"key\": 2}}", "x".repeat(3 << 20)),
    );
    let printed = desk.run("submit m --file rows.jsonl").exits(1);
    [":2: it is not one whole JSON object", ":3: it is too long", "2 new"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
}

#[test]
fn headings_with_spaces_name_their_columns() {
    let desk = Desk::with(NOOPS);
    desk.write("boxes.csv", "Key,Run At,Group-Key,Shelf Mark\nbox,2040-01-31T22:00:00Z,shelf,A1\n");
    desk.ok("submit m --file boxes.csv");
    assert_eq!(desk.column("run_at::date, group_key, env", "box"), r#"2040-01-31|shelf|{"shelf mark": "A1"}"#);
}
