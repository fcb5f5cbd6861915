//! Uploads. They are matched while the request lasts, so a file that may not be published is never
//! kept.

use std::sync::Arc;

use stepwell::{
    CancellationToken,
    web::{
        Problem, Result, Visit,
        axum::{
            extract::{Multipart, State, multipart::MultipartError},
            http::StatusCode,
            response::{IntoResponse, Response},
        },
        maud::{Markup, html},
        parts::{link, sentence, table},
    },
};
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use super::{DOCUMENT, FILES, UPLOAD, badge, document_link, dossier_link, trail};
use crate::pipelines::dossier::{
    operations::{
        delivery::Delivery,
        papers::Role,
        report::{Dossier, FileRow},
        sources::Source,
    },
    shared::Shared,
    steps::inputs::{self, Checked},
};

const FILES_MAX: usize = 500;
/// In the place of the command's option.
const AS_THE_FORM_SAYS: &str = "with the choice “Are published again”";

#[derive(Default)]
struct Upload {
    key: String,
    prefix: String,
    republishes: bool,
    /// It comes from the form for a new dossier.
    is_new: bool,
    inventory: Option<Source>,
    files: Vec<Source>,
    papers: Vec<(Role, Source)>,
}

/// For a new dossier, or for more of the one with this key.
pub(super) fn form(visit: &Visit, key: Option<&str>) -> Markup {
    let fields = html! {
        @match key {
            Some(key) => input type="hidden" name="key" value=(key);,
            None => {
                input type="hidden" name="is_new" value="true";
                label { "Key" input name="key" required; }
                label {
                    "Prefix " small { "of the document numbers, if it is not the key" }
                    input name="prefix";
                }
            }
        }
        label {
            "Inventory " small { "xlsx, xls, ods or CSV" }
            input type="file" name="inventory" required[key.is_none()];
        }
        label {
            "Files " small { "also in ZIP or 7z; up to 64 MB at a time" }
            input type="file" name="files" multiple;
        }
        @if key.is_some() {
            label { "Decision letter" input type="file" name="decision"; }
            label {
                "Its attachments " small { "shown under their files' names" }
                input type="file" name="attachments" multiple;
            }
            label {
                "Withdrawn documents and purged files" select name="republish" {
                    option value="false" { "Stay withdrawn" }
                    option value="true" { "Are published again" }
                }
            }
        }
        button.primary { "Upload" }
    };
    html! {
        section.card.narrow.stack {
            h2 { @if key.is_some() { "Hand in more" } @else { "A new dossier" } }
            (visit.upload_form(UPLOAD, fields))
        }
    }
}

async fn read(mut parts: Multipart) -> Result<Upload> {
    let unreadable = |error: MultipartError| Problem::new(error.status(), error.body_text());
    let mut upload = Upload::default();
    while let Some(mut part) = parts.next_field().await.map_err(unreadable)? {
        let field = part.name().unwrap_or_default().to_owned();
        match (&*field, part.file_name().map(String::from)) {
            ("key", None) => upload.key = part.text().await.map_err(unreadable)?,
            ("prefix", None) => upload.prefix = part.text().await.map_err(unreadable)?,
            ("is_new", None) => upload.is_new = true,
            ("republish", None) => {
                upload.republishes = part.text().await.map_err(unreadable)? == "true"
            }
            _ if upload.files.len() + upload.papers.len() > FILES_MAX => {
                return Err(Problem::bad(format!(
                    "an upload has at most {FILES_MAX} files; put them in a ZIP"
                )));
            }
            (_, Some(name)) if !name.is_empty() => {
                let mut file =
                    tokio::fs::File::from_std(spawn_blocking(tempfile::tempfile).await??);
                while let Some(chunk) = part.chunk().await.map_err(unreadable)? {
                    file.write_all(&chunk).await?;
                }
                file.flush().await?;
                let source = Source::uploaded(&name, file.into_std().await);
                match &*field {
                    "inventory" => upload.inventory = Some(source),
                    "decision" => upload.papers.push((Role::Decision, source)),
                    "attachments" => upload.papers.push((Role::Attachment, source)),
                    _ => upload.files.push(source),
                }
            }
            _ => {}
        }
    }
    Ok(upload)
}

