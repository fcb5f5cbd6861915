//! What `doctor` makes of the pipelines' places in S3.

use super::*;
use crate::support::s3::S3;

#[test]
fn doctor_tries_every_bucket_and_leaves_nothing_in_it() {
    let desk = Desk::new();
    let Some(s3) = S3::start(&desk) else { return };
    s3.put([("in/letter.txt".into(), b"Dear".to_vec())]);
    let places = "dossier.store = 's3://archive/dossiers'
        transfer = { store = 's3://archive/packages', sources = ['s3://archive/in'], check_at = 'never' }
        work = { staging = 's3://archive/staged', sources = ['s3://archive/bags'] }\n";
    let settings = format!("{places}{}", s3.settings);
    desk.write("stepwell.toml", &settings);
    desk.ok("db migrate");
    desk.ok("doctor");
    assert_eq!(s3.keys(""), ["in/letter.txt"]);

    for (right, wrong, cause) in [
        ("dummy-secret", "dummy-wrong", "s3:ListBucket: S3 refused access"),
        ("//archive", "//absent", "there is no such bucket"),
    ] {
        desk.write("stepwell.toml", settings.replace(right, wrong));
        let said = desk.run("doctor").exits(1);
        assert_eq!(said.matches(cause).count(), 5, "{said}");
    }
}
