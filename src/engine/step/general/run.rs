//! The `run` step: a program that gets the item on its standard input.

use std::{
    io::{self, ErrorKind},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
};

use futures_util::{FutureExt, future::join};
use tokio_util::either::Either;

use super::{
    Defect,
    echo::Echo,
    reply,
    resident::Launch,
    template::{self, Piece, PlainItem, Template},
    transcript::Transcript,
};
use crate::engine::step::{
    Action, Context, StepError, StepResult,
    journal::{Pen, Reports, Stream},
    process,
};

/// `EX_DATAERR` of sysexits(3): the input is at fault, so a retry cannot help.
const EXIT_PERMANENT: i32 = 65;
const OUTPUT_TAIL_BYTES: usize = 4 << 10;

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "zsh", "ksh", "fish"];
/// Programs that take code after a flag, until a script has been named.
const INTERPRETERS: [&str; 6] = ["python", "perl", "ruby", "node", "php", "Rscript"];
/// Programs that take code after a flag, wherever it stands.
const CLIENTS: [&str; 7] = ["psql", "mysql", "mariadb", "su", "runuser", "flock", "script"];
/// Programs that may take any argument for code.
const EVALUATORS: [&str; 3] = ["ssh", "watch", "sqlite"];
/// Programs whose first plain argument is code.
const FILTERS: [&str; 5] = ["awk", "gawk", "sed", "jq", "yq"];

struct Program {
    path: String,
    arguments: Vec<Template>,
    passed: Vec<String>,
    outcomes: Vec<String>,
}

pub(super) fn action(
    words: &[String],
    pass_env: &[String],
    outcomes: Vec<String>,
) -> Result<Action, Defect> {
    let templates: Vec<Template> = words.iter().map(|word| Template::plain(word)).collect();
    if let Some(index) =
        (0..words.len()).find(|index| templates[*index].has_fields() && is_code(&words[..=*index]))
    {
        return Err((
            format!("an item's value in `{}` would be run as code", words[index]),
            r#"pass it as an argument of its own: ["sh", "-c", 'echo "$1"', "sh", "{key}"]"#.into(),
        ));
    }
    for index in (0..words.len()).filter(|index| !is_code(&words[..=*index])) {
        template::refuse_typo(&words[index])?;
    }
    let program = Arc::new(Program {
        path: words.first().cloned().unwrap_or_default(),
        arguments: templates.into_iter().skip(1).collect(),
        passed: pass_env.to_vec(),
        outcomes,
    });
    Ok(Action::new(move |context, item| run(program.clone(), context, item)))
}

/// The words of a program that is started once for many items.
pub(super) fn resident_launch(words: &[String]) -> Result<Launch, Defect> {
    let fixed = |word: &String| {
        Template::plain(word).fill(|name| Err(StepError::permanent(name))).map_err(|name| {
            let cause = format!("a resident program has many items, so it cannot take {{{name}}}");
            (cause, "read it from each item's line".to_owned())
        })
    };
    let arguments = words.iter().skip(1).map(fixed).collect::<Result<_, _>>()?;
    Ok(Launch::Command { path: words.first().cloned().unwrap_or_default(), arguments })
}

