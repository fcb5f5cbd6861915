//! What pipelines add to the console, the API and the metrics.

use std::collections::BTreeMap;

use crate::{Registry, Site, engine::settings::Address};

pub(super) struct Metric {
    pub help: &'static str,
    pub query: &'static str,
    pub is_counter: bool,
}

/// An entry in the console's menu, and the routes behind it.
pub(super) struct Pages {
    pub title: String,
    pub path: String,
    pub routes: axum::Router,
    /// Its pipeline, if that has no settings.
    pub unconfigured: Option<&'static str>,
}

/// Pages that need no sign-in.
pub(super) struct PublicPages {
    pub path: String,
    pub address: Option<Address>,
    pub routes: axum::Router,
}

#[derive(Default)]
pub(super) struct Additions {
    pub pages: Vec<Pages>,
    pub routes: Vec<axum::Router>,
    pub public_pages: Vec<PublicPages>,
    /// By machine.
    pub decision_pages: BTreeMap<String, fn(&str) -> String>,
    pub metrics: BTreeMap<&'static str, Metric>,
    pub private_labels: Vec<&'static str>,
}

static NONE: Additions = Additions {
    pages: Vec::new(),
    routes: Vec::new(),
    public_pages: Vec::new(),
    decision_pages: BTreeMap::new(),
    metrics: BTreeMap::new(),
    private_labels: Vec::new(),
};

impl Additions {
    pub fn of(site: &Site) -> &Self {
        site.registry().extension().unwrap_or(&NONE)
    }
}

impl Registry {
    /// Adds `routes` to the console, and a link to `path` to its menu. See [`web`](crate::web).
    pub fn pages(&mut self, title: &str, path: &str, routes: axum::Router) -> &mut Self {
        let unconfigured = self.unconfigured;
        self.extend(|added: &mut Additions| {
            added.pages.retain(|pages| pages.path != path);
            added.pages.push(Pages {
                title: title.into(),
                path: path.into(),
                routes,
                unconfigured,
            });
        })
    }

    /// For a machine whose approvals need more than an env can show. In place of the choices, the
    /// console links to the page that `address` gives for an item's key. That page posts `seen`,
    /// `outcome` and `next` to `/items/{id}/decide`.
    pub fn decision_page(&mut self, machine: &str, address: fn(&str) -> String) -> &mut Self {
        self.extend(|added: &mut Additions| {
            added.decision_pages.insert(machine.into(), address);
        })
    }

    /// Adds `routes` to `serve` with no sign-in before them, for an API. Their handlers take a
    /// [`Host`](crate::web::Host), and must check the caller's key themselves.
    pub fn routes(&mut self, routes: axum::Router) -> &mut Self {
        self.extend(|added: &mut Additions| {
            added.routes.push(routes);
        })
    }

    /// Adds pages that anyone may see, and that start at `path`. With an `address`, `serve` answers
    /// them only there, and nothing else there. Their handlers take a [`Host`](crate::web::Host).
    pub fn public_pages(
        &mut self,
        path: &str,
        address: Option<Address>,
        routes: axum::Router,
    ) -> &mut Self {
        self.extend(|added: &mut Additions| {
            added.public_pages.retain(|pages| pages.path != path);
            added.public_pages.push(PublicPages { path: path.into(), address, routes });
        })
    }

    /// Adds `stepwell_NAME` to `/metrics`. Each row of `query` is a series: text columns that are
    /// its labels, and last its value, a `float8`. It runs at every scrape, so it must not read a
    /// large table.
    pub fn gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        query: &'static str,
    ) -> &mut Self {
        self.extend(|added: &mut Additions| {
            added.metrics.insert(name, Metric { help, query, is_counter: false });
        })
    }

    /// Shows the series that have this label only to a scrape with an API key.
    pub fn private_label(&mut self, label: &'static str) -> &mut Self {
        self.extend(|added: &mut Additions| added.private_labels.push(label))
    }

    /// Like [`Self::gauge`], for values that only rise.
    pub fn counter(
        &mut self,
        name: &'static str,
        help: &'static str,
        query: &'static str,
    ) -> &mut Self {
        self.extend(|added: &mut Additions| {
            added.metrics.insert(name, Metric { help, query, is_counter: true });
        })
    }
}
