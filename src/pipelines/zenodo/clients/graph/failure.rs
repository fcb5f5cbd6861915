//! What each of Neo4j's errors means for the loading.

use stepwell::StepError;

/// Why a write did not happen.
pub(crate) enum Failure {
    /// One of its records may be the cause, or their number.
    OfRecords(StepError),
    OfGraph(StepError),
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        let (Failure::OfRecords(error) | Failure::OfGraph(error)) = failure;
        error
    }
}

impl Failure {
    pub(super) fn of(uri: &str, error: &neo4rs::Error) -> Self {
        let (code, said) = match error {
            neo4rs::Error::Neo4j(error) => (error.code(), error.message().to_owned()),
            // The driver gives this for any failure of the greeting, and drops its code.
            neo4rs::Error::AuthenticationError(said) if said.contains("authentication") => {
                ("Neo.ClientError.Security.Unauthorized", said.clone())
            }
            other => ("", other.to_string()),
        };
        let cause = format!("the graph at {uri}: {:.1000}", said.trim_end_matches('.'));
        let pause = |advice| Self::OfGraph(StepError::pause(format!("{cause}; {advice}")));
        match code.split('.').skip(2).collect::<Vec<_>>()[..] {
            ["Security", "Unauthorized" | "CredentialsExpired"] => {
                pause("it refuses the login, so correct [neo4j] user and password")
            }
            ["Security", "Forbidden"] => pause(
                "[neo4j] user must be able to write, and at first to make constraints and indexes",
            ),
            ["Cluster", "NotALeader"] => pause("for a cluster, start [neo4j] uri with neo4j+s://"),
            ["Database", "DatabaseNotFound"] => pause("correct [neo4j] database"),
            ["Statement", _]
            | ["Schema", "ConstraintValidationFailed"]
            | ["General", "MemoryPoolOutOfMemoryError" | "TransactionMemoryLimit"] => {
                Self::OfRecords(StepError::temporary(cause))
            }
            _ => Self::OfGraph(StepError::temporary(cause)),
        }
    }
}
