//! Events per second through the `specimen` machine, beside a bare consume-and-acknowledge loop.
//! `ops/bench/specimens` runs it.

#![expect(dead_code, reason = "it borrows a part of the tests' helpers")]

#[path = "../tests/it/specimen/events.rs"]
mod events;
#[path = "../tests/it/specimen/rabbit.rs"]
mod rabbit;
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use lapin::options::BasicAckOptions;
use serde_json::Value;

use rabbit::{INPUT_QUEUE, Rabbit};
use support::Desk;

/// With the pipeline's own prefetch. One acknowledgement covers up to `at_once` messages that have
/// arrived.
fn bare_loop(desk: &Desk, rabbit: &Rabbit, count: usize, at_once: usize) {
    desk.runtime.block_on(async {
        let connection =
            lapin::Connection::connect(&rabbit.url(), Default::default()).await.unwrap();
        let channel = connection.create_channel().await.unwrap();
        channel.basic_qos(1000, Default::default()).await.unwrap();
        let consumer = channel.basic_consume(
            INPUT_QUEUE.into(),
            "".into(),
            Default::default(),
            Default::default(),
        );
        let mut chunks = consumer.await.unwrap().ready_chunks(at_once);
        let mut left = count;
        while left > 0 {
            let mut chunk = chunks.next().await.unwrap();
            left -= chunk.len();
            chunk.pop().unwrap().unwrap().ack(BasicAckOptions { multiple: true }).await.unwrap();
        }
        connection.close(200, "".into()).await.unwrap();
    });
}

/// Returns the worker's peak memory.
fn pipeline(desk: &Desk, count: usize) -> String {
    let worker = desk.start("worker");
    let mut session = desk.session();
    let is_done = format!(
        "SELECT (SELECT sum(count) FROM stepwell.specimen_counts) >= {count}
             AND NOT EXISTS (SELECT FROM stepwell.counts() WHERE status <> 'finished'
             AND count > 0)"
    );
    while session.sql(&is_done) != "t" {
        std::thread::sleep(Duration::from_millis(100));
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", worker.pid())).unwrap();
    support::console::between(&status, "VmHWM:", "\n").trim().into()
}

fn main() {
    // As many terms as a museum's Darwin Core row has.
    let record: Value = (0..30)
        .map(|n| (format!("dwc:term{n}"), format!("value {:x}", n * 0x9E37_79B9_u64)))
        .collect();
    for count in std::env::args().filter_map(|word| word.parse::<usize>().ok()) {
        let desk = events::dissco_desk();
        let rabbit = Rabbit::start(&desk).unwrap();
        desk.write("stepwell.toml", format!("[specimen]\namqp_url = '{}'", rabbit.url()));
        desk.ok("specimens create-topology");
        events::store_numbered(&desk, &record, count);
        desk.sql("VACUUM ANALYZE digital_specimen, digital_media_object");
        desk.sql("CHECKPOINT");
        let body = |number: usize| {
            rabbit::zipped(events::numbered(&record, number, number.is_multiple_of(20).into()))
        };
        let rate = |work: &mut dyn FnMut()| {
            rabbit.send((1..=count).map(body));
            let start = Instant::now();
            work();
            count as f64 / start.elapsed().as_secs_f64()
        };
        let mut memory = String::new();
        let [each, bulk] =
            [1, 500].map(|at_once| rate(&mut || bare_loop(&desk, &rabbit, count, at_once)));
        let ours = rate(&mut || memory = pipeline(&desk, count));
        assert_eq!(rabbit.counts("nu-search-queue").0 as usize, count / 20);
        println!(
            "{count} events: Stepwell {ours:.0}/s in {memory}; acknowledging each {each:.0}/s, \
             and in bulk {bulk:.0}/s"
        );
    }
}
