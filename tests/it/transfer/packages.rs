//! Stored packages are found, fetched, checked and mended.

use super::*;
use crate::support::{assert_has, s3::S3};

fn with_two(desk: &Desk) {
    desk.write("in/letters/Brief aan Zoë.txt", "dear");
    desk.write(
        "in/letters/metadata/metadata.csv",
        "filename,dc.title,dc.identifier\nobjects,Sea & sand,NL-77\n",
    );
    desk.write(&format!("in/maps/{}.tif", "k".repeat(150)), "map");
    desk.ok("run transfer letters --accession 2026-1");
    desk.ok("run transfer maps");
}

fn names(desk: &Desk, search: &str) -> String {
    let found: Value =
        output_of(desk.command("packages list --json --search").arg(search)).parse().unwrap();
    Vec::from_iter(found.as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()))
        .join(" ")
}

fn outcomes(desk: &Desk, name: &str) -> String {
    desk.sql(&format!(
        "SELECT string_agg(outcome, ' ' ORDER BY id) FROM stepwell.transfer_checks
         JOIN stepwell.transfer_packages ON uuid = package WHERE name = '{name}'"
    ))
}

#[test]
fn a_package_is_found_by_what_is_known_of_it_also_if_an_earlier_release_stored_it() {
    let desk = desk("");
    with_two(&desk);
    desk.write("in/lost/a", "a");
    desk.ok("run transfer lost");
    sh(&desk, "mv packages/lost-* .");
    desk.sql(
        "DROP TABLE stepwell.transfer_checks, stepwell.transfer_package_words,
             stepwell.transfer_packages;
         DELETE FROM stepwell.migrations_transfer WHERE version = 2",
    );
    desk.ok("db migrate");
    for (search, found) in [
        ("", "lost maps letters"),
        ("2026-1", "letters"),
        ("nl-77 ZOE", "letters"),
        ("sea & sand", "letters"),
        ("kkk.tif", "maps"),
        ("%", ""),
        ("zoe kkk", ""),
    ] {
        assert_eq!(names(&desk, search), found, "{search}");
    }
    assert_has(&desk.ok("packages show 2026-1"), "data/objects/Brief_aan_Zoe.txt");
    assert_has(&desk.run("packages show l").exits(2), "2 packages fit");
    assert_eq!(desk.run("packages get letters Brief_aan_Zoe.txt").stdout, "dear");
    desk.ok("packages get letters --to out");
    sh(&desk, "diff -r -x fileMeta -x logs out/letters-* packages/letters-*");
    assert_has(&desk.run("packages get letters --to out").exits(2), "is there already");

    assert_has(&desk.run("packages check").exits(1), "the whole package is missing");
    assert_has(&desk.run("packages forget maps").exits(2), "is still there");
    desk.ok("packages forget lost");
    desk.ok("packages check --all");

    // A new checksum in every manifest hides nothing.
    sh(
        &desk,
        "cd packages/maps-*; echo x | tee data/objects/k*
         sha256sum $(find data -type f) > manifest-sha256.txt
         sha256sum bag*.txt manifest-* > tagmanifest-sha256.txt",
    );
    sh(&desk, "cd packages/letters-*; echo x > data/objects/new; echo x | tee data/objects/Brief*");
    let said = desk.run("packages check --all").exits(1);
    assert_has(&said, "tagmanifest-sha256.txt has changed");
    assert_has(&said, "Zoe.txt has changed; data/objects/new is in no manifest");
    assert_has(
        &desk.run("packages get letters --to other").exits(1),
        "has changed since it was stored",
    );
    assert_eq!(sh(&desk, "ls -A other"), "");
}

#[test]
fn the_schedule_notices_a_flipped_byte_and_a_deleted_package_and_mends_them() {
    let desk = desk(
        "second_store = 'spare'\ncheck_at = '* * * * *'\ncheck_every = '1s'\n\
         [alerts]\ncommand = ['sh', '-c', 'cat >> alerts']",
    );
    with_two(&desk);
    sh(
        &desk,
        "cp -r packages before
         printf D | dd of=$(echo packages/letters-*/data/objects/Brief*) conv=notrunc 2>&1
         rm -r spare/maps-*",
    );
    assert_eq!(desk.run("packages get letters --to out").stdout.matches("Copied").count(), 1);
    assert_eq!(desk.run("packages get letters Brief_aan_Zoe.txt").stdout, "dear");
    desk.sql("UPDATE stepwell.schedules SET fired_until = now() - interval '1 minute'");
    desk.ok("worker --until-idle");
    assert_has(&outcomes(&desk, "letters"), "sound copied mended sound");
    assert_has(&outcomes(&desk, "maps"), "sound copied sound mended");
    sh(&desk, "for store in packages spare; do diff -r -x fileMeta -x logs before $store; done");
    assert_has(&desk.read("alerts"), "mended");

    // Although it has only just been mended.
    sh(&desk, "rm -r spare/maps-*");
    desk.sql("DELETE FROM stepwell.items WHERE machine = 'transfer_round'");
    desk.sql("UPDATE stepwell.schedules SET fired_until = now() - interval '1 minute'");
    desk.ok("worker --until-idle");
    assert_has(&outcomes(&desk, "maps"), "sound mended sound mended");

    // Each copy has another file wrong.
    sh(&desk, "rm packages/letters-*/manifest-sha256.txt spare/letters-*/data/objects/Brief*");
    assert_has(&desk.run("packages check letters").exits(1), "was mended");
    desk.ok("packages check --all");

    sh(&desk, "mv packages away; mkdir packages");
    assert_has(&desk.run("packages check maps").exits(1), "mount its disk");
    assert_eq!(sh(&desk, "ls -A packages"), "");
    sh(&desk, "touch packages/.stepwell-store");
    desk.run("packages check").exits(1);
    sh(&desk, "diff -r -x fileMeta -x logs before packages");
}

