//! One request to submit, from the command line, the console or the API.

use std::ffi::OsString;

use anyhow::Result;

use crate::engine::{
    intake::{Intake, Receipt, Typed, given::File, rows::Rows},
    machine::owner_of,
    mistake::Mistake,
    site::Site,
    store::{NewItem, Store},
};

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
    /// `store` is awaited only once the request is known to be sound, since that may create a
    /// database.
    pub async fn submit(
        self,
        site: &Site,
        store: impl Future<Output = Result<&Store>>,
        keeps_ids: bool,
    ) -> Result<Receipt> {
        let intake = |defaults, typed| async move {
            Ok(Intake::new(store.await?.clone(), defaults, typed, keeps_ids))
        };
        self.feed(site, intake).await
    }

    /// How many known items it would start over. It changes nothing. A pipeline's own reader is not
    /// asked, since that may do more than submit.
    pub async fn restarts(self, site: &Site, store: &Store) -> Result<u64> {
        if site.registry().readers.contains_key(&self.defaults.machine) {
            return Ok(0);
        }
        let intake = |defaults, typed| async move {
            Ok(Intake::new(store.clone(), defaults, typed, false).previewing())
        };
        Ok(self.feed(site, intake).await?.restarted)
    }

    async fn feed<Made: Future<Output = Result<Intake>>>(
        self,
        site: &Site,
        intake: impl FnOnce(NewItem, Typed) -> Made,
    ) -> Result<Receipt> {
        let Self { defaults, inputs, items, file, key_column, typed } = self;
        let machine = site.machine(&defaults.machine)?.name.clone();
        let owner = owner_of(&machine);
        if owner != machine {
            return Err(
                Mistake::new(format!("`{machine}` is a branch; submit to `{owner}`")).into()
            );
        }
        let reader = site.registry().readers.get(&machine);
        if reader.is_some() && (defaults.env.is_some() || file.is_some() || !items.is_empty()) {
            let advice = "give it inputs alone, with no env and no file of rows";
            return Err(Mistake::new(format!(
                "`{machine}` makes each item's env from its input; {advice}"
            ))
            .into());
        }
        let named = machine.clone();
        let env = defaults.env.clone();
        let open = move || {
            file.map(|file| Rows::open(file, &named, &key_column, env.as_deref())).transpose()
        };
        let rows = tokio::task::spawn_blocking(open).await??;
        let intake = intake(defaults, typed).await?;
        match reader {
            Some(read) => read(inputs, intake.clone()).await?,
            None => {
                for input in inputs {
                    match input.into_string() {
                        Ok(key) => intake.add(NewItem::new(&machine, key)).await?,
                        Err(input) => intake
                            .problem(format!("{input:?} cannot be a key: it is not UTF-8 text")),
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
