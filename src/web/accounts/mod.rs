//! Users, their secrets and their sessions.

pub(crate) mod secrets;
pub(crate) mod sessions;
pub(crate) mod throttle;
pub(crate) mod totp;
pub(crate) mod users;

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// What a user may do. Each includes those before it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    sqlx::Type,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Role {
    /// Looks at everything
    Viewer,
    /// Also submits, retries, resets, cancels, decides and pauses
    Operator,
    /// Also redacts, and manages users
    Admin,
}

impl Role {
    pub(crate) const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Admin];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        })
    }
}

#[derive(Clone, Serialize, sqlx::FromRow)]
pub(crate) struct User {
    pub name: String,
    pub role: Role,
    pub is_disabled: bool,
    pub has_one_time_password: bool,
    pub has_2fa: bool,
    pub recovery_codes: i32,
    pub api_keys: i64,
    pub signed_in_at: Option<DateTime<Utc>>,
}

/// A query for a [`User`] and `$more` columns, from `stepwell.users u` and what follows.
macro_rules! select_user {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT u.name, role, is_disabled, password_expires_at IS NOT NULL AS
             has_one_time_password,
                 totp_secret IS NOT NULL AS has_2fa, cardinality(recovery_hashes) AS
                     recovery_codes, signed_in_at,
                 (SELECT count(*) FROM stepwell.user_keys k WHERE k.name = u.name) AS api_keys",
            $more,
            " FROM stepwell.users u ",
            $rest
        )
    };
}
use select_user;
