//! A package, or one of its files, as a download.

use std::sync::Arc;

use futures_util::TryStreamExt;
use stepwell::{
    StepError,
    web::{
        Problem, Result,
        axum::{
            body::Body,
            http::{StatusCode, header},
            response::{IntoResponse, Response},
        },
    },
};

use super::reading::Opened;
use crate::pipelines::transfer::{formats::names, shared::Shared, tables::Package};

fn problem(error: StepError) -> Problem {
    let status = if error.is_permanent() { StatusCode::CONFLICT } else { StatusCode::BAD_GATEWAY };
    Problem::new(status, error.to_string())
}

/// It gives no length, so that a client sees the download break off at a file that has changed.
pub(crate) async fn download(
    shared: Arc<Shared>,
    package: Package,
    file: Option<&str>,
) -> Result<Response> {
    let opened = Opened::new(shared, package).await.map_err(problem)?;
    let (name, kind, chunks) = match file {
        None => {
            (format!("{}.tar", opened.package.folder()), "application/x-tar", opened.into_tar())
        }
        Some(file) => {
            let path =
                opened.path_of(file).map_err(|unknown| Problem::not_found(unknown.to_string()))?;
            let (_, chunks) = opened.file(path, &opened.copies).await.map_err(problem)?;
            (path.rsplit('/').next().unwrap_or_default().into(), "application/octet-stream", chunks)
        }
    };
    let disposition = format!("attachment; filename=\"{}\"", names::clean(name));
    let chunks = chunks.inspect_err(|error| tracing::error!("a download broke off: {error}"));
    let body = Body::from_stream(chunks.map_err(|error| std::io::Error::other(error.to_string())));
    Ok(([(header::CONTENT_TYPE, kind.into()), (header::CONTENT_DISPOSITION, disposition)], body)
        .into_response())
}
