//! Works from a spreadsheet with Bulkrax's columns.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::bags::*;
use crate::support::{Desk, assert_has, sized};

fn desk_with(sheet: &str, files: &[&str]) -> Desk {
    let desk = Desk::new();
    desk.write("in/works.csv", sheet);
    for name in files {
        desk.write(&format!("in/{name}"), format!("the bytes of {name}"));
    }
    desk
}

#[test]
fn rows_become_works_with_their_files_members_and_collections() {
    let desk = desk_with(
        "source_identifier,model,title,creator,subject_2,subject_1,file,visibility,parents,\
         children\n\
         maps,Collection,Maps,,,,,,,two\n\
         atlas,,Atlas,Ann | Bo,b|c,a,,open,charts,two\n\
         one,image,One,,,,a.txt;files/b.txt,open,atlas,\n\
         two,GenericWork,Two,,,,x/1.txt|y\\1.txt,,,\n\
         scan,FileSet,,,,,c.txt,open,one,\n",
        &["a.txt", "files/b.txt", "files/c.txt", "files/x/1.txt", "files/y/1.txt"],
    );
    desk.ok("works preflight in/works.csv");
    desk.ok("run work in/works.csv");

    let atlas = published(&desk, "atlas");
    let attributes =
        json!({ "title": ["Atlas"], "creator": ["Ann", "Bo"], "subject": ["a", "b|c"] });
    assert_eq!(atlas["attributes"], attributes);
    assert_eq!(atlas["members"], json!(["two", "one"]));
    assert_eq!(atlas["collection_ids"], json!(["charts"]));
    let one = published(&desk, "one");
    assert_eq!([&one["model"], &one["visibility"]], ["Image", "open"]);
    assert_eq!(one["files"][0]["checksums"]["sha256"], sha256("the bytes of a.txt"));
    assert_eq!(names_in(&desk, "repository/one"), ["a.txt", "b.txt", "c.txt", "work.json"]);
    let two = published(&desk, "two");
    assert_eq!([&two["model"], &two["visibility"]], ["Generic", "restricted"]);
    assert_eq!(two["collection_ids"], json!(["maps"]));
    assert_eq!(desk.read("repository/two/y_1.txt"), "the bytes of files/y/1.txt");
}

#[test]
fn an_edited_sheet_updates_only_the_works_that_changed() {
    let sheet = "key,title,file,visibility,delete\nsame,Same,a.txt,open,\nnamed,Old,a.txt,open,\n\
        filed,Filed,b.txt|c.txt,open,\nclosed,Closed,a.txt,open,\ngone,Gone,d.txt,open,\n";
    let desk = desk_with(sheet, &["a.txt", "b.txt", "c.txt", "d.txt"]);
    desk.write("stepwell.toml", "[work]\nstaging = 'staged'");
    desk.ok("run work in/works.csv");
    desk.write(
        "in/works.csv",
        "Title;Key;File;Visibility;Delete\nGone;gone;d.txt;open;TRUE\nNew;named;a.txt;open;\n\
         Filed;filed;b.txt;open;\nClosed;closed;lost.txt;private;\nSame;same;a.txt;open;\n",
    );
    desk.write("in/b.txt", "another scan");
    std::fs::remove_file(desk.path("in/d.txt")).unwrap();

    let printed = desk.run("run work in/works.csv").exits(1);
    assert_has(&printed, "4 restarted with changed input, 1 already known");
    assert_eq!(published(&desk, "named")["attributes"]["title"], json!(["New"]));
    assert_eq!(names_in(&desk, "repository/filed"), ["b.txt", "work.json"]);
    assert_eq!(desk.read("repository/filed/b.txt"), "another scan");
    assert_eq!(names_in(&desk, "staged/filed").len(), 1);
    assert_eq!(names_in(&desk, "repository/.withdrawn"), ["closed", "gone"]);

    desk.write("in/other.csv", "key,title,file\nsame,Another work,a.txt\n");
    assert_has(&desk.run("submit work in/other.csv").exits(1), "two different works have the pid");
}

#[test]
fn no_step_reads_the_sheet_and_a_reset_skips_no_check() {
    let desk = desk_with("id,title,file\nw,W,a.txt\nlate,Late,b.txt\n", &["a.txt", "b.txt"]);
    desk.ok("db migrate");
    desk.ok("submit work in/works.csv");
    std::fs::remove_file(desk.path("in/works.csv")).unwrap();
    desk.sql("UPDATE stepwell.items SET state = 'model' WHERE key = 'w'");
    desk.ok("run work");
    assert_eq!(
        published(&desk, "w")["files"][0]["checksums"]["sha256"],
        sha256("the bytes of a.txt")
    );

    desk.write("stepwell.toml", "[work]\nrepository = 'second'");
    desk.ok("run work");
    assert_eq!(desk.read("second/w/a.txt"), "the bytes of a.txt");
    desk.write("stepwell.toml", "[work]\nrepository = 'second'\ndefault_model = 'Image'");
    assert_has(&desk.ok("works remap w"), "1 work to update");

    desk.write("in/b.txt", "changed");
    desk.sql("UPDATE stepwell.items SET state = 'upload' WHERE key = 'late'");
    assert_has(&desk.run("run work").exits(1), "a file has changed since it was validated");
}

