//! The work of `stepwell run`: a worker that takes the run's own items and what they wait for,
//! until those rest.

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::{sync::Notify, time::Instant};

use super::{logs, work};
use crate::{
    Control, Site, Store, Worker,
    engine::store::{self, Assignment, Outlook},
};

const POLL: Duration = Duration::from_millis(250);

pub(super) struct Watch<'a> {
    pub site: &'a Site,
    pub store: &'a Store,
    pub ids: &'a [i64],
    pub whole_machine: Option<String>,
    /// Machines that live workers serve by another file. Their items are left to those.
    pub passed_over: Vec<String>,
    pub control: Control,
}

impl Watch<'_> {
    pub async fn work(&self, worker: Worker) -> Result<()> {
        if self.ids.is_empty() {
            return Ok(());
        }
        self.look().await?;
        let stopper = self.control.clone();
        work::on_signals(move || stopper.stop())?;
        let health = worker.health();
        let mut working = std::pin::pin!(worker.items_only().run());
        tokio::select! {
            stopped = &mut working => stopped,
            () = self.until_at_rest(&health.idled) => {
                self.control.stop();
                working.await
            }
        }
    }

    async fn look(&self) -> store::Result<Outlook> {
        let outlook = store::outlook(self.store, self.ids).await?;
        self.control.limit_to(Assignment {
            ids: outlook.ids.as_str().into(),
            whole_machine: self.whole_machine.clone(),
        });
        let is_ours = |machine: &&String| {
            self.site.machine(machine).is_ok() && !self.passed_over.contains(machine)
        };
        for machine in outlook.machines.iter().filter(is_ours) {
            self.control.serve(machine);
        }
        Ok(outlook)
    }

    fn is_active(&self, outlook: &Outlook) -> bool {
        let has = &self.site.settings().worker.has;
        let will_run = |(machine, state): (&str, &str)| {
            let mut steps = self.site.machine(machine).into_iter().flat_map(|known| &known.steps);
            self.passed_over.iter().any(|name| name == machine)
                || steps.any(|step| step.name == state && step.runs_with(has))
        };
        outlook.active_places.iter().any(|place| {
            outlook.placed.contains(place) || place.split_once(' ').is_some_and(will_run)
        })
    }

    async fn until_at_rest(&self, idled: &Notify) {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg} {elapsed}");
        let bar = ProgressBar::new(self.ids.len() as u64)
            .with_style(style.unwrap_or(ProgressStyle::default_bar()));
        let bar = logs::BARS.add(bar.with_finish(indicatif::ProgressFinish::AndClear));
        // The first of the latest looks in which nothing has moved.
        let mut calm: Option<Outlook> = None;
        loop {
            let _ = tokio::time::timeout(POLL, idled.notified()).await;
            let asked_at = Instant::now();
            // While the database is away, the worker reports that and waits for it.
            if let Ok(outlook) = self.look().await {
                bar.set_length(outlook.total.unsigned_abs());
                bar.set_position(outlook.ended.unsigned_abs());
                bar.set_message(format!("({} failed)", outlook.failed));
                calm = calm.filter(|calm| calm.moves == outlook.moves);
                // One that waits may yet be woken, until all the nudges from before the calm have
                // been read.
                let last_nudge = calm.as_ref().unwrap_or(&outlook).last_nudge;
                let may_wake = outlook.waiting > 0
                    && outlook.first_nudge.is_some()
                    && outlook.first_nudge <= last_nudge;
                if !self.is_active(&outlook) && !may_wake {
                    return;
                }
                calm.get_or_insert(outlook);
            }
            // Counting a great many items must not take the database from the work itself.
            tokio::time::sleep(asked_at.elapsed() * 5).await;
        }
    }
}
