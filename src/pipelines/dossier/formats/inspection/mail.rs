//! An e-mail: who else got it, and what came with it.

use anyhow::{Context, Result};
use mail_parser::{MessageParser, MimeHeaders};

use super::{Finding, Kind, Report, words::Asides};

/// What a mail program shows.
const SHOWN: [&str; 5] = ["from", "to", "cc", "subject", "date"];
/// Their values look like addresses, and are made up by programs.
const IDS: [&str; 3] = ["message-id", "in-reply-to", "references"];

pub(super) fn inspect(bytes: &[u8]) -> Result<Report> {
    let message = MessageParser::default().parse(bytes).context("it is no e-mail")?;
    let mut findings = Vec::new();
    let mut asides = Asides::default();
    for (name, value) in message.headers_raw() {
        let name = name.to_lowercase();
        if SHOWN.contains(&&*name) {
            asides.show(value);
        } else if name.ends_with("bcc") && !value.trim().is_empty() {
            findings.push(Finding::new(Kind::Metadata, "a blind copy", value));
        } else if name == "thread-topic" {
            asides.keep(Kind::Metadata, "the subject of its thread", value);
        } else if !IDS.contains(&&*name) {
            for address in value.split_whitespace().filter(|word| word.contains('@')) {
                asides.keep(Kind::Metadata, "an address in a header that is not shown", address);
            }
        }
    }
    for body in message.text_bodies().filter_map(|part| part.text_contents()) {
        asides.show(body);
    }
    for part in message.attachments() {
        findings.push(Finding::new(
            Kind::Attachment,
            "an attached file",
            part.attachment_name().unwrap_or_default(),
        ));
    }
    if message.html_bodies().any(|part| part.is_text_html()) {
        findings.push(Finding::new(Kind::NotInspected, "its HTML may hide text by its style", ""));
    }
    findings.extend(asides.findings());
    Ok(Report { findings, ..Report::default() })
}
