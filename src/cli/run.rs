//! `stepwell run`

use std::{num::NonZeroU16, process::ExitCode, time::Duration};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Launch, counted, logs,
    print::{tell, typed},
    say, say_json, status, submit, work,
};
use crate::{
    Control, Mistake, Site, Store, Worker,
    intake::Receipt,
    store::{self, Count, Status, StepList},
};

const EXIT_WAITING: u8 = 3;
const POLL_MIN: Duration = Duration::from_millis(20);
const POLL_MAX: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Arguments {
    #[command(flatten)]
    submission: submit::Arguments,
    /// How many steps execute at once [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
}

pub(super) async fn run(Arguments { submission, concurrency }: Arguments, launch: &Launch) -> Result<ExitCode> {
    let site = launch.site()?;
    let machine = site.machine(&submission.machine)?;
    Mistake::all(site.missing_for(machine))?;
    let store = site.store().await?;
    let receipt = if submission.has_input() {
        let receipt = submission.submit(&site, launch, true).await?;
        if !launch.wants_json() {
            submit::print(&receipt)?;
        }
        receipt
    } else {
        let Receipt { notes, .. } = submission.submit(&site, launch, false).await?;
        notes.iter().filter(|_| !launch.wants_json()).for_each(|note| tell(format!("note: {note}")));
        Receipt { ids: store.open_ids(&machine.name).await?, notes, ..Receipt::default() }
    };

    work_on(&site, &machine.name, &receipt, concurrency, json!({}), launch).await
}

pub(super) async fn work_on(
    site: &Site,
    machine: &str,
    receipt: &Receipt,
    concurrency: Option<NonZeroU16>,
    facts: Value,
    launch: &Launch,
) -> Result<ExitCode> {
    let store = site.store().await?;
    if !receipt.ids.is_empty() {
        let concurrency = concurrency.unwrap_or(site.settings().worker.concurrency);
        let worker = Worker::new(site).machines([machine]).concurrency(concurrency).attended();
        let control = worker.control();
        let stopper = control.clone();
        work::on_signals(move || stopper.stop())?;
        let mut working = std::pin::pin!(worker.run());
        tokio::select! {
            stopped = &mut working => stopped?,
            () = watch(site, store, &receipt.ids, &control) => {
                control.stop();
                working.await?;
            }
        }
    }
    summarise(store, machine, receipt, facts, launch).await
}

fn total(counts: &[Count], statuses: &[Status]) -> u64 {
    counts.iter().filter(|row| statuses.contains(&row.status)).map(|row| row.count.unsigned_abs()).sum()
}

/// Returns when the items and their descendants rest.
async fn watch(site: &Site, store: &Store, ids: &[i64], control: &Control) {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg} {elapsed}");
    let bar = ProgressBar::new(ids.len() as u64).with_style(style.unwrap_or(ProgressStyle::default_bar()));
    let bar = logs::BARS.add(bar.with_finish(indicatif::ProgressFinish::AndClear));
    let mut pause = POLL_MIN;
    let mut was_idle = false;
    loop {
        let asked_at = Instant::now();
        // While the database is away, the worker reports that and waits for it.
        if let Ok(counts) = store.family_counts(ids).await {
            bar.set_length(total(&counts, &Status::ALL));
            bar.set_position(total(&counts, &[Status::Finished, Status::Failed, Status::Cancelled]));
            bar.set_message(format!("({} failed)", total(&counts, &[Status::Failed])));

            let mut steps = StepList::default();
            let mut is_active = false;
            for machine in site.machines().filter(|machine| counts.iter().any(|row| row.machine == machine.name)) {
                control.serve(&machine.name);
                machine.steps.iter().for_each(|step| steps.push(&machine.name, step));
                let is_known =
                    |row: &&Count| row.machine == machine.name && machine.states().any(|state| state == row.state);
                is_active |= counts.iter().filter(is_known).any(|row| row.active > 0);
            }
            // One that waits may yet be woken, by its last child or by an item ahead of it in its group.
            if !is_active && (was_idle || total(&counts, &[Status::Waiting]) == 0) {
                return;
            }
            was_idle = !is_active && store::is_idle(store, &steps).await.unwrap_or(false);
        }
        // Counting a great many items must not take the database from the work itself.
        tokio::time::sleep(pause.max(asked_at.elapsed() * 5)).await;
        pause = (pause + POLL_MIN).min(POLL_MAX);
    }
}

async fn summarise(
    store: &Store,
    machine: &str,
    receipt: &Receipt,
    mut facts: Value,
    launch: &Launch,
) -> Result<ExitCode> {
    let counts = store.family_counts(&receipt.ids).await?;
    let causes = store.family_causes(&receipt.ids, status::CAUSES_SHOWN).await?;
    let waits = store.family_waits(&receipt.ids, 5).await?;
    let remarks = store.family_remarks(&receipt.ids).await?;
    let failed = total(&counts, &[Status::Failed, Status::Cancelled]);
    let open = total(&counts, &[Status::Ready, Status::Running, Status::Waiting]);

    if launch.wants_json() {
        let waits: Vec<_> =
            waits.iter().map(|(machine, key, why)| json!({ "machine": machine, "key": key, "why": why })).collect();
        let summary = [
            ("submitted", json!(receipt)),
            ("counts", json!(counts)),
            ("failures", json!(causes)),
            ("remarks", json!(remarks)),
            ("waiting", json!(waits)),
        ];
        summary.into_iter().for_each(|(name, value)| facts[name] = value);
        say_json(&facts)?;
    } else if counts.is_empty() && receipt.problems.is_empty() {
        say(format!("`{machine}` has nothing left to do. To give it more: stepwell run {machine} INPUT"))?;
    } else if !counts.is_empty() {
        say(format!("\n{}", status::counts_table(&counts)))?;
        for remark in &remarks {
            status::print_group(remark, "finished with a message as")?;
        }
        status::print_causes(&causes, &counts)?;
        if open > 0 {
            say(format!(
                "\nNot finished yet: {}. The same command, or a worker, goes on from here.",
                counted(open, "item")
            ))?;
            waits.iter().try_for_each(|(machine, key, why)| say(format!("  {}: {why}", typed(machine, key))))?;
        }
        if !receipt.problems.is_empty() {
            say(format!("\nNot submitted: {}; see the errors above.", counted(receipt.problems.len(), "input")))?;
        }
    }
    Ok(match (failed > 0 || !receipt.problems.is_empty(), open > 0) {
        (true, _) => ExitCode::FAILURE,
        (false, true) => ExitCode::from(EXIT_WAITING),
        (false, false) => ExitCode::SUCCESS,
    })
}
