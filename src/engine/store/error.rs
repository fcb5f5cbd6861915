use sqlx::{migrate::MigrateError, postgres::PgDatabaseError};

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
        match ErrorKind::of(&error) {
            ErrorKind::Refusal => Self::Refused(described(&error)),
            _ => Self::Database(error),
        }
    }
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
            other => Self::Database(other.into()),
        }
    }
}

/// What an error says about trying again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ErrorKind {
    /// Bad data, a broken constraint, a passed limit or a trigger's RAISE.
    Refusal,
    /// A statement that can never work, such as one with a syntax error.
    Mistake,
    /// A deadlock, or a lock that did not come in time.
    Conflict,
    /// The server is read-only, full, out of connections or gone.
    Server,
    Other,
}

impl ErrorKind {
    pub fn of(error: &sqlx::Error) -> Self {
        let Some(code) = postgres_error(error).map(PgDatabaseError::code) else {
            let is_unreachable = matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut);
            return if is_unreachable { Self::Server } else { Self::Other };
        };
        // By the SQLSTATE, or else by its class.
        match (code, code.get(..2).unwrap_or_default()) {
            ("25006" | "25P03", _) => Self::Server,
            ("55P03", _) | (_, "40") => Self::Conflict,
            // A limit that was set for each statement, a malformed request, and a file that a
            // statement names.
            ("53400" | "57014" | "08P01" | "58P01" | "58P02", _) => Self::Other,
            (_, "08" | "53" | "57" | "58") => Self::Server,
            (_, "22" | "23" | "54" | "P0") => Self::Refusal,
            (_, "0A" | "21" | "25" | "3F" | "42") => Self::Mistake,
            _ => Self::Other,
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

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Database(error) => ErrorKind::of(error),
            Self::Refused(_) => ErrorKind::Refusal,
        }
    }

    /// Whether the role, its password or rights, the database or a table is wrong, as no retry can
    /// mend.
    pub fn is_of_setup(error: &sqlx::Error) -> bool {
        let class = postgres_error(error).and_then(|error| error.code().get(..2));
        matches!(class, Some("28" | "3D" | "42"))
    }

    /// Whether the server answered, and did not say that it is ending the session.
    pub(crate) fn leaves_connection_open(&self) -> bool {
        self.code().is_some_and(|code| !code.starts_with("57P"))
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.kind() == ErrorKind::Conflict
    }
}

fn postgres_error(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn described(error: &sqlx::Error) -> String {
    match postgres_error(error) {
        Some(error) => {
            let parts = [Some(error.message()), error.detail(), error.hint()];
            parts
                .into_iter()
                .flatten()
                .map(|part| part.trim_end_matches('.'))
                .collect::<Vec<_>>()
                .join(". ")
        }
        None => error.to_string(),
    }
}
