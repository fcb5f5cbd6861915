//! One request of a signed-in user.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
    response::Redirect,
};
use maud::{Markup, html};

use super::{
    Page, Problem, Result, Role,
    accounts::{User, sessions::Session},
    gate::Visitor,
};
use crate::{
    Site, Store,
    engine::{machine::Machine, usage::Unused},
};

/// A signed-in user's request. Take it as an argument of a handler.
#[derive(Clone)]
pub struct Visit {
    pub(super) visitor: Visitor,
    pub(super) session: Session,
    store: Store,
    site: Site,
    pub(super) unused: Unused,
    /// The path and query that were asked for.
    pub(super) here: String,
    /// False while the user must first choose a password or set up a second factor.
    pub(super) is_admitted: bool,
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "sign in first"))
    }
}

impl Visit {
    pub(super) async fn new(visitor: Visitor, session: Session, is_admitted: bool) -> Result<Self> {
        let here = visitor.here.clone();
        let store = visitor.console.store_for(&session.user);
        let site = visitor.console.site.latest();
        let unused = Unused::of(&site, Some(&store)).await?;
        Ok(Self { visitor, session, store, site, unused, here, is_admitted })
    }

    /// The database. What is done through it is recorded under the user's name.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The settings and machines.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// The user's name.
    pub fn user_name(&self) -> &str {
        &self.session.user.name
    }

    /// Whether the user has this role or a higher one.
    pub fn is(&self, role: Role) -> bool {
        self.session.user.role >= role
    }

    /// Whether the user may know anything of this machine's items.
    pub(super) fn sees(&self, machine: &str) -> bool {
        self.store.sees(machine)
    }

    /// Those that the user may see, less those of the pipelines that are not in use.
    pub(super) fn machines(&self) -> impl Iterator<Item = &Machine> {
        let all = self.site.machines().map(AsRef::as_ref);
        all.filter(|machine: &&Machine| self.sees(&machine.name) && !self.unused.has(machine))
    }

    pub(super) fn may_decide(&self) -> bool {
        require_deciding(&self.session.user).is_ok()
    }

    /// Refuses a user with a lower role.
    pub fn require(&self, role: Role) -> Result<()> {
        require(&self.session.user, role)
    }

    /// `content` under a heading, in the console's frame.
    pub fn page(&self, title: impl Into<String>, content: Markup) -> Page {
        Page::framed(self, title.into(), content)
    }

    /// A form that posts to `action`, with the token that proves where it came from.
    pub fn form(&self, action: &str, content: Markup) -> Markup {
        self.visitor.form(action, content)
    }

    /// The same for a form with files.
    pub fn upload_form(&self, action: &str, content: Markup) -> Markup {
        self.visitor.upload_form(action, content)
    }

    /// For a form that should be confirmed: a page that asks `question` and sends the form again,
    /// or `None` once the user has agreed there.
    pub fn ask_first(&self, question: &str, effect: Markup, button: &str) -> Option<Page> {
        let sent = self.visitor.sent.as_ref().filter(|sent| sent.field("confirmed").is_none())?;
        let fields = html! {
            @for (name, value) in &sent.fields { input type="hidden" name=(name) value=(value); }
            (effect)
            .row.below {
                button.primary name="confirmed" value="true" { (button) }
                a.button href=(local(&self.here)) { "Go back" }
            }
        };
        Some(self.page(question, html! { .card.narrow { (self.form(&sent.action, fields)) } }))
    }

    /// Sends the browser on to a page of the console, which shows `notice` once.
    pub async fn done(&self, notice: &str, then: &str) -> Result<Redirect> {
        self.session.set_notice(&self.store, Some(notice)).await?;
        Ok(onward(then))
    }
}

pub(super) fn require(user: &User, role: Role) -> Result<()> {
    let message = || {
        format!(
            "this takes the role {role}, and {} has the role {}; an admin can change that",
            user.name, user.role
        )
    };
    if user.role >= role { Ok(()) } else { Err(Problem::new(StatusCode::FORBIDDEN, message())) }
}

/// A reviewer may, though a viewer may not.
pub(super) fn require_deciding(user: &User) -> Result<()> {
    if user.role == Role::Reviewer { Ok(()) } else { require(user, Role::Operator) }
}

/// `path` if it is one of this server's, or else the overview.
pub(super) fn local(path: &str) -> &str {
    let is_local = path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_local { path } else { "/" }
}

pub(super) fn onward(path: &str) -> Redirect {
    Redirect::to(local(path))
}
