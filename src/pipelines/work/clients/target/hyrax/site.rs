//! Requests to Hyrax, as its user or as a visitor.

use std::{collections::HashSet, sync::Mutex, time::Duration};

use reqwest::{Method, RequestBuilder, Response, cookie::CookieStore, header};
use stepwell::{Mistake, StepError, StepResult, kit::http};
use tokio::sync::Semaphore;
use url::Url;

use super::{
    reply::{Failure, Reply},
    settings::Settings,
    sign_in::{Session, SignIn},
};

const READ_TRIES: u32 = 4;
/// A write on a connection that the server is just closing would be left in doubt.
const IDLE: Duration = Duration::from_secs(2);

pub(super) struct Site {
    pub url: Url,
    pub settings: Settings,
    pub sign_in: SignIn,
    client: http::Client,
    /// For a request that sets its own time limit.
    patient_client: http::Client,
    turns: Semaphore,
    /// The calls that every work needs, once they have succeeded.
    proven: Mutex<HashSet<String>>,
}

pub(super) enum Download<T> {
    Read(T),
    Missing,
    Denied,
}

impl Site {
    pub fn new(settings: Settings) -> Result<Self, Mistake> {
        Ok(Self {
            url: http::server_url("[hyrax] url", settings.url.as_deref().unwrap_or_default())?,
            turns: Semaphore::new(settings.connections.get().into()),
            settings,
            sign_in: SignIn::default(),
            client: http::Client::default(),
            patient_client: http::Client::default(),
            proven: Mutex::default(),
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

    async fn client(&self, has_own_limit: bool) -> StepResult<&reqwest::Client> {
        if has_own_limit {
            return Ok(self
                .patient_client
                .get_with(|client| client.pool_idle_timeout(IDLE))
                .await?);
        }
        let timeout = self.settings.timeout;
        Ok(self.client.get_with(|new| new.read_timeout(timeout).pool_idle_timeout(IDLE)).await?)
    }

    async fn open(
        &self,
        session: Option<&Session>,
        method: &Method,
        url: &Url,
        fill: &impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Failure> {
        let unanswered = |error: reqwest::Error| Failure {
            may_have_happened: !error.is_connect(),
            error: StepError::from(error.without_url())
                .about(format!("Hyrax did not answer {method} {}", url.path())),
        };
        let client = self.client(false).await.map_err(Failure::undone)?;
        let mut request = fill(client.request(method.clone(), url.clone()));
        let session = session.filter(|_| url.origin() == self.url.origin());
        if let Some(cookies) = session.and_then(|session| session.jar.cookies(url)) {
            request = request.header(header::COOKIE, cookies);
        }
        if let Some(session) = session.filter(|_| method != Method::GET) {
            request = request.header("X-CSRF-Token", &session.csrf);
        }
        let request = request.build().map_err(unanswered)?;
        let client = self.client(request.timeout().is_some()).await.map_err(Failure::undone)?;
        let response = client.execute(request).await.map_err(unanswered)?;
        session.inspect(|session| {
            session.jar.set_cookies(&mut response.headers().get_all(header::SET_COOKIE).iter(), url)
        });
        Ok(response)
    }

    /// A read is tried a few times, so that one lost reply does not cost a step that makes many.
    pub async fn exchange(
        &self,
        session: Option<&Session>,
        method: Method,
        url: &Url,
        fill: &impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let _turn = self.turns.acquire().await;
        let mut tries_left = if method == Method::GET { READ_TRIES } else { 1 };
        loop {
            tries_left -= 1;
            let reply = async {
                let response = self.open(session, &method, url, fill).await?;
                Reply::of(method.clone(), response, &self.url).await
            };
            match reply.await {
                Err(failure) if failure.may_have_happened && tries_left > 0 => {}
                other => return other,
            }
        }
    }

    /// A refusal may mean only that the session has ended, and then nothing was done. So the
    /// session is renewed, and the request is sent once more.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let session = self.session(None).await.map_err(Failure::undone)?;
        let reply = self.exchange(Some(&session), method.clone(), url, &fill).await?;
        if !reply.is_denied() && !reply.may_be_csrf_refusal() {
            return Ok(reply);
        }
        let session = self.session(Some(&session)).await.map_err(Failure::undone)?;
        self.exchange(Some(&session), method, url, &fill).await
    }

    /// A request with no body.
    pub async fn call(&self, method: Method, url: &Url) -> Result<Reply, Failure> {
        self.send(method, url, |request| request).await
    }

    pub async fn get(&self, url: &Url) -> StepResult<Reply> {
        Ok(self.call(Method::GET, url).await?)
    }

    /// `None` where it is not there, or not for this user.
    pub async fn get_if_shown(&self, url: &Url) -> StepResult<Option<Reply>> {
        let reply = self.get(url).await?;
        if reply.is_absent() || reply.is_denied() {
            return Ok(None);
        }
        Ok(Some(reply.success(&format!("show {}", url.path()))?))
    }

    /// With no cookie.
    pub async fn get_as_stranger(&self, url: &Url) -> StepResult<Reply> {
        Ok(self.exchange(None, Method::GET, url, &|request| request).await?)
    }

    pub fn has_proven(&self, call: &str) -> bool {
        self.proven.lock().is_ok_and(|proven| proven.contains(call))
    }

    /// Judges the reply to a call that every work needs. Rails answers 500 both for a request that
    /// it can never take and while Solr is down, so that is an outage only once the call has
    /// succeeded.
    pub fn vital(&self, reply: Reply, doing: &str, advice: &str) -> Result<Reply, Failure> {
        let is_new = !self.has_proven(&reply.call);
        let is_mismatch = match reply.status.as_u16() {
            _ if reply.is_denied() => true,
            300..400 => !reply.leads_home() && !reply.leads_to_a_search(),
            400 | 404..=406 | 410 | 415 => is_new || reply.method == Method::GET,
            500 => is_new,
            _ => false,
        };
        if is_mismatch {
            return Err(reply.mismatch(doing, advice));
        }
        let reply = reply.success(doing)?;
        if let Ok(mut proven) = self.proven.lock() {
            proven.insert(reply.call.clone());
        }
        Ok(reply)
    }

    /// Lends the reply, whose body may be large, to `read`.
    pub async fn download<T, Reading>(
        &self,
        url: &Url,
        read: impl Fn(Response) -> Reading,
    ) -> StepResult<Download<T>>
    where
        Reading: Future<Output = std::io::Result<T>>,
    {
        let session = self.session(None).await?;
        match self.download_as(Some(&session), url, &read).await? {
            Download::Denied => {
                self.download_as(Some(&*self.session(Some(&session)).await?), url, &read).await
            }
            other => Ok(other),
        }
    }

    /// It follows a redirect to where the file is stored.
    pub async fn download_as<T, Reading>(
        &self,
        session: Option<&Session>,
        url: &Url,
        read: &impl Fn(Response) -> Reading,
    ) -> StepResult<Download<T>>
    where
        Reading: Future<Output = std::io::Result<T>>,
    {
        let _turn = self.turns.acquire().await;
        let mut url = url.clone();
        let mut tries = 0;
        loop {
            tries += 1;
            let response = match self.open(session, &Method::GET, &url, &|request| request).await {
                Err(failure) if failure.may_have_happened && tries < READ_TRIES => continue,
                opened => opened?,
            };
            if response.status().is_success() {
                let broken =
                    |error| StepError::from(error).about("a download from Hyrax broke off");
                return Ok(Download::Read(read(response).await.map_err(broken)?));
            }
            let reply = Reply::of(Method::GET, response, &self.url).await?;
            match &reply.location {
                _ if reply.leads_to("/sign_in") || reply.leads_home() => {
                    return Ok(Download::Denied);
                }
                Some(to) if tries < 2 * READ_TRIES => url = to.clone(),
                _ if reply.is_denied() => return Ok(Download::Denied),
                _ if reply.is_absent() => return Ok(Download::Missing),
                _ => return Ok(reply.success("serve a file").map(|_| Download::Missing)?),
            }
        }
    }
}
