//! Takes one private work through every call that a migration makes, and deletes it.

use std::time::{Duration, Instant};

use bytes::Bytes;
use chrono::Utc;
use futures_util::{StreamExt, stream};
use serde_json::{Map, json};
use sha2::{Digest, Sha256};
use stepwell::{StepError, StepResult, kit::digest::Algorithm};

use super::{
    DEFAULT_ADMIN_SET, Hyrax, RESTRICTED, Record, StoredFile, Visibility,
    files::Content,
    notes::Facts,
    read::{Access, Work, unreadable},
    refuse,
    upload::Upload,
    write::{as_fields, brief_embargo, metadata, new_work},
};

const TITLE: &str = "Stepwell trial";
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Where the trial's work goes.
pub(crate) struct Choices {
    /// A work type of the rules.
    pub model: Option<String>,
    pub admin_set: Option<String>,
    pub collection: Option<String>,
    /// For the site's search and background jobs.
    pub wait: Duration,
}

/// The stage at which the site differed.
pub(crate) struct Difference {
    pub stage: &'static str,
    pub error: StepError,
    /// What the trial could not take away again.
    pub left: Option<String>,
}

struct Trial<'a> {
    hyrax: &'a Hyrax,
    wait: Duration,
    record: Record,
    required: &'a [String],
    content: Bytes,
    upload: Option<String>,
    may_be_created: bool,
    id: Option<String>,
    file_set: String,
}

fn none_of(differences: Vec<String>) -> StepResult<()> {
    if differences.is_empty() { Ok(()) } else { Err(StepError::permanent(differences.join("; "))) }
}

/// A text file of just over one chunk.
fn sample(chunk_bytes: usize) -> (StoredFile, Bytes) {
    let lines = (0..).flat_map(|number| format!("{TITLE}, line {number}\n").into_bytes());
    let content: Bytes = lines.take(chunk_bytes + 1000).collect();
    let file = StoredFile {
        name: "stepwell-trial.txt".into(),
        size: content.len() as u64,
        checksums: [(Algorithm::Sha256, hex::encode(Sha256::digest(&content)))].into(),
    };
    (file, content)
}

impl Hyrax {
    /// Tells `passed` each stage, with what there is to say of it.
    pub async fn trial(
        &self,
        choices: Choices,
        mut passed: impl FnMut(&'static str, String),
    ) -> Result<(), Difference> {
        let mut trial = Trial::new(self, choices).await.map_err(|error| Difference {
            stage: "map",
            error,
            left: None,
        })?;
        let mut stage = "";
        let stages = async {
            macro_rules! stage {
                ($name:literal, $method:ident) => {
                    stage = $name;
                    passed(stage, trial.$method().await?);
                };
            }
            stage!("sign in", sign_in);
            stage!("read the form", read_form);
            stage!("upload", upload);
            stage!("create", create);
            stage!("find", find);
            stage!("read back", read_back);
            stage!("download", download);
            stage!("update", update);
            stage!("embargo", embargo);
            stage!("close", close);
            stage!("delete", delete);
            Ok(())
        };
        match stages.await {
            Ok(()) => Ok(()),
            Err(error) => Err(Difference { stage, error, left: trial.clear_up().await }),
        }
    }
}

impl<'a> Trial<'a> {
    async fn new(hyrax: &'a Hyrax, choices: Choices) -> StepResult<Self> {
        let chunk_bytes = hyrax.chunk_bytes();
        let (file, content) = tokio::task::spawn_blocking(move || sample(chunk_bytes)).await?;
        let model = choices.model.unwrap_or_default();
        let required = hyrax.mapping.required(&model);
        let (mut record, defects, _) = hyrax.mapping.apply(Record {
            pid: format!("stepwell-trial-{:x}", fastrand::u64(..)),
            model: model.clone(),
            attributes: Map::new(),
            admin_set_id: choices.admin_set.unwrap_or(DEFAULT_ADMIN_SET.into()),
            collection_ids: choices.collection.into_iter().collect(),
            visibility: Visibility::plain(RESTRICTED),
            members: Vec::new(),
            files: vec![file],
        });
        refuse(defects)?;
        record.attributes.insert("title".into(), json!([TITLE]));
        Ok(Self {
            hyrax,
            wait: choices.wait,
            record,
            required,
            content,
            upload: None,
            may_be_created: false,
            id: None,
            file_set: String::new(),
        })
    }

