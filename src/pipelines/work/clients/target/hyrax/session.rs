//! Requests to Hyrax: signing in, again when the session ends, and telling what a failure may have
//! done.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    cookie::{CookieStore, Jar},
    header,
};
use scraper::{Html, Selector};
use serde_json::Value;
use stepwell::{Mistake, StepError, StepResult, kit::http};
use tokio::{
    sync::{Mutex, Semaphore},
    task::spawn_blocking,
};
use url::Url;

use super::settings::Settings;

const SIGN_IN: [&str; 2] = ["users", "sign_in"];
const BODY_BYTES_MAX: usize = 32 << 20;
/// Long enough for the pause to reach every step, so that the account is not locked by many tries.
const REFUSAL_MEMORY: Duration = Duration::from_secs(5);
const READ_TRIES: u32 = 4;

pub(super) struct Site {
    pub url: Url,
    pub settings: Settings,
    client: http::Client,
    sign_in_state: Mutex<SignIn>,
    turns: Semaphore,
}

#[derive(Default)]
enum SignIn {
    #[default]
    Out,
    In(Arc<Session>),
    Refused(Instant, StepError),
}

#[derive(Default)]
struct Session {
    jar: Jar,
    csrf: String,
}

pub(super) struct Reply {
    pub status: StatusCode,
    pub location: Option<Url>,
    pub body: Vec<u8>,
    judged: StepResult<()>,
}

/// Why a write has no good reply.
pub(super) struct Failure {
    pub error: StepError,
    pub may_have_happened: bool,
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

fn undone(error: StepError) -> Failure {
    Failure { error, may_have_happened: false }
}

fn unanswered(error: reqwest::Error) -> Failure {
    Failure {
        may_have_happened: !error.is_connect(),
        error: StepError::from(error.without_url()).about("Hyrax did not answer"),
    }
}

impl Reply {
    async fn of(mut response: Response) -> Result<Self, Failure> {
        let location = response
            .headers()
            .get(header::LOCATION)
            .and_then(|to| response.url().join(to.to_str().ok()?).ok());
        let body = http::body(&mut response, BODY_BYTES_MAX).await;
        let body = body.map_err(|error| Failure {
            error: error.about("Hyrax did not answer"),
            may_have_happened: true,
        })?;
        Ok(Self { status: response.status(), location, body, judged: http::judge(&response) })
    }

    pub fn json(&self) -> StepResult<Value> {
        serde_json::from_slice(&self.body).map_err(|_| {
            StepError::temporary("Hyrax answered with something other than JSON")
                .with_output(self.text())
        })
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.body[..self.body.len().min(2000)]).into()
    }

    pub fn leads_to(&self, part: &str) -> bool {
        self.status.is_redirection()
            && self.location.as_ref().is_some_and(|to| to.path().contains(part))
    }

    fn wants_signing_in(&self) -> bool {
        self.status == StatusCode::UNAUTHORIZED || self.leads_to("/sign_in")
    }

    /// Rails' own 422, which lacks the `errors` of Hyrax's.
    fn is_csrf_refusal(&self) -> bool {
        self.status == StatusCode::UNPROCESSABLE_ENTITY
            && !self.json().is_ok_and(|body| body.get("errors").is_some())
    }

    /// Itself if it is a 2xx.
    pub fn success(self, doing: &str) -> Result<Self, Failure> {
        let Err(error) = self.judged.clone() else { return Ok(self) };
        let said = self
            .json()
            .ok()
            .and_then(|body| Some(body.get("errors").or(body.get("description"))?.to_string()));
        let error = match (self.status.as_u16(), said) {
            (300..400, _) => {
                let to = self.location.as_ref().map_or("", |to| to.path());
                StepError::temporary(format!("it redirects to {to}, as it does in read-only mode"))
            }
            (400..500, Some(said)) if error.is_permanent() => {
                StepError::permanent(format!("{error}: {said:.1000}"))
            }
            _ => error,
        };
        // Valkyrie's `errors` is a string, also where a step after the save has failed.
        let may_be_saved = self.json().is_ok_and(|body| body["errors"].is_string());
        Err(Failure {
            error: error.about(format!("Hyrax did not {doing}")).with_output(self.text()),
            may_have_happened: self.status.is_server_error() || may_be_saved,
        })
    }

    /// For each selector and attribute, that attribute of every element that matches.
    pub async fn select<const N: usize>(
        self,
        wanted: [(&'static str, &'static str); N],
    ) -> StepResult<[Vec<String>; N]> {
        let select = move || {
            let page = Html::parse_document(&String::from_utf8_lossy(&self.body));
            wanted.map(|(selector, attribute)| {
                let values = |selector| {
                    page.select(&selector)
                        .filter_map(|element| element.attr(attribute))
                        .map(Into::into)
                        .collect()
                };
                Selector::parse(selector).map(values).unwrap_or_default()
            })
        };
        Ok(spawn_blocking(select).await?)
    }
}

