//! Tells a step's answer from the log around it. What looks like an answer and cannot be read as
//! one is an error: going on without it could publish what it rejected.

use std::{borrow::Cow, io, sync::LazyLock};

use regex::Regex;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{
    echo::Echo,
    reply::{Fields, malformed},
};
use crate::engine::{
    secrets,
    step::{StepError, StepResult},
};

pub(super) const ANSWER_BYTES_MAX: usize = 64 << 20;
/// How much of a long log is dropped at a time.
const DROP_BYTES: usize = 8 << 20;
const READ_BYTES: usize = 8 << 10;
const QUOTE_CHARS: usize = 60;

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?imR){}", alternatives.join("|"))).expect("the patterns are fixed")
}

/// Colours, and the zero bytes of UTF-16.
static NOISE: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"\x00", r"\x1b\[[0-9;]*m"]));
/// A route or an order, as JSON or Python writes it.
static QUOTED_ORDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[r#"(?-i:outcome|stepwell)\\*["']\s*:"#]));
/// The same as a shell, Node, Ruby, PowerShell, PHP or YAML writes it.
static LOOSE_ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r#"[{,;]\s*[:"'\\]*(outcome|stepwell)["'\\]*\s*[:=]"#,
        r#"["'\[](outcome|stepwell)["'\]]\s*(:|=>)"#,
        r#"\(["']?(outcome|stepwell)(["']\s*,|=)"#,
        r"^[ \t]*outcome[ \t]*[:=][ \t]*\S+[ \t]*$",
        r"^stepwell:[ \t]*$",
    ])
});
/// An object that starts a line, or ends one.
static OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r#"^[ \t\u{FEFF}\u{FFFD}]*(\[\s*)?\{[ \t]*($|["'\u{201C}]|:?[a-z_]+[ \t]*(:|=>))"#,
        r#"\{\s*["'][^"'\r\n]*["']\s*(:|=>).*\}[ \t]*$"#,
    ])
});

/// A step's output. Of a long one it holds the end.
#[derive(Default)]
pub(super) struct Transcript {
    bytes: Vec<u8>,
    dropped: Lookalikes,
}

/// The first place where a log matches each pattern.
#[derive(Default, Clone)]
struct Lookalikes {
    quoted_order: Option<String>,
    loose_order: Option<String>,
    object: Option<String>,
}

impl Lookalikes {
    fn search(&mut self, log: &str) {
        let log = NOISE.replace_all(log, "");
        let find = |pattern: &Regex| {
            let line = pattern
                .find(&log)
                .map(|found| log[..found.start()].rfind(['\n', '\r']).map_or(0, |at| at + 1))?;
            Some(quote(&log[line..]))
        };
        self.quoted_order = self.quoted_order.take().or_else(|| find(&QUOTED_ORDER));
        self.loose_order = self.loose_order.take().or_else(|| find(&LOOSE_ORDER));
        self.object = self.object.take().or_else(|| find(&OBJECT));
    }
}

impl Transcript {
    pub async fn read(
        &mut self,
        mut pipe: impl AsyncRead + Unpin,
        mut echo: Echo,
    ) -> io::Result<()> {
        let mut chunk = Vec::with_capacity(READ_BYTES);
        while pipe.read_buf(&mut chunk).await? > 0 {
            echo.write(&chunk);
            self.bytes.append(&mut chunk);
            if self.bytes.len() >= ANSWER_BYTES_MAX + DROP_BYTES {
                let full = std::mem::take(self);
                *self = tokio::task::spawn_blocking(|| full.without_start()).await?;
            }
        }
        Ok(())
    }

    fn without_start(mut self) -> Self {
        let line_end = self.bytes[..DROP_BYTES].iter().rposition(|byte| *byte == b'\n');
        let end = line_end.map_or(DROP_BYTES, |at| at + 1);
        self.dropped.search(&String::from_utf8_lossy(&self.bytes[..end]));
        self.bytes.drain(..end);
        self
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    /// The object that ends `text`, which is this transcript's, and the log before it.
    /// `outcomes` are those that the step routes by.
    pub fn split<'a>(
        &self,
        text: &'a str,
        outcomes: &[String],
    ) -> StepResult<(Option<Fields>, &'a str)> {
        let text = text.trim_start_matches('\u{FEFF}').trim();
        let start = last_object_start(text);
        let fields: Option<Fields> =
            start.and_then(|start| serde_json::from_str(&text[start..]).ok());
        let log = start.filter(|_| fields.is_some()).map_or(text, |start| text[..start].trim_end());

        let is_garbled =
            |fields: &Fields| fields.values().any(|value| value.get().contains('\u{FFFD}'));
        if fields.as_ref().is_some_and(is_garbled) && str::from_utf8(&self.bytes).is_err() {
            return Err(malformed("it is not UTF-8"));
        }
        let mut found = self.dropped.clone();
        found.search(log);
        let has_outcome = fields.as_ref().is_some_and(|fields| fields.contains_key("outcome"));
        let bare_outcome = || {
            let mut lines = log.lines().map(|line| line.trim().trim_matches(['"', '\'']));
            lines.find(|line| outcomes.iter().any(|outcome| resembles(line, outcome))).map(quote)
        };
        let lookalike = match &fields {
            // It is only the last value of an object that was cut short.
            Some(_) if log.ends_with("\":") => {
                Some(quote(log.lines().next_back().unwrap_or_default()))
            }
            Some(_) => found.quoted_order.or(found.loose_order.filter(|_| !has_outcome)),
            None => found.quoted_order.or(found.loose_order).or(found.object).or_else(bare_outcome),
        };
        match lookalike {
            Some(lookalike) => {
                Err(unreadable(text, start.filter(|_| fields.is_none()), &lookalike))
            }
            None => Ok((fields, log)),
        }
    }
}

