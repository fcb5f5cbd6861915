//! `stepwell works preflight`

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    process::ExitCode,
    sync::Arc,
};

use anyhow::Result;
use futures_util::StreamExt;
use serde::Serialize;
use serde_json::json;
use stepwell::{
    CancellationToken,
    cli::{CommandContext, say, say_csv, say_json},
    text::{counted, plain},
};

use super::{BAGS_AT_ONCE, Migration};
use crate::pipelines::work::{
    formats::{cycles, defect::Defect, export::Export, record::Record},
    operations::{
        batch::{Batch, Sighting},
        source::{self, Env},
    },
    steps::assess::Assessment,
};

const EXAMPLES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Gravity {
    Defect,
    Warning,
}

#[derive(Serialize)]
struct Group {
    kind: Gravity,
    cause: String,
    works: usize,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    pid: String,
    detail: String,
}

#[derive(Default)]
struct Findings(BTreeMap<(Gravity, String), Vec<Finding>>);

impl Findings {
    fn add(&mut self, kind: Gravity, pid: &str, defects: impl IntoIterator<Item = Defect>) {
        let mut seen = HashSet::new();
        for Defect { cause, detail } in
            defects.into_iter().filter(|defect| seen.insert(defect.clone()))
        {
            self.0.entry((kind, cause)).or_default().push(Finding { pid: pid.into(), detail });
        }
    }

    /// Whether it answered. A batch can be checked with no server at hand, so silence is no defect.
    async fn ask_repository(&mut self, migration: &Migration, record: &Record) -> bool {
        match migration.target.lacks(record).await {
            Ok(lacks) => self.add(Gravity::Defect, &record.pid, lacks),
            Err(error) => {
                let cause = "the repository's admin sets and collections were not checked";
                self.add(Gravity::Warning, "", [Defect::new(cause, error)]);
                return false;
            }
        }
        true
    }

    /// The gravest and commonest first.
    fn grouped(self) -> Vec<Group> {
        let group = |((kind, cause), findings): ((Gravity, String), Vec<Finding>)| Group {
            kind,
            cause,
            works: findings.chunk_by(|a, b| a.pid == b.pid).count(),
            findings,
        };
        let mut groups: Vec<Group> = self.0.into_iter().map(group).collect();
        groups.sort_by_key(|group| (group.kind, std::cmp::Reverse(group.works)));
        groups
    }
}

fn unsound(error: impl ToString) -> Defect {
    let text = error.to_string();
    match text.strip_prefix("the bag is invalid: ") {
        Some(detail) => Defect::new("the bag is invalid", detail),
        None => Defect::new("the bag cannot be read", text),
    }
}

async fn assess(migration: &Arc<Migration>, work: &Sighting, is_quick: bool) -> Assessment {
    let shared = migration.clone();
    let read = move |export: &dyn Export| {
        let mut found = Assessment::of(&shared, &Env::default(), export);
        found
            .defects
            .extend(found.record.iter().flat_map(|record| shared.target.obstacles(record)));
        if !is_quick && export.file_defects().is_empty() {
            found.defects.extend(export.verify(&CancellationToken::new()).err().map(unsound));
        }
        Ok(found)
    };
    let assessed = source::visit(migration, work.address(), &work.pid, None, read).await;
    assessed.unwrap_or_else(|error| Assessment {
        defects: vec![unsound(error)],
        ..Assessment::default()
    })
}

