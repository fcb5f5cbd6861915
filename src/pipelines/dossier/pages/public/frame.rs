//! What every public page has around it, and the links from it.

use std::sync::{Mutex, PoisonError};

use stepwell::web::{
    maud::{DOCTYPE, Markup, html},
    parts::link,
};

use super::{
    address::{Address, Form},
    words::Language,
};
use crate::pipelines::dossier::settings::Settings;

/// One page while it is written.
pub(crate) struct Frame<'a> {
    pub here: Address,
    pub language: Language,
    settings: &'a Settings,
    /// What stands before each link.
    root: String,
    /// Files have no search.
    pub has_search: bool,
    /// That of a search, which stays with its language.
    pub query: Vec<(&'static str, String)>,
    linked: Mutex<Vec<Address>>,
}

impl<'a> Frame<'a> {
    pub fn served(settings: &'a Settings, here: Address) -> Self {
        let language = match here.form() {
            Some(Form::Page(language)) => language,
            _ => Language::Dutch,
        };
        let root = super::PATH.into();
        Self {
            here,
            language,
            settings,
            root,
            has_search: true,
            query: Vec::new(),
            linked: Mutex::default(),
        }
    }

    /// Its links are relative, so that the folder works wherever it is put.
    pub fn exported(settings: &'a Settings, here: Address) -> Self {
        let root = "../".repeat(here.to_string().matches('/').count());
        Self { root, has_search: false, ..Self::served(settings, here) }
    }

    pub fn form(&self) -> Form {
        self.here.form().unwrap_or(Form::Page(self.language))
    }

    pub fn say(&self, dutch: &'static str, english: &'static str) -> &'static str {
        self.language.say(dutch, english)
    }

    pub fn link(&self, address: Address) -> String {
        let link = format!("{}{address}", self.root);
        self.linked.lock().unwrap_or_else(PoisonError::into_inner).push(address);
        link
    }

    /// All that it has linked to.
    pub fn into_links(self) -> Vec<Address> {
        self.linked.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// To this page in another form, with `more` after its query.
    pub fn link_here(&self, form: Form, more: &[(&'static str, &str)]) -> String {
        let query = self.query.iter().map(|(name, value)| (*name, &**value));
        link(&self.link(self.here.as_form(form)), query.chain(more.iter().copied()))
    }

    /// Its `content` is in the page's language, and its `title` may be a user's Dutch.
    pub fn page(&self, title: Option<(&str, Language)>, content: Markup) -> String {
        let site = self.settings.public_name.as_deref();
        let site = site.unwrap_or(self.say("Openbaar gemaakte dossiers", "Published dossiers"));
        let (heading, written_in) = title.unwrap_or((site, self.language));
        let other = self.language.other();
        let page = html! {
            (DOCTYPE)
            html lang=(self.language.code()) {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (heading) @if title.is_some() { " · " (site) } }
                    link rel="stylesheet" href=(self.link(Address::Style));
                }
                body {
                    header {
                        a.skip href="#main" { (self.say("Naar de inhoud", "Skip to the content")) }
                        a.site href=(self.link(Address::List(1, self.form()))) { (site) }
                        nav aria-label=(self.say("Hoofdmenu", "Main menu")) {
                            @if self.has_search {
                                a href=(self.link(Address::Search(self.form()))) {
                                    (self.say("Zoeken", "Search"))
                                }
                            }
                            a href=(self.link_here(Form::Page(other), &[]))
                                lang=(other.code()) hreflang=(other.code()) {
                                (other.say("Nederlands", "English"))
                            }
                        }
                    }
                    main #main { h1 lang=(written_in.code()) { (heading) } (content) }
                    footer {
                        a href=(self.link_here(Form::Json, &[])) {
                            (self.say("Deze pagina als JSON", "This page as JSON"))
                        }
                    }
                }
            }
        };
        page.into_string()
    }

    pub fn steps(&self, back: Option<String>, on: Option<String>) -> Markup {
        html! {
            @if back.is_some() || on.is_some() {
                nav.steps aria-label=(self.say("Bladeren", "More pages")) {
                    @if let Some(back) = back {
                        a href=(back) rel="prev" { (self.say("Vorige", "Previous")) }
                    }
                    @if let Some(on) = on { a href=(on) rel="next" { (self.say("Volgende", "Next")) } }
                }
            }
        }
    }
}
