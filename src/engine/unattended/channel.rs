//! The ways by which an alert leaves.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::Message;
use crate::engine::{
    machine::owner_of,
    mistake::Mistake,
    settings::Settings,
    step::{
        StepError, causes,
        general::{Template, located, program_missing},
        http, process,
    },
};

pub(super) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Channel {
    /// The only one that it hears of.
    pub machine: Option<String>,
    way: Way,
}

enum Way {
    Webhook(SecretString),
    Command { program: String, arguments: Vec<String>, pass_env: Vec<String>, base_dir: PathBuf },
}

impl Channel {
    pub fn all(settings: &Settings) -> Vec<Self> {
        let alerts = &settings.alerts;
        let general = (None, &alerts.webhook, &alerts.command);
        let own =
            alerts.machines.iter().map(|(name, own)| (Some(name), &own.webhook, &own.command));
        let mut all = Vec::new();
        for (machine, webhook, command) in std::iter::once(general).chain(own) {
            let command = command.split_first().map(|(program, arguments)| Way::Command {
                program: program.clone(),
                arguments: arguments.to_vec(),
                pass_env: alerts.pass_env.clone(),
                base_dir: settings.base_dir.clone(),
            });
            let ways = webhook.clone().map(Way::Webhook).into_iter().chain(command);
            all.extend(ways.map(|way| Self { machine: machine.cloned(), way }));
        }
        all
    }

    pub fn hears_of(&self, machine: &str) -> bool {
        self.machine.as_ref().is_none_or(|own| own == owner_of(machine))
    }

    /// Sends a test message by each. Returns their names, with the error of each that failed.
    pub async fn try_all(
        settings: &Settings,
        database: &str,
    ) -> Result<Vec<(String, Option<String>)>, Mistake> {
        let message = Message::trial(database);
        let mut results = Vec::new();
        for channel in Self::all(settings) {
            results.push((
                channel.name(),
                channel.send(&message).await.err().map(|error| causes(&error)),
            ));
        }
        if results.is_empty() {
            return Err(Mistake::new(
                "there is nothing to try; set `webhook` or `command` under [alerts] in \
                 stepwell.toml",
            ));
        }
        Ok(results)
    }

    pub fn name(&self) -> String {
        let way = match self.way {
            Way::Webhook(_) => "webhook",
            Way::Command { .. } => "command",
        };
        self.machine.as_ref().map_or(way.into(), |machine| format!("{way} of {machine}"))
    }

    /// What can be seen to be wrong without sending anything.
    pub fn mistake(&self) -> Option<Mistake> {
        let cause = match &self.way {
            Way::Webhook(url) => Template::url(url.expose_secret()).err()?.to_string(),
            Way::Command { program, base_dir, .. } => program_missing(program, base_dir)
                .map(|(cause, help)| format!("{cause}; {help}"))?,
        };
        Some(Mistake::new(format!("[alerts] {}: {cause}", self.name())))
    }

    pub async fn send(&self, message: &Message) -> Result<()> {
        let (program, arguments, pass_env, base_dir) = match &self.way {
            Way::Webhook(url) => return request(url.expose_secret(), Some(message.json())).await,
            Way::Command { program, arguments, pass_env, base_dir } => {
                (program, arguments, pass_env, base_dir)
            }
        };
        let mut command = process::command_passing(located(program, base_dir), pass_env);
        command
            .args(arguments)
            .current_dir(base_dir)
            .env("STEPWELL_ALERT_SUBJECT", &message.subject);
        let tail = process::Tail::default();
        let exit =
            process::run_within(PATIENCE, command, message.text.as_bytes(), 1 << 20, &tail).await;
        let exit = exit.with_context(|| format!("cannot run {program}"))?;
        ensure!(
            exit.status.success(),
            "{program} ended with {}: {}",
            exit.status,
            exit.stderr_tail
        );
        Ok(())
    }
}

/// A POST of `json`, or a GET. No error quotes the URL, which is often a secret in itself.
pub(super) async fn request(url: &str, json: Option<String>) -> Result<()> {
    let client = tokio::task::spawn_blocking(|| http::client().timeout(PATIENCE).build()).await??;
    let request = match json {
        Some(json) => client
            .post(Template::url(url)?)
            .header(reqwest::header::CONTENT_TYPE, "application/json")
            .body(json),
        None => client.get(Template::url(url)?),
    };
    http::judge(&request.send().await.map_err(reqwest::Error::without_url)?)
        .map_err(StepError::into_error)
}
