//! Alerts and `doctor`.

use serde_json::Value;

use super::*;
use crate::support::{Desk, assert_has, server::Server, wait_until};

pub fn alerting(settings: &str, machine: &str) -> (Desk, Server) {
    let desk = Desk::new();
    let server = Server::start(|_, _| ("200 OK", String::new()));
    desk.write("stepwell.toml", format!("[alerts]\nwebhook = '{}/hook'\n{settings}", server.url));
    desk.machine("m", machine);
    desk.ok("db migrate");
    (desk, server)
}

pub fn texts(server: &Server) -> Vec<String> {
    let text = |body: &str| {
        serde_json::from_str::<Value>(body).unwrap()["text"].as_str().unwrap().to_owned()
    };
    server.requests().iter().map(|request| text(&request.body)).collect()
}

#[test]
fn ten_thousand_failures_are_one_message_and_a_daily_reminder() {
    let (desk, server) =
        alerting("gather = '200ms'", "step = [{ name = 'a', run = ['cat', '{env.path}'] }]");
    desk.sql(&insert(10_000));
    for worker in [(); 2].map(|()| desk.start("worker --until-idle")) {
        worker.finish().exits(0);
    }
    assert_eq!(texts(&server).len(), 1);

    desk.sql("UPDATE stepwell.alerts SET told_at = now() - interval '25 hours'");
    desk.ok("worker --until-idle");
    let reminder = &texts(&server)[1];
    assert_has(reminder, "Stepwell reminder: 10000 failed items");
    assert_has(reminder, "10000 like k1: the item has no env.path");

    desk.ok("cancel m --all");
    desk.ok("worker --until-idle");
    desk.ok("submit m <!channel>");
    desk.ok("worker --until-idle");
    assert!(matches!(&texts(&server)[..], [_, _, news] if news.contains("1 failed item")
            && !news.contains("<!")));
}

#[test]
fn missed_ticks_long_waits_and_a_step_that_paused_itself_are_told() {
    let (desk, server) = alerting(
        "gather = '100ms'\nlong_wait = '1ms'\ncommand = ['tee', '-a', 'mail']",
        "step = [{ name = 'a', approval = ['ok'] }]\nschedule = [{ cron = '@yearly' }]",
    );
    desk.machine(
        "login",
        r#"step = [{ name = 'a', run = ['echo', '{"stepwell": {"pause": "wrong password"}}'] }]"#,
    );
    desk.ok("submit login x");
    desk.sql("UPDATE stepwell.schedules SET fired_until = now() - interval '2 years'");
    let _worker = desk.start("worker");
    for part in [
        "2 ticks of \"@yearly\" did not run on time",
        "m: a long wait at a",
        "paused itself: wrong password",
    ] {
        wait_until(part, || {
            texts(&server).concat().contains(part) && desk.read("mail").contains(part)
        });
    }
}

#[test]
fn an_alert_that_fails_is_sent_again_and_named_by_the_doctor() {
    let desk = Desk::with("step = [{ name = 'a', run = ['false'], retries = 0 }]");
    assert_has(&desk.run("alerts test").exits(2), "nothing to try");
    desk.write("stepwell.toml", "[alerts]\ncommand = ['tee', 'box/mail']");
    assert_has(&desk.run("alerts test").exits(1), "command: FAILED");
    desk.ok("submit m x");
    desk.ok("worker --until-idle");
    assert_has(&desk.run("doctor").exits(1), "the last alert to the command failed");
    desk.write("box/mail", "");
    desk.ok("worker --until-idle");
    assert_has(&desk.read("box/mail"), "1 failed item");
    desk.ok("doctor");
}

#[test]
fn the_doctor_names_each_problem_and_is_content_once_they_are_mended() {
    let server = Server::start(|_, _| ("200 OK", String::new()));
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let machine = |url: &str, ping: &str| {
        format!(
            "step = [{{ name = 'a', run = ['./tool'] }}, {{ name = 'b', http.url = '{url}' \
             }}]\n[[schedule]]\ncron = '@yearly'\nmissed = 'skip'\n{ping}"
        )
    };
    let desk = Desk::with(&machine(&format!("http://{closed}/"), ""));
    let killed = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.live_workers", "1");
    drop(killed);
    desk.until("SELECT count(*) FROM stepwell.live_workers", "0");
    desk.sql(&format!(
        "{}; UPDATE stepwell.schedules SET fired_until = now() - interval '2 years'",
        insert(1)
    ));
    let mut idler = desk.session();
    idler.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");

    let printed = desk.run("doctor --long-transaction 1ms").exits(1);
    for part in [
        "`./tool` cannot be run",
        "cannot be reached",
        "is dead",
        "no worker serves m at a",
        "is overdue",
        "has no alert",
        "blocks vacuum",
    ] {
        assert_has(&printed, part);
    }
    desk.ok("cancel m --all");
    desk.script("tool", "#!/bin/sh");
    desk.machine("m", &machine(&server.url, &format!("ping = '{}'", server.url)));
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.live_workers", "1");
    desk.until("SELECT count(*) > 0 FROM stepwell.misses", "t");
    let printed = desk.run("doctor").exits(1);
    assert!(server.requests().is_empty());
    desk.ok(crate::support::console::between(&printed, "make up for it with: stepwell ", "\n"));
    desk.ok("doctor");
}

