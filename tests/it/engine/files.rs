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
        "\u{FEFF}Boxes, spring 2027;;;\r\n;;;\r\n KEY ;Title;Priority;\r\n007;\"Café, \
         \"\"old\"\"\";5.0;\r\n;;;\r\n\r\nb;;;"
            .as_bytes(),
        "sep=|\npriority|title|key\n5|Café, \"old\"|007\npriority|title|key\n||b\n".as_bytes(),
        "{\"key\": \"007\", \"title\": \"Café, \\\"old\\\"\", \"priority\": 5}\r\n\n{\"key\": \
         \"b\", \"title\": \"\"}"
            .as_bytes(),
        "{\"Key\": \"007\", \"env\": {\"title\": \"Café, \\\"old\\\"\"}, \
         \"priority\": \"5\"}\n{\"key\": \"b\", \"env\": {\"title\": \"\"}}\n"
            .as_bytes(),
    ];
    for (n, bytes) in variants.into_iter().enumerate() {
        desk.sql("TRUNCATE stepwell.items");
        desk.write("rows", bytes);
        let input = std::fs::File::open(desk.path("rows")).unwrap();
        Running::start_reading(&mut desk.command("submit m --file -"), input).finish().exits(0);
        assert_eq!(
            desk.sql(ROWS),
            "007|5|{\"title\": \"Café, \\\"old\\\"\"}\nb|0|{\"title\": \"\"}",
            "variant {n}"
        );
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
    assert_has(
        &desk.run("submit m --file rows.csv").exits(2),
        "no column is named `key` (found: id, note, run_at)",
    );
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
    assert_eq!(
        desk.sql(
            "SELECT count(*), min(env ->> 'note') FILTER (WHERE key = 'a') FROM stepwell.items"
        ),
        "3001|1"
    );

    let rows = r#"{"key": 3, "a": "\u0000"}
        {"key": 4, "a": "\\u0000"}
        {"key": 5, "a": 1, "env": {"a": 2}}"#;
    desk.write("rows.jsonl", rows);
    let printed = desk.run("submit m --file rows.jsonl").exits(1);
    for part in [":1: a value holds a NUL", ":3: `a` has one value, and another in `env`", "1 new"]
    {
        assert_has(&printed, part);
    }

    desk.write("rows.csv", "key,title\nb1,\"Open\nb2,two\nb3,\"three\"\nb4,four\n");
    assert_has(&desk.run("submit m --file rows.csv").exits(1), ":2: a quote is not closed");
    desk.write(
        "rows.jsonl",
        format!(
            "{{\"key\": 1}}\n{{\"key\": \n{{\"key\": \"{}\"}}\n{{\"key\": 2}}",
            "x".repeat(3 << 20)
        ),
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
    assert_eq!(
        desk.column("run_at::date, group_key, env", "box"),
        r#"2040-01-31|shelf|{"shelf mark": "A1"}"#
    );
}

#[test]
fn an_encoding_is_given_and_never_guessed_and_no_letter_is_replaced() {
    let desk = Desk::with(NOOPS);
    let refusal = |bytes: &[u8], code| {
        desk.write("rows", bytes);
        desk.run("submit m --file rows").exits(code)
    };
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let advice =
        "is not UTF-8; save the file as UTF-8, or name its encoding, as in --encoding windows-1252";
    let western: [&[u8]; 2] = [b"key\ncaf\xE9\n", b"\n{\"key\": \"caf\xE9\"}\n"];
    for bytes in western {
        assert_has(&refusal(bytes, 1), &format!("rows:2: it {advice}"));
        desk.ok("submit m --file rows --encoding windows-1252");
    }
    for text in ["key\ncafé\n", "{\"key\": \"café\"}\n"] {
        assert_has(&refusal(&utf16(text), 2), "--encoding utf-16le");
        desk.ok("run m --file rows --encoding utf-16le");
    }
    let half_a_letter = [utf16("\u{FEFF}key\ncaf"), vec![0x00, 0xD8], utf16("\n")].concat();
    assert_has(&refusal(&half_a_letter, 1), "rows:2: it is not UTF-16LE");
    assert_eq!(desk.sql("SELECT key FROM stepwell.items"), "café");
    assert_has(
        &desk.run("submit m --file rows --encoding ansi").exits(2),
        "there is no encoding \"ansi\"",
    );
    assert_has(&desk.run("submit m a --encoding utf-8").exits(2), "is given none");
}

#[test]
fn a_stray_quote_does_not_give_one_row_the_values_of_the_next() {
    let desk = Desk::with(NOOPS);
    desk.write("rows.csv", "key,a,title,b,c\nk1,,\"Open,1,1\nk2,,\"two\",2,2\n");
    assert_has(&desk.run("submit m --file rows.csv").exits(1), ":2: a quote is not closed");
    desk.write("rows.csv", "title,key,b\n\"Open,k1,1\n\"two\",k2,2\n");
    assert_has(&desk.run("submit m --file rows.csv").exits(1), ":2: a quote is not closed");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
}

#[test]
fn a_last_row_of_totals_is_no_item() {
    let desk = Desk::with(NOOPS);
    desk.write("rows.csv", "key,size\ntotal,1\nb,2\nTotal,3\n\n");
    assert_has(&desk.run("submit m --file rows.csv").exits(1), ":4: it looks like a row of totals");
    assert_eq!(desk.sql("SELECT key FROM stepwell.items ORDER BY id"), "total\nb");
}

/// The rows `k1` to `k{count}`, in one group. A few thousand make several chunks.
fn long_file(count: usize, note: impl Fn(usize) -> &'static str) -> String {
    let row =
        |n| format!("{{\"key\": \"k{n}\", \"group_key\": \"g\", \"note\": \"{}\"}}\n", note(n));
    (1..=count).map(row).collect()
}

const OUT_OF_ORDER: &str = "SELECT count(*) FROM (
    SELECT substr(key, 2)::integer AS n, run_at,
        lag(substr(key, 2)::integer) OVER line AS n_before, lag(run_at) OVER line AS run_at_before
    FROM stepwell.items WHERE group_key = 'g' WINDOW line AS (ORDER BY coalesce(ticket, id))) rows
    WHERE n < n_before OR run_at < run_at_before";

