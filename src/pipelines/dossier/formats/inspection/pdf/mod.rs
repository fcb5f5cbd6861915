//! A PDF. Each page is surveyed, which is quick, and rendered only if something on it may be
//! hidden.

mod annotations;
mod objects;
mod ocr_need;
mod old_layer;
mod outlines;
mod pictures;
mod raster;
mod strips;
mod survey;
mod text;
mod texture;
mod versions;

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use hayro::{
    RenderCache,
    hayro_interpret::{InterpreterCache, InterpreterSettings, TransformExt},
    hayro_syntax::{LoadPdfError, Pdf, page::Page},
    kurbo::{Affine, Rect},
};

use super::{Finding, Host, Kind, Report, words::Asides};
use crate::pipelines::dossier::formats::media::PAGES_MAX;
use raster::Raster;

/// A smaller page is enlarged to this, so that sizes in points mean the same on it as on A4.
const LONG_SIDE_MIN: f64 = 792.0;
const PIXELS_PER_POINT: f64 = 2.0;
/// A file with no layers. Under its rules, all the layers of another are drawn.
const UNLAYERED: &[u8] = b"%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>> endobj
trailer <</Root 1 0 R>>";

/// What the pages of one file share.
struct Source<'a> {
    unlayered: &'a Pdf,
    has_layers: bool,
    settings: InterpreterSettings,
    interpreter_cache: InterpreterCache<'a>,
    render_cache: RenderCache<'a>,
}

/// One page as its reader has it: upright, cropped, and measured in points from its top left.
struct Sheet<'a, 's> {
    source: &'s Source<'a>,
    page: &'a Page<'a>,
    number: u32,
    bounds: Rect,
    /// From the file's coordinates.
    transform: Affine,
    raster: OnceCell<Raster>,
}

impl<'a, 's> Sheet<'a, 's> {
    fn new(source: &'s Source<'a>, page: &'a Page<'a>, number: u32) -> Self {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let zoom = (LONG_SIDE_MIN / bounds.size().max_side()).max(1.0);
        Self {
            source,
            page,
            number,
            bounds: bounds.scale_from_origin(zoom),
            transform: Affine::scale(zoom) * page.initial_transform(true).to_kurbo(),
            raster: OnceCell::new(),
        }
    }

    fn raster(&self) -> &Raster {
        self.raster.get_or_init(|| Raster::of(self, PIXELS_PER_POINT))
    }

    fn not_inspected(&self, cause: &str) -> Finding {
        Finding { page: Some(self.number), ..Finding::new(Kind::NotInspected, cause, "") }
    }

    fn finding(&self, kind: Kind, area: Rect, detail: &str, text: &str) -> Finding {
        let part = |length: f64, whole: f64| (length / whole * 10_000.0).round() / 10_000.0;
        let Rect { x1: width, y1: height, .. } = self.bounds;
        let parts = [
            part(area.x0, width),
            part(area.y0, height),
            part(area.x1, width),
            part(area.y1, height),
        ];
        let area = parts.iter().all(|part| part.is_finite()).then_some(parts);
        Finding { page: Some(self.number), area, ..Finding::new(kind, detail, text) }
    }
}

fn open(bytes: Arc<impl AsRef<[u8]> + Send + Sync + 'static>) -> Result<Pdf> {
    Pdf::new(bytes).map_err(|error| match error {
        LoadPdfError::Decryption(_) => anyhow!("it is locked with a password"),
        LoadPdfError::Invalid => anyhow!("it is damaged"),
    })
}

pub(super) fn inspect(bytes: Vec<u8>, host: &dyn Host) -> Result<Report> {
    let bytes = Arc::new(bytes);
    let pdf = open(bytes.clone())?;
    ensure!(!pdf.pages().is_empty(), "it has no pages");
    ensure!(pdf.pages().len() <= PAGES_MAX as usize, "it has more than {PAGES_MAX} pages");
    let unlayered = open(Arc::new(UNLAYERED))?;
    let trouble = raster::Trouble::default();
    let source = Source {
        unlayered: &unlayered,
        has_layers: pdf.xref().has_optional_content_groups(),
        settings: trouble.settings(),
        interpreter_cache: InterpreterCache::new(),
        render_cache: RenderCache::new(),
    };
    let mut pictured_pages = BTreeSet::new();
    let mut asides = Asides::default();
    let mut shapes = survey::Shapes::default();
    let mut ocr_need = ocr_need::OcrNeed::default();
    for (page, number) in pdf.pages().iter().zip(1..) {
        let sheet = Sheet::new(&source, page, number);
        let survey = survey::Survey::of(&sheet, &mut shapes);
        let marks = annotations::marks(&sheet);
        let text = text::judge(&sheet, &survey, &marks, &mut asides);
        let mut findings = text.findings;
        findings.extend(pictures::covered(&sheet, &survey, &marks));
        findings.extend(outlines::covered(&sheet, &survey, &marks));
        findings.extend(annotations::remarks(&sheet, &survey, &mut asides));
        match old_layer::lost_words(&sheet, &text.layer, host) {
            Ok(lost) => findings.extend(lost),
            Err(error) => findings.push(sheet.not_inspected(&error.to_string())),
        }
        if trouble.take() {
            findings.push(sheet.not_inspected("a font or a picture on it cannot be read"));
        }
        if ocr_need.has(&sheet, &survey) {
            pictured_pages.insert(number);
        }
        host.end_page(findings);
    }
    let mut report = Report { pictured_pages: Some(pictured_pages), ..Report::default() };
    let in_use = objects::inspect(&pdf, &mut report, &mut asides);
    versions::inspect(&pdf, &bytes, &in_use, &mut report, &mut asides);
    report.findings.extend(asides.findings());
    Ok(report)
}
