//! What is laid on a page: marks for redaction, comments and links.

use hayro::{
    hayro_syntax::object::{Array, Dict, Name, Stream},
    kurbo::{Point, Rect},
};

use super::{Sheet, objects::text_at, survey::Survey, text};
use crate::pipelines::dossier::formats::inspection::{
    Finding, Kind,
    words::{self, Asides},
};

const THUMBNAIL_PIXELS_MAX: u32 = 300;

/// A place that a viewer blacks out, or that a person meant to, although the rendered page does
/// not.
pub struct Mark {
    pub area: Rect,
    pub detail: &'static str,
}

fn all<'a>(sheet: &Sheet<'a, '_>) -> impl Iterator<Item = (Dict<'a>, String)> {
    let listed = sheet
        .page
        .raw()
        .get::<Array>(b"Annots")
        .into_iter()
        .flat_map(|list| Vec::from_iter(list.filter_iter::<Dict>()));
    listed.map(|annotation| {
        let subtype = annotation.get::<Name>(b"Subtype").map(|name| name.as_str().to_owned());
        (annotation, subtype.unwrap_or_default())
    })
}

fn numbers(annotation: &Dict, key: &str) -> Vec<f64> {
    annotation.get::<Array>(key).map(|list| list.filter_iter::<f64>().collect()).unwrap_or_default()
}

fn around(sheet: &Sheet, corners: &[f64]) -> Option<Rect> {
    let points = corners.as_chunks().0.iter().map(|[x, y]| sheet.transform * Point::new(*x, *y));
    points
        .map(|point| Rect::from_points(point, point))
        .reduce(|all, one| all.union(one))
        .filter(Rect::is_finite)
}

fn is_dark(colour: &[f64]) -> bool {
    match colour {
        [] => false,
        [_, _, _, black] => *black > 0.65,
        lights => lights.iter().all(|light| *light < 0.35),
    }
}

pub fn marks(sheet: &Sheet) -> Vec<Mark> {
    let mut marks = Vec::new();
    for (annotation, subtype) in all(sheet) {
        // One that has no drawing of its own is drawn by each viewer in its own way.
        let is_left_to_viewer =
            !annotation.contains_key(b"AP") && annotation.get::<f64>(b"CA").unwrap_or(1.0) > 0.7;
        let is_opaque = match &*subtype {
            "Square" | "Circle" | "Polygon" => !numbers(&annotation, "IC").is_empty(),
            "FreeText" => !numbers(&annotation, "C").is_empty(),
            "Highlight" => is_dark(&numbers(&annotation, "C")),
            "Ink" => {
                annotation.get::<Dict>(b"BS").and_then(|pen| pen.get::<f64>(b"W")) >= Some(4.0)
            }
            _ => false,
        };
        let detail = match &*subtype {
            "Redact" => "under a mark for redaction that was never applied",
            _ if is_left_to_viewer && is_opaque => "under a box that can be moved",
            _ => continue,
        };
        let mut areas = Vec::from_iter(
            numbers(&annotation, "QuadPoints").chunks(8).filter_map(|one| around(sheet, one)),
        );
        if areas.is_empty() {
            areas.extend(around(sheet, &numbers(&annotation, "Rect")));
        }
        marks.extend(areas.into_iter().map(|area| Mark { area, detail }));
    }
    marks
}

pub fn remarks(sheet: &Sheet, survey: &Survey, asides: &mut Asides) -> Vec<Finding> {
    let mut findings = Vec::new();
    let thumbnail = sheet.page.raw().get::<Stream>(b"Thumb");
    if thumbnail.and_then(|picture| picture.dict().get::<u32>(b"Width"))
        > Some(THUMBNAIL_PIXELS_MAX)
    {
        let detail = "a thumbnail that is large enough to read, and may be of the page as it was";
        findings.push(Finding {
            page: Some(sheet.number),
            ..Finding::new(Kind::EarlierVersion, detail, "")
        });
    }
    for (annotation, subtype) in all(sheet) {
        let area = around(sheet, &numbers(&annotation, "Rect")).unwrap_or_default();
        let text = |key| text_at(&annotation, key).unwrap_or_default();
        let mut keep = |kind, detail, text: &str| {
            asides.keep_as(sheet.finding(kind, area, detail, text), text)
        };
        match &*subtype {
            "Widget" | "Popup" => {}
            "Link" => {
                let action = annotation.get::<Dict>(b"A").unwrap_or_default();
                let target = text_at(&action, "URI").or(text_at(&action, "F")).unwrap_or_default();
                // Most links have more in their address than they show. That matters once their
                // text is gone.
                let label = text::spelled(survey.letters_at(area.inset(-1.0).abs()));
                if !target.starts_with("http") || !words::is_telling(&label, 1) {
                    keep(Kind::Metadata, "where a link leads", &target);
                }
            }
            _ => {
                keep(Kind::Comment, "the author of a comment", &text("T"));
                match &*subtype {
                    "FreeText" | "Stamp" | "FileAttachment" => {
                        keep(Kind::Comment, "a comment", &text("Contents"))
                    }
                    _ if words::is_telling(&text("Contents"), 1) => {
                        findings.push(sheet.finding(
                            Kind::Comment,
                            area,
                            "a comment",
                            &text("Contents"),
                        ));
                    }
                    _ => {}
                }
            }
        }
    }
    findings
}
