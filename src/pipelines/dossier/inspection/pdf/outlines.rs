//! Letters that are drawn as figures, as printer drivers do, and that a box covers.

use std::collections::{BTreeMap, BTreeSet};

use hayro::kurbo::Rect;

use super::{
    super::{Finding, Kind, colour},
    Sheet,
    annotations::Mark,
    raster::evenness,
    survey::{LETTER_KINDS_MIN, Stuff, Survey, Thing},
};

const SIDE_POINTS_MIN: f64 = 5.0;

/// Whether figures of several kinds, all drawn before `order`, stand on one line in `area`.
fn has_writing(survey: &Survey, area: Rect, order: usize) -> bool {
    let mut lines = BTreeMap::<i64, BTreeSet<usize>>::new();
    for thing in survey.at(area) {
        if let Thing::Patch(patch) = thing
            && patch.order < order
            && area.contains(patch.bounds.center())
        {
            // Round letters reach a little below the line.
            let foot = (patch.bounds.y1 * 2.0).round() as i64;
            for line in [foot, foot.saturating_add(1)] {
                lines.entry(line).or_default().extend(patch.letter_kind());
            }
        }
    }
    lines.values().any(|kinds| kinds.len() >= LETTER_KINDS_MIN)
}

pub fn covered(sheet: &Sheet, survey: &Survey, marks: &[Mark]) -> Vec<Finding> {
    if survey.patches.iter().all(|patch| patch.letter_kind().is_none()) {
        return Vec::new();
    }
    let is_even = |area: Rect| {
        let colours = sheet.raster().colours(area.inset(-1.0));
        evenness(&Vec::from_iter(colours.into_iter().map(colour::lightness)), 24.0).1 > 0.93
    };
    let boxes = survey.patches.iter().filter(|patch| matches!(patch.stuff, Stuff::Fill { segments: ..7, .. }));
    let boxes = boxes.filter(|patch| patch.bounds.size().min_side() >= SIDE_POINTS_MIN);
    let boxed = boxes.filter(|patch| has_writing(survey, patch.bounds, patch.order) && is_even(patch.bounds));
    let marked = marks.iter().map(|mark| mark.area).filter(|area| has_writing(survey, *area, usize::MAX));
    let finding = |area| sheet.finding(Kind::CoveredImage, area, "outlined letters, under a box or a mark", "");
    boxed.map(|patch| patch.bounds).chain(marked).map(finding).collect()
}
