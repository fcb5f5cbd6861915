//! The `stepwell` command: the engine with every shipped pipeline.

fn main() -> std::process::ExitCode {
    stepwell::App::new().main()
}
