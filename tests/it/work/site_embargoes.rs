//! An embargo that the source has ended or changed must not stay behind in Hyrax, where it would
//! open a work or a file later.

use super::{
    bags::*,
    hyrax::depositing_in,
    stand_in::{Hyrax, Profile},
};

const STORAGES: [Profile; 2] = [Profile::Hyrax5, Profile::Valkyrie];

fn embargoed(pid: &str) -> Export {
    Export::titled(pid).read_by("public", &embargo("2099-01-01"))
}

/// The visibility and any release date, of the work and then of each file.
fn access(hyrax: &Hyrax, title: &str) -> Vec<(String, Option<String>)> {
    let work = hyrax.work(title);
    let site = hyrax.settled();
    let files = work.members.iter().map(|id| &site.file_sets[id]);
    let all = files.map(|set| (set.visibility.clone(), set.embargo.clone()));
    let all = [(work.visibility.clone(), work.embargo.clone())].into_iter().chain(all);
    all.map(|(visibility, embargo)| (visibility, embargo.map(|(date, _)| date))).collect()
}

#[test]
fn an_embargo_ends_on_the_work_and_its_files_also_where_it_has_run_out() {
    for profile in STORAGES {
        let (desk, hyrax) = depositing_in(profile, "");
        ["closed", "opened", "expired"].iter().for_each(|pid| embargoed(pid).write(&desk));
        desk.ok("run work bags");
        let id = hyrax.work("expired").id;
        hyrax.site().works.get_mut(&id).unwrap().embargo =
            Some(("2020-01-01".into(), "open".into()));

        Export::titled("closed").read_by("staff", "").write(&desk);
        ["opened", "expired"].iter().for_each(|pid| Export::titled(pid).write(&desk));
        desk.ok("run work bags");
        for (title, wanted) in [("closed", "restricted"), ("opened", "open"), ("expired", "open")] {
            assert_eq!(access(&hyrax, title), vec![(wanted.into(), None); 2], "{title}");
        }
    }
}

#[test]
fn an_embargo_ends_in_an_admin_set_that_allows_only_public_works() {
    let (desk, hyrax) = depositing_in(Profile::Hyrax4, "");
    hyrax.site().fixed_visibility = Some("open");
    embargoed("w").write(&desk);
    desk.ok("run work bags");
    Export::titled("w").write(&desk);
    desk.ok("run work bags");
    assert_eq!(access(&hyrax, "w"), vec![("open".into(), None); 2]);
}

#[test]
fn a_file_that_an_update_adds_gets_the_works_embargo() {
    for profile in STORAGES {
        let (desk, hyrax) = depositing_in(profile, "");
        embargoed("w").write(&desk);
        desk.ok("run work bags");
        embargoed("w").with("content.txt", "a better scan").write(&desk);
        desk.ok("run work bags");
        assert_eq!(access(&hyrax, "w"), vec![("restricted".into(), Some("2099-01-01".into())); 2]);
    }
}
