//! Follows the tutorial and the recipes as a reader would.

use crate::support::{Desk, Running, needed, own_file};

/// Whether `line` is `pattern`, in which `…` stands for anything.
fn matches(line: &str, pattern: &str) -> bool {
    let mut parts = pattern.split('…');
    let start = line.strip_prefix(parts.next().unwrap_or_default());
    let rest =
        start.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.is_empty() || pattern.ends_with('…'))
}

/// Saves the page's files, types its commands, and holds them to the lines that it shows. Returns
/// the names of the files.
fn follow(desk: &Desk, page: &str, python_path: &str) -> Vec<String> {
    let page = std::fs::read_to_string(own_file(page)).unwrap();
    let mut files = Vec::new();
    let mut printed = String::new();
    let mut checked = 0;
    for (info, body) in
        page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    {
        if let Some((_, name)) = info.split_once("file=") {
            desk.script(name, body);
            files.push(name.into());
            continue;
        }
        for line in body.lines() {
            if let Some(typed) = line.strip_prefix("$ ") {
                let output =
                    Running::start(desk.shell(typed).env("PYTHONPATH", python_path)).finish();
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
    assert!(checked > 5);
    files
}

#[test]
fn the_tutorial_does_what_it_says() {
    let desk = Desk::new();
    for name in follow(&desk, "docs/tutorial.md", "") {
        let example = std::fs::read_to_string(own_file("examples/tutorial").join(&name));
        assert_eq!(desk.read(&name), example.unwrap(), "{name}");
    }
}

#[test]
fn the_recipes_do_what_they_say() {
    let Some(pytest) = needed("STEPWELL_TEST_PYTEST") else { return };
    let python_path = format!("{}:{pytest}", own_file("python").display());
    follow(&Desk::new(), "docs/recipes.md", &python_path);
}
