//! With RabbitMQ.

use std::collections::BTreeSet;

use super::{rabbit::*, *};
use crate::support::wait_until;

const OPEN: &str = "SELECT coalesce(sum(count), 0) FROM stepwell.counts()
    WHERE status IN ('ready', 'running', 'waiting')";
const JUDGED: &str = "SELECT coalesce(sum(count), 0) FROM stepwell.specimen_counts";

fn connect(desk: &Desk, rabbit: &Rabbit, more: &str) {
    desk.write("stepwell.toml", format!("[specimen]\namqp_url = '{}'\n{more}", rabbit.url()));
}

#[test]
fn events_go_out_as_they_came_in_and_bad_messages_are_set_aside() {
    let desk = dissco_desk();
    let Some(rabbit) = Rabbit::start(&desk) else { return };
    connect(&desk, &rabbit, &format!("media_queue = 'pictures'\nagent_id = '{AGENT}'"));
    let said = desk.run("doctor").exits(1);
    assert!(
        said.contains("pictures")
            && said.contains("stepwell specimens create-topology")
            && !said.contains("ERROR"),
        "{said}"
    );
    // A queue that exists keeps its own type.
    let durable = lapin::options::QueueDeclareOptions { durable: true, ..Default::default() };
    desk.runtime
        .block_on(rabbit.channel().queue_declare("pictures".into(), durable, Default::default()))
        .unwrap();
    assert_eq!(
        [(); 2]
            .map(|()| desk.json("specimens create-topology")["created"].as_array().unwrap().len()),
        [15, 0]
    );

    process(&desk, &[&versioned("C", 0, &["m1"])]);
    let a = zipped(versioned("A", 0, &[]));
    let b = versioned("B", 0, &[]);
    let changed = medium("m1", json!({}));
    let c = forced(specimen("C", json!({"v": 0}), [changed.clone()]), &["geo"]);
    let bad = [Vec::new(), a[..a.len() / 2].into(), b"{".into(), zipped(" ".repeat(17 << 20))];
    rabbit.send([a.clone()].into_iter().chain(bad).chain([b.to_string().into(), zipped(c)]));
    let _worker = desk.start("worker");
    desk.until("SELECT count(*) FROM stepwell.items WHERE status IN ('finished', 'failed')", "7");
    let failed =
        desk.sql("SELECT status_message FROM stepwell.items WHERE status = 'failed' ORDER BY id");
    assert_eq!(failed.lines().count(), 4);
    failed
        .lines()
        .zip(["empty", "gzip is damaged", "EOF", "16 MB"])
        .for_each(|(text, cause)| assert_has(text, cause));
    let specimens = rabbit.take("nu-search-queue");
    assert!(
        specimens.len() == 2
            && specimens.contains(&a)
            && specimens.iter().any(|body| unzipped(body) == b)
    );
    let taken = |queue| rabbit.take(queue).iter().map(unzipped).collect::<Vec<_>>();
    assert_eq!(
        ["pictures", "mas-scheduler-queue"].map(taken),
        [[changed], [request("geo", "C", "DIGITAL_SPECIMEN")]]
    );
    assert_eq!([INPUT_QUEUE, DEAD_LETTERS].map(|queue| rabbit.counts(queue)), [(0, 1), (0, 0)]);

    desk.write(
        "stepwell.toml",
        desk.read("stepwell.toml").replace("dummy-password", "wrong-password"),
    );
    let said = desk.run("doctor").exits(1);
    assert!(said.contains("RabbitMQ") && !said.contains("wrong-password"), "{said}");
}

#[test]
fn an_event_outlasts_an_unbound_queue_and_a_killed_worker_and_the_backlog_is_bounded() {
    let desk = dissco_desk();
    let Some(rabbit) = Rabbit::start(&desk) else { return };
    connect(&desk, &rabbit, "backlog = 20");
    desk.ok("specimens create-topology");
    let [queue, exchange, key] =
        ["nu-search-queue", "nu-search-exchange", "nu-search"].map(Into::into);
    desk.runtime
        .block_on(rabbit.channel().queue_unbind(queue, exchange, key, Default::default()))
        .unwrap();
    let worker = desk.start("worker");
    rabbit.send([zipped(versioned("A", 0, &[]))]);
    desk.until(
        "SELECT bool_or(error LIKE '%no queue is bound to nu-search-exchange%')
        FROM stepwell.history",
        "t",
    );
    desk.ok("specimens create-topology");
    desk.until("SELECT state FROM stepwell.items", "forwarded");
    assert_eq!(rabbit.take("nu-search-queue").len(), 1);

    desk.ok("pause specimen publish");
    rabbit.send((1..=200).map(|number| zipped(numbered(&Value::Null, number, 0))));
    let stored = || {
        desk.sql("SELECT count(*) FROM stepwell.items WHERE state = 'publish'")
            .parse::<u32>()
            .unwrap()
    };
    wait_until("it has stopped taking messages", || {
        stored() >= 20 && rabbit.counts(INPUT_QUEUE) == (200 - stored(), 0)
    });
    assert!(stored() <= 60);
    drop(worker);
    let _workers = [(); 2].map(|()| desk.start("worker"));
    desk.ok("resume --all");
    desk.until("SELECT count(*) FROM stepwell.items WHERE state = 'forwarded'", "201");
    assert_eq!((rabbit.take("nu-search-queue").len(), rabbit.counts(DEAD_LETTERS).0), (200, 0));
}

