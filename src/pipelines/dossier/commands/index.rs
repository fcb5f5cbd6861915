//! `stepwell dossiers index`

use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use stepwell::{
    Mistake, StepError, Store,
    cli::{CommandContext, say, say_json, table},
};

use crate::pipelines::dossier::{
    clients::index::{Index, Server},
    machines::SYNC,
    operations::acts,
    shared::Shared,
};

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// List this database's indexes. All of them are kept current
    List,
    /// Make an index, and fill it from the stored text
    Create { name: Option<String> },
    /// Send searches to this index
    Alias {
        name: String,
        /// Even if it lacks entries
        #[arg(long)]
        force: bool,
    },
    /// Create, and then alias. The old index stays until you delete it
    Rollover,
    /// Delete an index
    Delete {
        name: String,
        /// Even if searches go to it
        #[arg(long)]
        force: bool,
    },
}

async fn named(server: &Server, store: &Store, name: &str) -> Result<Index> {
    let mut indexes = server.indexes(store).await.map_err(StepError::into_error)?;
    match indexes.iter().position(|index| index.name == name) {
        Some(place) => Ok(indexes.swap_remove(place)),
        None => {
            Err(Mistake::unknown("index", name, indexes.iter().map(|index| &*index.name)).into())
        }
    }
}

pub(super) async fn run(
    shared: &Shared,
    store: &Store,
    context: &CommandContext,
    arguments: Arguments,
) -> Result<ExitCode> {
    let server = shared.search.as_ref().ok_or_else(|| {
        Mistake::new("there is no search server, so Postgres is the index; set [search] url")
    })?;
    let (news, name) = match arguments {
        Arguments::List => return list(server, store, context).await.map(|()| ExitCode::SUCCESS),
        Arguments::Create { name } => {
            return create(server, store, context, name.as_deref()).await.map(|(_, code)| code);
        }
        Arguments::Rollover => match create(server, store, context, None).await? {
            (name, ExitCode::SUCCESS) => {
                server.read_from(store, &name).await.map_err(StepError::into_error)?;
                let news = format!(
                    "\nSearches go to {name} now. Older indexes are kept current until you delete \
                     them."
                );
                return if context.wants_json() { Ok(()) } else { say(news) }
                    .map(|()| ExitCode::SUCCESS);
            }
            (name, _) => {
                return Err(anyhow!(
                    "{name} is not filled yet. A worker goes on with it; then: stepwell dossiers \
                     index alias {name}"
                ));
            }
        },
        Arguments::Alias { name, force } => {
            let found = server
                .count(&named(server, store, &name).await?)
                .await
                .map_err(StepError::into_error)?;
            let expected = sqlx::query_scalar(
                "SELECT (SELECT count(*)
                 FROM stepwell.dossier_entries WHERE is_listed) + (SELECT coalesce(sum(pages), 0)
                 FROM stepwell.dossier_tallies)::bigint",
            );
            let expected: i64 = expected.fetch_one(store).await?;
            ensure!(
                force || found >= expected,
                "{name} has {found} of {expected} entries; let a worker fill it, or give --force"
            );
            server.read_from(store, &name).await.map_err(StepError::into_error)?;
            (format!("Searches go to {name} now."), name)
        }
        Arguments::Delete { name, force } => {
            ensure!(
                force || !named(server, store, &name).await?.is_read,
                "searches go to {name}; alias another first, or give --force"
            );
            server
                .call(Method::DELETE, &named(server, store, &name).await?.name, Value::Null)
                .await
                .map_err(StepError::into_error)?;
            if server.indexes(store).await.map_err(StepError::into_error)?.is_empty() {
                sqlx::query("UPDATE stepwell.dossier_search SET has_index = false")
                    .execute(store)
                    .await?;
            }
            (format!("Deleted {name}."), name)
        }
    };
    if context.wants_json() { say_json(&json!({ "index": name })) } else { say(news) }
        .map(|()| ExitCode::SUCCESS)
}

async fn create(
    server: &Server,
    store: &Store,
    context: &CommandContext,
    name: Option<&str>,
) -> Result<(String, ExitCode)> {
    let name = server.create(store, name).await.map_err(StepError::into_error)?;
    let items = store.submit(&[acts::sync_item("fill")]).await?;
    let items = items.iter().map(|item| item.id).collect();
    let code = context
        .work_on(SYNC, &format!("Created {name}, and filling it."), json!({ "index": name }), items)
        .await?;
    Ok((name, code))
}

async fn list(server: &Server, store: &Store, context: &CommandContext) -> Result<()> {
    let mut rows = Vec::new();
    for index in server.indexes(store).await.map_err(StepError::into_error)? {
        rows.push((server.count(&index).await.map_err(StepError::into_error)?, index));
    }
    if context.wants_json() {
        return say_json(&Vec::from_iter(rows.iter().map(|(entries, index)| {
            json!({
                "name": index.name, "entries": entries, "is_read": index.is_read
            })
        })));
    }
    let row = |(entries, index): (i64, Index)| {
        [
            index.name,
            entries.to_string(),
            if index.is_read { server.read_alias() } else { String::new() },
        ]
    };
    say(table(&["INDEX", "ENTRIES", "ALIAS"], rows.into_iter().map(row)))
}
