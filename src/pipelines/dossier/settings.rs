//! `[dossier]` and `[search]`

use std::{
    num::{NonZeroU16, NonZeroU32},
    time::Duration,
};

use serde::Deserialize;
use stepwell::kit::{archive::CodePage, encoding::Encoding};
use stepwell::{Secret, settings::Address};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub store: String,
    pub encoding: Encoding,
    pub archive_encoding: Option<CodePage>,
    pub languages: Vec<String>,
    #[serde(with = "humantime_serde")]
    pub page_timeout: Duration,
    pub memory_mb: NonZeroU32,
    pub ocr_pixels: NonZeroU16,
    pub thumbnails: bool,
    pub tika_url: Option<String>,
    pub public: bool,
    pub public_listen: Option<Address>,
    pub public_name: Option<String>,
    pub searches_per_minute: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            store: "dossier-files".into(),
            encoding: Encoding::default(),
            archive_encoding: None,
            languages: vec!["nld".into(), "eng".into()],
            page_timeout: Duration::from_secs(120),
            memory_mb: const { NonZeroU32::new(2048).unwrap() },
            // A4 at 300 dpi.
            ocr_pixels: const { NonZeroU16::new(3508).unwrap() },
            thumbnails: true,
            tika_url: None,
            public: false,
            public_listen: None,
            public_name: None,
            searches_per_minute: const { NonZeroU32::new(60).unwrap() },
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SearchSettings {
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub api_key: Option<Secret>,
    pub ca_file: Option<std::path::PathBuf>,
    pub prefix: Option<String>,
}
