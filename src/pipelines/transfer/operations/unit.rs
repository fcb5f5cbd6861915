//! A transfer or an ingest, as Archivematica's clients see it.

use std::path::Path;

use serde::Deserialize;
use sqlx::PgConnection;
use stepwell::{
    Store,
    store::{Filter, ItemRow, Status, WaitsFor},
    web::Result,
};
use uuid::Uuid;

use crate::pipelines::transfer::{
    formats::{names, request::Env},
    machines::MACHINE,
    shared::Shared,
};

const PAGE: u32 = 1000;

pub(crate) struct Unit {
    pub row: ItemRow,
    pub env: Env,
}

impl Unit {
    pub fn of(row: ItemRow) -> Self {
        // An env that was redacted, or mistyped in SQL, still has a status.
        let env = Env::deserialize(&mut serde_json::Deserializer::from_str(row.env.get()))
            .unwrap_or_default();
        Self { row, env }
    }

    pub async fn find(store: &Store, machine: &str, uuid: &str) -> Result<Option<Self>> {
        let Ok(uuid) = Uuid::try_parse(uuid) else { return Ok(None) };
        Ok(store.item(machine, &uuid.to_string()).await?.map(Self::of))
    }

    /// What `pick` makes of each with this status that is not hidden, oldest first. One that was
    /// reset and waits is shown again.
    pub async fn all<T>(
        store: &Store,
        machine: &str,
        status: Status,
        pick: impl Fn(Self) -> Option<T>,
    ) -> Result<Vec<T>> {
        let filter = Filter::machine(machine).with_status(status);
        let mut after = None;
        let mut picked = Vec::new();
        loop {
            let rows = store.items_after(&filter, after, PAGE).await?;
            let Some(last) = rows.last() else { return Ok(picked) };
            after = Some(last.id);
            picked.extend(
                rows.into_iter()
                    .map(Self::of)
                    .filter(|unit| !unit.env.hidden || status == Status::Waiting)
                    .filter_map(&pick),
            );
        }
    }

    pub async fn unapproved(store: &Store) -> Result<Vec<Self>> {
        Self::all(store, MACHINE, Status::Waiting, |unit| {
            (unit.status() == "USER_INPUT" && unit.row.state == "approve").then_some(unit)
        })
        .await
    }

    pub fn status(&self) -> &'static str {
        match self.row.status {
            Status::Failed | Status::Cancelled => "FAILED",
            Status::Finished if self.row.state == "rejected" => "REJECTED",
            // One that a person has put in a final state has no package to show for it.
            Status::Finished if self.row.machine == MACHINE && self.env.sip_uuid.is_none() => {
                "FAILED"
            }
            Status::Finished => "COMPLETE",
            Status::Waiting if self.row.waits_for == Some(WaitsFor::Decision) => "USER_INPUT",
            _ => "PROCESSING",
        }
    }

    /// Before anything has arrived, where it will be.
    pub fn path(&self, shared: &Shared) -> String {
        let dropped = self.env.drop.as_ref().map(|drop| shared.processing.join(&**drop));
        let coming = || {
            dropped.unwrap_or(shared.received(self.row.key.parse().unwrap_or_default(), &self.env))
        };
        self.env.path.clone().unwrap_or_else(|| names::readable(coming()))
    }

    /// The last part of its path, and that without the UUID.
    pub fn directory(&self, shared: &Shared) -> (String, String) {
        let directory =
            names::readable(Path::new(&self.path(shared)).file_name().unwrap_or_default());
        (
            directory.clone(),
            names::trailing_uuid(&directory).map_or(&*directory, |(name, _)| name).into(),
        )
    }
}

impl Env {
    /// For one that is not to queue behind the retrievals. False if that UUID is taken.
    pub async fn submit_at(
        &self,
        connection: &mut PgConnection,
        uuid: Uuid,
        state: &str,
    ) -> sqlx::Result<bool> {
        let query = sqlx::query(
            "INSERT INTO stepwell.items (machine, key, state, env) SELECT $1, $2, $3, $4
             WHERE NOT EXISTS (SELECT FROM stepwell.items WHERE machine = $1 AND key = $2)",
        );
        let query =
            query.bind(MACHINE).bind(uuid.to_string()).bind(state).bind(sqlx::types::Json(self));
        Ok(query.execute(connection).await?.rows_affected() > 0)
    }
}
