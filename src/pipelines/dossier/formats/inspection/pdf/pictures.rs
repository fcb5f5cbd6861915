//! Parts of a picture that are in the file, and that the page covers or cuts off.

use std::collections::BTreeMap;

use hayro::{
    hayro_interpret::{
        BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageData, ImageDrawProps,
        LumaData, SoftMask, font::GlyphRun,
    },
    kurbo::{Affine, BezPath, Point, Rect},
};

use super::{
    Sheet,
    annotations::Mark,
    raster::{Fit, evenness},
    survey::{self, Picture, Stuff, Survey},
    text,
    texture::Grid,
};
use crate::pipelines::dossier::formats::inspection::{Finding, Kind, colour, words};

/// Less hides no word.
const SIDE_POINTS_MIN: f64 = 5.0;
const CUT_POINTS_MIN: f64 = 12.0;
const HATCH_LINES_MIN: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum Cover {
    Solid,
    Hatching,
    Marked(&'static str),
    Cut,
}

/// Whatever may hide a part of a picture that was drawn before it, with its area and its order.
fn covers(survey: &Survey, marks: &[Mark]) -> Vec<(Cover, Rect, usize)> {
    let mut covers = Vec::from_iter(
        marks.iter().map(|mark| (Cover::Marked(mark.detail), mark.area, usize::MAX)),
    );
    let is_line = |patch: &survey::Patch| {
        matches!(patch.stuff, Stuff::Stroke { .. }) || patch.bounds.size().min_side() < 2.0
    };
    let goes_on = |one: &survey::Patch, next: &survey::Patch| {
        is_line(one) && is_line(next) && one.bounds.inflate(4.0, 4.0).overlaps(next.bounds)
    };
    for alike in survey.patches.chunk_by(goes_on) {
        if alike.len() >= HATCH_LINES_MIN {
            let area = alike.iter().fold(alike[0].bounds, |all, line| all.union(line.bounds));
            covers.push((Cover::Hatching, area, alike[0].order));
        }
        for patch in alike {
            let cover = if patch.stuff == Stuff::Tiles { Cover::Hatching } else { Cover::Solid };
            covers.push((cover, patch.bounds, patch.order));
        }
    }
    covers.retain(|(_, area, _)| area.size().min_side() >= SIDE_POINTS_MIN);
    covers
}

fn cut_off(Picture { whole, shown, .. }: &Picture) -> Vec<Rect> {
    let mut parts = match shown.area() > 0.0 {
        true => vec![
            Rect { y1: shown.y0, ..*whole },
            Rect { y0: shown.y1, ..*whole },
            Rect { x1: shown.x0, ..*whole },
            Rect { x0: shown.x1, ..*whole },
        ],
        false => vec![*whole],
    };
    parts.retain(|part| part.is_finite() && part.size().min_side() >= CUT_POINTS_MIN);
    parts
}

pub fn covered(sheet: &Sheet, survey: &Survey, marks: &[Mark]) -> Vec<Finding> {
    if survey.pictures.is_empty() {
        return Vec::new();
    }
    let covers = covers(survey, marks);
    let mut doubts = BTreeMap::<usize, Vec<(Cover, Rect)>>::new();
    for (place, picture) in survey.pictures.iter().enumerate() {
        let later = covers.iter().filter(|(.., order)| *order > picture.order);
        let over = later.map(|(cover, area, _)| (*cover, area.intersect(picture.shown)));
        let over = over.filter(|(_, area)| area.size().min_side() >= SIDE_POINTS_MIN);
        // A picture may be drawn in parts, each through a frame of its own.
        let is_drawn_once =
            survey.pictures.iter().filter(|other| other.key == picture.key).count() == 1;
        let cut =
            cut_off(picture).into_iter().filter(|_| is_drawn_once).map(|area| (Cover::Cut, area));
        let areas: Vec<_> = over.chain(cut).collect();
        if !areas.is_empty() {
            doubts.insert(place, areas);
        }
    }
    if doubts.is_empty() {
        return Vec::new();
    }
    let mut uncoverer = Uncoverer { sheet, survey, doubts, place: 0, found: Vec::new() };
    survey::draw(sheet, &mut uncoverer);
    let finding = |(area, detail)| sheet.finding(Kind::CoveredImage, area, detail, "");
    uncoverer.found.into_iter().map(finding).collect()
}

/// Goes over the page again, and decodes the pictures that are in doubt.
struct Uncoverer<'a, 's> {
    sheet: &'s Sheet<'a, 's>,
    survey: &'s Survey,
    doubts: BTreeMap<usize, Vec<(Cover, Rect)>>,
    place: usize,
    found: Vec<(Rect, &'static str)>,
}

impl Uncoverer<'_, '_> {
    fn how_hidden(
        &self,
        cover: Cover,
        area: Rect,
        picture: &dyn Fn(Point) -> f64,
    ) -> Option<&'static str> {
        // The edge of a box often takes a little of the lines beside it.
        let area = area.inset(-1.0);
        let beneath = Grid::of(area, picture);
        let is_writing = beneath.is_writing();
        // A bar over the eyes has few shades of its own beneath it.
        let is_in_photo = || {
            evenness(&beneath.cells, 6.0).1 < 0.9
                && Grid::of(area.inflate(20.0, 20.0), picture).is_photo()
        };
        match cover {
            _ if !is_writing && !beneath.is_photo() && !is_in_photo() => return None,
            Cover::Marked(detail) => return Some(detail),
            Cover::Cut => {
                return is_writing.then_some("writing in the part of a picture that is cut off");
            }
            Cover::Solid | Cover::Hatching => {}
        }
        let raster = self.sheet.raster();
        let seen = Grid::of(area, &|place| colour::lightness(raster.colour_at(place)));
        let Fit { slope, correlation } =
            Fit::of(beneath.cells.iter().copied().zip(seen.cells.iter().copied()));
        let is_lost = slope < 0.12
            || (slope < 0.3 && correlation < 0.5)
            || (!is_writing && evenness(&seen.cells, 4.0).1 > 0.7)
            || (cover == Cover::Hatching && correlation < 0.7);
        if !is_lost {
            return None;
        }
        if is_writing {
            return Some("writing in a picture, under a box or hatching");
        }
        // On a photograph, a box with a caption is part of the design. So is one in colour at its
        // edge.
        let caption =
            text::spelled(self.survey.letters_at(area).filter(|letter| letter.is_painted));
        let [red, green, blue] = raster.colour_at(area.center());
        let is_neutral = red.abs_diff(green).max(green.abs_diff(blue)) < 24;
        let is_amid = self.survey.pictures[self.place - 1].shown.inset(-4.0).contains_rect(area);
        // An oval leaves a fifth of its bounds open.
        let is_plain = evenness(&seen.cells, 16.0).1 > 0.7;
        let is_box = is_plain && (is_neutral || is_amid) && !words::is_telling(&caption, 2);
        is_box.then_some("a part of a picture, under a box")
    }

    fn judge(
        &mut self,
        areas: &[(Cover, Rect)],
        to_pixels: Affine,
        lightness_at: &dyn Fn(usize) -> f64,
        size: [u32; 2],
    ) {
        let [width, height] = size.map(|side| side.max(1) as usize);
        let picture = |place: Point| {
            let Point { x, y } = to_pixels * place;
            let column = ((x * width as f64) as usize).min(width - 1);
            let row = ((y * height as f64) as usize).min(height - 1);
            lightness_at(row * width + column)
        };
        for &(cover, area) in areas {
            let is_known = self
                .found
                .iter()
                .any(|(known, _)| known.intersect(area).area() > area.area() / 2.0);
            if !is_known && let Some(detail) = self.how_hidden(cover, area, &picture) {
                self.found.push((area, detail));
            }
        }
    }
}

fn value_at(data: &[u8], index: usize) -> u8 {
    data.get(index).copied().unwrap_or(u8::MAX)
}

impl<'a> Device<'a> for Uncoverer<'a, '_> {
    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.place += 1;
        let Some(areas) = self.doubts.remove(&(self.place - 1)) else { return };
        // To parts of its width and height, since it may be decoded at another size than it says.
        let to_parts = Affine::scale_non_uniform(
            1.0 / f64::from(image.width()),
            1.0 / f64::from(image.height()),
        );
        let to_parts = to_parts * props.transform.inverse();
        let mut judge_grey = |grey: &LumaData| {
            self.judge(
                &areas,
                to_parts,
                &|index| value_at(&grey.data, index).into(),
                [grey.width, grey.height],
            );
        };
        match image {
            Image::Stencil(stencil) => stencil.with_stencil(|grey, _| judge_grey(&grey), None),
            Image::Raster(raster) => {
                raster.with_rgba(|pixels, opacity| judge_grey(&flattened(pixels, opacity)), None)
            }
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}
    fn draw_glyph_run(&mut self, _: &GlyphRun<'_, 'a>, _: DrawProps<'a>, _: &DrawMode) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }
    fn pop_transparency_group(&mut self) {}
}

/// In grey, as it would look on white paper.
fn flattened(pixels: ImageData, opacity: Option<LumaData>) -> LumaData {
    let mut grey = match pixels {
        ImageData::Luma(grey) => grey,
        ImageData::Rgb(rgb) => LumaData {
            data: rgb
                .data
                .as_chunks()
                .0
                .iter()
                .map(|pixel| colour::lightness(*pixel) as u8)
                .collect(),
            width: rgb.width,
            height: rgb.height,
            interpolate: rgb.interpolate,
            scale_factors: rgb.scale_factors,
        },
    };
    let Some(mut opacity) = opacity else { return grey };
    // The finer of the two has the letters.
    let is_mask_finer = opacity.data.len() > grey.data.len();
    let (fine, coarse) = if is_mask_finer { (&mut opacity, &grey) } else { (&mut grey, &opacity) };
    let [width, height] = [fine.width, fine.height].map(|side| side.max(1) as usize);
    for (index, own) in fine.data.iter_mut().enumerate() {
        let row = index / width * coarse.height as usize / height;
        let column = index % width * coarse.width as usize / width;
        let other = value_at(&coarse.data, row * coarse.width as usize + column);
        let (lightness, opacity) = if is_mask_finer { (other, *own) } else { (*own, other) };
        *own = u8::MAX - (u32::from(u8::MAX - lightness) * u32::from(opacity) / 255) as u8;
    }
    if is_mask_finer { opacity } else { grey }
}
