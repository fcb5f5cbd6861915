//! Whether a page may have more text than what is typed on it.

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, RandomState},
};

use super::{
    Sheet,
    survey::{LETTER_KINDS_MIN, Patch, Picture, Stuff, Survey},
};

/// What one short word takes.
const PICTURE_POINTS_MIN: f64 = 400.0;
const PICTURE_PIXELS_MIN: u64 = 1000;
const LOGO_PART_MAX: f64 = 0.05;
const LOGO_FIGURES_MAX: usize = 100;

/// It remembers the small things that it has seen, so that a logo is read once and not on each
/// page.
#[derive(Default)]
pub struct OcrNeed {
    logos: HashSet<u128>,
    hasher: RandomState,
}

impl OcrNeed {
    /// A page with no typed text gets OCR anyway.
    pub fn has(&mut self, sheet: &Sheet, survey: &Survey) -> bool {
        let has_pictures = self.has_pictures(sheet, survey);
        let has_outlines = self.has_outlines(survey);
        (has_pictures || has_outlines) && !survey.letters.is_empty()
    }

    /// They are added up, since some scanners cut a page into strips.
    fn has_pictures(&mut self, sheet: &Sheet, survey: &Survey) -> bool {
        let is_large = |area: f64| area > LOGO_PART_MAX * sheet.bounds.area();
        let is_new =
            |picture: &&Picture| is_large(picture.shown.area()) || self.logos.insert(picture.key);
        let new: Vec<_> = survey
            .pictures
            .iter()
            .filter(|picture| picture.shown.area() > 0.0)
            .filter(is_new)
            .collect();
        let points: f64 = new.iter().map(|picture| picture.shown.area()).sum();
        let pixels = new.iter().fold(0_u64, |sum, picture| sum.saturating_add(picture.pixels));
        // A picture can also be drawn as one large tile.
        let has_tile = survey
            .patches
            .iter()
            .any(|patch| patch.stuff == Stuff::Tiles && is_large(patch.bounds.area()));
        has_tile || (points >= PICTURE_POINTS_MIN && pixels >= PICTURE_PIXELS_MIN)
    }

    fn has_outlines(&mut self, survey: &Survey) -> bool {
        let figures: Vec<usize> = survey.patches.iter().filter_map(Patch::letter_kind).collect();
        let is_new = figures.len() > LOGO_FIGURES_MAX
            || self.logos.insert(self.hasher.hash_one(&figures).into());
        is_new && BTreeSet::from_iter(figures).len() >= LETTER_KINDS_MIN
    }
}
