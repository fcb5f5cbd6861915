//! Feeds the parser that `PARSER` names.

#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<fn(&[u8]) -> bool> = LazyLock::new(|| {
    let name = std::env::var("PARSER").unwrap_or_default();
    stepwell::fuzzing::parser(&name).expect("set PARSER to the name of a folder in fuzz/seeds")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    PARSER(bytes);
});
