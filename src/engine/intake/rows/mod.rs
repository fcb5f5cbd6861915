//! Items from CSV or JSON Lines, read as a stream.

mod csv;
mod json_lines;
mod seen;

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, BufRead, BufReader, Read},
};

use anyhow::{Context, Result};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc;

use self::seen::{Mention, SeenKeys};
use super::{CHUNK_BYTES, CHUNK_ITEMS, File, Intake, given};
use crate::engine::{
    encoding::{self, NotText},
    mistake::Mistake,
    store::NewItem,
};

const HEAD_BYTES: u64 = 256 << 10;
/// UTF-16 with no byte-order mark, and a workbook, have a zero byte among so many.
const FIRST_CHARS: usize = 16;
const ROW_BYTES_MAX: u64 = 2 << 20;
/// As JSON spells it.
const NUL: &str = "\\u0000";
const BAD_ROWS_MAX: usize = 1000;

type Fields = BTreeMap<String, Box<RawValue>>;
type Input = Box<dyn BufRead + Send>;
/// A line's number, and its fields or what is wrong with it.
type Row = (i64, Result<Fields, String>);
type Parser = Box<dyn Iterator<Item = io::Result<Row>> + Send>;

pub(crate) struct Rows {
    name: String,
    parser: Parser,
    maker: Maker,
}

struct Maker {
    machine: String,
    key_column: String,
    shared_env: Fields,
}

impl Rows {
    /// Reads as far as the header, so that a file of the wrong kind is refused before anything is
    /// submitted.
    pub fn open(
        file: File,
        machine: &str,
        key_column: &str,
        shared_env: Option<&RawValue>,
    ) -> Result<Self> {
        let File { name, bytes, encoding } = file;
        let mut text = encoding::decoded(bytes, encoding);
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let encoding = text.encoding();
        let start = String::from_utf8_lossy(&head).into_owned();
        let input: Input = Box::new(BufReader::new(io::Cursor::new(head).chain(text)));
        let parser = match start.trim_start() {
            "" => Ok(Box::new(std::iter::empty()) as Parser),
            text if text.chars().take(FIRST_CHARS).any(|c| c == '\0') => {
                Err(format!("it {}", NotText::ZeroBytes))
            }
            text if text.starts_with('{')
                || text.lines().nth(1).is_some_and(|line| line.starts_with("{\""))
                    && text.starts_with(['#', '/', '`']) =>
            {
                Ok(json_lines::parser(input, encoding))
            }
            text if text
                .strip_prefix('[')
                .is_some_and(|rest| rest.trim_start().starts_with(['{', ']'])) =>
            {
                Err("it is one JSON array; give one object on each line, as `jq -c '.[]'` does"
                    .into())
            }
            text if text.contains('\0') => Err(format!("it {}", NotText::ZeroBytes)),
            _ => csv::parser(input, &start, key_column, encoding),
        };
        let parser = parser.map_err(|cause| Mistake::new(format!("{name}: {cause}")))?;
        let shared_env =
            shared_env.map(|env| serde_json::from_str(env.get())).transpose()?.unwrap_or_default();
        Ok(Self {
            name,
            parser,
            maker: Maker {
                machine: machine.into(),
                key_column: key_column.trim().into(),
                shared_env,
            },
        })
    }

    /// A bad row is reported by its line, and the others go in.
    pub async fn submit(self, intake: &Intake) -> Result<()> {
        let (sender, chunks) = mpsc::channel(1);
        let reader_intake = intake.clone();
        let reading = tokio::task::spawn_blocking(move || self.read(&reader_intake, &sender));
        intake.add_chunks(chunks).await?;
        reading.await?
    }

    fn read(self, intake: &Intake, sender: &mpsc::Sender<Vec<NewItem>>) -> Result<()> {
        let Self { name, parser, maker } = self;
        let mut seen = SeenKeys::new();
        let mut chunk = Vec::new();
        let mut chunk_bytes = 0;
        let mut bad_rows = 0;
        for row in parser {
            let (line, fields) = row.with_context(|| format!("cannot read {name}"))?;
            let item = match fields.and_then(|fields| maker.item(fields)) {
                Ok(item) => {
                    let content = content_hash(&item);
                    let first = seen.note(&item.key, Mention { line, content });
                    match first.context("cannot use a temporary file; see to TMPDIR")? {
                        None => Ok(intake.with_defaults(item)),
                        Some(first) if first.content == content => continue,
                        Some(first) => Err(format!(
                            "the key {:?} is on line {} too, with other values; that one counts",
                            item.key, first.line
                        )),
                    }
                }
                Err(cause) => Err(cause),
            };
            match item {
                Ok(item) => {
                    chunk_bytes += item.env.as_ref().map_or(0, |env| env.get().len());
                    chunk.push(item);
                }
                Err(cause) => {
                    intake.problem(format!("{name}:{line}: {cause}"));
                    bad_rows += 1;
                }
            }
            if bad_rows == BAD_ROWS_MAX {
                intake.note(format!(
                    "{name} was not read past line {line}, after {BAD_ROWS_MAX} bad rows"
                ));
                break;
            }
            if chunk.len() == CHUNK_ITEMS || chunk_bytes >= CHUNK_BYTES {
                chunk_bytes = 0;
                if sender.blocking_send(std::mem::take(&mut chunk)).is_err() {
                    break;
                }
            }
        }
        if !chunk.is_empty() {
            let _ = sender.blocking_send(chunk);
        }
        Ok(())
    }
}

