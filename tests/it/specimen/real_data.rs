//! Events made from museums' own records.

use std::{collections::BTreeMap, path::Path};

use stepwell::kit::archive::Archive;

use super::*;
use crate::support::test_data;

type Row = BTreeMap<String, String>;

fn rows(zip: &Path, name: &str, separator: u8) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).quoting(separator == b',');
    let read = |file: &mut dyn std::io::Read| {
        Ok(reader.from_reader(file).deserialize().map(Result::unwrap).collect())
    };
    Archive::open(zip).unwrap().read(name, read).unwrap()
}

fn darwin_core(folder: &Path) -> Vec<Value> {
    let naturalis = folder.join("dwca-naturalis-ac-media.zip");
    let images = rows(&naturalis, "Multimedia.txt", b',');
    let tunicates = rows(&naturalis, "Occurrence.txt", b',').into_iter().map(|row| {
        let own = images.iter().filter(|image| image["CoreId"] == row["id"]);
        specimen(&row["id"], json!(row), own.map(|image| medium(&image["accessURI"], json!(image))))
    });
    let fossils = rows(&folder.join("dwca-lux-associated-media.zip"), "occurrence.txt", b'\t')
        .into_iter()
        .map(|row| {
            let uris =
                row["associatedMedia"].split('|').map(str::trim).filter(|uri| !uri.is_empty());
            specimen(&row["id"], json!(row), uris.map(|uri| medium(uri, json!({"uri": uri}))))
        });
    tunicates.chain(fossils).collect()
}

#[cfg(any(feature = "work", feature = "transfer"))]
fn abcd(folder: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(folder.join("biocase-206-with-media.xml")).unwrap();
    let document = roxmltree::Document::parse(&text).unwrap();
    let leaves = |node: roxmltree::Node| -> Row {
        let leaves = node
            .descendants()
            .filter(|node| node.is_element() && node.first_element_child().is_none());
        leaves
            .map(|leaf| {
                (format!("abcd:{}", leaf.tag_name().name()), leaf.text().unwrap_or_default().into())
            })
            .collect()
    };
    let event = |unit: roxmltree::Node| {
        let media = unit
            .descendants()
            .filter(|node| node.tag_name().name() == "MultiMediaObject")
            .map(leaves);
        specimen(
            &leaves(unit)["abcd:UnitID"],
            json!(leaves(unit)),
            media.map(|row| medium(&row["abcd:FileURI"], json!(row))),
        )
    };
    document.descendants().filter(|node| node.tag_name().name() == "Unit").map(event).collect()
}

#[test]
fn real_records_are_forwarded_once_with_either_baseline() {
    let Some(folder) = test_data("dissco") else { return };
    let mut events = darwin_core(&folder);
    assert_eq!(events.len(), 34);
    #[cfg(any(feature = "work", feature = "transfer"))]
    events.extend(abcd(&folder));
    let mut attributes: Value =
        std::fs::read_to_string(folder.join("digital-specimen-example.json"))
            .unwrap()
            .parse()
            .unwrap();
    attributes["ods:sourceSystemID"] = SOURCE.into();
    events[0]["digitalSpecimenWrapper"]["ods:attributes"] = attributes;
    let mut later = events.clone();
    later[0]["digitalSpecimenWrapper"]["ods:originalAttributes"]["locality"] = "elsewhere".into();
    later[1]["digitalMediaEvents"][0]["digitalMedia"]["ods:originalAttributes"]["caption"] =
        "new".into();
    let (events, later): (Vec<_>, Vec<_>) = (events.iter().collect(), later.iter().collect());

    for (desk, has_tables) in [(Desk::new(), false), (dissco_desk(), true)] {
        let first = check(&desk, &events).specimens;
        assert!(first.len() == events.len() && events.iter().all(|event| first.contains(event)));
        if has_tables {
            process(&desk, &events);
        }
        assert_eq!(check(&desk, &events), whole(&[]));
        let media = vec![later[1]["digitalMediaEvents"][0].clone()];
        assert_eq!(check(&desk, &later), Forwarded { media, ..whole(&[later[0]]) });
    }
}
