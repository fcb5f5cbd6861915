//! Depositing in Hyrax, with all that can go wrong on the way.

use serde_json::json;

use super::{
    bags::*,
    stand_in::{Fate, Hyrax, PASSWORD, Profile},
};
use crate::support::{Desk, assert_has, wait_until};

/// The start of the request, on every kind of site.
pub const CREATE: &str = "POST /concern/generic";

/// `more` goes on in `[hyrax]`.
pub fn depositing(more: &str) -> (Desk, Hyrax) {
    depositing_in(Profile::of_this_test(), more)
}

pub fn depositing_in(profile: Profile, more: &str) -> (Desk, Hyrax) {
    let desk = Desk::new();
    let hyrax = Hyrax::start_as(&desk, profile);
    desk.write("stepwell.toml", hyrax.settings() + more);
    (desk, hyrax)
}

#[test]
fn works_arrive_with_their_fields_embargo_collections_and_members_on_every_kind_of_site() {
    let without_solr = Profile::ALL.map(|profile| (profile, false));
    for (profile, grants_solr) in without_solr.into_iter().chain([(Profile::Hyrax5, true)]) {
        let (desk, hyrax) = depositing_in(profile, "");
        hyrax.site().grants_solr = grants_solr;
        let campus = if profile == Profile::Oregon { "uo" } else { "authenticated" };
        let mapping = format!(
            "chunk_kb = 1
            fields = {{ abstract = 'description', extent = '', rights = 'rights_statement' }}
            visibilities = {{ uo = '{campus}' }}
            types.Video = {{ work_type = 'Image', fields = {{ abstract = 'keyword' }} }}"
        );
        desk.write("stepwell.toml", hyrax.settings() + &mapping);
        let pages: Vec<String> = [12, 11, 3, 2, 1].iter().map(|n| format!("page{n}")).collect();
        pages.iter().for_each(|pid| Export::titled(pid).write(&desk));
        Export::titled("book")
            .without("content.txt")
            .has(&pages)
            .says("<ons:set> <x:/ns:maps>")
            .zip(&desk);
        let said = |export: Export| {
            export.says("<dc:abstract> \"Oregon: a history; part 1\"").says("<dc:extent> \"3 m\"")
        };
        said(Export::titled("a film"))
            .model("Video")
            .read_by("University-of-Oregon", &embargo("2099-01-31"))
            .write(&desk);
        said(Export::titled("long"))
            .says("<dc:rights> \"http://rightsstatements.org/vocab/InC/1.0/\"")
            .with("content.txt", &"0123456789".repeat(512))
            .with("content.é x", "")
            .write(&desk);
        desk.ok("run work bags");

        assert_eq!(
            (hyrax.members("book"), hyrax.work("book").collections),
            (pages, vec!["maps".into()]),
            "{profile:?}"
        );
        let film = hyrax.work("a film");
        let long = hyrax.work("long");
        assert_eq!(
            (&*film.path, &*film.visibility, film.embargo),
            ("images", "restricted", Some(("2099-01-31".into(), campus.into())))
        );
        assert_eq!(
            [&film.fields["keyword"], &long.fields["description"]],
            [&json!(["Oregon: a history; part 1"]); 2]
        );
        assert_eq!((&*long.visibility, &long.fields["creator"]), ("open", &json!(["Unknown"])));
        assert_eq!(
            long.fields["rights_statement"][0],
            "http://rightsstatements.org/vocab/InC/1.0/"
        );
        assert_eq!(long.admin_set, profile.default_admin_set());
        assert_eq!(hyrax.site().uploads.iter().flatten().count(), 8, "an upload was left behind");
        assert_eq!(hyrax.members("long"), ["0123456789".repeat(512), String::new()]);
        assert_eq!(desk.sql("SELECT count(validated_at) FROM stepwell.works"), "8");
        assert_eq!(
            desk.sql("SELECT repository_id FROM stepwell.works WHERE pid = 'long'"),
            long.id
        );
        assert_eq!(hyrax.count("POST /users/sign_in"), 1);
    }
}

#[test]
fn a_lost_reply_makes_no_second_work_or_file_even_for_a_work_that_awaits_review() {
    let (desk, hyrax) = depositing("");
    hyrax.site().lag = std::time::Duration::from_secs(3);
    hyrax.site().reviews_deposits = true;
    hyrax.once(CREATE, Fate::ReplyLost);
    Export::titled("w").read_by("staff", "").write(&desk);
    desk.ok("run work bags");
    assert_eq!(
        (hyrax.members("w"), hyrax.count(CREATE), hyrax.count("POST /uploads")),
        (vec!["the scan of w".into()], 1, 1)
    );
}

#[test]
fn a_422_that_follows_the_save_makes_no_second_work_though_the_search_misses_it() {
    let (desk, hyrax) = depositing("lag = '1s'");
    hyrax.site().search_is_blind = true;
    hyrax.once(CREATE, Fate::RefusedAfterSaving);
    Export::titled("w").write(&desk);
    desk.run("run work bags").exits(1);
    desk.ok("retry work");
    desk.run("run work bags").exits(3);
    assert_eq!(hyrax.count(CREATE), 1);
}

