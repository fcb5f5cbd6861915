//! Stands in for Hyrax, which cannot run here. It is written from the source of each [`Profile`],
//! and names the file that each part follows; a path is Hyrax's unless it says otherwise. Like a
//! real site, it wants cookies and CSRF tokens, attaches files late, drops unknown fields, and
//! searches with a lag.

mod pages;
mod profile;
mod reads;
mod repository;
mod routes;
mod wire;
mod writes;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{Router, extract::DefaultBodyLimit};
use tempfile::TempPath;

use crate::support::Desk;
pub use profile::Profile;
pub use repository::Work;
use repository::{FileSet, Job};
use wire::Call;
pub use wire::Fate;

pub const EMAIL: &str = "migrator@example.org";
pub const PASSWORD: &str = "dummy-password";

#[derive(Clone)]
struct Session {
    csrf: String,
    is_signed_in: bool,
}

type Fates = Box<dyn FnMut(&str) -> Fate + Send>;

#[derive(Default)]
pub struct Site {
    pub profile: Profile,
    /// For the search and the background jobs.
    pub lag: Duration,
    pub grants_solr: bool,
    pub solr_fails: bool,
    pub is_read_only: bool,
    /// The only visibility that the admin set's template allows, also after an embargo.
    pub fixed_visibility: Option<&'static str>,
    /// Valkyrie, while the site moves over from ActiveFedora.
    pub has_wings_too: bool,
    /// Oregon Digital's `CF_ENABLED`.
    pub challenges_bots: bool,
    pub reviews_deposits: bool,
    pub user_is_manager: bool,
    pub user_may_deposit: bool,
    pub search_is_blind: bool,
    pub loses_files: bool,
    pub drops_a_member: bool,
    /// Is given each request as "METHOD path".
    pub fates: Option<Fates>,
    pub requests: Vec<String>,
    pub other_admin_sets: Vec<String>,
    pub collections: HashSet<String>,
    pub works: BTreeMap<String, Work>,
    pub file_sets: HashMap<String, FileSet>,
    pub uploads: Vec<Option<(String, Arc<TempPath>)>>,
    sessions: HashMap<String, Session>,
    jobs: Vec<(Instant, Job)>,
    ids: u32,
    url: String,
}

impl Site {
    fn admin_sets(&self) -> Vec<String> {
        [&[self.profile.default_admin_set().into()], &self.other_admin_sets[..]].concat()
    }
}

#[derive(Clone)]
pub struct Hyrax(Arc<Mutex<Site>>);

impl Hyrax {
    pub fn start(desk: &Desk) -> Self {
        Self::start_as(desk, Profile::of_this_test())
    }

    pub fn start_as(desk: &Desk, profile: Profile) -> Self {
        println!("Hyrax has the profile {profile:?}");
        let listener = desk.runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let hyrax = Self(Arc::new(Mutex::new(Site {
            profile,
            url: format!("http://{}", listener.local_addr().unwrap()),
            lag: Duration::from_millis(150),
            user_is_manager: true,
            user_may_deposit: true,
            collections: ["maps", "old", "new"].map(String::from).into(),
            ..Site::default()
        })));
        let routes = Router::new()
            .fallback(wire::answer)
            .layer(DefaultBodyLimit::disable())
            .with_state(hyrax.clone());
        desk.runtime.spawn(async { axum::serve(listener, routes).await });
        hyrax
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        let mut site = self.0.lock().unwrap();
        site.run_jobs_due_by(Instant::now());
        site
    }

    /// As it is once its background jobs have run.
    pub fn settled(&self) -> MutexGuard<'_, Site> {
        let mut site = self.site();
        let all_due = Instant::now() + site.lag;
        site.run_jobs_due_by(all_due);
        site
    }

    /// The `[hyrax]` section that reaches it, to which keys can be added.
    pub fn settings(&self) -> String {
        let site = self.site();
        let url = &site.url;
        let mut settings =
            format!("[hyrax]\nurl = '{url}'\nemail = '{EMAIL}'\npassword = '{PASSWORD}'\n");
        settings += "defaults.creator = 'Unknown'\n";
        if site.grants_solr {
            settings += &format!("solr_url = '{url}/solr/core'\n");
        }
        if site.profile == Profile::Oregon {
            settings += "work_type = 'Generic'
                listed = ['resource_type', 'rights_statement']
                defaults.resource_type = 'http://purl.org/dc/dcmitype/Image'
                defaults.rights_statement = 'http://rightsstatements.org/vocab/CNE/1.0/'\n";
        }
        settings
    }

    /// The only work with this title.
    #[track_caller]
    pub fn work(&self, title: &str) -> Work {
        let found: Vec<Work> = self
            .site()
            .works
            .values()
            .filter(|work| work.fields["title"][0] == title)
            .cloned()
            .collect();
        assert_eq!(found.len(), 1, "works titled {title}");
        found[0].clone()
    }

    /// Its members in order: a child's title, or a file's content.
    pub fn members(&self, title: &str) -> Vec<String> {
        let work = self.work(title);
        let site = self.site();
        let shown = |id: &String| match site.file_sets.get(id) {
            Some(set) => set
                .content
                .as_ref()
                .map_or("nothing".into(), |path| std::fs::read_to_string(&**path).unwrap()),
            None => site.works[id].fields["title"][0].as_str().unwrap().into(),
        };
        work.members.iter().map(shown).collect()
    }

    pub fn work_count(&self) -> usize {
        self.site().works.len()
    }

    pub fn count(&self, request: &str) -> usize {
        self.site().requests.iter().filter(|line| line.starts_with(request)).count()
    }

    /// The next request that starts like this meets `fate`.
    pub fn once(&self, request: &'static str, fate: Fate) {
        let mut fate = Some(fate);
        self.site().fates = Some(Box::new(move |line| {
            fate.take_if(|_| line.starts_with(request)).unwrap_or(Fate::Answered)
        }));
    }

    pub fn end_sessions(&self) {
        self.site().sessions.clear();
    }

    pub fn renew_tokens(&self) {
        self.site().sessions.values_mut().for_each(|session| session.csrf = token());
    }

    /// As from a browser that came in through single sign-on.
    pub fn cookie(&self) -> String {
        self.site().sessions.insert("sso".into(), Session { csrf: token(), is_signed_in: true });
        "theme=dark; _hyrax_session=sso".into()
    }
}

fn token() -> String {
    format!("{:x}+/=", fastrand::u128(..))
}
