use std::process::Command;

use serde_json::Value;

use super::FLAWED;
use crate::support::{
    Desk, assert_has,
    console::{Client, Console, PASSWORD, between, totp_code},
    output_of, wait_until,
};

/// Returns the key and the recovery codes.
fn enrol(client: &mut Client) -> (String, Vec<String>) {
    let key = between(&client.get("/account/2fa").body, "id=\"totp-key\">", "<").to_owned();
    let mut send = |seconds_ahead, password| {
        let code = totp_code(&key, seconds_ahead);
        client.post("/account/2fa", &[("code", &code), ("password", password)])
    };
    send(300, PASSWORD).says(400, "That code is wrong");
    send(0, "").says(400, "present password is wrong");
    let shown = send(0, PASSWORD);
    let codes = between(&shown.body, "class=\"secret\">", "<").lines().map(Into::into).collect();
    assert_eq!(client.get("/").path, "/");
    (key, codes)
}

fn with_code<'a>(console: &'a Console, code: &str) -> (Client<'a>, u16) {
    let mut client = console.stranger();
    assert_eq!(client.sign_in("admin", PASSWORD).path, "/sign-in/code");
    let status = client.post("/sign-in/code", &[("code", code)]).status;
    (client, status)
}

#[test]
fn the_first_start_prints_a_link_that_works_once_and_there_is_no_other_way_in() {
    let desk = Desk::new();
    let console = Console::start(&desk, "");
    assert!(console.url.starts_with("http://127.0.0.1:"));
    wait_until("the link is printed", || console.process.printed().contains("token="));
    let token = between(&console.process.printed(), "token=", "\n").to_owned();
    let mut first = console.stranger();
    let mut second = console.stranger();
    first.get("/sign-in").says(200, "There is no admin yet");
    first.sign_in("admin", "admin").says(401, "The name or the password is wrong");
    first.sign_in("admin", "").says(401, "wrong");
    first.get("/setup?token=guess").says(404, "users add");
    second.get(&format!("/setup?token={token}")).says(200, "Create the first admin");

    let create = |client: &mut Client, name, password, again| {
        client.post(
            "/setup",
            &[("token", &token), ("name", name), ("new", password), ("again", again)],
        )
    };
    create(&mut first, "Keeper", "short", "short").says(400, "12 to 256 characters");
    create(&mut first, "Keeper", PASSWORD, "something else again").says(400, "differ");
    create(&mut first, "<b>", PASSWORD, PASSWORD).says(400, "cannot be a user");
    create(&mut first, " Keeper ", PASSWORD, PASSWORD).says(200, "Throughput");
    create(&mut second, "late", PASSWORD, PASSWORD).says(404, "has been used");
    assert_eq!(desk.sql("SELECT name, role FROM stepwell.users"), "keeper|admin");

    let again = Console::start(&desk, "--no-worker");
    again.stranger().sign_in("KEEPER", PASSWORD).says(200, "Throughput");
    assert!(!again.process.printed().contains("token="));
}

#[test]
fn a_one_time_password_serves_only_to_choose_another_and_runs_out() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "");
    let one_time =
        desk.json("users add clerk --role operator")["password"].as_str().unwrap().to_owned();
    assert_has(&desk.run("users add Clerk --role admin").exits(2), "already");
    assert_has(&desk.run("users disable clerc").exits(2), "did you mean `clerk`?");
    let mut clerk = console.stranger();
    let mut other = console.stranger();
    clerk.sign_in("clerk", &one_time);
    other.sign_in("clerk", &one_time);
    assert_eq!(
        clerk.get("/items?status=failed").path,
        "/account/password?next=%2Fitems%3Fstatus%3Dfailed"
    );
    assert_eq!(clerk.post("/pause", &[("reason", "")]).path, "/account/password");
    clerk
        .post("/account/password", &[("new", &one_time), ("again", &one_time)])
        .says(400, "someone else has seen");
    let chosen = [("new", PASSWORD), ("again", PASSWORD)];
    assert_eq!(clerk.post("/account/password?next=%2Ffailures", &chosen).path, "/failures");
    assert_eq!(other.get("/").path, "/sign-in");
    other.sign_in("clerk", &one_time).says(401, "wrong");
    clerk.post("/account/password", &chosen).says(400, "present password is wrong");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.pauses"), "0");

    let reset = desk.run("users reset-password clerk").stdout;
    assert_eq!(clerk.get("/").path, "/sign-in");
    desk.sql("UPDATE stepwell.users SET password_expires_at = now()");
    clerk.sign_in("clerk", reset.trim()).says(401, "has run out");
    assert_has(&desk.ok("users list"), "has run out");
}

