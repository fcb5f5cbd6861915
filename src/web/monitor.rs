//! `/metrics`, `/healthz` and `/readyz`. They show only names and numbers. The metrics take a key
//! where a proxy shows. Since not every proxy does, a private label always takes one, and a
//! restricted machine an operator's.

use std::{
    net::SocketAddr,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::{
    Router,
    extract::{ConnectInfo, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder, proto::MetricFamily};
use sqlx::{Column, Row};
use tokio::time::{Instant, timeout_at};

use super::{
    Problem, Result, Role,
    accounts::keys,
    additions::{Additions, Metric},
    api, proxy, unseen_by,
};
use crate::{
    Site, Store,
    engine::{
        store::Status, unattended::ScheduleStatus, usage::Unused, worker_health::WorkerHealth,
    },
};

const READY_TIMEOUT: Duration = Duration::from_secs(3);
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone)]
struct Monitor {
    site: Site,
    store: Store,
    health: Option<Arc<WorkerHealth>>,
}

pub(super) async fn routes(
    site: &Site,
    health: Option<Arc<WorkerHealth>>,
) -> anyhow::Result<Router> {
    let monitor = Monitor { site: site.clone(), store: site.store().await?.apart(2), health };
    let router = Router::new()
        .route("/metrics", get(metrics))
        .route("/prometheus", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready));
    Ok(router.with_state(monitor))
}

async fn ready(State(Monitor { store, health, .. }): State<Monitor>) -> Result<&'static str> {
    let unready = |cause: &str| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause));
    if !tokio::time::timeout(READY_TIMEOUT, store.now()).await.is_ok_and(|answer| answer.is_ok()) {
        return unready("the database does not answer\n");
    }
    if let Some(stall) = health.as_ref().and_then(|health| health.stall()) {
        return unready(&format!("the worker cannot {}\n", stall.doing));
    }
    if health.is_some_and(|health| !health.is_working.load(Ordering::Relaxed)) {
        return unready("the worker has not joined\n");
    }
    Ok("ready\n")
}

/// While the database is away, it still reports that, and this process's own counts.
async fn metrics(
    State(Monitor { site, store, health }): State<Monitor>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Result<Response> {
    let deadline = Instant::now() + SCRAPE_TIMEOUT;
    let site = site.latest();
    let mut role = (!proxy::has_passed_one(&request, peer)).then_some(Role::Viewer);
    let key = api::key_in(request.headers()).map(String::from);
    let mut private_labels = &Additions::of(&site).private_labels[..];
    if let Some(key) = &key {
        match timeout_at(deadline, keys::holder_of(&store, key)).await {
            Ok(Ok(holder)) => {
                role = holder.map(|user| user.role);
                private_labels = &[];
            }
            // A key that cannot be checked counts as none.
            _ if role.is_some() => {}
            _ => {
                return Err(Problem::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the database does not answer\n",
                ));
            }
        }
    }
    let Some(role) = role.filter(|role| *role >= Role::Viewer) else {
        return Ok(api::key_refusal(key.is_some()));
    };
    let read = async {
        let unused = Unused::of(&site, Some(&store)).await?;
        anyhow::Ok((gauges(&site, &store).await?, unused))
    };
    let read = timeout_at(deadline, read).await.ok().and_then(anyhow::Result::ok);
    let is_up = read.is_some();
    let (registry, unused) = read.unwrap_or_default();
    gauge(&registry, "database_up", "Whether the database answered this scrape.", &[])?
        .with_label_values::<&str>(&[])
        .set(is_up.into());
    let of_worker = health
        .as_ref()
        .and_then(|health| health.metrics.get())
        .map(Registry::gather)
        .unwrap_or_default();
    let mut families = [registry.gather(), of_worker].concat();
    let mut unshown = unseen_by(role, &site);
    unshown.extend(site.machines().filter(|one| unused.has(one)).map(|one| one.name.clone()));
    leave_out(&unshown, private_labels, &mut families);
    let text = TextEncoder::new().encode_to_string(&families)?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
}

fn leave_out(machines: &[String], private_labels: &[&str], families: &mut Vec<MetricFamily>) {
    for family in families.iter_mut() {
        family.mut_metric().retain(|series| {
            !series.get_label().iter().any(|label| match label.name() {
                "machine" => machines.iter().any(|name| name == label.value()),
                name => private_labels.contains(&name),
            })
        });
    }
    // The encoder refuses an empty one.
    families.retain(|family| !family.get_metric().is_empty());
}

