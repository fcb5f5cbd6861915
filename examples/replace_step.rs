//! The bag migration with one step replaced: every work becomes a `GenericWork`.

use std::process::ExitCode;

use stepwell::{App, Context, Item, Next, StepResult, pipelines::work::Work};

async fn model(_: Context, _: Item) -> StepResult {
    Ok(Next::go().set("model", "GenericWork"))
}

fn app() -> App {
    // `stepwell machines show work` gives the action's name. The later registration wins.
    App::new().install(Work::default()).register(|registry| registry.step("work.model", model))
}

fn main() -> ExitCode {
    app().main()
}

#[tokio::test]
async fn a_work_is_published_with_the_replaced_model() -> anyhow::Result<()> {
    use stepwell::{NewItem, Settings, testing::TestSite};

    let folder = tempfile::tempdir()?;
    let site = TestSite::start_with(
        &app(),
        Settings::parse(&folder.path().join("stepwell.toml"), "", [])?,
    )
    .await?;
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bags/harbour-map");
    site.run(NewItem::new("work", "harbour-map").with_env(&serde_json::json!({ "path": path }))?)
        .await?;
    let published =
        std::fs::read_to_string(folder.path().join("repository/harbour-map/work.json"))?;
    assert!(published.contains(r#""model": "GenericWork""#));
    Ok(())
}
