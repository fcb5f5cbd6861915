//! `stepwell users`

use anyhow::Result;
use serde_json::json;

use super::{
    CommandContext,
    print::{local_time, table, tell},
    say, say_json,
};
use crate::web::{
    Role,
    accounts::users::{self, Edit},
    parts::sentence,
};

const ONE_TIME: &str = "The one-time password lasts seven days, and serves only to choose another.";

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// Add a user, and print their one-time password
    Add {
        /// The name that they sign in with, and that the history shows
        name: String,
        /// What they may do
        #[arg(long, ignore_case = true)]
        role: Role,
    },
    /// List the users
    List,
    /// Make an API key, and print only that. Earlier keys go on working
    ApiKey(Named),
    /// Make all of a user's API keys stop working
    RevokeKeys(Named),
    /// Change a user's role
    Role {
        #[command(flatten)]
        user: Named,
        /// What they may do
        #[arg(ignore_case = true)]
        role: Role,
    },
    /// Sign a user out, and refuse their password and keys
    Disable(Named),
    /// Take that back
    Enable(Named),
    /// Sign a user out, and print a one-time password for them
    ResetPassword(Named),
    /// Sign a user out, and remove their second factor and recovery codes
    #[command(name = "reset-2fa")]
    Reset2fa(Named),
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The user
    name: String,
}

pub(super) async fn run(subcommand: Subcommand, context: &CommandContext) -> Result<()> {
    let (Named { name }, edit) = match subcommand {
        Subcommand::Add { name, role } => return add(&name, role, context).await,
        Subcommand::List => return list(context).await,
        Subcommand::ApiKey(user) => (user, Edit::AddApiKey),
        Subcommand::RevokeKeys(user) => (user, Edit::RevokeApiKeys),
        Subcommand::Role { user, role } => (user, Edit::SetRole(role)),
        Subcommand::Disable(user) => (user, Edit::Disable),
        Subcommand::Enable(user) => (user, Edit::Enable),
        Subcommand::ResetPassword(user) => (user, Edit::ResetPassword),
        Subcommand::Reset2fa(user) => (user, Edit::Reset2fa),
    };
    let (action, secret) = users::edit(&context.existing_store().await?, &name, edit).await?;
    let name = users::spelled(&name);
    match (secret, edit) {
        (None, _) if context.wants_json() => say_json(&json!({ "name": name })),
        (None, _) => say(sentence(&action)),
        (Some(key), Edit::AddApiKey) if context.wants_json() => {
            say_json(&json!({ "name": name, "api_key": key }))
        }
        (Some(key), Edit::AddApiKey) => say(key),
        (Some(password), _) => hand_over(&action, &name, &password, context),
    }
}

async fn add(name: &str, role: Role, context: &CommandContext) -> Result<()> {
    let (name, password) = users::add(context.site()?.store().await?, name, role).await?;
    hand_over(&format!("added the {role} {name}"), &name, &password, context)
}

/// The password stands alone on standard output, for a script to take.
fn hand_over(action: &str, name: &str, password: &str, context: &CommandContext) -> Result<()> {
    if context.wants_json() {
        return say_json(&json!({ "name": name, "password": password }));
    }
    tell(format!("{} {ONE_TIME}", sentence(action)));
    say(password)
}

async fn list(context: &CommandContext) -> Result<()> {
    let all = users::all(&context.existing_store().await?).await?;
    if context.wants_json() {
        return say_json(&all);
    }
    if all.is_empty() {
        return say("There are no users. Add one with: stepwell users add NAME --role admin");
    }
    let rows = all.into_iter().map(|user| {
        let note = if user.is_disabled {
            "disabled"
        } else if user.has_one_time_password {
            "one-time password"
        } else {
            ""
        };
        let signed_in = user.signed_in_at.map_or("never".into(), local_time);
        let second_factor = if user.has_2fa { "on" } else { "off" };
        [
            user.name,
            user.role.to_string(),
            second_factor.into(),
            user.api_keys.to_string(),
            signed_in,
            note.into(),
        ]
    });
    say(table(&["NAME", "ROLE", "2FA", "API KEYS", "SIGNED IN", "NOTE"], rows))
}
