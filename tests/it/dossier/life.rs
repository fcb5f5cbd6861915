//! Publishing, now and later; taking that back; and the decision letter.

use super::*;
use crate::support::console::Console;

fn with_gaps() -> Desk {
    let desk = desk_with(&[
        ("1.txt", b"melder"),
        ("3.pdf", b"damaged"),
        ("4.bin", b"\0\x01"),
        ("5.pdf", &pdf::badly_redacted()),
        ("6.mp3", b"ID3\x04\0\0"),
    ]);
    let rows = (1..=6).map(|id| format!("{id},openbaar")).chain(["7,niet openbaar".into()]);
    desk.write(
        "d/lijst.csv",
        inventory(&Vec::from_iter(rows).iter().map(|row| &**row).collect::<Vec<_>>()),
    );
    desk.run("run dossier d").exits(1);
    desk
}

fn open_files(desk: &Desk) -> String {
    desk.sql("SELECT string_agg(number, ' ' ORDER BY number) FROM stepwell.dossier_public WHERE content IS NOT NULL")
}

fn log(desk: &Desk) -> Vec<String> {
    columns(&desk.json("dossiers log d"), &["event"])
}

#[test]
fn publish_refuses_a_dossier_with_gaps_until_it_is_told_to_leave_those_out() {
    let desk = with_gaps();
    let gaps = "failed: d-m-3; held: d-m-5; missing: d-m-2; unread: d-m-4";
    assert_has(&desk.run("dossiers publish d").exits(2), gaps);
    assert_has(&desk.run("dossiers publish d --at 2999-01-01T00:00:00Z").exits(2), gaps);
    let rehearsal = desk.ok("dossiers publish d --leave-out --dry-run");
    assert_has(
        &rehearsal,
        "7 rows, 1 of them without a name; 2 files with 1 page; no decision letter",
    );
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.dossier_public"), "0");

    assert_has(&desk.ok("dossiers publish d --leave-out"), gaps);
    assert_eq!(open_files(&desk), "d-m-1 d-m-6");
    desk.ok("dossiers release d 3 4");
    assert_eq!(open_files(&desk), "d-m-1 d-m-3 d-m-4 d-m-6");

    let before = desk.json("dossiers show d")["documents"].clone();
    desk.ok("dossiers unpublish d --explanation vergissing");
    assert_eq!((open_files(&desk), found_with(&desk, "", "melder")), Default::default());
    assert_eq!(desk.json("dossiers show d")["documents"], before);
    desk.ok("dossiers publish d --leave-out");
    assert_eq!(found_with(&desk, "", "melder"), "d-m-1:1");
    assert_eq!(log(&desk), ["published", "released", "released", "unpublished", "published"]);
}

#[test]
fn a_scheduled_dossier_goes_out_at_its_time_if_it_is_still_whole() {
    let desk = desk_with(&[("1.txt", b"melder")]);
    desk.ok("run dossier d");
    let status = || {
        desk.sql("SELECT published_at IS NOT NULL, publish_at IS NOT NULL FROM stepwell.dossiers")
    };
    let schedule = || desk.ok("dossiers publish d --at 2999-01-01T09:00:00+01:00");
    let pass_time = "UPDATE stepwell.dossiers SET publish_at = now() WHERE publish_at IS NOT NULL;
        UPDATE stepwell.items SET run_at = now() WHERE machine = 'dossier_publication'";
    assert_has(&desk.run("dossiers publish d --at 2001-01-01T00:00:00Z").exits(2), "has passed");
    assert_has(&schedule(), "at 2999-01-01 08:00:00 UTC");
    desk.ok("worker --until-idle");
    assert_eq!(status(), "f|t");
    assert_has(&desk.ok("dossiers list"), "scheduled");

    desk.ok("dossiers unpublish d");
    desk.sql(pass_time);
    desk.ok("worker --until-idle");
    assert_eq!(status(), "f|f");

    schedule();
    desk.write("1.pdf", pdf::badly_redacted());
    desk.ok("dossiers add-file d 1.pdf");
    desk.sql(pass_time);
    assert_has(&desk.run("run dossier_publication").exits(1), "held: d-m-1");
    assert_eq!(status(), "f|t");

    desk.write("1.txt", "beter");
    desk.ok("dossiers add-file d 1.txt");
    let soon = (chrono::Utc::now() + chrono::Duration::seconds(8)).to_rfc3339();
    desk.ok(&format!("dossiers publish d --at {soon}"));
    let _worker = desk.start("worker");
    desk.until(&format!("SELECT published_at >= '{soon}' FROM stepwell.dossiers"), "t");
    assert_eq!(found_with(&desk, "", "beter"), "d-m-1:1");
}

