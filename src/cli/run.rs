//! `stepwell run`

use std::{num::NonZeroU16, process::ExitCode};

use anyhow::Result;
use serde_json::{Value, json};

use super::{CommandContext, logs, print::tell, say, say_json, status, submit, watch::Watch};
use crate::{
    Mistake, Site, Store, Worker,
    engine::{
        intake::Receipt,
        site::Needed,
        step::general::Scrutiny,
        store::{Count, Registrar, Status},
        text::counted,
        unattended,
    },
};

const EXIT_WAITING: u8 = 3;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Arguments {
    #[command(flatten)]
    submission: submit::Arguments,
    /// How many steps execute at once [default: 16]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroU16>,
    /// What this host has for steps with `needs`, such as gpu; may be given more than once
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    has: Vec<String>,
}

pub(super) async fn run(
    Arguments { submission, concurrency, has }: Arguments,
    context: &CommandContext,
) -> Result<ExitCode> {
    let site =
        context.site_having(&has, Needed::Only(vec![submission.machine.clone()]), logs::QUIET)?;
    let machine = &site.machine(&submission.machine)?.clone();
    let own = machine.branches.iter().chain([machine]);
    Mistake::all(own.flat_map(|own| site.missing_for(own, Scrutiny::Imports)).collect())?;
    let passed_over = open(&site, &machine.name).await?;
    let site = site.latest();
    let store = site.store().await?;
    let whole_machine = (!submission.has_input()).then(|| machine.name.clone());
    let receipt = if submission.has_input() {
        let receipt = submission.submit(&site, context, true).await?;
        if !context.wants_json() {
            submit::print(&receipt)?;
        }
        receipt
    } else {
        let Receipt { notes, .. } = submission.submit(&site, context, false).await?;
        for note in notes.iter().filter(|_| !context.wants_json()) {
            tell(format!("note: {note}"));
        }
        unattended::take_in(&site, store, machine).await?;
        Receipt { ids: store.open_ids(&machine.name).await?, notes, ..Receipt::default() }
    };
    let concurrency = concurrency.unwrap_or(site.settings().worker.concurrency);
    let worker = Worker::new(&site).machines([&machine.name]).concurrency(concurrency);
    let watch = Watch {
        site: &site,
        store,
        ids: &receipt.ids,
        whole_machine,
        passed_over,
        control: worker.control(),
    };
    watch.work(worker).await?;
    summarise(store, &machine.name, &receipt, json!({}), context).await
}

/// For a command that has picked its items itself.
pub(super) async fn work_on(
    site: &Site,
    machine: &str,
    ids: Vec<i64>,
    facts: Value,
    context: &CommandContext,
) -> Result<ExitCode> {
    let passed_over = open(site, machine).await?;
    let site = &site.latest();
    let store = site.store().await?;
    let worker = Worker::new(site).machines([machine]);
    Watch { site, store, ids: &ids, whole_machine: None, passed_over, control: worker.control() }
        .work(worker)
        .await?;
    summarise(store, machine, &Receipt { ids, ..Receipt::default() }, facts, context).await
}

/// Returns the machines that live workers serve by another file, and refuses if `machine` is one.
async fn open(site: &Site, machine: &str) -> Result<Vec<String>> {
    let passed_over = site.open_as(Registrar::Command).await?.passed_over;
    if passed_over.iter().any(|name| name == machine) {
        return Err(Mistake::new(format!(
            "live workers serve `{machine}` by another file than this one\n\
             Leave the items to them with `stepwell submit`, or give them this file."
        ))
        .into());
    }
    Ok(passed_over)
}

fn total(counts: &[Count], statuses: &[Status]) -> u64 {
    counts
        .iter()
        .filter(|row| statuses.contains(&row.status))
        .map(|row| row.count.unsigned_abs())
        .sum()
}

async fn summarise(
    store: &Store,
    machine: &str,
    receipt: &Receipt,
    mut facts: Value,
    context: &CommandContext,
) -> Result<ExitCode> {
    let counts = store.family_counts(&receipt.ids).await?;
    let causes = store.family_causes(&receipt.ids, status::CAUSES_SHOWN).await?;
    let diversions = store.family_diversions(&receipt.ids, status::CAUSES_SHOWN).await?;
    let waits = store.family_waits(&receipt.ids, 5).await?;
    let remarks = store.family_remarks(&receipt.ids).await?;
    let failed = total(&counts, &[Status::Failed, Status::Cancelled]);
    let open = total(&counts, &[Status::Ready, Status::Running, Status::Waiting]);

    if context.wants_json() {
        let summary = [
            ("submitted", json!(receipt)),
            ("counts", json!(counts)),
            ("failures", json!(causes)),
            ("diverted", json!(diversions)),
            ("remarks", json!(remarks)),
            ("waiting", json!(waits)),
        ];
        for (name, value) in summary {
            facts[name] = value;
        }
        say_json(&facts)?;
    } else if counts.is_empty() && receipt.problems.is_empty() {
        say(format!(
            "`{machine}` has nothing left to do. To give it more: stepwell run {machine} INPUT"
        ))?;
    } else if !counts.is_empty() {
        say(format!("\n{}", status::counts_table(&counts)))?;
        for remark in &remarks {
            status::print_group(remark, "finished with a message as")?;
        }
        for diversion in &diversions {
            status::print_group(diversion, "went on by on_failure after failing at")?;
        }
        status::print_causes(&causes, &counts)?;
        if open > 0 {
            say(format!(
                "\nNot finished yet: {}. The same command, or a worker, goes on from here.",
                counted(open, "item")
            ))?;
            for wait in &waits {
                say(format!("  {}: {}", wait.typed, wait.why))?;
            }
        }
        if !receipt.problems.is_empty() {
            say(format!(
                "\nNot submitted: {}; see the errors above.",
                counted(receipt.problems.len(), "input")
            ))?;
        }
    }
    Ok(match (failed > 0 || !diversions.is_empty() || !receipt.problems.is_empty(), open > 0) {
        (true, _) => ExitCode::FAILURE,
        (false, true) => ExitCode::from(EXIT_WAITING),
        (false, false) => ExitCode::SUCCESS,
    })
}
