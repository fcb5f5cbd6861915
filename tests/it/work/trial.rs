//! `stepwell works trial` and `doctor`, with which users prove their own site.

use super::{
    hyrax::{CREATE, depositing, depositing_in},
    stand_in::{Fate, Hyrax, Profile, Site},
};
use crate::support::{Desk, assert_has};

type Trouble = fn(&mut Site);

#[test]
fn a_trial_passes_on_each_kind_of_site_and_leaves_nothing_and_needs_no_database() {
    for (profile, grants_solr) in
        Profile::ALL.into_iter().flat_map(|one| [(one, false), (one, true)])
    {
        let desk = Desk::without_copied_database();
        let hyrax = Hyrax::start_as(&desk, profile);
        hyrax.site().grants_solr = grants_solr;
        hyrax.site().other_admin_sets = vec!["theses".into()];
        desk.write("stepwell.toml", hyrax.settings() + "chunk_kb = 4");
        let printed = desk.ok("works trial --admin-set theses --collection maps");
        let stages = printed.lines().filter_map(|line| line.strip_prefix("ok")?.split(':').next());
        assert_eq!(
            stages.map(str::trim).collect::<Vec<_>>().join(", "),
            "sign in, read the form, upload, create, find, read back, download, update, embargo, \
             close, delete"
        );
        assert_eq!(printed.contains("in 2 chunks"), profile.takes_chunks());
        assert_eq!([hyrax.work_count(), hyrax.site().file_sets.len()], [0, 0]);
        assert_eq!(desk.postmaster(), None);
    }
}

#[test]
fn a_trial_names_the_first_call_that_differs_with_the_reply_and_clears_up() {
    let (desk, hyrax) = depositing_in(Profile::Hyrax5, "chunk_kb = 1");
    for (call, stage, whole_call) in [
        ("POST /uploads", "upload", "POST /uploads.json"),
        (CREATE, "create", "POST /concern/generic_works.json"),
        ("GET /catalog", "find", "GET /catalog.json"),
        ("PATCH /concern/generic", "update", "PATCH /concern/generic_works/"),
        ("DELETE /embargoes", "close", "DELETE /embargoes/"),
    ] {
        hyrax.once(call, Fate::Fails(406));
        let printed = desk.run("works trial").exits(1);
        assert_has(&printed, &format!("DIFFERS  {stage}: "));
        assert_has(&printed, &format!("\n    {whole_call}"));
        assert_has(&printed, "406 Not Acceptable\n    <h1>We're sorry</h1>\nNothing of the trial");
        assert_eq!(hyrax.work_count(), 0);
    }

    hyrax.site().fates = Some(Box::new(|call| {
        if call.starts_with("DELETE /concern") { Fate::Fails(502) } else { Fate::Answered }
    }));
    let printed = desk.run("works trial").exits(1);
    let left = hyrax.work("Stepwell trial, updated");
    assert_has(&printed, &format!("{} is still there; delete it in Hyrax", left.id));
    assert_eq!(left.visibility, "restricted");
}

#[test]
fn a_trial_finds_a_site_that_answers_well_and_does_wrong() {
    let troubles: [(Trouble, &str); 4] = [
        (|site| site.search_is_blind = true, "find: after 1 s, no search finds its identifier"),
        (|site| site.loses_files = true, "download: after 1 s, the file set"),
        (|site| site.has_wings_too = true, "runs Valkyrie with Wings still on"),
        (|site| site.user_may_deposit = false, "give the user the right to deposit"),
    ];
    for (trouble, expected) in troubles {
        let (desk, hyrax) = depositing("chunk_kb = 1");
        trouble(&mut hyrax.site());
        assert_has(&desk.run("works trial --wait 1s").exits(1), expected);
        assert_eq!(hyrax.work_count(), 0);
    }
}

#[test]
fn a_trial_takes_a_required_value_from_the_sites_own_list() {
    let (desk, hyrax) = depositing_in(Profile::Oregon, "");
    let settings = hyrax.settings();
    let settings = settings.lines().filter(|line| !line.contains("defaults."));
    let more = ["chunk_kb = 1", "required = ['title', 'resource_type', 'rights_statement']"];
    desk.write("stepwell.toml", Vec::from_iter(settings.chain(more)).join("\n"));
    desk.ok("works trial");
}

#[test]
fn a_trial_refuses_what_is_not_in_the_settings() {
    let (desk, _hyrax) = depositing("chunk_kb = 1\ntypes.Image = { work_type = 'Image' }");
    assert_has(&desk.ok("works trial --type image"), "read the form: Image");
    assert_has(&desk.run("works trial --type Imgae").exits(2), "Image");
    desk.write("stepwell.toml", "");
    assert_has(&desk.run("works trial").exits(2), "there is no Hyrax to try");
}

#[test]
fn doctor_makes_the_calls_that_change_nothing() {
    let (desk, hyrax) = depositing("");
    desk.ok("db migrate");
    assert_has(&desk.run("doctor").exits(1), "ok       services");
    assert_eq!(hyrax.count("GET /catalog.json"), 1);
    assert_eq!(hyrax.count("") - hyrax.count("GET"), hyrax.count("POST /users/sign_in"));

    desk.write("stepwell.toml", hyrax.settings() + "types.Image = { work_type = 'Photo' }");
    assert_has(&desk.run("doctor").exits(1), "it answers GET /concern/photos/new with 404");
}
