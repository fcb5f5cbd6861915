//! The console behind real proxies.

use std::process::Command;

use serde_json::json;

use super::FLAWED;
use crate::support::{
    Desk, Running, assert_has,
    browser::Browser,
    console::{Console, PASSWORD, between, free_port},
    needed, output_of, wait_until,
};

#[test]
fn behind_a_proxy_the_second_factor_is_required_and_the_metrics_take_a_key() {
    let Some(nginx) = needed("STEPWELL_TEST_NGINX") else { return };
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "--no-worker");
    console.user("operator");
    output_of(&mut desk.shell(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=stepwell.test -keyout key -out certificate 2>&1",
    ));
    // It looks its user up, though with no master process it stays who it is.
    let user = if nix::unistd::geteuid().is_root() { "user root;" } else { "" };
    let port = free_port();
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path .;"));
    desk.write(
        "nginx.conf",
        format!(
            "daemon off; master_process off; {user} pid nginx.pid; events {{}}
             http {{ access_log off; {} server {{
                 listen 127.0.0.1:{port} ssl; ssl_certificate certificate; ssl_certificate_key key;
                 location / {{ proxy_pass {}; }} }} }}",
            folders.concat(),
            console.url
        ),
    );
    let mut command = Command::new(nginx);
    let _proxy =
        Running::start(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(desk.path("")));
    // It writes this once it has its port.
    wait_until("it listens", || desk.path("nginx.pid").exists());

    let mut browser = Browser::start(&console);
    browser.url = format!("https://stepwell.test:{port}");
    browser.open("/sign-in");
    browser.submits(&[("name", "operator"), ("password", PASSWORD)]);
    browser.enrols();
    assert_eq!(browser.does(browser.client.get_named_cookie("stepwell")).secure(), Some(true));
    browser.open("/pause?machine=m");
    browser.submits(&[("reason", "through the proxy")]);
    browser.sees("Paused m.");

    let forwarded =
        console.request(reqwest::Method::GET, "/metrics").header("x-forwarded-for", "192.0.2.1");
    console.send(forwarded).says(401, "send a key");
    console.get("/metrics").says(200, "stepwell_items");
}

#[test]
fn oauth2_proxy_signs_a_colleague_in_through_an_openid_provider() {
    let Some(oauth2_proxy) = needed("STEPWELL_TEST_OAUTH2_PROXY") else { return };
    let Some(tools) = needed("STEPWELL_TEST_API_TOOLS") else { return };
    let desk = Desk::with(FLAWED);
    desk.write(
        "stepwell.toml",
        "[web.sso]\nheader = 'X-Forwarded-Email'\nfrom = ['127.0.0.1']\nrole = 'operator'
         sign_out = '/oauth2/sign_out'",
    );
    let console = Console::start(&desk, "--no-worker");
    let claims = json!({ "sub": "clerk", "email": "clerk@example.org", "email_verified": true });
    let provider = Running::start(
        Command::new("python3")
            .args(["-m", "oidc_provider_mock", "--port", "0", "--user-claims", &claims.to_string()])
            .env("PYTHONPATH", tools),
    );
    wait_until("the provider listens", || provider.log().contains("(Press"));
    let issuer = between(&provider.log(), "running on ", " ").to_owned();
    let address = format!("127.0.0.1:{}", free_port());
    let options = [
        ("provider", "oidc"),
        ("oidc-issuer-url", &issuer),
        ("client-id", "stepwell"),
        ("client-secret", "dummy"),
        ("cookie-secret", "dummy-secret-016"),
        ("cookie-secure", "false"),
        ("email-domain", "example.org"),
        ("skip-provider-button", "true"),
        ("http-address", &address),
        ("redirect-url", &format!("http://{address}/oauth2/callback")),
        ("upstream", &console.url),
    ];
    let mut command = Command::new(oauth2_proxy);
    let mut proxy = Running::start(
        command.env_clear().args(options.map(|(name, value)| format!("--{name}={value}"))),
    );
    wait_until("the proxy listens", || {
        assert!(!proxy.has_exited());
        proxy.printed().contains("Cookie settings")
            && std::net::TcpStream::connect(&address).is_ok()
    });

    let mut browser = Browser::start(&console);
    browser.url = format!("http://{address}");
    browser.open("/pause?machine=m");
    browser.evaluate("document.querySelector('button[value=clerk]').click()");
    assert_has(&browser.sees("Pause m?"), "clerk@example.org");
    browser.submits(&[("reason", "")]);
    browser.sees("Paused m.");
    assert_eq!(desk.sql("SELECT actor FROM stepwell.pauses"), "clerk@example.org");

    // The proxy drops a name that the browser gives itself.
    desk.ok("users add keeper --role admin --sso");
    let forged = "fetch('/users', { headers: { 'X-Forwarded-Email': 'keeper' } }).then(reply => reply.status)";
    assert_eq!(browser.evaluate(forged), 403);
    browser.chooses("Sign out");
    assert!(!browser.sees("Authorize").contains("Throughput"));
}
