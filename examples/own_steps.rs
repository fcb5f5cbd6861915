//! Stepwell's command line, with two steps written in Rust.
//!
//! ```sh
//! cd examples
//! cargo run --example own_steps -- db migrate
//! cargo run --example own_steps -- db psql -c 'CREATE TABLE shelf (key text, pages bigint)'
//! cargo run --example own_steps -- run book b1 --env '{"pages": 320}'
//! ```

use std::process::ExitCode;

use serde::Deserialize;
use stepwell::{Action, App, Context, Item, Next, StepError, StepResult, sqlx};

const MACHINE: &str = r#"
name = "book"

[[step]]
name = "measure"
action = "measure"
with = { oversize_from = 1000 }
on = { fits = "shelve", oversize = "find_room" }

[[step]]
name = "find_room"
approval = ["found"]

[[step]]
name = "shelve"
action = "shelve"
"#;

#[derive(Deserialize)]
struct Book {
    pages: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Limits {
    oversize_from: i64,
}

fn measure(limits: Limits) -> Action {
    Action::new(move |_, book: Item<Book>| async move {
        match book.env.pages {
            ..=0 => Err(StepError::permanent("a book has at least one page")),
            pages if pages < limits.oversize_from => {
                Ok(Next::outcome("fits").set("spine_mm", pages / 16))
            }
            _ => Ok(Next::outcome("oversize")),
        }
    })
}

/// One statement for many books. It commits with their transitions, so each is shelved exactly
/// once.
async fn shelve(context: Context, books: Vec<Item<Book>>) -> StepResult<Vec<StepResult>> {
    let (keys, pages): (Vec<&str>, Vec<i64>) =
        books.iter().map(|book| (book.key.as_str(), book.env.pages)).unzip();
    let mut transaction = context.transaction().await?;
    sqlx::query("INSERT INTO shelf SELECT * FROM unnest($1, $2)")
        .bind(keys)
        .bind(pages)
        .execute(&mut *transaction)
        .await?;
    Ok(books.iter().map(|_| Ok(Next::go())).collect())
}

fn app() -> App {
    App::new().register(|registry| {
        registry
            .machine(MACHINE)
            .action_with("measure", measure)
            .action("shelve", Action::batch(100, shelve))
    })
}

fn main() -> ExitCode {
    app().main()
}

#[tokio::test]
async fn only_an_oversize_book_waits_for_room() -> anyhow::Result<()> {
    use stepwell::{NewItem, testing::TestSite};

    let site = TestSite::start(&app()).await?;
    sqlx::query("CREATE TABLE shelf (key text, pages bigint)").execute(site.store()).await?;
    let book =
        |key, pages| NewItem::new("book", key).with_env(&serde_json::json!({ "pages": pages }));

    let novel = site.run(book("novel", 320)?).await?;
    assert_eq!(site.states(&novel).await?, ["measure", "shelve", "done"]);

    let atlas = site.run(book("atlas", 1200)?).await?;
    assert_eq!(atlas.state, "find_room");
    assert_eq!(site.decide(&atlas, "found").await?.state, "done");
    Ok(())
}
