//! Which work in Hyrax a pid is. An update would overwrite the work and may open it, so a likeness
//! is not enough.

use stepwell::{Context, StepError, StepResult};

use super::{
    Deposit, Hyrax, Record,
    compare::as_set,
    files::Content,
    mapping::NESTED,
    marker::{self, Marker},
    notes::Notes,
    read::Work,
    texts,
};

enum Whose {
    Ours,
    AnotherSources,
    Unclear,
}

fn shares_a_title(record: &Record, work: &Work) -> bool {
    let titles = texts(&work.json["title"]);
    record
        .attributes
        .get("title")
        .map(texts)
        .unwrap_or_default()
        .iter()
        .any(|title| titles.contains(title))
}

impl Hyrax {
    /// It searches even for a work that was never sent, which a restored backup may have forgotten.
    pub(super) async fn locate(
        &self,
        context: &Context,
        notes: &mut Notes<'_>,
        work_type: &str,
        deposit: Option<&Deposit>,
    ) -> StepResult<Option<Work>> {
        let found = match &notes.entry.repository_id {
            Some(id) => self.deposited(notes, work_type, id).await?,
            None => self.recognise(context, notes, work_type, deposit).await?,
        };
        let Some(work) = found else { return Ok(None) };
        notes.is_narrowed |= notes.knows_no_work();
        notes.entry.repository_id = Some(work.id.clone());
        notes.create_sent_at = None;
        notes.work_type = Some(work_type.into());
        Ok(Some(work))
    }

    pub(super) async fn known(&self, notes: &Notes<'_>) -> StepResult<Option<Work>> {
        match notes.work_type.as_ref().zip(notes.entry.repository_id.as_ref()) {
            Some((work_type, id)) => self.deposited(notes, work_type, id).await,
            None => Ok(None),
        }
    }

    /// `None` only where the work is gone, and not where it is too new to be shown.
    async fn deposited(
        &self,
        notes: &Notes<'_>,
        work_type: &str,
        id: &str,
    ) -> StepResult<Option<Work>> {
        let work = self.work(work_type, id).await?;
        let is_new =
            notes.unseen_since.is_some_and(|time| notes.since(time) < self.site.settings.lag);
        if work.is_none() && is_new {
            return Err(StepError::temporary(format!("Hyrax does not show its new work {id} yet")));
        }
        Ok(work)
    }

    async fn recognise(
        &self,
        context: &Context,
        notes: &mut Notes<'_>,
        work_type: &str,
        deposit: Option<&Deposit>,
    ) -> StepResult<Option<Work>> {
        notes.namesakes.clear();
        notes.doubted.clear();
        let mut ours = Vec::new();
        for (work, found) in self.find(work_type, &notes.entry.pid).await? {
            match self.whose(context, notes, &work, &found, deposit).await? {
                Whose::Ours => ours.push(work),
                Whose::AnotherSources => notes.namesakes.push(work.id),
                Whose::Unclear => notes.doubted.push(work.id),
            }
        }
        if let [first, second, ..] = &ours[..] {
            return Err(StepError::permanent(format!(
                "Hyrax has two works with its marker {}: {} and {}; delete one there, and retry",
                self.mapping.marker_word(&notes.entry.pid),
                first.id,
                second.id
            )));
        }
        Ok(ours.pop())
    }

