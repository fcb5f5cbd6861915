//! Follows docs/tutorial.md as a reader would.

use std::path::Path;

use crate::support::{Desk, Running};

/// Whether `line` is `pattern`, in which `…` stands for anything.
fn matches(line: &str, pattern: &str) -> bool {
    let mut parts = pattern.split('…');
    let start = line.strip_prefix(parts.next().unwrap_or_default());
    let rest =
        start.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.is_empty() || pattern.ends_with('…'))
}

#[test]
fn the_tutorial_does_what_it_says() {
    let desk = Desk::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tutorial = std::fs::read_to_string(root.join("docs/tutorial.md")).unwrap();
    let mut printed = String::new();
    let mut checked = 0;
    for (info, body) in
        tutorial.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    {
        if let Some((_, name)) = info.split_once("file=") {
            assert_eq!(
                body,
                std::fs::read_to_string(root.join("examples/tutorial").join(name)).unwrap(),
                "{name}"
            );
            desk.script(name, body);
            continue;
        }
        for line in body.lines() {
            if let Some(typed) = line.strip_prefix("$ ") {
                let output = Running::start(&mut desk.shell(typed)).finish();
                let may_fail =
                    typed.starts_with("stepwell run intake") || typed == "stepwell doctor";
                printed = format!("$ {typed}\n{}{}", output.stdout, output.stderr);
                assert!(output.code == Some(0) || may_fail, "{printed}");
            } else {
                assert!(
                    printed.lines().any(|found| matches(found, line)),
                    "no {line:?} after:\n{printed}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 10);
}
