//! The command line. Each command parses, calls the library and prints.

mod act;
mod context;
mod db;
mod doctor;
mod init;
mod item_log;
mod logs;
mod look;
mod machines;
mod pauses;
mod print;
mod run;
mod sandbox;
#[cfg(feature = "console")]
mod serve;
#[cfg(not(feature = "console"))]
#[path = "no_console.rs"]
mod serve;
mod status;
mod submit;
mod trial;
mod unattended;
#[cfg(feature = "console")]
mod users;
mod watch;
mod work;

use std::{io::ErrorKind, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Args, FromArgMatches, Subcommand};

pub use crate::engine::intake::given::time;
use crate::{
    App, Mistake,
    engine::step::{causes, descriptor, process::OWN_PATH},
};
pub use context::{Command, CommandContext};
pub use print::{JsonList, say, say_csv, say_json, table};

const EXIT_MISTAKE: u8 = 2;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// The settings file [default: ./stepwell.toml]
    #[arg(long, global = true, env = "STEPWELL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Builtin {
    /// Write a commented stepwell.toml and a first machine
    Init(init::Arguments),
    /// Submit items, work until they rest, and summarise
    #[command(after_help = "Exits 0 if all finished, 1 if some failed, and 3 if some still wait. \
            Run it again to resume.\nFor a pipeline's own options: stepwell run MACHINE --help")]
    Run(run::Arguments),
    /// Submit items, for a worker to take
    Submit(submit::Arguments),
    /// Run one step from its file, show its answer and route, and record nothing
    #[command(after_help = "A program or an HTTP call really runs. SQL is rolled back.")]
    Try(trial::Arguments),
    /// Work until stopped
    Worker(work::Arguments),
    /// Work, and serve the console, the API and the metrics
    #[cfg(feature = "console")]
    Serve(serve::Arguments),
    /// Count items by state, and group failures by cause
    Status(status::Arguments),
    /// List items
    List(look::ListArguments),
    /// Show an item and its history
    Show(look::ShowArguments),
    /// Print what an item's steps have printed, also while one runs
    Logs(item_log::Arguments),
    /// Say what an item waits for, and what to do about it
    Why(look::Named),
    /// Run the step of failed items again
    Retry(act::Selection),
    /// Start items again from a state
    Reset(act::ResetArguments),
    /// Stop items and their children
    Cancel(act::Selection),
    /// Erase the env and error text of items and their descendants
    Redact(act::Selection),
    /// Answer an item that waits for a decision
    Decide(act::DecideArguments),
    /// Answer an item that waits for a callback, in the other system's place
    Callback(act::CallbackArguments),
    /// Let no new step start: anywhere, in a machine, or at a step
    Pause(pauses::PauseArguments),
    /// Lift a pause
    Resume(pauses::ResumeArguments),
    /// Check the settings and the machine files
    Check,
    /// Look for what would spoil an unattended night; exits 1 if it finds any
    Doctor(doctor::Arguments),
    /// Show each schedule's last run, its result, and its next run; or fire one
    Schedules {
        #[command(subcommand)]
        action: Option<unattended::Schedules>,
    },
    /// Try the alerts
    #[command(subcommand)]
    Alerts(unattended::Alerts),
    /// List the machines, or show one
    Machines(machines::Arguments),
    /// Manage who may use the console and the API
    #[command(subcommand)]
    #[cfg(feature = "console")]
    Users(users::Subcommand),
    /// Set up, reach or stop the database
    #[command(subcommand)]
    Db(db::Subcommand),
    /// The other end of Python's `stepwell.testing`
    #[command(hide = true)]
    Sandbox,
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

pub(crate) fn main(mut app: App) -> ExitCode {
    descriptor::reserve();
    if let Ok(path) = std::env::current_exe() {
        OWN_PATH.get_or_init(|| path);
    }
    let added = std::mem::take(&mut app.commands);
    let parser =
        Builtin::augment_subcommands(Globals::augment_args(clap::Command::new("stepwell")))
            .subcommands(added.iter().map(|command| command.parser.clone()))
            .about("Durable state machines on Postgres")
            .version(env!("CARGO_PKG_VERSION"))
            .subcommand_required(true)
            .arg_required_else_help(true)
            .mut_subcommands(|command| submit::with_options(command, &app.options));
    let matches = parser.clone().get_matches();
    let work = async {
        let Globals { config, json } = Globals::from_arg_matches(&matches)?;
        let context = CommandContext::new(app, config, json, &matches);
        let chosen = added.iter().find_map(|command| {
            Some((command, matches.subcommand_matches(command.parser.get_name())?))
        });
        match chosen {
            Some((command, arguments)) => (command.run)(arguments, context)?.await,
            None => dispatch(Builtin::from_arg_matches(&matches)?, &context, parser).await,
        }
    };
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(work);
        // A halted step's blocking work must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    logs::flush();
    result.unwrap_or_else(|error| report(&error))
}

async fn dispatch(
    command: Builtin,
    context: &CommandContext,
    mut parser: clap::Command,
) -> Result<ExitCode> {
    let done = match command {
        Builtin::Run(arguments) => return run::run(arguments, context).await,
        Builtin::Submit(arguments) => return submit::run(arguments, context).await,
        Builtin::Try(arguments) => return trial::run(arguments, context).await,
        Builtin::Retry(selection) => return act::retry(selection, context).await,
        Builtin::Reset(arguments) => return act::reset(arguments, context).await,
        Builtin::Cancel(selection) => return act::cancel(selection, context).await,
        Builtin::Redact(selection) => return act::redact(selection, context).await,
        Builtin::Doctor(arguments) => return doctor::run(arguments, context).await,
        Builtin::Alerts(unattended::Alerts::Test) => return unattended::alerts_test(context).await,
        Builtin::Schedules { action: None } => unattended::schedules(context).await,
        Builtin::Schedules { action: Some(action) } => unattended::fire(action, context).await,
        Builtin::Init(arguments) => init::run(&arguments, context),
        Builtin::Worker(arguments) => work::run(arguments, context).await,
        #[cfg(feature = "console")]
        Builtin::Serve(arguments) => serve::run(arguments, context).await,
        #[cfg(feature = "console")]
        Builtin::Users(subcommand) => users::run(subcommand, context).await,
        Builtin::Status(arguments) => status::run(arguments, context).await,
        Builtin::List(arguments) => look::list(arguments, context).await,
        Builtin::Show(arguments) => look::show(arguments, context).await,
        Builtin::Logs(arguments) => item_log::run(arguments, context).await,
        Builtin::Why(named) => look::why(named, context).await,
        Builtin::Decide(arguments) => return act::decide(arguments, context).await,
        Builtin::Callback(arguments) => act::callback(arguments, context).await,
        Builtin::Pause(arguments) => pauses::pause(arguments, context).await,
        Builtin::Resume(arguments) => pauses::resume(arguments, context).await,
        Builtin::Sandbox => sandbox::run(context).await,
        Builtin::Check => machines::check(context).await,
        Builtin::Machines(arguments) => machines::run(arguments, context),
        Builtin::Db(subcommand) => db::run(subcommand, context).await,
        Builtin::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut parser, "stepwell", &mut script);
            say(String::from_utf8_lossy(&script))
        }
    };
    done.map(|()| ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error) -> ExitCode {
    // The reader has what it wanted, as with `| head`.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    print::tell(format!("error: {}", causes(error)));
    if error.is::<Mistake>() { ExitCode::from(EXIT_MISTAKE) } else { ExitCode::FAILURE }
}
