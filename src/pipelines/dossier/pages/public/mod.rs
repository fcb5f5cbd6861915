//! The public side: published dossiers as pages, as JSON and as files. The server and the export
//! both get them from [`answer`].

mod address;
mod document;
mod dossier;
mod frame;
mod search;
mod server;
mod words;

use anyhow::Result;
use serde_json::Value;
use stepwell::Store;

use crate::pipelines::dossier::{
    operations::contents::Content,
    tables::{public::Entry, texts},
};
pub(crate) use address::{Address, Form};
pub(crate) use frame::Frame;
pub(crate) use server::routes;
pub(crate) use words::Language;

pub(crate) const PATH: &str = "/public/";

pub(crate) enum Answer {
    /// With their media type.
    Bytes(&'static str, Vec<u8>),
    File(Content),
}

impl Answer {
    fn page(html: String) -> Self {
        Self::Bytes("text/html; charset=utf-8", html.into())
    }

    fn json(value: Value) -> Self {
        Self::Bytes("application/json", value.to_string().into())
    }
}

/// One part of a long list.
struct Part {
    number: u32,
    size: u16,
}

impl Part {
    fn offset(&self) -> i64 {
        i64::from(self.number - 1) * i64::from(self.size)
    }

    /// One more than it shows, which tells whether a part follows.
    fn limit(&self) -> i64 {
        i64::from(self.size) + 1
    }

    /// Drops that row, and returns the links to the parts before and after. `None` for a part that
    /// does not exist.
    fn settle<Row>(
        &self,
        rows: &mut Vec<Row>,
        link: impl Fn(u32) -> String,
    ) -> Option<[Option<String>; 2]> {
        let has_more = rows.len() > self.size.into();
        rows.truncate(self.size.into());
        let back = (self.number > 1).then(|| link(self.number - 1));
        (self.number == 1 || !rows.is_empty())
            .then(|| [back, has_more.then(|| link(self.number + 1))])
    }
}

/// `None` for whatever does not exist or is not public, alike.
pub(crate) async fn answer(store: &Store, frame: &Frame<'_>) -> Result<Option<Answer>> {
    let content = async |number| {
        anyhow::Ok(Entry::find(store, number).await?.as_ref().and_then(Content::shown_by))
    };
    match &frame.here {
        Address::List(part, _) => dossier::list(store, frame, *part).await,
        Address::Dossier(key, part, _) => dossier::one(store, frame, key, *part).await,
        Address::Inventory(key) => dossier::inventory(store, key).await,
        Address::Document(number, part, _) => document::one(store, frame, number, *part).await,
        Address::File(number, _) => Ok(content(number).await?.map(Answer::File)),
        Address::Thumbnail(number, page) => {
            let Some(content) = content(number).await? else { return Ok(None) };
            let jpeg = texts::thumbnail(store, &content.id, *page).await?;
            Ok(jpeg.map(|jpeg| Answer::Bytes("image/jpeg", jpeg)))
        }
        Address::Style => Ok(Some(Answer::Bytes("text/css", include_bytes!("style.css").into()))),
        // Only a server has that.
        Address::Search(_) => Ok(None),
    }
}
