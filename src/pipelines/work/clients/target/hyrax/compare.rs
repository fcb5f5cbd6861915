//! Every way in which a work in Hyrax is not what was sent.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde_json::Value;
use stepwell::StepResult;

use super::{
    DEFAULT_ADMIN_SET, Hyrax, RESTRICTED, Record, Visibility,
    files::Content,
    mapping::NESTED,
    marker::Marker,
    notes::{Facts, Notes},
    read::{Work, unreadable},
    site::Download,
    texts,
};

/// Hyrax keeps no order among a field's values, and may change their line ends.
pub(super) fn as_set(value: &Value) -> BTreeSet<String> {
    texts(value).into_iter().map(|text| text.replace("\r\n", "\n")).collect()
}

fn quoted<'a>(values: impl Iterator<Item = &'a String>) -> Option<String> {
    values
        .map(|value| format!("\"{value:.80}\""))
        .take(5)
        .reduce(|all, one| format!("{all}, {one}"))
}

fn set_differences(
    what: &str,
    sent: &BTreeSet<String>,
    found: &BTreeSet<String>,
) -> impl Iterator<Item = String> {
    let lacking = quoted(sent.difference(found)).map(|values| format!("{what} lacks {values}"));
    lacking
        .into_iter()
        .chain(quoted(found.difference(sent)).map(|values| format!("{what} also has {values}")))
}

impl Hyrax {
    pub(super) async fn compare(
        &self,
        record: &Record,
        notes: &mut Notes<'_>,
        children: &[(String, String)],
    ) -> StepResult<Vec<String>> {
        let id = notes.entry.repository_id.clone().unwrap_or_default();
        let Some(work) = self.work(notes.work_type.as_ref().unwrap_or(&record.model), &id).await?
        else {
            return Ok(vec![format!("Hyrax does not show its work {id}")]);
        };
        notes.unseen_since = None;
        let of_description = self.of_description(record, notes, &work).await?;
        let (of_members, file_sets) = self.of_members(record, notes, &work, children).await?;
        let of_visibility =
            self.of_visibility(&record.visibility, notes, &work, &file_sets).await?;
        Ok([of_visibility, of_description, of_members].concat())
    }

    /// In its fields, its admin set and its collections.
    pub(super) async fn of_description(
        &self,
        record: &Record,
        notes: &Facts,
        work: &Work,
    ) -> StepResult<Vec<String>> {
        let mut differences = self.of_fields(record, notes, work);
        match self.collections(work).await? {
            // Staff may have added it to others.
            Some(found) => {
                let found = found.into_iter().filter(|id| notes.collections.contains(id)).collect();
                differences.extend(set_differences(
                    "its list of collections",
                    &record.collection_ids.iter().cloned().collect(),
                    &found,
                ));
            }
            None if notes.collections.is_empty() => {}
            None => differences.push(unreadable("collections")),
        }
        Ok(differences)
    }

    fn of_fields(&self, record: &Record, notes: &Facts, work: &Work) -> Vec<String> {
        let record = match notes.marker.as_deref().and_then(Marker::parse) {
            Some(marker) => marker.stamp(record.clone()),
            None => record.clone(),
        };
        let mut differences = Vec::new();
        for field in notes.fields.iter().filter(|field| !self.mapping.unchecked.contains(field)) {
            let name = field.strip_suffix(NESTED).unwrap_or(field);
            let sent = record.attributes.get(field).map(as_set).unwrap_or_default();
            match work.json.get(name) {
                None if !sent.is_empty() => differences.push(format!(
                    "Hyrax dropped `{field}`, which it has no field for; \
                        map it under [hyrax.fields]"
                )),
                None => {}
                Some(found) => {
                    differences.extend(set_differences(&format!("`{name}`"), &sent, &as_set(found)))
                }
            }
        }
        let admin_set = work.json.get("admin_set_id").and_then(|id| texts(id).pop());
        if let Some(found) = admin_set.filter(|id| *id != record.admin_set_id)
            && record.admin_set_id != DEFAULT_ADMIN_SET
        {
            differences
                .push(format!("it is in the admin set {found}, not {}", record.admin_set_id));
        }
        differences
    }

