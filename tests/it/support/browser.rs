//! Headless Chromium.

use std::{os::unix::process::CommandExt, process::Command, time::Duration};

use fantoccini::{Client, ClientBuilder, Locator, key::Key};
use hyper_util::client::legacy::connect::HttpConnector;
use nix::{sys::signal, unistd};
use serde_json::{Value, json};

use super::{
    Running,
    console::{Console, PASSWORD, between, free_port, totp_code},
    output_of, wait_until,
};

pub struct Browser<'a> {
    /// Where it finds the console.
    pub url: String,
    console: &'a Console<'a>,
    driver: Running,
    port: u16,
    pub client: Client,
}

impl<'a> Browser<'a> {
    pub fn start(console: &'a Console<'a>) -> Self {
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
            "--host-resolver-rules=MAP stepwell.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
        ];
        flags.extend(unistd::geteuid().is_root().then_some("--no-sandbox"));
        let wishes =
            json!({ "acceptInsecureCerts": true, "pageLoadStrategy": "none", "goog:chromeOptions": { "args": flags } }).as_object().unwrap().clone();
        let connect = async {
            ClientBuilder::new(HttpConnector::new())
                .capabilities(wishes)
                .connect(&format!("http://127.0.0.1:{port}"))
                .await
        };
        Self {
            url: console.url.clone(),
            console,
            client: desk.runtime.block_on(connect).unwrap(),
            driver,
            port,
        }
    }

    #[track_caller]
    pub fn does<T>(&self, work: impl Future<Output = Result<T, fantoccini::error::CmdError>>) -> T {
        self.console.desk.runtime.block_on(work).unwrap()
    }

    pub fn open(&self, path: &str) {
        self.evaluate("window.isLeft = true");
        self.does(self.client.goto(&format!("{}{path}", self.url)));
        let has_loaded = "return !window.isLeft && document.readyState == 'complete'";
        wait_until("it has loaded", || {
            let answer =
                self.console.desk.runtime.block_on(self.client.execute(has_loaded, Vec::new()));
            answer.is_ok_and(|answer| answer == true)
        });
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.does(self.client.execute(&format!("return {expression}"), Vec::new()))
    }

    /// Waits until the page shows `text`, and returns all that it shows.
    #[track_caller]
    pub fn sees(&self, text: &str) -> String {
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
    pub fn types(&self, keys: &str) {
        self.does(async { self.client.active_element().await?.send_keys(keys).await });
    }

    pub fn fills(&self, fields: &[(&str, &str)]) {
        for (name, text) in fields {
            self.does(async {
                self.client
                    .find(Locator::Css(&format!("[name={name}]")))
                    .await?
                    .send_keys(text)
                    .await
            });
        }
    }

    /// Fills in fields, and presses Enter.
    pub fn submits(&self, fields: &[(&str, &str)]) {
        self.fills(fields);
        self.types(&Key::Enter);
    }

    pub fn signs_in(&self, name: &str) {
        self.open("/sign-in");
        self.submits(&[("name", name), ("password", PASSWORD)]);
        self.sees("Sign out");
    }

    /// Moves the pointer onto an element once that takes clicks, and returns the place.
    pub fn points_at(&self, selector: &str) -> Value {
        let element = format!("document.querySelector({})", json!(selector));
        wait_until("it takes clicks", || self.evaluate("document.getAnimations().length") == 0);
        self.evaluate(&format!("{element}.scrollIntoView({{ block: 'nearest' }})"));
        let frame = self.evaluate(&format!("{element}.getBoundingClientRect().toJSON()"));
        let middle = |start: &str, end: &str| {
            (frame[start].as_f64().unwrap() + frame[end].as_f64().unwrap()) / 2.0
        };
        let place = json!({ "x": middle("left", "right"), "y": middle("top", "bottom") });
        self.mouse("mouseMoved", &place);
        place
    }

    /// Clicks twice on one spot. It does not wait for the page in between.
    pub fn clicks_twice(&self, selector: &str, gap: Duration) {
        let place = self.points_at(selector);
        for pause in [gap, Duration::ZERO] {
            self.mouse("mousePressed", &place);
            self.mouse("mouseReleased", &place);
            std::thread::sleep(pause);
        }
    }

    fn mouse(&self, kind: &str, place: &Value) {
        let button = if kind == "mouseMoved" { "none" } else { "left" };
        let event = json!({ "type": kind, "x": place["x"], "y": place["y"], "button": button, "clickCount": 1 });
        self.tells_driver(
            "goog/cdp/execute",
            json!({ "cmd": "Input.dispatchMouseEvent", "params": event }),
        );
    }

    pub fn has_latency(&self, milliseconds: u32) {
        let conditions = json!({ "latency": milliseconds, "throughput": 1 << 30 });
        self.tells_driver(
            "chromium/network_conditions",
            json!({ "network_conditions": conditions }),
        );
    }

    /// `scheme` is `light` or `dark`.
    pub fn emulates(&self, scheme: &str, width: u32) {
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        for (command, params) in [("setEmulatedMedia", media), ("setDeviceMetricsOverride", screen)]
        {
            let order = json!({ "cmd": format!("Emulation.{command}"), "params": params });
            self.tells_driver("goog/cdp/execute", order);
        }
    }

    fn tells_driver(&self, command: &str, body: Value) {
        let session = self.does(self.client.session_id()).unwrap();
        let url = format!("http://127.0.0.1:{}/session/{session}/{command}", self.port);
        let http = stepwell::kit::http::client().no_proxy().build().unwrap();
        let reply = self.console.send(http.post(url).json(&body));
        assert_eq!(reply.status, 200, "{}", reply.body);
    }

    /// Reaches a link or button with the Tab key alone, and presses Enter.
    #[track_caller]
    pub fn chooses(&self, text: &str) {
        let is_reached = (0..60).any(|_| {
            self.types(&Key::Tab);
            self.evaluate("document.activeElement.textContent") == text
        });
        assert!(is_reached, "Tab does not reach {text:?}");
        self.types(&Key::Enter);
    }

    /// Sets up the second factor from its QR code, and returns the key.
    pub fn enrols(&self) -> String {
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
        self.submits(&[("code", &totp_code(&key, 0)), ("password", PASSWORD)]);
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