#[test]
fn after_a_500_the_work_is_found_again_and_its_missing_file_is_attached() {
    let (desk, hyrax) = depositing("lag = '4s'");
    hyrax.once(CREATE, Fate::FailsAfterSaving);
    Export::titled("w").write(&desk);
    desk.run("run work bags").exits(3);
    desk.ok("resume --all");
    desk.ok("run work bags");
    assert_eq!((hyrax.members("w"), hyrax.count(CREATE)), (vec!["the scan of w".into()], 1));
}

#[test]
fn where_it_cannot_be_known_whether_a_work_was_made_a_person_is_asked() {
    let (desk, hyrax) = depositing("lag = '1s'");
    hyrax.site().search_is_blind = true;
    for (pid, fate) in [("hidden", Fate::ReplyLost), ("absent", Fate::NeverArrives)] {
        hyrax.once(CREATE, fate);
        Export::titled(pid).write(&desk);
        assert_has(
            &desk.run(&format!("run work bags/{pid}")).exits(3),
            "Hyrax may have created it, but no search finds",
        );
    }
    desk.ok("decide work hidden look_again");
    desk.ok("reset work absent --to validate");
    desk.run("run work").exits(3);
    assert_eq!(hyrax.count(CREATE), 2);

    let hidden = hyrax.work("hidden").id;
    assert_has(
        &desk.run(&format!("works adopt absent {hidden}")).exits(1),
        "lacks this pid's marker",
    );
    assert_has(&desk.run("works adopt hidden nonesuch").exits(1), "Hyrax shows no Generic");
    desk.ok(&format!("works adopt hidden {hidden}"));
    assert_has(
        &desk.run(&format!("works adopt absent {hidden}")).exits(1),
        "is the work hidden already",
    );
    desk.ok("decide work absent create");
    desk.ok("run work");
    assert_eq!(
        [hyrax.members("hidden"), hyrax.members("absent")],
        [["the scan of hidden"], ["the scan of absent"]]
    );
}