#[test]
fn each_code_works_once_and_the_database_holds_no_secret() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "");
    let mut admin = console.user("admin");
    let (key, recovery) = enrol(&mut admin);
    assert_eq!(recovery.len(), 10);
    assert_eq!(admin.get("/account/2fa").path, "/account");
    admin
        .post("/account", &[("wish", "new-totp"), ("password", "guess")])
        .says(400, "present password is wrong");

    let (mut halfway, status) = with_code(&console, "");
    assert_eq!((status, halfway.get("/users").path.as_str()), (401, "/sign-in/code?next=%2Fusers"));
    assert_eq!(halfway.post("/account/2fa", &[("code", "1")]).path, "/sign-in/code");
    let code = totp_code(&key, 30);
    assert_eq!(with_code(&console, &format!("{} {}", &code[..3], &code[3..])).1, 200);
    assert_eq!(with_code(&console, &code).1, 401);
    assert_eq!(with_code(&console, &recovery[0].to_uppercase()).1, 200);
    assert_eq!(with_code(&console, &recovery[0]).1, 401);

    let api_key = desk.ok("users api-key admin");
    let dump = output_of(Command::new("pg_dump").arg(desk.url()));
    assert_has(&dump, "$argon2id$");
    let raw_key = totp_rs::Secret::try_from_base32(&key).unwrap().as_bytes().to_vec();
    let vault_key = desk.read(".stepwell/secret.key");
    let bare_code = recovery[1].replace('-', "");
    for secret in [
        PASSWORD,
        &key,
        &hex::encode(raw_key),
        &recovery[1],
        &bare_code,
        api_key.trim(),
        &admin.cookie[9..],
        vault_key.trim(),
    ] {
        assert!(
            !dump.contains(secret)
                && !dump.contains(&hex::encode(secret))
                && !console.process.log().contains(secret),
            "{secret}"
        );
    }
    assert_eq!(output_of(&mut desk.shell("stat -c %a .stepwell/secret.key")), "600\n");

    desk.write("stepwell.toml", format!("[web]\nsecret_key = '{}'", "another key".repeat(3)));
    let rekeyed = Console::start(&desk, "--no-worker");
    let (mut locked_out, _) = with_code(&rekeyed, "");
    locked_out.post("/sign-in/code", &[("code", "123456")]).says(400, "secret key is not the one");
    assert_eq!(with_code(&rekeyed, &recovery[1]).1, 200);
    desk.ok("users reset-2fa admin");
    assert_eq!(admin.get("/").path, "/sign-in");
    admin.sign_in("admin", PASSWORD).says(200, "Throughput");
}

#[test]
fn guessing_is_stopped_without_shutting_the_user_out_elsewhere() {
    let desk = Desk::with(FLAWED);
    desk.write("stepwell.toml", "[web]\nurl = 'https://stepwell.example.org'");
    let console = Console::start(&desk, "--no-worker");
    assert_has(
        console.get("/sign-in").headers["set-cookie"].to_str().unwrap(),
        "; HttpOnly; SameSite=Lax; Secure",
    );
    let mut admin = console.user("admin");
    assert_eq!(admin.get("/items").path, "/account/2fa?next=%2Fitems");
    let (key, _) = enrol(&mut admin);

    let from = |address: &str| {
        let mut client = console.stranger();
        client
            .headers
            .push(("x-forwarded-for", format!("203.0.113.{}, {address}", fastrand::u8(..))));
        client
    };
    let mut statuses: Vec<u16> = std::thread::scope(|scope| {
        let guesses = [(); 12]
            .map(|()| scope.spawn(|| from("192.0.2.1").sign_in("admin", "a wrong guess").status));
        guesses.map(|guess| guess.join().unwrap()).into()
    });
    statuses.sort_unstable();
    assert_eq!(statuses, [&[401; 5][..], &[429; 7]].concat());
    from("192.0.2.1").sign_in("admin", PASSWORD).says(429, "wait 15 minutes");
    assert_eq!(from("192.0.2.2").sign_in("admin", PASSWORD).path, "/sign-in/code");

    let guesses = [(); 6].map(|()| with_code(&console, &totp_code(&key, 600)).1);
    assert_eq!(
        (guesses, with_code(&console, &totp_code(&key, 30)).1),
        ([401, 401, 401, 401, 401, 429], 429)
    );
    desk.sql("UPDATE stepwell.user_tries SET resets_at = now()");
    assert_eq!(with_code(&console, &totp_code(&key, 30)).1, 200);
    assert_eq!(from("192.0.2.1").sign_in("admin", PASSWORD).path, "/sign-in/code");
}