pub(super) async fn run(
    migration: &Arc<Migration>,
    batch: Batch,
    csv: bool,
    is_quick: bool,
    context: &CommandContext,
) -> Result<ExitCode> {
    let mut findings = Findings::default();
    let mut members = HashMap::new();
    let mut deleted = HashSet::new();
    let mut assessed = futures_util::stream::iter(&batch.works)
        .map(async |work| (&work.pid, assess(migration, work, is_quick).await))
        .buffered(BAGS_AT_ONCE);
    let mut is_reachable = true;
    while let Some((pid, found)) = assessed.next().await {
        if let Some(record) = found.record.or(found.flawed_record).as_ref().filter(|_| is_reachable)
        {
            is_reachable = findings.ask_repository(migration, record).await;
        }
        findings.add(Gravity::Defect, pid, found.defects);
        findings.add(Gravity::Warning, pid, found.warnings);
        if found.is_destroyed {
            findings.add(
                Gravity::Warning,
                pid,
                [Defect::new("it was deleted at the source, and would be rejected", "")],
            );
            deleted.insert(pid);
        }
        if !found.members.is_empty() {
            members.insert(pid.clone(), found.members);
        }
    }
    for Sighting { pid, .. } in &batch.works {
        let children = || members.get(pid).into_iter().flatten();
        let outside = children().filter(|child| !batch.has(child));
        findings.add(
            Gravity::Warning,
            pid,
            outside.map(|child| {
                Defect::new("a member is not in this batch, and the work would wait for it", child)
            }),
        );
        let gone = children().filter(|child| deleted.contains(child));
        findings.add(
            Gravity::Warning,
            pid,
            gone.map(|child| {
                Defect::new("a member was deleted at the source, and would be left out", child)
            }),
        );
    }
    for (pid, way) in cycles::all(&members) {
        findings.add(Gravity::Defect, pid, [Defect::new("it is its own member", way)]);
    }
    findings.add(
        Gravity::Defect,
        "",
        batch.problems.iter().map(|problem| Defect::new("an input cannot be taken", problem)),
    );
    findings.add(
        Gravity::Warning,
        "",
        batch.notes.iter().map(|note| Defect::new("a part of an input is passed over", note)),
    );

    let groups = findings.grouped();
    let defects = || {
        groups
            .iter()
            .filter(|group| group.kind == Gravity::Defect)
            .flat_map(|group| &group.findings)
    };
    let defective = defects()
        .map(|finding| &finding.pid)
        .filter(|pid| !pid.is_empty())
        .collect::<HashSet<_>>()
        .len();
    if csv {
        print_csv(&groups)?;
    } else if context.wants_json() {
        say_json(&json!({
            "bags": batch.works.len(),
            "with_defects": defective,
            "causes": groups,
        }))?;
    } else {
        groups.iter().try_for_each(print_group)?;
        let has_rows =
            batch.works.is_empty() || batch.works.iter().any(|work| work.listed.is_some());
        let more = if groups.is_empty() { "" } else { " For every finding, add --csv." };
        say(format!(
            "{}: {} without defects, {defective} with.{more}",
            counted(batch.works.len(), if has_rows { "work" } else { "bag" }),
            batch.works.len() - defective
        ))?;
    }
    Ok(if defects().next().is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn word(kind: Gravity) -> &'static str {
    if kind == Gravity::Defect { "defect" } else { "warning" }
}

fn print_csv(groups: &[Group]) -> Result<()> {
    say_csv([["kind", "cause", "works", "pid", "detail"]])?;
    groups.iter().try_for_each(|group| {
        let works = group.works.to_string();
        say_csv(
            group.findings.iter().map(|finding| {
                [word(group.kind), &group.cause, &works, &finding.pid, &finding.detail]
            }),
        )
    })
}

fn print_group(group: &Group) -> Result<()> {
    let is_of_works = group.findings.iter().any(|finding| !finding.pid.is_empty());
    let count =
        if is_of_works { format!(" in {}", counted(group.works, "work")) } else { String::new() };
    say(format!("{}{count}: {}", word(group.kind), plain(&group.cause)))?;
    let shown = if is_of_works { EXAMPLES } else { usize::MAX };
    for Finding { pid, detail } in group.findings.iter().take(shown) {
        say(format!("    {}", plain([pid.as_str(), detail].join("  ").trim())))?;
    }
    say(if group.findings.len() > shown { "    …\n" } else { "" })
}
