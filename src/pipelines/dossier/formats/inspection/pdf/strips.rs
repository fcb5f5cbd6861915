//! Parts of a rendered page, set upright and one below the other, for OCR to read.

use std::f64::consts::FRAC_PI_2;

use hayro::kurbo::{Affine, Point, Rect, Vec2};
use stepwell::StepResult;

use super::raster::{Raster, evenness};
use crate::pipelines::dossier::formats::inspection::{Host, colour};

const MARGIN_PIXELS: usize = 24;
/// A picture is full at this height. Tesseract takes none with a side of 32,768.
const FULL_PIXELS: usize = 15_000;
const CONFIDENCE_MIN: f64 = 80.0;

/// An area of the page, and the quarter turns by which its lines differ from level.
#[derive(Clone, Copy)]
pub struct Strip {
    pub area: Rect,
    pub turns: i32,
}

/// A word that OCR has read.
pub struct Seen {
    pub text: String,
    pub area: Rect,
    pub is_certain: bool,
}

/// A strip's pixels, and where they stand in the picture.
struct Cutting {
    pixels: Vec<u8>,
    width: usize,
    top: usize,
    to_page: Affine,
}

impl Cutting {
    fn of(strip: Strip, raster: &Raster, top: usize) -> Self {
        let upright =
            Affine::scale(raster.scale) * Affine::rotate(-FRAC_PI_2 * f64::from(strip.turns));
        let frame = upright.transform_rect_bbox(strip.area).round();
        let to_page = upright.inverse() * Affine::translate(frame.origin().to_vec2());
        let width = (frame.width() as usize).max(1);
        let lightness = |index: usize| {
            let middle = Point::new((index % width) as f64 + 0.5, (index / width) as f64 + 0.5);
            colour::lightness(raster.colour_at(to_page * middle)) as u8
        };
        let pixels = (0..width * frame.height() as usize).map(lightness).collect();
        Self { pixels, width, top, to_page }
    }

    fn bottom(&self) -> usize {
        self.top + self.pixels.len() / self.width
    }

    /// Makes it black on white, whatever its ink and its paper.
    fn heighten(&mut self) {
        let lightnesses = Vec::from_iter(self.pixels.iter().copied().map(f64::from));
        let (paper, _) = evenness(&lightnesses, 0.0);
        let is_ink_darker = lightnesses.iter().sum::<f64>() <= paper * lightnesses.len() as f64;
        let ink = if is_ink_darker { self.pixels.iter().min() } else { self.pixels.iter().max() };
        let contrast = paper - f64::from(ink.copied().unwrap_or(0));
        for pixel in &mut self.pixels {
            *pixel = (255.0 - (paper - f64::from(*pixel)) / contrast * 255.0) as u8;
        }
    }
}

/// In the PGM format.
fn picture(cuttings: &[Cutting]) -> Vec<u8> {
    let width = cuttings.iter().map(|cutting| cutting.width).max().unwrap_or(0) + 2 * MARGIN_PIXELS;
    let height = cuttings.last().map_or(0, Cutting::bottom) + MARGIN_PIXELS;
    let mut pixels = vec![u8::MAX; width * height];
    for cutting in cuttings {
        for (row, line) in (cutting.top..).zip(cutting.pixels.chunks(cutting.width)) {
            pixels[row * width + MARGIN_PIXELS..][..line.len()].copy_from_slice(line);
        }
    }
    [format!("P5 {width} {height} 255\n").into_bytes(), pixels].concat()
}

/// A line of Tesseract's table, which ends in a word's left, top, width, height, confidence and
/// text.
fn seen(line: &str, cuttings: &[Cutting]) -> Option<Seen> {
    let cells: Vec<&str> = line.split('\t').collect();
    let [.., left, top, width, height, confidence, text] = cells[..] else { return None };
    let corner = Point::new(left.parse().ok()?, top.parse().ok()?);
    let frame = Rect::from_origin_size(corner, (width.parse().ok()?, height.parse().ok()?));
    let cutting = cuttings.iter().find(|cutting| frame.center().y < cutting.bottom() as f64)?;
    let in_cutting = frame - Vec2::new(MARGIN_PIXELS as f64, cutting.top as f64);
    let is_certain = confidence.parse::<f64>().ok()? >= CONFIDENCE_MIN;
    Some(Seen {
        text: text.into(),
        area: cutting.to_page.transform_rect_bbox(in_cutting),
        is_certain,
    })
}

fn read(cuttings: &[Cutting], host: &dyn Host, is_one_column: bool) -> StepResult<Vec<Seen>> {
    let table = host.recognise(&picture(cuttings), is_one_column)?;
    Ok(table
        .lines()
        .filter_map(|line| seen(line, cuttings))
        .filter(|word| !word.text.trim().is_empty())
        .collect())
}

/// The words of a whole page.
pub fn read_page(page: Strip, raster: &Raster, host: &dyn Host) -> StepResult<Vec<Seen>> {
    read(&[Cutting::of(page, raster, MARGIN_PIXELS)], host, false)
}

/// The words in strips of one line each, which OCR may have passed over amid a figure or on a
/// coloured ground.
pub fn read_lines(strips: &[Strip], raster: &Raster, host: &dyn Host) -> StepResult<Vec<Seen>> {
    let mut words = Vec::new();
    let mut cuttings: Vec<Cutting> = Vec::new();
    for (place, strip) in strips.iter().enumerate() {
        let top = cuttings.last().map_or(0, Cutting::bottom) + MARGIN_PIXELS;
        let mut cutting = Cutting::of(*strip, raster, top);
        cutting.heighten();
        let is_full = cutting.bottom() > FULL_PIXELS;
        cuttings.push(cutting);
        if is_full || place + 1 == strips.len() {
            words.extend(read(&std::mem::take(&mut cuttings), host, true)?);
        }
    }
    Ok(words)
}