#[test]
fn events_go_on_once_the_broker_is_back_and_no_request_goes_without_an_agent() {
    let desk = Desk::new();
    let Some(mut rabbit) = Rabbit::start(&desk) else { return };
    connect(&desk, &rabbit, "backlog = 1");
    desk.ok("db migrate");
    desk.ok("specimens create-topology");
    rabbit.stop();
    let [a, b] = ["A", "B"].map(|id| versioned(id, 0, &[]));
    desk.write("events.jsonl", lines(&[&a, &b, &forced(a.clone(), &["geo"])]));
    desk.ok("submit specimen events.jsonl");
    // As late in a long outage: one has an hour to wait, and the other has spent its retries.
    let machine = desk.ok("machines show specimen");
    desk.write(
        "state_machines/specimen.toml",
        machine.replace("retries = 30", "retries = 30\nbackoff = '1h'"),
    );
    assert_has(&desk.run("run specimen").exits(3), "cannot connect to RabbitMQ");
    desk.write("state_machines/specimen.toml", machine);
    desk.sql(
        "UPDATE stepwell.items SET status = 'failed', status_message = status_message || '.'
         WHERE key LIKE '%/B'",
    );
    let worker = desk.start("worker");
    rabbit.restart();
    desk.until("SELECT count(*) FROM stepwell.items WHERE state = 'forwarded'", "2");
    assert_eq!(rabbit.take("nu-search-queue").len(), 2);

    desk.until(
        "SELECT count(*) FROM stepwell.items WHERE status = 'failed'
        AND status_message LIKE '%agent_id%'",
        "1",
    );
    assert_eq!(rabbit.counts("mas-scheduler-queue").0, 0);
    assert_has(&desk.run("doctor").exits(1), "set [specimen] agent_id");
    drop(worker);
    connect(&desk, &rabbit, &format!("agent_id = '{AGENT}'"));
    desk.ok("retry specimen");
    desk.ok("run specimen");
    let agents: Vec<Value> = rabbit
        .take("mas-scheduler-queue")
        .iter()
        .map(|body| unzipped(body)["agentId"].take())
        .collect();
    assert_eq!(agents, [AGENT]);
}

#[test]
fn of_many_events_just_the_changed_arrive_though_workers_and_the_broker_are_killed() {
    const COUNT: usize = crate::support::sized(12_000, 30_000);
    let desk = dissco_desk();
    let Some(mut rabbit) = Rabbit::start(&desk) else { return };
    connect(&desk, &rabbit, "");
    desk.ok("specimens create-topology");
    store_numbered(&desk, &Value::Null, COUNT);
    let is_changed = |number: &usize| number.is_multiple_of(20);
    rabbit.send((1..=COUNT).map(|number| {
        numbered(&Value::Null, number, is_changed(&number).into()).to_string().into()
    }));

    let mut workers = [(); 2].map(|()| desk.start("worker"));
    let until = |rabbit: &Rabbit, sql: &str, expected: &str| {
        let mut session = desk.session();
        wait_until(sql, || {
            rabbit.move_back_dead_letters();
            session.sql(sql) == expected
        });
    };
    for round in 1..=6 {
        until(&rabbit, &format!("SELECT ({JUDGED}) > {}", round * COUNT / 8), "t");
        match round % 3 {
            0 => rabbit.restart(),
            _ => workers = [(); 2].map(|()| desk.start("worker")),
        }
    }
    let changed = COUNT / 20;
    let checked = "SELECT count(*) FROM digital_specimen WHERE last_checked > '2021-01-01'";
    until(&rabbit, checked, &(COUNT - changed).to_string());
    // Not by the items, of which the first may have been pruned by now.
    until(
        &rabbit,
        &format!("SELECT count(*), ({OPEN}) FROM stepwell.specimen_sent WHERE is_confirmed"),
        &format!("{changed}|0"),
    );
    drop(workers);
    let number = |body| {
        unzipped(body)["digitalSpecimenWrapper"]["ods:originalAttributes"]["n"].as_u64().unwrap()
            as usize
    };
    let arrived: BTreeSet<usize> = rabbit.take("nu-search-queue").into_iter().map(number).collect();
    assert!(arrived == (1..=COUNT).filter(is_changed).collect(), "{} arrived", arrived.len());
    assert_eq!(
        ["digital-media-queue", "mas-scheduler-queue"].map(|queue| rabbit.counts(queue).0),
        [0; 2]
    );
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items WHERE status = 'failed'"), "0");
}
