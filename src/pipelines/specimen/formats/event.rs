//! An event's bytes, and the few things that are read from them. The rest is passed on unread.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    io::{Read, Write},
};

use anyhow::{Context as _, Result, ensure};
use flate2::{Compression, bufread::MultiGzDecoder, write::GzEncoder};
use serde::Deserialize;
use serde_json::value::RawValue;
use stepwell::{
    NewItem,
    text::{plain, shortened},
};

use super::digest::Digest;
use crate::pipelines::specimen::machines::MACHINE;

pub(crate) const BYTES_MAX: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an event, which is a JSON object")]
struct Envelope<'a> {
    mas_list: Option<BTreeSet<String>>,
    force_mas_schedule: Option<bool>,
    #[serde(borrow)]
    digital_specimen_wrapper: Wrapper<'a>,
    #[serde(borrow)]
    digital_media_events: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a specimen wrapper, which is a JSON object")]
struct Wrapper<'a> {
    #[serde(rename = "ods:normalisedPhysicalSpecimenID")]
    id: String,
    #[serde(rename = "ods:attributes")]
    attributes: Attributes,
    #[serde(rename = "ods:originalAttributes", borrow)]
    original: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "attributes, which are a JSON object")]
struct Attributes {
    #[serde(rename = "ods:sourceSystemID")]
    source: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a media event, which is a JSON object")]
struct MediaEnvelope<'a> {
    mas_list: Option<BTreeSet<String>>,
    force_mas_schedule: Option<bool>,
    #[serde(borrow)]
    digital_media: MediaWrapper<'a>,
}

#[derive(Deserialize)]
#[serde(expecting = "a media wrapper, which is a JSON object")]
struct MediaWrapper<'a> {
    #[serde(rename = "ods:attributes")]
    attributes: MediaAttributes,
    #[serde(rename = "ods:originalAttributes", borrow)]
    original: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "attributes, which are a JSON object")]
struct MediaAttributes {
    #[serde(rename = "ac:accessURI")]
    uri: String,
}

pub(crate) struct Event {
    pub source: String,
    pub specimen: Object,
    pub media: Vec<Object>,
}

/// A specimen or a media object.
pub(crate) struct Object {
    /// Its id or URI.
    pub key: String,
    /// With none, it cannot be shown to be unchanged.
    pub original: Option<Digest>,
    pub services: BTreeSet<String>,
    pub is_forced: bool,
}

impl Object {
    fn new(
        key: String,
        original: Option<&RawValue>,
        services: Option<BTreeSet<String>>,
        forced: Option<bool>,
    ) -> Result<Self> {
        ensure!(!key.is_empty(), "its id or URI is empty");
        let original = original
            .map(|json| Digest::of_json(json.get()))
            .transpose()
            .context("ods:originalAttributes")?;
        Ok(Self {
            key,
            original,
            services: services.unwrap_or_default(),
            is_forced: forced.unwrap_or(false),
        })
    }

    pub fn version(&self) -> Digest {
        self.version_with(self.original)
    }

    pub fn version_with(&self, original: Option<Digest>) -> Digest {
        Digest::of([self.key.as_bytes(), original.as_ref().map_or(&[], Digest::as_ref)])
    }

    /// Its version, with what it asks of the annotation services.
    pub fn content(&self) -> Digest {
        let version = self.version();
        let forced = [u8::from(self.is_forced)];
        Digest::of(
            [version.as_ref(), &forced]
                .into_iter()
                .chain(self.services.iter().map(String::as_bytes)),
        )
    }
}

