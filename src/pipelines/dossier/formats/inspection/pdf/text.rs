//! Text that is in a page, and that its reader does not see.

use std::{cell::LazyCell, ops::Range};

use hayro::kurbo::{Point, Rect};
use unicode_normalization::UnicodeNormalization;

use super::{
    Sheet,
    annotations::Mark,
    raster::evenness,
    survey::{EM, Letter, Stuff, Survey, Thing},
};
use crate::pipelines::dossier::formats::inspection::{
    Finding, Kind,
    colour::{self, WHITE},
    words::{self, Asides},
};

const POINTS_MIN: f64 = 1.05;
/// A watermark may be much fainter than running text.
const LARGE_POINTS: f64 = 30.0;
const LARGE_DISTANCE_MIN: f64 = 5.0;
/// Colours that are this far apart need no rendering to tell.
const PLAIN_DISTANCE: u8 = 96;
/// An underline or a table's rule takes less of a letter.
const CROWDED: f64 = 0.2;
const BLACK_LIGHTNESS_MAX: f64 = 60.0;
const WORD_GAP: f64 = 0.15;
const HATCH_LINES_MIN: usize = 2;
/// A picture that takes this much of the page is a scan. Some programs put its text behind it.
const SCAN_PART_MIN: f64 = 0.6;

#[derive(Clone, Copy, PartialEq)]
enum How {
    OffPage,
    Marked(&'static str),
    Tiny,
    Covered,
    /// Covered in black, which no figure does to a label by chance.
    Blacked,
    /// Its ink reaches the page, amid too much else.
    Cluttered,
    Faint,
    Unpainted,
    BlackedOut,
    /// The scan is dark there, with something written on it. That is a box if the rest of the line
    /// is on paper.
    OnDark,
    WhitedOut,
}

impl How {
    fn detail(self) -> &'static str {
        match self {
            Self::OffPage => "off the page",
            Self::Marked(detail) => detail,
            Self::Tiny => "too small to see",
            Self::Covered | Self::Blacked => "under a box",
            Self::Cluttered => "under hatching or other text",
            Self::Faint => "in the colour of its ground, cut off, or in a hidden layer",
            Self::Unpainted => "typed with no ink",
            Self::BlackedOut | Self::OnDark => "in the text layer, where the scan is blacked out",
            Self::WhitedOut => "in the text layer, where the scan is blank",
        }
    }

    fn letters_min(self) -> usize {
        match self {
            // A text layer lies only roughly where its words are, so a few of its letters may miss
            // them.
            Self::WhitedOut | Self::OnDark => 4,
            // The lines of a figure may run through a short label.
            Self::Cluttered => 3,
            Self::Blacked => 1,
            _ => 2,
        }
    }
}

/// What else is drawn where a letter is.
#[derive(Default)]
struct Company {
    /// The part of it that other things lie on or run through. They may overlap each other.
    crowding: f64,
    lines: usize,
    has_doubtful_ground: bool,
    is_behind_scan: bool,
    /// A picture or outlines, which may show the same word.
    has_likeness: bool,
}

impl Company {
    /// Whether the letter is only there to stand for one in a picture.
    fn makes_layer_of(&self, letter: &Letter) -> bool {
        self.is_behind_scan || (!letter.is_painted && self.has_likeness)
    }

    fn of(letter: &Letter, sheet: &Sheet, survey: &Survey) -> Self {
        let is_plain_on = |ground| {
            letter.colour.is_some_and(|ink| colour::distance(ink, ground) >= PLAIN_DISTANCE)
        };
        let mut company = Self { has_doubtful_ground: !is_plain_on(WHITE), ..Self::default() };
        if letter.is_alone {
            return company;
        }
        let area = letter.bounds.area();
        for thing in survey.at(letter.bounds) {
            match thing {
                Thing::Letter(other) => {
                    let part = other.bounds.intersect(letter.bounds).area() / area;
                    // Neighbours touch, and a shadow is the same letter.
                    if other.is_painted && other.text != letter.text && part > 0.3 {
                        company.crowding += part;
                        // A row of crosses that is typed over a name is hatching too.
                        if other.order > letter.order && ["X", "x", "#"].contains(&&*other.text) {
                            company.lines += HATCH_LINES_MIN;
                        }
                    }
                }
                Thing::Patch(patch) => {
                    let part = patch.bounds.intersect(letter.bounds).area() / area;
                    let is_later = patch.order > letter.order;
                    match patch.stuff {
                        Stuff::Stroke { .. } => company.lines += 1,
                        Stuff::Tiles => company.lines += HATCH_LINES_MIN,
                        // A gradient may be poured into the shape of the text.
                        Stuff::Fill { segments, colour, .. } => {
                            company.has_likeness |= segments > 5 || colour.is_none()
                        }
                        Stuff::Picture(_) => {
                            company.has_likeness = true;
                            company.is_behind_scan |= is_later
                                && patch.bounds.area() > SCAN_PART_MIN * sheet.bounds.area();
                        }
                    }
                    match patch.stuff {
                        _ if is_later => company.crowding += part,
                        Stuff::Stroke { .. } | Stuff::Tiles => company.crowding += part,
                        Stuff::Fill { colour: Some(ground), .. } if is_plain_on(ground) => {}
                        _ => company.has_doubtful_ground = true,
                    }
                }
            }
        }
        company
    }
}

