//! What holds for every form: it takes effect once, and a refusal leads back to it.

use super::{ASKING, FLAWED};
use crate::support::{
    Desk,
    console::{Client, Console, PASSWORD, Reply, between, totp_code},
    wait_until,
};

fn twice(client: &mut Client, page: &Reply, button: &str, typed: &[(&str, &str)]) -> Reply {
    client.press_unanswered(page, button, typed);
    client.press(page, button, typed)
}

fn secret(page: &Reply) -> String {
    between(&page.body, "class=\"secret\">", "<").into()
}

#[test]
fn a_form_that_is_sent_twice_has_one_effect_and_one_answer() {
    let desk = Desk::with(FLAWED);
    desk.run("run m x").exits(1);
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let page = operator.get("/items/1");
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| operator.press_unanswered(&page, "Retry", &[]));
        }
    });
    // The page that the first click led to was fetched, and never seen.
    operator.get("/items/1").says(200, "Retried 1 item.");
    operator.press(&page, "Retry", &[]).says(200, "Retried 1 item.");
    assert_eq!(desk.events("x"), "submitted errored retried");

    let mut submit =
        |keys| operator.upload("/submit&form-once=1", &[("machine", b"m"), ("file/a.csv", keys)]);
    for keys in [b"key\ny", b"key\ny", b"key\nz"] {
        submit(keys).says(200, "Submitted 1 item: 1 new.");
    }
    desk.sql("UPDATE stepwell.user_forms SET sent_at = now() - interval '1 hour'");
    operator.press(&page, "Retry", &[]).says(409, "was sent before");
}

#[test]
fn a_secret_survives_a_second_click_and_a_reload_makes_no_other() {
    let desk = Desk::with(FLAWED);
    let console = Console::start(&desk, "--no-worker");
    wait_until("the link is printed", || console.process.printed().contains("token="));
    let mut admin = console.stranger();
    let page = admin.get(&format!("/setup{}", between(&console.process.printed(), "/setup", "\n")));
    let first = [("name", "keeper"), ("new", PASSWORD), ("again", PASSWORD)];
    twice(&mut admin, &page, "Create the account", &first).says(200, "Throughput");

    let page = admin.get("/account/2fa");
    let code = totp_code(between(&page.body, "id=\"totp-key\">", "<"), 0);
    let codes =
        secret(&twice(&mut admin, &page, "Turn it on", &[("code", &code), ("password", PASSWORD)]));
    let mut elsewhere = console.stranger();
    let page = elsewhere.sign_in("keeper", PASSWORD);
    let code = [("code", codes.lines().next().unwrap())];
    twice(&mut elsewhere, &page, "Go on", &code).says(200, "Throughput");

    let page = admin.get("/users");
    let password =
        secret(&twice(&mut admin, &page, "Add", &[("name", "clerk"), ("role", "viewer")]));
    assert_eq!(console.stranger().sign_in("clerk", &password).path, "/account/password");
    let page = admin.get("/users/edit?name=clerk");
    let key = secret(&admin.press(&page, "Make a key", &[]));
    assert_eq!(secret(&admin.press(&page, "Make a key", &[])), key);
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.user_keys"), "1");
    let asked = admin.press(&page, "Reset the password…", &[]);
    assert_eq!(console.stranger().sign_in("clerk", &password).status, 200);
    let [one, other] = [(); 2].map(|()| secret(&admin.press(&asked, "Reset the password", &[])));
    assert_eq!(one, other);

    let stored =
        desk.sql("SELECT string_agg(encode(answer, 'escape'), '') FROM stepwell.user_forms");
    assert!(stored.len() > 1000 && !stored.contains(&key) && !stored.contains(&one));
    admin.post("/sign-out", &[]);
    assert!(!admin.press(&page, "Make a key", &[]).body.contains(&key));
}

