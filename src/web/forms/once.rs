//! A form that is sent again, by a double click or a reload, gets its first answer and does
//! nothing.

use std::time::Duration;

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::Response,
};
use cookie::Cookie;
use serde::{Deserialize, Serialize};

use super::Sent;
use crate::web::{Problem, Result, accounts::secrets, gate::Visitor};

/// For so long a repeat waits for the first, and can see its answer.
const ANSWER_LIFE: Duration = Duration::from_secs(300);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const KEPT_HEADERS: [HeaderName; 3] = [header::CONTENT_TYPE, header::LOCATION, header::SET_COOKIE];

#[derive(Serialize, Deserialize)]
struct Answer {
    status: u16,
    headers: [Option<String>; 3],
    body: String,
}

impl Answer {
    fn into_response(self) -> Result<Response> {
        let mut response = Response::new(Body::from(self.body));
        *response.status_mut() = StatusCode::from_u16(self.status)?;
        for (name, value) in KEPT_HEADERS.into_iter().zip(self.headers) {
            if let Some(value) = value {
                response.headers_mut().insert(name, HeaderValue::try_from(value)?);
            }
        }
        Ok(response)
    }
}

/// The answer to this form, if it has been sent before. It waits for one that is on its way.
pub(super) async fn earlier(visitor: &Visitor, sent: &Sent) -> Result<Option<Response>> {
    let Some(hash) = &sent.hash else { return Ok(None) };
    let console = &visitor.console;
    loop {
        // The browser may have fetched the notice, and dropped that page for the second click.
        let query = sqlx::query_as(
            "WITH form AS (
                 SELECT *, sent_at > now() - make_interval(secs => $2) AS is_recent
                 FROM stepwell.user_forms WHERE hash = $1
             ), told AS (
                 UPDATE stepwell.user_sessions s SET notice = form.notice, draft = form.draft
                 FROM form WHERE s.hash = form.session AND is_recent)
             SELECT is_recent, session IS NOT NULL, answer FROM form",
        );
        let query = query.bind(hash).bind(ANSWER_LIFE.as_secs_f64());
        let found: Option<(bool, bool, Option<Vec<u8>>)> =
            query.fetch_optional(&console.store).await?;
        let Some((is_recent, has_ended, sealed)) = found else { return Ok(None) };
        if is_recent && !has_ended {
            tokio::time::sleep(LOOK_EVERY).await;
            continue;
        }
        let sealed = sealed.filter(|_| is_recent);
        let Some(json) =
            sealed.and_then(|sealed| console.vault.unseal(&hex::encode(hash), &sealed))
        else {
            let message = "this form was sent before, and nothing was done again; \
                to do it once more, go back and reload the page";
            return Err(Problem::new(StatusCode::CONFLICT, message));
        };
        return serde_json::from_slice::<Answer>(&json)?.into_response().map(Some);
    }
}

/// Does `work`, unless the same form has just been taken, and keeps its answer.
pub(super) async fn run(
    visitor: &Visitor,
    sent: &Sent,
    work: impl Future<Output = Result<Response>>,
) -> Result<Response> {
    let Some(hash) = &sent.hash else { return work.await };
    while !claim(visitor, hash).await? {
        if let Some(answer) = earlier(visitor, sent).await? {
            return Ok(answer);
        }
    }
    let answered = match work.await {
        // An error has changed nothing, and may pass.
        Ok(response) if response.status().is_redirection() || is_page(&response) => {
            keep(visitor, hash, response).await
        }
        other => other,
    };
    let query = sqlx::query("DELETE FROM stepwell.user_forms WHERE hash = $1 AND session IS NULL");
    query.bind(hash).execute(&visitor.console.store).await?;
    answered
}

fn is_page(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    !response.status().is_server_error()
        && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
}

async fn claim(visitor: &Visitor, hash: &[u8]) -> Result<bool> {
    let query = sqlx::query(
        "WITH erased AS (
             UPDATE stepwell.user_forms SET (answer, notice, draft) = (NULL, NULL, NULL)
             WHERE hash IN (
                 SELECT hash FROM stepwell.user_forms
                 WHERE answer IS NOT NULL AND sent_at < now() - make_interval(secs => $2)
                 FOR UPDATE SKIP LOCKED)
         ), abandoned AS (
             DELETE FROM stepwell.user_forms
             WHERE session IS NULL AND sent_at < now() - interval '1 day')
         INSERT INTO stepwell.user_forms (hash) VALUES ($1) ON CONFLICT DO NOTHING",
    );
    let query = query.bind(hash).bind(ANSWER_LIFE.as_secs_f64());
    Ok(query.execute(&visitor.console.store).await?.rows_affected() > 0)
}

/// It is kept with the session that the browser has afterwards, so signing out erases it.
async fn keep(visitor: &Visitor, hash: &[u8], response: Response) -> Result<Response> {
    let (head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await?;
    let text = |name| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
    let new_cookie = text(header::SET_COOKIE).and_then(|line| Cookie::parse(line).ok());
    let token = new_cookie.as_ref().map_or(visitor.token.as_str(), Cookie::value);
    let answer = Answer {
        status: head.status.as_u16(),
        headers: KEPT_HEADERS.map(text),
        body: String::from_utf8_lossy(&body).into(),
    };
    let sealed = visitor.console.vault.seal(&hex::encode(hash), &serde_json::to_vec(&answer)?)?;
    let query = sqlx::query(
        "UPDATE stepwell.user_forms f
         SET (session, answer, notice, draft, sent_at) = (s.hash, $3, s.notice, s.draft, now())
         FROM stepwell.user_sessions s WHERE f.hash = $1 AND s.hash = $2",
    );
    let query = query.bind(hash).bind(secrets::digest(token)).bind(sealed);
    query.execute(&visitor.console.store).await?;
    Ok(Response::from_parts(head, Body::from(body)))
}
