//! The console in headless Chromium.

use std::{os::unix::process::CommandExt, process::Command};

use fantoccini::{Client, ClientBuilder, Locator, key::Key};
use hyper_util::client::legacy::connect::HttpConnector;
use nix::{sys::signal, unistd};
use serde_json::{Value, json};

use crate::support::{
    Desk, Running, assert_has,
    console::{Console, PASSWORD, between, free_port, totp_code},
    output_of, wait_until,
};

struct Browser<'a> {
    console: &'a Console<'a>,
    driver: Running,
    client: Client,
}

impl<'a> Browser<'a> {
    fn start(console: &'a Console<'a>) -> Self {
        let desk = console.desk;
        let port = free_port();
        let driver = Running::start(
            Command::new("chromedriver")
                .arg(format!("--port={port}"))
                .env("TMPDIR", desk.path(""))
                .process_group(0),
        );
        wait_until("the driver listens", || driver.printed().contains("successfully"));
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
        ];
        flags.extend(unistd::geteuid().is_root().then_some("--no-sandbox"));
        let wishes =
            json!({ "goog:chromeOptions": { "args": flags } }).as_object().unwrap().clone();
        let connect = async {
            ClientBuilder::new(HttpConnector::new())
                .capabilities(wishes)
                .connect(&format!("http://127.0.0.1:{port}"))
                .await
        };
        Self { console, client: desk.runtime.block_on(connect).unwrap(), driver }
    }

    #[track_caller]
    fn does<T>(&self, work: impl Future<Output = Result<T, fantoccini::error::CmdError>>) -> T {
        self.console.desk.runtime.block_on(work).unwrap()
    }

    fn open(&self, path: &str) {
        self.does(self.client.goto(&format!("{}{path}", self.console.url)));
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.does(self.client.execute(&format!("return {expression}"), Vec::new()))
    }

    /// Waits until the page shows `text`, and returns all that it shows.
    #[track_caller]
    fn sees(&self, text: &str) -> String {
        let mut shown = String::new();
        wait_until(&format!("the page shows {text:?}"), || {
            let read = self.client.execute(
                "return document.readyState == 'complete' ? document.body.innerText : ''",
                Vec::new(),
            );
            shown = self
                .console
                .desk
                .runtime
                .block_on(read)
                .unwrap_or_default()
                .as_str()
                .unwrap_or_default()
                .into();
            shown.contains(text)
        });
        shown
    }

    /// Types into whatever has the focus.
    fn types(&self, keys: &str) {
        self.does(async { self.client.active_element().await?.send_keys(keys).await });
    }

    /// Fills in fields, and presses Enter.
    fn submits(&self, fields: &[(&str, &str)]) {
        for (name, text) in fields {
            self.does(async {
                self.client
                    .find(Locator::Css(&format!("[name={name}]")))
                    .await?
                    .send_keys(text)
                    .await
            });
        }
        self.types(&Key::Enter);
    }

    /// Reaches a link or button with the Tab key alone, and presses Enter.
    #[track_caller]
    fn chooses(&self, text: &str) {
        let is_reached = (0..60).any(|_| {
            self.types(&Key::Tab);
            self.evaluate("document.activeElement.textContent") == text
        });
        assert!(is_reached, "Tab does not reach {text:?}");
        self.types(&Key::Enter);
    }

    /// Sets up the second factor from its QR code, and returns the key.
    fn enrols(&self) -> String {
        self.sees("Scan this");
        self.console.desk.write(
            "qr.png",
            self.does(async { self.client.find(Locator::Css(".qr")).await?.screenshot().await }),
        );
        let scanned = output_of(
            Command::new("zbarimg")
                .args(["--quiet", "--raw", "--nodbus"])
                .arg(self.console.desk.path("qr.png")),
        );
        assert!(scanned.starts_with("otpauth://totp/Stepwell:"), "{scanned}");
        let key = between(&scanned.replace('\n', "&"), "secret=", "&").to_owned();
        self.submits(&[("code", &totp_code(&key, 0))]);
        self.sees("Your recovery codes");
        self.chooses("I have copied it");
        self.sees("Throughput");
        key
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        let _ = self.console.desk.runtime.block_on(self.client.clone().close());
        let _ = signal::killpg(unistd::Pid::from_raw(self.driver.pid()), signal::SIGKILL);
    }
}

