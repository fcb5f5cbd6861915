//! What is drawn on a page, where, and in which order. Nothing is rendered for it.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use hayro::{
    hayro_interpret::{
        BlendMode, CacheKey, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
        Paint, SoftMask,
        font::{Glyph, GlyphRun, PositionedGlyph},
        hayro_cmap::BfString,
        interpret_page,
        pattern::Pattern,
    },
    hayro_syntax::object::{self, Dict},
    kurbo::{self, Affine, BezPath, ParamCurveArea, ParamCurveExtrema, PathEl, Rect, Shape},
};
use rstar::{
    AABB, RTree,
    primitives::{GeomWithData, Rectangle},
};

use super::{Sheet, objects};
use crate::pipelines::dossier::formats::inspection::colour::Colour;

/// The size of a letter in its own coordinates.
pub const EM: f64 = 1000.0;
/// Dots, ticks and arrowheads are all alike. Letters are not.
pub const LETTER_KINDS_MIN: usize = 4;
const EVERYWHERE: Rect = Rect::new(-1e7, -1e7, 1e7, 1e7);

pub struct Letter {
    pub text: Rc<str>,
    /// Empty where it is not known what the letter should look like.
    pub outline: Rc<BezPath>,
    pub transform: Affine,
    pub advance: f64,
    /// Around its ink.
    pub bounds: Rect,
    pub is_painted: bool,
    /// `None` unless it is opaque, of one colour, and not clipped.
    pub colour: Option<Colour>,
    pub order: usize,
    /// Nothing else touches the string that it was typed in.
    pub is_alone: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stuff {
    /// With its colour if it is plain, and the number of its lines and curves.
    /// A box takes nearly all of its bounds.
    Fill { colour: Option<Colour>, segments: usize, is_box: bool },
    /// A fill with tiles, such as hatching.
    Tiles,
    /// One line or curve of it. A rule is straight, and level or upright.
    Stroke { is_rule: bool },
    /// Its place in [`Survey::pictures`].
    Picture(usize),
}

/// One closed figure, line or picture.
pub struct Patch {
    pub stuff: Stuff,
    pub bounds: Rect,
    pub order: usize,
}

pub struct Picture {
    pub key: u128,
    pub pixels: u64,
    pub whole: Rect,
    /// What is left of it within the page and its frame.
    pub shown: Rect,
    pub order: usize,
}

#[derive(Clone, Copy)]
pub enum Thing<'a> {
    Letter(&'a Letter),
    Patch(&'a Patch),
}

/// The index holds the letters' numbers, and after those the patches'.
type Entry = GeomWithData<Rectangle<[f64; 2]>, usize>;

#[derive(Default)]
pub struct Survey {
    pub letters: Vec<Letter>,
    pub patches: Vec<Patch>,
    pub pictures: Vec<Picture>,
    /// What is given to copy and search in place of what is drawn.
    pub stand_in_texts: Vec<String>,
    /// Most pages never need it.
    index: OnceCell<RTree<Entry>>,
}

/// The outlines that have been read, with their bounds.
pub type Shapes = HashMap<u128, (Rc<BezPath>, Rect)>;

/// Has `device` draw the page, with all its layers.
pub fn draw<'a>(sheet: &Sheet<'a, '_>, device: &mut impl Device<'a>) {
    let source = sheet.source;
    let xref = if source.has_layers { source.unlayered.xref() } else { sheet.page.xref() };
    let mut context = Context::new(
        sheet.transform,
        sheet.bounds,
        &source.interpreter_cache,
        xref,
        source.settings.clone(),
    );
    interpret_page(sheet.page, &mut context, device);
}

fn envelope(area: Rect) -> AABB<[f64; 2]> {
    AABB::from_corners([area.x0, area.y0], [area.x1, area.y1])
}

fn indexed(areas: impl Iterator<Item = Rect>) -> RTree<Entry> {
    RTree::bulk_load(
        areas.enumerate().map(|(number, area)| Entry::new(envelope(area).into(), number)).collect(),
    )
}

impl Survey {
    pub fn of(sheet: &Sheet, shapes: &mut Shapes) -> Self {
        let mut surveyor = Surveyor::new(sheet.bounds, shapes);
        draw(sheet, &mut surveyor);
        let mut survey = surveyor.survey;
        survey.note_who_is_alone();
        survey
    }

    fn note_who_is_alone(&mut self) {
        let is_one_string = |letter: &Letter, next: &Letter| letter.order == next.order;
        let around = |string: &[Letter]| {
            string.iter().fold(string[0].bounds, |all, letter| all.union(letter.bounds))
        };
        let strings: Vec<Rect> = self.letters.chunk_by(is_one_string).map(around).collect();
        let index =
            indexed(strings.iter().copied().chain(self.patches.iter().map(|patch| patch.bounds)));
        for (string, area) in self.letters.chunk_by_mut(is_one_string).zip(strings) {
            let is_alone = index.locate_in_envelope_intersecting(envelope(area)).nth(1).is_none();
            for letter in string.iter_mut() {
                letter.is_alone = is_alone;
            }
        }
    }