#[test]
fn a_long_file_keeps_its_order_past_known_refused_and_repeated_rows() {
    let desk = Desk::with(NOOPS);
    desk.ok("submit m k9000");
    let rows = long_file(20_000, |n| if n == 15_000 { "\\ud800" } else { "x" });
    desk.write("rows", rows + &long_file(10, |_| "x"));
    let printed = desk.run("submit m --file rows").exits(1);
    assert_has(&printed, "\"k15000\" was refused");
    assert_has(&printed, "19999 items: 19998 new, 1 restarted");
    assert_eq!(desk.sql(OUT_OF_ORDER), "0");

    desk.write("rows", long_file(14_000, |n| if n % 2 == 0 { "x" } else { "y" }));
    assert_has(
        &desk.ok("submit m --file rows"),
        "7000 restarted with changed input, 7000 already known",
    );
}

#[test]
fn later_rows_neither_pass_one_that_waits_nor_hold_up_whom_it_waits_for() {
    let desk = Desk::with(NOOPS);
    desk.ok("db migrate");
    desk.write("rows", long_file(6000, |_| "x"));
    let mut other = desk.session();
    other.sql("BEGIN; SELECT stepwell.submit('m', 'k1')");
    let submit = desk.start("submit m --file rows");
    desk.until("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'", "1");
    other.sql("SELECT stepwell.submit('m', 'k' || n) FROM generate_series(2001, 6000, 100) n");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");
    other.sql("ROLLBACK");
    assert_has(&submit.finish().exits(0), "6000 new");
    assert_eq!(desk.sql(OUT_OF_ORDER), "0");
}

#[test]
fn a_long_file_goes_through_a_pooler_with_one_connection() {
    let desk = Desk::with(NOOPS);
    desk.pool(1);
    desk.write("rows", long_file(10_000, |_| "x"));
    assert_has(&desk.ok("submit m --file rows"), "10000 new");
    assert_eq!(desk.sql(OUT_OF_ORDER), "0");
}