/// Whether the last of these words would be taken for a program, by any program named before it.
fn is_code(words: &[String]) -> bool {
    let Some((word, before @ [_, ..])) = words.split_last() else { return true };
    let has_flag = |word: &String, letters: &[char]| match word.strip_prefix("--") {
        Some(long) => {
            ["eval", "command", "execute"].contains(&long.split('=').next().unwrap_or(long))
        }
        None => word.starts_with('-') && word.contains(letters),
    };
    let holds_flag = word.starts_with('-')
        && (has_flag(word, &[]) || word.starts_with("-c") || word.starts_with("-e"));
    before.iter().enumerate().any(|(index, program)| {
        let name = program
            .rsplit('/')
            .next()
            .unwrap_or(program)
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let between = &before[index + 1..];
        let is_value_of_option = |n: usize| {
            n > 0
                && between[n - 1].starts_with(['-', '+'])
                && between[n - 1].ends_with(['o', 'O', 'W', 'X', 'F', 'v'])
        };
        let only_options =
            (0..between.len()).all(|n| between[n].starts_with(['-', '+']) || is_value_of_option(n));
        let follows_flag = holds_flag
            || between.last().is_some_and(|last| has_flag(last, &['c', 'e', 'E', 'r', 'p']));
        EVALUATORS.contains(&name)
            || (SHELLS.contains(&name)
                && only_options
                && between.iter().any(|option| has_flag(option, &['c'])))
            || (INTERPRETERS.contains(&name) && only_options && follows_flag)
            || (CLIENTS.contains(&name)
                && (holds_flag || between.last().is_some_and(|last| has_flag(last, &['c', 'e']))))
            || (FILTERS.contains(&name) && only_options && !is_value_of_option(between.len()))
    })
}

pub(crate) fn located(program: &str, base_dir: &Path) -> PathBuf {
    if program.contains('/') { base_dir.join(program) } else { program.into() }
}

pub(crate) fn missing(program: &str, base_dir: &Path) -> Option<Defect> {
    let help = match (program.contains('/'), base_dir.join(program).is_file()) {
        _ if process::find(program, base_dir).is_some() => return None,
        (true, true) => format!("make it executable: chmod +x {program}"),
        (false, true) => format!("for the file beside the settings, write \"./{program}\""),
        (_, false) if program.contains(' ') => {
            "give the program and each argument as separate strings".into()
        }
        (true, false) => format!("there is no such file in {}", base_dir.display()),
        (false, false) => "install it, or add its folder to PATH".into(),
    };
    Some((format!("`{program}` cannot be run"), help))
}

async fn run(program: Arc<Program>, context: Context, mut item: PlainItem) -> StepResult {
    let children = item.children.take();
    let input = serde_json::to_string(&item)? + "\n";
    let mut command =
        process::command_passing(located(&program.path, context.base_dir()), &program.passed);
    command
        .args(arguments(&program, &input)?)
        .current_dir(context.base_dir())
        .env("STEPWELL_KEY", &item.key)
        .env("STEPWELL_ATTEMPT", item.attempt.to_string())
        .env("STEPWELL_IDEMPOTENCY_KEY", &item.idempotency_key)
        // Or else what a Python program prints would show only when it ends.
        .env("PYTHONUNBUFFERED", "1");
    command.envs(item.callback_url.iter().map(|url| ("STEPWELL_CALLBACK_URL", url)));
    let input = match &children {
        Some(children) => Either::Left(children.within(&item).await?.0),
        None => Either::Right(input.as_bytes()),
    };
    let (reports, third) = Reports::open()?;
    let pen = context.open_journal(context.author(&item)).await;
    let mut transcript = Transcript::default();
    let read_stdout = |pipe| {
        let stdout = transcript.read(pipe, Echo::new(Stream::new(&pen)));
        join(stdout, pass_on(reports, &pen)).map(|(read, ())| read)
    };
    let journal = Some((Stream::new(&pen), third));
    let status = process::run_reading(command, input, read_stdout, context.output(), journal).await;
    let status = status.map_err(|error| unstarted(&program.path, &error))?;
    let stderr = context.output().text();
    reply::read(transcript.len(), move || answer(&program, status, &transcript, &stderr)).await
}

async fn pass_on(mut reports: Reports, pen: &Pen) {
    while !reports.is_closed() {
        for report in reports.next().await {
            match report {
                Ok(report) => pen.take(report),
                Err(cause) => pen.note(&cause),
            }
        }
    }
}

