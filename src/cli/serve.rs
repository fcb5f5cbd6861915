//! `stepwell serve`, and a worker's `--metrics`

use std::net::SocketAddr;

use anyhow::Result;

use super::{
    CommandContext, say,
    work::{Share, on_signals},
};
use crate::{
    CancellationToken, Site, Worker,
    engine::{reload::Reloader, settings::Address, store::Registrar},
    web::{self, Listener, WebSettings, accounts::users, axum::Router},
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A port, or an IP address and a port [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,
    #[command(flatten)]
    share: Share,
    /// Leave the work to other processes
    #[arg(long, conflicts_with_all = ["concurrency", "machines"])]
    no_worker: bool,
}

pub(super) async fn run(
    Arguments { listen, share, no_worker }: Arguments,
    context: &CommandContext,
) -> Result<()> {
    let site = share.site(context)?;
    let settings = WebSettings::of(site.settings())?;
    let listener = Listener::bind(listen.unwrap_or(settings.listen).0).await?;
    let worker = (!no_worker).then(|| share.worker(&site));
    if let Some(worker) = &worker {
        site.open_as(Registrar::Worker(&worker.served())).await?;
    }
    let web::Everything { routes, public } =
        web::everything(&site, worker.as_ref().map(Worker::health), listener.address).await?;

    let control = worker.as_ref().map(Worker::control);
    let stop = CancellationToken::new();
    let stopped = stop.clone().cancelled_owned();
    on_signals(move || control.as_ref().map_or_else(|| stop.cancel(), |control| control.stop()))?;
    let is_encrypted = settings.url.as_ref().is_some_and(|url| url.scheme() == "https");
    if !listener.address.ip().is_loopback() && !is_encrypted {
        tracing::warn!(
            "passwords cross the network unencrypted; put an HTTPS proxy in front, \
             and set [web] url"
        );
    }
    let url = settings.url.as_ref().map_or_else(|| listener.local_url(), ToString::to_string);
    let invitation = users::invite(site.store().await?).await?;
    let mut doors = vec![(listener, routes)];
    let mut news = vec![format!("The console is at {url}")];
    for web::Public { path, apart } in public {
        let mut base = url.clone();
        if let Some((address, routes)) = apart {
            let listener = Listener::bind(address).await?;
            base = listener.local_url();
            doors.push((listener, routes));
        }
        news.push(format!("The public pages are at {}{path}", base.trim_end_matches('/')));
    }
    say(news.join("\n"))?;
    if invitation.is_some() && settings.sso.is_some() {
        say("Add the first admin with: stepwell users add NAME --role admin --sso")?;
    } else if let Some(token) = invitation {
        say(format!(
            "Create the first admin with this link, which works once, \
             for a day:\n{url}setup?token={token}"
        ))?;
    }
    match worker {
        Some(worker) => beside(doors, worker.run()).await,
        None => {
            let mut reloader = Reloader::new(&site.latest(), site.store().await?);
            let reloading = async {
                loop {
                    reloader.next(|_| false).await;
                }
            };
            let work = async {
                tokio::select! { () = stopped => Ok(()), never = reloading => never }
            };
            beside(doors, work).await
        }
    }
}

/// Answers requests for as long as `work` lasts.
async fn beside(
    doors: Vec<(Listener, Router)>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let over = CancellationToken::new();
    let mut serving = tokio::task::JoinSet::new();
    for (listener, routes) in doors {
        tracing::info!("listening on {}", listener.address);
        serving.spawn(listener.serve(routes, over.clone()));
    }
    let ended = work.await;
    over.cancel();
    serving.join_all().await;
    ended
}

/// Runs `worker`, and answers for it at `address`.
pub(super) async fn with_metrics(site: &Site, worker: Worker, address: SocketAddr) -> Result<()> {
    let listener = Listener::bind(address).await?;
    site.open_as(Registrar::Worker(&worker.served())).await?;
    let routes = web::metrics_only(site, worker.health()).await?;
    beside(vec![(listener, routes)], worker.run()).await
}
