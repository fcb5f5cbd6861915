//! `stepwell users`

use anyhow::Result;
use serde_json::json;

use super::{
    CommandContext,
    print::{local_time, table, tell},
    say, say_json,
};
use crate::{
    Mistake,
    web::{
        Role,
        accounts::{
            Grant, keys,
            users::{self, Edit},
        },
        parts::sentence,
    },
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
        #[command(flatten)]
        reviews: Reviews,
        /// They get no password, and sign in through the proxy of [web.sso]
        #[arg(long)]
        sso: bool,
    },
    /// List the users
    List,
    /// Make an API key, and print only that. Earlier keys go on working
    ApiKey {
        #[command(flatten)]
        user: Named,
        /// What the key is for [default: key-1, key-2 and so on]
        #[arg(long = "name", value_name = "KEY_NAME")]
        label: Option<String>,
    },
    /// List the API keys by their names
    Keys {
        /// Only this user's
        name: Option<String>,
    },
    /// Make one API key stop working
    RevokeKey {
        #[command(flatten)]
        user: Named,
        /// As `stepwell users keys` lists it
        #[arg(value_name = "KEY_NAME")]
        label: String,
    },
    /// Make all of a user's API keys stop working
    RevokeKeys(Named),
    /// Change a user's role
    Role {
        #[command(flatten)]
        user: Named,
        /// What they may do
        #[arg(ignore_case = true)]
        role: Role,
        #[command(flatten)]
        reviews: Reviews,
        /// Also if they are the only admin
        #[arg(long)]
        force: bool,
    },
    /// Sign a user out, and refuse their password and keys
    Disable {
        #[command(flatten)]
        user: Named,
        /// Also if they are the only admin
        #[arg(long)]
        force: bool,
    },
    /// Take that back
    Enable(Named),
    /// Sign a user out, and print a one-time password for them
    ResetPassword(Named),
    /// Sign a user out, and remove their second factor and recovery codes
    #[command(name = "reset-2fa")]
    Reset2fa(Named),
    /// Remove a user's password and second factor, and let the proxy of [web.sso] sign them in
    UseSso(Named),
}

#[derive(clap::Args)]
pub(super) struct Reviews {
    /// For a reviewer: the machines whose approvals they answer
    #[arg(long, value_name = "MACHINE", value_delimiter = ',', required_if_eq("role", "reviewer"))]
    reviews: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct Named {
    /// The user
    name: String,
}

impl Reviews {
    fn grant(self, role: Role, context: &CommandContext) -> Result<Grant> {
        if !self.reviews.is_empty() {
            crate::web::check_reviewable(&context.site_as_it_is()?, &self.reviews)?;
        }
        Ok(Grant::new(role, self.reviews)?)
    }
}

pub(super) async fn run(subcommand: Subcommand, context: &CommandContext) -> Result<()> {
    let (Named { name }, edit, keeps_an_admin) = match subcommand {
        Subcommand::Add { name, role, reviews, sso } => {
            return add(&name, reviews.grant(role, context)?, sso, context).await;
        }
        Subcommand::List => return list(context).await,
        Subcommand::ApiKey { user, label } => {
            return add_key(&user.name, &label.unwrap_or_default(), context).await;
        }
        Subcommand::Keys { name } => return list_keys(name.as_deref(), context).await,
        Subcommand::RevokeKey { user, label } => {
            let action = keys::revoke(&context.existing_store().await?, &user.name, &label).await?;
            return report(&action, &users::spelled(&user.name), None, context);
        }
        Subcommand::RevokeKeys(user) => (user, Edit::RevokeApiKeys, false),
        Subcommand::Role { user, role, reviews, force } => {
            (user, Edit::SetRole(reviews.grant(role, context)?), !force && role != Role::Admin)
        }
        Subcommand::Disable { user, force } => (user, Edit::Disable, !force),
        Subcommand::Enable(user) => (user, Edit::Enable, false),
        Subcommand::ResetPassword(user) => (user, Edit::ResetPassword, false),
        Subcommand::Reset2fa(user) => (user, Edit::Reset2fa, false),
        Subcommand::UseSso(user) => (user, Edit::UseSso, false),
    };
    let store = context.existing_store().await?;
    let name = users::spelled(&name);
    if keeps_an_admin && users::is_only_admin(&store, &name).await? {
        let advice = "add another first, or give --force";
        return Err(Mistake::new(format!("{name} is the only admin; {advice}")).into());
    }
    let (action, password) = users::edit(&store, &name, edit).await?;
    report(&action, &name, password, context)
}

async fn add(name: &str, grant: Grant, is_sso: bool, context: &CommandContext) -> Result<()> {
    let (name, password) = users::add(context.site()?.store().await?, name, &grant, is_sso).await?;
    report(&format!("added the {grant} {name}"), &name, password, context)
}

async fn add_key(user: &str, label: &str, context: &CommandContext) -> Result<()> {
    let (label, key) = keys::add(&context.existing_store().await?, user, label).await?;
    if context.wants_json() {
        return say_json(
            &json!({ "name": users::spelled(user), "key_name": label, "api_key": key }),
        );
    }
    say(key)
}

async fn list_keys(user: Option<&str>, context: &CommandContext) -> Result<()> {
    let store = context.existing_store().await?;
    if let Some(user) = user {
        users::named(&store, user).await?;
    }
    let all = keys::all(&store, user).await?;
    if context.wants_json() {
        return say_json(&all);
    }
    if all.is_empty() {
        return say("There are no keys. Make one with: stepwell users api-key NAME");
    }
    let rows = all.into_iter().map(|key| {
        let used = key.used_at.map_or("never".into(), local_time);
        [key.user, key.label, local_time(key.created_at), used]
    });
    say(table(&["USER", "KEY", "MADE", "LAST USED"], rows))
}

fn report(
    action: &str,
    name: &str,
    password: Option<String>,
    context: &CommandContext,
) -> Result<()> {
    match password {
        Some(password) => hand_over(action, name, &password, context),
        None if context.wants_json() => say_json(&json!({ "name": name })),
        None => say(sentence(action)),
    }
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
        let note = user.remark().unwrap_or_default();
        let grant = user.grant().to_string();
        let signed_in = user.signed_in_at.map_or("never".into(), local_time);
        let second_factor = if user.has_2fa { "on" } else { "off" };
        [user.name, grant, second_factor.into(), user.api_keys.to_string(), signed_in, note.into()]
    });
    say(table(&["NAME", "ROLE", "2FA", "API KEYS", "SIGNED IN", "NOTE"], rows))
}
