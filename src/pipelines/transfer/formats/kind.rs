//! The eight types of transfer.

use serde::{Deserialize, Serialize};
use stepwell::Mistake;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub(crate) enum Kind {
    #[default]
    Standard,
    Zipfile,
    UnzippedBag,
    ZippedBag,
    Dspace,
    Maildir,
    Trim,
    Dataverse,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Standard,
        Self::Zipfile,
        Self::UnzippedBag,
        Self::ZippedBag,
        Self::Dspace,
        Self::Maildir,
        Self::Trim,
        Self::Dataverse,
    ];

    /// Its name, its watched directory, and what its approval calls it.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Standard => ["standard", "standardTransfer", "standard"],
            Self::Zipfile => ["zipfile", "zippedDirectory", "zipped"],
            Self::UnzippedBag => ["unzipped bag", "baggitDirectory", "bagit"],
            Self::ZippedBag => ["zipped bag", "baggitZippedDirectory", "zipped bagit"],
            Self::Dspace => ["dspace", "Dspace", "DSpace"],
            Self::Maildir => ["maildir", "maildir", "maildir"],
            Self::Trim => ["TRIM", "TRIM", "TRIM"],
            Self::Dataverse => ["dataverse", "dataverseTransfer", "Dataverse"],
        }
    }

    pub fn name(self) -> &'static str {
        self.words()[0]
    }

    pub fn watched_directory(self) -> &'static str {
        self.words()[1]
    }

    pub fn label(self) -> &'static str {
        self.words()[2]
    }

    pub fn is_bag(self) -> bool {
        matches!(self, Self::UnzippedBag | Self::ZippedBag)
    }

    pub fn named(name: &str) -> Result<Self, Mistake> {
        let plain = name.trim().replace(['-', '_'], " ");
        let found = Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(&plain));
        found
            .or((plain == "disk image").then_some(Self::Standard))
            .ok_or_else(|| Mistake::unknown("transfer type", name, Self::ALL.map(Self::name)))
    }
}

impl From<Kind> for &str {
    fn from(kind: Kind) -> Self {
        kind.name()
    }
}

impl TryFrom<String> for Kind {
    type Error = Mistake;

    fn try_from(name: String) -> Result<Self, Mistake> {
        Self::named(&name)
    }
}
