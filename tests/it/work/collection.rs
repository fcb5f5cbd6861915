//! A whole collection, from S3 into Hyrax, while workers are killed and replies are lost.

use std::{collections::BTreeMap, time::Duration};

use super::{bags::*, hyrax::depositing, stand_in::Fate};
use crate::support::{s3::S3, sized, wait_until};

const BAGS: usize = sized(600, 2000);

fn pid(n: usize) -> String {
    format!("w{n:04}")
}

fn is_deleted(n: usize) -> bool {
    n % 37 == 5
}

/// Some come before their parent and some after, and the last is another parent's too.
fn children(n: usize) -> Vec<usize> {
    if n.is_multiple_of(20) {
        [3, 1, BAGS - 1, 2, 19].map(|step| (n + step) % BAGS).into()
    } else {
        Vec::new()
    }
}

#[test]
fn many_bags_arrive_once_each_and_validated() {
    let (desk, hyrax) = depositing("");
    let Some(s3) = S3::start(&desk) else { return };
    desk.write("stepwell.toml", format!("{}lag = '10s'\n{}", hyrax.settings(), s3.settings));
    s3.put((0..BAGS).map(|n| {
        let export = Export::titled(&pid(n))
            .has(&children(n).into_iter().map(pid).collect::<Vec<_>>())
            .says("<ons:set> <x:/ns:maps>");
        let export =
            if n % 7 == 0 { export.read_by("public", &embargo("2099-01-01")) } else { export };
        let export = if is_deleted(n) {
            export.with("workflowMetadata.yml", "destroyed: true")
        } else {
            export
        };
        (format!("in/{}.zip", pid(n)), zipped("", &export.files()))
    }));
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
    desk.ok("submit work s3://archive/in");

    let mut workers = [desk.start("worker"), desk.start("worker")];
    for round in 1..=10 {
        wait_until("more works are made", || hyrax.work_count() >= round * BAGS / 12);
        workers[round % 2] = desk.start("worker");
    }
    // A worker that died between noting a request and sending it leaves a question, which a person
    // answers by looking.
    let mut asked = 0;
    while desk.sql("SELECT count(*) FROM stepwell.items WHERE status <> 'finished'") != "0" {
        let before = desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'finished'");
        let news = format!(
            "SELECT count(*) FILTER (WHERE status = 'finished') > {before}
             OR bool_or(waits_for = 'decision' OR status = 'failed') FROM stepwell.items"
        );
        desk.until(&news, "t");
        assert_eq!(
            desk.sql("SELECT key, status_message FROM stepwell.items WHERE status = 'failed'"),
            ""
        );
        for key in desk.sql("SELECT key FROM stepwell.items WHERE waits_for = 'decision'").lines() {
            assert!(
                !hyrax.site().works.values().any(|work| work.fields["title"][0] == key),
                "{key} is there, and was not found"
            );
            desk.ok(&format!("decide work {key} create"));
            asked += 1;
        }
        std::thread::sleep(Duration::from_millis(300));
    }

    let site = hyrax.site();
    let works: BTreeMap<&str, _> =
        site.works.values().map(|work| (work.fields["title"][0].as_str().unwrap(), work)).collect();
    let living: Vec<usize> = (0..BAGS).filter(|n| !is_deleted(*n)).collect();
    assert_eq!([site.works.len(), works.len(), site.file_sets.len()], [living.len(); 3]);
    for &n in &living {
        let work = works[&*pid(n)];
        let (files, members): (Vec<&String>, Vec<_>) =
            work.members.iter().partition(|id| site.file_sets.contains_key(*id));
        assert_eq!(
            std::fs::read_to_string(&**site.file_sets[files[0]].content.as_ref().unwrap()).unwrap(),
            format!("the scan of {}", pid(n))
        );
        assert_eq!(
            members,
            children(n)
                .into_iter()
                .filter(|n| !is_deleted(*n))
                .map(|n| &works[&*pid(n)].id)
                .collect::<Vec<_>>()
        );
        assert_eq!((work.embargo.is_some(), work.visibility == "open"), (n % 7 == 0, n % 7 != 0));
    }
    assert_eq!(
        desk.sql("SELECT count(validated_at) FROM stepwell.works"),
        living.len().to_string()
    );
    assert_eq!(
        desk.sql("SELECT count(*) >= 10 FROM stepwell.history WHERE event = 'crashed'"),
        "t"
    );
    println!("{} requests; a person was asked {asked} times", site.requests.len());
}