pub(super) async fn receive(
    State(shared): State<Arc<Shared>>,
    visit: Visit,
    parts: Multipart,
) -> Result<Response> {
    let Upload { key, prefix, republishes, is_new, inventory, files, papers } = read(parts).await?;
    let key = inputs::key(&key)?.to_owned();
    let store = visit.store().clone();
    if is_new && Dossier::find(&store, &key).await?.is_some() {
        return Err(Problem::bad(format!(
            "there is a dossier {key} already; choose another key, or hand in more on its own page"
        )));
    }
    let mut news = Vec::new();
    if let Some(inventory) = inventory {
        let (comparison, notes) = match inputs::check(
            &store,
            &key,
            Some(&prefix),
            inventory.open()?,
            shared.settings.encoding,
        )
        .await?
        {
            Checked::Sound { comparison, notes } => (comparison, notes),
            Checked::Refused(errors) => {
                let content = html! { .alert.failed role="alert" {
                    p {
                        strong { "Nothing was changed." }
                        " Mend " (inventory.name) " and upload it again."
                    }
                    ul { @for error in &errors { li.text { (sentence(error)) } } }
                } };
                return Ok((
                    StatusCode::BAD_REQUEST,
                    visit.page("The inventory is refused", content).under(trail(None)),
                )
                    .into_response());
            }
        };
        let needs_approval = !comparison.is_first;
        let is_same = comparison.differences.is_empty();
        news.push(format!("The inventory has {}.", comparison.counts()));
        news.extend(notes.iter().map(|note| sentence(note)));
        if !is_same {
            inputs::submit_alone(&store, &key, comparison).await?;
        }
        if needs_approval && !is_same {
            news.push(
                if files.is_empty() && papers.is_empty() {
                    "It waits for approval."
                } else {
                    "It waits for approval; upload the files again after that."
                }
                .into(),
            );
            return Ok(visit.done(&news.join(" "), &dossier_link(&key)).await?.into_response());
        }
    } else if files.is_empty() && papers.is_empty() {
        return Err(Problem::bad("choose an inventory or some files"));
    }
    let mut then = dossier_link(&Dossier::named(&store, &key).await?.key);
    if !papers.is_empty() {
        let shared = shared.clone();
        let store = store.clone();
        let key = key.clone();
        let attach = move || {
            let cancel = &CancellationToken::new();
            Delivery { shared: &shared, store: &store, dossier: &key, republishes, cancel }
                .attach(&papers)
        };
        news.push(format!("Attached as {}.", spawn_blocking(attach).await??.0.join(", ")));
    }
    if !files.is_empty() {
        then = link(FILES, [("key", &*key)]);
        let trail_key = key.clone();
        let take = move || {
            Delivery {
                shared: &shared,
                store: &store,
                dossier: &key,
                republishes,
                cancel: &CancellationToken::new(),
            }
            .take_alone(&files)
        };
        let (files, _) = spawn_blocking(take).await??;
        news.push(sentence(&FileRow::summary(&files)));
        if FileRow::fall_short(&files) {
            let content = html! {
                p.alert.failed role="alert" {
                    strong { "Not every file was taken." } " " (news.join(" "))
                    " A document keeps the file that it had, and that stays public if it was."
                }
                .card { (files_table(&files)) }
            };
            let page = visit.page("Some files are refused", content).under(trail(Some(&trail_key)));
            return Ok((StatusCode::UNPROCESSABLE_ENTITY, page).into_response());
        }
    }
    Ok(visit.done(&news.join(" "), &then).await?.into_response())
}

pub(super) fn files_table(files: &[FileRow]) -> Markup {
    let rows = html! { @for file in files { tr {
        td.name.key { (file.name) }
        td {
            (badge(file.outcome.name())) br; span.hint {
                (file.reason.replace("with --republish", AS_THE_FORM_SAYS))
            }
        }
        td {
            @if let Some(number) = &file.document {
                a.key href=(document_link(DOCUMENT, number, None)) { (number) }
            }
        }
    } } };
    table(&["File", "Outcome", "Document"], rows)
}