#[test]
fn all_errors_are_reported_at_once_and_no_file_comes_from_elsewhere() {
    let desk = desk_with("", &["a.txt", "both.txt", "files/both.txt", ".key"]);
    desk.write("secret.txt", "secret");
    symlink("../../secret.txt", desk.path("in/files/link.txt")).unwrap();
    symlink(".key", desk.path("in/alias.txt")).unwrap();
    symlink(desk.path(""), desk.path("in/up")).unwrap();
    let absolute = format!("absolute,T,{},", desk.path("secret.txt").display());
    let outside = "lies outside the sheet's folder";
    let rows = [
        ("climbs,T,../secret.txt,", outside),
        (&absolute, outside),
        ("linked,T,link.txt,", outside),
        ("through,T,up/secret.txt,", outside),
        ("hidden,T,.key,", "is hidden"),
        ("aliased,T,alias.txt,", "is hidden"),
        ("both,T,both.txt,", "both beside the sheet and under files/"),
        ("lost,T,lost.txt,pubic", "nor under files/: \"lost.txt\"; its access is \"pubic\""),
        (",T,a.txt,", "it has no id"),
        ("a/b,T,a.txt,", "no slash"),
        ("shifted,Maps, old,a.txt,open", "more cells than the header"),
        ("twice,T,a.txt,", "another row has the same pid"),
    ];
    let lines = rows.map(|(line, _)| line).join("\n");
    let more = "twice,U,a.txt,\nuntitled,,a.txt,\nfine,T,a.txt,";
    desk.write("in/works.csv", format!("pid,title,file,visibility\n{lines}\n{more}"));

    let printed = desk.run("run work in/works.csv").exits(1);
    for (number, (_, cause)) in (2..).zip(rows) {
        let is_it = |line: &str| line.contains(&format!("row {number}")) && line.contains(cause);
        assert!(printed.lines().any(is_it), "row {number}: {printed}");
    }
    assert_has(&printed, "`title` has no value");
    assert_eq!(names_in(&desk, "repository"), [".staging", "fine"]);
    let preflight = desk.run("works preflight in/works.csv").exits(1);
    assert_has(&preflight, &format!("defect in 4 works: a file {outside}"));
    assert_has(&preflight, "12 works: 1 without defects, 11 with");
}

#[test]
fn access_is_restricted_unless_it_is_said_and_fails_where_it_is_unclear() {
    let header = "id,title,file,model,visibility,embargo_release_date,visibility_after_embargo,\
        lease_expiration_date,embargo until,access_right";
    let cases = [
        ("silent", ",,,,,,", Ok("authenticated")),
        ("public", ",Public,,,,,", Ok("open")),
        ("private", ",PRIVATE,,,,,", Ok("restricted")),
        ("own", ",osu,,,,,", Ok("osu")),
        ("film", "Video,open,,,,,", Ok("authenticated")),
        ("sealed", ",embargo,31/01/2099,open,,,", Ok("embargo")),
        ("dated", ",open,2099-01-31,,,,", Ok("embargo")),
        ("ended", ",embargo,2001-01-31,open,,,", Ok("open")),
        ("shut", ",restricted,2001-01-31,open,,,", Ok("restricted")),
        ("righted", ",,,,,,Closed access", Ok("restricted")),
        ("undated", ",embargo,,open,,,", Err("an embargo with no date")),
        ("dateless", ",,,open,,,", Err("an embargo with no date")),
        ("vague", ",open,01/02/2099,,,,", Err("not a date as YYYY-MM-DD")),
        ("torn", ",authenticated,2099-01-31,open,,,", Err("both authenticated and open")),
        ("leased", ",open,,,2099-01-31,,", Err("leases are not migrated")),
        ("misnamed", ",open,,,,2099-01-31,", Err("`embargo_until` may say who can see it")),
        ("mistyped", "Vidoe,open,,,,,", Err("Video")),
    ];
    let lines = cases.map(|(pid, rest, _)| format!("{pid},T,a.txt,{rest}")).join("\n");
    let desk = desk_with(&format!("{header}\n{lines}"), &["a.txt"]);
    desk.write(
        "stepwell.toml",
        "[work]\nskip_unmapped = true\nsite.default_visibility = 'authenticated'\n\
         types.Video.groups = [{ name = 'public', visibility = 'authenticated' }]",
    );
    let printed = desk.run("run work in/works.csv").exits(1);
    for (pid, _, expected) in cases {
        match expected {
            Ok(visibility) => assert_eq!(published(&desk, pid)["visibility"], visibility, "{pid}"),
            Err(cause) => {
                assert_has(&printed, cause);
                assert!(!desk.path(format!("repository/{pid}")).exists(), "{pid}");
            }
        }
    }
    assert_eq!(published(&desk, "sealed")["embargo_release_date"], "2099-01-31");
}

