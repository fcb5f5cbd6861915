//! Pictures: their pages, as OCR and people need them. All of it blocks.

use std::{
    io::{BufReader, Cursor},
    path::Path,
};

use anyhow::{Context, Result, bail};
use image::{
    DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, RgbImage,
    codecs::pnm::{PnmEncoder, PnmSubtype, SampleEncoding},
    imageops::FilterType,
};
use tiff::{
    ColorType,
    decoder::{Decoder, DecodingResult, Limits},
};

const TIFF: &str = "image/tiff";
const MEDIA_TYPES: [&str; 6] =
    ["image/bmp", "image/gif", "image/jpeg", "image/png", TIFF, "image/webp"];

pub(crate) fn is_one(media_type: &str) -> bool {
    MEDIA_TYPES.contains(&media_type)
}

/// The process has a limit of memory of its own.
fn open_tiff(path: &Path) -> Result<Decoder<BufReader<fs_err::File>>> {
    Ok(Decoder::new(BufReader::new(fs_err::File::open(path)?))?.with_limits(Limits::unlimited()))
}

/// It fails if not even the first can be read.
pub(crate) fn page_count(path: &Path, media_type: &str) -> Result<u32> {
    page(path, media_type, 1)?;
    let mut count = 1;
    if media_type == TIFF {
        let mut decoder = open_tiff(path)?;
        while decoder.more_images() {
            decoder.next_image()?;
            count += 1;
        }
    }
    Ok(count)
}

/// The `image` crate would read only the first page.
fn tiff_page(path: &Path, number: u32) -> Result<DynamicImage> {
    let mut decoder = open_tiff(path)?;
    decoder.seek_to_image(number.saturating_sub(1) as usize)?;
    let (width, height) = decoder.dimensions()?;
    let colours = decoder.colortype()?;
    let samples: Vec<u8> = match decoder.read_image()? {
        DecodingResult::U8(samples) => samples,
        DecodingResult::U16(samples) => samples.iter().map(|one| (one >> 8) as u8).collect(),
        _ => bail!("its samples are not of 1 to 16 bits"),
    };
    let grey = |pixels| GrayImage::from_raw(width, height, pixels).map(DynamicImage::from);
    let colour = |pixels| RgbImage::from_raw(width, height, pixels).map(DynamicImage::from);
    let picture = match colours {
        ColorType::Gray(bits @ (1 | 2 | 4)) => {
            grey(unpacked(&samples, width as usize, bits.into()))
        }
        // Of a scan in JPEG, the brightness is enough.
        ColorType::Gray(8 | 16) | ColorType::GrayA(8 | 16) | ColorType::YCbCr(8) => {
            grey(samples.into_iter().step_by(colours.num_samples().into()).collect())
        }
        ColorType::RGB(8 | 16) => colour(samples),
        ColorType::RGBA(8 | 16) => {
            image::RgbaImage::from_raw(width, height, samples).map(DynamicImage::from)
        }
        ColorType::CMYK(8 | 16) => {
            let light = |ink: &[u8; 4]| [0, 1, 2].map(|at| !ink[at].saturating_add(ink[3]));
            colour(samples.as_chunks().0.iter().flat_map(light).collect())
        }
        other => bail!("its colours are {other:?}"),
    };
    picture.context("it is damaged")
}

/// A byte for each pixel. Each row starts at a whole byte.
fn unpacked(samples: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let most = (1 << bits) - 1;
    let rows = samples.chunks_exact((width * bits).div_ceil(8).max(1));
    let pixel =
        |row: &[u8], bit: usize| (row[bit / 8] >> (8 - bits - bit % 8) & most) * (255 / most);
    rows.flat_map(|row| (0..width).map(move |x| pixel(row, x * bits))).collect()
}

/// As it shows on white paper.
fn page(path: &Path, media_type: &str, number: u32) -> Result<DynamicImage> {
    let picture = if media_type == TIFF {
        tiff_page(path, number)?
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