#[test]
fn a_lost_database_finds_its_works_again_and_does_not_take_another_sources() {
    let (desk, hyrax) = depositing("");
    ["w", "other"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags");
    desk.sql("DELETE FROM stepwell.works; DELETE FROM stepwell.items");
    Export::new("other").write(&desk);
    assert_has(&desk.run("run work bags").exits(1), "with this pid's marker and another title");
    assert_eq!(
        (desk.at("w"), hyrax.members("w"), hyrax.members("other").len(), hyrax.count(CREATE)),
        ("done|finished".into(), vec!["the scan of w".into()], 1, 2)
    );
}

#[test]
fn a_chunk_that_is_lost_either_way_never_leaves_a_damaged_file() {
    let (desk, hyrax) = depositing_in(Profile::Hyrax5, "chunk_kb = 1");
    let content: String = (0..1000).map(|n| format!("{n:04}")).collect();
    for (number, (lost, fate)) in [1, 2, 4]
        .into_iter()
        .flat_map(|lost| [(lost, Fate::ReplyLost), (lost, Fate::NeverArrives)])
        .enumerate()
    {
        let pid = format!("w{number}");
        let mut chunks = 0;
        hyrax.site().fates = Some(Box::new(move |line| {
            chunks += i32::from(line == "POST /uploads.json");
            if line == "POST /uploads.json" && chunks == lost { fate } else { Fate::Answered }
        }));
        Export::titled(&pid).with("content.txt", &content).write(&desk);
        let before = hyrax.count("POST /uploads.json");
        desk.ok(&format!("run work bags/{pid}"));
        assert_eq!(hyrax.members(&pid), [content.as_str()]);
        assert!(
            fate == Fate::NeverArrives
                || lost == 1
                || hyrax.count("POST /uploads.json") - before <= 5,
            "it started over"
        );
    }
}

#[test]
fn a_site_that_takes_no_chunks_gets_the_file_in_one_request() {
    let (desk, hyrax) = depositing_in(Profile::Hyrax3, "chunk_kb = 1");
    let content = "0123456789".repeat(1000);
    let mut requests = 0;
    hyrax.site().fates = Some(Box::new(move |line| {
        requests += i32::from(line == "POST /uploads.json");
        if line == "POST /uploads.json" && requests == 3 { Fate::ReplyLost } else { Fate::Answered }
    }));
    Export::titled("w").with("content.txt", &content).write(&desk);
    desk.ok("run work bags");
    assert_eq!((hyrax.members("w"), hyrax.count("POST /uploads.json")), (vec![content], 4));
}

#[test]
fn another_accounts_work_is_found_in_either_form_of_the_catalogue() {
    for profile in [Profile::Hyrax3, Profile::Hyrax4] {
        let (desk, hyrax) = depositing_in(profile, "");
        Export::titled("w").write(&desk);
        desk.ok("run work bags");
        hyrax.site().works.values_mut().for_each(|work| work.is_another_users = true);
        desk.sql("DELETE FROM stepwell.works; DELETE FROM stepwell.items");
        desk.ok("run work bags");
        assert_eq!(hyrax.work_count(), 1);
    }
}

#[test]
fn a_child_that_staff_have_added_is_left_alone() {
    let (desk, hyrax) = depositing_in(Profile::Hyrax4, "");
    ["w", "added"].iter().for_each(|pid| Export::titled(pid).write(&desk));
    desk.ok("run work bags");
    let [parent, child] = ["w", "added"].map(|title| hyrax.work(title).id);
    hyrax.site().works.get_mut(&parent).unwrap().members.push(child);
    desk.ok("works recheck");
    assert_eq!(hyrax.members("w"), ["the scan of w", "added"]);
}

#[test]
fn a_work_that_is_too_new_to_be_shown_is_still_closed() {
    let (desk, hyrax) = depositing("");
    hyrax.site().lag = std::time::Duration::from_secs(3);
    Export::titled("w").without("content.txt").has(&["gone"]).write(&desk);
    desk.run("run work bags").exits(3);
    desk.ok("works reject w");
    assert_eq!(hyrax.work("w").visibility, "restricted");
}

#[test]
fn a_wrong_password_stops_the_step_once_with_advice() {
    let (desk, hyrax) = depositing("");
    desk.write("stepwell.toml", hyrax.settings().replace(PASSWORD, "mistyped-secret"));
    (0..40).for_each(|n| Export::titled(&format!("w{n}")).write(&desk));
    let printed = desk.run("run work bags").exits(3);
    assert_has(
        &printed,
        "does not accept the password of migrator@example.org; correct [hyrax] email and password",
    );
    assert_eq!(hyrax.count("POST /users/sign_in"), 1);
    assert_eq!(desk.sql("SELECT state FROM stepwell.pauses"), "upload");
    assert_eq!(desk.sql("SELECT status, count(*) FROM stepwell.items GROUP BY 1"), "ready|40");
    assert_has(&desk.run("doctor").exits(1), "Hyrax: Hyrax does not accept the password");
    assert!(
        !(printed + &desk.sql("SELECT h::text FROM stepwell.history h"))
            .contains("mistyped-secret")
    );

    let by_cookie =
        format!("{}cookie = '{}'", hyrax.settings().replace(PASSWORD, ""), hyrax.cookie());
    desk.write("stepwell.toml", by_cookie);
    desk.ok("resume work --all");
    desk.ok("run work");
}

#[test]
fn an_ended_session_a_stale_token_and_read_only_mode_cost_no_work() {
    let (desk, hyrax) = depositing("");
    desk.ok("db migrate");
    let _worker = desk.start("worker");
    let troubles: [&dyn Fn(); 4] =
        [&|| (), &|| hyrax.end_sessions(), &|| hyrax.renew_tokens(), &|| {
            hyrax.site().is_read_only = true
        }];
    for (number, trouble) in troubles.into_iter().enumerate() {
        let pid = format!("w{number}");
        trouble();
        Export::titled(&pid).without("content.txt").has(&["gone"]).write(&desk);
        desk.ok(&format!("submit work bags/{pid}"));
        if hyrax.site().is_read_only {
            wait_until("it is refused", || {
                desk.column("status_message", &pid).contains("read-only mode")
            });
            hyrax.site().is_read_only = false;
        }
        desk.until_at(&pid, "children|waiting");
        hyrax.work(&pid);
    }
    assert_eq!(hyrax.count("POST /users/sign_in"), 2);
    assert_eq!(
        desk.sql("SELECT DISTINCT item_id FROM stepwell.history WHERE event = 'errored'"),
        "4"
    );
}

#[test]
fn what_hyrax_would_refuse_fails_only_that_work_and_says_why() {
    let (desk, hyrax) = depositing_in(Profile::Valkyrie, "");
    desk.write(
        "stepwell.toml",
        hyrax.settings().replace(
            "defaults.creator = 'Unknown'",
            "required = []\nfields.audience = 'visibility'",
        ),
    );
    Export::titled("anonymous").write(&desk);
    let by_someone = |pid| Export::titled(pid).says("<dc:creator> \"Someone\"");
    by_someone("campus").read_by("Oregon-State", "").write(&desk);
    by_someone("sly").read_by("staff", "").says("<dc:audience> \"open\"").write(&desk);
    by_someone("fine").write(&desk);
    let printed = desk.run("run work bags").exits(1);
    for cause in [
        "422 Unprocessable Entity: \"can't be blank\"",
        "no visibility `osu`",
        "`visibility` is not a metadata field",
    ] {
        assert_has(&printed, cause);
    }
    assert_eq!((hyrax.work_count(), desk.at("fine").as_str()), (1, "done|finished"));
    desk.write("stepwell.toml", hyrax.settings());
    desk.ok("retry work anonymous");
    desk.ok("run work bags/anonymous");
}
