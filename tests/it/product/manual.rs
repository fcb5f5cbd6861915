//! Does what the README and the pipelines' pages say.

use super::*;
use crate::support::Running;

fn page(path: &str) -> String {
    std::fs::read_to_string(own_file(path)).unwrap()
}

fn block(page: &str, language: &str) -> String {
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.into()
}

#[test]
fn the_readmes_commands_work() {
    let desk = checkout();
    let readme = page("README.md");
    let examples: Vec<&str> =
        readme.split('`').filter(|code| code.contains(" examples/")).collect();
    assert_eq!(examples.len(), 5);
    examples
        .iter()
        .for_each(|command| assert_has(&output_of(&mut desk.shell(command)), "finished"));

    desk.write("state_machines/ingest.toml", block(&readme, "toml"));
    desk.write("steps.py", block(&readme, "python"));
    let mut printed = String::new();
    for line in block(&readme, "console").lines() {
        match line.strip_prefix("$ ") {
            Some(typed) => {
                let waits = typed.starts_with("stepwell run");
                printed = Running::start(&mut desk.shell(typed)).finish().exits(if waits {
                    3
                } else {
                    0
                });
            }
            None => assert_has(&printed, line),
        }
    }
    assert_eq!(desk.at("box-17"), "score|ready");
}

#[test]
fn the_first_python_step_and_the_resident_program_of_the_manual_work() {
    let desk = checkout();
    let python = page("docs/python.md");
    desk.write("state_machines/letters.toml", block(&python, "toml"));
    desk.write("steps.py", block(&python, "python"));
    desk.write("letter.txt", "dear reader");
    output_of(&mut desk.shell(block(&python, "console").trim_start_matches("$ ")));
    assert_eq!(desk.column("state, env -> 'words'", "box-17"), "done|2");

    let resident = page("docs/resident.md");
    desk.machine("m", &format!("[[step]]\nname = 'a'\n{}", block(&resident, "toml")));
    let model = "const loadModel = () => ({ score: (title) => title.length });\n";
    desk.write("score.js", model.to_owned() + &block(&resident, "js"));
    desk.ok(r#"run m x --env {"title":"maps"}"#);
    assert_eq!(desk.column("env -> 'score'", "x"), "4");
}

#[test]
fn each_pipelines_page_starts_with_commands_that_work() {
    let desk = checkout();
    for (name, expected) in [
        ("work", "harbour-map"),
        ("transfers", "letters-"),
        ("specimens", "herbarium"),
        ("dossiers", "**vergaderingen**"),
    ] {
        assert_has(
            &output_of(&mut desk.shell(&block(&page(&format!("docs/{name}.md")), "sh"))),
            expected,
        );
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let docs = std::fs::read_dir(own_file("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain(["README.md", "ARCHITECTURE.md", "CHANGELOG.md"].map(own_file));
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(['`', ',', '.', '\''], "")
    };
    for path in pages.filter(|path| path.extension().is_some_and(|ending| ending == "md")) {
        let text = std::fs::read_to_string(&path).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0)
            .filter(|link| !link.contains("://"))
        {
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_place = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == place)
            };
            assert!(
                target.exists() && (place.is_empty() || has_place()),
                "{}: {link}",
                path.display()
            );
        }
    }
}