fn gauge(
    registry: &Registry,
    name: &str,
    help: &str,
    labels: &[&str],
) -> prometheus::Result<GaugeVec> {
    let gauge = GaugeVec::new(Opts::new(name, help).namespace("stepwell"), labels)?;
    registry.register(Box::new(gauge.clone()))?;
    Ok(gauge)
}

async fn gauges(site: &Site, store: &Store) -> anyhow::Result<Registry> {
    let registry = Registry::new();
    let gauge = |name, help, labels: &[&str]| gauge(&registry, name, help, labels);
    let items = gauge("items", "Items by where they stand.", &["machine", "state", "status"])?;
    let help = "How long the oldest ready item has stood at its step.";
    let oldest = gauge("oldest_ready_seconds", help, &["machine", "state"])?;
    let paused = gauge("paused", "Whether a pause holds up the step.", &["machine", "state"])?;
    let workers = gauge("workers", "Live workers that serve the machine.", &["machine"])?;
    let pauses = store.pauses().await?;
    let live = store.workers().await?;
    for machine in site.machines() {
        let name = machine.name.as_str();
        workers.with_label_values(&[name]).set(
            live.iter().filter(|worker| worker.machines.contains(&machine.name)).count() as f64,
        );
        // A series that starts at 0 lets a rule see its first rise.
        for step in machine.step_names() {
            for status in [Status::Ready, Status::Running, Status::Waiting, Status::Failed] {
                items.with_label_values(&[name, step, status.as_str()]).set(0.0);
            }
            oldest.with_label_values(&[name, step]).set(0.0);
            paused
                .with_label_values(&[name, step])
                .set(pauses.iter().any(|pause| pause.covers(name, step)).into());
        }
        for state in &machine.finals {
            items.with_label_values(&[name, state, "finished"]).set(0.0);
        }
    }
    for row in store.counts(None).await? {
        items
            .with_label_values(&[&row.machine, &row.state, row.status.as_str()])
            .set(row.count as f64);
        if let Some(seconds) = row.oldest_seconds.filter(|_| row.status == Status::Ready) {
            oldest.with_label_values(&[&row.machine, &row.state]).set(seconds);
        }
    }

    let labels = ["machine", "schedule", "cron"];
    let help = "When a run last reached the machine's first final state; 0 if none has.";
    let success = gauge("schedule_last_success_timestamp_seconds", help, &labels)?;
    let fired = gauge(
        "schedule_last_run_timestamp_seconds",
        "The last tick that was run; 0 if none was.",
        &labels,
    )?;
    let overdue = gauge("schedule_overdue", "Whether a tick is over a minute late.", &labels)?;
    for schedule in ScheduleStatus::all(site, store).await? {
        let labels = [&schedule.machine, &schedule.name, &schedule.cron];
        for (gauge, time) in [(&success, schedule.last_success), (&fired, schedule.last_run)] {
            gauge.with_label_values(&labels).set(time.map_or(0, |time| time.timestamp()) as f64);
        }
        overdue.with_label_values(&labels).set(schedule.overdue.into());
    }
    for (name, metric) in &Additions::of(site).metrics {
        if let Err(error) = add_queried(&registry, name, metric, store).await {
            tracing::warn!("could not read the metric {name}: {error}");
        }
    }
    Ok(registry)
}

async fn add_queried(
    registry: &Registry,
    name: &str,
    metric: &Metric,
    store: &Store,
) -> anyhow::Result<()> {
    let rows = sqlx::query(metric.query).fetch_all(store).await?;
    let Some((value, labels)) = rows.first().and_then(|row| row.columns().split_last()) else {
        return Ok(());
    };
    let options = Opts::new(name, metric.help).namespace("stepwell");
    let names: Vec<&str> = labels.iter().map(Column::name).collect();
    let counter = CounterVec::new(options.clone(), &names)?;
    let gauge = GaugeVec::new(options, &names)?;
    for row in &rows {
        let labels: Vec<&str> =
            labels.iter().map(|label| row.try_get(label.ordinal())).collect::<sqlx::Result<_>>()?;
        let value: f64 = row.try_get(value.ordinal())?;
        if metric.is_counter {
            counter.with_label_values(&labels).inc_by(value.max(0.0))
        } else {
            gauge.with_label_values(&labels).set(value)
        }
    }
    Ok(registry.register(if metric.is_counter { Box::new(counter) } else { Box::new(gauge) })?)
}
