//! `stepwell worker` and `stepwell serve`

use std::num::NonZeroU16;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::{Launch, logs, say};
use crate::{
    CancellationToken, Site, Worker,
    settings::Address,
    store::Registrar,
    web::{self, Listener, accounts::users, axum::Router},
};

#[derive(clap::Args)]
struct Share {
    /// How many steps execute at once [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    /// Work only on this machine; may be given more than once
    #[arg(long = "machine", value_name = "MACHINE")]
    machines: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Stop once nothing is running, ready, or due within a minute
    #[arg(long)]
    until_idle: bool,
    #[command(flatten)]
    share: Share,
    /// Answer /metrics, /healthz and /readyz at this port, or IP address and port
    #[arg(long, alias = "listen", value_name = "ADDR")]
    metrics: Option<Address>,
}

#[derive(clap::Args)]
pub(super) struct ServeArguments {
    /// A port, or an IP address and a port [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,
    #[command(flatten)]
    share: Share,
    /// Leave the work to other processes
    #[arg(long, conflicts_with_all = ["concurrency", "machines"])]
    no_worker: bool,
}

impl Share {
    fn worker(&self, site: &Site) -> Worker {
        let worker = Worker::new(site).concurrency(self.concurrency.unwrap_or(site.settings().worker.concurrency));
        // Only a warning: what one machine lacks must not stop the others.
        for mistake in site.missing(|machine| self.machines.is_empty() || self.machines.contains(&machine.name)) {
            tracing::warn!("{mistake}");
        }
        if self.machines.is_empty() { worker } else { worker.machines(&self.machines) }
    }
}

pub(super) async fn run(Arguments { until_idle, share, metrics }: Arguments, launch: &Launch) -> Result<()> {
    let site = launch.site_logging(logs::WORKER)?;
    site.database().refuse_to_create().await?;
    let worker = if until_idle { share.worker(&site).until_idle() } else { share.worker(&site) };
    let control = worker.control();
    on_signals(move || control.stop())?;
    let Some(Address(address)) = metrics.or(site.settings().worker.metrics) else { return worker.run().await };
    let listener = Listener::bind(address).await?;
    site.open_as(Registrar::Worker(&worker.served())).await?;
    let routes = web::metrics_only(&site, worker.health()).await?;
    beside(listener, routes, worker.run()).await
}

pub(super) async fn serve(ServeArguments { listen, share, no_worker }: ServeArguments, launch: &Launch) -> Result<()> {
    let site = launch.site_logging(logs::WORKER)?;
    let settings = &site.settings().web;
    let listener = Listener::bind(listen.unwrap_or(settings.listen).0).await?;
    let worker = (!no_worker).then(|| share.worker(&site));
    if let Some(worker) = &worker {
        site.open_as(Registrar::Worker(&worker.served())).await?;
    }
    let routes = web::everything(&site, worker.as_ref().map(Worker::health), listener.address).await?;

    let (control, stop) = (worker.as_ref().map(Worker::control), CancellationToken::new());
    let stopped = stop.clone().cancelled_owned();
    on_signals(move || control.as_ref().map_or_else(|| stop.cancel(), |control| control.stop()))?;
    let is_encrypted = settings.url.as_ref().is_some_and(|url| url.scheme() == "https");
    if !listener.address.ip().is_loopback() && !is_encrypted {
        tracing::warn!("passwords cross the network unencrypted; put an HTTPS proxy in front, and set [web] url");
    }
    let url = settings.url.as_ref().map_or_else(|| listener.local_url(), ToString::to_string);
    let invitation = users::invite(site.store().await?).await?;
    say(format!("The console is at {url}"))?;
    if let Some(token) = invitation {
        say(format!("Create the first admin with this link, which works once, for a day:\n{url}setup?token={token}"))?;
    }
    match worker {
        Some(worker) => beside(listener, routes, worker.run()).await,
        None => beside(listener, routes, futures_util::FutureExt::map(stopped, Ok)).await,
    }
}

/// Answers requests for as long as `work` lasts.
async fn beside(listener: Listener, routes: Router, work: impl Future<Output = Result<()>>) -> Result<()> {
    tracing::info!("listening on {}", listener.address);
    let over = CancellationToken::new();
    let serving = tokio::spawn(listener.serve(routes, over.clone()));
    let ended = work.await;
    over.cancel();
    serving.await?;
    ended
}

pub(super) fn on_signals(stop: impl Fn() + Clone + Send + 'static) -> Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                stop();
            }
        });
    }
    Ok(())
}