    /// `look` finds nothing until the site has caught up.
    async fn awaited<T>(
        &self,
        lacking: String,
        look: impl AsyncFn() -> StepResult<Option<T>>,
    ) -> StepResult<T> {
        let start = Instant::now();
        loop {
            match look().await? {
                Some(found) => return Ok(found),
                None if start.elapsed() < self.wait => tokio::time::sleep(LOOK_EVERY).await,
                None => {
                    let waited = self.wait.as_secs();
                    return Err(StepError::permanent(format!(
                        "after {waited} s, {lacking}; if the site is only slow, raise --wait"
                    )));
                }
            }
        }
    }

    async fn work(&self) -> StepResult<Work> {
        let id = self.id.as_deref().unwrap_or_default();
        let lacking = format!("{} is not found", self.hyrax.url_of(&self.record.model, &[id]));
        self.awaited(lacking, async || self.hyrax.work(&self.record.model, id).await).await
    }

    /// What a step would have noted by now.
    fn facts(&self) -> Facts {
        Facts {
            fields: self.record.attributes.keys().cloned().collect(),
            collections: self.record.collection_ids.clone(),
            ..Facts::default()
        }
    }

    async fn access(&self, work: &Work) -> StepResult<Access> {
        let access = self.hyrax.access(work).await?;
        access.ok_or_else(|| StepError::permanent(unreadable("visibility")))
    }

    /// The work has the record's description and visibility, and a visitor can reach none of it.
    async fn check(&self) -> StepResult<()> {
        let work = self.work().await?;
        let mut differences = self.hyrax.of_description(&self.record, &self.facts(), &work).await?;
        let found = self.access(&work).await?.visibility;
        let wanted = &self.record.visibility.visibility;
        if found != *wanted {
            differences.push(format!("its visibility is {found}, not {wanted}"));
        }
        if self.hyrax.is_open(&work).await? {
            differences.push("the public can see it".into());
        }
        none_of(differences)
    }

    async fn sign_in(&self) -> StepResult<String> {
        self.hyrax.site.session(None).await?;
        Ok(self.hyrax.site.url.to_string())
    }

    async fn read_form(&mut self) -> StepResult<String> {
        let form = self.hyrax.deposit_form(&self.record.model).await?;
        for field in self.required {
            let value = form.first_choice(field).unwrap_or(TITLE);
            self.record.attributes.entry(field).or_insert(json!([value]));
        }
        self.hyrax.refuse_lacking(&self.record).await?;
        Ok(self.record.model.clone())
    }

    async fn upload(&mut self) -> StepResult<String> {
        let content = &self.content;
        let open = |bytes| {
            let chunks = content.chunks(bytes).map(|chunk| Ok(content.slice_ref(chunk)));
            stream::iter(chunks.collect::<Vec<_>>()).boxed()
        };
        let upload = Upload { file: &self.record.files[0], open: &open, context: None };
        self.upload = Some(self.hyrax.send_file(upload).await?);
        let how = if self.hyrax.takes_chunks() {
            "in 2 chunks"
        } else {
            "in one request, since the site takes no chunks"
        };
        Ok(format!("{} kB {how}", content.len() >> 10))
    }

    async fn create(&mut self) -> StepResult<String> {
        let work_type = &self.record.model;
        let fields = new_work(&self.record, &*self.hyrax.deposit_form(work_type).await?);
        let created = self.hyrax.post(work_type, fields, Vec::from_iter(self.upload.clone())).await;
        self.may_be_created =
            created.as_ref().err().is_none_or(|failure| failure.may_have_happened);
        Ok(self.id.insert(created?).clone())
    }

    async fn found(&self) -> StepResult<Option<String>> {
        let mut found = self.hyrax.find(&self.record.model, &self.record.pid).await?;
        Ok(found.pop().map(|(work, _)| work.id))
    }

