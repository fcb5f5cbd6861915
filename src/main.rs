//! The `stepwell` command: the engine with every shipped pipeline.

fn main() -> std::process::ExitCode {
    let app = stepwell::App::new();
    #[cfg(feature = "work")]
    let app = app.install(stepwell::pipelines::work::Work::default());
    #[cfg(feature = "zenodo")]
    let app = app.install(stepwell::pipelines::zenodo::Zenodo);
    app.main()
}
