//! Events in the translator's form, and DiSSCo's tables to compare them with.

use serde_json::{Value, json};

use crate::support::Desk;

pub const SOURCE: &str = "https://hdl.handle.net/TEST/one";

pub fn medium(uri: &str, original: Value) -> Value {
    let attributes = json!({"ac:accessURI": uri, "ods:sourceSystemID": SOURCE});
    json!({
        "masList": [],
        "forceMasSchedule": false,
        "digitalMedia": {"ods:attributes": attributes, "ods:originalAttributes": original}
    })
}

pub fn specimen(id: &str, original: Value, media: impl IntoIterator<Item = Value>) -> Value {
    let wrapper = json!({
        "ods:normalisedPhysicalSpecimenID": id,
        "ods:type": "https://doi.org/21.T11148/894b1e6cad57e921764e",
        "ods:attributes": {"ods:sourceSystemID": SOURCE},
        "ods:originalAttributes": original,
    });
    json!({
        "masList": [],
        "forceMasSchedule": false,
        "digitalSpecimenWrapper": wrapper,
        "digitalMediaEvents": Vec::from_iter(media)
    })
}

/// One of many, with one image. [`store_numbered`] stores its version 0.
pub fn numbered(template: &Value, number: usize, version: usize) -> Value {
    let original = json!({"record": template, "n": number, "v": version});
    specimen(&format!("S{number}"), original, [medium(&format!("m{number}"), json!({"n": number}))])
}

pub fn store_numbered(desk: &Desk, template: &Value, count: usize) {
    desk.sql(&format!(
        "INSERT INTO digital_media_object SELECT 'TEST/m' || n, 'm' || n, '{SOURCE}',
         jsonb_build_object('n', n)
         FROM generate_series(1, {count}) n;
         INSERT INTO digital_specimen SELECT 'TEST/S' || n, 'S' || n, '{SOURCE}',
             jsonb_build_object('record', $json${template}$json$::jsonb, 'n', n, 'v', 0),
             jsonb_build_object('ods:hasEntityRelationships', jsonb_build_array(jsonb_build_object(
                 'dwc:relationshipOfResource', 'hasDigitalMedia', 'ods:relatedResourceURI',
                     'TEST/m' || n)))
         FROM generate_series(1, {count}) n"
    ));
}

/// With DiSSCo's tables in Stepwell's own database.
pub fn dissco_desk() -> Desk {
    let desk = Desk::new();
    desk.ok("db migrate");
    desk.sql(include_str!("dissco.sql"));
    desk
}