    /// Also returns the file sets that hold its files.
    async fn of_members(
        &self,
        record: &Record,
        notes: &mut Notes<'_>,
        work: &Work,
        children: &[(String, String)],
    ) -> StepResult<(Vec<String>, Vec<String>)> {
        let Some(members) = self.members(work).await? else {
            let has_none = notes.files.is_empty() && notes.children.is_empty();
            return Ok((
                if has_none { Vec::new() } else { vec![unreadable("files and members")] },
                Vec::new(),
            ));
        };
        let mut differences = Vec::new();
        let linked: Vec<&String> =
            members.iter().filter(|id| notes.children.binary_search(id).is_ok()).collect();
        let present: BTreeSet<&String> = linked.iter().copied().collect();
        differences.extend(
            quoted(children.iter().filter(|(_, id)| !present.contains(id)).map(|(pid, _)| pid))
                .map(|pids| format!("its members lack {pids}")),
        );
        if differences.is_empty() && !linked.iter().copied().eq(children.iter().map(|(_, id)| id)) {
            differences.push(
                "its members are in another order, or one is there that should not be".into(),
            );
        }

        let mut file_sets = self.file_sets(work, &members, notes, &[]).await?;
        let all = file_sets.iter().map(|set| set.id.clone()).collect();
        let mut arrived = Vec::new();
        for file in &record.files {
            let name = &file.name;
            let sent = notes.sent(file).clone();
            let right = file_sets
                .iter()
                .position(|set| matches!(&set.content, Content::Of(found) if sent.is(found)));
            arrived.extend(right.map(|_| name));
            let named = right
                .or(file_sets.iter().position(|set| set.name == *name))
                .map(|place| file_sets.remove(place));
            differences.extend(match named.map(|set| set.content) {
                _ if right.is_some() => None,
                None => Some(format!("{name} is not attached")),
                Some(Content::None) => {
                    Some(format!("{name} is attached, but cannot be downloaded"))
                }
                Some(Content::Denied) => Some(format!(
                    "{name} is attached, but this user may not download it; it may await review"
                )),
                Some(_) => Some(format!("{name} has another checksum in Hyrax than in the bag")),
            });
        }
        for set in file_sets {
            if matches!(set.content, Content::Of(_)) && arrived.contains(&&set.name) {
                self.delete_file_set(&set.id).await?;
                for sent in &mut notes.files {
                    drop(sent.file_set.take_if(|id| *id == set.id));
                }
            } else {
                differences.push(format!(
                    "its file set {} is a second or earlier copy of {}",
                    set.id, set.name
                ));
            }
        }
        Ok((differences, all))
    }

    pub(super) async fn is_open(&self, work: &Work) -> StepResult<bool> {
        let seen = self.site.get_as_stranger(&self.json_url(work)).await?;
        if seen.is_denied() || seen.is_absent() {
            return Ok(false);
        }
        Ok(seen.success("answer a visitor").map(|_| true)?)
    }

    /// An error is no refusal by itself. But Oregon Digital refuses a download with a picture that
    /// it lacks, and so with a 500.
    async fn is_closed_file_set(&self, id: &str) -> StepResult<bool> {
        let url = self.site.at(&["concern", "file_sets", &format!("{id}.json")]);
        Ok(self.site.get_as_stranger(&url).await?.is_denied())
    }

    pub(super) async fn open_downloads(&self, file_sets: &[String]) -> StepResult<Vec<String>> {
        let mut open = Vec::new();
        for id in file_sets {
            let url = self.site.at(&["downloads", id]);
            let ignore = async |_| Ok(());
            match self.site.download_as(None, &url, &ignore).await {
                Ok(Download::Missing | Download::Denied) => {}
                Ok(Download::Read(())) => {
                    open.push(format!("the public can download its file set {id}, and should not"))
                }
                Err(_) if self.is_closed_file_set(id).await? => {}
                Err(error) => return Err(error),
            }
        }
        Ok(open)
    }

    /// Only a work that is too open gets its visibility again. One that is too closed may be so on
    /// purpose.
    async fn of_visibility(
        &self,
        wanted: &Visibility,
        notes: &mut Notes<'_>,
        work: &Work,
        file_sets: &[String],
    ) -> StepResult<Vec<String>> {
        // Once its date has come anywhere, the site may or may not have lifted an embargo.
        let today = (notes.entry.now + TimeDelta::hours(14)).date_naive();
        let lifted = wanted
            .embargo
            .as_ref()
            .filter(|embargo| embargo.embargo_release_date <= today)
            .map(|embargo| Visibility::plain(&embargo.visibility_after_embargo));
        let mut too_open = Vec::new();
        let mut others = Vec::new();
        let is_public = self.is_open(work).await?;
        if !wanted.is_public() && !lifted.as_ref().is_some_and(Visibility::is_public) {
            if is_public {
                too_open.push("the public can see it, and should not".into());
            }
            too_open.extend(self.open_downloads(file_sets).await?);
        } else if !is_public && wanted.is_public() {
            others.push("the public cannot see it; it may await review in Hyrax".into());
        }
        let found = self.access(work).await?;
        if found.is_none() && !wanted.is_public() {
            others.push(unreadable("visibility"));
        }
        if let Some(found) = found {
            if found.visibility != wanted.visibility
                && lifted.is_none_or(|lifted| lifted.visibility != found.visibility)
            {
                let difference =
                    format!("its visibility is {}, not {}", found.visibility, wanted.visibility);
                match wanted.is_public() || found.visibility == RESTRICTED {
                    true => {
                        others.push(difference + "; open it in Hyrax, or set env.closed to true")
                    }
                    false => too_open.push(difference),
                }
            }
            if let Some((sent, (date, after))) = wanted.embargo.as_ref().zip(found.embargo) {
                let until = sent.embargo_release_date;
                let then = &sent.visibility_after_embargo;
                let after = after.unwrap_or(then.clone());
                let is_stricter = date >= until && (after == *then || after == RESTRICTED);
                if date != until || after != *then {
                    let list = if is_stricter { &mut others } else { &mut too_open };
                    list.push(format!(
                        "its embargo makes it {after} on {date}, not {then} on {until}"
                    ));
                }
            }
        }
        if let Some(last) = too_open.last_mut() {
            *last += "; to close it, reset the work to `persist`";
            self.note_narrowing(notes, work, wanted, &[]).await?;
            notes.visibility = None;
            notes.may_be_public = true;
        }
        Ok([too_open, others].concat())
    }
}
