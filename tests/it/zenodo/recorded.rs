//! Replies that were recorded from zenodo.org, and from InvenioRDM under Zenodo's own code.

use std::path::Path;

use super::{
    stand_in::{NATIVE, answer, record},
    *,
};
use crate::support::test_data;

const NOON: &str = "2026-03-01T12:00:00";

fn recording(folder: &Path, name: &str) -> Value {
    let path = folder.join(format!("real/zenodo-serializer/{name}.json"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// The paths at which `ours` has a value that `real` lacks, or has in another type.
fn inventions(ours: &Value, real: &Value, path: &str) -> Vec<String> {
    match (ours, real) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .flat_map(|(name, value)| inventions(value, &real[name], &format!("{path}.{name}")))
            .collect(),
        (Value::Array(ours), Value::Array(_)) => {
            ours.iter().take(1).flat_map(|first| inventions(first, &real[0], path)).collect()
        }
        _ if ours.is_null() || std::mem::discriminant(ours) == std::mem::discriminant(real) => {
            Vec::new()
        }
        _ => vec![path.into()],
    }
}

#[test]
fn the_stand_in_answers_as_the_real_one_did() {
    let Some(folder) = test_data("zenodo") else { return };
    let zenodo = Zenodo::start();
    (1..=30).for_each(|id| zenodo.state().publish(record(id, 100 + id, NOON)));
    zenodo.state().delete(2);
    zenodo.state().records.get_mut(&3).unwrap()["access"]["record"] = "restricted".into();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let http = stepwell::kit::http::client().no_proxy().user_agent("tests/1 (Stepwell)");
    let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();

    for (name, target) in [
        ("record-point-native", "/1"),
        ("record-point-api-dc", "/1"),
        ("record-deleted-native", "/2"),
        ("record-deleted-api-dc", "/2"),
        ("record-restricted-native", "/3"),
        ("record-restricted-api-dc", "/3"),
        ("record-missing-native", "/99"),
        ("record-missing-api-dc", "/99"),
        ("record-by-concept-id", "/101"),
        ("search-page2-native", "?q=soil&page=2"),
        ("search-past-10000", "?q=soil&page=401"),
        ("search-size-26", "?q=soil&size=26"),
        ("search-wrong-token", "?q=soil&size=100"),
        ("search-429", "?q=soil"),
    ] {
        let recorded = recording(&folder, name);
        let accepted = if name.ends_with("-dc") { "application/x-dc+xml" } else { NATIVE };
        let mut request = http.get(format!("{}/api/records{target}", zenodo.url()));
        if name == "search-wrong-token" {
            request = request.bearer_auth("dummy-wrong");
        }
        zenodo.state().quota = (name == "search-429").then_some(0);
        let ours = runtime.block_on(request.header("accept", accepted).send()).unwrap();
        let real = &recorded["response"];
        assert_eq!(real["status"], ours.status().as_u16(), "{name}");
        let text = runtime.block_on(ours.text()).unwrap();
        let body = serde_json::from_str(&text).unwrap_or(Value::from(text));
        if real["status"] != 302 {
            assert_eq!(inventions(&body, &real["body"], ""), [""; 0], "{name}");
            assert_eq!(body["message"], real["body"]["message"], "{name}");
        }
    }
}

#[test]
fn the_native_shape_gives_the_fields_that_zenodos_own_json_gave() {
    let Some(folder) = test_data("zenodo") else { return };
    let both = |name: &str| {
        ["native", "json"].map(|shape| {
            let mut body =
                recording(&folder, &format!("{name}-{shape}"))["response"]["body"].take();
            serde_json::from_value(body["hits"]["hits"].clone()).unwrap_or(vec![body.take()])
        })
    };
    let records = ["bare", "cc0", "embargoed", "point", "v1"].map(|name| format!("record-{name}"));
    let names = records.iter().map(String::as_str).chain(["search-page2"]);
    let (native, former): (Vec<Vec<Value>>, Vec<_>) = names.map(|name| both(name).into()).unzip();
    let zenodo = Zenodo::start();
    for mut record in native.concat() {
        record["parent"]["id"] = format!("10{}", record["id"].as_str().unwrap()).into();
        record["versions"]["is_latest"] = true.into();
        record["updated"] = format!("{NOON}.000000+00:00").into();
        zenodo.state().publish(record);
    }
    let desk = harvesting(zenodo.url(), "query = '*'");
    desk.ok(RUN);
    let stored = desk.json("zenodo records");

    for former in former.concat() {
        let is_it = |record: &&Value| record["id"] == former["recid"];
        let ours = stored.as_array().unwrap().iter().find(is_it).unwrap();
        let metadata = &former["metadata"];
        for field in ["title", "publication_date", "description", "access_right", "language"] {
            assert_eq!(ours[field], metadata[field], "{field}");
        }
        assert_eq!([&ours["doi"], &ours["doi_url"]], [&former["doi"], &former["doi_url"]]);
        assert_eq!(ours["resource_type"], metadata["resource_type"]["type"]);
        let license = metadata["license"]["id"].as_str();
        let spdx = license.map(|id| id.replace("cc-zero", "cc0-1.0").replace("-license", ""));
        assert_eq!(ours["license"].as_str(), spdx.as_deref());
        for field in ["keywords", "creators", "locations"] {
            let [ours, theirs] = [&ours[field], &metadata[field]].map(without_nulls);
            assert_eq!(ours, theirs, "{field}");
        }
    }
}

fn without_nulls(list: &Value) -> Vec<Value> {
    let mut list = list.as_array().cloned().unwrap_or_default();
    for fields in list.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|_, value| !value.is_null());
    }
    list
}

#[test]
fn zenodos_own_errors_are_understood() {
    let Some(folder) = test_data("zenodo") else { return };
    let errors = [
        ("/api/records/1", 410, "410-retracted.json"),
        ("/api/records/2", 404, "404-pid.json"),
        ("/api/records/3", 500, "500-record.json"),
        ("blocked", 403, "403-blocked.html"),
    ]
    .map(|(request, status, file)| {
        let body = std::fs::read_to_string(folder.join("errors").join(file)).unwrap();
        (request, answer(status, body))
    });
    let zenodo = Zenodo::with_hook(move |state, request| {
        let is_it =
            |(its, _): &&(&str, _)| *its == if state.is_blocked { "blocked" } else { request };
        errors.iter().find(is_it).map(|(_, reply)| reply.clone())
    });
    (1..=4).for_each(|id| zenodo.state().publish(record(id, 10 + id, NOON)));
    let desk = harvesting(zenodo.url(), "");
    desk.ok(RUN);
    desk.ok("run zenodo 2026-03-02");
    assert_eq!(stored(&desk, ""), [3, 4]);
    zenodo.state().is_blocked = true;
    assert_has(&desk.run("run zenodo 2026-03-03").exits(1), "has blocked this network");
}