/// Whether a line of the log is this outcome, perhaps misspelt or in another tense.
fn resembles(line: &str, outcome: &str) -> bool {
    let slips = outcome.len().saturating_sub(3).min(2);
    line.len().abs_diff(outcome.len()) <= slips
        && strsim::damerau_levenshtein(&line.to_lowercase(), &outcome.to_lowercase()) <= slips
}

pub(super) fn quote(text: &str) -> String {
    // Secrets first, since half of one would not be known.
    let line = secrets::scrubbed(text.trim_start().lines().next().unwrap_or_default());
    line.chars().take(QUOTE_CHARS).collect()
}

/// `start` is where the braces that end `text` open, if they hold no JSON.
fn unreadable(text: &str, start: Option<usize>, lookalike: &str) -> StepError {
    let cause = if text.contains('\0') {
        "it is not UTF-8".into()
    } else if let Some(token) = start.and_then(|start| bad_token(&text[start..])) {
        format!("it is not JSON from `{token}` on")
    } else {
        format!("`{lookalike}` looks like an answer")
    };
    malformed(format!(
        "{cause}; an answer is one JSON object of up to 64 MB that ends the output, \
         such as {{\"outcome\": \"ok\"}}, \
         and logs belong on standard error"
    ))
}

fn bad_token(object: &str) -> Option<String> {
    let error = serde_json::from_str::<Fields>(object).err()?;
    let line = object.lines().nth(error.line().checked_sub(1)?)?;
    let at = line.floor_char_boundary(error.column().saturating_sub(1));
    let word = line[..at].trim_end_matches(|c: char| c.is_alphanumeric() || c == '-').len();
    Some(quote(&line[word..]))
}

/// Where the braces that end `text` open.
fn last_object_start(text: &str) -> Option<usize> {
    text.strip_suffix('}')?;
    let bytes = text.as_bytes();
    let mut depth = 0usize;
    let mut is_in_string = false;
    (0..bytes.len()).rev().find(|&at| {
        match bytes[at] {
            b'"' => {
                is_in_string ^=
                    bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0
            }
            b'}' if !is_in_string => depth += 1,
            b'{' if !is_in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(output: impl AsRef<[u8]>) -> StepResult<Option<Fields>> {
        let transcript = Transcript { bytes: output.as_ref().into(), ..Transcript::default() };
        Ok(transcript.split(&transcript.text(), &["reject".into()])?.0)
    }

    #[test]
    fn the_answer_is_the_object_that_ends_the_output() {
        for output in [
            "{\"a\": 1}",
            "copying\n{\n  \"a\": 1\n}\n",
            "\u{FEFF}{\"a\": 1}\r\n",
            "{\"log\": 0}\n {\"a\": 1}",
            "Checking... {\"a\": 1}",
            "9%\r{\"b\": \"}\\\"{\\\\\", \"a\": 1}",
            "{3F25} stepwell\n  {\n  \"a\": 1\n  }",
            "outcome: reject\n{\"a\": 1, \"outcome\": \"reject\"}",
        ] {
            assert_eq!(answer(output).unwrap().unwrap()["a"].get(), "1", "{output}");
        }
    }

    #[test]
    fn a_plain_log_is_no_answer() {
        for output in [
            "",
            "copied 3 files\n",
            "stepwell: 3 items submitted",
            "the outcome: it went well",
            "{3F25-0001} mounted\nParsed Header { pages: 3 }",
            "nothing to reject",
        ] {
            assert!(answer(output).unwrap().is_none(), "{output}");
        }
    }

    #[test]
    fn an_answer_that_cannot_be_read_is_never_skipped() {
        for output in [
            "{'outcome': 'reject'}",
            "{\"outcome\": \"reject\"}\ndone",
            "{\"outcome\": \"reject\"}\n{\"a\": 1}",
            r#"[{"outcome": "no"}]"#,
            r#""{\"outcome\": \"no\"}""#,
            r#"{"a": {"b": 1}"#,
            " x {\"stepwell\": {}}\ndone",
            "{outcome: reject}",
            "{outcome: reject}\n{\"a\": 1}",
            "{ outcome: 'reject' }",
            "{ stepwell: { fail: 'bad' } }",
            "{:outcome=>\"reject\"}",
            "@{outcome=reject}",
            "Array\n(\n    [outcome] => reject\n)",
            "pages: 3\r\noutcome: reject\r\n",
            "{ pages: 3 }",
            "{ \"pages\": 3 }\ndone",
            "counting... {\"pages\": 3}\ndone",
            "{ \"pages\": 3, \"mean\": }",
            "\x1b[1m{\x1b[0m\n  \x1b[34m\"pages\"\x1b[0m: 3\n\x1b[1m}\x1b[0m",
            "checked\nReject\n",
            "reject\nbye",
            "rejected",
            "rejct",
            "OrderedDict([('outcome', 'no')])",
            "Answer(outcome='no')",
            r#"[{"pages": 2}]"#,
        ] {
            assert!(answer(output).is_err_and(|error| error.is_permanent()), "{output}");
        }
    }

    #[test]
    fn the_error_names_the_cause() {
        let cause = |output: &[u8]| answer(output).unwrap_err().to_string();
        assert!(cause(b"measuring... {\"pages\": 3, \"mean\": NaN}").contains("from `NaN}` on"));
        assert!(cause(b"{\"title\": \"caf\xE9\"}").contains("not UTF-8"));
        let utf16: Vec<u8> =
            "\u{FEFF}{\"pages\": 3}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(cause(&utf16).contains("not UTF-8"));
    }
}
