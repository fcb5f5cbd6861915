mod bolt;
mod graph;
mod harvest;
mod invenio;
mod membership;
mod neo4j;
mod nights;
mod outages;
mod recorded;
pub mod stand_in;
mod upgrade;

use serde_json::{Value, json};

use invenio::Invenio;
use stand_in::Zenodo;

use crate::support::{Desk, assert_has};

const RUN: &str = "run zenodo 2026-03-01";

/// A desk whose harvest goes to `url`, with the limits raised and the retries hurried.
/// `settings` goes on in the `[zenodo]` section.
fn harvesting(url: &str, settings: &str) -> Desk {
    let desk = Desk::new();
    let permits = "[permits]\nzenodo_search = '500/s'\nzenodo_records = '500/s'";
    desk.write("stepwell.toml", format!("{permits}\n[zenodo]\nbase_url = '{url}'\n{settings}"));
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

fn change_settings(desk: &Desk, old: &str, new: &str) {
    desk.write("stepwell.toml", desk.read("stepwell.toml").replace(old, new));
}

/// That field of each record that `zenodo records` lists.
fn listed(desk: &Desk, options: &str, field: &str) -> Vec<String> {
    let records = desk.json(&format!("zenodo records {options}"));
    let text = |record: &Value| record[field].as_str().unwrap().into();
    records.as_array().unwrap().iter().map(text).collect()
}

/// The ids, of a site that counts them.
fn stored(desk: &Desk, options: &str) -> Vec<i64> {
    listed(desk, options, "id").iter().map(|id| id.parse().unwrap()).collect()
}

/// The titles of the current records, sorted, for a site whose ids are random.
fn titles(desk: &Desk) -> Vec<String> {
    let mut titles = listed(desk, "", "title");
    titles.sort();
    titles
}

/// The parts of a record that its depositor writes.
fn deposit(title: &str) -> Value {
    json!({
        "access": { "record": "public", "files": "public" },
        "files": { "enabled": false },
        "metadata": {
            "title": title,
            "publication_date": "2026",
            "description": "<p>On clay</p>",
            "creators": [
                { "person_or_org": { "type": "organizational", "name": format!("{title} Survey") } }
            ],
            "subjects": [{ "subject": "cores" }, { "subject": format!("plot {title}") }],
            "languages": [{ "id": "eng" }],
            "rights": [{ "id": "cc-by-4.0" }],
            "resource_type": { "id": "dataset" },
        },
    })
}
