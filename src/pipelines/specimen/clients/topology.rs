//! The exchanges and queues: looking at them, and creating those that are missing.

use anyhow::{Result, ensure};
use lapin::{
    Channel, ErrorKind, ExchangeKind, Queue,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    protocol::{AMQPErrorKind, AMQPSoftError},
    types::{AMQPValue, FieldTable},
};

use super::broker::{Broker, Link};
use crate::pipelines::specimen::settings::{Route, Settings};

fn if_found<T>(result: lapin::Result<T>) -> Result<Option<T>> {
    match result.as_ref().map_err(lapin::Error::kind) {
        Err(ErrorKind::ProtocolError(error))
            if *error.kind() == AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND) =>
        {
            Ok(None)
        }
        _ => Ok(Some(result?)),
    }
}

/// If there is none, the broker closes the channel.
pub(crate) async fn queue(channel: &Channel, name: &str) -> Result<Option<Queue>> {
    let options = QueueDeclareOptions { passive: true, ..Default::default() };
    if_found(channel.queue_declare(name.into(), options, FieldTable::default()).await)
}

async fn declare_exchange(link: &Link, name: &str, passive: bool) -> Result<bool> {
    let channel = link.channel().await?;
    let options = ExchangeDeclareOptions { passive, durable: true, ..Default::default() };
    Ok(if_found(
        channel
            .exchange_declare(name.into(), ExchangeKind::Direct, options, FieldTable::default())
            .await,
    )?
    .is_some())
}

/// Names what it created. What exists keeps its own type and arguments.
pub(crate) async fn create(
    link: &Link,
    Route { exchange, routing_key, queue: name }: &Route,
) -> Result<Vec<String>> {
    let mut created = Vec::new();
    if !declare_exchange(link, exchange, true).await? {
        declare_exchange(link, exchange, false).await?;
        created.push(format!("exchange {exchange}"));
    }
    let channel = link.channel().await?;
    if queue(&link.channel().await?, name).await?.is_none() {
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        channel
            .queue_declare(
                name.as_str().into(),
                QueueDeclareOptions { durable: true, ..Default::default() },
                arguments,
            )
            .await?;
        created.push(format!("queue {name}"));
    }
    let [name, exchange, routing_key] =
        [name, exchange, routing_key].map(|text| text.as_str().into());
    channel
        .queue_bind(name, exchange, routing_key, Default::default(), FieldTable::default())
        .await?;
    Ok(created)
}

pub(crate) async fn probe(broker: &Broker, settings: &Settings) -> Result<()> {
    let link = &broker.consuming;
    let input = settings.input();
    let mut missing = Vec::new();
    for Route { queue: name, .. } in settings.routes() {
        if queue(&link.channel().await?, &name).await?.is_none() {
            missing.push(name);
        }
    }
    for Route { exchange, .. } in settings.routes().skip(1) {
        if !declare_exchange(link, &exchange, true).await? {
            missing.push(exchange);
        }
    }
    ensure!(
        missing.is_empty(),
        "it lacks {}; to create them: stepwell specimens create-topology",
        missing.join(", ")
    );
    let dead = input.dead_letters().queue;
    let count =
        queue(&link.channel().await?, &dead).await?.map_or(0, |queue| queue.message_count());
    ensure!(
        count == 0,
        "{dead} holds events that were never checked ({count}); move them back, or harvest their \
         source again"
    );
    Ok(())
}