#[test]
fn a_round_takes_its_share_and_a_second_store_that_is_added_is_filled_in_s3() {
    let desk = desk("check_every = '2d'");
    with_two(&desk);
    desk.ok("packages check");
    assert_eq!([outcomes(&desk, "letters"), outcomes(&desk, "maps")], ["sound", ""]);
    desk.ok("packages check");
    assert_eq!([outcomes(&desk, "letters"), outcomes(&desk, "maps")], ["sound", "sound"]);

    let Some(s3) = S3::start(&desk) else { return };
    desk.write(
        "stepwell.toml",
        format!("[transfer]\nsecond_store = 's3://archive/aips'\n{}", s3.settings),
    );
    desk.ok("packages check");
    let key = s3.keys("aips").into_iter().find(|key| key.ends_with("Zoe.txt")).unwrap();
    s3.put([(key, b"fear".into())]);
    sh(&desk, "rm -r packages/maps-*");
    desk.run("packages check --all").exits(1);
    assert_eq!(outcomes(&desk, "letters"), "sound sound copied sound mended");
    assert_eq!(outcomes(&desk, "maps"), "sound sound copied mended sound");
    inspected(&package(&desk, "maps"));
}

#[test]
fn amclient_finds_downloads_and_checks_a_package_and_so_does_the_console() {
    let desk = desk("");
    with_two(&desk);
    let server = Server::start(&desk, "");
    let first = server.get("v2/file/?limit=1&package_type=AIP");
    let uuid = first["objects"][0]["uuid"].as_str().unwrap();
    assert_eq!(server.get(&first["meta"]["next"].as_str().unwrap()[5..])["meta"]["offset"], 1);
    assert_eq!(server.get("v2/file/?package_type=DIP")["objects"], json!([]));
    assert_eq!(server.send(server.request(Method::GET, "v2/file/?size__gt=1")).0, 400);
    let outward = format!("v2/file/{uuid}/extract_file/?relative_path_to_file=../../stepwell.toml");
    assert_eq!(server.send(server.request(Method::GET, &outward)).0, 404);

    let mets = format!("v2/file/{uuid}/extract_file/?relative_path_to_file=data/METS.{uuid}.xml");
    assert_has(&server.console.send(server.request(Method::GET, &mets)).body, "<mets:mets");

    let mut operator = server.console.user("operator");
    let mut viewer = server.console.user("viewer");
    operator.get("/packages?search=zoe").says(200, "1 package");
    let page = operator.get(&format!("/packages/package?uuid={uuid}"));
    page.says(200, "Brief_aan_Zoe.txt");
    let download = format!("/packages/download?uuid={uuid}&file=Brief_aan_Zoe.txt");
    assert_eq!((&*operator.get(&download).body, viewer.get(&download).status), ("dear", 403));
    operator.press(&page, "Check now", &[]).says(200, "Started a check");
    desk.until("SELECT state FROM stepwell.items WHERE machine = 'transfer_check'", "sound");

    let Some(aips) = server.amclient("aips", json!({})) else { return };
    assert_eq!(aips.as_array().unwrap().len(), 2);
    let details = server.amclient("get_package_details", json!({ "package_uuid": uuid })).unwrap();
    assert_eq!(details["current_full_path"], package(&desk, "letters").to_str().unwrap());
    sh(&desk, "mkdir out");
    for aip in aips.as_array().unwrap() {
        server.amclient(
            "download_aip",
            json!({ "aip_uuid": aip["uuid"], "directory": desk.path("out") }),
        );
    }
    sh(
        &desk,
        "cd out; for tar in *.tar; do tar xf $tar; rm $tar; done
         diff -r -x fileMeta -x logs . ../packages",
    );

    let fixity = || outside(&["fixity", &server.console.url, &server.key, uuid]).unwrap();
    assert_eq!(fixity()["success"], true);
    sh(&desk, "echo x | tee packages/letters-*/data/objects/Brief_aan_Zoe.txt");
    assert_eq!(
        fixity()["failures"]["files"]["changed"][0]["path"],
        "data/objects/Brief_aan_Zoe.txt"
    );
    desk.until("SELECT status FROM stepwell.items WHERE machine = 'transfer_check'", "failed");
    let request = server.request(Method::GET, &format!("v2/file/{uuid}/download/"));
    let whole = desk.runtime.block_on(async { request.send().await?.bytes().await });
    assert!(whole.is_err(), "a changed file breaks the download off");
}

