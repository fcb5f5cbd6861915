//! Users, their secrets and their sessions.

pub(crate) mod keys;
pub(crate) mod secrets;
pub(crate) mod sessions;
pub(crate) mod throttle;
pub(crate) mod totp;
pub(crate) mod users;

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::Mistake;

/// What a user may do. From the viewer on, each includes those before it.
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
    /// Sees and answers only the approvals of some machines
    Reviewer,
    /// Looks at everything
    Viewer,
    /// Also submits, retries, resets, cancels, decides and pauses
    Operator,
    /// Also redacts, and manages users
    Admin,
}

impl Role {
    pub(crate) const ALL: [Self; 4] = [Self::Reviewer, Self::Viewer, Self::Operator, Self::Admin];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reviewer => "reviewer",
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        })
    }
}

/// A role, and for a reviewer the machines.
#[derive(Clone, PartialEq)]
pub(crate) struct Grant {
    role: Role,
    reviews: Vec<String>,
}

impl Grant {
    pub fn new(role: Role, reviews: Vec<String>) -> Result<Self, Mistake> {
        match (role, reviews.is_empty()) {
            (Role::Reviewer, true) => {
                Err(Mistake::new("name the machines that a reviewer reviews"))
            }
            (Role::Reviewer, false) | (_, true) => Ok(Self { role, reviews }),
            (_, false) => Err(Mistake::new("only a reviewer has machines to review")),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Reviewer => write!(f, "reviewer (of {})", self.reviews.join(", ")),
            role => write!(f, "{role}"),
        }
    }
}

#[derive(Clone, Serialize, sqlx::FromRow)]
pub(crate) struct User {
    pub name: String,
    pub role: Role,
    /// A reviewer's machines.
    pub reviews: Vec<String>,
    pub is_disabled: bool,
    /// They have no password, and a proxy signs them in.
    pub is_sso: bool,
    pub has_one_time_password: bool,
    pub has_expired_password: bool,
    pub has_2fa: bool,
    pub recovery_codes: i32,
    pub api_keys: i64,
    pub signed_in_at: Option<DateTime<Utc>>,
}

impl User {
    pub fn grant(&self) -> Grant {
        Grant { role: self.role, reviews: self.reviews.clone() }
    }

    /// What an admin should know of their way in, if anything.
    pub fn remark(&self) -> Option<&'static str> {
        let remarks = [
            (self.is_disabled, "disabled"),
            (self.is_sso, "single sign-on"),
            (self.has_expired_password, "one-time password has run out"),
            (self.has_one_time_password, "one-time password"),
        ];
        remarks.into_iter().find_map(|(holds, remark)| holds.then_some(remark))
    }
}

/// A query for a [`User`] and `$more` columns, from `stepwell.users u` and what follows.
macro_rules! select_user {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT u.name, role, reviews, is_disabled, password_hash IS NULL AS is_sso,
                 password_expires_at IS NOT NULL AS has_one_time_password,
                 coalesce(password_expires_at <= now(), false) AS has_expired_password,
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
