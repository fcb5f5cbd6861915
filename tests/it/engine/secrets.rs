//! What programs inherit, and what is kept of the secrets that they are given.

use crate::support::{Desk, Running, assert_has};

#[test]
fn no_program_gets_a_secret_unasked_and_a_passed_one_is_blanked_out_everywhere() {
    let desk = Desk::new();
    desk.write(
        "stepwell.toml",
        "[alerts]\ncommand = ['sh', '-c', 'cat > alert; env > alert-env']\npass_env = ['MAIL_KEY']",
    );
    desk.machine("m", "step = [{ name = 'a', run = ['./step'], pass_env = ['API_TOKEN'] }]");
    desk.script(
        "step",
        r#"#!/bin/sh
        env > step-env
        case $STEPWELL_KEY in
        exit) echo "sent $API_TOKEN"; echo "refused $API_TOKEN" >&2; exit 65;;
        cut) printf %s "$API_TOKEN" >&2; head -c 8180 /dev/zero | tr '\0' . >&2;;
        message) echo "{\"stepwell\": {\"message\": \"with $API_TOKEN\"}}";;
        garbled) echo "{\"token\": $API_TOKEN}";;
        esac"#,
    );
    desk.ok("db migrate");
    desk.ok("submit m exit cut message garbled");
    let mut worker = desk.command("worker --until-idle --concurrency 1");
    worker.env("AWS_SECRET_ACCESS_KEY", "dummy-s3").env("AWS_REGION", "dummy-region");
    worker.env("API_TOKEN", "dummy-passed-token").env("MAIL_KEY", "dummy-mail");
    let log = Running::start(&mut worker).finish().exits(0);

    let dummies = |file: &str| {
        let mut lines: Vec<String> = desk
            .read(file)
            .lines()
            .filter(|line| line.contains("=dummy"))
            .map(Into::into)
            .collect();
        lines.sort();
        lines.join(" ")
    };
    assert_eq!(dummies("step-env"), "API_TOKEN=dummy-passed-token AWS_REGION=dummy-region");
    assert_eq!(dummies("alert-env"), "AWS_REGION=dummy-region MAIL_KEY=dummy-mail");
    let stored = desk.sql(
        "SELECT h::text FROM stepwell.history h UNION ALL SELECT i::text FROM stepwell.items i",
    );
    for text in [stored, log, desk.read("alert")] {
        assert_has(&text, "refused [secret]");
        assert!(!text.contains("-token"), "{text}");
    }
}