fn arguments(program: &Program, item: &str) -> StepResult<Vec<String>> {
    let mut filled: Vec<String> = Vec::new();
    for argument in &program.arguments {
        let text = argument.fill(|path| template::required(item, path))?;
        let looks_like_option =
            text.len() > 1 && text.starts_with('-') && text.parse::<f64>().is_err();
        if let Some(Piece::Field(name)) = argument.0.first()
            && looks_like_option
            && !filled.iter().any(|word| word == "--")
        {
            return Err(StepError::permanent(format!(
                "{name} starts with `-`, so {} would take it for an option; put \"--\" before it \
                 in the step",
                program.path
            )));
        }
        filled.push(text);
    }
    Ok(filled)
}

fn answer(
    program: &Program,
    status: ExitStatus,
    transcript: &Transcript,
    stderr: &str,
) -> StepResult {
    let stdout = transcript.text();
    let output = |log: &str| {
        format!("{}\n{stderr}", process::end_of(log, OUTPUT_TAIL_BYTES)).trim().to_owned()
    };
    let split = transcript.split(&stdout, &program.outcomes);
    let has_orders = matches!(&split, Ok((Some(fields), _)) if fields.contains_key("stepwell"));
    let reply = split.and_then(|(fields, log)| {
        let next = reply::next(fields.unwrap_or_default(), &program.outcomes)?;
        Ok(next.with_output(output(log)))
    });
    let error = match (status.code(), reply) {
        (Some(0), Ok(next)) => return Ok(next),
        (Some(code), Err(error)) if code == 0 || has_orders => error,
        _ => failure(&program.path, status, stderr),
    };
    Err(error.with_output(output(&stdout)))
}

pub(super) fn failure(program: &str, status: ExitStatus, stderr: &str) -> StepError {
    let ending = match status.code() {
        Some(code) => format!("exited with {code}"),
        None => format!("was killed by signal {}", status.signal().unwrap_or_default()),
    };
    let last_words = stderr.lines().next_back().map(|line| format!(": {}", line.trim()));
    let cause = format!("{program} {ending}{}", last_words.unwrap_or_default());
    match status.code() {
        Some(EXIT_PERMANENT) => StepError::permanent(cause),
        _ => StepError::temporary(cause),
    }
    .without_backtrace()
}

pub(super) fn unstarted(program: &str, error: &io::Error) -> StepError {
    match error.kind() {
        ErrorKind::NotFound => StepError::temporary(format!(
            "cannot start {program}: it is missing, or so is the interpreter on its #! line (a \
             Windows line ending hides it)"
        )),
        _ => StepError::temporary(format!("cannot start {program}: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_accepted(words: &[&str]) -> bool {
        action(&words.iter().map(ToString::to_string).collect::<Vec<_>>(), &[], Vec::new()).is_ok()
    }

    #[test]
    fn item_values_may_be_arguments_but_never_code() {
        assert!(is_accepted(&["sh", "-c", "echo \"$1\" ${key}", "sh", "{key}"]));
        assert!(is_accepted(&["python3", "tool.py", "-c", "{env.config}"]));
        assert!(is_accepted(&["wc", "-c", "{env.dir}/list.txt"]));
        assert!(!is_accepted(&["{env.program}"]));
        assert!(!is_accepted(&["/bin/bash", "-ec", "echo {key}"]));
        assert!(!is_accepted(&["bash", "-o", "pipefail", "-c", "echo {key}"]));
        assert!(!is_accepted(&["env", "python3.12", "-c", "print('{key}')"]));
        assert!(!is_accepted(&["bash", "-ceu", "echo {key}"]));
        assert!(!is_accepted(&["bash", "-c", "--", "echo {key}"]));
        assert!(!is_accepted(&["flock", "x.lock", "-c", "echo {key}"]));
        assert!(!is_accepted(&["psql", "-h", "db.local", "--command=select '{key}'"]));
        assert!(is_accepted(&["awk", "-v", "key={key}", "{print}", "{env.path}"]));
        assert!(!is_accepted(&["cat", "{path}"]));
        assert!(!is_accepted(&["ssh", "host", "ls", "{key}"]));
    }
}
