//! Stepwell inside a program of your own: a request and its item are stored together or not at all.
//!
//! ```sh
//! cd examples && cargo run --example embedded
//! ```

use stepwell::{App, Context, Item, NewItem, Next, Settings, StepResult, Worker, sqlx};

const MACHINE: &str = r#"
name = "request"
step = [{ name = "fetch", action = "fetch" }]
"#;

async fn fetch(_: Context, item: Item) -> StepResult {
    println!("fetching request {} from the stacks", item.key);
    Ok(Next::go())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let app = App::new().register(|registry| registry.machine(MACHINE).step("fetch", fetch));
    let site = app.site(Settings::load(None)?)?;
    // Any sqlx pool on the same database will do.
    let pool = site.store().await?.pool();
    sqlx::query("CREATE TABLE IF NOT EXISTS requests (id bigserial, shelfmark text)")
        .execute(pool)
        .await?;

    let mut transaction = pool.begin().await?;
    let id: i64 =
        sqlx::query_scalar("INSERT INTO requests (shelfmark) VALUES ('MS 17') RETURNING id")
            .fetch_one(&mut *transaction)
            .await?;
    stepwell::submit(&mut *transaction, &[NewItem::new("request", id.to_string())]).await?;
    transaction.commit().await?;

    Worker::new(&site).until_idle().run().await
}
