//! A whole collection into Hyrax, while workers are killed and replies are lost.

use std::{collections::BTreeMap, time::Duration};

use super::{
    bags::*,
    hyrax::{depositing, depositing_in},
    stand_in::{Fate, Hyrax, Profile},
};
use crate::support::{Desk, s3::S3, sized, wait_until};

const BAGS: usize = sized(200, 2000);
const ROWS: usize = sized(60, 2000);
const KILLS: usize = 10;

fn pid(n: usize) -> String {
    format!("w{n:04}")
}

fn is_embargoed(n: usize) -> bool {
    n.is_multiple_of(7)
}

/// Some come before their parent and some after, and the last is another parent's too.
fn children(n: usize, count: usize) -> Vec<usize> {
    if n.is_multiple_of(20) {
        [3, 1, count - 1, 2, 19].map(|step| (n + step) % count).into()
    } else {
        Vec::new()
    }
}

/// A worker that died between noting a request and sending it leaves a question, which a person
/// answers by looking. Returns how many there were.
fn answer_questions(desk: &Desk, hyrax: &Hyrax) -> usize {
    let keys = desk.sql("SELECT key FROM stepwell.items WHERE waits_for = 'decision'");
    for key in keys.lines() {
        assert!(
            !hyrax.site().works.values().any(|work| work.fields["title"][0] == key),
            "{key} is there, and was not found"
        );
        desk.ok(&format!("decide work {key} create"));
    }
    keys.lines().count()
}

fn migrate_through_trouble(desk: &Desk, hyrax: &Hyrax, input: &str, count: usize) {
    let mut random = fastrand::Rng::with_seed(7);
    hyrax.site().fates =
        Some(Box::new(
            move |_| if random.u8(..10) == 0 { Fate::ReplyLost } else { Fate::Answered },
        ));
    // The shipped backoff would make the unluckiest work take minutes.
    desk.write(
        "state_machines/work.toml",
        desk.ok("machines show work").replace("retries = 14", "retries = 14\nbackoff = '50ms'"),
    );
    desk.ok("db migrate");
    desk.ok(&format!("submit work {input}"));

    let mut workers = [desk.start("worker"), desk.start("worker")];
    let mut asked = 0;
    for round in 1..=KILLS {
        // So many may wait for an answer that the others cannot make up the count.
        wait_until("more works are made", || {
            asked += answer_questions(desk, hyrax);
            hyrax.work_count() >= round * count / 12
        });
        workers[round % 2] = desk.start("worker");
    }
    while desk.sql("SELECT count(*) FROM stepwell.items WHERE status <> 'finished'") != "0" {
        let before = desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'finished'");
        let news = format!(
            "SELECT count(*) FILTER (WHERE status = 'finished') > {before}
             OR bool_and(status = 'finished') OR bool_or(waits_for = 'decision' OR status = 'failed') FROM stepwell.items"
        );
        desk.until(&news, "t");
        assert_eq!(
            desk.sql("SELECT key, status_message FROM stepwell.items WHERE status = 'failed'"),
            ""
        );
        asked += answer_questions(desk, hyrax);
        std::thread::sleep(Duration::from_millis(300));
    }
    let crashes = desk.sql("SELECT count(*) FROM stepwell.history WHERE event = 'crashed'");
    assert_ne!(crashes, "0");
    let requests = hyrax.count("");
    println!("{requests} requests; {crashes} steps were killed; a person was asked {asked} times");
}

