//! Its parsers, as `ops/fuzz` calls them.

use std::{fs::File, path::Path};

use stepwell::StepResult;

use super::formats::{
    inspection::{self, Finding, Host},
    inventory::Inventory,
    search::{Passage, Question, terms},
};

struct NoOcr;

impl Host for NoOcr {
    fn end_page(&self, _: Vec<Finding>) {}

    fn recognise(&self, _: &[u8], _: bool) -> StepResult<String> {
        Ok(String::new())
    }
}

/// A PDF, an Office file or an e-mail.
pub(crate) fn document(path: &Path, bytes: &[u8]) -> bool {
    let media_type = match bytes {
        [b'%', ..] => "application/pdf",
        [b'=', ..] => "application/vnd.oasis.opendocument.text",
        _ => "message/rfc822",
    };
    inspection::inspect(path, media_type, &NoOcr).is_ok()
}

pub(crate) fn inventory(file: File) -> bool {
    Inventory::read(file, Default::default(), "p".into()).is_ok()
}

/// A question on its first line, and then a page.
pub(crate) fn search(text: &str) -> bool {
    let (question, page) = text.split_once('\n').unwrap_or((text, text));
    assert!(!terms(page).contains('\0'));
    let Ok(question) = Question::parse(question) else { return false };
    Passage::of(page, &question).pieces().any(|(_, is_match)| is_match)
}
