//! `stepwell worker`

use std::num::NonZeroU16;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::{Launch, logs};
use crate::{Control, Worker, unattended::Channel};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Stop once nothing is running, ready, or due within a minute
    #[arg(long)]
    until_idle: bool,
    /// How many steps execute at once [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    /// Serve only this machine; may be given more than once
    #[arg(long = "machine", value_name = "MACHINE")]
    machines: Vec<String>,
}

pub(super) async fn run(arguments: Arguments, launch: &Launch) -> Result<()> {
    let site = launch.site_logging(logs::WORKER)?;
    let mut worker =
        Worker::new(&site).concurrency(arguments.concurrency.unwrap_or(site.settings().worker.concurrency));
    if !arguments.machines.is_empty() {
        worker = worker.machines(&arguments.machines);
    }
    if arguments.until_idle {
        worker = worker.until_idle();
    }
    // Only a warning: what one machine lacks must not stop the others.
    let served =
        site.machines().filter(|machine| arguments.machines.is_empty() || arguments.machines.contains(&machine.name));
    let of_alerts = Channel::all(site.settings()).into_iter().filter_map(|channel| channel.mistake());
    for mistake in served.flat_map(|machine| site.missing_for(machine)).chain(of_alerts) {
        tracing::warn!("{mistake}");
    }
    stop_on_signals(worker.control())?;
    worker.run().await
}

pub(super) fn stop_on_signals(control: Control) -> Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, control) = (signal(kind)?, control.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                control.stop();
            }
        });
    }
    Ok(())
}
