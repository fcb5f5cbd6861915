//! A site that differs from what Stepwell expects stops the step once, and costs no work.

use super::{
    bags::*,
    hyrax::{CREATE, depositing, depositing_in},
    stand_in::{EMAIL, Fate, Hyrax, Profile},
};
use crate::support::{Desk, assert_has};

fn always(hyrax: &Hyrax, request: &'static str, status: u16) {
    hyrax.site().fates = Some(Box::new(move |line| {
        if line.starts_with(request) { Fate::Fails(status) } else { Fate::Answered }
    }));
}

#[track_caller]
fn assert_pauses(desk: &Desk, step: &str, cause: &str) {
    assert_has(&desk.run("run work bags").exits(3), cause);
    assert_eq!(desk.sql("SELECT state FROM stepwell.pauses"), step);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'failed'"), "0");
    desk.ok("resume --all");
}

#[test]
fn a_call_that_every_work_needs_pauses_its_step_at_the_first_failure() {
    let (desk, hyrax) = depositing("lag = '1s'");
    (0..12).for_each(|n| Export::titled(&format!("w{n}")).write(&desk));
    for (request, status, step, cause) in [
        ("GET /users/sign_in", 404, "upload", "correct [hyrax] url"),
        ("GET /dashboard", 500, "upload", "it answers GET /dashboard/my/works with 500"),
        ("POST /uploads", 413, "upload", "lower [hyrax] chunk_kb"),
        ("GET /catalog", 406, "persist", "it answers GET /catalog.json with 406"),
        (CREATE, 500, "persist", "check a mend with `stepwell works trial`"),
    ] {
        always(&hyrax, request, status);
        assert_pauses(&desk, step, cause);
    }
    assert_eq!(hyrax.count(CREATE), 1);
    hyrax.site().fates = None;
    desk.run("run work bags").exits(3);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'finished'"), "11");
}

#[test]
fn a_500_from_a_call_that_has_worked_is_an_outage_and_is_retried() {
    let (desk, hyrax) = depositing("");
    desk.ok("db migrate");
    let _worker = desk.start("worker");
    for pid in ["first", "second"] {
        Export::titled(pid).write(&desk);
        desk.ok(&format!("submit work bags/{pid}"));
        desk.until_at(pid, "done|finished");
        hyrax.once("GET /catalog", Fate::Fails(500));
    }
    assert_has(&desk.events("second"), "errored");

    hyrax.site().fates = None;
    hyrax.site().solr_fails = true;
    Export::titled("third").write(&desk);
    desk.ok("submit work bags/third");
    desk.until("SELECT bool_or(error LIKE '%while Solr fails') FROM stepwell.history", "t");
    hyrax.site().solr_fails = false;
    desk.until_at("third", "done|finished");
}

#[test]
fn oregon_digitals_refusals_are_named() {
    let (desk, hyrax) = depositing_in(Profile::Oregon, "");
    Export::titled("w").write(&desk);
    let sound = hyrax.settings();
    desk.write("stepwell.toml", sound.replace(EMAIL, "migrator@oregonstate.edu"));
    assert_pauses(&desk, "upload", "to single sign-on");
    desk.write("stepwell.toml", sound.replace("work_type = 'Generic'", ""));
    assert_pauses(&desk, "upload", "it answers GET /concern/generic_works/new with 404");
    desk.write("stepwell.toml", sound);
    hyrax.site().user_is_manager = false;
    assert_pauses(
        &desk,
        "upload",
        "403 Forbidden; give the user a role that may use the dashboard",
    );
}

