//! Reads a work back. Its JSON often lacks members, collections and visibility; those then come
//! from Solr where that is granted, and otherwise from the pages that an editor sees.

use chrono::NaiveDate;
use serde_json::Value;
use stepwell::{StepError, StepResult};
use tokio::sync::OnceCell;
use url::Url;

use super::{Hyrax, reply::Reply, texts};

/// With so many, the page may have left some out.
const FILE_MANAGER_ROWS_MAX: usize = 1000;

pub(super) struct Work {
    pub id: String,
    pub work_type: String,
    pub json: Value,
    indexed: OnceCell<Option<Value>>,
    form: OnceCell<Option<Form>>,
}

impl Work {
    fn new(work_type: &str, id: &str, json: Value) -> Self {
        Self {
            id: id.into(),
            work_type: work_type.into(),
            json,
            indexed: OnceCell::new(),
            form: OnceCell::new(),
        }
    }

    /// Its edit page shows its visibility as a work's does.
    pub fn file_set(id: &str) -> Self {
        Self::new("FileSet", id, Value::Null)
    }
}

/// What the edit page shows.
struct Form {
    collections: Option<Vec<String>>,
    access: Option<Access>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Access {
    pub visibility: String,
    /// The release date, and the visibility after it where that is shown.
    pub embargo: Option<(NaiveDate, Option<String>)>,
}

fn date(text: &str) -> Option<NaiveDate> {
    text.get(..10)?.parse().ok()
}

pub(super) fn unreadable(what: &str) -> String {
    format!(
        "its {what} cannot be read from this Hyrax; set [hyrax] solr_url, or let the user edit the \
         work"
    )
}

impl Hyrax {
    pub(super) fn url_of(&self, work_type: &str, parts: &[&str]) -> Url {
        self.site.at(&[&["concern", &self.mapping.path_of(work_type)], parts].concat())
    }

    pub(super) fn json_url(&self, work: &Work) -> Url {
        self.url_of(&work.work_type, &[&format!("{}.json", work.id)])
    }

    /// `None` only where the site says that it has no such work, since it may then be made anew.
    pub(super) async fn work(&self, work_type: &str, id: &str) -> StepResult<Option<Work>> {
        let doing = format!("show the work {id}");
        let reply = self.site.get(&self.url_of(work_type, &[&format!("{id}.json")])).await?;
        if reply.is_absent() {
            return self.confirm_absence(work_type, id, reply).await.map(|()| None);
        }
        if let Some(to) = reply.location.as_ref().filter(|_| reply.leads_to("/concern/")) {
            return Err(StepError::permanent(format!(
                "Hyrax has {id} as another type than {work_type}, at {}; delete it, and retry",
                to.path()
            )));
        }
        let reply = reply.success(&doing)?;
        Ok(Some(Work::new(work_type, id, reply.json()?)))
    }

    /// Between ActiveFedora and Valkyrie, Hyrax has the page of each new work and not its JSON.
    async fn confirm_absence(&self, work_type: &str, id: &str, json: Reply) -> StepResult<()> {
        let page = self.site.get(&self.url_of(work_type, &[id])).await?;
        if page.is_absent() {
            return Ok(());
        }
        let doing = format!("show the work {id}");
        page.success(&doing)?;
        // The index may have got it only just now.
        let again = self.site.get(&self.url_of(work_type, &[&format!("{id}.json")])).await?;
        if !again.is_absent() {
            return Err(StepError::temporary(format!("Hyrax has only begun to {doing}")));
        }
        let advice = "it does show its page, as a site does that runs Valkyrie with Wings still \
            on. Stepwell cannot read works back from such a site";
        Err(json.mismatch(&doing, advice).into())
    }

