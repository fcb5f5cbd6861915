//! Looks for what would spoil an unattended night.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use futures_util::future::join_all;
use serde::Serialize;

use crate::engine::{
    disk,
    machine::StepKind,
    site::Site,
    step::general::Scrutiny,
    step::{causes, general::Template},
    store::{self, Server, Store},
    text::counted,
    unattended::{Channel, Run, ScheduleStatus, Verdict, paragraphs},
    usage::Unused,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const LONG_TRANSACTION: Duration = Duration::from_secs(600);

#[derive(Serialize)]
pub(crate) struct Check {
    pub name: &'static str,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Check {
    fn new(name: &'static str, problems: impl IntoIterator<Item = String>) -> Self {
        Self { name, problems: problems.into_iter().collect(), notes: Vec::new() }
    }

    fn noting(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }
}

pub(crate) async fn checks(
    site: &Site,
    store: Result<Store>,
    long_transaction: Duration,
) -> Result<Vec<Check>> {
    let unused = Unused::of(site, store.as_ref().ok()).await?;
    let host = site.clone();
    let passed_over = unused.clone();
    let look = move || {
        let notes = Vec::from_iter(host.registry().notes.iter().filter_map(|note| note()));
        (host.missing(|machine| !passed_over.has(machine), Scrutiny::Imports), notes)
    };
    let (missing, notes) = tokio::task::spawn_blocking(look).await?;
    let mut checks = vec![
        Check::new("machines", site.catalogue().broken.iter().map(|one| one.mistake.clone())),
        Check::new("tools", missing.iter().map(ToString::to_string)).noting(notes),
        services(site).await,
        disks(site).await?,
    ];
    match store {
        Err(error) => checks.push(Check::new("database", [causes(&error)])),
        Ok(store) => {
            checks.extend([
                database(site, &store).await?,
                workers(site, &store, &unused).await?,
                items(&store).await?,
            ]);
            checks.extend([schedules(site, &store).await?, alerts(site, &store).await?]);
            let blockers = store::vacuum_blockers(&store, long_transaction).await?;
            let described = |(what, advice)| {
                format!("{what}; it blocks vacuum, which slows every claim\n{advice}")
            };
            checks.push(Check::new("vacuum", blockers.into_iter().map(described)));
        }
    }
    Ok(checks)
}

async fn disks(site: &Site) -> Result<Check> {
    let mut folders = site.registry().folders.clone();
    folders.push(site.settings().data_dir.clone());
    let troubles =
        move || folders.iter().filter_map(|folder| disk::trouble(folder)).collect::<BTreeSet<_>>();
    Ok(Check::new("disks", tokio::task::spawn_blocking(troubles).await?))
}

async fn database(site: &Site, store: &Store) -> Result<Check> {
    let server = Server::of(store).await?;
    let connections = store::connections(store).await?;
    let mut problems =
        Vec::from_iter(site.check_against(store).await.err().map(|error| causes(&error)));
    let mut notes = vec![site.database().label()];
    if server.is_read_only {
        problems
            .push("it is read-only: a standby, or with default_transaction_read_only on".into());
    }
    if !server.is_utf8() {
        notes.push(format!(
            "its encoding is {}, so an item with other characters is refused; move it to UTF8",
            server.encoding
        ));
    }
    let in_use = format!("{} of its {} connections are in use", connections.used, connections.most);
    if connections.used >= connections.most {
        problems.push(format!("{in_use}; raise the limit, or run fewer workers"));
    } else if connections.spare() <= 0 {
        notes.push(format!("{in_use}, so steps take turns for their transactions"));
    }
    Ok(Check::new("database", problems).noting(notes))
}

/// Items that will not end by themselves, and whose status does not show it.
async fn items(store: &Store) -> Result<Check> {
    let (diverted, held): (Vec<_>, Vec<_>) = store::incidents(store)
        .await?
        .into_iter()
        .partition(|incident| incident.kind == "diverted");
    let cycle = store::wait_cycle(store).await?;
    Ok(Check::new("items", paragraphs(&held).into_iter().chain(cycle))
        .noting(paragraphs(&diverted)))
}

/// It only connects. A request could set something off, or tell a monitor that all is well.
async fn services(site: &Site) -> Check {
    let steps = site.machines().flat_map(|machine| &machine.steps);
    let of_steps = steps.filter_map(|step| {
        if let StepKind::Http(call) = &step.kind { Some(call.url.as_str()) } else { None }
    });
    let of_pings = site
        .machines()
        .flat_map(|machine| &machine.schedules)
        .filter_map(|schedule| schedule.ping.as_deref());
    let urls = of_steps.chain(of_pings).chain(site.settings().alerts.webhooks());
    let address = |text: &str| {
        let url =
            url::Url::parse(&Template::with_variables(text).fill(|_| Ok("x".into())).ok()?).ok()?;
        Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
    };
    let addresses: BTreeSet<String> = urls.filter_map(address).collect();
    let tries = addresses.iter().map(|address| async move {
        let connected =
            tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::TcpStream::connect(address)).await;
        let error = connected.unwrap_or_else(|_| Err(std::io::ErrorKind::TimedOut.into())).err()?;
        Some(format!("{address} cannot be reached directly: {error}"))
    });
    let unreachable = join_all(tries).await.into_iter().flatten();
    let has_proxy = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let (problems, notes): (Vec<_>, Vec<_>) = unreachable
        .partition(|text| !has_proxy || text.starts_with("127.") || text.starts_with("localhost:"));
    let probes = site.registry().services.iter().map(|(name, probe)| async move {
        let probed = tokio::time::timeout(6 * CONNECT_TIMEOUT, probe()).await;
        let error = probed.unwrap_or_else(|_| Err(anyhow::anyhow!("it does not answer"))).err()?;
        Some(format!("{name}: {}", causes(&error)))
    });
    Check::new("services", problems.into_iter().chain(join_all(probes).await.into_iter().flatten()))
        .noting(notes)
}

