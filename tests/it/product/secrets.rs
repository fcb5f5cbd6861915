//! `${NAME}` in each setting that is a secret.

use crate::support::{Desk, Running, assert_has, output_of, server::Server};

#[test]
fn each_service_gets_the_variables_value_and_other_commands_work_without_it() {
    let server = Server::start(|_, _| (401, String::new()));
    let url = &server.url;
    let desk = Desk::with("step = [{ name = 'a', run = ['sh', '-c', 'test -z \"$SS_KEY\"'] }]");
    let pipeline = "aaaaaaaa-0000-4000-8000-000000000000";
    desk.write(
        "stepwell.toml",
        format!(
            "zenodo = {{ base_url = '{url}', token = '${{TOKEN}}', schedule = false }}
             search = {{ url = '{url}', api_key = '${{ES_KEY}}' }}
             hyrax = {{ url = '{url}', cookie = 'session=${{COOKIE}}' }}
             transfer.pipeline = '{pipeline}'
             transfer.storage_service = {{ url = '{url}', user = 'u', api_key = '${{SS_KEY}}' }}"
        ),
    );
    desk.ok("status");
    assert_has(&desk.run("doctor").exits(1), "variable SS_KEY, which is not set");
    assert!(server.requests().iter().all(|request| !request.head.contains("${")));

    let variables =
        ["TOKEN", "ES_KEY", "COOKIE", "SS_KEY"].map(|name| (name, format!("dummy-{name}")));
    Running::start(desk.command("doctor").envs(variables.clone())).finish().exits(1);
    let heads: String = server.requests().into_iter().map(|request| request.head).collect();
    for sent in [
        "Bearer dummy-TOKEN",
        "ApiKey dummy-ES_KEY",
        "session=dummy-COOKIE",
        "ApiKey u:dummy-SS_KEY",
    ] {
        assert_has(&heads, sent);
    }
    output_of(desk.command("run m x").envs(variables));
}

#[test]
fn an_address_may_come_from_a_variable() {
    let desk = Desk::with("step = [{ name = 'a', action = 'noop' }]");
    let url = desk.url().to_owned();
    desk.write("stepwell.toml", "database = { url = '${URL}', require_url = true }");
    assert_has(&desk.run("status").exits(2), "variable URL, which is not set");
    output_of(desk.command("run m x").env("URL", url));
    assert_eq!(desk.at("x"), "done|finished");
}
