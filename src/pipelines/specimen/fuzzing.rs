//! Its parser, as `ops/fuzz` calls it.

use super::formats::event::{self, Event};

pub(crate) fn event(body: &[u8]) -> bool {
    let Ok(text) = event::text(body) else { return false };
    let Ok(event) = Event::parse(&text) else { return false };
    // Space around the same event is no change.
    let spaced = Event::parse(&format!(" {text}\n")).unwrap();
    assert!(event.specimen.content() == spaced.specimen.content());
    event.mentions().count();
    true
}
