//! Where an input reader puts the items that it finds, and what it cannot make sense of.

pub(crate) mod given;
mod overlap;
pub(crate) mod rows;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::Serialize;

use crate::engine::{
    parts::Parts,
    store::{self, Effect, NewItem, Store, Submitted},
    text::counted,
};
pub(crate) use given::{File, json_object, time};

const CHUNK_ITEMS: usize = 2000;
const CHUNK_BYTES: usize = 4 << 20;

/// The pipelines' options, if the request came from the command line.
pub(crate) type Typed = Option<std::collections::BTreeMap<&'static str, String>>;

/// Takes the items of one `run` or `submit`, and submits them in chunks.
#[derive(Clone)]
pub struct Intake {
    store: Store,
    defaults: Arc<NewItem>,
    typed: Typed,
    keeps_ids: bool,
    /// It submits nothing, and only counts the items that would start over.
    is_preview: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    chunk: Vec<NewItem>,
    chunk_bytes: usize,
    receipt: Receipt,
}

/// What became of a submission. `problems` names each input that was not taken.
#[derive(Default, Serialize)]
pub(crate) struct Receipt {
    pub new: u64,
    pub restarted: u64,
    pub unchanged: u64,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub ids: Vec<i64>,
}

impl Receipt {
    pub fn summary(&self) -> String {
        let parts = [
            (self.new, "new"),
            (self.restarted, "restarted with changed input"),
            (self.unchanged, "already known"),
        ];
        let total: u64 = parts.iter().map(|(count, _)| count).sum();
        let parts: Vec<String> = parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        match total {
            0 => "Submitted nothing.".into(),
            _ => format!("Submitted {}: {}.", counted(total, "item"), parts.join(", ")),
        }
    }
}

impl Intake {
    /// What an item leaves open is taken from `defaults`.
    pub(crate) fn new(store: Store, defaults: NewItem, typed: Typed, keeps_ids: bool) -> Self {
        Self {
            store,
            defaults: Arc::new(defaults),
            typed,
            keeps_ids,
            is_preview: false,
            state: Arc::default(),
        }
    }

    pub(crate) fn previewing(self) -> Self {
        Self { is_preview: true, ..self }
    }

    /// The database, to look up what was submitted before.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The value that was given for one of the pipeline's options.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.typed.as_ref()?.get(name).map(String::as_str)
    }

    /// False for the console and the API, whose users have no claim on this host's files.
    pub fn is_from_command_line(&self) -> bool {
        self.typed.is_some()
    }

    /// Adds an item. One that the database refuses becomes a problem, and the others go on.
    pub async fn add(&self, item: NewItem) -> Result<()> {
        let item = self.with_defaults(item);
        let is_full = {
            let mut state = self.state();
            state.chunk_bytes += item.env.as_ref().map_or(0, |env| env.get().len());
            state.chunk_bytes += item.attachment.as_ref().map_or(0, |bytes| bytes.len());
            state.chunk.push(item);
            state.chunk.len() >= CHUNK_ITEMS || state.chunk_bytes >= CHUNK_BYTES
        };
        if is_full { self.flush().await } else { Ok(()) }
    }

    /// Reports an input that was not submitted. The command goes on, and exits 1.
    pub fn problem(&self, text: impl Into<String>) {
        self.state().receipt.problems.push(text.into());
    }

    /// Tells the user something that is no fault, such as a file that was skipped.
    pub fn note(&self, text: impl Into<String>) {
        self.state().receipt.notes.push(text.into());
    }

    pub(crate) async fn finish(self) -> Result<Receipt> {
        self.flush().await?;
        Ok(std::mem::take(&mut self.state().receipt))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_defaults(&self, mut item: NewItem) -> NewItem {
        let defaults = &self.defaults;
        item.env = item.env.or_else(|| defaults.env.clone());
        item.priority = item.priority.or(defaults.priority);
        item.run_at = item.run_at.or(defaults.run_at);
        item.group_key = item.group_key.or_else(|| defaults.group_key.clone());
        item.batch = item.batch.or_else(|| defaults.batch.clone());
        item
    }

    fn count(&self, submitted: &[Submitted]) {
        let receipt = &mut self.state().receipt;
        for one in submitted {
            if self.keeps_ids {
                receipt.ids.push(one.id);
            }
            *match one.effect {
                Effect::New => &mut receipt.new,
                Effect::Restarted => &mut receipt.restarted,
                Effect::Unchanged => &mut receipt.unchanged,
            } += 1;
        }
    }

    async fn flush(&self) -> Result<()> {
        let chunk = {
            let mut state = self.state();
            state.chunk_bytes = 0;
            std::mem::take(&mut state.chunk)
        };
        self.submit_in_parts(&chunk).await
    }

    async fn submit_in_parts(&self, chunk: &[NewItem]) -> Result<()> {
        let mut parts = Parts::of(chunk);
        while let Some(part) = parts.next() {
            let submitted = match self.is_preview {
                true => self.store.would_restart(part).await,
                false => self.store.submit(part).await,
            };
            match submitted {
                Ok(submitted) => self.count(&submitted),
                Err(store::Error::Refused(cause)) => {
                    if !parts.halve(part) {
                        self.problem(format!(
                            "{:?} was refused: {cause}",
                            store::storable(&part[0].key, 80)
                        ));
                    }
                }
                Err(error) => return Err(with_advice(error)),
            }
        }
        Ok(())
    }
}

fn with_advice(error: store::Error) -> anyhow::Error {
    if !error.is_conflict() {
        return error.into();
    }
    let advice = "someone's open transaction holds one of these keys; \
        once it has ended, submit them all again";
    anyhow::Error::new(error).context(advice)
}
