//! What decides how one work is described, and who may see it.

use std::sync::Arc;

use super::{functions::Functions, rules::Rules};
use crate::pipelines::work::settings::{Policy, Settings};

/// The rules as they are now, for one work type.
pub(crate) struct Ruling<'a> {
    pub settings: &'a Settings,
    pub functions: &'a Functions,
    pub rules: Arc<Rules>,
    pub policy: &'a Policy,
    pub model: &'a str,
}
