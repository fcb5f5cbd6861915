//! An e-mail, also as Outlook saves it: its text, who else got it, and what came with it.

use anyhow::{Context, Result};
use mail_parser::{Address, MessageParser, MimeHeaders};
use msg_parser::{Outlook, Person};

use super::{
    Finding, Kind, Report, html,
    words::{Asides, is_telling},
};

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
    let addresses = |list: Option<&Address>| {
        let named = |one: &mail_parser::Addr| mailbox(one.name(), one.address());
        Vec::from_iter(list.into_iter().flat_map(Address::iter).map(named)).join(", ")
    };
    // Where there is HTML, a mail program shows that.
    let bodies = message.html_bodies().map(|part| {
        let text = part.text_contents().unwrap_or_default();
        if part.is_text_html() { shown_by(text, &mut findings) } else { text.into() }
    });
    let name = |part: &mail_parser::MessagePart| part.attachment_name().unwrap_or_default().into();
    let mail = Mail {
        headers: [
            addresses(message.from()),
            addresses(message.to()),
            addresses(message.cc()),
            message.subject().unwrap_or_default().into(),
            message.date().map(|date| date.to_rfc822()).unwrap_or_default(),
        ],
        body: Vec::from_iter(bodies).join("\n\n"),
        has_html: message.html_bodies().any(|part| part.is_text_html()),
        attachments: message.attachments().map(name).collect(),
    };
    Ok(mail.report(findings, asides))
}

pub(super) fn inspect_outlook(bytes: &[u8]) -> Result<Report> {
    let message = Outlook::from_slice(bytes).ok().context("it is damaged")?;
    let people = |list: &[Person]| {
        let named = |one: &Person| mailbox(Some(&one.name), Some(&one.email));
        Vec::from_iter(list.iter().map(named)).join(", ")
    };
    let mut findings =
        vec![Finding::new(Kind::NotInspected, "Outlook keeps more than a message shows", "")];
    if !message.bcc.is_empty() {
        findings.push(Finding::new(Kind::Metadata, "a blind copy", &people(&message.bcc)));
    }
    let html = Some(message.html.clone()).filter(|html| !html.is_empty());
    let mail = Mail {
        headers: [
            people(std::slice::from_ref(&message.sender)),
            people(&message.to),
            people(&message.cc),
            message.subject.clone(),
            message.client_submit_time.clone(),
        ],
        body: match message.body.trim() {
            "" => shown_by(
                &html.or_else(|| message.html_from_rtf()).unwrap_or_default(),
                &mut findings,
            ),
            body => body.into(),
        },
        has_html: false,
        attachments: message.attachments.iter().map(|one| one.long_file_name.clone()).collect(),
    };
    Ok(mail.report(findings, Asides::default()))
}

fn shown_by(html: &str, findings: &mut Vec<Finding>) -> String {
    let html::Text { shown, hidden } = html::text(html);
    if is_telling(&hidden, 2) {
        findings.push(Finding::new(Kind::HiddenText, "by the style of its HTML", &hidden));
    }
    shown.trim().into()
}

fn mailbox(name: Option<&str>, address: Option<&str>) -> String {
    let parts = [name.filter(|name| Some(*name) != address), address];
    Vec::from_iter(parts.into_iter().flatten()).join(" ").trim().into()
}

struct Mail {
    /// In the order of `SHOWN`.
    headers: [String; 5],
    body: String,
    has_html: bool,
    /// By name.
    attachments: Vec<String>,
}

impl Mail {
    fn report(self, mut findings: Vec<Finding>, mut asides: Asides) -> Report {
        let headers = SHOWN.iter().zip(&self.headers).filter(|(_, value)| !value.is_empty());
        let line = |(name, value): (&&str, &String)| {
            format!("{}{}: {value}\n", name[..1].to_uppercase(), &name[1..])
        };
        let text = format!("{}\n{}", headers.map(line).collect::<String>(), self.body);
        asides.show(&text);
        for name in &self.attachments {
            findings.push(Finding::new(Kind::Attachment, "an attached file", name));
        }
        if self.has_html {
            let doubt = "its HTML may hide text by its style";
            findings.push(Finding::new(Kind::NotInspected, doubt, ""));
        }
        findings.extend(asides.findings());
        let unread = (!self.attachments.is_empty()).then(|| "its attachments were not read".into());
        Report { findings, text, unread, ..Report::default() }
    }
}
