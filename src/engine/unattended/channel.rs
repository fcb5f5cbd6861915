//! The ways by which an alert leaves.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::Message;
use crate::engine::{
    mistake::Mistake,
    settings::Settings,
    step::{
        StepError, causes,
        general::{Template, located, program_missing},
        http, process,
    },
};

pub(super) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) enum Channel {
    Webhook(SecretString),
    Command { program: String, arguments: Vec<String>, pass_env: Vec<String>, base_dir: PathBuf },
}

impl Channel {
    pub fn all(settings: &Settings) -> Vec<Self> {
        let command =
            settings.alerts.command.split_first().map(|(program, arguments)| Self::Command {
                program: program.clone(),
                arguments: arguments.to_vec(),
                pass_env: settings.alerts.pass_env.clone(),
                base_dir: settings.base_dir.clone(),
            });
        settings.alerts.webhook.clone().map(Self::Webhook).into_iter().chain(command).collect()
    }

    /// Sends a test message by each. Returns their names, with the error of each that failed.
    pub async fn try_all(
        settings: &Settings,
        database: &str,
    ) -> Result<Vec<(&'static str, Option<String>)>, Mistake> {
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

    pub fn name(&self) -> &'static str {
        match self {
            Self::Webhook(_) => "webhook",
            Self::Command { .. } => "command",
        }
    }

    /// What can be seen to be wrong without sending anything.
    pub fn mistake(&self) -> Option<Mistake> {
        let cause = match self {
            Self::Webhook(url) => Template::url(url.expose_secret()).err()?.to_string(),
            Self::Command { program, base_dir, .. } => program_missing(program, base_dir)
                .map(|(cause, help)| format!("{cause}; {help}"))?,
        };
        Some(Mistake::new(format!("[alerts] {}: {cause}", self.name())))
    }

    pub async fn send(&self, message: &Message) -> Result<()> {
        let (program, arguments, pass_env, base_dir) = match self {
            Self::Webhook(url) => return request(url.expose_secret(), Some(message.json())).await,
            Self::Command { program, arguments, pass_env, base_dir } => {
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
