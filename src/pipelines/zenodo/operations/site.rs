//! A database belongs to one site. Another, such as the sandbox, gives the same ids to other
//! records.

use reqwest::StatusCode;
use stepwell::{Context, StepError, StepResult};
use url::Url;

use crate::pipelines::zenodo::{shared::Harvest, tables};

/// What tells two sites apart. A move to https, or a `www.`, does not.
fn identity(base_url: &str) -> Option<(String, Option<u16>, String)> {
    let url = Url::parse(base_url.trim()).ok()?;
    Some((
        url.host_str()?.trim_start_matches("www.").into(),
        url.port(),
        url.path().trim_end_matches('/').into(),
    ))
}

/// Fails unless the stored records are from the site in the settings. A database with none takes
/// that site.
pub(crate) async fn ensure_same(harvest: &Harvest, context: &Context) -> StepResult<()> {
    let given = &harvest.settings.base_url;
    let query = "SELECT base_url FROM stepwell.zenodo_site WHERE EXISTS (SELECT
        FROM stepwell.zenodo_records)";
    let known: Option<String> = sqlx::query_scalar(query).fetch_optional(context.store()).await?;
    let cause = match known {
        Some(known) if identity(&known) == identity(given) => return Ok(()),
        Some(known) => {
            format!("this database holds the records of {known}, and [zenodo] base_url is {given}")
        }
        None if has_stored_records(harvest, context).await? => {
            let remember = "INSERT INTO stepwell.zenodo_site (base_url) VALUES ($1)
                            ON CONFLICT (is_only) DO UPDATE SET base_url = excluded.base_url";
            sqlx::query(remember).bind(given).execute(context.store()).await?;
            return Ok(());
        }
        None => format!("{given} does not have the records that this database holds"),
    };
    Err(StepError::permanent(format!(
        "{cause}; ids differ between sites, so correct base_url, or use another database. \
         If the site itself has moved, run: DELETE FROM stepwell.zenodo_site"
    )))
}

/// For records that were stored before their site was. It asks after a few.
async fn has_stored_records(harvest: &Harvest, context: &Context) -> StepResult<bool> {
    let ids: Vec<_> =
        tables::controls(context.store(), None).await?.into_iter().map(|(id, _)| id).collect();
    let mut verdict = Ok(true);
    for stored in tables::records(context.store(), &ids).await? {
        let reply = harvest.client.record(context, &stored.id).await?;
        // A tombstone speaks for neither.
        if reply.status == StatusCode::GONE {
            continue;
        }
        if reply.status == StatusCode::NOT_FOUND {
            verdict = verdict.map(|_| false);
            continue;
        }
        if reply.record().is_some_and(|live| live.is_same_as(&stored)) {
            return Ok(true);
        }
        verdict = verdict.and(reply.ok()).map(|_| false);
    }
    verdict
}
