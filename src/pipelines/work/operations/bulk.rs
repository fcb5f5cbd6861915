//! Whether all that the steps note of a work fits in its item. `crosswalk` and `preflight` both
//! ask, so they agree.

use serde_json::{Map, Value, json};

use super::staging;
use crate::pipelines::work::{
    formats::{
        crosswalk::Crosswalked, defect::Defect, export::Export, membership::Membership, omissions,
    },
    shared::Migration,
};

const ENV_BYTES_MAX: usize = 1 << 20;
/// For the path, the ids and the other keys whose size does not depend on the bag.
const SMALL_KEYS_BYTES: usize = 8 << 10;

/// Blocks.
pub(crate) fn defect(
    migration: &Migration,
    export: &dyn Export,
    mapped: &Crosswalked,
    membership: &Membership,
) -> Option<Defect> {
    let files = export.files();
    let staged = staging::places(migration, export.pid(), &files).unwrap_or_default();
    // They are noted only for a row, and are not known before it is verified.
    let unlisted = files.iter().filter(|_| !export.has_manifest());
    let checksums: Map<_, _> =
        unlisted.map(|file| (file.name.clone(), json!({ "sha256": "0".repeat(64) }))).collect();
    let bytes = stored_bytes(&json!([
        mapped,
        membership,
        omissions::oddities(export),
        omissions::not_migrated(export),
        files.iter().map(|file| &file.name).collect::<Vec<_>>(),
        checksums,
        staged.iter().map(ToString::to_string).collect::<Vec<_>>(),
    ]));
    let room = ENV_BYTES_MAX - SMALL_KEYS_BYTES;
    (bytes > room).then(|| {
        Defect::new(
            "its description is too large for an item's 1 MB; shorten it, or ignore its longest \
             predicate in the rules",
            format!("{bytes} bytes, with room for {room}"),
        )
    })
}

/// As Postgres counts it, with a space after each comma and colon.
fn stored_bytes(value: &Value) -> usize {
    match value {
        Value::Array(values) => {
            values.iter().map(|value| stored_bytes(value) + 2).sum::<usize>().max(2)
        }
        Value::Object(fields) => {
            let field = |(name, value): (&String, &Value)| {
                stored_bytes(&json!(name)) + stored_bytes(value) + 4
            };
            fields.iter().map(field).sum::<usize>().max(2)
        }
        plain => plain.to_string().len(),
    }
}
