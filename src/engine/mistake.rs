//! Mistakes in files that people write: where, what, and what was probably meant.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// Something that a person must correct before anything runs. The CLI exits 2 on it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Mistake {
    /// A mistake with this message, which should say what to do.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// `name` is none of the `known` things of its `kind`.
    pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self(format!("there is no {kind} `{name}`; {}", suggestion(name, known)))
    }

    pub(crate) fn all(mistakes: Vec<Self>) -> Result<(), Self> {
        if mistakes.is_empty() {
            return Ok(());
        }
        let texts: Vec<String> = mistakes.into_iter().map(|mistake| mistake.0).collect();
        Err(Self(texts.join("\n\nerror: ")))
    }
}

/// "did you mean …?" if one of `known` is close to `name`, or else the list of them.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none".into(),
        None => format!("the choices are: {}", known.join(", ")),
    }
}

pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(100).collect::<String>().to_lowercase();
    known
        .into_iter()
        .map(|known| (strsim::jaro_winkler(&name, &known.to_lowercase()), known))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| known)
}

/// Splits serde's "unknown field `x`, expected one of …" into a cause and a suggestion.
pub(crate) fn cause_and_help(message: &str) -> (String, Option<String>) {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let kind = match message.split('`').next() {
        Some("unknown field ") => "key",
        Some("unknown variant ") => "value",
        _ if message.ends_with("expected a sequence") => {
            return (
                "this must be a list".into(),
                Some(r#"write each word apart, as in ["one", "two"]"#.into()),
            );
        }
        _ => return (message.trim().replace("missing field", "missing key"), None),
    };
    let name = quoted.next().unwrap_or_default();
    (format!("unknown {kind} `{name}`"), Some(suggestion(name, quoted)))
}

/// A file's text, kept so that a mistake can point into it.
#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub path: String,
    pub text: String,
}

impl Source {
    pub fn mistake(&self, span: Range<usize>, cause: &str, help: Option<&str>) -> Mistake {
        let snippet = Snippet::source(&self.text)
            .path(&self.path)
            .annotation(AnnotationKind::Primary.span(span));
        let report = Level::ERROR
            .no_name()
            .primary_title(cause)
            .element(snippet)
            .elements(help.map(|help| Level::HELP.message(help)));
        Mistake(Renderer::plain().render(&[report]))
    }

    /// Text that was copied from a page or a word processor has signs that only look like TOML's.
    pub fn lookalike_near(&self, offset: usize) -> Option<&'static str> {
        // In a text between quotes they do no harm.
        toml::de::DeTable::parse(&self.text).err()?;
        self.text.lines().nth(self.line_of(offset) - 1)?.chars().find_map(|sign| match sign {
            '\u{A0}' | '\u{202F}' => Some("the line has a no-break space; type a plain one"),
            '“' | '”' | '„' | '‘' | '’' => {
                Some("the line has curly quotes; type straight ones")
            }
            _ => None,
        })
    }

    pub fn line_of(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Settings, machine::Machine};

    #[test]
    fn a_sign_that_only_looks_like_tomls_is_named() {
        for (text, cause) in [
            ("name\u{A0}= 'm'", "no-break space"),
            ("name =\u{A0}'m'", "no-break space"),
            ("\u{A0}\u{A0}name = 'm'", "no-break space"),
            ("name = 'm'\nretries = 3\u{A0}", "no-break space"),
            ("name = “m”", "curly quotes"),
            ("name = \"m”", "curly quotes"),
        ] {
            let of_machine = Machine::parse("m.toml", text).err().unwrap();
            let of_settings = Settings::parse("stepwell.toml".as_ref(), text, []).err().unwrap();
            for mistake in [of_machine, of_settings] {
                assert!(mistake.to_string().contains(cause), "{mistake}");
            }
        }
    }
}
