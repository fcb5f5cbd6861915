//! What a part of a picture is like: blank, writing, or a photograph.

use hayro::kurbo::{Point, Rect, Vec2};

use super::raster::evenness;

const CELL_POINTS: f64 = 0.75;
const CELLS_MAX: f64 = 250_000.0;
const SAMPLES_EACH_WAY: u8 = 3;
/// Ink differs at least this much from its paper.
const INK_DISTANCE: f64 = 40.0;
/// A line through three strokes goes in and out of ink this often. Through a rule or a box it does
/// so twice.
const CROSSINGS_MIN: usize = 6;
const LETTER_POINTS_MIN: f64 = 2.2;

/// The mean lightness of each cell of an area, row by row.
pub struct Grid {
    pub cells: Vec<f64>,
    columns: usize,
    cell_points: f64,
}

impl Grid {
    pub fn of(area: Rect, lightness_at: &dyn Fn(Point) -> f64) -> Self {
        let cell_points = CELL_POINTS.max((area.area() / CELLS_MAX).sqrt());
        let count = |length: f64| (length / cell_points).clamp(1.0, CELLS_MAX) as usize;
        let columns = count(area.width());
        let mean = |index: usize| {
            let corner = Vec2::new((index % columns) as f64, (index / columns) as f64);
            let part = |sample: u8| (f64::from(sample) + 0.5) / f64::from(SAMPLES_EACH_WAY);
            let inside = |sample: u8| {
                Vec2::new(part(sample % SAMPLES_EACH_WAY), part(sample / SAMPLES_EACH_WAY))
            };
            let places = (0..SAMPLES_EACH_WAY.pow(2))
                .map(|sample| area.origin() + (corner + inside(sample)) * cell_points);
            places.map(lightness_at).sum::<f64>() / f64::from(SAMPLES_EACH_WAY.pow(2))
        };
        Self {
            cells: (0..columns * count(area.height())).map(mean).collect(),
            columns,
            cell_points,
        }
    }

    /// Mostly one shade, with a band of strokes in it, across or upright.
    pub fn is_writing(&self) -> bool {
        let (paper, paper_part) = evenness(&self.cells, 24.0);
        let ink: Vec<bool> =
            self.cells.iter().map(|cell| (cell - paper).abs() > INK_DISTANCE).collect();
        let has_strokes = |line: &[bool]| {
            line.windows(2).filter(|pair| pair[0] != pair[1]).count() >= CROSSINGS_MIN
        };
        let column =
            |first: usize| Vec::from_iter(ink.iter().skip(first).step_by(self.columns).copied());
        let across: Vec<bool> = ink.chunks(self.columns).map(has_strokes).collect();
        let upright: Vec<bool> =
            (0..self.columns).map(|first| has_strokes(&column(first))).collect();
        let lines_min = ((LETTER_POINTS_MIN / self.cell_points).ceil() as usize).max(2);
        let has_band = |lines: &[bool]| lines.windows(lines_min).any(|band| !band.contains(&false));
        // Ink is darker than its paper or lighter, where the grain of a photograph is both.
        let darker = self.cells.iter().filter(|cell| **cell < paper - INK_DISTANCE).count();
        let lighter = self.cells.iter().filter(|cell| **cell > paper + INK_DISTANCE).count();
        let is_one_sided = darker.min(lighter) * 6 <= darker.max(lighter);
        paper_part >= 0.35 && is_one_sided && (has_band(&across) || has_band(&upright))
    }

    /// It has many shades. A box that was burnt into a scan has two, with a blur between.
    pub fn is_photo(&self) -> bool {
        let mut counts = [0; 16];
        for cell in &self.cells {
            counts[(*cell as usize / 16).min(15)] += 1;
        }
        counts.into_iter().filter(|count| count * 20 >= self.cells.len()).count() >= 5
    }
}
