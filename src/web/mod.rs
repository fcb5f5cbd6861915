//! The console, the JSON API and the metrics, and what a pipeline needs to add pages of its own.
//!
//! ```
//! use stepwell::web::{Page, Result, Visit, axum::{Router, routing::get}, maud::{self, html}};
//!
//! async fn shelves(visit: Visit) -> Result<Page> {
//!     let rows: Vec<String> = stepwell::sqlx::query_scalar("SELECT name FROM shelves").fetch_all(visit.store()).await?;
//!     Ok(visit.page("Shelves", html! { ul { @for name in &rows { li { (name) } } } }))
//! }
//!
//! stepwell::App::new().register(|registry| {
//!     registry.pages("Shelves", "/shelves", Router::new().route("/shelves", get(shelves)))
//! });
//! ```
//!
//! Such a route is reached only by a signed-in user. Any method but GET and HEAD also needs an
//! operator, and the token that [`Visit::form`] adds. Such a form takes effect once, however often
//! it is sent. If its handler returns a [`Problem`] of the user's, they get the form back,
//! filled in and under the reason.

pub(crate) mod accounts;
mod additions;
mod api;
mod callbacks;
mod filter_params;
mod forms;
mod frame;
mod gate;
mod host;
mod monitor;
mod pages;
pub mod parts;
mod problem;
mod proxy;
mod rate;
mod server;
mod settings;
mod visit;

use std::{net::SocketAddr, sync::Arc};

pub use axum;
use axum::{Router, middleware, response::Redirect, routing::get};
pub use maud;

use crate::{
    Site, Store,
    engine::{
        machine::owner_of,
        settings::{Address, WebAddress},
        store,
        worker_health::WorkerHealth,
    },
};
pub use accounts::Role;
use accounts::secrets::Vault;
use additions::Additions;
pub use filter_params::Params;
pub use frame::Page;
pub use host::{Host, KeyHolder};
pub use problem::{Problem, Result};
pub use rate::{RateLimit, Sender};
pub(crate) use server::Listener;
pub(crate) use settings::WebSettings;
pub use visit::Visit;

const CONNECTIONS: u32 = 6;
/// Of an approval that names no fields, a reviewer sees so many of its env's first.
const GLIMPSE_FIELDS: usize = 6;

/// What all requests share.
struct Console {
    site: Site,
    store: Store,
    for_strangers: Store,
    settings: WebSettings,
    vault: Vault,
    /// Other hosts can reach it, by its settings.
    is_exposed: bool,
}

impl Console {
    /// It records what is done under the user's name, and shows only the items that their role may
    /// see.
    fn store_for(&self, user: &accounts::User) -> Store {
        let store = self.store.clone().acting_as(&user.name);
        let store = store.blind_to(&unseen_by(user.role, &self.site.latest()));
        if user.role == Role::Reviewer { store.confined_to(&user.reviews) } else { store }
    }
}

/// The machines that are kept from this role.
fn unseen_by(role: Role, site: &Site) -> Vec<String> {
    if role >= Role::Operator {
        return Vec::new();
    }
    let restricted = &site.registry().restricted;
    let branches = site.machines().filter(|machine| machine.is_branch()).map(|one| &one.name);
    let theirs = branches.filter(|branch| restricted.iter().any(|name| name == owner_of(branch)));
    restricted.iter().chain(theirs).cloned().collect()
}

/// Refuses a reviewer the machines that only operators see.
pub(crate) fn check_reviewable(
    site: &Site,
    machines: &[String],
) -> std::result::Result<(), crate::Mistake> {
    match unseen_by(Role::Reviewer, site).iter().find(|unseen| machines.contains(unseen)) {
        Some(machine) => {
            Err(crate::Mistake::new(format!("only operators see and decide on `{machine}`")))
        }
        None => Ok(()),
    }
}

/// What `serve` answers.
pub(crate) struct Everything {
    pub routes: Router,
    pub public: Vec<Public>,
}

/// Where public pages start, and their own address with its routes if they have one.
pub(crate) struct Public {
    pub path: String,
    pub apart: Option<(SocketAddr, Router)>,
}

/// For a console at `address`.
pub(crate) async fn everything(
    site: &Site,
    health: Option<Arc<WorkerHealth>>,
    address: SocketAddr,
) -> anyhow::Result<Everything> {
    let store = site.store().await?.apart(CONNECTIONS);
    let settings = WebSettings::of(site.settings())?;
    let own_address = WebAddress { url: settings.url.clone(), listen: Address(address) };
    store::served_at_note(&store, &own_address.base()).await?;
    let for_vault = site.clone();
    let vault = tokio::task::spawn_blocking(move || Vault::open(for_vault.settings())).await??;
    let is_exposed = settings.url.is_some() || !address.ip().is_loopback();
    let for_strangers = store.apart(CONNECTIONS);
    let console =
        Arc::new(Console { site: site.clone(), store, for_strangers, settings, vault, is_exposed });

    let added = Additions::of(site).pages.iter().map(|pages| pages.routes.clone());
    let pages = (added
        .fold(pages::of_work(), Router::merge)
        .route_layer(middleware::from_fn(gate::by_role)))
    .merge(pages::of_reviewing().route_layer(middleware::from_fn(gate::by_right_to_decide)))
    .merge(pages::of_account())
    .route_layer(middleware::from_fn(gate::signed_in))
    .merge(pages::of_signing_in())
    .fallback(async || Problem::not_found("there is no such page"))
    .layer(middleware::from_fn(forms::receive))
    .layer(middleware::from_fn_with_state(console.clone(), gate::recognise));
    let hosted = |routes: &Router| routes.clone().layer(axum::Extension(Host(console.clone())));
    let mut routes = Additions::of(site).routes.iter().map(hosted).fold(pages, Router::merge);
    let mut public = Vec::new();
    for pages in &Additions::of(site).public_pages {
        let start = Redirect::to(&pages.path);
        let apart = pages.address.map(|Address(address)| {
            (address, hosted(&pages.routes).route("/", get(async || start)))
        });
        if apart.is_none() {
            routes = routes.merge(hosted(&pages.routes));
        }
        public.push(Public { path: pages.path.clone(), apart });
    }
    let routes = routes
        .merge(frame::assets())
        .merge(callbacks::routes(console.clone()))
        .merge(api::routes(console))
        .merge(monitor::routes(site, health).await?);
    Ok(Everything { routes, public })
}

/// What `worker --metrics` answers.
pub(crate) async fn metrics_only(site: &Site, health: Arc<WorkerHealth>) -> anyhow::Result<Router> {
    monitor::routes(site, Some(health)).await
}
