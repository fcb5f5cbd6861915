//! `stepwell serve`, and a client that treats it as a browser without JavaScript would.

use std::process::Command;

use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::Value;

use super::{Desk, Running, output_of, wait_until};

pub const PASSWORD: &str = "a dummy pass phrase";

pub struct Console<'a> {
    pub desk: &'a Desk,
    pub process: Running,
    pub url: String,
    http: reqwest::Client,
}

pub struct Reply {
    pub status: u16,
    /// Where the redirects ended.
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

pub struct Client<'a> {
    console: &'a Console<'a>,
    pub cookie: String,
    pub csrf: String,
    pub headers: Vec<(&'static str, String)>,
}

/// What stands between `before` and the next `after`.
#[track_caller]
pub fn between<'a>(text: &'a str, before: &str, after: &str) -> &'a str {
    let found = text.split_once(before).and_then(|(_, rest)| rest.split_once(after));
    found.unwrap_or_else(|| panic!("no {before:?} in:\n{text}")).0
}

/// By another implementation than ours.
pub fn totp_code(key: &str, seconds_ahead: i64) -> String {
    let time = format!("@{}", chrono::Utc::now().timestamp() + seconds_ahead);
    output_of(Command::new("oathtool").args(["--totp", "--base32", "--now", &time, key]))
        .trim()
        .into()
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl<'a> Console<'a> {
    pub fn start(desk: &'a Desk, options: &str) -> Self {
        let mut process = desk.start(&format!("serve --listen 0 {options}"));
        wait_until("it listens", || process.log().contains("listening") || process.has_exited());
        let url = format!("http://{}", between(&process.log(), "listening on ", "\n"));
        Self::at(desk, process, url)
    }

    pub fn at(desk: &'a Desk, process: Running, url: String) -> Self {
        Self { desk, process, url, http: stepwell::kit::http::client().no_proxy().build().unwrap() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub fn send(&self, request: RequestBuilder) -> Reply {
        self.desk.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            let path = response.url()[url::Position::BeforePath..].into();
            Reply { status, path, headers, body: response.text().await.unwrap() }
        })
    }

    /// With no cookie or key.
    pub fn get(&self, path: &str) -> Reply {
        self.send(self.request(Method::GET, path))
    }

    /// A POST, or a GET if `body` is null.
    pub fn api(&self, key: &str, path: &str, body: Value) -> (u16, Value) {
        let request = self.request(
            if body.is_null() { Method::GET } else { Method::POST },
            &format!("/api/v1{path}"),
        );
        let reply =
            self.send(if body.is_null() { request } else { request.json(&body) }.bearer_auth(key));
        (
            reply.status,
            serde_json::from_str(&reply.body)
                .unwrap_or_else(|_| panic!("not JSON: {}", reply.body)),
        )
    }

    pub fn stranger(&self) -> Client<'_> {
        Client { console: self, cookie: String::new(), csrf: String::new(), headers: Vec::new() }
    }

    /// Adds a user named after their role, who chooses [`PASSWORD`].
    pub fn user(&self, role: &str) -> Client<'_> {
        let reviews = if role == "reviewer" { "--reviews m" } else { "" };
        let one_time = self.desk.run(&format!("users add {role} --role {role} {reviews}")).stdout;
        let mut client = self.stranger();
        assert_eq!(client.sign_in(role, one_time.trim()).path, "/account/password");
        assert_eq!(
            client.post("/account/password", &[("new", PASSWORD), ("again", PASSWORD)]).status,
            200
        );
        client
    }
}

