//! The console in headless Chromium.

use std::time::Duration;

use fantoccini::key::Key;

use super::{ASKING, FLAWED};
use crate::support::{
    Desk, assert_has,
    browser::Browser,
    console::{Console, PASSWORD, between, totp_code},
    server::Server,
    wait_until,
};

const DECISIONS: &str = "SELECT string_agg(key || ' ' || outcome, ', ' ORDER BY h.id)
    FROM stepwell.history h JOIN stepwell.items i ON i.id = item_id WHERE event = 'decided'";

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
    assert!(!browser.sees("\"X-17\"").contains("box-18"));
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
    wait_until("the window is narrow", || browser.evaluate("innerWidth <= 500") == true);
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
            browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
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

#[test]
fn on_a_slow_line_a_double_click_loses_no_secret_and_tells_the_truth() {
    let desk = Desk::with(FLAWED);
    desk.run("run m x").exits(1);
    let console = Console::start(&desk, "--no-worker");
    console.user("admin");
    let browser = Browser::start(&console);
    browser.signs_in("admin");
    browser.has_latency(150);
    let gap = Duration::from_millis(80);
    let secret = || {
        browser
            .evaluate("document.querySelector('.secret').textContent")
            .as_str()
            .unwrap()
            .to_owned()
    };

    browser.open("/items/1");
    browser.clicks_twice("main form button", gap);
    browser.sees("Retried 1 item.");
    browser.open("/submit");
    desk.write("in.csv", "key\ny");
    browser.fills(&[("machine", "m"), ("file", desk.path("in.csv").to_str().unwrap())]);
    browser.clicks_twice("main form button", gap);
    browser.sees("Submitted 1 item: 1 new.");

    browser.open("/users");
    browser.fills(&[("name", "clerk")]);
    browser.clicks_twice("main form button", gap);
    browser.sees("Added clerk");
    assert_eq!(console.stranger().sign_in("clerk", &secret()).path, "/account/password");

    browser.open("/account/2fa");
    let key = browser.evaluate("document.getElementById('totp-key').textContent");
    browser.fills(&[("code", &totp_code(key.as_str().unwrap(), 0)), ("password", PASSWORD)]);
    browser.clicks_twice("main form button", gap);
    browser.sees("Your recovery codes");
    let codes = secret();
    browser.open("/");
    browser.chooses("Sign out");
    browser.sees("Forgot your password?");
    browser.submits(&[("name", "admin"), ("password", PASSWORD)]);
    browser.sees("authenticator app");
    browser.fills(&[("code", codes.lines().next().unwrap())]);
    browser.clicks_twice("main form button", gap);
    browser.sees("Throughput");
    assert_eq!(desk.sql("SELECT max(cardinality(recovery_hashes)) FROM stepwell.users"), "9");
}

#[test]
fn no_click_lands_on_a_question_that_was_not_seen_and_keys_answer_the_rest() {
    let desk = Desk::with(ASKING);
    desk.run("run m a b c d e").exits(3);
    let console = Console::start(&desk, "--no-worker");
    console.user("operator");
    let browser = Browser::start(&console);
    browser.signs_in("operator");

    browser.open("/approvals");
    browser.clicks_twice("[value=no]", Duration::ZERO);
    browser.sees("Decided no for a");
    // The next card's button now stands where that one stood, and lets a click pass through it.
    let is_hit = "(button => { button.replaceWith(button = button.cloneNode(true)); \
        const { x, y } = button.getBoundingClientRect(); \
        return document.elementFromPoint(x + 9, y + 9) === button })(document.querySelector('[value=no]'))";
    assert_eq!(browser.evaluate(is_hit), false);
    assert_eq!(
        browser.evaluate("getComputedStyle(document.querySelector('main')).animationName"),
        "resting"
    );
    assert_eq!(desk.sql(DECISIONS), "a no");

    browser.open(&format!("/items/{}", desk.column("id", "b")));
    desk.ok("decide m b yes");
    desk.run("run m").exits(3);
    assert_has(&browser.sees("This has changed since it was shown"), "At first:");
    browser.clicks_twice("[value=yes]", Duration::ZERO);
    assert_has(&browser.sees(" decided yes at first"), "At second:");
    assert_eq!(desk.sql(DECISIONS), "a no, b yes");

    browser.open("/approvals?state=first");
    browser.points_at("[value=no]");
    let presses = |keys: &str| keys.chars().for_each(|key| browser.types(&key.to_string()));
    presses("jjeMap");
    browser.types(&Key::Escape);
    presses("1");
    browser.sees("Decided yes for d");
    assert_eq!(desk.column("env ->> 'title'", "d"), "Map");
    assert_eq!(
        browser.evaluate("document.activeElement.id"),
        format!("item-{}", desk.column("id", "e"))
    );
    presses("xkx");
    browser.chooses("Decide on the ticked…");
    browser.sees("Decide on 2 items?");
    browser.chooses("no");
    browser.sees("Decided no for 2 items.");
}

#[test]
fn a_real_tick_shows_in_its_strip_and_is_told_by_webhook_and_once_mended_by_ping() {
    let [hook, monitor] = [(); 2].map(|()| Server::start(|_, _| (200, String::new())));
    let desk = Desk::with(&format!(
        "step = [{{ name = 'a', run = ['test', '-e', 'mended'], retries = 0 }}]
         [[schedule]]\ncron = '* * * * *'\nping = '{}'",
        monitor.url
    ));
    desk.write("stepwell.toml", format!("[alerts]\nwebhook = '{}'\ngather = '1s'", hook.url));
    let console = Console::start(&desk, "");
    console.user("operator");
    let browser = Browser::start(&console);
    browser.signs_in("operator");
    browser.open("/schedules");
    browser.sees("failed at a");
    wait_until("it is told", || {
        hook.requests().iter().any(|sent| sent.body.contains("failed at a"))
    });
    assert!(monitor.requests().is_empty());

    desk.write("mended", "");
    browser.evaluate("document.querySelector('.strip .failed').click()");
    browser.sees("It failed at a");
    browser.chooses("Retry");
    browser.sees("It finished as done");
    wait_until("it pings", || !monitor.requests().is_empty());
    browser.open("/schedules");
    assert_eq!(browser.evaluate("document.querySelector('.strip a').className"), "finished");
}