    async fn indexed<'a>(&self, work: &'a Work) -> StepResult<Option<&'a Value>> {
        let read = async || {
            Ok::<_, StepError>(
                self.solr(&format!("id:{}", Value::from(&*work.id)))
                    .await?
                    .and_then(|mut found| found.pop()),
            )
        };
        Ok(work.indexed.get_or_try_init(read).await?.as_ref())
    }

    async fn form<'a>(&self, work: &'a Work) -> StepResult<Option<&'a Form>> {
        let read = async || {
            let Some(page) =
                self.site.get_if_shown(&self.url_of(&work.work_type, &[&work.id, "edit"])).await?
            else {
                return Ok(None);
            };
            let [collections, chosen, dates, after] = page
                .select([
                    ("[data-behavior=collection-relationships]", "data-members"),
                    (
                        "input[name$='[visibility]'][checked], \
                        input[type=hidden][name$='[visibility]']",
                        "value",
                    ),
                    ("input[name$='[embargo_release_date]']", "value"),
                    ("select[name$='[visibility_after_embargo]'] option[selected]", "value"),
                ])
                .await?;
            // The form has a date even where there is no embargo, but then another choice is made.
            let embargo = dates
                .first()
                .and_then(|text| date(text))
                .filter(|_| chosen.last().is_some_and(|chosen| chosen == "embargo"));
            let visibility = embargo.map(|_| "embargo".into()).or(chosen.last().cloned());
            Ok::<_, StepError>(Some(Form {
                collections: collections
                    .first()
                    .and_then(|list| serde_json::from_str(list).ok())
                    .as_ref()
                    .map(texts),
                access: visibility.map(|visibility| Access {
                    visibility,
                    embargo: embargo.map(|date| (date, after.first().cloned())),
                }),
            }))
        };
        Ok(work.form.get_or_try_init(read).await?.as_ref())
    }

    /// Its file sets and child works, in order.
    pub(super) async fn members(&self, work: &Work) -> StepResult<Option<Vec<String>>> {
        if let Some(ids) = work.json.get("member_ids") {
            return Ok(Some(texts(ids)));
        }
        // ActiveFedora keeps the order in a document of its own.
        if let Some(lists) = self.solr(&format!("proxy_in_ssi:{}", Value::from(&*work.id))).await? {
            return Ok(Some(
                lists.iter().flat_map(|list| texts(&list["ordered_targets_ssim"])).collect(),
            ));
        }
        let Some(page) = self
            .site
            .get_if_shown(&self.url_of(&work.work_type, &[&work.id, "file_manager"]))
            .await?
        else {
            return Ok(None);
        };
        let [ids] = page.select([("[data-reorder-id]", "data-reorder-id")]).await?;
        Ok(Some(ids).filter(|ids| ids.len() < FILE_MANAGER_ROWS_MAX))
    }

    pub(super) async fn collections(&self, work: &Work) -> StepResult<Option<Vec<String>>> {
        if let Some(ids) = work.json.get("member_of_collection_ids") {
            return Ok(Some(texts(ids)));
        }
        if let Some(document) = self.indexed(work).await? {
            return Ok(Some(texts(&document["member_of_collection_ids_ssim"])));
        }
        Ok(self.form(work).await?.and_then(|form| form.collections.clone()))
    }

    /// Unlike Valkyrie's index, it has an embargo that has run out and is not lifted.
    pub(super) async fn access_on_form(&self, work: &Work) -> StepResult<Option<Access>> {
        Ok(self.form(work).await?.and_then(|form| form.access.clone()))
    }

    pub(super) async fn access(&self, work: &Work) -> StepResult<Option<Access>> {
        let Some(document) = self.indexed(work).await? else {
            return self.access_on_form(work).await;
        };
        let text = |field: &str| texts(&document[field]).pop();
        let embargo = text("embargo_release_date_dtsi")
            .and_then(|text| date(&text))
            .map(|date| (date, text("visibility_after_embargo_ssim")));
        Ok(embargo
            .as_ref()
            .map(|_| "embargo".into())
            .or(text("visibility_ssi"))
            .map(|visibility| Access { visibility, embargo }))
    }
}
