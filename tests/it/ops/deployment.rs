use std::process::Command;

use super::own_text;
use crate::support::{Desk, Running, assert_has, output_of, own_file};

/// Under these variables, less its URL, the binary must refuse to start a database of its own.
fn insists_on_a_url<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let desk = Desk::new();
    let refusal =
        Running::start(desk.command("db migrate").envs(variables).env_remove("DATABASE_URL"))
            .finish()
            .exits(2);
    assert_has(&refusal, "set DATABASE_URL");
    assert!(!desk.path(".stepwell").exists());
}

#[test]
fn the_alert_rules_fire_when_they_should() {
    output_of(Command::new("promtool").args(["check", "rules"]).arg(own_file("ops/alerts.yml")));
    output_of(
        Command::new("promtool")
            .args(["test", "rules"])
            .arg(own_file("tests/it/ops/alerts.test.yml")),
    );
}

#[test]
fn the_systemd_unit_is_valid_and_insists_on_a_url() {
    let desk = Desk::new();
    let unit = own_text("ops/stepwell.service");
    desk.write(
        "stepwell.service",
        unit.replace("/usr/local/bin/stepwell", env!("CARGO_BIN_EXE_stepwell")),
    );
    let findings =
        output_of(Command::new("systemd-analyze").arg("verify").arg(desk.path("stepwell.service")));
    assert!(!findings.contains("stepwell.service"), "{findings}");
    insists_on_a_url(
        unit.lines().filter_map(|line| line.strip_prefix("Environment=")?.split_once('=')),
    );
}

#[test]
fn the_image_would_have_its_sources_run_as_no_root_and_insist_on_a_url() {
    let text = own_text("ops/Dockerfile").replace("\\\n", " ");
    let arguments =
        |instruction| text.lines().filter_map(move |line| line.strip_prefix(instruction));
    for copied in arguments("COPY ").filter(|words| !words.starts_with("--from")) {
        copied
            .split_whitespace()
            .rev()
            .skip(1)
            .for_each(|path| assert!(own_file(path).exists(), "{path}"));
    }
    assert!(arguments("USER ").next_back().unwrap().parse::<u32>().unwrap() > 0);
    assert_has(&text, concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION")));
    insists_on_a_url(
        arguments("ENV ").flat_map(str::split_whitespace).filter_map(|pair| pair.split_once('=')),
    );
}

#[cfg(feature = "zenodo")]
#[test]
fn the_compose_file_is_valid_wants_its_passwords_and_harvests_at_two() {
    let desk = Desk::new();
    desk.write("ops/compose.yaml", own_text("ops/compose.yaml"));
    let config =
        || Running::start(&mut desk.shell("docker-compose -f ops/compose.yaml config")).finish();
    let refusal = config();
    assert!(
        refusal.code != Some(0) && refusal.stderr.contains("in ops/.env"),
        "{}",
        refusal.stderr
    );

    desk.write(
        "ops/.env",
        "POSTGRES_PASSWORD=dummy\nNEO4J_PASSWORD=dummy-too\nTIMEZONE=Europe/Amsterdam\n",
    );
    let resolved = config();
    assert_eq!(resolved.code, Some(0), "{}", resolved.stderr);
    let settings = resolved
        .stdout
        .lines()
        .filter_map(|line| line.trim().split_once(": "))
        .filter(|(name, _)| name.starts_with("STEPWELL_") || *name == "DATABASE_URL");
    let variables: Vec<(&str, &str)> =
        settings.map(|(name, value)| (name, value.trim_matches(['\'', '"']))).collect();
    // This command calls none of the services that the variables name.
    let machine = output_of(desk.command("machines show zenodo").envs(variables.clone()));
    assert_has(&machine, "cron = \"0 2 * * *\"\ntimezone = \"Europe/Amsterdam\"");
    insists_on_a_url(variables);
}