#[test]
fn a_column_that_is_no_property_needs_a_mapping_in_either_spelling() {
    let desk = desk_with("id,title,file,Date,Shelf Mark,donor\nw,T,a.txt,1900,A|B,Ann", &["a.txt"]);
    let printed = desk.run("works preflight in/works.csv").exits(1);
    assert_has(&printed, "the field `shelf_mark` is not in the crosswalk");
    desk.write("stepwell.toml", "[work]\nrules = 'rules'");
    desk.write(
        "rules/crosswalk_overrides.yml",
        "overrides:\n- { uri: shelf_mark, property: source, multivalue: true }\n\
         - { predicate: donor, ignore: true }",
    );
    desk.ok("run work in/works.csv");
    let attributes = json!({ "title": ["T"], "date_created": ["1900"], "source": ["A", "B"] });
    assert_eq!(published(&desk, "w")["attributes"], attributes);
    assert!(!desk.column("env", "w").contains("Ann"));
}

fn ods(rows: &str) -> Vec<u8> {
    let content = format!(
        "<document-content><body><spreadsheet><table name='Works'>{rows}</table></spreadsheet>\
         </body></document-content>"
    );
    zipped("", &Files::from([("content.xml".into(), content.into())]))
}

#[test]
fn a_workbook_and_a_csv_file_in_another_encoding_give_the_same_work() {
    let desk = desk_with("", &["a.txt"]);
    desk.write(
        "in/works.csv",
        b"Our maps\r\n\r\nID;Title;Date Created;File\r\n7;Caf\xE9;1900-01-31;a.txt",
    );
    assert_has(&desk.run("run work in/works.csv").exits(1), "--encoding windows-1252");
    desk.ok("works preflight in/works.csv --encoding windows-1252");
    desk.ok("run work in/works.csv --encoding windows-1252");
    assert_eq!(published(&desk, "7")["attributes"]["title"], json!(["Café"]));

    let text = |text: &str| format!("<table-cell><p>{text}</p></table-cell>");
    let header = ["id", "title", "date_created", "file"].map(text).concat();
    let date = "<table-cell date-value='1900-01-31T00:00:00'/>";
    let cells = format!("<table-cell value='7'/>{}{date}{}", text("Café"), text("a.txt"));
    let sheet =
        |row: &str| ods(&format!("<table-row>{header}</table-row><{row}>{cells}</table-row>"));
    desk.write("in/works.ods", sheet("table-row"));
    assert_has(&desk.ok("submit work in/works.ods"), "1 already known");
    desk.write("in/works.ods", sheet("table-row visibility='filter'"));
    assert_has(&desk.run("works preflight in/works.ods").exits(1), "its row is hidden");
}

#[test]
fn a_long_chain_of_members_is_preflighted() {
    let count = sized(4_000, 100_000);
    let rows: String = (0..count).map(|row| format!("w{row},T,a.txt,w{}\n", row + 1)).collect();
    let desk = desk_with(&format!("id,title,file,children\n{rows}"), &["a.txt"]);
    assert_has(&desk.ok("works preflight in/works.csv"), &format!("{count} without defects"));
}

#[test]
fn a_row_that_is_garbled_by_an_edit_takes_its_public_work_down() {
    let sheet = |row: &str| format!("id,title,file,visibility\n{row}\nv,V,a.txt,open\n");
    let desk = desk_with(&sheet("w,Letters,a.txt,open"), &["a.txt"]);
    desk.ok("run work in/works.csv");
    desk.write("in/works.csv", sheet("w,Letters, 1900,a.txt,restricted"));
    desk.run("run work in/works.csv").exits(1);
    assert!(!desk.path("repository/w").exists() && desk.path("repository/v").exists());
}

