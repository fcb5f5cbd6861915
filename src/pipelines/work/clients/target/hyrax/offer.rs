//! What the site has to offer a work: its type, fields, admin set and collections.
//!
//! Hyrax silently drops a list that is sent for a field of one value, and takes an admin set or a
//! collection that is not there either for a 500 or for granted. So it is asked first.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::{Map, Value};
use stepwell::StepResult;
use tokio::sync::Mutex;

use super::{
    DEFAULT_ADMIN_SET, Defect, Hyrax, Record, mapping::parameter_key, refuse, reply::Page, texts,
};

/// Oregon Digital's controller fails on a new work without it.
const COLLECTION_PICKER: &str = "member_of_collection_ids";

/// With so many, the form may have left some out.
const ADMIN_SETS_SHOWN_MAX: usize = 100;

/// The site's answers so far.
#[derive(Default)]
pub(super) struct Offer {
    forms: Mutex<HashMap<String, Arc<DepositForm>>>,
    has_collection: Mutex<HashMap<String, bool>>,
}

/// The page on which a person deposits a work of one type.
pub(super) struct DepositForm {
    /// The fields that take one value and no list.
    single: HashSet<String>,
    /// For each field that is picked from a list, the values to pick from.
    choices: HashMap<String, Vec<String>>,
}

impl DepositForm {
    fn read(page: &Page, work_type: &str) -> Self {
        let prefix = format!("{}[", parameter_key(work_type));
        let names = page.values("form [name]", "name");
        let fields = |ending: &'static str| -> HashSet<&str> {
            names
                .iter()
                .filter_map(|name| name.strip_prefix(&prefix)?.strip_suffix(ending))
                .collect()
        };
        let single = fields("]");
        let lists = fields("][]");
        let choices_of = |field: &&str| {
            let name = format!("[name^='{prefix}{field}]']");
            let mut values =
                page.values(&format!("select{name} option, [type=radio]{name}"), "value");
            values.retain(|value| !value.is_empty());
            (!values.is_empty()).then(|| (field.to_string(), values))
        };
        let mut choices: HashMap<_, _> = single.union(&lists).filter_map(choices_of).collect();
        choices.retain(|field, ids| field != "admin_set_id" || ids.len() < ADMIN_SETS_SHOWN_MAX);
        Self { single: single.difference(&lists).map(|&field| field.into()).collect(), choices }
    }

    pub fn first_choice(&self, field: &str) -> Option<&str> {
        Some(self.choices.get(field)?.first()?)
    }

    /// Also where the form has no list for the field.
    fn offers(&self, field: &str, value: &String) -> bool {
        self.choices.get(field).is_none_or(|choices| choices.contains(value))
    }

    /// Gives each field the shape in which a browser would send it.
    pub fn shape(&self, fields: &mut Map<String, Value>) {
        for (_, value) in fields.iter_mut().filter(|(field, _)| self.single.contains(*field)) {
            if let Some([only]) = value.as_array().map(Vec::as_slice) {
                *value = only.clone();
            }
        }
    }

    /// What a browser sends for a new work even when it is left empty.
    pub fn blanks(&self) -> Option<(String, Value)> {
        self.single.get(COLLECTION_PICKER).map(|field| (field.clone(), "".into()))
    }
}

impl Hyrax {
    pub(super) async fn deposit_form(&self, work_type: &str) -> StepResult<Arc<DepositForm>> {
        let mut forms = self.offer.forms.lock().await;
        if let Some(form) = forms.get(work_type) {
            return Ok(form.clone());
        }
        let mut reply = self.site.get(&self.url_of(work_type, &["new"])).await?;
        // Read-only mode leads there too. Asked for JSON, only that does.
        if reply.leads_home() {
            let for_json = self.site.get(&self.url_of(work_type, &["new.json"])).await?;
            reply = if for_json.is_denied() { for_json } else { reply };
        }
        let advice = if reply.is_denied() {
            "give the user the right to deposit in an admin set"
        } else {
            "name a type that the site has as work_type under [hyrax] or [hyrax.types], \
             and start the worker again"
        };
        let page = self.site.vital(reply, &format!("show its form for a {work_type}"), advice)?;
        let own_type = work_type.to_owned();
        let form = Arc::new(page.scrape(move |page| DepositForm::read(page, &own_type)).await?);
        forms.insert(work_type.into(), form.clone());
        Ok(form)
    }

    async fn has_collection(&self, id: &str) -> StepResult<bool> {
        let mut known = self.offer.has_collection.lock().await;
        if let Some(answer) = known.get(id) {
            return Ok(*answer);
        }
        let reply = self.site.get(&self.site.at(&["collections", id])).await?;
        let is_there = !reply.is_absent() && !reply.is_denied();
        // A collection may have an address of its own.
        if is_there && reply.status != 301 {
            reply.success(&format!("show the collection {id}"))?;
        }
        known.insert(id.into(), is_there);
        Ok(is_there)
    }

    /// What the record needs and the site lacks. The site is asked about each thing once.
    pub(super) async fn lacks(&self, record: &Record) -> StepResult<Vec<Defect>> {
        let form = self.deposit_form(&record.model).await?;
        let mut defects = Vec::new();
        let admin_set = &record.admin_set_id;
        if admin_set != DEFAULT_ADMIN_SET && !form.offers("admin_set_id", admin_set) {
            let cause =
                format!("Hyrax has no admin set {admin_set} in which this user may deposit");
            defects.push(Defect::new(cause, ""));
        }
        let embargo = record.visibility.embargo.iter();
        let later = embargo.map(|embargo| &embargo.visibility_after_embargo);
        for visibility in later.chain([&record.visibility.visibility]) {
            if !form.offers("visibility", visibility) {
                let cause = format!(
                    "this Hyrax has no visibility `{visibility}`; name one that it has under \
                     [hyrax.visibilities]"
                );
                defects.push(Defect::new(cause, ""));
            }
        }
        for field in &self.site.settings.listed {
            let values = record.attributes.get(field).map(texts).unwrap_or_default();
            let cause = format!("Hyrax's list for `{field}` lacks a value");
            let unlisted = values.iter().filter(|value| !form.offers(field, value));
            defects.extend(unlisted.map(|value| Defect::quoting(&cause, value)));
        }
        for id in &record.collection_ids {
            if !self.has_collection(id).await? {
                let cause = format!("Hyrax has no collection {id} that this user may see");
                defects.push(Defect::new(cause, ""));
            }
        }
        for (field, value) in &record.attributes {
            let count = value.as_array().map_or(1, Vec::len);
            if count > 1 && form.single.contains(field) {
                let cause = format!("`{field}` takes one value in Hyrax, and has several");
                defects.push(Defect::new(cause, count));
            }
        }
        Ok(defects)
    }

    /// Before it refuses a work it asks anew, since staff may have made what was missing.
    pub(super) async fn refuse_lacking(&self, record: &Record) -> StepResult<()> {
        if self.lacks(record).await?.is_empty() {
            return Ok(());
        }
        self.offer.forms.lock().await.remove(&record.model);
        self.offer.has_collection.lock().await.retain(|_, is_there| *is_there);
        refuse(self.lacks(record).await?)
    }
}
