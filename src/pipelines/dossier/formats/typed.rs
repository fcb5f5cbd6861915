//! A PDF's typed text, from the words and places that `pdftotext -bbox-layout` gives. Its plain
//! output would not do: that drops a hyphen at a line's end, also in a case number, and sets a
//! footnote's mark against the number before it.

use anyhow::Result;
use roxmltree::{Document, Node, ParsingOptions};

use super::layer;

/// Each as a part of the height of the word before.
const SPACE_MIN: f64 = 0.08;
const RAISE_MIN: f64 = 0.15;
const MARK_HEIGHT_MAX: f64 = 0.9;

struct Place {
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

impl Place {
    fn of(word: Node) -> Self {
        let side = |name| word.attribute(name).and_then(|at| at.parse().ok()).unwrap_or(0.0);
        Self { left: side("xMin"), top: side("yMin"), right: side("xMax"), bottom: side("yMax") }
    }

    fn height(&self) -> f64 {
        self.bottom - self.top
    }

    /// A change of font parts a word too. The line may run in any direction.
    fn touches(&self, before: &Self) -> bool {
        let across = (self.left - before.right).max(before.left - self.right);
        let down = (self.top - before.bottom).max(before.top - self.bottom);
        let size = if across > down { before.height() } else { before.right - before.left };
        across.max(down) < SPACE_MIN * size
    }

    fn is_raised_after(&self, before: &Self) -> bool {
        self.left > before.left
            && self.height() < MARK_HEIGHT_MAX * before.height()
            && before.bottom - self.bottom > RAISE_MIN * before.height()
    }
}

fn is_read_leftwards(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}')
        && !c.is_numeric()
}

/// Letters come as they stand from left to right, also those of Arabic and Hebrew.
fn in_reading_order(line: &str) -> String {
    let mut signs: Vec<char> = line.chars().collect();
    for run in signs.split_mut(|c| c.is_alphanumeric() && !is_read_leftwards(*c)) {
        let first = run.iter().position(|c| is_read_leftwards(*c));
        let last = run.iter().rposition(|c| is_read_leftwards(*c));
        if let (Some(first), Some(last)) = (first, last) {
            run[first..=last].reverse();
        }
    }
    signs.into_iter().collect()
}

fn named<'a, 'input>(root: Node<'a, 'input>, name: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    root.descendants().filter(move |node| node.tag_name().name() == name)
}

fn line(line: Node) -> String {
    let mut text = String::new();
    let mut before: Option<Place> = None;
    for word in named(line, "word") {
        let place = Place::of(word);
        let letters = word.text().unwrap_or_default();
        if before.as_ref().is_some_and(|before| !place.touches(before)) {
            text.push(' ');
        }
        let is_raised = before.is_some_and(|before| place.is_raised_after(&before));
        let mark = is_raised.then(|| layer::raised(letters)).flatten();
        text += mark.as_deref().unwrap_or(letters);
        before = Some(place);
    }
    in_reading_order(&text) + "\n"
}

/// The text of each page. It blocks.
pub(crate) fn pages(output: &[u8]) -> Result<Vec<String>> {
    // poppler passes on whatever a font maps to, and XML does not allow it all.
    let is_barred = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{FFFE}' | '\u{FFFF}');
    let xml = String::from_utf8_lossy(output).replace(is_barred, " ");
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&xml, options)?;
    let block = |block| named(block, "line").map(line).collect::<String>() + "\n";
    let page = |page| named(page, "block").map(block).collect();
    Ok(named(document.root(), "page").map(page).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hebrew_is_turned_and_the_rest_is_not() {
        assert_eq!(in_reading_order("zie: םלוע םולש 12."), "zie: שלום עולם 12.");
    }
}
