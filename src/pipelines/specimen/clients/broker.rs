//! Connections to RabbitMQ, and publishing with confirms.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use lapin::{
    BasicProperties, Channel, Confirmation, Connection, ConnectionProperties,
    options::{BasicPublishOptions, ConfirmSelectOptions},
    uri::AMQPUri,
};
use stepwell::{Mistake, StepError, StepResult};
use tokio::{sync::Mutex, time::timeout};

use crate::pipelines::specimen::settings::{Route, Settings};

pub(crate) const UNREACHABLE: &str = "cannot connect to RabbitMQ";
pub(crate) const UNBOUND: &str = "no queue is bound";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A frozen worker keeps the queue for about twice this long.
const HEARTBEAT_SECONDS: u16 = 15;
const PERSISTENT: u8 = 2;
/// AMQP has 255 bytes for a name, and `-dlq` may be added.
const NAME_BYTES_MAX: usize = 251;

pub(crate) struct Broker {
    /// Apart, since a broker that is short of room stops reading from a connection that publishes.
    pub consuming: Link,
    publishing: Link,
}

/// A connection that is made when it is needed, and again after it has broken.
pub(crate) struct Link {
    uri: AMQPUri,
    connection: Mutex<Option<Connection>>,
}

impl Link {
    pub async fn channel(&self) -> Result<Channel> {
        let open = async {
            let mut slot = self.connection.lock().await;
            let connection = match slot.take().filter(|connection| connection.status().connected())
            {
                Some(connection) => connection,
                None => {
                    Connection::connect_uri(
                        self.uri.clone(),
                        ConnectionProperties::default().with_connection_name("stepwell".into()),
                    )
                    .await?
                }
            };
            let channel = connection.create_channel().await?;
            *slot = Some(connection);
            anyhow::Ok(channel)
        };
        let opened = timeout(CONNECT_TIMEOUT, open).await.context("it does not answer").flatten();
        opened.with_context(|| {
            format!("{UNREACHABLE} at {}:{}", self.uri.authority.host, self.uri.authority.port)
        })
    }
}

impl Broker {
    pub fn new(settings: &Settings) -> Result<Option<Self>, Mistake> {
        let Some(url) = &settings.amqp_url else { return Ok(None) };
        let advice = "[specimen] amqp_url cannot be read; write it as amqp://USER:PASSWORD@HOST:PORT/VHOST, \
            with the password percent-encoded";
        let mut uri: AMQPUri = url.reveal()?.trim().parse().map_err(|_| Mistake::new(advice))?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        let mut names =
            settings.routes().flat_map(|route| [route.exchange, route.routing_key, route.queue]);
        if let Some(name) = names.find(|name| !(1..=NAME_BYTES_MAX).contains(&name.len())) {
            return Err(Mistake::new(format!(
                "[specimen]: {name:.40?} cannot be a name, which has 1 to {NAME_BYTES_MAX} bytes"
            )));
        }
        let link = || Link { uri: uri.clone(), connection: Mutex::default() };
        Ok(Some(Self { consuming: link(), publishing: link() }))
    }

    pub async fn answers(&self) -> bool {
        self.publishing.channel().await.is_ok()
    }

    /// Returns once a queue has every one of these gzipped bodies.
    pub async fn publish(&self, route: &Route, bodies: Vec<Vec<u8>>) -> StepResult<()> {
        self.confirmed(route, bodies).await.map_err(|error| match format!("{error:#}") {
            cause if cause.replace('-', "_").contains("ACCESS_REFUSED") => {
                StepError::pause(cause + "; see [specimen] amqp_url")
            }
            _ => StepError::from(error),
        })
    }

    async fn confirmed(
        &self,
        Route { exchange, routing_key, .. }: &Route,
        bodies: Vec<Vec<u8>>,
    ) -> Result<()> {
        // A channel for each call, since an unknown exchange closes it.
        let channel = self.publishing.channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        let properties = BasicProperties::default()
            .with_content_type("application/json".into())
            .with_content_encoding("gzip".into())
            .with_delivery_mode(PERSISTENT);
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let mut confirms = Vec::new();
        for body in &bodies {
            confirms.push(
                channel
                    .basic_publish(
                        exchange.as_str().into(),
                        routing_key.as_str().into(),
                        options,
                        body,
                        properties.clone(),
                    )
                    .await?,
            );
        }
        for confirmation in try_join_all(confirms).await? {
            ensure!(
                confirmation.is_ack(),
                "the queue behind {exchange} refused the message; it may be full"
            );
            ensure!(
                confirmation == Confirmation::Ack(None),
                "{UNBOUND} to {exchange} with the key {routing_key}; bind one, or run: stepwell \
                 specimens create-topology"
            );
        }
        Ok(())
    }
}
