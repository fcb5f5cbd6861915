//! Crosswalk functions of the user's own: programs, or Rust.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::Serialize;
use serde_json::Value;
use stepwell::{Mistake, StepError, StepResult, kit::process};

const PATIENCE: Duration = Duration::from_secs(60);
const EXIT_DEFECT: i32 = 65;

/// What a crosswalk function is given.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Argument<'a> {
    /// The work's pid.
    pub pid: &'a str,
    /// Its work type.
    pub model: &'a str,
    /// The statement's predicate.
    pub predicate: &'a str,
    /// The property that the result goes to.
    pub property: &'a str,
    /// The statement's object, as text.
    pub value: &'a str,
    /// Whether that was a URI, and not a literal.
    pub is_uri: bool,
}

pub(crate) type InRust = Arc<dyn Fn(&Argument) -> Result<Value, String> + Send + Sync>;

enum Function {
    Rust(InRust),
    Program(PathBuf, Vec<String>),
}

pub(crate) struct Functions {
    by_name: BTreeMap<String, Function>,
    base_dir: PathBuf,
}

impl Functions {
    pub fn new(
        in_rust: &BTreeMap<String, InRust>,
        programs: &BTreeMap<String, Vec<String>>,
        base_dir: &Path,
    ) -> Result<Self, Mistake> {
        let mut by_name: BTreeMap<_, _> = in_rust
            .iter()
            .map(|(name, function)| (name.clone(), Function::Rust(function.clone())))
            .collect();
        for (name, words) in programs {
            let empty = || {
                Mistake::new(format!(
                    "[work.functions] {name} names no program; write it as [\"./{name}.py\"]"
                ))
            };
            let (program, arguments) = words.split_first().ok_or_else(empty)?;
            let program =
                if program.contains('/') { base_dir.join(program) } else { program.into() };
            by_name.insert(name.clone(), Function::Program(program, arguments.into()));
        }
        Ok(Self { by_name, base_dir: base_dir.into() })
    }

    pub fn names(&self) -> Vec<String> {
        self.by_name.keys().cloned().collect()
    }

    /// Changes when a program's file does, or a script that it is given. Blocks.
    pub fn stamp(&self) -> String {
        let stamp = |path: &Path| {
            self.base_dir.join(path).metadata().ok().map(|file| (file.len(), file.modified().ok()))
        };
        let of_one = |function: &Function| match function {
            Function::Rust(_) => {
                std::env::current_exe().ok().map(|program| format!("{:?}", stamp(&program)))
            }
            Function::Program(program, arguments) => Some(format!(
                "{:?}{arguments:?}{:?}",
                stamp(program),
                arguments.iter().map(|word| stamp(word.as_ref())).collect::<Vec<_>>()
            )),
        };
        self.by_name.values().filter_map(of_one).collect()
    }

    /// The inner error is the value's fault. Blocks.
    pub fn call(&self, name: &str, argument: &Argument) -> StepResult<Result<Value, String>> {
        let failed = |cause: String| {
            StepError::temporary(format!("the crosswalk function `{name}` {cause}"))
        };
        let (program, arguments) =
            match self.by_name.get(name).ok_or_else(|| failed("is not known".into()))? {
                Function::Rust(function) => return Ok(function(argument)),
                Function::Program(program, arguments) => (program, arguments),
            };
        let mut command = process::command(program);
        let input = serde_json::to_vec(argument)?;
        let tail = process::Tail::default();
        command.args(arguments).current_dir(&self.base_dir);
        let exit = tokio::runtime::Handle::current().block_on(process::run_within(
            PATIENCE,
            command,
            &input,
            1 << 20,
            &tail,
        ));
        let exit =
            exit.map_err(|error| failed(format!("cannot run {}: {error}", program.display())))?;
        let last_words = exit.stderr_tail.lines().next_back().unwrap_or_default().trim();
        match exit.status.code() {
            Some(0) => serde_json::from_slice(&exit.stdout)
                .map(Ok)
                .map_err(|error| failed(format!("printed no JSON value: {error}"))),
            Some(EXIT_DEFECT) => Ok(Err(last_words.into())),
            _ => Err(failed(format!("ended with {}: {last_words}", exit.status))),
        }
    }
}
