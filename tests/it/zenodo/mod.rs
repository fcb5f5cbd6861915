mod bolt;
mod graph;
mod harvest;
mod membership;
mod neo4j;
mod nights;
pub mod stand_in;

use stand_in::Zenodo;

use crate::support::Desk;

/// A desk whose harvest goes to `zenodo`, with the limits raised and the retries hurried.
/// `settings` goes on in the `[zenodo]` section.
fn harvesting(zenodo: &Zenodo, settings: &str) -> Desk {
    let desk = Desk::new();
    let permits = "[permits]\nzenodo_search = '500/s'\nzenodo_records = '500/s'";
    desk.write(
        "stepwell.toml",
        format!("{permits}\n[zenodo]\nbase_url = '{}'\n{settings}", zenodo.url()),
    );
    for machine in ["zenodo", "zenodo_record"] {
        let text =
            desk.ok(&format!("machines show {machine}")).replace("retries = 14", "retries = 3");
        desk.write(
            &format!("state_machines/{machine}.toml"),
            text.replace("[[step]]\n", "[[step]]\nbackoff = '20ms'\n"),
        );
    }
    desk.ok("db migrate");
    desk
}

/// The ids that `zenodo records` lists.
fn stored(desk: &Desk, options: &str) -> Vec<i64> {
    let records = desk.json(&format!("zenodo records {options}"));
    records.as_array().unwrap().iter().map(|record| record["id"].as_i64().unwrap()).collect()
}
