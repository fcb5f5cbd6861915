//! `stepwell worker`

use std::num::NonZeroU16;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::{CommandContext, logs, serve};
use crate::{
    Site, Worker,
    engine::{
        machine::{Machine, owner_of},
        settings::Address,
        site::Needed,
        step::general::Scrutiny,
    },
};

#[derive(clap::Args)]
pub(super) struct Share {
    /// How many steps execute at once [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    /// Work only on this machine; may be given more than once
    #[arg(long = "machine", value_name = "MACHINE")]
    machines: Vec<String>,
    /// What this host has for steps with `needs`, such as gpu; may be given more than once
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    has: Vec<String>,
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

impl Share {
    pub fn site(&self, context: &CommandContext) -> Result<Site> {
        context.site_having(&self.has, Needed::Only(self.machines.clone()), logs::WORKER)
    }

    pub fn worker(&self, site: &Site) -> Worker {
        let worker = Worker::new(site)
            .concurrency(self.concurrency.unwrap_or(site.settings().worker.concurrency));
        // Only a warning: what one machine lacks must not stop the others.
        let is_served = |machine: &Machine| {
            let is_named =
                |name: &String| [&machine.name, owner_of(&machine.name)].contains(&name.as_str());
            self.machines.is_empty() || self.machines.iter().any(is_named)
        };
        for mistake in site.missing(is_served, Scrutiny::Files) {
            tracing::warn!("{mistake}");
        }
        if self.machines.is_empty() { worker } else { worker.machines(&self.machines) }
    }
}

pub(super) async fn run(
    Arguments { until_idle, share, metrics }: Arguments,
    context: &CommandContext,
) -> Result<()> {
    let site = share.site(context)?;
    site.database().refuse_to_create().await?;
    let worker = if until_idle { share.worker(&site).until_idle() } else { share.worker(&site) };
    let is_for_some = !share.machines.is_empty();
    let control = worker.control();
    on_signals(move || control.stop())?;
    match metrics.or(site.settings().worker.metrics) {
        Some(Address(address)) => serve::with_metrics(&site, worker, address).await?,
        None => worker.run().await?,
    }
    // It has done all other work, and cron must not take that for a good night.
    if until_idle && !is_for_some {
        site.latest().catalogue().mistakes()?;
    }
    Ok(())
}

pub(super) fn on_signals(stop: impl Fn() + Clone + Send + 'static) -> Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                stop();
            }
        });
    }
    Ok(())
}