#[test]
fn a_decision_letter_is_inspected_like_any_file_and_no_inventory_removes_it() {
    let desk = desk_with(&[("1.txt", b"melder")]);
    desk.ok("run dossier d");
    desk.write("brief.pdf", pdf::with_author());
    desk.write("Wettelijk kader.txt", "artikelen");
    let attach =
        |option: &str| output_of(desk.command("dossiers attach d").args(option.split('|')));
    assert_has(&attach("--decision|brief.pdf|Wettelijk kader.txt"), "d_besluit, d_bijlage1");
    assert_has(&desk.run("dossiers publish d").exits(2), "held: d_besluit");
    desk.ok("dossiers release d besluit");
    assert_has(
        &desk.ok("dossiers publish d"),
        "the decision letter; as attachments, Wettelijk kader",
    );

    desk.write("d/besluit.txt", "los");
    desk.ok("run dossier d");
    assert_eq!(found_with(&desk, "--type decision", "steiger or artikel"), "d_besluit:1");
    desk.write("Wettelijk kader.txt", "nieuw");
    attach("Wettelijk kader.txt");
    assert_eq!(found_with(&desk, "", "nieuw or artikelen"), "d_bijlage1:1");
    desk.ok("dossiers withdraw d besluit --reason data_in_file");
    assert_has(&desk.run("dossiers attach d --decision brief.pdf").exits(2), "was withdrawn");
    assert_eq!(open_files(&desk), "d-m-1 d_bijlage1");

    desk.write("Klacht Vos.pdf", pdf::with_author());
    attach("Klacht Vos.pdf");
    let named = "SELECT count(*) FROM stepwell.dossier_public WHERE name = 'Klacht Vos'";
    assert_eq!(desk.sql(named), "0", "a held file's name is held too");
    desk.ok("dossiers release d bijlage2");
    assert_eq!(desk.sql(named), "1");
}

#[test]
fn the_console_has_the_same_life_cycle() {
    let desk = with_gaps();
    let console = Console::start(&desk, "");
    let mut operator = console.user("operator");
    operator
        .upload("/dossiers/upload", &[("key", b"d"), ("decision/brief.txt", b"Geachte")])
        .says(200, "Attached as d_besluit");
    desk.until("SELECT is_open FROM stepwell.dossier_report WHERE role = 'decision'", "t");
    let page = operator.get("/dossiers/dossier?key=d");
    let question = operator.press(&page, "Publish…", &[]);
    question.says(200, "missing: d-m-2").says(200, "the decision letter");
    operator.press(&question, "Publish", &[]).says(200, "so nothing was published");
    let question = operator.post("/dossiers/publish", &[("key", "d"), ("at", "2999-01-01T09:00")]);
    operator
        .press(&question, "Publish", &[("leave_out", "true")])
        .says(200, "2999-01-01 09:00:00 UTC");
    let question = operator.post("/dossiers/publish", &[("key", "d")]);
    operator.press(&question, "Publish", &[("leave_out", "true")]).says(200, "Published d");

    let unread = operator.get("/dossiers/document?number=d-m-4");
    operator
        .press(&unread, "Release it", &[("explanation", "tekening")])
        .says(200, "Released d-m-4");
    assert_eq!(open_files(&desk), "d-m-1 d-m-4 d-m-6 d_besluit");
    operator.get("/dossiers/search?words=geachte&type=decision").says(200, "<mark>Geachte");
    operator.get("/dossiers/search?words=geachte&type=pdf").says(200, "Nothing was found");
    assert_eq!(console.user("viewer").post("/dossiers/unpublish", &[("key", "d")]).status, 403);
    let question = operator.post("/dossiers/unpublish", &[("key", "d")]);
    operator.press(&question, "Unpublish", &[]).says(200, "a concept again");
    assert_eq!(log(&desk), ["scheduled", "published", "released", "unpublished"]);
}