fn how_hidden(letter: &Letter, company: &Company, sheet: &Sheet, marks: &[Mark]) -> Option<How> {
    let middle = letter.bounds.center();
    if !sheet.bounds.contains(middle) {
        return Some(How::OffPage);
    }
    if let Some(mark) = marks.iter().find(|mark| mark.area.contains(middle)) {
        return Some(How::Marked(mark.detail));
    }
    if company.makes_layer_of(letter) {
        return how_blank(letter, sheet);
    }
    if !letter.is_painted {
        return Some(How::Unpainted);
    }
    if letter.size() < POINTS_MIN {
        return Some(How::Tiny);
    }
    let is_crowded = company.crowding > CROWDED;
    if !is_crowded && !company.has_doubtful_ground && !sheet.source.has_layers {
        return None;
    }
    how_lost(letter, sheet, is_crowded.then_some(company.lines))
}

/// `None` if the rendered page has the letter's shape. `lines` is given if other things are in its
/// way.
fn how_lost(letter: &Letter, sheet: &Sheet, lines: Option<usize>) -> Option<How> {
    let raster = sheet.raster();
    let around = letter.bounds.inflate(0.5, 0.5);
    let gone = if lines.is_some() { How::Covered } else { How::Faint };
    if letter.outline.is_empty() {
        let colours = raster.colours(around);
        return colours
            .iter()
            .all(|colour| !colour::is_legible(*colour, colours[0]))
            .then_some(gone);
    }
    let (fit, ground) =
        raster.fit(&letter.outline, letter.transform, around.union(letter.band(0.0, 0.7 * EM)));
    if letter.size() >= LARGE_POINTS {
        return (fit.slope < LARGE_DISTANCE_MIN).then_some(gone);
    }
    if fit.slope < colour::legible_distance(ground).into() {
        let is_blacked = gone == How::Covered && colour::lightness(ground) < BLACK_LIGHTNESS_MAX;
        return Some(if is_blacked { How::Blacked } else { gone });
    }
    let correlation_min = if lines? < HATCH_LINES_MIN { 0.6 } else { 0.8 };
    (fit.correlation < correlation_min).then_some(How::Cluttered)
}

/// For a letter that stands for one in a picture: whether the page has no writing there.
fn how_blank(letter: &Letter, sheet: &Sheet) -> Option<How> {
    let look = |bottom: f64, top: f64| {
        let colours = sheet.raster().colours(letter.band(bottom * EM, top * EM));
        evenness(&Vec::from_iter(colours.into_iter().map(colour::lightness)), 32.0)
    };
    // A black box may be no higher than the small letters, and a pen leaves specks.
    let (lightness, even_part) = look(0.1, 0.45);
    if lightness < 90.0 && even_part >= 0.9 {
        return Some(How::BlackedOut);
    }
    if look(0.0, 0.6).1 >= 0.99 {
        return Some(How::WhitedOut);
    }
    let (lightness, even_part) = look(-0.15, 0.75);
    (lightness < 90.0 && even_part >= 0.55).then_some(How::OnDark)
}

/// In points, along its line.
fn width(letter: &Letter) -> f64 {
    (letter.transform * Point::new(letter.advance, 0.0)).distance(letter.transform * Point::ZERO)
}

/// OCR that meets a black bar reads a few letters in it, and stretches them over its whole length.
fn is_made_up(letter: &Letter, usual_width: f64) -> bool {
    let height = (letter.transform * Point::new(0.0, EM)).distance(letter.transform * Point::ZERO);
    width(letter) > height && width(letter) > 2.0 * usual_width
}

/// How far `next` is from where it would stand in the same word as `letter`, in sizes of a letter.
fn gap(letter: &Letter, next: &Letter) -> f64 {
    let end = letter.transform * Point::new(letter.advance, 0.0);
    end.distance(next.transform * Point::ZERO) / letter.size()
}

pub fn is_in_one_word(letter: &Letter, next: &Letter) -> bool {
    gap(letter, next) <= WORD_GAP
}

pub fn spelled<'a>(letters: impl IntoIterator<Item = &'a Letter>) -> String {
    let mut text = String::new();
    let mut last: Option<&Letter> = None;
    for letter in letters {
        // An accent that is typed by itself stands over its letter, so it starts no word and ends
        // none.
        let is_accent = words::LOOSE_ACCENTS.contains(&*letter.text);
        if !is_accent && last.replace(letter).is_some_and(|last| !is_in_one_word(last, letter)) {
            text.push(' ');
        }
        text.push_str(&letter.text);
    }
    text
}

/// These letters, with the rest of the words that they are in.
fn whole_words(letters: &[Letter], Range { start, end }: Range<usize>) -> Range<usize> {
    let is_joined = |pair: &&[Letter]| is_in_one_word(&pair[0], &pair[1]);
    let before = letters[..=start].windows(2).rev().take(30).take_while(is_joined).count();
    let after = letters[end - 1..].windows(2).take(30).take_while(is_joined).count();
    start - before..end + after
}

