//! What `doctor` asks of the search server. It needs no right that the pipeline does not.

use reqwest::Method;
use serde_json::Value;
use stepwell::{StepError, StepResult};

use super::Server;

impl Server {
    /// Looks at the indexes, searches them, and sends a write that has nowhere to go.
    pub async fn probe(&self) -> StepResult<()> {
        let own = format!("{}*", self.prefix);
        let blocks = format!("{own}/_settings/index.blocks.*?flat_settings=true");
        let blocks = self.call(Method::GET, &blocks, Value::Null).await?;
        for (index, about) in blocks.as_object().into_iter().flatten() {
            let mut settings = about["settings"].as_object().into_iter().flatten();
            if let Some((block, _)) = settings.find(|(_, value)| *value == "true") {
                return Err(StepError::temporary(format!(
                    "{index} has {block}, which a full disk may have set"
                )));
            }
        }

        let search = format!("{own}/_search?size=0&allow_partial_search_results=false");
        self.call(Method::POST, &search, Value::Null).await?;

        let write = format!("{}doctor/_bulk?require_alias=true", self.prefix);
        let reply = self.send(Method::POST, &write, "{\"index\":{}}\n{}\n".into()).await?;
        match Self::answer(reply).await?["items"][0]["index"]["error"]["type"].as_str() {
            Some("index_not_found_exception") => Ok(()),
            Some(kind) => Err(StepError::temporary(format!("it refuses to write: {kind}"))),
            None => Err(StepError::permanent("that is no search server; check [search] url")),
        }
    }
}
