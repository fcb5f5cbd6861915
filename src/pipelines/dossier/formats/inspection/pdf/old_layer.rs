//! Words in a scan's text layer that the scan no longer shows, as where it was blurred or written
//! over.
//!
//! Pixels alone cannot tell one piece of writing from another, so the scan is read again.

use std::{f64::consts::FRAC_PI_2, sync::LazyLock};

use hayro::kurbo::{Point, Rect};
use regex::Regex;
use stepwell::StepResult;
use unicode_normalization::UnicodeNormalization;

use super::{
    Sheet,
    raster::{Raster, evenness},
    strips::{self, Seen, Strip},
    survey::{EM, Letter},
    text::{is_in_one_word, spelled},
};
use crate::pipelines::dossier::formats::inspection::{Finding, Host, Kind, colour, words};

const PIXELS_PER_POINT: f64 = 3.0;
const LETTERS_MIN: usize = 3;
const LETTERS_MAX: usize = 60;
/// Two programs that read the same word agree on at least this part of it.
const LIKENESS_MIN: f64 = 0.5;
/// Print inks more of its line than this, blurred or not. A signature or a figure's lines ink less.
const INKED_PART_MIN: f64 = 0.2;

/// What a name, a number or an address looks like, as against what OCR makes of a signature or a
/// crest.
static WELL_FORMED: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(\p{Lu}\.)*(\p{Lu}\p{Ll}{2,}|\p{Ll}{4,}|\p{Lu}{3,})([-'’]?\p{Lu}?\p{Ll}+)?";
    let number = r"\p{Lu}{0,2}\d[\d./-]{2,}\p{Lu}{0,4}\d*";
    let address = r"[\w.-]+@[\w.-]+";
    Regex::new(&format!(r"^\W{{0,2}}({name}|{number}|{address})\W{{0,2}}$"))
        .expect("the pattern is fixed")
});

struct Word<'a> {
    letters: &'a [&'a Letter],
    text: String,
    key: Vec<u8>,
    strip: Strip,
}

/// What is compared of a text: its letters without case or accents, and its digits.
fn key(text: &str) -> Vec<u8> {
    text.nfkd().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase() as u8).collect()
}

fn turns(letter: &Letter) -> i32 {
    let along = letter.transform * Point::new(1.0, 0.0) - letter.transform * Point::ZERO;
    ((along.atan2() / FRAC_PI_2).round() as i32).rem_euclid(4)
}

fn around(areas: impl Iterator<Item = Rect>) -> Rect {
    areas.reduce(|all, one| all.union(one)).unwrap_or_default()
}

impl<'a> Word<'a> {
    fn of(letters: &'a [&'a Letter], sheet: &Sheet) -> Self {
        let text = spelled(letters.iter().copied());
        let with_room = |letter: &&Letter| {
            let room = Rect::new(-0.3 * EM, -0.3 * EM, letter.advance + 0.3 * EM, 0.95 * EM);
            letter.transform.transform_rect_bbox(room)
        };
        let area = around(letters.iter().map(with_room)).intersect(sheet.bounds);
        Self { letters, key: key(&text), text, strip: Strip { area, turns: turns(letters[0]) } }
    }

    /// The two readings may part their words differently, so it is sought in all that is near.
    fn is_among(&self, seen: &[Seen]) -> bool {
        let near = seen.iter().filter(|word| word.area.overlaps(self.strip.area));
        let line: Vec<u8> = near.flat_map(|word| key(&word.text)).collect();
        let errors_max = (self.key.len() as f64 * (1.0 - LIKENESS_MIN)) as usize;
        let is_like =
            |part: &[u8]| strsim::generic_levenshtein(&part.to_vec(), &self.key) <= errors_max;
        line.windows(self.key.len().min(line.len()).max(1)).any(is_like)
    }

    fn area(&self) -> Rect {
        around(self.letters.iter().map(|letter| letter.bounds))
    }

    /// Whether the scan has something else in its place. If not, the layer may have made it up from
    /// stray lines.
    fn is_replaced(&self, seen: &[Seen], raster: &Raster, usual_size: f64) -> bool {
        let is_writing = |word: &Seen| {
            words::has_ground(&word.text) || (word.is_certain && WELL_FORMED.is_match(&word.text))
        };
        let lightnesses =
            |area| Vec::from_iter(raster.colours(area).into_iter().map(colour::lightness));
        let (paper, _) = evenness(&lightnesses(self.strip.area.inflate(20.0, 20.0)), 0.0);
        let own = lightnesses(self.area());
        let inked = own.iter().filter(|lightness| (*lightness - paper).abs() > 20.0).count();
        // What is much larger than the running text is more likely an ornament.
        let may_be_print = self.letters[0].size() < 2.5 * usual_size;
        (may_be_print && inked as f64 >= INKED_PART_MIN * own.len() as f64)
            || seen
                .iter()
                .any(|word| self.strip.area.contains(word.area.center()) && is_writing(word))
    }

    fn is_telling(&self) -> bool {
        WELL_FORMED.is_match(&self.text) && words::is_telling(&self.text, LETTERS_MIN)
    }
}

/// `layer` has the letters that stand for those in a picture, in the order in which they were
/// typed.
pub fn lost_words(sheet: &Sheet, layer: &[&Letter], host: &dyn Host) -> StepResult<Vec<Finding>> {
    let words = layer
        .chunk_by(|letter, next| is_in_one_word(letter, next))
        .map(|letters| Word::of(letters, sheet));
    let mut words: Vec<Word> = words
        .filter(|word| (LETTERS_MIN..=LETTERS_MAX).contains(&word.key.len()) && word.is_telling())
        .collect();
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let raster = Raster::of(sheet, PIXELS_PER_POINT);
    let words_turned = |turns: &i32| words.iter().filter(|word| word.strip.turns == *turns).count();
    let page = Strip { area: sheet.bounds, turns: (0..4).max_by_key(words_turned).unwrap_or(0) };
    let seen = strips::read_page(page, &raster, host)?;
    words.retain(|word| !word.is_among(&seen));

    let (usual_size, _) = evenness(&Vec::from_iter(layer.iter().map(|letter| letter.size())), 0.0);
    let doubted: Vec<Strip> = words.iter().map(|word| word.strip).collect();
    let seen = strips::read_lines(&doubted, &raster, host)?;
    words.retain(|word| !word.is_among(&seen) && word.is_replaced(&seen, &raster, usual_size));

    let detail = "in the text layer, where the scan is blurred or written over";
    Ok(words
        .iter()
        .map(|word| sheet.finding(Kind::HiddenText, word.area(), detail, &word.text))
        .collect())
}
