//! Items from CSV or JSON Lines, read as a stream.

mod csv;
mod json_lines;

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, BufRead, BufReader, Read},
};

use anyhow::{Context, Result};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc;

use super::{File, Intake, given};
use crate::engine::{
    encoding::{self, NotText},
    mistake::Mistake,
    store::{NewItem, SeenKeys},
};

const HEAD_BYTES: u64 = 256 << 10;
/// UTF-16 with no byte-order mark, and a workbook, have a zero byte among so many.
const FIRST_CHARS: usize = 16;
const ROW_BYTES_MAX: u64 = 2 << 20;
const CHUNK_ROWS: usize = 2000;
const CHUNK_BYTES: usize = 4 << 20;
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
        let Self { name, parser, maker } = self;
        let (sender, mut chunks) = mpsc::channel(1);
        let reading = tokio::task::spawn_blocking(move || maker.read(parser, &sender));
        let mut seen = SeenKeys::new(intake.store()).await?;
        let mut bad_rows = 0;
        while let Some(chunk) = chunks.recv().await {
            let good =
                || chunk.iter().filter_map(|(line, item)| Some((*line, item.as_ref().ok()?)));
            let keys: Vec<&str> = good().map(|(_, item)| item.key.as_str()).collect();
            let (lines, contents): (Vec<i64>, Vec<i64>) =
                good().map(|(line, item)| (line, content_hash(item))).unzip();
            let conflicts: HashMap<i64, i64> =
                seen.conflicts(&keys, &contents, &lines).await?.into_iter().collect();
            for (line, item) in chunk {
                let cause = match (item, conflicts.get(&line)) {
                    (Ok(item), None) => {
                        intake.add(item).await?;
                        continue;
                    }
                    (Ok(item), Some(first)) => {
                        format!(
                            "the key {:?} is on line {first} too, with other values; \
                             that one counts",
                            item.key
                        )
                    }
                    (Err(cause), _) => cause,
                };
                intake.problem(format!("{name}:{line}: {cause}"));
                bad_rows += 1;
                if bad_rows == BAD_ROWS_MAX {
                    intake.note(format!(
                        "{name} was not read past line {line}, after {BAD_ROWS_MAX} bad rows"
                    ));
                    return Ok(());
                }
            }
        }
        reading.await?.with_context(|| format!("cannot read {name}"))
    }
}

fn content_hash(item: &NewItem) -> i64 {
    let mut hasher = DefaultHasher::new();
    (
        item.env.as_deref().map(RawValue::get),
        item.priority,
        &item.group_key,
        item.run_at,
        &item.batch,
    )
        .hash(&mut hasher);
    hasher.finish() as i64
}

type Chunk = Vec<(i64, Result<NewItem, String>)>;

impl Maker {
    fn read(&self, parser: Parser, sender: &mpsc::Sender<Chunk>) -> io::Result<()> {
        let mut chunk = Chunk::new();
        let mut bytes = 0;
        for row in parser {
            let (line, fields) = row?;
            let item = fields.and_then(|fields| self.item(fields));
            bytes += item
                .as_ref()
                .ok()
                .and_then(|item| item.env.as_ref())
                .map_or(0, |env| env.get().len());
            chunk.push((line, item));
            if chunk.len() == CHUNK_ROWS || bytes >= CHUNK_BYTES {
                bytes = 0;
                if sender.blocking_send(std::mem::take(&mut chunk)).is_err() {
                    break;
                }
            }
        }
        let _ = sender.blocking_send(chunk);
        Ok(())
    }

    fn item(&self, mut fields: Fields) -> Result<NewItem, String> {
        let mut take = |column: &str| {
            // "Run At" and "run-at" are `run_at`.
            let folded = |name: &str| name.to_lowercase().replace([' ', '-', '_'], "");
            let alike = fields.keys().filter(|name| folded(name) == folded(column));
            let name =
                alike.min_by_key(|name| name.to_lowercase() != column.to_lowercase())?.clone();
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
            text.trim()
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
            let env: Fields = self
                .shared_env
                .clone()
                .into_iter()
                .chain(fields)
                .chain(nested.transpose()?.unwrap_or_default())
                .collect();
            item.env = Some(to_raw_value(&env).map_err(|error| error.to_string())?);
        }
        Ok(item)
    }
}
