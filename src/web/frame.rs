//! What surrounds every page, and the files that it loads.

use std::sync::LazyLock;

use axum::{
    Router,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use maud::{DOCTYPE, Markup, html};
use sha2::{Digest, Sha256};

use super::{Role, Visit, additions::Additions, forms::Draft, parts::sentence};

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("/assets/console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// In each asset's address, so that a browser may keep it until the next release.
static VERSION: LazyLock<String> =
    LazyLock::new(|| hex::encode(&Sha256::digest(ASSETS.map(|asset| asset.2).concat())[..6]));

const WORK: [(&str, &str, Role); 5] = [
    ("Overview", "/", Role::Viewer),
    ("Items", "/items", Role::Viewer),
    ("Failures", "/failures", Role::Viewer),
    ("Approvals", "/approvals", Role::Reviewer),
    ("Submit", "/submit", Role::Operator),
];
const SYSTEM: [(&str, &str, Role); 4] = [
    ("Schedules", "/schedules", Role::Viewer),
    ("Health", "/health", Role::Operator),
    ("Log", "/log", Role::Viewer),
    ("Users", "/users", Role::Admin),
];

pub(super) fn assets() -> Router {
    ASSETS.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers =
            [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")];
        router.route(path, get(async move || (headers, text)))
    })
}

/// A whole page. [`Visit::page`] makes one.
#[must_use]
pub struct Page {
    title: String,
    content: Markup,
    menu: Option<Markup>,
    notice: Option<String>,
    draft: Option<Draft>,
    above: Markup,
    tools: Markup,
    is_live: bool,
}

impl Page {
    /// With no menu, for someone who is not signed in.
    pub(super) fn alone(title: impl Into<String>, content: Markup) -> Self {
        Self {
            title: title.into(),
            content,
            menu: None,
            notice: None,
            draft: None,
            above: html! {},
            tools: html! {},
            is_live: false,
        }
    }

    pub(super) fn framed(visit: &Visit, title: String, content: Markup) -> Self {
        Self {
            menu: visit.is_admitted.then(|| menu(visit)),
            notice: visit.session.notice.clone(),
            draft: visit.session.draft.as_deref().and_then(Draft::from_json),
            ..Self::alone(title, content)
        }
    }

    /// Puts a line above the heading, such as a link to where the page belongs.
    pub fn under(self, above: Markup) -> Self {
        Self { above, ..self }
    }

    /// Puts buttons beside the heading.
    pub fn with_tools(self, tools: Markup) -> Self {
        Self { tools, ..self }
    }

    /// Has the browser bring the page up to date every few seconds. It holds back while the user
    /// has filled something in, and never changes the link or button under the pointer.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }
}

fn brand() -> Markup {
    html! {
        a.brand href="/" {
            img src={ "/assets/icon.svg?" (*VERSION) } alt="" width="24" height="24"; "Stepwell"
        }
    }
}

fn menu(visit: &Visit) -> Markup {
    let path = visit.here.split('?').next().unwrap_or_default();
    let added = Additions::of(visit.site())
        .pages
        .iter()
        .filter(|pages| !pages.unconfigured.is_some_and(|name| visit.unused.has_pipeline(name)))
        .map(|pages| (pages.title.as_str(), pages.path.as_str(), Role::Viewer));
    let is_current = |to: &str| {
        path.strip_prefix(to).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let mut groups = [WORK.to_vec(), added.collect(), SYSTEM.to_vec()];
    groups.iter_mut().for_each(|group| group.retain(|(.., role)| visit.is(*role)));
    html! {
        header.menu {
            (brand())
            nav aria-label="Pages" {
                @for group in groups.iter().filter(|group| !group.is_empty()) {
                    ul {
                        @for (title, to, _) in group {
                            li {
                                a href=(to) aria-current=[is_current(to).then_some("page")] {
                                    (title) }
                            }
                        }
                    }
                }
            }
            .who {
                small #zone {}
                a href="/account" aria-current=[is_current("/account").then_some("page")] {
                    (visit.user_name()) " " small { (visit.session.user.role) }
                }
                (way_out(visit))
            }
        }
    }
}

/// Only the proxy can sign out one whom it has signed in.
fn way_out(visit: &Visit) -> Markup {
    if !visit.session.user.is_sso {
        return visit.form("/sign-out", html! { button.quiet { "Sign out" } });
    }
    let page = visit.visitor.console.settings.sso.as_ref().and_then(|sso| sso.sign_out.as_ref());
    html! { @if let Some(page) = page { a href=(page) { "Sign out" } } }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        // A refresh would empty the form again.
        let is_live = self.is_live && self.draft.is_none();
        let content =
            self.draft.as_ref().map_or(self.content.clone(), |draft| draft.fill(&self.content));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Stepwell" }
                    link rel="icon" href={ "/assets/icon.svg?" (*VERSION) };
                    link rel="stylesheet" href={ "/assets/console.css?" (*VERSION) };
                    script type="module" src={ "/assets/console.js?" (*VERSION) } {}
                }
                body.alone[self.menu.is_none()] {
                    a.skip href="#main" { "Skip to the content" }
                    (self.menu.clone().unwrap_or_else(brand))
                    main #main tabindex="-1" {
                        @if let Some(notice) = &self.notice {
                            p.alert.notice.finished role="status" { (notice) }
                        }
                        @if let Some(draft) = &self.draft {
                            p.alert.notice.failed role="alert" { (sentence(&draft.reason)) }
                        }
                        @if is_live {
                            p #held .alert.toast.waiting role="status" hidden {
                                "This has changed since it was shown. "
                                a href="" { "Show it as it is now" }
                            }
                            p #stale .alert.toast.waiting role="status" hidden {
                                "The server does not answer, so this page may be out of date."
                            }
                        }
                        div data-live[is_live] {
                            .heading {
                                div { .above { (self.above) } h1 { (self.title) } }
                                .tools { (self.tools) }
                            }
                            (content)
                        }
                    }
                }
            }
        };
        page.into_response()
    }
}
