//! Takes events from the queue, and acknowledges each once it is a committed row.
//!
//! DiSSCo's queues dead-letter a message that comes back twice. So this never hands one back: it
//! holds on while Postgres is away, and stores what it was sent before it stops for the backlog.

use std::{
    sync::{Arc, LazyLock, Once},
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use lapin::{Channel, message::Delivery, options::BasicAckOptions, types::FieldTable};
use stepwell::{NewItem, Store, store::Status};
use tokio::{task::spawn_blocking, time::sleep};

use crate::pipelines::specimen::{
    clients::topology,
    formats::event,
    machines::{BATCH, MACHINE},
    operations::outage,
    shared::Checker,
};

const BACKLOG_POLL: Duration = Duration::from_millis(50);
const BACKLOG_POLL_MAX: Duration = Duration::from_millis(500);
const STORE_PAUSE: Duration = Duration::from_secs(1);
const CHUNK_BYTES: usize = 32 << 20;

pub(crate) async fn feed(checker: Arc<Checker>, store: Store) -> Result<()> {
    outage::watch_during(&checker, &store, take_turns(&checker, &store)).await
}

async fn take_turns(checker: &Checker, store: &Store) -> Result<()> {
    let Some(broker) = &checker.broker else { return Ok(()) };
    let queue = checker.settings.input().queue;
    let limit = i64::from(checker.settings.backlog.get());
    loop {
        let mut pause = BACKLOG_POLL;
        while backlog(store).await? > limit / 2 {
            sleep(pause).await;
            pause = (pause * 2).min(BACKLOG_POLL_MAX);
        }
        let channel = broker.consuming.channel().await?;
        if !has_turn(store).await? {
            return Ok(());
        }
        let missing = || {
            format!("there is no queue {queue}; to create it: stepwell specimens create-topology")
        };
        if topology::queue(&channel, &queue).await?.with_context(missing)?.consumer_count() > 0 {
            static SAID: Once = Once::new();
            SAID.call_once(|| {
                tracing::info!(queue, "it has a consumer already, so this worker stands by")
            });
            return Ok(());
        }
        consume(&channel, &queue, store, limit).await?;
    }
}

/// The broker tells whether a queue has a consumer. This keeps two workers from asking at once.
async fn has_turn(store: &Store) -> sqlx::Result<bool> {
    static HOLDER: LazyLock<i64> = LazyLock::new(|| fastrand::i64(1..));
    let take = sqlx::query(
        "UPDATE stepwell.specimen_consumer SET holder = $1, until = now() + interval '2 s'
         WHERE holder = $1 OR until < now()",
    );
    Ok(take.bind(*HOLDER).execute(store).await?.rows_affected() == 1)
}

async fn backlog(store: &Store) -> Result<i64> {
    let counts = store.counts(Some(MACHINE)).await?;
    let is_open = |status| [Status::Ready, Status::Running, Status::Waiting].contains(&status);
    Ok(counts.iter().filter(|row| is_open(row.status)).map(|row| row.count).sum())
}

/// Returns when the backlog has reached `limit`.
async fn consume(channel: &Channel, queue: &str, store: &Store, limit: i64) -> Result<()> {
    channel.basic_qos(limit.min(2 * BATCH as i64) as u16, Default::default()).await?;
    let consumer = channel
        .basic_consume(queue.into(), "".into(), Default::default(), FieldTable::default())
        .await?;
    let tag = consumer.tag();
    let mut chunks = consumer.ready_chunks(BATCH);
    let mut room = limit - backlog(store).await?;
    let mut is_cancelled = false;
    while let Some(chunk) = chunks.next().await {
        let deliveries: Vec<Delivery> = chunk.into_iter().collect::<lapin::Result<_>>()?;
        let Some(last) = deliveries.last().map(|delivery| delivery.delivery_tag) else { continue };
        room -= deliveries.len() as i64;
        let items = spawn_blocking(|| {
            deliveries
                .into_iter()
                .map(|delivery| event::item(delivery.data, None))
                .collect::<Vec<_>>()
        })
        .await?;
        let mut bytes = 0;
        let is_full = |item: &NewItem| {
            bytes += item.attachment.as_ref().map_or(0, |body| body.len());
            let is_full = bytes >= CHUNK_BYTES;
            if is_full {
                bytes = 0;
            }
            is_full
        };
        for part in items.split_inclusive(is_full).collect::<Vec<_>>() {
            commit(store, part).await;
        }
        channel.basic_ack(last, BasicAckOptions { multiple: true }).await?;
        if room <= 0 && !is_cancelled {
            room = backlog(store).await.map_or(0, |backlog| limit - backlog);
            is_cancelled = room <= 0;
            if is_cancelled {
                channel.basic_cancel(tag.clone(), Default::default()).await?;
            }
        }
    }
    Ok(())
}

/// The keys stay the same, so a commit whose reply was lost is not made twice.
async fn commit(store: &Store, items: &[NewItem]) {
    let mut failures = 0u32;
    while let Err(error) = store.submit(items).await {
        failures = failures.saturating_add(1);
        if failures.is_power_of_two() {
            tracing::warn!("could not store events, and will try again: {error}");
        }
        sleep(STORE_PAUSE).await;
    }
}
