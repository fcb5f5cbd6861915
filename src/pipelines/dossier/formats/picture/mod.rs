//! Pictures: their pages, as OCR and people need them. All of it blocks.

mod tiff;

use std::{io::Cursor, path::Path};

use anyhow::Result;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader,
    codecs::pnm::{PnmEncoder, PnmSubtype, SampleEncoding},
    imageops::FilterType,
};

const TIFF: &str = "image/tiff";
const MEDIA_TYPES: [&str; 6] =
    ["image/bmp", "image/gif", "image/jpeg", "image/png", TIFF, "image/webp"];

pub(crate) fn is_one(media_type: &str) -> bool {
    MEDIA_TYPES.contains(&media_type)
}

/// It fails if not even the first can be read.
pub(crate) fn page_count(path: &Path, media_type: &str) -> Result<u32> {
    page(path, media_type, 1)?;
    if media_type == TIFF { tiff::page_count(path) } else { Ok(1) }
}

/// As it shows on white paper.
fn page(path: &Path, media_type: &str, number: u32) -> Result<DynamicImage> {
    let picture = if media_type == TIFF {
        tiff::page(path, number)?
    } else {
        let mut reader = ImageReader::open(path)?.with_guessed_format()?;
        reader.no_limits();
        let mut decoder = reader.into_decoder()?;
        let orientation = decoder.orientation()?;
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        picture
    };
    if !picture.color().has_alpha() {
        return Ok(picture);
    }
    let mut paper =
        image::RgbaImage::from_pixel(picture.width(), picture.height(), [255; 4].into());
    image::imageops::overlay(&mut paper, &picture.into_rgba8(), 0, 0);
    Ok(paper.into())
}

fn pgm(picture: DynamicImage) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let kind = PnmSubtype::Graymap(SampleEncoding::Binary);
    picture.into_luma8().write_with_encoder(PnmEncoder::new(&mut bytes).with_subtype(kind))?;
    Ok(bytes)
}

/// In grey, with a long side of at most `pixels`.
pub(crate) fn for_ocr(path: &Path, media_type: &str, number: u32, pixels: u32) -> Result<Vec<u8>> {
    let grey = DynamicImage::from(page(path, media_type, number)?.into_luma8());
    pgm(match grey.width().max(grey.height()) {
        side if side > pixels => grey.thumbnail(pixels, pixels),
        // The letters of a screenshot are too small for Tesseract.
        side if side * 2 <= pixels => grey.resize(side * 2, side * 2, FilterType::CatmullRom),
        _ => grey,
    })
}

pub(crate) fn thumbnail(
    path: &Path,
    media_type: &str,
    number: u32,
    pixels: u32,
) -> Result<Vec<u8>> {
    let small = page(path, media_type, number)?.thumbnail(pixels, pixels).into_rgb8();
    let mut bytes = Cursor::new(Vec::new());
    small.write_to(&mut bytes, ImageFormat::Jpeg)?;
    Ok(bytes.into_inner())
}

/// A picture for OCR, a quarter turn on.
pub(crate) fn turned(for_ocr: &[u8]) -> Result<Vec<u8>> {
    pgm(image::load_from_memory_with_format(for_ocr, ImageFormat::Pnm)?.rotate90())
}
