//! The `stepwell` command: the engine with every shipped pipeline.

// glibc keeps what a thread has freed for that thread, so the peaks of the steps add up.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    let app = stepwell::App::new();
    #[cfg(feature = "work")]
    let app = app.install(stepwell::pipelines::work::Work::default());
    #[cfg(feature = "zenodo")]
    let app = app.install(stepwell::pipelines::zenodo::Zenodo);
    #[cfg(feature = "transfer")]
    let app = app.install(stepwell::pipelines::transfer::Transfer);
    #[cfg(feature = "specimen")]
    let app = app.install(stepwell::pipelines::specimen::Specimen);
    #[cfg(feature = "dossier")]
    let app = app.install(stepwell::pipelines::dossier::Dossier);
    app.main()
}