#[test]
fn a_repeated_row_takes_its_public_work_down_unless_both_leave_it_open() {
    let header =
        "id,title,file,visibility,delete,available,description,lease_expiration_date,private";
    let sheet = |rows: &str| format!("{header}\n{rows}");
    let pids = ["open", "gone", "shut", "later", "ends", "leased", "noted"];
    let open_rows = pids.map(|pid| format!("{pid},T,a.txt,open\n")).concat();
    let desk = desk_with(&sheet(&open_rows), &["a.txt"]);
    desk.ok("run work in/works.csv");
    let repeats = "open,U,a.txt,open
        gone,,,,true
        shut,T,a.txt,restricted
        later,T,a.txt,open,,2099-01-01
        ends,T,a.txt,open,,,info:eu-repo/date/embargoEnd/2099-01-01
        leased,T,a.txt,open,,,,2099-01-01
        noted,T,a.txt,open,,,,,yes";
    desk.write("in/works.csv", sheet(&(open_rows + repeats)));
    desk.run("run work in/works.csv").exits(1);
    assert_eq!(names_in(&desk, "repository"), [".staging", ".withdrawn", "open"]);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'failed'"), "7");
}

#[test]
fn a_sites_own_closing_word_and_an_embargos_end_count_among_the_rights() {
    let desk = desk_with(
        "id,model,title,file,visibility,access_right,rights,parents
        beside,,T,a.txt,open,Reading room only,,
        rights,,T,a.txt,open,,Reading room only,
        holder,,T,,open,,,
        scan,FileSet,,a.txt,,,Reading room only,holder
        ends,,T,a.txt,open,,info:eu-repo/date/embargoEnd/2099-01-01,
        silent,,T,a.txt,,,Staff,
        free,,T,a.txt,open,,Public,",
        &["a.txt"],
    );
    let settings = "[work.site]\ngroups = [{ name = 'public', visibility = 'open' },
        { name = 'Staff', visibility = 'authenticated' },
        { name = 'Reading room only', visibility = 'restricted' }]";
    desk.write("stepwell.toml", settings);
    desk.ok("run work in/works.csv");
    let visibility = |pid| published(&desk, pid)["visibility"].take();
    assert_eq!(["beside", "rights", "holder", "silent"].map(visibility), ["restricted"; 4]);
    assert_eq!(["ends", "free"].map(visibility), ["embargo", "open"]);
}

#[test]
fn every_sign_of_less_access_counts_beside_an_open_visibility() {
    let desk = desk_with(
        "id,model,title,file,visibility,available,access_right,embargo_release_date,private,parents
        later,,T,a.txt,open,2099-01-01,,,,
        closed,,T,a.txt,open,,Restricted,,,
        worded,,T,a.txt,open,,All rights reserved,,,
        year,,T,a.txt,open,,,1905-07-22,,
        holder,,T,,open,,,,,
        scan,FileSet,,a.txt,,,,,yes,holder",
        &["a.txt"],
    );
    desk.write("stepwell.toml", "[work]\nskip_unmapped = true");
    let printed = desk.run("run work in/works.csv").exits(1);
    assert_has(&printed, "ends on 1905-07-22, which cannot be meant");
    assert_has(&printed, "its file's `private` may say who can see that");
    let visibilities =
        ["later", "closed", "worded"].map(|pid| published(&desk, pid)["visibility"].take());
    assert_eq!(visibilities, ["embargo", "restricted", "open"]);
    assert_eq!(names_in(&desk, "repository"), [".staging", "closed", "later", "worded"]);
}

#[test]
fn a_first_row_that_reads_like_headings_is_a_work_and_mappings_go_by_the_heading_or_the_term() {
    let desk = desk_with(
        "id,title,Call Number,provenance,children,file
        id-1,Title 1,,,,a.txt
        Total,Total,B7,Bought,id-1,",
        &["a.txt"],
    );
    desk.write("stepwell.toml", "[work]\nrules = 'rules'");
    desk.write(
        "rules/crosswalk_overrides.yml",
        "overrides: [{ uri: Call Number, property: source, multivalue: true },
            { uri: 'http://purl.org/dc/terms/provenance', ignore: true }]",
    );
    desk.ok("run work in/works.csv");
    assert_eq!(published(&desk, "id-1")["attributes"], json!({ "title": ["Title 1"] }));
    assert_eq!(
        published(&desk, "Total")["attributes"],
        json!({ "title": ["Total"], "source": ["B7"] })
    );
}

#[test]
fn a_hidden_column_is_not_published() {
    let desk = desk_with("", &["a.txt"]);
    let cell = |text| format!("<table-cell><p>{text}</p></table-cell>");
    let row =
        |texts: [&'static str; 4]| format!("<table-row>{}</table-row>", texts.map(cell).concat());
    let rows = [["description", "id", "title", "file"], ["Bought cheaply", "w", "T", "a.txt"]];
    let hidden = "<table-column visibility='collapse'/>";
    desk.write("in/works.ods", ods(&format!("{hidden}{}", rows.map(row).concat())));
    assert_has(&desk.run("run work in/works.ods").exits(1), "`description` is in a hidden column");
    assert!(!desk.path("repository/w").exists());
}