#[test]
fn a_term_or_a_visibility_that_oregon_digital_lacks_is_not_sent() {
    let mapping = "fields.rights = 'rights_statement'\nvisibilities.uo = 'authenticated'";
    let (desk, hyrax) = depositing_in(Profile::Oregon, mapping);
    Export::titled("w")
        .says("<dc:rights> \"Ours\"")
        .read_by("University-of-Oregon", "")
        .write(&desk);
    let printed = desk.run("run work bags").exits(1);
    assert_has(&printed, "Hyrax's list for `rights_statement` lacks a value: \"Ours\"");
    assert_has(&printed, "this Hyrax has no visibility `authenticated`");
    assert_eq!(hyrax.work_count(), 0);
}

#[test]
fn a_download_that_fails_gets_no_file_deleted() {
    let (desk, hyrax) = depositing("lag = '0s'");
    Export::titled("w").write(&desk);
    desk.ok("run work bags");
    always(&hyrax, "GET /downloads", 500);
    Export::titled("w").with("content.txt", "a better scan").write(&desk);
    desk.ok("submit work bags");
    let _worker = desk.start("worker");
    desk.until("SELECT bool_or(error LIKE '%did not serve a file%') FROM stepwell.history", "t");
    assert_eq!(hyrax.members("w"), ["the scan of w"]);
}

#[test]
fn a_bot_check_is_not_taken_for_a_work_that_is_gone() {
    let (desk, hyrax) = depositing_in(Profile::Oregon, "");
    Export::titled("w").write(&desk);
    desk.ok("run work bags");
    hyrax.site().challenges_bots = true;
    assert_has(&desk.run("works reject w").exits(3), "to /challenge");
    assert_eq!(desk.sql("SELECT state FROM stepwell.pauses"), "close");
    hyrax.site().challenges_bots = false;
    desk.ok("resume --all");
    desk.ok("run work");
    assert_eq!(hyrax.work("w").visibility, "restricted");
}

#[test]
fn a_site_between_fedora_and_valkyrie_is_not_taken_to_have_lost_the_work() {
    let (desk, hyrax) = depositing_in(Profile::Valkyrie, "");
    hyrax.site().has_wings_too = true;
    Export::titled("w").write(&desk);
    assert_pauses(&desk, "verify", "runs Valkyrie with Wings still on");
    desk.ok("reset work w --to persist");
    assert_pauses(&desk, "persist", "runs Valkyrie with Wings still on");
    assert_eq!(hyrax.count(CREATE), 1);
}

#[test]
fn a_work_is_not_sent_into_a_set_or_collection_that_the_site_lacks() {
    let (desk, hyrax) = depositing("[work]\nrules = 'rules'");
    let sets = "primary_set_crosswalk: []\ninstitution_crosswalk: []\ndefault_admin_set_id: theses";
    desk.write("rules/crosswalk_admin_sets.yml", sets);
    Export::titled("w").says("<ons:set> <x:/ns:charts>").write(&desk);
    let missing = ["Hyrax has no admin set theses", "Hyrax has no collection charts"];
    for command in ["works preflight bags", "run work bags"] {
        let printed = desk.run(command).exits(1);
        missing.iter().for_each(|cause| assert_has(&printed, cause));
    }
    assert_eq!(hyrax.count("POST /uploads") + hyrax.count(CREATE), 0);

    hyrax.site().other_admin_sets.push("theses".into());
    hyrax.site().collections.insert("charts".into());
    desk.ok("works preflight bags");
    desk.ok("retry work");
    desk.ok("run work");
    assert_eq!(hyrax.work("w").admin_set, "theses");
}

#[test]
fn a_plain_depositors_work_waits_for_its_review_and_keeps_its_file() {
    let (desk, hyrax) = depositing_in(Profile::Hyrax4, "[work]\nvalidation_deadline = '3s'");
    hyrax.site().user_is_manager = false;
    hyrax.site().reviews_deposits = true;
    Export::titled("w").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), "it may await review");
    assert_eq!(hyrax.count("POST /users/sign_in"), 1);
    hyrax.site().works.values_mut().for_each(|work| work.awaits_review = false);
    desk.ok("works recheck");
    assert_eq!(hyrax.members("w"), ["the scan of w"]);
}
