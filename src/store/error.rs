use sqlx::postgres::PgDatabaseError;

/// Why the database did not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A rule forbids it, or a value cannot be stored. The same request would be refused again.
    #[error("{0}")]
    Refused(String),
    /// Anything else, such as a lost connection.
    #[error("database: {}", described(.0))]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        // The classes for bad data, a broken constraint, a passed limit and a trigger's RAISE.
        let is_refusal = |code: &str| ["22", "23", "54", "P0"].iter().any(|class| code.starts_with(class));
        match postgres_error(&error) {
            Some(refusal) if is_refusal(refusal.code()) => Self::Refused(described(&error)),
            _ => Self::Database(error),
        }
    }
}

impl Error {
    /// The SQLSTATE, where Postgres gave one and it is not a refusal.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Database(error) => postgres_error(error).map(PgDatabaseError::code),
            Self::Refused(_) => None,
        }
    }
}

fn postgres_error(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn described(error: &sqlx::Error) -> String {
    match postgres_error(error) {
        Some(error) => {
            let parts = [Some(error.message()), error.detail(), error.hint()];
            parts.into_iter().flatten().map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join(". ")
        }
        None => error.to_string(),
    }
}
