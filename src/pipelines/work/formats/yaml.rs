//! YAML, as the rules and the bags have it.

use serde::de::DeserializeOwned;

/// The error names a line, and quotes nothing of the text around it.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text).map_err(|error| {
        error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter)
    })
}