#[test]
fn with_no_record_of_a_package_no_good_copy_is_written_over() {
    let desk = desk("second_store = 'spare'");
    let names = ["emptied", "gone", "junked", "rewritten"];
    for name in names {
        desk.write(&format!("in/{name}/a"), "good");
    }
    desk.ok(&format!("run transfer {}", names.join(" ")));
    desk.sql("TRUNCATE stepwell.transfer_packages, stepwell.transfer_checks CASCADE");
    sh(
        &desk,
        "cp -r spare before; cd packages; rm -r gone-*; echo junk | tee -a junked-*/tagmanifest-*
         echo bad | tee emptied-*/data/objects/a rewritten-*/data/objects/a
         : | tee emptied-*/tagmanifest-*
         cd rewritten-*; sha256sum $(find data -type f) > manifest-sha256.txt
         sha256sum bag*.txt manifest-* > tagmanifest-sha256.txt",
    );
    assert_has(&desk.run("packages check --all").exits(1), "two copies that differ");
    sh(&desk, "diff -r before spare; rm -r packages/rewritten-*");
    desk.run("packages check --all").exits(1);
    sh(&desk, "diff -r -x fileMeta -x logs before packages");

    desk.sql("TRUNCATE stepwell.transfer_packages CASCADE");
    sh(&desk, ": | tee packages/gone-*/tagmanifest-* spare/gone-*/tagmanifest-*");
    assert_has(&desk.run("packages check gone").exits(1), "no copy whose manifests fit");
}

#[test]
fn with_no_record_a_rewritten_copy_replaces_neither_a_torn_one_nor_one_that_was_away() {
    let desk = desk("second_store = 'spare'");
    for name in ["away", "torn"] {
        desk.write(&format!("in/{name}/a"), "good");
    }
    desk.ok("run transfer away torn");
    desk.sql("TRUNCATE stepwell.transfer_packages, stepwell.transfer_checks CASCADE");
    sh(
        &desk,
        "rm spare/torn-*/tagmanifest-*; cp -r spare before; mv spare disk; mkdir spare
         for bag in packages/*; do (
             cd $bag; echo bad > data/objects/a
             sha256sum $(find data -type f) > manifest-sha256.txt
             sha256sum bag*.txt manifest-* > tagmanifest-sha256.txt
         ); done",
    );
    assert_has(&desk.run("packages check --all").exits(1), "mount its disk");
    sh(&desk, "rmdir spare; mv disk spare");
    assert_has(&desk.run("packages check --all").exits(1), "it may be the right one");
    sh(&desk, "diff -r before spare; rm -r packages/away-*");
    desk.sql("UPDATE stepwell.transfer_packages SET seal = NULL WHERE name = 'away'");
    assert_has(&desk.run("packages check away").exits(1), "was mended");
    assert_eq!(read(&package(&desk, "away"), "data/objects/a"), "good");
}

#[test]
fn mending_writes_through_no_link_and_one_folder_is_not_two_copies() {
    let desk = desk("second_store = 'spare'");
    desk.write("in/box/inner/b", "b");
    desk.write("in/box/a", "a");
    desk.write("outside/b", "precious");
    sh(&desk, "touch -d 1999-01-01 in/box/a");
    desk.ok("run transfer box");
    let looks = |store| sh(&desk, &format!("stat -c '%a %Y' {store}/box-*/data/objects/a"));
    assert_eq!(looks("spare"), looks("packages"));

    sh(&desk, "ln -sf $PWD/packages/box-*/data/objects/a spare/box-*/data/objects/a");
    assert_has(&desk.run("packages check box").exits(1), "a is a link or a device");
    sh(&desk, "rm spare/box-*/data/objects/a");
    assert_has(&desk.run("packages check box").exits(1), "was mended");

    sh(
        &desk,
        "top=$PWD; cd packages/box-*; touch fetch.txt; cd data/objects
         rm -r a inner; mkdir a; ln -s $top/outside inner",
    );
    let said = desk.run("packages check box").exits(1);
    assert_has(&said, "a is missing; data/objects/inner/b is missing; fetch.txt is in no manifest");
    assert_eq!(desk.read("outside/b"), "precious");
    assert_has(&desk.ok("packages list"), "damaged");

    sh(&desk, "rm -r packages; ln -s spare packages");
    assert_has(&desk.run("packages check box").exits(1), "both copies are");
    desk.write("stepwell.toml", "[transfer]\nsecond_store = 'packages/spare'");
    assert_has(&desk.run("check").exits(2), "one inside the other");
}