    async fn whose(
        &self,
        context: &Context,
        notes: &mut Notes<'_>,
        work: &Work,
        found: &Marker,
        deposit: Option<&Deposit>,
    ) -> StepResult<Whose> {
        let pid = notes.entry.pid.clone();
        // This site may have had it under another address.
        let query = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM stepwell.works WHERE pid = $1 AND repository_id = $2
             AND target LIKE 'Hyrax at %')",
        );
        let is_known: bool =
            query.persistent(false).bind(&pid).bind(&work.id).fetch_one(context.store()).await?;
        let was_sent = notes.create_sent_at.is_some()
            && found.to_string()
                == notes.marker.clone().unwrap_or_else(|| self.mapping.marker_word(&pid));
        if is_known || was_sent {
            return Ok(Whose::Ours);
        }
        let own = self
            .mapping
            .marker(context.store(), &pid, deposit.map_or("", Deposit::fingerprint))
            .await?;
        let is_from_here = found.source == own.source;
        let Some(Deposit { record, .. }) = deposit else {
            return Ok(if is_from_here { Whose::Ours } else { Whose::AnotherSources });
        };
        let is_same_bag = found.bag.is_some() && found.bag == own.bag;
        if is_same_bag || (is_from_here && shares_a_title(record, work)) {
            Ok(Whose::Ours)
        } else if is_from_here {
            Err(StepError::permanent(format!(
                "Hyrax has a work {} with this pid's marker and another title. If it is this work, \
                 run `stepwell works adopt PID ID`; \
                 if it came from another source, give this one a [hyrax] source_name of its own",
                work.id
            )))
        } else if notes.dismissed.contains(&work.id) || !shares_a_title(record, work) {
            Ok(Whose::AnotherSources)
        } else if self.holds_the_same(record, notes, work).await? {
            Ok(Whose::Ours)
        } else if found.source.is_some() {
            Ok(Whose::AnotherSources)
        } else {
            Ok(Whose::Unclear)
        }
    }

    /// Whether it has the record's files or, where there are none, its description.
    async fn holds_the_same(
        &self,
        record: &Record,
        notes: &mut Notes<'_>,
        work: &Work,
    ) -> StepResult<bool> {
        if record.files.is_empty() {
            let is_checked =
                |field: &String| field != marker::FIELD && !self.mapping.unchecked.contains(field);
            let shown =
                |field: &str| as_set(&work.json[field.strip_suffix(NESTED).unwrap_or(field)]);
            return Ok(record
                .attributes
                .iter()
                .all(|(field, sent)| !is_checked(field) || as_set(sent) == shown(field)));
        }
        let members = self.members(work).await?.unwrap_or_default();
        // Nothing is to be remembered of a work that may be another's.
        let before = notes.clone();
        for file in &record.files {
            _ = notes.sent(file);
        }
        let file_sets = self.file_sets(work, &members, notes, &[]).await?;
        let has_all = record.files.iter().all(|file| {
            let sent = notes.sent(file);
            file_sets.iter().any(|set| matches!(&set.content, Content::Of(found) if sent.is(found)))
        });
        **notes = before;
        Ok(has_all)
    }

    /// The marker that an update of `work` sends.
    pub(super) async fn marker_for(
        &self,
        context: &Context,
        deposit: &Deposit,
        notes: &mut Notes<'_>,
        work: &Work,
    ) -> StepResult<Marker> {
        let record = &deposit.record;
        let own = self.mapping.marker(context.store(), &record.pid, deposit.fingerprint()).await?;
        let present = Marker::all_in(&work.json);
        match present.iter().find(|marker| marker.word == own.word) {
            // An early deposit keeps its marker, which others may have come to rely on.
            Some(early) if early.source.is_none() => Ok(early.clone()),
            Some(_) => Ok(own),
            None if present.is_empty() => Ok(own),
            None if shares_a_title(record, work)
                && self.holds_the_same(record, notes, work).await? =>
            {
                Ok(own)
            }
            None => Err(StepError::permanent(format!(
                "its work {} was deposited under another [hyrax] source_name, and from another \
                 bag. One database \
                 holds one work for each pid, so give each source its own. If it is this work, \
                 give it the {} {} in Hyrax",
                work.id,
                marker::FIELD,
                own.word
            ))),
        }
    }

    /// A mistyped id must not pass.
    pub(super) async fn take_over(
        &self,
        notes: &mut Notes<'_>,
        model: &str,
        id: &str,
    ) -> StepResult<()> {
        let work_type =
            notes.work_type.clone().unwrap_or_else(|| self.mapping.work_type(model).into());
        if let Some(known) = self.known(notes).await?.filter(|known| known.id != id) {
            return Err(StepError::permanent(format!(
                "it is {} already; delete that in Hyrax first",
                known.id
            )));
        }
        let word = self.mapping.marker_word(&notes.entry.pid);
        let Some(work) = self.work(&work_type, id).await? else {
            return Err(StepError::permanent(format!(
                "Hyrax shows no {work_type} with the id {id}"
            )));
        };
        if !Marker::all_in(&work.json).iter().any(|marker| marker.word == word) {
            return Err(StepError::permanent(format!(
                "{id} lacks this pid's marker; if it is the right work, give it the {} {word} in \
                 Hyrax",
                marker::FIELD
            )));
        }
        notes.namesakes.retain(|other| other != id);
        notes.doubted.clear();
        notes.is_narrowed |= notes.knows_no_work();
        notes.entry.repository_id = Some(work.id);
        notes.work_type = Some(work_type);
        notes.keep()
    }
}