    pub fn at(&self, area: Rect) -> impl Iterator<Item = Thing<'_>> {
        let index = self.index.get_or_init(|| {
            indexed(
                self.letters
                    .iter()
                    .map(|letter| letter.bounds)
                    .chain(self.patches.iter().map(|one| one.bounds)),
            )
        });
        index.locate_in_envelope_intersecting(envelope(area)).map(|entry| {
            match self.letters.get(entry.data) {
                Some(letter) => Thing::Letter(letter),
                None => Thing::Patch(&self.patches[entry.data - self.letters.len()]),
            }
        })
    }

    pub fn patches_at(&self, area: Rect) -> impl Iterator<Item = &Patch> {
        self.at(area)
            .filter_map(|thing| if let Thing::Patch(patch) = thing { Some(patch) } else { None })
    }

    /// The patches that were drawn in one go.
    pub fn path(&self, order: usize) -> &[Patch] {
        let rest = &self.patches[self.patches.partition_point(|patch| patch.order < order)..];
        &rest[..rest.partition_point(|patch| patch.order == order)]
    }

    pub fn letters_at(&self, area: Rect) -> impl Iterator<Item = &Letter> {
        self.at(area)
            .filter_map(|thing| if let Thing::Letter(letter) = thing { Some(letter) } else { None })
    }
}

impl Patch {
    /// The number of its lines and curves, if it is the size of a letter and no plain figure.
    pub fn letter_kind(&self) -> Option<usize> {
        let Stuff::Fill { segments: segments @ 7.., .. } = self.stuff else { return None };
        (2.0..150.0).contains(&self.bounds.size().max_side()).then_some(segments)
    }
}

impl Letter {
    pub fn size(&self) -> f64 {
        match self.outline.is_empty() && self.is_painted {
            true => self.bounds.size().max_side() * 1.5,
            false => self.transform.determinant().abs().sqrt() * EM,
        }
    }

    /// The width that it takes in its line, between two heights in its own coordinates.
    pub fn band(&self, bottom: f64, top: f64) -> Rect {
        self.transform.transform_rect_bbox(Rect::new(0.0, bottom, self.advance, top))
    }
}

/// What a font says of one of its letters.
#[derive(Clone)]
struct Face {
    text: Rc<str>,
    outline: Rc<BezPath>,
    /// Around the outline.
    bounds: Rect,
    advance: f64,
}

#[derive(Clone, Copy)]
struct Clip {
    bounds: Rect,
    is_rectangle: bool,
}

struct Surveyor<'s> {
    survey: Survey,
    shapes: &'s mut Shapes,
    page: Rect,
    clips: Vec<Clip>,
    /// For each group that is open, whether what is drawn in it keeps its colour.
    groups: Vec<bool>,
    order: usize,
}

impl<'s> Surveyor<'s> {
    fn new(page: Rect, shapes: &'s mut Shapes) -> Self {
        Self {
            survey: Survey::default(),
            shapes,
            page,
            clips: Vec::new(),
            groups: Vec::new(),
            order: 0,
        }
    }

    fn clip(&self) -> Clip {
        self.clips.last().copied().unwrap_or(Clip { bounds: self.page, is_rectangle: true })
    }

    fn plain_colour(&self, props: &DrawProps) -> Option<Colour> {
        let Paint::Color(colour) = &props.paint else { return None };
        let [red, green, blue, opacity] = colour.to_rgba().to_rgba8();
        let is_plain = opacity == u8::MAX
            && props.soft_mask.is_none()
            && props.blend_mode == BlendMode::Normal;
        (is_plain && self.groups.last() != Some(&false)).then_some([red, green, blue])
    }

    fn add_patch(&mut self, stuff: Stuff, bounds: Rect) {
        let bounds = bounds.intersect(self.clip().bounds);
        if bounds.area() > 0.0 {
            self.survey.patches.push(Patch { stuff, bounds, order: self.order });
        }
    }

    fn face(&mut self, glyph: &Glyph) -> Face {
        let ((outline, bounds), advance) = match glyph {
            Glyph::Outline(known) => {
                let shape =
                    self.shapes.entry(known.identifier().cache_key()).or_insert_with(|| {
                        let outline = known.outline();
                        let bounds = outline.bounding_box();
                        (Rc::new(outline), bounds)
                    });
                (shape.clone(), known.advance_width())
            }
            Glyph::Type3(drawn) => (Default::default(), drawn.advance_width()),
        };
        let advance = advance.map(f64::from).filter(|advance| *advance > 0.0).unwrap_or(EM / 2.0);
        Face { text: text_of(glyph), outline, bounds, advance }
    }

    /// The bounds of its ink on the page, if it has any.
    fn ink<'a>(
        &mut self,
        glyph: &PositionedGlyph<'a>,
        face: &Face,
        props: &DrawProps<'a>,
    ) -> Option<Rect> {
        let Glyph::Type3(drawn) = &**glyph else {
            let transform = props.transform * glyph.transform();
            return (face.bounds.area() > 0.0).then(|| transform.transform_rect_bbox(face.bounds));
        };
        let mut inner = Surveyor::new(EVERYWHERE, self.shapes);
        drawn.interpret(&mut inner, props.transform, glyph.transform(), &props.paint);
        inner.survey.patches.iter().map(|patch| patch.bounds).reduce(|all, one| all.union(one))
    }
}