/// Each of the `living` is there once, with `files(n)` as its files' contents, and is validated.
fn assert_arrived(
    desk: &Desk,
    hyrax: &Hyrax,
    count: usize,
    living: &[usize],
    files: fn(usize) -> Vec<String>,
) {
    let site = hyrax.site();
    let works: BTreeMap<&str, _> =
        site.works.values().map(|work| (work.fields["title"][0].as_str().unwrap(), work)).collect();
    assert_eq!([site.works.len(), works.len()], [living.len(); 2]);
    assert_eq!(site.file_sets.len(), living.iter().map(|n| files(*n).len()).sum::<usize>());
    for &n in living {
        let work = works[&*pid(n)];
        let (file_sets, members): (Vec<&String>, Vec<_>) =
            work.members.iter().partition(|id| site.file_sets.contains_key(*id));
        let content = |id: &&String| {
            std::fs::read_to_string(&**site.file_sets[*id].content.as_ref().unwrap()).unwrap()
        };
        assert_eq!(Vec::from_iter(file_sets.iter().map(content)), files(n));
        let living_children = children(n, count).into_iter().filter(|n| living.contains(n));
        assert_eq!(members, Vec::from_iter(living_children.map(|n| &works[&*pid(n)].id)));
        assert_eq!(work.collections, ["maps"]);
        assert_eq!([work.embargo.is_some(), work.visibility != "open"], [is_embargoed(n); 2]);
    }
    let validated = desk.sql("SELECT count(validated_at) FROM stepwell.works");
    assert_eq!(validated, living.len().to_string());
}

#[test]
fn many_bags_from_s3_arrive_once_each_and_validated() {
    let is_deleted = |n: usize| n % 37 == 5;
    let (desk, hyrax) = depositing("");
    let Some(s3) = S3::start(&desk) else { return };
    desk.write("stepwell.toml", format!("{}lag = '10s'\n{}", hyrax.settings(), s3.settings));
    s3.put((0..BAGS).map(|n| {
        let mut export = Export::titled(&pid(n))
            .has(&children(n, BAGS).into_iter().map(pid).collect::<Vec<_>>())
            .says("<ons:set> <x:/ns:maps>");
        if is_embargoed(n) {
            export = export.read_by("public", &embargo("2099-01-01"));
        }
        if is_deleted(n) {
            export = export.with("workflowMetadata.yml", "destroyed: true");
        }
        (format!("in/{}.zip", pid(n)), zipped("", &export.files()))
    }));
    migrate_through_trouble(&desk, &hyrax, "s3://archive/in", BAGS);
    let living = Vec::from_iter((0..BAGS).filter(|n| !is_deleted(*n)));
    assert_arrived(&desk, &hyrax, BAGS, &living, |n| vec![format!("the scan of {}", pid(n))]);
}

fn many_rows_arrive_once_each_and_validated(profile: Profile) {
    // Each file holds its own name.
    let files = |n: usize| (1..=1 + n % 2).map(|page| format!("{}-{page}.txt", pid(n))).collect();
    let (desk, hyrax) = depositing_in(profile, "lag = '10s'");
    let mut sheet = "source_identifier,title,file,parents,children,visibility,\
        embargo_release_date,visibility_after_embargo\n"
        .to_owned();
    for n in 0..ROWS {
        let names: Vec<String> = files(n);
        names.iter().for_each(|name| desk.write(&format!("files/{name}"), name));
        let members = Vec::from_iter(children(n, ROWS).into_iter().map(pid)).join("|");
        let access = if is_embargoed(n) { "embargo,2099-01-01,open" } else { "open,," };
        sheet += &format!("{0},{0},{1},maps,{members},{access}\n", pid(n), names.join("|"));
    }
    desk.write("works.csv", sheet);
    migrate_through_trouble(&desk, &hyrax, "works.csv", ROWS);
    assert_arrived(&desk, &hyrax, ROWS, &Vec::from_iter(0..ROWS), files);
}

#[test]
fn many_rows_reach_hyrax_3() {
    many_rows_arrive_once_each_and_validated(Profile::Hyrax3);
}

#[test]
fn many_rows_reach_hyrax_4() {
    many_rows_arrive_once_each_and_validated(Profile::Hyrax4);
}

#[test]
fn many_rows_reach_hyrax_5() {
    many_rows_arrive_once_each_and_validated(Profile::Hyrax5);
}

#[test]
fn many_rows_reach_hyrax_5_with_valkyrie() {
    many_rows_arrive_once_each_and_validated(Profile::Valkyrie);
}

#[test]
fn many_rows_reach_oregon_digital() {
    many_rows_arrive_once_each_and_validated(Profile::Oregon);
}
