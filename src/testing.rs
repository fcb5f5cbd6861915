//! Runs your machines in your own tests, on a real Postgres that lasts as long as the test.
//!
//! ```
//! use stepwell::{App, Context, Item, NewItem, Next, StepResult, testing::TestSite};
//!
//! async fn weigh(_: Context, item: Item) -> StepResult {
//!     Ok(Next::outcome(if item.key.len() > 3 { "heavy" } else { "light" }))
//! }
//!
//! const MACHINE: &str = r#"
//!     name = "parcel"
//!     step = [
//!         { name = "weigh", action = "weigh", on = { light = "done", heavy = "approve" } },
//!         { name = "approve", approval = ["send"] },
//!     ]"#;
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let app = App::new().register(|registry| registry.machine(MACHINE).step("weigh", weigh));
//! let site = TestSite::start(&app).await?;
//! let parcel = site.run(NewItem::new("parcel", "anvil")).await?;
//! let parcel = site.decide(&parcel, "send").await?;
//! assert_eq!(site.states(&parcel).await?, ["weigh", "approve", "done"]);
//! # Ok(()) }
//! ```

use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::{
    App, NewItem, Settings, Store,
    engine::{
        sandbox::Sandbox,
        store::{self, Change, Filter, ItemRow},
    },
};

/// A site with an empty database of its own. It never uses a configured one, fires no
/// schedules, sends no alerts, skips the delays between retries, and runs steps whatever they need.
pub struct TestSite(Sandbox);

/// A sleep or deadline that is nearer is waited for.
const HORIZON: Duration = Duration::from_secs(60);

impl TestSite {
    /// With the machines that `app` registers, and default settings in an empty folder.
    pub async fn start(app: &App) -> Result<Self> {
        let folder = TempDir::new()?;
        Self::start_in(app, Settings::parse(&folder.path().join("stepwell.toml"), "", [])?, folder)
            .await
    }

    /// With these settings and their machine files, but not their database or data folder.
    pub async fn start_with(app: &App, settings: Settings) -> Result<Self> {
        Self::start_in(app, settings, TempDir::new()?).await
    }

    async fn start_in(app: &App, settings: Settings, folder: TempDir) -> Result<Self> {
        Ok(Self(Sandbox::start(settings, folder, |settings| app.site(settings)).await?))
    }

    /// The database, to prepare tables or to look at other items.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Submits `item`, works until everything rests, and returns its row.
    pub async fn run(&self, item: NewItem) -> Result<ItemRow> {
        self.store().submit(std::slice::from_ref(&item)).await?;
        self.work_on(&item.machine, &item.key).await
    }

    /// Answers an approval, and works on.
    pub async fn decide(&self, item: &ItemRow, outcome: &str) -> Result<ItemRow> {
        self.store().decide(&item.machine, &item.key, outcome).await?;
        self.work_on(&item.machine, &item.key).await
    }

    /// Runs the machine again from `state`. That shows whether the steps are safe to repeat.
    pub async fn reset(&self, item: &ItemRow, state: &str) -> Result<ItemRow> {
        self.store()
            .change(&Filter::item(&item.machine, &item.key), &Change::Reset(state.into()))
            .await?;
        self.work_on(&item.machine, &item.key).await
    }

    /// Lets the item's sleep end or its deadline pass, and works on.
    pub async fn skip_ahead(&self, item: &ItemRow) -> Result<ItemRow> {
        store::timers_skip(self.store(), Some(item.id)).await?;
        self.work_on(&item.machine, &item.key).await
    }

    /// The states that the item has been in, in order.
    pub async fn states(&self, item: &ItemRow) -> Result<Vec<String>> {
        let history = self.store().history(item.id, i64::MAX).await?.into_iter();
        let entries = history.filter(|row| {
            row.event == "succeeded" || row.from_state.as_ref() != Some(&row.to_state)
        });
        Ok(entries.map(|row| row.to_state).collect())
    }

    async fn work_on(&self, machine: &str, key: &str) -> Result<ItemRow> {
        self.0.work(self.0.site.settings().worker.concurrency, HORIZON).await?;
        self.store().item(machine, key).await?.context("the item has been deleted")
    }
}
