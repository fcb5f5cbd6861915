//! Feeds the parser that `PARSER` names.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| stepwell::fuzzing::feed(bytes));
