//! `stepwell works remap`

use std::{collections::BTreeSet, process::ExitCode, sync::Arc};

use anyhow::{Result, anyhow};
use futures_util::TryStreamExt;
use serde::Serialize;
use serde_json::{Map, Value, json};
use stepwell::{
    StepResult, Store,
    cli::{CommandContext, say, say_json},
    store::{ItemRow, Status},
    text::{counted, plain, shortened},
};

use super::{BAGS_AT_ONCE, MACHINE, Migration, Selection, mend};
use crate::pipelines::work::{
    commands,
    formats::{defect::refuse, export::Export, record::Record, visibility::RESTRICTED},
    operations::{
        exposure::{self, Shown},
        source::{self, Address, Env},
    },
    steps::assess::Assessment,
    tables::ledger::Entry,
};

const SHOWN_MAX: usize = 50;

#[derive(Serialize)]
struct Difference {
    field: String,
    was: Value,
    now: Value,
}

enum Remapping {
    /// The rules have not touched it yet, or it is not to be migrated.
    Untouched,
    Same,
    Changed(Vec<Difference>),
    /// It was mapped by other rules, and is still on its way.
    UnderWay,
    Elsewhere,
}

fn fields(record: &Record) -> Map<String, Value> {
    let mut fields = json!(record).as_object().cloned().unwrap_or_default();
    fields.remove("attributes");
    record.attributes.clone().into_iter().chain(fields).collect()
}

