//! Hyrax, through its own controllers, as a signed-in user would reach them.
//!
//! They take no id of ours and never deduplicate, so each request that makes something is noted
//! before it is sent, and whatever is in doubt is looked for before it is sent again.

mod close;
mod compare;
mod files;
mod identity;
mod mapping;
mod marker;
mod notes;
mod offer;
mod read;
mod refusal;
mod reply;
mod save;
mod search;
mod settings;
mod sign_in;
mod site;
mod staff;
mod trial;
mod upload;
mod write;

use std::sync::{Arc, atomic::AtomicBool};

use async_trait::async_trait;
use stepwell::{Context, Mistake, StepError, StepResult};
use tokio::sync::{Mutex, Semaphore};

use super::{Deposit, Persisted, Target};
use crate::pipelines::work::{
    formats::{
        crosswalk::texts,
        defect::{Defect, refuse},
        record::{Record, StoredFile},
        rules::model_key,
        visibility::{OPEN, RESTRICTED, Visibility},
    },
    tables::ledger::Entry,
};
pub(crate) use mapping::Mapping;
use notes::Notes;
use offer::Offer;
use refusal::Refusal;
use settings::Settings;
use site::Site;
pub(crate) use trial::{Choices, Difference};

/// Each holds a chunk or two in memory.
const UPLOADS_AT_ONCE: usize = 4;
/// Stands for whichever admin set is the site's default.
pub(crate) const DEFAULT_ADMIN_SET: &str = "admin_set/default";
const TRIAL_ADVICE: &str = "see the site's log, and check a mend with `stepwell works trial`";

pub(crate) struct Hyrax {
    site: Site,
    mapping: Arc<Mapping>,
    offer: Offer,
    uploading: Semaphore,
    /// Until it has shown that it does not.
    takes_chunks: AtomicBool,
    /// Held for each create until one has succeeded, since each that fails may leave a work in
    /// doubt.
    first_create: Mutex<Refusal>,
}

/// The target, if the settings ask for one, and the mapping, which has defaults without them.
pub(crate) fn of(all: &stepwell::Settings) -> Result<(Option<Hyrax>, Arc<Mapping>), Mistake> {
    let given: Option<Settings> = all.section_if_given("hyrax")?;
    let mapping = Arc::new(Mapping::new(given.as_ref().unwrap_or(&Settings::default()))?);
    let site = given.filter(|settings| settings.deposit).map(Site::new).transpose()?;
    Ok((
        site.map(|site| Hyrax {
            site,
            mapping: mapping.clone(),
            offer: Offer::default(),
            uploading: Semaphore::new(UPLOADS_AT_ONCE),
            takes_chunks: AtomicBool::new(true),
            first_create: Mutex::default(),
        }),
        mapping,
    ))
}

impl Hyrax {
    /// Makes the calls that change nothing.
    pub async fn probe(self: Arc<Self>) -> anyhow::Result<()> {
        let calls = async {
            self.site.session(None).await?;
            for work_type in self.mapping.work_types() {
                self.deposit_form(work_type).await?;
            }
            self.find(self.mapping.work_type(""), "no work has this pid").await
        };
        calls.await.map(drop).map_err(StepError::into_error)
    }
}

#[async_trait]
impl Target for Hyrax {
    /// Without the scheme, since a move to https is no other repository.
    fn name(&self) -> String {
        format!("Hyrax at {}", self.site.url[url::Position::BeforeHost..].trim_end_matches('/'))
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn adapt(&self, record: Record) -> Result<Record, Vec<Defect>> {
        let (record, mut defects, missing) = self.mapping.apply(record);
        defects.extend(missing);
        if defects.is_empty() { Ok(record) } else { Err(defects) }
    }

    async fn lacks(&self, record: &Record) -> StepResult<Vec<Defect>> {
        Hyrax::lacks(self, record).await
    }

    async fn upload(
        &self,
        context: &Context,
        deposit: &Arc<Deposit>,
        entry: &mut Entry,
    ) -> StepResult<()> {
        // Also for a work with no file, so that a wrong password pauses this step and no other.
        self.refuse_lacking(&deposit.record).await?;
        let mut notes = Notes::of(entry)?;
        let unsent: Vec<_> =
            deposit.record.files.iter().filter(|file| !notes.has_sent(file)).collect();
        self.uploads_of(context, deposit, &unsent, &mut notes).await.map(drop)
    }

    async fn persist(
        &self,
        context: &Context,
        deposit: &Arc<Deposit>,
        entry: &mut Entry,
    ) -> StepResult<Persisted> {
        self.save(context, deposit, &mut Notes::of(entry)?).await
    }

    async fn allow_anew(&self, context: &Context, entry: &mut Entry) -> StepResult<()> {
        let mut notes = Notes::of(entry)?;
        notes.forget_work();
        notes.save(context).await
    }

    async fn link(
        &self,
        context: &Context,
        entry: &mut Entry,
        members: &[(String, String)],
    ) -> StepResult<()> {
        self.order_members(
            context,
            &mut Notes::of(entry)?,
            &members.iter().map(|(_, id)| id.clone()).collect::<Vec<_>>(),
        )
        .await
    }

    async fn differences(
        &self,
        _: &Context,
        record: &Record,
        entry: &mut Entry,
        members: &[(String, String)],
    ) -> StepResult<Vec<String>> {
        let mut notes = Notes::of(entry)?;
        let differences = self.compare(record, &mut notes, members).await?;
        notes.keep().map(|()| differences)
    }

    async fn is_public(&self, _: &Context, entry: &Entry) -> StepResult<bool> {
        Ok(entry.notes["may_be_public"] == true)
    }

    async fn withdraw(&self, context: &Context, entry: &mut Entry) -> StepResult<()> {
        self.close(context, &mut Notes::of(entry)?).await
    }

    async fn remains(&self, entry: &mut Entry) -> StepResult<Vec<String>> {
        self.still_open(&mut Notes::of(entry)?).await
    }

    async fn adopt(&self, entry: &mut Entry, model: &str, id: &str) -> StepResult<()> {
        self.take_over(&mut Notes::of(entry)?, model, id).await
    }
}
