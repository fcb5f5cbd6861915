//! Figures that a box covers: a signature, or letters that are drawn as outlines, as printer
//! drivers do.

use std::collections::{BTreeMap, BTreeSet};

use hayro::kurbo::Rect;

use super::{
    Sheet,
    annotations::Mark,
    raster::evenness,
    survey::{LETTER_KINDS_MIN, Patch, Stuff, Survey},
};
use crate::pipelines::dossier::formats::inspection::{Finding, Kind, colour};

const SIDE_POINTS_MIN: f64 = 5.0;
/// A circle or a rounded frame has four.
const DRAWING_BENDS_MIN: usize = 6;

/// Whether figures of several kinds, all drawn before `order`, stand on one line in `area`.
fn has_writing(survey: &Survey, area: Rect, order: usize) -> bool {
    let mut lines = BTreeMap::<i64, BTreeSet<usize>>::new();
    for patch in survey.patches_at(area) {
        if patch.order < order && area.contains(patch.bounds.center()) {
            // Round letters reach a little below the line.
            let foot = (patch.bounds.y1 * 2.0).round() as i64;
            for line in [foot, foot.saturating_add(1)] {
                lines.entry(line).or_default().extend(patch.letter_kind());
            }
        }
    }
    lines.values().any(|kinds| kinds.len() >= LETTER_KINDS_MIN)
}

/// Whether a pen seems to have wandered in `area` before `order`. A line that only passes through
/// does not count.
fn has_drawing(survey: &Survey, area: Rect, order: usize) -> bool {
    let is_inside = |patch: &&Patch| {
        area.contains(patch.bounds.center()) && patch.bounds.width() < 2.0 * area.width()
    };
    let mut paths = BTreeMap::<usize, usize>::new();
    for patch in survey.patches_at(area).filter(|patch| patch.order < order).filter(is_inside) {
        *paths.entry(patch.order).or_default() += bends(patch);
    }
    paths.retain(|order, inside| *inside * 2 > survey.path(*order).iter().map(bends).sum());
    paths.values().sum::<usize>() >= DRAWING_BENDS_MIN
}

/// Plain figures and rules have none.
fn bends(patch: &Patch) -> usize {
    match patch.stuff {
        Stuff::Stroke { is_rule: false } => 1,
        Stuff::Fill { segments: segments @ 12.., .. } => segments / 2,
        _ => 0,
    }
}

/// What `area` hides of the figures that were drawn before `order`.
fn hidden_in(survey: &Survey, area: Rect, order: usize) -> Option<&'static str> {
    if has_writing(survey, area, order) {
        return Some("outlined letters, under a box or a mark");
    }
    has_drawing(survey, area, order)
        .then_some("a drawing, such as a signature, under a box or a mark")
}

/// Whether nothing shows through in `area`, apart from what is typed there.
fn is_even(sheet: &Sheet, area: Rect) -> bool {
    let colours = sheet.raster().colours(area.inset(-1.0));
    evenness(&Vec::from_iter(colours.into_iter().map(colour::lightness)), 24.0).1 > 0.8
}

pub fn covered(sheet: &Sheet, survey: &Survey, marks: &[Mark]) -> Vec<Finding> {
    if survey.patches.iter().all(|patch| patch.letter_kind().is_none() && bends(patch) == 0) {
        return Vec::new();
    }
    let finding = |area, detail| sheet.finding(Kind::CoveredImage, area, detail, "");
    let mut findings = Vec::new();
    for patch in survey.patches.iter().filter(|patch| is_box(patch)) {
        if let Some(detail) = hidden_in(survey, patch.bounds, patch.order)
            && is_even(sheet, patch.bounds)
        {
            findings.push(finding(patch.bounds, detail));
        }
    }
    for mark in marks {
        findings.extend(
            hidden_in(survey, mark.area, usize::MAX).map(|detail| finding(mark.area, detail)),
        );
    }
    findings
}

fn is_box(patch: &Patch) -> bool {
    matches!(patch.stuff, Stuff::Fill { is_box: true, .. })
        && patch.bounds.size().min_side() >= SIDE_POINTS_MIN
}