#[test]
fn a_refusal_or_an_ended_session_leads_back_to_the_form_with_its_input() {
    let desk = Desk::with(ASKING);
    desk.run(r#"run m x --env {"title":"Old","pages":[1]}"#).exits(3);
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let typed = [("env.title", "<New>"), ("env.pages", "[1,"), ("note", "as agreed")];
    let has_input = |page: &Reply| {
        assert_eq!(page.path, "/items/1");
        page.says(200, ">\n&lt;New&gt;</textarea>").says(200, ">\nas agreed</textarea>");
    };
    let page = operator.get("/items/1");
    has_input(operator.press(&page, "yes", &typed).says(200, "The field pages is not JSON"));
    assert!(!operator.get("/items/1").body.contains("as agreed"));

    let mut tab = console.stranger();
    desk.sql("UPDATE stepwell.user_sessions SET expires_at = now()");
    tab.cookie = operator.cookie.clone();
    let other_tab = tab.get("/sign-in");
    let sign_in = operator.press(&page, "no", &typed);
    let sign_in =
        operator.press(sign_in.says(200, "had ended"), "Sign in", &[("name", "operator")]);
    let name = [("name", "operator"), ("password", PASSWORD)];
    has_input(
        operator.press(sign_in.says(401, "wrong"), "Sign in", &name).says(200, "send it again"),
    );

    operator.press(&other_tab, "Sign in", &name).says(200, "Throughput");
    has_input(operator.press(&page, "no", &typed).says(200, "signed in again"));
    assert_eq!(desk.at("x"), "first|waiting");

    let page = operator.get("/items/1");
    desk.ok("decide m x yes");
    desk.run("run m").exits(3);
    let refused = operator.press(&page, "yes", &[("note", "as agreed")]);
    refused.says(200, " decided yes at first").says(200, "<dd class=\"text\">as agreed</dd>");
    assert_eq!(desk.at("x"), "second|waiting");
}

#[test]
fn an_upload_keeps_its_fields_through_an_ended_session_and_a_list_says_why_it_did_not_ask() {
    let desk = Desk::with(ASKING);
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    operator.get("/submit");
    operator.headers.push(("origin", console.url.clone()));
    desk.sql("UPDATE stepwell.user_sessions SET expires_at = now()");
    let fields = [("machine", &b"m"[..]), ("file/a.csv", b"key\ny"), ("batch", b"maps")];
    let sign_in = operator.upload("/submit&form-once=1&form-from=/submit", &fields);
    let form = operator.press(&sign_in, "Sign in", &[("name", "operator"), ("password", PASSWORD)]);
    form.says(200, "name=\"batch\" value=\"maps\"").says(200, "value=\"m\" selected");
    assert_eq!(desk.sql("SELECT count(*) FROM stepwell.items"), "0");

    let list = operator.get("/act?picked=retry&next=/items");
    assert_eq!(list.says(200, "No item was ticked").path, "/items");
}

#[test]
fn a_file_that_would_start_known_items_over_is_asked_about_first() {
    let desk = Desk::with("step = [{ name = 'a', action = 'noop' }]");
    desk.write("a.csv", "key,n\nx,1\ny,2");
    desk.ok("run m --file a.csv");
    let console = Console::start(&desk, "--no-worker");
    let mut operator = console.user("operator");
    let mut upload = |rows| operator.upload("/submit", &[("machine", b"m"), ("file/in.csv", rows)]);
    upload(b"id,n\nx,1").says(400, ">in.csv: no column").says(400, "under More");
    upload(b"key,n\nx,1").says(200, "1 already known");
    let asked = upload(b"key,n,more\nx,1,a\ny,2,b\nz,3,c");
    assert_eq!(desk.sql("SELECT string_agg(status, ' ') FROM stepwell.items"), "finished finished");
    operator.press(&asked, "Go back", &[]).says(200, "value=\"m\" selected");
    let agreed = twice(&mut operator, &asked, "Submit, and start 2 known items over", &[]);
    agreed.says(200, "1 new, 2 restarted");
}
