//! Writes several chunks at once, with the result of writing one after another.
//!
//! They take their ids in order and commit in order. Only the work in between overlaps.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::{mpsc, oneshot},
    task::{JoinError, JoinHandle},
};

use super::{Intake, with_advice};
use crate::engine::store::{self, Booking, Effect, NewItem, Store, Submitted};

/// One more than two cores can work on, since one is often waiting for the disk.
const CHUNKS_AT_ONCE: usize = 3;
/// Later chunks hold their keys while they wait to commit, and Postgres cannot see that wait. The
/// first chunk may be waiting for someone who waits for them, so after this long they let go.
const PATIENCE: Duration = Duration::from_millis(500);

type Written = Result<store::Result<(Booking, Vec<Submitted>)>, JoinError>;

/// A chunk that is being written. Dropping it rolls it back.
struct Draft {
    chunk: Arc<Vec<NewItem>>,
    writing: JoinHandle<store::Result<(Booking, Vec<Submitted>)>>,
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.writing.abort();
    }
}

#[derive(Default)]
struct Drafts {
    open: VecDeque<Draft>,
    /// Closes once the latest draft has its ids.
    latest_booked: Option<oneshot::Receiver<()>>,
    /// The last chunk had only new keys, so the next is likely to.
    expects_new_keys: bool,
}

impl Drafts {
    fn start(&mut self, store: Store, chunk: Vec<NewItem>) {
        let (booked, latest_booked) = oneshot::channel();
        let earlier_booked = self.latest_booked.replace(latest_booked);
        let expects_new_keys = self.expects_new_keys;
        let chunk = Arc::new(chunk);
        let items = chunk.clone();
        let writing = tokio::spawn(async move {
            if let Some(earlier_booked) = earlier_booked {
                let _ = earlier_booked.await;
            }
            let mut booking = store.book(items.len()).await?;
            drop(booked);
            let submitted = match expects_new_keys {
                true => booking.insert(&items).await?,
                false => booking.submit(&items).await?,
            };
            Ok((booking, submitted))
        });
        self.open.push_back(Draft { chunk, writing });
    }

    /// Rolls back all that are open, and returns their chunks.
    fn withdraw(&mut self) -> Vec<Arc<Vec<NewItem>>> {
        self.open.drain(..).map(|draft| draft.chunk.clone()).collect()
    }
}

impl Intake {
    /// Submits what `chunks` yields, after all that was added. No key may come twice.
    pub(super) async fn add_chunks(&self, mut chunks: mpsc::Receiver<Vec<NewItem>>) -> Result<()> {
        self.flush().await?;
        if self.is_preview {
            while let Some(chunk) = chunks.recv().await {
                self.submit_in_parts(&chunk).await?;
            }
            return Ok(());
        }
        let mut drafts = Drafts::default();
        loop {
            let has_room = drafts.open.len() < CHUNKS_AT_ONCE;
            let first_is_due = async {
                let first = drafts.open.front_mut()?;
                Some(tokio::time::timeout(PATIENCE, &mut first.writing).await.ok())
            };
            tokio::select! {
                Some(chunk) = chunks.recv(), if has_room => drafts.start(self.store.clone(), chunk),
                Some(written) = first_is_due => self.commit_first(&mut drafts, written).await?,
                else => return Ok(()),
            }
        }
    }

    /// `written` is `None` if the first draft is overdue.
    async fn commit_first(&self, drafts: &mut Drafts, written: Option<Written>) -> Result<()> {
        let Some(mut first) = drafts.open.pop_front() else {
            return Ok(());
        };
        let withdrawn = match written {
            Some(Ok(Ok(_))) => Vec::new(),
            _ => drafts.withdraw(),
        };
        let written = match written {
            Some(written) => written,
            None => (&mut first.writing).await,
        };
        match written? {
            Ok((booking, submitted)) => {
                booking.commit().await?;
                self.count(&submitted);
                drafts.expects_new_keys = submitted.iter().all(|one| one.effect == Effect::New);
            }
            Err(store::Error::Refused(_)) => {
                self.submit_in_parts(&first.chunk).await?;
                drafts.expects_new_keys = false;
            }
            Err(error) => return Err(with_advice(error)),
        }
        for chunk in withdrawn {
            self.submit_in_parts(&chunk).await?;
        }
        Ok(())
    }
}