fn content_hash(item: &NewItem) -> u64 {
    let mut hasher = DefaultHasher::new();
    (
        item.env.as_deref().map(RawValue::get),
        item.priority,
        &item.group_key,
        item.run_at,
        &item.batch,
    )
        .hash(&mut hasher);
    hasher.finish()
}

/// "Run At" and "run-at" are `run_at`.
fn is_alike(name: &str, column: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !matches!(c, ' ' | '-' | '_'))
    }
    let is_same = |(a, b): (char, char)| match a.is_ascii() && b.is_ascii() {
        true => a.eq_ignore_ascii_case(&b),
        false => a.to_lowercase().eq(b.to_lowercase()),
    };
    letters(name).zip(letters(column)).all(is_same)
        && letters(name).count() == letters(column).count()
}

impl Maker {
    fn item(&self, mut fields: Fields) -> Result<NewItem, String> {
        let mut take = |column: &str| {
            let alike = fields.keys().filter(|name| is_alike(name, column));
            // Worked out only where two names are alike, which is rare.
            let differs = |name: &str| name.to_lowercase() != column.to_lowercase();
            let name = alike.min_by(|a, b| differs(a).cmp(&differs(b)))?.clone();
            let value = fields.remove(&name)?;
            let text =
                serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().to_owned()));
            text.filter(|text: &String| !text.trim().is_empty())
        };
        let key =
            take(&self.key_column).ok_or_else(|| format!("it has no `{}`", self.key_column))?;
        if key.len() > 1000 || key.contains('\0') {
            return Err("a key has at most 1000 bytes, and no NUL".into());
        }
        let mut item = NewItem::new(&self.machine, key);
        let priority = |text: String| {
            // As pandas writes a column that has gaps.
            text.trim()
                .trim_end_matches(".0")
                .parse()
                .map_err(|_| format!("the priority {text:.40?} is not a whole number"))
        };
        let run_at = |text: String| {
            given::time(&text).map_err(|advice| format!("run_at is {text:.40?}; {advice}"))
        };
        item.priority = take("priority").map(priority).transpose()?;
        item.run_at = take("run_at").map(run_at).transpose()?;
        item.group_key = take("group_key");
        item.batch = take("batch");
        let nested = take("env").map(|text| {
            serde_json::from_str::<Fields>(&text).map_err(|_| "`env` is not a JSON object")
        });
        if nested.is_some() || !fields.is_empty() {
            for (name, value) in nested.transpose()?.unwrap_or_default() {
                if fields.get(&name).is_some_and(|own| !["\"\"", value.get()].contains(&own.get()))
                {
                    return Err(format!(
                        "`{name:.60}` has one value, and another in `env`; remove one"
                    ));
                }
                fields.insert(name, value);
            }
            for (name, value) in &self.shared_env {
                fields.entry(name.clone()).or_insert_with(|| value.clone());
            }
            let env = to_raw_value(&fields).map_err(|error| error.to_string())?;
            if env.get().contains(NUL) && env.get().replace("\\\\", "").contains(NUL) {
                return Err("a value holds a NUL character, which cannot be stored".into());
            }
            item.env = Some(env);
        }
        Ok(item)
    }
}

/// For `ops/fuzz`: whether every row makes an item.
#[cfg(any(test, fuzzing))]
pub(crate) fn fuzz(bytes: &[u8]) -> bool {
    let bytes = Box::new(io::Cursor::new(bytes.to_vec()));
    let file = File { name: "rows".into(), bytes, encoding: Default::default() };
    let Ok(Rows { parser, maker, .. }) = Rows::open(file, "m", "key", None) else { return false };
    let items = parser.map_while(Result::ok).map(|(_, fields)| maker.item(fields?));
    items.filter(Result::is_err).count() == 0
}