    async fn find(&self) -> StepResult<String> {
        let word = self.hyrax.mapping.marker_word(&self.record.pid);
        let lacking = format!(
            "no search finds its identifier {word}. The site's search for all fields must cover \
             `identifier`, or [hyrax] solr_url must be set"
        );
        self.awaited(lacking, async || self.found().await).await?;
        Ok("by its identifier".into())
    }

    async fn read_back(&self) -> StepResult<String> {
        self.check().await?;
        Ok("as it was sent, and hidden from visitors".into())
    }

    async fn download(&mut self) -> StepResult<String> {
        let member = async || {
            let members = self.hyrax.members(&self.work().await?).await?;
            Ok(members.ok_or_else(|| StepError::permanent(unreadable("files")))?.pop())
        };
        let id = self.awaited("the work has no file set".into(), member).await?;
        let work = self.work().await?;
        let content = async || {
            let is_listed = self.hyrax.file_set_labels(&work, &id).await?.is_some();
            let cause = match self.hyrax.content(&id, &self.record.files).await? {
                Content::Of(_) => return Ok(is_listed.then_some(())),
                Content::None => return Ok(None),
                Content::Denied => {
                    "is refused to this user, who must be able to download originals"
                }
                Content::Other => "gives other bytes than were uploaded",
            };
            Err(StepError::permanent(format!("GET /downloads/{id} {cause}")))
        };
        self.awaited(format!("the file set {id} has no file"), content).await?;
        none_of(self.hyrax.open_downloads(std::slice::from_ref(&id)).await?)?;
        self.file_set = id;
        Ok("with the right checksum, and refused to visitors".into())
    }

    async fn update(&mut self) -> StepResult<String> {
        let work = self.work().await?;
        self.record.attributes.insert("title".into(), json!([format!("{TITLE}, updated")]));
        let form = self.hyrax.deposit_form(&work.work_type).await?;
        let fields = metadata(&self.record, &form, &self.facts(), &work.json);
        self.hyrax.patch(&work, fields, Vec::new()).await?;
        self.check().await?;
        Ok("its title".into())
    }

    async fn embargo(&mut self) -> StepResult<String> {
        self.record.visibility = brief_embargo(Utc::now().date_naive(), &self.record.visibility);
        let fields = as_fields(&self.record.visibility);
        self.hyrax.patch(&self.work().await?, fields, Vec::new()).await?;
        self.check().await?;
        Ok("one that would open nothing".into())
    }

    async fn close(&mut self) -> StepResult<String> {
        let work = self.work().await?;
        self.record.visibility = Visibility::plain(RESTRICTED);
        let today = Utc::now().date_naive();
        self.hyrax.end_embargoes(&work, &[], &self.record.visibility, today).await?;
        self.hyrax.send_visibility(&work, &self.record.visibility).await?;
        self.check().await?;
        none_of(self.hyrax.open_downloads(std::slice::from_ref(&self.file_set)).await?)?;
        Ok("restricted, with no embargo".into())
    }

    async fn delete(&mut self) -> StepResult<String> {
        let id = self.id.clone().unwrap_or_default();
        let work_type = &self.record.model;
        self.hyrax.delete_work(work_type, &id).await?;
        let gone = async || Ok(self.hyrax.work(work_type, &id).await?.is_none().then_some(()));
        self.awaited(format!("the site still shows {id}"), gone).await?;
        Ok(id)
    }

    /// Says what may be left.
    async fn clear_up(&self) -> Option<String> {
        if !self.may_be_created {
            self.hyrax.drop_upload(self.upload.as_ref()?).await;
            return None;
        }
        let work_type = &self.record.model;
        let id = match &self.id {
            Some(id) => Some(id.clone()),
            None => self.found().await.unwrap_or_default(),
        };
        let Some(id) = id else {
            return Some(format!("A private work with the title \"{TITLE}\" may have been made"));
        };
        let is_deleted = self.hyrax.delete_work(work_type, &id).await.is_ok();
        let url = self.hyrax.url_of(work_type, &[&id]);
        (!is_deleted).then(|| format!("The private work {url} is still there"))
    }
}
