//! The addresses of the public side. Each is also fit to be the path of a file.

use std::fmt;

use super::words::Language;

/// No server runs a file with one of these endings, and no browser takes it for a page.
const HARMLESS: [&str; 27] = [
    "pdf", "txt", "csv", "doc", "docx", "xls", "xlsx", "ppt", "pptx", "odt", "ods", "odp", "rtf",
    "eml", "msg", "png", "jpg", "jpeg", "gif", "tif", "tiff", "bmp", "webp", "mp3", "mp4", "m4a",
    "wav",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Page(Language),
    Json,
}

/// A long list comes in parts, from 1.
#[derive(Clone)]
pub(crate) enum Address {
    List(u32, Form),
    Dossier(String, u32, Form),
    Document(String, u32, Form),
    Search(Form),
    Inventory(String),
    Thumbnail(String, i32),
    /// A document's number, and its file's ending.
    File(String, String),
    Style,
}

/// A key may hold anything, `..` and `/` too. A `%` would not do, since a file's name is not
/// decoded as its address is.
fn escaped(key: &str) -> String {
    let sign = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("~{byte:02X}"),
    };
    key.bytes().map(sign).collect()
}

fn unescaped(text: &str) -> Option<String> {
    let encoded = text.replace('%', "%25").replace('~', "%");
    let key = percent_encoding::percent_decode_str(&encoded).decode_utf8().ok()?;
    (!key.contains('\0')).then(|| key.into())
}

impl Address {
    /// A page's address may lack its ending.
    pub fn parse(path: &str, wants_json: bool) -> Option<Self> {
        let (language, path) = Language::of_path(path);
        let path = Some(path.trim_end_matches('/')).filter(|path| !path.contains('\0'))?;
        let (bare, form) = match (path.strip_suffix(".html"), path.strip_suffix(".json")) {
            (Some(bare), _) => (bare, Form::Page(language)),
            (_, Some(bare)) => (bare, Form::Json),
            _ => (path, if wants_json { Form::Json } else { Form::Page(language) }),
        };
        let part = |text: &str| text.parse().ok().filter(|part| *part > 0);
        Some(match Vec::from_iter(bare.split('/'))[..] {
            ["" | "index" | "dossiers"] => Self::List(1, form),
            ["list", number] => Self::List(part(number)?, form),
            ["search"] => Self::Search(form),
            ["style.css"] => Self::Style,
            ["dossiers", name] => match name.strip_suffix(".csv") {
                Some(key) => Self::Inventory(unescaped(key)?),
                None => Self::Dossier(unescaped(name)?, 1, form),
            },
            ["dossiers", key, number] => Self::Dossier(unescaped(key)?, part(number)?, form),
            ["documents", document] => Self::Document(document.into(), 1, form),
            ["documents", document, number] => Self::Document(document.into(), part(number)?, form),
            ["thumbnails", document, name] => {
                Self::Thumbnail(document.into(), name.strip_suffix(".jpg")?.parse().ok()?)
            }
            ["files", name] => {
                let (document, ending) = name.rsplit_once('.')?;
                Self::File(document.into(), ending.into())
            }
            _ => return None,
        })
    }

    /// The same thing in another form.
    pub fn as_form(&self, form: Form) -> Self {
        match self.clone() {
            Self::List(part, _) => Self::List(part, form),
            Self::Dossier(key, part, _) => Self::Dossier(key, part, form),
            Self::Document(number, part, _) => Self::Document(number, part, form),
            Self::Search(_) => Self::Search(form),
            other => other,
        }
    }

    pub fn form(&self) -> Option<Form> {
        match self {
            Self::List(_, form)
            | Self::Dossier(.., form)
            | Self::Document(.., form)
            | Self::Search(form) => Some(*form),
            _ => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, ending) = match self.form() {
            Some(Form::Page(language)) => (language.folder(), ".html"),
            _ => ("", ".json"),
        };
        let part = |part: &u32| if *part > 1 { format!("/{part}") } else { String::new() };
        match self {
            Self::List(1, _) => write!(f, "{start}index{ending}"),
            Self::List(number, _) => write!(f, "{start}list/{number}{ending}"),
            Self::Dossier(key, at, _) => {
                write!(f, "{start}dossiers/{}{}{ending}", escaped(key), part(at))
            }
            Self::Document(number, at, _) => {
                write!(f, "{start}documents/{number}{}{ending}", part(at))
            }
            Self::Search(Form::Json) => write!(f, "search.json"),
            Self::Search(_) => write!(f, "{start}search"),
            Self::Inventory(key) => write!(f, "dossiers/{}.csv", escaped(key)),
            Self::Thumbnail(number, page) => write!(f, "thumbnails/{number}/{page}.jpg"),
            Self::File(number, ending) if HARMLESS.contains(&&**ending) => {
                write!(f, "files/{number}.{ending}")
            }
            Self::File(number, _) => write!(f, "files/{number}.bin"),
            Self::Style => write!(f, "style.css"),
        }
    }
}
