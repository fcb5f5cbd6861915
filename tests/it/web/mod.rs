mod accounts;
mod api;
mod browser;
mod lists;
mod metrics;
mod pages;

/// Step `a` fails until the file `mended` exists, and `review` waits for a person.
const FLAWED: &str = r#"
finals = ["done", "rejected"]
step = [
    { name = "a", run = ["sh", "-c", "test -e mended || { echo \"no disk for $STEPWELL_KEY\" >&2; exit 1; }"], retries = 0 },
    { name = "review", approval = ["publish", "reject"], on = { reject = "rejected" } },
]"#;