/// A fill closes a figure that was left open.
fn closed_area(figure: &[PathEl]) -> f64 {
    let closed = kurbo::segments(figure.iter().copied().chain([PathEl::ClosePath]));
    closed.map(|segment| segment.signed_area()).sum::<f64>().abs()
}

fn text_of(glyph: &Glyph) -> Rc<str> {
    match glyph.as_unicode() {
        Some(BfString::Char(letter)) => (&*letter.encode_utf8(&mut [0; 4])).into(),
        Some(BfString::String(letters)) => letters.into(),
        None => "\u{FFFD}".into(),
    }
}

impl<'a> Device<'a> for Surveyor<'_> {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.order += 1;
        let path = props.transform * path;
        if let DrawMode::Fill(_) | DrawMode::FillAndStroke(..) = mode {
            let is_tiled = match &props.paint {
                Paint::Pattern(pattern) => matches!(**pattern, Pattern::Tiling(_)),
                _ => false,
            };
            let colour = self.plain_colour(&props);
            // A gradient is drawn as a rectangle, through a frame of the shape that it fills.
            let may_be_box = self.clip().is_rectangle && matches!(props.paint, Paint::Color(_));
            for figure in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
                let bounds = figure.bounding_box();
                let is_box = may_be_box && closed_area(figure) >= 0.9 * bounds.area();
                let fill = Stuff::Fill { colour, segments: figure.len() - 1, is_box };
                self.add_patch(if is_tiled { Stuff::Tiles } else { fill }, bounds);
            }
        }
        if let DrawMode::Stroke(pen) | DrawMode::FillAndStroke(_, pen) = mode {
            let width = f64::from(pen.line_width) * props.transform.determinant().abs().sqrt();
            let reach = width.max(0.2) / 2.0;
            for segment in path.segments() {
                let bounds = ParamCurveExtrema::bounding_box(&segment);
                let is_rule = bounds.size().min_side() < 0.01;
                self.add_patch(Stuff::Stroke { is_rule }, bounds.inflate(reach, reach));
            }
        }
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        self.order += 1;
        let clip = self.clip();
        let is_clear =
            matches!(&props.paint, Paint::Color(colour) if colour.to_rgba().to_rgba8()[3] == 0);
        let is_painted = !matches!(mode, DrawMode::Invisible) && !is_clear;
        let colour = self.plain_colour(&props).filter(|_| is_painted && clip.is_rectangle);
        // A run has one font, and asking that is slow.
        let mut faces = BTreeMap::new();
        for glyph in run.glyphs() {
            let face = faces.entry(glyph.char_code()).or_insert_with(|| self.face(glyph)).clone();
            let ink = self.ink(glyph, &face, &props);
            let Face { text, outline, advance, .. } = face;
            let transform = props.transform * glyph.transform();
            let body = || transform.transform_rect_bbox(Rect::new(0.0, 0.0, advance, 0.6 * EM));
            let bounds = ink.filter(|_| is_painted).unwrap_or_else(body);
            let is_space =
                text.trim().is_empty() || (is_painted && ink.is_none() && &*text == "\u{FFFD}");
            if is_space || !bounds.is_finite() || !transform.is_finite() {
                continue;
            }
            self.survey.letters.push(Letter {
                text,
                outline: if matches!(mode, DrawMode::Fill(_)) { outline } else { Rc::default() },
                transform,
                advance,
                bounds,
                is_painted,
                colour: colour.filter(|_| clip.bounds.inflate(1.0, 1.0).contains_rect(bounds)),
                order: self.order,
                is_alone: false,
            });
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.order += 1;
        let whole = props.transform.transform_rect_bbox(Rect::new(
            0.0,
            0.0,
            image.width().into(),
            image.height().into(),
        ));
        self.add_patch(Stuff::Picture(self.survey.pictures.len()), whole);
        self.survey.pictures.push(Picture {
            key: image.cache_key(),
            pixels: u64::from(image.width()) * u64::from(image.height()),
            whole,
            shown: whole.intersect(self.clip().bounds),
            order: self.order,
        });
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        let outer = self.clip();
        let bounds = clip.path.bounding_box();
        let is_rectangle =
            clip.path.elements().len() <= 6 && clip.path.area().abs() >= 0.99 * bounds.area();
        self.clips.push(Clip {
            bounds: bounds.intersect(outer.bounds),
            is_rectangle: is_rectangle && outer.is_rectangle,
        });
    }

    fn pop_clip(&mut self) {
        self.clips.pop();
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        let is_plain = opacity >= 1.0 && mask.is_none() && blend == BlendMode::Normal;
        self.groups.push(is_plain && self.groups.last() != Some(&false));
    }

    fn pop_transparency_group(&mut self) {
        self.groups.pop();
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text =
            properties.and_then(|properties| properties.get::<object::String>(b"ActualText"));
        self.survey.stand_in_texts.extend(text.as_ref().map(objects::decoded));
    }
}
