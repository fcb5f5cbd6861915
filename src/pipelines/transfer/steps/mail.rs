//! Saves the attachments of a maildir's messages as files of their own.

use std::{fmt::Write as _, io::Write, path::Path};

use mail_parser::{MessageParser, MimeHeaders};
use stepwell::{Next, StepResult, kit::Cancelled, text::counted};
use uuid::Uuid;

use super::mets::escaped;
use crate::pipelines::transfer::{
    formats::{
        kind::Kind,
        layout::{ATTACHMENTS_LOG, RENAMES_RECORD},
        names::{self, readable},
        tree::{self, Listing},
    },
    machines::skipped,
    operations::{litter, workspace::Workspace},
};

pub(crate) fn extract(work: &Workspace) -> StepResult {
    // Once names have changed, it would save each attachment a second time.
    if work.env.kind != Kind::Maildir || work.record(RENAMES_RECORD).exists() {
        return skipped();
    }
    let objects = work.structured()?.join("objects");
    let mut log = String::new();
    let mut saved = 0;
    let mut faults = Vec::new();
    let is_message = |path: &Path| {
        let is_in_mail_folder =
            path.parent().is_some_and(|folder| folder.ends_with("cur") || folder.ends_with("new"));
        is_in_mail_folder && !path.file_name().is_some_and(litter::is_hidden)
    };
    for file in Listing::of(&objects)?
        .files
        .iter()
        .filter(|file| is_message(&file.path) && !file.path.starts_with("attachments"))
    {
        Cancelled::check(work.cancel())?;
        let name = readable(&file.path);
        let inside = file.path.strip_prefix("Maildir").unwrap_or(&file.path);
        let bytes = match tree::document(&objects.join(&file.path)) {
            Err(error) if !error.is_permanent() => return Err(error),
            bytes => bytes,
        };
        let Some(message) =
            bytes.as_ref().ok().and_then(|bytes| MessageParser::default().parse(bytes))
        else {
            let cause = bytes
                .as_ref()
                .err()
                .map_or("it cannot be read as a message".into(), ToString::to_string);
            writeln!(log, "<error message=\"{}\">{}</error>", escaped(&name), escaped(&cause))?;
            faults.push(format!("{name}: {cause}"));
            continue;
        };
        for (number, part) in message.attachments().enumerate() {
            let uuid = Uuid::new_v5(&work.uuid, format!("{name} {number}").as_bytes());
            let given = part.attachment_name().unwrap_or("unnamed");
            let short = names::clean(given);
            let path = Path::new("attachments")
                .join(inside)
                .with_file_name(format!("{uuid}_{}", &short[short.len().saturating_sub(200)..]));
            if let Some(parent) = objects.join(&path).parent() {
                fs_err::create_dir_all(parent)?;
            }
            fs_err::write(objects.join(&path), part.contents())?;
            writeln!(
                log,
                "<attachment message=\"{}\" name=\"{}\" path=\"{}\"/>",
                escaped(&name),
                escaped(given),
                escaped(&path)
            )?;
            saved += 1;
        }
    }
    let log =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<attachments>\n{log}</attachments>\n");
    tree::write(&work.content().join(ATTACHMENTS_LOG), |file| file.write_all(log.as_bytes()))?;
    tree::flush(&objects)?;
    Ok(Next::go().with_output(format!(
        "Saved {}.\n{}",
        counted(saved, "attachment"),
        faults.join("\n")
    )))
}
