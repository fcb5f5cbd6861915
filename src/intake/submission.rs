//! One request to submit, from the command line, the console or the API.

use std::{ffi::OsString, io::Read};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::value::RawValue;

use super::{Intake, Receipt, Typed, rows::Rows};
use crate::{Mistake, NewItem, Site, Store, kit::text::Encoding};

/// CSV or JSON Lines.
pub(crate) struct File {
    /// For messages.
    pub name: String,
    pub bytes: Box<dyn Read + Send>,
    pub encoding: Encoding,
}

pub(crate) struct Submission {
    /// The machine, and what each item gets unless it says otherwise.
    pub defaults: NewItem,
    /// Keys, or whatever the machine's pipeline reads.
    pub inputs: Vec<OsString>,
    pub items: Vec<NewItem>,
    pub file: Option<File>,
    pub key_column: String,
    pub typed: Typed,
}

impl Submission {
    /// `store` is awaited only once the request is known to be sound, since that may create a database.
    pub async fn submit(
        self,
        site: &Site,
        store: impl Future<Output = Result<&Store>>,
        keeps_ids: bool,
    ) -> Result<Receipt> {
        let Self { defaults, inputs, items, file, key_column, typed } = self;
        let machine = site.machine(&defaults.machine)?.name.clone();
        let reader = site.registry().readers.get(&machine);
        if reader.is_some() && (defaults.env.is_some() || file.is_some() || !items.is_empty()) {
            let advice = "give it inputs alone, with no env and no file of rows";
            return Err(Mistake::new(format!("`{machine}` makes each item's env from its input; {advice}")).into());
        }
        let (named, env) = (machine.clone(), defaults.env.clone());
        let open = move || file.map(|file| Rows::open(file, &named, &key_column, env.as_deref())).transpose();
        let rows = tokio::task::spawn_blocking(open).await??;
        let intake = Intake::new(store.await?.clone(), defaults, typed, keeps_ids);
        match reader {
            Some(read) => read(inputs, intake.clone()).await?,
            None => {
                for input in inputs {
                    match input.into_string() {
                        Ok(key) => intake.add(NewItem::new(&machine, key)).await?,
                        Err(input) => intake.problem(format!("{input:?} cannot be a key: it is not UTF-8 text")),
                    }
                }
            }
        }
        for item in items {
            intake.add(item).await?;
        }
        if let Some(rows) = rows {
            rows.submit(&intake).await?;
        }
        intake.finish().await
    }
}

pub(crate) fn json_object(text: &str) -> Result<Box<RawValue>, String> {
    let advice = r#"write a JSON object, such as '{"path": "/in/17"}'"#;
    match serde_json::from_str::<Box<RawValue>>(text) {
        Ok(object) if object.get().starts_with('{') => Ok(object),
        Ok(_) => Err(advice.into()),
        Err(error) => Err(format!("{error}; {advice}")),
    }
}

pub(crate) fn time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    text.parse()
        .map_err(|_| "write a date, a time and a zone, such as 2027-01-31T22:00:00Z or 2027-01-31T23:00:00+01:00")
}