impl Site {
    pub fn new(settings: Settings) -> Result<Self, Mistake> {
        let url = http::server_url("[hyrax] url", settings.url.as_deref().unwrap_or_default())?;
        let turns = Semaphore::new(settings.connections.get().into());
        Ok(Self {
            url,
            settings,
            client: http::Client::default(),
            sign_in_state: Mutex::default(),
            turns,
        })
    }

    /// Each of `parts` is escaped.
    pub fn at(&self, parts: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(parts);
        }
        url
    }

    async fn client(&self) -> StepResult<&reqwest::Client> {
        // A write on a connection that the server is just closing would be left in doubt.
        let idle = Duration::from_secs(2);
        Ok(self
            .client
            .get_with(|builder| builder.read_timeout(self.settings.timeout).pool_idle_timeout(idle))
            .await?)
    }

    async fn open(
        &self,
        session: Option<&Session>,
        method: Method,
        url: &Url,
        fill: &impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Failure> {
        let is_write = method != Method::GET;
        let mut request = fill(self.client().await.map_err(undone)?.request(method, url.clone()));
        let session = session.filter(|_| url.origin() == self.url.origin());
        if let Some(cookies) = session.and_then(|session| session.jar.cookies(url)) {
            request = request.header(header::COOKIE, cookies);
        }
        if let Some(session) = session.filter(|_| is_write) {
            request = request.header("X-CSRF-Token", &session.csrf);
        }
        let response = request.send().await.map_err(unanswered)?;
        session.inspect(|session| {
            session.jar.set_cookies(&mut response.headers().get_all(header::SET_COOKIE).iter(), url)
        });
        Ok(response)
    }

    /// A read is tried a few times, so that one lost reply does not cost a step that makes many.
    async fn exchange(
        &self,
        session: Option<&Session>,
        method: Method,
        url: &Url,
        fill: &impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let _turn = self.turns.acquire().await;
        let mut tries = 1;
        loop {
            match async { Reply::of(self.open(session, method.clone(), url, fill).await?).await }
                .await
            {
                Err(failure)
                    if method == Method::GET && failure.may_have_happened && tries < READ_TRIES =>
                {
                    tries += 1
                }
                other => return other,
            }
        }
    }

    pub async fn ensure_signed_in(&self) -> StepResult<()> {
        self.session(None).await.map(drop)
    }

    /// One step signs in while the others wait.
    async fn session(&self, ended: Option<&Arc<Session>>) -> StepResult<Arc<Session>> {
        let mut sign_in_state = self.sign_in_state.lock().await;
        match &*sign_in_state {
            SignIn::In(session) if ended.is_none_or(|ended| !Arc::ptr_eq(ended, session)) => {
                return Ok(session.clone());
            }
            SignIn::Refused(at, error) if at.elapsed() < REFUSAL_MEMORY => {
                return Err(error.clone());
            }
            _ => *sign_in_state = SignIn::Out,
        }
        match self.sign_in().await?.map(Arc::new) {
            Ok(session) => {
                *sign_in_state = SignIn::In(session.clone());
                Ok(session)
            }
            Err(cause) => {
                let error = StepError::pause(format!("{cause}, and start the worker again"));
                *sign_in_state = SignIn::Refused(Instant::now(), error.clone());
                Err(error)
            }
        }
    }

    /// The inner error is one that only a person can mend.
    async fn sign_in(&self) -> StepResult<Result<Session, String>> {
        let mut session = Session::default();
        let refusal = match (&self.settings.cookie, &self.settings.email, &self.settings.password) {
            (Some(cookie), ..) => {
                for pair in cookie.reveal()?.split(';') {
                    session.jar.add_cookie_str(&format!("{}; Path=/", pair.trim()), &self.url);
                }
                "Hyrax does not accept [hyrax] cookie, which may have run out; copy a new one from \
                 a signed-in browser"
                    .into()
            }
            (None, Some(email), Some(password)) => {
                let password = password.reveal()?;
                let url = self.at(&SIGN_IN);
                let Some(token) = self.token_on(&session, &url).await? else {
                    return Ok(Err(format!(
                        "{url} is no sign-in page of Hyrax; correct [hyrax] url, \
                         or for single sign-on set [hyrax] cookie"
                    )));
                };
                session.csrf.clone_from(&token);
                let form = [
                    ("user[email]", email.as_str()),
                    ("user[password]", &password),
                    ("authenticity_token", &token),
                ];
                let reply = self
                    .exchange(Some(&session), Method::POST, &url, &|request| request.form(&form))
                    .await?;
                if reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS {
                    reply.success("sign us in")?;
                }
                format!(
                    "Hyrax does not accept the password of {email}; correct [hyrax] email and \
                     password"
                )
            }
            _ => {
                return Ok(Err(
                    "Hyrax needs an account; set [hyrax] email and password, or cookie".into(),
                ));
            }
        };
        let token = self.token_on(&session, &self.at(&["dashboard"])).await?;
        Ok(token.map(|csrf| Session { csrf, ..session }).ok_or(refusal))
    }

    async fn token_on(&self, session: &Session, url: &Url) -> StepResult<Option<String>> {
        let reply = self
            .exchange(Some(session), Method::GET, url, &|request| {
                request.header(header::ACCEPT, "text/html")
            })
            .await?;
        if reply.status.is_redirection() || [401, 403, 404].contains(&reply.status.as_u16()) {
            return Ok(None);
        }
        let [mut tokens] =
            reply.success("sign us in")?.select([("meta[name=csrf-token]", "content")]).await?;
        Ok(tokens.pop())
    }

    /// Signs in again, once, if that is what the reply asks for. Such a reply means that nothing
    /// was done.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let session = self.session(None).await.map_err(undone)?;
        let reply = self.exchange(Some(&session), method.clone(), url, &fill).await?;
        if !reply.wants_signing_in() && !reply.is_csrf_refusal() {
            return Ok(reply);
        }
        let reply = self
            .exchange(
                Some(&*self.session(Some(&session)).await.map_err(undone)?),
                method.clone(),
                url,
                &fill,
            )
            .await?;
        if method != Method::GET && (reply.wants_signing_in() || reply.is_csrf_refusal()) {
            return Err(undone(StepError::temporary(
                "Hyrax refuses a session that it has just begun; may its user deposit and edit?",
            )));
        }
        Ok(reply)
    }

    /// `None` where it is not there, or not for this user.
    pub async fn get(&self, url: &Url) -> StepResult<Option<Reply>> {
        let reply = self.send(Method::GET, url, |request| request).await?;
        let is_absent = [401, 403, 404, 406, 410].contains(&reply.status.as_u16())
            || reply.status.is_redirection();
        Ok(if is_absent { None } else { Some(reply.success(&format!("show {}", url.path()))?) })
    }

    /// With no cookie.
    pub async fn get_as_stranger(&self, url: &Url) -> StepResult<Reply> {
        Ok(self.exchange(None, Method::GET, url, &|request| request).await?)
    }

    /// Lends the reply, whose body may be large, to `read`. It follows a redirect to where the file
    /// is stored.
    pub async fn stream<T, Reading>(
        &self,
        url: &Url,
        is_signed_in: bool,
        read: impl Fn(Response) -> Reading,
    ) -> StepResult<Option<T>>
    where
        Reading: Future<Output = std::io::Result<T>>,
    {
        let session = if is_signed_in { Some(self.session(None).await?) } else { None };
        let _turn = self.turns.acquire().await;
        let mut url = url.clone();
        let mut tries = 0;
        loop {
            tries += 1;
            let response =
                match self.open(session.as_deref(), Method::GET, &url, &|request| request).await {
                    Err(failure) if failure.may_have_happened && tries < READ_TRIES => continue,
                    opened => opened?,
                };
            if response.status().is_success() {
                return Ok(Some(read(response).await.map_err(|error| {
                    StepError::from(error).about("a download from Hyrax broke off")
                })?));
            }
            match Reply::of(response).await? {
                reply if reply.wants_signing_in() && is_signed_in => {
                    self.standing_end(session.as_ref()).await;
                    return Err(StepError::temporary(format!(
                        "Hyrax wants a new session for {}",
                        url.path()
                    )));
                }
                Reply { location: Some(to), .. }
                    if tries < 2 * READ_TRIES
                        && to.path() != "/"
                        && !to.path().contains("/sign_in") =>
                {
                    url = to
                }
                // Hyrax answers 500 for a file set whose file never arrived.
                reply if reply.status == 500 && is_signed_in => return Ok(None),
                reply
                    if reply.status.as_u16() < 500
                        && reply.status != StatusCode::TOO_MANY_REQUESTS =>
                {
                    return Ok(None);
                }
                reply => return Ok(reply.success("serve a file").map(|_| None)?),
            }
        }
    }

    async fn standing_end(&self, ended: Option<&Arc<Session>>) {
        let mut sign_in_state = self.sign_in_state.lock().await;
        if matches!((&*sign_in_state, ended), (SignIn::In(session), Some(ended)) if Arc::ptr_eq(session, ended))
        {
            *sign_in_state = SignIn::Out;
        }
    }
}
