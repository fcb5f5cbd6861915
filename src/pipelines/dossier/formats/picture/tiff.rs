//! The pages of a TIFF, as scanners and faxes save them. The `image` crate reads only the first, and
//! `tiff` knows no palette and only one of the fax codings.

use std::{io::Cursor, path::Path};

use anyhow::{Context, Result, bail};
use hayro_ccitt::{DecodeSettings, EncodingMode};
use image::{DynamicImage, GrayImage, RgbImage, RgbaImage, imageops::FilterType};
use tiff::{
    ColorType,
    decoder::{Decoder, DecodingResult, Limits},
    tags::{ByteOrder, Tag},
};

const DAMAGED: &str = "it is damaged";
const FAX_OPTIONS: Tag = Tag::Unknown(292);
/// Values of `PhotometricInterpretation`.
const BLACK_IS_ZERO: u16 = 1;
const PALETTE: u16 = 3;

type Page<'a> = Decoder<Cursor<&'a [u8]>>;

/// The process has a limit of memory of its own.
fn open(bytes: &[u8], number: u32) -> Result<Page<'_>> {
    let mut page = Decoder::new(Cursor::new(bytes))?.with_limits(Limits::unlimited());
    page.seek_to_image(number.saturating_sub(1) as usize)?;
    Ok(page)
}

pub(super) fn page_count(path: &Path) -> Result<u32> {
    let mut decoder = Decoder::new(std::io::BufReader::new(fs_err::File::open(path)?))?;
    let mut count = 1;
    while decoder.more_images() {
        decoder.next_image()?;
        count += 1;
    }
    Ok(count)
}

pub(super) fn page(path: &Path, number: u32) -> Result<DynamicImage> {
    let bytes = fs_err::read(path)?;
    let mut page = open(&bytes, number)?;
    let meaning = page.find_tag_unsigned(Tag::PhotometricInterpretation)?;
    let picture = match page.find_tag_unsigned::<u16>(Tag::Compression)? {
        Some(coding @ 2..=4) => fax(&mut page, &bytes, coding, meaning == Some(BLACK_IS_ZERO))?,
        _ if meaning == Some(PALETTE) => from_palette(&mut page, &bytes, number)?,
        _ => from_samples(&mut page)?,
    };
    // A fax may have half as many dots down as across.
    let mut dots = |tag| match page.get_tag_u32_vec(tag).ok()?[..] {
        [dots, per] => dots.checked_div(per),
        _ => None,
    };
    Ok(match (dots(Tag::XResolution), dots(Tag::YResolution)) {
        (Some(across), Some(down @ 1..)) if across / down == 2 => {
            picture.resize_exact(picture.width(), picture.height() * 2, FilterType::Nearest)
        }
        _ => picture,
    })
}

/// A byte for each pixel.
struct Rows {
    width: usize,
    /// Of the first run of a row, and of the second.
    shades: [u8; 2],
    pixels: Vec<u8>,
}

impl hayro_ccitt::Decoder for Rows {
    fn push_row(&mut self, changes: &[u32]) {
        let start = self.pixels.len();
        let ends = changes.iter().map(|end| self.width.min(*end as usize)).chain([self.width]);
        for (end, shade) in ends.zip(self.shades.into_iter().cycle()) {
            self.pixels.resize(start + end, shade);
        }
    }
}