fn differences(was: &Record, now: &Record) -> Vec<Difference> {
    let was = fields(was);
    let now = fields(now);
    let changed = was
        .keys()
        .chain(now.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter(|field| was.get(*field) != now.get(*field));
    changed
        .map(|field| Difference {
            field: field.clone(),
            was: json!(was.get(field)),
            now: json!(now.get(field)),
        })
        .collect()
}

async fn judge(
    migration: &Arc<Migration>,
    store: &Store,
    item: &ItemRow,
    rules: &str,
    dry_run: bool,
) -> StepResult<Remapping> {
    let env: Option<Env> = serde_json::from_str(item.env.get()).ok();
    let is_meant = item.status != Status::Cancelled && item.state != "rejected";
    let Some(env) = env.filter(|env| {
        is_meant && env.rejected_by.is_none() && (env.rules.is_some() || env.attributes.is_some())
    }) else {
        return Ok(Remapping::Untouched);
    };
    let mut entry = Entry::load(store, &migration.target.name(), &item.key).await?;
    let has_arrived = item.status == Status::Finished
        || ["children", "link", "verify"].contains(&item.state.as_str());
    let Some(was) = entry.record.clone().filter(|_| has_arrived) else {
        return Ok(match item.status {
            Status::Finished
                if env.target.is_some_and(|target| target != migration.target.name()) =>
            {
                Remapping::Elsewhere
            }
            Status::Finished => Remapping::Untouched,
            _ if env.rules.as_deref() == Some(rules) => Remapping::Untouched,
            _ => Remapping::UnderWay,
        });
    };
    if entry.rules.as_deref() == Some(rules) {
        return Ok(Remapping::Same);
    }
    let address = Address::of_item(migration, store, (item.id, &item.key), &env).await?;
    let checksums = env.checksums.clone();
    let shared = migration.clone();
    let read = move |export: &dyn Export| {
        source::refuse_changed(&env, export)?;
        Ok((
            Assessment::of(&shared, &env, export),
            exposure::visibility(&shared, &env, export).ok(),
        ))
    };
    let (found, access) = source::visit(migration, address, &item.key, checksums, read).await?;
    // It cannot be updated, but it must not stay more open than the rules now allow.
    if let Some((was, (now, _))) =
        entry.access.clone().zip(access).filter(|_| !found.defects.is_empty())
        && was.visibility != RESTRICTED
        && Shown::ToSome(was.clone()).exceeds(&now)
    {
        return Ok(Remapping::Changed(vec![Difference {
            field: "visibility".into(),
            was: json!(was),
            now: json!(now),
        }]));
    }
    refuse(found.defects)?;
    let changes = found.record.map(|now| differences(&was, &now)).unwrap_or_default();
    if changes.is_empty() && !dry_run {
        entry.rules = Some(rules.into());
        entry.save(store).await?;
    }
    Ok(if changes.is_empty() { Remapping::Same } else { Remapping::Changed(changes) })
}

pub(super) async fn run(
    migration: &Arc<Migration>,
    selection: Selection,
    dry_run: bool,
    context: &CommandContext,
) -> Result<ExitCode> {
    let store = context.existing_store().await?;
    let shared = migration.clone();
    let filter = selection.filter(&store).await?;
    let rules = tokio::task::spawn_blocking(move || shared.rules_version()).await??;
    let judged = commands::items(&store, &filter).map_ok(async |item| {
        let remapping = judge(migration, &store, &item, &rules, dry_run).await;
        anyhow::Ok((item, remapping))
    });
    let mut judged = std::pin::pin!(judged.try_buffered(BAGS_AT_ONCE));
    let mut ids = Vec::new();
    let mut changes = Vec::new();
    let mut problems = Vec::new();
    let mut changed = 0;
    let mut same = 0;
    let mut under_way = 0;
    let mut elsewhere = 0;
    let shown_max = if dry_run { usize::MAX } else { SHOWN_MAX };
    while let Some((item, remapping)) = judged.try_next().await? {
        if matches!(remapping, Ok(Remapping::Changed(_) | Remapping::UnderWay)) {
            ids.push(item.id);
        }
        match remapping {
            Ok(Remapping::Untouched) => {}
            Ok(Remapping::Same) => same += 1,
            Ok(Remapping::UnderWay) => under_way += 1,
            Ok(Remapping::Elsewhere) => elsewhere += 1,
            Ok(Remapping::Changed(differences)) => {
                changed += 1;
                if context.wants_json() {
                    changes.push(json!({ "pid": item.key, "differences": differences }));
                } else if changed <= shown_max {
                    print(&item.key, &differences)?;
                }
            }
            Err(error) => problems.push(format!("{} is left as it is: {error}", item.key)),
        }
    }
    let mut summary = format!(
        "{} {}, and {same} stay the same.",
        counted(changed, "work"),
        if dry_run { "would change" } else { "to update" }
    );
    if under_way > 0 {
        summary += &format!("\nNot deposited yet, and to be mapped again: {under_way}.");
    }
    if elsewhere > 0 {
        summary += &format!(
            "\nFinished for another repository: {elsewhere}. To deposit them in {}: stepwell run \
             work",
            migration.target.name()
        );
    }
    let facts = json!({
        "dry_run": dry_run,
        "changed": changes,
        "same": same,
        "under_way": under_way,
        "elsewhere": elsewhere,
        "problems": problems
    });
    let code = if dry_run {
        if context.wants_json() { say_json(&facts) } else { say(summary) }
            .map(|()| ExitCode::SUCCESS)?
    } else {
        mend::reset(&store, &ids, "screen").await?;
        context.work_on(MACHINE, &summary, facts, ids).await?
    };
    match problems.len() {
        0 => Ok(code),
        count => Err(anyhow!(
            "{} cannot be mapped by the present rules:\n{}",
            counted(count, "work"),
            problems[..count.min(SHOWN_MAX)].join("\n")
        )),
    }
}

fn print(pid: &str, differences: &[Difference]) -> Result<()> {
    let shown = |value: &Value| {
        if value.is_null() { "nothing".into() } else { shortened(&value.to_string(), 300) }
    };
    say(plain(pid))?;
    differences.iter().try_for_each(|one| {
        say(format!("    {}: {} → {}", plain(&one.field), shown(&one.was), shown(&one.now)))
    })
}
