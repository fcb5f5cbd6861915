//! Sends one file to Hyrax, where it waits for a work to claim it.

use std::{
    sync::{Arc, OnceLock, atomic::Ordering},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{TryStreamExt, stream::BoxStream};
use reqwest::{
    Body, Method, RequestBuilder, StatusCode, header,
    multipart::{Form, Part},
};
use stepwell::{Context, StepError, StepResult};

use super::{Hyrax, StoredFile, TRIAL_ADVICE, reply::Failure, texts};

const TRIES: u32 = 3;
/// A file that goes in one request gets the time that it would take at this rate.
const BYTES_A_SECOND_MIN: u64 = 100_000;
const STREAMED_BYTES: usize = 256 << 10;

/// Reads the file from its start, in chunks of so many bytes.
type Open<'a> = dyn Fn(usize) -> BoxStream<'static, StepResult<Bytes>> + Sync + 'a;

pub(super) struct Upload<'a> {
    pub file: &'a StoredFile,
    pub open: &'a Open<'a>,
    /// Is told of the progress.
    pub context: Option<&'a Context>,
}

/// What Hyrax has of an upload.
struct Stored {
    id: String,
    size: u64,
}

impl Upload<'_> {
    fn form(&self, body: impl Into<Body>, length: u64) -> Form {
        let name = self.file.name.replace(['"', '\\', '\r', '\n'], "_");
        let part = Part::stream_with_length(body, length).file_name(name);
        // Rack would not read `files%5B%5D` as a list.
        Form::new().percent_encode_noop().part("files[]", part)
    }
}

impl Hyrax {
    pub(super) fn takes_chunks(&self) -> bool {
        self.takes_chunks.load(Ordering::Relaxed)
    }

    pub(super) fn chunk_bytes(&self) -> usize {
        usize::from(self.site.settings.chunk_kb.get()) << 10
    }

    /// Returns the upload's id.
    pub(super) async fn send_file(&self, upload: Upload<'_>) -> StepResult<String> {
        let _turn = self.uploading.acquire().await?;
        let mut tries = 1;
        loop {
            let mut id = None;
            let sent = if self.takes_chunks() {
                self.send_chunks(&upload, &mut id).await
            } else {
                self.send_whole(&upload, &mut id).await
            };
            let Err(failure) = sent else {
                return id.ok_or_else(|| StepError::temporary("Hyrax gave the upload no id"));
            };
            if let Some(id) = id {
                self.drop_upload(&id).await;
            }
            if !failure.may_have_happened || failure.error.is_pause() || tries == TRIES {
                return Err(failure.error.about(&upload.file.name));
            }
            tries += 1;
        }
    }

    /// One that stays is harmless, since no work has it.
    pub(super) async fn drop_upload(&self, id: &str) {
        _ = self.site.call(Method::DELETE, &self.site.at(&["uploads", id])).await;
    }

    async fn send_whole(
        &self,
        upload: &Upload<'_>,
        id: &mut Option<String>,
    ) -> Result<(), Failure> {
        let size = upload.file.size;
        let limit = self.site.settings.timeout + Duration::from_secs(size / BYTES_A_SECOND_MIN);
        // The request's own error would not tell a damaged original from a broken connection.
        let unreadable = Arc::new(OnceLock::new());
        let fill = |request: RequestBuilder| {
            let noted = unreadable.clone();
            let bytes = (upload.open)(STREAMED_BYTES)
                .map_err(move |error| noted.get_or_init(|| error).to_string());
            request.timeout(limit).multipart(upload.form(Body::wrap_stream(bytes), size))
        };
        let stored = self.post_upload(fill).await;
        let stored =
            unreadable.get().cloned().map_or(stored, |error| Err(Failure::undone(error)))?;
        *id = Some(stored.id);
        if stored.size == size { Ok(()) } else { Err(misplaced()) }
    }

    /// There is no way to ask how much has arrived, and a chunk at the wrong offset silently
    /// replaces the file. So a chunk with a lost reply is taken to have arrived, and the next
    /// reply's size tells.
    async fn send_chunks(
        &self,
        upload: &Upload<'_>,
        id: &mut Option<String>,
    ) -> Result<(), Failure> {
        let Upload { file, open, context } = upload;
        let mut chunks = open(self.chunk_bytes());
        let mut offset = 0;
        let mut is_in_doubt = false;
        while let Some(chunk) = chunks.try_next().await.map_err(Failure::undone)? {
            let length = chunk.len() as u64;
            is_in_doubt = match self.send_chunk(upload, id, offset, chunk).await {
                Ok(true) => false,
                Ok(false) => return Err(misplaced()),
                Err(failure) if failure.may_have_happened && id.is_some() => true,
                Err(failure) => return Err(failure),
            };
            offset += length;
            if let Some(context) = context.filter(|_| offset < file.size) {
                let progress =
                    format!("{} of {} MB of {}", offset >> 20, file.size >> 20, file.name);
                context.report_progress(progress).await.map_err(Failure::undone)?;
            }
        }
        // After the last chunk, only an empty one can tell.
        let is_whole = !is_in_doubt
            || self.send_chunk(upload, id, offset, Bytes::new()).await.unwrap_or(false);
        if is_whole { Ok(()) } else { Err(misplaced()) }
    }

    /// Whether Hyrax now has all that was sent.
    async fn send_chunk(
        &self,
        upload: &Upload<'_>,
        id: &mut Option<String>,
        offset: u64,
        chunk: Bytes,
    ) -> Result<bool, Failure> {
        let length = chunk.len() as u64;
        let end = offset + length;
        let range = format!("bytes {offset}-{}/{}", end.saturating_sub(1), upload.file.size);
        let fill = |request: RequestBuilder| {
            let form = upload.form(chunk.clone(), length);
            match id.clone() {
                Some(id) => {
                    request.header(header::CONTENT_RANGE, &range).multipart(form.text("id", id))
                }
                None => request.multipart(form),
            }
        };
        let stored = self.post_upload(fill).await?;
        // Before 5.0.2, each request makes an upload of its own.
        if *id.get_or_insert(stored.id.clone()) != stored.id {
            self.takes_chunks.store(false, Ordering::Relaxed);
            self.drop_upload(&stored.id).await;
            return Ok(false);
        }
        Ok(stored.size == end)
    }

    async fn post_upload(
        &self,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Stored, Failure> {
        let doing = "take the upload";
        let reply = self.site.send(Method::POST, &self.site.at(&["uploads.json"]), fill).await?;
        if reply.status == StatusCode::PAYLOAD_TOO_LARGE && self.takes_chunks() {
            return Err(reply.mismatch(doing, "lower [hyrax] chunk_kb, and start the worker again"));
        }
        let reply = self.site.vital(reply, doing, TRIAL_ADVICE)?;
        let answer = reply.json().map_err(Failure::in_doubt)?;
        let stored = &answer["files"][0];
        match texts(&stored["id"]).pop().zip(stored["size"].as_u64()) {
            Some((id, size)) => Ok(Stored { id, size }),
            None => Err(reply.mismatch(doing, "that lacks the upload's id or size")),
        }
    }
}

fn misplaced() -> Failure {
    Failure::in_doubt(StepError::temporary("Hyrax has another size of the upload than was sent"))
}