fn fax(page: &mut Page, bytes: &[u8], coding: u16, is_negative: bool) -> Result<DynamicImage> {
    let (width, height) = page.dimensions()?;
    let is_relative = page.find_tag_unsigned::<u32>(FAX_OPTIONS)?.is_some_and(|bits| bits & 1 == 1);
    let is_reversed = page.find_tag_unsigned(Tag::FillOrder)? == Some(2_u16);
    let strip_rows = page.find_tag_unsigned(Tag::RowsPerStrip)?.unwrap_or(height).min(height);
    let settings = DecodeSettings {
        columns: width,
        rows: strip_rows,
        end_of_block: true,
        end_of_line: coding == 3,
        rows_are_byte_aligned: coding == 2,
        encoding: match coding {
            4 => EncodingMode::Group4,
            3 if is_relative => EncodingMode::Group3_2D,
            _ => EncodingMode::Group3_1D,
        },
        strict: false,
        cancel: None,
    };
    let shades = if is_negative { [0, 255] } else { [255, 0] };
    let mut rows = Rows { width: width as usize, shades, pixels: Vec::new() };
    let starts = page.get_tag_u64_vec(Tag::StripOffsets)?;
    for (start, length) in starts.into_iter().zip(page.get_tag_u64_vec(Tag::StripByteCounts)?) {
        let strip = bytes.get(start as usize..).and_then(|rest| rest.get(..length as usize));
        let in_order = |byte: &u8| if is_reversed { byte.reverse_bits() } else { *byte };
        let strip: Vec<u8> = strip.context(DAMAGED)?.iter().map(in_order).collect();
        hayro_ccitt::decode(&strip, &mut rows, &settings).ok().context(DAMAGED)?;
    }
    Ok(GrayImage::from_raw(width, height, rows.pixels).context(DAMAGED)?.into())
}

/// A copy of the file says that the page is grey, and its shades are then the palette's places.
fn from_palette(page: &mut Page, bytes: &[u8], number: u32) -> Result<DynamicImage> {
    let code = match page.byte_order() {
        ByteOrder::LittleEndian => u16::to_le_bytes,
        ByteOrder::BigEndian => u16::to_be_bytes,
    };
    let first_entry = page.ifd_pointer().context(DAMAGED)?.0 as usize + 2;
    let mut copy = bytes.to_vec();
    let mut entries = copy.get_mut(first_entry..).context(DAMAGED)?.chunks_exact_mut(12);
    let entry = entries.find(|entry| entry[..2] == code(Tag::PhotometricInterpretation.to_u16()));
    entry.context(DAMAGED)?[8..10].copy_from_slice(&code(BLACK_IS_ZERO));
    let places = from_samples(&mut open(&copy, number)?)?.into_luma8();

    // All the reds come first, then the greens, and then the blues.
    let palette = page.get_tag_u16_vec(Tag::ColorMap)?;
    let size = Some(palette.len() / 3).filter(|size| *size > 0).context(DAMAGED)?;
    let colour = |x, y| {
        let place = usize::from(places[(x, y)][0]) * (size - 1) / 255;
        [0, 1, 2].map(|part| (palette[part * size + place] >> 8) as u8).into()
    };
    Ok(RgbImage::from_fn(places.width(), places.height(), colour).into())
}

fn from_samples(page: &mut Page) -> Result<DynamicImage> {
    let (width, height) = page.dimensions()?;
    let colours = page.colortype()?;
    let samples: Vec<u8> = match page.read_image()? {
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
        ColorType::Gray(8 | 16)
        | ColorType::Multiband { bit_depth: 8 | 16, num_samples: 2 }
        | ColorType::YCbCr(8) => {
            grey(samples.into_iter().step_by(colours.num_samples().into()).collect())
        }
        ColorType::RGB(8 | 16) => colour(samples),
        ColorType::RGBA(8 | 16) => {
            RgbaImage::from_raw(width, height, samples).map(DynamicImage::from)
        }
        ColorType::CMYK(8 | 16) => {
            let light = |ink: &[u8; 4]| [0, 1, 2].map(|at| !ink[at].saturating_add(ink[3]));
            colour(samples.as_chunks().0.iter().flat_map(light).collect())
        }
        other => bail!("its colours are {other:?}"),
    };
    picture.context(DAMAGED)
}

/// A byte for each pixel. Each row starts at a whole byte.
fn unpacked(samples: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let most = (1 << bits) - 1;
    let rows = samples.chunks_exact((width * bits).div_ceil(8).max(1));
    let pixel =
        |row: &[u8], bit: usize| (row[bit / 8] >> (8 - bits - bit % 8) & most) * (255 / most);
    rows.flat_map(|row| (0..width).map(move |x| pixel(row, x * bits))).collect()
}
