//! The public side's two languages.

use chrono::{Datelike, NaiveDate};

use crate::pipelines::dossier::{formats::inventory::Judgement, tables::public::Entry};

const MONTHS: [[&str; 2]; 12] = [
    ["januari", "January"],
    ["februari", "February"],
    ["maart", "March"],
    ["april", "April"],
    ["mei", "May"],
    ["juni", "June"],
    ["juli", "July"],
    ["augustus", "August"],
    ["september", "September"],
    ["oktober", "October"],
    ["november", "November"],
    ["december", "December"],
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Dutch,
    English,
}

impl Language {
    /// With the rest of the path.
    pub fn of_path(path: &str) -> (Self, &str) {
        match path.strip_prefix("en/").or((path == "en").then_some("")) {
            Some(rest) => (Self::English, rest),
            None => (Self::Dutch, path),
        }
    }

    pub fn say<T>(self, dutch: T, english: T) -> T {
        if self == Self::Dutch { dutch } else { english }
    }

    pub fn code(self) -> &'static str {
        self.say("nl", "en")
    }

    pub fn folder(self) -> &'static str {
        self.say("", "en/")
    }

    pub fn other(self) -> Self {
        self.say(Self::English, Self::Dutch)
    }

    pub fn date(self, date: NaiveDate) -> String {
        let [dutch, english] = MONTHS[date.month0() as usize];
        format!("{} {} {}", date.day(), self.say(dutch, english), date.year())
    }

    pub fn judgement(self, judgement: Judgement) -> &'static str {
        let english = match judgement {
            Judgement::Public => "public",
            Judgement::PartialPublic => "partly public",
            Judgement::AlreadyPublic => "already public",
            Judgement::NotPublic => "not public",
        };
        self.say(judgement.name(), english)
    }

    pub fn kind(self, kind: &str) -> &str {
        match kind {
            "decision" => self.say("besluit", "decision letter"),
            "attachment" => self.say("bijlage", "attachment"),
            "doc" => self.say("tekstdocument", "text document"),
            "email" => "e-mail",
            "presentation" => self.say("presentatie", "presentation"),
            "image" => self.say("afbeelding", "picture"),
            "note" => self.say("notitie", "note"),
            "multiple" => self.say("meerdere", "several"),
            "unknown" => self.say("onbekend", "unknown"),
            other => other,
        }
    }

    /// Why a document has no file, if its judgement does not say so.
    pub fn absence(self, entry: &Entry) -> Option<&'static str> {
        let is_due =
            matches!(entry.judgement(), None | Some(Judgement::Public | Judgement::PartialPublic));
        Some(match entry.withdrawn_for.as_deref() {
            Some("data_in_document" | "data_in_file") => self.say(
                "ingetrokken: het bevatte gegevens die niet openbaar zijn",
                "withdrawn: it held data that is not public",
            ),
            Some("unreadable_document") => {
                self.say("ingetrokken: het was onleesbaar", "withdrawn: it was unreadable")
            }
            Some("incorrect_attachment") => self.say(
                "ingetrokken: het was het verkeerde bestand",
                "withdrawn: it was the wrong file",
            ),
            Some("suspended_document") => {
                self.say("ingetrokken: het is opgeschort", "withdrawn: it is suspended")
            }
            Some(_) => self.say("ingetrokken", "withdrawn"),
            None if entry.is_suspended => self.say("opgeschort", "suspended"),
            None if is_due && entry.content.is_none() => {
                self.say("nog niet beschikbaar", "not available yet")
            }
            None => return None,
        })
    }
}
