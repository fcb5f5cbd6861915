//! Uploading originals in chunks, and finding out which file sets hold them.

use std::{collections::BTreeSet, time::Duration};

use bytes::Bytes;
use futures_util::TryStreamExt;
use reqwest::{
    Method, header,
    multipart::{Form, Part},
};
use stepwell::{
    Context, StepError, StepResult,
    kit::{
        digest::{self, Checksums},
        http,
    },
};

use super::{
    Deposit, Hyrax, StoredFile,
    notes::{Notes, Sent},
    session::Failure,
    texts,
};

/// Sites clear out uploads that were never attached.
const UPLOAD_LIFE: Duration = Duration::from_secs(86_400);
const UPLOAD_TRIES: u32 = 3;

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
    Other,
}

/// Hyrax replaces the odd characters in a file's name.
fn is_same_name(label: &str, name: &str) -> bool {
    let letters = |text: &str| text.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
    letters(label) == letters(name)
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
            let id = self.upload_whole(context, deposit, file).await?;
            notes.sent(file).upload = Some((id.clone(), notes.entry.now));
            notes.save(context).await?;
            ids.push(id);
        }
        Ok(ids)
    }

    async fn upload_whole(
        &self,
        context: &Context,
        deposit: &Deposit,
        file: &StoredFile,
    ) -> StepResult<String> {
        let _turn = self.uploading.acquire().await?;
        let mut tries = 1;
        loop {
            let mut id = None;
            let Err(failure) = self.upload_chunks(context, deposit, file, &mut id).await else {
                return id.ok_or_else(|| StepError::temporary("Hyrax gave the upload no id"));
            };
            if let Some(id) = id {
                let _ = self
                    .site
                    .send(Method::DELETE, &self.site.at(&["uploads", &id]), |request| request)
                    .await;
            }
            if !failure.may_have_happened || tries == UPLOAD_TRIES {
                return Err(failure.error.about(&file.name));
            }
            tries += 1;
        }
    }

    /// There is no way to ask how much has arrived, and a chunk at the wrong offset silently
    /// replaces the file. So a chunk with a lost reply is taken to have arrived, and the next
    /// reply's size tells.
    async fn upload_chunks(
        &self,
        context: &Context,
        deposit: &Deposit,
        file: &StoredFile,
        id: &mut Option<String>,
    ) -> Result<(), Failure> {
        let local = |error| Failure { error, may_have_happened: false };
        let mut chunks = std::pin::pin!(
            deposit.chunks(file, usize::from(self.site.settings.chunk_kb.get()) << 10)
        );
        let mut offset = 0;
        let mut is_in_doubt = false;
        while let Some(chunk) = chunks.try_next().await.map_err(local)? {
            let length = chunk.len() as u64;
            is_in_doubt = match self.upload_chunk(file, id, offset, chunk).await {
                Ok(true) => false,
                Ok(false) => return Err(misplaced()),
                Err(failure) if failure.may_have_happened && id.is_some() => true,
                Err(failure) => return Err(failure),
            };
            offset += length;
            if offset < file.size {
                context
                    .report_progress(format!(
                        "{} of {} MB of {}",
                        offset >> 20,
                        file.size >> 20,
                        file.name
                    ))
                    .await
                    .map_err(local)?;
            }
        }
        // After the last chunk, only an empty one can tell.
        let is_whole = !is_in_doubt
            || self.upload_chunk(file, id, offset, Bytes::new()).await.unwrap_or(false);
        if is_whole { Ok(()) } else { Err(misplaced()) }
    }

    /// Whether Hyrax now has all that was sent.
    async fn upload_chunk(
        &self,
        file: &StoredFile,
        id: &mut Option<String>,
        offset: u64,
        chunk: Bytes,
    ) -> Result<bool, Failure> {
        let length = chunk.len() as u64;
        let end = offset + chunk.len() as u64;
        let fill = |request: reqwest::RequestBuilder| {
            let part = Part::stream_with_length(chunk.clone(), length)
                .file_name(file.name.replace(['"', '\\', '\r', '\n'], "_"));
            // Rack would not read `files%5B%5D` as a list.
            let form = Form::new().percent_encode_noop().part("files[]", part);
            match id.clone() {
                Some(id) => request
                    .header(
                        header::CONTENT_RANGE,
                        format!("bytes {offset}-{}/{}", end.saturating_sub(1), file.size),
                    )
                    .multipart(form.text("id", id)),
                None => request.multipart(form),
            }
        };
        let reply = self
            .site
            .send(Method::POST, &self.site.at(&["uploads.json"]), fill)
            .await?
            .success("take the upload")?;
        let answer = reply.json().map_err(|error| Failure { error, may_have_happened: true })?;
        let stored = &answer["files"][0];
        *id = texts(&stored["id"]).pop().or(id.take());
        Ok(stored["size"].as_u64() == Some(end))
    }

    /// Those of a work's members that are named like a file of ours. One that was found to hold one
    /// of the `trusted` files is not downloaded again.
    pub(super) async fn file_sets(
        &self,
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
            let described = self
                .site
                .get(&self.site.at(&["concern", "file_sets", &format!("{id}.json")]))
                .await?;
            let described = described.map(|reply| reply.json()).transpose()?.unwrap_or_default();
            let labels = [texts(&described["label"]), texts(&described["title"])].concat();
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

    pub(super) async fn delete_file_set(&self, id: &str) -> StepResult<()> {
        let reply = self
            .site
            .send(Method::DELETE, &self.site.at(&["concern", "file_sets", id]), |request| request)
            .await?;
        if !reply.leads_to("/concern/") && reply.status != 404 {
            reply.success("delete a file that was replaced")?;
        }
        Ok(())
    }

    async fn content(&self, file_set: &str, versions: &[StoredFile]) -> StepResult<Content> {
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
        let Some((sums, is_empty)) =
            self.site.stream(&self.site.at(&["downloads", file_set]), true, hash).await?
        else {
            return Ok(Content::None);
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

fn misplaced() -> Failure {
    Failure {
        error: StepError::temporary("Hyrax has another size of the upload than was sent"),
        may_have_happened: true,
    }
}
