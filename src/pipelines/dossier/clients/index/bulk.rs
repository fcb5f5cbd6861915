//! Writes in bulk, in requests that are as large as the server takes.

use std::sync::atomic::Ordering::Relaxed;

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use stepwell::{Context, StepError, StepResult};

use super::{Index, Server};

const TEXT_BYTES_MIN: usize = 256;

pub struct Entry {
    pub id: String,
    /// `None` deletes it.
    pub source: Option<Value>,
}

impl Entry {
    fn lines(&self, version: i64) -> String {
        let target = json!({"_id": self.id, "version": version, "version_type": "external_gte"});
        match &self.source {
            Some(source) => format!("{}\n{source}\n", json!({ "index": target })),
            None => format!("{}\n", json!({ "delete": target })),
        }
    }

    /// False if there is no text left to halve.
    fn cut(&mut self) -> bool {
        let Some(source) = &mut self.source else { return false };
        let mut is_cut = false;
        for field in ["text", "terms"] {
            if let Some(text) = source[field].as_str().filter(|text| text.len() > TEXT_BYTES_MIN) {
                source[field] = text[..text.floor_char_boundary(text.len() / 2)].into();
                source["is_cut"] = true.into();
                is_cut = true;
            }
        }
        is_cut
    }
}

impl Server {
    /// A write never undoes one with a higher `version`. An entry that is too large by itself is
    /// cut and marked `is_cut`.
    pub async fn write(
        &self,
        context: Option<&Context>,
        index: &Index,
        version: i64,
        mut entries: &mut [Entry],
    ) -> StepResult<()> {
        let path = format!(
            "{}/_bulk?require_alias=true&filter_path=errors,items.*.error.type",
            index.write_alias
        );
        while !entries.is_empty() {
            let mut body = String::new();
            let mut count = 0;
            for lines in entries.iter().map(|entry| entry.lines(version)) {
                if count > 0 && body.len() + lines.len() > self.bulk_bytes.load(Relaxed) {
                    break;
                }
                body += &lines;
                count += 1;
            }
            if let Some(context) = context {
                context.ensure_held().await?;
            }
            let bytes = body.len();
            let reply = self.send(Method::POST, &path, body.into()).await?;
            if reply.status() == StatusCode::PAYLOAD_TOO_LARGE && (count > 1 || entries[0].cut()) {
                self.bulk_bytes.fetch_min(bytes / 2, Relaxed);
                continue;
            }
            let answer = Self::answer(reply).await?;
            let outcomes = answer["items"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_object)
                .flat_map(|item| item.values());
            let mut kinds = outcomes.filter_map(|outcome| outcome["error"]["type"].as_str());
            if let Some(kind) = kinds.find(|kind| *kind != "version_conflict_engine_exception") {
                return Err(StepError::temporary(format!(
                    "the index {} refused a write: {kind}",
                    index.name
                )));
            }
            entries = &mut entries[count..];
        }
        Ok(())
    }
}