#[test]
fn an_admin_signs_in_with_a_second_factor_and_retries_a_failed_item_and_a_viewer_cannot() {
    let desk = Desk::with(
        "step = [{ name = 'a', run = ['sh', '-c', 'test -e mended && ./gate'], retries = 0 }]",
    );
    desk.write("stepwell.toml", "[web]\nrequire_2fa = true");
    let hostile = format!("<img/src=x/onerror=document.title='owned'>{}", "long".repeat(60));
    desk.run(&format!("run m box-17 box-18 {hostile}")).exits(1);
    let console = Console::start(&desk, "");
    let browser = Browser::start(&console);

    wait_until("the link is printed", || console.process.printed().contains("token="));
    browser.open(&format!("/setup{}", between(&console.process.printed(), "/setup", "\n")));
    browser.submits(&[("name", "keeper"), ("new", PASSWORD), ("again", PASSWORD)]);
    let key = browser.enrols();
    browser.chooses("Sign out");
    browser.sees("Forgot your password?");
    browser.submits(&[("name", "keeper"), ("password", PASSWORD)]);
    browser.sees("authenticator app");
    browser.submits(&[("code", &totp_code(&key, 30))]);
    browser.sees("3 failed");

    browser.types("/");
    browser.sees("newest first");
    browser.types(&format!("X-17{}", Key::Enter));
    assert!(!browser.sees("“X-17”").contains("box-18"));
    browser.chooses("box-17");
    browser.sees("It failed at a");
    desk.write("mended", "");
    browser.chooses("Retry");
    browser.sees("It has been running a");
    browser.evaluate("window.isSamePage = true");
    desk.write("open", "");
    assert_has(&browser.sees("It finished as done"), "keeper retried it at a");
    assert_eq!(browser.evaluate("window.isSamePage"), true);

    desk.ok("pause m");
    browser.open("/");
    browser.evaluate("document.querySelector('.alert button').focus()");
    desk.ok("pause");
    browser.sees("Paused: everything");
    assert_eq!(browser.evaluate("document.activeElement.nodeName"), "BODY");

    browser.does(browser.client.set_window_size(375, 800));
    let of_hostile = format!("/items/{}", desk.sql("SELECT max(id) FROM stepwell.items"));
    for path in [
        "/",
        "/items",
        &of_hostile,
        "/failures",
        "/machines/m",
        "/submit",
        "/users",
        "/account",
        "/health",
        "/log",
    ] {
        browser.open(path);
        assert_eq!(
            browser.evaluate(
                "document.documentElement.scrollWidth <= innerWidth && innerWidth <= 500"
            ),
            true,
            "{path}"
        );
        assert_eq!(browser.evaluate("document.querySelectorAll('main img').length"), 0, "{path}");
    }
    browser.chooses("Sign out");

    browser.sees("Forgot your password?");
    browser.submits(&[
        ("name", "reader"),
        ("password", desk.run("users add reader --role viewer").stdout.trim()),
    ]);
    browser.sees("Choose your own");
    browser.submits(&[("new", PASSWORD), ("again", PASSWORD)]);
    browser.enrols();
    let id = desk.column("id", "box-18");
    browser.open(&format!("/items/{id}"));
    assert!(!browser.sees("It failed at a").contains("Retry"));
    // The viewer's own form, with its good token, sent where the button would go.
    browser.evaluate(&format!(
        "Object.assign(document.forms[0], {{ action: '/act?action=retry&id={id}' }}).submit()"
    ));
    browser.sees("This takes the role operator, and reader has the role viewer");
    assert_eq!(desk.at("box-18"), "a|failed");
}