#[test]
fn a_forged_form_changes_nothing_and_no_redirect_leaves_the_site() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let mut stranger = console.stranger();
    stranger.get("/sign-in");
    let before_signing_in = stranger.cookie.clone();
    for token in [String::new(), stranger.csrf.clone()] {
        operator.csrf = token.clone();
        operator.post("/pause", &[("reason", "forged")]).says(403, "out of date");
        operator.csrf = token;
        operator
            .upload("/submit", &[("machine", b"m"), ("inputs", b"forged")])
            .says(403, "out of date");
    }
    operator.get("/");
    operator.headers.push(("sec-fetch-site", "same-site".into()));
    operator.post("/pause", &[("reason", "forged")]).says(403, "another site");
    console
        .stranger()
        .post("/sign-in", &[("name", "operator"), ("password", PASSWORD)])
        .says(403, "out of date");
    assert_eq!(
        desk.sql(
            "SELECT (SELECT count(*) FROM stepwell.pauses), (SELECT count(*) FROM stepwell.items)"
        ),
        "0|0"
    );

    stranger.sign_in("operator", PASSWORD);
    for away in [
        "//example.org",
        "https://example.org",
        "/%5Cexample.org",
        "/%09/example.org",
        "/%0D%0ASet-Cookie:a=b",
    ] {
        assert_eq!(stranger.get(&format!("/sign-in?next={away}")).path, "/");
    }
    let signed_in = stranger.cookie.clone();
    stranger.post("/sign-out", &[]);
    for cookie in [before_signing_in, signed_in] {
        stranger.cookie = cookie;
        assert_eq!(stranger.get("/").path, "/sign-in");
    }
}

#[test]
fn each_role_may_do_what_the_manual_says_and_a_change_of_role_applies_at_once() {
    let desk = Desk::with(FLAWED);
    desk.run("run m k").exits(1);
    let console = Console::start(&desk, "--no-worker");
    let [mut viewer, mut operator, mut admin] =
        ["viewer", "operator", "admin"].map(|role| console.user(role));
    for path in [
        "/",
        "/items",
        "/items.csv",
        "/items/1",
        "/failures",
        "/approvals",
        "/schedules",
        "/log",
        "/machines/m",
        "/account",
    ] {
        assert_eq!((viewer.get(path).status, console.get(path).status), (200, 303), "{path}");
    }
    for path in [
        "/act?action=retry",
        "/pause",
        "/resume",
        "/submit",
        "/items/1/decide",
        "/health/alerts",
        "/users",
    ] {
        viewer.post(path, &[]).says(403, "takes the role operator");
    }
    viewer.get("/health").says(403, "takes the role operator");
    assert!(
        !operator.get("/machines/m").body.contains("test -e mended")
            && admin.get("/machines/m").body.contains("test -e mended")
    );
    let redaction = admin.get("/act?action=redact&id=1");
    operator.confirm(&redaction, &[]).says(403, "takes the role admin");
    operator.get("/users").says(403, "takes the role admin");
    operator
        .post("/users", &[("name", "friend"), ("role", "admin")])
        .says(403, "takes the role admin");
    operator
        .post("/users/edit?name=viewer", &[("wish", "new-key")])
        .says(403, "takes the role admin");
    admin.post("/users/edit?name=Admin", &[("wish", "disable")]).says(400, "ask another admin");
    assert_eq!(desk.events("k"), "submitted errored");

    let shown = viewer.post("/account", &[("wish", "new-key"), ("password", PASSWORD)]);
    let key = between(&shown.body, "class=\"secret\">", "<");
    admin
        .post("/users/edit?name=viewer", &[("wish", "role"), ("role", "operator")])
        .says(200, "Gave the role operator to viewer.");
    viewer.post("/pause", &[("reason", "")]).says(200, "Paused everything.");
    assert_eq!(console.api(key, "/status", Value::Null).0, 200);
    desk.ok("users disable viewer");
    assert_eq!(
        (viewer.get("/").path.as_str(), console.api(key, "/status", Value::Null).0),
        ("/sign-in", 401)
    );
    viewer.sign_in("viewer", PASSWORD).says(401, "wrong");
    desk.ok("users enable viewer");
    assert_eq!(console.api(key, "/status", Value::Null).0, 200);
    desk.ok("users revoke-keys viewer");
    assert_eq!(console.api(key, "/status", Value::Null).0, 401);
    admin
        .get("/log")
        .says(200, "<td>admin</td><td class=\"wide\">gave the role operator to viewer")
        .says(200, "<td>viewer</td><td class=\"wide\">paused everything");
    assert_has(&desk.ok("users list"), "viewer    operator  off");
}