/// The texts that search gets in place of what is drawn, where the page shows no such words.
fn stand_ins(sheet: &Sheet, survey: &Survey, shown: &str, asides: &mut Asides) -> Vec<Finding> {
    if survey.stand_in_texts.is_empty() {
        return Vec::new();
    }
    let letters =
        |text: &str| String::from_iter(text.nfkc().filter(|c| c.is_alphanumeric())).to_lowercase();
    // They may be there to say what a picture or an unnamed letter shows.
    let is_all_known = survey.pictures.is_empty() && !shown.contains(char::REPLACEMENT_CHARACTER);
    let shown = letters(shown);
    let mut findings = Vec::new();
    for text in survey
        .stand_in_texts
        .iter()
        .filter(|text| words::is_telling(text, 4) && !shown.contains(&letters(text)))
    {
        let kind = if is_all_known { Kind::HiddenText } else { Kind::Metadata };
        let finding = Finding::new(kind, "copied and searched in place of what is drawn", text);
        let finding = Finding { page: Some(sheet.number), ..finding };
        if is_all_known { findings.push(finding) } else { asides.keep_as(finding, text) }
    }
    findings
}

pub struct Judged<'a> {
    pub findings: Vec<Finding>,
    /// The letters that stand for those in a picture, and are in no finding.
    pub layer: Vec<&'a Letter>,
}

/// Also tells `asides` what the page does show.
pub fn judge<'a>(
    sheet: &Sheet,
    survey: &'a Survey,
    marks: &[Mark],
    asides: &mut Asides,
) -> Judged<'a> {
    let mut judged: Vec<(&Letter, Option<How>)> = Vec::new();
    let mut layer: Vec<Option<&Letter>> = Vec::new();
    // Most pages have no layer, and never need it.
    let usual_width =
        LazyCell::new(|| evenness(&Vec::from_iter(survey.letters.iter().map(width)), 0.0).0);
    for letter in &survey.letters {
        let company = Company::of(letter, sheet, survey);
        if company.makes_layer_of(letter) && is_made_up(letter, *usual_width) {
            judged.push((letter, None));
            layer.push(None);
            continue;
        }
        judged.push((letter, how_hidden(letter, &company, sheet, marks)));
        layer.push(company.makes_layer_of(letter).then_some(letter));
    }
    let shown = spelled(judged.iter().filter(|(_, how)| how.is_none()).map(|(letter, _)| *letter));
    asides.show(&shown);
    let mut findings = stand_ins(sheet, survey, &shown, asides);

    let is_shown = |letter: &Letter| {
        survey.letters.element_offset(letter).is_some_and(|at| judged[at].1.is_none())
    };
    // A shadow, a bold face that is printed twice, or a text layer on a page that had text already.
    let has_twin = |letter: &Letter| {
        let reach = letter.bounds.inflate(letter.size().min(12.0) / 2.0, 0.0);
        survey.letters_at(reach).any(|other| other.text == letter.text && is_shown(other))
    };
    for range in runs(&judged) {
        let run = &judged[range.clone()];
        let letters = || run.iter().map(|(letter, _)| *letter);
        let Some(how) = run.iter().filter_map(|(_, how)| *how).min_by_key(|how| how.letters_min())
        else {
            continue;
        };
        let text = spelled(letters());
        let area = letters()
            .map(|letter| letter.bounds)
            .reduce(|all, one| all.union(one))
            .unwrap_or_default();
        // A heading in white on a bar has the line to itself.
        let line = Rect { x0: 0.0, x1: sheet.bounds.x1, ..area };
        if run.iter().all(|(_, how)| *how != Some(How::BlackedOut))
            && run.iter().any(|(_, how)| *how == Some(How::OnDark))
            && survey.letters_at(line).filter(|letter| is_shown(letter)).count() < run.len() / 2 + 4
        {
            continue;
        }
        if words::is_telling(&text, how.letters_min())
            && letters().filter(|one| has_twin(one)).count() * 4 < run.len() * 3
        {
            let words = whole_words(&survey.letters, range);
            findings.push(sheet.finding(
                Kind::HiddenText,
                area,
                how.detail(),
                &spelled(&survey.letters[words.clone()]),
            ));
            layer[words].fill(None);
        }
    }
    Judged { findings, layer: layer.into_iter().flatten().collect() }
}

/// Hidden letters that follow each other on a line. Punctuation is too small to judge, and parts
/// none.
fn runs(judged: &[(&Letter, Option<How>)]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut open: Option<(usize, usize)> = None;
    for (at, (letter, how)) in judged.iter().enumerate() {
        if !letter.text.chars().any(words::is_letter) {
            continue;
        }
        let ends =
            |(_, last): &mut (usize, usize)| how.is_none() || gap(judged[*last].0, letter) > 3.0;
        runs.extend(open.take_if(ends).map(|(first, last)| first..last + 1));
        if how.is_some() {
            open = Some((open.map_or(at, |(first, _)| first), at));
        }
    }
    runs.extend(open.map(|(first, last)| first..last + 1));
    runs
}
