mod accounts;
mod api;
mod browser;
mod clients;
mod forms;
mod lists;
mod metrics;
mod pages;
mod proxies;
mod reviews;
mod truth;

/// Two approvals in a row.
const ASKING: &str = "finals = ['done', 'refused']
step = [
    { name = 'first', approval = ['yes', 'no'], edit = ['title', 'pages'], on = { no = 'refused' } },
    { name = 'second', approval = ['yes', 'no'], show = ['title'], on = { no = 'refused' } },
]";

/// Step `a` fails until the file `mended` exists, and `review` waits for a person.
const FLAWED: &str = r#"
finals = ["done", "rejected"]
step = [
    { name = "a", run = ["sh", "-c", "test -e mended || { echo \"no disk for $STEPWELL_KEY\" >&2; exit 1; }"], retries = 0 },
    { name = "review", approval = ["publish", "reject"], on = { reject = "rejected" } },
]"#;
