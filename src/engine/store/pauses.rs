//! Pauses. One scope can have several, and it stands still until the last is lifted.

use std::fmt;

use serde::Serialize;

use super::{Result, Store};
use crate::engine::machine::owner_of;

/// A pause of everything, of one machine or of one step.
#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct Pause {
    /// The row's id.
    pub id: i64,
    /// `None` is every machine.
    pub machine: Option<String>,
    /// `None` is every step.
    pub state: Option<String>,
    /// Why.
    pub reason: Option<String>,
    /// Who paused it.
    pub actor: String,
    /// Whether the step paused itself, as after a wrong password.
    pub by_step: bool,
}

impl Pause {
    /// What is paused: everything, a machine, or "MACHINE at STEP".
    pub fn scope(&self) -> String {
        Self::scope_of(self.machine.as_deref(), self.state.as_deref())
    }

    pub(crate) fn scope_of(machine: Option<&str>, state: Option<&str>) -> String {
        match (machine, state) {
            (Some(machine), Some(state)) => format!("{machine} at {state}"),
            (Some(machine), None) => machine.into(),
            (None, _) => "everything".into(),
        }
    }

    /// The command that names its scope.
    pub(crate) fn resume_command(&self) -> String {
        let words = [Some("stepwell resume"), self.machine.as_deref(), self.state.as_deref()];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Whether it holds up this step.
    pub fn covers(&self, machine: &str, state: &str) -> bool {
        self.machine.as_deref().is_none_or(|name| name == machine || name == owner_of(machine))
            && self.state.as_deref().is_none_or(|name| name == state)
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, by {}", self.scope(), self.actor)?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

/// Which pauses a person means to lift.
#[derive(Default)]
pub(crate) struct Resume<'a> {
    pub machine: Option<&'a str>,
    pub state: Option<&'a str>,
    pub reason: Option<&'a str>,
    /// Everyone's, at that scope and within it.
    pub all: bool,
}

impl Resume<'_> {
    /// Of several at the scope, it takes the actor's own latest, and otherwise none.
    pub fn picks<'p>(&self, pauses: &'p [Pause], actor: &str) -> Vec<&'p Pause> {
        let fits = |named: Option<&str>, paused: &Option<String>| {
            named == paused.as_deref() || (self.all && named.is_none())
        };
        let named: Vec<&Pause> = (pauses.iter())
            .filter(|pause| fits(self.machine, &pause.machine) && fits(self.state, &pause.state))
            .filter(|pause| self.reason.is_none() || self.reason == pause.reason.as_deref())
            .collect();
        if self.all || named.len() == 1 {
            return named;
        }
        named
            .into_iter()
            .filter(|pause| pause.actor == actor)
            .max_by_key(|pause| pause.id)
            .into_iter()
            .collect()
    }
}

impl Store {
    /// Lets no new step start there. Running ones finish. False if this actor had paused it for
    /// this reason already.
    pub async fn pause(
        &self,
        machine: Option<&str>,
        state: Option<&str>,
        reason: Option<&str>,
    ) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let query = sqlx::query(
            "INSERT INTO stepwell.pauses (machine, state, reason) VALUES ($1, $2, $3)
             ON CONFLICT DO NOTHING",
        );
        let added = query.bind(machine).bind(state).bind(reason).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(added.rows_affected() > 0)
    }

    /// Lifts the pause of exactly that scope, and returns it. Of several, it lifts only this
    /// actor's latest.
    pub async fn resume(&self, machine: Option<&str>, state: Option<&str>) -> Result<Vec<Pause>> {
        self.resume_as(&Resume { machine, state, ..Resume::default() }).await
    }

    pub(crate) async fn resume_as(&self, resume: &Resume<'_>) -> Result<Vec<Pause>> {
        let ids: Vec<i64> =
            resume.picks(&self.pauses().await?, &self.actor).iter().map(|pause| pause.id).collect();
        self.lift(&ids).await
    }

    pub(crate) async fn lift(&self, ids: &[i64]) -> Result<Vec<Pause>> {
        let query = sqlx::query_as("DELETE FROM stepwell.pauses WHERE id = ANY ($1) RETURNING *");
        let mut transaction = self.begin().await?;
        let lifted = query.bind(ids).fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(lifted)
    }

    /// Lifts the pauses that steps have made for a reason that begins so.
    pub(crate) async fn lift_of_steps(&self, beginning: &str) -> Result<Vec<Pause>> {
        let query = "SELECT id FROM stepwell.pauses WHERE by_step AND starts_with(reason, $1)";
        let ids: Vec<i64> = sqlx::query_scalar(query).bind(beginning).fetch_all(self).await?;
        self.lift(&ids).await
    }

    /// Everything that is paused.
    pub async fn pauses(&self) -> Result<Vec<Pause>> {
        let query = sqlx::query_as(
            "SELECT * FROM stepwell.pauses WHERE machine IS NULL OR machine <> ALL ($1)
             ORDER BY machine NULLS FIRST, state NULLS FIRST, id",
        );
        Ok(query.bind(&self.unseen).fetch_all(self).await?)
    }
}