impl Event {
    pub fn parse(json: &str) -> Result<Self> {
        let Envelope {
            mas_list,
            force_mas_schedule,
            digital_specimen_wrapper: wrapper,
            digital_media_events,
        } = serde_json::from_str(json)?;
        let medium = |json: &RawValue| {
            let MediaEnvelope { mas_list, force_mas_schedule, digital_media } =
                serde_json::from_str(json.get())?;
            Object::new(
                digital_media.attributes.uri,
                digital_media.original,
                mas_list,
                force_mas_schedule,
            )
        };
        let media = digital_media_events.into_iter().flatten().zip(1..);
        Ok(Self {
            source: wrapper.attributes.source,
            specimen: Object::new(wrapper.id, wrapper.original, mas_list, force_mas_schedule)?,
            media: media
                .map(|(json, n)| medium(json).with_context(|| format!("media event {n}")))
                .collect::<Result<_>>()?,
        })
    }

    pub fn subject(&self) -> Digest {
        Digest::of([&self.source, &self.specimen.key])
    }

    pub fn mention(&self, medium: &Object) -> Mention {
        Mention {
            subject: Digest::of(["media", &self.source, &medium.key]),
            version: medium.version(),
        }
    }

    pub fn mentions(&self) -> impl Iterator<Item = Mention> {
        self.media.iter().map(|medium| self.mention(medium))
    }

    pub fn uris(&self) -> BTreeSet<&str> {
        self.media.iter().map(|medium| medium.key.as_str()).collect()
    }

    /// As it is counted and shown.
    pub fn source_name(&self) -> String {
        plain(&shortened(&self.source, 200))
    }
}

/// The text of each media event, as it came.
pub(crate) fn media_texts(json: &str) -> Result<Vec<&RawValue>> {
    Ok(serde_json::from_str::<Envelope>(json)?.digital_media_events.unwrap_or_default())
}

pub(crate) fn is_gzip(body: &[u8]) -> bool {
    body.starts_with(&[0x1F, 0x8B])
}

pub(crate) fn text(body: &[u8]) -> Result<Cow<'_, str>> {
    ensure!(!body.is_empty(), "it is empty");
    let text: Cow<str> = if is_gzip(body) {
        let mut unzipped = Vec::with_capacity(body.len() * 8);
        MultiGzDecoder::new(body)
            .take(BYTES_MAX + 1)
            .read_to_end(&mut unzipped)
            .context("its gzip is damaged")?;
        ensure!(
            unzipped.len() as u64 <= BYTES_MAX,
            "it unzips to more than {} MB",
            BYTES_MAX >> 20
        );
        String::from_utf8(unzipped).context("it is not UTF-8")?.into()
    } else {
        ensure!(body.len() as u64 <= BYTES_MAX, "it has more than {} MB", BYTES_MAX >> 20);
        str::from_utf8(body).context("it is not UTF-8")?.into()
    };
    Ok(text)
}

pub(crate) fn gzipped(body: &[u8]) -> std::io::Result<Vec<u8>> {
    if is_gzip(body) {
        return Ok(body.into());
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body)?;
    encoder.finish()
}

fn id_in(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Outer {
        #[serde(rename = "digitalSpecimenWrapper")]
        wrapper: Inner,
    }
    #[derive(Deserialize)]
    struct Inner {
        #[serde(rename = "ods:normalisedPhysicalSpecimenID")]
        id: String,
    }
    Some(serde_json::from_str::<Outer>(&text(body).ok()?).ok()?.wrapper.id)
}

/// Every arrival is an item of its own, even of the same bytes: a resend may be meant.
pub(crate) fn item(body: Vec<u8>, place: Option<&str>) -> NewItem {
    let id = id_in(&body).map(|id| plain(&shortened(&id, 150)));
    let label = plain(&shortened(id.as_deref().or(place).unwrap_or("unreadable"), 150));
    let mut item = NewItem::new(
        MACHINE,
        format!("{:x}-{:08x}/{label}", chrono::Utc::now().timestamp_micros(), fastrand::u32(..)),
    );
    item.group_key = id.map(|id| format!("id:{id}"));
    item.attachment = Some(body.into());
    item
}

/// A media object in an event.
#[derive(Clone, Copy)]
pub(crate) struct Mention {
    pub subject: Digest,
    pub version: Digest,
}