async fn workers(site: &Site, store: &Store, unused: &Unused) -> Result<Check> {
    let (replaced, dead): (Vec<_>, Vec<_>) =
        store::workers_dead(store).await?.into_iter().partition(|(_, replaced)| *replaced);
    let dead = dead.into_iter().map(|(name, _)| {
        format!("worker {name} is dead, and none has taken its place on that host")
    });
    let unserved = store::items_unserved(store).await?;
    let unserved = unserved.into_iter().map(|(machine, state, count, command)| {
        format!(
            "no worker serves {machine} at {state}, which has {}; start one with: {command}",
            counted(count, "item")
        )
    });
    let live = store.workers().await?;
    let idle = site
        .machines()
        .filter(|machine| !unused.has(machine))
        .filter(|machine| !live.iter().any(|worker| worker.machines.contains(&machine.name)));
    let idle: Vec<&str> = idle.map(|machine| machine.name.as_str()).collect();
    let (stopped, paused): (Vec<_>, Vec<_>) =
        store.pauses().await?.into_iter().partition(|pause| pause.by_step);
    let stopped = stopped.iter().map(|pause| {
        format!("a step paused itself: {pause}; mend that, then: {}", pause.resume_command())
    });
    let stalled = live
        .iter()
        .filter_map(|worker| Some(format!("worker {} {}", worker.name, worker.trouble.as_ref()?)));
    Ok(Check::new("workers", dead.chain(stalled).chain(unserved).chain(stopped))
        .noting(live.iter().map(|worker| format!("running: {}", worker.name)))
        .noting((!idle.is_empty()).then(|| format!("no worker serves: {}", idle.join(", "))))
        .noting((!replaced.is_empty()).then(|| {
            format!("died in the last day, and replaced: {}", counted(replaced.len(), "worker"))
        }))
        .noting(paused.iter().map(|pause| format!("paused: {pause}"))))
}

async fn schedules(site: &Site, store: &Store) -> Result<Check> {
    let mut problems = Vec::new();
    for schedule in ScheduleStatus::all(site, store).await? {
        let latest =
            schedule.latest().filter(|run| matches!(run.verdict, Verdict::Bad | Verdict::Missed));
        if let Some(Run { key, verdict, result, tick, .. }) = latest {
            let machine = &schedule.machine;
            problems.push(match verdict {
                Verdict::Missed => format!(
                    "{machine} missed {key}; make up for it with: stepwell schedules fire \
                     {machine} --from {}",
                    tick.date_naive()
                ),
                _ => format!("the last run of {machine}, {key}: {result}"),
            });
        }
        let ScheduleStatus { machine, cron, next_run, overdue, served, .. } = schedule;
        if overdue {
            let advice = if served {
                "; if earlier runs are not still busy, restart the worker, which may have an older \
                 file"
            } else {
                ""
            };
            problems.push(format!(
                "{machine} \"{cron}\" is overdue since {}{advice}",
                next_run.unwrap_or_default().to_rfc3339()
            ));
        }
        if !served {
            problems.push(format!(
                "no worker serves {machine}, so \"{cron}\" will not fire; start one with: stepwell \
                 worker"
            ));
        }
    }
    Ok(Check::new("schedules", problems))
}

async fn alerts(site: &Site, store: &Store) -> Result<Check> {
    let channels = Channel::all(site.settings());
    let is_heard = |machine: &str| channels.iter().any(|channel| channel.hears_of(machine));
    let unpinged = site
        .machines()
        .filter(|machine| machine.schedules.iter().any(|schedule| schedule.ping.is_none()));
    let (silent, unwatched): (Vec<_>, Vec<_>) =
        unpinged.map(|machine| &machine.name).partition(|machine| !is_heard(machine));
    let silent = silent.into_iter().map(|machine| {
        format!(
            "the schedule of {machine} has no alert, so nobody would hear of a failure; \
            set [alerts] or its `ping`"
        )
    });
    let failing = store::alerts_failing(store)
        .await?
        .into_iter()
        .filter(|(name, _)| channels.iter().any(|one| one.name() == *name));
    let failing =
        failing.map(|(name, error)| format!("the last alert to the {name} failed: {error}"));
    let unwatched = unwatched
        .into_iter()
        .map(|machine| format!("{machine} has no `ping`, and a dead worker sends no alert"));
    // Whoever wrote `alert_on` expects to hear of it.
    let own = site.machines().filter(|one| !one.is_built_in());
    let unheard = own.filter(|one| !one.alert_on.is_empty() && !is_heard(&one.name));
    let unheard = unheard.map(|machine| {
        format!("{0} has `alert_on`, and nobody to tell; set [alerts.machines.{0}]", machine.name)
    });
    Ok(Check::new("alerts", silent.chain(unheard).chain(failing)).noting(unwatched))
}
