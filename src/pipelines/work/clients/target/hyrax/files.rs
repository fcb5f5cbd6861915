//! Uploads a work's originals once, and finds out which file sets hold them.

use std::{collections::BTreeSet, time::Duration};

use futures_util::StreamExt;
use reqwest::StatusCode;
use stepwell::{
    Context, StepResult,
    kit::{
        digest::{self, Checksums},
        http,
    },
};

use super::{
    Deposit, Hyrax, StoredFile,
    notes::{Notes, Sent},
    read::Work,
    site::Download,
    texts,
    upload::Upload,
};

/// Sites clear out uploads that were never attached.
const UPLOAD_LIFE: Duration = Duration::from_secs(86_400);

/// A file set that is named like a file of ours.
pub(super) struct FileSet {
    pub id: String,
    pub name: String,
    pub content: Content,
}

pub(super) enum Content {
    /// That of a version which was sent.
    Of(StoredFile),
    /// It has none yet, or a background job lost it.
    None,
    /// The user may not download it.
    Denied,
    Other,
}

/// Hyrax puts `_` for each odd character of a file's name.
pub(super) fn is_same_name(label: &str, name: &str) -> bool {
    let stands_for = |(shown, sent): (char, char)| {
        shown == sent || (shown == '_' && !sent.is_ascii_alphanumeric() && !".-".contains(sent))
    };
    label.chars().count() == name.chars().count() && label.chars().zip(name.chars()).all(stands_for)
}

impl Hyrax {
    /// The id of an upload of each file, made now unless there is one that is unused.
    pub(super) async fn uploads_of(
        &self,
        context: &Context,
        deposit: &Deposit,
        files: &[&StoredFile],
        notes: &mut Notes<'_>,
    ) -> StepResult<Vec<String>> {
        let mut ids = Vec::new();
        for file in files {
            if let Some((id, _)) =
                notes.sent(file).upload.clone().filter(|(_, at)| notes.since(*at) < UPLOAD_LIFE)
            {
                ids.push(id);
                continue;
            }
            let open = |bytes| deposit.chunks(file, bytes).boxed();
            let id = self.send_file(Upload { file, open: &open, context: Some(context) }).await?;
            notes.sent(file).upload = Some((id.clone(), notes.entry.now));
            notes.save(context).await?;
            ids.push(id);
        }
        Ok(ids)
    }

    /// `None` where this member of the work is no file set that the user can see.
    pub(super) async fn file_set_labels(
        &self,
        work: &Work,
        id: &str,
    ) -> StepResult<Option<Vec<String>>> {
        let name = format!("{id}.json");
        let reply = self.site.get(&self.site.at(&["concern", "file_sets", &name])).await?;
        if reply.is_absent() || reply.is_denied() {
            return Ok(None);
        }
        // ActiveFedora fails where it is a child work, such as one that staff have added.
        if reply.status == StatusCode::INTERNAL_SERVER_ERROR {
            let as_work = self.site.get(&self.url_of(&work.work_type, &[&name])).await?;
            if as_work.status.is_success() || as_work.leads_to("/concern/") {
                return Ok(None);
            }
        }
        let described = reply.success(&format!("show the file set {id}"))?.json()?;
        Ok(Some([texts(&described["label"]), texts(&described["title"])].concat()))
    }

    /// Those of a work's members that are named like a file of ours. One that was found to hold one
    /// of the `trusted` files is not downloaded again.
    pub(super) async fn file_sets(
        &self,
        work: &Work,
        members: &[String],
        notes: &mut Notes<'_>,
        trusted: &[StoredFile],
    ) -> StepResult<Vec<FileSet>> {
        let mut ours = Vec::new();
        for id in members
            .iter()
            .filter(|id| notes.children.binary_search(id).is_err())
            .collect::<Vec<_>>()
        {
            if let Some(sent) = notes.files.iter().find(|sent| {
                sent.file_set.as_ref() == Some(id) && trusted.iter().any(|file| sent.is(file))
            }) {
                ours.push(FileSet {
                    id: id.clone(),
                    name: sent.file.name.clone(),
                    content: Content::Of(sent.file.clone()),
                });
                continue;
            }
            let labels = self.file_set_labels(work, id).await?.unwrap_or_default();
            let is_named = |sent: &Sent| {
                sent.file_set.as_ref() == Some(id)
                    || labels.iter().any(|label| is_same_name(label, &sent.file.name))
            };
            let versions: Vec<StoredFile> = notes
                .files
                .iter()
                .filter(|sent| is_named(sent))
                .map(|sent| sent.file.clone())
                .collect();
            let Some(name) = versions.first().map(|file| file.name.clone()) else { continue };
            let content = self.content(id, &versions).await?;
            for sent in &mut notes.files {
                sent.file_set.take_if(|known| known == id);
                if matches!(&content, Content::Of(file) if sent.is(file)) {
                    sent.file_set.get_or_insert(id.clone());
                }
            }
            ours.push(FileSet {
                id: id.clone(),
                name: if let Content::Of(file) = &content { file.name.clone() } else { name },
                content,
            });
        }
        Ok(ours)
    }

    pub(super) async fn content(
        &self,
        file_set: &str,
        versions: &[StoredFile],
    ) -> StepResult<Content> {
        let algorithms: BTreeSet<_> =
            versions.iter().filter_map(|file| file.checksums.keys().next_back().copied()).collect();
        let hash = |response: reqwest::Response| {
            let is_empty = response.content_length() == Some(0);
            let sums = digest::copy_stream(
                http::bytes(response),
                std::io::sink(),
                algorithms.iter().copied().collect(),
            );
            async move { Ok::<(Checksums, bool), _>((sums.await?, is_empty)) }
        };
        let url = self.site.at(&["downloads", file_set]);
        let (sums, is_empty) = match self.site.download(&url, hash).await? {
            Download::Read(read) => read,
            Download::Missing => return Ok(Content::None),
            Download::Denied => return Ok(Content::Denied),
        };
        let found = versions.iter().find(|file| {
            file.checksums
                .iter()
                .next_back()
                .is_some_and(|(algorithm, sum)| sums.get(algorithm) == Some(sum))
        });
        Ok(found
            .cloned()
            .map_or(if is_empty { Content::None } else { Content::Other }, Content::Of))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stands_for_its_own_file_alone() {
        assert!(is_same_name("map__1_.tif", "map (1).tif") && is_same_name("写真.pdf", "写真.pdf"));
        assert!(!is_same_name("写真.pdf", "文書.pdf") && !is_same_name("1.1.tif", "11.tif"));
    }
}