#[test]
fn a_new_cause_is_told_while_an_old_one_lasts() {
    let (desk, server) =
        alerting("", "step = [{ name = 'a', run = ['cat', '{env.path}'], retries = 0 }]");
    desk.ok(r#"submit m late --env {"path":"nowhere"} --at 2040-01-01T00:00:00Z"#);
    desk.sql(&insert(300));
    desk.ok("worker --until-idle");
    desk.ok("submit m alike");
    desk.ok("worker --until-idle");
    assert_eq!(texts(&server).len(), 1);
    desk.ok("retry m late");
    desk.ok("worker --until-idle");
    assert_has(&texts(&server)[1], "302 items failed at a.\n  1 like late: cat exited with 1");
}

#[test]
fn a_route_by_on_failure_is_a_failure_to_people() {
    let step =
        "step = [{ name = 'a', run = ['test', '-e', 'mended'], retries = 0, on_failure = 'done' }]";
    let (desk, server) = alerting("", step);
    assert_has(
        &desk.run("run m x").exits(1),
        "1 item went on by on_failure after failing at a: m x",
    );
    assert_eq!(desk.at("x"), "done|finished");
    desk.ok("worker --until-idle");
    for text in [texts(&server).concat(), desk.ok("status"), desk.ok("why m x")] {
        assert_has(&text, "failed at a and went on by on_failure");
    }
    desk.write("mended", "");
    desk.ok("reset m x --to a");
    desk.ok("run m x");
}

#[test]
fn a_run_that_went_on_by_on_failure_is_no_success_to_its_monitor() {
    let monitor = Server::start(|_, _| ("200 OK", String::new()));
    let desk = Desk::with(&format!(
        "step = [{{ name = 'a', run = ['false'], retries = 0, on_failure = 'done' }}]
         schedule = [{{ cron = '@yearly', ping = '{}' }}]",
        monitor.url
    ));
    desk.sql("UPDATE stepwell.schedules SET fired_until = now() - interval '2 years'");
    desk.ok("worker --until-idle");
    assert_eq!(
        desk.sql(&format!("{FINISHED}; SELECT count(succeeded_at) FROM stepwell.schedules")),
        "1\n0"
    );
    assert!(monitor.requests().is_empty());
}

#[test]
fn reviewers_hear_of_their_machines_approvals_with_a_link_and_others_do_not() {
    let own = "[alerts.machines.m]\ncommand = ['tee', '-a', 'reviewers']
        [web]\nurl = 'https://stepwell.example.org'";
    let (desk, server) = alerting(
        own,
        "finals = ['done', 'rejected']\nalert_on = ['review', 'rejected']
        [[step]]\nname = 'review'\napproval = ['ok', 'no']\non = { no = 'rejected' }
        question = 'Is it legible?'",
    );
    desk.machine("other", "alert_on = ['done']\nstep = [{ name = 'a', action = 'noop' }]");
    let messages = || {
        desk.ok("worker --until-idle");
        Vec::from_iter(desk.read("reviewers").split("Stepwell: ").skip(1).map(String::from))
    };
    desk.ok("submit m x y");
    desk.ok("submit other z");
    let [first] = &messages()[..] else { panic!() };
    assert_has(first, "m: 2 items reached review.\n  x: It is waiting for a decision");
    assert_has(first, "Is it legible?");
    assert_has(first, "https://stepwell.example.org/items?machine=m&state=review");
    assert!(matches!(&texts(&server)[..], [general]
        if general.contains("other: 1 item reached done") && !general.contains("review")));

    desk.ok("decide m x ok");
    assert_eq!(messages().len(), 1);
    desk.ok("submit m later");
    assert_has(&messages()[1], "m: 2 items reached review");
    desk.ok("decide m later no");
    assert_has(&messages()[2], "m: 1 item reached rejected");

    desk.write("stepwell.toml", own.replace("machines.m", "machines.othr"));
    assert_has(&desk.run("check").exits(2), "did you mean `other`?");
}
