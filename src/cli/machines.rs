//! `stepwell machines` and `stepwell check`

use anyhow::Result;
use serde_json::{Value, json};

use super::{CommandContext, print::table, say, say_json};
use crate::{
    Mistake,
    engine::{machine::Machine, step::general::Scrutiny, store::Fit, text::counted, usage::Unused},
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    show: Option<Show>,
}

#[derive(clap::Subcommand)]
enum Show {
    /// Print a machine's file. Save it in state_machines/ to change a shipped machine
    Show {
        /// The machine
        name: String,
        /// Draw it as a Mermaid diagram instead
        #[arg(long, alias = "diagram")]
        mermaid: bool,
    },
}

fn described(machine: &Machine) -> Value {
    json!({
        "name": machine.name,
        "description": machine.description,
        "steps": machine.step_names().collect::<Vec<_>>(),
        "finals": machine.finals,
        "source": machine.path(),
    })
}

pub(super) fn run(arguments: Arguments, context: &CommandContext) -> Result<()> {
    let site = match &arguments.show {
        Some(Show::Show { name, .. }) => context.site_for(name)?,
        None => context.site_as_it_is()?,
    };
    match arguments.show {
        None if context.wants_json() => {
            say_json(&site.machines().map(|machine| described(machine)).collect::<Value>())
        }
        None => {
            let rows = site.machines().map(|machine| {
                let description = machine.description.clone().unwrap_or_default();
                [
                    machine.name.clone(),
                    machine.steps.len().to_string(),
                    machine.path().into(),
                    description,
                ]
            });
            say(table(&["MACHINE", "STEPS", "SOURCE", "DESCRIPTION"], rows))
        }
        Some(Show::Show { name, mermaid }) => {
            let machine = site.machine(&name)?;
            if context.wants_json() {
                let mut described = described(machine);
                described["toml"] = machine.text().into();
                described["mermaid"] = machine.mermaid().into();
                return say_json(&described);
            }
            say(if mermaid { machine.mermaid() } else { machine.text().into() }.trim_end())
        }
    }
}

pub(super) async fn check(context: &CommandContext) -> Result<()> {
    let site = context.site()?;
    let found = site.database().inspect(&site.registry().schema).await?;
    let unused = Unused::of(&site, found.as_ref().map(|(store, _)| store)).await?;
    Mistake::all(site.missing(|machine| !unused.has(machine), Scrutiny::Imports))?;
    if let Some((store, fit)) = &found {
        site.check_against(store).await?;
        // The upgrade may bring the tables that they name.
        if *fit == Fit::Current {
            Mistake::all(site.sql_mistakes(store, |_, _| true).await?)?;
        }
    }
    let is_behind = matches!(found, Some((_, Fit::Behind)));
    let database = found.map(|_| site.database().label());
    let in_use = site.machines().filter(|machine| !unused.has(machine));
    let names: Vec<&str> = in_use.map(|machine| machine.name.as_str()).collect();
    if context.wants_json() {
        return say_json(
            &json!({ "machines": names, "database": database, "needs_migration": is_behind }),
        );
    }
    say(match names.len() {
        0 => "No mistakes in the settings. There is no machine yet; make one with: stepwell init"
            .into(),
        count => format!(
            "No mistakes in the settings or in {}: {}",
            counted(count, "machine"),
            names.join(", ")
        ),
    })?;
    say(database.map_or("There is no database yet.".into(), |label| {
        format!("No item would be stranded in: {label}")
    }))?;
    if is_behind {
        say("It is from an earlier release. Bring it up to date with: stepwell db migrate")?;
    }
    Ok(())
}
