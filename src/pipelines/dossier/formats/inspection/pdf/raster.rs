//! The rendered page, and how well a part of it agrees with what was drawn there.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use ab_glyph_rasterizer::{Rasterizer, point};
use hayro::{
    PixmapSettings, RenderSettings,
    hayro_interpret::{InterpreterSettings, InterpreterWarning},
    kurbo::{self, Affine, BezPath, PathEl, Point, Rect},
    vello_cpu::{Pixmap, color::palette::css::WHITE},
};

use super::Sheet;
use crate::pipelines::dossier::formats::inspection::colour::{self, Colour};

const SIDE_PIXELS_MAX: f64 = 4800.0;

/// Notes when something on a page could not be drawn, since then it cannot be judged.
#[derive(Default)]
pub struct Trouble(Arc<AtomicBool>);

impl Trouble {
    pub fn settings(&self) -> InterpreterSettings {
        let flag = self.0.clone();
        let note = move |warning| {
            if matches!(
                warning,
                InterpreterWarning::UnsupportedFont | InterpreterWarning::ImageDecodeFailure
            ) {
                flag.store(true, Relaxed);
            }
        };
        InterpreterSettings { warning_sink: Arc::new(note), ..InterpreterSettings::default() }
    }

    pub fn take(&self) -> bool {
        self.0.swap(false, Relaxed)
    }
}

/// The line that best fits what is seen to what was drawn.
#[derive(Clone, Copy, Default)]
pub struct Fit {
    /// How much of a change in the drawing reaches the page.
    pub slope: f64,
    /// From 0 to 1: how little else there is.
    pub correlation: f64,
}

impl Fit {
    pub fn of(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let count = pairs.clone().count() as f64;
        let drawn_mean = pairs.clone().map(|(drawn, _)| drawn).sum::<f64>() / count;
        let seen_mean = pairs.clone().map(|(_, seen)| seen).sum::<f64>() / count;
        let pairs = pairs.map(|(drawn, seen)| (drawn - drawn_mean, seen - seen_mean));
        let together = pairs.clone().map(|(drawn, seen)| drawn * seen).sum::<f64>().abs();
        let drawn_spread: f64 = pairs.clone().map(|(drawn, _)| drawn * drawn).sum();
        let seen_spread: f64 = pairs.map(|(_, seen)| seen * seen).sum();
        if drawn_spread < 1e-6 || seen_spread < 1e-6 {
            return Self::default();
        }
        Self {
            slope: together / drawn_spread,
            correlation: together / (drawn_spread * seen_spread).sqrt(),
        }
    }
}

/// The median of some lightnesses, and the part of them that is within `reach` of it.
pub fn evenness(lightnesses: &[f64], reach: f64) -> (f64, f64) {
    let mut sorted = lightnesses.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let Some(&median) = sorted.get(sorted.len() / 2) else { return (255.0, 1.0) };
    let near = sorted.iter().filter(|lightness| (**lightness - median).abs() <= reach).count();
    (median, near as f64 / sorted.len() as f64)
}

pub struct Raster {
    pixmap: Pixmap,
    /// Pixels for each point.
    pub scale: f64,
}

impl Raster {
    pub fn of(sheet: &Sheet, pixels_per_point: f64) -> Self {
        let scale = pixels_per_point.min(SIDE_PIXELS_MAX / sheet.bounds.size().max_side());
        let zoom = (scale * sheet.transform.determinant().abs().sqrt()) as f32;
        // Hinting and the cache would move letters off the outlines that they are compared with.
        let exact =
            RenderSettings { hinting: false, glyph_caching: false, ..RenderSettings::default() };
        let size = PixmapSettings { x_scale: zoom, y_scale: zoom, bg_color: WHITE };
        let source = sheet.source;
        Self {
            pixmap: hayro::render(
                sheet.page,
                &source.render_cache,
                &source.settings,
                &exact,
                &size,
            ),
            scale,
        }
    }

    fn pixel(&self, x: f64, y: f64) -> Colour {
        if !(0.0..self.pixmap.width().into()).contains(&x)
            || !(0.0..self.pixmap.height().into()).contains(&y)
        {
            return colour::WHITE;
        }
        let pixel = self.pixmap.sample(x as u16, y as u16);
        [pixel.r, pixel.g, pixel.b]
    }

    pub fn colour_at(&self, place: Point) -> Colour {
        self.pixel(place.x * self.scale, place.y * self.scale)
    }

    fn window(&self, area: Rect) -> Rect {
        let whole = Rect::new(0.0, 0.0, self.pixmap.width().into(), self.pixmap.height().into());
        area.scale_from_origin(self.scale).expand().intersect(whole)
    }

    /// Row by row.
    pub fn colours(&self, area: Rect) -> Vec<Colour> {
        let window = self.window(area);
        let row = |y: u32| {
            (window.x0 as u32..window.x1 as u32).map(move |x| self.pixel(x.into(), y.into()))
        };
        (window.y0 as u32..window.y1 as u32).flat_map(row).collect()
    }

    /// How well `area` shows `outline`, in the channel where it does so best, and the mean colour
    /// there.
    pub fn fit(&self, outline: &BezPath, transform: Affine, area: Rect) -> (Fit, Colour) {
        let seen = self.colours(area);
        let window = self.window(area);
        let to_window =
            Affine::translate(-window.origin().to_vec2()) * Affine::scale(self.scale) * transform;
        let drawn = coverage(&(to_window * outline), window);
        let values = |channel: usize| seen.iter().map(move |colour| f64::from(colour[channel]));
        let fits = (0..3).map(|channel| Fit::of(drawn.iter().copied().zip(values(channel))));
        let best = fits.max_by(|one, other| one.slope.total_cmp(&other.slope)).unwrap_or_default();
        (best, [0, 1, 2].map(|channel| (values(channel).sum::<f64>() / seen.len() as f64) as u8))
    }
}

/// From 0 to 1 for each pixel of a window whose corner is the path's origin.
fn coverage(path: &BezPath, window: Rect) -> Vec<f64> {
    let width = window.width() as usize;
    let height = window.height() as usize;
    if width == 0 || height == 0 {
        return Vec::new();
    }
    let mut rasterizer = Rasterizer::new(width, height);
    let inside = |place: Point| {
        point(
            place.x.clamp(0.0, window.width() - 0.01) as f32,
            place.y.clamp(0.0, window.height()) as f32,
        )
    };
    let mut start = point(0.0, 0.0);
    let mut pen = start;
    kurbo::flatten(path, 0.1, |element| {
        let next = match element {
            PathEl::LineTo(end) => inside(end),
            _ => start,
        };
        rasterizer.draw_line(pen, next);
        pen = next;
        if let PathEl::MoveTo(place) = element {
            start = inside(place);
            pen = start;
        }
    });
    rasterizer.draw_line(pen, start);
    let mut coverage = vec![0.0; width * height];
    rasterizer.for_each_pixel(|index, part| coverage[index] = f64::from(part.min(1.0)));
    coverage
}
