//! Signing in, and again when the session ends.

use std::sync::Arc;

use reqwest::{Method, StatusCode, cookie::Jar};
use stepwell::{StepError, StepResult};
use tokio::sync::Mutex;

use super::{
    refusal::Refusal,
    reply::Reply,
    search::{OWN_WORKS, OWN_WORKS_ADVICE},
    site::Site,
};

#[derive(Default)]
pub(super) struct SignIn(Mutex<State>);

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    /// Many tries of a wrong password would lock the account.
    refusal: Refusal,
}

#[derive(Default)]
pub(super) struct Session {
    pub jar: Arc<Jar>,
    pub csrf: String,
}

fn misconfigured(cause: impl std::fmt::Display) -> StepError {
    StepError::pause(format!("{cause}, and start the worker again"))
}

impl Site {
    /// The present session, or a sound one in place of `doubted`. One step signs in while the
    /// others wait.
    pub async fn session(&self, doubted: Option<&Arc<Session>>) -> StepResult<Arc<Session>> {
        let State { session, refusal } = &mut *self.sign_in.0.lock().await;
        let is_doubted = |present| doubted.is_some_and(|doubted| Arc::ptr_eq(doubted, present));
        if let Some(present) = session.as_ref().filter(|present| !is_doubted(present)) {
            return Ok(present.clone());
        }
        let earlier = session.take();
        let renewal = async {
            let resumed = match earlier {
                Some(earlier) => self.resume(&earlier).await?,
                None => None,
            };
            match resumed {
                Some(resumed) => Ok(resumed),
                None => self.begin().await,
            }
        };
        Ok(session.insert(Arc::new(refusal.unless_recent(renewal).await?)).clone())
    }

    async fn begin(&self) -> StepResult<Session> {
        let session = Session::default();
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
                self.send_password(&session, email, &password.reveal()?).await?;
                format!(
                    "Hyrax does not accept the password of {email}; correct [hyrax] email and \
                     password"
                )
            }
            _ => {
                return Err(misconfigured(
                    "Hyrax needs an account; set [hyrax] email and password, or cookie",
                ));
            }
        };
        self.resume(&session).await?.ok_or_else(|| misconfigured(refusal))
    }

    async fn send_password(
        &self,
        session: &Session,
        email: &str,
        password: &str,
    ) -> StepResult<()> {
        let url = self.at(&["users", "sign_in"]);
        let page = self.exchange(Some(session), Method::GET, &url, &|request| request).await?;
        let advice = "correct [hyrax] url, or for single sign-on set [hyrax] cookie, \
            and start the worker again";
        let csrf = token(self.vital(page, "show its sign-in page", advice)?).await?;
        let session = Session { jar: session.jar.clone(), csrf };
        let form = [("user[email]", email), ("user[password]", password)];
        let reply = self
            .exchange(Some(&session), Method::POST, &url, &|request| request.form(&form))
            .await?;
        if reply.leads_to("/auth/") {
            return Err(misconfigured(format!(
                "Hyrax sends {email} to single sign-on; use a local account or set [hyrax] cookie"
            )));
        }
        if reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS {
            reply.success("sign us in")?;
        }
        Ok(())
    }

    /// The session with a fresh token, if it is signed in.
    async fn resume(&self, session: &Session) -> StepResult<Option<Session>> {
        // A search that finds nothing makes the page cheap.
        let url = self.search_url(&OWN_WORKS, "stepwellsignsin");
        let page = self.exchange(Some(session), Method::GET, &url, &|request| request).await?;
        if page.status == StatusCode::UNAUTHORIZED || page.leads_to_signing_in() {
            return Ok(None);
        }
        let csrf = token(self.vital(page, "list this user's works", OWN_WORKS_ADVICE)?).await?;
        Ok(Some(Session { jar: session.jar.clone(), csrf }))
    }
}

async fn token(page: Reply) -> StepResult<String> {
    let lacking = misconfigured(format!(
        "the reply to {} has no CSRF token, so it is no page of Hyrax; correct [hyrax] url",
        page.call
    ));
    let lacking = lacking.with_output(page.transcript());
    let [mut tokens] = page.select([("meta[name=csrf-token]", "content")]).await?;
    tokens.pop().ok_or(lacking)
}