impl Client<'_> {
    pub fn sign_in(&mut self, name: &str, password: &str) -> Reply {
        self.get("/sign-in");
        self.post("/sign-in", &[("name", name), ("password", password)])
    }

    pub fn get(&mut self, path: &str) -> Reply {
        self.send(self.console.request(Method::GET, path))
    }

    pub fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let body = form.append_pair("csrf", &self.csrf).extend_pairs(fields).finish();
        self.send(
            self.console
                .request(Method::POST, path)
                .header("content-type", "application/x-www-form-urlencoded")
                .body(body),
        )
    }

    /// A field whose name has a `/` is a file, named by what follows. After a `&`, the path may
    /// have the form's other marks.
    pub fn upload(&mut self, path: &str, fields: &[(&str, &[u8])]) -> Reply {
        let (path, marks) = path
            .split_once('&')
            .map_or((path, String::new()), |(path, marks)| (path, format!("&{marks}")));
        let mut body = Vec::new();
        for (name, content) in fields {
            let name = name.replace('/', "\"; filename=\"");
            body.extend(
                [
                    format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n")
                        .as_bytes(),
                    content,
                    b"\r\n",
                ]
                .concat(),
            );
        }
        body.extend(b"--cut--\r\n");
        let request =
            self.console.request(Method::POST, &format!("{path}?csrf={}{marks}", self.csrf));
        self.send(request.header("content-type", "multipart/form-data; boundary=cut").body(body))
    }

    /// Presses the first button of `page` that has this text, with `typed` in its form.
    #[track_caller]
    pub fn press(&mut self, page: &Reply, button: &str, typed: &[(&str, &str)]) -> Reply {
        let request = self.request_for(page, button, typed);
        self.send(request)
    }

    /// The same, but the browser drops the answer, as it does for the first of two clicks.
    #[track_caller]
    pub fn press_unanswered(&self, page: &Reply, button: &str, typed: &[(&str, &str)]) {
        self.console.send(self.request_for(page, button, typed).header("cookie", &self.cookie));
    }

    #[track_caller]
    fn request_for(&self, page: &Reply, button: &str, typed: &[(&str, &str)]) -> RequestBuilder {
        let label = format!(">{button}</button>");
        let form = page.body.split("<form").find(|form| form.contains(&label));
        let form = form.unwrap_or_else(|| panic!("no button {button:?} in:\n{}", page.body));
        let attribute = |tag: &str, name: &str| {
            let value = between(tag, &format!(" {name}=\""), "\"");
            let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
            entities.iter().fold(value.to_owned(), |text, (from, to)| text.replace(from, to))
        };
        let pressed = between(form, "", &label).rsplit("<button").take(1);
        let hidden = between(form, "", "</form>").split("<input type=\"hidden\"").skip(1);
        let mut body = url::form_urlencoded::Serializer::new(String::new());
        for tag in hidden.chain(pressed.filter(|tag| tag.contains(" name="))) {
            body.append_pair(&attribute(tag, "name"), &attribute(tag, "value"));
        }
        (self.console.request(Method::POST, &attribute(form, "action")))
            .header("origin", &self.console.url)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body.extend_pairs(typed).finish())
    }

    /// Agrees to the confirmation `page`.
    pub fn confirm(&mut self, page: &Reply, more: &[(&str, &str)]) -> Reply {
        let shown = ["count", "as_of"]
            .map(|name| (name, between(&page.body, &format!("name=\"{name}\" value=\""), "\"")));
        self.post(&page.path, &[&shown, more].concat())
    }

    fn send(&mut self, request: RequestBuilder) -> Reply {
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value));
        let reply =
            self.console.send(request.header("cookie", &self.cookie).header("accept", "text/html"));
        if let Some(cookie) = reply.headers.get("set-cookie") {
            self.cookie = between(cookie.to_str().unwrap(), "", ";").into();
        }
        if reply.body.contains("name=\"csrf\"") {
            self.csrf = between(&reply.body, "name=\"csrf\" value=\"", "\"").into();
        }
        match reply.headers.get("location") {
            Some(to) => self.get(to.to_str().unwrap()),
            None => reply,
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn says(&self, status: u16, text: &str) -> &Self {
        assert!(
            self.status == status && self.body.contains(text),
            "not {status} with {text:?}: {} {}\n{}",
            self.status,
            self.path,
            self.body
        );
        self
    }
}