#[test]
fn keys_have_names_and_are_revoked_singly_and_the_only_admin_is_kept() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "--no-worker");
    let mut admin = console.user("admin");
    let keys =
        ["scanner", "backup"].map(|name| desk.ok(&format!("users api-key admin --name {name}")));
    let works =
        || keys.each_ref().map(|key| console.api(key.trim(), "/status", Value::Null).0 == 200);
    assert_has(&desk.run("users api-key admin --name backup").exits(2), "already");
    assert_eq!(desk.json("users keys")[1]["used_at"], Value::Null);
    let page = admin.get("/account");
    let asked = admin.press(&page, "Revoke…", &[]);
    assert_eq!(works(), [true, true]);
    assert!(desk.json("users keys admin")[1]["used_at"].is_string());
    admin.press(&asked, "Revoke it", &[]).says(200, "Revoked the API key `scanner`");
    assert_eq!(works(), [false, true]);
    assert_has(&desk.run("users revoke-key admin backpu").exits(2), "did you mean `backup`?");

    for command in ["users disable admin", "users role admin viewer"] {
        assert_has(&desk.run(command).exits(2), "is the only admin");
    }
    desk.ok("users disable admin --force");
}

#[test]
fn a_proxys_word_counts_only_from_its_address_and_opens_no_account_with_a_password() {
    let desk = Desk::with(FLAWED);
    let serve = |from: &str, rest: &str| {
        desk.write(
            "stepwell.toml",
            format!("[web.sso]\nheader = 'X-User'\nfrom = ['{from}']\n{rest}"),
        );
        Console::start(&desk, "--no-worker")
    };
    let visit = |console: &Console, names: &[&str]| {
        let mut client = console.stranger();
        client.headers.extend(names.iter().map(|name| ("x-user", name.to_string())));
        client.get("/account")
    };
    assert_has(&visit(&serve("192.0.2.0/24", "role = 'admin'"), &["guest"]).path, "/sign-in");
    visit(&serve("127.0.0.1", ""), &["guest"]).says(403, "no account for guest");

    let console = serve("127.0.0.0/8", "role = 'viewer'");
    visit(&console, &["Clerk@Example.org"]).says(200, "clerk@example.org").says(200, "role viewer");
    visit(&console, &["clerk@example.org", "other"]).says(403, "once");
    console.user("admin");
    visit(&console, &["admin"]).says(403, "stepwell users use-sso admin");
    desk.ok("users use-sso admin");
    visit(&console, &["admin"]).says(200, "role admin");
    console.stranger().sign_in("admin", PASSWORD).says(401, "wrong");

    let mut client = console.stranger();
    client.headers.push(("x-user", "admin".into()));
    client.get("/users").says(200, "single sign-on");
    client.headers.clear();
    assert_has(&client.get("/users").path, "/sign-in");
    desk.ok("users disable clerk@example.org");
    visit(&console, &["clerk@example.org"]).says(403, "is disabled");
    desk.write("stepwell.toml", "[web.sso]\nheader = 'X-User'\nfrom = ['0.0.0.0/0']");
    assert_has(&desk.run("check").exits(2), "own addresses");
}
